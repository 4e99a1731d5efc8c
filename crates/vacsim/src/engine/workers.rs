//! Autovacuum's launcher and workers on the clock. Mirrors `do_autovacuum`.

use std::collections::VecDeque;

use vacsim_autovacuum::{CostShare, Launcher, Urgency, balance};
use vacsim_buffers::Meter;
use vacsim_pg::{Setting, SimTime, TableOptions};
use vacsim_relation::{mix, unit};
use vacsim_vacuum::Ledger;

use super::Engine;
use super::agenda::{Happening, Ticket};
use super::jobs::{Order, Role};
use super::table::Target;
use crate::flow::Flow;
use crate::report::Cause;

/// How long a worker takes to connect and read `pg_class`.
const WORKER_START: SimTime = SimTime::from_millis(30);
/// While a database is forced and one slot is free, a worker that finds nothing to do is followed at once by the next.
/// One slow worker stands for a run of those, since statistics change no faster than this.
const RACING_START: SimTime = SimTime::from_millis(1000);
/// With autovacuum off, a worker is asked for whenever so many XIDs have been used.
const XIDS_PER_SIGNAL: u64 = 65_536;
/// A table that is still due after so many vacuums in which nothing else changed it will stay so.
const FUTILE_VACUUMS: u32 = 2;

#[derive(Default)]
pub(super) struct Workers {
    /// None while autovacuum is off, and before the clock starts.
    launcher: Option<Launcher>,
    started: bool,
    launches: u64,
    /// When the latest worker was ready.
    launched_at: SimTime,
    ticket: Ticket,
    /// With autovacuum off, the XID at which a worker was last asked for, in units of [`XIDS_PER_SIGNAL`].
    signalled: u64,
    /// Launches for a forced database since a frozen XID last moved.
    futile_launches: u32,
    /// Workers running, and whether all are, as rates whose totals are their integrals over time.
    pub(super) busy: Flow,
    pub(super) all_busy: Flow,
}

impl Engine {
    pub(super) fn start_launcher(&mut self) {
        self.workers.started = true;
        self.reload_workers();
        if let Some(launcher) = self.workers.launcher.as_mut().filter(|_| self.scenario.cluster.warm) {
            launcher.skip_ahead(unit(mix(self.options.seed)));
        }
    }

    pub(super) fn reload_workers(&mut self) {
        if !self.workers.started {
            return;
        }
        let settings = &self.server.settings;
        match &mut self.workers.launcher {
            _ if !settings.is_on(Setting::Autovacuum) || !settings.is_on(Setting::TrackCounts) => {
                self.workers.launcher = None
            }
            Some(launcher) => launcher.reload(settings, self.now),
            None => self.workers.launcher = Some(Launcher::start(settings, self.cluster.with_statistics(), self.now)),
        }
        self.count_workers(0.0);
        self.balance();
        self.workers.ticket = self.agenda.schedule(self.now, Happening::Launcher);
    }

    pub(super) fn wake_launcher(&mut self, ticket: Ticket) {
        if ticket != self.workers.ticket {
            return;
        }
        self.watch_xids();
        if self.scenario.duration.is_none() && self.has_nothing_left() {
            self.finished = true;
            return;
        }
        let free_slots = self.server.settings.autovacuum_workers().saturating_sub(self.workers.busy.rate as usize);
        let chance = unit(mix(mix(self.options.seed) ^ self.workers.launches));
        let (urgency, transactions) =
            (Urgency { free_slots, forced: self.forced_database(), chance }, &self.server.transactions);
        let (database, next) = if let Some(launcher) = &mut self.workers.launcher {
            launcher.wake(self.now, urgency)
        } else {
            let signal = transactions.next().0 / XIDS_PER_SIGNAL;
            let is_asked = free_slots > 0 && std::mem::replace(&mut self.workers.signalled, signal) != signal;
            let sleep_s = (XIDS_PER_SIGNAL as f64 / transactions.xid_rate()).clamp(0.1, 60.0);
            (urgency.forced.filter(|_| is_asked), self.now + SimTime::from_secs_f64(sleep_s))
        };
        self.workers.ticket = self.agenda.schedule(next, Happening::Launcher);
        if let Some(database) = database {
            self.workers.futile_launches += u32::from(urgency.forced.is_some() && self.workers.busy.rate == 0.0);
            let is_taken = |slot: u32| {
                self.jobs.all().any(|job| matches!(job.role, Role::Worker { slot: other, .. } if other == slot))
            };
            let slot = (0..).find(|slot| !is_taken(*slot)).unwrap_or(0);
            let role = Role::Worker { database, slot, cost: None, claim: None, listed: false };
            let is_racing = urgency.forced.is_some() && free_slots == 1 && self.now == self.workers.launched_at;
            self.workers.launched_at = self.now + if is_racing { RACING_START } else { WORKER_START };
            self.add_job(role, VecDeque::new(), self.workers.launched_at);
            self.count_workers(1.0);
            self.workers.launches += 1;
        }
    }

    /// Whether a scenario without a duration has ended.
    fn has_nothing_left(&mut self) -> bool {
        if self.steps_ahead > 0 || self.traffic.running > 0 || self.jobs.all().next().is_some() {
            return false;
        }
        let signal_is_near = self.workers.signalled != self.server.transactions.next().0 / XIDS_PER_SIGNAL;
        let can_launch = self.workers.launcher.is_some() || signal_is_near;
        if self.forced_database().is_some() {
            return self.workers.futile_launches > FUTILE_VACUUMS || !can_launch;
        }
        let targets: Vec<Target> = (0..self.tables.len())
            .filter(|at| !self.tables[*at].is_dropped())
            .flat_map(|at| self.targets_of(at))
            .collect();
        self.workers.launcher.is_none()
            || targets.into_iter().all(|target| {
                self.tables[target.table].part(target.toast).0.statistics.collect(self.now, true);
                let need = self.refresh(target);
                !need.analyze && (need.vacuum.is_none() || self.track(target).idle_vacuums >= FUTILE_VACUUMS)
            })
    }

    fn count_workers(&mut self, change: f64) {
        let busy = self.workers.busy.rate + change;
        self.workers.busy.set_rate(busy, self.now);
        self.workers.all_busy.set_rate(f64::from(busy as usize >= self.server.settings.autovacuum_workers()), self.now);
    }

    fn balance(&mut self) {
        let shares = self.jobs.slots.iter_mut().flatten().filter_map(|job| match &mut job.role {
            Role::Worker { cost, .. } => cost.as_mut(),
            Role::Command(_) => None,
        });
        balance(&self.server.settings, &self.server.rules, &mut shares.collect::<Vec<_>>());
    }

    /// The tables of a database that need anything, in the order in which a worker takes them.
    fn list_tables(&mut self, database: usize) -> VecDeque<Order> {
        let mut needy = Vec::new();
        for place in 0..self.cluster.databases[database].tables.len() {
            let table = self.cluster.databases[database].tables[place];
            if self.is_quiet(table) {
                continue;
            }
            let needy_before = needy.len();
            self.review(table, false);
            for target in self.targets_of(table) {
                let need = self.refresh(target);
                if need.vacuum.is_some() || need.analyze {
                    needy.push((target, self.track(target).policy.score(&need.state, &self.server.settings)));
                }
            }
            if needy.len() == needy_before {
                self.quiet[table] = self.foresee_quiet(table);
            }
        }
        needy.sort_by_key(|(target, _)| target.toast);
        if self.server.rules.scored_parallel_autovacuum {
            needy.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        let catalogs = self.catalogs_are_forced(database).then_some(Order::Catalogs);
        catalogs.into_iter().chain(needy.into_iter().map(|(target, _)| Order::Recheck(target))).collect()
    }

    /// Leaves at the front of a worker's list something that it has claimed and is to do, if anything is left.
    pub(super) fn choose_table(&mut self, at: usize) {
        let Role::Worker { database, slot, mut cost, mut claim, listed } = self.jobs.get(at).role else { return };
        let mut orders =
            if listed { std::mem::take(&mut self.jobs.get(at).orders) } else { self.list_tables(database) };
        if !matches!(orders.front(), Some(Order::Vacuum(..) | Order::Analyze(_))) {
            if let Some(order) = claim.take() {
                *self.claim_of(order, database) = false;
            }
            while let Some(order) = orders.pop_front() {
                let chosen = if *self.claim_of(order, database) { Vec::new() } else { self.recheck(order, database) };
                if !chosen.is_empty() {
                    chosen.into_iter().rev().for_each(|order| orders.push_front(order));
                    *self.claim_of(order, database) = true;
                    let options =
                        order.target().map_or_else(TableOptions::default, |target| self.track(target).options.clone());
                    (claim, cost) = (Some(order), Some(CostShare::new(&self.server.settings, &options)));
                    self.jobs.get(at).backend.reset_cost();
                    break;
                }
            }
        }
        let job = self.jobs.get(at);
        (job.orders, job.role) = (orders, Role::Worker { database, slot, cost, claim, listed: true });
        if claim.is_some() {
            self.balance();
        }
    }

    fn claim_of(&mut self, order: Order, database: usize) -> &mut bool {
        match order.target() {
            Some(target) => &mut self.tables[target.table].part(target.toast).1.claimed,
            None => &mut self.cluster.databases[database].catalogs_claimed,
        }
    }

    /// `table_recheck_autovac`. A table whose lock is not free is skipped, unless its vacuum is forced.
    fn recheck(&mut self, order: Order, database: usize) -> Vec<Order> {
        let Some(target) = order.target() else {
            return self.catalogs_are_forced(database).then_some(order).into_iter().collect();
        };
        if self.tables[target.table].is_dropped() {
            return Vec::new();
        }
        let need = self.refresh(target);
        if !matches!(need.vacuum, Some(Cause::XidAge | Cause::MultixactAge)) && self.is_contested(target) {
            return Vec::new();
        }
        need.vacuum
            .map(|cause| Order::Vacuum(target, cause))
            .into_iter()
            .chain(need.analyze.then_some(Order::Analyze(target)))
            .collect()
    }

    /// Vacuuming the sixty-odd catalogs of a database, nearly all of whose pages are frozen already.
    pub(super) fn catalog_work() -> Ledger {
        let work = Meter {
            hits: 3500.0,
            reads: 500.0,
            read_requests: 500.0,
            dirtied: 100.0,
            tuple_work_ns: 2e7,
            ..Meter::default()
        };
        Ledger::of(work, 500.0)
    }

    pub(super) fn end_worker(&mut self, database: usize) {
        self.count_workers(-1.0);
        self.balance();
        if self.update_frozen(database) {
            // Limits that are still exceeded ask for the next worker at once.
            (self.workers.futile_launches, self.workers.signalled) = (0, 0);
        }
        self.workers.ticket = self.agenda.schedule(self.now, Happening::Launcher);
    }
}
