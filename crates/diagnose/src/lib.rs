//! What is wrong with a server now, from whatever is known of it: a look at it, pasted statistics, a log, its settings.
//!
//! Nothing here does I/O. All the evidence is first merged into one [`Present`] state, in which a figure
//! that no input gives is `None`. That state gives the facts from which findings reason, as a run's report does.
//!
//! ```
//! use vacsim_diagnose::{Evidence, Present};
//!
//! let mut evidence = Evidence::default();
//! evidence.observations.add("relname,n_live_tup,n_dead_tup\nnotes,56000000,5200000", "table")?;
//! let present = Present::of(&evidence);
//! let diagnosis = present.diagnose(&present.server())?;
//! assert_eq!(diagnosis.findings[0].kind, vacsim_findings::FindingKind::LateTrigger);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assess;
mod captured;
mod case;
mod diagnosis;
mod explanation;
mod facts;
mod outlook;
mod pasted;
mod present;
mod running;
mod simulated;
mod sketch;
mod stand_in;
mod state;
pub mod watched;

pub use diagnosis::{Diagnosis, Explanation, IndexStatus, NextQuery, RunningVacuum, TableStatus};
pub use present::{Evidence, Present};
pub use sketch::Sketch;
