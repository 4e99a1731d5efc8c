//! A table as it would be with range partitions by time.
//!
//! Moving the rows packs them, so the partitions start fresh. Where old rows were deleted, old partitions are dropped.

use vacsim::scenario::{Action, Filter, Index, Operation, Partitions, Pick, Statement, Table, Workload};
use vacsim::{Scenario, SimTime};
use vacsim_pg::human::{count, duration};

use crate::error::ChangeError;

const MAX_PARTITIONS: f64 = 5000.0;

pub(super) fn partition(scenario: &mut Scenario, position: usize, every: SimTime) -> Result<(), ChangeError> {
    let before = scenario.clone();
    let (names, table) = (before.table_names(), &before.tables[position]);
    let is_ours = |name: &str| names.position(name) == Some(position);
    let inserts_s = inserts_per_second(&before, is_ours);
    if inserts_s == 0.0 {
        return Err(ChangeError::new(format_args!(
            "no workload inserts into {}, so its rows have no times",
            table.name
        )));
    }
    let span_s = table.rows as f64 / inserts_s;
    let full = (span_s / every.as_secs_f64()).round().max(1.0);
    if full > MAX_PARTITIONS {
        let (span, full) = (duration(span_s), count(full as u64));
        let reason = format!("its rows span {span}, which would take {full} partitions; give a longer time");
        return Err(ChangeError::new(reason));
    }
    let is_purge = |it: &Statement| it.operation == Operation::Delete && it.pick == Pick::Oldest && is_ours(&it.table);
    scenario.workloads.iter_mut().for_each(|workload| workload.transaction.retain(|statement| !is_purge(statement)));
    scenario.steps.retain(|step| {
        let is_purge = step.action == Action::Delete && matches!(step.filter, Some(Filter::Keep(_)));
        !(is_purge && step.table.as_deref().is_some_and(is_ours))
    });
    let drops_old_rows = scenario.workloads != before.workloads
        || scenario.steps != before.steps
        || table.life.iter().any(|stage| stage.operation == Operation::Delete);
    scenario.workloads.retain(|workload| !workload.transaction.is_empty() || workload.temp_tables.is_some());
    scenario.workloads.extend(updates_of_life(table, inserts_s));

    let (table, mut partitions) = (&mut scenario.tables[position], Partitions::default());
    (partitions.count, partitions.every) = (full as u32, every);
    partitions.keep = drops_old_rows.then_some(full as u32 + 1);
    (table.partitions, table.start, table.toast_start) = (Some(partitions), None, None);
    table.indexes.iter_mut().for_each(Index::start_fresh);
    table.life.clear();
    Ok(())
}

fn inserts_per_second(scenario: &Scenario, is_ours: impl Fn(&str) -> bool) -> f64 {
    let mean =
        |factors: &[f64]| if factors.is_empty() { 1.0 } else { factors.iter().sum::<f64>() / factors.len() as f64 };
    let of_workload = |workload: &Workload| {
        let inserts = workload.transaction.iter().filter(|it| it.operation == Operation::Insert && is_ours(&it.table));
        let rows: f64 = inserts.map(|statement| f64::from(statement.rows.unwrap_or(1))).sum();
        rows * workload.rate * mean(&workload.daily) * mean(&workload.weekly)
    };
    scenario.workloads.iter().map(of_workload).sum()
}

/// A partitioned table has no `life`, so each of its updates becomes a workload on the rows that are about as young.
fn updates_of_life(table: &Table, inserts_s: f64) -> impl Iterator<Item = Workload> {
    table.life.iter().filter(|stage| stage.operation == Operation::Update).map(move |stage| {
        let newer_rows = stage.keep.unwrap_or((inserts_s * stage.after.unwrap_or_default().as_secs_f64()) as u64);
        let mut update = Statement::update(&table.name, &stage.set);
        update.pick = Pick::Newest((2 * newer_rows).max(1));
        Workload::new(inserts_s * stage.share.unwrap_or(1.0), vec![update])
    })
}
