//! The result, as plain data. A figure that the input cannot give is `None`.

use serde::Serialize;
use vacsim::report::RelationName;
use vacsim_findings::facts::{Database, Holder};
use vacsim_findings::{Finding, RunbookStep, Severity};
use vacsim_ingest::unread::Unread;
use vacsim_pg::Major;

use crate::watched::Watched;

/// A server's present state, and what is wrong with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
    /// Near wraparound, what to do, in order.
    pub runbook: Vec<RunbookStep>,
    /// Why one table is as it is, if that was asked.
    pub explanation: Option<Explanation>,
    /// The server's name.
    pub server: Option<String>,
    /// Its version, stated or assumed.
    #[schemars(with = "u8")]
    pub postgres: Major,
    /// The time that counts as now, in seconds since 1970.
    pub at: Option<f64>,
    /// XIDs used a second.
    pub xid_rate: Option<f64>,
    /// From now until writes are refused, if nothing more is frozen.
    pub days_to_stop: Option<f64>,
    /// The databases, the oldest first.
    pub databases: Vec<Database>,
    /// Every holder of the horizon that was seen, the oldest first.
    pub holders: Vec<Holder>,
    /// The vacuums under way.
    pub running: Vec<RunningVacuum>,
    /// The tables: those of the findings first, and then by how near they are to a trigger.
    pub tables: Vec<TableStatus>,
    /// What could not be seen, and may hide trouble. Without findings and without these, all is clear.
    pub unseen: Vec<String>,
    /// The parts of the input that were not understood. They may hide trouble too.
    pub unread: Vec<Unread>,
    /// What was assumed or passed over.
    pub notes: Vec<String>,
    /// The one query whose result would tell most.
    pub next_query: Option<NextQuery>,
    /// What a watch has seen and expects, if the input was its store.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watched: Option<Watched>,
    /// The other servers of a store or an export of monitoring, none of which is worse off than this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_servers: Vec<Diagnosis>,
}

impl Diagnosis {
    /// That of its worst finding.
    pub fn severity(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    /// It is greater for the server that needs attention sooner. One that is not seen may be in any state.
    pub fn urgency(&self) -> impl Ord + use<> {
        let (now, watched) = (self.severity(), self.watched.as_ref());
        let deadline = watched.and_then(|watched| watched.deadlines().first());
        (
            now == Some(Severity::Critical),
            watched.is_some_and(|watched| !watched.is_up()),
            now.max(deadline.map(|deadline| deadline.severity)),
            now,
            deadline.map(|deadline| (deadline.days * -86_400.0) as i64),
            watched.map(|watched| (watched.changes.len(), self.findings.len())),
        )
    }
}

/// Why a table is as it is, in sentences.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Explanation {
    /// Its name in findings.
    pub table: String,
    /// That table by its full name.
    pub relation: RelationName,
    /// Whether its bloat is old or growing.
    pub bloat: String,
    /// Where its size settles.
    pub forecast: String,
    /// What keeps its updates from being HOT.
    pub hot: String,
    /// What starts its vacuums.
    pub starts: String,
    /// What limits them.
    pub limits: String,
    /// The size of its heap at the end of the forecast.
    pub heap_pages_in_30_days: Option<u64>,
    /// That of its indexes.
    pub index_pages_in_30_days: Option<u64>,
}

/// One table, or one TOAST table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct TableStatus {
    /// Its database.
    pub database: Option<String>,
    /// `schema.name`. The TOAST table of `s.t` is `pg_toast.t_toast`, as in a report.
    pub table: String,
    /// Its name in findings.
    #[serde(skip)]
    pub label: String,
    /// `schema.name` of the table that it is a partition of, if the input says so.
    pub partition_of: Option<String>,
    /// Its rows.
    pub live_tuples: Option<u64>,
    /// `n_dead_tup`.
    pub dead_tuples: Option<u64>,
    /// The dead tuples above which it is due.
    pub vacuum_threshold: Option<u64>,
    /// `n_ins_since_vacuum`.
    pub inserts_since_vacuum: Option<u64>,
    /// The inserts above which it is due; `None` too if that trigger is off.
    pub insert_threshold: Option<u64>,
    /// `age(relfrozenxid)`.
    pub xid_age: Option<u64>,
    /// `mxid_age(relminmxid)`.
    pub multixact_age: Option<u64>,
    /// The XID age above which a vacuum is forced.
    pub freeze_max_age: u64,
    /// Whether it gets ordinary autovacuums.
    pub autovacuum_enabled: bool,
    /// Pages of the heap.
    pub heap_pages: Option<u64>,
    /// The share of those that VACUUM FULL would give back.
    pub bloat_share: Option<f64>,
    /// Pages of all its indexes.
    pub index_pages: Option<u64>,
    /// The share of the B-trees' pages that REINDEX would give back.
    pub index_bloat_share: Option<f64>,
    /// Its indexes.
    pub indexes: Vec<IndexStatus>,
    /// From now until it is due, at the rates seen; 0 if it is due.
    pub next_vacuum_s: Option<f64>,
    /// How long that vacuum will take. Only the first tables are simulated for it.
    pub next_vacuum_takes_s: Option<f64>,
}

/// One index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct IndexStatus {
    /// Its name.
    pub name: String,
    /// Its pages.
    pub pages: Option<u64>,
    /// The share of those that REINDEX would give back.
    pub bloat_share: Option<f64>,
    /// `idx_scan`.
    pub scans: Option<u64>,
}

/// A vacuum under way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct RunningVacuum {
    /// Its database.
    pub database: Option<String>,
    /// `schema.name`, or the table's OID.
    pub table: String,
    /// Its process.
    pub pid: Option<u32>,
    /// As in `pg_stat_progress_vacuum`.
    pub phase: String,
    /// The share of that phase that is done.
    pub phase_share: Option<f64>,
    /// Whether autovacuum runs it.
    pub automatic: Option<bool>,
    /// Whether it is to prevent wraparound.
    pub forced: bool,
    /// Passes over the indexes that have ended.
    pub index_passes: u64,
    /// How long it has run.
    pub elapsed_s: Option<f64>,
    /// How long it still needs, in all its phases.
    pub remaining_s: Option<f64>,
}

/// A query to run, whose result `vacsim diagnose` reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct NextQuery {
    /// What it would tell.
    pub why: String,
    /// The query.
    pub sql: String,
}
