//! The controls of the page, described for it.

use serde::Serialize;
use vacsim::scenario::Machine;
use vacsim::{MachineProfile, Scenario, SimTime};
use vacsim_change::Change;
use vacsim_pg::{Definition, Kind, Major, Setting, TableOption, Unit};

use super::knobs::{FALLBACKS, KNOBS};
use crate::what_if::{Input, WhatIf};

const MORE: &str = "More";
/// Of a scenario with more steps, only the first are offered to be left out.
const MAX_OFFERED_STEPS: usize = 20;

#[derive(Clone, Default, Serialize)]
pub(super) struct Control {
    group: &'static str,
    name: String,
    /// Shown in the place of the name, for what is no parameter of PostgreSQL.
    label: Option<&'static str>,
    help: &'static str,
    /// What a bare number counts.
    unit: &'static str,
    /// None for what is no parameter.
    needs_restart: Option<bool>,
    /// Its value unless the scenario sets it; empty if it has none.
    default: String,
    /// The server setting that holds if the value is empty or -1.
    fallback: Option<&'static str>,
    /// The only values that it takes, if they are few.
    choices: Vec<String>,
    /// The list of the table's own that holds its choices.
    choices_from: Option<&'static str>,
    /// Where its slider rests, if it has one.
    stops: Vec<&'static str>,
    /// It takes several lines.
    is_text: bool,
    /// For a schedule, the controls without which it does nothing.
    follows: &'static [&'static str],
}

/// The controls under one major version.
#[derive(Serialize)]
pub(super) struct Controls {
    server: Vec<Control>,
    table: Vec<Control>,
}

impl Controls {
    pub(super) fn of(scenario: &Scenario, major: Major) -> Self {
        let setting = |(_, definition): (Setting, &Definition)| Control {
            fallback: FALLBACKS.iter().find(|(name, _)| *name == definition.name).map(|(_, other)| *other),
            ..parameter(definition)
        };
        let option = |(_, definition): (TableOption, &Definition)| {
            // autovacuum_freeze_min_age and its like fall back on settings that begin with `vacuum_`.
            let names = [definition.name, definition.name.trim_start_matches("auto")];
            let fallback = names.into_iter().find_map(|name| Setting::find(name, major).ok());
            Control { fallback: fallback.map(|(_, setting)| setting.name), ..parameter(definition) }
        };
        let toast = TableOption::all(major).filter(|(it, _)| it.applies_to_toast()).map(|(_, definition)| Control {
            group: "Its TOAST table",
            name: format!("toast.{}", definition.name),
            help: "",
            default: String::new(),
            stops: Vec::new(),
            ..parameter(definition)
        });
        let what_ifs = |table: Option<&'static str>| {
            WhatIf::all(table).iter().filter_map(move |it| what_if(scenario, it, table.is_some()))
        };
        let table = TableOption::all(major).map(option).chain(what_ifs(Some(""))).chain(toast);
        Self { server: ordered(Setting::all(major).map(setting).chain(what_ifs(None))), table: ordered(table) }
    }
}

/// Those with a slider come first, and the plain fields last.
fn ordered(controls: impl Iterator<Item = Control>) -> Vec<Control> {
    let mut controls: Vec<_> = controls.collect();
    controls.sort_by_key(|control| {
        (KNOBS.iter().position(|knob| knob.name == control.name).unwrap_or(KNOBS.len()), control.label.is_none())
    });
    controls
}

fn parameter(definition: &Definition) -> Control {
    let knob = KNOBS.iter().find(|knob| knob.name == definition.name);
    let (unit, choices): (_, &[&str]) = match definition.kind {
        Kind::Int(unit, ..) | Kind::Real(unit, ..) => (unit, &[]),
        Kind::Choice(words) => (Unit::None, words),
        _ => (Unit::None, &["on", "off"]),
    };
    Control {
        group: knob.map_or(MORE, |knob| knob.group),
        name: definition.name.to_owned(),
        help: knob.map_or("", |knob| knob.help),
        unit: unit_name(unit, definition.name),
        needs_restart: Some(definition.needs_restart),
        default: if definition.default.is_nan() {
            String::new()
        } else {
            definition.show(definition.default).to_string()
        },
        choices: choices.iter().map(|word| (*word).to_owned()).collect(),
        stops: knob.map_or(Vec::new(), |knob| knob.stops.split_whitespace().collect()),
        ..Control::default()
    }
}

/// As in `pg_settings`, which has no unit for what the name tells.
fn unit_name(unit: Unit, name: &str) -> &'static str {
    match unit {
        Unit::Millis => "ms",
        Unit::Seconds => "s",
        Unit::Kib => "kB",
        Unit::Pages => "8kB",
        Unit::Mib => "MB",
        _ if name.ends_with("_threshold") => "rows",
        _ if name.ends_with("_scale_factor") => "× rows",
        _ if name.ends_with("_age") && name.contains("multixact") => "multixacts",
        _ if name.ends_with("_age") => "XIDs",
        _ if name.contains("_cost_") => "cost units",
        _ if name.ends_with("_workers") => "workers",
        _ if name == "fillfactor" => "%",
        _ => "",
    }
}

/// None if the scenario gives it nothing to choose from.
fn what_if(scenario: &Scenario, what_if: &WhatIf, is_of_table: bool) -> Option<Control> {
    let WhatIf { group, name, label, help, unit, follows, input, .. } = *what_if;
    let (default, choices) = match name {
        "postgres" => (scenario.postgres.to_string(), Major::all().map(|major| major.to_string()).collect()),
        "machine" => {
            let storage = scenario.machine.storage.as_deref().unwrap_or(MachineProfile::DEFAULT_NAME);
            (storage.to_ascii_lowercase(), Machine::storage_names().map(str::to_owned).collect())
        }
        "without" => ("nothing".to_owned(), omissions(scenario)?),
        "load" => ("1".to_owned(), Vec::new()),
        "growth" if !is_of_table => (scenario.growth.map(|growth| growth.to_string()).unwrap_or_default(), Vec::new()),
        "disk" => (scenario.machine.disk_gb.map(|size| format!("{size}GB")).unwrap_or_default(), Vec::new()),
        _ if input == Input::Switch => ("off".to_owned(), vec!["off".to_owned(), "on".to_owned()]),
        _ => Default::default(),
    };
    let is_in_run =
        |stop: &&str| stop.parse::<SimTime>().is_ok_and(|time| scenario.duration.is_none_or(|end| time < end));
    let mut stops: Vec<_> = match input {
        Input::Slider(stops) => stops.split_whitespace().collect(),
        Input::Time(stops) => stops.split_whitespace().filter(is_in_run).collect(),
        _ => Vec::new(),
    };
    // The left end of the slider turns it off.
    if default.is_empty() && !stops.is_empty() {
        stops.insert(0, "");
    }
    Some(Control {
        group,
        name: name.to_owned(),
        label: Some(label),
        help,
        unit: if name == "load" { "× today's" } else { unit },
        default,
        choices,
        choices_from: if let Input::OneOf(list) = input { Some(list) } else { None },
        stops,
        is_text: input == Input::Sql,
        follows,
        ..Control::default()
    })
}

/// What can be left out of a scenario, if anything can.
fn omissions(scenario: &Scenario) -> Option<Vec<String>> {
    let has_holds = Change::without_holds().apply(&mut scenario.clone()).is_ok();
    let steps = (1..=scenario.steps.len().min(MAX_OFFERED_STEPS)).map(|number| format!("step{number}"));
    let all: Vec<_> =
        ["nothing".to_owned()].into_iter().chain(has_holds.then(|| "holds".to_owned())).chain(steps).collect();
    (all.len() > 1).then_some(all)
}
