//! What is wrong with a server, why, and what to do about it.
//!
//! A report, a look at a server, pasted statistics and a log are each first put as [`Facts`]. Everything here reasons
//! from those alone, so one table gets the same finding and the same advice whichever input told of it.
//!
//! Several causes give the same symptom, a pile of dead tuples. `cause` gives each table's pile to the one that accounts
//! for it, and the file of that kind then speaks of all its tables.

mod cause;
pub mod facts;
mod finding;
mod first;
mod holders;
mod kinds;
pub mod limits;
pub mod queries;
mod remedy;
mod runbook;
mod statements;
mod wording;

pub use cause::held_by;
pub use facts::Facts;
pub use finding::{Figure, Finding, FindingKind, RunbookStep, Severity, TimeRange};
pub use holders::pins_age;
pub use kinds::findings;
pub use runbook::runbook;
pub use wording::onset;
