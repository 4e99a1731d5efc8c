//! Reading PostgreSQL's logs, settings and statistics. Nothing here simulates.

pub mod import;
pub mod input;
pub mod log;
pub mod settings;
pub mod statistics;
pub mod time;
