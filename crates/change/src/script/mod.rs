//! Changes in the forms that people deploy, each with the script that takes it back.
//!
//! An undo restores what was there. The scripts for a provider save the values first. A psql script cannot save
//! anything, so its undo has the scenario's values, and the script stops if the server has others.

mod cautions;
mod cron;
mod forms;
mod guard;
mod heading;
mod options;
mod psql;
mod settings;
mod target;
mod value;

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::Scenario;
use vacsim_pg::Setting;

use crate::edits::{Edits, Knob};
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
                let is_known =
                    knob.definition(before.postgres).is_some_and(|it| value.is_none_or(|v| it.parse(v).is_ok()));
                // Only initdb and pg_checksums change the checksums.
                if is_known && knob.written(before) != value && !knob.is_named(Setting::DataChecksums.name()) {
                    edits.insert(knob, value.cloned());
                }
            }
        }
        Self::of(before, &edits, &Purpose::default(), target)
    }

    /// The scripts for some edits of a scenario.
    pub fn of(scenario: &Scenario, edits: &Edits, purpose: &Purpose, target: Target) -> Self {
        let deployment = Deployment::new(scenario, edits, purpose, target);
        let [[sql, settings], [undo, settings_undo]] = [Direction::Apply, Direction::Undo].map(|direction| {
            let heading = heading::of(scenario, &purpose.goals, direction);
            [psql::script(&deployment, &heading, direction), forms::script(&deployment, &heading, direction)]
                .map(|lines| lines.into_iter().map(|line| line + "\n").collect())
        });
        Self { target, sql, undo, settings, settings_undo, deployment: cautions::of(&deployment, edits) }
    }
}

/// The bare statements that make the edits, for a psql session in the right database.
///
/// Where [`Target::of`] the scenario takes no ALTER SYSTEM, a setting becomes a comment that says where to make it.
pub fn statements(scenario: &Scenario, edits: &Edits) -> Vec<String> {
    psql::statements(&Deployment::new(scenario, edits, &Purpose::default(), Target::of(scenario)))
}
