//! What updates, deletes and reads do to one segment in one step.
//!
//! An update stays on its page if pruning leaves room for one more version. So all turns on how much room pages have:
//! a known share has none, and the others have one tuple's and a Poisson number more. Room is used up by line pointers,
//! by rows that grow, and by dead tuples that the horizon keeps. A row that leaves gives its room back, unless it is
//! kept too.

use vacsim_heap::wal::{DELETE_RECORD_BYTES, UNLOGGED_HEADER_BYTES, UPDATE_RECORD_BYTES};

use super::load::Load;
use super::packing::{MAX_POINTERS, Packing, Page};
use super::segment::{Deaths, Rates, Segment};
use super::{Arrivals, Outcome};
use crate::Action;
use crate::chance::{Excess, NOTHING, at_least_one, before_first, positive_part, ratio};
use crate::extents::Extent;
use crate::recency::Visits;
use crate::rows::Pick;
use crate::step::{Step, log_records};

/// How the updates of one page fare, on average.
#[derive(Clone, Copy, Debug, Default)]
struct Overflow {
    /// Those that find no room.
    updates: f64,
    /// The share of those that meet a page which was full before the step.
    of_full_pages: f64,
    /// The chance that it is full afterwards.
    full: f64,
    /// The rows that leave find no lasting room where they go either, for want of space and not of pointers.
    is_for_space: bool,
}

impl Segment {
    /// Lets some picks meet its rows, and adds those that leave it to `outcome`.
    pub(super) fn meet(&mut self, picks: &[Pick], step: &Step<'_>, packing: &Packing, outcome: &mut Outcome) {
        let (live, page) = (self.rows.count(), self.page());
        let load = self.tally(picks, step);
        if load.visits + load.swept <= NOTHING {
            return;
        }
        self.note_visits(&load, step, outcome);
        if step.is_held && step.seconds > 0.0 {
            self.prune_behind_hold(self.per_page(load.visits), packing);
        }
        if load.updates + load.removals <= NOTHING {
            self.note_pruning(packing);
            return;
        }
        outcome.visits += load.updates + load.removals;
        outcome.ordered_visits += load.ordered;
        let redirects = self.sums.garbage.redirects;
        let redirected =
            (live * ratio(load.may_be_hot, load.updates) - redirects) * at_least_one(ratio(load.renewals, live));
        let overflow = self.overflow(&load, page, redirected, step, packing);
        let overflowing = (overflow.updates * self.pages()).min(load.updates);
        let moved = self.take_rows(picks, ratio(overflowing, load.updates), overflow.is_for_space, step, outcome);

        let stayed = load.updates - overflowing;
        let deaths = Deaths { all: stayed + moved, stayed, hot: stayed * ratio(load.may_be_hot, load.updates) };
        let garbage = &mut self.sums.garbage;
        garbage.redirects = (redirects + redirected * ratio(stayed, load.updates)) * ratio(self.rows.count(), live);
        let held_share = if step.is_held { 1.0 - ratio(load.aborted, load.updates + load.removals) } else { 0.0 };
        garbage.held += held_share * deaths.all;
        garbage.kept_since += held_share * deaths.all;
        garbage.held_hot += held_share * deaths.hot;
        garbage.items += (1.0 - held_share) * (deaths.all - deaths.hot);
        garbage.deaths += deaths * (1.0 - held_share);
        let offered_share = self.per_page(self.sums.pages.offered) * self.offered_density(packing);
        // A full page is not offered, so a row that leaves one adds no room to those that are.
        let removed = moved * (1.0 - ratio(overflowing * overflow.of_full_pages, overflowing + load.removals));
        self.sums.offered_room += offered_share * if step.is_held { -stayed } else { removed };
        let pages = &mut self.sums.pages;
        if step.is_held {
            pages.full_while_held += (overflow.full * pages.all - pages.full).max(0.0);
        }
        pages.full = overflow.full * pages.all;
        self.tuple_bytes = self.rows.mean_bytes().unwrap_or(self.tuple_bytes);
        self.resize_pointers(ratio(load.renewals, live), packing);
        self.note_pruning(packing);
        outcome.updates += load.updates;
        outcome.stayed += stayed;
        outcome.hot_updates += deaths.hot;
        let new_version_bytes = f64::from(UPDATE_RECORD_BYTES) + self.tuple_bytes - f64::from(UNLOGGED_HEADER_BYTES);
        log_records(&mut outcome.meter, stayed, UPDATE_RECORD_BYTES.into());
        log_records(&mut outcome.meter, overflowing, new_version_bytes);
        log_records(&mut outcome.meter, overflowing + load.removals, DELETE_RECORD_BYTES.into());
        if !step.is_held && step.seconds > 0.0 {
            let prunings = stayed / packing.versions_until_pruning(page, self.tuples_per_page()).max(1.0);
            log_records(&mut outcome.meter, prunings, step.design.rules.wal.prune.into());
        }
    }

    fn note_visits(&mut self, load: &Load, step: &Step<'_>, outcome: &mut Outcome) {
        let meter = &mut outcome.meter;
        let (pages, is_read_only) = (self.pages(), load.updates + load.removals <= 0.0);
        let swept = load.swept;
        let visits = |by_chance: f64, swept: f64| {
            let share = 1.0 - (1.0 - swept) * (1.0 - at_least_one(by_chance / pages));
            let per_page = if step.seconds > 0.0 { by_chance / pages } else { 0.0 };
            Visits { seconds: step.seconds, pages: share * pages, share, per_page, ago_s: 0.0 }
        };
        let writes = (load.visits - load.reads).max(0.0);
        let (all, writing) = (visits(load.visits, swept), visits(writes, if is_read_only { 0.0 } else { swept }));
        step.charge(&all, ratio(writing.pages, all.pages), &self.sums.used, pages, self.content_bytes(), meter);
        meter.hits += load.visits + swept * pages;
        // The pages that have been filled since have none of those rows, or few.
        let fresh_pages: f64 = self.rows.cohorts().iter().map(|cohort| cohort.count() * cohort.fresh).sum::<f64>()
            * ratio(pages, self.rows.count());
        let older_pages = (pages - fresh_pages).max(NOTHING);
        let first_swept = if is_read_only { 0.0 } else { (load.first_sweeps / older_pages).min(1.0) };
        let first_written = visits(load.first_writes * pages / older_pages, first_swept).share;
        let first_writes = load.first_writes / older_pages;
        outcome.visible_sag +=
            self.sums.pages.visible * (1.0 - at_least_one(first_writes) / 2.0 - before_first(first_writes));
        self.note_writes(first_written, step.is_held, step.xids);
        self.note_xids(at_least_one(self.per_page(load.locks)), step.xids);
        let sums = &mut self.sums;
        let newly_used = swept * pages * step.newly_used(&sums.used, pages);
        let written_pages = sums.changes.written.pages + first_written * (pages - sums.changes.written.pages);
        sums.used.visit(&all);
        sums.changes.written.visit(&writing);
        sums.changes.written = sums.changes.written * ratio(written_pages, sums.changes.written.pages);
        if !step.is_held || step.seconds > 0.0 {
            sums.garbage.released *= 1.0 - all.share;
            sums.garbage.released_hot *= 1.0 - all.share;
        }
        if step.seconds > 0.0 {
            let rates =
                Rates { visits: load.visits, writes, reads: load.reads, renewals: load.renewals, swept: newly_used };
            sums.rates += rates * step.seconds.recip();
        }
    }

    /// `page` is as it was before the step, in which so many more rows get a redirect.
    fn overflow(&self, load: &Load, page: Page, redirected: f64, step: &Step<'_>, packing: &Packing) -> Overflow {
        let [updates, removals, items] =
            [load.updates, load.removals, load.updates - load.may_be_hot].map(|tuples| self.per_page(tuples));
        let (tuples, capacity) = (self.tuples_per_page(), packing.capacity(page));
        let room = capacity - tuples;
        let full = self.per_page(self.sums.pages.full).max(1.0 - room).clamp(0.0, 1.0);
        let spare = if full < 1.0 { (room / (1.0 - full) - 1.0).clamp(0.0, capacity) } else { 0.0 };
        let new_pointers = if step.is_held { 0.0 } else { items + removals + self.per_page(redirected) };
        let later = Page {
            tuple_bytes: self.rows.mean_bytes().unwrap_or(page.tuple_bytes),
            bare_pointers: (page.bare_pointers + new_pointers).clamp(0.0, MAX_POINTERS),
            ..page
        };
        let lost = (capacity - packing.capacity(later)).max(0.0);
        let overfull = (-room).max(0.0);
        // What the fillfactor keeps free is on every page, until held tuples use it up unevenly.
        let certain =
            (spare.min(capacity - packing.filled(page) - 1.0) - self.per_page(self.sums.garbage.held) / 2.0) as u32;
        if step.is_held {
            let filling = Excess::beyond(updates * (1.0 - ratio(load.aborted, load.updates)) + lost, spare, certain);
            let overflowing = full * updates + (1.0 - full) * (filling.mean - filling.chance);
            return Overflow {
                updates: overflowing,
                of_full_pages: 0.0,
                full: full + (1.0 - full) * filling.chance,
                is_for_space: true,
            };
        }

        let (events, of_updates) = ((updates + removals) / self.clump, updates / (updates + removals));
        let (met, unmet) = (load.full_written, before_first(events));
        // The versions of one statement need room all at once.
        let first = (full * self.clump + (1.0 - full) * (self.clump - 1.0 - spare).max(0.0)) * met * of_updates;
        let shrinking = Excess::of(lost + overfull, spare + removals / 2.0);
        let roomy = 1.0 - full * (1.0 - met);
        let newly_full = roomy * (shrinking.mean * unmet).min(shrinking.chance);
        let by_space = first
            + (roomy * shrinking.mean - newly_full)
                * if removals > 0.0 && lost + overfull < 1.0 { of_updates } else { 1.0 };

        let pointers_left = MAX_POINTERS - tuples - page.bare_pointers;
        let by_pointers = updates * ratio(positive_part(items - pointers_left, items.sqrt()), items).min(1.0);
        let by_holds = overflow_behind_brief_holds(updates, (spare, certain), capacity, step);
        // Each row that leaves for that reason makes room for one more version before the next has to.
        let late = packing.prunes_too_late(page);
        let by_late_pruning = late * (((spare + 2.0).powi(2) + 2.0 * updates).sqrt() - spare - 2.0);
        let updates = by_pointers.max(by_space + by_holds + by_late_pruning);
        Overflow {
            updates,
            of_full_pages: ratio(first, updates),
            full: full * (1.0 - met) + newly_full,
            is_for_space: by_holds > by_pointers,
        }
    }

    /// Removes the rows that are deleted or replaced, and those for which a share of the updates finds no room.
    /// Returns how many they were.
    fn take_rows(
        &mut self,
        picks: &[Pick],
        overflowing: f64,
        is_for_space: bool,
        step: &Step<'_>,
        outcome: &mut Outcome,
    ) -> f64 {
        let mut gone = 0.0;
        for (at, pick) in picks.iter().enumerate() {
            let effect = step.effect(pick);
            let (rate, arrivals): (f64, Option<&mut Arrivals>) = match effect.action {
                Action::Delete => (1.0, None),
                Action::Replace => (effect.reach, Some(&mut outcome.replaced)),
                Action::Update if overflowing > NOTHING => (overflowing, Some(&mut outcome.moved)),
                _ => continue,
            };
            let Some(arrivals) = arrivals else {
                self.rows.take(pick, pick.times, |cohort| gone += cohort.count());
                continue;
            };
            let (meetings, mut moved) = (self.rows.meetings(pick) * rate, 0.0);
            if meetings <= 0.0 {
                continue;
            }
            let shares = pick
                .times
                .map(|times| if pick.is_sweep { (times * rate).min(1.0) } else { at_least_one(times * rate) });
            self.rows.take(pick, shares, |cohort| {
                moved += cohort.count();
                match &mut outcome.picked[at] {
                    _ if pick.is_sweep => arrivals.rows.add(cohort.moved(true)),
                    Some(others) => *others = others.merged(&cohort),
                    none => *none = Some(cohort),
                }
            });
            // A row that has left meets the rest of its updates where it has gone.
            let later = (meetings - moved).max(0.0);
            arrivals.dead += later;
            arrivals.may_be_hot += later * effect.may_be_hot;
            arrivals.dead_take_space |= later > NOTHING && (is_for_space || effect.action == Action::Replace);
            gone += moved;
        }
        gone
    }

    /// A page keeps its pointers up to the highest in use. A new version takes the lowest unused one, so the array
    /// shrinks as the rows are renewed, in the versions that trim it.
    pub(super) fn resize_pointers(&mut self, turnovers: f64, packing: &Packing) {
        let (page, tuples) = (self.page(), self.tuples_per_page());
        let unpruned_hot =
            self.unpruned_per_page(packing) * ratio(self.sums.garbage.deaths.hot, self.sums.garbage.deaths.all);
        let in_use = (tuples + page.bare_pointers + unpruned_hot).min(MAX_POINTERS);
        let trimmed = if page.pointers > in_use { at_least_one(turnovers / (2.0 + tuples).ln()) } else { 1.0 };
        self.sums.garbage.pointers = self.pages() * (page.pointers + trimmed * (in_use - page.pointers));
    }
}

/// The updates of a page that find no room because a passing transaction or snapshot keeps the versions before them.
fn overflow_behind_brief_holds(updates: f64, (spare, certain): (f64, u32), capacity: f64, step: &Step<'_>) -> f64 {
    let (lag_s, brief) = (step.around.lag_s, step.around.brief_holds);
    let behind = |holds: f64, length_s: f64| {
        let versions = updates * (length_s / step.seconds).min(1.0);
        let filling = Excess::beyond(versions, spare, certain);
        let overflowing = (filling.mean - filling.chance).max(0.0);
        // A page that has lost a row has room for the next hold, unless that fills even an empty one.
        holds * overflowing / (1.0 + holds * overflowing.min(1.0) * (1.0 - versions / capacity).max(0.0))
    };
    let of_lag = if lag_s > 0.0 { behind(step.seconds / (2.0 * lag_s), 2.0 * lag_s) } else { 0.0 };
    of_lag + if brief.per_s > 0.0 { behind(step.seconds * brief.per_s, brief.length_s) } else { 0.0 }
}
