//! Heap pages, HOT, pruning, freezing and the two maps, as vacsim models them.
//!
//! A page has shape but no content: line pointers, and for each tuple its length, its transactions and its place in a
//! HOT chain. An update leaves the old version behind. Pruning takes back its bytes once no snapshot can see it, but
//! if an index points at it the line pointer stays, as `LP_DEAD`, until vacuum has been through the indexes.
//!
//! ```text
//! after two HOT updates    index -> [1] v1 -> [2] v2 -> [3] v3
//! after pruning            index -> [1] redirect -----> [3] v3      [2] unused
//! after a delete, pruned   index -> [1] dead                        [2] [3] unused
//! ```

mod free_space;
mod heap;
mod load;
mod page;
mod prune;
mod read;
mod vacuum;
mod visibility;
mod write;

pub use free_space::FreeSpaceMap;
pub use heap::{Heap, HeapFiles};
pub use load::Loader;
pub use read::{Chain, Reader};
pub use vacsim_tidstore::Tid;
pub use vacuum::{Cutoffs, PageScan};
pub use visibility::{Visibility, VisibilityChange, VisibilityMap, covering_page};
pub use write::Writer;
