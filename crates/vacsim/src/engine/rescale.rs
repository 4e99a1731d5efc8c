//! Building a table's miniature anew, when the table has outgrown it or its weight.

use vacsim_pg::SimTime;
use vacsim_relation::{Contents, Relation};

use super::Engine;
use super::table::Track;

/// The factor by which a weight must be off before the miniature is built anew.
const RESCALE_FACTOR: f64 = 4.0;

fn is_far(weight: f64, other: f64) -> bool {
    weight.max(other) >= RESCALE_FACTOR * weight.min(other)
}

impl Engine {
    /// Builds a miniature anew that has fallen behind its table's statistics.
    pub(super) fn renew(&mut self, at: usize) {
        let (relation, schedule) = (&self.tables[at].relation, &self.tables[at].schedule);
        let (old, new) =
            (relation.weight(), schedule.weight(relation.live_rows(), relation.statistics.counts().dead, 0.0));
        self.rebuild(at, if is_far(new, old) { new } else { old }, 0.0, true);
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
        for track in &mut table.tracks {
            track.probe.forget_growth();
            track.report.sampling.scale = track.report.sampling.scale.max(weight);
        }
        table.feeds.iter().for_each(|feed| self.traffic.feeds[*feed].set_weight(weight, self.now));
    }
}
