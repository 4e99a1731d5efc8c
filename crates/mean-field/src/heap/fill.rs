//! Where new tuples go: to the pages that the free space map offers, lowest first, and then to new ones at the end.

use super::crowding::Crowding;
use super::packing::{MAX_POINTERS, Packing, Page};
use super::segment::{Deaths, Segment};
use super::{Arrivals, Heap};
use crate::chance::{NOTHING, ratio};
use crate::extents::{Extent, cut};
use crate::recency::Visits;
use crate::rows::Rows;
use crate::step::Step;
use vacsim_buffers::Meter;

/// Tuples that are mixed evenly, wherever they go.
struct Filling {
    rows: Rows,
    /// Those that die within the step, and those of them that HOT updates end.
    dead: f64,
    hot: f64,
    /// The room that all of them need, in tuples and in line pointers.
    slots: f64,
    pointers: f64,
    tuple_bytes: f64,
    /// They come in so many seconds, which end so long before the step does.
    seconds: f64,
    ago_s: f64,
}

impl Filling {
    fn take_front(&mut self, share: f64) -> Self {
        let mut take = |amount: fn(&mut Self) -> &mut f64| {
            let part = *amount(self) * share;
            *amount(self) -= part;
            part
        };
        let (dead, hot) = (take(|all| &mut all.dead), take(|all| &mut all.hot));
        let (slots, pointers) = (take(|all| &mut all.slots), take(|all| &mut all.pointers));
        let rows = if share >= 1.0 { std::mem::take(&mut self.rows) } else { self.rows.take_front(share) };
        let seconds = self.seconds * share;
        self.seconds -= seconds;
        Self { rows, dead, hot, slots, pointers, seconds, ago_s: self.ago_s + self.seconds, ..*self }
    }

    /// The share of them that so many tuples and pointers have room for.
    fn share_within(&self, slots: f64, pointers: f64) -> f64 {
        (slots / self.slots.max(NOTHING)).min(pointers / self.pointers.max(NOTHING))
    }
}

impl Heap {
    /// Finds room for some tuples, and returns how many of their updates were HOT. They come `late` steps after the
    /// time that the heap has reached, on average.
    pub(super) fn place(&mut self, arrivals: Arrivals, late: f64, step: &Step<'_>, meter: &mut Meter) -> f64 {
        let (live, tuple_bytes) = (arrivals.rows.count(), arrivals.rows.mean_bytes().unwrap_or(step.design.new_bytes));
        if live + arrivals.dead <= NOTHING {
            return 0.0;
        }
        self.placed += live;
        // Of the versions that a page gets, the first ones come from elsewhere and the others stay.
        let page = Page::empty(tuple_bytes);
        let arriving = self.packing.filled(page)
            / if arrivals.dead_take_space { self.packing.capacity(page) } else { MAX_POINTERS };
        let hot = arrivals.may_be_hot * (1.0 - arriving);
        let stays = arrivals.may_be_hot > 0.0 || arrivals.are_updates;
        let filling = |rows: Rows, dead: f64| {
            let (live, hot) = (rows.count(), hot * ratio(dead, arrivals.dead));
            let slots = live + if arrivals.dead_take_space { dead * if stays { arriving } else { 1.0 } } else { 0.0 };
            Filling {
                rows,
                dead,
                hot,
                slots,
                pointers: live + dead - hot,
                tuple_bytes,
                seconds: step.seconds,
                ago_s: 0.0,
            }
        };
        // The pages that the rows have passed through hold none of them any more.
        let passed = (arrivals.dead - live).max(0.0);
        self.fill(filling(Rows::default(), passed), &arrivals.crowding, late, step, meter);
        self.fill(filling(arrivals.rows.clone(), arrivals.dead - passed), &arrivals.crowding, late, step, meter);
        hot
    }

    fn fill(&mut self, mut filling: Filling, crowding: &Crowding, late: f64, step: &Step<'_>, meter: &mut Meter) {
        let mut at = 0;
        while at < self.segments.len() && filling.slots + filling.pointers > NOTHING {
            let fitting = self.segments[at].room_for(&filling, crowding, late * step.seconds, &self.packing);
            if fitting > NOTHING {
                // With room to spare, only the first of its pages are filled.
                let is_partly_filled = fitting > 1.0 && !cut(&mut self.segments, at, fitting.recip());
                let used = if is_partly_filled { fitting.recip() } else { 1.0 };
                self.segments[at].receive(filling.take_front(fitting.min(1.0)), used, step, &self.packing, meter);
            }
            at += 1;
        }
        if filling.slots + filling.pointers > NOTHING {
            self.extended += filling.rows.count();
            self.extend(filling, crowding, step, meter);
            at = self.segments.len();
        }
        if step.seconds > 0.0 && step.activity.born.count() >= 1.0 {
            self.filled_to = self.filled_to.max(self.segments[..at].iter().map(Segment::pages).sum());
        }
    }

    fn extend(&mut self, mut filling: Filling, crowding: &Crowding, step: &Step<'_>, meter: &mut Meter) {
        let rows_per_page = self.packing.rows_per_page(filling.tuple_bytes);
        let pages = filling.share_within(crowding.rows_in(rows_per_page), MAX_POINTERS).recip();
        let (whole, last) = (pages.floor(), pages.fract());
        for (pages, share, used) in [(whole, whole / pages, 1.0), (last.ceil(), 1.0, last)] {
            if pages > 0.0 && used > NOTHING {
                let mut segment = Segment::empty(pages, filling.tuple_bytes);
                (segment.sums.pages.offered, segment.sums.offered_room) = (pages, pages * rows_per_page);
                segment.receive(filling.take_front(share), used, step, &self.packing, &mut Meter::default());
                meter.dirtied += pages;
                self.segments.push(segment);
            }
        }
    }
}

impl Segment {
    /// The share of a filling that its offered pages take, after a wait. An insert does not prune.
    fn room_for(&self, filling: &Filling, crowding: &Crowding, wait_s: f64, packing: &Packing) -> f64 {
        let (offered, garbage) = (self.sums.pages.offered, &self.sums.garbage);
        if offered <= NOTHING {
            return 0.0;
        }
        let (page, tuples) = (self.page(), self.tuples_per_page());
        let unpruned = self.unpruned_after(self.sums.rates.writes * wait_s, packing);
        let room = self.sums.offered_room.min((packing.filled(page) - tuples) * self.pages());
        let slots = (room - offered * (unpruned + self.per_page(garbage.released)) * self.offered_density(packing))
            * page.tuple_bytes
            / filling.tuple_bytes;
        let pointers = offered * (MAX_POINTERS - tuples - page.bare_pointers);
        if slots <= NOTHING {
            0.0
        } else {
            filling.share_within(offered * crowding.rows_in(slots / offered), pointers.max(0.0))
        }
    }

    /// Takes a filling that uses a share of the room on its offered pages.
    fn receive(&mut self, mut filling: Filling, used: f64, step: &Step<'_>, packing: &Packing, meter: &mut Meter) {
        let (all, offered) = (self.pages(), self.sums.pages.offered);
        let unpruned = self.unpruned_per_page(packing) * self.offered_density(packing) / self.clump;
        let reached = if all <= 1.0 { offered } else { offered * used };
        let visits = Visits { ago_s: filling.ago_s, ..Visits::in_order(reached, all, filling.seconds) };
        step.charge(&visits, 1.0, &self.sums.used, all, self.content_bytes(), meter);
        // A page with few rows is the more likely to have been left alone so far.
        let density = self.offered_density(packing);
        let among = |pages: f64| (visits.share * (pages / all).max(NOTHING).powf(density - 1.0)).min(1.0);
        let unwritten = all - self.sums.changes.written.pages;
        let written = self.sums.changes.written.pages + unwritten * among(unwritten);
        let of_visible = among(self.sums.pages.visible.max(self.sums.pages.becoming_visible));
        self.note_writes(of_visible, step.is_held, step.xids);
        let filled_up =
            if used < 1.0 { 0.0 } else { packing.fills_up(filling.tuple_bytes) * (1.0 - unpruned).max(0.0) };
        for cohort in filling.rows.cohorts_mut() {
            // Each of the cohorts that come together is spread over all of those pages.
            (cohort.pages_each, cohort.fresh, cohort.filled_up) = ((reached / cohort.count()).min(1.0), 1.0, filled_up);
        }
        self.rows.add_all(&filling.rows);
        self.tuple_bytes = self.rows.mean_bytes().unwrap_or(filling.tuple_bytes);
        let sums = &mut self.sums;
        sums.used.visit(&visits);
        sums.changes.written.visit(&visits);
        sums.changes.written = sums.changes.written * ratio(written, sums.changes.written.pages);
        sums.rates.swept += ratio(reached, step.seconds);
        if step.is_held {
            sums.garbage.held += filling.dead;
            sums.garbage.kept_since += filling.dead;
            sums.garbage.held_hot += filling.hot;
        } else {
            sums.garbage.items += filling.dead - filling.hot;
            sums.garbage.deaths += Deaths { all: filling.dead, stayed: filling.hot, hot: filling.hot };
        }
        if used < 1.0 {
            sums.offered_room -= filling.slots;
        } else {
            // The next statement finds these pages full, and prunes them.
            sums.garbage.pruned += (unpruned * self.clump - 1.0).max(0.0) * offered;
            sums.pages.full = (sums.pages.full + offered * filled_up).min(all);
            (sums.pages.offered, sums.offered_room) = (0.0, 0.0);
        }
        self.resize_pointers(0.0, packing);
    }
}
