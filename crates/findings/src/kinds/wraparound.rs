//! XID age is well past the age that forces a vacuum.

use vacsim_change::Edits;
use vacsim_pg::Setting;
use vacsim_pg::human::{duration, number};

use crate::facts::{Facts, Refusal, Source, Table};
use crate::finding::{Figure, Finding, FindingKind};
use crate::remedy::{Remedy, together};
use crate::wording::{also_affected, of_the_way, onset, wait_and_length};
use crate::{holders, limits, queries, runbook};

const MAX_AGE: Setting = Setting::AutovacuumFreezeMaxAge;
const DEFAULT_MAX_AGE: f64 = 2e8;

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    let Some(severity) = runbook::severity(facts) else { return Vec::new() };
    let tables = facts.worst(
        |table| table.xid_age.and_then(|age| limits::severity_of_age(age, facts.setting(MAX_AGE))).is_some(),
        // Among tables that are equally old, the slowest to vacuum keeps the age up.
        |table| table.xid_age.unwrap_or(0.0) + table.vacuums.longest_s,
    );
    let (cause, lasting) = cause(facts, &tables);
    let remedy = match facts.is_run() {
        true => lasting,
        false => {
            let at_once = Remedy::new("Clear whatever holds the horizon, then vacuum the oldest tables by hand.");
            runbook::steps(facts).into_iter().fold(at_once, |all, (step, _)| all.and(step)).then(lasting)
        }
    };
    let rate = facts
        .xids
        .rate
        .filter(|rate| *rate > 0.0)
        .map(|rate| format!("The server uses {} XIDs a second.", number(rate)));
    let failsafe = facts
        .failsafes
        .first()
        .map(|first| format!("The failsafe was tripped on {first}{}", also_affected(&facts.failsafes)));
    let finding = Finding::about(FindingKind::Wraparound, severity, &symptom(facts, &tables), &tables)
        .stating(Figure::XidAge, facts.xids.age)
        .because(cause)
        .shown_by(rate.into_iter().chain(facts.xids.evidence.clone()).chain(failsafe));
    vec![finding.mended_by(facts, remedy)]
}

fn symptom(facts: &Facts<'_>, tables: &[&Table]) -> String {
    let deadline = match (facts.xids.refusal, facts.xids_left(), facts.seconds_to_stop()) {
        (Some(Refusal::Simulated { from_s, for_s }), ..) => {
            Some(format!("The server refuses writes {}, for {}", onset(from_s), duration(for_s)))
        }
        _ if facts.is_run() => None,
        (_, Some(0.0), _) => Some("The server refuses writes".to_owned()),
        (_, _, Some(seconds)) => {
            Some(format!("Writes stop in {} unless the oldest rows are frozen", duration(seconds)))
        }
        (_, left, None) => left.map(|left| format!("Writes stop after {} more XIDs", number(left))),
    };
    let age = facts.xids.age.map(|age| {
        let oldest = facts.databases.first().filter(|database| database.xid_age >= Some(age as u64));
        let place = match (oldest.and_then(|it| it.database.as_ref()), tables.first()) {
            (_, Some(table)) if table.xid_age >= Some(0.99 * age) => format!(" on {}", table.label),
            (Some(name), _) => format!(" in the database {name}"),
            _ => facts.tense(" on the catalogs", "").to_owned(),
        };
        format!("XID age {} {}{place}, {}", facts.tense("reaches", "is"), number(age), of_the_way(age))
    });
    let parts: Vec<_> = deadline.into_iter().chain(age).collect();
    match parts.is_empty() {
        true => "Vacuum has tripped the failsafe, so XID or multixact age has come near wraparound".to_owned(),
        false => parts.join(". "),
    }
}

/// Why the age is high, and what keeps it from rising again.
fn cause(facts: &Facts<'_>, tables: &[&Table]) -> (String, Remedy) {
    let (server, forced_at) = (&facts.server, facts.setting(MAX_AGE));
    if let Some(holder) = holders::pins_age(facts) {
        let remedy = Remedy::new(facts.tense("Release the horizon; the next vacuums then lower the age.", ""));
        let remedy =
            holder.step.iter().fold(remedy, |it, step| it.trying(step.without.clone()).running([queries::HOLDERS]));
        return (format!("{} Vacuum cannot freeze past it.", holders::account(facts, holder)), remedy);
    }
    if let Some(table) = tables.first().filter(|table| table.is_temporary()) {
        return (format!("{} is a temporary table, which autovacuum never freezes.", table.label), Remedy::default());
    }
    let sooner = if forced_at > DEFAULT_MAX_AGE { server.set(MAX_AGE, DEFAULT_MAX_AGE) } else { Edits::new() };
    if facts.xids.age.is_some_and(|age| age <= 1.1 * forced_at) {
        let remedy = Remedy::new("Lower autovacuum_freeze_max_age, which takes a restart.");
        let cause = format!("Nothing forces a vacuum before autovacuum_freeze_max_age = {}.", number(forced_at));
        return (cause, remedy.changing(facts, &sooner));
    }
    let Some(worst) = tables.first().filter(|table| facts.is_run() || table.vacuums.longest_s > server.naptime_s())
    else {
        let blocked = if facts.source == Source::Files { "is blocked by an old transaction or slot, " } else { "" };
        let cause = format!(
            "A vacuum is forced at an age of {}, but has not lowered it: it {blocked}is slow, fails, or waits for a worker.",
            number(forced_at)
        );
        return (cause, Remedy::new(facts.tense("Vacuum the oldest catalogs by hand.", "")));
    };
    let cause = format!(
        "A vacuum is forced at an age of {}, but {}.",
        number(server.freeze_max_age(&worst.relation)),
        wait_and_length(worst)
    );
    let waits = worst.vacuums.wait_for_worker_s > Some(worst.vacuums.longest_s / 2.0);
    let text =
        format!("Let forced vacuums {}finish sooner.", if waits || !sooner.is_empty() { "start and " } else { "" });
    let workers = if waits { server.workers(server.doubled_workers()) } else { Edits::new() };
    let mut edits = together([server.pace(tables, 10.0), workers, sooner]);
    if edits.is_empty() {
        edits = server.freeze_at(tables, forced_at / 2.0);
    }
    let emergency = "In an emergency, vacsim diagnose gives the steps to take by hand.";
    (cause, Remedy::new(text).changing(facts, &edits).then(Remedy::new(facts.tense(emergency, ""))))
}
