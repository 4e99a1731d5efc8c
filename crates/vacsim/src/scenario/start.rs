//! `start` and `toast_start`: the state that a table starts in.

use serde::{Deserialize, Serialize};

use super::is_default;

/// The present state of a table on a running server. What is left out is as in a freshly loaded table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Start {
    /// Pages of the heap. Those that the rows do not need are free space, spread evenly.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heap_pages: Option<u64>,
    /// Those of them that hold no row at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub empty_pages: u64,
    /// Those of them that hold half as many rows as the others. They are the pages that the workload changes most.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sparse_pages: u64,
    /// Of a TOAST table: the pages of its index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub index_pages: Option<u64>,
    /// Share of the pages that are as full as inserts left them. Only the others then have free space.
    #[serde(default, skip_serializing_if = "is_default")]
    pub packed: f64,
    /// `n_dead_tup`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dead_tuples: u64,
    /// Those of them that HOT updates left. Pruning takes these off the count, without a vacuum.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hot_dead_tuples: u64,
    /// `n_ins_since_vacuum`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inserts_since_vacuum: u64,
    /// `n_mod_since_analyze`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mods_since_analyze: u64,
    /// `pg_class.reltuples`; -1 if the table was never counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reltuples: Option<f64>,
    /// Share of the pages that are all-visible.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all_visible: Option<f64>,
    /// Share of the pages that are all-frozen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub all_frozen: Option<f64>,
    /// `age(relfrozenxid)`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub xid_age: u64,
    /// `mxid_age(relminmxid)`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub multixact_age: u64,
    /// An autovacuum that is under way, which a worker takes up as the clock starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vacuum: Option<VacuumProgress>,
}

/// How far a vacuum has come. Each is a share from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct VacuumProgress {
    /// `heap_blks_scanned / heap_blks_total`.
    pub scanned: f64,
    /// Once the whole heap is scanned: the indexes that are done.
    #[serde(skip_serializing_if = "is_default")]
    pub indexes: f64,
    /// Once those are all done: `heap_blks_vacuumed / heap_blks_total`.
    #[serde(skip_serializing_if = "is_default")]
    pub vacuumed: f64,
}
