//! A vacuum's way through some pages: what it reads, dirties and logs, and the time that this takes.

use vacsim_buffers::{CpuCosts, Meter, PAGES_PER_REQUEST};
use vacsim_pg::Rules;
use vacsim_pg::page::PAGE_BYTES;
use vacsim_vacuum::{Phase, Server, Throttle};

use crate::Buffers;
use crate::chance::{NOTHING, at_least_one, ratio};
use crate::last_change::{Changes, Hinting, Images, LastChange};
use crate::recency::{Ages, Recency};
use crate::step::log_images;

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

/// The pages of an extent that a pass changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pages {
    pub(crate) all: f64,
    pub(crate) changed: f64,
    /// Those that it changes because they were written. The others have been written by chance, or not at all.
    pub(crate) surely_written: f64,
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
    /// Seconds from the start of the last vacuum to that of this one.
    pub(crate) cycle_s: f64,
    /// The ANALYZE that has come since, if any.
    pub(crate) hinting: Option<Hinting>,
    /// The buffers of its ring that it has not used yet.
    pub(crate) ring_room: f64,
    /// What the passes so far have logged.
    pub(crate) images: Vec<Images>,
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

    /// The last changes to some pages that it meets after a wait.
    pub(crate) fn last_change(&self, changes: &Changes, pages: Pages, writes_per_s: f64, wait_s: f64) -> LastChange {
        let Changes { written, earlier } = *changes;
        let meanwhile = at_least_one(writes_per_s * wait_s);
        let of_any = ratio(written.pages, pages.all).min(1.0);
        let of_changed = ratio(pages.surely_written.min(written.pages), pages.changed).clamp(of_any, 1.0);
        let written_ages =
            if written.pages > NOTHING { written.after(wait_s, writes_per_s) } else { Ages::even(wait_s / 2.0) };
        LastChange {
            written: of_changed + (1.0 - of_changed) * meanwhile,
            written_ages: written_ages.at_most(self.longest_age_s(&written) + wait_s),
            earlier: ratio(earlier.pages, pages.all).min(1.0),
            earlier_ages: earlier.after(self.cycle_s, 0.0),
            changes_per_s: writes_per_s + self.cycle_s.recip(),
            hinting: None,
        }
    }

    /// No page was written before the last vacuum, unless an explicit checkpoint has made it seem so.
    fn longest_age_s(&self, written: &Recency) -> f64 {
        if written.seconds <= self.cycle_s * written.pages { self.cycle_s } else { f64::INFINITY }
    }

    /// Logs the images that some pages need that it has met in the last `length_s`, and returns the share of them that need one.
    pub(crate) fn log_pages(
        &mut self,
        phase: Phase,
        pages: f64,
        content_bytes: f64,
        last: LastChange,
        length_s: f64,
    ) -> f64 {
        let (unlogged, from_s) = (last.unlogged(self.buffers), (self.elapsed_s() - length_s).max(0.0));
        log_images(&mut self.meter, pages * unlogged, content_bytes);
        if pages > NOTHING && self.buffers.logs_images {
            self.images.push(Images { phase, pages, content_bytes, from_s, length_s, last, unlogged });
        }
        unlogged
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

    /// Leaves some of the pages that it has `missed` in its ring, if shared buffers have room for that too.
    pub(crate) fn keep(&mut self, missed: f64, used: &mut Recency) {
        let kept = if self.buffers.keeps_s.is_infinite() { missed.min(self.ring_room) } else { 0.0 };
        self.ring_room -= kept;
        used.pages += kept;
    }

    /// Changes pages of which some shares are resident and dirty. The ring writes those that it has read.
    pub(crate) fn change(&mut self, pages: f64, resident: f64, dirty: f64) {
        let written = pages * (1.0 - resident);
        self.meter.dirtied += pages * (1.0 - dirty);
        self.meter.written += written;
        self.meter.wal_flushes += written / self.workplace.server.vacuum_ring_pages().max(1.0);
    }
}
