//! The edits that are worth a simulation, given what a run shows. A lever is offered only where it can reach the cause.

use vacsim_pg::Setting;

use super::goals::{Aim, Goals, Reading};
use super::search::MARGIN;
use crate::levers::{Edits, MIB};
use crate::measure::io_peak;
use crate::run::{Run, Subject};

/// A delay or a trigger line that accounts for less of a table's limit than this is not the trouble.
const SLIGHT: f64 = 0.2;

/// A table that misses a goal, or nearly does.
struct Patient<'a> {
    table: &'a Subject<'a>,
    readings: [Reading; 4],
}

impl Patient<'_> {
    fn misses(&self, aim: Aim) -> bool {
        self.readings[aim as usize].strain() > MARGIN
    }

    /// The mean of dead tuples to aim at, if they are its trouble.
    fn dead_wanted(&self) -> Option<f64> {
        let dead = &self.readings[Aim::Dead as usize];
        let for_bloat = self.misses(Aim::Bloat).then_some(dead.value / 2.0);
        self.misses(Aim::Dead).then_some(dead.limit).into_iter().chain(for_bloat).reduce(f64::min)
    }
}

/// Each lever alone, and then all of them together.
pub(super) fn moves(run: &Run<'_>, goals: &Goals) -> Vec<Edits> {
    let cuts = cuts(run, goals);
    if !cuts.is_empty() {
        return cuts;
    }
    let patients = run.tables.iter().map(|table| Patient { table, readings: goals.read_table(table) });
    let patients: Vec<_> = patients.filter(|patient| Aim::ALL[..4].iter().any(|aim| patient.misses(*aim))).collect();
    let tables: Vec<_> = patients.iter().map(|patient| patient.table).collect();
    let off: Vec<_> = tables.iter().copied().filter(|table| run.autovacuum_is_off(table)).collect();
    if !off.is_empty() {
        return vec![run.switch_on(&off)];
    }
    let is_starved = tables.iter().any(|table| table.figures.wait_for_worker_s > SLIGHT * table.figures.wait_s);
    let mut slow = tables.clone();
    if is_starved {
        slow.extend(run.worst(|_| true, |table| table.busy_s).into_iter().take(run.settings.autovacuum_workers()));
    }
    slow.retain(|table| run.sleep_share(table) > SLIGHT);
    let room = goals.io_bytes_s.map_or(f64::MAX, |budget| 0.9 * budget / io_peak(run.report).max(1.0));
    let pace = |factor: f64| if room > 1.15 { run.pace(&slow, factor.min(room)) } else { Edits::new() };
    let old: Vec<_> = patients.iter().filter(|patient| patient.misses(Aim::XidAge)).map(|p| p.table).collect();
    let forced_at = old.iter().map(|table| run.freeze_max_age(table)).fold(goals.xid_age, f64::min);
    let mut moves = vec![
        trigger(run, &patients),
        naptime(run, &patients),
        run.freeze_at(&old, forced_at / 2.0),
        memory(run, goals, &tables),
        if is_starved { workers(run, goals) } else { Edits::new() },
        pace(3.0),
    ];
    let all: Edits = moves.clone().into_iter().flatten().collect();
    moves.extend([pace(10.0), all.clone(), all.into_iter().chain(pace(10.0)).collect()]);
    moves
}

/// What brings a server that is over its budget within it.
fn cuts(run: &Run<'_>, goals: &Goals) -> Vec<Edits> {
    let workers = run.settings.autovacuum_workers().min(goals.workers.unwrap_or(usize::MAX));
    let mut cuts = Edits::new();
    let over: Vec<_> = goals.read(run).into_iter().filter(|it| it.aim.is_budget() && !it.is_met()).collect();
    let mut slower = Vec::new();
    for reading in over {
        match reading.aim {
            Aim::Workers => cuts.extend(run.workers(workers)),
            Aim::Memory => {
                let each_kib = (reading.limit / workers as f64 / MIB).floor().max(1.0) * 1024.0;
                cuts.extend(run.set(Setting::AutovacuumWorkMem, each_kib));
            }
            _ => {
                let busy = run.worst(|table| table.busy_s > 0.0, |table| table.busy_s);
                // A vacuum that seldom sleeps is slowed by less than the cost limit falls.
                slower = [0.85, 0.5].map(|share| run.pace(&busy, share / reading.strain())).to_vec();
            }
        }
    }
    let mut moves: Vec<Edits> =
        slower.into_iter().map(|edits| edits.into_iter().chain(cuts.clone()).collect()).collect();
    moves.push(cuts);
    moves.retain(|edits| !edits.is_empty());
    moves
}

/// Dead tuples rise from nothing to the trigger line, so their mean is at least half of it.
fn trigger(run: &Run<'_>, patients: &[Patient<'_>]) -> Edits {
    let wanted = patients.iter().filter_map(|patient| {
        let (table, wanted) = (patient.table, patient.dead_wanted()?);
        (table.threshold / 2.0 > SLIGHT * wanted).then(|| (table, (1.1 * wanted).min(table.threshold / 1.9)))
    });
    run.trigger_at(&wanted.collect::<Vec<_>>())
}

/// A table waits half a naptime on average, and much longer is never needed to gather its limit.
fn naptime(run: &Run<'_>, patients: &[Patient<'_>]) -> Edits {
    let gathering_s = patients.iter().filter_map(|patient| Some(patient.dead_wanted()? / patient.table.churn));
    let shortest_s = gathering_s.fold(f64::INFINITY, f64::min);
    if run.naptime_s() / 2.0 > SLIGHT * shortest_s {
        run.naptime_at_most(shortest_s.min(run.naptime_s() / 2.0))
    } else {
        Edits::new()
    }
}

fn memory(run: &Run<'_>, goals: &Goals, tables: &[&Subject<'_>]) -> Edits {
    let passes = tables.iter().map(|table| table.figures.totals.index_scans_most).max().unwrap_or(0);
    let each_bytes = goals.memory_bytes.unwrap_or(f64::MAX) / run.settings.autovacuum_workers() as f64;
    if passes > 1 { run.memory_for(passes, each_bytes) } else { Edits::new() }
}

fn workers(run: &Run<'_>, goals: &Goals) -> Edits {
    let each_bytes = run.worker_memory_bytes();
    let affordable = (goals.memory_bytes.unwrap_or(f64::MAX) / each_bytes) as usize;
    let count = run.doubled_workers().min(affordable).min(goals.workers.unwrap_or(usize::MAX));
    if count > run.settings.autovacuum_workers() { run.workers(count) } else { Edits::new() }
}
