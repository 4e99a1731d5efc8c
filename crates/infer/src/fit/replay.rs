//! Running a table over the time in which it was seen.
//!
//! A state that fits one quiet minute may still be wrong after the next vacuum: `n_dead_tup` stands still both when
//! updates keep to a few pages and when every page has long had its dead row. So a run starts at the last vacuum before
//! the window where that is affordable, and must reach the level that was seen as well as its slope.

use vacsim::report::TableReport;
use vacsim::scenario::{Action, Parameters, Step};
use vacsim::{Major, RunOptions, Scenario, Simulation};
use vacsim_ingest::statistics::Reading;
use vacsim_pg::TableOption;

use super::figures::Figures;
use super::growth::Growth;
use crate::build::period::Period;
use crate::build::table::{self, Lives};
use crate::choices::Choices;
use crate::math::{ratio, share, whole_millis};
use crate::observed::last_vacuum::since_vacuum_s;
use crate::observed::{Observed, window};

/// The most stretches between the vacuums of a history that are run again.
const MAX_STRETCHES: usize = 12;
/// A shorter stretch is mostly the delay with which counters are reported.
const STRETCH_INTERVALS: usize = 4;
/// With fewer vacuums than this, their times are copied. With more, their number is a figure to compare.
const TELLING_VACUUMS: f64 = 4.0;
/// The most writes that are simulated before the window.
const MAX_LEAD_WRITES: f64 = 300_000.0;
/// An ANALYZE that came sooner after a vacuum may be that vacuum's own.
const MIN_ANALYZE_LAG_S: f64 = 10.0;
/// Few writes are run with up to this many seeds, to even out chance.
const MAX_SEEDS: f64 = 4.0;
/// The writes that all those seeds together may have.
const REPEATED_WRITES: f64 = 100_000.0;
/// A capture is shorter than a history, and its counters lag more for their size.
const REPEATED_CAPTURED_WRITES: f64 = 20_000.0;

/// The steps that hold the horizon, for a clock that starts at a Unix time.
pub(crate) type Holds<'a> = &'a dyn Fn(f64) -> Vec<Step>;

/// One run.
struct Stretch<'a> {
    readings: &'a [Reading],
    /// The readings from this one on are held out for the test.
    split: usize,
    /// The time from the vacuum at which the run starts to the first reading, or 0 to start at that reading.
    lead_s: f64,
    /// Autovacuum is held off, and the table is vacuumed when it was seen to be.
    copies_vacuums: bool,
    /// The Unix time of an ANALYZE within the run, and the share of the pages that it found all-visible.
    analyzed: Option<(f64, f64)>,
}

/// What a run gave, or what was seen.
#[derive(Clone, Debug, Default)]
pub(super) struct Parts {
    pub(super) fitted: Figures,
    /// Nothing is held out of a history, or of a very short window.
    pub(super) held_out: Option<Figures>,
    /// Over both parts. A history has none.
    pub(super) growth: Growth,
}

pub(super) struct Replay<'a> {
    pub(super) observed: &'a Observed<'a>,
    server: &'a Scenario,
    holds: Holds<'a>,
    stretches: Vec<Stretch<'a>>,
    pub(super) seen: Parts,
}

impl<'a> Replay<'a> {
    pub(super) fn new(observed: &'a Observed<'a>, server: &'a Scenario, holds: Holds<'a>) -> Self {
        let stretches = if observed.is_history {
            history_stretches(observed.readings)
        } else {
            vec![window_stretch(observed, server)]
        };
        let growth = if observed.is_history { Growth::default() } else { Growth::seen(observed) };
        let mut seen = Parts { growth, ..Parts::default() };
        for stretch in &stretches {
            let [mut fitted, held_out] = stretch.parts().map(|part| stretch.seen(observed, part));
            fitted.all_visible = stretch.analyzed.map(|(_, share)| share);
            seen.add(1.0, &fitted, Some(&held_out).filter(|_| stretch.has_test()));
        }
        Self { observed, server, holds, stretches, seen }
    }

    /// The stretches of a history that lie between vacuums.
    pub(super) fn quiet_stretches(&self) -> impl Iterator<Item = &'a [Reading]> {
        self.stretches.iter().filter(|stretch| stretch.copies_vacuums).map(|stretch| stretch.readings)
    }

    /// `None` if the table cannot be simulated.
    pub(super) fn run(&self, choices: &Choices) -> Option<Parts> {
        let (totals, mut parts) = (&self.observed.totals, Parts::default());
        let seeds = match self.observed.is_history {
            true => ratio(REPEATED_WRITES, self.seen.fitted.changes),
            false => ratio(
                REPEATED_CAPTURED_WRITES,
                totals.per_s(totals.counts.writes()) * (totals.seconds + self.stretches[0].lead_s),
            ),
        };
        let seeds = seeds.clamp(1.0, MAX_SEEDS) as u64;
        for stretch in &self.stretches {
            let scenario = self.scenario(choices, stretch);
            for seed in 1..=seeds {
                let ([fitted, held_out], growth) = stretch.run(&scenario, seed)?;
                parts.growth.add(1.0 / seeds as f64, &growth);
                parts.add(1.0 / seeds as f64, &fitted, Some(&held_out).filter(|_| stretch.has_test()));
            }
        }
        // Chance gives a run more or fewer writes than the server had.
        let (ours, seen) = (&mut parts.fitted, &self.seen.fitted);
        if self.stretches[0].lead_s == 0.0 {
            ours.dead_growth *= ratio(seen.changes, ours.changes);
        }
        if ours.inserts > 0.0 && seen.changes <= seen.updates {
            ours.new_pages = ours.new_pages.map(|pages| pages * seen.inserts / ours.inserts);
        }
        Some(parts)
    }

    /// The share of each index's pages that are deleted after the window's last vacuum. No statistic shows them, but
    /// a table whose rows come and go has them, and takes its new pages from them first.
    pub(super) fn deleted_index_shares(&self, choices: &Choices) -> Option<Vec<f64>> {
        let scenario = self.scenario(choices, &self.stretches[0]);
        let report = vacsim::simulate(&scenario, RunOptions::default().in_haste()).ok()?;
        let table = &scenario.tables[0];
        let vacuums = report.vacuums.iter().rev().filter(|it| it.table == table.qualified_name());
        let scanned: Vec<_> = vacuums.flat_map(|vacuum| &vacuum.indexes).collect();
        let share_of = |at: usize| {
            let last = scanned.iter().find(|index| index.name == table.index_name(at));
            last.map_or(0.0, |index| share(index.deleted as f64, index.pages as f64))
        };
        Some((0..table.indexes.len()).map(share_of).collect())
    }

    fn scenario(&self, choices: &Choices, stretch: &Stretch<'a>) -> Scenario {
        let (readings, lead_s) = (stretch.readings, stretch.lead_s);
        let start_s = readings[0].at_s - lead_s;
        let period =
            if self.observed.is_history { Period::History { readings, start_s } } else { Period::Window { lead_s } };
        let mut model = table::model(self.observed, choices, period, self.server, Lives::Allowed);
        let mut scenario = self.server.clone();
        scenario.duration = Some(whole_millis(readings[readings.len() - 1].at_s - start_s));
        (scenario.cluster.catalog_xid_age, scenario.cluster.catalog_multixact_age) = (0, 0);
        scenario.steps = (self.holds)(start_s);
        scenario.cluster.databases = scenario.steps.iter().filter_map(|hold| hold.database.clone()).collect();
        scenario.cluster.databases.sort();
        scenario.cluster.databases.dedup();
        if stretch.copies_vacuums {
            keep_toast_vacuumed(&mut model.table.options, self.server.postgres);
            // ANALYZE goes on, since it overwrites `n_dead_tup` on the server too.
            for (name, never) in [
                ("autovacuum_vacuum_threshold", i32::MAX),
                ("autovacuum_vacuum_insert_threshold", -1),
                ("autovacuum_vacuum_max_threshold", -1),
            ] {
                if TableOption::find(name, self.server.postgres).is_ok() {
                    model.table.options.insert(name.to_owned(), never.into());
                }
            }
            model.table.start.iter_mut().for_each(|start| (start.xid_age, start.multixact_age) = (0, 0));
            model.steps.retain(|step| step.action != Action::Vacuum);
            for interval in window::intervals(readings).filter(|interval| interval.counts.vacuums() > 0.0) {
                let mut step = Step::new(Action::Vacuum);
                step.table = Some(model.table.name.clone());
                step.at = Some(whole_millis((interval.from.at_s + interval.to.at_s) / 2.0 - start_s));
                model.steps.push(step);
            }
        }
        scenario.steps.extend(model.steps);
        scenario.workloads = model.workloads.into_iter().map(|one| one.workload).collect();
        scenario.tables = vec![model.table];
        scenario
    }
}

impl Parts {
    fn add(&mut self, weight: f64, fitted: &Figures, held_out: Option<&Figures>) {
        self.fitted.add(weight, fitted);
        held_out.into_iter().for_each(|figures| self.held_out.get_or_insert_default().add(weight, figures));
    }
}

impl<'a> Stretch<'a> {
    fn has_test(&self) -> bool {
        self.split + 1 < self.readings.len()
    }

    fn parts(&self) -> [&'a [Reading]; 2] {
        [&self.readings[..=self.split], &self.readings[self.split..]]
    }

    /// Whether a vacuum came between the start of the run and the end of a part.
    fn is_vacuumed_by(&self, part: &[Reading]) -> bool {
        let vacuums = |reading: &Reading| reading.state.counters.vacuums();
        !self.copies_vacuums || vacuums(&part[part.len() - 1]) != vacuums(&self.readings[0])
    }

    /// Turns `n_dead_tup` at the end of a part, and its mean there, into the figures that are compared.
    fn with_dead(&self, part: &[Reading], figures: Figures, last: f64, mean: f64) -> Figures {
        let has_vacuums = self.is_vacuumed_by(part);
        let floor = if has_vacuums || self.lead_s > 0.0 { 0.0 } else { self.readings[0].state.dead };
        let autovacuums = if self.copies_vacuums { 0.0 } else { figures.autovacuums };
        let dead_growth = if has_vacuums { 0.0 } else { last - floor };
        Figures { dead_growth, dead_mean: mean - floor, autovacuums, has_vacuums, ..figures }
    }

    fn seen(&self, observed: &Observed<'_>, part: &[Reading]) -> Figures {
        let (first, last, totals) = (&part[0], &part[part.len() - 1], window::totals(part));
        let pages =
            |reading: &Reading| observed.relation.pages_at(reading.at_s).filter(|_| observed.relation.sizes.len() > 1);
        let figures = Figures {
            inserts: totals.counts.inserts,
            updates: totals.counts.updates,
            hot_updates: totals.counts.hot_updates,
            changes: totals.counts.changes(),
            autovacuums: totals.counts.autovacuums,
            new_pages: pages(last).zip(pages(first)).map(|(last, first)| last - first),
            pages: pages(last).unwrap_or_default(),
            ..Figures::default()
        };
        self.with_dead(part, figures, last.state.dead, totals.dead_mean)
    }

    fn run(&self, scenario: &Scenario, seed: u64) -> Option<([Figures; 2], Growth)> {
        let options = RunOptions::default().with_seed(seed).in_haste();
        let mut simulation = Simulation::new(scenario, options).ok()?;
        let [fitted, held_out] = self.parts();
        let analyzed_s = self.analyzed.map_or(fitted[0].at_s, |(at_s, _)| at_s);
        let mut times_s =
            [fitted[0].at_s, held_out[0].at_s, held_out[held_out.len() - 1].at_s, analyzed_s].map(|at_s| (at_s, None));
        let mut in_order: Vec<_> = times_s.iter_mut().collect();
        in_order.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (at_s, state) in in_order {
            let clock_s = *at_s - self.readings[0].at_s + self.lead_s;
            if clock_s > 0.0 {
                simulation.run_until(whole_millis(clock_s));
            }
            *state = Some((clock_s, simulation.report().tables));
        }
        let [Some(first), Some(middle), Some(last), Some(analyzed)] = times_s.map(|(_, state)| state) else {
            return None;
        };
        let all_visible = self.analyzed.map(|_| analyzed.1[0].all_visible_share);
        let fitted = Figures { all_visible, ..self.between(fitted, &first, &middle) };
        Some(([fitted, self.between(held_out, &middle, &last)], Growth::between(&first.1, &last.1)))
    }

    fn between(
        &self,
        part: &[Reading],
        (from_s, from): &(f64, Vec<TableReport>),
        (to_s, to): &(f64, Vec<TableReport>),
    ) -> Figures {
        // The table comes before its TOAST table.
        let (from, to) = (&from[0], &to[0]);
        let gain = |figure: fn(&TableReport) -> u64| figure(to) as f64 - figure(from) as f64;
        let figures = Figures {
            inserts: gain(|table| table.inserts),
            updates: gain(|table| table.updates),
            hot_updates: gain(|table| table.hot_updates),
            changes: gain(|table| table.updates + table.deletes),
            autovacuums: gain(|table| table.autovacuums),
            new_pages: Some(gain(|table| table.heap_pages)),
            ..Figures::default()
        };
        let dead_mean = ratio(to.dead_tuples_mean * to_s - from.dead_tuples_mean * from_s, to_s - from_s);
        self.with_dead(part, figures, to.dead_tuples as f64, dead_mean)
    }
}

/// A TOAST table without parameters of its own follows its table's, and so would be held off with it.
fn keep_toast_vacuumed(options: &mut Parameters, major: Major) {
    if options.keys().any(|name| name.starts_with("toast.")) {
        return;
    }
    let is_inherited = |name: &str| {
        name.starts_with("autovacuum") && TableOption::find(name, major).is_ok_and(|it| it.0.applies_to_toast())
    };
    let inherited = options.iter().filter(|(name, _)| is_inherited(name));
    let inherited: Vec<_> = inherited.map(|(name, value)| (format!("toast.{name}"), value.clone())).collect();
    options.insert("toast.autovacuum_enabled".to_owned(), true.into());
    options.extend(inherited);
}

fn window_stretch<'a>(observed: &Observed<'a>, server: &Scenario) -> Stretch<'a> {
    let (readings, totals) = (observed.readings, &observed.totals);
    let copies_vacuums = totals.counts.vacuums() < TELLING_VACUUMS;
    let is_affordable = |lead_s: &f64| lead_s * totals.per_s(totals.counts.writes()) <= MAX_LEAD_WRITES;
    let lead_s = since_vacuum_s(observed, server)
        .filter(is_affordable)
        .filter(|_| copies_vacuums && totals.counts.changes() > 0.0);
    let intervals = readings.len() - 1;
    let split = if intervals >= 6 { (2 * intervals).div_ceil(3) } else { intervals };
    let lead_s = lead_s.unwrap_or_default().max(0.0);
    let analyzed = last_analyze(observed, &readings[..=split], lead_s).filter(|_| copies_vacuums);
    Stretch { readings, split, lead_s, copies_vacuums, analyzed }
}

/// ANALYZE counts the all-visible pages into `pg_class`, which shows how widely the changes since the vacuum before it
/// were spread. Of those in a run, this is the one that came longest after its vacuum.
fn last_analyze(observed: &Observed<'_>, readings: &[Reading], lead_s: f64) -> Option<(f64, f64)> {
    let writes_s = observed.totals.per_s(observed.totals.counts.writes());
    let mut vacuumed_s = if lead_s > 0.0 { readings[0].at_s - lead_s } else { f64::MAX };
    let mut best = None;
    for (at, reading) in readings.iter().enumerate() {
        if at > 0 && reading.state.counters.vacuums() != readings[at - 1].state.counters.vacuums() {
            vacuumed_s = reading.at_s;
        }
        let analyzed_s = reading.at_s - ratio(reading.state.mods_since_analyze, writes_s);
        let class = reading.state.class.filter(|class| class.pages > 0.0 && reading.state.counters.analyzes > 0.0);
        let found = class.map(|class| (analyzed_s - vacuumed_s, analyzed_s, share(class.all_visible, class.pages)));
        best = found.filter(|it| it.0 > best.map_or(MIN_ANALYZE_LAG_S, |best: (f64, f64, f64)| best.0)).or(best);
    }
    best.map(|(_, at_s, share)| (at_s, share))
}

/// The busiest stretches without a vacuum or a reset. The whole history stands in if most changes fall outside such
/// stretches, or if vacuums come so often that their number says more.
fn history_stretches(readings: &[Reading]) -> Vec<Stretch<'_>> {
    let is_quiet = |a: &Reading, b: &Reading| {
        let (before, after) = (&a.state.counters, &b.state.counters);
        !b.after_reset && !after.fell_from(before) && after.vacuums() == before.vacuums()
    };
    let whole = |readings, copies_vacuums| Stretch {
        readings,
        split: readings.len() - 1,
        lead_s: 0.0,
        copies_vacuums,
        analyzed: None,
    };
    let changes = |stretch: &[Reading]| window::totals(stretch).counts.changes();
    let long = readings.chunk_by(is_quiet).filter(|it| it.len() > STRETCH_INTERVALS || it.len() == readings.len());
    let mut stretches: Vec<_> = long.map(|stretch| (changes(stretch), stretch)).filter(|it| it.0 > 0.0).collect();
    let vacuums = window::totals(readings).counts.autovacuums;
    let is_frequent = vacuums >= TELLING_VACUUMS && 2 * STRETCH_INTERVALS * vacuums as usize > readings.len();
    let quiet_changes: f64 = stretches.iter().map(|(changes, _)| changes).sum();
    if is_frequent || stretches.is_empty() || quiet_changes < changes(readings) / 2.0 {
        return vec![whole(readings, false)];
    }
    stretches.sort_by(|a, b| b.0.total_cmp(&a.0));
    stretches.into_iter().take(MAX_STRETCHES).map(|(_, stretch)| whole(stretch, true)).collect()
}
