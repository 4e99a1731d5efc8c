//! The search for the fewest changes that meet some goals.

mod result;

pub use result::{Advice, Confirmation, GoalResult, Tuning};
