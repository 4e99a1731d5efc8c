//! One change to a scenario, as `--set`, `compare`, `sweep`, findings and tuning all write it.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use vacsim::scenario::{Assignment, GrowthRate, Statement, TriggerKind};
use vacsim::{Major, Scenario, SimTime, Value};

use crate::edits::Knob;
use crate::error::ChangeError;
use crate::maintenance::{Maintenance, Schedule, hold};
use crate::managed::{ManagedService, size_bytes};
use crate::migration::{self, Migration};
use crate::names::position_of;
use crate::version::{assign, set_version};

const MAX_LOAD: f64 = 1000.0;

/// One change to a scenario. It is read from `NAME=VALUE`, and printed the same way.
///
/// ```
/// use vacsim_change::Change;
///
/// let change: Change = "load=1.5".parse()?;
/// assert_eq!(change, Change::Load(1.5));
/// assert_eq!(change.to_string(), "load=1.5");
/// # Ok::<(), vacsim_change::ChangeError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change {
    /// A setting, a storage parameter, or a key of `[machine]` or `[cluster]`.
    Set(Assignment),
    /// `postgres=N`: another major version.
    Postgres(Major),
    /// `load=FACTOR`: every rate multiplied. Steps stay as they are.
    Load(f64),
    /// `growth=8%/month`, or `TABLE.growth=8%/month`: traffic that grows.
    Growth {
        /// None for the whole server.
        table: Option<String>,
        /// How fast.
        rate: GrowthRate,
    },
    /// `machine=NAME`: another storage profile.
    Storage(String),
    /// `trigger=modified_pages`, which PostgreSQL lacks, or `trigger=dead_rows`.
    Trigger(TriggerKind),
    /// `without=holds`, `without=step2+step3` or `without=nothing`: steps left out.
    Without(LeftOut),
    /// `file=NAME`: another scenario in the baseline's place.
    File(String),
    /// `provider=rds:64GB`: a managed service's defaults for the settings that the scenario does not set.
    Provider(ManagedService),
    /// `delete=TABLE:60%` and the like.
    Maintenance(Maintenance),
    /// `migration=FILE`.
    Migration(Migration),
    /// `hold=2h`: a snapshot that is held so long in the busiest database.
    Hold(SimTime),
    /// `at=`, `every=`, `batch=` or `pause=`, for the maintenance before it.
    Schedule(Schedule),
}

/// The steps that a variant leaves out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LeftOut {
    /// Every step that holds the horizon, and the `for` of workloads and of rows' lives.
    pub holds: bool,
    /// Steps by their position, from 0. They are written from 1.
    pub steps: BTreeSet<usize>,
}

impl Change {
    /// `without=holds`.
    pub fn without_holds() -> Self {
        Self::Without(LeftOut { holds: true, ..LeftOut::default() })
    }

    /// A server setting.
    pub fn setting(name: &str, value: impl Into<Value>) -> Self {
        Self::Set(Assignment::Setting { name: name.to_owned(), value: Some(value.into()) })
    }

    /// A key of `[machine]`.
    pub fn machine(key: &str, value: impl Into<Value>) -> Self {
        Self::Set(Assignment::Machine { key: key.to_owned(), value: value.into() })
    }

    /// The change that `NAME=VALUE` stands for.
    pub fn named(name: &str, value: &str) -> Result<Self, ChangeError> {
        let (name, value) = (name.trim(), value.trim());
        let keyword = name.to_ascii_lowercase();
        if let Some(maintenance) = Maintenance::named(&keyword, value) {
            return maintenance.map(Self::Maintenance);
        }
        if let Some(schedule) = Schedule::named(&keyword, value) {
            return schedule.map(Self::Schedule);
        }
        if keyword == "growth" || keyword.ends_with(".growth") {
            let table = name.rsplit_once('.').map(|(table, _)| table.to_owned());
            return Ok(Self::Growth { table, rate: value.parse().map_err(ChangeError::new)? });
        }
        Ok(match keyword.as_str() {
            "provider" => Self::Provider(value.parse()?),
            "disk" => {
                let bytes =
                    size_bytes(value).ok_or_else(|| ChangeError::new("give a size with its unit, such as 500GB"))?;
                Self::machine("disk_gb", bytes / f64::from(1 << 30))
            }
            "file" => Self::File(value.to_owned()),
            "migration" => Self::Migration(Migration { path: value.to_owned(), files: None }),
            "hold" => Self::Hold(value.parse().map_err(ChangeError::new)?),
            "postgres" => Self::Postgres(value.parse().map_err(ChangeError::new)?),
            "load" => Self::Load(load(value)?),
            "machine" => Self::Storage(value.to_owned()),
            "trigger" => Self::Trigger(trigger(value)?),
            "without" => Self::Without(value.parse()?),
            _ => Self::Set(format!("{name}={value}").parse().map_err(ChangeError::new)?),
        })
    }

    /// Whether it can give a server setting another value.
    pub(crate) fn may_set(&self, setting: &Knob) -> bool {
        match self {
            Self::Set(Assignment::Setting { name, .. }) => setting.is_named(name),
            other => matches!(other, Self::Provider(_) | Self::File(_)),
        }
    }

    /// Makes the change, or leaves the scenario as it was if that is refused. The caller validates the result.
    pub fn apply(&self, scenario: &mut Scenario) -> Result<(), ChangeError> {
        match self {
            Self::Set(assignment) => assign(scenario, assignment)?,
            Self::Postgres(major) => set_version(scenario, *major),
            Self::Load(factor) => multiply_load(scenario, *factor),
            Self::Growth { table, rate } => set_growth(scenario, table.as_deref(), *rate)?,
            Self::Storage(name) => Self::machine("storage", name.as_str()).apply(scenario)?,
            Self::Provider(service) => service.apply(scenario),
            Self::Maintenance(maintenance) => maintenance.apply(scenario)?,
            Self::Schedule(schedule) => schedule.apply(scenario)?,
            Self::Migration(migration) => migration::apply(&[migration], scenario)?,
            Self::Hold(length) => hold(scenario, *length),
            Self::Trigger(kind) => scenario.trigger = *kind,
            Self::Without(left_out) => {
                for position in left_out.positions(scenario)?.into_iter().rev() {
                    scenario.remove_step(position);
                }
                if left_out.holds {
                    shorten_transactions(scenario);
                }
            }
            Self::File(name) => return Err(ChangeError::new(format_args!("no scenario is named {name:?}"))),
        }
        Ok(())
    }
}

/// The names of the changes whose value holds the name of a file or a table.
pub(crate) fn keywords_before_names() -> impl Iterator<Item = &'static str> {
    Maintenance::USAGES.iter().map(|(keyword, _)| *keyword).chain(["file", "migration"])
}

/// Splits `NAME=VALUE`. The name of a table or a file may hold `=`; nothing else does.
pub fn name_and_value(written: &str) -> Option<(&str, &str)> {
    let is_keyword = |name: &str| keywords_before_names().any(|keyword| name.trim().eq_ignore_ascii_case(keyword));
    let first = written.split_once('=').filter(|(name, _)| is_keyword(name));
    first.or(written.rsplit_once('=')).map(|(name, value)| (name.trim(), value.trim()))
}

impl FromStr for Change {
    type Err = ChangeError;

    fn from_str(written: &str) -> Result<Self, ChangeError> {
        match name_and_value(written) {
            Some((name, value)) => Self::named(name, value),
            None => written.parse().map(Self::Set).map_err(ChangeError::new),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(assignment) => assignment.fmt(f),
            Self::Postgres(major) => write!(f, "postgres={major}"),
            Self::Load(factor) => write!(f, "load={factor}"),
            Self::Growth { table: None, rate } => write!(f, "growth={rate}"),
            Self::Growth { table: Some(table), rate } => write!(f, "{table}.growth={rate}"),
            Self::Storage(name) => write!(f, "machine={name}"),
            Self::Trigger(TriggerKind::ModifiedPages) => f.write_str("trigger=modified_pages"),
            Self::Trigger(_) => f.write_str("trigger=dead_rows"),
            Self::Without(left_out) => write!(f, "without={left_out}"),
            Self::Provider(service) => write!(f, "provider={service}"),
            Self::Maintenance(maintenance) => maintenance.fmt(f),
            Self::Schedule(schedule) => schedule.fmt(f),
            Self::Migration(migration) => write!(f, "migration={}", migration.path),
            Self::Hold(length) => write!(f, "hold={length}"),
            Self::File(name) => write!(f, "file={name}"),
        }
    }
}

impl LeftOut {
    /// The positions of the steps that are meant.
    pub fn positions(&self, scenario: &Scenario) -> Result<BTreeSet<usize>, ChangeError> {
        let steps = &scenario.steps;
        if let Some(position) = self.steps.range(steps.len()..).next() {
            let (number, count) = (position + 1, steps.len());
            return Err(ChangeError::new(format_args!("there is no step {number}; the scenario has {count}")));
        }
        let holds: BTreeSet<_> = (0..steps.len()).filter(|at| self.holds && steps[*at].action.is_hold()).collect();
        let mut stages = scenario.tables.iter().flat_map(|table| &table.life);
        let has_long_transactions =
            scenario.workloads.iter().any(|it| it.length.is_some()) || stages.any(|it| it.length.is_some());
        if self.holds && holds.is_empty() && !has_long_transactions {
            return Err(ChangeError::new("no step holds the horizon"));
        }
        Ok(&holds | &self.steps)
    }
}

impl FromStr for LeftOut {
    type Err = ChangeError;

    fn from_str(written: &str) -> Result<Self, ChangeError> {
        let mut left_out = Self::default();
        for word in written.to_ascii_lowercase().split('+').map(str::trim) {
            match (word, word.strip_prefix("step").and_then(|number| number.trim().parse::<usize>().ok())) {
                ("nothing", _) => {}
                ("holds", _) => left_out.holds = true,
                (_, Some(number @ 1..)) => left_out.steps.extend([number - 1]),
                _ => {
                    return Err(ChangeError::new(
                        "leave out holds, or steps by their number from 1, as in step2+step3",
                    ));
                }
            }
        }
        Ok(left_out)
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.steps.iter().map(|position| format!("step{}", position + 1));
        let words: Vec<_> = self.holds.then(|| "holds".to_owned()).into_iter().chain(steps).collect();
        if words.is_empty() { f.write_str("nothing") } else { f.write_str(&words.join("+")) }
    }
}

/// Lets the transactions of workloads and of rows' lives take no time.
pub fn shorten_transactions(scenario: &mut Scenario) {
    scenario.workloads.iter_mut().for_each(|workload| workload.length = None);
    scenario.tables.iter_mut().flat_map(|table| &mut table.life).for_each(|stage| stage.length = None);
}

/// Multiplies every rate.
pub fn multiply_load(scenario: &mut Scenario, factor: f64) {
    for workload in &mut scenario.workloads {
        workload.rate *= factor;
        workload.changes.iter_mut().for_each(|change| change.rate *= factor);
    }
    scenario.cluster.xid_rate *= factor;
    scenario.cluster.multixact_rate *= factor;
}

/// It replaces the growth that the scenario gives to any of the same traffic, such as a trend that was measured.
fn set_growth(scenario: &mut Scenario, table: Option<&str>, rate: GrowthRate) -> Result<(), ChangeError> {
    let Some(name) = table else {
        scenario.tables.iter_mut().for_each(|table| table.growth = None);
        scenario.workloads.iter_mut().for_each(|workload| workload.growth = None);
        scenario.growth = Some(rate);
        return Ok(());
    };
    let mut positions = scenario.partitions_of(name);
    if positions.is_empty() || scenario.table_position(name).is_some() {
        positions.push(position_of(scenario, name)?);
    }
    let names = scenario.table_names();
    let is_ours = |one: &Statement| names.position(&one.table).is_some_and(|at| positions.contains(&at));
    let reached: Vec<_> = scenario.workloads.iter().map(|workload| workload.transaction.iter().any(is_ours)).collect();
    scenario.workloads.iter_mut().zip(reached).filter(|(_, reached)| *reached).for_each(|(it, _)| it.growth = None);
    positions.into_iter().for_each(|at| scenario.tables[at].growth = Some(rate));
    Ok(())
}

fn load(value: &str) -> Result<f64, ChangeError> {
    let factor = value.trim_end_matches(['x', 'X']).parse::<f64>().ok();
    factor.filter(|factor| *factor > 0.0 && *factor <= MAX_LOAD).ok_or_else(|| {
        ChangeError::new(format_args!("the load is a factor on every rate, above 0 and up to {MAX_LOAD}, such as 1.5"))
    })
}

fn trigger(value: &str) -> Result<TriggerKind, ChangeError> {
    match value.to_ascii_lowercase().replace('-', "_").as_str() {
        "dead_rows" => Ok(TriggerKind::DeadRows),
        "modified_pages" => Ok(TriggerKind::ModifiedPages),
        _ => Err(ChangeError::new("the trigger is dead_rows, which is PostgreSQL's, or modified_pages")),
    }
}
