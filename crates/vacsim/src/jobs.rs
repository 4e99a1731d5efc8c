//! The processes that work on tables over time: autovacuum's workers, and the backends of commands.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use index_vec::IndexVec;
use vacsim_autovacuum::WorkerSlot;
use vacsim_pg::SimTime;
use vacsim_vacuum::Backend;

use crate::ids::{DatabaseId, FamilyId, JobId, RelId, StepId};
use crate::queue::{EventKind, Ticket};
use crate::report::{Cause, Rewrite};
use crate::table::Work;
use crate::world::World;

/// One item on a job's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// A forced vacuum of a database's catalogs.
    Catalogs(DatabaseId),
    Vacuum(RelId, Cause),
    Analyze(RelId),
    /// What a command does besides vacuuming and analyzing.
    Utility(RelId),
}

impl Task {
    pub(crate) fn relation(self) -> Option<RelId> {
        match self {
            Self::Catalogs(_) => None,
            Self::Vacuum(relation, _) | Self::Analyze(relation) | Self::Utility(relation) => Some(relation),
        }
    }
}

pub(crate) struct RunningTask {
    pub(crate) task: Task,
    pub(crate) work: Work,
    pub(crate) started: SimTime,
    /// For how long its table had been due.
    pub(crate) waited_s: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Worker {
        database: DatabaseId,
        slot: WorkerSlot,
    },
    /// The backend of a step.
    Command(StepId),
    /// The backend that waits to drop a table's oldest partition.
    PartitionDrop(FamilyId),
}

pub(crate) struct Job {
    pub(crate) role: Role,
    pub(crate) backend: Backend,
    /// What it does next. A worker's are those for the table that it has claimed.
    pub(crate) tasks: VecDeque<Task>,
    pub(crate) running: Option<RunningTask>,
    /// The rewrite that it has begun.
    pub(crate) rewrite: Option<Rewrite>,
    /// The pages of the heap and then of each index in the copy that it is replacing, for the table and its TOAST table.
    pub(crate) old_sizes: Vec<Vec<f64>>,
    ticket: Ticket,
}

impl Job {
    pub(crate) fn step(&self) -> Option<StepId> {
        if let Role::Command(step) = self.role { Some(step) } else { None }
    }

    pub(crate) fn is_worker(&self) -> bool {
        matches!(self.role, Role::Worker { .. })
    }

    /// The relation of the [`Task::Utility`] that it is running, and since when.
    pub(crate) fn utility(&self) -> Option<(RelId, SimTime)> {
        let running = self.running.as_ref()?;
        if let Task::Utility(relation) = running.task { Some((relation, running.started)) } else { None }
    }

    pub(crate) fn running_task(&self) -> Option<Task> {
        self.running.as_ref().map(|running| running.task)
    }

    /// Whether a command that has waited `deadlock_timeout` for its lock cancels it.
    pub(crate) fn is_cancellable(&self) -> bool {
        let is_forced = matches!(self.running_task(), Some(Task::Vacuum(_, Cause::XidAge | Cause::MultixactAge)));
        self.is_worker() && !is_forced
    }
}

#[derive(Default)]
pub(crate) struct Jobs {
    slots: IndexVec<JobId, Option<Job>>,
    /// Tasks begun so far. Each takes its random seed from its number.
    pub(crate) tasks_begun: u64,
}

impl Jobs {
    /// Starts a job, which is first ready at `ready`.
    pub(crate) fn add(&mut self, role: Role, tasks: VecDeque<Task>, ready: SimTime, world: &mut World) -> JobId {
        let id = self.slots.position(Option::is_none).unwrap_or_else(|| self.slots.push(None));
        let ticket = world.queue.schedule(ready, EventKind::JobReady(id));
        self.slots[id] = Some(Job {
            role,
            backend: Backend::new(&world.server, ready),
            tasks,
            running: None,
            rewrite: None,
            old_sizes: Vec::new(),
            ticket,
        });
        id
    }

    pub(crate) fn remove(&mut self, id: JobId) -> Option<Job> {
        self.slots[id].take()
    }

    pub(crate) fn exists(&self, id: JobId) -> bool {
        self.slots[id].is_some()
    }

    /// Whether an event is the one that a job waits for, and not one that has been called off.
    pub(crate) fn is_woken_by(&self, id: JobId, ticket: Ticket) -> bool {
        self.slots[id].as_ref().is_some_and(|job| job.ticket == ticket)
    }

    /// Schedules a job's next step: at its own clock, or now if that has passed.
    pub(crate) fn resume(&mut self, id: JobId, world: &mut World) {
        let job = &mut self[id];
        job.backend.clock = job.backend.clock.max(world.now);
        job.ticket = world.queue.schedule(job.backend.clock, EventKind::JobReady(id));
    }

    pub(crate) fn ids(&self) -> Vec<JobId> {
        self.slots.indices().filter(|id| self.exists(*id)).collect()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Job> {
        self.slots.iter().flatten()
    }

    /// A model has a relation's new copy from the start of its rewrite, but until the end the old one is the table.
    /// These are the pages of that one's heap and indexes; none unless it is being rewritten.
    pub(crate) fn old_sizes(&self, id: RelId) -> Option<&[f64]> {
        let job = self.iter().find(|job| job.utility().is_some_and(|(relation, _)| relation.table == id.table))?;
        job.old_sizes.get(id.kind.index()).map(Vec::as_slice)
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = &RunningTask> {
        self.iter().filter_map(|job| job.running.as_ref())
    }
}

impl Index<JobId> for Jobs {
    type Output = Job;

    fn index(&self, id: JobId) -> &Job {
        self.slots[id].as_ref().expect("a job is used only while it lasts")
    }
}

impl IndexMut<JobId> for Jobs {
    fn index_mut(&mut self, id: JobId) -> &mut Job {
        self.slots[id].as_mut().expect("a job is used only while it lasts")
    }
}
