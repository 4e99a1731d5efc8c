//! What simulating the pages of each table would take, estimated before it runs. All figures are real-size.

use index_vec::IndexVec;
use vacsim_autovacuum::Policy;
use vacsim_pg::{Setting, SimTime};
use vacsim_relation::{Access, Layout};

use crate::ids::FamilyId;
use crate::plan::{Command, Plan, RowChange, StepAction, StepPlan, TablePlan, WorkloadPlan};
use crate::scenario::{Filter, Operation};

/// The effort of loading a tuple or an index entry, of changing a row in a step, and of passing over a tuple or an index
/// entry in a step or a vacuum. That of a workload's row is 1.
const LOAD_EFFORT: f64 = 0.08;
const STEP_EFFORT: f64 = 0.3;
const SCAN_EFFORT: f64 = 0.01;
/// Bytes of memory for a simulated tuple, and for its entry in each index while that is being built.
const TUPLE_BYTES: f64 = 36.0;
const ENTRY_BYTES: f64 = 30.0;

/// The transactions of a workload before `end`, and its highest rate.
fn transactions(workload: &WorkloadPlan, end: SimTime) -> (f64, f64) {
    let (mut time, mut total, mut peak) = (SimTime::ZERO, 0.0, 0.0f64);
    while time < end {
        let (rate, next) = workload.rates.at(time);
        total += rate * (next.min(end) - time).as_secs_f64();
        (time, peak) = (next, peak.max(rate));
    }
    (total, peak)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Demand {
    /// Tables that it consists of in the whole run, and at one time.
    pub(super) tables: f64,
    pub(super) tables_at_once: f64,
    /// Rows at the start, dead ones included; and tuples for each row, those of its TOAST table included.
    pub(super) rows: f64,
    pub(super) tuples_per_row: f64,
    indexes: f64,
    /// Rows that workloads and steps work on, insert, delete, and leave dead.
    pub(super) operations: f64,
    step_effort: f64,
    pub(super) inserted: f64,
    pub(super) deleted: f64,
    garbage: f64,
    /// Rows inserted a second at the peak.
    inserts_per_s: f64,
    /// The most rows that one step leaves dead.
    step_garbage: f64,
    /// Dead rows a second at the peak, and those of them that pruning cannot take care of alone.
    pub(super) garbage_rate: f64,
    pub(super) lasting_garbage_rate: f64,
    /// The longest that its dead rows must wait for a vacuum that can remove them.
    wait_s: f64,
    vacuums: f64,
    /// Those of its vacuums that a hold keeps from removing anything.
    futile_vacuums: f64,
    pub(super) policy: Policy,
    pub(super) has_steps: bool,
}

impl Demand {
    /// One for each table of a scenario that is simulated until `end`.
    pub(super) fn of_tables(plan: &Plan, end: SimTime) -> IndexVec<FamilyId, Self> {
        let mut demands: IndexVec<FamilyId, Self> =
            plan.tables.iter().map(|table| Self::at_start(table, plan, end)).collect();
        for workload in &plan.workloads {
            let (count, peak) = transactions(workload, end);
            for statement in &workload.statements {
                let (demand, rows) = (&mut demands[statement.table], f64::from(statement.rows));
                let mut indexes = plan.tables[statement.table].definition.indexes.iter();
                let is_indexed = indexes.any(|index| index.columns.iter().any(|at| statement.set.columns.contains(at)));
                let (dies, lasts) = match statement.operation {
                    Operation::Insert => (workload.given.rollback, workload.given.rollback),
                    Operation::Update | Operation::Upsert => (1.0, f64::from(is_indexed)),
                    Operation::Delete | Operation::Replace => (1.0, 1.0),
                    Operation::Select | Operation::Lock => (0.0, 0.0),
                };
                demand.operations += count * rows;
                demand.inserted += count * rows * f64::from(statement.operation == Operation::Insert);
                demand.inserts_per_s += peak * rows * f64::from(statement.operation == Operation::Insert);
                if let Some(keys) = statement.keys {
                    let room = (keys as f64 - demand.rows - demand.inserted).max(0.0);
                    demand.inserted += room.min(count * rows);
                }
                if statement.access == Access::SeqScan {
                    demand.step_effort += count * demand.rows * SCAN_EFFORT;
                }
                demand.deleted += count * rows * f64::from(statement.operation == Operation::Delete);
                demand.garbage += count * rows * dies;
                demand.garbage_rate += peak * rows * dies;
                demand.lasting_garbage_rate += peak * rows * lasts;
            }
        }
        for (demand, table) in demands.iter_mut().zip(&plan.tables) {
            demand.add_life(table, end);
        }
        for step in &plan.steps {
            if let Some(table) = step.table() {
                demands[table].add_step(step, end);
            }
        }
        let (mut longest_s, mut held_s) = (0.0f64, 0.0);
        for (step, hold) in plan.steps.iter().filter_map(|step| Some((step, step.hold_on_tables()?))) {
            let length_s = hold.length.min(end).as_secs_f64();
            longest_s = longest_s.max(length_s);
            held_s += step.occurrences(end) * length_s;
        }
        let (naptime_s, end_s) = (plan.settings.get(Setting::AutovacuumNaptime), end.as_secs_f64());
        for demand in &mut demands {
            let by_threshold = (demand.garbage + demand.inserted)
                / demand.policy.vacuum_threshold(demand.rows + demand.growth() / 2.0).max(1.0);
            let futile = if demand.garbage > 0.0 { held_s / naptime_s } else { 0.0 };
            if demand.policy.enabled {
                demand.vacuums += by_threshold.min(1.0 + end_s / naptime_s);
                demand.futile_vacuums = futile.min(end_s / naptime_s);
            }
            demand.wait_s = if demand.policy.enabled { longest_s + 2.0 * naptime_s } else { end_s };
        }
        demands
    }

    fn at_start(table: &TablePlan, plan: &Plan, end: SimTime) -> Self {
        let layout = Layout::new(&table.definition);
        let (tables, tables_at_once) = table.partitions.as_ref().map_or((1.0, 1.0), |partitions| {
            let tables =
                f64::from(partitions.count) + 1.0 + (end.as_nanos() / partitions.every.as_nanos().max(1)) as f64;
            (tables, partitions.keep.map_or(tables, |keep| tables.min(keep.max(partitions.count).into())))
        });
        let pages = table
            .index_pages
            .iter()
            .copied()
            .chain([&table.start, &table.toast_start].map(|start| start.as_ref()?.heap_pages));
        let rows = table.rows + table.start.as_ref().map_or(0, |start| start.dead_tuples);
        let toast_dead =
            table.toast_start.as_ref().map_or(0, |start| start.dead_tuples) / (1 + layout.chunks_per_row());
        Self {
            tables,
            tables_at_once,
            // An empty page costs about as much as a row.
            rows: (rows + toast_dead).max(pages.flatten().sum()) as f64,
            tuples_per_row: 1.0 + layout.chunks_per_row() as f64,
            indexes: table.definition.indexes.len() as f64,
            policy: Policy::new(&plan.settings, &table.parameters.main, false),
            ..Self::default()
        }
    }

    /// Adds what the stages of its life do to the rows that are inserted.
    fn add_life(&mut self, table: &TablePlan, end: SimTime) {
        let (definition, mut deleted) = (&table.definition, 0.0);
        for (stage, given) in definition.life.stages.iter().zip(&table.life) {
            if stage.access == Access::SeqScan {
                let batches = given.every.map_or(f64::INFINITY, |every| end.as_secs_f64() / every.as_secs_f64());
                self.step_effort += self.inserted.min(batches) * self.rows * SCAN_EFFORT;
            }
            let is_indexed = |at: &usize| definition.indexes.iter().any(|index| index.uses(*at));
            let (share, lasts) =
                (stage.share - deleted, stage.set.as_ref().is_none_or(|set| set.iter().any(is_indexed)));
            self.operations += self.inserted * share;
            self.garbage += self.inserted * share;
            self.garbage_rate += self.inserts_per_s * share;
            self.lasting_garbage_rate += self.inserts_per_s * share * f64::from(lasts);
            if stage.set.is_none() {
                deleted = stage.share;
            }
        }
        let room = table.settled_rows(self.inserted / end.as_secs_f64().max(1.0)) - table.rows as f64;
        self.deleted +=
            if room.is_finite() { (self.inserted - room.max(0.0)).max(0.0) } else { self.inserted * deleted };
    }

    fn add_step(&mut self, step: &StepPlan, end: SimTime) {
        self.has_steps = true;
        let (times, rows) = (step.occurrences(end), self.rows + self.growth());
        match &step.action {
            StepAction::Write(write) => match write.change {
                RowChange::Insert { rows } => {
                    self.inserted += times * rows as f64;
                    self.step_effort += times * rows as f64 * STEP_EFFORT;
                }
                RowChange::Update { .. } | RowChange::Delete => {
                    let portion = write.batches.map_or(1.0, |batches| batches.share());
                    let chosen = chosen_rows(write.filter, rows, times) * portion;
                    let is_delete = matches!(write.change, RowChange::Delete);
                    let changed = if is_delete { rows.min(times * chosen) } else { times * chosen };
                    self.garbage += changed;
                    self.step_garbage = self.step_garbage.max(chosen);
                    self.step_effort += changed * STEP_EFFORT + times * portion * rows * SCAN_EFFORT;
                }
            },
            StepAction::Command { command: Command::Rewrite(_), .. } => {
                self.step_effort += times * rows * (1.0 + self.indexes) * LOAD_EFFORT
            }
            StepAction::Command { command: Command::Vacuum { .. } | Command::Analyze, .. } => self.vacuums += times,
            _ => {}
        }
    }

    pub(super) fn growth(&self) -> f64 {
        (self.inserted - self.deleted).max(0.0)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.operations > 0.0 || self.has_steps
    }

    /// The effort of simulating it exactly, in row operations.
    pub(super) fn effort(&self) -> f64 {
        let piled = (self.garbage_rate * self.wait_s).min(self.garbage) / 2.0;
        let futile = self.futile_vacuums * (piled + self.rows / self.tables_at_once) * SCAN_EFFORT;
        let passes = self.rows * LOAD_EFFORT
            + self.vacuums * (self.rows + self.growth() / 2.0) * SCAN_EFFORT / self.tables_at_once;
        self.tuples_per_row * (self.operations + self.step_effort + passes * (1.0 + self.indexes) + futile)
    }

    /// The most tuples that it holds at once, leaving aside what piles up behind a holder.
    pub(super) fn usual_tuples(&self) -> f64 {
        self.tuples_per_row * (self.rows + self.growth() * self.tables_at_once / self.tables + self.step_garbage)
    }

    /// The memory that simulating it exactly takes.
    pub(super) fn bytes(&self) -> f64 {
        let live = self.rows + self.growth();
        let piled = (self.garbage_rate * self.wait_s + self.policy.vacuum_threshold(live)).min(self.garbage);
        (self.usual_tuples() + self.tuples_per_row * piled) * (TUPLE_BYTES + ENTRY_BYTES * self.indexes)
    }
}

/// The rows that each of `times` runs of a step changes in a table of so many.
fn chosen_rows(filter: Filter, rows: f64, times: f64) -> f64 {
    match filter {
        Filter::All => rows,
        Filter::First(id) => rows.min(id as f64),
        Filter::After(id) => (rows - id as f64).max(0.0),
        Filter::Keep(ids) => (rows - ids as f64).max(0.0) / times.max(1.0),
        Filter::Every { every, take } => rows * (take as f64 / every as f64).min(1.0),
        Filter::Random(share) => rows * share,
    }
}
