//! Putting a table to sleep, and waking it.
//!
//! A sleeping table's miniature stands still. When it wakes, its recent XIDs are moved up to the present, and it catches
//! up at once on the traffic since the last vacuum that it slept through.

use vacsim_relation::Relation;

use super::Engine;
use super::table::Track;
use crate::sampling::{Mark, PartMark, Sleep};
use crate::scenario::Step;

/// The change in the feeds' shares of the traffic, summed, that makes the probes no guide.
const MIX_TOLERANCE: f64 = 0.2;
/// The share by which a table may outgrow its miniature before that is built anew.
const MOST_DRIFT: f64 = 0.1;
/// Cycles that are simulated at the end of a run, and that a waking table catches up on at the most.
const CYCLES: f64 = 3.0;
/// Operations for each tuple after which a table has forgotten what came before them.
const TURNOVERS: f64 = 20.0;
impl Engine {
    /// Wakes a table, because something is about to change how it behaves.
    pub(super) fn disturb(&mut self, at: usize) {
        self.quiet[at] = Default::default();
        self.wake(at);
        let table = &mut self.tables[at];
        table.schedule.begin_probe(self.now, self.server.transactions.next(), true);
        for track in &mut table.tracks {
            track.probe.forget_vacuums();
            track.idle_vacuums = 0;
        }
    }

    pub(super) fn disturb_by(&mut self, at: usize, step: &Step) {
        if !self.budgets.can_be_replayed(step) {
            self.disturb(at);
        }
    }

    pub(super) fn disturb_all(&mut self) {
        (0..self.tables.len()).for_each(|at| self.disturb(at));
    }

    /// Takes note of new rates of a table's feeds.
    pub(super) fn follow_traffic(&mut self, at: usize) {
        let table = &mut self.tables[at];
        let (rate, schedule) = (table.traffic.rate, &mut table.schedule);
        if let Some(sleep) = &mut schedule.sleep {
            let wal_rate = schedule.meter.wal_bytes * rate;
            self.server.storage.add_skipped_wal_rate(wal_rate - std::mem::replace(&mut sleep.wal_rate, wal_rate));
        }
        if rate > 0.0 && schedule.adapts() {
            let mix: Vec<f64> = table
                .feeds
                .iter()
                .map(|feed| &self.traffic.feeds[*feed])
                .map(|feed| feed.rate * feed.rows / rate)
                .collect();
            let change: f64 = mix.iter().zip(&schedule.mix).map(|(new, old)| (new - old).abs()).sum();
            if change > MIX_TOLERANCE || schedule.mix.is_empty() {
                self.disturb(at);
                self.tables[at].schedule.mix = mix;
            }
        }
    }

    /// Brings a sleeping table's counters up to the present.
    pub(super) fn extrapolate(&mut self, at: usize) {
        let table = &mut self.tables[at];
        let (present, schedule) = ((table.traffic.at(self.now), self.now), &mut table.schedule);
        let Some(from) = schedule
            .sleep
            .as_mut()
            .map(|sleep| std::mem::replace(&mut sleep.reached, present))
            .filter(|from| *from != present)
        else {
            return;
        };
        let traffic = present.0 - from.0;
        table.process.meter += schedule.meter * traffic;
        table.walks.picks += schedule.walks.0 * traffic;
        table.walks.entries += schedule.walks.1 * traffic;
        for toast in [false, true].into_iter().take(table.tracks.len()) {
            let (relation, track) = table.part(toast);
            track.probe.extrapolate(relation, from, present);
            track.idle_vacuums *= u32::from(traffic == 0.0);
        }
    }

    /// Decides, while nothing works on a table, whether it should sleep, wake or change its weight.
    pub(super) fn review(&mut self, at: usize, after_vacuum: bool) {
        let (now, table) = (self.now, &self.tables[at]);
        if !table.schedule.adapts()
            || table.traffic.rate == 0.0
            || table.tracks.iter().any(|track| track.locked_by.is_some())
        {
            return;
        }
        let is_cyclic = || table.tracks[0].probe.due_at().is_some();
        let is_near_end = || {
            table.traffic.rate * (self.budgets.end - now).as_secs_f64() < CYCLES * table.tracks[0].probe.longest_cycle()
        };
        if table.schedule.is_asleep() {
            let has_drifted = || table.parts().any(|(relation, track)| track.probe.drift(relation) > MOST_DRIFT);
            if (after_vacuum || !is_cyclic())
                && (table.schedule.should_wake(now, self.budgets.end) || is_near_end() || has_drifted())
            {
                self.wake(at);
                self.tables[at].schedule.begin_probe(now, self.server.transactions.next(), false);
            }
        } else if table.schedule.on_errand || table.schedule.gives_up(now, &self.budgets) {
            self.fall_asleep(at);
        } else if self.holds.held_until(table.database).is_some() {
            self.rescale(at);
        } else {
            let tuples = (table.relation.heap.live_tuples() + table.relation.heap.garbage()) as f64;
            let sleeps =
                table.schedule.should_sleep(now, after_vacuum, tuples, &self.budgets).filter(|_| !is_near_end());
            if (sleeps.is_some() || after_vacuum || table.schedule.wants_mark()) && !self.rescale(at) {
                self.mark(at, sleeps);
            }
        }
    }

    /// Adds a mark to the probe. With `sleeps`, which says whether on a plateau, the probe ends there.
    fn mark(&mut self, at: usize, sleeps: Option<bool>) {
        let (now, table) = (self.now, &mut self.tables[at]);
        if sleeps.is_none() && !table.schedule.wants_mark() {
            return;
        }
        let part = |(relation, track): (&Relation, &Track)| PartMark {
            writes: relation.statistics.writes,
            live: relation.live_rows(),
            dead_seconds: relation.statistics.dead_seconds(now),
            visible_seconds: track.visible.at(now),
            sizes: track.probe.sizes(relation).collect(),
        };
        let (traffic, spent, walks) =
            (table.traffic.at(now), table.schedule.spent, (table.walks.picks, table.walks.entries));
        table.schedule.add_mark(Mark {
            time: now,
            traffic,
            spent,
            meter: table.process.meter,
            walks,
            parts: table.parts().map(part).collect(),
        });
        if let Some(on_plateau) = sleeps {
            let since_s = table.schedule.end_probe(
                table.tracks.iter_mut().map(|track| &mut track.probe),
                table.relation.weight(),
                self.budgets.checkpoints,
            );
            for (part, track) in table.tracks.iter_mut().enumerate() {
                track.probe.settle(since_s, on_plateau && part == 0, traffic);
            }
            self.fall_asleep(at);
        }
    }

    fn fall_asleep(&mut self, at: usize) {
        let (now, table) = (self.now, &mut self.tables[at]);
        for toast in [false, true].into_iter().take(table.tracks.len()) {
            let (relation, track) = table.part(toast);
            relation.statistics.collect(now, true);
            track.visible.set_rate(track.probe.visible_share(), now);
        }
        let (traffic, xid) = (table.traffic.at(now), self.server.transactions.next());
        table.feeds.iter().for_each(|feed| self.traffic.feeds[*feed].count_down(now));
        table.schedule.sleep = Some(Sleep { xid, reached: (traffic, now), simulated_traffic: traffic, wal_rate: 0.0 });
        table.schedule.skipped.set_rate(1.0, now);
        table.schedule.on_errand = false;
        self.retune(at);
    }

    pub(super) fn wake(&mut self, at: usize) {
        self.extrapolate(at);
        let (now, table) = (self.now, &mut self.tables[at]);
        let Some(sleep) = table.schedule.sleep.take() else { return };
        table.schedule.skipped.set_rate(0.0, now);
        table.schedule.probes += 1;
        self.server.storage.add_skipped_wal_rate(-sleep.wal_rate);
        let cycle = table.tracks[0].probe.longest_cycle();
        let tuples = table.relation.live_rows() + table.relation.statistics.counts().dead.min(cycle);
        let behind = (sleep.reached.0 - sleep.simulated_traffic).min(CYCLES * cycle).min(TURNOVERS * tuples);
        let slept_xids = sleep.xid.age(self.server.transactions.next());
        let behind_xids = ((self.server.transactions.xid_rate() * behind / table.traffic.rate) as u64).min(slept_xids);
        let (since, xids) = (table.schedule.probe_xid.unwrap_or(sleep.xid), slept_xids - behind_xids);
        for toast in [false, true].into_iter().take(table.tracks.len()) {
            let (relation, track) = table.part(toast);
            relation.shift_xids(since, xids);
            track.probe.lose_sight();
        }
        table.schedule.probe_xid = Some(since.after(xids));
        self.catch_up(at, behind, behind_xids);
        let table = &self.tables[at];
        let is_stale = |(relation, track): (&Relation, &Track)| {
            let threshold = track.policy.vacuum_threshold(relation.live_rows());
            track.probe.drift(relation) > MOST_DRIFT / 2.0
                || relation.statistics.counts().dead > 2.0 * relation.dead_rows() + threshold.max(500.0) / 2.0
        };
        if table.parts().any(is_stale) {
            self.renew(at);
        }
        self.tables[at].feeds.iter().for_each(|feed| self.traffic.feeds[*feed].ahead.1 = now);
        self.retune(at);
    }

    /// Simulates traffic that has been counted already. It takes the latest `xids`, so that a snapshot which has only
    /// just been taken does not keep all of it from being pruned.
    fn catch_up(&mut self, at: usize, traffic: f64, xids: u64) {
        let table = &mut self.tables[at];
        let saved: Vec<_> =
            table.parts().map(|(relation, _)| (relation.statistics.writes, relation.live_rows())).collect();
        let (meter, walks, wal_bytes) = (table.process.meter, table.walks, self.server.storage.wal_bytes());
        let feeds = &mut self.traffic.feeds;
        let count = |(feed, share): (&usize, &f64)| {
            (*feed, traffic * share / (feeds[*feed].rows * feeds[*feed].stands_for), 0.5)
        };
        let mut counts: Vec<(usize, f64, f64)> = table.feeds.iter().zip(&table.schedule.mix).map(count).collect();
        let rounds = counts.iter().map(|(_, count, _)| *count).fold(0.0, f64::max).round();
        for round in 0..rounds as u64 {
            let xid = self.server.transactions.next().before(1 + (xids as f64 * (1.0 - round as f64 / rounds)) as u64);
            for (feed, count, owed) in &mut counts {
                *owed += *count / rounds;
                if *owed >= 1.0 {
                    *owed -= 1.0;
                    feeds[*feed].transact(table, &mut self.server, Some(xid));
                }
            }
        }
        (table.process.meter, table.walks) = (meter, super::table::Walks { last: table.walks.last, ..walks });
        self.server.storage.rewind_wal(wal_bytes);
        for (toast, (writes, live)) in [false, true].into_iter().zip(saved) {
            let (relation, track) = table.part(toast);
            let gained = relation.live_rows() - live;
            relation.statistics.discard_open();
            (relation.statistics.writes, relation.unsimulated_rows) = (writes, relation.unsimulated_rows - gained);
            track.probe.extra_rows -= gained;
        }
    }
}
