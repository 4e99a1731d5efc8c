//! The changes as scripts to copy, and tuning's advice in words.

use serde::Serialize;
use vacsim_advisor::{Evaluation, Tuning};
use vacsim_change::{Scripts, Target};

/// What deploys the changed settings.
#[derive(Serialize)]
pub(crate) struct Script {
    parts: Vec<Part>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Part {
    title: &'static str,
    text: String,
}

pub(crate) fn script(baseline: &Evaluation, variant: &Evaluation, target: Target) -> Script {
    let scripts = Scripts::between(baseline.scenario(), variant.scenario(), target);
    let parts = [
        ("The server's settings", scripts.settings),
        ("Run this in psql", scripts.sql),
        ("To take the settings back", scripts.settings_undo),
        ("To take it back, in psql", scripts.undo),
    ];
    let does_something = |text: &str| text.lines().any(|line| !line.starts_with("--"));
    let parts = parts.into_iter().filter(|(_, text)| does_something(text)).map(|(title, text)| Part { title, text });
    Script { parts: parts.collect(), notes: scripts.deployment }
}

/// The verdict, then what stands in the way, then the reason for each change.
pub(crate) fn advice(tuning: &Tuning) -> Vec<String> {
    let verdict = match (tuning.met, tuning.changes.is_empty()) {
        (true, true) => "Every goal is met with the settings as they are.",
        (true, false) => "These changes meet every goal.",
        (false, true) if tuning.no_setting_helps => "The goals are not met, and no setting helps.",
        (false, true) => "The goals are not met, and no safe change was found within the budget.",
        (false, false) => "These changes help, but do not meet every goal.",
    };
    let reasons = tuning.changes.iter().filter(|change| !change.reason.is_empty()).map(|change| {
        let table = change.table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default();
        format!("{}{table}: {}", change.name, change.reason)
    });
    [verdict.to_owned()].into_iter().chain(tuning.binds.iter().cloned()).chain(reasons).collect()
}
