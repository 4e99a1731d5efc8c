//! From statistics to a scenario.
//!
//! Sizes, rates, ages and settings are copied. What statistics do not state is taken from the best evidence at hand,
//! and each such value is marked with a comment and summed up under the scenario's `inferred`.
//!
//! It is one search, whatever was observed:
//!
//! 1. `observed`: what the statistics show of a table, such as its rates, its jobs and the forms of its updates.
//! 2. `hypothesis`: what they leave open, such as how rows come and go and where updates land.
//! 3. `priors`: the values that a hypothesis may take, and their weights.
//! 4. `build`: the tables, workloads and steps that a hypothesis stands for.
//! 5. `summaries`: what a hypothesis predicts of the window, beside what was seen, and the noise between the two.
//! 6. `sampler`: the hypotheses that fit. The best is the scenario, and `doubt` writes the others as its range.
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
mod doubt;
mod draft;
mod hypothesis;
mod inference;
mod math;
mod observed;
mod priors;
pub mod rhythm;
mod sampler;
mod score;
mod summaries;

pub use build::origin::describe as origin;
pub use draft::{Draft, Seen};
pub use inference::{Inference, NoTables};
pub use score::Score;
