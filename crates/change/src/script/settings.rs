//! A change of a server setting, and what was there before it.

use vacsim::Scenario;
use vacsim_pg::Definition;

use super::value::Checked;
use super::{Direction, Purpose, Target};
use crate::edits::Edits;

/// The file of ALTER SYSTEM, which outranks every other.
pub(super) const AUTO_CONF: &str = "postgresql.auto.conf";
/// Patroni keeps the server's first postgresql.conf under this name, below its own settings.
const PATRONI_BASE: &str = "postgresql.base.conf";

/// Where a setting's present value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source<'a> {
    File(&'a str),
    NoFile,
    /// The scenario was not captured, or the role could not see it.
    Unknown,
}

pub(super) struct SettingChange<'a> {
    pub(super) definition: &'static Definition,
    /// The scenario's value, if it has one.
    old: Option<Checked<'a>>,
    /// `None` resets it.
    pub(super) new: Option<Checked<'a>>,
    /// The target does not take the value that was asked for, and `new` is the nearest that it does.
    pub(super) is_adjusted: bool,
    source: Source<'a>,
    reason: &'a str,
}

impl<'a> SettingChange<'a> {
    pub(super) fn all(scenario: &'a Scenario, edits: &'a Edits, purpose: &'a Purpose, target: Target) -> Vec<Self> {
        let files = &scenario.origin.setting_files;
        let changes = edits.iter().filter(|(knob, _)| knob.table.is_none()).filter_map(|(knob, value)| {
            let definition = knob.definition(scenario.postgres)?;
            let wanted = value.as_ref().map(|value| Checked::of(definition, value));
            let new = wanted.map(|it| Checked::of_number(definition, target.nearest(definition.name, it.number)));
            let unlisted = if files.is_empty() { Source::Unknown } else { Source::NoFile };
            Some(Self {
                definition,
                old: knob.written(scenario).map(|value| Checked::of(definition, value)),
                new,
                is_adjusted: new != wanted,
                source: files.get(definition.name).map_or(unlisted, |file| Source::File(file)),
                reason: purpose.reasons.get(knob).map_or("", String::as_str),
            })
        });
        changes.collect()
    }

    pub(super) fn name(&self) -> &'static str {
        self.definition.name
    }

    pub(super) fn is_in_auto_conf(&self) -> bool {
        self.source == Source::File(AUTO_CONF)
    }

    /// The value in force after a script.
    pub(super) fn in_force(&self, direction: Direction) -> Checked<'a> {
        let value = if direction == Direction::Apply { self.new } else { self.old };
        value.unwrap_or(Checked::of_number(self.definition, self.definition.default))
    }

    /// What postgresql.auto.conf has after a psql script. Removing the entry uncovers any other file's.
    pub(super) fn in_auto_conf(&self, direction: Direction) -> Option<Checked<'a>> {
        match (direction, self.source) {
            (Direction::Apply, _) => self.new,
            (Direction::Undo, Source::Unknown) => self.old,
            (Direction::Undo, _) => self.is_in_auto_conf().then(|| self.in_force(direction)),
        }
    }

    /// What the parameters of Patroni or CloudNativePG have after a patch.
    pub(super) fn in_operator(&self, direction: Direction) -> Option<Checked<'a>> {
        match (direction, self.source) {
            (Direction::Apply, _) => self.new,
            (Direction::Undo, Source::Unknown) => self.old,
            (Direction::Undo, Source::NoFile | Source::File(AUTO_CONF | PATRONI_BASE)) => None,
            (Direction::Undo, Source::File(_)) => Some(self.in_force(direction)),
        }
    }

    /// What a comment beside it says.
    pub(super) fn remark(&self, direction: Direction) -> String {
        let reason = if direction == Direction::Apply { self.reason } else { "" };
        let restart = format!("{} takes effect only at a restart.", self.name());
        format!("{reason} {}", if self.definition.needs_restart { &restart } else { "" }).trim().to_owned()
    }
}
