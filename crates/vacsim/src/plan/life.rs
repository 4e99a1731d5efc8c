//! What the lives of rows and the workloads that insert them mean for each other.

use vacsim_pg::SimTime;
use vacsim_relation::{Access, Churn};
use vacsim_xact::Reach;

use super::pace::LongTransactions;
use super::{Plan, TablePlan};
use crate::scenario::{Operation, Pick, Stage};

impl Plan {
    pub(super) fn link_lives(&mut self) {
        for table in &mut self.tables {
            let mut first_inserts_per_s = 0.0;
            for stream in &table.streams {
                let workload = &mut self.workloads[stream.workload];
                let mut rows = 0.0;
                for statement in stream.statements.iter().map(|at| &workload.statements[*at]) {
                    match (statement.operation, statement.pick, statement.access) {
                        (Operation::Insert, ..) => rows += f64::from(statement.rows) * (1.0 - workload.given.rollback),
                        (_, Pick::Oldest, Access::Index(at)) => table.definition.indexes[at].is_queue = true,
                        _ => {}
                    }
                }
                for stage in table.life.iter().filter(|stage| stage.every.is_none()) {
                    let (reach, each) =
                        (Reach::Writer(table.database.index()), transactions(stage, rows, workload.given.rate));
                    workload.long_transactions.extend(stage.length.map(|length| LongTransactions {
                        reach,
                        length,
                        each,
                    }));
                }
                first_inserts_per_s += rows * workload.rates.at(SimTime::ZERO).0;
                workload.stage_transactions +=
                    table.life.iter().map(|stage| transactions(stage, rows, workload.given.rate)).sum::<f64>();
            }
            table.definition.life.past_inserts_per_s =
                Stage::past_inserts_per_s(&table.life, table.rows, first_inserts_per_s);
            table.churn = match table.life.last() {
                None => table.churn,
                Some(stage) if stage.random => Churn::Spread,
                Some(stage) if stage.operation == Operation::Delete => Churn::Oldest,
                Some(_) => Churn::Newest,
            };
        }
    }
}

/// The transactions that a stage makes for each of `rate` a second that inserts so many rows.
fn transactions(stage: &Stage, rows: f64, rate: f64) -> f64 {
    let at_most = stage.every.map_or(1.0, |every| (rate * every.as_secs_f64()).recip().min(1.0));
    (rows * stage.share.unwrap_or(1.0)).min(at_most)
}

impl TablePlan {
    /// The live rows that its life settles on while so many are inserted a second; infinite if some live for ever.
    pub(crate) fn settled_rows(&self, inserts_per_s: f64) -> f64 {
        let (mut rows, mut lag_rows, mut surviving) = (0.0, 0.0f64, 1.0);
        for stage in &self.life {
            let wait_s =
                stage.after.unwrap_or_default().as_secs_f64() + stage.every.unwrap_or_default().as_secs_f64() / 2.0;
            let lag = stage.keep.unwrap_or(0) as f64 + inserts_per_s * wait_s;
            rows += surviving * (lag - lag_rows).max(0.0);
            lag_rows = lag_rows.max(lag);
            if stage.operation == Operation::Delete {
                surviving = 1.0 - stage.share.unwrap_or(1.0);
            }
        }
        if surviving > 0.0 { f64::INFINITY } else { rows }
    }
}
