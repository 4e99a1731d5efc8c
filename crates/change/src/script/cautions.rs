//! What can keep a deployed change from acting as it was simulated.

use std::collections::BTreeSet;

use vacsim::Scenario;
use vacsim::scenario::{Origin, Provider};

use super::settings::AUTO_CONF;
use super::{Deployment, Direction, Target};
use crate::edits::Edits;
use crate::names::handle;

/// A sentence each.
pub(super) fn of(deployment: &Deployment<'_>, edits: &Edits) -> Vec<String> {
    let (scenario, target) = (deployment.scenario, deployment.target);
    let origin = &scenario.origin;
    let settings: Vec<_> = edits.keys().filter(|knob| knob.table.is_none()).map(|knob| knob.name.as_str()).collect();
    let mut cautions = Vec::new();
    if !settings.is_empty() {
        cautions.extend(command_line(origin, &settings, target));
        cautions.extend(auto_conf(deployment));
        cautions.extend(pending_restart(deployment));
        cautions.extend(deployment.settings.iter().filter(|change| change.is_adjusted).map(|change| {
            let value = change.in_force(Direction::Apply).with_unit();
            format!("The service does not take the simulated {}, so the script sets {value}.", change.name())
        }));
        cautions.extend(of_target(scenario, target).map(str::to_owned));
    }
    if !edits.is_empty() {
        cautions.extend(self_tuning(origin, target).map(str::to_owned));
    }
    let families: BTreeSet<_> = edits.keys().filter_map(|knob| family(scenario, knob.table?)).collect();
    cautions.extend(families.into_iter().map(|parent| future_partitions(origin, &parent)));
    for table in edits.keys().filter(|knob| knob.name == "fillfactor").filter_map(|knob| knob.table) {
        cautions.push(format!(
            "The fillfactor of {} acts only on pages that are filled from now on. pg_repack or VACUUM FULL applies it \
             to the rest.",
            handle(scenario, table)
        ));
    }
    cautions
}

fn command_line(origin: &Origin, settings: &[&str], target: Target) -> Option<String> {
    let outranked: Vec<_> =
        settings.iter().copied().filter(|name| origin.command_line.iter().any(|it| it == name)).collect();
    if !outranked.is_empty() {
        return Some(format!(
            "The server's command line sets {}, which outranks this change. Change it there, and restart.",
            outranked.join(" and ")
        ));
    }
    let was_captured = origin.at_s.is_some();
    (!was_captured && matches!(target, Target::Psql | Target::Conf)).then(|| {
        "A setting on the server's command line (-c, as in many containers) outranks this change. Afterwards, see \
         `source` in pg_settings."
            .to_owned()
    })
}

/// ALTER SYSTEM outranks the files that the other targets write.
fn auto_conf(deployment: &Deployment<'_>) -> Option<String> {
    let origin = &deployment.scenario.origin;
    if !matches!(deployment.target, Target::Conf | Target::Cnpg | Target::Patroni) {
        return None;
    }
    if origin.setting_files.is_empty() {
        return Some(format!(
            "An entry in {AUTO_CONF} outranks this change. Afterwards, see `sourcefile` in pg_settings."
        ));
    }
    let names: Vec<_> = deployment.settings.iter().filter(|it| it.is_in_auto_conf()).map(|it| it.name()).collect();
    let cure = match origin.alter_system {
        Some(false) => "Remove that from the file on every node.",
        _ => "The psql script removes that. Run its ALTER SYSTEM on each standby too.",
    };
    (!names.is_empty()).then(|| format!("{AUTO_CONF} sets {}, which outranks this change. {cure}", names.join(" and ")))
}

fn pending_restart(deployment: &Deployment<'_>) -> Option<String> {
    let pending = &deployment.scenario.origin.pending_restart;
    let changes = &deployment.settings;
    let consequence = if changes.iter().any(|change| pending.iter().any(|name| name == change.name())) {
        "This change replaces the waiting value of a setting that it makes, and the undo does not bring that back."
    } else if changes.iter().any(|change| change.definition.needs_restart) {
        "The restart for this change brings that in too."
    } else {
        "The simulation has the values that were in force."
    };
    (!pending.is_empty())
        .then(|| format!("A new value of {} was already waiting for a restart. {consequence}", pending.join(" and ")))
}

fn of_target(scenario: &Scenario, target: Target) -> Option<&'static str> {
    Some(match (target, scenario.origin.provider) {
        (Target::Psql, _) if Target::of(scenario) != Target::Psql => {
            "This server refuses ALTER SYSTEM, or something else owns its settings. Leave --target out."
        }
        (Target::Conf, Some(Provider::AlloyDb)) => {
            "AlloyDB has no postgresql.conf; set these as the instance's database flags."
        }
        (Target::Cloudsql, _) => "Cloud SQL restarts the instance at once for a flag that needs a restart.",
        (Target::Cnpg, _) => "CloudNativePG restarts the instances by itself for a setting that needs a restart.",
        (Target::Patroni, _) => "A node's own patroni.yml outranks the dynamic configuration.",
        _ => return None,
    })
}

fn self_tuning(origin: &Origin, target: Target) -> Option<&'static str> {
    let was_seen_off = origin.at_s.is_some() && origin.provider.is_some() && !origin.adaptive_autovacuum;
    Some(match (origin.provider, target) {
        (Some(Provider::AlloyDb), _) => {
            "AlloyDB changes the triggers, the workers and their memory by itself, which is not simulated."
        }
        _ if was_seen_off => return None,
        (Some(Provider::Rds | Provider::Aurora), _) | (_, Target::Rds) => {
            "With rds.adaptive_autovacuum on, RDS overrides the throttle, the memory and the naptime once XID age is \
             high, which is not simulated."
        }
        (Some(Provider::Azure), _) | (_, Target::Azure) => {
            "With adaptive_autovacuum.optimize_configurations on, Azure changes the triggers and the throttle by \
             itself, which is not simulated."
        }
        _ => return None,
    })
}

/// The name of the partitioned table that a table is, or is a part of.
fn family(scenario: &Scenario, position: usize) -> Option<String> {
    let table = &scenario.tables[position];
    table.partition_of.clone().or_else(|| table.partitions.as_ref().map(|_| table.name.clone()))
}

fn future_partitions(origin: &Origin, parent: &str) -> String {
    let has = |extension: &str| origin.extensions.iter().any(|it| it == extension);
    let mut sentence = format!(
        "A new partition of {parent} takes no storage parameters from its parent. Set them in the job that creates it"
    );
    if has("pg_partman") || origin.at_s.is_none() {
        sentence += ", or on pg_partman's template table (template_table in part_config)";
    }
    if has("timescaledb") || origin.at_s.is_none() {
        sentence += ". A new chunk of a TimescaleDB hypertable does take them from the hypertable";
    }
    sentence + "."
}
