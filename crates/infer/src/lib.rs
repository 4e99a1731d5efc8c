//! From statistics to a scenario.
//!
//! Sizes, rates, ages and settings are copied. What statistics do not state is taken from the best evidence at hand,
//! and each such value is marked with a comment and summed up under the scenario's `inferred`.
//!
//! There are four stages, and each uses only those before it:
//!
//! 1. `observed`: what the statistics show of a table, such as its rates, its bursts and the ages of its rows.
//! 2. `choices`: what they leave open, such as how rows come and go and where updates land.
//! 3. `build`: the tables, workloads and steps that one set of choices stands for.
//! 4. `fit`: runs of the window that pick among the choices, and say how far the result can be trusted.
//!
//! ```
//! use vacsim_infer::Inference;
//! use vacsim_ingest::import;
//!
//! let history = "collectedAt,deadTuples,liveTuples,inserts,updates,deletes\n\
//!                1700000000,0,5000,0,0,0\n1700000600,0,11000,6000,0,0\n";
//! let statistics = import::read(history, "events")?;
//! let scenario = Inference::new(&statistics)?.draft().scenario;
//! assert_eq!(scenario.workloads[0].rate, 10.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
mod choices;
mod draft;
mod fit;
mod inference;
mod math;
mod observed;
pub mod rhythm;

pub use build::origin::describe as origin;
pub use draft::{Draft, Seen};
pub use inference::{Inference, NoTables};
