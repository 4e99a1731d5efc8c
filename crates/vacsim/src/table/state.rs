//! How a relation stands with autovacuum: its thresholds, whether it is due, and since when.

use vacsim_autovacuum::{DeadRows, Policy, TableState, Trigger};
use vacsim_pg::{SimTime, TableOptions};
use vacsim_relation::Class;
use vacsim_xact::Transactions;

use super::model::Statistics;
use crate::report::Cause;

/// The moment at which a relation became due.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Due {
    pub(crate) since: SimTime,
    /// Seconds for which every worker had been busy by then.
    pub(crate) all_busy_s: f64,
}

/// The time for which a relation was due and not being vacuumed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct VacuumWait {
    pub(crate) total_s: f64,
    /// The part of it during which every worker was busy.
    pub(crate) for_worker_s: f64,
}

/// What a relation needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub(crate) state: TableState,
    pub(crate) vacuum: Option<Cause>,
    pub(crate) analyze: bool,
}

#[derive(Debug, Default)]
pub(crate) struct RelationState {
    /// The storage parameters in force, and the thresholds that follow.
    pub(crate) options: TableOptions,
    pub(crate) policy: Policy,
    pub(crate) due: Option<Due>,
    /// Vacuums since anything else changed it.
    pub(crate) idle_vacuums: u32,
    /// When its last vacuum ended, and its last ANALYZE.
    pub(crate) vacuumed_at: Option<SimTime>,
    pub(crate) analyzed_at: Option<SimTime>,
    pub(crate) xid_age_peak: u64,
}

impl RelationState {
    /// What a worker reads of the relation.
    #[inline]
    pub(crate) fn read(
        &self,
        Statistics { counts, pages, visible_pages, .. }: Statistics,
        class: &Class,
        transactions: &Transactions,
    ) -> TableState {
        let mut state = TableState::default();
        state.dead_tuples = counts.dead;
        state.inserted_tuples = counts.inserted;
        state.modified_tuples = counts.modified;
        state.reltuples = f64::from(class.reltuples).max(0.0);
        state.unfrozen_share = 1.0 - class.relallfrozen.min(class.relpages) / class.relpages.max(1.0);
        (state.pages, state.modified_pages) = (pages, pages - visible_pages);
        state.xid_age = class.relfrozenxid.age(transactions.next());
        state.multixact_age = transactions.next_multixact().saturating_sub(class.relminmxid);
        state.multixact_freeze_max_age = transactions.multixacts.freeze_max_age(self.policy.multixact_freeze_max_age);
        self.policy.apply(&mut state);
        state
    }

    /// Why it needs a vacuum even with autovacuum off, if it does.
    #[inline]
    pub(crate) fn forced_cause(&self, state: &TableState) -> Option<Cause> {
        if state.xid_age > self.policy.freeze_max_age {
            Some(Cause::XidAge)
        } else {
            (state.multixact_age > state.multixact_freeze_max_age).then_some(Cause::MultixactAge)
        }
    }

    /// How long it has waited for a vacuum so far. `all_busy_s` is for how long every worker has been busy in the run.
    pub(crate) fn wait(&self, now: SimTime, all_busy_s: f64) -> VacuumWait {
        let Some(due) = self.due else { return VacuumWait::default() };
        let total_s = (now - due.since).as_secs_f64();
        VacuumWait { total_s, for_worker_s: (all_busy_s - due.all_busy_s).clamp(0.0, total_s) }
    }

    pub(crate) fn end_wait(&mut self, now: SimTime, all_busy_s: f64) -> VacuumWait {
        let wait = self.wait(now, all_busy_s);
        self.due = None;
        wait
    }
}

/// Why the counters call for an ordinary vacuum, if they do.
#[inline]
pub(crate) fn triggered_cause(state: &TableState, trigger: Option<&dyn Trigger>) -> Option<Cause> {
    match trigger {
        Some(trigger) => trigger.is_due(state).then_some(Cause::Trigger),
        None if state.dead_tuples > state.vacuum_threshold => Some(Cause::DeadTuples),
        None => DeadRows.is_due(state).then_some(Cause::Inserts),
    }
}
