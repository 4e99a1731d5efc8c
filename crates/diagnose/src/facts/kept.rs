//! Evidence that vacuums have run over a table's dead tuples and left them.

use vacsim_findings::facts::Kept;
use vacsim_ingest::log::Limit;
use vacsim_pg::human::{counted, number};

use crate::outlook::Outlook;
use crate::state::ServerState;

pub(super) fn of(server: &ServerState<'_>, table: &Outlook<'_>) -> Option<Kept> {
    let by_counters = || {
        let evidence = vec![futile_vacuums(server, table)?];
        Some(Kept { tuples: table.dead(), evidence, ..Kept::default() })
    };
    logged(table).or_else(by_counters)
}

fn logged(table: &Outlook<'_>) -> Option<Kept> {
    let logged = table.state.logged?;
    let entries = logged.entries.as_ref()?;
    let worst = entries.held.as_ref()?;
    let (tuples, has_ended) = (worst.tuples_not_removable? as f64, entries.last.limited_by != Some(Limit::Horizon));
    let age = worst.removable_cutoff_age.filter(|_| !worst.cut_short);
    let evidence = format!(
        "{} of {} could not remove most of the dead tuples; one left {} dead but not yet removable{}.{}",
        logged.limited_by.get(&Limit::Horizon)?,
        counted(logged.runs, "logged vacuum"),
        number(tuples),
        age.map(|age| format!(", behind a horizon that was {} XIDs old", number(age as f64))).unwrap_or_default(),
        if has_ended { " The last vacuum was not held." } else { "" }
    );
    Some(Kept {
        tuples,
        is_reported: true,
        is_futile: true,
        is_passing: false,
        has_ended,
        cutoff: worst.removable_cutoff.map(|cutoff| cutoff as u32),
        evidence: vec![evidence],
    })
}

fn futile_vacuums(server: &ServerState<'_>, table: &Outlook<'_>) -> Option<String> {
    let (state, threshold) = (table.state, table.vacuum_threshold?);
    if let Some(trend) = &state.trend {
        let vacuums = trend.vacuums_above(threshold);
        let made_in_between = trend.dead_rate * trend.seconds / vacuums;
        if vacuums > 0.0 && made_in_between < table.dead() / 2.0 {
            return Some(format!("It stayed above its trigger through {}.", counted(vacuums as u64, "vacuum")));
        }
    }
    let changes = state.totals.map(|totals| totals.updates + totals.deletes);
    if let Some((changes, runs)) =
        changes.zip(state.autovacuums).filter(|(changes, runs)| *runs >= 10.0 && changes / runs < threshold / 4.0)
    {
        let each = number((changes / runs).round());
        return Some(format!(
            "It has had {}, one for every {each} rows changed, far fewer than should start one.",
            counted(runs as u64, "autovacuum")
        ));
    }
    // The changes since an ANALYZE include all those since a later vacuum.
    let analyzed_s = state.last_analyze_s.filter(|at| *at > 0.0);
    let since_vacuum = match (state.mods_since_analyze, analyzed_s.zip(state.last_vacuum_s)) {
        (Some(changes), Some((analyzed, vacuumed))) if analyzed <= vacuumed + 1.0 => changes,
        _ => {
            state.trend.as_ref()?.dead_rate
                * (server.now_s? - state.last_vacuum_s.filter(|at| server.now_s < Some(at + 120.0))?)
        }
    };
    (since_vacuum < table.dead() / 2.0)
        .then(|| format!("Only about {} rows have changed since its last vacuum.", number(since_vacuum.round())))
}
