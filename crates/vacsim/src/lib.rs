//! A discrete-event simulator of PostgreSQL's autovacuum.

pub mod report;
pub mod scenario;

pub use report::Report;
pub use scenario::Scenario;
pub use vacsim_buffers::MachineProfile;
pub use vacsim_pg::{Major, ParameterError, SimTime, Value};
