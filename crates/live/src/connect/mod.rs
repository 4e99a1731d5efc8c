//! Connects to a server as psql does: connection strings, `PG*` variables, service and password files, and TLS.

mod conninfo;
mod files;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod verify;

use std::error::Error as _;

use tokio_postgres::{Client, NoTls, config};

use target::Server;
pub use target::{Arguments, Environment, Target};

/// Why there is no connection.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The parameters are wrong; no server was tried.
    #[error("bad connection parameters: {0}")]
    Invalid(String),
    /// The server asked for a password, and there is none.
    #[error("the server at {0} wants a password; put it in ~/.pgpass or PGPASSWORD, or type it after -W")]
    NeedsPassword(String),
    /// No server let us in. It holds the reason for each.
    #[error("cannot connect to {}", .0.join("; nor to "))]
    Failed(Vec<String>),
}

/// What tokio-postgres says when the server declines TLS, which is no news if we may go on without it.
const NO_TLS: &str = "server does not support TLS";
const NO_PASSWORD: &str = "password missing";

impl Target {
    /// Connects to a database on the first server that answers. A task on the current runtime drives the connection.
    pub async fn connect(&self, database: &str) -> Result<Client, ConnectError> {
        let mut failures = Vec::new();
        for server in &self.servers {
            let mut reasons = Vec::new();
            let attempts = if server.is_socket() { &[false] } else { self.tls.mode.attempts() };
            for &encrypted in attempts {
                let attempt = self.attempt(server, database, encrypted);
                let outcome = match self.timeout {
                    Some(timeout) => tokio::time::timeout(timeout, attempt).await,
                    None => Ok(attempt.await),
                };
                let Ok(outcome) = outcome else {
                    reasons.push("no answer within connect_timeout".to_owned());
                    break;
                };
                match outcome?.map_err(|error| describe(&error)) {
                    Ok(client) => return Ok(client),
                    Err(reason) if reason == NO_PASSWORD => {
                        return Err(ConnectError::NeedsPassword(server.to_string()));
                    }
                    Err(reason) if reasons.contains(&reason) || (reason == NO_TLS && attempts.len() > 1) => {}
                    Err(reason) => reasons.push(reason),
                }
            }
            failures.push(format!("{server}: {}", reasons.join(", then ")));
        }
        Err(ConnectError::Failed(failures))
    }

    async fn attempt(
        &self,
        server: &Server,
        database: &str,
        encrypted: bool,
    ) -> Result<Result<Client, tokio_postgres::Error>, ConnectError> {
        let mut config = self.common.clone();
        config.host(&server.host).port(server.port).user(&self.user).dbname(database);
        if let Some(address) = server.address {
            config.hostaddr(address);
        }
        if let Some(password) = self.password(server, database) {
            config.password(password);
        }
        Ok(if encrypted {
            config.ssl_mode(config::SslMode::Require).connect(self.tls.connector()?).await.map(drive)
        } else {
            config.ssl_mode(config::SslMode::Disable).connect(NoTls).await.map(drive)
        })
    }
}

fn drive((client, connection): (Client, impl Future<Output: Send> + Send + 'static)) -> Client {
    tokio::spawn(connection);
    client
}

/// The cause of an error, which tokio-postgres leaves out of its own message.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match error.as_db_error() {
        Some(error) => error.message().to_owned(),
        None => error.source().map_or_else(|| error.to_string(), ToString::to_string),
    }
}
