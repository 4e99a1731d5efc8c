//! Putting a table to sleep, waking it, and giving it another weight.
//!
//! A sleeping table's miniature stands still. When it wakes, its recent XIDs are moved up to the present, and it catches
//! up at once on the traffic since the last vacuum that it slept through.

use vacsim_pg::SimTime;
use vacsim_relation::{Contents, Counts, Relation};
use vacsim_vacuum::{Ledger, Request};

use super::Engine;
use super::table::{Target, Track};
use crate::report::{Cause, VacuumReport};
use crate::sampling::{Mark, PartMark, Sleep};
use crate::scenario::Step;

/// The change in the feeds' shares of the traffic, summed, that makes the probes no guide.
const MIX_TOLERANCE: f64 = 0.2;
/// The share by which a table may outgrow its miniature before that is built anew.
const MOST_DRIFT: f64 = 0.1;
/// The factor by which a weight must be off before the miniature is built anew.
const RESCALE_FACTOR: f64 = 4.0;
/// Cycles that are simulated at the end of a run, and that a waking table catches up on at the most.
const CYCLES: f64 = 3.0;
/// Operations for each tuple after which a table has forgotten what came before them.
const TURNOVERS: f64 = 20.0;
/// What a vacuum costs for each simulated buffer access, in row operations.
const ACCESS_EFFORT: f64 = 1.0;

fn is_far(weight: f64, other: f64) -> bool {
    weight.max(other) >= RESCALE_FACTOR * weight.min(other)
}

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

    fn wake(&mut self, at: usize) {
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
            let dead = table.relation.statistics.counts().dead;
            let weight = table.schedule.weight(table.relation.live_rows(), dead, 0.0);
            self.rebuild(
                at,
                if is_far(weight, table.relation.weight()) { weight } else { table.relation.weight() },
                0.0,
                true,
            );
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

    /// Gives a table another weight if its size calls for that; true if it did.
    pub(super) fn rescale(&mut self, at: usize) -> bool {
        let table = &self.tables[at];
        if !table.schedule.adapts()
            || table.schedule.is_asleep()
            || table.tracks.iter().any(|track| track.locked_by.is_some())
        {
            return false;
        }
        let held =
            self.holds.held_until(table.database).map_or(SimTime::ZERO, |until| until.min(self.budgets.end) - self.now);
        let (old, new) = (
            table.relation.weight(),
            table.schedule.weight(table.relation.live_rows(), table.relation.dead_rows(), held.as_secs_f64()),
        );
        let changes = is_far(new, old) && (new > old || held == SimTime::ZERO);
        if changes {
            self.rebuild(at, new, held.as_secs_f64(), false);
            let table = &mut self.tables[at];
            table.schedule.begin_probe(self.now, self.server.transactions.next(), false);
            table.tracks.iter_mut().for_each(|track| track.probe.lose_sight());
            self.retune(at);
        }
        changes
    }

    /// Builds a miniature anew from its sizes. With `by_statistics` it gets at least the dead tuples that they count.
    fn rebuild(&mut self, at: usize, weight: f64, held_s: f64, by_statistics: bool) {
        let table = &mut self.tables[at];
        let contents = |(relation, track): (&Relation, &Track)| {
            let (mut sizes, simulated) = (track.probe.sizes(relation).map(Some), relation.contents(table.churn));
            let dead = simulated.dead.max(if by_statistics { relation.statistics.counts().dead } else { 0.0 });
            let least_rows = table.schedule.least_rows(weight, dead, held_s);
            Contents { dead, least_rows, heap_pages: sizes.next().flatten(), index_pages: sizes.collect(), ..simulated }
        };
        let contents: Vec<Contents> = table.parts().map(contents).collect();
        let (transactions, storage) = (&self.server.transactions, &mut self.server.storage);
        table.relation.load(
            &contents[0],
            contents.get(1),
            weight,
            (transactions.horizon(table.database), transactions.next()),
            storage,
        );
        table.parts().flat_map(|(relation, _)| relation.pages()).for_each(|page| storage.warm(page));
        table.tracks.iter_mut().for_each(|track| track.probe.forget_growth());
        table.feeds.iter().for_each(|feed| self.traffic.feeds[*feed].set_weight(weight, self.now));
    }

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
