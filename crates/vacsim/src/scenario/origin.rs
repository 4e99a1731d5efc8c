//! `[origin]`: the server that a scenario was captured from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::is_default;

/// Where and when a scenario was captured. Dates count from it, and advice takes its form from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Origin {
    /// The server's `cluster_name`, or else its host.
    #[serde(skip_serializing_if = "is_default")]
    pub server: Option<String>,
    /// The moment at which the clock starts, in Unix seconds.
    #[serde(skip_serializing_if = "is_default")]
    pub at_s: Option<i64>,
    /// How far the server's time zone was ahead of UTC then.
    #[serde(skip_serializing_if = "is_default")]
    pub utc_offset_s: i32,
    /// Who manages the server, if anything shows that.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Option<Provider>,
    /// `allow_alter_system`, which PostgreSQL has from 17.
    #[serde(skip_serializing_if = "is_default")]
    pub alter_system: Option<bool>,
    /// The provider changes autovacuum's settings by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub adaptive_autovacuum: bool,
    /// Settings from the server's command line, which outranks ALTER SYSTEM.
    #[serde(skip_serializing_if = "is_default")]
    pub command_line: Vec<String>,
    /// The name of the file that each setting came from. Empty if the role could not see that.
    #[serde(skip_serializing_if = "is_default")]
    pub setting_files: BTreeMap<String, String>,
    /// Settings whose new values were waiting for a restart.
    #[serde(skip_serializing_if = "is_default")]
    pub pending_restart: Vec<String>,
    /// Its extensions that make tables of their own: `timescaledb`, `pg_partman` and `citus`.
    #[serde(skip_serializing_if = "is_default")]
    pub extensions: Vec<String>,
    /// Databases that were old or busy but were not read, a sentence each. They get the finding `unexplained`.
    #[serde(skip_serializing_if = "is_default")]
    pub unexplained: Vec<String>,
}

/// A managed service, or an operator that owns the server's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    /// Amazon RDS.
    Rds,
    /// Amazon Aurora.
    Aurora,
    /// Google Cloud SQL.
    CloudSql,
    /// Google AlloyDB.
    AlloyDb,
    /// Azure Database for PostgreSQL.
    Azure,
    /// CloudNativePG.
    Cnpg,
    /// Patroni.
    Patroni,
}
