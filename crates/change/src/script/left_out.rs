//! What a variant changes that no script makes.

use vacsim::Scenario;
use vacsim::scenario::Assignment;
use vacsim_pg::Setting;

use crate::change::Change;
use crate::edits::Knob;
use crate::maintenance::{Maintenance, Task};
use crate::variant::{Group, Variant};

/// A sentence for each such change of a scenario.
pub(super) fn of(scenario: &Scenario, variant: &Variant) -> Vec<String> {
    let sentence = |group: Group<'_>| Some(format!("{group} is left out: {}.", reason(scenario, &group.0[0])?));
    variant.groups().filter_map(sentence).collect()
}

fn reason(scenario: &Scenario, change: &Change) -> Option<String> {
    let (table, name, value) = match change {
        Change::Set(Assignment::Setting { name, value }) => (None, name, value),
        Change::Set(Assignment::TableOption { table, name, value }) => {
            (Some(scenario.table_position(table)?), name, value)
        }
        Change::Maintenance(Maintenance { task: Task::Fillfactor(_), .. }) | Change::Provider(_) => return None,
        Change::Maintenance(_) | Change::Migration(_) => {
            return Some("run that yourself, at a time of your choice".into());
        }
        Change::Postgres(_) => return Some("the upgrade is yours to make".into()),
        Change::Without(_) => return Some("end or remove that yourself".into()),
        _ => return Some("it is an assumption, and no setting".into()),
    };
    let knob = Knob { table, name: name.clone() };
    if knob.is_named(Setting::DataChecksums.name()) {
        return Some("only initdb and pg_checksums change it".into());
    }
    let is_taken = knob.takes(scenario.postgres, value.as_ref());
    (!is_taken).then(|| format!("PostgreSQL {} refuses it, so set it after the upgrade", scenario.postgres))
}
