//! What the page needs to know once: the scenario as it is, and its controls.

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::Scenario;
use vacsim::scenario::Parameters;
use vacsim_change::Target;
use vacsim_pg::{Definition, Major, Setting, TableOption, human};

use super::controls::Controls;
use crate::names::table_handles;

#[derive(Serialize)]
pub(crate) struct Setup {
    /// The scenario's arguments, quoted for a shell.
    source: String,
    title: String,
    /// When the clock starts, in seconds since 1970; none unless the scenario was captured.
    captured_at_s: Option<i64>,
    postgres: String,
    /// Those that the scenario sets, as `SHOW` would write them.
    settings: BTreeMap<String, String>,
    tables: Vec<Table>,
    /// By major version.
    controls: BTreeMap<String, Controls>,
    targets: Vec<Target>,
    target: Target,
}

#[derive(Serialize)]
struct Table {
    name: String,
    rows: String,
    options: BTreeMap<String, String>,
    indexes: Vec<String>,
    /// What can be backfilled.
    columns: Vec<String>,
}

pub(crate) fn setup(scenario: &Scenario, source: &str) -> Setup {
    let major = scenario.postgres;
    let option = |name: &str| Some(TableOption::find(name.trim_start_matches("toast."), major).ok()?.1);
    let tables = scenario.tables.iter().zip(table_handles(scenario)).map(|(table, name)| Table {
        name,
        rows: human::number(table.rows as f64),
        options: shown(&table.options, option),
        indexes: (0..table.indexes.len()).map(|position| table.index_name(position)).collect(),
        columns: table.columns.iter().map(|column| column.name.clone()).chain(["8B".to_owned()]).collect(),
    });
    Setup {
        source: source.to_owned(),
        title: scenario.origin.server.as_deref().unwrap_or(source).to_owned(),
        captured_at_s: scenario.origin.at_s,
        postgres: major.to_string(),
        settings: shown(&scenario.settings, |name| Some(Setting::find(name, major).ok()?.1)),
        tables: tables.collect(),
        controls: Major::all().map(|major| (major.to_string(), Controls::of(scenario, major))).collect(),
        targets: Target::ALL.to_vec(),
        target: Target::of(scenario),
    }
}

fn shown(parameters: &Parameters, find: impl Fn(&str) -> Option<&'static Definition>) -> BTreeMap<String, String> {
    let entries = parameters.iter().map(|(name, value)| {
        let name = name.trim().to_ascii_lowercase();
        let usual = find(&name).and_then(|definition| Some(definition.show(definition.parse(value).ok()?)));
        (name, usual.as_ref().unwrap_or(value).to_string())
    });
    entries.collect()
}
