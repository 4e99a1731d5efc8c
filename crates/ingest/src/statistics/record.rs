//! The lines that the queries write. Some are arrays and not objects, so the order of those fields matters.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::activity::{Holder, LockWait, MultixactCounters, Progress};
use super::catalog::{ColumnProfile, Definition, Oid, Server};
use super::counters::{CatalogChurn, State, Usage};
use super::pages::{PendingList, RowSample, VisibilityMap};
use super::statements::StatementCount;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Server(Server),
    Host(String),
    Residence { oid: Oid, hits: Vec<u64> },
    Table(Definition),
    Profile { oid: Oid, columns: BTreeMap<String, ColumnProfile> },
    Sizes(BTreeMap<Oid, u32>),
    Usage { at_s: f64, relations: Vec<(Oid, Usage)> },
    Control(MultixactCounters),
    Sample(Sample),
    Statements(Vec<StatementCount>),
    Jobs { at_s: f64, calls: BTreeMap<String, f64> },
    Pending(PendingList),
    Map(VisibilityMap),
    Rows(RowSample),
}

#[derive(Deserialize)]
pub(super) struct Sample {
    pub(super) at_s: f64,
    pub(super) next_xid: u64,
    pub(super) next_multixact: i32,
    pub(super) reset_at_s: Option<f64>,
    pub(super) clients: i32,
    #[serde(default)]
    pub(super) writes: BTreeMap<String, f64>,
    pub(super) created: Option<CatalogChurn>,
    pub(super) vacuuming: Vec<Oid>,
    #[serde(default)]
    pub(super) vacuums: Vec<Progress>,
    #[serde(default)]
    pub(super) lock_waits: Vec<LockWait>,
    pub(super) holders: Vec<Holder>,
    pub(super) tables: Vec<(Oid, State)>,
}
