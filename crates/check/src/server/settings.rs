//! Whether a server has a scenario's settings and storage parameters.

use serde::Serialize;
use vacsim::Scenario;
use vacsim::report::RelationName;
use vacsim::scenario::{Action, Assignment, Parameters};
use vacsim_ingest::statistics::Definition;
use vacsim_pg::{Setting, TableOption, Value};

use super::Evidence;
use super::measured::Tables;

const DEFAULT: &str = "default";
/// Values of `pg_settings.source` that hide the value which autovacuum has.
const OF_THE_SESSION: [&str; 4] = ["user", "database user", "client", "session"];

/// A setting or a storage parameter, in the scenario and on the server.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct SettingCheck {
    /// The table of a storage parameter.
    pub table: Option<String>,
    /// That table by its full name.
    pub relation: Option<RelationName>,
    /// Its name.
    pub name: String,
    /// The scenario's value.
    pub wanted: String,
    /// The server's, if the evidence has it.
    pub found: Option<String>,
    /// Whether the two are the same, likewise.
    pub in_force: Option<bool>,
    /// The server has another value that waits for a restart.
    pub pending_restart: bool,
    /// The verdict rests on it: tuning changed it, or it governs vacuum in a scenario that was not tuned.
    pub is_binding: bool,
}

/// One change that tuning made.
pub(super) struct Change {
    pub(super) table: Option<String>,
    pub(super) name: String,
    pub(super) undo: Assignment,
    /// `None` for a reset.
    pub(super) wanted: Option<Value>,
}

/// The positions of a table and its partitions.
pub(super) fn reached(scenario: &Scenario, table: &str) -> Vec<usize> {
    let own = scenario.table_position(table);
    own.into_iter().chain(scenario.partitions_of(own.map_or(table, |at| &scenario.tables[at].name))).collect()
}

pub(super) fn changes(scenario: &Scenario) -> Vec<Change> {
    let (settings, options) = wanted(scenario, 0.0);
    let change = |undo: Assignment| {
        let (table, name, values) = match &undo {
            Assignment::Setting { name, .. } => (None, name.clone(), &settings),
            Assignment::TableOption { table, name, .. } => {
                (Some(table.clone()), name.clone(), &options[*reached(scenario, table).first()?])
            }
            _ => return None,
        };
        Some(Change { wanted: values.get(&name).cloned(), table, name, undo })
    };
    scenario.tuned.iter().flat_map(|tuned| &tuned.undo).filter_map(|undo| change(undo.parse().ok()?)).collect()
}

/// The settings, and each table's storage parameters, once the steps up to a time have been made.
fn wanted(scenario: &Scenario, until_s: f64) -> (Parameters, Vec<Parameters>) {
    let mut settings = scenario.settings.clone();
    let mut options: Vec<_> = scenario.tables.iter().map(|table| table.options.clone()).collect();
    let mut steps: Vec<_> = scenario
        .steps
        .iter()
        .filter(|step| step.every.is_none() && step.at.is_none_or(|at| at.as_secs_f64() <= until_s))
        .collect();
    steps.sort_by_key(|step| step.at);
    for step in steps {
        settings.extend(step.settings.clone());
        let table = step
            .table
            .as_ref()
            .filter(|_| step.action == Action::AlterTable)
            .and_then(|name| scenario.table_position(name));
        table.into_iter().for_each(|at| options[at].extend(step.options.clone()));
    }
    (settings, options)
}

fn governs_vacuum(name: &str) -> bool {
    let name = name.trim_start_matches("toast.");
    name.starts_with("autovacuum")
        || name.starts_with("vacuum_")
        || ["maintenance_work_mem", "fillfactor"].contains(&name)
}

/// Each of tuning's changes, and whatever else differs.
pub(super) fn compare(scenario: &Scenario, evidence: &Evidence<'_>, until_s: f64) -> Vec<SettingCheck> {
    let (changes, (settings, options)) = (changes(scenario), wanted(scenario, until_s));
    let mut checks = Vec::new();
    let mut add = |mut check: SettingCheck, is_change: bool| {
        check.is_binding = is_change || scenario.tuned.is_none() && governs_vacuum(&check.name);
        let is_logging = check.name.contains("log_auto") || check.name.ends_with("_timing");
        checks.extend((is_change || check.in_force == Some(false) && !is_logging).then_some(check));
    };

    let server = evidence.statistics.and_then(|statistics| statistics.server.as_ref());
    for (_, definition) in Setting::all(scenario.postgres) {
        let (name, number) = (definition.name, |value: &Value| definition.parse(value).ok());
        let seen = server
            .and_then(|server| server.settings.get(name))
            .filter(|(_, source)| !OF_THE_SESSION.contains(&source.as_str()));
        let found = seen
            .map(|(value, _)| value.as_str().into())
            .or(evidence.stated_settings.get(name).cloned())
            .as_ref()
            .and_then(number);
        let wanted = settings.get(name).and_then(number).unwrap_or(definition.default);
        let check = SettingCheck {
            table: None,
            relation: None,
            name: name.to_owned(),
            wanted: definition.show(wanted).to_string(),
            found: found.map(|found| definition.show(found).to_string()),
            in_force: found.map(|found| is_same(found, wanted)),
            pending_restart: server.is_some_and(|server| server.pending_restart.iter().any(|it| it == name)),
            is_binding: false,
        };
        add(check, changes.iter().any(|change| change.table.is_none() && change.name == name));
    }

    let tables = evidence.statistics.map(|statistics| Tables::of(scenario, statistics));
    let changed: Vec<_> =
        changes.iter().filter_map(|change| Some((reached(scenario, change.table.as_ref()?), &change.name))).collect();
    for (at, (table, options)) in scenario.tables.iter().zip(&options).enumerate() {
        // A history without storage parameters may just not have been given that column.
        let real =
            tables.iter().flat_map(|tables| tables.present(at)).filter(|it| server.is_some() || !it.options.is_empty());
        let real: Vec<_> = real.map(|definition| (definition, options_of(definition))).collect();
        let own_changes: Vec<_> =
            changed.iter().filter(|(tables, _)| tables.contains(&at)).map(|(_, name)| *name).collect();
        let mut names: Vec<_> = real
            .iter()
            .flat_map(|(_, found)| found.keys())
            .chain(options.keys())
            .chain(own_changes.iter().copied())
            .collect();
        names.sort();
        names.dedup();
        for name in names {
            let Ok((_, known)) = TableOption::find(name.trim_start_matches("toast."), scenario.postgres) else {
                continue;
            };
            let number = |values: &Parameters| known.parse(values.get(name)?).ok();
            let show = |number: Option<f64>| number.map_or(DEFAULT.to_owned(), |number| known.show(number).to_string());
            let wanted = number(options);
            let agrees = |found: &Option<f64>| {
                found.zip(wanted).map_or(*found == wanted, |(found, wanted)| is_same(found, wanted))
            };
            // Without a TOAST table, its parameters are not kept. Of several partitions, one that differs is shown.
            let able = real.iter().filter(|(definition, _)| !name.starts_with("toast.") || definition.toast.is_some());
            let found = able.map(|(_, found)| number(found)).min_by_key(agrees);
            let check = SettingCheck {
                table: Some(table.name.clone()),
                relation: Some(table.into()),
                name: name.clone(),
                wanted: show(wanted),
                found: found.map(show),
                in_force: found.as_ref().map(agrees),
                pending_restart: false,
                is_binding: false,
            };
            // Partitions that have been dropped, or are yet to come, cannot have it.
            let is_absent =
                server.is_some() && found.is_none() && (table.partition_of.is_some() || table.partitions.is_some());
            if !is_absent && governs_vacuum(name) {
                add(check, own_changes.contains(&name));
            }
        }
    }
    checks.sort_by_key(|check| (!check.is_binding, check.in_force));
    checks
}

/// PostgreSQL shows a real number to six digits.
fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-5 * a.abs()
}

fn options_of(definition: &Definition) -> Parameters {
    let own = definition.options.iter().map(|option| ("", option));
    let all = own.chain(definition.toast_options.iter().map(|option| ("toast.", option)));
    all.filter_map(|(prefix, option)| {
        option.split_once('=').map(|(name, value)| (format!("{prefix}{name}"), value.into()))
    })
    .collect()
}
