//! What a capture reads, and for how long.

use std::time::Duration;

/// What to capture.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The time from the first sample to the last.
    pub window: Duration,
    /// Goes on beyond the window, up to this time, while a job has been seen only once.
    pub longest: Duration,
    /// Every database that the role may connect to, and not only the one named.
    pub all_databases: bool,
    /// Also read about this many pages of each of the most written tables, at both ends of the window.
    pub sample_pages: Option<u32>,
    /// Also read what only a forecast needs: statements, visibility maps, and sizes during the window.
    pub workload: bool,
}

impl Options {
    /// One database, with no row read.
    pub fn new(window: Duration) -> Self {
        Self { window, longest: window, all_databases: false, sample_pages: None, workload: true }
    }
}
