//! The settings in the form of each target but psql. Names and values come from PostgreSQL's own lists, and need no
//! quoting.

use std::hash::{DefaultHasher, Hash, Hasher};

use vacsim::scenario::Provider;
use vacsim_pg::sql::comment;

use super::settings::SettingChange;
use super::{Deployment, Direction, Target};

const CONF: &str = "# Put these lines at the end of postgresql.conf, and reload. postgresql.auto.conf outranks them.
{changes}";

const CONF_UNDO: &str = "# Remove the lines that the change added to postgresql.conf, and reload.
# These lines, put after them, have the same effect.
{changes}";

const CNPG: &str = "# Merge this into the Cluster's manifest, where null removes a key, or:
# kubectl patch clusters.postgresql.cnpg.io NAME --type merge --patch-file FILE
spec:
  postgresql:
    parameters:
{changes}";

const PATRONI: &str = "# Apply this with: patronictl edit-config --apply FILE
postgresql:
  parameters:
{changes}";

const NEED_SAVED: &str = r#"[ -f "$saved" ] || { echo "$saved is missing. Run this in the folder where the change was made." >&2; exit 1; }"#;

/// The lines of the script; none for psql, whose own script has the settings.
pub(super) fn script(deployment: &Deployment<'_>, heading: &[String], direction: Direction) -> Vec<String> {
    let (target, settings) = (deployment.target, &deployment.settings);
    let Some(template) = template(target, direction).filter(|_| !settings.is_empty()) else { return Vec::new() };
    let changes = settings.iter().flat_map(|change| {
        let indent = match target {
            Target::Cnpg => "      ",
            Target::Patroni => "    ",
            _ => "",
        };
        let lines = comment("#", &change.remark(direction)).into_iter().chain([line(target, change, direction)]);
        lines.map(move |line| format!("{indent}{line}"))
    });
    let is_aurora = deployment.scenario.origin.provider == Some(Provider::Aurora);
    let body = template
        .replace("{kind}", if is_aurora { "DB cluster" } else { "DB" })
        .replace("{db}", if is_aurora { "db-cluster" } else { "db" })
        .replace("{id}", &id(settings))
        .replace("{need_saved}", NEED_SAVED)
        .replace("{names}", &settings.iter().map(SettingChange::name).collect::<Vec<_>>().join(" "))
        .replace("{changes}", &changes.collect::<Vec<_>>().join("\n"));
    let shell = |line: &str| matches!(target, Target::Rds | Target::Cloudsql | Target::Azure).then(|| line.to_owned());
    let heading = heading.iter().filter_map(|line| comment("#", line));
    shell("#!/bin/sh")
        .into_iter()
        .chain(heading)
        .chain(shell("set -eu"))
        .chain(body.lines().map(str::to_owned))
        .collect()
}

fn template(target: Target, direction: Direction) -> Option<&'static str> {
    use Direction::{Apply, Undo};
    Some(match (target, direction) {
        (Target::Psql, _) => return None,
        (Target::Conf, Apply) => CONF,
        (Target::Conf, Undo) => CONF_UNDO,
        (Target::Cnpg, _) => CNPG,
        (Target::Patroni, _) => PATRONI,
        (Target::Rds, Apply) => include_str!("shell/rds-apply.sh"),
        (Target::Rds, Undo) => include_str!("shell/rds-undo.sh"),
        (Target::Cloudsql, Apply) => {
            concat!(include_str!("shell/cloudsql.sh"), include_str!("shell/cloudsql-apply.sh"))
        }
        (Target::Cloudsql, Undo) => concat!(include_str!("shell/cloudsql.sh"), include_str!("shell/cloudsql-undo.sh")),
        (Target::Azure, Apply) => concat!(include_str!("shell/azure.sh"), include_str!("shell/azure-apply.sh")),
        (Target::Azure, Undo) => concat!(include_str!("shell/azure.sh"), include_str!("shell/azure-undo.sh")),
    })
}

fn line(target: Target, change: &SettingChange<'_>, direction: Direction) -> String {
    let (name, value) = (change.name(), change.in_force(direction));
    let method = if change.definition.needs_restart { "pending-reboot" } else { "immediate" };
    match (target, direction) {
        (Target::Psql | Target::Conf, _) => format!("{name} = '{}'", value.with_unit()),
        (Target::Cnpg | Target::Patroni, _) => match change.in_operator(direction) {
            Some(value) => format!("{name}: \"{}\"", value.with_unit()),
            None => format!("{name}: null"),
        },
        (Target::Rds, Direction::Apply) => {
            // RDS writes a switch as 0 or 1.
            let value = match value.without_unit() {
                word if word == "on" || word == "off" => value.number.to_string(),
                other => other,
            };
            format!("set -- \"$@\" ParameterName={name},ParameterValue={value},ApplyMethod={method}")
        }
        (Target::Rds, Direction::Undo) => format!("restore {name} {method}"),
        (Target::Cloudsql, Direction::Apply) => format!("flag {name} {}", value.without_unit()),
        (Target::Azure, Direction::Apply) => format!("parameter {name} {}", value.without_unit()),
        (Target::Cloudsql | Target::Azure, Direction::Undo) => format!("restore {name}"),
    }
}

/// Tells the saved values of one change from those of another that was made in the same folder.
fn id(settings: &[SettingChange<'_>]) -> String {
    let mut hasher = DefaultHasher::new();
    for change in settings {
        (change.name(), [Direction::Undo, Direction::Apply].map(|it| change.in_force(it).with_unit()))
            .hash(&mut hasher);
    }
    format!("{:08x}", hasher.finish() as u32)
}
