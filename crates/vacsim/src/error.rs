//! Why a simulation cannot start, or cannot take a change.

use vacsim_pg::{ParameterError, human};

use crate::scenario::ScenarioError;

/// Why a simulation cannot start, or cannot take a change. After a refused change it can go on as it was.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The scenario is not valid.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// A setting's name or value is not.
    #[error(transparent)]
    Parameter(#[from] ParameterError),
    /// A running server cannot change this setting.
    #[error("{0} needs a restart; set it in the scenario's [settings]")]
    NeedsRestart(&'static str),
    /// The run would not fit in memory.
    #[error(
        "at this scale the run needs about {} of memory, and the limit is {}; a scale of {fitting_scale} would fit, and so would auto",
        human::bytes(*.needed_bytes as f64),
        human::bytes(*.limit_bytes as f64)
    )]
    TooLarge {
        /// What it would need.
        needed_bytes: u64,
        /// What it may use.
        limit_bytes: u64,
        /// The least scale that fits.
        fitting_scale: u64,
    },
}
