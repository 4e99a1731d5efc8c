//! What can be taken away: scripts, the command that repeats a result, and a report.

use serde::Serialize;
use vacsim_advisor::Comparison;
use vacsim_change::{Change, Scripts, Target, shell_quote};
use vacsim_render::Detail;
use vacsim_render::pages::{self, Forecast};

use crate::input::Input;
use crate::shown::Shown;
use crate::what_if::MIGRATION_FILE;

#[derive(Serialize)]
pub(crate) struct Export {
    scripts: Vec<Script>,
    /// The changes that no script makes, a sentence each.
    left_out: Vec<String>,
    cautions: Vec<String>,
    command: String,
    /// The files that it reads, and that must be saved first.
    files: Vec<File>,
}

#[derive(Serialize)]
struct Script {
    title: &'static str,
    text: String,
}

#[derive(Serialize)]
struct File {
    name: String,
    path: String,
}

pub(crate) fn export(input: &Input, shown: &Shown, target: Target) -> Export {
    let all = Scripts::of_variant(shown.before.scenario(), shown.after.scenario(), &shown.variant, target);
    let scripts = [
        ("The server's settings", all.settings),
        ("Run this in psql", all.sql),
        ("To take the settings back", all.settings_undo),
        ("To take it back, in psql", all.undo),
    ];
    let scripts = scripts.into_iter().filter(|(_, text)| text.lines().any(|line| !line.starts_with("--")));
    let command = match shown.is_changed() {
        true => format!("vacsim compare {} --with {}", input.arguments, shell_quote(&shown.variant.to_string())),
        false => format!("vacsim run {}", input.arguments),
    };
    let scenario = input.unsaved_file.clone().map(|name| File { name, path: "scenario.toml".to_owned() });
    let migration = migration(shown)
        .map(|_| File { name: MIGRATION_FILE.to_owned(), path: format!("results/{}/{MIGRATION_FILE}", shown.id) });
    Export {
        scripts: scripts.map(|(title, text)| Script { title, text }).collect(),
        left_out: all.left_out,
        cautions: all.deployment,
        command,
        files: scenario.into_iter().chain(migration).collect(),
    }
}

/// The SQL that was pasted.
pub(crate) fn migration(shown: &Shown) -> Option<&str> {
    shown.variant.0.iter().find_map(|change| match change {
        Change::Migration(migration) => Some(migration.files.as_ref()?.first()?.sql.as_str()),
        _ => None,
    })
}

pub(crate) fn report(input: &Input, shown: &Shown, _target: Target) -> String {
    let (scenario, outcome) = (shown.after.scenario(), shown.after.outcome());
    if !shown.is_changed() {
        return pages::run(Forecast::new(scenario, &outcome.report, &outcome.findings, &input.arguments), Detail::Page)
            .html()
            .html;
    }
    pages::compare(&Comparison::between(&shown.before, &shown.after), &input.arguments, Detail::Page).html().html
}
