//! The event loop. It takes the earliest event off the queue, and hands it to its handler.
//!
//! Transactions and steps take no time. A vacuum works page by page until something else is due.

mod autovacuum;
mod command_holds;
mod commands;
mod jobs;
mod locking;
mod partition_drop;
mod partitions;
mod parts;
mod samples;
mod sequence;
mod setup;
mod statement_costs;
mod steps;
mod summary;
mod tasks;
mod traffic;
mod upgrade;
mod warnings;
mod wraparound;

use std::collections::VecDeque;

use vacsim_autovacuum::Trigger;
use vacsim_pg::{Settings, SimTime};

use crate::plan::Plan;
use crate::queue::{EventKind, Scheduled};
use crate::{Error, Event, Report, RunOptions};
use parts::Parts;

pub(crate) struct Engine {
    parts: Parts,
    is_finished: bool,
}

impl Engine {
    pub(crate) fn new(plan: Plan, options: RunOptions) -> Result<Self, Error> {
        Ok(Self { parts: setup::start(plan, options)?, is_finished: false })
    }

    /// Lets the next event happen, unless it comes after `until`; true if it did.
    #[inline]
    pub(crate) fn advance(&mut self, until: SimTime) -> bool {
        if self.is_finished {
            return false;
        }
        let parts = &mut self.parts;
        let end = parts.plan.duration.unwrap_or(SimTime::LIMIT);
        let limit = until.min(end);
        let Some(Scheduled { time, ticket, kind }) = parts.world.queue.pop_until(limit) else {
            parts.world.advance_to(limit);
            self.is_finished = limit == end;
            return false;
        };
        parts.world.advance_to(time);
        match kind {
            EventKind::Arrival(table, stream) => traffic::arrive(parts, table, stream, ticket),
            EventKind::RateChange(workload) => traffic::change_rate(parts, workload),
            EventKind::Growth => traffic::grow_cluster(parts),
            EventKind::JobReady(job) => jobs::run(parts, job, ticket, limit),
            EventKind::DeadlockTimeout(job) => jobs::check_deadlock(parts, job, ticket),
            EventKind::LockTimeout(job) => jobs::check_lock_timeout(parts, job),
            EventKind::Launcher => self.is_finished = autovacuum::wake_launcher(parts).is_break(),
            EventKind::Step(step) => steps::run_timed(parts, step),
            EventKind::HoldEnd(step) => steps::end_hold(parts, step),
            EventKind::Routing(family) => partitions::roll(parts, family),
            EventKind::Started => parts.tables.note_release(&mut parts.world),
            EventKind::Sample => samples::take(parts),
        }
        autovacuum::check_look_ahead(parts);
        true
    }

    pub(crate) fn now(&self) -> SimTime {
        self.parts.world.now
    }

    pub(crate) fn duration(&self) -> Option<SimTime> {
        self.parts.plan.duration
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.parts.world.server.settings
    }

    /// The events not yet handed out. They are kept from now on.
    pub(crate) fn listen(&mut self) -> &mut VecDeque<Event> {
        self.parts.recorder.events.get_or_insert_default()
    }

    pub(crate) fn stop_listening(&mut self) {
        self.parts.recorder.events = None;
    }

    pub(crate) fn reload(&mut self, settings: Settings) {
        steps::reload(&mut self.parts, settings);
    }

    pub(crate) fn set_trigger(&mut self, trigger: Box<dyn Trigger>) {
        self.parts.tables.ids().for_each(|id| _ = self.parts.tables.change(id));
        self.parts.world.trigger = Some(trigger);
    }

    pub(crate) fn report(&mut self) -> Report {
        Report { interrupted: !self.is_finished, ..summary::report(&mut self.parts) }
    }

    pub(crate) fn verify(&self) {
        // A holder that began already old was not there to see what vacuum did before it.
        let horizon = self.parts.world.server.transactions.next();
        for table in self.parts.tables.iter() {
            table.kinds().for_each(|kind| table.model.relation(kind).verify(horizon));
        }
    }
}
