//! Vacuums end with an error, or workers do not start.

use vacsim_pg::human::counted;

use crate::facts::Facts;
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::remedy::{MAX_STATEMENTS, Remedy};
use crate::{queries, statements};

/// What to do about an error that has one of some words. The first that fits counts.
const REMEDIES: [(&[&str], &str); 5] = [
    (&["No space left", "could not extend", "could not write"], "Free space on the device, then vacuum the table."),
    (
        &["out of memory", "memory alloc", "shared memory"],
        "Lower the memory that vacuum may use, or give the server more.",
    ),
    (&["timeout"], "Lift the timeout for the session that vacuums."),
    (&["index", "sibling", "right link"], "An index is probably damaged: check it with amcheck, and REINDEX it."),
    (
        &[
            "relfrozenxid",
            "relminmxid",
            "status of transaction",
            "invalid page",
            "could not read",
            "xmin",
            "xmax",
            "ultixact",
        ],
        "The table is probably damaged. Take a physical backup, find the rows with amcheck's verify_heapam, and restore \
         or repair them.",
    ),
];

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [errors(facts), workers(facts)].into_iter().flatten().collect()
}

fn errors(facts: &Facts<'_>) -> Option<Finding> {
    let failures = || facts.failures.iter().filter(|failure| !failure.has_recovered);
    let worst = failures().next()?;
    let tables: Vec<_> = failures().filter_map(|failure| Some(&facts.tables[failure.table?])).collect();
    let known = REMEDIES.iter().find(|(words, _)| words.iter().any(|word| worst.message.contains(word)));
    let remedy =
        Remedy::new(known.map_or("Run the vacuum by hand to see the whole error, and remove its cause.", |it| it.1))
            .running(tables.iter().take(MAX_STATEMENTS).map(|table| statements::vacuum(table, facts.major())));
    let symptom = format!(
        "{} of {} ended with an error, so it is neither cleaned nor frozen",
        counted(worst.count, "vacuum"),
        worst.table.map_or("a table", |position| &facts.tables[position].label)
    );
    let severity = if worst.count > 1 { Severity::Critical } else { Severity::Warning };
    Some(
        Finding::about(FindingKind::VacuumFailing, severity, &symptom, &tables)
            .stating(Figure::Vacuums, worst.count as f64)
            .because(format!("The error is: {}", worst.message))
            .shown_by(["While it fails, the database's XID age keeps rising towards wraparound.".to_owned()])
            .leading_to(worst.count > 1, &[FindingKind::Wraparound])
            .mended_by(facts, remedy),
    )
}

fn workers(facts: &Facts<'_>) -> Option<Finding> {
    let failure = facts.workers_not_started.as_ref()?;
    let (severity, outcome) = match failure.count {
        _ if failure.has_recovered => (Severity::Notice, "and has run since"),
        1 => (Severity::Warning, "so nothing is being vacuumed"),
        _ => (Severity::Critical, "so nothing is being vacuumed"),
    };
    let remedy = match failure.message.contains("misconfiguration") {
        true => "Turn track_counts on.",
        false => {
            "Look for an overloaded host, a limit on processes or memory, or a stuck postmaster, which a restart frees. \
             Vacuum by hand until then."
        }
    };
    let symptom = format!("Autovacuum failed to start a worker {}, {outcome}.", counted(failure.count, "time"));
    Some(
        Finding::new(FindingKind::VacuumFailing, severity, symptom)
            .because(format!("The log says: {}", failure.message))
            .mended_by(facts, Remedy::new(remedy).running([queries::WORKERS])),
    )
}
