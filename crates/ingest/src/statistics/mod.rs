//! What was seen of a server over a window of time: its catalogs, and samples of its counters.
//!
//! A live capture and the export script run the same [`Query`]s, and their lines are gathered here.

mod activity;
mod catalog;
mod counters;
mod database;
mod pages;
mod query;
mod record;
mod recurrence;
mod statements;
mod until;
mod upgrade;

use std::collections::BTreeMap;

use vacsim_pg::Major;

pub use activity::{Blocker, Holder, HolderKind, LockWait, MultixactCounters, Progress, Pulse};
pub use catalog::{
    Attribute, CatalogTable, ColumnProfile, DatabaseEntry, Definition, ForeignKey, IndexDefinition, Oid, Parent,
    Server, Slot, TemporaryTable,
};
pub use counters::{CatalogChurn, ClassRow, Counters, Reading, State, Usage};
pub use database::{Database, Relation};
pub use pages::{Cohort, KeyOrder, KeyPart, KeyStep, PendingList, RowSample, SampledPage, VisibilityMap};
pub use query::{EXPORT_SCRIPT, Query};
use record::Record;
pub use recurrence::{MIN_BATCH_ROWS, NOTABLE_HOLD_S};
pub use statements::{Run, StatementCount, Verb};

const KEPT_NOTES: usize = 30;

/// Why statistics were refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StatisticsError {
    /// It is not what a query writes.
    #[error("this is not a line of the export script's output ({0})")]
    Malformed(String),
    /// The server is too old.
    #[error("the server runs PostgreSQL {0}, and vacsim models {oldest} and later", oldest = Major::OLDEST)]
    TooOld(u32),
    /// The server is in recovery.
    #[error("the server is a standby, whose statistics do not count the primary's writes; use the primary")]
    Standby,
    /// There is nothing to sample.
    #[error("there is no table in the database {0:?}, nor in another that this role may read; name one that has some")]
    NoTables(String),
}

/// Everything seen, from which a scenario or a diagnosis is made.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// The latest view from the first database. A history has none.
    pub server: Option<Server>,
    /// The host that was dialled, unless that was a socket.
    pub host: Option<String>,
    /// The databases that were read, by their real names.
    pub databases: BTreeMap<String, Database>,
    /// The cluster at each sample of each database.
    pub pulses: Vec<Pulse>,
    /// The multixact counters at each checkpoint that was seen, in the order of time.
    pub checkpoints: Vec<MultixactCounters>,
    /// What went wrong or was left out.
    pub notes: Vec<String>,
    /// The database that the lines are about.
    current: String,
}

impl Statistics {
    /// Says which database the next lines are about. A line of [`Query::Server`] does so too.
    pub fn enter(&mut self, database: &str) {
        database.clone_into(&mut self.current);
    }

    /// The real name of the database that the lines are about.
    pub fn current_database(&self) -> &str {
        &self.current
    }

    /// `cluster_name`, or else the host.
    pub fn server_name(&self) -> Option<&str> {
        self.server.as_ref().and_then(|server| server.name.as_deref()).or(self.host.as_deref())
    }

    /// Takes in a row of a [`Query`].
    pub fn add(&mut self, line: &str) -> Result<(), StatisticsError> {
        let record = serde_json::from_str(line).map_err(|error| StatisticsError::Malformed(error.to_string()))?;
        match &record {
            Record::Server(server) if server.standby => return Err(StatisticsError::Standby),
            Record::Server(server) => {
                Self::check_version(server.version)?;
                self.enter(&server.database);
                if self.server.as_ref().is_none_or(|first| first.database == server.database) {
                    self.server = Some(server.clone());
                }
            }
            _ if self.server.is_none() => {
                return Err(StatisticsError::Malformed("the first line, {\"server\": ...}, is missing".to_owned()));
            }
            _ => {}
        }
        let database = self.databases.entry(self.current.clone()).or_default();
        match record {
            Record::Server(server) => (database.view, database.is_in_window) = (Some(server), false),
            Record::Table(table) => database.define(table),
            Record::Residence { oid, hits } => {
                database.relation(oid).in_buffers = hits.windows(2).map(|pair| pair[1] > pair[0]).collect();
            }
            Record::Host(host) => self.host = Some(host),
            Record::Profile { oid, columns } => database.profile(oid, columns),
            Record::Usage { at_s, relations } => {
                relations.into_iter().for_each(|(oid, usage)| database.relation(oid).usage.push((at_s, usage)));
            }
            Record::Control(counters) => {
                let is_new = self.checkpoints.last().is_none_or(|last| last.at_s < counters.at_s);
                self.checkpoints.extend(is_new.then_some(counters));
            }
            Record::Jobs { at_s, calls } => database.count_jobs(at_s, calls),
            Record::Pending(list) => drop(database.relation(list.oid).pending.insert(list)),
            Record::Map(map) => drop(database.relation(map.oid).map.insert(map)),
            Record::Rows(rows) => database.sample_rows(rows),
            Record::Sizes(sizes) => database.resize(sizes),
            Record::Statements(totals) => database.count_statements(totals),
            Record::Sample(sample) => self.pulses.extend(database.sample(sample)),
        }
        Ok(())
    }

    /// Refuses a `server_version_num` that the queries would fail on.
    pub fn check_version(number: u32) -> Result<(), StatisticsError> {
        let major = number / 10_000;
        if major < Major::OLDEST.number().into() { Err(StatisticsError::TooOld(major)) } else { Ok(()) }
    }

    /// Records something that went wrong or was left out, for the scenario's reader.
    pub fn note(&mut self, text: impl Into<String>) {
        let text = text.into();
        if self.notes.len() < KEPT_NOTES && !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }

    /// The databases that the role may connect to, without the templates.
    pub fn open_databases(&self) -> impl Iterator<Item = &str> {
        let all = self.server.iter().flat_map(|server| &server.databases);
        all.filter(|entry| entry.open && !entry.template).map(|entry| entry.name.as_str())
    }

    /// Whether a table has been seen in the current database.
    pub fn has_tables(&self) -> bool {
        self.databases.get(&self.current).is_some_and(|database| database.tables().next().is_some())
    }

    /// Whether it is a history, which says nothing of the server's version and settings.
    pub fn is_history(&self) -> bool {
        self.server.is_none()
    }

    /// Whether there is at least one sample.
    pub fn is_sampled(&self) -> bool {
        !self.pulses.is_empty()
    }
}
