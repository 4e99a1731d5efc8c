//! The processes that work on tables over time: autovacuum's workers, and the backends of commands.

use std::collections::VecDeque;

use vacsim_autovacuum::CostShare;
use vacsim_pg::{Setting, SimTime};
use vacsim_relation::mix;
use vacsim_vacuum::{Analyze, Backend, Conditions, Context, Ledger, Replay, Request, Throttle, Vacuum};

use super::Engine;
use super::agenda::{Happening, Ticket};
use super::locks::Wait;
use super::table::Target;
use crate::Event;
use crate::report::{Cause, StallKind, VacuumReport};

/// Steps after which a job lets the loop go round, so that a long vacuum can be interrupted.
const MOST_STEPS: u32 = 256;
/// What is left of the device for vacuum, however much the workloads would like.
const LEAST_DEVICE_SHARE: f64 = 0.2;

/// One item on a job's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// A worker's: the catalogs of its database, or a table that it has yet to check again.
    Catalogs,
    Recheck(Target),
    Vacuum(Target, Cause),
    Analyze(Target),
    /// What the command's step does besides vacuuming.
    Other(Target),
}

impl Order {
    pub(super) fn target(self) -> Option<Target> {
        match self {
            Self::Catalogs => None,
            Self::Recheck(target) | Self::Vacuum(target, _) | Self::Analyze(target) | Self::Other(target) => {
                Some(target)
            }
        }
    }
}

pub(super) enum Work {
    Vacuum(Box<Vacuum>),
    Analyze(Box<Analyze>),
    /// An amount of work; for a vacuum in skipped time, with the log entry of the one that it repeats.
    Replay(Box<Replay>, Option<Box<VacuumReport>>),
}

pub(super) struct Task {
    pub(super) order: Order,
    pub(super) work: Work,
    pub(super) started: SimTime,
    pub(super) waited_s: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Worker {
        database: usize,
        slot: u32,
        cost: Option<CostShare>,
        claim: Option<Order>,
        listed: bool,
    },
    /// The backend of a step.
    Command(usize),
}

pub(super) struct Job {
    pub(super) role: Role,
    pub(super) backend: Backend,
    pub(super) orders: VecDeque<Order>,
    pub(super) task: Option<Task>,
    /// Its wait for the lock that its next order needs.
    pub(super) wait: Option<Wait>,
    pub(super) ticket: Ticket,
}

#[derive(Default)]
pub(super) struct Jobs {
    pub(super) slots: Vec<Option<Job>>,
    /// Those that wait for a lock, in the order in which they came.
    pub(super) waiting: Vec<usize>,
    /// The share of the device's limits that workloads used of late.
    pub(super) device_load: f64,
    tasks_begun: u64,
    vacuums_ended: u64,
}

impl Jobs {
    pub(super) fn get(&mut self, at: usize) -> &mut Job {
        self.slots[at].as_mut().expect("a job is used only while it lasts")
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Job> {
        self.slots.iter().flatten()
    }
}

impl Engine {
    pub(super) fn add_job(&mut self, role: Role, orders: VecDeque<Order>, ready: SimTime) -> usize {
        let at = self.jobs.slots.iter().position(Option::is_none).unwrap_or_else(|| {
            self.jobs.slots.push(None);
            self.jobs.slots.len() - 1
        });
        let (backend, ticket) =
            (Backend::new(&self.server, ready), self.agenda.schedule(ready, Happening::Job(at as u32)));
        self.jobs.slots[at] = Some(Job { role, backend, orders, task: None, wait: None, ticket });
        at
    }

    pub(super) fn resume(&mut self, at: usize) {
        let job = self.jobs.get(at);
        job.backend.clock = job.backend.clock.max(self.now);
        job.ticket = self.agenda.schedule(job.backend.clock, Happening::Job(at as u32));
    }

    pub(super) fn run_job(&mut self, at: usize, ticket: Ticket, limit: SimTime) {
        let Some(job) = self.jobs.slots[at].as_ref().filter(|job| job.ticket == ticket) else { return };
        if job.task.is_none() {
            return self.take_order(at);
        }
        if self.work(at, self.agenda.next_time().min(limit), true) {
            let clock = self.jobs.get(at).backend.clock;
            self.move_clock(clock);
            self.end_task(at);
        }
        self.resume(at);
    }

    /// Begins a job's next order, or waits for its lock, or ends the job.
    pub(super) fn take_order(&mut self, at: usize) {
        if matches!(self.jobs.get(at).role, Role::Worker { .. }) {
            self.choose_table(at);
        }
        let Some(order) = self.jobs.get(at).orders.front().copied() else { return self.end_job(at) };
        if self.lock(at, order) {
            self.jobs.get(at).orders.pop_front();
            self.begin_task(at, order);
            self.resume(at);
        }
    }

    fn end_job(&mut self, at: usize) {
        match self.jobs.slots[at].take().map(|job| job.role) {
            Some(Role::Worker { database, .. }) => self.end_worker(database),
            Some(Role::Command(step)) => self.end_command(step),
            None => {}
        }
    }

    fn conditions(&self, at: usize, target: Option<Target>) -> Conditions {
        let settings = &self.server.settings;
        let throttle = match self.jobs.slots[at].as_ref().map(|job| job.role) {
            Some(Role::Worker { cost: Some(cost), .. }) => Throttle { delay_ms: cost.delay_ms, limit: cost.limit },
            _ if matches!(
                self.jobs.slots[at].as_ref().and_then(|job| job.task.as_ref()),
                Some(Task { order: Order::Other(_), .. })
            ) =>
            {
                Throttle::default()
            }
            _ => Throttle {
                delay_ms: settings.get(Setting::VacuumCostDelay),
                limit: settings.get(Setting::VacuumCostLimit),
            },
        };
        let (mut tasks, mut parallel) = (0.0f64, 0);
        for task in self.jobs.all().filter_map(|job| job.task.as_ref()) {
            tasks += 1.0;
            parallel += if let Work::Vacuum(vacuum) = &task.work { vacuum.workers_running() } else { 0 };
        }
        // The logical replication launcher takes one of the worker processes.
        let allowed = settings.get(Setting::MaxParallelWorkers).min(settings.get(Setting::MaxWorkerProcesses) - 1.0);
        Conditions {
            throttle,
            device_share: (1.0 - self.jobs.device_load).max(LEAST_DEVICE_SHARE) / tasks.max(1.0),
            table_busy: target.map_or(0.0, |target| self.tables[target.table].busy),
            free_workers: (allowed as u32).saturating_sub(parallel),
        }
    }

    /// Works on a job's task until its clock passes `until`; true if the task has ended.
    pub(super) fn work(&mut self, at: usize, until: SimTime, on_the_clock: bool) -> bool {
        let target = self.jobs.get(at).task.as_ref().and_then(|task| task.order.target());
        let conditions = self.conditions(at, target);
        let Job { backend, task: Some(task), .. } = self.jobs.get(at) else { return true };
        let mut relation = target.map(|target| self.tables[target.table].part(target.toast).0);
        let (server, mut ended) = (&mut self.server, false);
        for _ in 0..MOST_STEPS {
            server.advance(if on_the_clock { backend.clock } else { SimTime::ZERO });
            ended = match (&mut task.work, relation.as_deref_mut()) {
                (Work::Vacuum(vacuum), Some(relation)) => {
                    vacuum.step(&mut Context { backend, relation, server, conditions })
                }
                (Work::Analyze(analyze), Some(relation)) => {
                    analyze.step(&mut Context { backend, relation, server, conditions })
                }
                (Work::Replay(replay, _), _) => replay.step(backend, server, &conditions),
                _ => true,
            };
            if ended || backend.clock > until {
                break;
            }
        }
        *if matches!(task.order, Order::Other(_)) { &mut self.step_io } else { &mut self.vacuum_io } +=
            std::mem::take(&mut backend.used);
        ended
    }

    pub(super) fn begin_task(&mut self, at: usize, order: Order) {
        let (now, mut waited_s) = (self.now, 0.0);
        let replay = |ledger| Work::Replay(Box::new(Replay::new(ledger)), None);
        self.jobs.tasks_begun += 1;
        let work = match order {
            Order::Vacuum(target, cause) => {
                let request = self.request(at, target);
                let work = self.begin_vacuum(at, target, cause, request);
                waited_s = self.tables[target.table].part(target.toast).1.end_wait(now, self.workers.all_busy.at(now));
                self.emit(|engine| Event::VacuumStarted { table: engine.track(target).report.table.clone() });
                work
            }
            Order::Analyze(target) => self.recall_analyze(target).map(replay).unwrap_or_else(|| {
                let (database, seed) = (self.tables[target.table].database, self.seed_of_task());
                Work::Analyze(Box::new(Analyze::begin(database, seed, &mut self.context(at, target))))
            }),
            Order::Other(target) => replay(self.begin_other(at, target)),
            Order::Catalogs | Order::Recheck(_) => replay(Self::catalog_work()),
        };
        self.jobs.get(at).task = Some(Task { order, work, started: now, waited_s });
    }

    fn seed_of_task(&self) -> u64 {
        mix(mix(self.options.seed) ^ self.jobs.tasks_begun)
    }

    fn context(&mut self, at: usize, target: Target) -> Context<'_> {
        let conditions = self.conditions(at, Some(target));
        let relation = self.tables[target.table].part(target.toast).0;
        Context { backend: &mut self.jobs.get(at).backend, relation, server: &mut self.server, conditions }
    }

    fn request(&mut self, at: usize, target: Target) -> Request {
        let (database, options, seed) =
            (self.tables[target.table].database, self.track(target).options.clone(), self.seed_of_task());
        let request =
            Request { database, options, automatic: true, freeze: false, index_cleanup: None, parallel: None, seed };
        match self.jobs.get(at).role {
            Role::Command(step) => super::commands::manual_request(&self.scenario.steps[step], request),
            Role::Worker { .. } => request,
        }
    }

    fn begin_vacuum(&mut self, at: usize, target: Target, cause: Cause, request: Request) -> Work {
        match self.recall_vacuum(target, &request, cause) {
            Some((report, ledger)) => Work::Replay(Box::new(Replay::new(ledger)), Some(Box::new(report))),
            None => Work::Vacuum(Box::new(Vacuum::begin(request, &mut self.context(at, target)))),
        }
    }

    pub(super) fn end_task(&mut self, at: usize) {
        let job = self.jobs.get(at);
        let (Some(task), role) = (job.task.take(), job.role) else { return };
        let slot = if let Role::Worker { slot, .. } = role { Some(slot) } else { None };
        let (started, waited_s) = (task.started, task.waited_s);
        match (task.order, task.work) {
            (Order::Vacuum(target, cause), work) => self.end_vacuum(target, work, |report| {
                (report.cause, report.worker, report.waited_s, report.start_s) =
                    (cause, slot, waited_s, started.as_secs_f64());
                report.wraparound = matches!(cause, Cause::XidAge | Cause::MultixactAge);
            }),
            (Order::Analyze(target), Work::Analyze(analyze)) => {
                self.end_analyze(target, &analyze.ledger, slot.is_some(), false)
            }
            (Order::Analyze(target), Work::Replay(replay, _)) => {
                self.end_analyze(target, &replay.ledger, slot.is_some(), true)
            }
            (Order::Other(target), _) => self.end_other(at, target, started),
            _ => {
                if let Role::Worker { database, .. } = role {
                    self.freeze_catalogs(database);
                }
            }
        }
        if let Some(target) = task.order.target() {
            self.unlock(at, target.table);
            self.assess(target);
            self.quiet[target.table] = Default::default();
            self.review(target.table, matches!(task.order, Order::Vacuum(Target { toast: false, .. }, _)));
        }
    }

    fn end_vacuum(&mut self, target: Target, work: Work, complete: impl FnOnce(&mut VacuumReport)) {
        let (mut report, ledger) = match work {
            Work::Vacuum(vacuum) => {
                if vacuum.truncation_lock_s > 0.0 && self.tables[target.table].busy > 0.0 {
                    let start = self.now - SimTime::from_secs_f64(vacuum.truncation_lock_s);
                    self.add_stall(target, StallKind::Truncation, start, true);
                }
                (vacuum.report, vacuum.ledger)
            }
            Work::Replay(replay, Some(mut report)) => {
                replay.ledger.fill(&mut report);
                (*report, replay.ledger)
            }
            _ => return,
        };
        complete(&mut report);
        self.learn_vacuum(target, &mut report, ledger);
        let (now, asleep) = (self.now, self.tables[target.table].schedule.is_asleep());
        let (relation, track) = self.tables[target.table].part(target.toast);
        if !asleep {
            track.visible.set_rate(relation.visible_shares().0, now);
        }
        (track.idle_vacuums, track.vacuumed_at) = (track.idle_vacuums + 1, now);
        (report.database, report.table) = (track.report.database.clone(), track.report.table.clone());
        self.emit(|_| Event::VacuumEnded(Box::new(report.clone())));
        self.jobs.vacuums_ended += 1;
        let (order, most) = (self.jobs.vacuums_ended, self.budgets.vacuums_listed);
        let track = self.tables[target.table].part(target.toast).1;
        super::logbook::add_to_totals(&mut track.report, &report);
        track.logbook.add(order, report, most);
    }

    fn end_analyze(&mut self, target: Target, ledger: &Ledger, automatic: bool, replayed: bool) {
        self.learn_analyze(target, ledger, replayed);
        let report = &mut self.tables[target.table].part(target.toast).1.report;
        report.autoanalyzes += u64::from(automatic);
        report.analyze_seconds += ledger.elapsed_s();
        report.analyze_accesses += ledger.total.accesses().round() as u64;
        self.emit(|engine| Event::Analyzed { table: engine.track(target).report.table.clone() });
    }

    /// Ends a job's task early, and drops its other orders for that table.
    pub(super) fn cancel_task(&mut self, at: usize) {
        let now = self.now;
        let job = self.jobs.get(at);
        let Some((task, target)) = job.task.take().and_then(|task| task.order.target().map(|target| (task, target)))
        else {
            return;
        };
        job.orders.retain(|order| order.target() != Some(target));
        job.backend = Backend::new(&self.server, now);
        match task.work {
            Work::Vacuum(vacuum) => vacuum.cancel(self.tables[target.table].part(target.toast).0),
            Work::Analyze(analyze) => analyze.cancel(&mut self.server.transactions),
            Work::Replay(..) => {}
        }
        match task.order {
            Order::Vacuum(..) => {
                self.tables[target.table].part(target.toast).1.report.totals.cancelled += 1;
                self.emit(|engine| Event::VacuumCancelled { table: engine.track(target).report.table.clone() });
            }
            Order::Other(_) => self.end_other(at, target, task.started),
            _ => {}
        }
        self.unlock(at, target.table);
        self.assess(target);
        self.resume(at);
    }
}
