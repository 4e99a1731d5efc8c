//! A discrete-event simulator of PostgreSQL's autovacuum.
//!
//! A [`Scenario`] describes a server, its tables and their traffic. [`simulate`] runs it to its end and returns a
//! [`Report`]:
//!
//! ```
//! use vacsim::{RunOptions, Scenario, simulate};
//!
//! let scenario = Scenario::from_toml(
//!     r#"
//!     format = 1
//!     postgres = 18
//!
//!     [[table]]
//!     name = "orders"
//!     rows = 100_000
//!     columns = [{ name = "id", type = "int8", values = "serial" }]
//!     indexes = [{ columns = ["id"], unique = true }]
//!
//!     [[step]]
//!     do = "delete"
//!     table = "orders"
//!     where = { every = 4 }
//!     "#,
//! )?;
//! let report = simulate(&scenario, RunOptions::default())?;
//! assert_eq!(report.vacuums[0].tuples_removed, 25_000);
//! # Ok::<(), vacsim::Error>(())
//! ```
//!
//! A [`Simulation`] can be stepped from one [`Event`] to the next, stopped at any time, and changed on the way.
//!
//! # Guarantees
//!
//! - A scenario and its [`RunOptions`] fix every byte of the report. Time is an integer, and events at the same instant
//!   happen in the order in which they were scheduled.
//! - Each workload has its own random streams on each table, so two configurations meet the same traffic.
//! - Nothing here does I/O, reads a clock or starts a thread.
//! - Bad input is an [`Error`]. A panic is a bug in the simulator.

mod choice;
mod databases;
mod device;
mod due_times;
mod engine;
mod error;
mod event;
mod flow;
mod holds;
mod ids;
mod jobs;
mod locks;
mod options;
mod plan;
mod queue;
mod recorder;
pub mod report;
pub mod scenario;
mod simulation;
mod snapshots;
mod table;
mod tables;
mod workers;
mod workload;
mod world;

pub use error::Error;
pub use event::Event;
pub use options::{ParseScaleError, RunOptions, Scale};
pub use report::Report;
pub use scenario::Scenario;
pub use simulation::{Simulation, simulate};
pub use vacsim_autovacuum::{DeadRows, ModifiedPages, TableState, Trigger};
pub use vacsim_buffers::MachineProfile;
pub use vacsim_pg::{Major, ParameterError, SimTime, Value};
