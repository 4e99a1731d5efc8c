//! Capturing a live PostgreSQL server and recording a throwaway one, for vacsim.

pub mod capture;
#[cfg(unix)]
pub mod cluster;
pub mod connect;
#[cfg(unix)]
pub mod record;
