//! B-tree growth and vacuum, as vacsim models them.
//!
//! A leaf knows its keys and TIDs, which of them share a posting list, and which a scan has marked dead. A full leaf
//! first tries to make room, by simple deletion, bottom-up deletion and deduplication, and only then splits. Pages are
//! never merged: vacuum can take back only a leaf that is completely empty, and the file never shrinks.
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
mod tree;
mod unlink;
mod vacuum;

pub use entry::{Entry, NULL_KEY, Shape};
pub use insert::Insertion;
pub use tree::{BTree, IndexFiles};
pub use vacuum::{BulkDelete, DeadTids, IndexStats, Recycling};
