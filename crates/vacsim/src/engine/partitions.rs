//! Partitioned tables: rolling creation and dropping, and which partitions a statement reaches.
//!
//! Partitions are ordinary tables. A statement's rate is divided among them by the rows that they hold, anew several
//! times in each period. Creating and dropping one takes no lock on the others.

use vacsim_pg::SimTime;
use vacsim_relation::Contents;

use super::Engine;
use super::agenda::Happening;
use crate::scenario::{Operation, Pick};

const ROUTINGS_PER_PERIOD: u64 = 16;

/// The tables that stand for one table of the scenario.
#[derive(Clone, Debug, Default)]
pub(super) struct Family {
    /// Those that exist, oldest first.
    pub(super) members: Vec<usize>,
    /// Partitions created so far.
    pub(super) created: u32,
    /// Real ids that went with dropped partitions.
    pub(super) ids_dropped: f64,
    routings: u64,
}

impl Engine {
    pub(super) fn roll_partitions(&mut self, source: usize) {
        let Some(partitions) = &self.scenario.tables[source].partitions else { return };
        let (keep, period) =
            (partitions.keep.map_or(usize::MAX, |keep| keep as usize), u128::from(partitions.every.as_nanos()));
        let routings = self.families[source].routings;
        if routings > 0 && routings.is_multiple_of(ROUTINGS_PER_PERIOD) {
            self.create_table(source, 0.0);
            while self.families[source].members.len() > keep {
                self.drop_oldest(source);
            }
        }
        self.route(source);
        self.families[source].routings += 1;
        let next = u64::try_from(u128::from(routings + 1) * period / u128::from(ROUTINGS_PER_PERIOD));
        self.agenda.schedule(next.map_or(SimTime::NEVER, SimTime::from_nanos), Happening::Route(source as u32));
    }

    fn drop_oldest(&mut self, source: usize) {
        let at = self.families[source].members.remove(0);
        self.disturb(at);
        self.abandon_work_on(at);
        let (now, table) = (self.now, &mut self.tables[at]);
        self.families[source].ids_dropped += table.relation.ids().1 as f64 * table.relation.weight();
        let next = self.server.transactions.next();
        table.relation.load(&Contents::fresh(0.0), None, 1.0, (next, next), &mut self.server.storage);
        for target in self.targets_of(at) {
            let (relation, track) = self.tables[at].part(target.toast);
            relation.statistics.collect(now, true);
            relation.statistics.set(Default::default(), now);
            track.end_wait(now, self.workers.all_busy.at(now));
            track.report.dropped = true;
        }
        self.cluster.databases[self.tables[at].database].tables.retain(|table| *table != at);
        self.retune(at);
    }

    fn route(&mut self, source: usize) {
        let members = self.families[source].members.clone();
        let rows: Vec<f64> = members.iter().map(|at| self.tables[*at].relation.live_rows()).collect();
        let total: f64 = rows.iter().sum();
        let mut older = 0.0;
        for (place, (at, own)) in members.iter().zip(rows).enumerate() {
            let is_newest = place + 1 == members.len();
            // The share of the ids from `low` to `high`, counted over all partitions, that are in this one.
            let overlap =
                |low: f64, high: f64| ((older + own).min(high) - older.max(low)).max(0.0) / (high - low).max(1.0);
            for position in &self.tables[*at].feeds {
                let feed = &mut self.traffic.feeds[*position];
                feed.share = match (feed.statements[0].operation, feed.statements[0].pick) {
                    (Operation::Insert, _) => f64::from(is_newest),
                    _ if total == 0.0 => f64::from(is_newest),
                    // A new partition soon holds a narrow window by itself.
                    (_, Pick::Newest(ids))
                        if ids as f64 * ROUTINGS_PER_PERIOD as f64 <= total / members.len() as f64 =>
                    {
                        f64::from(is_newest)
                    }
                    (_, Pick::Newest(ids)) => overlap((total - ids as f64).max(0.0), total),
                    (_, Pick::Oldest | Pick::Zipf(_)) => overlap(0.0, 1.0),
                    (_, Pick::Hot { hot, share }) => {
                        share * overlap(0.0, hot * total) + (1.0 - share) * overlap(hot * total, total)
                    }
                    _ => overlap(0.0, total),
                };
            }
            older += own;
            self.retune(*at);
        }
    }
}
