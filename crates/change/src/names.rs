//! Naming a table of a scenario.

use vacsim::Scenario;
use vacsim_pg::hint;

use crate::error::ChangeError;

/// A name that means this table and no other.
pub fn handle(scenario: &Scenario, position: usize) -> String {
    let table = &scenario.tables[position];
    let is_shared = scenario.tables.iter().filter(|other| other.name == table.name).count() > 1;
    if is_shared { format!("{}.{}", table.database(), table.qualified_name()) } else { table.name.clone() }
}

/// The position of the table that a change names.
pub(crate) fn position_of(scenario: &Scenario, name: &str) -> Result<usize, ChangeError> {
    scenario
        .table_position(name)
        .ok_or_else(|| unknown("table", name, scenario.tables.iter().map(|table| &*table.name)))
}

/// The error for a name that is not among the known ones.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> ChangeError {
    ChangeError::new(format_args!("there is no {what} {name:?}{}", hint(name, known)))
}
