//! Sentences and judgements that several kinds share.

use std::collections::HashSet;

use vacsim_pg::human::{duration, number, percent};

use crate::cause::{self, Cause};
use crate::facts::{Facts, Pile, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::limits;

impl Finding {
    /// A finding about some tables, whose symptom is about the first and has no full stop yet.
    pub(crate) fn about(kind: FindingKind, severity: Severity, symptom: &str, tables: &[&Table]) -> Self {
        let labels: Vec<_> = tables.iter().map(|table| &table.label).collect();
        Self::new(kind, severity, format!("{symptom}{}", also_affected(&labels))).on(tables.iter().copied())
    }

    /// With its tables in their order, each once.
    pub(crate) fn on<'a>(self, tables: impl IntoIterator<Item = &'a Table>) -> Self {
        let mut seen = HashSet::new();
        let tables = tables.into_iter().filter(|table| seen.insert(&table.label));
        let (tables, relations) = tables.map(|table| (table.label.clone(), table.full_name.clone())).unzip();
        Self { tables, relations, ..self }
    }

    /// A finding about a pile of the first table: `orders reaches 1.2M dead tuples, 40% of its rows`, and the `ending`.
    pub(crate) fn of_pile(kind: FindingKind, facts: &Facts<'_>, tables: &[&Table], pile: Pile, ending: &str) -> Self {
        let beside = match pile.rows {
            None => String::new(),
            Some(rows) if pile.dead < 2.0 * rows => format!(", {} of its rows", percent(pile.dead / rows)),
            Some(rows) => format!(", beside {} live ones", number(rows.round())),
        };
        let verb = if tables[0].now == Some(pile) { facts.tense("reaches", "has") } else { "reaches" };
        let symptom = format!("{} {verb} {} dead tuples{beside}{ending}", tables[0].label, number(pile.dead));
        Self::about(kind, severity_of_pile(tables), &symptom, tables)
            .stating(Figure::DeadTuples, pile.dead)
            .stating(Figure::LiveTuples, pile.rows)
            .stating(Figure::VacuumThreshold, last_threshold(tables[0]))
    }

    /// The same for its peak.
    pub(crate) fn of_peak(kind: FindingKind, facts: &Facts<'_>, tables: &[&Table], ending: &str) -> Self {
        Self::of_pile(kind, facts, tables, tables[0].peak.unwrap_or_default(), ending)
    }

    /// The tables that are long overdue with nothing to show why, as a finding of the kind that is suspected.
    pub(crate) fn of_unreached(kind: FindingKind, facts: &Facts<'_>) -> Option<Self> {
        let tables = cause::tables(facts, Cause::Unreached);
        let evidence = against_threshold(tables.first()?).into_iter().chain(last_autovacuum(tables[0]));
        Some(Self::of_peak(kind, facts, &tables, ", and no vacuum has cleared them").shown_by(evidence))
    }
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

/// Critical if a table ends with runaway dead tuples that are at their peak.
pub(crate) fn severity_of_pile(tables: &[&Table]) -> Severity {
    let runs_away =
        |table: &&Table| table.now.is_some_and(|now| limits::runs_away(now) && now.dead >= 0.9 * table.dead_peak());
    if tables.iter().any(runs_away) { Severity::Critical } else { Severity::Warning }
}

fn last_threshold(table: &Table) -> Option<f64> {
    table.now.and_then(|now| now.threshold).or(table.threshold).map(f64::round)
}

/// `5,015 dead tuples`, above which a table is due. Where that moves in a run, every sentence gives the last figure.
pub(crate) fn trigger(table: &Table) -> String {
    let [last, mean] = [last_threshold(table), table.threshold].map(|line| line.unwrap_or(0.0));
    let when = if (last - mean).abs() > 0.02 * last + 1.0 { " at the end of the run" } else { "" };
    format!("{} dead tuples{when}", number(last))
}

/// `It is due at 5,015 dead tuples, and has 74 times as many.`
pub(crate) fn against_threshold(table: &Table) -> Option<String> {
    let times = table.now?.dead / last_threshold(table)?.max(1.0);
    let excess = format!(", and has {} times as many", number((times * 10.0).round() / 10.0));
    Some(format!("It is due at {}{}.", trigger(table), if times >= 2.0 { &excess } else { "" }))
}

/// `It is being vacuumed for 29% of the time.`
pub(crate) fn duty(table: &Table) -> Option<String> {
    Some(format!("It is being vacuumed for {} of the time.", percent(table.vacuums.busy_share?.min(1.0))))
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
