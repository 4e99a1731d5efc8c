//! Tests of the real binary, a module for each command.

mod support;
mod validate;
