//! Why a store cannot be used.

use std::io;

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
    #[error("the store is damaged: {0}")]
    Damaged(String),
    /// SQLite failed, as on a full disk.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// The folder cannot be used.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl StoreError {
    pub(crate) fn damaged(reason: impl ToString) -> Self {
        Self::Damaged(reason.to_string())
    }
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
