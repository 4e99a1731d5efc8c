//! What updates, deletes and reads do to one segment in one step.
//!
//! An update stays on its page if pruning leaves room for one more version. So all turns on how much room pages have:
//! a known share has none, and the others have one tuple's and a Poisson number more. Room is used up by line pointers,
//! by rows that grow, and by dead tuples that the horizon keeps. A row that leaves gives its room back, unless it is
//! kept too.

use vacsim_buffers::Meter;
use vacsim_heap::wal::{DELETE_RECORD_BYTES, UNLOGGED_HEADER_BYTES, UPDATE_RECORD_BYTES};

use super::packing::{MAX_POINTERS, Packing, Page};
use super::segment::{Deaths, Rates, Segment};
use super::{Arrivals, Outcome};
use crate::Action;
use crate::chance::{Excess, NOTHING, at_least_one, before_first, positive_part, ratio};
use crate::effect::Growth;
use crate::extents::Extent;
use crate::recency::Visits;
use crate::rows::{Cohort, Pick};
use crate::step::{Step, log_records};

/// With fewer rows than this on each page, it matters which of them a statement meets.
const SPARSE_ROWS: f64 = 8.0;

/// What the picks of a step ask of a segment, in tuples.
#[derive(Clone, Copy, Debug, Default)]
struct Load {
    updates: f64,
    /// Those of them that change no indexed value.
    may_be_hot: f64,
    /// Those that roll back, so that no horizon keeps what they leave.
    aborted: f64,
    /// Tuples that are deleted, or replaced by one elsewhere.
    removals: f64,
    grown_bytes: f64,
    /// Visits to pages by chance: all, and those that only read or only lock.
    visits: f64,
    reads: f64,
    locks: f64,
    /// The writes among them that come to a row for the first time since the last vacuum.
    first_writes: f64,
    /// Visits by statements that go through the rows in order.
    sweeps: f64,
    /// Those of them that come to a row which was there at the last vacuum.
    first_sweeps: f64,
    /// The updates and removals that meet rows in the order of their ids.
    ordered: f64,
    /// The sum over the rows of the square of their writes by chance, which shows how few rows share those.
    squares: f64,
    renewals: f64,
}

/// How the updates of one page fare, on average.
#[derive(Clone, Copy, Debug, Default)]
struct Overflow {
    /// Those that find no room.
    updates: f64,
    /// The chance that it is full afterwards.
    full: f64,
    /// The rows that leave find no lasting room where they go either, for want of space and not of pointers.
    is_for_space: bool,
}

impl Segment {
    /// Lets some picks meet its rows, and adds those that leave it to `outcome`.
    pub(super) fn meet<'a>(
        &mut self,
        picks: impl Iterator<Item = &'a Pick> + Clone,
        step: &Step<'_>,
        packing: &Packing,
        outcome: &mut Outcome,
    ) {
        let (live, page) = (self.rows.count(), self.page());
        let load = self.tally(picks.clone(), step);
        if load.visits + load.sweeps <= NOTHING {
            return;
        }
        self.note_visits(&load, step, &mut outcome.meter);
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
        self.sums.offered_room += offered_share * if step.is_held { -stayed } else { moved };
        self.sums.pages.full = overflow.full * self.pages();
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

    /// Sums the picks up, and lengthens the rows that they make grow.
    fn tally<'a>(&mut self, picks: impl Iterator<Item = &'a Pick> + Clone, step: &Step<'_>) -> Load {
        let (mut load, live) = (Load::default(), self.rows.count());
        let (rows_per_page, mut squares_by_effect, mut first_effect) = (self.per_page(live), [0.0; 2], usize::MAX);
        let (mut deaths, mut death_visits) = (0.0, 0.0);
        let by_chance = || picks.clone().filter(|pick| !pick.is_sweep);
        let mean_times = ratio(by_chance().map(|pick| pick.rows).sum(), step.activity.live);
        for cohort in self.rows.cohorts_mut().iter_mut().filter(|_| step.design.ids_matter && mean_times > 0.0) {
            let meetings: f64 = by_chance().map(|pick| cohort.ids.share_in(pick.ids) * cohort.meetings(pick)).sum();
            cohort.popularity = ratio(meetings, cohort.count() * mean_times);
        }
        for pick in picks {
            let effect = step.effect(pick);
            // A batch reaches one page, and one more for each end of a page that it crosses.
            let page_breaks = effect.page_breaks.unwrap_or((effect.clump - 1.0) / rows_per_page.max(1.0));
            let visits_each = (page_breaks + 1.0) / effect.clump;
            for cohort in self.rows.cohorts_mut() {
                let share = cohort.ids.share_in(pick.ids);
                let meetings = share * cohort.meetings(pick) * effect.reach;
                if meetings <= 0.0 {
                    continue;
                }
                let visits = meetings * visits_each;
                if pick.is_sweep {
                    // It takes a share of the rows of each page that it comes to.
                    let rows_each =
                        if cohort.is_ordered { meetings / share / cohort.count() / cohort.pages_each } else { 1.0 };
                    let pages = visits.min(meetings * at_least_one(2.0 * rows_each).min(rows_each) / rows_each);
                    load.sweeps += pages;
                    load.first_sweeps += pages * (1.0 - cohort.fresh);
                } else {
                    load.visits += visits;
                }
                match effect.action {
                    Action::Read => load.reads += visits,
                    Action::Lock => load.locks += visits,
                    action => {
                        let ended = match action {
                            Action::Replace if !pick.is_sweep => share * reached(cohort, pick, effect.reach, 0.0),
                            _ => meetings,
                        };
                        *if action == Action::Update { &mut load.updates } else { &mut load.removals } += ended;
                        load.ordered += if cohort.is_ordered { ended } else { 0.0 };
                        (deaths, death_visits) = (deaths + meetings, death_visits + visits);
                        if !pick.is_sweep {
                            // A row that is updated again reaches no new page, which matters where few rows of a page are.
                            let of_page = (share * cohort.count() / live.max(NOTHING)).min(1.0);
                            let is_sparse = action == Action::Update
                                && (cohort.rows[1] > 0.0 || of_page * rows_per_page < SPARSE_ROWS);
                            let earlier = ratio(step.since_vacuum_s, step.seconds)
                                * if cohort.rows[1] > 0.0 { 1.0 } else { 1.0 - of_page };
                            load.first_writes += (1.0 - cohort.fresh)
                                * if is_sparse {
                                    visits / meetings * share * reached(cohort, pick, effect.reach, earlier)
                                } else {
                                    visits
                                };
                            first_effect = first_effect.min(pick.effect);
                            let squares: f64 =
                                cohort.rows.iter().zip(pick.times).map(|(rows, times)| rows * times * times).sum();
                            squares_by_effect[usize::from(pick.effect != first_effect)] += share * squares;
                            load.renewals += share * cohort.count() * usual_times(cohort, pick) * effect.reach;
                        } else if action == Action::Update {
                            load.renewals += meetings;
                        }
                    }
                }
                if effect.action == Action::Update {
                    load.may_be_hot += meetings * effect.may_be_hot;
                    load.aborted += meetings * (1.0 - effect.commits);
                }
                if let Some(growth) = effect.growth {
                    let grown_bytes = share * grown_bytes(cohort, pick, growth) * effect.commits;
                    cohort.bytes += grown_bytes;
                    load.grown_bytes += grown_bytes * cohort.count();
                }
            }
        }
        // Statements are taken to like the same rows.
        load.squares = squares_by_effect.map(f64::sqrt).iter().sum::<f64>().powi(2);
        self.clump = if deaths > NOTHING { deaths / death_visits } else { self.clump };
        load
    }

    fn note_visits(&mut self, load: &Load, step: &Step<'_>, meter: &mut Meter) {
        let (pages, is_read_only) = (self.pages(), load.updates + load.removals <= 0.0);
        let swept = self.per_page(load.sweeps).min(1.0);
        let visits = |by_chance: f64, swept: f64| {
            let share = 1.0 - (1.0 - swept) * (1.0 - at_least_one(by_chance / pages));
            let per_page = if step.seconds > 0.0 { by_chance / pages } else { 0.0 };
            Visits { seconds: step.seconds, pages: share * pages, share, per_page }
        };
        let writes = (load.visits - load.reads).max(0.0);
        let (all, writing) = (visits(load.visits, swept), visits(writes, if is_read_only { 0.0 } else { swept }));
        step.charge(&all, ratio(writing.pages, all.pages), &self.sums.used, pages, self.content_bytes(), meter);
        meter.hits += load.visits + load.sweeps;
        // The pages that have been filled since have none of those rows, or few.
        let fresh_pages: f64 = self.rows.cohorts().iter().map(|cohort| cohort.count() * cohort.fresh).sum::<f64>()
            * ratio(pages, self.rows.count());
        let older_pages = (pages - fresh_pages).max(NOTHING);
        let first_swept = if is_read_only { 0.0 } else { (load.first_sweeps / older_pages).min(1.0) };
        let first_written = visits(load.first_writes * pages / older_pages, first_swept).share;
        self.note_writes(first_written, step.is_held, step.xids);
        self.note_xids(at_least_one(self.per_page(load.locks)), step.xids);
        let sums = &mut self.sums;
        let newly_used = swept * pages * step.newly_used(&sums.used, pages);
        let written_pages = sums.written.pages + first_written * (pages - sums.written.pages);
        sums.used.visit(&all);
        sums.written.visit(&writing);
        sums.written = sums.written * ratio(written_pages, sums.written.pages);
        if !step.is_held {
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
            return Overflow { updates: overflowing, full: full + (1.0 - full) * filling.chance, is_for_space: true };
        }

        let (events, of_updates) = ((updates + removals) / self.clump, updates / (updates + removals));
        // A page with room has lost one of the rows that are written, so those are the more often on a full one.
        let written_rows = if load.squares > 0.0 {
            self.per_page((load.updates + load.removals).powi(2) / load.squares) / self.clump
        } else {
            f64::INFINITY
        };
        let on_full = (1.0 + (1.0 - full) / written_rows).min(full.max(NOTHING).recip());
        let swept = if load.visits > 0.0 { 1.0 } else { self.per_page(load.sweeps).min(1.0) };
        let (met, unmet) = (at_least_one(events * on_full).min(swept), before_first(events));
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
        Overflow {
            updates: by_pointers.max(by_space + by_holds + by_late_pruning),
            full: full * (1.0 - met) + newly_full,
            is_for_space: by_holds > by_pointers,
        }
    }

    /// Removes the rows that are deleted or replaced, and those for which a share of the updates finds no room.
    /// Returns how many they were.
    fn take_rows<'a>(
        &mut self,
        picks: impl Iterator<Item = &'a Pick>,
        overflowing: f64,
        is_for_space: bool,
        step: &Step<'_>,
        outcome: &mut Outcome,
    ) -> f64 {
        let mut gone = 0.0;
        for (at, pick) in picks.enumerate() {
            let effect = step.effect(pick);
            let (rate, arrivals): (f64, Option<&mut Arrivals>) = match effect.action {
                Action::Delete => (1.0, None),
                Action::Replace => (effect.reach, Some(&mut outcome.replaced)),
                Action::Update if overflowing > NOTHING => (overflowing, Some(&mut outcome.moved)),
                _ => continue,
            };
            let Some(arrivals) = arrivals else {
                self.rows.take(pick.ids, pick.times, |cohort| gone += cohort.count());
                continue;
            };
            let (meetings, mut moved) = (self.rows.meetings(pick) * rate, 0.0);
            if meetings <= 0.0 {
                continue;
            }
            let shares = pick
                .times
                .map(|times| if pick.is_sweep { (times * rate).min(1.0) } else { at_least_one(times * rate) });
            self.rows.take(pick.ids, shares, |cohort| {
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

/// The rows of a cohort that a pick meets, and had not met in the `earlier` steps of the same length.
fn reached(cohort: &Cohort, pick: &Pick, reach: f64, earlier: f64) -> f64 {
    let of_heat =
        |(rows, times): (&f64, f64)| rows * at_least_one(times * reach) * (1.0 - at_least_one(times * reach * earlier));
    cohort.rows.iter().zip(pick.times).filter(|(rows, _)| **rows > 0.0).map(of_heat).sum()
}

/// The times that a pick meets most of a cohort's rows.
fn usual_times(cohort: &Cohort, pick: &Pick) -> f64 {
    cohort.rows.iter().zip(pick.times).max_by(|a, b| a.0.total_cmp(b.0)).map_or(0.0, |(_, times)| times)
}

/// By how much a pick lengthens a cohort's rows on average. They have met Poisson numbers of updates, so some stop
/// growing before the others.
fn grown_bytes(cohort: &Cohort, pick: &Pick, Growth { by_bytes, to_bytes, updates }: Growth) -> f64 {
    let (times, to_go) = (cohort.meetings(pick) / cohort.count(), ((to_bytes - cohort.bytes) / by_bytes).max(0.0));
    if pick.is_sweep {
        return by_bytes * times.min(to_go);
    }
    if updates <= 1.0 {
        return by_bytes * to_go * at_least_one(times);
    }
    // Rows that lack r updates on average still grow with the chance 1 - exp(-r / spread).
    let spread = 0.58 * updates.sqrt();
    let left = spread * ((to_go / spread).min(500.0).exp_m1() * (-times / spread).exp()).ln_1p();
    by_bytes * (to_go.min(500.0 * spread) - left)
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
