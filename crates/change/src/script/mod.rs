//! Changes in the forms that people deploy, each with the script that takes it back.

mod cautions;
mod entry;
mod sql;
mod target;

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::Scenario;

use crate::edits::{Edits, Knob, with_partitions};
use entry::Entry;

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
    /// The same with the values from before.
    pub settings_undo: String,
    /// What to know before deploying them, a sentence each.
    pub deployment: Vec<String>,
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
                if is_known && knob.written(before) != value {
                    edits.insert(knob, value.cloned());
                }
            }
        }
        Self::of(before, &edits, &BTreeMap::new(), target)
    }

    /// The scripts for some edits, each with its reason as a comment.
    pub fn of(scenario: &Scenario, edits: &Edits, reasons: &BTreeMap<Knob, String>, target: Target) -> Self {
        let reason = |knob| reasons.get(knob).map_or("", String::as_str);
        let new =
            edits.iter().map(|(knob, value)| Entry { scenario, knob, value: value.as_ref(), reason: reason(knob) });
        // Taking back a parent's change would also wipe what its partitions had before.
        let reached = with_partitions(scenario, edits);
        let old = reached.keys().filter(|knob| edits.contains_key(knob) || knob.written(scenario).is_some());
        let old = old.map(|knob| Entry { scenario, knob, value: knob.written(scenario), reason: "" });
        let ([sql, settings], [undo, settings_undo]) = (texts(scenario, new, target), texts(scenario, old, target));
        Self { target, sql, undo, settings, settings_undo, deployment: cautions::of(scenario, edits, target) }
    }
}

/// The psql script, and the settings in the target's form.
fn texts<'a>(scenario: &Scenario, entries: impl Iterator<Item = Entry<'a>>, target: Target) -> [String; 2] {
    let (settings, options): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.knob.table.is_none());
    let sql = if target == Target::Psql {
        sql::script(scenario, &settings, &options)
    } else {
        // Whoever gets only this file must see that it is not the whole change.
        let elsewhere =
            |entry: &Entry<'_>| format!("-- Set first, in {target} form: {} = {}", entry.knob.name, entry.with_unit());
        settings.iter().map(elsewhere).chain(sql::script(scenario, &[], &options)).collect()
    };
    [sql, target.lines(&settings)].map(|lines| lines.into_iter().map(|line| line + "\n").collect())
}

/// The bare statements that make the edits, for a session in the right database.
pub fn statements(scenario: &Scenario, edits: &Edits) -> Vec<String> {
    let entries = edits.iter().map(|(knob, value)| Entry { scenario, knob, value: value.as_ref(), reason: "" });
    let reload = edits.keys().any(|knob| knob.table.is_none()).then(|| "SELECT pg_reload_conf();".to_owned());
    entries.map(|entry| sql::statement(&entry)).chain(reload).collect()
}
