//! Reading PostgreSQL's logs, settings and statistics for vacsim.

pub mod calibrate;
pub mod check;
pub mod import;
pub mod infer;
pub mod input;
pub mod log;
pub mod settings;
pub mod statistics;
