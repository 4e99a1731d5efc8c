//! Waits for a table's lock.

use vacsim::report::StallKind;

use super::holder::Session;

/// A time at which queries or a command waited for a table's lock.
#[derive(Clone, Debug, Default)]
pub struct Stall {
    /// The position of its table, if that is known.
    pub table: Option<usize>,
    /// What to call the table.
    pub label: String,
    /// Who waited for whom.
    pub kind: StallKind,
    /// The command is the drop of an old partition.
    pub is_partition_drop: bool,
    /// When in a run it began.
    pub start_s: Option<f64>,
    /// The command gave up at its `lock_timeout`.
    pub timed_out: bool,
    /// How long it lasted.
    pub duration_s: f64,
    /// The same with the other rounds, for a truncation, which takes the lock again and again.
    pub total_s: f64,
    /// The input shows the wait, and not its length.
    pub is_untimed: bool,
    /// The processes, on a real server.
    pub queue: Option<Queue>,
    /// What else the input shows of it, a sentence each.
    pub evidence: Vec<String>,
}

/// The queue for a table's lock.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    /// The first that waits.
    pub request: Session,
    /// Whether that wants a lock which keeps queries out, as DDL does.
    pub is_exclusive: bool,
    /// The process that has the lock.
    pub blocker: Option<Session>,
    /// How many wait behind the first.
    pub behind: u64,
    /// Those of them that are known by their process.
    pub behind_pids: Vec<u32>,
    /// The wait is over, as in a log that shows the lock granted.
    pub has_ended: bool,
}
