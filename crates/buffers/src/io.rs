//! One process's use of buffers and WAL. Mirrors `ReadBuffer`, `MarkBufferDirty`, `MarkBufferDirtyHint`, `XLogInsert`
//! and the rings of `freelist.c`.

use vacsim_pg::page::PAGE_BYTES;

use crate::pool::{Charge, PageKey, PageRef};
use crate::{CpuCosts, Meter, Storage};

/// Bytes that an image adds to a record beyond the page's content.
pub const IMAGE_HEADER_BYTES: u32 = 5;
/// Bytes of an `FPI_FOR_HINT` record without its image.
const HINT_RECORD_BYTES: u32 = 44;
/// Adjacent pages that one request brings in, by a read stream or the operating system's read-ahead.
pub const PAGES_PER_REQUEST: f64 = 16.0;

/// A backend or a worker, as the buffer manager sees it.
#[derive(Clone, Debug, Default)]
pub struct Process {
    /// What it has used since the meter was last taken.
    pub meter: Meter,
    /// It is working on an unlogged table, and so writes no WAL.
    pub is_unlogged: bool,
    ring: Option<Ring>,
    /// It runs a workload, whose simulated statements each stand for many.
    samples: bool,
    last_read: Option<PageKey>,
}

#[derive(Clone, Debug)]
struct Ring {
    buffers: f64,
    /// A bulk read leaves a page in the pool if writing it would need a WAL flush.
    rejects_unflushed: bool,
    /// Oldest first, each with the buffers that it takes up.
    pages: std::collections::VecDeque<(PageKey, f64)>,
    used: f64,
}

impl Process {
    /// A backend that runs workloads.
    pub fn workload() -> Self {
        Self { samples: true, ..Self::default() }
    }

    /// A vacuum or ANALYZE with a ring of so many buffers; 0 means none.
    pub fn with_vacuum_ring(buffers: f64) -> Self {
        Self::with_ring(buffers, false)
    }

    /// A sequential scan with a ring of so many buffers; 0 means none.
    pub fn with_read_ring(buffers: f64) -> Self {
        Self::with_ring(buffers, true)
    }

    fn with_ring(buffers: f64, rejects_unflushed: bool) -> Self {
        let ring = (buffers >= 1.0).then(|| Ring { buffers, rejects_unflushed, pages: Default::default(), used: 0.0 });
        Self { ring, ..Self::default() }
    }

    /// Gives the ring up.
    pub fn drop_ring(&mut self) {
        self.ring = None;
    }

    /// Takes the meter, and starts it again.
    pub fn take_meter(&mut self) -> Meter {
        std::mem::take(&mut self.meter)
    }

    /// Its handle on the storage.
    pub fn io<'a>(&'a mut self, storage: &'a mut Storage) -> Io<'a> {
        Io { storage, process: self }
    }
}

/// A process's handle on the storage.
#[derive(Debug)]
pub struct Io<'a> {
    /// The storage.
    pub storage: &'a mut Storage,
    /// The process that pays.
    pub process: &'a mut Process,
}

impl Io<'_> {
    /// Looks a page up, outside any ring.
    #[inline]
    pub fn read(&mut self, page: PageRef) {
        let slot = self.storage.pool.slot(page.key());
        if slot.is_resident() {
            slot.use_again();
            self.process.meter.hits += page.weight;
        } else if self.is_repeat(page, Charge::Read) {
            self.process.meter.hits += page.weight;
        } else {
            self.count_read(page);
            self.load(page, page.weight);
        }
    }

    /// Looks a page up through the ring, if the process has one. Only a miss enters the ring.
    pub fn read_in_ring(&mut self, page: PageRef) {
        let Some(ring) = &mut self.process.ring else { return self.read(page) };
        let pool = &mut self.storage.pool;
        let slot = pool.slot(page.key());
        if slot.is_resident() {
            slot.usage = slot.usage.max(1);
            self.process.meter.hits += page.weight;
            return;
        }
        let mut buffers = page.weight.min(ring.buffers);
        while let Some((key, held)) = ring.pages.front().copied().filter(|_| ring.used + buffers > ring.buffers) {
            ring.pages.pop_front();
            ring.used -= held;
            let victim = *pool.slot(key);
            if victim.usage <= 1 && !(ring.rejects_unflushed && victim.has_wal) {
                let written = pool.evict(key);
                self.process.meter.written += written;
                // One flush covers a lap of the ring.
                self.process.meter.wal_flushes += if victim.has_wal { written / ring.buffers } else { 0.0 };
            }
        }
        ring.pages.push_back((page.key(), buffers));
        ring.used += buffers;
        if ring.rejects_unflushed {
            // It may well stay, and then takes up its whole weight.
            buffers = page.weight;
        }
        self.count_read(page);
        self.load(page, buffers);
    }

    /// Charges a look at a few of the real pages behind a simulated one, which leaves its state as it is.
    pub fn glance(&mut self, page: PageRef, sets_hints: bool) {
        let slot = *self.storage.pool.slot(page.key());
        let meter = &mut self.process.meter;
        if slot.is_resident() {
            meter.hits += page.weight;
        } else {
            meter.reads += page.weight;
            meter.read_requests += page.weight;
        }
        if sets_hints && !slot.dirty {
            meter.dirtied += page.weight;
        }
    }

    /// Counts lookups of pages that are always resident.
    #[inline]
    pub fn hits(&mut self, count: f64) {
        self.process.meter.hits += count;
    }

    /// What each operation costs in CPU time.
    #[inline]
    pub fn costs(&self) -> &CpuCosts {
        &self.storage.machine().cpu_costs
    }

    /// Counts computing, in nanoseconds of the reference machine.
    #[inline]
    pub fn work(&mut self, nanoseconds: f64) {
        self.process.meter.tuple_work_ns += nanoseconds;
    }

    /// Adds a page to a file, or takes over an unused one, without reading it.
    pub fn extend(&mut self, page: PageRef) {
        if !self.storage.pool.slot(page.key()).is_resident() {
            self.load(page, page.weight);
        }
        self.is_repeat(page, Charge::Read);
        self.is_repeat(page, Charge::Image);
        self.rebuild(page);
    }

    /// Dirties a page without logging it; true if it was clean.
    #[inline]
    pub fn dirty(&mut self, page: PageRef) -> bool {
        let slot = self.storage.pool.slot(page.key());
        if slot.dirty {
            return false;
        }
        if !slot.is_resident() {
            if self.process.samples && page.weight > 1.0 {
                return false;
            }
            self.load(page, page.weight);
        }
        self.storage.pool.mark_dirty(page.key());
        self.process.meter.dirtied += page.weight;
        true
    }

    /// Sets hint bits on a page with `content_bytes` in use; true if that logged an image.
    #[inline]
    pub fn hint(&mut self, page: PageRef, content_bytes: u32) -> bool {
        let logs = self.dirty(page) && self.storage.hints_logged() && self.needs_image(page);
        if logs {
            self.record(page.weight, HINT_RECORD_BYTES);
            self.change(page, 0, content_bytes);
        }
        logs
    }

    /// Whether the next record for this page would carry its image.
    #[inline]
    pub fn needs_image(&mut self, page: PageRef) -> bool {
        !self.process.is_unlogged
            && self.storage.full_page_writes
            && self.storage.pool.slot(page.key()).logged_in < self.storage.checkpointer.cycle
    }

    /// Logs `weight` records of a fixed size. Their pages follow, by [`Self::change`] or [`Self::rebuild`].
    #[inline]
    pub fn record(&mut self, weight: f64, bytes: u32) {
        if !self.process.is_unlogged {
            self.process.meter.wal_records += weight;
            self.add_wal(weight * f64::from(bytes));
        }
    }

    /// Dirties a page and logs `payload_bytes` for it, or else its image of `content_bytes`; true for an image.
    #[inline]
    pub fn change(&mut self, page: PageRef, payload_bytes: u32, content_bytes: u32) -> bool {
        let (slot, is_unlogged) = (self.storage.pool.slot(page.key()), self.process.is_unlogged);
        // The usual case: it has been changed already, since the checkpoint began.
        if slot.has_wal && slot.logged_in == self.storage.checkpointer.cycle && !is_unlogged {
            self.add_wal(page.weight * f64::from(payload_bytes));
            return false;
        }
        self.change_first(page, payload_bytes, content_bytes)
    }

    fn change_first(&mut self, page: PageRef, payload_bytes: u32, content_bytes: u32) -> bool {
        if self.process.is_unlogged {
            self.dirty(page);
            return false;
        }
        let image = self.needs_image(page) && !self.is_repeat(page, Charge::Image);
        if image {
            self.image(page.weight, content_bytes);
        } else {
            self.add_wal(page.weight * f64::from(payload_bytes));
        }
        self.rebuild(page);
        image
    }

    /// Logs `weight` images, needed or not.
    pub fn image(&mut self, weight: f64, content_bytes: u32) {
        if self.process.is_unlogged {
            return;
        }
        let bytes = weight * f64::from(IMAGE_HEADER_BYTES + content_bytes.min(PAGE_BYTES));
        self.process.meter.wal_fpi += weight;
        self.process.meter.wal_fpi_bytes += bytes;
        self.add_wal(bytes);
    }

    /// Dirties a page that replay builds from the record alone, so that it needs no image.
    #[inline]
    pub fn rebuild(&mut self, page: PageRef) {
        self.dirty(page);
        let cycle = self.storage.checkpointer.cycle;
        let slot = self.storage.pool.slot(page.key());
        (slot.logged_in, slot.has_wal) = (cycle, slot.dirty && !self.process.is_unlogged);
    }

    #[inline]
    fn add_wal(&mut self, bytes: f64) {
        self.process.meter.wal_bytes += bytes;
        self.storage.wal_bytes += bytes;
    }

    fn is_repeat(&mut self, page: PageRef, charge: Charge) -> bool {
        self.process.samples && page.weight > 1.0 && self.storage.pool.just_paid(page.key(), charge)
    }

    fn count_read(&mut self, page: PageRef) {
        let follows = self.process.last_read == Some((page.file, page.block.wrapping_sub(1)));
        self.process.last_read = Some(page.key());
        self.process.meter.reads += page.weight;
        self.process.meter.read_requests += if follows { page.weight / PAGES_PER_REQUEST } else { page.weight };
    }

    fn load(&mut self, page: PageRef, buffers: f64) {
        let written = self.storage.pool.load(page, buffers);
        let by_bgwriter = written.min(self.storage.bgwriter_pages);
        self.storage.bgwriter_pages -= by_bgwriter;
        self.process.meter.written += written - by_bgwriter;
    }
}

#[cfg(test)]
mod tests {
    use vacsim_pg::{Major, Settings, SimTime};

    use super::*;
    use crate::MachineProfile;

    fn storage() -> (Storage, impl Fn(u32) -> PageRef) {
        let mut storage = Storage::new(&Settings::new(Major::default()), MachineProfile::named("cached").unwrap());
        let file = storage.create_file();
        (storage, move |block| PageRef { file, block, weight: 1.0 })
    }

    #[test]
    fn a_ring_writes_what_it_dirtied_and_keeps_only_its_last_pages() {
        let ((mut storage, page), mut process) = (storage(), Process::with_vacuum_ring(32.0));
        let mut io = process.io(&mut storage);
        for block in (0..100).chain([99, 0]) {
            io.read_in_ring(page(block));
            io.dirty(page(block));
        }
        let Meter { hits, reads, dirtied, written, .. } = process.meter;
        assert_eq!([hits, reads, dirtied, written], [1.0, 101.0, 101.0, 69.0]);
    }

    #[test]
    fn a_page_logs_one_image_in_each_checkpoint_cycle() {
        let ((mut storage, page), mut process) = (storage(), Process::default());
        let mut change = |storage: &mut Storage| process.io(storage).change(page(0), 10, 4000);
        assert!(change(&mut storage));
        assert!(!change(&mut storage));
        storage.advance(SimTime::from_secs(301));
        assert!(change(&mut storage));
    }

    #[test]
    fn the_clock_sweep_spares_pages_in_use() {
        let ((mut storage, page), mut process) = (storage(), Process::default());
        let mut io = process.io(&mut storage);
        for block in 1..=50_000 {
            io.read(page(block));
            io.read(page(0));
        }
        assert_eq!(process.meter.reads, 50_001.0);
    }
}
