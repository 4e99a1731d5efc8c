//! The same server on another major version.

use vacsim::{Major, Scenario};
use vacsim_pg::{Definition, Setting};

use crate::edits::Knob;

/// Changes a scenario's version. What a captured server had stays: its data checksums, which pg_upgrade keeps, and
/// each setting that one of its files gives.
pub fn set_version(scenario: &mut Scenario, major: Major) {
    let origin = &scenario.origin;
    let stays = |name: &str| {
        origin.at_s.is_some() && (name == Setting::DataChecksums.name() || origin.setting_files.contains_key(name))
    };
    let kept = moving(scenario, scenario.postgres, major).filter(|(old, _)| stays(old.name));
    let kept: Vec<_> = kept.map(|(old, _)| (old.name.to_owned(), old.show(old.default))).collect();
    scenario.settings.extend(kept);
    scenario.postgres = major;
}

/// The sentence that lists the defaults which are not those of the version that a scenario had before.
pub fn moved_defaults(before: Major, after: &Scenario) -> Option<String> {
    let moved = moving(after, before, after.postgres)
        .map(|(old, new)| format!("{} from {} to {}", old.name, old.show(old.default), new.show(new.default)));
    let moved: Vec<_> = moved.collect();
    (!moved.is_empty()).then(|| {
        format!("Going from PostgreSQL {before} to {} moves these defaults: {}.", after.postgres, moved.join(", "))
    })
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
