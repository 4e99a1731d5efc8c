//! One SQLite file with the samples, events and forecasts of any number of servers.
//!
//! A sample is kept as the lines that the export's queries wrote, so it is read as an export is, and stays readable when
//! those gain fields. Each is one transaction in a write-ahead log, which lets others read meanwhile.

mod forecasts;
mod format;
mod lock;
mod part;
mod read;
mod span;
mod thin;
mod write;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, params};
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use vacsim_diagnose::watched::Event;

pub use self::lock::Lock;
pub use self::span::Span;
use crate::error::{Result, StoreError};
use crate::schedule::{Progress, now_s};

/// The name of the store's file in its folder.
pub(crate) const FILE: &str = "watch.sqlite";

/// A server that the last watch was not asked for still counts as watched for so long after its last sample.
const WATCHED_S: f64 = 7.0 * 86_400.0;

/// An open store.
#[derive(Debug)]
pub struct Store {
    connection: Connection,
    folder: PathBuf,
    /// Where an older format was upgraded for reading.
    _copy: Option<TempDir>,
}

/// A server of a store.
#[derive(Clone, Debug)]
pub struct Entry {
    id: i64,
    /// Its name.
    pub name: String,
    /// The last watch was asked for it.
    pub(crate) is_listed: bool,
    /// Why the last try gave no sample.
    pub error: Option<String>,
    /// When its last sample was stored, by the watcher's clock.
    pub sampled_at_s: Option<f64>,
    /// The time between samples that was asked for.
    pub(crate) every_s: Option<f64>,
    /// `None` before the first sample.
    pub(crate) progress: Option<Progress>,
}

impl Entry {
    /// Whether it is still watched. Several lines of cron may take turns at one store.
    pub fn is_watched(&self) -> bool {
        self.is_listed || self.sampled_at_s.is_some_and(|at_s| now_s() - at_s < WATCHED_S)
    }

    /// The times of its first and its last sample, by the server's clock.
    pub fn span_s(&self) -> Option<(f64, f64)> {
        self.progress.map(|progress| (progress.first_at_s, progress.last_at_s))
    }

    fn last_at_s(&self) -> f64 {
        self.progress.map_or(f64::MIN, |progress| progress.last_at_s)
    }
}

impl Store {
    /// The store's folder, if a path is that or the file in it.
    pub fn find(path: &Path) -> Option<&Path> {
        let folder = if path.ends_with(FILE) { path.parent()? } else { path };
        folder.join(FILE).is_file().then_some(folder)
    }

    /// Opens a store to read it, also while it is written.
    pub fn open(folder: &Path) -> Result<Self> {
        let (connection, _copy) = format::readable(connect(folder, OpenFlags::SQLITE_OPEN_READ_ONLY)?, format::STEPS)?;
        Ok(Self { connection, folder: folder.to_owned(), _copy })
    }

    /// Opens a store to sample into it, and makes or upgrades it if need be. Nobody else can while the lock is held.
    pub fn create(folder: &Path) -> Result<(Self, Lock)> {
        fs::create_dir_all(folder).map_err(StoreError::Folder)?;
        let lock = Lock::take(folder, "sampling")?;
        Ok((Self::open_to_write(folder)?, lock))
    }

    pub(crate) fn open_to_write(folder: &Path) -> Result<Self> {
        let mut connection = connect(folder, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        format::of(&connection, format::STEPS)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8000000",
        )?;
        // That leaves the log's files in place. A reader who may not write in the folder cannot make them.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        format::upgrade(&mut connection, format::STEPS)?;
        Ok(Self { connection, folder: folder.to_owned(), _copy: None })
    }

    /// Moves what the log holds into the file, so that a copy of the file alone is whole. A reader may prevent it.
    pub fn flush(&self) -> Result<()> {
        self.connection.busy_timeout(Duration::ZERO)?;
        self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(self.connection.busy_timeout(WAIT)?)
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its files, which no output may replace.
    pub fn files(&self) -> Vec<PathBuf> {
        ["", "-wal", "-shm"].map(|end| self.folder.join(format!("{FILE}{end}"))).into()
    }

    /// Its servers, by name.
    pub fn servers(&self) -> Result<Vec<Entry>> {
        self.entries(None)
    }

    /// One of them, as it is now.
    pub fn server(&self, name: &str) -> Result<Entry> {
        self.entries(Some(name))?.pop().ok_or_else(|| StoreError::NoSample { server: name.to_owned(), reason: None })
    }

    fn entries(&self, name: Option<&str>) -> Result<Vec<Entry>> {
        let sql = "SELECT id, name, is_listed, error, sampled_at_s, every_s, progress FROM server
            WHERE name = coalesce(?1, name) ORDER BY name";
        let mut statement = self.connection.prepare_cached(sql)?;
        let entries = statement.query_and_then([name], |row| {
            let (id, name, is_listed, error, sampled_at_s, every_s, progress): (_, _, _, _, _, _, Option<String>) =
                row.try_into()?;
            let progress = progress.as_deref().map(from_json).transpose()?;
            Ok(Entry { id, name, is_listed, error, sampled_at_s, every_s, progress })
        })?;
        entries.collect()
    }

    /// What has happened to a server since a time, the oldest first.
    pub fn events(&self, server: &Entry, from_s: f64) -> Result<Vec<Event>> {
        let sql = "SELECT json FROM event WHERE server = ?1 AND at_s BETWEEN ?2 AND ?3 ORDER BY at_s, rowid";
        let mut statement = self.connection.prepare_cached(sql)?;
        statement
            .query_and_then(params![server.id, from_s, server.last_at_s()], |row| from_json(&row.get::<_, String>(0)?))?
            .collect()
    }
}

/// How long to wait for another connection's transaction.
const WAIT: Duration = Duration::from_secs(20);

fn connect(folder: &Path, flags: OpenFlags) -> Result<Connection> {
    let connection = Connection::open_with_flags(folder.join(FILE), flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(WAIT)?;
    Ok(connection)
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(StoreError::damaged)
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("what is stored is plain data")
}
