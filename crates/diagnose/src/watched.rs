//! What only a watch over time shows of a server, as plain data.

use serde::{Deserialize, Serialize};
use vacsim_findings::Severity;
use vacsim_pg::human::date;

/// A server's past, and its last forecast.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Watched {
    /// Its name in the store.
    #[serde(skip)]
    pub server: String,
    /// The time of the first sample, in seconds since 1970.
    pub since: Option<f64>,
    /// When the last sample was stored, by the watcher's clock.
    pub sampled_at: Option<f64>,
    /// Why the last try gave no sample.
    pub error: Option<String>,
    /// Several samples are overdue, so the server may no longer be as it is shown.
    pub is_stale: bool,
    /// Tables that no longer behave as they did, the latest first.
    pub changes: Vec<BehaviorChange>,
    /// What happened to the server and its schema, the latest first.
    pub events: Vec<Event>,
    /// What the last forecast expects.
    pub forecast: Option<Prospect>,
    /// How right the recent forecasts were, for each length of forecast.
    pub scores: Vec<Score>,
}

/// Something that happened between two samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Event {
    /// The time of the sample that showed it.
    pub at: f64,
    /// What kind of thing it was.
    pub kind: EventKind,
    /// The database, unless it is about the whole server.
    pub database: Option<String>,
    /// `schema.name` at that time.
    pub table: Option<String>,
    /// The table's OID.
    pub oid: Option<u32>,
    /// The index, setting or storage parameter.
    pub name: Option<String>,
    /// In words.
    pub what: String,
}

/// A kind of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// The server was started again, or a standby took its place.
    Restart,
    /// Another cluster answers under the name, as after a restore or an upgrade.
    Replaced,
    /// Counters were reset.
    Reset,
    /// A setting has another value.
    Setting,
    /// A table's storage parameter has another value.
    StorageParameter,
    /// A table has another name.
    Rename,
    /// A table has one more index.
    IndexAdded,
    /// A table has one index less.
    IndexDropped,
}

/// A lasting step in how a table is written.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct BehaviorChange {
    /// When it came.
    pub at: f64,
    /// The table's database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// `hot_share`, `inserts_s`, `updates_s` or `deletes_s`.
    pub figure: &'static str,
    /// Its mean before.
    pub before: f64,
    /// Its mean since.
    pub after: f64,
    /// What was done to the table at that time, if anything was.
    pub cause: Option<String>,
    /// In words.
    pub what: String,
}

/// The findings of a forecast.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Prospect {
    /// The time from which it starts.
    pub at: f64,
    /// How far it looks.
    pub length_s: f64,
    /// What it expects to go wrong, the worst first, and then the soonest.
    pub deadlines: Vec<Deadline>,
    /// Why there is no forecast from that time.
    pub error: Option<String>,
}

/// A finding that a forecast expects.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Deadline {
    /// The name of the finding's kind.
    pub kind: String,
    /// How bad it gets.
    pub severity: Severity,
    /// From the last sample until it first holds; 0 if that time has come.
    pub days: f64,
    /// The finding's symptom.
    pub symptom: String,
}

/// How right some forecasts of one length were.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Score {
    /// Their length.
    pub length_s: f64,
    /// How many there were.
    pub forecasts: u64,
    /// Their figures that could be held against the server.
    pub figures: u64,
    /// Those that were in tolerance.
    pub in_tolerance: u64,
    /// The figures of the latest that were not.
    pub misses: Vec<Miss>,
}

/// A figure of a forecast that was out of tolerance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Miss {
    /// The table's database.
    pub database: String,
    /// `schema.name`.
    pub table: String,
    /// The figure, in words.
    pub figure: String,
    /// What was forecast.
    pub forecast: f64,
    /// What the server did.
    pub observed: f64,
    /// What was changed meanwhile, which no forecast could know.
    pub after: Option<String>,
}

impl Watched {
    /// Whether samples are coming in.
    pub fn is_up(&self) -> bool {
        self.error.is_none() && !self.is_stale
    }

    /// Those of the last forecast.
    pub fn deadlines(&self) -> &[Deadline] {
        self.forecast.as_ref().map_or(&[], |forecast| &forecast.deadlines)
    }

    /// Why the server may not be as it is shown.
    pub(crate) fn unseen(&self) -> Option<String> {
        let last = match self.sampled_at {
            Some(at) => format!("Nothing has been seen of the server since {}", date(at, 0)),
            None => "The server has not been sampled yet".to_owned(),
        };
        let reason = self.error.as_deref().unwrap_or("`vacsim watch` is not running, or cannot write its store");
        (!self.is_up()).then(|| format!("{last}: {reason}."))
    }
}

impl Score {
    /// The share of the figures that were in tolerance.
    pub fn share(&self) -> f64 {
        self.in_tolerance as f64 / self.figures as f64
    }
}
