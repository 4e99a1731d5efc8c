//! `[[workload]]`: transactions that arrive all the time.

use serde::{Deserialize, Serialize};
use vacsim_pg::{Calendar, SimTime};

use super::form::{Form, only_one};
use super::{DEFAULT_DATABASE, GrowthRate, Scenario, is_default};

/// Transactions of one shape, with Poisson arrivals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Workload {
    /// Transactions a second, from all clients together.
    pub rate: f64,
    /// Backends, each with its own insert target and statistics timer; 1 if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clients: Option<u32>,
    /// When it starts.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub from: Option<SimTime>,
    /// When it stops.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub until: Option<SimTime>,
    /// It runs only now and then, as a job does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recurs: Option<Recurrence>,
    /// Share of the transactions that abort.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: f64,
    /// Transaction IDs that a writing transaction uses; 1 if left out. Less, where it stands for part of a real one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub xids: Option<f64>,
    /// Factors on the rate for equal parts of each day. The first begins at midnight.
    #[serde(default, skip_serializing_if = "is_default")]
    pub daily: Vec<f64>,
    /// Factors on the rate for equal parts of each week. The first begins on Monday.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weekly: Vec<f64>,
    /// How fast its rate grows after `from`, in place of the `growth` of its tables and of the server.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub growth: Option<GrowthRate>,
    /// Later rates, in the order of their times.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: Vec<RateChange>,
    /// How long each transaction lasts, and holds the horizon and its row locks.
    #[serde(rename = "for", default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub length: Option<SimTime>,
    /// Temporary tables that each transaction creates and drops.
    #[serde(default, skip_serializing_if = "is_default")]
    pub temp_tables: Option<TempTables>,
    /// Its statements, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub transaction: Vec<Statement>,
}

/// The spells in which a workload runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Recurrence {
    /// From the start of one to that of the next.
    #[cfg_attr(feature = "schema", schemars(with = "super::schema::Time"))]
    pub every: SimTime,
    /// How long each lasts.
    #[serde(rename = "for")]
    #[cfg_attr(feature = "schema", schemars(with = "super::schema::Time"))]
    pub length: SimTime,
    /// When the first begins; with the run if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub at: SimTime,
}

impl Recurrence {
    /// For `length` in `every` interval, first `at` a time.
    pub fn new(every: SimTime, length: SimTime, at: SimTime) -> Self {
        Self { every, length, at }
    }
}

/// Temporary tables, whose rows in the catalogs are inserted and soon deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TempTables {
    /// Columns of each.
    pub columns: u32,
    /// How many a transaction creates; 1 if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<u32>,
    /// Their database; that of the workload's first table if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub database: Option<String>,
}

/// A workload's rate from some time on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RateChange {
    /// When.
    #[cfg_attr(feature = "schema", schemars(with = "super::schema::Time"))]
    pub at: SimTime,
    /// Transactions a second.
    pub rate: f64,
}

/// What a statement does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    /// Adds rows.
    Insert,
    /// Draws the columns in `set` anew.
    Update,
    /// Removes rows.
    Delete,
    /// Reads rows.
    Select,
    /// Picks one of `keys` keys, and updates its row, or inserts one if it has none.
    Upsert,
    /// Deletes rows, and inserts them again under the same keys.
    Replace,
    /// Locks rows `FOR KEY SHARE`, as the check of a foreign key does in the table that it refers to.
    Lock,
}

/// One statement of a transaction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Statement {
    /// What it does.
    #[serde(rename = "do")]
    pub operation: Operation,
    /// The table.
    pub table: String,
    /// Consecutive ids taken from the one picked, or rows inserted; 1 if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: Option<u32>,
    /// Columns that an update draws anew.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: Vec<String>,
    /// Adds this to those columns instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shift: Option<i64>,
    /// How the first id is chosen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pick: Pick,
    /// With a `hot` or `zipf` pick: the popular rows lie all over the table, and not side by side at its start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scattered: bool,
    /// With `scattered`: the popular rows lie in runs of so many consecutive ids; 1 if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scattered_by: Option<u32>,
    /// A pick that finds no live row is drawn again, so the statement keeps its rate when rows are deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: bool,
    /// How many keys an upsert picks from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Option<u64>,
    /// The name of the B-tree through which it finds its rows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub via: Option<String>,
    /// It finds its rows by reading the whole heap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seq_scan: bool,
}

impl Workload {
    /// A steady workload of one client.
    pub fn new(rate: f64, transaction: Vec<Statement>) -> Self {
        Self { rate, transaction, ..Self::default() }
    }

    /// [`Scenario::rate_at`] by its own keys alone, on a clock that starts at midnight on a Monday.
    pub fn rate_at(&self, time: SimTime) -> (f64, SimTime) {
        self.rate_on(&Calendar::default(), self.growth, time)
    }

    /// Its own growth counts from its own start, and any other from that of the run.
    pub fn grows_from(&self) -> SimTime {
        self.growth.and(self.from).unwrap_or_default()
    }

    pub(crate) fn rate_on(&self, calendar: &Calendar, growth: Option<GrowthRate>, time: SimTime) -> (f64, SimTime) {
        let (from, until) = (self.from.unwrap_or_default(), self.until.unwrap_or(SimTime::NEVER));
        if time >= until {
            return (0.0, SimTime::NEVER);
        }
        if time < from {
            return (0.0, from);
        }
        let past = self.changes.partition_point(|change| change.at <= time);
        let mut rate = self.changes[..past].last().map_or(self.rate, |change| change.rate);
        let mut next = self.changes.get(past).map_or(until, |change| change.at.min(until));
        if let Some(Recurrence { every, length, at }) = self.recurs {
            match calendar.repeats_around(at, every, time) {
                (Some(last), _) if time < last + length => next = next.min(last + length),
                (_, coming) => return (0.0, coming.min(until)),
            }
        }
        for (factors, period) in [(&self.daily, SimTime::DAY), (&self.weekly, SimTime::WEEK)] {
            if !factors.is_empty() {
                let (parts, period) = (factors.len() as u128, u128::from(period.as_nanos()));
                let clock = calendar.time_of_week(time);
                let part = u128::from(clock.as_nanos()) * parts / period;
                rate *= factors[(part % parts) as usize];
                next = next.min(time + (SimTime::from_nanos(((part + 1) * period).div_ceil(parts) as u64) - clock));
            }
        }
        let grows_from = self.grows_from();
        if let Some((factor, end)) = growth.map(|growth| growth.step_at(time - grows_from)) {
            (rate, next) = (rate * factor, next.min(grows_from + end));
        }
        (rate, next)
    }
}

impl Scenario {
    /// A workload's transactions a second at a time, with its curves and its growth, and when that next may change.
    pub fn rate_at(&self, workload: &Workload, time: SimTime) -> (f64, SimTime) {
        let growth = self.has_growth().then(|| self.growth_of(workload, &self.table_names())).flatten();
        workload.rate_on(&self.schedule_calendar(), growth, time)
    }

    /// The database of a workload's temporary tables, or else that of its first statement.
    pub fn database_of<'a>(&'a self, workload: &'a Workload) -> &'a str {
        let of_table = || Some(self.tables[self.table_position(&workload.transaction.first()?.table)?].database());
        let given = workload.temp_tables.as_ref().and_then(|temp| temp.database.as_deref());
        given.or_else(of_table).unwrap_or(DEFAULT_DATABASE)
    }
}

impl RateChange {
    /// The rate from a time on.
    pub fn new(at: SimTime, rate: f64) -> Self {
        Self { at, rate }
    }
}

impl Statement {
    /// A statement on one row, picked evenly.
    pub fn new(operation: Operation, table: impl Into<String>) -> Self {
        Self {
            operation,
            table: table.into(),
            rows: None,
            set: Vec::new(),
            shift: None,
            pick: Pick::Uniform,
            scattered: false,
            scattered_by: None,
            retry: false,
            keys: None,
            via: None,
            seq_scan: false,
        }
    }

    /// An update of some columns of one row, picked evenly.
    pub fn update<S: Into<String>>(table: impl Into<String>, set: impl IntoIterator<Item = S>) -> Self {
        Self { set: set.into_iter().map(Into::into).collect(), ..Self::new(Operation::Update, table) }
    }
}

/// How a statement chooses its first id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "Form<PickKeys>", into = "Form<PickKeys>")]
#[non_exhaustive]
pub enum Pick {
    /// `"uniform"`: any from 1 to the highest.
    #[default]
    Uniform,
    /// `"oldest"`: the lowest live ones, as a queue's reader takes them.
    Oldest,
    /// `{ newest = N }`: any of the N highest.
    Newest(u64),
    /// `{ hot = 0.1, share = 0.9 }`: 90% of picks among the lowest 10% of ids.
    Hot {
        /// Share of the ids that are hot.
        hot: f64,
        /// Share of the picks that go to them.
        share: f64,
    },
    /// `{ zipf = S }`: as pgbench's `random_zipfian` over the rows at the start.
    Zipf(f64),
    /// `"live"`: any from the lowest live id to the highest, so a table that drops its old rows is not missed.
    Live,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct PickKeys {
    newest: Option<u64>,
    hot: Option<f64>,
    share: Option<f64>,
    zipf: Option<f64>,
}

const WORDS: [(&str, Pick); 3] = [("uniform", Pick::Uniform), ("oldest", Pick::Oldest), ("live", Pick::Live)];

impl From<Pick> for Form<PickKeys> {
    fn from(pick: Pick) -> Self {
        let none = PickKeys::default();
        match pick {
            Pick::Newest(ids) => Self::Keys(PickKeys { newest: Some(ids), ..none }),
            Pick::Hot { hot, share } => Self::Keys(PickKeys { hot: Some(hot), share: Some(share), ..none }),
            Pick::Zipf(exponent) => Self::Keys(PickKeys { zipf: Some(exponent), ..none }),
            _ => Self::Word(WORDS.iter().filter(|(_, named)| *named == pick).map(|(word, _)| *word).collect()),
        }
    }
}

impl TryFrom<Form<PickKeys>> for Pick {
    type Error = &'static str;

    fn try_from(form: Form<PickKeys>) -> Result<Self, &'static str> {
        let pick = match form {
            Form::Word(word) => WORDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)).map(|(_, pick)| *pick),
            Form::Keys(keys) => only_one([
                keys.newest.map(Self::Newest),
                keys.hot.zip(keys.share).map(|(hot, share)| Self::Hot { hot, share }),
                keys.zipf.map(Self::Zipf),
            ])
            .filter(|_| keys.hot.is_some() == keys.share.is_some()),
        };
        pick.ok_or(
            "write one of \"uniform\", \"oldest\", \"live\", { newest = N }, { hot = 0.1, share = 0.9 } and { zipf = S }",
        )
    }
}
