//! The edits that give a server or one of its tables a value.

use vacsim::Value;
use vacsim_pg::{Setting, TableOption};

use super::server::{Levers, Relation, relations};
use crate::edits::{Edits, Knob};

/// The greatest of 1, 2 and 5 times a power of ten that is at most `value`.
pub fn round_down(value: f64) -> f64 {
    let power = (value * 1.000_001).log10().floor();
    let digit = [5, 2].into_iter().find(|digit| f64::from(*digit) * 10f64.powf(power) <= value * 1.000_001);
    // Parsing gives the float that prints as a short decimal.
    format!("{}e{power}", digit.unwrap_or(1)).parse().unwrap_or(0.0)
}

impl Levers<'_> {
    /// Sets a server setting, given in its base unit. No edit if it has that value, or this version lacks it.
    pub fn set(&self, setting: Setting, value: f64) -> Edits {
        let found = Setting::find(setting.name(), self.scenario.postgres).ok();
        let changed = found.filter(|_| self.settings.get(setting) != value);
        let knob = || Knob { table: None, name: setting.name().to_owned() };
        changed.map(|(_, definition)| (knob(), Some(definition.show(value)))).into_iter().collect()
    }

    /// The same for a storage parameter.
    pub fn set_on(&self, table: &Relation, option: TableOption, value: f64) -> Edits {
        let source = table.source;
        // A TOAST table that follows its owner's parameters would drop them all for the first one of its own.
        let mut written = self.scenario.tables[source].options.keys().map(|name| name.to_lowercase());
        let follows_owner =
            written.clone().any(|name| name.contains("vacuum")) && !written.any(|it| it.starts_with("toast."));
        let follows_owner = follows_owner && option.is_inherited_by_toast();
        let prefix = if table.is_toast && !follows_owner && option.applies_to_toast() { "toast." } else { "" };
        let knob = || Knob { table: Some(source), name: format!("{prefix}{}", option.name()) };
        let found = TableOption::find(option.name(), self.scenario.postgres).ok();
        let changed = found.filter(|_| table.options.get(option) != Some(value) && !self.is_catalog(table));
        // A storage parameter takes no unit.
        let plain = if value.fract() == 0.0 { Value::Int(value as i64) } else { Value::Real(value) };
        let shown = |value: Value| if matches!(value, Value::Bool(_)) { value } else { plain };
        changed.map(|(_, definition)| (knob(), Some(shown(definition.show(value))))).into_iter().collect()
    }

    /// A catalog takes no storage parameters.
    pub(super) fn is_catalog(&self, table: &Relation) -> bool {
        self.scenario.tables[table.source].is_catalog()
    }

    /// Resets those of the options that the tables have. A TOAST table may have them from its owner.
    pub fn reset(&self, tables: &[impl AsRef<Relation>], options: &[TableOption]) -> Edits {
        let tables = relations(tables);
        let mut edits = Edits::new();
        for (table, option) in tables.iter().flat_map(|table| options.iter().map(move |option| (table, *option))) {
            let knob = |prefix| Knob { table: Some(table.source), name: format!("{prefix}{}", option.name()) };
            let own = Some(knob("toast.")).filter(|knob| table.is_toast && knob.written(self.scenario).is_some());
            edits.extend(table.options.get(option).map(|_| (own.unwrap_or_else(|| knob("")), None)));
        }
        edits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advised_values_are_round() {
        assert_eq!([0.0249, 0.05, 0.19, 7.0, 1000.0, 3e8].map(round_down), [0.02, 0.05, 0.1, 5.0, 1000.0, 2e8]);
    }
}
