//! One process at a time for each job.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use crate::error::{Result, StoreError};

/// An exclusive lock on an empty database. The system gives it up however the process ends, so it is never stale.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "closing it gives up the lock")] Connection);

impl Lock {
    pub(crate) fn take(folder: &Path, job: &str) -> Result<Self> {
        let connection = Connection::open(folder.join(format!("{job}.lock")))?;
        connection.busy_timeout(Duration::from_millis(200))?;
        match connection.execute_batch("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Err(StoreError::Busy),
            outcome => Ok(outcome.map(|()| Self(connection))?),
        }
    }
}
