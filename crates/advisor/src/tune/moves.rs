//! The edits that are worth a simulation, given what a run shows. A lever is offered only where it can reach the cause.

use vacsim_change::{Edits, MIB, round_down};
use vacsim_pg::{Setting, TableOption};

use super::reading::{Aim, MARGIN, Reading};
use super::trial::Verdict;
use crate::measure::io_peak;
use crate::run::{PAGE_BYTES, Run, Subject, ratio};

/// A delay or a trigger line that accounts for less of a table's limit than this is not the trouble.
const SLIGHT: f64 = 0.2;
const MAX_PARALLEL_WORKERS: usize = 4;
/// Leaves room on a page for the next version of every fourth row.
const ROOMY_FILLFACTOR: f64 = 80.0;

/// A table that misses a goal or nearly does, or that a danger names.
struct FailingTable<'a> {
    table: &'a Subject<'a>,
    readings: Vec<&'a Reading>,
    is_in_danger: bool,
}

impl FailingTable<'_> {
    fn misses(&self, aim: Aim) -> bool {
        self.readings.iter().any(|reading| reading.aim == aim && reading.is_tight())
    }

    /// The mean of dead tuples to aim at, if they are its trouble.
    fn dead_wanted(&self) -> Option<f64> {
        let dead = self.readings.iter().find(|reading| reading.aim == Aim::Dead)?;
        let halved = (self.misses(Aim::Bloat) || self.is_in_danger).then_some(dead.value / 2.0);
        dead.is_tight().then_some(dead.limit).into_iter().chain(halved).reduce(f64::min)
    }
}

fn failing<'a>(run: &'a Run<'a>, verdict: &'a Verdict) -> Vec<FailingTable<'a>> {
    // A table's readings stand together, in the order of the tables.
    let mut of_tables = verdict.readings.chunk_by(|a, b| a.table == b.table).peekable();
    let examined = run.tables.iter().map(|table| {
        let own = of_tables.next_if(|readings| readings[0].table.as_ref() == Some(&table.name));
        let is_in_danger = verdict.dangers.iter().any(|danger| danger.tables.contains(&table.name));
        FailingTable { table, readings: own.into_iter().flatten().collect(), is_in_danger }
    });
    examined.filter(|it| it.is_in_danger || it.readings.iter().any(|reading| reading.is_tight())).collect()
}

/// Each lever alone, and then all of them together.
pub(super) fn moves(verdict: &Verdict) -> Vec<Edits> {
    let run = &verdict.simulated.run();
    let failing = failing(run, verdict);
    let tables: Vec<_> = failing.iter().map(|it| it.table).collect();
    let missing = |aim| failing.iter().filter(|it| it.misses(aim)).map(|it| it.table).collect::<Vec<_>>();
    let off: Vec<_> = tables.iter().copied().filter(|table| run.autovacuum_is_off(table)).collect();
    if !off.is_empty() {
        return vec![run.switch_on(&off)];
    }
    let is_starved = tables.iter().any(|table| table.figures.wait_for_worker_s > 2.0 * run.naptime_s());
    let mut slow = tables.clone();
    if is_starved {
        slow.extend(run.worst(|_| true, |table| table.busy_s).into_iter().take(run.settings.autovacuum_workers()));
    }
    let (asleep, awake): (Vec<_>, Vec<_>) = slow.iter().partition(|table| run.sleep_share(table) > SLIGHT);
    // The failsafe ignores the throttle, so its peak says nothing of the room that the throttle has.
    let budget = verdict.limit(Aim::Io).filter(|_| run.tables.iter().all(|table| table.figures.totals.failsafe == 0));
    let room = budget.map_or(f64::MAX, |budget| MARGIN * budget / io_peak(run.report).max(1.0));
    let pace = |factor: f64| if room > 1.15 { run.pace(&asleep, factor.min(room)) } else { Edits::new() };
    let workers = |count: usize| if is_starved { workers(run, verdict, count) } else { Edits::new() };
    let throttle_reset = run.reset_slow_throttles(&slow);
    let mut moves = vec![
        run.reset_late_triggers(&tables),
        trigger(run, &failing),
        run.insert_trigger_sooner(&missing(Aim::Visibility)),
        naptime(run, &failing),
        freeze(run, verdict, &missing(Aim::XidAge)),
        freeze_multixacts(run, verdict),
        memory(run, verdict, &tables),
        workers(run.doubled_workers()),
        parallel_workers(run, &awake),
    ];
    let all: Edits = moves.iter().flatten().map(|(knob, value)| (knob.clone(), value.clone())).collect();
    // The peak can rise faster than the throttle is opened, so a tight budget is also tried half way.
    let gentle = if room < 3.0 { room.sqrt() } else { 3.0 };
    for throttle in [pace(gentle), pace(10.0), throttle_reset] {
        moves.push(all.clone().into_iter().chain(throttle.clone()).collect());
        moves.push(throttle);
    }
    moves.extend([all, workers(usize::MAX), fillfactor(run, &tables)]);
    moves.extend(cures_of_a_stall(run, &missing(Aim::Stall)));
    moves
}

/// A forced vacuum blocks for less long if it is faster, and not at all if an ordinary one, which yields to a lock,
/// freezes the table first.
fn cures_of_a_stall(run: &Run<'_>, tables: &[&Subject<'_>]) -> [Edits; 3] {
    let on_each = |option| tables.iter().flat_map(|table| run.set_on(table, option, 0.0)).collect();
    [
        on_each(TableOption::AutovacuumVacuumCostDelay),
        on_each(TableOption::VacuumTruncate),
        tables.iter().flat_map(|table| vacuum_before_it_is_forced(run, table)).collect(),
    ]
}

/// Any vacuum freezes a table that is older than `vacuum_freeze_table_age`. This makes one due twice in the time from
/// that age to the one that forces it.
fn vacuum_before_it_is_forced(run: &Run<'_>, table: &Subject<'_>) -> Edits {
    let (ages, times) = (&table.figures.series.xid_age, &run.report.series.time_s);
    let rises = ages.windows(2).zip(times.windows(2));
    let xids_s =
        rises.map(|(age, time)| ratio(age[1].saturating_sub(age[0]) as f64, time[1] - time[0])).fold(0.0, f64::max);
    let aggressive_age = run.parameter(table, TableOption::AutovacuumFreezeTableAge, Setting::VacuumFreezeTableAge);
    let span = run.freeze_max_age(table) - aggressive_age.max(ages.first().copied().unwrap_or(0) as f64);
    let period_s = ratio(span, xids_s) / 2.0;
    let inserts = period_s * ratio(table.figures.inserts as f64, run.report.duration_s);
    if inserts >= 1.0 {
        let factor = round_down(inserts / table.rows.max(1.0));
        let mut edits = run.set_on(table, TableOption::AutovacuumVacuumInsertScaleFactor, factor);
        let threshold = TableOption::AutovacuumVacuumInsertThreshold;
        if run.parameter(table, threshold, Setting::AutovacuumVacuumInsertThreshold) > inserts / 2.0 {
            edits.extend(run.set_on(table, threshold, round_down(inserts / 2.0).floor()));
        }
        edits
    } else if period_s * table.churn >= 1.0 {
        run.trigger_at(&[(table, period_s * table.churn)])
    } else {
        Edits::new()
    }
}

/// What brings a server that is over its budget within it.
pub(super) fn cuts(verdict: &Verdict) -> Vec<Edits> {
    let run = &verdict.simulated.run();
    let workers = run.settings.autovacuum_workers().min(verdict.limit(Aim::Workers).unwrap_or(f64::MAX) as usize);
    let (mut cuts, mut slower) = (Edits::new(), Vec::new());
    for reading in verdict.readings.iter().filter(|reading| reading.is_tight()) {
        match reading.aim {
            Aim::Workers => cuts.extend(run.workers(workers)),
            Aim::Memory => {
                let each_kib = (reading.limit / workers as f64 / MIB).floor().max(1.0) * 1024.0;
                cuts.extend(run.set(Setting::AutovacuumWorkMem, each_kib));
            }
            Aim::Io => slower = slower_throttles(run, reading),
            _ => {}
        }
    }
    let mut moves: Vec<Edits> =
        slower.into_iter().map(|edits| edits.into_iter().chain(cuts.clone()).collect()).collect();
    moves.push(cuts);
    moves.retain(|edits| !edits.is_empty());
    moves
}

fn slower_throttles(run: &Run<'_>, io: &Reading) -> Vec<Edits> {
    // Reading is the cheapest I/O, so a throttle that keeps pure reads within the budget keeps everything within it.
    let safe_cost_s = MARGIN * io.limit / PAGE_BYTES * run.settings.get(Setting::VacuumCostPageMiss).max(1.0);
    let busy = run.worst(|table| table.busy_s > 0.0 || table.figures.autoanalyzes > 0, |table| table.busy_s);
    let fastest_cost_s = busy.iter().map(|table| run.cost_per_second(table)).fold(0.0, f64::max);
    // A vacuum that seldom sleeps, or that ends within the ten seconds, is slowed by less than the throttle tightens.
    let in_proportion = [0.85, 0.5].map(|share| fastest_cost_s * share / io.ratio_to_limit());
    let wanted = in_proportion.into_iter().chain([1.0, 3.0].map(|times| times * safe_cost_s));
    wanted.filter(|cost_s| *cost_s < fastest_cost_s).map(|cost_s| run.throttle_at_most(&busy, cost_s)).collect()
}

/// Dead tuples rise from nothing to the trigger line, so their mean is at least half of it.
fn trigger(run: &Run<'_>, failing: &[FailingTable<'_>]) -> Edits {
    let wanted = failing.iter().filter_map(|it| {
        let (table, wanted) = (it.table, it.dead_wanted()?);
        (table.threshold / 2.0 > SLIGHT * wanted).then(|| (table, (1.1 * wanted).min(table.threshold / 1.9)))
    });
    run.trigger_at(&wanted.collect::<Vec<_>>())
}

/// A table waits half a naptime on average, and much longer is never needed to gather its limit.
fn naptime(run: &Run<'_>, failing: &[FailingTable<'_>]) -> Edits {
    let gathering_s = failing.iter().filter_map(|it| Some(it.dead_wanted()? / it.table.churn));
    let shortest_s = gathering_s.fold(f64::INFINITY, f64::min);
    if run.naptime_s() / 2.0 > SLIGHT * shortest_s {
        run.naptime_at_most(shortest_s.min(run.naptime_s() / 2.0))
    } else {
        Edits::new()
    }
}

/// The cluster's reading of an age, if that is too high.
fn too_old(verdict: &Verdict, aim: Aim) -> Option<&Reading> {
    verdict.readings.iter().find(|reading| reading.aim == aim && reading.table.is_none() && reading.is_tight())
}

/// The catalogs take no storage parameters, so only the server's setting reaches them.
fn freeze(run: &Run<'_>, verdict: &Verdict, old: &[&Subject<'_>]) -> Edits {
    let Some(cluster) = too_old(verdict, Aim::XidAge) else { return Edits::new() };
    let setting = Setting::AutovacuumFreezeMaxAge;
    if run.settings.get(setting) > MARGIN * cluster.limit {
        return run.set(setting, round_down((cluster.limit / 2.0).max(1e5)));
    }
    run.freeze_at(old, old.iter().map(|table| run.freeze_max_age(table)).fold(cluster.limit, f64::min) / 2.0)
}

fn freeze_multixacts(run: &Run<'_>, verdict: &Verdict) -> Edits {
    let setting = Setting::AutovacuumMultixactFreezeMaxAge;
    let sooner = |cluster: &Reading| round_down((run.settings.get(setting).min(cluster.limit) / 2.0).max(1e4));
    too_old(verdict, Aim::MultixactAge).map(|cluster| run.set(setting, sooner(cluster))).unwrap_or_default()
}

fn memory(run: &Run<'_>, verdict: &Verdict, tables: &[&Subject<'_>]) -> Edits {
    let passes = tables.iter().map(|table| table.figures.totals.index_scans_most).max().unwrap_or(0);
    let each_bytes = verdict.limit(Aim::Memory).unwrap_or(f64::MAX) / run.settings.autovacuum_workers() as f64;
    if passes > 1 { run.memory_for(passes, each_bytes) } else { Edits::new() }
}

/// As many of the workers wanted as the budget allows.
fn workers(run: &Run<'_>, verdict: &Verdict, wanted: usize) -> Edits {
    let affordable = verdict.limit(Aim::Memory).unwrap_or(f64::MAX) / run.worker_memory_bytes();
    let count = wanted.min(affordable.min(verdict.limit(Aim::Workers).unwrap_or(f64::MAX)) as usize);
    if count > run.settings.autovacuum_workers() { run.workers(count) } else { Edits::new() }
}

/// From 19 on. Each worker takes whole indexes and they share the throttle, so it helps only a vacuum that is awake.
fn parallel_workers(run: &Run<'_>, awake: &[&Subject<'_>]) -> Edits {
    let setting = Setting::AutovacuumMaxParallelWorkers;
    let useful = awake.iter().map(|table| table.figures.indexes.len().saturating_sub(1)).max().unwrap_or(0);
    let wanted = useful.min(MAX_PARALLEL_WORKERS) as f64;
    if run.settings.try_get(setting).is_some_and(|now| now < wanted) { run.set(setting, wanted) } else { Edits::new() }
}

/// Where updates that change no indexed column still fail to be HOT, their pages are full.
fn fillfactor(run: &Run<'_>, tables: &[&Subject<'_>]) -> Edits {
    let is_cramped = |table: &Subject<'_>| {
        let (figures, written) = (table.figures, &run.scenario.tables[table.figures.source]);
        let is_indexed = |column: &String| written.indexes.iter().any(|index| index.columns.contains(column));
        let statements = run.scenario.workloads.iter().flat_map(|workload| &workload.transaction);
        let own = statements.filter(|statement| run.scenario.table_position(&statement.table) == Some(figures.source));
        let mut sets = own.map(|statement| &statement.set).chain(written.life.iter().map(|stage| &stage.set));
        !figures.is_toast
            && f64::from(table.options.fillfactor()) > ROOMY_FILLFACTOR
            && figures.hot_updates < figures.updates / 2
            && sets.any(|set| !set.is_empty() && !set.iter().any(is_indexed))
    };
    let cramped = tables.iter().filter(|table| is_cramped(table));
    cramped.flat_map(|table| run.set_on(table, TableOption::Fillfactor, ROOMY_FILLFACTOR)).collect()
}
