//! Tests of the real binary, a module for each command.

mod init;
mod log;
#[cfg(unix)]
mod record;
mod schema;
mod settings;
mod support;
mod validate;
