//! The ways to make autovacuum do better, as edits to a scenario. Findings offer them, and tuning tries them.
//!
//! Each gives no edit when its lever is at its end.

mod edits;
mod throttle;
mod triggers;
mod workers;

pub(crate) use edits::round_down;
pub(crate) use workers::MIB;
