//! Scenarios and results as the page wants them. Every string in them is shown as text.

mod controls;
mod detail;
mod export;
mod figures;
mod findings;
mod knobs;
mod overview;
mod past;
mod setup;
mod tables;
mod tuning;

pub(crate) use detail::detail;
pub(crate) use export::{export, migration, report};
pub(crate) use overview::{Overview, overview};
pub(crate) use setup::setup;
pub(crate) use tuning::{Verdict, advised_edits, verdict};
