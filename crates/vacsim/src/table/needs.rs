//! Whether a table needs a vacuum or an ANALYZE, and when it next may.

use vacsim_autovacuum::TableState;
use vacsim_pg::SimTime;
use vacsim_relation::Counts;

use super::Table;
use super::state::{Due, Need, triggered_cause};
use crate::ids::{RelId, RelKind};
use crate::world::World;

/// The counts above which a relation needs a vacuum or an ANALYZE.
fn limits(state: &TableState) -> Counts {
    Counts {
        live: f64::INFINITY,
        dead: state.vacuum_threshold,
        inserted: state.insert_threshold,
        modified: state.analyze_threshold,
    }
}

impl Table {
    /// Forgets what happened before the clock started.
    pub(crate) fn start_clock(&mut self, world: &World) {
        self.model.start_clock();
        for kind in self.kinds() {
            let state = self.state_mut(kind);
            (state.due, state.idle_vacuums, state.xid_age_peak, state.vacuumed_at, state.analyzed_at) =
                (None, 0, 0, None, None);
            self.assess(kind, world);
        }
        self.note_start_sizes(world.now);
    }

    /// Notes that something other than vacuum has changed the statistics.
    pub(crate) fn note_change(&mut self, world: &World) {
        for kind in self.kinds() {
            self.assess(kind, world);
            self.state_mut(kind).idle_vacuums = 0;
        }
    }

    /// Brings a relation's statistics up to the present, and says what it needs.
    #[inline]
    pub(crate) fn refresh(&mut self, kind: RelKind, world: &World) -> Need {
        self.model.advance_to(kind, world.now, false);
        self.assess(kind, world)
    }

    /// Says what a relation needs by its statistics as they stand, and notes when it became due.
    pub(crate) fn assess(&mut self, kind: RelKind, world: &World) -> Need {
        let (now, id) = (world.now, RelId { table: self.id, kind });
        let (statistics, standing) = (self.model.statistics(kind, now), &mut self.states[kind.index()]);
        let state = standing.read(statistics, self.model.class(kind), &world.server.transactions);
        let has_news_since =
            |then: Option<SimTime>| then.is_none_or(|then| now >= then + self.model.report_delay(world));
        let forced = standing.forced_cause(&state);
        let mut by_chance = state;
        by_chance.dead_tuples = (state.dead_tuples + statistics.dead_deviation).max(0.0);
        let triggered =
            || triggered_cause(&by_chance, world.trigger.as_deref()).filter(|_| has_news_since(standing.vacuumed_at));
        let vacuum = forced.or_else(|| standing.policy.enabled.then(triggered).flatten());
        standing.xid_age_peak = standing.xid_age_peak.max(state.xid_age);
        if vacuum.is_none() {
            standing.due = None;
        } else if standing.due.is_none() && !world.locks.is_locked(id) {
            let limits = Counts { modified: f64::INFINITY, ..limits(&state) };
            let counted_from = standing.vacuumed_at.max(standing.analyzed_at).unwrap_or_default();
            let since = if forced.is_some() { now } else { self.model.due_since(kind, limits, counted_from, now) };
            standing.due = Some(Due { since, all_busy_s: world.workers.all_busy_s_at(since) });
        }
        let is_modified = state.modified_tuples > state.analyze_threshold && has_news_since(standing.analyzed_at);
        Need {
            state,
            vacuum,
            analyze: standing.policy.enabled && is_modified && !world.server.transactions.is_stopped(),
        }
    }

    /// The time before which the counters of a relation that needs nothing now cannot make it due.
    pub(crate) fn next_due(&mut self, kind: RelKind, need: &Need, world: &World) -> SimTime {
        match self.state(kind).policy.enabled {
            _ if world.trigger.is_some() => SimTime::ZERO,
            true => self.model.next_due(kind, limits(&need.state), world.now),
            false => SimTime::NEVER,
        }
    }
}
