//! How long ago pages were last used, and what follows for their buffers.
//!
//! A page is in shared buffers if it was used within the time that the pool keeps an unused one. It is dirty unless a
//! checkpoint has written it since, and needs an image in WAL if one has begun since. Where checkpoints fall among a
//! table's vacuums is chance, so every place is taken to be equally likely.

use crate::amounts::amounts;
use crate::chance::{at_least_one, before_first, ratio};

/// The ratio of the standard deviation to the mean, for ages that lie evenly from 0 on.
const EVEN_VARIATION: f64 = 0.577_350_269;

/// Shared buffers and WAL, as the pages of one table meet them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Buffers {
    /// For how long the pool keeps a page that nobody uses.
    pub keeps_s: f64,
    /// The time from one checkpoint to the next.
    pub checkpoint_s: f64,
    /// The share of that over which a checkpoint spreads its writes.
    pub writing_share: f64,
    /// `full_page_writes`.
    pub logs_images: bool,
    /// Whether checksums or `wal_log_hints` make hint bits log an image.
    pub logs_hints: bool,
}

/// What is known of the time at which a pass meets some pages.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    /// When it comes to the first and to the last of them, counted from the start of a checkpoint.
    pub(crate) since_checkpoint_s: Option<(f64, f64)>,
    pub(crate) hinting: Option<Hinting>,
}

/// An ANALYZE, which dirties the pages that it samples if they have been written since the one before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hinting {
    pub(crate) ago_s: f64,
    pub(crate) interval_s: f64,
    pub(crate) share: f64,
}

/// Shares of some pages.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Status {
    pub(crate) resident: f64,
    pub(crate) dirty: f64,
    /// Those that have been logged since the last checkpoint began.
    pub(crate) logged: f64,
    /// Of those that are clean, the ones that still lack their hint bits.
    pub(crate) unhinted: f64,
}

amounts! {
    /// Pages that have been used, and the first two moments of the time since.
    pub(crate) struct Recency {
        pages: f64,
        seconds: f64,
        squares: f64,
    }
}

/// What the statements of one step do to some pages.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visits {
    pub(crate) seconds: f64,
    /// The pages that they reach, and their share of all.
    pub(crate) pages: f64,
    pub(crate) share: f64,
    /// The times that they come to each page by chance; 0 if they go through the pages in order.
    pub(crate) per_page: f64,
}

impl Visits {
    /// Pages that are used one after the other.
    pub(crate) fn in_order(pages: f64, of_pages: f64, seconds: f64) -> Self {
        Self { seconds, pages, share: ratio(pages, of_pages).min(1.0), per_page: 0.0 }
    }

    /// The visits that read a page and those that log its image, on pages that were last used at some `ages`.
    pub(crate) fn costs(&self, ages: &Recency, of_pages: f64, buffers: &Buffers) -> (f64, f64) {
        let unused = self.pages * (1.0 - ratio(ages.pages, of_pages)).max(0.0);
        if self.per_page == 0.0 {
            let (age_s, used) = (ratio(ages.seconds, ages.pages), self.pages - unused);
            let (evicted, checkpoints) = ((age_s / buffers.keeps_s).min(1.0), age_s / buffers.checkpoint_s);
            return (unused + used * evicted * evicted, unused + used * checkpoints.min(1.0));
        }
        let (all, rate) = (self.per_page * of_pages, self.per_page / self.seconds);
        let misses = all * (1.0 - at_least_one(rate * buffers.keeps_s));
        (misses.max(unused), all * before_first(rate * buffers.checkpoint_s))
    }
}

impl Recency {
    /// Pages that were all used so long ago.
    pub(crate) fn at(pages: f64, age_s: f64) -> Self {
        Self { pages, seconds: pages * age_s, squares: pages * age_s * age_s }
    }

    #[inline]
    pub(crate) fn pass(&mut self, seconds: f64) {
        self.squares += seconds * (2.0 * self.seconds + seconds * self.pages);
        self.seconds += seconds * self.pages;
    }

    /// Takes note of visits in the step whose time has passed already.
    pub(crate) fn visit(&mut self, visits: &Visits) {
        // From even ages for rare visits to exponential ones for frequent visits.
        let frequent = visits.per_page / (visits.per_page + 3.0);
        let age_s = visits.seconds / (2.0 + visits.per_page * frequent);
        *self = *self * (1.0 - visits.share);
        *self += Self {
            squares: visits.pages * age_s * age_s * (4.0 + 2.0 * frequent) / 3.0,
            ..Self::at(visits.pages, age_s)
        };
    }

    /// The ages that the pages will have after a wait, in which each is visited at some rate.
    pub(crate) fn after(mut self, wait_s: f64, visits_per_s: f64) -> Ages {
        self.pass(wait_s);
        let per_page = visits_per_s * wait_s;
        if per_page > 1e-3 {
            let share = at_least_one(per_page);
            self.visit(&Visits { seconds: wait_s, pages: share * self.pages, share, per_page });
        }
        let mean_s = ratio(self.seconds, self.pages).max(0.0);
        Ages { mean_s, deviation_s: (ratio(self.squares, self.pages) - mean_s * mean_s).max(0.0).sqrt() }
    }
}

/// A distribution of ages: even if it is narrow, and exponential if it is wide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ages {
    mean_s: f64,
    deviation_s: f64,
}

impl Ages {
    /// The share that is younger than a limit, and the mean of the ages if each counts up to that limit only.
    fn up_to(self, limit_s: f64) -> (f64, f64) {
        let Self { mean_s, deviation_s } = self;
        if limit_s >= mean_s + 20.0 * deviation_s {
            return (1.0, mean_s);
        }
        let half_s = (deviation_s / EVEN_VARIATION).min(mean_s).max(1e-6);
        let younger = ((limit_s - mean_s + half_s) / (2.0 * half_s)).clamp(0.0, 1.0);
        let even = (younger, limit_s.min(mean_s + half_s) - younger * younger * half_s);
        let variation = deviation_s / mean_s;
        if variation <= EVEN_VARIATION {
            return even;
        }
        // Beyond an exponential's spread, the other pages have just been used.
        let aged = (2.0 / (1.0 + variation * variation)).min(1.0);
        let younger = at_least_one(limit_s * aged / mean_s);
        let wide = ((variation - EVEN_VARIATION) / (1.0 - EVEN_VARIATION)).min(1.0);
        (even.0 + wide * (1.0 - aged * (1.0 - younger) - even.0), even.1 + wide * (mean_s * younger - even.1))
    }

    /// The clock sweep takes a page up to half of that time sooner or later than the least recently used one.
    pub(crate) fn resident(self, buffers: &Buffers) -> f64 {
        let keeps_s = buffers.keeps_s;
        if keeps_s.is_infinite() {
            1.0
        } else {
            1.0 - (self.up_to(1.5 * keeps_s).1 - self.up_to(0.5 * keeps_s).1) / keeps_s
        }
    }

    /// The state of pages that were written at these ages, and are written so many times a second.
    pub(crate) fn status(self, buffers: &Buffers, writes_per_s: f64, moment: Moment) -> Status {
        let period_s = buffers.checkpoint_s;
        let checkpointed = |delay_s: f64| (self.up_to(delay_s + period_s).1 - self.up_to(delay_s).1) / period_s;
        let unlogged = self.up_to(period_s).1 / period_s;
        // A checkpoint writes only what was dirty when it began. A page that the one before has just written is not.
        let dirtied_since = at_least_one(writes_per_s * period_s * (1.0 - buffers.writing_share / 2.0));
        let was_dirty = 1.0 / (2.0 - dirtied_since);
        let mut clean = was_dirty * unlogged + (1.0 - was_dirty) * checkpointed(period_s);
        if let Some(Hinting { ago_s, share, interval_s }) = moment.hinting.filter(|hinting| hinting.ago_s < period_s) {
            let kept_dirty = 1.0 - ratio(self.up_to(ago_s).1 / period_s, unlogged).min(1.0);
            clean *= 1.0 - share * at_least_one(writes_per_s * interval_s) * kept_dirty;
        }
        let resident = self.resident(buffers);
        let dirty = resident * (1.0 - clean * (buffers.keeps_s / period_s).min(1.0).max(resident));
        let unlogged = moment.since_checkpoint_s.map_or(unlogged, |(from_s, to_s)| {
            // The integral of the share that is older than the last checkpoint, from the start of one on.
            let integral =
                |until_s: f64| (until_s / period_s).floor() * unlogged * period_s + self.up_to(until_s % period_s).1;
            (integral(to_s) - integral(from_s)) / (to_s - from_s)
        });
        let unhinted = moment.hinting.map_or(1.0, |hinting| {
            1.0 - hinting.share * (1.0 - self.up_to(hinting.ago_s).0 * (hinting.ago_s / period_s).min(1.0))
        });
        Status { resident, dirty, unhinted, logged: if buffers.logs_images { 1.0 - unlogged } else { 1.0 } }
    }
}
