//! The event loop, and the state that its parts share.
//!
//! Transactions and steps take no time. A vacuum works page by page until something else is due.

mod agenda;
mod commands;
mod databases;
mod define;
mod feed;
mod holds;
mod jobs;
mod locks;
mod logbook;
mod partitions;
mod quiet;
mod repeat;
mod rescale;
mod series;
mod setup;
mod skip;
mod steps;
mod summary;
mod table;
mod traffic;
mod workers;

use std::collections::VecDeque;

use vacsim_autovacuum::Trigger;
use vacsim_buffers::Meter;
use vacsim_pg::{Setting, Settings, SimTime};
use vacsim_vacuum::Server;

use crate::sampling::Budgets;
use crate::{Event, RunOptions, Scenario};
use agenda::{Agenda, Happening};
pub(crate) use define::definition;

pub(crate) struct Engine {
    pub(crate) scenario: Scenario,
    pub(crate) server: Server,
    pub(crate) now: SimTime,
    pub(crate) finished: bool,
    /// Events not yet handed out; `None` while nobody listens.
    pub(crate) events: Option<VecDeque<Event>>,
    options: RunOptions,
    agenda: Agenda,
    budgets: Budgets,
    tables: Vec<table::Table>,
    /// Parallel to the tables, and apart from them so that a pass over it touches little memory.
    quiet: Vec<quiet::Quiet>,
    /// For each table of the scenario, the tables here that it consists of.
    families: Vec<partitions::Family>,
    /// For each step, the position of its table in the scenario.
    step_tables: Vec<Option<usize>>,
    traffic: traffic::Traffic,
    cluster: databases::Cluster,
    holds: holds::Holds,
    jobs: jobs::Jobs,
    workers: workers::Workers,
    /// A trigger in the place of PostgreSQL's.
    trigger: Option<Box<dyn Trigger>>,
    stalls: logbook::Stalls,
    sampler: series::Sampler,
    origin: summary::Origin,
    vacuum_io: Meter,
    /// The I/O of steps. That of workloads is kept by table.
    step_io: Meter,
    /// Timed steps and ends of holds that are still to come.
    steps_ahead: usize,
}

impl Engine {
    /// Lets the next thing happen, unless it comes after `until`; true if it did.
    #[inline]
    pub(crate) fn advance(&mut self, until: SimTime) -> bool {
        if self.finished {
            return false;
        }
        let end = self.scenario.duration.unwrap_or(SimTime::LIMIT);
        let limit = until.min(end);
        let Some((time, ticket, happening)) = (self.agenda.next_time() <= limit).then(|| self.agenda.pop()).flatten()
        else {
            self.move_clock(limit);
            self.finished = limit == end;
            return false;
        };
        self.move_clock(time);
        match happening {
            Happening::Arrival(feed) => self.arrive(feed as usize, ticket),
            Happening::Job(job) => self.run_job(job as usize, ticket, limit),
            Happening::LockTimeout(job) => self.time_lock_out(job as usize, ticket),
            Happening::Rate(workload) => self.change_rate(workload as usize),
            Happening::Launcher => self.wake_launcher(ticket),
            Happening::Step(step) => self.run_timed_step(step as usize),
            Happening::Release(step) => self.release(step as usize),
            Happening::Route(family) => self.roll_partitions(family as usize),
            Happening::Sample => self.sample(),
        }
        true
    }

    #[inline]
    fn move_clock(&mut self, time: SimTime) {
        self.now = self.now.max(time);
        self.server.advance(self.now);
    }

    fn emit(&mut self, event: impl FnOnce(&Self) -> Event) {
        if self.events.is_some() {
            let event = event(self);
            self.events.get_or_insert_default().push_back(event);
        }
    }

    /// Applies new settings to everything that reads them.
    pub(crate) fn reload(&mut self, settings: Settings) {
        self.disturb_all();
        self.server.storage.reload(&settings);
        self.server.transactions.set_defer(settings.get(Setting::VacuumDeferCleanupAge) as u64);
        self.server.settings = settings;
        for table in &mut self.tables {
            table.read_policy(&self.server.settings);
        }
        self.reload_workers();
    }

    pub(crate) fn set_trigger(&mut self, trigger: Box<dyn Trigger>) {
        self.disturb_all();
        self.trigger = Some(trigger);
    }

    pub(crate) fn verify(&self) {
        // A holder that began already old was not there to see what vacuum did before it.
        let horizon = self.server.transactions.next();
        self.tables.iter().flat_map(|table| table.parts()).for_each(|(relation, _)| relation.verify(horizon));
    }
}
