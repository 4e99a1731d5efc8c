//! When a vacuum under way will end.
//!
//! Its phases are weighed in units of the cost delay. The time of one unit comes from the best evidence at hand: a
//! counter that moved between two readings, the throttle if the vacuum's age agrees with that, or else its age alone.

use vacsim_ingest::import::Progress;
use vacsim_pg::Setting;

use crate::diagnosis::RunningVacuum;
use crate::effort::{Pace, Shape};
use crate::outlook::{Conditions, Outlook};

/// Where the sizes of the indexes are not known, they are taken to be this share of the heap.
const USUAL_INDEX_SHARE: f64 = 0.3;
/// A pass over the indexes that has taken up to this many times as long as its throttle explains is about to end.
const MAX_OVERRUN: f64 = 1.3;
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

/// The cost of a whole vacuum's parts.
struct Costs {
    scan: f64,
    index_pass: f64,
    heap: f64,
    /// Passes over the indexes in all.
    passes: f64,
}

impl Costs {
    /// The cost of what a reading shows as done. `index_share` is that of the present pass over the indexes.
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
pub(crate) fn estimate(readings: &[Progress], table: Option<&Outlook<'_>>, conditions: &Conditions) -> RunningVacuum {
    let last = &readings[readings.len() - 1];
    let pace = match (last.is_automatic, table) {
        (Some(false), _) => Pace::manual(&conditions.settings, &conditions.machine),
        (_, Some(table)) => table.pace(conditions.busy_workers, conditions),
        (_, None) => {
            Pace::automatic(&conditions.settings, &conditions.machine, &Default::default(), conditions.busy_workers)
        }
    };
    let shape = shape(last, table, conditions);
    let is_in_pass = Phase::of(last) != Phase::Heap;
    let held = last.dead_items.unwrap_or(0.0);
    let to_come =
        shape.dead * (1.0 - last.blocks_scanned / last.blocks_total.max(1.0)) + if is_in_pass { held } else { 0.0 };
    let capacity = last.dead_capacity.filter(|capacity| *capacity > 0.0).unwrap_or(f64::MAX);
    let passes_left = (to_come / capacity).ceil().max(if Phase::of(last) == Phase::Indexes { 1.0 } else { 0.0 });
    let passes = last.index_passes + passes_left;
    let sizes: Vec<_> = table.iter().flat_map(|table| &table.state.indexes).filter_map(|index| index.pages).collect();
    let serial_share = serial_share(&sizes, last, conditions);
    let costs = Costs {
        scan: pace.cost(shape.scan()),
        index_pass: serial_share * pace.cost(shape.index_pass(shape.dead / passes.max(1.0))),
        heap: pace.cost(shape.heap_pass()),
        passes,
    };
    let planned_unit_s = pace.seconds(shape.scan()) / costs.scan.max(1.0);
    let (index_share, unit_s) = calibrate(
        readings,
        &costs,
        if serial_share < 1.0 { (0.0, 1.0) } else { index_bounds(&sizes, last) },
        (pace.delay_ms > 0.0).then_some(planned_unit_s),
    );
    let remaining_s = match Phase::of(last) {
        // Cleanup reads the indexes only if no pass has.
        Phase::End if last.index_passes == 0.0 && last.phase.contains("indexes") => {
            Some(pace.seconds(shape.index_pass(1.0)) / 2.0)
        }
        _ if last.phase.is_empty() => None,
        Phase::End => Some(0.0),
        _ if last.blocks_total == 0.0 => None,
        _ => unit_s.map(|unit_s| (costs.total() - costs.done(last, index_share)).max(0.0) * unit_s),
    };
    RunningVacuum {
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
            Phase::Indexes => unit_s.map(|_| index_share),
            Phase::End => None,
        }
        .filter(|share| share.is_finite()),
        automatic: last.is_automatic,
        forced: last.is_forced,
        index_passes: last.index_passes as u64,
        elapsed_s: last.elapsed_s,
        remaining_s,
    }
}

/// The share of a pass over the indexes that falls to one process. Parallel workers take whole indexes, and each
/// sleeps only for its own work.
fn serial_share(sizes: &[f64], last: &Progress, conditions: &Conditions) -> f64 {
    let setting = |setting| conditions.settings.get(setting);
    let allowed = if last.is_automatic == Some(false) {
        Setting::MaxParallelMaintenanceWorkers
    } else {
        Setting::AutovacuumMaxParallelWorkers
    };
    let large = sizes.iter().filter(|pages| **pages >= setting(Setting::MinParallelIndexScanSize)).count() as f64;
    let largest = sizes.iter().copied().fold(0.0, f64::max) / sizes.iter().sum::<f64>().max(1.0);
    (1.0 / large.clamp(1.0, 1.0 + setting(allowed))).max(largest)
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

fn shape(last: &Progress, table: Option<&Outlook<'_>>, conditions: &Conditions) -> Shape {
    let pages = last.blocks_total;
    let known = table.and_then(|table| table.shape(last.is_forced, conditions));
    let mut shape = known.unwrap_or(Shape { unmarked_pages: pages, resident: conditions.resident, ..Shape::default() });
    shape.pages = pages;
    shape.index_pages = table.and_then(|table| table.state.index_pages).unwrap_or(USUAL_INDEX_SHARE * pages);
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
    shape
}

/// The share of the present pass over the indexes that is done, and the seconds that a unit of cost takes.
fn calibrate(
    readings: &[Progress],
    costs: &Costs,
    bounds: (f64, f64),
    planned_unit_s: Option<f64>,
) -> (f64, Option<f64>) {
    let last = &readings[readings.len() - 1];
    let time = |reading: &Progress| reading.at_s.or(reading.elapsed_s);
    let counts = |reading: &&Progress| matches!(Phase::of(reading), Phase::Scan | Phase::Heap);
    let moved = readings.iter().rfind(counts).and_then(|to| {
        let from =
            readings.iter().find(|from| (Phase::of(from), from.index_passes) == (Phase::of(to), to.index_passes))?;
        let (cost, seconds) = (costs.done(to, 0.0) - costs.done(from, 0.0), time(to)? - time(from)?);
        (cost > 0.0 && seconds > 0.0).then(|| seconds / cost)
    });
    let middle = (bounds.0 + bounds.1) / 2.0;
    let by_age = |share: f64| Some(last.elapsed_s? / Some(costs.done(last, share)).filter(|cost| *cost > 0.0)?);
    if Phase::of(last) != Phase::Indexes {
        return (0.0, moved.or(by_age(0.0)));
    }
    let share_at = |unit_s: f64| {
        let seen_before = readings.iter().rfind(|reading| Phase::of(reading) == Phase::Scan).and_then(time);
        let in_pass_s = seen_before.zip(time(last)).map(|(then, now)| now - then);
        Some(
            in_pass_s.or(last.elapsed_s.map(|age| age - costs.done(last, 0.0) * unit_s))? / (costs.index_pass * unit_s),
        )
    };
    match (moved, planned_unit_s) {
        (Some(unit_s), _) => {
            (share_at(unit_s).filter(|share| share.is_finite()).map_or(middle, |share| share.clamp(0.0, 1.0)), moved)
        }
        (None, Some(unit_s)) => match share_at(unit_s).filter(|share| (-0.1..=MAX_OVERRUN).contains(share)) {
            Some(share) => (share.clamp(bounds.0, bounds.1), planned_unit_s),
            None => (middle, by_age(middle)),
        },
        (None, None) => (middle, by_age(middle)),
    }
}
