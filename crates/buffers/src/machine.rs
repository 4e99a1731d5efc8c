//! The machine profile, and how work becomes time on it.

use serde::Serialize;
use vacsim_pg::page::PAGE_BYTES;

use crate::{CpuCosts, Meter};

/// Dirty pages that reach the device in one request, after the operating system has merged neighbours.
const PAGES_PER_WRITE: f64 = 4.0;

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
    /// The cost of each operation, before `cpu_scale`.
    #[serde(skip)]
    pub cpu_costs: CpuCosts,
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
            cpu_costs: CpuCosts::REFERENCE,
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
        let costs = &self.cpu_costs;
        let buffers_ns = work.hits * costs.hit_ns + work.reads * costs.read_ns + work.written * costs.write_ns;
        let wal_ns = work.wal_records * costs.wal_record_ns + work.wal_bytes * costs.wal_byte_ns;
        (buffers_ns + wal_ns + work.tuple_work_ns) * self.cpu_scale * 1e-9
    }

    /// Seconds that it waits for reads and flushes on an idle device, with so many reads under way at once.
    pub fn latency_s(&self, work: &Meter, reads_at_once: f64) -> f64 {
        let requests = work.read_requests * (1.0 - self.os_cache_share) / reads_at_once;
        (requests * self.read_latency_us + work.wal_flushes * self.flush_latency_us) * 1e-6
    }

    /// The requests that it makes of the device.
    pub fn requests(&self, work: &Meter) -> f64 {
        work.read_requests * (1.0 - self.os_cache_share) + work.dirtied / PAGES_PER_WRITE + work.wal_flushes
    }

    /// Seconds for which it keeps the device at its limits. Every dirtied page is written by someone.
    pub fn device_s(&self, work: &Meter) -> f64 {
        let missed = 1.0 - self.os_cache_share;
        let bytes = (work.reads * missed + work.dirtied) * f64::from(PAGE_BYTES) + work.wal_bytes;
        let at = |amount: f64, limit: f64| if limit > 0.0 { amount / limit } else { 0.0 };
        at(self.requests(work), self.iops).max(at(bytes, self.throughput_mb_s * 1e6))
    }
}
