//! A step of the scenario, resolved: one action with exactly the data that it takes.

use index_vec::IndexVec;
use vacsim_pg::{Calendar, Setting, Settings, SimTime, Value};
use vacsim_vacuum::IndexCleanup;
use vacsim_xact::Reach;

use super::pace::Pace;
use super::table::{SetList, StorageParameters, database_id};
use crate::Error;
use crate::ids::{DatabaseId, FamilyId};
use crate::scenario::{Action, DEFAULT_DATABASE, Filter, GrowthRate, Scenario, Step, Table, TableNames};

#[derive(Clone, Debug)]
pub(crate) struct StepPlan {
    pub(crate) at: Option<SimTime>,
    pub(crate) every: Option<SimTime>,
    pub(crate) until: Option<SimTime>,
    /// It starts so long after the step before it has ended. `at` and `every` are then only estimates.
    pub(crate) after: Option<SimTime>,
    pub(crate) lock_timeout: Option<SimTime>,
    /// Its times, if they follow a workload. `every` is then only the first interval.
    pub(super) pace: Option<Box<Pace>>,
    /// Repeats after whole days keep their time of day on it.
    pub(super) calendar: Calendar,
    /// Of the rows that it inserts or the XIDs that it uses, if it recurs.
    pub(super) growth: Option<GrowthRate>,
    /// It stands for transactions that take time, and is not among the scenario's steps.
    pub(crate) is_implied: bool,
    pub(crate) action: StepAction,
}

#[derive(Clone, Debug)]
pub(crate) enum StepAction {
    Write(WritePlan),
    Command {
        table: FamilyId,
        command: Command,
    },
    Hold(HoldPlan),
    Checkpoint,
    Restart,
    Prewarm,
    ConsumeXids(u64),
    /// ALTER SYSTEM and a reload, with values in base units.
    Set(Vec<(Setting, f64)>),
    /// The new version with its settings.
    Upgrade(Box<Settings>),
}

/// One INSERT, UPDATE or DELETE.
#[derive(Clone, Debug)]
pub(crate) struct WritePlan {
    pub(crate) table: FamilyId,
    pub(crate) change: RowChange,
    /// The rows of an update or delete, and whether an index finds them.
    pub(crate) filter: Filter,
    pub(crate) by_index: bool,
    pub(crate) rollback: bool,
    /// Its XID, if it takes time. Its changes then come at its end, as they do for everyone else.
    pub(crate) hold: Option<HoldPlan>,
    pub(crate) batches: Option<Batches>,
}

/// An update or delete that goes through its table in portions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Batches {
    ids: u64,
    count: u64,
    first: SimTime,
    every: SimTime,
    pub(crate) in_procedure: bool,
}

impl Batches {
    fn of(step: &Step, table: &Table) -> Option<Self> {
        let (first, every, in_procedure) = (step.at.or(step.every)?, step.every?, step.in_procedure);
        Some(Self { ids: step.batch?, count: step.batches(table)?, first, every, in_procedure })
    }

    /// The real ids before the batch that runs at `now`, and its last.
    pub(crate) fn bounds_at(self, now: SimTime) -> (u64, u64) {
        let done = (now - self.first).as_nanos() / self.every.as_nanos();
        (done * self.ids, (done + 1) * self.ids)
    }

    pub(crate) fn is_last_at(self, now: SimTime) -> bool {
        now + self.every >= self.end()
    }

    /// The share of the whole that one batch is.
    pub(crate) fn share(self) -> f64 {
        1.0 / self.count as f64
    }

    /// Just after the last batch.
    fn end(self) -> SimTime {
        self.first + SimTime::from_nanos(self.every.as_nanos().saturating_mul(self.count - 1).saturating_add(1))
    }
}

#[derive(Clone, Debug)]
pub(crate) enum RowChange {
    Insert { rows: u64 },
    Update { set: SetList },
    Delete,
}

/// A command that takes a table's lock.
#[derive(Clone, Debug)]
pub(crate) enum Command {
    Vacuum { options: VacuumOptions, analyze: bool },
    Analyze,
    Rewrite(RewritePlan),
    Truncate,
    AlterTable(Box<StorageParameters>),
    Ddl(DdlPlan),
}

/// DDL that keeps its lock for a time, and for its work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DdlPlan {
    pub(crate) length: SimTime,
    pub(crate) reads_heap: bool,
    /// The position of the index that it builds.
    pub(crate) index: Option<usize>,
    pub(crate) concurrently: bool,
}

/// A VACUUM FULL, REPACK or REINDEX.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RewritePlan {
    /// Which of them, as the report names it.
    pub(crate) action: Action,
    /// It writes the heap anew, and not only the indexes.
    pub(crate) of_heap: bool,
    pub(crate) concurrently: bool,
    pub(crate) analyze: bool,
}

/// The options of a VACUUM command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VacuumOptions {
    pub(crate) freeze: bool,
    pub(crate) index_cleanup: Option<IndexCleanup>,
    pub(crate) parallel: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct HoldPlan {
    /// The kind of holder, as the report names it.
    pub(crate) kind: Action,
    pub(crate) reach: Reach,
    /// The XID age that it starts with.
    pub(crate) age: u64,
    /// How long each hold lasts.
    pub(crate) length: SimTime,
}

impl Command {
    /// Whether the application's statements must wait for its lock.
    pub(crate) fn blocks_queries(&self) -> bool {
        matches!(
            self,
            Self::Rewrite(RewritePlan { concurrently: false, .. })
                | Self::Truncate
                | Self::Ddl(DdlPlan { concurrently: false, .. })
        )
    }

    /// What the report calls it while it holds the horizon.
    pub(crate) fn action(&self) -> Action {
        match self {
            Self::Rewrite(rewrite) => rewrite.action,
            Self::Truncate => Action::Truncate,
            _ => Action::Ddl,
        }
    }

    pub(crate) fn analyzes(&self) -> bool {
        matches!(
            self,
            Self::Analyze | Self::Vacuum { analyze: true, .. } | Self::Rewrite(RewritePlan { analyze: true, .. })
        )
    }
}

impl StepPlan {
    pub(super) fn resolve(
        step: &Step,
        scenario: &Scenario,
        names: &TableNames<'_>,
        databases: &IndexVec<DatabaseId, String>,
    ) -> Result<Self, Error> {
        let position = || names.find(step.table.as_deref().unwrap_or_default());
        let table = step.table.as_ref().map_or(Ok(0), |_| position()).map(|at| scenario.tables.get(at))?;
        let database = step.database.as_deref().or(table.map(|table| table.database())).unwrap_or(DEFAULT_DATABASE);
        let database = database_id(database, databases).index();
        let command = |command| position().map(|at| StepAction::Command { table: FamilyId::new(at), command });
        let batches = step.batch.and_then(|_| Batches::of(step, &scenario.tables[position().ok()?]));
        let write = |change| {
            let hold = step.length.map(|length| HoldPlan {
                kind: step.action,
                reach: Reach::Writer(database),
                age: 0,
                length,
            });
            let (filter, rollback) = (step.filter.unwrap_or(Filter::All), step.rollback);
            let by_index = step.by_index || batches.is_some();
            let plan = |at| WritePlan { table: FamilyId::new(at), hold, change, filter, by_index, rollback, batches };
            position().map(plan).map(StepAction::Write)
        };
        let hold = |reach| {
            let until = step.until.filter(|_| step.every.is_none()).map(|until| until - step.at.unwrap_or_default());
            let length = step.length.or(until).unwrap_or(SimTime::NEVER);
            StepAction::Hold(HoldPlan { kind: step.action, reach, age: step.age.unwrap_or(0), length })
        };
        let rewrite = |of_heap| {
            let Step { action, concurrently, analyze, .. } = *step;
            command(Command::Rewrite(RewritePlan { action, of_heap, concurrently, analyze }))
        };
        let action = match step.action {
            Action::Insert => write(RowChange::Insert { rows: step.rows.unwrap_or(0) })?,
            Action::Update => write(RowChange::Update {
                set: SetList::resolve(&scenario.tables[position()?], &step.set, step.shift),
            })?,
            Action::Delete => write(RowChange::Delete)?,
            Action::Vacuum if step.full => rewrite(true)?,
            Action::Repack => rewrite(true)?,
            Action::Truncate => command(Command::Truncate)?,
            Action::Vacuum => {
                let index_cleanup = step.index_cleanup.as_ref().map(index_cleanup);
                let options = VacuumOptions { freeze: step.freeze, index_cleanup, parallel: step.parallel };
                command(Command::Vacuum { options, analyze: step.analyze })?
            }
            Action::Analyze => command(Command::Analyze)?,
            Action::Reindex => rewrite(false)?,
            Action::AlterTable => {
                command(Command::AlterTable(Box::new(StorageParameters::resolve(&step.options, scenario.postgres)?)))?
            }
            Action::Ddl => command(Command::Ddl(DdlPlan {
                length: step.length.unwrap_or_default(),
                reads_heap: step.scan || step.index.is_some(),
                index: step.index.as_ref().zip(table).and_then(|(name, table)| table.index_named(name)),
                concurrently: step.concurrently,
            }))?,
            Action::Upgrade => {
                let mut settings = Settings::new(step.postgres.unwrap_or(scenario.postgres));
                // A setting that the new version has dropped is left out of its postgresql.conf.
                scenario.settings.iter().for_each(|(name, value)| _ = settings.set(name, value));
                step.settings.iter().try_for_each(|(name, value)| settings.set(name, value).map(drop))?;
                settings.put(Setting::DataChecksums, scenario.resolved_settings()?.get(Setting::DataChecksums));
                StepAction::Upgrade(Box::new(settings))
            }
            Action::Checkpoint => StepAction::Checkpoint,
            Action::Restart => StepAction::Restart,
            Action::Prewarm => StepAction::Prewarm,
            Action::ConsumeXids => StepAction::ConsumeXids(step.count.unwrap_or(0)),
            Action::HoldSnapshot => hold(Reach::Database(database)),
            Action::HoldXid => hold(Reach::Writer(database)),
            Action::ReplicationSlot if step.logical => hold(Reach::Catalogs),
            Action::ReplicationSlot | Action::StandbyFeedback => hold(Reach::Cluster),
            Action::Set => {
                let parse = |(name, value): (&String, &Value)| {
                    let (setting, definition) = Setting::find(name, scenario.postgres)?;
                    definition.parse(value).map(|value| (setting, value))
                };
                StepAction::Set(step.settings.iter().map(parse).collect::<Result<_, _>>()?)
            }
        };
        let until = step.until.into_iter().chain(batches.map(Batches::end)).min();
        Ok(Self {
            calendar: if batches.is_some() { Calendar::default() } else { scenario.schedule_calendar() },
            growth: step.every.and(scenario.growth_of_steps(step.table.as_ref().and(table))),
            is_implied: false,
            after: step.after,
            lock_timeout: step.lock_timeout,
            ..Self::implied(action, step.at, step.every, until)
        })
    }

    pub(super) fn implied(
        action: StepAction,
        at: Option<SimTime>,
        every: Option<SimTime>,
        until: Option<SimTime>,
    ) -> Self {
        Self {
            at,
            every,
            until,
            after: None,
            lock_timeout: None,
            pace: None,
            calendar: Calendar::default(),
            growth: None,
            is_implied: true,
            action,
        }
    }

    /// What it does at a time, after the growth until then.
    pub(crate) fn action_at(&self, now: SimTime) -> StepAction {
        let mut action = self.action.clone();
        if let Some(growth) = self.growth
            && let StepAction::Write(WritePlan { change: RowChange::Insert { rows: count }, .. })
            | StepAction::ConsumeXids(count) = &mut action
        {
            *count = ((*count as f64 * growth.factor_at(now)).round() as u64).min(crate::scenario::limits::ROWS);
        }
        action
    }

    /// The time between its runs, if the one at `now` is like the one before it and the one after.
    pub(crate) fn period_at(&self, now: SimTime) -> Option<SimTime> {
        let is_regular = self.pace.is_none() && self.growth.is_none() && self.batches().is_none();
        let every = self.every.filter(|_| is_regular && self.time_after(now).is_some())?;
        (now >= self.first_time()? + every).then_some(every)
    }

    /// Takes the estimates of its times from the step before it.
    pub(super) fn follow(&mut self, before: &Self) {
        let Some(after) = self.after else { return };
        let end = before.batches().map_or(before.first_time().unwrap_or_default(), Batches::end);
        if self.batches().is_none() && before.batches().is_none() {
            (self.every, self.until) = (before.every, before.until);
        }
        self.start_at(end + after);
    }

    /// Moves its first time, and its batches with that.
    pub(crate) fn start_at(&mut self, time: SimTime) {
        self.at = Some(time);
        if let StepAction::Write(WritePlan { batches: Some(batches), .. }) = &mut self.action {
            batches.first = time;
            self.until = Some(batches.end());
        }
    }

    pub(crate) fn batches(&self) -> Option<Batches> {
        if let StepAction::Write(write) = &self.action { write.batches } else { None }
    }

    /// When it first happens; none if it comes before the clock starts.
    pub(crate) fn first_time(&self) -> Option<SimTime> {
        self.at.or(self.every)
    }

    /// When it happens again after `now`, if it does.
    pub(crate) fn time_after(&self, now: SimTime) -> Option<SimTime> {
        if let Some(pace) = &self.pace {
            return pace.time_after(now);
        }
        if self.after.is_some() && self.batches().is_none() {
            return None;
        }
        let (_, next) = self.calendar.repeats_around(self.first_time()?, self.every?, now);
        Some(next).filter(|next| self.until.is_none_or(|until| *next < until))
    }

    /// Times that it happens up to `end`.
    pub(crate) fn occurrences(&self, end: SimTime) -> f64 {
        let first = self.first_time().unwrap_or_default();
        match self.every {
            _ if first > end => 0.0,
            Some(every) => {
                let last = self.until.unwrap_or(end).min(end);
                1.0 + ((last - first).as_nanos() / every.as_nanos().max(1)) as f64
            }
            None => 1.0,
        }
    }

    pub(crate) fn table(&self) -> Option<FamilyId> {
        match &self.action {
            StepAction::Write(WritePlan { table, .. }) | StepAction::Command { table, .. } => Some(*table),
            _ => None,
        }
    }

    pub(crate) fn command(&self) -> Option<&Command> {
        if let StepAction::Command { command, .. } = &self.action { Some(command) } else { None }
    }

    /// Its hold, if that keeps the rows of user tables.
    pub(crate) fn hold_on_tables(&self) -> Option<&HoldPlan> {
        match &self.action {
            StepAction::Hold(hold) if hold.reach != Reach::Catalogs => Some(hold),
            StepAction::Write(write) => write.hold.as_ref(),
            _ => None,
        }
    }
}

fn index_cleanup(value: &Value) -> IndexCleanup {
    match value.to_string().to_ascii_lowercase().as_str() {
        "auto" => IndexCleanup::Auto,
        "off" | "false" | "no" | "0" => IndexCleanup::Off,
        _ => IndexCleanup::On,
    }
}
