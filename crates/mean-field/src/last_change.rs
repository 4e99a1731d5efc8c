//! When the pages that a pass changes were changed before, and what follows for their buffers and their images.
//!
//! A page needs an image in WAL if a checkpoint has begun since it was last logged, and is dirty unless one has written
//! it since. A vacuum is worked out as if every place between two checkpoints were equally likely. Its [`Images`] can
//! then be counted again for the place that it really has.

use vacsim_buffers::Meter;
use vacsim_vacuum::Phase;

use crate::amounts::amounts;
use crate::chance::{at_least_one, ratio};
use crate::recency::{Ages, Buffers, Recency, Visits};
use crate::step::log_images;

amounts! {
    /// The changes to some pages.
    pub(crate) struct Changes {
        /// The pages that have been written since the last vacuum began.
        written: Recency,
        /// Those that had been changed when it had passed, with their ages at that time.
        earlier: Recency,
    }
}

impl Changes {
    /// A vacuum has changed some of `all` pages, a cycle after the one before.
    pub(crate) fn note_vacuum(&mut self, changed: f64, all: f64, cycle_s: f64, buffers: &Buffers) {
        self.earlier.pass(cycle_s);
        // No checkpoint can tell what is older than two of them from what was never changed.
        let is_recent = self.earlier.seconds < 2.0 * buffers.checkpoint_s * self.earlier.pages;
        self.earlier = self.earlier * (f64::from(is_recent) * (1.0 - ratio(self.written.pages, all)).max(0.0));
        self.earlier += std::mem::take(&mut self.written);
        let known = self.earlier.pages;
        self.earlier.visit(&Visits::in_order(changed, known.max(changed), 0.0));
    }

    /// A vacuum has begun that was not worked out.
    pub(crate) fn begin_cycle(&mut self) {
        self.earlier = std::mem::take(&mut self.written);
    }

    /// A checkpoint has written all pages, so many seconds ago.
    pub(crate) fn note_checkpoint(&mut self, ago_s: f64) {
        self.written.pass(ago_s);
        self.earlier = Recency::default();
    }
}

/// An ANALYZE, which dirties the pages that it samples if they have been written since the one before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hinting {
    pub(crate) ago_s: f64,
    pub(crate) interval_s: f64,
    pub(crate) share: f64,
}

/// The last changes to the pages that a pass is about to change.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LastChange {
    /// The share of them that has been written since the last vacuum, and how long ago.
    pub(crate) written: f64,
    pub(crate) written_ages: Ages,
    /// The share of the others that was changed before that.
    pub(crate) earlier: f64,
    pub(crate) earlier_ages: Ages,
    /// How often each is changed, by statements or by vacuums.
    pub(crate) changes_per_s: f64,
    pub(crate) hinting: Option<Hinting>,
}

impl LastChange {
    /// Of pages that were all changed at some ages.
    pub(crate) fn at(ages: Ages, changes_per_s: f64) -> Self {
        Self { written: 1.0, written_ages: ages, earlier: 0.0, earlier_ages: ages, changes_per_s, hinting: None }
    }

    /// The integral of the share that needs an image, from the start of a checkpoint until so many seconds after it.
    fn unlogged_seconds(&self, until_s: f64, buffers: &Buffers) -> f64 {
        let older = |limit_s: f64| self.written_ages.capped_mean(limit_s);
        let mut of_written = older(until_s);
        // With checksums, an ANALYZE has logged those that were clean when it set their hint bits.
        if let Some(Hinting { ago_s, interval_s, share }) = self.hinting.filter(|_| buffers.logs_hints)
            && ago_s < until_s
        {
            let unhinted_s = interval_s / 2.0;
            let dirty = Ages::even(unhinted_s).resident(buffers) * (1.0 - unhinted_s / buffers.checkpoint_s).max(0.0);
            let hinted = older(until_s) - older(ago_s) - older(until_s + unhinted_s) + older(ago_s + unhinted_s);
            of_written -= share * (1.0 - dirty) * hinted;
        }
        if self.written >= 1.0 {
            return of_written;
        }
        let of_others = until_s + self.earlier * (self.earlier_ages.capped_mean(until_s) - until_s);
        of_others + self.written * (of_written - of_others)
    }

    /// The share that needs an image, wherever the checkpoints fall.
    pub(crate) fn unlogged(&self, buffers: &Buffers) -> f64 {
        if !buffers.logs_images {
            return 0.0;
        }
        self.unlogged_seconds(buffers.checkpoint_s, buffers) / buffers.checkpoint_s
    }

    /// The share of those last changed at some ages that a checkpoint has written since. It writes only what was dirty
    /// when it began, and a page that the one before has just written is not.
    fn checkpointed(&self, ages: Ages, buffers: &Buffers) -> f64 {
        let period_s = buffers.checkpoint_s;
        let dirtied_since = at_least_one(self.changes_per_s * period_s * (1.0 - buffers.writing_share / 2.0));
        let was_dirty = 1.0 / (2.0 - dirtied_since);
        let (by_first, by_both) = (ages.capped_mean(period_s), ages.capped_mean(2.0 * period_s));
        (was_dirty * by_first + (1.0 - was_dirty) * (by_both - by_first)) / period_s
    }

    /// The share of the written ones that is dirty.
    pub(crate) fn dirty_of_written(&self, buffers: &Buffers) -> f64 {
        let (ages, period_s) = (self.written_ages, buffers.checkpoint_s);
        let mut clean = self.checkpointed(ages, buffers);
        if let Some(Hinting { ago_s, share, interval_s }) = self.hinting.filter(|hinting| hinting.ago_s < period_s) {
            let kept_dirty = 1.0 - ratio(ages.capped_mean(ago_s), ages.capped_mean(period_s)).min(1.0);
            clean *= 1.0 - share * at_least_one(self.changes_per_s * interval_s) * kept_dirty;
        }
        let resident = ages.resident(buffers);
        resident * (1.0 - clean * (buffers.keeps_s / period_s).min(1.0).max(resident))
    }

    /// The share that is dirty, if a share of those that have not been written is `resident`.
    pub(crate) fn dirty(&self, resident: f64, buffers: &Buffers) -> f64 {
        let of_written = self.written * self.dirty_of_written(buffers);
        if self.written >= 1.0 {
            return of_written;
        }
        let of_others = resident * self.earlier * (1.0 - self.checkpointed(self.earlier_ages, buffers));
        of_written + (1.0 - self.written) * of_others
    }

    /// Of the written pages that are clean, the share that still lacks its hint bits.
    pub(crate) fn unhinted(&self, buffers: &Buffers) -> f64 {
        self.hinting.map_or(1.0, |Hinting { ago_s, share, .. }| {
            1.0 - share * (1.0 - self.written_ages.younger(ago_s) * (ago_s / buffers.checkpoint_s).min(1.0))
        })
    }
}

/// Pages that a vacuum logs in one stretch of its time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Images {
    pub(crate) phase: Phase,
    pub(crate) pages: f64,
    pub(crate) content_bytes: f64,
    /// From the start of the vacuum.
    pub(crate) from_s: f64,
    pub(crate) length_s: f64,
    pub(crate) last: LastChange,
    /// The share that needs an image, wherever the checkpoints fall.
    pub(crate) unlogged: f64,
}

impl Images {
    /// Those that a vacuum has beyond the usual ones, if it begins so many seconds after a checkpoint.
    pub(crate) fn excess(&self, since_checkpoint_s: f64, buffers: &Buffers) -> Meter {
        let (period_s, from_s) = (buffers.checkpoint_s, since_checkpoint_s + self.from_s);
        let beyond_usual = |until_s: f64| {
            let rest_s = until_s % period_s;
            self.last.unlogged_seconds(rest_s, buffers) - self.unlogged * rest_s
        };
        let length_s = self.length_s.max(1e-3);
        let excess = (beyond_usual(from_s + length_s) - beyond_usual(from_s)) / length_s;
        let mut meter = Meter::default();
        log_images(&mut meter, self.pages * excess, self.content_bytes);
        meter
    }
}
