//! What a migration does to a table's indexes, columns and storage parameters.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use vacsim::scenario::{
    Action as Does, Assignment, Column, ColumnType, Index, IndexMethod, Operation, Predicate, Table, Unread, Values,
    limits,
};
use vacsim::{Scenario, Value};
use vacsim_migration::{self as sql, Action, Lock, Name, Term, Test};
use vacsim_pg::TableOption;

use super::rows::selectivity;
use super::session::{Outcome, Refusal, Session};
use crate::error::ChangeError;
use crate::maintenance::drop_index;
use crate::names::{handle, unknown};

/// The bytes of a value of a new column of variable length, and of a key that is an expression.
const GUESSED_BYTES: u32 = 24;
/// The entries that a row gives a new GIN index.
const GUESSED_GIN_KEYS: f64 = 5.0;

/// Adds an index to a table from the start, and returns its name. `file` and `line` say where it is written.
///
/// A capture knows the values only of the columns that it needs. Any other is constant there, so that no update would
/// change it. Those that the index reads get values now.
pub(crate) fn add_index(
    scenario: &mut Scenario,
    position: usize,
    mut index: Index,
    (file, line): (&str, u64),
) -> Result<String, ChangeError> {
    let table = &scenario.tables[position];
    if let Some(name) = index.read_columns().find(|name| table.columns.iter().all(|column| column.name != **name)) {
        return Err(unknown_column(table, name));
    }
    let (schema, own_name) = table.name_parts();
    let neighbours =
        scenario.tables.iter().filter(|other| other.database() == table.database() && other.name_parts().0 == schema);
    let taken: Vec<_> = neighbours.flat_map(|other| (0..other.indexes.len()).map(|at| other.index_name(at))).collect();
    let wanted = index.name.take().unwrap_or_else(|| format!("{own_name}_{}_idx", index.columns.join("_")));
    let mut names = std::iter::once(wanted.clone()).chain((1..).map(|number| format!("{wanted}{number}")));
    index.name = names.find(|name| !taken.contains(name));
    if table.doubt.as_ref().is_some_and(|doubt| doubt.set_is_guessed) {
        let mut unread = Unread::default();
        (unread.file, unread.line, unread.table) = (file.to_owned(), line, Some(handle(scenario, position)));
        unread.what = format!(
            "the new index on {}: updates of its columns are no longer HOT, and the capture did not see which columns \
             the updates change; capture again with pg_stat_statements",
            table.name
        );
        scenario.unread.push(unread);
    }
    let table = &mut scenario.tables[position];
    table
        .columns
        .iter_mut()
        .filter(|column| index.read_columns().any(|name| *name == column.name))
        .for_each(give_values);
    table.indexes.push(index);
    Ok(table.index_name(table.indexes.len() - 1))
}

fn give_values(column: &mut Column) {
    let is_constant = column.values.unwrap_or_default() == Values::Constant && column.distinct.is_none();
    if is_constant && column.states.is_empty() {
        column.values = Some(if column.kind == ColumnType::Timestamptz { Values::Serial } else { Values::Random });
    }
}

fn unknown_column(table: &Table, name: &str) -> ChangeError {
    let error = unknown("column", name, table.columns.iter().map(|column| &*column.name));
    ChangeError::new(format_args!("in {}, {error}", table.name))
}

fn from_word<'a, T: Deserialize<'a>>(word: &'a str) -> Option<T> {
    T::deserialize(StrDeserializer::<Error>::new(word)).ok()
}

/// The type of the same size. One that is not known is most often an enum.
fn column_type(name: &str) -> ColumnType {
    let first_word = name.split(' ').next().unwrap_or_default();
    from_word(name).or(from_word(first_word)).unwrap_or(match first_word {
        "character" | "citext" | "tsvector" | "inet" | "cidr" | "xml" | "hstore" | "ltree" => ColumnType::Text,
        "float" | "money" | "timetz" => ColumnType::Float8,
        _ => ColumnType::Int4,
    })
}

impl Session {
    /// Does something to one table of the scenario.
    pub(super) fn act(&mut self, position: usize, action: &Action, is_conditional: bool) -> Outcome {
        let outcome = self.act_on_schema(position, action, is_conditional);
        match outcome {
            // What was not understood may have added the column that is missing.
            Err(Refusal::Invalid(error)) if is_conditional || self.unsure.contains(&position) => {
                Err(Refusal::Unread(error.to_string()))
            }
            outcome => outcome,
        }
    }

    fn act_on_schema(&mut self, position: usize, action: &Action, is_conditional: bool) -> Outcome {
        let step = match action {
            Action::Unread(why) => return Err(Refusal::Unread(why.clone())),
            Action::Insert(rows) => return self.insert(position, rows),
            Action::Update(columns, rows) => return self.update(position, columns, rows),
            Action::Delete(rows) => return self.delete(position, rows),
            Action::AddIndex(index, lock) => return self.create_index(position, index, *lock, is_conditional),
            Action::SetOptions(options) => return self.set_options(position, options),
            Action::Lock(lock) => self.lock(position, *lock),
            Action::Rename(_) => self.lock(position, Lock::Blocking),
            Action::Check(lock) => {
                let mut step = self.lock(position, *lock);
                step.scan = true;
                step
            }
            Action::DropConstraint(name) => {
                let name = self.index_name(name);
                if self.scenario.tables[position].index_named(&name).is_some() {
                    self.remove_index(position, &name)?;
                }
                self.lock(position, Lock::Blocking)
            }
            Action::AddColumn(column) => {
                let rewrites = self.add_column(position, column, is_conditional)?;
                self.lock_or_rewrite(position, rewrites)
            }
            Action::DropColumn(name) if is_conditional && self.column(position, name).is_err() => {
                self.lock(position, Lock::Blocking)
            }
            Action::DropColumn(name) => {
                self.drop_column(position, name)?;
                self.lock(position, Lock::Blocking)
            }
            Action::RenameColumn(from, to) => {
                let own = self.column(position, from)?;
                self.columns.extend([((position, from.clone()), None), ((position, to.clone()), Some(own))]);
                self.lock(position, Lock::Blocking)
            }
            Action::ChangeType(column) => {
                let rewrites = self.change_type(position, column)?;
                self.lock_or_rewrite(position, rewrites)
            }
            Action::SetUnlogged(is_unlogged) => {
                let was_unlogged = std::mem::replace(&mut self.scenario.tables[position].unlogged, *is_unlogged);
                self.lock_or_rewrite(position, was_unlogged != *is_unlogged)
            }
            Action::Rewrite(lock) | Action::Reindex(lock) => {
                let mut step =
                    self.step(position, if *action == Action::Rewrite(*lock) { Does::Repack } else { Does::Reindex });
                step.concurrently = *lock == Lock::Concurrent;
                step
            }
            Action::Vacuum(options) => {
                let mut step = self.step(position, Does::Vacuum);
                (step.freeze, step.analyze) = (options.freeze, options.analyze);
                step
            }
            Action::Analyze => self.step(position, Does::Analyze),
            Action::Truncate => self.step(position, Does::Truncate),
            Action::Drop => {
                self.end_traffic(position);
                self.step(position, Does::Truncate)
            }
        };
        self.push(step);
        Ok(())
    }

    fn lock_or_rewrite(&mut self, position: usize, rewrites: bool) -> vacsim::scenario::Step {
        let lock = self.lock(position, Lock::Blocking);
        if rewrites { self.step(position, Does::Repack) } else { lock }
    }

    /// A column's name in the scenario.
    pub(super) fn column(&self, position: usize, name: &str) -> Result<String, ChangeError> {
        let table = &self.scenario.tables[position];
        match self.columns.get(&(position, name.to_owned())) {
            Some(Some(own)) => Ok(own.clone()),
            Some(None) => Err(ChangeError::new(format_args!("the column {name:?} of {} is gone by then", table.name))),
            None if table.columns.iter().any(|column| column.name == name) => Ok(name.to_owned()),
            None => Err(unknown_column(table, name)),
        }
    }

    /// True if that writes the table anew.
    fn add_column(&mut self, position: usize, given: &sql::Column, is_conditional: bool) -> Outcome<bool> {
        if self.column(position, &given.name).is_ok() {
            let why =
                format!("the scenario has the column {} already, so the migration may have run before", given.name);
            return if is_conditional { Ok(false) } else { Err(Refusal::Unread(why)) };
        }
        let columns = &mut self.scenario.tables[position].columns;
        // A column that was dropped or renamed keeps its name in the scenario.
        let is_taken = columns.iter().any(|column| column.name == given.name);
        let name = if is_taken { format!("{} ({})", given.name, columns.len() + 1) } else { given.name.clone() };
        let mut column = Column::new(&name, column_type(&given.type_name));
        column.width = column.kind.fixed_layout().is_none().then_some(GUESSED_BYTES);
        if !given.has_default {
            (column.born_null, column.null_frac, column.values) = (true, 1.0, Some(Values::Random));
        }
        columns.push(column);
        self.columns.insert((position, given.name.clone()), Some(name));
        Ok(given.rewrites)
    }

    /// Its values stay in the rows that have them, so only its indexes go.
    fn drop_column(&mut self, position: usize, name: &str) -> Outcome {
        let (own, table) = (self.column(position, name)?, &self.scenario.tables[position]);
        let readers = (0..table.indexes.len()).filter(|at| table.indexes[*at].read_columns().any(|read| *read == own));
        for index in readers.map(|at| table.index_name(at)).collect::<Vec<_>>() {
            self.remove_index(position, &index)?;
        }
        self.columns.insert((position, name.to_owned()), None);
        Ok(())
    }

    /// True if that writes the table anew, as it does unless the values stay as they are stored.
    fn change_type(&mut self, position: usize, given: &sql::Column) -> Outcome<bool> {
        let (name, kind) = (self.column(position, &given.name)?, column_type(&given.type_name));
        let Some(column) = self.scenario.tables[position].columns.iter_mut().find(|it| it.name == name) else {
            return Ok(false);
        };
        let rewrites = given.rewrites || column.kind != kind;
        let has_few_states = kind != ColumnType::Bool || column.states.len() <= 2;
        if kind.fixed_layout().is_some() && has_few_states {
            (column.kind, column.width, column.grow, column.width_spread) = (kind, None, None, 0.0);
        } else if kind.fixed_layout().is_none() {
            (column.kind, column.width) = (kind, column.width.or(Some(GUESSED_BYTES)));
        }
        Ok(rewrites)
    }

    fn create_index(&mut self, position: usize, given: &sql::Index, lock: Lock, is_conditional: bool) -> Outcome {
        if let Some(name) = given.name.as_ref().filter(|name| self.index_owners(name).contains(&position)) {
            let why = format!("the scenario has the index {name} already, so the migration may have run before");
            return if is_conditional { Ok(()) } else { Err(Refusal::Unread(why)) };
        }
        let index = self.index(position, given)?;
        let mut step = self.lock(position, lock);
        let name = add_index(&mut self.scenario, position, index, (&self.file, self.line))?;
        self.indexes.extend(given.name.clone().map(|written| (written, name.clone())));
        step.index = Some(name);
        self.push(step);
        Ok(())
    }

    fn index(&mut self, position: usize, given: &sql::Index) -> Outcome<Index> {
        let all =
            |names: &[String]| names.iter().map(|name| self.column(position, name)).collect::<Result<Vec<_>, _>>();
        let known =
            |names: &[String]| names.iter().filter_map(|name| self.column(position, name).ok()).collect::<Vec<_>>();
        let mut index = Index::on([all(&given.columns)?, known(&given.in_expressions)].concat());
        (index.name, index.unique, index.include) = (given.name.clone(), given.unique, all(&given.include)?);
        index.method = match &given.method {
            Some(method) => {
                from_word(method).ok_or_else(|| Refusal::Unread(format!("a {method} index is not modelled")))?
            }
            None => IndexMethod::Btree,
        };
        let table = &self.scenario.tables[position];
        if index.columns.is_empty() {
            let first =
                given.in_expressions.first().ok_or_else(|| Refusal::Unread("its key reads no column".to_owned()))?;
            return Err(unknown_column(table, first).into());
        }
        let mut tested = known(&given.in_condition);
        if let Some(Term::Column(name, _)) = given.condition.first() {
            tested.insert(0, self.column(position, name)?);
        }
        index.predicate = tested.first().map(|column| predicate(table, column, &given.condition));
        // A change of any column in the condition keeps an update from being HOT, and a scenario's condition has one.
        for column in tested {
            if index.read_columns().all(|read| *read != column) {
                index.columns.push(column);
            }
        }
        let width =
            |name: &String| table.columns.iter().find(|column| column.name == *name).and_then(|column| column.width);
        let bytes: u64 = index.read_columns().map(|name| u64::from(width(name).unwrap_or(8))).sum();
        let is_guessed =
            !given.in_expressions.is_empty() && bytes > GUESSED_BYTES.into() || 2 * bytes > limits::INDEX_ENTRY_BYTES;
        index.key_bytes = is_guessed.then_some(GUESSED_BYTES);
        index.keys_per_row = (index.method == IndexMethod::Gin).then_some(GUESSED_GIN_KEYS);
        for (name, value) in &given.options {
            match (name.as_str(), value.as_deref()) {
                ("fillfactor", Some(percent)) => index.fillfactor = percent.parse().ok(),
                ("deduplicate_items", Some("off" | "false" | "0")) => index.deduplicate_items = Some(false),
                _ => {}
            }
        }
        Ok(index)
    }

    pub(super) fn index_name(&self, written: &str) -> String {
        self.indexes.get(written).map_or(written, String::as_str).to_owned()
    }

    /// The positions of the tables that have an index of this name.
    pub(super) fn index_owners(&self, written: &str) -> Vec<usize> {
        let (name, tables) = (self.index_name(written), &self.scenario.tables);
        (0..tables.len()).filter(|position| tables[*position].index_named(&name).is_some()).collect()
    }

    fn owners_of(&self, index: &Name) -> Outcome<Vec<usize>> {
        let mut owners = self.index_owners(&index.name);
        owners.retain(|at| {
            index.schema.as_ref().is_none_or(|schema| self.scenario.tables[*at].name_parts().0 == *schema)
        });
        if owners.is_empty() { Err(Refusal::Unread(format!("the scenario has no index {index}"))) } else { Ok(owners) }
    }

    pub(super) fn drop_index_named(&mut self, index: &Name, lock: Lock, is_conditional: bool) -> Outcome {
        let owners =
            self.owners_of(index).or_else(|refusal| if is_conditional { Ok(Vec::new()) } else { Err(refusal) })?;
        for position in owners {
            self.remove_index(position, &self.index_name(&index.name))?;
            let step = self.lock(position, lock);
            self.push(step);
        }
        self.indexes.remove(&index.name);
        Ok(())
    }

    fn remove_index(&mut self, position: usize, name: &str) -> Outcome {
        drop_index(&mut self.scenario, position, name)?;
        self.indexes.retain(|_, own| own != name);
        Ok(())
    }

    /// The index starts packed, and its build is a step.
    pub(super) fn rebuild_index(&mut self, index: &Name, lock: Lock) -> Outcome {
        for position in self.owners_of(index)? {
            let (name, mut step) = (self.index_name(&index.name), self.lock(position, lock));
            let table = &mut self.scenario.tables[position];
            if let Some(at) = table.index_named(&name) {
                table.indexes[at].start_fresh();
            }
            step.index = Some(name);
            self.push(step);
        }
        Ok(())
    }

    /// A new fillfactor is a step, since among the table's options it would shape the pages that the table starts with.
    /// The other parameters hold from the start, so that findings judge the table by them.
    fn set_options(&mut self, position: usize, options: &[(String, Option<String>)]) -> Outcome {
        let (table, mut step) = (handle(&self.scenario, position), self.lock(position, Lock::Concurrent));
        for (name, value) in options {
            if name == TableOption::Fillfactor.name() {
                let percent = value.as_deref().map_or(Some(100), |written| written.parse().ok());
                let percent = percent.filter(|percent| (10..=100).contains(percent));
                step = self.step(position, Does::AlterTable);
                let percent = percent.ok_or_else(|| ChangeError::new("a fillfactor is from 10 to 100"))?;
                step.options.insert(name.clone(), Value::Int(percent));
            } else if !["parallel_workers", "user_catalog_table"].contains(&name.as_str()) {
                let written = format!("{table}.{name}={}", value.as_deref().unwrap_or("default"));
                written.parse::<Assignment>().and_then(|it| self.scenario.assign(&it)).map_err(ChangeError::new)?;
            }
        }
        self.push(step);
        Ok(())
    }

    /// The application does not go on using a table that is dropped.
    fn end_traffic(&mut self, position: usize) {
        let mut workloads = std::mem::take(&mut self.scenario.workloads);
        let names = self.scenario.table_names();
        for workload in &mut workloads {
            workload.transaction.retain(|statement| names.position(&statement.table) != Some(position));
        }
        workloads.retain(|workload| !workload.transaction.is_empty() || workload.temp_tables.is_some());
        self.scenario.workloads = workloads;
        self.scenario.tables[position].life.retain(|stage| stage.operation == Operation::Delete);
    }
}

/// The condition of a partial index, on its first column.
fn predicate(table: &Table, name: &str, condition: &[Term]) -> Predicate {
    let mut predicate = Predicate::default();
    predicate.column = name.to_owned();
    let known = table.columns.iter().find(|column| column.name == name).map(Column::state_names).unwrap_or_default();
    let states = match condition.first() {
        Some(Term::Column(_, Test::IsNull)) => vec!["null".to_owned()],
        Some(Term::Column(_, Test::IsNotNull)) => vec!["set".to_owned()],
        Some(Term::Column(_, Test::Among(values))) => values.clone(),
        _ => Vec::new(),
    };
    if !states.is_empty() && states.iter().all(|state| known.contains(&state.as_str())) {
        predicate.states = states;
    } else {
        predicate.share = condition.iter().filter_map(|term| selectivity(table, term)).product();
    }
    predicate
}
