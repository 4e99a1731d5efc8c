//! A table as the distribution of its pages.
//!
//! The pages of a large table are many and alike, so this model follows how many of them are in which state, and no
//! single one. Its cost is that of a table's vacuums, whatever its rows and its traffic. It draws no random number.
//!
//! docs/architecture.md works one table through.
//!
//! # Its parts
//!
//! | Module | Knows |
//! |---|---|
//! | `population` | Which ids are live, and how often each statement meets them in a step |
//! | `heap` | Segments of pages: their rows, room, dead tuples, visibility and XIDs |
//! | `index` | Stretches of leaves: their entries, splits and deletions |
//! | `recency`, `pool` | Which pages are in shared buffers |
//! | `last_change` | Which of them are dirty, and which need an image in WAL |
//! | `vacuum` | The work of one vacuum, as a ledger that the scheduler turns into time |
//! | `timeline` | How far ahead the state has been worked out |
//! | `repeats`, `episodes` | Which cycles, and which stretches of disturbed ones, need not be worked out again |

mod amounts;
mod chance;
mod design;
mod effect;
mod episodes;
mod extents;
mod heap;
mod index;
mod last_change;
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
