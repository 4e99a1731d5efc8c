//! The figures that are compared, and how far each may be off.

use std::ops::Index;

use serde::Serialize;
use vacsim::report::VacuumReport;
use vacsim_pg::{PageCosts, Settings};

use vacsim_ingest::log::LoggedVacuum;

/// A figure agrees if it is within this share of the real one, plus the slack.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// The share.
    pub share: f64,
    /// Covers what does not grow with the table: catalog reads, and the log's rounding.
    pub slack: f64,
}

macro_rules! figures {
    ($($name:ident $label:literal $tolerance:expr, |$v:ident| $predicted:expr, $real:expr;)*) => {
        /// Something that both a report and a server state.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Figure {
            $(#[doc = $label] $name,)*
        }

        impl Figure {
            /// Every figure, in the order in which a check lists them.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// Its name in text.
            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$name => $label,)*
                }
            }

            /// The share and slack on an idle table, then those under a workload.
            fn tolerances(self) -> Option<[f64; 4]> {
                match self {
                    $(Self::$name => $tolerance,)*
                }
            }
        }

        impl Sample {
            pub(super) fn predicted(vacuum: &VacuumReport) -> Self {
                let values = [$({ let $v = vacuum; $predicted as f64 },)*];
                Self { values, start_s: vacuum.start_s, automatic: vacuum.automatic }
            }

            pub(super) fn real(vacuum: &LoggedVacuum) -> Self {
                let values = [$({ let $v = vacuum; $real.map_or(f64::NAN, |value| value as f64) },)*];
                let start_s = vacuum.ended_at.map_or(f64::NAN, |end| end - vacuum.elapsed_s);
                Self { values, start_s, automatic: vacuum.automatic }
            }
        }
    };
}

figures! {
    Vacuums "vacuums" Some([0.2, 0.0, 0.15, 1.0]), |_v| 1, Some(1);
    ElapsedS "time" Some([0.1, 0.15, 0.25, 0.05]), |v| v.elapsed_s, Some(v.elapsed_s);
    Aggressive "aggressive" Some([0.0, 0.0, 0.0, 0.25]), |v| u8::from(v.aggressive), Some(u8::from(v.aggressive));
    Wraparound "to prevent wraparound" Some([0.0, 0.0, 0.0, 0.25]), |v| u8::from(v.wraparound), Some(u8::from(v.wraparound));
    IndexScans "index passes" Some([0.0, 0.0, 0.15, 0.25]), |v| v.index_scans, v.index_scans;
    PagesRemain "pages left" Some([0.01, 2.0, 0.1, 10.0]), |v| v.pages_remain, v.pages_remain;
    PagesRemoved "pages truncated" Some([0.01, 2.0, 0.5, 50.0]), |v| v.pages_removed, v.pages_removed;
    PagesScanned "pages scanned" Some([0.03, 35.0, 0.15, 35.0]), |v| v.pages_scanned, v.pages_scanned;
    PagesFrozen "pages frozen" Some([0.03, 35.0, 0.5, 100.0]), |v| v.pages_frozen, v.pages_frozen;
    TuplesRemain "tuples left" Some([0.05, 60.0, 0.15, 200.0]), |v| v.tuples_remain, v.tuples_remain;
    TuplesRemoved "tuples removed" Some([0.02, 60.0, 0.25, 200.0]), |v| v.tuples_removed, v.tuples_removed;
    TuplesNotRemovable "tuples not removable" Some([0.02, 60.0, 0.25, 200.0]), |v| v.tuples_not_removable, v.tuples_not_removable;
    LpDeadPages "pages with dead items" Some([0.02, 35.0, 0.2, 35.0]), |v| v.lp_dead_pages, v.lp_dead_pages;
    LpDeadItems "dead items" Some([0.02, 60.0, 0.2, 200.0]), |v| v.lp_dead_items, v.lp_dead_items;
    Indexes "indexes scanned" Some([0.0, 0.0, 0.0, 0.5]), |v| known(v.indexes.len(), !v.indexes.is_empty()), scanned(v, |_| 1);
    IndexPages "index pages" Some([0.02, 3.0, 0.15, 10.0]),
        |v| known(v.indexes.iter().map(|index| index.pages as usize).sum(), !v.indexes.is_empty()), scanned(v, |pages| pages);
    BufferAccesses "buffer hits and reads" Some([0.03, 150.0, 0.15, 250.0]),
        |v| v.buffer_hits + v.buffer_reads, v.buffer_hits.zip(v.buffer_reads).map(|(hits, reads)| hits.saturating_add(reads));
    BufferReads "buffer reads" Some([0.03, 100.0, 0.25, 150.0]), |v| v.buffer_reads, v.buffer_reads;
    BufferDirtied "buffers dirtied" Some([0.03, 40.0, 0.25, 100.0]), |v| v.buffer_dirtied, v.buffer_dirtied;
    WalRecords "WAL records" Some([0.03, 40.0, 0.2, 100.0]), |v| v.wal_records, v.wal_records;
    WalFpi "full-page images" Some([0.03, 40.0, 0.3, 100.0]), |v| v.wal_fpi, v.wal_fpi;
    WalBytes "WAL" Some([0.05, 3e5, 0.3, 8e5]), |v| v.wal_bytes, v.wal_bytes;
    CpuS "CPU time" None, |v| v.time.cpu_s, v.cpu_s();
    IoS "waiting for I/O" None, |v| v.time.io_s, waits(v).map(|(_, io_s)| io_s);
    SleepS "asleep" None, |v| v.time.sleep_s, waits(v).map(|(sleep_s, _)| sleep_s);
    // Samples of the statistics give the rest.
    DeadTuplesMean "dead tuples, mean" Some([0.25, 100.0, 0.25, 100.0]), |_v| f64::NAN, None::<f64>;
    HeapPagesAtEnd "heap pages at the end" Some([0.1, 10.0, 0.1, 10.0]), |_v| f64::NAN, None::<f64>;
    IndexPagesAtEnd "index pages at the end" Some([0.15, 10.0, 0.15, 10.0]), |_v| f64::NAN, None::<f64>;
    Writes "rows written" None, |_v| f64::NAN, None::<f64>;
    HotShare "HOT share of updates" None, |_v| f64::NAN, None::<f64>;
}

fn known(value: usize, is_known: bool) -> f64 {
    if is_known { value as f64 } else { f64::NAN }
}

fn scanned(vacuum: &LoggedVacuum, of_pages: impl Fn(u64) -> u64) -> Option<f64> {
    (!vacuum.indexes.is_empty()).then(|| vacuum.indexes.iter().map(|index| of_pages(index.pages) as f64).sum())
}

/// Sleep and waiting for the device, if the entry times either.
fn waits(vacuum: &LoggedVacuum) -> Option<(f64, f64)> {
    let idle_s = (vacuum.elapsed_s - vacuum.cpu_s()?).max(0.0);
    // I/O timings include the kernel's copying, which is CPU time too.
    let by_io = || Some(idle_s - (vacuum.io_s()? - vacuum.cpu_system_s?).max(0.0));
    let sleep_s = vacuum.delay_s.or_else(by_io)?.clamp(0.0, idle_s);
    Some((sleep_s, idle_s - sleep_s))
}

impl Figure {
    /// How far it may be off on an idle table, or under a workload. `None` for the parts of the time, which belong to
    /// the machine, and for the load. Those are shown but not judged.
    pub fn tolerance(self, is_running: bool) -> Option<Tolerance> {
        let all = self.tolerances()?;
        let at = 2 * usize::from(is_running);
        Some(Tolerance { share: all[at], slack: all[at + 1] })
    }

    /// How far it may be off only because the table was simulated in miniature: one simulated page.
    pub(super) fn grain(self, scale: f64) -> f64 {
        let counts_pages =
            matches!(self, Self::PagesRemoved | Self::PagesScanned | Self::PagesFrozen | Self::LpDeadPages);
        if counts_pages { scale - 1.0 } else { 0.0 }
    }

    /// Whether it is a time, in seconds.
    pub fn is_time(self) -> bool {
        matches!(self, Self::ElapsedS | Self::CpuS | Self::IoS | Self::SleepS)
    }
}

/// The figures of one vacuum, or their means over several. One that is not stated is NaN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    values: [f64; Figure::ALL.len()],
    pub(super) start_s: f64,
    pub(super) automatic: bool,
}

impl Index<Figure> for Sample {
    type Output = f64;

    fn index(&self, figure: Figure) -> &f64 {
        &self.values[figure as usize]
    }
}

impl Sample {
    /// Each figure's mean over the vacuums that state it.
    pub(crate) fn mean(samples: &[Self]) -> Self {
        let mean = |at: usize| {
            let stated = samples.iter().map(|sample| sample.values[at]).filter(|value| !value.is_nan());
            let (sum, count) = stated.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
            sum / count
        };
        Self { values: std::array::from_fn(mean), start_s: f64::NAN, automatic: samples.iter().any(|s| s.automatic) }
    }

    pub(super) fn shifted(self, seconds: f64) -> Self {
        Self { start_s: self.start_s + seconds, ..self }
    }

    pub(super) fn end_s(&self) -> f64 {
        self.start_s + self[Figure::ElapsedS]
    }

    /// The dead tuples that it met, as nearly as the entry tells.
    pub(super) fn dead(&self, has_items: bool) -> f64 {
        let cleared = if has_items {
            self[Figure::TuplesRemoved].max(self[Figure::LpDeadItems])
        } else {
            self[Figure::TuplesRemoved]
        };
        cleared + self[Figure::TuplesNotRemovable]
    }

    /// Its cost, as the cost delay counts it.
    pub(crate) fn cost(&self, settings: &Settings) -> f64 {
        let reads = self[Figure::BufferReads];
        PageCosts::of(settings).total(self[Figure::BufferAccesses] - reads, reads, self[Figure::BufferDirtied])
    }
}
