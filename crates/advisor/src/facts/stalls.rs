//! The stalls of a run.

use std::collections::{BTreeSet, HashMap};

use vacsim::report::{self, StallKind};
use vacsim::scenario::Action;
use vacsim_change::{Change, LeftOut, Variant};
use vacsim_findings::facts::{Stall, Table};
use vacsim_pg::human::{counted, duration};

use crate::run::Run;

/// Those that blocked queries or failed a command. That of a dropped partition counts for the oldest one left.
pub(super) fn of(run: &Run<'_>, tables: &[Table]) -> Vec<Stall> {
    let (report, present) = (run.report, run.tables.iter().map(|table| table.figures).enumerate());
    let oldest: HashMap<_, _> = present.clone().rev().map(|(position, table)| (table.source, position)).collect();
    let dropped =
        report.tables.iter().filter_map(|table| Some((*oldest.get(&table.source).filter(|_| table.dropped)?, table)));
    let positions: HashMap<_, _> =
        dropped.chain(present).map(|(at, table)| ((&table.database, &table.table), at)).collect();
    let mut truncating_s = HashMap::<_, f64>::new();
    for vacuum in &report.vacuums {
        let longest_s = truncating_s.entry((&vacuum.database, &vacuum.table)).or_default();
        *longest_s = longest_s.max(vacuum.phases.truncate_s - vacuum.time.lock_s);
    }
    let blocking = || report.stalls.iter().filter(|stall| stall.blocks_queries);
    let all_s: f64 = blocking().map(|stall| stall.duration_s).sum();
    let stalls = blocking().count() as u64;
    let in_all =
        (stalls > 1).then(|| format!("In all, {} blocked queries for {}.", counted(stalls, "stall"), duration(all_s)));
    let stall = |stall: &report::Stall| {
        let key = (&stall.database, &stall.table);
        let position = *positions.get(&key)?;
        let (table, given) = (&tables[position], &run.scenario.tables[tables[position].relation.source]);
        // An old partition is dropped when a new one begins.
        let is_partition_drop = given.partitions.as_ref().filter(|it| it.keep.is_some()).is_some_and(|partitions| {
            table.without_locks.0.is_empty() || (stall.start_s / partitions.every.as_secs_f64()).fract() == 0.0
        });
        let rounds_s = truncating_s.get(&key).filter(|_| stall.kind == StallKind::Truncation);
        Some(Stall {
            is_untimed: false,
            start_s: Some(stall.start_s),
            timed_out: stall.timed_out,
            table: Some(position),
            label: if is_partition_drop { &given.name } else { &table.label }.clone(),
            kind: stall.kind,
            is_partition_drop,
            duration_s: stall.duration_s,
            total_s: rounds_s.map_or(stall.duration_s, |rounds_s| rounds_s.max(stall.duration_s)),
            queue: None,
            evidence: in_all.iter().cloned().collect(),
        })
    };
    report.stalls.iter().filter(|stall| stall.blocks_queries || stall.timed_out).filter_map(stall).collect()
}

/// The variant that leaves out the steps which lock the scenario's table at `source`.
pub(super) fn without_locking_steps(run: &Run<'_>, source: usize) -> Variant {
    let steps = run.steps_on(source).filter(|(_, step)| {
        use Action::{AlterTable, Analyze, Ddl, Reindex, Repack, Truncate};
        step.full || matches!(step.action, Ddl | Reindex | Repack | Truncate | AlterTable | Analyze)
    });
    let steps: BTreeSet<_> = steps.map(|(position, _)| position).collect();
    if steps.is_empty() { Variant::default() } else { Change::Without(LeftOut { holds: false, steps }).into() }
}
