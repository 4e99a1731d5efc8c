//! Answers on top of vacsim's reports: what is wrong, what a change would do, and which changes to make.
//!
//! Nothing here does I/O or reads a clock, and every result is the same on any number of threads.

mod baseline;
mod compare;
mod error;
mod evaluation;
mod facts;
mod groups;
mod headroom;
mod maintenance;
mod measure;
mod metric;
mod ranges;
mod run;
mod runner;
mod sweep;
mod timeline;
mod tune;

pub use baseline::Baseline;
pub use compare::{Comparison, Difference, Outcome, compare};
pub use error::Error;
pub use evaluation::Evaluation;
pub use facts::{findings, findings_among};
pub use groups::{Group, GroupKind, Member, groups, groups_of, ungrouped};
pub use headroom::Headroom;
pub use maintenance::{Account, Disk, LockForecast};
pub use metric::{Metric, Spread, Unit};
pub use ranges::add_ranges;
pub use run::Names;
pub use runner::{Progress, Runner};
pub use sweep::{Axis, Grid, Point, Shard, Sweep, sweep};
pub use timeline::{Milestone, MilestoneKind, timeline};
pub use tune::{Advice, Confirmation, DeadLimit, Freeze, GoalResult, Goals, Tuning, tune};
pub use vacsim_findings::{Figure, Finding, FindingKind, Severity};
