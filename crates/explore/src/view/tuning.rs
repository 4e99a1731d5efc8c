//! Tuning's advice as controls, and in words.

use serde::Serialize;
use vacsim_advisor::{Advice, Finding, Severity, Tuning};
use vacsim_pg::human::counted;

use crate::edits::Edit;

/// It holds for the controls as tuning leaves them, and goes at the next change.
#[derive(Serialize)]
pub(crate) struct Verdict {
    /// None if the goals are met and nothing is found.
    severity: Option<Severity>,
    title: String,
    /// What stands in the way, why a finding remains, and the reason for each change.
    sentences: Vec<String>,
}

pub(crate) fn advised_edits(tuning: &Tuning) -> Vec<Edit> {
    let edit = |advice: &Advice| {
        let control = match (&advice.table, advice.name.as_str()) {
            // Tuning tests it as ALTER TABLE makes it.
            (Some(table), "fillfactor") => format!("{table}.alter_fillfactor"),
            (Some(table), name) => format!("{table}.{name}"),
            (None, name) => name.to_owned(),
        };
        Edit { control, value: advice.to.clone() }
    };
    tuning.changes.iter().map(edit).collect()
}

pub(crate) fn verdict(tuning: &Tuning) -> Verdict {
    let left = tuning.comparison.variants.last().map_or(&[][..], |after| &after.findings);
    let changes = counted(tuning.changes.len() as u64, "change");
    let outcome = match (tuning.met, tuning.changes.is_empty()) {
        (true, true) => "Every goal is met with the controls as they are".to_owned(),
        (true, false) => format!("Every goal is met with {changes}"),
        (false, true) if tuning.no_setting_helps => "The goals are not met, and no setting helps".to_owned(),
        (false, true) => "The goals are not met, and no safe change was found within the budget".to_owned(),
        (false, false) => format!("Not every goal is met, even with {changes}"),
    };
    let left = if tuning.met { left } else { &[] };
    let but = match left.len() {
        0 => String::new(),
        1 => ", but a finding remains".to_owned(),
        count => format!(", but {count} findings remain"),
    };
    let reasons = tuning.changes.iter().map(|change| {
        let table = change.table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
        format!("{}{table} goes from {} to {}. {}", change.name, change.from, change.to, change.reason)
    });
    let remaining = left.iter().map(|finding| why_it_remains(tuning, finding));
    Verdict {
        severity: if tuning.met { left.iter().map(|it| it.severity).max() } else { Some(Severity::Warning) },
        title: format!("{outcome}{but}."),
        sentences: tuning.binds.iter().cloned().chain(remaining).chain(reasons).collect(),
    }
}

fn why_it_remains(tuning: &Tuning, finding: &Finding) -> String {
    let mut known = tuning.still_found.iter().zip(&tuning.still_found_why);
    let why = known.find(|(kind, _)| **kind == finding.kind).map_or("It is within the goals.", |(_, why)| why);
    format!("{} remains. {why}", finding.kind.title())
}
