//! Running a scenario on a real, throwaway server, to see what PostgreSQL does.
//!
//! ```no_run
//! use vacsim_live::cluster::Binaries;
//! use vacsim_live::record::{Recorder, Unwatched};
//!
//! let scenario = vacsim::Scenario::from_toml(&std::fs::read_to_string("scenario.toml")?)?;
//! let binaries = Binaries::find(None, Some(scenario.postgres))?;
//! if let Some(take) = Recorder::new(scenario, binaries)?.run(&Unwatched)? {
//!     println!("{} vacuums", take.run.vacuums.len());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod deadlocks;
mod error;
mod holds;
mod life;
mod living_rows;
mod load;
mod monitor;
mod multixacts;
mod observed;
mod picks;
mod refusals;
mod run;
mod sql;
mod stage;
mod steps;
mod summary;
mod watcher;
mod workload;

use tokio::runtime;
use tokio::task::LocalSet;
use vacsim::Scenario;

use crate::cluster::{Binaries, Cluster};
pub use error::RecordError;
use error::{Result, reason};
pub use observed::{Observed, Run, Series, TableCounters, TableObserved, VacuumObserved};
pub use watcher::{Phase, Take, Unwatched, Watcher};

/// A scenario that a real server can run, and the programs to run it with.
#[derive(Clone, Debug)]
pub struct Recorder {
    scenario: Scenario,
    binaries: Binaries,
}

impl Recorder {
    /// Checks the scenario, whose version becomes that of the programs. No server is started yet.
    pub fn new(mut scenario: Scenario, binaries: Binaries) -> Result<Self> {
        scenario.postgres = binaries.major();
        scenario.validate()?;
        let mut reasons = refusals::of(&scenario);
        reasons.extend(refusals::of_space(&scenario, &std::env::temp_dir()));
        if reasons.is_empty() { Ok(Self { scenario, binaries }) } else { Err(RecordError::Unsupported(reasons)) }
    }

    /// The scenario as it is run.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// An `observed.json` of these runs.
    pub fn observed(&self, runs: Vec<Run>) -> Observed {
        Observed { server_version: self.binaries.version().to_owned(), runs }
    }

    /// Makes a server, runs the scenario on it in real time, and removes it. It blocks, on a runtime of its own.
    ///
    /// An interruption gives the run so far, or `None` if the clock had not started.
    pub fn run(&self, watcher: &dyn Watcher) -> Result<Option<Take>> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let cluster = Cluster::start(self.binaries.clone(), &load::cluster_options(&self.scenario)?)?;
        let stage = stage::Stage::new(&self.scenario, cluster)?;
        LocalSet::new().block_on(&runtime, run::run(&stage, watcher))
    }
}
