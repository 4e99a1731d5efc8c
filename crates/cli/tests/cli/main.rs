//! Tests of the real binary, a module for each command.

mod init;
mod log;
mod schema;
mod settings;
mod support;
mod validate;
