//! Results as text for a terminal: findings first, then the figures.

mod advice;
mod calibration;
pub(crate) mod check;
mod diagnosis;
mod draft;
pub(crate) mod log;
mod page;
mod parts;
mod run;
mod settings;

pub use advice::{compare, sweep, tune};
pub use calibration::calibration;
pub use check::check;
pub use diagnosis::diagnosis;
pub use draft::draft;
pub use log::log_with;
pub(crate) use page::{Page, severity_tone};
pub use run::{run, run_of};
pub use settings::settings;
