//! A vacuum's way through some pages: what it reads, dirties and logs, and the time that this takes.

use vacsim_buffers::{CpuCosts, Meter, PAGES_PER_REQUEST};
use vacsim_pg::Rules;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_vacuum::{Server, Throttle};

use crate::Buffers;
use crate::recency::{Hinting, Moment};

/// What a vacuum or an ANALYZE works under.
#[derive(Clone, Copy, Debug)]
pub struct Workplace<'a> {
    /// The server.
    pub server: &'a Server,
    /// Its cost delay, as it begins.
    pub throttle: Throttle,
    /// The share of the time during which a statement has the table locked.
    pub table_busy: f64,
    /// Parallel workers that it could start.
    pub free_workers: u32,
}

/// One pass under way.
pub(crate) struct Scan<'a> {
    pub(crate) workplace: Workplace<'a>,
    pub(crate) buffers: &'a Buffers,
    pub(crate) meter: Meter,
    /// Its delay points.
    pub(crate) points: f64,
    /// Seconds from the start of the vacuum to that of the pass.
    pub(crate) began_s: f64,
    /// Seconds from the end of the last vacuum to the start of this one.
    pub(crate) since_vacuum_s: f64,
    pub(crate) start: Start,
    /// Pages may still be dirty from that.
    pub(crate) follows_vacuum: bool,
}

/// What has gone before a vacuum.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Start {
    /// None if it stands for vacuums at any time between two checkpoints.
    pub(crate) since_checkpoint_s: Option<f64>,
    pub(crate) hinting: Option<Hinting>,
}

impl<'a> Scan<'a> {
    pub(crate) fn rules(&self) -> &'a Rules {
        &self.workplace.server.rules
    }

    pub(crate) fn costs(&self) -> &'a CpuCosts {
        &self.workplace.server.storage.machine().cpu_costs
    }

    /// Seconds since the start of the vacuum.
    pub(crate) fn elapsed_s(&self) -> f64 {
        self.began_s + self.workplace.throttle.seconds(&self.meter, self.workplace.server)
    }

    /// The seconds that it will take for so many pages, if it reads and dirties some shares of them.
    pub(crate) fn seconds_for(&self, pages: f64, read: f64, dirtied: f64) -> f64 {
        let (read, dirtied) = (read.clamp(0.0, 1.0), dirtied.clamp(0.0, 1.0));
        let work =
            Meter { hits: pages * (1.0 - read), reads: pages * read, dirtied: pages * dirtied, ..Meter::default() };
        self.workplace.throttle.seconds(&work, self.workplace.server)
    }

    /// The checkpoints that begin while it changes so many pages, if it reads, dirties and logs half of them.
    pub(crate) fn checkpoints_while_changing(&self, pages: f64) -> f64 {
        let by_wal = pages / 2.0 * f64::from(PAGE_BYTES) / self.workplace.server.storage.checkpoint_distance_bytes();
        by_wal.max(self.seconds_for(pages, 0.5, 0.5) / self.buffers.checkpoint_s)
    }

    /// The next so many seconds.
    pub(crate) fn moment(&self, seconds: f64) -> Moment {
        let window = |since_s: f64| (since_s + self.elapsed_s(), since_s + self.elapsed_s() + seconds.max(1e-3));
        Moment { since_checkpoint_s: self.start.since_checkpoint_s.map(window), hinting: None }
    }

    /// The same for pages of the heap that it has not met yet.
    pub(crate) fn first_moment(&self, seconds: f64) -> Moment {
        let hinting = self
            .start
            .hinting
            .map(|hinting| Hinting { ago_s: hinting.ago_s + self.elapsed_s() + seconds / 2.0, ..hinting });
        Moment { hinting, ..self.moment(seconds) }
    }

    /// Ends the pass, returns its work and its delay points, and starts on the next.
    pub(crate) fn finish(&mut self) -> (Meter, f64) {
        self.began_s = self.elapsed_s();
        (std::mem::take(&mut self.meter), std::mem::take(&mut self.points))
    }

    /// Reads pages of which a share is in shared buffers, and of which `density` are next to each other.
    pub(crate) fn read(&mut self, pages: f64, resident: f64, density: f64) {
        let missed = pages * (1.0 - resident);
        let follows = density * (1.0 - resident);
        self.meter.hits += pages - missed;
        self.meter.reads += missed;
        self.meter.read_requests += missed * (1.0 - follows + follows / PAGES_PER_REQUEST);
        self.points += pages;
    }

    /// Changes pages of which some shares are resident and dirty. The ring writes those that it has read.
    pub(crate) fn change(&mut self, pages: f64, resident: f64, dirty: f64) {
        let written = pages * (1.0 - resident);
        self.meter.dirtied += pages * (1.0 - dirty);
        self.meter.written += written;
        self.meter.wal_flushes += written / self.workplace.server.vacuum_ring_pages().max(1.0);
    }
}
