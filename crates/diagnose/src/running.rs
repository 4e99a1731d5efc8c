//! When a vacuum under way will end.
//!
//! A simulation of the whole vacuum says how long each of its phases takes. How much slower or faster the real one is
//! comes from the best evidence at hand: a counter that moved between two readings, the throttle if the vacuum's age
//! agrees with that, or else its age alone.

use vacsim_ingest::import::Progress;

use crate::diagnosis::RunningVacuum;
use crate::outlook::Outlook;
use crate::simulated::{Runner, Simulator};
use crate::stand_in::{Shape, resident_share};

/// Where the sizes of the indexes are not known, they are taken to be this share of the heap.
const USUAL_INDEX_SHARE: f64 = 0.3;
/// A pass over the indexes that has taken up to this many times as long as its throttle explains is about to end.
const MAX_OVERRUN: f64 = 1.3;
/// A VACUUM that takes this many times as long as its simulation has a cost delay that only its own session knows.
const FAR_SLOWER: f64 = 5.0;
/// The background writer goes round shared buffers at least this often: `scan_whole_pool_milliseconds` of `BgBufferSync`.
const WRITER_ROUND_S: f64 = 120.0;
/// Below this share of the heap, the dead items so far say little about the rest.
const TELLING_SHARE: f64 = 0.05;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Scan,
    Indexes,
    Heap,
    /// Cleaning up indexes, truncating, and the final cleanup.
    End,
}

impl Phase {
    fn of(reading: &Progress) -> Self {
        match reading.phase.as_str() {
            "initializing" | "scanning heap" => Self::Scan,
            "vacuuming indexes" => Self::Indexes,
            "vacuuming heap" => Self::Heap,
            _ => Self::End,
        }
    }
}

/// A vacuum under way, as far as it can be told.
pub(crate) struct Estimate {
    pub(crate) vacuum: RunningVacuum,
    /// The share of its time that it sleeps in the cost delay.
    pub(crate) sleep_share: Option<f64>,
}

/// The simulated seconds of a whole vacuum's parts.
struct Phases {
    scan: f64,
    index_pass: f64,
    heap: f64,
    /// Passes over the indexes in all.
    passes: f64,
}

impl Phases {
    /// The seconds of what a reading shows as done. `index_share` is that of the present pass over the indexes.
    fn done(&self, reading: &Progress, index_share: f64) -> f64 {
        let of_heap = |blocks: f64| (blocks / reading.blocks_total.max(1.0)).min(1.0);
        let passes = reading.index_passes + if Phase::of(reading) == Phase::Indexes { index_share } else { 0.0 };
        self.scan * of_heap(reading.blocks_scanned)
            + self.index_pass * passes
            + self.heap * of_heap(reading.blocks_vacuumed)
    }

    fn total(&self) -> f64 {
        self.scan + self.index_pass * self.passes + self.heap
    }
}

/// `readings` are not empty, and the oldest is first.
pub(crate) fn estimate(
    readings: &[Progress],
    table: &Outlook<'_>,
    simulator: &Simulator<'_>,
    workers: usize,
) -> Estimate {
    let last = &readings[readings.len() - 1];
    let mut runner = if last.is_automatic == Some(false) { Runner::Manual } else { Runner::Workers(workers) };
    let mut shape = shape(last, table);
    // A page that has stayed in shared buffers is still dirty, and costs the second pass a tenth as much. If those
    // ahead differ from those just behind, the pace that was seen says nothing of the rest.
    let probes = &table.state.in_buffers;
    let (behind, ahead) =
        probes.split_at(((last.blocks_vacuumed / last.blocks_total.max(1.0)).min(1.0) * probes.len() as f64) as usize);
    let (lately, rest) = (resident_share(&behind[behind.len().saturating_sub(3)..]), resident_share(ahead));
    let pace_changes = Phase::of(last) == Phase::Heap
        && rest.is_some_and(|rest| lately.is_none_or(|lately| (lately - rest).abs() > 0.1));
    shape.resident = rest.or(shape.resident);
    let is_in_pass = Phase::of(last) != Phase::Heap;
    let held = last.dead_items.unwrap_or(0.0);
    let to_come =
        shape.dead * (1.0 - last.blocks_scanned / last.blocks_total.max(1.0)) + if is_in_pass { held } else { 0.0 };
    let capacity = last.dead_capacity.filter(|capacity| *capacity > 0.0).unwrap_or(f64::MAX);
    let passes_left = (to_come / capacity).ceil().max(if Phase::of(last) == Phase::Indexes { 1.0 } else { 0.0 });
    let sizes: Vec<_> = shape.index_pages.iter().flatten().copied().collect();
    let simulate = |runner, resident| {
        let shape = Shape { resident, ..shape.clone() };
        let whole = simulator.vacuum(table, &shape, runner).filter(|_| last.blocks_total > 0.0)?;
        let phases = Phases {
            scan: whole.phases.scan_heap_s,
            index_pass: whole.phases.vacuum_indexes_s / whole.index_scans.max(1) as f64,
            heap: whole.phases.vacuum_heap_s,
            passes: last.index_passes + passes_left,
        };
        // Parallel workers end their indexes in any order.
        let bounds = if whole.parallel_workers > 0 { (0.0, 1.0) } else { index_bounds(&sizes, last) };
        let is_throttled = whole.time.sleep_s > 0.0 && runner != Runner::ThrottledByHand;
        let (index_share, pace) = calibrate(readings, &phases, bounds, is_throttled.then_some(1.0));
        Some((whole, phases, index_share, if pace_changes && is_throttled { Some(1.0) } else { pace }))
    };
    let mut simulated = simulate(runner, shape.resident);
    if runner == Runner::Manual
        && matches!(&simulated, Some((whole, .., Some(FAR_SLOWER..))) if whole.time.sleep_s == 0.0)
    {
        runner = Runner::ThrottledByHand;
        simulated = simulate(runner, shape.resident);
    }
    // Shared buffers that do not hold all of it are full. The background writer then cleans the pages that are there,
    // and the second pass pays for those as if they had left.
    if let Some((_, phases, _, pace)) = simulated.as_ref().filter(|_| probes.contains(&false)) {
        let cleaned = ((phases.scan + phases.index_pass) * pace.unwrap_or(1.0) / WRITER_ROUND_S).min(1.0);
        simulated = simulate(runner, shape.resident.map(|share| share * (1.0 - cleaned)));
    }
    let sleep_share = simulated.as_ref().map(|(whole, ..)| whole.time.sleep_s / whole.elapsed_s.max(1e-9));
    let timed = simulated.and_then(|(whole, phases, index_share, pace)| match Phase::of(last) {
        // Cleanup reads the indexes only if no pass has.
        Phase::End if last.index_passes == 0.0 && last.phase.contains("indexes") => {
            Some((0.0, whole.phases.cleanup_s / 2.0))
        }
        Phase::End => Some((0.0, 0.0)),
        _ => Some((index_share, (phases.total() - phases.done(last, index_share)).max(0.0) * pace?)),
    });
    let (index_share, remaining_s) = timed.unzip();
    let vacuum = RunningVacuum {
        database: last.database.clone(),
        table: last
            .table
            .as_ref()
            .map(|name| name.qualified())
            .or(last.oid.map(|oid| oid.to_string()))
            .unwrap_or_default(),
        pid: last.pid,
        phase: last.phase.clone(),
        phase_share: match Phase::of(last) {
            Phase::Scan => Some(last.blocks_scanned / last.blocks_total),
            Phase::Heap => Some(last.blocks_vacuumed / last.blocks_scanned),
            Phase::Indexes => index_share,
            Phase::End => None,
        }
        .filter(|share| share.is_finite()),
        automatic: last.is_automatic,
        forced: last.is_forced,
        index_passes: last.index_passes as u64,
        elapsed_s: last.elapsed_s,
        remaining_s,
    };
    Estimate { vacuum, sleep_share }
}

/// The least and the most of the present pass that is done. The view counts whole indexes, from PostgreSQL 17.
fn index_bounds(sizes: &[f64], last: &Progress) -> (f64, f64) {
    let Some((done, all)) = last.indexes.filter(|(_, all)| *all > 0.0) else { return (0.0, 1.0) };
    let share = |count: f64| match sizes.len() as f64 == all {
        true => sizes.iter().take(count as usize).sum::<f64>() / sizes.iter().sum::<f64>().max(1.0),
        false => (count / all).min(1.0),
    };
    (share(done), share(done + 1.0))
}

fn shape(last: &Progress, table: &Outlook<'_>) -> Shape {
    let pages = last.blocks_total;
    let mut shape = Shape { is_aggressive: last.is_forced, ..Shape::with_pages(table.state, Some(pages)) };
    if table.state.index_pages.is_none() {
        shape.index_pages = vec![Some(USUAL_INDEX_SHARE * pages)];
    }
    let share = last.blocks_scanned / pages.max(1.0);
    let found = last.dead_items.unwrap_or(0.0)
        + last.dead_capacity.filter(|_| share < 1.0).map_or(0.0, |capacity| {
            capacity * (last.index_passes - if Phase::of(last) == Phase::Heap { 1.0 } else { 0.0 }).max(0.0)
        });
    shape.dead = match share {
        1.0.. if last.index_passes <= 1.0 && last.dead_items.is_some() => found,
        TELLING_SHARE.. => shape.dead.max(found / share),
        _ => shape.dead.max(found),
    };
    // It would not have gone on to the indexes for nothing.
    if shape.dead == 0.0 && matches!(Phase::of(last), Phase::Indexes | Phase::Heap) {
        shape.dead = pages;
    }
    shape
}

/// The share of the present pass over the indexes that is done, and the real seconds that a simulated one takes.
fn calibrate(
    readings: &[Progress],
    phases: &Phases,
    bounds: (f64, f64),
    planned_pace: Option<f64>,
) -> (f64, Option<f64>) {
    let last = &readings[readings.len() - 1];
    let time = |reading: &Progress| reading.at_s.or(reading.elapsed_s);
    let counts = |reading: &&Progress| matches!(Phase::of(reading), Phase::Scan | Phase::Heap);
    let moved = readings.iter().rfind(counts).and_then(|to| {
        let from =
            readings.iter().find(|from| (Phase::of(from), from.index_passes) == (Phase::of(to), to.index_passes))?;
        let (work_s, seconds) = (phases.done(to, 0.0) - phases.done(from, 0.0), time(to)? - time(from)?);
        (work_s > 0.0 && seconds > 0.0).then(|| seconds / work_s)
    });
    let middle = (bounds.0 + bounds.1) / 2.0;
    let by_age = |share: f64| Some(last.elapsed_s? / Some(phases.done(last, share)).filter(|work_s| *work_s > 0.0)?);
    if Phase::of(last) != Phase::Indexes {
        return (0.0, moved.or(by_age(0.0)));
    }
    let share_at = |pace: f64| {
        let seen_before = readings.iter().rfind(|reading| Phase::of(reading) == Phase::Scan).and_then(time);
        let in_pass_s = seen_before.zip(time(last)).map(|(then, now)| now - then);
        Some(in_pass_s.or(last.elapsed_s.map(|age| age - phases.done(last, 0.0) * pace))? / (phases.index_pass * pace))
    };
    match (moved, planned_pace) {
        (Some(pace), _) => {
            (share_at(pace).filter(|share| share.is_finite()).map_or(middle, |share| share.clamp(0.0, 1.0)), moved)
        }
        (None, Some(pace)) => match share_at(pace).filter(|share| (-0.1..=MAX_OVERRUN).contains(share)) {
            Some(share) => (share.clamp(bounds.0, bounds.1), planned_pace),
            None => (middle, by_age(middle)),
        },
        (None, None) => (middle, by_age(middle)),
    }
}
