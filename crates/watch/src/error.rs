//! Why a store cannot be used.

use std::io;

use rusqlite::ErrorCode;

/// Why a store cannot be opened, written or read. The caller names the folder.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// It has a writer.
    #[error("another `vacsim watch` is writing to this store; stop that one, or give another --state")]
    Busy,
    /// A later release wrote it.
    #[error("the store has format {found}, and this vacsim reads up to {known}; use a newer vacsim")]
    TooNew {
        /// Its format.
        found: usize,
        /// The newest that is known here.
        known: usize,
    },
    /// The file is some other database.
    #[error("{file} is not a store of `vacsim watch`; move it away, or give another folder", file = crate::store::FILE)]
    Foreign,
    /// There is nothing to read yet.
    #[error("there is no sample of {server} yet{}", reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default())]
    NoSample {
        /// The server's name.
        server: String,
        /// Why the last try failed.
        reason: Option<String>,
    },
    /// What it holds cannot be understood.
    #[error("the store is damaged ({0}); restore a copy, or move the folder away to start anew")]
    Damaged(String),
    /// Its files belong to somebody else.
    #[error("this user may not use the store ({0}); see who owns the folder and the files in it")]
    Denied(rusqlite::Error),
    /// SQLite failed otherwise, as on a full disk.
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    /// The folder cannot be made.
    #[error("this is no folder, and cannot be made one: {0}")]
    Folder(io::Error),
    /// The system refused something else.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            Some(ErrorCode::DatabaseCorrupt) => Self::damaged(error),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => Self::Denied(error),
            _ => Self::Sqlite(error),
        }
    }
}

impl StoreError {
    pub(crate) fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
