//! The places where people keep a server's settings, and the form that each takes.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use vacsim::Scenario;
use vacsim::scenario::Provider;
use vacsim_pg::sql::comment;

use super::entry::Entry;

/// Where a server's settings are made. Storage parameters are set by SQL everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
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

    /// The lines that make the settings. Their names and values come from PostgreSQL's own lists, and need no quoting.
    pub(super) fn lines(self, settings: &[Entry<'_>]) -> Vec<String> {
        let each = |indent: &str, line: &dyn Fn(&Entry<'_>) -> String| {
            let lines =
                settings.iter().flat_map(|entry| comment("#", &entry.remark()).into_iter().chain([line(entry)]));
            lines.map(|line| format!("{indent}{line}")).collect::<Vec<_>>()
        };
        let yaml = |entry: &Entry<'_>| format!("{}: \"{}\"", entry.knob.name, entry.with_unit());
        let (head, body, foot) = match self {
            _ if settings.is_empty() => return Vec::new(),
            Self::Psql => return Vec::new(),
            Self::Conf => (CONF, each("", &|entry| format!("{} = '{}'", entry.knob.name, entry.with_unit())), ""),
            Self::Rds => (RDS, each("", &rds_parameter), RDS_END),
            Self::Cloudsql => (
                CLOUDSQL,
                each("", &|entry| format!("flag {} {}", entry.knob.name, entry.without_unit())),
                CLOUDSQL_END,
            ),
            Self::Azure => {
                (AZURE, each("", &|entry| format!("parameter {} {}", entry.knob.name, entry.without_unit())), "")
            }
            Self::Cnpg => (CNPG, each("      ", &yaml), ""),
            Self::Patroni => (PATRONI, each("    ", &yaml), ""),
        };
        head.lines().map(str::to_owned).chain(body).chain(foot.lines().map(str::to_owned)).collect()
    }
}

/// RDS writes a switch as 0 or 1.
fn rds_parameter(entry: &Entry<'_>) -> String {
    let method = if entry.needs_restart() { "pending-reboot" } else { "immediate" };
    let value = match entry.without_unit() {
        word if word == "on" || word == "off" => entry.number().to_string(),
        value => value,
    };
    format!("set -- \"$@\" ParameterName={},ParameterValue={value},ApplyMethod={method}", entry.knob.name)
}

const CONF: &str = "# Put these lines at the end of postgresql.conf, and reload. postgresql.auto.conf outranks them.";

const RDS: &str = r#"#!/bin/sh
set -eu
: "${PARAMETER_GROUP:?name the DB parameter group of the instance; a default group cannot be changed}"
set --"#;

const RDS_END: &str =
    r#"aws rds modify-db-parameter-group --db-parameter-group-name "$PARAMETER_GROUP" --parameters "$@""#;

const CLOUDSQL: &str = r#"#!/bin/sh
set -eu
: "${INSTANCE:?name the Cloud SQL instance}"
# --database-flags clears every flag that it does not list, so this starts from the present ones. It needs jq.
present=$(gcloud sql instances describe "$INSTANCE" --format=json)
flags=$(printf '%s' "$present" | jq '.settings.databaseFlags // [] | from_entries')
flag() { flags=$(printf '%s' "$flags" | jq --arg name "$1" --arg value "$2" '.[$name] = $value'); }"#;

const CLOUDSQL_END: &str = r#"list=$(printf '%s' "$flags" | jq -r 'to_entries | map("\(.key)=\(.value)") | join("|")')
gcloud sql instances patch "$INSTANCE" --database-flags="^|^$list""#;

const AZURE: &str = r#"#!/bin/sh
set -eu
: "${RESOURCE_GROUP:?name the resource group}" "${SERVER:?name the flexible server}"
parameter() {
  az postgres flexible-server parameter set -g "$RESOURCE_GROUP" --server-name "$SERVER" --name "$1" --value="$2"
}"#;

const CNPG: &str =
    "# Merge this into the Cluster's manifest, or: kubectl patch cluster NAME --type merge --patch-file FILE
spec:
  postgresql:
    parameters:";

const PATRONI: &str = "# Apply this with: patronictl edit-config --apply FILE
postgresql:
  parameters:";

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
