//! A workload of the scenario, resolved.

use index_vec::IndexVec;
use vacsim_mean_field::Choice;
use vacsim_relation::{Access, Churn};
use vacsim_xact::Reach;

use super::definition::access;
use super::pace::{LongTransactions, Rates};
use super::row_locks::{LockedRows, MultixactRate};
use super::table::{SetList, database_id};
use crate::ids::{DatabaseId, FamilyId};
use crate::scenario::{Operation, Pick, Scenario, ScenarioError, Statement, TableNames, Workload};

#[derive(Clone, Debug)]
pub(crate) struct WorkloadPlan {
    /// Its clients and its other keys. Its rates and statements are below.
    pub(crate) given: Workload,
    pub(crate) rates: Rates,
    pub(crate) statements: Vec<StatementPlan>,
    /// The transactions that the lives of the rows which one of its own inserts will take.
    pub(super) stage_transactions: f64,
    /// Its own transactions if they take time, and such stages of the rows that it inserts.
    pub(crate) long_transactions: Vec<LongTransactions>,
    locked_rows: Vec<LockedRows>,
}

#[derive(Clone, Debug)]
pub(crate) struct StatementPlan {
    pub(crate) table: FamilyId,
    pub(crate) operation: Operation,
    pub(crate) pick: Pick,
    pub(crate) rows: u32,
    pub(crate) set: SetList,
    pub(crate) access: Access,
    /// The consecutive ids that stay together, if its popular rows are scattered.
    pub(crate) scattered_by: Option<u32>,
    pub(crate) retry: bool,
    /// The keys that an upsert picks from.
    pub(crate) keys: Option<u64>,
}

impl WorkloadPlan {
    pub(super) fn resolve(
        workload: &Workload,
        scenario: &Scenario,
        names: &TableNames<'_>,
        databases: &IndexVec<DatabaseId, String>,
    ) -> Result<Self, ScenarioError> {
        let resolve = |statement: &Statement| {
            let table = names.find(&statement.table)?;
            Ok(StatementPlan {
                table: FamilyId::new(table),
                operation: statement.operation,
                pick: statement.pick,
                rows: statement.rows.unwrap_or(1),
                set: SetList::resolve(&scenario.tables[table], &statement.set, statement.shift),
                access: access(&scenario.tables[table], statement.via.as_deref(), statement.seq_scan),
                scattered_by: statement.scattered.then_some(statement.scattered_by.unwrap_or(1)),
                retry: statement.retry,
                keys: statement.keys,
            })
        };
        let mut statements = workload.transaction.iter().map(resolve).collect::<Result<Vec<_>, ScenarioError>>()?;
        for statement in workload.temp_tables.iter().flat_map(|temp| temp.statements(scenario.database_of(workload))) {
            let mut statement = resolve(&statement)?;
            statement.set.columns = (0..scenario.tables[statement.table.index()].columns.len()).collect();
            statements.push(statement);
        }
        let locked = |statement: &StatementPlan| {
            LockedRows::of(statement.pick, statement.rows, scenario.tables[statement.table.index()].rows as f64)
        };
        let mut plan = Self {
            given: Workload { transaction: Vec::new(), ..workload.clone() },
            rates: Rates {
                workload: Workload { transaction: Vec::new(), ..workload.clone() },
                growth: scenario.growth_of(workload, names),
                calendar: scenario.schedule_calendar(),
            },
            locked_rows: statements
                .iter()
                .filter(|statement| statement.operation == Operation::Lock)
                .flat_map(locked)
                .collect(),
            statements,
            stage_transactions: 0.0,
            long_transactions: Vec::new(),
        };
        if let Some(length) = workload.length {
            let database = database_id(scenario.database_of(workload), databases).index();
            let reach = if plan.writes() { Reach::Writer(database) } else { Reach::Database(database) };
            plan.long_transactions.push(LongTransactions { reach, length, each: 1.0 });
        }
        Ok(plan)
    }

    fn writes(&self) -> bool {
        self.statements.iter().any(|statement| statement.operation != Operation::Select)
    }

    /// The multixacts that its row locks make among themselves, at so many transactions a second.
    pub(crate) fn multixacts(&self, rate: f64) -> MultixactRate {
        let each = self.locked_rows.iter().map(|rows| rows.multixacts(rate, self.given.length.unwrap_or_default()));
        each.fold(MultixactRate::default(), |sum, one| MultixactRate {
            ids: sum.ids + one.ids,
            members: sum.members + one.members,
        })
    }

    /// Transaction IDs that one of its transactions uses, with those that follow from it.
    pub(crate) fn xids(&self) -> f64 {
        if self.writes() { self.given.xids.unwrap_or(1.0) * (1.0 + self.stage_transactions) } else { 0.0 }
    }
}

/// Where most of a table's dead tuples arise, given its statements and their rates.
pub(super) fn churn<'a>(statements: impl Iterator<Item = (&'a StatementPlan, f64)>) -> Churn {
    let mut rates =
        [(Churn::Newest, f64::MIN_POSITIVE), (Churn::Oldest, 0.0), (Churn::Spread, 0.0), (Churn::Lowest, 0.0)];
    let mut any = false;
    for (statement, rate) in statements {
        any = true;
        if !matches!(statement.operation, Operation::Insert | Operation::Select | Operation::Lock) {
            let place = match statement.pick {
                Pick::Newest(_) => 0,
                Pick::Oldest => 1,
                Pick::Hot { .. } | Pick::Zipf(_) if statement.scattered_by.is_none() => 3,
                _ => 2,
            };
            rates[place].1 += rate * f64::from(statement.rows);
        }
    }
    let most =
        |rates: &[(Churn, f64)]| rates.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are some");
    // Both kinds of pick by chance count together against the ends of the table.
    let by_chance = (most(&rates[2..]).0, rates[2].1 + rates[3].1);
    if any { most(&[rates[0], rates[1], by_chance]).0 } else { Churn::Spread }
}

impl Pick {
    /// The same in the terms of the mean-field model.
    pub(crate) fn choice(self) -> Choice {
        match self {
            Self::Uniform => Choice::Uniform,
            Self::Live => Choice::Live,
            Self::Oldest => Choice::Oldest,
            Self::Newest(ids) => Choice::Newest(ids as f64),
            Self::Hot { hot, share } => Choice::Hot { hot, share },
            Self::Zipf(exponent) => Choice::Zipf(exponent),
        }
    }
}
