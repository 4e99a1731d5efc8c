//! One VACUUM or ANALYZE as a resumable state machine, and the cost delay, as vacsim models them.
//!
//! ```text
//! scan heap -> vacuum indexes -> vacuum heap -> clean up indexes -> truncate -> update the catalog
//!     ^                              |
//!     +---- the TID store was full --+
//! ```
//!
//! # One autovacuum
//!
//! A table has 10,000 pages and one index of 3,000, none of them in shared buffers. Rows were deleted from 2,000 pages
//! in one stretch, and the others are all-visible. With the default prices, a page costs 1 if it is found in a buffer,
//! 2 if it must be read, and 20 more when it is dirtied.
//!
//! | Phase | Work | Cost |
//! |---|---|--:|
//! | Scan the heap | Skips 8,000 pages. Reads and prunes 2,000, and remembers their dead line pointers | 44,000 |
//! | Vacuum the index | Reads all 3,000 pages, however few rows died, and removes entries from 600 | 18,000 |
//! | Vacuum the heap | Reads the 2,000 again, since they have left its ring of buffers, and frees the pointers | 44,000 |
//!
//! The worker sleeps 2 ms for every 200 of cost, so 106,000 take 1.06 s, where the work itself takes under a tenth of
//! that. The time thus follows from the pages dirtied, not from the rows: as many rows spread over all 10,000 pages would
//! cost nearly five times as much. If the dead pointers do not fit in `autovacuum_work_mem`, the scan stops whenever the
//! store is full, and the whole index is read once for each such round.
//!
//! # Steps
//!
//! Each call of `step` works on one simulated page at the time of its [`Backend`]'s clock, and then moves that clock on
//! by what the work took. Whatever else happens in the server takes place between two steps.

mod analyze;
mod backend;
mod dead_items;
mod finish;
mod first_pass;
mod indexes;
mod ledger;
mod plan;
mod replay;
mod report;
mod resume;
mod skipping;
mod state;
mod vacuum;

pub use analyze::Analyze;
pub use backend::{Backend, Conditions, Server, Throttle};
pub use dead_items::{LookupCosts, Rounds, Store};
pub use ledger::{Ledger, Phase};
pub use plan::{IndexCleanup, Request};
pub use replay::Replay;
pub use report::{Cause, IndexVacuum, PhaseTimes, TimeSplit, VacuumReport};
pub use resume::Position;
pub use state::{Context, Vacuum};

/// The rules and constants of a vacuum that hold whichever way its table is modelled.
pub mod rules {
    pub use crate::analyze::{analyze_catalog_hits, sample_rows};
    pub use crate::finish::{BUFFER_HEADER_NS, LOCK_HOLD_S, estimate_reltuples, is_worth_truncating, lock_wait_s};
    pub use crate::first_pass::catalog_hits;
    pub use crate::skipping::{EAGER_SCAN_REGION_SIZE, MAX_EAGER_FREEZE_SUCCESS_RATE, SKIP_PAGES_THRESHOLD};
    pub use crate::vacuum::has_few_dead_pages;
}
