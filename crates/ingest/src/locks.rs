//! Queues for a table's lock, as a log or a pasted result shows them.

use crate::import::TableName;

/// The locks that keep some of the application's statements out.
const EXCLUSIVE_MODES: [&str; 4] = ["ShareLock", "ShareRowExclusiveLock", "ExclusiveLock", "AccessExclusiveLock"];

/// Whether a `pg_locks.mode` keeps some of the application's statements out.
pub fn is_exclusive(mode: &str) -> bool {
    EXCLUSIVE_MODES.contains(&mode)
}

/// The requests that wait for one table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LockQueue {
    /// The table, if it is named.
    pub table: Option<TableName>,
    /// Its OID.
    pub oid: Option<u32>,
    /// The first that waits.
    pub request: Process,
    /// Whether that wants a lock which keeps queries out.
    pub is_exclusive: bool,
    /// The process that has the lock.
    pub blocker: Option<Process>,
    /// That is an autovacuum which does not give way.
    pub is_behind_forced_vacuum: bool,
    /// The processes that wait behind the first.
    pub behind: Vec<u32>,
    /// How long the first has waited, if the input tells.
    pub waited_s: Option<f64>,
    /// The wait is over.
    pub has_ended: bool,
}

/// A server's process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Process {
    /// Its ID.
    pub pid: u32,
    /// When its transaction began, in seconds since 1970.
    pub since_s: Option<f64>,
}

/// The process IDs in a list such as `{41,57}` or `41, 57.`
pub(crate) fn pids(list: &str) -> Vec<u32> {
    list.split(|character: char| !character.is_ascii_digit()).filter_map(|pid| pid.parse().ok()).collect()
}
