//! New values for settings and storage parameters, and the scenario with them.

use std::collections::BTreeMap;

use vacsim::scenario::{Action, Assignment, Step};
use vacsim::{Major, Scenario, Value};
use vacsim_pg::{Definition, Setting, TableOption};

use crate::change::Change;
use crate::names::handle;
use crate::variant::Variant;

/// A server setting, or a storage parameter of the table at a position in the scenario.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Knob {
    /// `None` for a server setting.
    pub table: Option<usize>,
    /// In lower case.
    pub name: String,
}

impl Knob {
    /// Whether a key of the scenario means it.
    pub fn is_named(&self, written: &str) -> bool {
        written.trim().eq_ignore_ascii_case(&self.name)
    }

    /// Its value, if the scenario gives it one.
    pub fn written<'a>(&self, scenario: &'a Scenario) -> Option<&'a Value> {
        let parameters = self.table.map_or(&scenario.settings, |table| &scenario.tables[table].options);
        parameters.iter().find(|(name, _)| self.is_named(name)).map(|(_, value)| value)
    }

    /// Its name without `toast.`.
    pub fn bare_name(&self) -> &str {
        self.name.trim_start_matches("toast.")
    }

    /// `None` if that version lacks it.
    pub fn definition(&self, major: Major) -> Option<&'static Definition> {
        match self.table {
            Some(_) => TableOption::find(self.bare_name(), major).ok().map(|(_, definition)| definition),
            None => Setting::find(&self.name, major).ok().map(|(_, definition)| definition),
        }
    }

    /// Whether a version has it, and takes the value. `None` resets it.
    pub(crate) fn takes(&self, major: Major, value: Option<&Value>) -> bool {
        self.definition(major).is_some_and(|definition| value.is_none_or(|value| definition.parse(value).is_ok()))
    }

    /// Whether a new value waits for a restart.
    pub fn needs_restart(&self, major: Major) -> bool {
        self.definition(major).is_some_and(|definition| definition.needs_restart)
    }
}

/// New values for some knobs. `None` resets one.
pub type Edits = BTreeMap<Knob, Option<Value>>;

/// The edits as one variant of `compare`.
pub fn variant(scenario: &Scenario, edits: &Edits) -> Variant {
    let assignment = |(knob, value): (&Knob, &Option<Value>)| {
        let (name, value) = (knob.name.clone(), value.clone());
        match knob.table {
            Some(table) => Assignment::TableOption { table: handle(scenario, table), name, value },
            None => Assignment::Setting { name, value },
        }
    };
    edits.iter().map(assignment).map(Change::Set).collect()
}

/// An edit of a parent holds for its existing partitions too, unless they have an edit of their own.
pub fn with_partitions(scenario: &Scenario, edits: &Edits) -> Edits {
    let mut all = Edits::new();
    for (knob, value) in edits {
        let parent = knob.table.map(|at| &scenario.tables[at]).filter(|table| table.partitions.is_some());
        let partitions = parent.into_iter().flat_map(|parent| scenario.partitions_of(&parent.name));
        all.extend(partitions.map(|at| (Knob { table: Some(at), ..knob.clone() }, value.clone())));
    }
    all.extend(edits.clone());
    all
}

/// The scenario with the edits made.
pub fn edited(scenario: &Scenario, edits: &Edits) -> Scenario {
    let mut scenario = scenario.clone();
    for (knob, value) in &with_partitions(&scenario, edits) {
        // Among the table's options, a fillfactor would also shape the pages that the table starts with.
        if let (Some(table), Some(value), "fillfactor") = (knob.table, value, knob.name.as_str()) {
            let mut step = Step::new(Action::AlterTable);
            (step.table, step.options) = (Some(handle(&scenario, table)), [(knob.name.clone(), value.clone())].into());
            scenario.steps.push(step);
            continue;
        }
        let parameters = knob.table.map_or(&mut scenario.settings, |table| &mut scenario.tables[table].options);
        parameters.retain(|name, _| !knob.is_named(name));
        parameters.extend(value.clone().map(|value| (knob.name.clone(), value)));
    }
    scenario
}
