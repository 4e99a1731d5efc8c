//! The settings and storage parameters in force, which the levers start from.

use vacsim::Scenario;
use vacsim_pg::{Setting, Settings, TableOption, TableOptions};

/// A server as it is configured. Its methods give the edits that move one of its levers, or none if that is at its end.
pub struct Levers<'a> {
    /// What the edits change.
    pub scenario: &'a Scenario,
    /// The settings at its start.
    pub settings: Settings,
}

/// A table, a partition or a TOAST table, as far as the levers need it.
#[derive(Clone, Debug, Default)]
pub struct Relation {
    /// The position in the scenario of the table that it is, or belongs to.
    pub source: usize,
    /// Whether it is that table's TOAST table.
    pub is_toast: bool,
    /// The storage parameters that hold for it.
    pub options: TableOptions,
    /// Live rows.
    pub rows: f64,
}

impl Relation {
    /// The table at a position in the scenario, or its TOAST table.
    pub fn new(scenario: &Scenario, source: usize, is_toast: bool, rows: f64) -> Self {
        let written = &scenario.tables[source].options;
        let of_toast = |name: &str| name.to_ascii_lowercase().strip_prefix("toast.").map(str::to_owned);
        // A TOAST table follows its owner's parameters only if it has none of its own.
        let own = is_toast && written.keys().any(|name| of_toast(name).is_some());
        let mut options = TableOptions::default();
        for (name, value) in written {
            if let Some(name) = if own { of_toast(name) } else { Some(name.clone()) } {
                // What is refused here is a `toast.` parameter on the owner.
                let _ = options.set(&name, value, scenario.postgres);
            }
        }
        Self { source, is_toast, options, rows }
    }
}

impl AsRef<Self> for Relation {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<'a> Levers<'a> {
    /// The levers of a scenario's server.
    pub fn new(scenario: &'a Scenario) -> Self {
        Self { scenario, settings: scenario.resolved_settings().unwrap_or_else(|_| Settings::new(scenario.postgres)) }
    }

    /// A table's own value of a parameter, or else the server's.
    pub fn parameter(&self, table: &Relation, option: TableOption, setting: Setting) -> f64 {
        table.options.get(option).unwrap_or_else(|| self.settings.get(setting))
    }

    /// `autovacuum_naptime`.
    pub fn naptime_s(&self) -> f64 {
        self.settings.get(Setting::AutovacuumNaptime)
    }

    /// The cost limit and the delay in milliseconds that a table's autovacuums get.
    pub fn throttle(&self, table: &Relation) -> (f64, f64) {
        let own = |option| table.options.get(option);
        (
            own(TableOption::AutovacuumVacuumCostLimit).unwrap_or_else(|| self.settings.autovacuum_cost_limit()),
            own(TableOption::AutovacuumVacuumCostDelay).unwrap_or_else(|| self.settings.autovacuum_cost_delay_ms()),
        )
    }

    /// The age at which a vacuum is forced. A table can only lower the server's.
    pub fn freeze_max_age(&self, table: &Relation) -> f64 {
        let server = self.settings.get(Setting::AutovacuumFreezeMaxAge);
        table.options.get(TableOption::AutovacuumFreezeMaxAge).map_or(server, |own| own.min(server))
    }

    /// Whether only forced vacuums reach a table.
    pub fn autovacuum_is_off(&self, table: &Relation) -> bool {
        !self.settings.is_on(Setting::Autovacuum)
            || !self.settings.is_on(Setting::TrackCounts)
            || table.options.get(TableOption::AutovacuumEnabled) == Some(0.0)
    }
}

pub(super) fn relations(tables: &[impl AsRef<Relation>]) -> Vec<&Relation> {
    tables.iter().map(AsRef::as_ref).collect()
}
