//! What all processes share: the pool, the WAL position, the checkpointer and the background writer.

use vacsim_pg::page::BlockNumber;
use vacsim_pg::{Setting, Settings, SimTime};

use crate::MachineProfile;
use crate::checkpoint::Checkpointer;
use crate::pool::{FileId, PageRef, Pool};

/// Buffers that the catalogs take, since every new connection and worker reads them.
const CATALOG_BUFFERS: f64 = 270.0;
/// The checkpointer's nap.
const NAP: SimTime = SimTime::from_millis(100);
/// WAL after which it checks again without a nap having passed.
const WAL_STEP_BYTES: f64 = (2 << 20) as f64;

/// The storage of one server.
#[derive(Clone, Debug)]
pub struct Storage {
    pub(crate) pool: Pool,
    pub(crate) checkpointer: Checkpointer,
    pub(crate) wal_bytes: f64,
    pub(crate) full_page_writes: bool,
    shared_buffers: f64,
    hints_logged: bool,
    machine: MachineProfile,
    /// Writes that the background writer could still take over, and how many it manages a second.
    pub(crate) bgwriter_pages: f64,
    bgwriter_rate: f64,
    wal_rate: f64,
    now: SimTime,
    next_check: (SimTime, f64),
}

impl Storage {
    /// Empty buffers, just after a checkpoint.
    pub fn new(settings: &Settings, machine: MachineProfile) -> Self {
        let shared_buffers = settings.get(Setting::SharedBuffers);
        let mut storage = Self {
            pool: Pool::new((shared_buffers - CATALOG_BUFFERS).max(shared_buffers / 2.0)),
            shared_buffers,
            checkpointer: Checkpointer::default(),
            wal_bytes: 0.0,
            full_page_writes: true,
            hints_logged: settings.is_on(Setting::DataChecksums) || settings.is_on(Setting::WalLogHints),
            machine,
            bgwriter_pages: 0.0,
            bgwriter_rate: 0.0,
            wal_rate: 0.0,
            now: SimTime::ZERO,
            next_check: (SimTime::ZERO, 0.0),
        };
        storage.reload(settings);
        storage
    }

    /// Takes over the settings that need no restart.
    pub fn reload(&mut self, settings: &Settings) {
        self.checkpointer.configure(settings);
        self.full_page_writes = settings.is_on(Setting::FullPageWrites);
        self.bgwriter_rate = settings.get(Setting::BgwriterLruMaxpages) * 1000.0 / settings.get(Setting::BgwriterDelay);
    }

    /// The hardware.
    pub fn machine(&self) -> &MachineProfile {
        &self.machine
    }

    /// `shared_buffers`, in pages.
    pub fn shared_buffers(&self) -> f64 {
        self.shared_buffers
    }

    /// Whether checksums or `wal_log_hints` make hint bits log an image.
    pub fn hints_logged(&self) -> bool {
        self.hints_logged
    }

    /// Checkpoints started by time, and by WAL.
    pub fn checkpoints(&self) -> (u64, u64) {
        (self.checkpointer.timed, self.checkpointer.requested)
    }

    /// A new, empty file.
    pub fn create_file(&mut self) -> FileId {
        self.pool.create_file()
    }

    /// Drops the buffers of a file from a block on, unwritten.
    pub fn truncate(&mut self, file: FileId, from: BlockNumber) {
        self.pool.truncate(file, from);
    }

    /// Lets the background processes work until `now`.
    #[inline]
    pub fn advance(&mut self, now: SimTime) {
        if now >= self.next_check.0 || self.wal_bytes >= self.next_check.1 {
            self.run_background(now.max(self.now));
        }
    }

    fn run_background(&mut self, now: SimTime) {
        let seconds = (now - self.now).as_secs_f64();
        self.now = now;
        self.wal_bytes += self.wal_rate * seconds;
        self.bgwriter_pages =
            (self.bgwriter_pages + self.bgwriter_rate * seconds).min(self.bgwriter_rate * seconds.max(1.0));
        self.checkpointer.advance(&mut self.pool, now, self.wal_bytes, self.wal_rate);
        self.next_check = (now + NAP, self.wal_bytes + WAL_STEP_BYTES);
    }

    /// Changes the bytes of WAL a second that come from traffic that is not simulated page by page.
    pub fn add_wal_rate(&mut self, change: f64) {
        self.wal_rate = (self.wal_rate + change).max(0.0);
    }

    /// Counts WAL that was not written page by page.
    pub fn add_wal(&mut self, bytes: f64) {
        self.wal_bytes += bytes;
    }

    /// The seconds from one checkpoint to the next at the present rate of WAL, and the share of them that it writes for.
    pub fn checkpoint_pace(&self) -> (f64, f64) {
        self.checkpointer.pace(self.wal_rate)
    }

    /// The WAL after which a checkpoint is requested.
    pub fn checkpoint_distance_bytes(&self) -> f64 {
        self.checkpointer.distance_bytes()
    }

    /// When the latest checkpoint began.
    pub fn last_checkpoint(&self) -> SimTime {
        self.checkpointer.started
    }

    /// The buffers that tables and indexes can have.
    pub fn capacity_pages(&self) -> f64 {
        self.pool.capacity
    }

    /// An immediate checkpoint.
    pub fn checkpoint(&mut self, now: SimTime) {
        self.checkpointer.immediate(&mut self.pool, now, self.wal_bytes);
    }

    /// A checkpoint, and empty buffers.
    pub fn restart(&mut self, now: SimTime) {
        self.checkpoint(now);
        self.pool.evict_all();
    }

    /// Makes a page resident if that displaces nothing, as on a server that has been up.
    pub fn warm(&mut self, page: PageRef) {
        if self.pool.has_room(page.weight) && !self.pool.slot(page.key()).is_resident() {
            self.pool.load(page, page.weight);
        }
    }
}
