//! Running a table over the time in which it was seen.
//!
//! A state that fits one quiet minute may still be wrong after the next vacuum: `n_dead_tup` stands still both when
//! updates keep to a few pages and when every page has long had its dead row. So a run starts at the last vacuum before
//! the window where that is affordable, and must reach the level that was seen as well as its slope.

use vacsim::scenario::{Action, Parameters, Step, limits};
use vacsim::{Major, Report, RunOptions, Scenario, Simulation};
use vacsim_ingest::statistics::Reading;
use vacsim_pg::TableOption;

use super::{Comparison, Kind, Moment, Summary};
use crate::build::period::Period;
use crate::build::table::{self, Written};
use crate::hypothesis::Hypothesis;
use crate::math::{ratio, share, whole_millis};
use crate::observed::gin::Merges;
use crate::observed::last_vacuum::{self, since_vacuum_s};
use crate::observed::{Observed, window};
use crate::priors::Bearing;

/// A forecast errs in its level and in its response to a change. A run of the window may have only the former.
const LEVEL_ERROR: f64 = 0.55;
/// The dead tuples that only vacuum clears are counted and not predicted, which takes this share off their error.
const COUNTED: f64 = 0.6;
/// The factor on it where a run starts before the window, from a state that was not seen.
const LEAD_ERROR: f64 = 2.5;
/// The most stretches between the vacuums of a history that are run again.
const MAX_STRETCHES: usize = 12;
/// A shorter stretch is mostly the delay with which counters are reported.
const STRETCH_INTERVALS: usize = 4;
/// With fewer vacuums than this, their times are copied. With more, their number is a summary.
const TELLING_VACUUMS: f64 = 4.0;
/// With fewer HOT updates among the changes, `n_dead_tup` only counts those, and its level says nothing more.
const MOSTLY_HOT: f64 = 0.2;
/// The most writes that are simulated before the window.
const MAX_LEAD_WRITES: f64 = 300_000.0;
/// An ANALYZE that came sooner after a vacuum may be that vacuum's own.
const MIN_ANALYZE_LAG_S: f64 = 10.0;
/// A small table is run with up to so many seeds, to even out chance, as far as they take less than this effort.
const MAX_SEEDS: f64 = 3.0;
const REPEATED_EFFORT: f64 = 15_000.0;
/// The effort of loading a row or an index entry, and of a read. That of a write is 1.
const LOAD_EFFORT: f64 = 0.08;
const READ_EFFORT: f64 = 0.5;
/// The factor on the effort of a run on pages that its vacuums and scans may take.
const VACUUM_ALLOWANCE: f64 = 5.0;

/// The steps that hold the horizon, for a clock that starts at a Unix time.
pub(crate) type Holds<'a> = &'a (dyn Fn(f64) -> Vec<Step> + Sync);

/// One run.
struct Stretch<'a> {
    readings: &'a [Reading],
    /// The time from the vacuum at which the run starts to the first reading, or 0 to start at that reading.
    lead_s: f64,
    /// Autovacuum is held off, and the table is vacuumed when it was seen to be.
    copies_vacuums: bool,
    /// The Unix time of an ANALYZE within the run, and the share of the pages that it found all-visible.
    analyzed: Option<(f64, f64)>,
}

pub(crate) struct Replay<'a> {
    observed: &'a Observed<'a>,
    server: &'a Scenario,
    holds: Holds<'a>,
    stretches: Vec<Stretch<'a>>,
    options: RunOptions,
    seeds: u64,
    /// The row operations of one call of [`Self::run`].
    pub(crate) effort: f64,
    pub(crate) seen: Summary,
}

impl<'a> Replay<'a> {
    /// A run is on pages if that takes no more than `max_effort`, and else in a miniature or the mean field.
    pub(crate) fn new(observed: &'a Observed<'a>, server: &'a Scenario, holds: Holds<'a>, max_effort: f64) -> Self {
        let stretches = match observed.is_history {
            true => history_stretches(observed.readings),
            false => vec![window_stretch(observed, server)],
        };
        let mut seen = Summary { error_share: LEVEL_ERROR, dead_error_share: 1.0, ..Summary::default() };
        for stretch in &stretches {
            let [from, to] = Moment::seen(observed, stretch.readings);
            let mut summary = stretch.summary(&from, &to, stretch.analyzed.map(|(_, share)| share));
            if stretch.shows_prunable() && !observed.is_history {
                summary.values.insert(Kind::Prunable, last_vacuum::hot_dead_tuples(observed, observed.last(), server));
            }
            for (at, index) in observed.definition.indexes.iter().enumerate() {
                let pages =
                    observed.database.relations.get(&index.oid).zip(summary.values.get_mut(&Kind::IndexPages(at)));
                pages.into_iter().for_each(|(index, pages)| *pages = window::latest_growth(index, stretch.readings));
            }
            seen.add(1.0, summary);
        }
        seen.values.extend(merges(observed).map(|(at, merges)| (Kind::MergedKeys(at), merges.keys_per_row)));
        if stretches[0].copies_vacuums && !observed.is_history {
            let some = || observed.readings.iter().step_by(observed.readings.len().div_ceil(20));
            let hot = some().map(|reading| last_vacuum::hot_dead_tuples(observed, reading, server)).sum();
            let lasting = 1.0 - share(hot, some().map(|reading| reading.state.dead).sum());
            seen.dead_error_share =
                (1.0 - COUNTED * lasting) * if stretches[0].lead_s > 0.0 { LEAD_ERROR } else { 1.0 };
        }
        let writes =
            seen.counts.writes() + stretches[0].lead_s * observed.totals.per_s(observed.totals.counts.writes());
        let chunks = 1.0 + ratio(observed.toast.map_or(0.0, window::last_rows), observed.rows());
        let load = LOAD_EFFORT * observed.rows() * (1 + observed.definition.indexes.len()) as f64;
        let changes_s = observed.totals.per_s(observed.totals.counts.changes());
        let reads =
            observed.scanned().map(|(_, scans_s)| scans_s.min(changes_s)).sum::<f64>() * observed.totals.seconds;
        let on_pages = chunks * (writes + load * stretches.len() as f64) + READ_EFFORT * reads;
        // The forecast of a few minutes is on pages, and a hypothesis must not make up for the errors of another model.
        // The engine also counts vacuums and scans, so it is allowed more where the writes are within bounds.
        let allowed = if on_pages <= max_effort { VACUUM_ALLOWANCE * max_effort } else { max_effort };
        let (effort, mut options) = (on_pages.min(max_effort), RunOptions::default());
        options.max_effort = (allowed / stretches.len() as f64) as u64;
        let seeds = ratio(REPEATED_EFFORT, effort).clamp(1.0, MAX_SEEDS).floor();
        Self { observed, server, holds, stretches, options, seeds: seeds as u64, effort: seeds * effort, seen }
    }

    /// `None` if the table cannot be simulated.
    pub(crate) fn run(&self, hypothesis: &Hypothesis) -> Option<Summary> {
        let mut sum = Summary::default();
        for stretch in &self.stretches {
            let scenario = self.scenario(hypothesis, stretch);
            for seed in 1..=self.seeds {
                sum.add(1.0 / self.seeds as f64, stretch.run(&scenario, self.options.with_seed(seed))?);
            }
            let table = &scenario.tables[0];
            for (at, merges) in merges(self.observed) {
                let (index, keys) = (&table.indexes[at], table.indexes[at].keys_per_row.unwrap_or(1.0));
                let values = table.columns.iter().find(|it| it.name == index.columns[0]).and_then(|it| it.distinct);
                sum.values.insert(Kind::MergedKeys(at), merges.expected(keys, values.map(|count| keys * count as f64)));
            }
        }
        Some(sum)
    }

    /// One for each summary that was seen.
    pub(crate) fn errors(&self, run: &Summary) -> Vec<f64> {
        let compared = run.against(&self.seen);
        let error = |kind: &Kind| compared.iter().find(|it| it.kind == *kind).map_or(0.0, Comparison::error);
        self.seen.values.keys().map(error).collect()
    }

    /// How far a parameter may move each of those, from 0 to 1.
    pub(crate) fn reach(&self, bearing: &Bearing) -> Vec<f64> {
        let reach = |kind: &Kind| match (bearing, kind) {
            (Bearing::Indexes(positions), Kind::IndexPages(at) | Kind::MergedKeys(at)) => {
                f64::from(positions.contains(at))
            }
            (Bearing::Indexes(_), _) | (_, Kind::MergedKeys(_)) => 0.0,
            (Bearing::Heap, Kind::IndexPages(_) | Kind::ToastPages) => 0.25,
            (Bearing::Heap, _) => 1.0,
        };
        self.seen.values.keys().map(reach).collect()
    }

    fn scenario(&self, hypothesis: &Hypothesis, stretch: &Stretch<'a>) -> Scenario {
        let (readings, lead_s) = (stretch.readings, stretch.lead_s);
        let start_s = readings[0].at_s - lead_s;
        let period =
            if self.observed.is_history { Period::History { readings, start_s } } else { Period::Window { lead_s } };
        let mut model = table::model(self.observed, hypothesis, period, self.server, Written::AsSeen);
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

impl Stretch<'_> {
    fn is_quiet(&self) -> bool {
        self.copies_vacuums && window::totals(self.readings).counts.vacuums() == 0.0
    }

    fn shows_prunable(&self) -> bool {
        self.is_quiet() && self.lead_s > 0.0
    }

    fn summary(&self, from: &Moment, to: &Moment, all_visible: Option<f64>) -> Summary {
        let floor = if self.lead_s > 0.0 { 0.0 } else { self.readings[0].state.dead };
        let mut summary = Summary::between(from, to, self.is_quiet().then_some(floor));
        summary.values.retain(|kind, _| !self.copies_vacuums || *kind != Kind::Autovacuums);
        summary.values.extend(all_visible.map(|share| (Kind::AllVisible, share)));
        summary
    }

    fn run(&self, scenario: &Scenario, options: RunOptions) -> Option<Summary> {
        let mut simulation = Simulation::new(scenario, options).ok()?;
        let (first_s, last_s) = (self.readings[0].at_s, self.readings[self.readings.len() - 1].at_s);
        let clock_s = |at_s: f64| at_s - first_s + self.lead_s;
        let mut report_at = |at_s: f64| -> Report {
            if clock_s(at_s) > 0.0 {
                simulation.run_until(whole_millis(clock_s(at_s)));
            }
            simulation.report()
        };
        let analyzed_s = self.analyzed.map(|(at_s, _)| at_s);
        let visible = |report: Report| report.tables[0].all_visible_share;
        let early = analyzed_s.filter(|at_s| *at_s < first_s).map(&mut report_at);
        let from = Moment::simulated(&report_at(first_s).tables, 0, clock_s(first_s))?;
        let all_visible = early.or_else(|| analyzed_s.map(&mut report_at)).map(visible);
        let report = report_at(last_s);
        let to = Moment::simulated(&report.tables, 0, clock_s(last_s))?;
        let mut summary = self.summary(&from, &to, all_visible);
        summary.values.extend(self.shows_prunable().then(|| (Kind::Prunable, to.prunable())));
        let table = &report.tables[0];
        summary.sampling_error = table.sampling.error.dead_tuples_mean / 2.0;
        // No statistic shows deleted index pages, but a table whose rows come and go takes its new pages from them.
        let scans = || report.vacuums.iter().rev().filter(|it| it.table == table.table).flat_map(|it| &it.indexes);
        let deleted =
            |name: &String| scans().find(|it| it.name == *name).map(|it| share(it.deleted as f64, it.pages as f64));
        summary.deleted_index_shares = table.indexes.iter().map(|it| deleted(&it.name).unwrap_or_default()).collect();
        Some(summary)
    }
}

/// Those of each GIN index that has had some, with its position.
fn merges<'a>(observed: &'a Observed<'a>) -> impl Iterator<Item = (usize, Merges)> {
    let indexes = observed.definition.indexes.iter().take(limits::INDEXES).enumerate();
    indexes.filter_map(|(at, index)| Some((at, Merges::of(observed, index)?)))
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
        .filter(|_| copies_vacuums && totals.counts.hot_updates > MOSTLY_HOT * totals.counts.changes());
    let lead_s = lead_s.unwrap_or_default().max(0.0);
    let analyzed = last_analyze(observed, readings, lead_s).filter(|_| copies_vacuums);
    Stretch { readings, lead_s, copies_vacuums, analyzed }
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
        // Later readings would tell its time ever more roughly.
        let before = at.checked_sub(1).map(|before| &readings[before]);
        if before.is_some_and(|it| it.state.counters.analyzes == reading.state.counters.analyzes) {
            continue;
        }
        let analyzed_s = reading.at_s - ratio(reading.state.mods_since_analyze, writes_s);
        let analyzed_s = before.map_or(analyzed_s, |before| analyzed_s.max(before.at_s));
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
    let whole = |readings, copies_vacuums| Stretch { readings, lead_s: 0.0, copies_vacuums, analyzed: None };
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
