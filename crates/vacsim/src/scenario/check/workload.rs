//! Checks of workloads.

use super::{Check, Context, assignments, at_most, each, out_of_place, require, share, time, within};
use crate::scenario::error::Within;
use crate::scenario::{Operation, Pick, ScenarioError, Statement, Workload, limits};

pub(super) fn check(workload: &Workload, context: &Context<'_>) -> Check {
    within("rate", workload.rate, 0.0..=limits::RATE)?;
    within("clients", workload.clients, 1..=limits::CLIENTS)?;
    share("rollback", workload.rollback)?;
    within("xids", workload.xids, 0.0..=1000.0)?;
    require!(!workload.transaction.is_empty(), at "transaction", "a transaction needs at least one statement");
    at_most("transaction", workload.transaction.len(), limits::STATEMENTS)?;
    each("transaction", &workload.transaction, |one| statement(one, context))?;

    let rows: f64 = workload.transaction.iter().map(|statement| f64::from(statement.rows.unwrap_or(1))).sum();
    let (peak, most) = (peak_rate(workload)? * rows, limits::RATE);
    require!(peak <= most, at "rate", "this workload peaks at {peak:.0} rows a second, and {most} is the most");

    time("from", workload.from)?;
    time("until", workload.until)?;
    let from = workload.from.unwrap_or_default();
    require!(workload.until.is_none_or(|until| until > from), at "until", "`until` must come after the start, at {from}");
    context.end("workload", workload.until).map(drop)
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

fn statement(statement: &Statement, context: &Context<'_>) -> Check {
    let table = context.table(&statement.table)?;
    within("rows", statement.rows, 1..=limits::STATEMENT_ROWS)?;
    match statement.operation {
        Operation::Update => assignments(table, &statement.set, statement.shift)?,
        _ if !statement.set.is_empty() => out_of_place("set", "only an update has it")?,
        _ if statement.shift.is_some() => out_of_place("shift", "only an update has it")?,
        Operation::Insert if statement.pick != Pick::Uniform => out_of_place("pick", "an insert picks no row")?,
        _ => {}
    }
    match statement.pick {
        Pick::Uniform | Pick::Oldest | Pick::Live => Ok(()),
        Pick::Newest(ids) => within("newest", ids, 1..=limits::ROWS),
        Pick::Hot { hot, share: picks } => within("hot", hot, 1e-12..=1.0).and(share("share", picks)),
        Pick::Zipf(exponent) => within("zipf", exponent, 1.001..=1000.0),
    }
    .at("pick")
}
