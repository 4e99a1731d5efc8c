//! The controls of the page, described for it.

use serde::Serialize;
use vacsim::scenario::Machine;
use vacsim::{MachineProfile, Scenario};
use vacsim_change::Maintenance;
use vacsim_pg::{Definition, Kind, Major, Setting, TableOption, Unit};

use super::knobs::{FALLBACKS, KNOBS};
use crate::maintenance::{CONTROLS, Input, MaintenanceControl};

const MORE: &str = "More";
const SITUATION: &str = "Version, load and storage";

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
        let known = CONTROLS
            .iter()
            .filter(|it| it.is_schedule() || Maintenance::USAGES.iter().any(|usage| usage.0 == it.keyword));
        let table = TableOption::all(major).map(option).chain(known.map(maintenance)).chain(toast);
        Self { server: ordered(Setting::all(major).map(setting).chain(situation(scenario))), table: ordered(table) }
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

fn what_if(group: &'static str, name: &str, label: &'static str, help: &'static str) -> Control {
    Control { group, name: name.to_owned(), label: Some(label), help, ..Control::default() }
}

fn situation(scenario: &Scenario) -> Vec<Control> {
    let mut controls = vec![
        Control {
            default: scenario.postgres.to_string(),
            choices: Major::all().map(|major| major.to_string()).collect(),
            ..what_if(
                SITUATION,
                "postgres",
                "PostgreSQL version",
                "Settings that are not set take that version's defaults.",
            )
        },
        Control {
            default: "1".to_owned(),
            unit: "× today's",
            stops: vec!["0.25", "0.5", "0.75", "1", "1.25", "1.5", "2", "3", "5", "10"],
            ..what_if(SITUATION, "load", "Load", "Multiplies every rate of writes and of transactions.")
        },
        Control {
            default: scenario.machine.storage.as_deref().unwrap_or(MachineProfile::DEFAULT_NAME).to_ascii_lowercase(),
            choices: Machine::storage_names().map(str::to_owned).collect(),
            ..what_if(SITUATION, "machine", "Storage", "The disk's latency, IOPS and throughput.")
        },
        Control {
            default: scenario.machine.disk_gb.map(|size| format!("{size}GB")).unwrap_or_default(),
            stops: vec!["10GB", "20GB", "50GB", "100GB", "200GB", "500GB", "1TB", "2TB", "5TB", "10TB"],
            ..what_if(SITUATION, "disk", "Disk capacity", "Tells when the disk would be full.")
        },
    ];
    if scenario.steps.iter().any(|step| step.action.is_hold()) {
        let help = "\"holds\" ends every old transaction, slot and standby query that holds the horizon.";
        controls.push(Control {
            default: "nothing".to_owned(),
            choices: vec!["nothing".to_owned(), "holds".to_owned()],
            ..what_if(SITUATION, "without", "Leave out", help)
        });
    }
    controls
}

fn maintenance(maintenance: &MaintenanceControl) -> Control {
    let control = what_if(maintenance.group, maintenance.name, maintenance.label, maintenance.help);
    match maintenance.input {
        Input::Switch => {
            Control { default: "off".to_owned(), choices: vec!["off".to_owned(), "on".to_owned()], ..control }
        }
        Input::Slider(stops) | Input::Schedule(stops) => {
            Control { stops: stops.split_whitespace().collect(), ..control }
        }
        Input::OneOf(list) => Control { choices_from: Some(list), ..control },
    }
}
