//! When checkpoints start, and how fast they write. Mirrors `CheckpointerMain` and `IsCheckpointOnSchedule`.
//!
//! Progress is a function of the time and the WAL position, so it is worked out on demand and needs no events.

use vacsim_pg::{Setting, Settings, SimTime};

use crate::pool::{PageRef, Pool};

const SEGMENT_BYTES: f64 = (16 << 20) as f64;

fn segment_of(wal_bytes: f64) -> i64 {
    (wal_bytes / SEGMENT_BYTES) as i64
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Checkpointer {
    timeout: SimTime,
    completion_target: f64,
    segments: f64,
    /// Counts the moves of the redo point. A page last logged in an earlier cycle needs an image.
    pub(crate) cycle: u32,
    pub(crate) started: SimTime,
    redo_bytes: f64,
    /// Pages yet to write, the next one last.
    to_write: Vec<PageRef>,
    total_pages: f64,
    written_pages: f64,
    pub(crate) timed: u64,
    pub(crate) requested: u64,
}

impl Checkpointer {
    pub(crate) fn configure(&mut self, settings: &Settings) {
        self.timeout = SimTime::from_secs_f64(settings.get(Setting::CheckpointTimeout));
        self.completion_target = settings.get(Setting::CheckpointCompletionTarget);
        self.segments =
            ((settings.get(Setting::MaxWalSize) / 16.0).trunc() / (1.0 + self.completion_target)).trunc().max(1.0);
        self.cycle = self.cycle.max(1);
    }

    pub(crate) fn distance_bytes(&self) -> f64 {
        self.segments * SEGMENT_BYTES
    }

    pub(crate) fn pace(&self, wal_bytes_s: f64) -> (f64, f64) {
        (self.timeout.as_secs_f64().min(self.distance_bytes() / wal_bytes_s), self.completion_target)
    }

    /// Writes and starts whatever is due. Some of the WAL has come as a steady flow, of so many bytes a second.
    pub(crate) fn advance(&mut self, pool: &mut Pool, now: SimTime, wal_bytes: f64, flow: f64) {
        loop {
            let elapsed = if now > self.started { now - self.started } else { SimTime::ZERO };
            let by_time = elapsed.as_secs_f64() / self.timeout.as_secs_f64();
            let by_wal = (wal_bytes - self.redo_bytes) / SEGMENT_BYTES / self.segments;
            self.write(pool, by_time.max(by_wal) / self.completion_target.max(f64::MIN_POSITIVE));
            if !self.to_write.is_empty() {
                return;
            }
            let segments = (segment_of(wal_bytes) - segment_of(self.redo_bytes)) as f64;
            // When the flow reached the segment that asks for a checkpoint.
            let asked_bytes = (segment_of(self.redo_bytes) as f64 + self.segments) * SEGMENT_BYTES;
            let asked_s = elapsed.as_secs_f64() - (wal_bytes - asked_bytes) / flow;
            if flow > 0.0 && segments >= self.segments && asked_s < self.timeout.as_secs_f64() {
                self.requested += 1;
                self.start(pool, self.started + SimTime::from_secs_f64(asked_s.max(0.0)), asked_bytes);
            } else if flow == 0.0 && segments >= self.segments {
                self.requested += (segments / self.segments) as u64;
                self.start(pool, now, wal_bytes);
            } else if by_time >= 1.0 {
                let idle = wal_bytes == self.redo_bytes;
                let periods = if idle { elapsed.as_nanos() / self.timeout.as_nanos() } else { 1 };
                self.started += SimTime::from_nanos(periods * self.timeout.as_nanos());
                if !idle {
                    self.timed += 1;
                    let flowed_bytes = flow * (now - self.started).as_secs_f64();
                    self.start(pool, self.started, (wal_bytes - flowed_bytes).max(self.redo_bytes));
                }
            } else {
                return;
            }
        }
    }

    /// A `CHECKPOINT` command, which does not nap.
    pub(crate) fn immediate(&mut self, pool: &mut Pool, now: SimTime, wal_bytes: f64) {
        self.write(pool, 1.0);
        self.start(pool, now, wal_bytes);
        self.write(pool, 1.0);
    }

    fn start(&mut self, pool: &mut Pool, at: SimTime, wal_bytes: f64) {
        self.cycle += 1;
        (self.started, self.redo_bytes) = (at.max(self.started), wal_bytes);
        self.to_write = pool.take_dirty();
        self.to_write.reverse();
        (self.total_pages, self.written_pages) = (self.to_write.iter().map(|page| page.weight).sum(), 0.0);
    }

    fn write(&mut self, pool: &mut Pool, share: f64) {
        while let Some(page) = self.to_write.pop_if(|_| share >= 1.0 || self.written_pages < share * self.total_pages) {
            self.written_pages += page.weight;
            let slot = pool.slot(page.key());
            if slot.awaits_checkpoint {
                slot.clean();
            }
        }
    }
}
