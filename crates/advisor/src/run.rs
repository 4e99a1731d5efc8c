//! A report read together with its scenario: what findings and tuning both reason from.

use std::collections::HashMap;
use std::ops::Deref;

use vacsim::report::{Hold, TableReport, TimeSplit};
use vacsim::scenario::Step;
use vacsim::{Report, Scenario};
use vacsim_change::{Levers, Relation};
use vacsim_pg::PageCosts;

pub(crate) const PAGE_BYTES: f64 = vacsim_pg::page::PAGE_BYTES as f64;

/// Holds that cover less of a run than this are an episode, and leave room for other causes.
const EPISODE_SHARE: f64 = 0.05;
/// Samples after a hold in which vacuum may still be clearing up.
const AFTERMATH_SAMPLES: usize = 2;

/// A finished run. Settings are those at its start, which are the ones that advice can change.
pub(crate) struct Run<'a> {
    levers: Levers<'a>,
    pub(crate) report: &'a Report,
    /// The tables that still exist, in the report's order.
    pub(crate) tables: Vec<Subject<'a>>,
    steps_by_table: HashMap<usize, Vec<usize>>,
}

/// One table of a run.
pub(crate) struct Subject<'a> {
    pub(crate) name: String,
    pub(crate) figures: &'a TableReport,
    relation: Relation,
    /// Mean `n_dead_tup` above which it is due.
    pub(crate) threshold: f64,
    /// Dead tuples made a second that only vacuum can clear.
    pub(crate) churn: f64,
    /// Time in vacuum, an unfinished one included.
    pub(crate) busy_s: f64,
    /// Its longest vacuum, likewise.
    pub(crate) longest_s: f64,
    /// The peak of `n_dead_tup`, apart from what a passing hold of the horizon piled up.
    usual_peak: u64,
}

impl<'a> Deref for Run<'a> {
    type Target = Levers<'a>;

    fn deref(&self) -> &Levers<'a> {
        &self.levers
    }
}

impl Deref for Subject<'_> {
    type Target = Relation;

    fn deref(&self) -> &Relation {
        &self.relation
    }
}

impl AsRef<Relation> for Subject<'_> {
    fn as_ref(&self) -> &Relation {
        &self.relation
    }
}

/// Names the tables of a report in as few words as tell them apart.
#[derive(Clone, Copy, Debug)]
pub struct Names {
    several_databases: bool,
}

impl Names {
    /// The names of one report.
    pub fn of(report: &Report) -> Self {
        Self { several_databases: report.tables.windows(2).any(|pair| pair[0].database != pair[1].database) }
    }

    /// The name of a table, given as `schema.name`.
    pub fn short(&self, database: &str, table: &str) -> String {
        if self.several_databases {
            return format!("{database}.{table}");
        }
        table.strip_prefix("public.").unwrap_or(table).to_owned()
    }
}

impl<'a> Run<'a> {
    pub(crate) fn new(scenario: &'a Scenario, report: &'a Report) -> Self {
        let names = Names::of(report);
        let present = report.tables.iter().filter(|table| !table.dropped && table.source < scenario.tables.len());
        let tables = present.map(|table| Subject::new(scenario, report, table, names)).collect();
        let (positions, mut steps_by_table) = (scenario.table_names(), HashMap::<_, Vec<_>>::new());
        for (position, step) in scenario.steps.iter().enumerate() {
            let table = step.table.as_ref().and_then(|name| positions.position(name));
            table.into_iter().for_each(|table| steps_by_table.entry(table).or_default().push(position));
        }
        Self { levers: Levers::new(scenario), report, tables, steps_by_table }
    }

    /// The share of the run that a span is.
    pub(crate) fn share_of_run(&self, seconds: f64) -> f64 {
        ratio(seconds, self.report.duration_s)
    }

    /// The share of a table's vacuum time spent asleep in the cost delay.
    pub(crate) fn sleep_share(&self, table: &Subject<'_>) -> f64 {
        let time = &table.figures.totals.time;
        let (limit, delay_ms) = self.throttle(table);
        if table.figures.totals.count > 0 || delay_ms == 0.0 {
            return ratio(time.sleep_s, whole(time));
        }
        // No vacuum ended, so none reported its time. The pages that the server's vacuums paid for bound it from below.
        let io = &self.report.io;
        let [read, dirtied] = [io.vacuum_read_bytes, io.vacuum_dirtied_bytes].map(|bytes| bytes as f64 / PAGE_BYTES);
        let cost = PageCosts::of(&self.settings).total(0.0, read, dirtied);
        ratio(cost / limit * delay_ms / 1e3, table.busy_s).min(1.0)
    }

    /// The holders that can keep a table's dead rows.
    pub(crate) fn holds_on(&self, table: &Subject<'_>) -> impl Iterator<Item = &'a Hold> {
        let database = &table.figures.database;
        let reaches = move |hold: &&Hold| hold.database.as_ref().is_none_or(|held| held == database);
        self.report.holds.iter().filter(|hold| !hold.catalogs_only).filter(reaches)
    }

    /// The steps that name the scenario's table at `source`, with their positions.
    pub(crate) fn steps_on(&self, source: usize) -> impl Iterator<Item = (usize, &'a Step)> {
        let positions = self.steps_by_table.get(&source).into_iter().flatten();
        positions.map(|position| (*position, &self.scenario.steps[*position]))
    }

    /// The tables that pass a test, the greatest `weight` first.
    pub(crate) fn worst(
        &self,
        test: impl Fn(&Subject<'a>) -> bool,
        weight: impl Fn(&Subject<'a>) -> f64,
    ) -> Vec<&Subject<'a>> {
        let mut tables: Vec<_> = self.tables.iter().filter(|table| test(table)).collect();
        tables.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        tables
    }
}

impl<'a> Subject<'a> {
    fn new(scenario: &Scenario, report: &Report, figures: &'a TableReport, names: Names) -> Self {
        let rows = mean(&figures.series.live_tuples).unwrap_or(figures.live_tuples as f64);
        let made = (figures.updates.saturating_sub(figures.hot_updates) + figures.deletes) as f64;
        let running_s = figures.vacuum_running_s.unwrap_or(0.0);
        Self {
            name: names.short(&figures.database, &figures.table),
            figures,
            relation: Relation::new(scenario, figures.source, figures.is_toast, rows),
            threshold: mean(&figures.series.vacuum_threshold).unwrap_or(figures.vacuum_threshold as f64),
            churn: ratio(made, report.duration_s),
            busy_s: figures.vacuum_seconds + running_s,
            longest_s: figures.totals.longest_s.max(running_s),
            usual_peak: peak_between_holds(report, figures).unwrap_or(figures.dead_tuples_peak),
        }
    }

    pub(crate) fn dead_peak(&self) -> f64 {
        self.usual_peak as f64
    }

    /// Pages of the heap and the indexes.
    pub(crate) fn pages(&self) -> u64 {
        self.figures.heap_pages + self.figures.index_pages
    }

    pub(crate) fn pages_start(&self) -> u64 {
        self.figures.heap_pages_start + self.figures.index_pages_start
    }
}

/// Whether the horizon is held only briefly, and is free at the end.
pub(crate) fn holds_are_passing(report: &Report) -> bool {
    let held_s: f64 = report.holds.iter().map(|hold| hold.held_s).sum();
    held_s < EPISODE_SHARE * report.duration_s && !report.holds.iter().any(|hold| hold.open)
}

fn peak_between_holds(report: &Report, table: &TableReport) -> Option<u64> {
    if report.holds.is_empty() || !holds_are_passing(report) {
        return None;
    }
    let is_held = |at: usize| report.series.horizon_age.get(at).is_some_and(|age| *age > 0);
    let peaks = table.series.dead_tuples_peak.iter().enumerate();
    peaks.filter(|(at, _)| !(at.saturating_sub(AFTERMATH_SAMPLES)..=*at).any(is_held)).map(|(_, peak)| *peak).max()
}

pub(crate) fn whole(time: &TimeSplit) -> f64 {
    time.sleep_s + time.cpu_s + time.io_s + time.lock_s
}

/// `part / whole`, or 0 of nothing.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn mean(samples: &[u64]) -> Option<f64> {
    (!samples.is_empty()).then(|| samples.iter().map(|sample| *sample as f64).sum::<f64>() / samples.len() as f64)
}
