//! The machine profile: the only fitted numbers in the simulator.

use serde::Serialize;
use vacsim_pg::page::PAGE_BYTES;

use crate::Meter;

/// Dirty pages that reach the device in one request, after the operating system has merged neighbours.
const PAGES_PER_WRITE: f64 = 4.0;

/// Nanoseconds of CPU time on the reference machine. Those of vacuum are a least-squares fit to the CPU times under
/// fixtures/vacuum, large and unthrottled; those of ANALYZE are matched to its log entries; that of a rewrite is an estimate.
#[derive(Clone, Copy, Debug)]
pub struct CpuCosts;

impl CpuCosts {
    /// Finding a page in shared buffers.
    pub const HIT: f64 = 300.0;
    /// Copying a page from the operating system.
    pub const READ: f64 = 4100.0;
    /// Copying a page to it.
    pub const WRITE: f64 = 2800.0;
    /// Assembling a WAL record.
    pub const WAL_RECORD: f64 = 310.0;
    /// Copying and writing a byte of WAL.
    pub const WAL_BYTE: f64 = 0.34;
    /// Judging one heap tuple.
    pub const HEAP_TUPLE: f64 = 88.0;
    /// Finding out how the transactions of one ended, and recording that.
    pub const HINT: f64 = 20.0;
    /// Freeing the storage of one.
    pub const PRUNE: f64 = 11.0;
    /// Freeing or checking one line pointer in the second pass.
    pub const LINE_POINTER: f64 = 14.0;
    /// Holding one index entry against the bounds of the sorted array.
    pub const ARRAY_BOUNDS: f64 = 9.0;
    /// Starting down the radix tree for one, since that has no bounds.
    pub const TREE_DESCENT: f64 = 12.0;
    /// Going on to its leaf.
    pub const TREE_LOOKUP: f64 = 9.0;
    /// What a lookup costs more in a tree that parallel workers share.
    pub const SHARED_TREE: f64 = 9.0;
    /// One step of the binary search in the sorted array.
    pub const ARRAY_STEP: f64 = 6.8;
    /// What a comparison costs more when the processor cannot guess its outcome.
    pub const BRANCH_MISS: f64 = 9.0;
    /// What a lookup costs more when it misses the processor's caches.
    pub const CACHE_MISS: f64 = 160.0;
    /// Bytes that those caches hold.
    pub const CACHE_BYTES: f64 = 8e6;
    /// Removing one index entry.
    pub const REMOVAL: f64 = 11.0;
    /// What that costs more in a posting list, which is built anew.
    pub const POSTING_REMOVAL: f64 = 400.0;
    /// Considering one tuple for ANALYZE's sample.
    pub const SAMPLE_TUPLE: f64 = 70.0;
    /// Computing statistics, for one value of ANALYZE's sample.
    pub const SAMPLE_VALUE: f64 = 520.0;
    /// Copying one tuple into a new heap, or sorting it into a new index.
    pub const REWRITE_TUPLE: f64 = 500.0;
}

/// The speeds and limits of a server.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MachineProfile {
    /// CPU time as a multiple of the reference machine's.
    pub cpu_scale: f64,
    /// Cores that parallel vacuum can use.
    pub cores: f64,
    /// Share of the reads missing shared buffers that the operating system's cache serves.
    pub os_cache_share: f64,
    /// Wait for one request to the device, in microseconds.
    pub read_latency_us: f64,
    /// Wait for one WAL flush, in microseconds.
    pub flush_latency_us: f64,
    /// Requests a second that the device serves, for all processes together; 0 means no limit.
    pub iops: f64,
    /// Megabytes (10^6 bytes) a second that the device moves, likewise.
    pub throughput_mb_s: f64,
    /// How much longer than asked each cost delay lasts, waking up included, in microseconds.
    pub sleep_overshoot_us: f64,
}

impl MachineProfile {
    /// The profile of a scenario that names none.
    pub const DEFAULT_NAME: &'static str = "nvme";
    /// The built-in profiles.
    pub const NAMES: [&'static str; 3] = ["cached", "nvme", "cloud"];

    /// A built-in profile.
    pub fn named(name: &str) -> Option<Self> {
        // The machine of the recordings: every file in the operating system's cache, and no fsync.
        let cached = Self {
            cpu_scale: 1.0,
            cores: 2.0,
            os_cache_share: 1.0,
            read_latency_us: 0.0,
            flush_latency_us: 0.0,
            iops: 0.0,
            throughput_mb_s: 0.0,
            sleep_overshoot_us: 140.0,
        };
        let device = |read_latency_us, flush_latency_us, iops, throughput_mb_s| Self {
            cores: 8.0,
            os_cache_share: 0.5,
            read_latency_us,
            flush_latency_us,
            iops,
            throughput_mb_s,
            ..cached
        };
        match name.to_ascii_lowercase().as_str() {
            "cached" => Some(cached),
            "nvme" => Some(device(90.0, 100.0, 200_000.0, 1500.0)),
            "cloud" => Some(device(700.0, 1000.0, 3000.0, 125.0)),
            _ => None,
        }
    }

    /// Seconds of CPU time that some work takes.
    pub fn cpu_s(&self, work: &Meter) -> f64 {
        let buffers_ns = work.hits * CpuCosts::HIT + work.reads * CpuCosts::READ + work.written * CpuCosts::WRITE;
        let wal_ns = work.wal_records * CpuCosts::WAL_RECORD + work.wal_bytes * CpuCosts::WAL_BYTE;
        (buffers_ns + wal_ns + work.tuple_work_ns) * self.cpu_scale * 1e-9
    }

    /// Seconds that it waits for reads and flushes on an idle device, with so many reads under way at once.
    pub fn latency_s(&self, work: &Meter, reads_at_once: f64) -> f64 {
        let requests = work.read_requests * (1.0 - self.os_cache_share) / reads_at_once;
        (requests * self.read_latency_us + work.wal_flushes * self.flush_latency_us) * 1e-6
    }

    /// Seconds for which it keeps the device at its limits. Every dirtied page is written by someone.
    pub fn device_s(&self, work: &Meter) -> f64 {
        let missed = 1.0 - self.os_cache_share;
        let requests = work.read_requests * missed + work.dirtied / PAGES_PER_WRITE + work.wal_flushes;
        let bytes = (work.reads * missed + work.dirtied) * f64::from(PAGE_BYTES) + work.wal_bytes;
        let at = |amount: f64, limit: f64| if limit > 0.0 { amount / limit } else { 0.0 };
        at(requests, self.iops).max(at(bytes, self.throughput_mb_s * 1e6))
    }
}
