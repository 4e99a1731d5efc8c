//! Changes to a scenario, and the scripts that make them on a real server and take them back.
//!
//! Nothing here does I/O or reads a clock.

mod change;
mod edits;
mod error;
mod levers;
mod maintenance;
mod managed;
mod migration;
mod names;
mod script;
mod shell;
mod variant;
mod version;

pub use change::{Change, LeftOut, multiply_load, name_and_value, shorten_transactions};
pub use edits::{Edits, Knob, edited, variant, with_partitions};
pub use error::ChangeError;
pub use levers::{Levers, MIB, Relation, round_down};
pub use maintenance::{Maintenance, Schedule, Task};
pub use managed::ManagedService;
pub use migration::{Migration, SqlFile};
pub use names::handle;
pub use script::{CronLines, Purpose, ScheduledFreeze, Scripts, Target, statements};
pub use shell::shell_quote;
pub use variant::{Group, Variant};
pub use version::{moved_defaults, set_version};
