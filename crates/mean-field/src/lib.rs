//! A table as the distribution of its pages.
//!
//! The pages of a large table are many and alike, so this model follows how many of them are in which state, and no
//! single one. Its cost is that of a table's vacuums, whatever its rows and its traffic. It draws no random number.
//!
//! # A worked table
//!
//! A million rows lie 50 to a page at fillfactor 100, and 100 of them are updated a second, anywhere, in a column that
//! has no index. The heap is one segment of 20,000 full pages, each of which is written every 200 seconds.
//!
//! | After | Pages not yet written | Rows that have left | Dead tuples |
//! |---|--:|--:|--:|
//! | 100 s | 61% | 7,900 | 9,700 |
//! | 200 s | 37% | 12,600 | 17,900 |
//! | an hour | none | 20,400 | 40,800 |
//!
//! The first update of a page finds no room, so its row leaves for a new page at the end, and a dead line pointer stays.
//! The next prunes the page and is HOT, and so is every later one. In the end each page has one dead pointer and one
//! version that waits to be pruned. That is far from the threshold of 200,050, so no vacuum comes.
//!
//! # Its parts
//!
//! | Module | Knows |
//! |---|---|
//! | `population` | Which ids are live, and how often each statement meets them in a step |
//! | `heap` | Segments of pages: their rows, room, dead tuples, visibility and XIDs |
//! | `index` | Stretches of leaves: their entries, splits and deletions |
//! | `recency`, `pool` | Which pages are in shared buffers, dirty, or logged since the checkpoint |
//! | `vacuum` | The work of one vacuum, as a ledger that the scheduler turns into time |
//! | `timeline`, `repeats` | How far ahead the state has been worked out, and which cycles need not be again |

mod amounts;
mod chance;
mod design;
mod effect;
mod extents;
mod heap;
mod index;
mod maintenance;
mod model;
mod pool;
mod population;
mod reading;
mod recency;
mod repeats;
mod rows;
mod scan;
mod state;
mod statistics;
mod step;
mod timeline;
mod traffic;
mod vacuum;

pub use design::{Batches, Description};
pub use model::{Bulk, MeanField};
pub use pool::PageDemand;
pub use reading::{Reading, Totals};
pub use recency::Buffers;
pub use scan::Workplace;
pub use state::Rewrite;
pub use traffic::{Action, BriefHolds, Choice, Statement, Surroundings};

/// An XID as the model counts them: from the first of a simulation.
pub fn xid_number(xid: vacsim_pg::Xid) -> f64 {
    xid.0 as f64 - vacsim_pg::Xid::FIRST.0 as f64
}
