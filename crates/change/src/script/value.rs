//! A parameter's value in the spellings that scripts need.

use vacsim::Value;
use vacsim_pg::{Definition, Kind};

const ON: [&str; 6] = ["on", "true", "yes", "1", "t", "y"];
const OFF: [&str; 6] = ["off", "false", "no", "0", "f", "n"];

/// A valid value of a setting or a storage parameter.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checked<'a> {
    definition: &'static Definition,
    /// In the base unit.
    pub(super) number: f64,
    written: Option<&'a Value>,
}

impl PartialEq for Checked<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<'a> Checked<'a> {
    pub(super) fn of(definition: &'static Definition, value: &'a Value) -> Self {
        Self { definition, number: definition.parse(value).expect("the scenarios are valid"), written: Some(value) }
    }

    pub(super) fn of_number(definition: &'static Definition, number: f64) -> Self {
        Self { definition, number, written: None }
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self.definition.kind, Kind::Int(..) | Kind::Real(..))
    }

    /// As postgresql.conf has it. A scenario may spell a value more freely than PostgreSQL does.
    pub(super) fn with_unit(&self) -> String {
        self.definition.show(self.number).to_string()
    }

    /// As storage parameters and the providers' flags have it, which take no units.
    pub(super) fn without_unit(&self) -> String {
        if self.is_number() { self.number.to_string() } else { self.with_unit() }
    }

    /// The same, but a switch that was written `true` or `no` stays so, since the catalog keeps the spelling.
    pub(super) fn as_stored(&self) -> String {
        match self.written {
            Some(Value::Text(word)) if !self.is_number() && word.len() > 1 => word.trim().to_ascii_lowercase(),
            _ => self.without_unit(),
        }
    }

    /// Every SQL constant that stands for it.
    pub(super) fn constants(&self) -> Vec<String> {
        let word = self.without_unit();
        if self.is_number() {
            return vec![word];
        }
        let words = [ON, OFF].into_iter().find(|words| words[0] == word).map_or(vec![word.as_str()], Vec::from);
        words.into_iter().map(|word| format!("'{word}'")).collect()
    }
}
