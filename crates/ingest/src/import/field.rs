//! What a column or a metric stands for, under PostgreSQL's name for it and under those that people and tools give it.

use std::collections::HashMap;
use std::sync::LazyLock;

/// A figure about a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Figure {
    /// `n_dead_tup`.
    Dead,
    /// `n_live_tup`.
    Live,
    /// `n_tup_ins`.
    Inserts,
    /// `n_tup_upd`.
    Updates,
    /// `n_tup_del`.
    Deletes,
    /// `n_tup_hot_upd`.
    HotUpdates,
    /// `n_tup_newpage_upd`.
    NewpageUpdates,
    /// `n_ins_since_vacuum`.
    InsertsSinceVacuum,
    /// `n_mod_since_analyze`.
    ModsSinceAnalyze,
    /// `autovacuum_count`.
    Autovacuums,
    /// `vacuum_count`.
    ManualVacuums,
    /// `age(relfrozenxid)`.
    XidAge,
    /// `mxid_age(relminmxid)`.
    MultixactAge,
    /// `reltuples`.
    Reltuples,
    /// `relpages`.
    Pages,
    /// `relallvisible`.
    AllVisiblePages,
    /// The size of the heap.
    HeapBytes,
    /// The size of all its indexes.
    IndexBytes,
    /// The size of both.
    TotalBytes,
    /// `last_autovacuum`, in seconds since 1970; 0 if there was none.
    LastAutovacuum,
    /// `last_vacuum`, likewise.
    LastVacuum,
    /// `last_autoanalyze`, likewise.
    LastAutoanalyze,
    /// `last_analyze`, likewise.
    LastAnalyze,
}

impl Figure {
    pub(super) const COUNT: usize = Self::LastAnalyze as usize + 1;

    pub(super) fn is_time(self) -> bool {
        self >= Self::LastAutovacuum
    }

    pub(super) fn is_size(self) -> bool {
        matches!(self, Self::HeapBytes | Self::IndexBytes | Self::TotalBytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Figure(Figure),
    Time,
    Table,
    Schema,
    Database,
    Relid,
    Options,
    IsPartitionRoot,
    // Of pg_stat_user_indexes.
    Index,
    IndexScans,
    IsUnique,
    IsPrimary,
    IsReplicaIdentity,
    IsExclusion,
    // Of pg_stat_progress_vacuum.
    Phase,
    BlocksTotal,
    BlocksScanned,
    BlocksVacuumed,
    IndexPasses,
    IndexesTotal,
    IndexesProcessed,
    DeadItems,
    DeadCapacity,
    // Of pg_stat_activity, pg_replication_slots and pg_prepared_xacts.
    Kind,
    Pid,
    Query,
    State,
    BackendType,
    Started,
    Duration,
    Xid,
    Xmin,
    CatalogXmin,
    XminAge,
    CatalogXminAge,
    Slot,
    IsActive,
    WalStatus,
    Gid,
}

/// Each field's names, the usual one first. Letter case, spaces and punctuation do not count.
#[rustfmt::skip]
const NAMES: &[(Field, &[&str])] = {
    use {self::Figure::*, Field::{Figure as F, *}};
    &[
        (Time, &[
            "collectedAt", "time", "timestamp", "now", "ts", "sampled_at", "current_timestamp", "clock_timestamp",
            "statement_timestamp", "snapshot_time", "sample_time", "captured_at", "datetime", "date", "epoch",
        ]),
        (F(Dead), &["deadTuples", "n_dead_tup", "dead"]),
        (F(Live), &["liveTuples", "n_live_tup", "live"]),
        (F(Inserts), &["inserts", "n_tup_ins", "tup_ins", "ins", "inserted", "rows_inserted", "tuples_inserted"]),
        (F(Updates), &["updates", "n_tup_upd", "tup_upd", "upd", "updated", "rows_updated", "tuples_updated"]),
        (F(Deletes), &["deletes", "n_tup_del", "tup_del", "del", "deleted", "rows_deleted", "tuples_deleted"]),
        (F(HotUpdates), &["hotUpdates", "n_tup_hot_upd", "hot_upd", "hot", "hot_updated", "rows_hot_updated"]),
        (F(NewpageUpdates), &["n_tup_newpage_upd"]),
        (F(InsertsSinceVacuum), &["insertsSinceVacuum", "n_ins_since_vacuum", "ins_since_vacuum"]),
        (F(ModsSinceAnalyze), &["n_mod_since_analyze", "mod_since_analyze"]),
        (F(Autovacuums), &["autovacuum_count", "autovacuums", "av_count", "autovac_count", "autovacuum_runs"]),
        (F(ManualVacuums), &["vacuum_count", "vacuums"]),
        (F(XidAge), &[
            "frozenxidAge", "xid_age", "age", "tx_freeze_age", "relfrozenxid_age", "age_relfrozenxid", "table_age",
            "datfrozenxid_age", "age_datfrozenxid", "age_datfrozenxid_seconds", "database_age", "db_age", "txid_age",
            "transaction_age", "freeze_age", "oldest_xid_age", "max_age", "oldest_current_xid",
        ]),
        (F(MultixactAge), &[
            "minmxidAge", "multixact_age", "mxid_age", "relminmxid_age", "datminmxid_age", "age_datminmxid_seconds",
        ]),
        (F(Reltuples), &[
            "reltuples", "rows", "row_count", "row_estimate", "estimated_rows", "est_rows", "total_rows", "num_rows",
        ]),
        (F(Pages), &["relpages"]),
        (F(AllVisiblePages), &["relallvisible"]),
        (F(HeapBytes), &[
            "table_size", "table_size_bytes", "table_size_b", "table_bytes", "heap_size", "heap_bytes", "size",
            "pg_relation_size", "pg_table_size", "relation_size", "pg_size_pretty",
        ]),
        (F(IndexBytes), &["index_size", "index_size_bytes", "indexes_size", "index_bytes", "pg_indexes_size"]),
        (F(TotalBytes), &[
            "total_size", "size_bytes", "total_bytes", "total_relation_size_b", "pg_total_relation_size",
        ]),
        (F(LastAutovacuum), &["last_autovacuum", "autovacuum", "last_autovac", "last_av", "autovacuumed"]),
        (F(LastVacuum), &["last_vacuum", "vacuum", "last_manual_vacuum"]),
        (F(LastAutoanalyze), &["last_autoanalyze", "autoanalyze"]),
        (F(LastAnalyze), &["last_analyze", "analyze"]),
        (Table, &[
            "relname", "table", "tablename", "relation", "relation_name", "name", "tbl", "object_name", "regclass",
        ]),
        (Schema, &["schemaname", "schema", "nspname", "table_schema", "namespace"]),
        (Database, &["datname", "database", "dbname", "db", "database_name"]),
        (Relid, &["relid", "oid", "table_full_name"]),
        (Options, &["reloptions", "options"]),
        (IsPartitionRoot, &["is_part_root"]),
        (Index, &["indexrelname", "index", "indexname"]),
        (IndexScans, &["idx_scan", "index_scans", "scans"]),
        (IsUnique, &["indisunique", "is_unique", "unique"]),
        (IsPrimary, &["indisprimary", "is_primary", "primary"]),
        (IsReplicaIdentity, &["indisreplident"]),
        (IsExclusion, &["indisexclusion"]),
        (Phase, &["phase"]),
        (BlocksTotal, &["heap_blks_total"]),
        (BlocksScanned, &["heap_blks_scanned"]),
        (BlocksVacuumed, &["heap_blks_vacuumed"]),
        (IndexPasses, &["index_vacuum_count"]),
        (IndexesTotal, &["indexes_total"]),
        (IndexesProcessed, &["indexes_processed"]),
        (DeadItems, &["num_dead_tuples", "num_dead_item_ids"]),
        (DeadCapacity, &["max_dead_tuples"]),
        (Kind, &["kind"]),
        (Pid, &["pid"]),
        (Query, &["query", "mode"]),
        (State, &["state"]),
        (BackendType, &["backend_type"]),
        (Started, &["xact_start", "prepared", "since"]),
        (Duration, &["duration", "xact_duration", "xact_age", "runtime", "elapsed", "running_for"]),
        (Xid, &["backend_xid", "transaction"]),
        (Xmin, &["backend_xmin", "xmin"]),
        (CatalogXmin, &["catalog_xmin"]),
        (XminAge, &["xmin_age", "backend_xmin_age", "age_xmin", "age_backend_xmin"]),
        (CatalogXminAge, &["catalog_xmin_age", "age_catalog_xmin"]),
        (Slot, &["slot_name"]),
        (IsActive, &["active"]),
        (WalStatus, &["wal_status"]),
        (Gid, &["gid"]),
    ]
};

/// Words that make a heading a figure derived from a count, and not the count.
const DERIVED: [&str; 16] = [
    "%", "/", "pct", "perc", "ratio", "rate", "frac", "share", "max", "thresh", "limit", "byte", "size", "len", "lock",
    "avg",
];

static BY_NAME: LazyLock<HashMap<String, Field>> =
    LazyLock::new(|| NAMES.iter().flat_map(|(field, names)| names.iter().map(|name| (plain(name), *field))).collect());

fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_ascii_alphanumeric() || "%/".contains(*c)).collect::<String>().to_ascii_lowercase()
}

impl Field {
    /// By one of its listed names.
    pub(super) fn named(name: &str) -> Option<Self> {
        BY_NAME.get(&plain(name)).copied()
    }

    /// By a name that somebody made up, such as `Dead Rows` or `last_auto_vacuum_at`.
    pub(super) fn resembling(heading: &str) -> Option<Self> {
        let name = plain(heading);
        if name.len() > 32 || heading.contains(['{', '=']) || DERIVED.iter().any(|word| name.contains(word)) {
            return None;
        }
        let counts =
            |what: &str| name.contains(what) && ["tup", "row", "count", "num"].iter().any(|w| name.contains(w));
        let has = |words: &[&str]| words.iter().all(|word| name.contains(word));
        Some(Self::Figure(match () {
            _ if counts("dead") && !name.contains("live") => Figure::Dead,
            _ if counts("live") && !name.contains("dead") => Figure::Live,
            _ if has(&["since"]) => return has(&["ins", "vacuum"]).then_some(Self::Figure(Figure::InsertsSinceVacuum)),
            _ if has(&["last", "autovac"]) => Figure::LastAutovacuum,
            _ if has(&["last", "autoanaly"]) => Figure::LastAutoanalyze,
            _ if counts("autovac") => Figure::Autovacuums,
            _ if has(&["mxid", "age"]) || has(&["multixact", "age"]) => Figure::MultixactAge,
            _ if has(&["xid", "age"]) => Figure::XidAge,
            _ => return None,
        }))
    }

    /// By the end of a metric's name, such as `pg_stat_user_tables_n_dead_tup`.
    pub(super) fn of_metric(metric: &str) -> Option<Figure> {
        let metric = metric.strip_suffix("_total").unwrap_or(metric);
        // `pg_statio_user_tables_...` and the like have figures of the same names.
        let is_about_tables = ["table", "database"].iter().any(|word| metric.contains(word));
        let ends = metric
            .match_indices('_')
            .map(|(at, _)| &metric[at + 1..])
            .filter(|end| is_about_tables && end.contains('_'));
        match [metric].into_iter().chain(ends).find_map(Self::named)? {
            Self::Figure(figure) => Some(figure),
            _ => None,
        }
    }

    /// Its usual names, for a message.
    pub(super) fn names(self) -> &'static [&'static str] {
        NAMES.iter().find(|(field, _)| *field == self).map_or(&[], |(_, names)| names)
    }

    pub(super) fn name(self) -> &'static str {
        self.names().first().copied().unwrap_or_default()
    }
}
