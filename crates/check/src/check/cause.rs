//! Every input that the log shows to be wrong: first those of the whole server, then those of each table.

use std::collections::HashSet;

use vacsim::{Report, Scenario};
use vacsim_ingest::log::Limit;
use vacsim_pg::Settings;
use vacsim_pg::human::{count, counted, number};

use super::gap::Gap;
use super::pair::{Pair, Trace};
use super::result::{Cause, TableCheck};
use super::view::View;

/// `foreign` is a table of a log that has none of the scenario's. Each input is named once.
pub(super) fn of(
    scenario: &Scenario,
    report: &Report,
    trace: &Trace,
    foreign: Option<&String>,
    tables: &[(TableCheck, &Pair, &View)],
) -> Vec<Cause> {
    let mut causes = Vec::new();
    if let Some(example) = foreign {
        let text = format!("The log vacuums none of the scenario's tables; it has {example}, for one.");
        causes.push(Cause::new("table.name", text));
    } else if trace.summary.read == 0 {
        let text = "The log has no vacuum at all. The server logs none up to 14, and from 15 only those of 10 minutes or \
                    more, unless this is set lower.";
        causes.push(Cause::new("log_autovacuum_min_duration", text));
    }
    let (has_vacuums_in_common, version) = (causes.is_empty(), version(scenario, trace));
    let is_same_version = version.is_none();
    causes.extend(version.into_iter().chain(missing_holder(report, trace)));
    let settings = scenario.resolved_settings().unwrap_or_else(|_| Settings::new(scenario.postgres));
    for (table, pair, view) in
        tables.iter().filter(|(table, ..)| has_vacuums_in_common && table.gaps().next().is_some())
    {
        causes.extend(Gap::new(scenario, &settings, table, pair, view).causes(is_same_version));
    }
    causes.extend(missing_locks(report, trace));
    let mut named = HashSet::new();
    causes.retain(|cause| named.insert(cause.input));
    causes
}

fn version(scenario: &Scenario, trace: &Trace) -> Option<Cause> {
    let versions = trace.versions.as_ref().filter(|versions| !versions.contains(&scenario.postgres.number()))?;
    let (first, last) = (*versions.start(), *versions.end());
    let range = if first == last { last.to_string() } else { format!("{first} to {last}") };
    let cause =
        Cause::new("postgres", format!("The log's entries are those of version {range}, not {}.", scenario.postgres));
    Some(if last >= 13 { cause.trying("--postgres", last.to_string()) } else { cause })
}

/// The log shows this by itself, in any version and even for a table that the run never vacuums.
fn missing_holder(report: &Report, trace: &Trace) -> Option<Cause> {
    if !report.holds.is_empty() {
        return None;
    }
    let held = trace.summary.tables.iter().filter_map(|table| Some((table, *table.limited_by.get(&Limit::Horizon)?)));
    // Any transaction holds the horizon for a moment, which a single vacuum among many may meet.
    let held =
        held.filter(|(table, vacuums)| 4 * vacuums >= table.runs).max_by_key(|(table, _)| table.not_removable_peak);
    let evidence = match (held, trace.summary.horizon_warnings) {
        (Some((table, vacuums)), _) => format!(
            "The horizon was held in {} of {}, and kept up to {} dead tuples.",
            count(vacuums),
            counted(table.runs, "logged vacuum"),
            number(table.not_removable_peak as f64)
        ),
        (None, 0) => return None,
        (None, warnings) => {
            format!("The log has {} that the horizon is far in the past.", counted(warnings, "warning"))
        }
    };
    let cause = Cause::new("hold_snapshot", format!("{evidence} The scenario has no holder; add a step for it."));
    Some(held.iter().fold(cause, |cause, (table, _)| cause.seen_on(table.database.as_deref(), &table.table)))
}

fn missing_locks(report: &Report, trace: &Trace) -> Option<Cause> {
    let is_predicted = report.tables.iter().any(|table| table.totals.cancelled > 0);
    let worst = trace
        .summary
        .tables
        .iter()
        .max_by_key(|table| table.cancelled)
        .filter(|it| it.cancelled > 0 && !is_predicted)?;
    let text = format!(
        "Lock requests cancelled {} in the log, and none in the prediction. Add the command that takes the lock as a step.",
        counted(worst.cancelled, "autovacuum")
    );
    Some(Cause::new("ddl", text).seen_on(worst.database.as_deref(), &worst.table))
}
