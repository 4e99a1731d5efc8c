//! How far a sampled table's figures may be from those of the exact engine.
//!
//! Four things add up, as independent errors do. A miniature counts whole weighted pages and rows, so a figure that
//! rests on n of them is uncertain by about one part in the square root of n. Extrapolated time repeats what a few
//! cycles happened to do. A miniature that is built anew loses the fill of its leaves. And even a
//! table that is simulated in full meets other vacuums at other moments than in an exact run.
//! The factors were chosen so that nine in ten figures of random servers lie within the error; docs/accuracy.md has
//! how many do on other servers.

use vacsim_pg::SimTime;

use super::table::Table;
use crate::ids::RelKind;
use crate::report::{Sampling, SamplingError, TableReport};
use crate::workload::MIN_WINDOW_ROWS;

/// What each source adds to the error of one figure.
#[derive(Clone, Copy, Debug)]
struct Sources {
    /// For sharing the workers and the buffers with sampled tables.
    neighbours: f64,
    /// For a single simulated page or row.
    miniature: f64,
    /// For a run that is extrapolated throughout.
    extrapolation: f64,
    /// For each time that the miniature was built anew, up to a few.
    rebuild: f64,
}

const DEAD_TUPLES: Sources = Sources { neighbours: 0.02, miniature: 1.5, extrapolation: 0.09, rebuild: 0.06 };
const HEAP_PAGES: Sources = Sources { neighbours: 0.01, miniature: 0.5, extrapolation: 0.04, rebuild: 0.04 };
const INDEX_PAGES: Sources = Sources { neighbours: 0.01, miniature: 0.8, extrapolation: 0.08, rebuild: 0.1 };
const VACUUMS: Sources = Sources { neighbours: 0.03, miniature: 1.2, extrapolation: 0.07, rebuild: 0.07 };
const VACUUM_SECONDS: Sources = Sources { neighbours: 0.09, miniature: 2.5, extrapolation: 0.16, rebuild: 0.14 };
const ALL_VISIBLE: Sources = Sources { neighbours: 0.015, miniature: 1.1, extrapolation: 0.05, rebuild: 0.04 };
/// The share of a window's rows that are dead at a time.
const WINDOW: f64 = 0.3;
/// The share of a cycle's dead tuples by which those left at the end of the traffic may differ.
const LEFT: f64 = 0.5;
const MAX_COUNTED_REBUILDS: u32 = 4;

impl Table {
    /// The shortcuts that a relation has got so far, and the error of the figures in its report.
    pub(crate) fn sampling(&self, kind: RelKind, report: &TableReport, now: SimTime) -> Sampling {
        let shortcuts = self.shortcuts(now);
        if !(self.is_sampled() || self.probes.adapts()) || report.dropped {
            return shortcuts;
        }
        let weight = self.pages.get(kind).0.weight();
        let error = |sources: Sources, real_count: f64| {
            let miniature = sources.miniature.powi(2) * (1.0 - weight.recip()) / (real_count / weight).max(1.0);
            let extrapolation = sources.extrapolation.powi(2) * shortcuts.skipped_share;
            let rebuilds = sources.rebuild.powi(2) * f64::from(self.rebuilds.min(MAX_COUNTED_REBUILDS));
            (sources.neighbours.powi(2) + miniature + extrapolation + rebuilds).sqrt()
        };
        // Whether the last vacuum ends within the run is a matter of chance.
        let one_vacuum = (report.totals.count.max(1) as f64).recip();
        // A repeat behind a hold meets shared buffers as the vacuum that it repeats did, and takes no room there.
        let futile_share = (self.futile_repeats as f64 * one_vacuum).min(1.0);
        let (heap_pages, index_pages) = (report.heap_pages as f64, report.index_pages as f64);
        // A narrow window on the newest rows cannot shrink, so the dead tuples in it count too often.
        let window = self.probes.allowance.window_rows.min(MIN_WINDOW_ROWS as f64) * (weight - 1.0);
        // Where in a cycle its traffic ends is a matter of chance too, and the dead tuples then stay.
        let is_left = self.pages.traffic.rate == 0.0 && self.pages.traffic.at(now) > 0.0 && report.totals.count > 0;
        let left_s = if is_left { (now - self.pages.get(kind).1.vacuumed_at).as_secs_f64() } else { 0.0 };
        let left_dead =
            report.dead_tuples_peak.min(report.vacuum_threshold) as f64 * left_s / now.as_secs_f64().max(1.0);
        let error = SamplingError {
            dead_tuples_mean: error(DEAD_TUPLES, report.dead_tuples_mean)
                .hypot(((WINDOW * window).hypot(LEFT * left_dead) / report.dead_tuples_mean.max(1.0)).min(1.0)),
            heap_pages: error(HEAP_PAGES, heap_pages),
            index_pages: error(INDEX_PAGES, index_pages / report.indexes.len().max(1) as f64),
            vacuums: error(VACUUMS, report.dead_tuples_mean.max(heap_pages)).hypot(one_vacuum),
            vacuum_seconds: error(VACUUM_SECONDS, heap_pages)
                .hypot(one_vacuum / 2.0)
                .hypot(VACUUM_SECONDS.extrapolation * futile_share),
            all_visible_share: error(ALL_VISIBLE, heap_pages),
        };
        Sampling { error, ..shortcuts }
    }
}
