//! What one entry states.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::limit::Limit;

macro_rules! logged_vacuum {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// One completed vacuum. A figure that its entry does not state is `None`, and is left out of JSON.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub struct LoggedVacuum {
            /// `schema.name`.
            pub table: String,
            /// Run by autovacuum.
            pub automatic: bool,
            /// Said to be aggressive; no entry before 11 says so.
            pub aggressive: bool,
            /// Said to prevent wraparound; no entry before 12 says so.
            pub wraparound: bool,
            /// The failsafe ended index vacuuming and the cost delay.
            pub failsafe: bool,
            /// How long it took; 0 if the entry is cut short.
            #[serde(skip)]
            pub elapsed_s: f64,
            /// The same for JSON, where a time that is not stated is null.
            #[serde(rename = "elapsed_s")]
            pub(super) stated_elapsed_s: Option<f64>,
            /// The entry ends before its `system usage` line.
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            pub cut_short: bool,
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] pub $name: Option<$type>,)*
            /// The indexes that it scanned, from 14.
            pub indexes: Vec<LoggedIndex>,
            /// The major versions that write an entry like this one, if that can be told.
            #[serde(skip)]
            pub versions: Option<RangeInclusive<u8>>,
        }
    };
}

logged_vacuum! {
    /// The table's database; `VACUUM VERBOSE` names it from 15.
    database: String,
    /// When it ended, in seconds since 1970. A time without a year counts as one of 1970.
    ended_at: f64,
    /// Rounds of index vacuuming.
    index_scans: u64,
    /// Pages truncated away.
    pages_removed: u64,
    /// Pages of the heap afterwards.
    pages_remain: u64,
    /// Heap pages read by the first pass.
    pages_scanned: u64,
    /// Those of them read only in the hope of freezing them.
    pages_eagerly_scanned: u64,
    /// Pages on which tuples were frozen.
    pages_frozen: u64,
    /// Tuples whose storage it freed.
    tuples_removed: u64,
    /// Its estimate of the tuples left, those not removable included.
    tuples_remain: u64,
    /// Dead tuples that the horizon kept.
    tuples_not_removable: u64,
    /// Tuples frozen.
    tuples_frozen: u64,
    /// The horizon: `removable cutoff`, or `oldest xmin` up to 14.
    removable_cutoff: u64,
    /// XID age of the horizon when it ended.
    removable_cutoff_age: u64,
    /// Pages with dead item identifiers.
    lp_dead_pages: u64,
    /// Dead item identifiers.
    lp_dead_items: u64,
    /// Pages found in shared buffers.
    buffer_hits: u64,
    /// Pages read into them.
    buffer_reads: u64,
    /// Clean buffers that it dirtied.
    buffer_dirtied: u64,
    /// WAL records.
    wal_records: u64,
    /// Full-page images.
    wal_fpi: u64,
    /// Bytes of WAL.
    wal_bytes: u64,
    /// CPU time in PostgreSQL.
    cpu_user_s: f64,
    /// CPU time in the kernel.
    cpu_system_s: f64,
    /// Time in reads, with `track_io_timing`.
    io_read_s: f64,
    /// Time in writes, likewise.
    io_write_s: f64,
    /// Time asleep, with `track_cost_delay_timing`.
    delay_s: f64,
    /// What limited it, unless it was too short to tell.
    limited_by: Limit,
}

/// What a vacuum found in one index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct LoggedIndex {
    /// The index.
    pub name: String,
    /// Its size.
    pub pages: u64,
    /// Pages that this vacuum deleted.
    pub newly_deleted: u64,
    /// All its deleted pages.
    pub deleted: u64,
    /// Those of them that can be used again.
    pub reusable: u64,
}

impl LoggedVacuum {
    /// The dead tuples that it cleared, those that queries had already pruned included.
    pub fn cleared(&self) -> u64 {
        self.tuples_removed.max(self.lp_dead_items).unwrap_or(0)
    }

    /// CPU time of both kinds.
    pub fn cpu_s(&self) -> Option<f64> {
        Some(self.cpu_user_s? + self.cpu_system_s?)
    }

    /// Time in reads and writes.
    pub fn io_s(&self) -> Option<f64> {
        Some(self.io_read_s? + self.io_write_s?)
    }
}
