//! The cumulative statistics as autovacuum sees them. Mirrors `pgstat_report_stat` and `pgstat_relation.c`.
//!
//! A backend's timer is kept for each table, not once for all that it writes.

use std::ops::{AddAssign, Mul, Sub};

use vacsim_pg::{Rules, SimTime};

use crate::{mix, unit};

/// How long an idle backend keeps its counts back. Up to 14 it would keep them until its next transaction.
const PGSTAT_IDLE_INTERVAL: SimTime = SimTime::from_secs(10);

macro_rules! figures {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: f64,)*
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }

        impl Sub for $name {
            type Output = Self;

            fn sub(self, other: Self) -> Self {
                Self { $($field: self.$field - other.$field,)* }
            }
        }

        impl Mul<f64> for $name {
            type Output = Self;

            fn mul(self, factor: f64) -> Self {
                Self { $($field: self.$field * factor,)* }
            }
        }
    };
}

figures! {
    /// The counters behind the triggers.
    Counts {
        /// `n_live_tup`.
        live,
        /// `n_dead_tup`.
        dead,
        /// `n_ins_since_vacuum`.
        inserted,
        /// `n_mod_since_analyze`.
        modified,
    }
}

figures! {
    /// Rows written, committed or not.
    Writes {
        /// `n_tup_ins`.
        inserts,
        /// `n_tup_upd`.
        updates,
        /// `n_tup_hot_upd`.
        hot_updates,
        /// `n_tup_del`.
        deletes,
        /// Those of the inserts that put back a row which had just been deleted.
        reinserts,
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Backend {
    pending: Counts,
    next_report: SimTime,
    last_active: SimTime,
}

/// One table's statistics.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// Rows written so far.
    pub writes: Writes,
    /// What the running transaction has done.
    pub(crate) open: Counts,
    counts: Counts,
    backends: Vec<Backend>,
    has_pending: bool,
    seed: u64,
    changed_at: SimTime,
    dead_seconds: f64,
    dead_peak: f64,
}

impl Statistics {
    pub(crate) fn new(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    /// Whether a backend has counts that it has not reported.
    pub fn has_pending(&self) -> bool {
        self.has_pending
    }

    /// What a user or a worker sees.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// The integral of `n_dead_tup` over time.
    pub fn dead_seconds(&self, now: SimTime) -> f64 {
        self.dead_seconds + self.counts.dead * (now - self.changed_at).as_secs_f64()
    }

    /// The highest `n_dead_tup` since this was last called.
    pub fn take_dead_peak(&mut self) -> f64 {
        std::mem::replace(&mut self.dead_peak, self.counts.dead)
    }

    /// Overwrites the counters, as the end of VACUUM and ANALYZE does.
    pub fn set(&mut self, counts: Counts, now: SimTime) {
        (self.dead_seconds, self.changed_at) = (self.dead_seconds(now), now.max(self.changed_at));
        self.counts = Counts { live: counts.live.max(0.0), dead: counts.dead.max(0.0), ..counts };
        self.dead_peak = self.dead_peak.max(self.counts.dead);
    }

    /// Starts the clock: keeps the counters, and forgets how they came about.
    pub fn start(&mut self) {
        *self = Self { counts: self.counts, dead_peak: self.counts.dead, ..Self::new(self.seed) };
    }

    /// Adds to the counters.
    pub fn add(&mut self, mut change: Counts, now: SimTime) {
        change += self.counts;
        self.set(change, now);
    }

    /// Ends a transaction of a backend; true if the backend then reported its counts.
    #[inline]
    pub fn end_transaction(&mut self, backend: usize, now: SimTime, rules: &Rules) -> bool {
        if backend >= self.backends.len() {
            // A backend has been connected for a while, so its timer is at some point of its round.
            let phase_s = |at: usize| unit(mix(self.seed ^ at as u64)) * rules.stats_interval_ms as f64 / 1000.0;
            let connected =
                |at| Backend { next_report: now + SimTime::from_secs_f64(phase_s(at)), ..Backend::default() };
            self.backends.extend((self.backends.len()..=backend).map(connected));
        }
        let state = &mut self.backends[backend];
        state.pending += std::mem::take(&mut self.open);
        state.last_active = now;
        if now < state.next_report {
            self.has_pending = true;
            return false;
        }
        state.next_report = now + SimTime::from_millis(rules.stats_interval_ms);
        let pending = std::mem::take(&mut state.pending);
        self.add(pending, now);
        true
    }

    /// Ends the transaction of a backend that then exits, and so reports at once.
    pub fn end_session(&mut self, now: SimTime) {
        let open = std::mem::take(&mut self.open);
        self.add(open, now);
    }

    /// Takes in what idle backends have reported by now, or with `all` what any backend holds.
    pub fn collect(&mut self, now: SimTime, all: bool) {
        if !std::mem::take(&mut self.has_pending) {
            return;
        }
        for at in 0..self.backends.len() {
            let Backend { pending, last_active, .. } = self.backends[at];
            if all || last_active + PGSTAT_IDLE_INTERVAL <= now {
                self.backends[at].pending = Counts::default();
                self.add(pending, now.min(last_active + PGSTAT_IDLE_INTERVAL));
            } else {
                self.has_pending |= pending != Counts::default();
            }
        }
    }
}
