//! The settings that managed services start with. docs/advice.md gives the source of each.

use std::fmt;
use std::str::FromStr;

use vacsim::Scenario;
use vacsim::scenario::Provider;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_pg::{Setting, Unit};

use crate::error::ChangeError;

const GIB: f64 = 1_073_741_824.0;
const USAGE: &str =
    "write provider=azure, or provider=rds:64GB, aurora:64GB or cloudsql:64GB with the instance's memory";

/// A managed service whose default settings differ from PostgreSQL's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ManagedService {
    /// Amazon RDS for PostgreSQL, whose defaults are formulas of the instance's memory.
    Rds {
        /// That memory.
        memory_bytes: f64,
    },
    /// Amazon Aurora PostgreSQL, likewise.
    Aurora {
        /// The instance's memory.
        memory_bytes: f64,
    },
    /// Google Cloud SQL for PostgreSQL.
    CloudSql {
        /// The instance's memory.
        memory_bytes: f64,
    },
    /// Azure Database for PostgreSQL, flexible server.
    Azure,
}

impl ManagedService {
    /// Gives the service's default to each setting that the scenario does not set, as a parameter group does.
    /// Advice then takes the service's form.
    pub(crate) fn apply(self, scenario: &mut Scenario) {
        scenario.origin.provider = Some(self.provider());
        for (setting, value) in self.defaults() {
            let is_set = scenario.settings.keys().any(|name| name.trim().eq_ignore_ascii_case(setting.name()));
            if let Some((_, definition)) = Setting::find(setting.name(), scenario.postgres).ok().filter(|_| !is_set) {
                scenario.settings.insert(setting.name().to_owned(), definition.show(value));
            }
        }
    }

    fn provider(self) -> Provider {
        match self {
            Self::Rds { .. } => Provider::Rds,
            Self::Aurora { .. } => Provider::Aurora,
            Self::CloudSql { .. } => Provider::CloudSql,
            Self::Azure => Provider::Azure,
        }
    }

    /// In each setting's base unit.
    fn defaults(self) -> Vec<(Setting, f64)> {
        use Setting::*;
        let amazon = |memory: f64| {
            vec![
                (AutovacuumVacuumScaleFactor, 0.1),
                (AutovacuumAnalyzeScaleFactor, 0.05),
                (AutovacuumMaxWorkers, (memory / 64_371_566_592.0).floor().max(3.0)),
                (AutovacuumVacuumCostLimit, ((memory / (20.0 * GIB)).log2() * 600.0).floor().clamp(200.0, 10_000.0)),
                (MaintenanceWorkMem, ((memory / 63_963_136.0).floor() * 1024.0).max(65_536.0)),
                (LogAutovacuumMinDuration, 10_000.0),
            ]
        };
        match self {
            Self::Rds { memory_bytes } => {
                let buffers = (memory_bytes / 4.0 / PAGE_BYTES as f64).floor().max(16.0);
                let own = vec![(AutovacuumNaptime, 15.0), (VacuumCostPageMiss, 5.0), (SharedBuffers, buffers)];
                [amazon(memory_bytes), own].concat()
            }
            Self::Aurora { memory_bytes } => {
                let own = vec![
                    (AutovacuumNaptime, 5.0),
                    (AutovacuumVacuumCostDelay, 5.0),
                    (VacuumCostPageMiss, 0.0),
                    (AutovacuumWorkMem, (memory_bytes / 32_768.0).floor().max(131_072.0)),
                    (SharedBuffers, ((memory_bytes / 12_038.0).floor() - 50_003.0).max(16_384.0)),
                    (VacuumFailsafeAge, 1.2e9),
                    (VacuumMultixactFailsafeAge, 1.2e9),
                ];
                [amazon(memory_bytes), own].concat()
            }
            Self::CloudSql { memory_bytes } => {
                vec![(SharedBuffers, (0.33 * memory_bytes / PAGE_BYTES as f64).floor().max(16.0))]
            }
            Self::Azure => vec![(VacuumCostPageMiss, 10.0)],
        }
    }
}

/// A size with its unit, such as `64GB`.
pub(crate) fn size_bytes(written: &str) -> Option<f64> {
    let has_unit = written.trim().ends_with(['b', 'B']);
    Unit::Kib.parse(written).filter(|kib| has_unit && *kib > 0.0).map(|kib| kib * 1024.0)
}

impl FromStr for ManagedService {
    type Err = ChangeError;

    fn from_str(written: &str) -> Result<Self, ChangeError> {
        let (name, memory) = written.split_once(':').unwrap_or((written, ""));
        match (name.trim().to_ascii_lowercase().as_str(), size_bytes(memory).filter(|bytes| *bytes <= 8192.0 * GIB)) {
            ("rds", Some(memory_bytes)) => Ok(Self::Rds { memory_bytes }),
            ("aurora", Some(memory_bytes)) => Ok(Self::Aurora { memory_bytes }),
            ("cloudsql", Some(memory_bytes)) => Ok(Self::CloudSql { memory_bytes }),
            ("azure", _) if memory.is_empty() => Ok(Self::Azure),
            _ => Err(ChangeError::new(USAGE)),
        }
    }
}

impl fmt::Display for ManagedService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rds { memory_bytes } => write!(f, "rds:{}GB", memory_bytes / GIB),
            Self::Aurora { memory_bytes } => write!(f, "aurora:{}GB", memory_bytes / GIB),
            Self::CloudSql { memory_bytes } => write!(f, "cloudsql:{}GB", memory_bytes / GIB),
            Self::Azure => f.write_str("azure"),
        }
    }
}
