//! The input of a simulation, as plain data that mirrors the TOML file.

mod alternatives;
mod apply;
mod catalogs;
mod check;
mod column;
mod dates;
mod decode;
mod doubt;
mod error;
mod form;
mod growth;
mod index;
mod life;
pub mod limits;
mod machine;
mod names;
mod origin;
mod read;
#[cfg(feature = "schema")]
mod schema;
mod start;
mod step;
mod table;
mod tolerance;
mod tuned;
mod unread;
mod workload;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use vacsim_pg::{Date, Major, ParameterError, Settings, SimTime, Value, Zone};

pub use apply::Assignment;
pub use column::{Column, ColumnType, Growth, Values};
pub use doubt::{Doubt, Errors, Figure, Fit};
pub use error::ScenarioError;
pub use growth::{GrowthRate, ParseGrowthError};
pub use index::{Index, IndexMethod, Predicate};
pub use life::Stage;
pub use machine::Machine;
pub use names::TableNames;
pub use origin::{Origin, Provider};
pub use start::{Start, VacuumProgress};
pub use step::{Action, Filter, Step};
pub use table::{Partitions, Table};
pub use tolerance::Allowance;
pub use tuned::{Promise, Tuned};
pub use unread::Unread;
pub use workload::{Operation, Pick, RateChange, Recurrence, Statement, TempTables, Workload};
pub use write::Comments;

/// Settings or storage parameters by name, as written.
pub type Parameters = BTreeMap<String, Value>;

/// The version of the scenario format that this release reads and writes.
pub const FORMAT: u32 = 1;

/// The database of a table that names none.
pub const DEFAULT_DATABASE: &str = "postgres";

/// A server, its tables, and what happens to them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Scenario {
    /// The format's version, [`FORMAT`].
    pub format: u32,
    /// PostgreSQL's major version.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Version"))]
    pub postgres: Major,
    /// How long to simulate. Without it, the run ends when autovacuum has nothing left to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<schema::Time>"))]
    pub duration: Option<SimTime>,
    /// The date and time at which the clock starts, such as "2027-01-04 09:44". A captured scenario starts with its capture.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub starts_at: Option<Date>,
    /// The server's time zone, such as "Europe/Berlin". With this or `starts_at`, curves follow the server's clock.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub time_zone: Option<Zone>,
    /// How fast all traffic grows, such as "8%/month".
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub growth: Option<GrowthRate>,
    /// The rule that starts an ordinary vacuum.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trigger: TriggerKind,
    /// Inputs that were guessed and not measured, a sentence each. The report repeats them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<String>,
    /// Statements of a migration that were not understood.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<Unread>,
    /// The server that it was captured from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Origin,
    /// What `vacsim tune` changed and promised, if it wrote this scenario.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tuned: Option<Tuned>,
    /// The hardware.
    #[serde(default, skip_serializing_if = "is_default")]
    pub machine: Machine,
    /// Server settings, as in postgresql.conf.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "schema", schemars(with = "schema::Settings"))]
    pub settings: Parameters,
    /// What the rest of the server does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: Cluster,
    /// The tables, in the order of their creation.
    #[serde(default, rename = "table")]
    pub tables: Vec<Table>,
    /// What happens once, or on a schedule.
    #[serde(default, rename = "step", skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// What happens all the time.
    #[serde(default, rename = "workload", skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<Workload>,
}

/// The rule that starts an ordinary vacuum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TriggerKind {
    /// PostgreSQL's own: dead and inserted rows against their thresholds.
    #[default]
    DeadRows,
    /// Hypothetical: pages that are not all-visible, against the scale factor's share of the table's pages.
    ModifiedPages,
}

/// Activity outside the scenario's tables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Cluster {
    /// Transaction IDs used a second, beyond those of the workloads.
    #[serde(skip_serializing_if = "is_default")]
    pub xid_rate: f64,
    /// Multixact IDs used a second.
    #[serde(skip_serializing_if = "is_default")]
    pub multixact_rate: f64,
    /// Members in each of those multixacts, on average; 2 if left out.
    #[serde(skip_serializing_if = "is_default")]
    pub multixact_members: Option<f64>,
    /// XID age of the catalogs at the start.
    #[serde(skip_serializing_if = "is_default")]
    pub catalog_xid_age: u64,
    /// Their multixact age.
    #[serde(skip_serializing_if = "is_default")]
    pub catalog_multixact_age: u64,
    /// Databases without a table here. They take the launcher's turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub databases: Vec<String>,
    /// The server has been up: shared buffers start filled, and the launcher is in mid-stride.
    #[serde(skip_serializing_if = "is_default")]
    pub warm: bool,
}

impl Scenario {
    /// A server with default settings and no tables.
    pub fn new(postgres: Major) -> Self {
        Self {
            format: FORMAT,
            postgres,
            duration: None,
            starts_at: None,
            time_zone: None,
            growth: None,
            trigger: TriggerKind::default(),
            inferred: Vec::new(),
            unread: Vec::new(),
            origin: Origin::default(),
            tuned: None,
            machine: Machine::default(),
            settings: Parameters::new(),
            cluster: Cluster::default(),
            tables: Vec::new(),
            steps: Vec::new(),
            workloads: Vec::new(),
        }
    }

    /// Every setting at the start: the version's defaults under the scenario's own.
    pub fn resolved_settings(&self) -> Result<Settings, ParameterError> {
        let mut settings = Settings::new(self.postgres);
        for (name, value) in &self.settings {
            settings.set(name, value)?;
        }
        Ok(settings)
    }

    /// The position of the table that a step or statement names: by its name as written, as `schema.name`, or as
    /// `database.schema.name`.
    pub fn table_position(&self, name: &str) -> Option<usize> {
        let find = |matches: &dyn Fn(&Table) -> bool| self.tables.iter().position(matches);
        find(&|table| table.name == name)
            .or_else(|| find(&|table| table.qualified_name() == name))
            .or_else(|| find(&|table| table.qualified_name().strip_prefix("public.") == Some(name)))
            .or_else(|| find(&|table| format!("{}.{}", table.database(), table.qualified_name()) == name))
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
