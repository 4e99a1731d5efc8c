//! Scenarios and results as the page wants them. Every string in them is shown as text.

mod charts;
mod controls;
mod knobs;
mod overview;
mod script;
mod setup;

pub(crate) use charts::charts;
pub(crate) use overview::{Overview, Precision, overview};
pub(crate) use script::{advice, script};
pub(crate) use setup::setup;
