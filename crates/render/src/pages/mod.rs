//! Each result as a [`Document`](crate::Document): what is wrong and what to do, then the figures, then what they rest on.

mod calibration;
mod check;
mod compare;
mod diagnosis;
mod draft;
mod finding;
mod log;
mod run;
mod settings;
mod sweep;
mod tune;
mod watched;

pub use crate::charts::log::LogActivity;
pub use calibration::calibration;
pub use check::check;
pub use compare::compare;
pub use diagnosis::diagnosis;
pub use draft::draft;
pub use log::log;
pub use run::{Forecast, run};
pub use settings::settings;
pub use sweep::sweep;
pub use tune::tune;

/// The notes that a screen has room for.
const NOTES: usize = 3;
