//! Scenarios that are inferred from exports and histories.

mod import;
mod lifelike;
mod made_up;
mod rhythm;
mod samples;
mod server;
mod start;
