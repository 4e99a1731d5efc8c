//! What the statistics show, before any choice is made about it.

pub(crate) mod ages;
pub(crate) mod holds;
pub(crate) mod jobs;
pub(crate) mod keys;
pub(crate) mod last_vacuum;
pub(crate) mod lifetimes;
pub(crate) mod map;
pub(crate) mod packing;
pub(crate) mod partitions;
pub(crate) mod skew;
pub(crate) mod statements;
mod table;
pub(crate) mod window;

pub(crate) use table::{Observed, scenario_name, tables};
