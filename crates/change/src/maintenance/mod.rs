//! Maintenance as changes to a scenario.

mod partition;
mod schedule;
mod task;

pub use schedule::Schedule;
pub use task::{Maintenance, Task};
