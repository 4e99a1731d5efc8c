//! Whether the samples so far show how often each job comes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Database, HolderKind, Statistics};

/// A transaction that holds the horizon for less than this is ordinary traffic.
pub const NOTABLE_HOLD_S: f64 = 5.0;
/// A statement or a purge that writes fewer rows is no batch. The export counts the calls of the others.
pub const MIN_BATCH_ROWS: f64 = 10.0;
/// Writes that follow each other within this time are of one run of a job.
const PAUSE_S: f64 = 5.0;

impl Statistics {
    /// Whether a long transaction, a batch or a purge has been seen once, and not again.
    pub fn awaits_a_job(&self) -> bool {
        self.awaits_a_holder() || self.databases.values().any(awaits_a_batch)
    }

    fn awaits_a_holder(&self) -> bool {
        let mut starts = BTreeMap::<_, BTreeSet<u64>>::new();
        for (pulse, holder) in self.pulses.iter().flat_map(|pulse| pulse.holders.iter().map(move |it| (pulse, it))) {
            let is_session = matches!(holder.kind, HolderKind::Writer | HolderKind::Snapshot);
            let since_s = holder.since_s.filter(|since_s| is_session && pulse.at_s - since_s >= NOTABLE_HOLD_S);
            let job = (holder.kind, &holder.database, &holder.user, &holder.application);
            starts.entry(job).or_default().extend(since_s.map(f64::to_bits));
        }
        starts.values().any(|starts| starts.len() == 1)
    }
}

fn awaits_a_batch(database: &Database) -> bool {
    let statements =
        database.job_ids().map(|id| database.runs(id).into_iter().map(|run| (run.from_s, run.to_s)).collect());
    let purges = database.tables().map(|(_, relation)| {
        let deletes = |at: usize| relation.readings[at].state.counters.deletes;
        let purged = (1..relation.readings.len()).filter(|at| deletes(*at) - deletes(at - 1) >= MIN_BATCH_ROWS);
        purged.map(|at| (relation.readings[at - 1].at_s, relation.readings[at].at_s)).collect()
    });
    statements.chain(purges).any(|spans: Vec<(f64, f64)>| {
        let is_one_run = spans.windows(2).all(|pair| pair[1].0 - pair[0].1 <= PAUSE_S);
        // One that never pauses is a stream.
        let ends = spans.first().zip(spans.last()).zip(database.first_sampled_at_s.zip(database.sampled_at_s));
        ends.is_some_and(|((first, last), (from_s, to_s))| is_one_run && 2.0 * (last.1 - first.0) < to_s - from_s)
    })
}
