//! The places where people keep a server's settings.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use vacsim::Scenario;
use vacsim::scenario::{Origin, Provider};
use vacsim_pg::Setting;

use crate::edits::Edits;

const AZURE_MAX_MEMORY_KIB: f64 = 2_097_151.0;

/// Where a server's settings are made. Storage parameters are set by SQL everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// ALTER SYSTEM, in the psql script.
    #[default]
    Psql,
    /// Lines of postgresql.conf.
    Conf,
    /// A parameter group of Amazon RDS or Aurora, through the `aws` command.
    Rds,
    /// Database flags of Google Cloud SQL, through `gcloud`.
    Cloudsql,
    /// Server parameters of Azure Database for PostgreSQL, through `az`.
    Azure,
    /// A patch for a CloudNativePG `Cluster`.
    Cnpg,
    /// Patroni's dynamic configuration.
    Patroni,
}

impl Target {
    /// Every target.
    pub const ALL: [Self; 7] =
        [Self::Psql, Self::Conf, Self::Rds, Self::Cloudsql, Self::Azure, Self::Cnpg, Self::Patroni];

    /// Its name on the command line and in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Psql => "psql",
            Self::Conf => "conf",
            Self::Rds => "rds",
            Self::Cloudsql => "cloudsql",
            Self::Azure => "azure",
            Self::Cnpg => "cnpg",
            Self::Patroni => "patroni",
        }
    }

    /// The one that fits what the scenario says of its server.
    pub fn of(scenario: &Scenario) -> Self {
        match scenario.origin.provider {
            Some(Provider::Rds | Provider::Aurora) => Self::Rds,
            Some(Provider::CloudSql) => Self::Cloudsql,
            Some(Provider::Azure) => Self::Azure,
            Some(Provider::Cnpg) => Self::Cnpg,
            Some(Provider::Patroni) => Self::Patroni,
            None if scenario.origin.alter_system != Some(false) => Self::Psql,
            _ => Self::Conf,
        }
    }

    /// The edits with the nearest values that the target takes, less those that then change nothing.
    pub fn fit(self, scenario: &Scenario, mut edits: Edits) -> Edits {
        edits.retain(|knob, value| {
            let definition = knob.definition(scenario.postgres).filter(|_| knob.table.is_none());
            let Some((definition, wanted)) = definition.and_then(|it| Some((it, it.parse(value.as_ref()?).ok()?)))
            else {
                return true;
            };
            let nearest = self.nearest(definition.name, wanted);
            let present = knob.written(scenario).and_then(|it| definition.parse(it).ok()).unwrap_or(definition.default);
            *value = Some(definition.show(nearest));
            nearest == wanted || nearest != present
        });
        edits
    }

    /// The value nearest to this one that the target takes for a setting, in its base unit.
    pub(super) fn nearest(self, setting: &str, value: f64) -> f64 {
        let is = |known: Setting| known.name() == setting;
        match self {
            // Rounding a delay down to 0 would lift the throttle altogether.
            Self::Azure if is(Setting::AutovacuumVacuumCostDelay) || is(Setting::VacuumCostDelay) => value.ceil(),
            Self::Azure if is(Setting::AutovacuumWorkMem) || is(Setting::MaintenanceWorkMem) => {
                value.min(AZURE_MAX_MEMORY_KIB)
            }
            _ => value,
        }
    }

    /// Where a person makes a setting, to follow "In".
    pub(super) fn place(self, origin: &Origin) -> &'static str {
        match (self, origin.provider) {
            (Self::Conf, Some(Provider::AlloyDb)) | (Self::Cloudsql, _) => "the instance's database flags",
            (Self::Psql | Self::Conf, _) => "postgresql.conf",
            (Self::Rds, Some(Provider::Aurora)) => "the DB cluster parameter group",
            (Self::Rds, _) => "the DB parameter group",
            (Self::Azure, _) => "the server parameters",
            (Self::Cnpg, _) => "spec.postgresql.parameters of the Cluster",
            (Self::Patroni, _) => "postgresql.parameters of patronictl edit-config",
        }
    }

    pub(super) fn takes_units(self) -> bool {
        !matches!(self, Self::Rds | Self::Cloudsql | Self::Azure)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|target| target.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("choose from {}", Self::ALL.map(Self::name).join(", ")))
    }
}
