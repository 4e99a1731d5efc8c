//! The machine profile: the only fitted numbers in the simulator.

use serde::Serialize;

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
    /// How much longer than asked each cost delay lasts, in microseconds.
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
            sleep_overshoot_us: 100.0,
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
}
