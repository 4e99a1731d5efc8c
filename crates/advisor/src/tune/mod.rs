//! The search for the fewest changes that meet some goals, and do no harm.
//!
//! A run shows which levers can reach each table's trouble, so only a handful of moves are simulated in a round, and
//! coarsely. The best is kept, until the goals are met or nothing helps. Then needless changes are dropped, and the rest
//! are tried in other cases: other timings, a higher load, and seeds that the search never saw. A case in which they fail
//! joins the search.
//!
//! No setting cures a held horizon, yet a faster vacuum would shave its figures a little. So the search runs without
//! the holders, and advises only what the server needs in any case.

mod case;
mod explain;
mod freeze;
mod goals;
mod moves;
mod promises;
mod reading;
mod remains;
mod result;
mod search;
mod stages;
mod trial;

use vacsim::Scenario;

use crate::error::Error;
use crate::runner::Runner;
use case::Case;
use stages::Tuner;

pub use freeze::Freeze;
pub use goals::{DeadLimit, Goals};
pub use result::{Advice, Confirmation, GoalResult, Tuning};

/// Searches server settings and storage parameters for the fewest changes that meet the goals within their budget.
pub fn tune(scenario: &Scenario, goals: Goals, runner: Runner<'_>) -> Result<Tuning, Error> {
    let mut tuner = Tuner::start(Case::new(scenario.clone(), runner.options), goals, runner)?;
    let before = tuner.expected.verdicts[0].clone();
    tuner.search_coarsely()?;
    tuner.leave_headroom()?;
    tuner.confirm()?;
    let mut tuning = explain::tuning(&tuner, &before);
    if let Some((busy, tuned)) = goals.busy_hours.zip(tuning.scenario.as_mut()).filter(|_| !tuning.interrupted) {
        tuning.freeze = freeze::schedule(tuned, &busy, runner)?;
        tuning.interrupted = tuning.freeze.is_none();
        tuning.met &= tuning.freeze.as_ref().is_some_and(|freeze| freeze.met);
    }
    Ok(tuning)
}
