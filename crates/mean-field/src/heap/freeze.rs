//! The XIDs on the pages of a segment, and freezing them.
//!
//! What matters of a page is its oldest XID. Those are taken to lie evenly from the segment's oldest one on.

use super::Heap;
use super::segment::Segment;
use crate::chance::{NOTHING, at_least_one, ratio};
use crate::extents::Extent;

/// Euler's constant. The oldest of n exponential ages is this much more than ln n times their mean.
const EULER: f64 = 0.577_215_665;

/// When the rows were inserted that the table did not start with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Births {
    pub(crate) first_id: f64,
    pub(crate) first_xid: f64,
    pub(crate) xids_per_id: f64,
}

impl Births {
    fn xid_of(&self, id: f64) -> f64 {
        if id > self.first_id { self.first_xid + (id - self.first_id) * self.xids_per_id } else { f64::NEG_INFINITY }
    }
}

/// What one vacuum freezes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Freezing {
    pub(super) next_xid: f64,
    pub(super) oldest_xmin: f64,
    pub(super) limit: f64,
    pub(super) xid_rate: f64,
    pub(super) births: Births,
    /// A page is frozen as a whole, or not at all.
    pub(super) is_by_page: bool,
}

/// The pages on which something was frozen, and the tuples.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Frozen {
    pub(super) pages: f64,
    /// Those that were past the limit, and so are frozen whatever else happens to them.
    pub(super) forced: f64,
    pub(super) tuples: f64,
}

impl Segment {
    fn mean_xid(&self) -> f64 {
        ratio(self.sums.page_xids, self.sums.pages.unfrozen).max(self.oldest_xid)
    }

    /// Forgets the XIDs of the rows that have gone, and of the versions that have been superseded.
    pub(super) fn renew_xids(&mut self, freezing: &Freezing) {
        let (rows, held) = (self.rows.count(), self.sums.garbage.held);
        if rows + held < 0.5 {
            (self.sums.pages.unfrozen, self.sums.page_xids, self.oldest_xid) = (0.0, 0.0, f64::INFINITY);
        }
        if self.sums.pages.unfrozen <= NOTHING {
            return;
        }
        let born = self
            .rows
            .lowest_sure_id()
            .filter(|_| held == 0.0)
            .map_or(f64::NEG_INFINITY, |id| freezing.births.xid_of(id));
        let (mut oldest, mut mean) = (self.oldest_xid.max(born), self.mean_xid().max(born));
        let clumps = (rows + held) / self.clump;
        if self.sums.rates.renewals > NOTHING {
            let life_xids = freezing.xid_rate * rows / self.sums.rates.renewals;
            let oldest_of = |clumps: f64| freezing.oldest_xmin - life_xids * ((clumps.max(1.0) + 0.5).ln() + EULER);
            (oldest, mean) = (oldest.max(oldest_of(clumps)), mean.max(oldest_of(self.per_page(clumps))));
        }
        self.sums.pages.unfrozen = self.sums.pages.unfrozen.min(clumps.max(1.0));
        (self.oldest_xid, self.sums.page_xids) = (oldest, self.sums.pages.unfrozen * mean);
    }

    /// The pages that have a version from before the limit, if rows are renewed at random.
    fn pages_with_old_versions(&self, freezing: &Freezing) -> Option<f64> {
        let renewals_per_xid = ratio(self.sums.rates.renewals, freezing.xid_rate * self.rows.count());
        let lasting = 1.0 - at_least_one(renewals_per_xid * (freezing.next_xid - freezing.limit));
        // Those from before the last limit have been frozen already.
        let frozen = self.per_page(self.sums.pages.past_a_limit)
            * (1.0 - at_least_one(renewals_per_xid * (freezing.limit - self.oldest_xid)));
        let old_clumps = self.per_page(self.rows.count()) / self.clump * lasting * (1.0 - frozen);
        (self.sums.rates.writes > 0.0 && renewals_per_xid > 0.0).then(|| self.pages() * at_least_one(old_clumps))
    }

    /// The share of the unfrozen pages that have an XID before some limit.
    pub(super) fn share_before(&self, limit: f64) -> f64 {
        let span = 2.0 * (self.mean_xid() - self.oldest_xid);
        if self.oldest_xid >= limit { 0.0 } else { ((limit - self.oldest_xid) / span.max(NOTHING)).min(1.0) }
    }

    /// Freezes among the `scanned` share of the unfrozen pages: those that are past the limit, and an `opportune` share
    /// of the others.
    pub(super) fn freeze(&mut self, scanned: f64, opportune: f64, freezing: &Freezing) -> Frozen {
        let unfrozen = self.sums.pages.unfrozen;
        if unfrozen <= NOTHING {
            return Frozen::default();
        }
        let (mut past, mean_xid) = (self.share_before(freezing.limit), self.mean_xid());
        if let Some(pages) = self.pages_with_old_versions(freezing).filter(|_| past > 0.0) {
            past = past.min(pages / unfrozen);
        }
        let (forced, rows_per_page) = (unfrozen * scanned * past, self.per_page(self.rows.count()));
        let forced_xids = forced * (self.oldest_xid + (mean_xid - self.oldest_xid) * past);
        let writes_per_xid = ratio(self.per_page(self.sums.rates.writes), freezing.xid_rate);
        let young_xids =
            (freezing.next_xid - if freezing.is_by_page { freezing.oldest_xmin } else { freezing.limit }).max(0.0);
        // A page that has been written since keeps the XID of that.
        let still_unfrozen = forced * at_least_one(writes_per_xid * young_xids);
        // Only a version that is not superseded meanwhile ever gets that old.
        let renewals = ratio(self.sums.rates.renewals, freezing.xid_rate * self.rows.count()) * young_xids;
        let lasting_per_xid = writes_per_xid * (1.0 - at_least_one(renewals));
        let next_xid = freezing.next_xid - young_xids + young_xids.min(lasting_per_xid.max(NOTHING).recip()) / 2.0;
        let left = (unfrozen - forced) * (1.0 - opportune * scanned);
        self.sums.page_xids =
            ratio((unfrozen * mean_xid - forced_xids) * left, unfrozen - forced) + still_unfrozen * next_xid;
        self.sums.pages.unfrozen = left + still_unfrozen;
        if self.sums.pages.unfrozen <= NOTHING {
            self.oldest_xid = f64::INFINITY;
        } else if unfrozen * (1.0 - scanned) < 0.5 {
            self.sums.pages.past_a_limit = if past > 0.0 { self.pages() } else { self.sums.pages.past_a_limit };
            self.oldest_xid = self.oldest_xid.max(freezing.limit);
        }
        let pages = unfrozen - left;
        let written_since = ratio(lasting_per_xid * (freezing.limit - forced_xids / forced.max(NOTHING)), 0.5).max(1.0);
        let tuples_each =
            if freezing.is_by_page || writes_per_xid == 0.0 { rows_per_page } else { written_since.min(rows_per_page) };
        Frozen { pages, forced, tuples: pages * tuples_each }
    }

    /// The pages that are all-visible and hold an XID.
    pub(super) fn visible_unfrozen(&self) -> f64 {
        (self.sums.pages.unfrozen - (self.pages() - self.sums.pages.visible)).max(0.0)
    }
}

impl Heap {
    /// Corrects its XIDs, where more or fewer have been used than was foreseen.
    pub(crate) fn correct_xids(&mut self, corrected: impl Fn(f64) -> f64) {
        for segment in self.segments.iter_mut().filter(|segment| segment.oldest_xid.is_finite()) {
            segment.sums.page_xids = segment.sums.pages.unfrozen * corrected(segment.mean_xid());
            segment.oldest_xid = corrected(segment.oldest_xid);
        }
    }
}
