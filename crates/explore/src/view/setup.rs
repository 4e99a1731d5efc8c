//! What the page needs to know once: the scenario as it is, and its controls.

use std::collections::BTreeMap;

use serde::Serialize;
use vacsim::scenario::Parameters;
use vacsim_change::Target;
use vacsim_pg::Major;

use super::controls::Controls;
use super::past;
use crate::edits::usual;
use crate::input::Input;
use crate::names::table_handles;

#[derive(Serialize)]
pub(crate) struct Setup {
    title: String,
    /// None unless the scenario has a date.
    start: Option<Start>,
    past: Option<past::Summary>,
    postgres: String,
    /// Those that the scenario sets, as `SHOW` would write them.
    settings: BTreeMap<String, String>,
    tables: Vec<Table>,
    /// By major version.
    controls: BTreeMap<String, Controls>,
    targets: Vec<Target>,
    target: Target,
}

/// When the clock starts. The charts keep the server's time, as the findings do.
#[derive(Serialize)]
struct Start {
    /// What the server's clock shows, in seconds since 1970.
    local_s: i64,
    shown: String,
}

#[derive(Serialize)]
struct Table {
    name: String,
    options: BTreeMap<String, String>,
    indexes: Vec<String>,
    columns: Vec<String>,
    backfills: Vec<String>,
}

pub(crate) fn setup(input: &Input) -> Setup {
    let (scenario, calendar) = (&input.scenario, input.scenario.calendar());
    let tables = scenario.tables.iter().zip(table_handles(scenario)).map(|(table, name)| {
        let columns: Vec<_> = table.columns.iter().map(|column| column.name.clone()).collect();
        let mut options = shown(true, &table.options);
        options.extend(table.growth.map(|growth| ("growth".to_owned(), growth.to_string())));
        Table {
            name,
            options,
            indexes: (0..table.indexes.len()).map(|position| table.index_name(position)).collect(),
            backfills: columns.iter().cloned().chain(["8B".to_owned()]).collect(),
            columns,
        }
    });
    let start = |at_s| Start { local_s: at_s + i64::from(calendar.offset_s(0.0)), shown: calendar.show(0.0) };
    Setup {
        title: scenario.origin.server.as_ref().unwrap_or(&input.name).clone(),
        start: calendar.start_s().map(start),
        past: input.past.as_ref().map(|past| past::summary(past, scenario)),
        postgres: scenario.postgres.to_string(),
        settings: shown(false, &scenario.settings),
        tables: tables.collect(),
        controls: Major::all().map(|major| (major.to_string(), Controls::of(scenario, major))).collect(),
        targets: Target::ALL.to_vec(),
        target: Target::of(scenario),
    }
}

fn shown(is_of_table: bool, parameters: &Parameters) -> BTreeMap<String, String> {
    let entries = parameters.iter().map(|(name, value)| {
        let name = name.trim().to_ascii_lowercase();
        let value = usual(is_of_table, &name, value).unwrap_or_else(|| value.to_string());
        (name, value)
    });
    entries.collect()
}
