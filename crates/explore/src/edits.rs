//! Changed controls, and the variant that they stand for.

use serde::{Deserialize, Serialize};
use vacsim::Scenario;
use vacsim::scenario::Parameters;
use vacsim_advisor::Baseline;
use vacsim_change::{Change, Variant};

use crate::maintenance::{CONTROLS, MaintenanceControl};
use crate::names::table_handles;

/// A control and its value. A control is named as in `compare --with`, except that a table's maintenance is
/// `TABLE.NAME`, so that each table has controls of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Edit {
    pub(crate) control: String,
    pub(crate) value: String,
}

/// Why a control cannot have its value.
#[derive(Debug, Serialize)]
pub(crate) struct Refusal {
    control: String,
    message: String,
}

impl Edit {
    fn change(&self) -> Result<Change, Refusal> {
        let change = match MaintenanceControl::find(&self.control) {
            Some((table, control)) => Change::named(control.keyword, &control.written(table, &self.value)),
            None => Change::named(&self.control, &self.value),
        };
        change.map_err(|error| self.refused(error))
    }

    fn refused(&self, reason: impl ToString) -> Refusal {
        Refusal { control: self.control.clone(), message: reason.to_string() }
    }
}

/// The variant and its scenario. The edits are in the order in which they were made, so the last to do harm is blamed.
pub(crate) fn resolve(baseline: &Baseline, edits: &[Edit]) -> Result<(Variant, Scenario), Refusal> {
    edits.iter().try_for_each(|edit| edit.change().map(drop))?;
    let edits = with_schedules(edits);
    let changes = edits.iter().map(|edit| edit.change()).collect::<Result<Vec<_>, _>>()?;
    let with_first = |count: usize| baseline.changed(&Variant(changes[..count].to_vec()));
    let error = match with_first(changes.len()) {
        Ok(scenario) => return Ok((Variant(changes), scenario)),
        Err(error) => error,
    };
    let counts: Vec<_> = (1..changes.len()).collect();
    let culprit = counts.partition_point(|count| with_first(*count).is_ok());
    Err(Refusal {
        control: edits.get(culprit).map(|edit| edit.control.clone()).unwrap_or_default(),
        message: with_first(changes.len().min(culprit + 1)).err().unwrap_or(error).to_string(),
    })
}

/// Each maintenance followed by its schedule. A schedule without maintenance does nothing.
fn with_schedules(edits: &[Edit]) -> Vec<&Edit> {
    let mut ordered = Vec::new();
    for edit in edits {
        match MaintenanceControl::find(&edit.control) {
            None => ordered.push(edit),
            Some((_, control)) if control.is_schedule() => {}
            Some((table, control)) => {
                let parts = CONTROLS.iter().filter(|part| part.is_schedule() && part.group == control.group);
                let controls = parts.map(|part| format!("{table}.{}", part.name));
                ordered.push(edit);
                ordered.extend(controls.filter_map(|control| edits.iter().find(|edit| edit.control == control)));
            }
        }
    }
    ordered
}

/// The edits that make a variant as `compare --with` takes it; none if it has a part that is no plain `NAME=VALUE`.
pub(crate) fn of_variant(baseline: &Baseline, written: &str) -> Option<Vec<Edit>> {
    let edit = |change: &Change| match change {
        Change::Maintenance(_) | Change::Schedule(_) | Change::File(_) | Change::Migration(_) => None,
        _ => {
            let written = change.to_string();
            written
                .rsplit_once('=')
                .map(|(control, value)| Edit { control: control.to_owned(), value: value.to_owned() })
        }
    };
    baseline.parse(written).ok()?.0.iter().map(edit).collect()
}

/// Whether an edit changes a setting or a storage parameter, as tuning does, and not the circumstances.
pub(crate) fn is_parameter(edit: &Edit) -> bool {
    use vacsim::scenario::Assignment::{Setting, TableOption};
    matches!(edit.change(), Ok(Change::Set(Setting { .. } | TableOption { .. })))
}

/// The edits that turn the settings and storage parameters of one scenario into those of another.
pub(crate) fn between(before: &Scenario, after: &Scenario) -> Vec<Edit> {
    let mut edits = differences("", &before.settings, &after.settings);
    for (handle, (old, new)) in table_handles(before).iter().zip(before.tables.iter().zip(&after.tables)) {
        edits.extend(differences(&format!("{handle}."), &old.options, &new.options));
    }
    edits
}

fn differences(prefix: &str, old: &Parameters, new: &Parameters) -> Vec<Edit> {
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name, "default".to_owned()));
    let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
    let edits = removed.chain(changed.map(|(name, value)| (name, value.to_string())));
    edits.map(|(name, value)| Edit { control: format!("{prefix}{}", name.to_ascii_lowercase()), value }).collect()
}
