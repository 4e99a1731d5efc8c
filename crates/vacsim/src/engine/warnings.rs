//! What a result rests on, and what it leaves out.

use vacsim_buffers::Meter;
use vacsim_pg::{Setting, human};
use vacsim_relation::Method;

use super::parts::Parts;
use crate::ids::RelKind;
use crate::report::{TableReport, Warning, WarningKind};
use crate::scenario::limits;

/// Seconds of one core that a reader spends on each dead index entry before a queue's head, at the least.
const WALK_ENTRY_S: f64 = 3e-9;
/// The same while the entry cannot be marked dead, and so costs a visit to the heap.
const HELD_WALK_ENTRY_S: f64 = 50e-9;
const MAX_NAMED_TABLES: usize = 5;

pub(super) fn warnings(
    Parts { plan, world, tables, .. }: &Parts,
    reports: &[TableReport],
    workload_io: &Meter,
    queue_picks: &[f64],
    times_s: &[f64],
) -> Vec<Warning> {
    let (settings, duration_s) = (&world.server.settings, world.now.as_secs_f64());
    let mut warnings = Vec::new();
    let mut warn = |applies: bool, kind, message: &str| {
        warnings.extend(applies.then(|| Warning { kind, message: message.to_owned() }))
    };
    warn(
        world.trigger.is_some(),
        WarningKind::Hypothetical,
        "The trigger is hypothetical: PostgreSQL does not have it.",
    );
    plan.inferred.iter().for_each(|message| warn(true, WarningKind::Inferred, message));
    let rough = tables
        .iter()
        .flat_map(|table| &table.model.relation(RelKind::Main).indexes)
        .any(|index| !matches!(index.method(), Method::Btree | Method::Gin));
    warn(
        rough,
        WarningKind::NotModelled,
        "GiST, BRIN and hash indexes are modelled to first order, from their size alone.",
    );
    let has_gin = tables
        .iter()
        .flat_map(|table| &table.model.relation(RelKind::Main).indexes)
        .any(|index| index.method() == Method::Gin);
    warn(has_gin, WarningKind::NotModelled, "A GIN index is modelled as if all its keys were equally common.");
    let compressed = "wal_compression is not modelled: full-page images count at their full size.";
    warn(settings.is_on(Setting::WalCompression), WarningKind::NotModelled, compressed);
    for (name, time_s) in reports.iter().filter_map(|report| outgrown(report, times_s)).take(MAX_NAMED_TABLES) {
        let message = format!(
            "{name} has passed 32 TB after {}. PostgreSQL cannot extend a table or an index beyond that, and writes to it \
             would fail. Partition it.",
            human::duration(time_s)
        );
        warn(true, WarningKind::SizeLimit, &message);
    }

    let machine = world.server.storage.machine();
    let load = machine.device_s(workload_io) / duration_s;
    let message = format!(
        "The workloads alone need {} of the device's limits, so a real server would fall behind them.",
        human::percent(load)
    );
    warn(load > 1.0, WarningKind::Overload, &message);
    let is_overloaded = |(report, picks): &(&TableReport, &f64)| {
        let entry_s = if report.totals.futile > 0 { HELD_WALK_ENTRY_S } else { WALK_ENTRY_S };
        report.queue_walk_peak as f64 * entry_s * **picks / duration_s > machine.cores
    };
    let queues: Vec<_> = reports.iter().zip(queue_picks).filter(is_overloaded).map(|(report, _)| report).collect();
    if let Some(worst) = queues.iter().max_by_key(|report| report.queue_walk_peak) {
        let mut message = format!(
            "At worst a reader of {} walks past {} dead entries for each row, so a real server could not have kept the rate up.",
            worst.table,
            human::count(worst.queue_walk_peak)
        );
        if queues.len() > 1 {
            message += &format!(" The same goes for {}.", human::counted(queues.len() as u64 - 1, "other table"));
        }
        warn(true, WarningKind::Overload, &message);
    }
    warnings
}

/// The heap or index of a table that has more pages than a block number can count, and about when it got there.
fn outgrown(report: &TableReport, times_s: &[f64]) -> Option<(String, f64)> {
    let index = report.indexes.iter().find(|index| index.pages > limits::PAGES);
    match report.series.heap_pages.iter().position(|pages| *pages > limits::PAGES) {
        Some(point) => Some((report.table.clone(), *times_s.get(point)?)),
        None => Some((index?.name.clone(), *times_s.last()?)),
    }
}
