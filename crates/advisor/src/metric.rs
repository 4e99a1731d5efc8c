//! The figures by which runs are compared.

use serde::Serialize;
use vacsim_pg::human;

/// What a figure counts, which decides how it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Rows, vacuums, workers or transaction IDs.
    Count,
    /// A fraction, where 1 is the whole.
    Share,
    /// Bytes.
    Bytes,
    /// Bytes a second.
    BytesPerSecond,
    /// Seconds.
    Seconds,
}

impl Unit {
    /// A figure of this unit, as people read it.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Count => human::number((value * 1e3).round() / 1e3),
            Self::Share => human::percent(value),
            Self::Bytes => human::bytes(value),
            Self::BytesPerSecond => human::byte_rate(value),
            Self::Seconds => human::duration(value),
        }
    }
}

macro_rules! metrics {
    ($($variant:ident $name:literal $unit:ident $label:literal,)*) => {
        /// A figure of a whole run, or of one table in it.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub enum Metric {
            #[default]
            $(#[doc = $label] #[serde(rename = $name)] $variant,)*
        }

        impl Metric {
            /// Every metric, in the order of the columns of a sweep.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in JSON, in CSV and on the command line.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The metric of a name.
            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|metric| metric.name().eq_ignore_ascii_case(name.trim()))
            }

            /// Its name for people.
            pub const fn label(self) -> &'static str {
                match self { $(Self::$variant => $label,)* }
            }

            /// What it counts.
            pub const fn unit(self) -> Unit {
                match self { $(Self::$variant => Unit::$unit,)* }
            }
        }
    };
}

metrics! {
    DeadTuplesMean "dead_tuples_mean" Count "dead tuples, mean",
    DeadTuplesPeak "dead_tuples_peak" Count "dead tuples, peak",
    HeapBytes "heap_bytes" Bytes "heap size",
    IndexBytes "index_bytes" Bytes "index size",
    BloatBytes "bloat_bytes" Bytes "bloat",
    AllVisibleShare "all_visible_share" Share "all-visible share, mean",
    XidAgePeak "xid_age_peak" Count "XID age, peak",
    Autovacuums "autovacuums" Count "autovacuums",
    VacuumSeconds "vacuum_seconds" Seconds "time in vacuum",
    LongestVacuum "longest_vacuum_s" Seconds "longest vacuum",
    IndexPasses "index_passes_most" Count "index passes, most",
    LongestWait "longest_wait_s" Seconds "longest wait for vacuum",
    VacuumIo "vacuum_io_bytes" Bytes "vacuum reads and writes",
    VacuumIoPeak "vacuum_io_peak_bytes_s" BytesPerSecond "vacuum I/O, peak rate",
    VacuumWal "vacuum_wal_bytes" Bytes "vacuum WAL",
    Wal "wal_bytes" Bytes "all WAL",
    BusyWorkers "busy_workers_mean" Count "busy workers, mean",
    Blocked "blocked_s" Seconds "queries blocked",
    Stopped "writes_refused_s" Seconds "writes refused",
    HotShare "hot_update_share" Share "HOT share of updates",
    DiskPeak "disk_peak_bytes" Bytes "disk space, peak",
    LastBatch "last_batch_s" Seconds "time of the last batch",
    QueueBuffers "queue_buffers_peak" Count "buffers of a queue's reader, peak",
}

impl Metric {
    /// Whether more is better; `None` where neither way is.
    pub const fn more_is_better(self) -> Option<bool> {
        match self {
            Self::AllVisibleShare | Self::HotShare => Some(true),
            Self::Autovacuums | Self::BusyWorkers | Self::LastBatch => None,
            _ => Some(false),
        }
    }
}

/// A figure over several seeds. With one seed the three are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Spread {
    /// The mean.
    pub mean: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
}

impl Spread {
    pub(crate) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.into_iter().collect();
        let extreme = |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).unwrap_or(0.0);
        let (min, max) = (extreme(f64::min), extreme(f64::max));
        // Rounding can put the mean of equal values beside them.
        Self { mean: (values.iter().sum::<f64>() / values.len().max(1) as f64).max(min).min(max), min, max }
    }
}
