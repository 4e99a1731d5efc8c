//! Reading PostgreSQL's logs, settings and statistics. Nothing here simulates.

pub mod import;
pub mod input;
mod layout;
pub mod locks;
pub mod log;
pub mod settings;
mod statement;
pub mod statistics;
pub mod time;
pub mod unread;
