//! The state of a migration between two statements: its names, its transaction and its steps so far.

use std::collections::HashMap;

use vacsim::scenario::{Action as Does, Step, Unread};
use vacsim::{Scenario, SimTime};
use vacsim_migration::{Action, Effect, Lock, Name, Statement};
use vacsim_pg::human::{count, counted};

use crate::change::Change;
use crate::error::ChangeError;
use crate::maintenance::START;
use crate::names::handle;

/// Why an effect is not made.
pub(super) enum Refusal {
    /// It is named, and the migration goes on.
    Unread(String),
    /// PostgreSQL would refuse it too.
    Invalid(ChangeError),
}

impl From<ChangeError> for Refusal {
    fn from(error: ChangeError) -> Self {
        Self::Invalid(error)
    }
}

pub(super) type Outcome<T = ()> = Result<T, Refusal>;

/// What a table's name stands for, where the migration has changed that.
#[derive(Clone, Debug, PartialEq)]
enum Meaning {
    /// A table that it has created, which has no traffic yet.
    New,
    /// Tables of the scenario. They keep their names there, so that a comparison matches them.
    Renamed(Vec<usize>),
    Gone,
}

pub(super) struct Session {
    pub(super) scenario: Scenario,
    /// The file and the line of the statement in hand.
    pub(super) file: String,
    pub(super) line: u64,
    tables: HashMap<String, Meaning>,
    /// The indexes that it has created on new tables.
    new_indexes: Vec<String>,
    /// By a table's position and a column's new name, its name in the scenario; none if it is gone.
    pub(super) columns: HashMap<(usize, String), Option<String>>,
    /// An index's name in the scenario, by its new one.
    pub(super) indexes: HashMap<String, String>,
    /// The tables that a statement which was not understood may have changed.
    pub(super) unsure: Vec<usize>,
    /// The ids that the last step has changed, if its statement gave a range.
    pub(super) range: Option<(i64, i64)>,
    /// The sleep since the last step.
    pub(super) pause: SimTime,
    /// The tables whose blocking locks the open transaction holds; none outside a transaction.
    pub(super) locked: Option<Vec<usize>>,
    settings: Settings,
    first_step: usize,
    statements: u64,
}

/// What SET and `\connect` have changed.
#[derive(Default)]
struct Settings {
    database: Option<String>,
    search_path: Vec<String>,
    lock_timeout: Option<SimTime>,
    local_lock_timeout: Option<Option<SimTime>>,
}

impl Session {
    pub(super) fn new(scenario: Scenario) -> Self {
        Self {
            first_step: scenario.steps.len(),
            scenario,
            file: String::new(),
            line: 0,
            tables: HashMap::new(),
            new_indexes: Vec::new(),
            columns: HashMap::new(),
            indexes: HashMap::new(),
            unsure: Vec::new(),
            range: None,
            pause: SimTime::ZERO,
            locked: None,
            settings: Settings::default(),
            statements: 0,
        }
    }

    pub(super) fn run_file(&mut self, file: &str, statements: &[Statement]) -> Result<(), ChangeError> {
        (self.settings, self.locked) = Default::default();
        file.clone_into(&mut self.file);
        for statement in statements {
            (self.line, self.statements) = (statement.line, self.statements + 1);
            let mut reasons = Vec::new();
            for effect in &statement.effects {
                match self.run(effect, statement) {
                    Ok(()) => {}
                    Err(Refusal::Unread(why)) => reasons.push(why),
                    Err(Refusal::Invalid(error)) => {
                        return Err(ChangeError::new(format_args!("{}: {error}", self.place())));
                    }
                }
            }
            reasons.into_iter().take(1).for_each(|why| self.name_as_unread(file, statement, &why));
        }
        Ok(())
    }

    fn name_as_unread(&mut self, file: &str, statement: &Statement, why: &str) {
        let named =
            statement.words.iter().filter_map(|word| self.find(&Name { schema: None, name: word.clone() }).ok());
        let (named, mut unread): (Vec<_>, _) = (named.flatten().collect(), Unread::default());
        (unread.file, unread.line) = (file.to_owned(), statement.line);
        unread.what = format!("{}: {why}", statement.beginning);
        unread.table = named.first().map(|position| handle(&self.scenario, *position));
        self.scenario.unread.push(unread);
        self.unsure.extend(named);
    }

    /// The scenario with the migration made, and a sentence on what was read of it.
    pub(super) fn finish(mut self) -> Scenario {
        let (all, unread) = (counted(self.statements, "statement"), self.scenario.unread.len() as u64);
        let unread = if unread > 0 { format!(", of which {} not understood", count(unread)) } else { String::new() };
        self.scenario.inferred.insert(
            0,
            format!(
                "The migration has {all}{unread}. Its indexes and columns hold from the start of the run, and the \
                 application's statements are taken to stay as they are."
            ),
        );
        self.scenario
    }

    fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// Adds a sentence on what was assumed of the statement in hand.
    pub(super) fn note(&mut self, sentence: &str) {
        self.scenario.inferred.insert(0, format!("{}: {sentence}", self.place()));
    }

    fn run(&mut self, effect: &Effect, statement: &Statement) -> Outcome {
        match effect {
            Effect::Unread(why) => return Err(Refusal::Unread(why.clone())),
            Effect::Begin => self.locked = Some(Vec::new()),
            Effect::Commit => (self.locked, self.settings.local_lock_timeout) = (None, None),
            Effect::Connect(database) => self.settings.database = Some(database.clone()),
            Effect::SearchPath(schemas) => self.settings.search_path.clone_from(schemas),
            Effect::LockTimeout { value, is_local } => {
                let timeout = value.as_deref().map(timeout).transpose()?.filter(|time| *time > SimTime::ZERO);
                if *is_local {
                    self.settings.local_lock_timeout = Some(timeout)
                } else {
                    self.settings.lock_timeout = timeout
                }
            }
            Effect::Sleep(seconds) => self.pause += SimTime::from_secs_f64(*seconds),
            Effect::Setting(name, _) if vacsim_pg::Setting::find(name, self.scenario.postgres).is_err() => {}
            Effect::Setting(name, value) => {
                Change::named(name, value.as_deref().unwrap_or("default"))?.apply(&mut self.scenario)?;
            }
            Effect::CreateTable(name) if statement.is_conditional && self.find(name).is_ok() => {}
            Effect::CreateTable(name) => self.give_name(name, Meaning::New)?,
            Effect::RenameIndex(name, to) if self.new_indexes.contains(&name.name) => self.new_indexes.push(to.clone()),
            Effect::RenameIndex(name, to) => _ = self.indexes.insert(to.clone(), self.index_name(&name.name)),
            Effect::DropIndex(name, _) | Effect::RebuildIndex(name, _) if self.is_new_index(&name.name) => {}
            Effect::DropIndex(name, lock) => self.drop_index_named(name, *lock, statement.is_conditional)?,
            Effect::RebuildIndex(name, lock) => self.rebuild_index(name, *lock)?,
            Effect::DropSchema(schema) => {
                let tables =
                    self.scenario.tables.iter().enumerate().filter(|(_, table)| table.name_parts().0 == *schema);
                let positions: Vec<_> = tables.map(|(position, _)| position).collect();
                positions.into_iter().try_for_each(|position| self.act(position, &Action::Drop, false))?;
            }
            Effect::OnEveryTable(action) => {
                (0..self.scenario.tables.len()).try_for_each(|position| self.act(position, action, true))?;
            }
            Effect::OnTable(name, action) => self.on_table(name, action, statement.is_conditional)?,
        }
        Ok(())
    }

    fn is_new_index(&self, name: &str) -> bool {
        let is_of_new_table =
            |(table, meaning): (&String, &Meaning)| *meaning == Meaning::New && name.starts_with(table);
        self.index_owners(name).is_empty()
            && (self.new_indexes.iter().any(|new| new == name) || self.tables.iter().any(is_of_new_table))
    }

    fn on_table(&mut self, name: &Name, action: &Action, is_conditional: bool) -> Outcome {
        let positions = match self.find(name) {
            Err(_) if is_conditional && *action == Action::Drop => return Ok(()),
            // A migration changes only a few rows of a catalog.
            Err(_) if name.name.starts_with("pg_") => return Ok(()),
            found => found?,
        };
        positions.iter().try_for_each(|position| self.act(*position, action, is_conditional))?;
        match action {
            Action::AddIndex(index, _) if positions.is_empty() => self.new_indexes.extend(index.name.clone()),
            Action::Insert(rows) if positions.is_empty() => self.note_copy(rows),
            Action::Drop => _ = self.tables.insert(name.name.clone(), Meaning::Gone),
            Action::Rename(to) => {
                self.tables.insert(name.name.clone(), Meaning::Gone);
                let meaning = if positions.is_empty() { Meaning::New } else { Meaning::Renamed(positions) };
                self.give_name(&Name { name: to.clone(), ..name.clone() }, meaning)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn give_name(&mut self, name: &Name, meaning: Meaning) -> Outcome {
        let takes_over = meaning == Meaning::New && !self.in_scenario(name).is_empty();
        if takes_over && !self.tables.contains_key(&name.name) {
            return Err(Refusal::Unread(format!(
                "the scenario has {name} already, so the migration may have run before"
            )));
        }
        self.tables.insert(name.name.clone(), meaning);
        match takes_over {
            true => Err(Refusal::Unread(format!(
                "a new table takes the place of {name}, and its traffic is not moved there"
            ))),
            false => Ok(()),
        }
    }

    /// The positions of the tables and partitions that a name means; none for a new table.
    pub(super) fn find(&self, name: &Name) -> Outcome<Vec<usize>> {
        match self.tables.get(&name.name) {
            Some(Meaning::New) => Ok(Vec::new()),
            Some(Meaning::Renamed(positions)) => Ok(positions.clone()),
            Some(Meaning::Gone) => Err(Refusal::Unread(format!("{name} is gone by then"))),
            None => Some(self.in_scenario(name))
                .filter(|positions| !positions.is_empty())
                .ok_or_else(|| Refusal::Unread(format!("the scenario has no table {name}"))),
        }
    }

    /// A name without a schema is looked for along the search path, and then in every schema.
    fn in_scenario(&self, name: &Name) -> Vec<usize> {
        let (tables, settings) = (&self.scenario.tables, &self.settings);
        let candidates = tables.iter().enumerate().filter(|(_, table)| {
            let is_named = table.name.contains(&name.name) || table.partition_of.is_some();
            is_named && settings.database.as_ref().is_none_or(|database| table.database() == database)
        });
        let with_schemas = candidates.filter_map(|(position, table)| {
            let parent = table
                .partition_of
                .iter()
                .map(|parent| vacsim::scenario::Table::new(parent, 0, Vec::new()).name_parts());
            parent.chain([table.name_parts()]).find(|(_, own)| *own == name.name).map(|(schema, _)| (position, schema))
        });
        let with_schemas: Vec<_> = with_schemas.collect();
        let mut path = settings.search_path.iter().map(String::as_str).chain(["public"]);
        let first = path.find(|schema| with_schemas.iter().any(|(_, own)| own == schema));
        let schema = name.schema.as_deref().or(first);
        with_schemas.iter().filter(|(_, own)| schema.is_none_or(|schema| own == schema)).map(|(at, _)| *at).collect()
    }

    /// A step of the statement in hand, which is not yet among the scenario's.
    pub(super) fn step(&self, position: usize, action: Does) -> Step {
        let mut step = Step::new(action);
        (step.table, step.label) = (Some(handle(&self.scenario, position)), Some(self.place()));
        if action.keys().1.contains(&"lock_timeout") {
            step.lock_timeout = self.settings.local_lock_timeout.unwrap_or(self.settings.lock_timeout);
        }
        step
    }

    /// A step that takes a table's lock.
    pub(super) fn lock(&mut self, position: usize, lock: Lock) -> Step {
        self.locked.iter_mut().filter(|_| lock == Lock::Blocking).for_each(|locked| locked.push(position));
        let mut step = self.step(position, Does::Ddl);
        step.concurrently = lock == Lock::Concurrent;
        step
    }

    /// Adds a step to the sequence.
    pub(super) fn push(&mut self, mut step: Step) {
        let pause = std::mem::take(&mut self.pause);
        match self.last_step() {
            None => step.at = Some(START + pause),
            // The parts of one ALTER TABLE share a lock.
            Some(last)
                if is_bare_lock(&step)
                    && (&last.table, &last.label) == (&step.table, &step.label)
                    && is_bare_lock(last) =>
            {
                return last.concurrently &= step.concurrently;
            }
            Some(_) => step.after = Some(pause),
        }
        self.range = None;
        self.scenario.steps.push(step);
    }

    pub(super) fn last_step(&mut self) -> Option<&mut Step> {
        self.scenario.steps[self.first_step..].last_mut()
    }
}

fn is_bare_lock(step: &Step) -> bool {
    step.action == Does::Ddl && !step.scan && step.index.is_none() && step.length.is_none()
}

/// A bare number is milliseconds.
fn timeout(written: &str) -> Result<SimTime, ChangeError> {
    let is_bare = written.trim().ends_with(|last: char| last.is_ascii_digit());
    format!("{written}{}", if is_bare { "ms" } else { "" }).parse().map_err(ChangeError::new)
}
