//! One VACUUM or ANALYZE as a resumable state machine, and the cost delay, as vacsim models them.
//!
//! ```text
//! scan heap -> vacuum indexes -> vacuum heap -> clean up indexes -> truncate -> update the catalog
//!     ^                              |
//!     +---- the TID store was full --+
//! ```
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
mod report;
mod skipping;
mod vacuum;

pub use analyze::Analyze;
pub use backend::{Backend, Conditions, Server, Throttle};
pub use ledger::{Ledger, Replay};
pub use plan::{IndexCleanup, Request};
pub use report::{Cause, IndexVacuum, PhaseTimes, TimeSplit, VacuumReport};
pub use vacuum::{Context, Vacuum};
