//! Something was seen that vacsim cannot account for, or a database that matters was not seen at all.

use vacsim_pg::human;

use crate::cause::{self, Cause};
use crate::facts::{Facts, Source, Table};
use crate::finding::{Finding, FindingKind, Severity};
use crate::remedy::Remedy;
use crate::{queries, statements};

const KIND: FindingKind = FindingKind::Unexplained;
/// Tables that get a line of evidence.
const LISTED_TABLES: usize = 5;
const LISTED_STATEMENTS: usize = 20;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [overdue(facts), not_reproduced(facts), not_read(facts), not_understood(facts), open_hold(facts)]
        .into_iter()
        .flatten()
        .collect()
}

fn overdue(facts: &Facts<'_>) -> Option<Finding> {
    let finding = Finding::of_unreached(KIND, facts).filter(|_| facts.source == Source::Look)?;
    let vacuum = statements::vacuum(cause::tables(facts, Cause::Unreached)[0], facts.major());
    let remedy = Remedy::new("Give vacsim diagnose the server's log too, and vacuum the table by hand.");
    let cause = "A worker is free and nothing holds the horizon now. Its vacuums may fail or be cancelled, or a holder \
                 may come and go.";
    Some(finding.because(cause).mended_by(facts, remedy.running([vacuum])))
}

/// Another finding on the same table rests on the same scenario, so no table is passed over for having one.
fn not_reproduced(facts: &Facts<'_>) -> Option<Finding> {
    let doubt = |table: &Table| {
        facts.server.scenario.tables.get(table.relation.source)?.doubt.as_ref().filter(|_| !table.relation.is_toast)
    };
    let miss = |table: &Table| doubt(table)?.unexplained.as_deref();
    let tables = facts.worst(|table| miss(table).is_some(), |table| table.heap.map_or(0.0, |heap| heap.pages));
    let worst = tables.first()?;
    let narrowing = doubt(worst).and_then(|doubt| doubt.narrowed_by.as_deref()).map(|words| format!(": {words}"));
    let remedy = format!(
        "Correct the table's `life` and workloads in the scenario, or capture again{}.",
        narrowing.unwrap_or_default()
    );
    let line = |table: &&Table| format!("{}: {}", table.label, miss(table).unwrap_or_default());
    let symptom = format!("The scenario does not reproduce what was seen of {}", worst.label);
    Some(
        Finding::about(KIND, Severity::Notice, &symptom, &tables)
            .because(
                "The application does something that the statistics did not show, so this forecast may be far off.",
            )
            .shown_by(tables.iter().take(LISTED_TABLES).map(line))
            .mended_by(facts, Remedy::new(remedy)),
    )
}

/// A diagnosis lists such databases under what it has not seen.
fn not_read(facts: &Facts<'_>) -> Option<Finding> {
    let (first, others) = facts.server.scenario.origin.unexplained.split_first().filter(|_| facts.is_run())?;
    let remedy = Remedy::new("Capture every database, as a role that may connect to this one.");
    Some(
        Finding::new(KIND, Severity::Warning, first)
            .because("Its tables are not in the scenario, yet they share autovacuum's workers and the limit on XIDs.")
            .shown_by(others.to_vec())
            .mended_by(facts, remedy.running([queries::DATABASES])),
    )
}

/// A statement that names no table of the scenario can harm one only through code that is not seen.
fn not_understood(facts: &Facts<'_>) -> Option<Finding> {
    let mut unread: Vec<_> = facts.server.scenario.unread.iter().filter(|_| facts.is_run()).collect();
    unread.sort_by_key(|statement| statement.table.is_none());
    let severity = if unread.first()?.table.is_some() { Severity::Warning } else { Severity::Notice };
    let symptom = format!(
        "The migration has {} that may bear on vacuum and could not be simulated, such as that at {}:{}.",
        human::counted(unread.len() as u64, "statement"),
        unread[0].file,
        unread[0].line
    );
    Some(
        Finding::new(KIND, severity, symptom)
            .because("The forecast is made without them, so it may be far off.")
            .shown_by(unread.iter().take(LISTED_STATEMENTS).map(|it| format!("{}:{}: {}.", it.file, it.line, it.what)))
            .mended_by(facts, Remedy::new("Judge them by hand, or give what they do as plain SQL or as a variant.")),
    )
}

fn open_hold(facts: &Facts<'_>) -> Option<Finding> {
    let step = facts.server.scenario.steps.iter().find(|step| step.may_stay).filter(|_| facts.is_run())?;
    let cause = format!(
        "Nothing shows when it will end. This run ends it after {}, and the ranges reach to a run in which it never ends.",
        human::duration(step.length?.as_secs_f64())
    );
    let remedy = Remedy::new(
        "See whether it is still there. If it is, end it, or remove `for` and `may_stay` from its step to see the cost.",
    );
    Some(
        Finding::new(KIND, Severity::Warning, "A transaction held the horizon during the whole capture.")
            .because(cause)
            .mended_by(facts, remedy.running([queries::HOLDERS])),
    )
}
