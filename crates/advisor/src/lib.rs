//! Answers on top of vacsim's reports: what is wrong, what a change would do, and which changes to make.
//!
//! Nothing here does I/O or reads a clock, and every result is the same on any number of threads.

mod compare;
mod findings;
mod levers;
mod metric;
mod run;
mod sweep;
mod tune;

pub use compare::{Comparison, Difference, Outcome};
pub use findings::{Finding, FindingKind, Severity, findings, shell_quote};
pub use metric::{Metric, Spread, Unit};
pub use run::Names;
pub use sweep::{Axis, Point, Shard, Sweep};
pub use tune::{Advice, Confirmation, GoalResult, Tuning};
