//! What holds the horizon back.

use serde::Serialize;
use vacsim::scenario::Action;
use vacsim_change::Change;

/// Something that holds the horizon back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Holder {
    /// What it is.
    pub kind: HolderKind,
    /// A process ID, a prepared transaction's identifier or a slot's name.
    pub name: String,
    /// Its database.
    pub database: Option<String>,
    /// The age of what it holds.
    pub xid_age: Option<u64>,
    /// How long it has held it, at least.
    pub held_s: Option<f64>,
    /// Whether it still held at the end.
    pub open: bool,
    /// Its role, application and state.
    pub detail: Option<String>,
    /// `pg_stat_activity.state`; of a slot, `active` or `inactive`.
    #[serde(skip)]
    pub state: Option<String>,
    /// The XID or xmin itself.
    #[serde(skip)]
    pub xid: Option<u32>,
    /// When its transaction began, in seconds since 1970.
    #[serde(skip)]
    pub since_s: Option<f64>,
    /// In a run, the step that it is.
    #[serde(skip)]
    pub step: Option<HoldingStep>,
}

/// The ways to hold the horizon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HolderKind {
    /// A transaction that has written.
    Writer,
    /// A transaction that is prepared.
    Prepared,
    /// A snapshot.
    #[default]
    Snapshot,
    /// A standby's feedback, without a slot.
    Standby,
    /// A slot's `xmin`.
    Slot,
    /// A slot's `catalog_xmin`.
    LogicalSlot,
}

/// A step of a scenario that holds the horizon, or a long transaction of a workload.
#[derive(Clone, Debug, PartialEq)]
pub struct HoldingStep {
    /// From 1; none for a workload's transaction.
    pub number: Option<usize>,
    /// What it does.
    pub action: Action,
    /// For how long it holds in all.
    pub total_s: f64,
    /// How many are open at once, if each is short and yet the horizon is never free.
    pub overlapping: Option<f64>,
    /// The change that does away with it.
    pub without: Change,
}

/// One transaction of one process. The process outlives it, so a pid alone does not say which is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Session {
    /// The process.
    pub pid: u32,
    /// When the transaction began, in seconds since 1970.
    pub since_s: Option<f64>,
    /// Its own XID.
    pub xid: Option<u32>,
}

impl HolderKind {
    /// Its name, as in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::Writer => "writer",
            Self::Prepared => "prepared",
            Self::Slot => "slot",
            Self::LogicalSlot => "logical_slot",
            Self::Standby => "standby",
        }
    }

    /// Whether it is a transaction on this server.
    pub const fn is_transaction(self) -> bool {
        matches!(self, Self::Writer | Self::Prepared | Self::Snapshot)
    }
}

impl Holder {
    /// Whether it is a step that holds again and again.
    pub(crate) fn recurs(&self) -> bool {
        self.step.as_ref().is_some_and(|step| Some(step.total_s / 1.5) > self.held_s)
    }

    /// Its process, if it is a transaction that has one.
    pub(crate) fn session(&self) -> Option<Session> {
        let pid = self.name.parse().ok().filter(|_| matches!(self.kind, HolderKind::Writer | HolderKind::Snapshot))?;
        Some(Session { pid, since_s: self.since_s, xid: self.xid.filter(|_| self.kind == HolderKind::Writer) })
    }
}
