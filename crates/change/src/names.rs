//! Naming a table of a scenario.

use vacsim::Scenario;

/// A name that means this table and no other.
pub fn handle(scenario: &Scenario, position: usize) -> String {
    let table = &scenario.tables[position];
    let is_shared = scenario.tables.iter().filter(|other| other.name == table.name).count() > 1;
    if is_shared { format!("{}.{}", table.database(), table.qualified_name()) } else { table.name.clone() }
}
