//! What the picks of one step ask of a segment: how many of its rows they meet, and on how many of its pages.

use super::segment::Segment;
use crate::Action;
use crate::chance::{NOTHING, at_least_one, ratio};
use crate::effect::Growth;
use crate::extents::Extent;
use crate::rows::{Cohort, Pick};
use crate::step::Step;

/// With fewer rows than this on each page, it matters which of them a statement meets.
const SPARSE_ROWS: f64 = 8.0;

/// In tuples, where nothing else is said.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub(super) updates: f64,
    /// Those of them that change no indexed value.
    pub(super) may_be_hot: f64,
    /// Those that roll back, so that no horizon keeps what they leave.
    pub(super) aborted: f64,
    /// Tuples that are deleted, or replaced by one elsewhere.
    pub(super) removals: f64,
    /// Visits to pages by chance: all, and those that only read or only lock.
    pub(super) visits: f64,
    pub(super) reads: f64,
    pub(super) locks: f64,
    /// The writes among them that come to a row for the first time since the last vacuum.
    pub(super) first_writes: f64,
    /// The share of the pages that statements go through in order.
    pub(super) swept: f64,
    /// The pages that they come to for a row which was there at the last vacuum.
    pub(super) first_sweeps: f64,
    /// The share of the full pages that are written.
    pub(super) full_written: f64,
    /// The updates and removals that meet rows in the order of their ids.
    pub(super) ordered: f64,
    pub(super) renewals: f64,
}

/// The share of some pages that is reached through any of several cohorts. Those lie side by side as far as they can.
#[derive(Default)]
struct Cover {
    sum: f64,
    squares: f64,
}

impl Cover {
    /// Adds a cohort that lies on a share of the pages, of which a share is `reached`.
    fn add(&mut self, share: f64, reached: f64) {
        (self.sum, self.squares) = (self.sum + share * reached, self.squares + share * reached * reached);
    }

    fn share(&self) -> f64 {
        let layers = ratio(self.sum * self.sum, self.squares);
        if layers <= 1.001 { self.sum.min(1.0) } else { 1.0 - (1.0 - self.sum / layers).max(0.0).powf(layers) }
    }
}

/// What the picks do to one cohort.
#[derive(Clone, Copy, Default)]
struct Exposure {
    /// The share of its pages that is gone through in order, and that is written so.
    swept: f64,
    swept_by_writes: f64,
    /// The visits of its writes by chance.
    writes: f64,
}

impl Segment {
    /// Sums the picks up, and lengthens the rows that they make grow.
    pub(super) fn tally(&mut self, picks: &[Pick], step: &Step<'_>) -> Load {
        let (mut load, live, pages) = (Load::default(), self.rows.count(), self.pages());
        let (rows_per_page, mut squares_by_effect, mut first_effect) = (live / pages, [0.0; 2], usize::MAX);
        let (mut deaths, mut death_visits) = (0.0, 0.0);
        let by_chance: f64 = picks.iter().filter(|pick| !pick.is_sweep).map(|pick| pick.rows).sum();
        let mean_times = if step.design.ids_matter { ratio(by_chance, step.activity.live) } else { 0.0 };
        let mut exposures = [Exposure::default(); crate::rows::MAX_COHORTS];
        for (cohort, exposure) in self.rows.cohorts_mut().iter_mut().zip(&mut exposures) {
            let (count, mut met_by_chance) = (cohort.count(), 0.0);
            for pick in picks {
                let (share, effect) = (cohort.ids.share_in(pick.ids), step.effect(pick));
                if share == 0.0 {
                    continue;
                }
                let meetings = share * cohort.meetings(pick) * effect.reach;
                if meetings <= 0.0 {
                    continue;
                }
                // A batch reaches one page, and one more for each end of a page that it crosses.
                let page_breaks = effect.page_breaks.unwrap_or((effect.clump - 1.0) / rows_per_page.max(1.0));
                let visits = meetings * (page_breaks + 1.0) / effect.clump;
                let is_write = !matches!(effect.action, Action::Read | Action::Lock);
                if pick.is_sweep {
                    let swept = swept_share(cohort, share, meetings, visits, pages);
                    exposure.swept = exposure.swept.max(swept);
                    exposure.swept_by_writes = exposure.swept_by_writes.max(if is_write { swept } else { 0.0 });
                } else {
                    (load.visits, met_by_chance) = (load.visits + visits, met_by_chance + meetings / effect.reach);
                }
                if !is_write {
                    *if effect.action == Action::Read { &mut load.reads } else { &mut load.locks } += visits;
                    continue;
                }
                let ended = match effect.action {
                    Action::Replace if !pick.is_sweep => share * reached(cohort, pick, effect.reach, 0.0),
                    _ => meetings,
                };
                load.ordered += if cohort.is_ordered { ended } else { 0.0 };
                (deaths, death_visits) = (deaths + meetings, death_visits + visits);
                if effect.action == Action::Update {
                    load.updates += meetings;
                    load.may_be_hot += meetings * effect.may_be_hot;
                    load.aborted += meetings * (1.0 - effect.commits);
                    load.renewals += if pick.is_sweep { meetings } else { 0.0 };
                } else {
                    load.removals += ended;
                }
                if !pick.is_sweep {
                    // A row that is updated again reaches no new page, which matters where few rows of a page are.
                    let of_page = (share * count / live).min(1.0);
                    let is_sparse = effect.action == Action::Update && of_page * rows_per_page < SPARSE_ROWS;
                    let earlier = ratio(step.since_vacuum_s, step.seconds) * (1.0 - of_page);
                    let first = if is_sparse { share * reached(cohort, pick, effect.reach, earlier) } else { meetings };
                    load.first_writes += (1.0 - cohort.fresh) * visits * first / meetings;
                    exposure.writes += visits;
                    first_effect = first_effect.min(pick.effect);
                    let squares: f64 =
                        cohort.rows.iter().zip(pick.times).map(|(rows, times)| rows * times * times).sum();
                    squares_by_effect[usize::from(pick.effect != first_effect)] += share * squares;
                    load.renewals += share * count * usual_times(cohort, pick) * effect.reach;
                }
                if let Some(growth) = effect.growth {
                    cohort.bytes += share * grown_bytes(cohort, pick, growth) * effect.commits;
                }
            }
            if mean_times > 0.0 {
                cohort.popularity = met_by_chance / (count * mean_times);
            }
        }
        if load.visits == 0.0 && exposures.iter().all(|exposure| exposure.swept == 0.0) {
            return load;
        }
        self.clump = if deaths > NOTHING { deaths / death_visits } else { self.clump };
        // Statements are taken to like the same rows.
        let squares = (squares_by_effect[0].sqrt() + squares_by_effect[1].sqrt()).powi(2);
        let written_rows = ratio((load.updates + load.removals).powi(2), squares * pages * self.clump);
        self.cover(&exposures, written_rows, &mut load);
        load
    }

    /// Finds the pages that are reached. The writes by chance are shared among so many rows on each page.
    fn cover(&mut self, exposures: &[Exposure], written_rows: f64, load: &mut Load) {
        let (pages, full) = (self.pages(), self.per_page(self.sums.pages.full).clamp(NOTHING, 1.0));
        // A page with room has lost one of the rows that are written, so those are the more often on a full one.
        let on_full = (1.0 + ratio(1.0 - full, written_rows)).min(full.recip());
        let (mut swept, mut full_written) = (Cover::default(), Cover::default());
        for (cohort, exposure) in self.rows.cohorts_mut().iter_mut().zip(exposures) {
            let own_pages = cohort.pages().min(pages);
            let by_chance = exposure.writes / own_pages * (on_full + cohort.filled_up * (1.0 - on_full));
            let written = 1.0 - (1.0 - exposure.swept_by_writes) * (1.0 - at_least_one(by_chance));
            swept.add(own_pages / pages, exposure.swept);
            load.first_sweeps += own_pages * exposure.swept_by_writes * (1.0 - cohort.fresh);
            full_written.add((own_pages / pages * (1.0 + cohort.filled_up * (full.recip() - 1.0))).min(1.0), written);
            cohort.filled_up *= 1.0 - written;
        }
        (load.swept, load.full_written) = (swept.share(), full_written.share());
    }
}

/// The share of a cohort's pages that a sweep comes to, which has so many `meetings` with a `share` of its ids.
fn swept_share(cohort: &Cohort, share: f64, meetings: f64, visits: f64, pages: f64) -> f64 {
    let (count, within) = (cohort.count(), if cohort.is_ordered { share } else { 1.0 });
    let (taken, rows_each) = (meetings / count / within, count / cohort.pages().min(pages));
    let clumps_each = (rows_each * visits / meetings).max(1.0);
    within * if taken >= 1.0 { 1.0 } else { 1.0 - (1.0 - taken).powf(clumps_each) }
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
