//! Changes in the forms that people deploy, each with the script that takes it back.
//!
//! An undo restores what was there. The scripts for a provider save the values first. A psql script cannot save
//! anything, so its undo has the scenario's values, and the script stops if the server has others.

mod cautions;
mod cron;
mod forms;
mod guard;
mod heading;
mod left_out;
mod options;
mod psql;
mod settings;
mod target;
mod value;

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::{Scenario, Value};
use vacsim_pg::Setting;

use crate::change::Change;
use crate::edits::{Edits, Knob};
use crate::maintenance::{Maintenance, Task};
use crate::variant::Variant;
use options::OptionChange;
use settings::SettingChange;

pub use cron::{CronLines, ScheduledFreeze};
pub use target::Target;

/// What makes some changes on a real server, and what takes them back. A script with nothing to do is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scripts {
    /// Where the server's settings are made.
    pub target: Target,
    /// The psql script: the storage parameters, and for [`Target::Psql`] the settings too.
    pub sql: String,
    /// The psql script that takes that back.
    pub undo: String,
    /// The settings in the form of any other target.
    pub settings: String,
    /// What takes those back.
    pub settings_undo: String,
    /// What to know before deploying them, a sentence each.
    pub deployment: Vec<String>,
    /// The changes of a variant that no script makes, a sentence each.
    pub left_out: Vec<String>,
}

/// Why some edits are made, for the comments of their scripts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Purpose {
    /// What they aim at, a phrase each.
    pub goals: Vec<String>,
    /// What each is for.
    pub reasons: BTreeMap<Knob, String>,
}

/// Which of a pair of scripts is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    Apply,
    Undo,
}

/// Some edits as a real server gets them.
struct Deployment<'a> {
    scenario: &'a Scenario,
    target: Target,
    settings: Vec<SettingChange<'a>>,
    options: Vec<OptionChange<'a>>,
}

impl<'a> Deployment<'a> {
    fn new(scenario: &'a Scenario, edits: &'a Edits, purpose: &'a Purpose, target: Target) -> Self {
        let settings = SettingChange::all(scenario, edits, purpose, target);
        Self { scenario, target, settings, options: OptionChange::all(scenario, edits, purpose) }
    }
}

impl Scripts {
    /// The scripts that give a server the settings and storage parameters of `after` in the place of those of `before`.
    /// Both must be valid. Tables are matched by name, and what the version of `before` lacks is left out.
    pub fn between(before: &Scenario, after: &Scenario, target: Target) -> Self {
        Self::of(before, &differences(before, after), &Purpose::default(), target)
    }

    /// The same where a variant leads from `before` to `after`. Each of its changes is made, or named as left out.
    pub fn of_variant(before: &Scenario, after: &Scenario, variant: &Variant, target: Target) -> Self {
        let mut edits = differences(before, after);
        // Another version also writes out the defaults that the server keeps, which are no changes.
        edits.retain(|knob, _| knob.table.is_some() || variant.0.iter().any(|change| change.may_set(knob)));
        for change in &variant.0 {
            if let Change::Maintenance(Maintenance { table, task: Task::Fillfactor(percent) }) = change
                && let Some(position) = before.table_position(table)
            {
                let knob = Knob { table: Some(position), name: "fillfactor".to_owned() };
                edits.insert(knob, Some(Value::Int(i64::from(*percent))));
            }
        }
        Self::written(before, &edits, &Purpose::default(), target, left_out::of(before, variant))
    }

    /// The scripts for some edits of a scenario.
    pub fn of(scenario: &Scenario, edits: &Edits, purpose: &Purpose, target: Target) -> Self {
        Self::written(scenario, edits, purpose, target, Vec::new())
    }

    fn written(scenario: &Scenario, edits: &Edits, purpose: &Purpose, target: Target, left_out: Vec<String>) -> Self {
        let deployment = Deployment::new(scenario, edits, purpose, target);
        let [[sql, settings], [undo, settings_undo]] = [Direction::Apply, Direction::Undo].map(|direction| {
            let mut heading = heading::of(scenario, &purpose.goals, direction);
            heading.extend(left_out.iter().filter(|_| direction == Direction::Apply).cloned());
            [psql::script(&deployment, &heading, direction), forms::script(&deployment, &heading, direction)]
                .map(|lines| lines.into_iter().map(|line| line + "\n").collect())
        });
        Self { target, sql, undo, settings, settings_undo, deployment: cautions::of(&deployment, edits), left_out }
    }
}

/// The settings and storage parameters that differ, as far as a script can change them under the version of `before`.
fn differences(before: &Scenario, after: &Scenario) -> Edits {
    let names = after.table_names();
    let tables = before.tables.iter().enumerate().filter_map(|(position, table)| {
        let other = names.position(&format!("{}.{}", table.database(), table.qualified_name()))?;
        Some((Some(position), Some(other), &table.options, &after.tables[other].options))
    });
    let mut edits = Edits::new();
    for (table, other, old, new) in tables.chain([(None, None, &before.settings, &after.settings)]) {
        for name in old.keys().chain(new.keys()).map(|name| name.trim().to_ascii_lowercase()) {
            let value = Knob { table: other, name: name.clone() }.written(after);
            let knob = Knob { table, name };
            // Only initdb and pg_checksums change the checksums.
            let can_change = knob.takes(before.postgres, value) && !knob.is_named(Setting::DataChecksums.name());
            if can_change && knob.written(before) != value {
                edits.insert(knob, value.cloned());
            }
        }
    }
    edits
}

/// The bare statements that make the edits, for a psql session in the right database.
///
/// Where [`Target::of`] the scenario takes no ALTER SYSTEM, a setting becomes a comment that says where to make it.
pub fn statements(scenario: &Scenario, edits: &Edits) -> Vec<String> {
    psql::statements(&Deployment::new(scenario, edits, &Purpose::default(), Target::of(scenario)))
}
