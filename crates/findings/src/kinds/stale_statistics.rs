//! Counters were lost, or a table was never analyzed. Neither mends itself before many more rows change.

use vacsim_pg::human::number;

use crate::facts::{Facts, Stale, Table};
use crate::finding::{Finding, FindingKind, Severity};
use crate::remedy::{MAX_STATEMENTS, Remedy};
use crate::statements;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let is_lost = |table: &Table| matches!(table.stale, Some(Stale::Lost { .. }));
    let lost = facts.worst(is_lost, Table::rows);
    let unanalyzed = facts.worst(|table| table.stale == Some(Stale::NeverAnalyzed), Table::rows);
    [lost, unanalyzed].iter().filter_map(|tables| describe(facts, tables)).collect()
}

fn describe(facts: &Facts<'_>, tables: &[&Table]) -> Option<Finding> {
    let worst = tables.first()?;
    let (symptom, cause, remedy) = match worst.stale? {
        Stale::Lost { counted_rows } => (
            format!("The counters of {} were reset, so its true dead tuples are unknown to autovacuum", worst.label),
            format!(
                "It has {} rows, and n_live_tup counts {}. A crash, a failover, pg_upgrade and pg_stat_reset() start \
                 the counters from 0.",
                number(worst.rows()),
                number(counted_rows)
            ),
            "Analyze it, which counts its dead tuples anew. vacuumdb --analyze-only does that for a whole database.",
        ),
        Stale::NeverAnalyzed => (
            format!("{} has never been analyzed, so plans for it rest on guesses", worst.label),
            "Autovacuum analyzes a table only after many of its rows change, and a partitioned table never.".to_owned(),
            "Analyze it. For a partitioned table, do that on a schedule.",
        ),
    };
    let analyze = tables.iter().take(MAX_STATEMENTS).map(|table| statements::analyze(&table.name));
    let finding = Finding::about(FindingKind::StaleStatistics, Severity::Notice, &symptom, tables).because(cause);
    Some(finding.mended_by(facts, Remedy::new(remedy).running(analyze)))
}
