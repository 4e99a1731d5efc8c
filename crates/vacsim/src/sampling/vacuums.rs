//! Vacuums and ANALYZEs under either model. A simulated one is recorded, and an extrapolated table repeats its work.

use vacsim_pg::nearest_count;
use vacsim_relation::Counts;
use vacsim_vacuum::{Ledger, Request};
use vacsim_xact::View;

use super::futile::{FutileVacuums, Futility};
use super::policy::SamplingPolicy;
use super::table::{Purpose, Table, TableModel};
use super::work::{VacuumKind, VacuumWork, make_possible};
use crate::ids::RelKind;
use crate::report::{Cause, VacuumReport};
use crate::table::triggered_cause;
use crate::world::World;

impl Table {
    /// Called as a vacuum starts. Returns the one that it repeats, or else leaves the table detailed for it.
    pub(crate) fn begin_vacuum(
        &mut self,
        kind: RelKind,
        request: &Request,
        cause: Cause,
        world: &mut World,
    ) -> Option<(Box<VacuumReport>, Box<Ledger>)> {
        let main = &self.pages.relation;
        if kind == RelKind::Main && main.weight() > 1.0 {
            let rows_per_cycle = main.statistics.counts().inserted / main.weight();
            self.pages.streams.iter_mut().for_each(|stream| stream.fit_windows(rows_per_cycle));
        }
        if !self.probes.adapts() {
            return None;
        }
        self.refresh(kind, world);
        let futility = self.futility(kind, cause, world);
        let traffic = self.pages.traffic.at(world.now);
        let ((relation, state), cycles) = (self.pages.get(kind), &mut self.cycles.relations[kind.index()]);
        cycles.open(relation, traffic, state.due.filter(|_| cause != Cause::Manual).map(|due| due.traffic), world.now);
        let wanted = VacuumKind {
            automatic: request.automatic,
            aggressive: request.is_aggressive(&relation.class, &world.server),
            failsafe: Request::trips_failsafe(&relation.class, &world.server),
        };
        if kind == RelKind::Main {
            let dead = relation.dead_rows().max(relation.statistics.counts().dead);
            self.dead_before_vacuums = [self.dead_before_vacuums[1], dead];
        }
        let transactions = &world.server.transactions;
        let (horizon, next) = (transactions.horizon(self.pages.database.index()), transactions.next());
        let VacuumWork { mut report, ledger } = if let TableModel::Extrapolated(skip) = &mut self.model {
            let Some(work) = cycles.recall(relation, wanted, self.probes.is_overspent(world.now)) else {
                self.resume(world);
                self.model = TableModel::Detailed(Purpose::OneVacuum);
                return None;
            };
            skip.vacuumed_traffic[kind.index()] = Some(traffic);
            work
        } else {
            let futile = cycles.futile.as_mut()?;
            let reason = futility.filter(|_| !self.probes.has_ample_credit(world.now));
            let checkpoints = self.probes.allowance.periods.checkpoints;
            let Some(mut work) = reason.and_then(|reason| futile.repeat(wanted, reason, relation, checkpoints)) else {
                if futile.has_repeated() {
                    self.pages.get_mut(kind).0.heap.set_hint_bits(View::reading(horizon));
                }
                return None;
            };
            (work.report.horizon_age, work.report.removable_cutoff_age) = (horizon.age(next), horizon.age(next));
            self.futile_repeats += 1;
            work
        };
        report.extrapolated = true;
        report.removable_cutoff = horizon.printed();
        Some((report, ledger))
    }

    /// Called as a vacuum ends: records a simulated one, and gives a repeated one its effect.
    pub(crate) fn end_vacuum(&mut self, kind: RelKind, report: &mut VacuumReport, ledger: &Ledger, world: &World) {
        if self.probes.adapts() {
            self.extrapolate(world.now);
            if report.extrapolated {
                self.apply_repeated_vacuum(kind, report, world);
            } else {
                self.record_vacuum(kind, report, ledger, world);
            }
            let traffic = self.pages.traffic.at(world.now);
            let is_watched = self.is_probing();
            self.cycles.relations[kind.index()].close(self.pages.get(kind).0, traffic, world.now, is_watched);
        }
        let (writes, live) = (self.writes(kind, world.now), self.pages.get(kind).0.live_rows());
        if self.is_sampled() {
            make_possible(report, writes.inserts + writes.updates - live - self.cycles.relations[kind.index()].removed);
        }
        self.cycles.relations[kind.index()].removed += report.tuples_removed as f64;
        if !self.is_extrapolated() {
            self.pages.note_visibility(kind, world.now);
        }
        let state = self.pages.get_mut(kind).1;
        state.idle_vacuums += 1;
        state.vacuumed_at = world.now;
    }

    /// Why a vacuum would now achieve no more than the one before it, if that is so.
    fn futility(&self, kind: RelKind, cause: Cause, world: &World) -> Option<Futility> {
        if world.holds.held_until(self.pages.database).is_some() {
            return Some(Futility::HeldAt(world.server.transactions.horizon(self.pages.database.index())));
        }
        let is_by_counters = matches!(cause, Cause::DeadTuples | Cause::Inserts | Cause::Trigger);
        (is_by_counters && self.pages.get(kind).1.idle_vacuums > 0).then_some(Futility::Unchanged)
    }

    fn is_probing(&self) -> bool {
        matches!(self.model, TableModel::Detailed(Purpose::Probe))
    }

    fn record_vacuum(&mut self, kind: RelKind, report: &VacuumReport, ledger: &Ledger, world: &World) {
        self.probes.spent += ledger.total.accesses() / self.pages.relation.weight() * SamplingPolicy::ACCESS_EFFORT;
        self.probes.spent += f64::from(self.pages.get(kind).0.heap.blocks()) * SamplingPolicy::MAP_EFFORT;
        if self.is_probing() && kind == RelKind::Main {
            self.probes.count_vacuum(world.now);
        }
        let is_as_it_began =
            |reason: &Futility| !matches!(reason, Futility::HeldAt(xid) if xid.printed() != report.removable_cutoff);
        let futility = self.futility(kind, report.cause, world).filter(is_as_it_began);
        // Only vacuums that follow each other at once are alike.
        let (relation, state) = self.pages.get(kind);
        let standing = state.read(relation, &world.server.transactions);
        let is_still_due =
            state.forced_cause(&standing).or(triggered_cause(&standing, world.trigger.as_deref())).is_some();
        let futility = futility.filter(|_| is_still_due);
        let (relation, cycles) = (self.pages.get(kind).0, &mut self.cycles.relations[kind.index()]);
        let (transactions, work) = (
            &world.server.transactions,
            VacuumWork { report: Box::new(report.clone()), ledger: Box::new(ledger.clone()) },
        );
        cycles.futile =
            futility.map(|reason| FutileVacuums::after(cycles.futile.take(), &work, reason, relation, world.now));
        cycles.estimate_bias =
            (f64::from(relation.class.reltuples) - relation.live_rows()) / relation.live_rows().max(1.0);
        let periods = self.probes.allowance.periods;
        let routine_naptimes =
            SamplingPolicy::PROBE_PERIODS * periods.routine.as_secs_f64() / periods.naptime.as_secs_f64();
        let max_recorded = SamplingPolicy::MAX_RECORDED_VACUUMS + routine_naptimes.min(2000.0) as usize;
        cycles.record(relation, work, relation.class.relfrozenxid.age(transactions.next()), max_recorded);
    }

    fn apply_repeated_vacuum(&mut self, kind: RelKind, report: &mut VacuumReport, world: &World) {
        if let TableModel::Extrapolated(skip) = &mut self.model {
            skip.vacuumed_traffic[kind.index()] = Some(self.pages.traffic.at(world.now));
        }
        report.pages_remain = nearest_count(self.sizes(kind).next().unwrap_or(0.0));
        let (relation, transactions) = (self.pages.get_mut(kind).0, &world.server.transactions);
        let old = relation.class.relfrozenxid;
        if let Some(age) = self.cycles.relations[kind.index()].repeated_xid_age() {
            relation.class.relfrozenxid = old.max(transactions.next().before(age));
            relation.class.relminmxid = relation.class.relminmxid.max(transactions.multixact_horizon());
        }
        report.new_relfrozenxid = relation.class.relfrozenxid.printed();
        report.relfrozenxid_advance = old.age(relation.class.relfrozenxid);
        // Vacuum's estimate of the live rows is as far off as that of the latest simulated one.
        let bias = self.cycles.relations[kind.index()].estimate_bias;
        let (live, dead) = (relation.live_rows() * (1.0 + bias), report.tuples_not_removable as f64);
        report.tuples_remain = nearest_count(live + dead);
        relation.class.reltuples = live as f32;
        relation.statistics.set(Counts { live, dead, inserted: 0.0, ..relation.statistics.counts() }, world.now);
    }

    /// Called as an ANALYZE starts. Returns the work that it repeats, if the table is extrapolated and has had one.
    pub(crate) fn begin_analyze(&self, kind: RelKind) -> Option<Box<Ledger>> {
        self.cycles.relations[kind.index()].analyze.as_ref().filter(|_| self.is_extrapolated()).cloned()
    }

    pub(crate) fn end_analyze(&mut self, kind: RelKind, ledger: &Ledger, repeated: bool, world: &mut World) {
        self.extrapolate(world.now);
        let (relation, state) = self.pages.get_mut(kind);
        state.analyzed_at = world.now;
        self.cycles.relations[kind.index()].note_count();
        if repeated {
            relation.class.reltuples = relation.live_rows() as f32;
            relation.statistics.set(Counts { modified: 0.0, ..relation.statistics.counts() }, world.now);
            world.server.transactions.consume(1);
        } else {
            self.cycles.relations[kind.index()].analyze = Some(Box::new(ledger.clone()));
        }
    }
}
