//! The vacuums and ANALYZEs of a sleeping table, which repeat the work of those that its probes recorded.

use vacsim_relation::Counts;
use vacsim_vacuum::{Ledger, Request};

use super::Engine;
use super::table::Target;
use crate::report::{Cause, VacuumReport};

/// What a vacuum costs for each simulated buffer access, in row operations.
const ACCESS_EFFORT: f64 = 1.0;

impl Engine {
    /// Called as a vacuum starts. Returns the one that it repeats, or else leaves the table awake for it.
    pub(super) fn recall_vacuum(
        &mut self,
        target: Target,
        request: &Request,
        cause: Cause,
    ) -> Option<(VacuumReport, Ledger)> {
        if !self.tables[target.table].schedule.adapts() {
            return None;
        }
        self.refresh(target);
        let (now, table) = (self.now, &mut self.tables[target.table]);
        let (traffic, is_asleep) = (table.traffic.at(now), table.schedule.is_asleep());
        let (relation, track) = table.part(target.toast);
        track.probe.open(relation, traffic, track.due.filter(|_| cause != Cause::Manual).map(|due| due.traffic), now);
        if !is_asleep {
            return None;
        }
        let (aggressive, failsafe) = (
            request.is_aggressive(&relation.class, &self.server),
            Request::trips_failsafe(&relation.class, &self.server),
        );
        let Some((mut report, ledger)) = track.probe.recall(relation, request.automatic, aggressive, failsafe) else {
            self.wake(target.table);
            self.tables[target.table].schedule.on_errand = true;
            return None;
        };
        table.schedule.sleep.iter_mut().filter(|_| !target.toast).for_each(|sleep| sleep.simulated_traffic = traffic);
        (report.extrapolated, report.removable_cutoff) =
            (true, self.server.transactions.horizon(table.database).printed());
        Some((report, ledger))
    }

    /// Called as a vacuum ends: records a simulated one, and gives a repeated one its effect.
    pub(super) fn learn_vacuum(&mut self, target: Target, report: &mut VacuumReport, ledger: Ledger) {
        if !self.tables[target.table].schedule.adapts() {
            return;
        }
        self.extrapolate(target.table);
        let (now, table, transactions) = (self.now, &mut self.tables[target.table], &self.server.transactions);
        let (traffic, is_watched) = (table.traffic.at(now), !table.schedule.is_asleep() && !table.schedule.on_errand);
        if report.extrapolated {
            table
                .schedule
                .sleep
                .iter_mut()
                .filter(|_| !target.toast)
                .for_each(|sleep| sleep.simulated_traffic = traffic);
        } else {
            table.schedule.spent += ledger.total.accesses() / table.relation.weight() * ACCESS_EFFORT;
            if is_watched && !target.toast {
                table.schedule.count_vacuum(now);
            }
        }
        let (relation, track) = table.part(target.toast);
        if report.extrapolated {
            let old = relation.class.relfrozenxid;
            if let Some(age) = track.probe.repeated_xid_age() {
                relation.class.relfrozenxid = old.max(transactions.next().before(age));
                relation.class.relminmxid = transactions.next_multixact();
            }
            (report.new_relfrozenxid, report.relfrozenxid_advance) =
                (relation.class.relfrozenxid.printed(), old.age(relation.class.relfrozenxid));
            let (live, dead) = (relation.live_rows(), report.tuples_not_removable as f64);
            relation.class.reltuples = live as f32;
            relation.statistics.set(Counts { live, dead, inserted: 0.0, ..relation.statistics.counts() }, now);
        } else {
            track.probe.record(relation, report, ledger, relation.class.relfrozenxid.age(transactions.next()));
        }
        track.probe.close(relation, traffic, now, is_watched);
    }

    /// The work of an ANALYZE that a sleeping table can repeat.
    pub(super) fn recall_analyze(&self, target: Target) -> Option<Ledger> {
        self.track(target).probe.analyze.as_ref().filter(|_| self.tables[target.table].schedule.is_asleep()).cloned()
    }

    pub(super) fn learn_analyze(&mut self, target: Target, ledger: &Ledger, repeated: bool) {
        self.extrapolate(target.table);
        let (relation, track) = self.tables[target.table].part(target.toast);
        if repeated {
            relation.class.reltuples = relation.live_rows() as f32;
            relation.statistics.set(Counts { modified: 0.0, ..relation.statistics.counts() }, self.now);
            self.server.transactions.consume(1);
        } else {
            track.probe.analyze = Some(ledger.clone());
        }
    }
}
