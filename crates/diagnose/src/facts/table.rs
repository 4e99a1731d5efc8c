//! One table of a real server.

use vacsim_findings::facts::{Index, IndexUse, NewRows, Passes, Pile, Running, Size, SqlName, Stale, Table, Vacuums};
use vacsim_pg::human::{duration, percent};
use vacsim_pg::tuple::TID_BYTES;

use super::{kept, logged};
use crate::case::Case;
use crate::outlook::Outlook;
use crate::state::IndexState;

pub(super) fn of(case: &Case<'_>, position: usize) -> Table {
    let (outlook, state) = (&case.tables[position], case.tables[position].state);
    let named = state.owner.as_ref().unwrap_or(&state.name);
    let name = SqlName {
        database: named.database.clone(),
        schema: named.schema.clone(),
        name: named.name.clone(),
        is_guessed: state.is_nameless || named.is_numbered(),
    };
    let (label, full_name, relation) = (outlook.label.clone(), outlook.full_name(), outlook.relation.clone());
    let mut table = Table { label, full_name, name, relation, ..Table::default() };
    let pile = |dead| Pile { dead, rows: state.rows(), threshold: outlook.vacuum_threshold, error: 0.0 };
    table.threshold = outlook.vacuum_threshold;
    table.now = state.dead.filter(|_| !state.is_only_logged).map(pile);
    table.peak = table.now;
    table.gathered = gathered(outlook).map(pile);
    table.kept = kept::of(case.state, outlook);
    table.dead_rate = state.trend.as_ref().map(|trend| trend.dead_rate);
    table.is_unchanging =
        state.is_only_logged || state.totals.is_some_and(|totals| totals.updates + totals.deletes == 0.0);
    table.new_rows = state.inserts_since_vacuum.filter(|rows| *rows > 2.0 * outlook.dead()).map(|rows| {
        let since_s =
            case.state.now_s.zip(state.last_vacuum_s.filter(|at_s| *at_s > 0.0)).map(|(now, at_s)| now - at_s);
        // The rate of a few days says something of the months to come. That of a look does not.
        let wait_s =
            since_s.map(|since_s| since_s + outlook.next_vacuum_s.filter(|_| since_s > 86_400.0).unwrap_or(0.0));
        NewRows { rows, threshold: outlook.insert_threshold, wait_s }
    });
    table.vacuums = vacuums(case, outlook, position);
    (table.xid_age, table.multixact_age) = (state.xid_age, state.multixact_age);
    table.heap = state.pages.map(|pages| Size {
        pages,
        needed: state.packed_pages.or(state.most_packed_pages),
        ..Size::default()
    });
    table.indexes = state.indexes.iter().map(|index| self::index(index, case.state.counted_s)).collect();
    table.stale = state.rows_since_reset.map(|counted_rows| Stale::Lost { counted_rows });
    table.stale = table.stale.or(state.is_never_analyzed.then_some(Stale::NeverAnalyzed));
    table
}

/// The dead tuples that gather before a vacuum. For a log, those that its autovacuums cleared, if that recurs.
fn gathered(table: &Outlook<'_>) -> Option<f64> {
    let (state, line) = (table.state, table.vacuum_threshold.unwrap_or(f64::MAX));
    let dead = match state.logged.filter(|_| state.is_only_logged) {
        Some(logged) => Some(logged.cleared as f64 / logged.runs as f64)
            .filter(|dead| logged.runs > logged.forced + 1 && *dead > line / 2.0)?,
        None => {
            let readings = state.trend.iter().flat_map(|trend| &trend.readings).map(|(dead, _)| *dead);
            readings.filter(|dead| *dead <= line).fold(state.dead?, f64::max)
        }
    };
    // A purge that jumps over the line did not wait for the trigger.
    (dead / 2.0 < line).then_some(dead)
}

fn vacuums(case: &Case<'_>, table: &Outlook<'_>, position: usize) -> Vacuums {
    let (state, settings) = (table.state, &case.simulator.server.settings);
    let mut vacuums = state.logged.map(|logged| logged::vacuums(logged, settings)).unwrap_or_default();
    vacuums.skipped = state.skipped_vacuums;
    vacuums.last_ago_s = match state.last_autovacuum_s.or(state.autovacuums.filter(|count| *count == 0.0)) {
        Some(0.0) => Some(f64::INFINITY),
        at_s => case.state.latest_s.zip(at_s).map(|(latest_s, at_s)| latest_s - at_s),
    };
    let overdue = state.trend.as_ref().filter(|trend| {
        !trend.readings.is_empty() && trend.readings.iter().all(|(dead, _)| Some(*dead) > table.vacuum_threshold)
    });
    vacuums.wait_s = overdue.map(|trend| trend.seconds);
    let Some(at) = case.running.iter().position(|(table, _)| *table == position) else { return vacuums };
    let (vacuum, progress) =
        (&case.running[at].1.vacuum, case.state.vacuums[at].last().expect("a vacuum has a reading"));
    let is_manual = vacuum.automatic == Some(false);
    (vacuums.running, vacuums.wait_s) =
        (Some(Running { pid: vacuum.pid, is_manual, remaining_s: vacuum.remaining_s }), None);
    let length_s = vacuum.elapsed_s.unwrap_or(0.0) + vacuum.remaining_s.unwrap_or(0.0);
    if length_s > vacuums.longest_s && !is_manual {
        vacuums.sleep_share = vacuums.sleep_share.or(case.running[at].1.sleep_share);
        (vacuums.longest_s, vacuums.busy_s) = (length_s, vacuums.busy_s + length_s);
        let left = vacuum
            .remaining_s
            .map(|left_s| format!("The one under way is {} and needs {} more.", vacuum.phase, duration(left_s)));
        vacuums.evidence.extend(left);
    }
    // A pass that begins before the scan has ended shows that the memory is full, and the rest of the heap is alike.
    let (begun, scanned) = (
        progress.index_passes + f64::from(progress.phase == "vacuuming indexes"),
        progress.blocks_scanned / progress.blocks_total,
    );
    let count = if scanned > 0.0 && scanned < 1.0 && progress.phase.starts_with("vacuuming") {
        (begun / scanned).ceil()
    } else {
        begun
    };
    if count as u64 > vacuums.passes.as_ref().map_or(1, |passes| passes.count) {
        vacuums.passes = Some(Passes {
            count: count as u64,
            is_manual,
            least_memory_bytes: progress.array_capacity.map_or(0.0, |items| items * f64::from(TID_BYTES)),
            wasted_share: None,
            evidence: Vec::from_iter((scanned < 1.0).then(|| {
                format!("The one under way has begun pass {begun} with {} of the heap scanned.", percent(scanned))
            })),
        });
    }
    vacuums
}

fn index(index: &IndexState, counted_s: Option<f64>) -> Index {
    Index {
        name: index.name.clone(),
        size: index.pages.map(|pages| Size { pages, needed: index.packed_pages, ..Size::default() }),
        usage: match index.scans {
            _ if index.is_being_built => IndexUse::Unremarkable,
            _ if index.is_invalid => IndexUse::Invalid,
            Some(0.0) => IndexUse::NeverScanned { counted_s },
            _ => IndexUse::Unremarkable,
        },
        is_needed: index.is_needed,
    }
}
