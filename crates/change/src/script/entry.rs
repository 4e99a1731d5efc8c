//! One change as a script writes it.

use vacsim::{Scenario, Value};
use vacsim_pg::{Definition, Kind, Setting};

use crate::edits::Knob;

/// A knob's new value in the scenario that it is a knob of.
pub(super) struct Entry<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) knob: &'a Knob,
    /// `None` resets it.
    pub(super) value: Option<&'a Value>,
    pub(super) reason: &'a str,
}

impl Entry<'_> {
    fn definition(&self) -> &'static Definition {
        self.knob.definition(self.scenario.postgres).expect("only knobs that the version has are changed")
    }

    pub(super) fn needs_restart(&self) -> bool {
        self.definition().needs_restart
    }

    /// The value in its base unit. A setting that is reset has PostgreSQL's default.
    pub(super) fn number(&self) -> f64 {
        let given = self.value.map(|value| self.definition().parse(value).expect("the scenarios are valid"));
        let default = || Setting::find(&self.knob.name, self.scenario.postgres).ok().map(|(_, it)| it.default);
        given.or_else(default).unwrap_or_default()
    }

    /// As postgresql.conf has it. A scenario may spell a value more freely than PostgreSQL does.
    pub(super) fn with_unit(&self) -> String {
        self.definition().show(self.number()).to_string()
    }

    /// As storage parameters and the providers' flags have it, which take no units.
    pub(super) fn without_unit(&self) -> String {
        match self.definition().kind {
            Kind::Int(..) | Kind::Real(..) => self.number().to_string(),
            _ => self.with_unit(),
        }
    }

    /// What a comment beside it says.
    pub(super) fn remark(&self) -> String {
        let restart = if self.needs_restart() { " It takes effect at a restart." } else { "" };
        format!("{}{restart}", self.reason).trim().to_owned()
    }
}
