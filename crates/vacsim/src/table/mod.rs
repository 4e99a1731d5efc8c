//! A table or partition: how it stands with autovacuum, and the model that moves it on.

mod bursts;
mod create;
mod error;
mod mean_field;
mod model;
mod needs;
mod pages;
mod rewrite;
mod state;
#[expect(clippy::module_inception, reason = "the folder has all that belongs to the type in this file")]
mod table;

pub(crate) use create::NewTable;
pub(crate) use model::{History, IdRange, NewHold, Shift, StepWrite, Work};
pub(crate) use state::{Need, VacuumWait};
pub(crate) use table::{Stream, Table};
