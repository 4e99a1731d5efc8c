//! What a process has used, at real size.

use std::ops::{AddAssign, Mul};

macro_rules! meter {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// The buffer and WAL counters of a log entry, and the time that the work behind them took.
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct Meter {
            $($(#[$doc])* pub $field: f64,)*
        }

        impl AddAssign for Meter {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }

        impl Mul<f64> for Meter {
            type Output = Self;

            fn mul(self, factor: f64) -> Self {
                Self { $($field: self.$field * factor,)* }
            }
        }
    };
}

meter! {
    /// Lookups that found the page.
    hits,
    /// Lookups that had to read it.
    reads,
    /// Requests that those reads were combined into.
    read_requests,
    /// Clean buffers made dirty.
    dirtied,
    /// Dirty buffers that this process wrote to make room.
    written,
    /// WAL records.
    wal_records,
    /// Full-page images.
    wal_fpi,
    /// Their bytes.
    wal_fpi_bytes,
    /// Bytes of WAL.
    wal_bytes,
    /// WAL flushes that it waited for.
    wal_flushes,
    /// Nanoseconds of work on tuples and TIDs, on the reference machine.
    tuple_work_ns,
}

impl Meter {
    /// Hits and reads.
    pub fn accesses(&self) -> f64 {
        self.hits + self.reads
    }
}
