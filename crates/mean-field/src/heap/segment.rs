//! Consecutive heap pages that are taken to be alike.

use vacsim_pg::page::PAGE_BYTES;

use super::packing::{MAX_POINTERS, POINTER_BYTES, Packing, Page, USABLE_BYTES};
use crate::amounts::amounts;
use crate::chance::{Excess, NOTHING, at_least_one, ratio, sawtooth};
use crate::extents::Extent;
use crate::last_change::Changes;
use crate::recency::Recency;
use crate::rows::Rows;

/// Pages without a tuple are set apart once they are this share of a segment.
const MIN_EMPTY_SHARE: f64 = 0.2;

amounts! {
    /// How many pages of a segment are in some state.
    pub(super) struct Pages {
        all: f64,
        /// Even pruning would leave no room for one more version.
        full: f64,
        /// Those of them that are full only because the horizon keeps dead tuples.
        full_while_held: f64,
        /// The free space map offers them.
        offered: f64,
        visible: f64,
        /// They hold an XID.
        unfrozen: f64,
        /// A vacuum has frozen what was older than their oldest XID.
        past_a_limit: f64,
        /// They have not been written since the horizon stopped.
        settled: f64,
        /// The running vacuum scans them, and will find that nothing has been written to them since it began.
        scanned: f64,
        becoming_visible: f64,
    }
}

amounts! {
    /// Tuples that have died since the last vacuum, and are not held.
    pub(super) struct Deaths {
        all: f64,
        /// Those whose successor stayed on the page, and those of them that were HOT.
        stayed: f64,
        hot: f64,
    }
}

amounts! {
    /// The dead tuples and the line pointers of a segment.
    pub(super) struct Garbage {
        /// Dead tuples that an index points at, with or without their storage.
        items: f64,
        /// Those of them that were dead when the running vacuum began.
        doomed: f64,
        /// Dead tuples that the horizon keeps, and those of them that HOT updates left.
        held: f64,
        held_hot: f64,
        /// Those that it kept from the running vacuum, and those that it has begun to keep since.
        kept: f64,
        kept_since: f64,
        /// The same, once the horizon has let them go and until their page is pruned.
        released: f64,
        released_hot: f64,
        deaths: Deaths,
        deaths_before_vacuum: Deaths,
        /// Those of the deaths that were pruned while their page was nearly full or was being read, as it may be no longer.
        pruned: f64,
        redirects: f64,
        /// The length of the pages' arrays of pointers.
        pointers: f64,
    }
}

amounts! {
    /// What statements did to a segment in the latest step, each second.
    pub(super) struct Rates {
        /// Visits by chance, and those of them that write.
        visits: f64,
        writes: f64,
        /// Visits that only read, and so prune.
        reads: f64,
        /// New versions of its rows, as if all were as cold as most are.
        renewals: f64,
        /// Pages that are gone through in order.
        swept: f64,
    }
}

amounts! {
    pub(super) struct Amounts {
        pages: Pages,
        garbage: Garbage,
        rates: Rates,
        /// The tuples that the offered pages had room for, and those that have died on them since.
        offered_room: f64,
        /// The oldest XID of each unfrozen page, summed.
        page_xids: f64,
        changes: Changes,
        used: Recency,
    }
}

#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub(super) rows: Rows,
    pub(super) sums: Amounts,
    /// Infinite if every page is frozen.
    pub(super) oldest_xid: f64,
    /// The length of its tuples, which is that of the last live ones if none is left.
    pub(super) tuple_bytes: f64,
    /// Neighbouring tuples that die at once.
    pub(super) clump: f64,
    /// Its share of the pages among which it lies. The others are more popular, or less.
    pub(super) density: f64,
}

impl Segment {
    /// So many pages that nothing has been written to.
    pub(super) fn empty(all: f64, tuple_bytes: f64) -> Self {
        let pages = Pages { all, settled: all, ..Pages::default() };
        let sums = Amounts { pages, ..Amounts::default() };
        Self { rows: Rows::default(), sums, oldest_xid: f64::INFINITY, tuple_bytes, clump: 1.0, density: 1.0 }
    }

    #[inline]
    pub(super) fn per_page(&self, amount: f64) -> f64 {
        amount / self.sums.pages.all
    }

    #[inline]
    pub(super) fn page(&self) -> Page {
        let garbage = &self.sums.garbage;
        let bare_pointers = self.per_page(garbage.items + garbage.redirects).clamp(0.0, MAX_POINTERS);
        Page { tuple_bytes: self.tuple_bytes, bare_pointers, pointers: self.per_page(garbage.pointers) }
    }

    /// The tuples on a page that pruning would leave.
    #[inline]
    pub(super) fn tuples_per_page(&self) -> f64 {
        self.per_page(self.rows.count() + self.sums.garbage.held)
    }

    /// The bytes of a pruned page that an image carries.
    pub(super) fn content_bytes(&self) -> f64 {
        let (page, tuples) = (self.page(), self.tuples_per_page());
        let in_use = tuples * page.tuple_bytes + POINTER_BYTES * page.pointers.max(tuples + page.bare_pointers);
        f64::from(PAGE_BYTES) - (USABLE_BYTES - in_use).max(0.0)
    }

    /// The dead tuples on each page that no statement has pruned yet.
    pub(super) fn unpruned_per_page(&self, packing: &Packing) -> f64 {
        self.unpruned_after(0.0, packing)
    }

    /// The same, once so many more have died.
    pub(super) fn unpruned_after(&self, more: f64, packing: &Packing) -> f64 {
        let Garbage { deaths, pruned, .. } = self.sums.garbage;
        let all = (deaths.all + more).max(0.0);
        self.left_of(deaths * ratio(all, deaths.all), packing)
            .min(self.per_page((deaths.all - pruned + more.max(0.0)).max(0.0)))
    }

    /// Of some `deaths` on pages that had just been pruned, the tuples on each page that statements leave.
    pub(super) fn left_of(&self, deaths: Deaths, packing: &Packing) -> f64 {
        if deaths.all <= NOTHING {
            return 0.0;
        }
        let events = self.per_page(deaths.all) / self.clump;
        let versions = packing.versions_until_pruning(self.page(), self.tuples_per_page());
        // Only a version that stays brings the next pruning nearer, and it had less room before the others went.
        let period =
            if versions == 0.0 { 1.0 } else { 2.0 * versions * deaths.all / (deaths.all + deaths.stayed) / self.clump };
        let Rates { visits, reads, .. } = self.sums.rates;
        let waiting_for_a_write = ratio(reads, visits) * 2.0 / (period + 1.0)
            * (events / period.max(1.0)).min(1.0).max(f64::from(period <= 1.0));
        // The deaths are on fewer pages than chance would have it, if they come in order or to a few rows.
        let reached = ratio(
            self.per_page(self.sums.changes.written.pages),
            at_least_one(self.per_page(self.sums.garbage.deaths.all) / self.clump),
        )
        .clamp(1e-3, 1.0);
        let again = self.met_again(packing).max(1e-3);
        self.clump * sawtooth(events * again / reached, period) / again * (1.0 - waiting_for_a_write) * reached
    }

    /// Keeps what statements have pruned by now from coming back once its pages have more room.
    pub(super) fn note_pruning(&mut self, packing: &Packing) {
        let deaths = self.sums.garbage.deaths;
        let is_tight = || packing.versions_until_pruning(self.page(), self.tuples_per_page()) == 0.0;
        if self.sums.rates.reads > 0.0 || deaths.stayed < 0.99 * deaths.all && is_tight() {
            self.sums.garbage.pruned = deaths.all - self.unpruned_per_page(packing) * self.pages();
        }
    }

    /// Lets so many `visits` to each page prune what died before a hold began. They do once held versions have filled it.
    pub(super) fn prune_behind_hold(&mut self, visits: f64, packing: &Packing) {
        let unpruned = self.unpruned_per_page(packing);
        let versions = packing.versions_until_pruning(self.page(), self.tuples_per_page() + unpruned);
        let left = unpruned * (1.0 - Excess::beyond(visits, versions, versions as u32).chance);
        self.sums.garbage.pruned = self.sums.garbage.deaths.all - left * self.pages();
    }

    /// The live rows of a page that the free space map offers, as a multiple of those of any page.
    pub(super) fn offered_density(&self, packing: &Packing) -> f64 {
        let Amounts { pages, offered_room, .. } = &self.sums;
        if pages.offered <= NOTHING {
            return 1.0;
        }
        ratio(packing.filled(self.page()) - offered_room / pages.offered, self.tuples_per_page()).clamp(0.0, 1.0)
    }

    /// The rows of a page on which something has died, as a share of those of any page.
    pub(super) fn met_again(&self, packing: &Packing) -> f64 {
        let deaths = &self.sums.garbage.deaths;
        let gone = ratio(deaths.all - deaths.stayed, deaths.all);
        if gone > 0.0 { 1.0 - gone * (self.clump / packing.rows_per_page(self.tuple_bytes)).min(1.0) } else { 1.0 }
    }

    /// The share of its pages that have one of so many tuples a page, which lie anywhere among the `places` of a page.
    pub(super) fn share_with(&self, tuples: f64, places: f64) -> f64 {
        1.0 - (1.0 - (tuples / places).clamp(0.0, 1.0)).powf((places / self.clump).max(1.0))
    }

    /// Takes out the pages that have no tuple, if its rows are few and are being written.
    pub(super) fn take_empty_pages(&mut self, packing: &Packing) -> Option<Self> {
        let Amounts { pages, garbage, rates, .. } = self.sums;
        let share = 1.0 - self.share_with(self.tuples_per_page(), packing.filled(self.page()));
        let is_worthwhile = share > MIN_EMPTY_SHARE && (1.0 - share) * pages.all >= 1.0;
        if !is_worthwhile || rates.writes == 0.0 || garbage.held > NOTHING || self.density < 1.0 {
            return None;
        }
        let mut empty = Self { density: share, ..Self::empty(share * pages.all, self.tuple_bytes) };
        let own = &mut empty.sums;
        (own.pages.visible, own.pages.offered) = (pages.visible.min(own.pages.all), pages.offered.min(own.pages.all));
        own.pages.becoming_visible = pages.becoming_visible.min(own.pages.all);
        own.pages.scanned = share * pages.scanned;
        own.offered_room = self.sums.offered_room.min(own.pages.offered * packing.filled(self.page()));
        (own.garbage.items, own.garbage.doomed) = (share * garbage.items, share * garbage.doomed);
        (own.garbage.pointers, own.used) = (share * garbage.pointers, self.sums.used * share);
        self.sums += *own * -1.0;
        let Amounts { pages: left, page_xids, changes, .. } = &mut self.sums;
        (left.full, left.unfrozen) = (left.full.min(left.all), left.unfrozen.min(left.all));
        (left.past_a_limit, left.settled) = (pages.past_a_limit * (1.0 - share), left.settled.max(0.0));
        *page_xids *= ratio(left.unfrozen, pages.unfrozen);
        *changes = *changes * ratio(left.all, changes.written.pages.max(changes.earlier.pages)).min(1.0);
        self.density = 1.0 - share;
        Some(empty)
    }

    /// Its part in `n_dead_tup`, if that were exact.
    pub(super) fn dead_tuples(&self, packing: &Packing) -> f64 {
        let Garbage { items, held, released_hot, deaths, .. } = self.sums.garbage;
        let unpruned_hot =
            if deaths.hot > 0.0 { self.unpruned_per_page(packing) * deaths.hot / deaths.all } else { 0.0 };
        items + held + released_hot + unpruned_hot * self.sums.pages.all
    }

    /// The pages that have some of so many dead tuples.
    pub(super) fn pages_with(&self, tuples: f64) -> f64 {
        let (pages, deaths) = (&self.sums.pages, &self.sums.garbage.deaths);
        // A row that has gone cannot die there again, so such deaths lie more evenly than by chance.
        let gone = ratio(tuples, tuples + self.rows.count()) * (1.0 - ratio(deaths.stayed, deaths.all));
        let each = self.per_page(tuples);
        let share = if gone > 1e-3 { self.share_with(each, each / gone) } else { at_least_one(each / self.clump) };
        (pages.all * share).min(pages.all - pages.visible)
    }

    /// Notes that a share of its pages has been written, by transactions between two XIDs.
    pub(super) fn note_writes(&mut self, share: f64, is_held: bool, xids: (f64, f64)) {
        let pages = &mut self.sums.pages;
        pages.visible *= 1.0 - share;
        pages.becoming_visible *= 1.0 - share;
        pages.settled *= if is_held { 1.0 - share } else { 1.0 };
        self.note_xids(share, xids);
    }

    pub(super) fn note_xids(&mut self, share: f64, (first, last): (f64, f64)) {
        let thawed = (self.sums.pages.all - self.sums.pages.unfrozen) * share;
        if thawed > NOTHING {
            self.sums.pages.unfrozen += thawed;
            self.sums.page_xids += thawed * (first + last) / 2.0;
            self.oldest_xid = self.oldest_xid.min(first);
        }
    }

    /// Enters a share of its pages into the free space map, as vacuum has left them. So many tuples have `gone` since.
    /// Only a `changed` share of the pages can have got room.
    pub(super) fn record_free_space(&mut self, share: f64, gone: f64, changed: f64, packing: &Packing) {
        let (page, gone) = (self.page(), self.per_page(gone));
        let (tuples, filled) = (self.tuples_per_page() + gone, packing.filled(page));
        // No more pages are full than its tuples can fill.
        let full =
            (self.per_page(self.sums.pages.full) * (gone / self.clump).min(20.0).exp()).min(tuples / filled).min(1.0);
        let room = (filled - tuples).min(MAX_POINTERS - tuples - page.bare_pointers).max(0.0);
        let has_room = match packing.capacity(page) - filled {
            ..0.5 => (1.0 - full).min(room),
            _ => {
                self.share_with(room, filled).min((self.per_page(self.sums.pages.offered) + changed).max(room / filled))
            }
        };
        let has_little_room = has_room * (1.0 - at_least_one(ratio(room, has_room) - 1.0));
        let overlooked = has_little_room * (filled - packing.offered(page)).min(1.0);
        let freed_since = gone * ratio(filled * has_room - room, tuples).clamp(0.0, 1.0);
        let sums = &mut self.sums;
        sums.pages.full = sums.pages.full.min(full * sums.pages.all);
        sums.pages.offered += share * (sums.pages.all * (has_room - overlooked) - sums.pages.offered);
        sums.offered_room += share * (sums.pages.all * (room - overlooked + freed_since) - sums.offered_room);
    }
}

impl Extent for Segment {
    const MIN_PAGES: f64 = 0.5;

    #[inline]
    fn pages(&self) -> f64 {
        self.sums.pages.all
    }

    #[inline]
    fn rows(&self) -> &Rows {
        &self.rows
    }

    fn take_front(&mut self, share: f64) -> Self {
        let front = Self { rows: self.rows.take_front(share), sums: self.sums * share, ..*self };
        self.sums = self.sums * (1.0 - share);
        front
    }

    fn absorb(&mut self, next: &Self) {
        let deaths = [&*self, next].map(|segment| segment.sums.garbage.deaths.all);
        self.clump += (next.clump - self.clump) * ratio(deaths[1], deaths[0] + deaths[1]);
        self.density = match (self.density, next.density) {
            (..1.0, ..1.0) => (self.density + next.density).min(1.0),
            _ => self.density + (next.density - self.density) * next.pages() / (self.pages() + next.pages()),
        };
        self.rows.append(&next.rows, self.pages() / (self.pages() + next.pages()));
        self.sums += next.sums;
        self.oldest_xid = self.oldest_xid.min(next.oldest_xid);
        self.tuple_bytes = self.rows.mean_bytes().unwrap_or(self.tuple_bytes);
    }
}
