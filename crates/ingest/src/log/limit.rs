//! What can limit a vacuum.

use serde::Serialize;

/// What kept a vacuum from doing more, or from doing it faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// It had to leave more dead tuples than it cleared, and they were dead before it began.
    Horizon,
    /// The dead TIDs did not fit, so it went through the indexes several times.
    Memory,
    /// It mostly slept in the cost delay.
    Throttle,
    /// It mostly waited for reads and writes.
    Io,
    /// It waited for longer than its cost explains, and the entry has no timings that say for what. A cost limit shared
    /// with other workers looks like this, and so does a slow disk.
    ThrottleOrIo,
    /// It mostly computed.
    Cpu,
}

impl Limit {
    /// Its name in text.
    pub fn name(self) -> &'static str {
        match self {
            Self::Horizon => "horizon",
            Self::Memory => "memory",
            Self::Throttle => "throttle",
            Self::Io => "I/O",
            Self::ThrottleOrIo => "throttle or I/O",
            Self::Cpu => "CPU",
        }
    }
}
