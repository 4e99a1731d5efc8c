//! The rows written to a sampled table, where the scenario fixes them.
//!
//! A miniature writes whole weighted rows, so of light traffic it may see one row or none. Where every statement is sure
//! to find its rows, their number follows from the rates alone, and the report gives that.

use vacsim_pg::SimTime;
use vacsim_relation::Writes;

use crate::flow::Flow;
use crate::plan::{Plan, RowChange, StatementPlan, StepAction, TablePlan};
use crate::scenario::{Filter, Operation, Pick};

/// The expected rows of each kind; none where they depend on what the statements find.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FixedCounts {
    inserts: Option<Flow>,
    updates: Option<Flow>,
    deletes: Option<Flow>,
    step_inserts: f64,
}

impl FixedCounts {
    pub(super) fn of(table: &TablePlan, plan: &Plan) -> Self {
        let mut statements: Vec<(&StatementPlan, f64)> = Vec::new();
        let mut is_steady = true;
        for stream in &table.streams {
            let workload = &plan.workloads[stream.workload];
            statements.extend(stream.statements.iter().map(|at| (&workload.statements[*at], workload.given.rate)));
            is_steady &= workload.given.rollback == 0.0;
        }
        let of_kind = |operation| statements.iter().filter(move |(statement, _)| statement.operation == operation);
        let rows_per_s =
            |operation| of_kind(operation).map(|(statement, rate)| rate * f64::from(statement.rows)).sum::<f64>();
        let writes = || {
            table.steps.iter().filter_map(|id| match &plan.steps[*id].action {
                StepAction::Write(write) => Some(write),
                _ => None,
            })
        };
        let step_deletes = || writes().filter(|write| matches!(write.change, RowChange::Delete));

        let has_life = !table.definition.life.stages.is_empty();
        let has_gaps = has_life || !is_steady || of_kind(Operation::Delete).count() + step_deletes().count() > 0;
        // The live rows are an unbroken run of ids, which never runs out.
        let is_unbroken = is_steady
            && !has_life
            && of_kind(Operation::Delete).all(|(statement, _)| statement.pick == Pick::Oldest)
            && step_deletes().all(|write| matches!(write.filter, Filter::Keep(ids) if ids >= table.rows))
            && rows_per_s(Operation::Delete) <= rows_per_s(Operation::Insert);
        let finds_its_rows = |(statement, _): &(&StatementPlan, f64)| {
            let range = if let Pick::Newest(ids) = statement.pick { ids.min(table.rows) } else { table.rows };
            let is_live = matches!(statement.pick, Pick::Oldest | Pick::Live) || range < table.rows;
            // A batch that begins near the highest id is cut short.
            let is_whole =
                statement.rows == 1 || statement.pick == Pick::Oldest || range / 500 >= statement.rows.into();
            table.rows >= statement.rows.into() && is_whole && (!has_gaps || (is_unbroken && is_live))
        };
        let has_step_updates = writes().any(|write| matches!(write.change, RowChange::Update { .. }));
        let is_plain = of_kind(Operation::Upsert).chain(of_kind(Operation::Replace)).count() == 0;
        let fixed = |is_fixed: bool| (is_plain && is_fixed).then(Flow::default);
        Self {
            inserts: fixed(true),
            updates: fixed(!has_life && !has_step_updates && of_kind(Operation::Update).all(finds_its_rows)),
            deletes: fixed(
                is_unbroken && step_deletes().count() == 0 && of_kind(Operation::Delete).all(finds_its_rows),
            ),
            step_inserts: 0.0,
        }
    }

    pub(super) fn start_clock(&mut self) {
        self.step_inserts = 0.0;
    }

    pub(super) fn add_step_inserts(&mut self, rows: u64) {
        self.step_inserts += rows as f64;
    }

    /// Takes over the rows that the workloads write a second from now on.
    pub(super) fn set_rates(&mut self, rates: Writes, now: SimTime) {
        let flows = [
            (&mut self.inserts, rates.inserts),
            (&mut self.updates, rates.updates),
            (&mut self.deletes, rates.deletes),
        ];
        for (flow, rate) in flows {
            flow.iter_mut().for_each(|flow| flow.set_rate(rate, now));
        }
    }

    /// The simulated counts with the fixed ones in their place. The share of HOT updates stays.
    pub(super) fn correct(&self, simulated: Writes, now: SimTime) -> Writes {
        let updates = self.updates.map_or(simulated.updates, |flow| flow.at(now));
        Writes {
            inserts: self.inserts.map_or(simulated.inserts, |flow| flow.at(now) + self.step_inserts),
            updates,
            hot_updates: simulated.hot_updates * updates / simulated.updates.max(1.0),
            deletes: self.deletes.map_or(simulated.deletes, |flow| flow.at(now)),
            ..simulated
        }
    }
}
