//! For how long a table is sure to need nothing, so that the many workers of a long run can pass it by.

use vacsim_pg::{SimTime, Xid};

use super::Engine;

/// Naptimes after which a sleeping table is looked at in any case.
const LONGEST_NAPTIMES: f64 = 30.0;

/// A table needs nothing before any of these, unless something happens to it. The default has ended.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Quiet {
    time: SimTime,
    xid: u64,
    multixact: u64,
}

impl Engine {
    #[inline]
    pub(super) fn is_quiet(&self, at: usize) -> bool {
        let (quiet, transactions) = (self.quiet[at], &self.server.transactions);
        self.now < quiet.time
            && transactions.next() <= Xid(quiet.xid)
            && transactions.next_multixact() <= quiet.multixact
    }

    /// The quiet time of a table that has just been found to need nothing.
    pub(super) fn foresee_quiet(&self, at: usize) -> Quiet {
        let table = &self.tables[at];
        let mut quiet = Quiet { time: SimTime::NEVER, xid: u64::MAX, multixact: u64::MAX };
        for (relation, track) in table.parts() {
            quiet.xid = quiet.xid.min(relation.class.relfrozenxid.after(track.policy.freeze_max_age).0);
            quiet.multixact = quiet.multixact.min(relation.class.relminmxid + track.policy.multixact_freeze_max_age);
            if table.schedule.is_asleep() {
                let state = track.state(relation, &self.server.transactions);
                let traffic = track.probe.traffic_until_due(&state, table.traffic.at(self.now));
                let quiet_s = (traffic / table.traffic.rate).min(LONGEST_NAPTIMES * self.budgets.naptime.as_secs_f64());
                quiet.time = quiet.time.min(self.now + SimTime::from_secs_f64(quiet_s));
            } else if relation.statistics.has_pending() || self.trigger.is_some() {
                quiet.time = SimTime::ZERO;
            }
        }
        quiet
    }
}
