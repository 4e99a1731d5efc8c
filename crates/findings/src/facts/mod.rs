//! What is known of a server over some time: a run, the seconds of a look, or the span of a log.
//!
//! A figure that the input cannot give is `None`, and a count is 0.

mod holder;
mod stall;
mod table;

use serde::Serialize;
use vacsim::{Report, Scenario};
use vacsim_change::Levers;
use vacsim_pg::{Major, Rules, Setting};

pub use holder::{Holder, HolderKind, HoldingStep, Session};
pub use stall::{Queue, Stall};
pub use table::{
    Bulk, Index, IndexUse, Kept, NewRows, Passes, Pile, Running, Saturation, Size, SqlName, Stale, Table, Vacuums,
};

use crate::limits::WRAPAROUND_AGE;

/// Where the facts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A simulation, which shows what comes of the settings.
    Run,
    /// The catalogs and the activity of a real server, so what is not listed is not there.
    Look,
    /// Pasted results, monitoring or a log, which show only a part.
    Files,
}

/// Everything that findings reason from.
pub struct Facts<'a> {
    /// Where they come from.
    pub source: Source,
    /// The version, the settings, the storage parameters, and who manages them.
    pub server: Levers<'a>,
    /// The run, from whose series findings get their times.
    pub report: Option<&'a Report>,
    /// The capacity of the disk in bytes and when it is full, if that is within the run.
    pub full_disk: Option<(f64, f64)>,
    /// The tables and TOAST tables.
    pub tables: Vec<Table>,
    /// Whether a statement about a table must first move to that table's database.
    pub needs_connect: bool,
    /// The databases, the oldest first.
    pub databases: Vec<Database>,
    /// What holds the horizon, the oldest first.
    pub holders: Vec<Holder>,
    /// Signs of an old horizon that name no holder, a sentence each.
    pub horizon_signs: Vec<String>,
    /// Transaction IDs.
    pub xids: Ids,
    /// Multixact IDs.
    pub multixacts: Ids,
    /// Multixact members. Their `age` is the number in use.
    pub members: Ids,
    /// The tables whose vacuum tripped the failsafe.
    pub failsafes: Vec<String>,
    /// The share of the time in which no worker was free.
    pub all_busy_share: Option<f64>,
    /// The WAL that the whole server wrote.
    pub wal_bytes: Option<f64>,
    /// Times at which queries or commands waited for a table's lock.
    pub stalls: Vec<Stall>,
    /// Vacuums that end with an error, the most frequent first.
    pub failures: Vec<Failure>,
    /// Workers that did not start.
    pub workers_not_started: Option<Failure>,
    /// The replication slots that keep WAL.
    pub slots: Vec<Slot>,
}

/// A database's way to wraparound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Database {
    /// Its name. A warning in a log may give only its OID.
    pub database: Option<String>,
    /// `age(datfrozenxid)`.
    pub xid_age: Option<u64>,
    /// `mxid_age(datminmxid)`.
    pub multixact_age: Option<u64>,
    /// Whether the role may connect to it.
    pub open: Option<bool>,
}

/// A counter that can run out.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    /// The greatest age of anything.
    pub age: Option<f64>,
    /// IDs used a second.
    pub rate: Option<f64>,
    /// The server has warned that they run out.
    pub is_warned: bool,
    /// The server refuses new ones.
    pub refusal: Option<Refusal>,
    /// What else the input shows of them, a sentence each.
    pub evidence: Vec<String>,
}

/// When new IDs are refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// At present.
    Now,
    /// In a run.
    Simulated {
        /// When it first happens.
        from_s: f64,
        /// For how long in all.
        for_s: f64,
    },
}

/// An error that recurs.
#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// The position of its table, if the log names one.
    pub table: Option<usize>,
    /// The latest message.
    pub message: String,
    /// How often it was logged.
    pub count: u64,
    /// A later vacuum succeeded.
    pub has_recovered: bool,
}

/// A replication slot.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Its name.
    pub name: String,
    /// A consumer is connected.
    pub is_active: bool,
    /// The WAL that it keeps.
    pub wal_bytes: f64,
}

impl<'a> Facts<'a> {
    /// Nothing is known yet but the server's settings.
    pub fn new(source: Source, server: &'a Scenario) -> Self {
        Self {
            source,
            server: Levers::new(server),
            report: None,
            full_disk: None,
            tables: Vec::new(),
            needs_connect: false,
            databases: Vec::new(),
            holders: Vec::new(),
            horizon_signs: Vec::new(),
            xids: Ids::default(),
            multixacts: Ids::default(),
            members: Ids::default(),
            failsafes: Vec::new(),
            all_busy_share: None,
            wal_bytes: None,
            stalls: Vec::new(),
            failures: Vec::new(),
            workers_not_started: None,
            slots: Vec::new(),
        }
    }

    /// The XIDs that can be used before the server refuses more.
    pub fn xids_left(&self) -> Option<f64> {
        let stop_age = WRAPAROUND_AGE - self.rules().xid_stop_margin as f64;
        if self.xids.refusal.is_some() { Some(0.0) } else { Some((stop_age - self.xids.age?).max(0.0)) }
    }

    /// The time until then, if nothing more is frozen.
    pub fn seconds_to_stop(&self) -> Option<f64> {
        match self.xids_left()? {
            0.0 => Some(0.0),
            left => Some(left / self.xids.rate.filter(|rate| *rate > 0.0)?),
        }
    }

    pub(crate) fn is_run(&self) -> bool {
        self.source == Source::Run
    }

    /// The words for a run, or those for the present.
    pub(crate) fn tense<'w>(&self, of_run: &'w str, of_now: &'w str) -> &'w str {
        if self.is_run() { of_run } else { of_now }
    }

    pub(crate) fn major(&self) -> Major {
        self.server.scenario.postgres
    }

    pub(crate) fn rules(&self) -> Rules {
        Rules::of(self.major())
    }

    pub(crate) fn setting(&self, setting: Setting) -> f64 {
        self.server.settings.get(setting)
    }

    /// The tables that pass a test, the greatest `weight` first.
    pub(crate) fn worst(&self, test: impl Fn(&Table) -> bool, weight: impl Fn(&Table) -> f64) -> Vec<&Table> {
        let mut tables: Vec<_> = self.tables.iter().filter(|table| test(table)).collect();
        tables.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        tables
    }
}
