//! Tests of the real binary, a module for each command.

mod advice;
mod browser;
#[cfg(unix)]
mod capture;
mod check;
#[cfg(unix)]
mod connections;
mod demo;
mod diagnose;
#[cfg(unix)]
mod diagnose_live;
mod docs;
mod explore;
mod findings;
mod goals;
mod hazards;
mod import;
mod init;
mod json;
mod log;
mod looking;
mod outputs;
mod reading;
#[cfg(unix)]
mod reading_psql;
#[cfg(unix)]
mod record;
mod released;
mod remedies;
mod reports;
mod rhythm;
mod run;
mod same_findings;
mod schema;
mod screen;
#[cfg(unix)]
mod scripts_providers;
#[cfg(unix)]
mod scripts_psql;
mod settings;
mod shop;
mod statements;
mod support;
mod validate;
#[cfg(unix)]
mod watch;
mod whatif;
