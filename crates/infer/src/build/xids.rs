//! Sharing out the XIDs that were seen, and the temporary tables that used some of them.

use vacsim::scenario::{DEFAULT_DATABASE, Operation, Stage, TempTables, Workload, limits};
use vacsim::{Scenario, SimTime};
use vacsim_ingest::statistics::Database;

use super::rates;
use crate::math::{ratio, rounded};

/// Fewer tables that come and go in the window are migrations or maintenance.
const TELLING_TABLES: f64 = 10.0;
/// `pg_attribute` has a row for each of a table's system columns too.
const SYSTEM_COLUMNS: f64 = 6.0;

/// A workload that creates and drops as many relations as a database did. Those that samples saw come or go, such as
/// partitions, are not temporary.
pub(crate) fn temp_tables(name: &str, database: &Database) -> Option<Workload> {
    let [(from_s, from), (to_s, to)] = database.churn[..] else { return None };
    let created = to.relations_created - from.relations_created;
    let spans = || database.relations.values().filter_map(|it| Some((it.sizes.first()?.0, it.sizes.last()?.0)));
    let (first_s, last_s) = spans().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let came = spans().filter(|(from_s, _)| *from_s > first_s).count() as f64;
    let went = spans().filter(|(_, to_s)| *to_s < last_s).count() as f64;
    let passing = (created - came).min(to.relations_dropped - from.relations_dropped - went);
    let mut tables = TempTables::default();
    let columns = ratio(to.columns_created - from.columns_created, created) - SYSTEM_COLUMNS;
    tables.columns = (columns.round() as u32).clamp(1, limits::COLUMNS as u32);
    tables.database = Some(name.to_owned()).filter(|name| name != DEFAULT_DATABASE);
    let most = 0.99 * limits::RATE / f64::from(tables.columns);
    let mut workload = Workload::new(rounded(ratio(passing, to_s - from_s).min(most)), Vec::new());
    workload.temp_tables = Some(tables);
    (passing >= TELLING_TABLES).then_some(workload)
}

/// Counters do not show which statements share a transaction, so each gets an equal part of the XIDs.
pub(crate) fn share_out(scenario: &mut Scenario, xid_rate: f64, end: SimTime) {
    let names = scenario.table_names();
    let transactions_s = |workload: &Workload| {
        let Some(statement) = workload.transaction.first() else { return mean_rate(workload, end) };
        let life = names.position(&statement.table).map_or(&[][..], |at| &scenario.tables[at].life);
        let rows = f64::from(statement.rows.unwrap_or(1));
        let per_call = match statement.operation {
            Operation::Select => 0.0,
            // Each stage of the rows' life is a transaction too.
            Operation::Insert => {
                let calls = |stage: &Stage| match stage.every {
                    Some(every) => ratio(1.0, every.as_secs_f64() * workload.rate),
                    None => stage.share.unwrap_or(1.0) * rows,
                };
                1.0 + life.iter().map(|stage| calls(stage).min(1.0)).sum::<f64>()
            }
            _ => 1.0,
        };
        per_call * mean_rate(workload, end)
    };
    let total_s: f64 = scenario.workloads.iter().map(transactions_s).sum();
    if total_s > xid_rate {
        let writes =
            |workload: &&mut Workload| workload.transaction.first().is_none_or(|it| it.operation != Operation::Select);
        scenario
            .workloads
            .iter_mut()
            .filter(writes)
            .for_each(|workload| workload.xids = Some(rounded(xid_rate / total_s)));
    } else {
        scenario.cluster.xid_rate = rounded(xid_rate - total_s);
    }
}

fn mean_rate(workload: &Workload, end: SimTime) -> f64 {
    if workload.recurs.is_some() {
        return rates::mean(workload);
    }
    let (mut time, mut mean) = (SimTime::ZERO, 0.0);
    while time < end {
        let (rate, next) = workload.rate_at(time);
        mean += rate * (next.min(end) - time).as_secs_f64() / end.as_secs_f64();
        time = next;
    }
    mean
}
