//! The levers of the number of workers and their memory.

use vacsim_pg::{DeadItems, Rules, Setting};

use super::server::Levers;
use crate::edits::Edits;

/// Bytes in a megabyte, as PostgreSQL counts them.
pub const MIB: f64 = 1_048_576.0;

impl Levers<'_> {
    /// Allows this many workers.
    pub fn workers(&self, count: usize) -> Edits {
        let mut edits = self.set(Setting::AutovacuumMaxWorkers, count as f64);
        if self.settings.get(Setting::AutovacuumWorkerSlots) < count as f64 {
            edits.extend(self.set(Setting::AutovacuumWorkerSlots, count as f64));
        }
        edits
    }

    /// Twice the workers, and at least PostgreSQL's default.
    pub fn doubled_workers(&self) -> usize {
        (self.settings.autovacuum_workers() * 2).clamp(3, 1024)
    }

    /// The most memory that this version can use for dead TIDs.
    fn usable_memory_bytes(&self) -> f64 {
        match Rules::of(self.scenario.postgres).dead_items {
            DeadItems::SortedArray => 1024.0 * MIB,
            _ => 65_536.0 * MIB,
        }
    }

    /// The memory that each worker has for them.
    pub fn worker_memory_bytes(&self) -> f64 {
        (self.settings.autovacuum_work_mem_bytes() as f64).min(self.usable_memory_bytes())
    }

    /// Gives each worker the memory for what took that many index passes, up to `most_bytes`.
    pub fn memory_for(&self, passes: u64, most_bytes: f64) -> Edits {
        let now = self.settings.autovacuum_work_mem_bytes() as f64;
        let wanted = 2f64.powf((now * passes as f64).log2().ceil()).max(MIB);
        let bytes = (wanted.min(most_bytes).min(self.usable_memory_bytes()) / MIB).floor() * MIB;
        if bytes > now { self.set(Setting::AutovacuumWorkMem, bytes / 1024.0) } else { Edits::new() }
    }
}
