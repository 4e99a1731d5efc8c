//! A table's plan, in the terms of the mean-field model.

use vacsim_mean_field::{Action, Batches, Bulk, Choice, Statement};
use vacsim_pg::SimTime;
use vacsim_relation::Access;

use crate::ids::StepId;
use crate::plan::{Plan, RowChange, StatementPlan, StepAction, TablePlan, WritePlan};
use crate::scenario::{Filter, Operation, Workload};
use crate::table::IdRange;

/// The rows of a table that starts small are judged by its inserts in this time.
const FILLING_S: f64 = 86_400.0;

/// Where a statement comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    /// A stream, by its position, each of whose transactions has it take so many rows.
    Stream {
        position: usize,
        rows: f64,
    },
    Step(StepId),
}

/// The statements of a table's workloads and steps.
pub(super) fn statements(table: &TablePlan, plan: &Plan) -> (Vec<Statement>, Vec<Source>) {
    let of_streams = table.streams.iter().enumerate().flat_map(|(position, stream)| {
        let workload = &plan.workloads[stream.workload];
        stream.statements.iter().map(move |at| {
            let given = &workload.statements[*at];
            (of_workload(given, &workload.given), Source::Stream { position, rows: given.rows.into() })
        })
    });
    let of_steps = table.steps.iter().filter_map(|id| match &plan.steps[*id].action {
        StepAction::Write(write) => Some((of_step(write), Source::Step(*id))),
        _ => None,
    });
    of_streams.chain(of_steps).unzip()
}

fn of_workload(given: &StatementPlan, workload: &Workload) -> Statement {
    Statement {
        action: match given.operation {
            Operation::Insert => Action::Insert,
            Operation::Update => Action::Update,
            Operation::Delete => Action::Delete,
            Operation::Replace => Action::Replace,
            Operation::Upsert => Action::Upsert { keys: given.keys.unwrap_or(1) as f64 },
            Operation::Select => Action::Read,
            Operation::Lock => Action::Lock,
        },
        choice: given.pick.choice(),
        retries: given.retry,
        is_scattered: given.scattered_by.is_some(),
        batch_rows: given.rows.into(),
        set: given.set.columns.clone(),
        shifts: given.set.shift.is_some(),
        access: given.access,
        rollback: workload.rollback,
        clients: workload.clients.unwrap_or(1).into(),
    }
}

fn of_step(write: &WritePlan) -> Statement {
    let (action, set) = match &write.change {
        RowChange::Insert { .. } => (Action::Insert, None),
        RowChange::Update { set } => (Action::Update, Some(set)),
        RowChange::Delete => (Action::Delete, None),
    };
    let is_by_chance =
        matches!(write.filter, Filter::All | Filter::Every { .. } | Filter::Random(_)) && write.batches.is_none();
    Statement {
        action,
        // It goes by the ids, and any choice that does so says as much.
        choice: if is_by_chance { Choice::Uniform } else { Choice::Newest(0.0) },
        retries: false,
        is_scattered: false,
        batch_rows: if let Filter::Every { take, .. } = write.filter { take as f64 } else { 1.0 },
        set: set.map(|set| set.columns.clone()).unwrap_or_default(),
        shifts: set.is_some_and(|set| set.shift.is_some()),
        access: if write.by_index { Access::ById } else { Access::SeqScan },
        rollback: write.rollback.into(),
        clients: 1.0,
    }
}

/// The rows that a step takes now, in a table or partition that has some `ids`.
pub(super) fn bulk(write: &WritePlan, ids: IdRange, now: SimTime) -> Bulk {
    if let RowChange::Insert { rows } = write.change {
        return Bulk::Insert(rows as f64);
    }
    let (low, high, share) = match write.filter {
        Filter::All => (0.0, ids.in_all, 1.0),
        Filter::First(last) => (0.0, last as f64, 1.0),
        Filter::After(last) => (last as f64, ids.in_all, 1.0),
        Filter::Keep(newest) => (0.0, ids.in_all - newest as f64, 1.0),
        Filter::Every { every, take } => (0.0, ids.in_all, (take as f64 / every as f64).min(1.0)),
        Filter::Random(share) => (0.0, ids.in_all, share),
    };
    let (before, end) = write.batches.map_or((0, u64::MAX), |batches| batches.bounds_at(now));
    Bulk::Among { low: low.max(before as f64) - ids.before, high: high.min(end as f64) - ids.before, share }
}

pub(super) fn batches(table: &TablePlan) -> Vec<Option<Batches>> {
    table.life.iter().map(|stage| Some(Batches { first: stage.first_batch()?, every: stage.every? })).collect()
}

/// The rows that a table or one of its partitions has at the start, or will soon have.
pub(super) fn typical_rows(table: &TablePlan, plan: &Plan) -> f64 {
    let of_stream = |stream: &crate::plan::StreamPlan| {
        let workload = &plan.workloads[stream.workload];
        let statements = stream.statements.iter().map(|at| &workload.statements[*at]);
        let inserts = statements.filter(|statement| statement.operation == Operation::Insert);
        workload.given.rate * inserts.map(|statement| f64::from(statement.rows)).sum::<f64>()
    };
    let inserts_per_s: f64 = table.streams.iter().map(of_stream).sum();
    match &table.partitions {
        Some(partitions) => {
            (table.rows as f64 / f64::from(partitions.count.max(1))).max(inserts_per_s * partitions.every.as_secs_f64())
        }
        None => (table.rows as f64).max((inserts_per_s * FILLING_S).min(table.settled_rows(inserts_per_s))),
    }
}
