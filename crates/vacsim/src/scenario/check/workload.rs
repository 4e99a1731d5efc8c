//! Checks of workloads.

use vacsim_pg::SimTime;

use super::table::access_path;
use super::{
    Check, Context, assignments, at_most, each, grown, out_of_place, positive_time, require, share, time, within,
};
use crate::scenario::error::Within;
use crate::scenario::{Operation, Pick, Recurrence, ScenarioError, Statement, TempTables, Workload, limits};

pub(super) fn check(workload: &Workload, context: &Context<'_>) -> Check {
    within("rate", workload.rate, 0.0..=limits::RATE)?;
    within("clients", workload.clients, 1..=limits::CLIENTS)?;
    share("rollback", workload.rollback)?;
    within("xids", workload.xids, 0.0..=1000.0)?;
    positive_time("for", workload.length)?;
    workload
        .temp_tables
        .iter()
        .try_for_each(|given| temp_tables(given, context.scenario.database_of(workload), context))
        .at("temp_tables")?;
    let does_something = !workload.transaction.is_empty() || workload.temp_tables.is_some();
    require!(does_something, at "transaction", "a transaction needs at least one statement");
    at_most("transaction", workload.transaction.len(), limits::STATEMENTS)?;
    each("transaction", &workload.transaction, |one| statement(one, context))?;

    let rows: f64 = workload.transaction.iter().map(|statement| f64::from(statement.rows.unwrap_or(1))).sum();
    let temp_rows = workload.temp_tables.as_ref().map_or(0, |temp| temp.columns * temp.count.unwrap_or(1));
    let growth = context.scenario.growth_of(workload, &context.tables);
    let grown = grown(growth, context.end("workload", workload.until).unwrap_or_default() - workload.grows_from());
    let (peak, most) = (peak_rate(workload)? * (rows + f64::from(temp_rows)), limits::RATE);
    require!(peak <= most, at "rate", "this workload peaks at {peak:.0} rows a second, and {most} is the most");
    require!(
        peak * grown <= most,
        at "rate",
        "growth takes this workload beyond {most} rows a second, which is the most; shorten the run, or lower the growth"
    );

    time("from", workload.from)?;
    time("until", workload.until)?;
    let from = workload.from.unwrap_or_default();
    require!(workload.until.is_none_or(|until| until > from), at "until", "`until` must come after the start, at {from}");
    let end = context.end("workload", workload.until)?;
    workload.recurs.into_iter().try_for_each(|given| recurrence(given, end)).at("recurs")
}

fn recurrence(Recurrence { every, length, at, .. }: Recurrence, end: SimTime) -> Check {
    positive_time("for", Some(length))?;
    time("every", Some(every))?;
    time("at", Some(at))?;
    require!(length <= every, at "for", "`for` may be at most as long as `every`");
    let (times, most) = (end.as_nanos() / every.as_nanos(), limits::OCCURRENCES);
    require!(times <= most, at "every", "this workload would recur {times} times, and {most} is the most");
    Ok(())
}

/// Checks the changes of rate and the curves, and gives the highest rate that they could lead to.
fn peak_rate(workload: &Workload) -> Result<f64, ScenarioError> {
    at_most("changes", workload.changes.len(), limits::ENTRIES)?;
    let (mut peak, mut previous) = (workload.rate, None);
    each("changes", &workload.changes, |change| {
        time("at", Some(change.at))?;
        require!(previous < Some(change.at), at "at", "each change must come after the one before it");
        (peak, previous) = (peak.max(change.rate), Some(change.at));
        within("rate", change.rate, 0.0..=limits::RATE)
    })?;
    for (key, factors) in [("daily", &workload.daily), ("weekly", &workload.weekly)] {
        at_most(key, factors.len(), limits::CURVE_PARTS)?;
        each(key, factors, |factor| {
            require!((0.0..=1e6).contains(factor), "a factor must be from 0 to 1_000_000, not {factor}");
            Ok(())
        })?;
        peak *= factors.iter().copied().reduce(f64::max).unwrap_or(1.0);
    }
    Ok(peak)
}

fn temp_tables(given: &TempTables, database: &str, context: &Context<'_>) -> Check {
    within("columns", given.columns, 1..=limits::COLUMNS as u32)?;
    within("count", given.count, 1..=limits::TEMP_TABLES)?;
    let mut catalogs = given.statements(database).map(|statement| statement.table);
    match catalogs.find(|name| context.tables.position(name).is_none()) {
        Some(name) => Err(ScenarioError::new(format_args!(
            "temporary tables churn {name}, which the scenario lacks; add that table, or remove `temp_tables`"
        ))),
        None => Ok(()),
    }
}

fn statement(statement: &Statement, context: &Context<'_>) -> Check {
    let table = context.table(&statement.table)?;
    within("rows", statement.rows, 1..=limits::STATEMENT_ROWS)?;
    match statement.operation {
        Operation::Update | Operation::Upsert => assignments(table, &statement.set, statement.shift)?,
        Operation::Replace if !statement.set.is_empty() => assignments(table, &statement.set, statement.shift)?,
        _ if !statement.set.is_empty() => out_of_place("set", "only an update has it")?,
        _ if statement.shift.is_some() => out_of_place("shift", "only an update has it")?,
        Operation::Insert if statement.pick != Pick::Uniform => out_of_place("pick", "an insert picks no row")?,
        Operation::Insert if statement.via.is_some() => out_of_place("via", "an insert finds no row")?,
        Operation::Insert if statement.seq_scan => out_of_place("seq_scan", "an insert finds no row")?,
        _ => {}
    }
    access_path(table, statement.via.as_deref(), statement.seq_scan)?;
    let is_skewed = matches!(statement.pick, Pick::Hot { .. } | Pick::Zipf(_));
    if statement.scattered && !is_skewed {
        out_of_place("scattered", "it needs a `hot` or `zipf` pick")?;
    }
    if statement.scattered_by.is_some() && !statement.scattered {
        out_of_place("scattered_by", "it needs `scattered = true`")?;
    }
    within("scattered_by", statement.scattered_by, 1..=limits::STATEMENT_ROWS)?;
    if statement.operation == Operation::Upsert {
        require!(statement.keys.is_some(), "an upsert needs `keys`, the number of keys that it picks from");
        require!(table.partitions.is_none(), at "table", "an upsert needs a table without `partitions`");
        let picks_keys = is_skewed || statement.pick == Pick::Uniform;
        require!(picks_keys, at "pick", "an upsert picks a key: write \"uniform\", a `hot` or a `zipf` pick");
        within("keys", statement.keys, 1..=limits::ROWS)?;
    } else if statement.keys.is_some() {
        out_of_place("keys", "only an upsert has it")?;
    }
    match statement.pick {
        Pick::Uniform | Pick::Oldest | Pick::Live => Ok(()),
        Pick::Newest(ids) => within("newest", ids, 1..=limits::ROWS),
        Pick::Hot { hot, share: picks } => within("hot", hot, 1e-12..=1.0).and(share("share", picks)),
        Pick::Zipf(exponent) => within("zipf", exponent, 0.01..=1000.0),
    }
    .at("pick")
}
