//! B-tree growth and vacuum, as vacsim models them.
//!
//! A leaf knows its keys and TIDs, which of them share a posting list, and which a scan has marked dead. A full leaf
//! first tries to make room, by simple deletion, bottom-up deletion and deduplication, and only then splits. Pages are
//! never merged: vacuum can take back only a leaf that is completely empty, and the file never shrinks.
//!
//! # The key of a queue
//!
//! Jobs are inserted with rising ids and deleted oldest first. A leaf holds 407 entries of a `bigint` key.
//!
//! ```text
//! 1. ids 1 to 1,200 arrive      [1..366] [367..732] [733..1098] [1099..1200]
//! 2. 1 to 800 are deleted       the same: DELETE does not touch an index
//! 3. VACUUM                     (deleted) (deleted) [801..1098] [1099..1200]
//! 4. a later VACUUM             (free)    (free)    [801..1098] [1099..1200]
//! 5. ids up to 1,900 arrive     the next two splits take the free pages, and the file does not grow
//! ```
//!
//! In step 1 the rightmost leaf splits at its fillfactor of 90%, since no key will land on the left again. Any other
//! leaf splits in half, so an index of random keys is about 70% full.
//!
//! In step 3 vacuum reads the whole index, removes the dead entries, and unlinks the two empty leaves. Had one job stayed
//! on each of them, both would stay too. A scan that began earlier may still be on its way to an unlinked page, so the
//! page is stamped with the next XID, and is free only once the horizon has passed that (step 4). Behind a held horizon
//! the index therefore keeps growing.
//!
//! `src/snapshots` shows this case, the splits, deduplication and bottom-up deletion on simulated pages.
//!
//! # Simplifications
//!
//! Keys are 64-bit numbers that sort as the real keys would, and all entries of an index have one size. Descents count
//! inner pages as hits, since they are a third of a percent of an index and always in use.

mod build;
mod deletion;
mod entry;
mod insert;
mod node;
mod prefetch;
mod scan;
mod split;
#[cfg(test)]
mod transcripts;
mod tree;
mod unlink;
mod vacuum;

pub use build::Used;
pub use entry::{Entry, NULL_KEY, Shape};
pub use insert::Insertion;
pub use tree::{BTree, IndexFiles};
pub use vacuum::{BulkDelete, DeadTids, IndexStats, Recycling};

/// Sizes on a leaf and in WAL.
pub mod sizes {
    pub use crate::entry::{TID_BYTES, USABLE_BYTES};
    pub use crate::insert::{INSERT_RECORD_BYTES, POSTING_BYTES};
    pub use crate::split::SINGLE_VALUE_SHARE;
    pub use crate::unlink::HALF_DEAD_RECORD_BYTES;
    pub use crate::vacuum::VACUUM_RECORD_BYTES;
}
