//! What is done to a table: how it is written, and the steps or the schema that stand for it.

use std::collections::BTreeMap;
use std::fmt;

use vacsim::scenario::{Action, Column, ColumnType, Filter, Index, Operation, Step, Values};
use vacsim::{Scenario, SimTime, Value};
use vacsim_pg::Unit;

use super::partition::partition;
use crate::error::ChangeError;
use crate::migration::add_index;
use crate::names::{handle, position_of, unknown};

/// Maintenance starts here unless it is told otherwise: on the clock, so that its work is counted.
pub(crate) const START: SimTime = SimTime::from_secs(1);
const NEW_COLUMN: &str = "(backfilled)";

/// Something that is done to one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Maintenance {
    /// Any name by which a step could mean the table.
    pub table: String,
    /// What is done.
    pub task: Task,
}

/// What is done to a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Task {
    /// `delete=TABLE:60%`: the oldest rows. With `:spread`, rows from all over the table.
    Delete {
        /// Of the rows at the start, in percent.
        percent: f64,
        /// They are picked at random.
        spread: bool,
    },
    /// `backfill=TABLE:COLUMN`: an update of that column in every row.
    Backfill(String),
    /// `backfill=TABLE:8B`: a new column of so many bytes, which is NULL until an update of every row fills it.
    BackfillNew(u32),
    /// `vacuum=TABLE`: a manual VACUUM.
    Vacuum,
    /// `vacuum_freeze=TABLE`: VACUUM (FREEZE).
    VacuumFreeze,
    /// `add_index=TABLE:COLUMN+COLUMN`: a B-tree from the start of the run, and its concurrent build.
    AddIndex(Vec<String>),
    /// `vacuum_full=TABLE`.
    VacuumFull,
    /// `repack=TABLE`: pg_repack, or REPACK (CONCURRENTLY) from 19 on.
    Repack,
    /// `reindex=TABLE`: REINDEX TABLE CONCURRENTLY.
    Reindex,
    /// `drop_index=TABLE:INDEX`.
    DropIndex(String),
    /// `partition=TABLE:1d`: range partitions by time of insertion, each this long.
    Partition(SimTime),
    /// `fillfactor=TABLE:80`: ALTER TABLE, which leaves the existing pages as they are.
    Fillfactor(u32),
}

impl Maintenance {
    /// The names of its changes, each with how it is written.
    pub const USAGES: &[(&str, &str)] = &[
        ("delete", "delete=TABLE:60% for the oldest rows, or delete=TABLE:60%:spread"),
        ("backfill", "backfill=TABLE:COLUMN, or backfill=TABLE:8B for a new column of that size"),
        ("vacuum", "vacuum=TABLE"),
        ("vacuum_freeze", "vacuum_freeze=TABLE"),
        ("add_index", "add_index=TABLE:COLUMN, or add_index=TABLE:COLUMN+COLUMN"),
        ("vacuum_full", "vacuum_full=TABLE"),
        ("repack", "repack=TABLE"),
        ("reindex", "reindex=TABLE"),
        ("drop_index", "drop_index=TABLE:INDEX"),
        ("partition", "partition=TABLE:1d, with the time that each partition covers"),
        ("fillfactor", "fillfactor=TABLE:80 to change it now, or TABLE.fillfactor=80 as if it had always been so"),
    ];

    /// `None` if no maintenance has that name.
    pub(crate) fn named(name: &str, value: &str) -> Option<Result<Self, ChangeError>> {
        let (name, usage) = Self::USAGES.iter().find(|(known, _)| *known == name)?;
        let read = read(name, value).filter(|(table, _)| !table.is_empty());
        let maintenance = read.map(|(table, task)| Self { table: table.to_owned(), task });
        Some(maintenance.ok_or_else(|| ChangeError::new(format_args!("write {usage}"))))
    }

    pub(crate) fn apply(&self, scenario: &mut Scenario) -> Result<(), ChangeError> {
        let position = position_of(scenario, &self.table)?;
        let mut step = Step::new(Action::Update);
        (step.table, step.at) = (Some(handle(scenario, position)), Some(START));
        let table = &mut scenario.tables[position];
        match &self.task {
            Task::Delete { percent, spread } => {
                let (share, rows) = (percent / 100.0, table.rows as f64);
                step.action = Action::Delete;
                step.filter =
                    Some(if *spread { Filter::Random(share) } else { Filter::First((share * rows).round() as u64) });
                pick_live_rows(scenario, position);
            }
            Task::Backfill(column) if table.columns.iter().all(|known| known.name != *column) => {
                return Err(unknown("column", column, table.columns.iter().map(|known| &*known.name)));
            }
            Task::Backfill(column) => step.set = vec![column.clone()],
            Task::BackfillNew(bytes) => {
                step.set = vec![NEW_COLUMN.to_owned()];
                table.columns.push(new_column(*bytes));
            }
            Task::Vacuum => step.action = Action::Vacuum,
            Task::VacuumFreeze => (step.action, step.freeze) = (Action::Vacuum, true),
            Task::AddIndex(columns) => {
                (step.action, step.concurrently) = (Action::Ddl, true);
                (step.index, step.label) = (
                    Some(add_index(scenario, position, Index::on(columns), (&self.to_string(), 1))?),
                    Some(self.to_string()),
                );
            }
            Task::VacuumFull => (step.action, step.full) = (Action::Vacuum, true),
            Task::Repack => (step.action, step.concurrently) = (Action::Repack, true),
            Task::Reindex => (step.action, step.concurrently) = (Action::Reindex, true),
            Task::Fillfactor(percent) => {
                step.action = Action::AlterTable;
                step.options.insert("fillfactor".to_owned(), Value::Int(i64::from(*percent)));
            }
            Task::DropIndex(name) => return drop_index(scenario, position, name),
            Task::Partition(every) => return partition(scenario, position, *every),
        }
        scenario.steps.push(step);
        Ok(())
    }
}

/// Adds a snapshot that is held so long in the database with the most transactions.
pub(crate) fn hold(scenario: &mut Scenario, length: SimTime) {
    let mut rates = BTreeMap::<&str, f64>::new();
    scenario
        .workloads
        .iter()
        .for_each(|workload| *rates.entry(scenario.database_of(workload)).or_default() += workload.rate);
    let mut step = Step::new(Action::HoldSnapshot);
    (step.at, step.length) = (Some(START), Some(length));
    step.database = rates.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(database, _)| database.to_owned());
    scenario.steps.push(step);
}

/// A table's name may hold colons, so the parts are taken from the right.
fn read<'a>(name: &str, value: &'a str) -> Option<(&'a str, Task)> {
    match name {
        "vacuum" => return Some((value, Task::Vacuum)),
        "vacuum_freeze" => return Some((value, Task::VacuumFreeze)),
        "vacuum_full" => return Some((value, Task::VacuumFull)),
        "repack" => return Some((value, Task::Repack)),
        "reindex" => return Some((value, Task::Reindex)),
        _ => {}
    }
    let split = |text: &'a str| text.rsplit_once(':').map(|(table, last)| (table.trim(), last.trim()));
    let (table, last) = split(value)?;
    let task = match name {
        "delete" => {
            let spread = last.eq_ignore_ascii_case("spread");
            let (table, share) = if spread { split(table)? } else { (table, last) };
            let percent = share.strip_suffix('%')?.trim().parse().ok().filter(|it| *it > 0.0 && *it <= 100.0)?;
            return Some((table, Task::Delete { percent, spread }));
        }
        "backfill" if last.starts_with(|first: char| first.is_ascii_digit()) && last.ends_with(['b', 'B']) => {
            Task::BackfillNew(
                Unit::Kib.parse(last).map(|kib| (kib * 1024.0).round() as u32).filter(|bytes| *bytes > 0)?,
            )
        }
        "backfill" => Task::Backfill(last.to_owned()),
        "add_index" => Task::AddIndex(last.split('+').map(|column| column.trim().to_owned()).collect()),
        "drop_index" => Task::DropIndex(last.to_owned()),
        "partition" => Task::Partition(last.parse().ok().filter(|every| *every > SimTime::ZERO)?),
        _ => Task::Fillfactor(last.parse().ok().filter(|percent| (10..=100).contains(percent))?),
    };
    Some((table, task))
}

fn new_column(bytes: u32) -> Column {
    let mut column = match bytes {
        1 => Column::new(NEW_COLUMN, ColumnType::Bool),
        2 => Column::new(NEW_COLUMN, ColumnType::Int2),
        4 => Column::new(NEW_COLUMN, ColumnType::Int4),
        8 => Column::new(NEW_COLUMN, ColumnType::Int8),
        _ => Column::new(NEW_COLUMN, ColumnType::Text).with_width(bytes),
    }
    .with_values(Values::Random);
    (column.born_null, column.null_frac) = (true, 1.0);
    column
}

/// The application does not go on asking for rows that are gone.
pub(crate) fn pick_live_rows(scenario: &mut Scenario, position: usize) {
    let names = scenario.clone();
    let names = names.table_names();
    for statement in scenario.workloads.iter_mut().flat_map(|workload| &mut workload.transaction) {
        let picks_rows = !matches!(statement.operation, Operation::Insert | Operation::Upsert);
        if picks_rows && names.position(&statement.table) == Some(position) {
            statement.retry = true;
        }
    }
}

pub(crate) fn drop_index(scenario: &mut Scenario, position: usize, name: &str) -> Result<(), ChangeError> {
    let table = &scenario.tables[position];
    let names: Vec<_> = (0..table.indexes.len()).map(|at| table.index_name(at)).collect();
    let at = names.iter().position(|known| known == name).ok_or_else(|| {
        ChangeError::new(format_args!("{} has no index {name:?}; it has {}", table.name, names.join(", ")))
    })?;
    // What found its rows through the index must now read the whole table.
    let mut workloads = std::mem::take(&mut scenario.workloads);
    for statement in workloads.iter_mut().flat_map(|workload| &mut workload.transaction) {
        if statement.via.as_deref() == Some(name) && scenario.table_position(&statement.table) == Some(position) {
            (statement.via, statement.seq_scan) = (None, true);
        }
    }
    scenario.workloads = workloads;
    let own = handle(scenario, position);
    for step in scenario
        .steps
        .iter_mut()
        .filter(|step| step.index.as_deref() == Some(name) && step.table.as_ref() == Some(&own))
    {
        (step.index, step.scan) = (None, true);
    }
    let table = &mut scenario.tables[position];
    for stage in table.life.iter_mut().filter(|stage| stage.via.as_deref() == Some(name)) {
        (stage.via, stage.seq_scan) = (None, true);
    }
    // An index without a name is called by its position, which is about to shift.
    table.indexes.iter_mut().zip(names).for_each(|(index, name)| index.name = Some(name));
    table.indexes.remove(at);
    Ok(())
}

impl fmt::Display for Maintenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = &self.table;
        match &self.task {
            Task::Delete { percent, spread: false } => write!(f, "delete={table}:{percent}%"),
            Task::Delete { percent, spread: true } => write!(f, "delete={table}:{percent}%:spread"),
            Task::Backfill(column) => write!(f, "backfill={table}:{column}"),
            Task::BackfillNew(bytes) => write!(f, "backfill={table}:{bytes}B"),
            Task::Vacuum => write!(f, "vacuum={table}"),
            Task::VacuumFreeze => write!(f, "vacuum_freeze={table}"),
            Task::AddIndex(columns) => write!(f, "add_index={table}:{}", columns.join("+")),
            Task::VacuumFull => write!(f, "vacuum_full={table}"),
            Task::Repack => write!(f, "repack={table}"),
            Task::Reindex => write!(f, "reindex={table}"),
            Task::DropIndex(index) => write!(f, "drop_index={table}:{index}"),
            Task::Partition(every) => write!(f, "partition={table}:{every}"),
            Task::Fillfactor(percent) => write!(f, "fillfactor={table}:{percent}"),
        }
    }
}
