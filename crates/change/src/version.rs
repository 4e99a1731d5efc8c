//! The same server on another major version.

use vacsim::scenario::{Action, Assignment, Step};
use vacsim::{Major, Scenario, SimTime};
use vacsim_pg::{Definition, Setting, Settings, When};

use crate::edits::Knob;
use crate::error::ChangeError;

/// Changes a scenario's version. What a captured server had stays: its data checksums, which pg_upgrade keeps, and
/// each setting that one of its files gives.
pub fn set_version(scenario: &mut Scenario, major: Major) {
    scenario.settings.extend(kept_defaults(scenario, major));
    scenario.postgres = major;
}

/// Adds a step that does so at a time.
pub(crate) fn upgrade(scenario: &mut Scenario, major: Major, when: When) -> Result<(), ChangeError> {
    let mut step = Step::new(Action::Upgrade);
    (step.postgres, step.at) =
        (Some(major), Some(scenario.calendar().time_of(when, SimTime::ZERO).map_err(ChangeError::new)?));
    step.settings =
        kept_defaults(scenario, major).into_iter().filter(|(name, _)| name != Setting::DataChecksums.name()).collect();
    scenario.steps.push(step);
    Ok(())
}

/// Makes an assignment. A setting that only a later version has holds from the upgrade to that.
pub(crate) fn assign(scenario: &mut Scenario, assignment: &Assignment) -> Result<(), ChangeError> {
    let Err(refusal) = scenario.assign(assignment) else { return Ok(()) };
    let Assignment::Setting { name, value: Some(value) } = assignment else { return Err(ChangeError::new(refusal)) };
    let takes_it = |step: &&mut Step| step.postgres.is_some_and(|major| Settings::new(major).set(name, value).is_ok());
    let upgrade = scenario.steps.iter_mut().find(takes_it).ok_or_else(|| ChangeError::new(refusal))?;
    upgrade.settings.insert(name.clone(), value.clone());
    Ok(())
}

fn kept_defaults(scenario: &Scenario, major: Major) -> Vec<(String, vacsim::Value)> {
    let origin = &scenario.origin;
    let stays = |name: &str| {
        origin.at_s.is_some() && (name == Setting::DataChecksums.name() || origin.setting_files.contains_key(name))
    };
    let kept = moving(scenario, scenario.postgres, major).filter(|(old, _)| stays(old.name));
    kept.map(|(old, _)| (old.name.to_owned(), old.show(old.default))).collect()
}

/// The sentence that lists the defaults which are not those of the version that a scenario had before.
pub fn moved_defaults(before: Major, after: &Scenario) -> Option<String> {
    let last_upgrade = after.steps.iter().rfind(|step| step.postgres.is_some());
    let last = last_upgrade.and_then(|step| step.postgres).unwrap_or(after.postgres);
    let is_kept = |name: &str| {
        last_upgrade.is_some_and(|step| name == Setting::DataChecksums.name() || step.settings.contains_key(name))
    };
    let moved = moving(after, before, last)
        .filter(|(old, _)| !is_kept(old.name))
        .map(|(old, new)| format!("{} from {} to {}", old.name, old.show(old.default), new.show(new.default)));
    let moved: Vec<_> = moved.collect();
    (!moved.is_empty())
        .then(|| format!("Going from PostgreSQL {before} to {last} moves these defaults: {}.", moved.join(", ")))
}

/// The settings that a scenario leaves at a default which differs between two versions.
fn moving(
    scenario: &Scenario,
    from: Major,
    to: Major,
) -> impl Iterator<Item = (&'static Definition, &'static Definition)> {
    Setting::all(from).filter_map(move |(_, old)| {
        let knob = Knob { table: None, name: old.name.to_owned() };
        let new = knob.definition(to)?;
        (new.default != old.default && knob.written(scenario).is_none()).then_some((old, new))
    })
}
