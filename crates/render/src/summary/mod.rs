//! What is said about a run or a diagnosis, apart from its medium. The text and the HTML page show the same words.

mod detail;
pub(crate) mod present;
mod queries;
mod server;
mod tables;
pub(crate) mod timeline;
mod view;
pub(crate) mod watched;
mod words;

pub(crate) use queries::query_table;
pub(crate) use server::{dates, headline, notes, server_facts, stall_table, verdict};
pub(crate) use tables::{range_table, state_table, work_table};
pub(crate) use vacsim_advisor::Names;
pub(crate) use vacsim_findings::onset;
pub(crate) use view::{TableView, ranked};
pub(crate) use words::{Fact, PHASES, phase_seconds};
