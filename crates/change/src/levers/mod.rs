//! The ways to make autovacuum do better, as edits to a scenario. Findings offer them, and tuning tries them.

mod edits;
mod server;
mod throttle;
mod triggers;
mod workers;

pub use edits::round_down;
pub use server::{Levers, Relation};
pub use workers::MIB;
