//! A report read together with its scenario: what findings and tuning both reason from.

use std::collections::HashMap;
use std::ops::Deref;

use vacsim::report::{Hold, TableReport, TimeSplit, VacuumReport};
use vacsim::scenario::Step;
use vacsim::{Report, Scenario, SimTime};
use vacsim_change::{Levers, Relation};
use vacsim_pg::PageCosts;

pub(crate) const PAGE_BYTES: f64 = vacsim_pg::page::PAGE_BYTES as f64;

/// Holds that cover less of a run than this are an episode, and leave room for other causes.
const EPISODE_SHARE: f64 = 0.05;
/// Under growth, goals are judged on this last share of the run, or on so many of a table's cycles if those take longer.
const END_SHARE: f64 = 0.05;
const END_CYCLES: f64 = 2.0;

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
    /// Its position among the report's tables.
    pub(crate) position: usize,
    pub(crate) figures: &'a TableReport,
    /// Those of its vacuums that the report lists.
    pub(crate) vacuums: Vec<&'a VacuumReport>,
    /// The means of `n_dead_tup` and of the all-visible share, over the time that is judged.
    pub(crate) dead_mean: f64,
    pub(crate) visible_mean: f64,
    relation: Relation,
    /// Mean `n_dead_tup` above which it is due.
    pub(crate) threshold: f64,
    /// Dead tuples made a second that only vacuum can clear. Under growth, that is at the end.
    pub(crate) churn: f64,
    /// Time in vacuum, an unfinished one included.
    pub(crate) busy_s: f64,
    /// Its longest vacuum, likewise.
    pub(crate) longest_s: f64,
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
        let present =
            report.tables.iter().enumerate().filter(|(_, it)| !it.dropped && it.source < scenario.tables.len());
        let rises = rises(scenario, report);
        let mut vacuums = report.vacuums_by_table();
        let subject = |(at, table): (usize, &TableReport)| Subject {
            vacuums: std::mem::take(&mut vacuums[at]),
            ..Subject::new(scenario, report, at, names, rises[table.source])
        };
        let tables = present.map(subject).collect();
        let (positions, mut steps_by_table) = (scenario.table_names(), HashMap::<_, Vec<_>>::new());
        for (position, step) in scenario.steps.iter().enumerate() {
            let table = step.table.as_ref().and_then(|name| positions.position(name));
            table.into_iter().for_each(|table| steps_by_table.entry(table).or_default().push(position));
        }
        Self { levers: Levers::new(scenario), report, tables, steps_by_table }
    }

    /// The same with each table as it is at the end of its growth, where goals must still be met.
    pub(crate) fn at_end_of_growth(scenario: &'a Scenario, report: &'a Report) -> Self {
        let mut run = Self::new(scenario, report);
        if scenario.has_growth() {
            run.tables.iter_mut().for_each(|table| table.move_to_end(report));
        }
        run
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
    fn new(scenario: &Scenario, report: &'a Report, position: usize, names: Names, rise: f64) -> Self {
        let figures = &report.tables[position];
        let rows = mean(&figures.series.live_tuples).unwrap_or(figures.live_tuples as f64);
        let made = (figures.updates.saturating_sub(figures.hot_updates) + figures.deletes) as f64;
        let running_s = figures.vacuum_running_s.unwrap_or(0.0);
        Self {
            name: names.short(&figures.database, &figures.table),
            position,
            figures,
            vacuums: Vec::new(),
            dead_mean: figures.dead_tuples_mean,
            visible_mean: figures.all_visible_share_mean,
            relation: Relation::new(scenario, figures.source, figures.is_toast, rows),
            threshold: mean(&figures.series.vacuum_threshold).unwrap_or(figures.vacuum_threshold as f64),
            churn: rise * ratio(made, report.duration_s),
            busy_s: figures.vacuum_seconds + running_s,
            longest_s: figures.totals.longest_s.max(running_s),
        }
    }

    /// Takes the means of the last part of the run, where those are the worse ones.
    fn move_to_end(&mut self, report: &Report) {
        let (series, times) = (&self.figures.series, &report.series.time_s);
        let share = END_SHARE.max(END_CYCLES / self.figures.totals.count.max(1) as f64);
        let first = times.partition_point(|time_s| *time_s <= (1.0 - share) * report.duration_s).saturating_sub(1);
        let (Some([from, .., to]), Some(start_s)) = (series.dead_seconds.get(first..), times.get(first)) else {
            return;
        };
        let dead_mean = ratio(to - from, report.duration_s - start_s);
        if dead_mean > self.dead_mean {
            self.dead_mean = dead_mean;
            self.relation.rows = mean(&series.live_tuples[first..]).unwrap_or(self.rows);
            self.threshold = mean(&series.vacuum_threshold[first..]).unwrap_or(self.threshold);
        }
        let visible = &series.all_visible_share[first..];
        self.visible_mean = self.visible_mean.min(f64::from(visible.iter().sum::<f32>()) / visible.len() as f64);
    }

    /// Pages of the heap and the indexes.
    pub(crate) fn pages(&self) -> u64 {
        self.figures.heap_pages + self.figures.index_pages
    }

    pub(crate) fn pages_start(&self) -> u64 {
        self.figures.heap_pages_start + self.figures.index_pages_start
    }
}

/// For each table of the scenario, its traffic at the end as a multiple of its mean, if growth makes that more.
fn rises(scenario: &Scenario, report: &Report) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); scenario.tables.len()];
    if scenario.has_growth() {
        let (names, end) = (scenario.table_names(), SimTime::from_secs_f64(report.duration_s));
        for workload in &scenario.workloads {
            let (growth, time) = (scenario.growth_of(workload, &names), end - workload.grows_from());
            let (at_end, rise) =
                growth.map_or((1.0, 1.0), |growth| (growth.factor_at(time), growth.end_over_mean(time)));
            for position in workload.transaction.iter().filter_map(|statement| names.position(&statement.table)) {
                let (end_rate, mean_rate) = &mut sums[position];
                (*end_rate, *mean_rate) =
                    (*end_rate + workload.rate * at_end, *mean_rate + workload.rate * at_end / rise);
            }
        }
    }
    sums.into_iter().map(|(end_rate, mean_rate)| ratio(end_rate, mean_rate).max(1.0)).collect()
}

/// Whether the horizon is held only briefly, and is free at the end.
pub(crate) fn holds_are_passing(report: &Report) -> bool {
    let held_s: f64 = report.holds.iter().map(|hold| hold.held_s).sum();
    held_s < EPISODE_SHARE * report.duration_s && !report.holds.iter().any(|hold| hold.open)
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
