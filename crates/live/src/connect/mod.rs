//! Connects to a server as psql does: connection strings, `PG*` variables, service and password files, and TLS.

mod conninfo;
mod dial;
mod environment;
mod error;
mod files;
mod host_name;
mod keywords;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod tls_stream;

pub use environment::Environment;
pub use error::ConnectError;
pub(crate) use error::describe;
pub use target::{Arguments, Target};
