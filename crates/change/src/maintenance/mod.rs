//! Maintenance as changes to a scenario.

mod partition;
mod schedule;
mod task;

pub use schedule::Schedule;
pub use task::{Maintenance, Task};
pub(crate) use task::{START, drop_index, hold, pick_live_rows};
