//! One table, driven statement by statement.

mod invariants;
mod lives;
mod load;
mod statements;
mod support;
