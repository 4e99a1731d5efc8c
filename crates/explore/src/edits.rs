//! Changed controls, and the variant that they stand for.

use serde::{Deserialize, Serialize};
use vacsim::scenario::Assignment;
use vacsim::{Major, Scenario, SimTime, Value};
use vacsim_advisor::Baseline;
use vacsim_change::{Change, Migration, Schedule, SqlFile, Variant};
use vacsim_pg::human::duration;
use vacsim_pg::{Setting, TableOption};

use crate::what_if::{Input, MIGRATION_FILE, WhatIf};

/// A control and its value. A parameter is named as in `compare --with`, and any other control as [`WhatIf`] says.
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

/// Edits that can be made.
pub(crate) struct Resolved {
    /// In their order, each with the value that it comes to.
    pub(crate) edits: Vec<Edit>,
    pub(crate) variant: Variant,
    /// The control behind each of the variant's changes.
    pub(crate) controls: Vec<String>,
    pub(crate) scenario: Scenario,
}

impl Edit {
    fn change(&self) -> Result<Change, Refusal> {
        let Some((table, what_if)) = WhatIf::find(&self.control) else {
            return Change::named(&self.control, &self.value).map_err(|error| self.refused(error));
        };
        if what_if.input == Input::Sql {
            let files = [SqlFile { name: MIGRATION_FILE.to_owned(), sql: self.value.clone() }];
            return Ok(Change::Migration(Migration { path: MIGRATION_FILE.to_owned(), files: Some(files.into()) }));
        }
        let (name, value) = what_if.written(table, &self.value);
        Change::named(&name, &value).map_err(|error| self.refused(what_if.hint.map_or(error.to_string(), Into::into)))
    }

    /// With a bare number's unit, and with a parameter's value rounded as PostgreSQL keeps it and the scripts write it.
    fn as_meant(&self) -> Self {
        let value = match (WhatIf::find(&self.control), self.change()) {
            (Some((_, what_if)), _) => {
                self.value.parse::<f64>().ok().map(|_| format!("{}{}", self.value, what_if.unit))
            }
            (_, Ok(Change::Set(Assignment::Setting { name, value: Some(value) }))) => usual(false, &name, &value),
            (_, Ok(Change::Set(Assignment::TableOption { name, value: Some(value), .. }))) => {
                usual(true, &name, &value)
            }
            _ => None,
        };
        Self { control: self.control.clone(), value: value.unwrap_or_else(|| self.value.clone()) }
    }

    /// A place in the scenario, such as `step[3].every`, means nothing beside a control.
    fn refused(&self, reason: impl ToString) -> Refusal {
        let reason = reason.to_string();
        let is_place =
            |start: &str| start.contains(['[', '.']) && !start.contains(' ') && !start.starts_with(MIGRATION_FILE);
        let message = reason.split_once(": ").filter(|(start, _)| is_place(start)).map_or(&*reason, |(_, rest)| rest);
        Refusal { control: self.control.clone(), message: message.to_owned() }
    }
}

/// The value of a setting or of a table's parameter as `SHOW` would write it, if any version takes it.
pub(crate) fn usual(is_of_table: bool, name: &str, value: &Value) -> Option<String> {
    Major::all().find_map(|major| {
        let definition = match is_of_table {
            true => TableOption::find(name.trim_start_matches("toast."), major).ok()?.1,
            false => Setting::find(name, major).ok()?.1,
        };
        Some(definition.show(definition.parse(value).ok()?).to_string())
    })
}

/// The edits are in the order in which they were made, so the last to do harm is blamed.
pub(crate) fn resolve(baseline: &Baseline, edits: &[Edit]) -> Result<Resolved, Refusal> {
    let edits: Vec<_> = edits.iter().map(Edit::as_meant).collect();
    edits.iter().try_for_each(|edit| check_alone(baseline.scenario(), edit))?;
    let ordered = in_order(&edits);
    let changes = ordered.iter().map(|edit| edit.change()).collect::<Result<Vec<_>, _>>()?;
    let with_first = |count: usize| baseline.changed(&Variant(changes[..count].to_vec()));
    match with_first(changes.len()) {
        Ok(scenario) => {
            let controls = ordered.iter().map(|edit| edit.control.clone()).collect();
            Ok(Resolved { edits, variant: Variant(changes), controls, scenario })
        }
        Err(error) => {
            let counts: Vec<_> = (1..changes.len()).collect();
            let culprit = counts.partition_point(|count| with_first(*count).is_ok());
            let edit = ordered.get(culprit).expect("the scenario is valid without a change");
            Err(edit.refused(with_first(culprit + 1).err().unwrap_or(error)))
        }
    }
}

fn check_alone(scenario: &Scenario, edit: &Edit) -> Result<(), Refusal> {
    let (Change::Schedule(Schedule::At(when)), Some(end)) = (edit.change()?, scenario.duration) else { return Ok(()) };
    if scenario.calendar().time_of(when, SimTime::ZERO).map_err(|error| edit.refused(error))? < end {
        return Ok(());
    }
    let length = duration(end.as_secs_f64());
    Err(edit.refused(format_args!("the run ends after {length}; give an earlier time, or start with a longer --for")))
}

/// First what the others depend on, and each edit followed by its schedule. A schedule alone does nothing.
fn in_order(edits: &[Edit]) -> Vec<&Edit> {
    let is_schedule = |edit: &&Edit| WhatIf::find(&edit.control).is_some_and(|(_, it)| !it.follows.is_empty());
    let mut leading: Vec<_> = edits.iter().filter(|edit| !is_schedule(edit)).collect();
    leading.sort_by_key(|edit| (edit.control != "without", edit.control != "postgres"));
    leading.into_iter().flat_map(|edit| with_schedule(edit, edits)).collect()
}

fn with_schedule<'a>(edit: &'a Edit, edits: &'a [Edit]) -> Vec<&'a Edit> {
    let mut ordered = vec![edit];
    if let Some((table, leader)) = WhatIf::find(&edit.control) {
        let parts = WhatIf::all(table).iter().filter(|part| part.follows.contains(&leader.name));
        let parts = parts.filter_map(|part| edits.iter().find(|edit| edit.control == part.control(table)));
        ordered.extend(parts.flat_map(|part| with_schedule(part, edits)));
    }
    ordered
}
