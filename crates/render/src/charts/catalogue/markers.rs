//! The moments that explain a jump in a line: holds, rewrites, and steps that are done once.

use std::collections::HashSet;

use vacsim::Scenario;
use vacsim::scenario::{Action, Step};

use super::graph::Marker;
use super::side::Side;

/// More would hide the lines.
const MAX_MARKERS: usize = 8;

pub(super) fn of(side: &Side<'_>) -> Vec<Marker> {
    let (report, tables) = (side.report, side.tables());
    let names: HashSet<_> = tables.iter().map(|table| (&table.database, &table.table)).collect();
    let holds =
        report.holds.iter().filter(|hold| hold.kind.is_hold() && hold.first_s > 0.0).map(|hold| (hold.first_s, "hold"));
    let rewrites = report.rewrites.iter().filter(|it| !side.is_server() && names.contains(&(&it.database, &it.table)));
    let rewrites = rewrites.map(|rewrite| {
        let step = side.scenario.and_then(|scenario| scenario.steps.get(rewrite.step));
        (rewrite.start_s, step.and_then(rewrite_word).unwrap_or("rewrite"))
    });
    let sources: HashSet<_> = tables.iter().filter(|_| !side.is_server()).map(|table| table.source).collect();
    let steps = side.scenario.into_iter().flat_map(|scenario| done_once(scenario, &sources));
    let mut all: Vec<_> = holds.chain(rewrites).chain(steps).filter(|(at_s, _)| *at_s <= report.duration_s).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all.dedup();
    let marker = |together: &[(f64, &str)]| Marker {
        at_s: together[0].0,
        label: together.iter().map(|(_, word)| *word).collect::<Vec<_>>().join(", "),
    };
    all.chunk_by(|a, b| a.0 == b.0).take(MAX_MARKERS).map(marker).collect()
}

/// Those of the whole server, and those on the tables at some positions in the scenario.
fn done_once(scenario: &Scenario, sources: &HashSet<usize>) -> Vec<(f64, &'static str)> {
    let names = scenario.table_names();
    let marker = |(position, step): (usize, &Step)| {
        let is_once = step.every.is_none() || step.batch.is_some();
        let is_ours = step.table.as_ref().is_none_or(|it| names.position(it).is_some_and(|at| sources.contains(&at)));
        let word = word(step).filter(|_| is_once && is_ours)?;
        Some((scenario.earliest_start(position)?.as_secs_f64(), word))
    };
    scenario.steps.iter().enumerate().filter_map(marker).collect()
}

fn word(step: &Step) -> Option<&'static str> {
    Some(match step.action {
        Action::Insert => "insert",
        Action::Update => "update",
        Action::Delete => "delete",
        Action::Truncate => "TRUNCATE",
        Action::Vacuum if !step.full => "VACUUM",
        Action::Ddl | Action::AlterTable => "DDL",
        Action::Set => "reload",
        Action::Upgrade => "upgrade",
        _ => return None,
    })
}

fn rewrite_word(step: &Step) -> Option<&'static str> {
    Some(match step.action {
        Action::Vacuum => "VACUUM FULL",
        Action::Reindex => "REINDEX",
        Action::Repack => "repack",
        _ => return None,
    })
}
