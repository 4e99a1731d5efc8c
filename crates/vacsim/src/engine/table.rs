//! A table or partition with its TOAST table, and what the engine keeps track of for each of the two.

use vacsim_autovacuum::{DeadRows, Policy, TableState, Trigger};
use vacsim_buffers::Process;
use vacsim_pg::{Settings, SimTime, TableOptions};
use vacsim_relation::{Churn, Relation};
use vacsim_xact::Transactions;

use super::Engine;
use super::logbook::Logbook;
use crate::flow::Flow;
use crate::report::{Cause, TableReport};
use crate::sampling::{Probe, Schedule};

/// A table, or its TOAST table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub(super) table: usize,
    pub(super) toast: bool,
}

/// The moment at which a table became due.
#[derive(Clone, Copy, Debug)]
pub(super) struct Due {
    pub(super) since: SimTime,
    /// Seconds for which every worker had been busy by then.
    pub(super) all_busy_s: f64,
    /// The table's traffic by then.
    pub(super) traffic: f64,
}

/// Picks of the oldest row, and the dead entries that they walked past.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Walks {
    pub(super) picks: f64,
    pub(super) entries: f64,
    pub(super) last: f64,
    pub(super) peak: f64,
}

#[derive(Debug, Default)]
pub(super) struct Track {
    /// Its names, and the figures that add up during the run.
    pub(super) report: TableReport,
    pub(super) options: TableOptions,
    pub(super) policy: Policy,
    pub(super) due: Option<Due>,
    /// The job that holds its lock, and the worker that has claimed it.
    pub(super) locked_by: Option<usize>,
    pub(super) claimed: bool,
    /// Vacuums since anything else changed it.
    pub(super) idle_vacuums: u32,
    /// When its last vacuum ended.
    pub(super) vacuumed_at: SimTime,
    /// The all-visible share, as a rate whose total is its integral over time.
    pub(super) visible: Flow,
    pub(super) logbook: Logbook,
    pub(super) probe: Probe,
}

pub(super) struct Table {
    pub(super) relation: Relation,
    /// Its own, and that of its TOAST table if it has one.
    pub(super) tracks: Vec<Track>,
    /// The storage parameters as set, on it and on its TOAST table.
    pub(super) given_options: [TableOptions; 2],
    pub(super) database: usize,
    pub(super) churn: Churn,
    pub(super) feeds: Vec<usize>,
    /// Its workloads' backends, as the buffer manager sees them.
    pub(super) process: Process,
    /// Real row operations.
    pub(super) traffic: Flow,
    /// Share of the time during which a statement has it locked.
    pub(super) busy: f64,
    /// Commands that hold or await a lock for which its writes must wait.
    pub(super) blockers: u32,
    pub(super) walks: Walks,
    pub(super) schedule: Schedule,
}

impl Table {
    #[inline]
    pub(super) fn part(&mut self, toast: bool) -> (&mut Relation, &mut Track) {
        let relation =
            if toast { self.relation.toast.as_deref_mut().expect("it has a TOAST table") } else { &mut self.relation };
        (relation, &mut self.tracks[usize::from(toast)])
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = (&Relation, &Track)> {
        std::iter::once(&self.relation).chain(self.relation.toast.as_deref()).zip(&self.tracks)
    }

    pub(super) fn is_dropped(&self) -> bool {
        self.tracks[0].report.dropped
    }

    /// A TOAST table without parameters of its own follows its table's.
    pub(super) fn read_policy(&mut self, settings: &Settings) {
        for (at, track) in self.tracks.iter_mut().enumerate() {
            track.options = self.given_options[if self.given_options[at].is_empty() { 0 } else { at }].clone();
            track.policy = Policy::new(settings, &track.options, at == 1);
        }
    }
}

impl Track {
    #[inline]
    pub(super) fn state(&self, relation: &Relation, transactions: &Transactions) -> TableState {
        let (counts, class) = (relation.statistics.counts(), &relation.class);
        let mut state = TableState::default();
        (state.dead_tuples, state.inserted_tuples, state.modified_tuples) =
            (counts.dead, counts.inserted, counts.modified);
        state.reltuples = f64::from(class.reltuples).max(0.0);
        state.unfrozen_share = 1.0 - class.relallfrozen.min(class.relpages) / class.relpages.max(1.0);
        state.pages = f64::from(relation.heap.blocks()) * relation.weight();
        state.modified_pages = state.pages - f64::from(relation.heap.visibility().visible_pages()) * relation.weight();
        state.xid_age = class.relfrozenxid.age(transactions.next());
        state.multixact_age = transactions.next_multixact().saturating_sub(class.relminmxid);
        self.policy.apply(&mut state);
        state
    }

    /// Why it needs a vacuum, if it does. While time is skipped, `replayed` stands in for the trigger.
    #[inline]
    pub(super) fn cause(
        &self,
        state: &TableState,
        trigger: Option<&dyn Trigger>,
        replayed: Option<Option<Cause>>,
    ) -> Option<Cause> {
        if state.xid_age > self.policy.freeze_max_age {
            Some(Cause::XidAge)
        } else if state.multixact_age > self.policy.multixact_freeze_max_age {
            Some(Cause::MultixactAge)
        } else if !self.policy.enabled {
            None
        } else if let Some(cause) = replayed {
            cause
        } else if let Some(trigger) = trigger {
            trigger.is_due(state).then_some(Cause::Trigger)
        } else {
            DeadRows.is_due(state).then_some(if state.dead_tuples > state.vacuum_threshold {
                Cause::DeadTuples
            } else {
                Cause::Inserts
            })
        }
    }

    /// Ends a wait, and returns its length.
    pub(super) fn end_wait(&mut self, now: SimTime, all_busy_s: f64) -> f64 {
        self.due.take().map_or(0.0, |due| due.add_to(&mut self.report, now, all_busy_s))
    }
}

impl Due {
    pub(super) fn add_to(self, report: &mut TableReport, now: SimTime, all_busy_s: f64) -> f64 {
        let wait_s = (now - self.since).as_secs_f64();
        report.wait_s += wait_s;
        report.wait_longest_s = report.wait_longest_s.max(wait_s);
        report.wait_for_worker_s += (all_busy_s - self.all_busy_s).clamp(0.0, wait_s);
        wait_s
    }
}

/// What a table needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub(super) state: TableState,
    pub(super) vacuum: Option<Cause>,
    pub(super) analyze: bool,
}

impl Engine {
    /// The parts of a table, in the order in which a VACUUM command takes them.
    pub(super) fn targets_of(&self, table: usize) -> impl Iterator<Item = Target> + use<> {
        [false, true].into_iter().take(self.tables[table].tracks.len()).map(move |toast| Target { table, toast })
    }

    pub(super) fn track(&self, target: Target) -> &Track {
        &self.tables[target.table].tracks[usize::from(target.toast)]
    }

    /// Brings a table's statistics up to the present, and says what it needs.
    pub(super) fn refresh(&mut self, target: Target) -> Need {
        let now = self.now;
        if self.tables[target.table].schedule.is_asleep() {
            self.extrapolate(target.table);
        } else {
            let (relation, track) = self.tables[target.table].part(target.toast);
            relation.statistics.collect(now, false);
            track.visible.set_rate(relation.visible_shares().0, now);
        }
        self.assess(target)
    }

    /// Says what a table needs by its statistics as they stand, and notes when it became due.
    #[inline]
    pub(super) fn assess(&mut self, target: Target) -> Need {
        let (now, table) = (self.now, &mut self.tables[target.table]);
        let (flow, asleep) = (table.traffic, table.schedule.is_asleep());
        let (relation, track) = table.part(target.toast);
        let (state, traffic) = (track.state(relation, &self.server.transactions), flow.at(now));
        let replayed = track.probe.due_at().filter(|_| asleep);
        // However soon a recorded cycle became due, the next report of statistics is half an interval away on average.
        let has_news = now >= track.vacuumed_at + SimTime::from_millis(self.server.rules.stats_interval_ms / 2);
        let by_replay = replayed.map(|(at, cause)| (has_news && traffic >= at).then_some(cause));
        let vacuum = track.cause(&state, self.trigger.as_deref(), by_replay);
        track.report.xid_age_peak = track.report.xid_age_peak.max(state.xid_age);
        if vacuum.is_none() {
            track.due = None;
        } else if track.due.is_none() && track.locked_by.is_none() {
            let late = replayed.filter(|_| flow.rate > 0.0).map_or(0.0, |(at, _)| (traffic - at).max(0.0));
            let since = (now - SimTime::from_secs_f64(late / flow.rate.max(f64::MIN_POSITIVE))).max(track.vacuumed_at);
            track.due = Some(Due { since, all_busy_s: self.workers.all_busy.at(now), traffic: traffic - late });
        }
        let analyze = track.policy.enabled
            && state.modified_tuples > state.analyze_threshold
            && !self.server.transactions.is_stopped();
        Need { state, vacuum, analyze }
    }
}
