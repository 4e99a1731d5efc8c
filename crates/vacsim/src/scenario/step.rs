//! `[[step]]`: something that happens once, or on a schedule.

use serde::{Deserialize, Serialize};
use vacsim_pg::{Major, SimTime, Value};

use super::form::{Form, only_one};
use super::{Parameters, Scenario, Table, is_default};

/// What a step does, with the keys of [`Step`] that it takes besides those that every step takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// `table`, `rows`, `for`, `rollback`.
    Insert,
    /// `table`, `where`, `set`, `for`, `shift`, `by_index`, `batch`, `in_procedure`, `rollback`.
    Update,
    /// `table`, `where`, `for`, `by_index`, `batch`, `in_procedure`, `rollback`.
    Delete,
    /// `table`, `freeze`, `parallel`, `index_cleanup`, `analyze`, `full`. A manual VACUUM.
    Vacuum,
    /// `table`. A manual ANALYZE.
    Analyze,
    /// `table`, `concurrently`. Rebuilds its indexes, blocking writes unless it is concurrent.
    Reindex,
    /// `table`, `options`. ALTER TABLE SET.
    AlterTable,
    /// `table`, `for`, `scan`, `index`, `concurrently`. Takes an exclusive lock, and holds it for its work.
    Ddl,
    /// An immediate checkpoint.
    #[default]
    Checkpoint,
    /// A checkpoint, and shared buffers emptied.
    Restart,
    /// Every table and index read into shared buffers.
    Prewarm,
    /// `count`.
    ConsumeXids,
    /// `database`, `for`, `age`, `may_stay`. A read-only transaction holds its database's horizon.
    HoldSnapshot,
    /// `database`, `for`, `age`, `may_stay`. A transaction that has written, or a prepared one.
    HoldXid,
    /// `for`, `age`, `logical`. A stalled slot holds every database's horizon; a logical one, only the catalogs'.
    ReplicationSlot,
    /// `for`, `age`. A query on a standby holds every database's horizon.
    StandbyFeedback,
    /// `settings`. ALTER SYSTEM and a reload.
    Set,
    /// `table`, `concurrently`, `analyze`. Writes it anew, as REPACK does from version 19 on, and pg_repack on any.
    Repack,
    /// `table`. Empties it.
    Truncate,
    /// `postgres`, `settings`. pg_upgrade to a later version, and an ANALYZE of every table.
    Upgrade,
}

impl Action {
    /// Whether it holds back an xmin horizon.
    pub fn is_hold(self) -> bool {
        matches!(self, Self::HoldSnapshot | Self::HoldXid | Self::ReplicationSlot | Self::StandbyFeedback)
    }
}

/// Something that happens once, or on a schedule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Step {
    /// What it does.
    #[serde(rename = "do")]
    pub action: Action,
    /// When. Without it and without `every`, before the clock starts.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub at: Option<SimTime>,
    /// In place of `at`: so long after the step before it has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub after: Option<SimTime>,
    /// Repeats it at this interval, from `at` or else from one interval in.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub every: Option<SimTime>,
    /// With `every`, when the repeats stop. Otherwise when a hold ends; without it or `for`, it never does.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub until: Option<SimTime>,
    /// How long each hold, lock, insert, update or delete lasts.
    #[serde(rename = "for", default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub length: Option<SimTime>,
    /// The table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// The database of a holder; that of the first table if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub database: Option<String>,
    /// Rows to insert.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: Option<u64>,
    /// Rows to update or delete; all if left out.
    #[serde(rename = "where", default, skip_serializing_if = "is_default")]
    pub filter: Option<Filter>,
    /// Columns that an update draws anew.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: Vec<String>,
    /// Adds this to those columns instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shift: Option<i64>,
    /// Finds a range of rows through the index on the first column, and not by a sequential scan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_index: bool,
    /// With `every`: each repeat takes the next so many ids through the index, until the rows of the start are done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch: Option<u64>,
    /// Its batches run in one DO block or procedure, whose backend reports their counts only after the last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_procedure: bool,
    /// Aborts the transaction.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollback: bool,
    /// VACUUM's option `FREEZE`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub freeze: bool,
    /// VACUUM's option `PARALLEL`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parallel: Option<u32>,
    /// VACUUM's option `INDEX_CLEANUP`: on, off or auto.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Switch>"))]
    pub index_cleanup: Option<Value>,
    /// VACUUM's option `ANALYZE`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub analyze: bool,
    /// VACUUM's option `FULL`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub full: bool,
    /// A REINDEX, a REPACK or other DDL lets statements through while it works.
    #[serde(default, skip_serializing_if = "is_default")]
    pub concurrently: bool,
    /// The DDL reads the whole heap, as the check of a new constraint does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: bool,
    /// The DDL builds this one of the table's indexes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub index: Option<String>,
    /// The command gives up after it has waited so long for its lock, and the steps `after` it do not run.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Time>"))]
    pub lock_timeout: Option<SimTime>,
    /// The version to upgrade to.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::schema::Version>"))]
    pub postgres: Option<Major>,
    /// Transaction IDs to use up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<u64>,
    /// XID age that a holder already has when it starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub age: Option<u64>,
    /// The `for` of a hold is a guess. The ranges of a run reach to one in which it never ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_stay: bool,
    /// The slot is a logical one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub logical: bool,
    /// Settings to change.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "super::schema::Settings"))]
    pub settings: Parameters,
    /// Storage parameters to change.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(with = "super::schema::Options"))]
    pub options: Parameters,
    /// What reports call it, such as the place of its statement in a migration.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: Option<String>,
}

impl Step {
    /// A step before the clock starts, with no key but `do`.
    pub fn new(action: Action) -> Self {
        Self { action, ..Self::default() }
    }

    /// How many batches it takes on its table; none without `batch`.
    pub fn batches(&self, table: &Table) -> Option<u64> {
        let ids = if let Some(Filter::First(last)) = self.filter { last } else { table.rows };
        self.batch.map(|batch| ids.div_ceil(batch.max(1)).max(1))
    }
}

impl Scenario {
    /// The position of the step that starts the sequence in which a step stands; its own unless it has `after`.
    pub fn first_of_sequence(&self, position: usize) -> usize {
        self.steps[..=position].iter().rposition(|step| step.after.is_none()).unwrap_or(0)
    }

    /// When a step first happens, if no command before it in its sequence takes time; none if it is before the clock.
    pub fn earliest_start(&self, position: usize) -> Option<SimTime> {
        let first = self.first_of_sequence(position);
        let start = self.steps[first].at.or(self.steps[first].every)?;
        let gap = |pair: &[Step]| self.own_time(&pair[0]) + pair[1].after.unwrap_or_default();
        Some(self.steps[first..=position].windows(2).map(gap).fold(start, |time, gap| time + gap))
    }

    /// From a step's start to its last batch, or to the end of its `for`.
    pub fn own_time(&self, step: &Step) -> SimTime {
        let of_batches = || {
            let batches =
                step.batch.and_then(|_| step.batches(&self.tables[self.table_position(step.table.as_ref()?)?]))?;
            Some(SimTime::from_nanos(step.every?.as_nanos().saturating_mul(batches - 1)))
        };
        of_batches().or(step.length).unwrap_or_default()
    }

    /// Removes a step. The one `after` it takes its place in time.
    pub fn remove_step(&mut self, position: usize) {
        let gone = self.steps.remove(position);
        if let Some(next) = self.steps.get_mut(position).filter(|next| next.after.is_some() && gone.after.is_none()) {
            (next.at, next.after) = (gone.at.or(gone.every), None);
            if gone.batch.is_none() && next.batch.is_none() && gone.every.is_some() {
                (next.every, next.until) = (gone.every, gone.until);
            }
        }
    }
}

/// The rows that an update or delete step changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "Form<FilterKeys>", into = "Form<FilterKeys>")]
#[non_exhaustive]
pub enum Filter {
    /// `"all"`.
    All,
    /// `{ first = N }`: id <= N.
    First(u64),
    /// `{ after = N }`: id > N.
    After(u64),
    /// `{ every = N, take = K }`: id % N < K.
    Every {
        /// N.
        every: u64,
        /// K.
        take: u64,
    },
    /// `{ random = SHARE }`.
    Random(f64),
    /// `{ keep = N }`: all but the N highest ids given out so far, as in a purge of old rows.
    Keep(u64),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct FilterKeys {
    first: Option<u64>,
    after: Option<u64>,
    every: Option<u64>,
    take: Option<u64>,
    random: Option<f64>,
    keep: Option<u64>,
}

impl From<Filter> for Form<FilterKeys> {
    fn from(filter: Filter) -> Self {
        let none = FilterKeys::default();
        Self::Keys(match filter {
            Filter::All => return Self::Word("all".to_owned()),
            Filter::First(id) => FilterKeys { first: Some(id), ..none },
            Filter::After(id) => FilterKeys { after: Some(id), ..none },
            Filter::Every { every, take } => FilterKeys { every: Some(every), take: Some(take), ..none },
            Filter::Random(share) => FilterKeys { random: Some(share), ..none },
            Filter::Keep(ids) => FilterKeys { keep: Some(ids), ..none },
        })
    }
}

impl TryFrom<Form<FilterKeys>> for Filter {
    type Error = &'static str;

    fn try_from(form: Form<FilterKeys>) -> Result<Self, &'static str> {
        let filter = match form {
            Form::Word(word) => word.eq_ignore_ascii_case("all").then_some(Self::All),
            Form::Keys(keys) => only_one([
                keys.first.map(Self::First),
                keys.after.map(Self::After),
                keys.every.map(|every| Self::Every { every, take: keys.take.unwrap_or(1) }),
                keys.random.map(Self::Random),
                keys.keep.map(Self::Keep),
            ])
            .filter(|_| keys.take.is_none() || keys.every.is_some()),
        };
        filter.ok_or(
            "write one of \"all\", { first = N }, { after = N }, { every = N, take = K }, { random = SHARE } and { keep = N }",
        )
    }
}
