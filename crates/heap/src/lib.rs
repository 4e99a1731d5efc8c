//! Heap pages, HOT, pruning, freezing and the two maps, as vacsim models them.
//!
//! A page has shape but no content: line pointers, and for each tuple its length, its transactions and its place in a
//! HOT chain. An update leaves the old version behind. Pruning takes back its bytes once no snapshot can see it, but
//! if an index points at it the line pointer stays, as `LP_DEAD`, until vacuum has been through the indexes.
//!
//! # The life of one row
//!
//! ```text
//! 1. INSERT                   index -> [1] v1
//! 2. UPDATE, twice            index -> [1] v1 -> [2] v2 -> [3] v3
//! 3. a reader prunes          index -> [1] redirect -----> [3] v3      [2] unused
//! 4. DELETE, and a pruning    index -> [1] dead                        [2] [3] unused
//! 5. VACUUM                                                            [1] [2] [3] unused
//! ```
//!
//! The updates of step 2 are HOT (heap-only): they change no indexed column, and the page has room. So the index gets
//! no new entry, and a reader follows the chain from pointer 1. Had the page been full, v2 would have gone to another
//! page, with an entry in every index. A lower fillfactor keeps room for this.
//!
//! Step 3 needs no vacuum. Any statement that reads the page prunes it, once less than a tenth of it is free (or less
//! than the fillfactor's reserve) and the horizon has passed the update. While an old snapshot holds the horizon, v1 and
//! v2 stay, the page fills up, and updates stop being HOT.
//!
//! After step 4 the row's bytes are free, but `n_dead_tup` still counts pointer 1. Only vacuum can free that, since it
//! must first remove the index entry. Vacuum then marks the page all-visible, so that the next one can skip it, and
//! all-frozen if no tuple on it has an XID left.
//!
//! `src/snapshots` shows each of these steps on a simulated page.

mod free_space;
mod heap;
mod load;
mod page;
mod prune;
mod read;
#[cfg(test)]
mod transcripts;
mod vacuum;
mod visibility;
mod write;

pub use free_space::{BYTES_PER_CATEGORY, FreeSpaceMap};
pub use heap::{Heap, HeapFiles};
pub use load::Loader;
pub use read::{Chain, Reader};
pub use vacsim_tidstore::Tid;
pub use vacuum::{Cutoffs, PageScan};
pub use visibility::{Visibility, VisibilityChange, VisibilityMap, covering_page};
pub use write::Writer;

/// Bytes of the WAL records that are the same in every version.
pub mod wal {
    pub use crate::vacuum::{FREEZE_PLAN_BYTES, FREEZE_RECORD_BYTES, VISIBLE_RECORD_BYTES};
    pub use crate::write::{DELETE_RECORD_BYTES, INSERT_RECORD_BYTES, UNLOGGED_HEADER_BYTES, UPDATE_RECORD_BYTES};
}
