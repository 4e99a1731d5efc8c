//! The state machine that changes between a table's two models.
//!
//! ```text
//!           the probe has found a steady state
//!   Probe ------------------------------------> Extrapolated <----------------+
//!     ^                                           |       |                   | it has ended
//!     +-------------------------------------------+       +----> OneVacuum ---+
//!      a change, drift, or effort to spare            no recorded vacuum fits
//! ```
//!
//! While a table is extrapolated its miniature stands still. When it resumes, its recent XIDs are moved up to the
//! present, and it catches up at once on the traffic since the last vacuums that it missed.

use vacsim_pg::SimTime;

use super::catch_up::{Missed, catch_up};
use super::cycles::{Cycles, Progress};
use super::policy::SamplingPolicy;
use super::probes::{Mark, RelationMark, SteadyState};
use super::table::{Purpose, Skip, Table, TableModel};
use crate::ids::RelKind;
use crate::world::World;

impl Table {
    /// Takes over new rates of its streams, or a lock or stop that holds them up.
    pub(crate) fn update_traffic(&mut self, world: &mut World) {
        self.extrapolate(world.now);
        self.pages.set_stream_rates(!self.is_extrapolated(), world);
        self.counts.set_rates(self.pages.expected_writes(world.now), world.now);
        let new_mix = self.new_mix().inspect(|_| self.remember_mix());
        let unknown_mix = new_mix.filter(|mix| !self.recall_mix(mix, world));
        if let TableModel::Extrapolated(skip) = &mut self.model {
            let wal_rate = self.cycles.meter.wal_bytes * self.pages.traffic.rate;
            world.server.storage.add_skipped_wal_rate(wal_rate - std::mem::replace(&mut skip.wal_rate, wal_rate));
            // Without traffic its pages grow cold like any others.
            let has_traffic = self.pages.traffic.rate > 0.0;
            self.pages
                .relations()
                .for_each(|relation| relation.set_buffers_reserved(has_traffic, &mut world.server.storage));
        }
        if let Some(mix) = unknown_mix {
            let earlier_mixes = std::mem::take(&mut self.earlier_mixes);
            self.disturb(world);
            (self.cycles.mix, self.earlier_mixes) = (mix, earlier_mixes);
        }
    }

    /// Starts a new probe, because something is about to change how the table behaves.
    pub(crate) fn disturb(&mut self, world: &mut World) {
        self.resume(world);
        self.begin_probe(true, world);
        self.cycles.has_filled = false;
        self.earlier_mixes.clear();
        self.dead_before_vacuums = [0.0; 2];
        self.cycles.relations.iter_mut().for_each(Cycles::forget_vacuums);
        self.pages.states.iter_mut().for_each(|state| state.idle_vacuums = 0);
    }

    fn begin_probe(&mut self, after_change: bool, world: &World) {
        self.model = TableModel::Detailed(Purpose::Probe);
        self.probes.begin_probe(world.now, world.server.transactions.next(), after_change);
    }

    /// Decides, while nothing works on the table, whether it should change its model or its weight.
    pub(crate) fn review(&mut self, after_vacuum: bool, world: &mut World) {
        let (now, rate) = (world.now, self.pages.traffic.rate);
        if !self.probes.adapts() || rate == 0.0 || world.locks.is_in_use(self.pages.id) {
            return;
        }
        let main = &self.cycles.relations[0];
        let (periods, left_s) = (self.probes.allowance.periods, self.probes.allowance.periods.left_s(now));
        let is_near_end = rate * left_s < SamplingPolicy::DETAILED_CYCLES * main.longest_cycle()
            || left_s < 2.0 * periods.routine.as_secs_f64();
        match self.model {
            TableModel::Extrapolated(_) if self.cycles.has_filled => self.disturb(world),
            TableModel::Extrapolated(skip) => {
                // The miniature stands at some point between two purges, and can go on only from that point.
                let phase = ((now - skip.began).as_secs_f64() / periods.routine.as_secs_f64()).fract();
                let is_in_phase = !self.probes.allowance.is_purged || !(0.1..0.9).contains(&phase);
                let is_between_cycles = is_in_phase && (after_vacuum || main.due_at().is_none());
                let weight = self.pages.relation.weight();
                if is_between_cycles && (self.probes.is_probe_due(now, weight) || is_near_end || self.has_drifted()) {
                    self.resume(world);
                    self.begin_probe(false, world);
                }
            }
            TableModel::Detailed(Purpose::OneVacuum) => self.begin_extrapolating(world),
            TableModel::Detailed(Purpose::Probe) if self.probes.gives_up(now) && !is_near_end => {
                self.begin_extrapolating(world)
            }
            TableModel::Detailed(Purpose::Probe) if world.holds.held_until(self.pages.database).is_some() => {
                self.rescale(world);
            }
            TableModel::Detailed(Purpose::Probe) => {
                let conclusion = self
                    .probes
                    .conclusion(now, after_vacuum, &self.pages.relation.heap, || self.is_sparse())
                    .filter(|_| !is_near_end);
                let wants_mark = conclusion.is_some() || self.probes.wants_mark(now);
                let has_rescaled = (wants_mark || after_vacuum) && self.rescale(world);
                if wants_mark && !has_rescaled {
                    self.mark(now);
                    if let Some(steady_state) = conclusion {
                        self.end_probe(steady_state, world);
                    }
                }
            }
        }
    }

    fn is_sparse(&self) -> bool {
        self.pages
            .relations()
            .any(|relation| relation.packed_pages() < SamplingPolicy::SPARSE_SHARE * relation.heap.real_pages())
    }

    fn has_drifted(&self) -> bool {
        self.relations().any(|(relation, cycles)| cycles.drift(relation) > SamplingPolicy::MAX_DRIFT)
    }

    fn mark(&mut self, now: SimTime) {
        let mark_of = |kind: RelKind| {
            let (relation, state) = self.pages.get(kind);
            RelationMark {
                writes: relation.statistics.writes,
                live: relation.live_rows(),
                dead_seconds: relation.statistics.dead_seconds(now),
                visible_seconds: state.visible.at(now),
                sizes: self.sizes(kind).collect(),
            }
        };
        self.probes.add_mark(Mark {
            time: now,
            traffic: self.pages.traffic.at(now),
            spent: self.probes.spent,
            meter: self.pages.process.meter,
            walks: self.pages.walks,
            relations: self.pages.kinds().map(mark_of).collect(),
        });
    }

    fn end_probe(&mut self, steady_state: SteadyState, world: &mut World) {
        let since_s = self.probes.end_probe(&mut self.cycles, self.pages.relation.weight());
        for (kind, cycles) in RelKind::ALL.into_iter().zip(&mut self.cycles.relations) {
            let on_plateau = steady_state == SteadyState::Plateau && kind == RelKind::Main;
            cycles.settle(since_s, on_plateau, self.pages.traffic.at(world.now));
        }
        self.begin_extrapolating(world);
    }

    fn begin_extrapolating(&mut self, world: &mut World) {
        let (now, traffic) = (world.now, self.pages.traffic.at(world.now));
        for kind in self.pages.kinds() {
            let (relation, state) = self.pages.get_mut(kind);
            relation.statistics.collect(now, true);
            state.visible.set_rate(self.cycles.relations[kind.index()].visible_share(), now);
        }
        self.pages.streams.iter_mut().for_each(|stream| stream.count_down(now));
        self.model = TableModel::Extrapolated(Skip {
            first_xid: world.server.transactions.next(),
            began: now,
            reached: Progress { traffic, time: now },
            first_traffic: traffic,
            vacuumed_traffic: [None; 2],
            wal_rate: 0.0,
        });
        self.skipped.set_rate(1.0, now);
        self.update_traffic(world);
    }

    /// Goes back to the detailed model, if the table is extrapolated.
    pub(super) fn resume(&mut self, world: &mut World) {
        self.extrapolate(world.now);
        let TableModel::Extrapolated(skip) = self.model else { return };
        self.model = TableModel::Detailed(Purpose::Probe);
        self.skipped.set_rate(0.0, world.now);
        self.probes.count += 1;
        self.pages.relations().for_each(|relation| relation.set_buffers_reserved(false, &mut world.server.storage));
        world.server.storage.add_skipped_wal_rate(-skip.wal_rate);

        let (behind, transactions) = (self.traffic_to_catch_up(skip), &world.server.transactions);
        let skipped_xids = skip.first_xid.age(transactions.next());
        let behind_xids = ((transactions.xid_rate() * behind / self.pages.traffic.rate) as u64).min(skipped_xids);
        let (since, shift) = (self.probes.first_xid.unwrap_or(skip.first_xid), skipped_xids - behind_xids);
        for kind in self.pages.kinds() {
            self.pages.get_mut(kind).0.shift_xids(since, shift);
            self.cycles.relations[kind.index()].skip_cycle();
        }
        self.probes.first_xid = Some(since.after(shift));
        let since_vacuums = skip.vacuumed_traffic.map(|then| Some(skip.reached.traffic - then?));
        let missed = Missed { traffic: behind, xids: behind_xids, since_vacuums };
        self.probes.spent += self.tuples_per_row * catch_up(&mut self.pages, &mut self.cycles, missed, world);
        self.rebuild_if_stale(world);
        self.pages.streams.iter_mut().for_each(|stream| stream.pause_until(world.now));
        self.update_traffic(world);
    }

    /// The traffic that has made the present dead tuples of its relations, as far as it is worth simulating.
    fn traffic_to_catch_up(&self, skip: Skip) -> f64 {
        let relation = &self.pages.relation;
        let of_relation = |(cycles, vacuumed): (&Cycles, Option<f64>)| {
            let cycle = cycles.longest_cycle();
            let tuples = relation.live_rows() + relation.statistics.counts().dead.min(cycle);
            let missed = skip.reached.traffic - vacuumed.unwrap_or(skip.first_traffic);
            missed.min(SamplingPolicy::DETAILED_CYCLES * cycle).min(SamplingPolicy::TURNOVERS * tuples)
        };
        self.cycles.relations.iter().zip(skip.vacuumed_traffic).map(of_relation).fold(0.0, f64::max)
    }

    /// Gives the table another weight if its size calls for that; true if it did.
    pub(crate) fn rescale(&mut self, world: &mut World) -> bool {
        let Some(how) = self.wanted_rebuild(world) else { return false };
        self.rebuild(how, world);
        self.begin_probe(false, world);
        self.cycles.relations.iter_mut().for_each(Cycles::skip_cycle);
        self.update_traffic(world);
        true
    }
}
