//! Validation. It is the engine's only guard: the engine may panic on a scenario that is refused here.

mod life;
mod step;
mod table;
mod workload;

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::ops::RangeInclusive;

use vacsim_pg::{Definition, Major, Settings, SimTime, TableOption};

use super::error::Within;
use super::write::separated;
use super::{
    Cluster, DEFAULT_DATABASE, FORMAT, GrowthRate, Machine, Parameters, Scenario, ScenarioError, Table, TableNames,
    limits,
};

type Check = Result<(), ScenarioError>;

/// Returns an error with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, at $key:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(ScenarioError::new(format_args!($($message)+))).at($key);
        }
    };
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(ScenarioError::new(format_args!($($message)+)));
        }
    };
}
use require;

impl Scenario {
    /// Checks every name, range and limit, for the scenario's version of PostgreSQL.
    pub fn validate(&self) -> Result<(), ScenarioError> {
        format(self.format)?;
        positive_time("duration", self.duration)?;
        machine(&self.machine).at("machine")?;
        settings(&self.settings, self.postgres).at("settings")?;
        cluster(&self.cluster).at("cluster")?;
        let rest = self.cluster.xid_rate.max(self.cluster.multixact_rate);
        require!(
            rest * grown(self.growth, self.duration.unwrap_or_default()) <= limits::RATE,
            at "growth",
            "growth takes the cluster beyond {} IDs a second, which is the most; shorten the run, or lower the growth",
            limits::RATE
        );
        table::all(self)?;
        each("table", &self.tables, life::check)?;
        at_most("step", self.steps.len(), limits::ENTRIES)?;
        at_most("workload", self.workloads.len(), limits::ENTRIES)?;
        let context = Context::of(self)?;
        each("step", &self.steps, |step| step::check(step, &context))?;
        step::order(self)?;
        each("workload", &self.workloads, |workload| workload::check(workload, &context))
    }
}

/// What steps and workloads can refer to.
struct Context<'a> {
    scenario: &'a Scenario,
    tables: TableNames<'a>,
    databases: BTreeSet<&'a str>,
}

impl<'a> Context<'a> {
    fn of(scenario: &'a Scenario) -> Result<Self, ScenarioError> {
        let mut databases = BTreeSet::from([DEFAULT_DATABASE, "template1"]);
        databases.extend(scenario.tables.iter().map(Table::database));
        databases.extend(scenario.cluster.databases.iter().map(String::as_str));
        require!(databases.len() <= limits::DATABASES, "a scenario may have at most {} databases", limits::DATABASES);
        Ok(Self { scenario, tables: scenario.table_names(), databases })
    }

    fn table(&self, name: &str) -> Result<&'a Table, ScenarioError> {
        self.tables.find(name).map(|position| &self.scenario.tables[position]).at("table")
    }

    /// When something that goes on until `until` stops; refused if it never does.
    fn end(&self, what: &str, until: Option<SimTime>) -> Result<SimTime, ScenarioError> {
        until.into_iter().chain(self.scenario.duration).min().ok_or_else(|| {
            ScenarioError::new(format_args!(
                "this {what} never ends; give the scenario a duration, such as duration = \"1d\", or give it an `until`"
            ))
        })
    }
}

pub(super) fn format(format: u32) -> Check {
    require!(format == FORMAT, at "format", "this release of vacsim reads format {FORMAT}, not {format}");
    Ok(())
}

pub(super) fn machine(machine: &Machine) -> Check {
    if let Some(name) = machine.storage.as_deref().filter(|_| machine.profile().is_none()) {
        return Err(ScenarioError::unknown("machine profile", name, Machine::storage_names())).at("storage");
    }
    within("disk_gb", machine.disk_gb, 0.001..=1e9)?;
    within("cpu_scale", machine.cpu_scale, 0.001..=1000.0)?;
    within("cores", machine.cores, 1.0..=4096.0)?;
    share("os_cache_share", machine.os_cache_share)?;
    within("read_latency_us", machine.read_latency_us, 0.0..=1e7)?;
    within("flush_latency_us", machine.flush_latency_us, 0.0..=1e7)?;
    within("sleep_overshoot_us", machine.sleep_overshoot_us, 0.0..=1e6)?;
    // Zero stands for no limit.
    within("iops", machine.iops.filter(|iops| *iops != 0.0), 1.0..=1e9)?;
    within("throughput_mb_s", machine.throughput_mb_s.filter(|limit| *limit != 0.0), 0.01..=1e7)
}

pub(super) fn cluster(cluster: &Cluster) -> Check {
    within("xid_rate", cluster.xid_rate, 0.0..=limits::RATE)?;
    within("multixact_rate", cluster.multixact_rate, 0.0..=limits::RATE)?;
    within("multixact_members", cluster.multixact_members, 1.0..=f64::from(limits::CLIENTS))?;
    within("catalog_multixact_age", cluster.catalog_multixact_age, 0..=limits::AGE)?;
    within("catalog_xid_age", cluster.catalog_xid_age, 0..=limits::AGE)?;
    let mut seen = HashSet::new();
    each("databases", &cluster.databases, |database| {
        require!(seen.insert(database), "the database {database:?} is listed twice");
        name(database)
    })
}

fn settings(given: &Parameters, major: Major) -> Check {
    let (mut settings, mut seen) = (Settings::new(major), HashSet::new());
    for (name, value) in given {
        let setting = settings.set(name, value).map_err(ScenarioError::from).at(name)?;
        require!(seen.insert(setting), at name, "{} is given twice; remove one", setting.name());
    }
    Ok(())
}

/// The definition of a storage parameter, which may have the prefix `toast.`.
pub(super) fn option(name: &str, major: Major) -> Result<&'static Definition, ScenarioError> {
    let of_toast = name.strip_prefix("toast.");
    let (option, definition) = TableOption::find(of_toast.unwrap_or(name), major)?;
    if of_toast.is_some() && !option.applies_to_toast() {
        let message = format!("a TOAST table has no {}; remove the prefix `toast.`", option.name());
        return Err(ScenarioError::new(message).blaming_key());
    }
    Ok(definition)
}

fn options(given: &Parameters, major: Major) -> Check {
    given.iter().try_for_each(|(name, value)| {
        option(name, major).and_then(|definition| Ok(definition.parse(value).map(drop)?)).at(name)
    })
}

/// The highest factor that a growth reaches by `end`.
fn grown(growth: Option<GrowthRate>, end: SimTime) -> f64 {
    growth.map_or(1.0, |growth| growth.factor_at(end).clamp(1.0, f64::MAX))
}

fn each<'a, T>(key: &str, items: &'a [T], mut check: impl FnMut(&'a T) -> Check) -> Check {
    items.iter().enumerate().try_for_each(|(position, item)| check(item).at_item(key, position))
}

/// Passes a key that is left out.
fn within<T: PartialOrd + Display>(key: &str, value: impl Into<Option<T>>, range: RangeInclusive<T>) -> Check {
    let Some(value) = value.into().filter(|value| !range.contains(value)) else { return Ok(()) };
    let [value, least, most] = [&value, range.start(), range.end()].map(|number| separated(&number.to_string()));
    Err(ScenarioError::new(format_args!("{key} must be from {least} to {most}, not {value}"))).at(key)
}

fn share(key: &str, value: impl Into<Option<f64>>) -> Check {
    within(key, value, 0.0..=1.0)
}

fn at_most(key: &str, count: usize, limit: usize) -> Check {
    require!(count <= limit, at key, "`{key}` may have at most {limit} entries, not {count}");
    Ok(())
}

fn time(key: &str, time: Option<SimTime>) -> Check {
    require!(time <= Some(SimTime::LIMIT), at key, "{key} may be at most 100 years");
    Ok(())
}

fn positive_time(key: &str, span: Option<SimTime>) -> Check {
    require!(span != Some(SimTime::ZERO), at key, "`{key}` must be longer than 0, such as \"1h\"");
    time(key, span)
}

fn name(name: &str) -> Check {
    require!(!name.is_empty(), "a name cannot be empty");
    require!(name.len() <= limits::NAME_BYTES, "a name may have at most {} bytes", limits::NAME_BYTES);
    require!(!name.contains('\0'), "a name cannot hold a NUL character");
    Ok(())
}

/// The `set` and `shift` of an update, in a step or a statement.
fn assignments(table: &Table, set: &[String], shift: Option<i64>) -> Check {
    require!(!set.is_empty(), at "set", "an update needs `set`, the list of columns that it changes");
    let mut seen = HashSet::new();
    each("set", set, |column| {
        require!(seen.insert(column), "the column {column:?} is listed twice");
        table::column_named(table, column).map(drop)
    })?;
    within("shift", shift, -(limits::ROWS as i64)..=limits::ROWS as i64)
}

/// Refuses a key that is given where it has no meaning.
fn out_of_place(key: &str, why: impl Display) -> Check {
    Err(ScenarioError::new(format_args!("`{key}` does not belong here: {why}")).blaming_key()).at(key)
}
