//! Sentences and judgements that several kinds share.

use std::collections::HashSet;

use vacsim_pg::human::{duration, number, percent};

use crate::facts::{Facts, Pile, Table};
use crate::finding::{Finding, FindingKind, Severity};
use crate::limits;

impl Finding {
    /// A finding about some tables, whose symptom is about the first and has no full stop yet.
    pub(crate) fn about(kind: FindingKind, severity: Severity, symptom: &str, tables: &[&Table]) -> Self {
        let tables: Vec<_> = tables.iter().map(|table| table.label.clone()).collect();
        Self { symptom: format!("{symptom}{}", also_affected(&tables)), tables, ..Self::new(kind, severity, "") }
    }
}

/// The labels of some tables in their order, each once.
pub(crate) fn distinct_labels<'a>(tables: impl Iterator<Item = &'a Table>) -> Vec<String> {
    let mut seen = HashSet::new();
    tables.map(|table| &table.label).filter(|label| seen.insert(*label)).cloned().collect()
}

/// Ends a symptom that is about the first of the names.
pub(crate) fn also_affected(names: &[impl std::fmt::Display]) -> String {
    match names {
        [] | [_] => ".".to_owned(),
        [_, second] => format!(". Also affected: {second}."),
        [_, second, third] => format!(". Also affected: {second} and {third}."),
        [_, second, third, rest @ ..] => {
            format!(". Also affected: {second}, {third} and {} more.", number(rest.len() as f64))
        }
    }
}

/// `orders reaches 1.2M dead tuples, 40% of its rows`.
pub(crate) fn pile_of(facts: &Facts<'_>, table: &Table, pile: Pile) -> String {
    let beside = match pile.rows {
        None => String::new(),
        Some(rows) if pile.dead < 2.0 * rows => format!(", {} of its rows", percent(pile.dead / rows)),
        Some(rows) => format!(", beside {} live ones", number(rows.round())),
    };
    let verb = if table.now == Some(pile) { facts.tense("reaches", "has") } else { "reaches" };
    format!("{} {verb} {} dead tuples{beside}", table.label, number(pile.dead))
}

/// The same for its peak.
pub(crate) fn peak_of(facts: &Facts<'_>, table: &Table) -> String {
    pile_of(facts, table, table.peak.unwrap_or_default())
}

/// Critical if a table ends with runaway dead tuples that are at their peak.
pub(crate) fn severity_of_pile(tables: &[&Table]) -> Severity {
    let runs_away =
        |table: &&Table| table.now.is_some_and(|now| limits::runs_away(now) && now.dead >= 0.9 * table.dead_peak());
    if tables.iter().any(runs_away) { Severity::Critical } else { Severity::Warning }
}

/// `It is due at 5,015 dead tuples, and has 74 times as many.`
pub(crate) fn against_threshold(table: &Table) -> Option<String> {
    let (dead, line) = (table.now?.dead, table.threshold?);
    let times = tenths(dead / line.max(1.0));
    let excess = if dead >= 2.0 * line { format!(", and has {times} times as many") } else { String::new() };
    Some(format!("It is due at {} dead tuples{excess}.", number(line.round())))
}

/// What is known of a table's last autovacuum.
pub(crate) fn last_autovacuum(table: &Table) -> Option<String> {
    Some(match table.vacuums.last_ago_s? {
        f64::INFINITY => "It has had no autovacuum since its statistics were reset.".to_owned(),
        ago_s => format!("Its last autovacuum ended at least {} ago.", duration(ago_s)),
    })
}

/// When in the run something begins: `from the start`, or `after 2 h`.
pub fn onset(at_s: f64) -> String {
    if at_s < 1.0 { "from the start".to_owned() } else { format!("after {}", duration(at_s)) }
}

/// `waits up to 2 min and runs for up to 3 h`, of the table's vacuums. A wait of under a second is left out.
pub(crate) fn wait_and_length(table: &Table) -> String {
    let length = format!("runs for up to {}", duration(table.vacuums.longest_s));
    match table.vacuums.wait_s {
        Some(wait_s @ 1.0..) => format!("waits up to {} and {length}", duration(wait_s)),
        _ => length,
    }
}

/// `91% of the way to wraparound`.
pub(crate) fn of_the_way(age: f64) -> String {
    format!("{} of the way to wraparound", percent(age / limits::WRAPAROUND_AGE))
}

/// With one decimal at the most.
pub(crate) fn tenths(value: f64) -> String {
    number((value * 10.0).round() / 10.0)
}
