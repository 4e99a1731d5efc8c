//! The names under which PostgreSQL, people and tools give each column.

use super::field::{Field, Figure};

/// Each field's names, the usual one first. Letter case, spaces and punctuation do not count.
#[rustfmt::skip]
pub(super) const NAMES: &[(Field, &[&str])] = {
    use {self::Figure::*, Field::{Figure as F, *}};
    &[
        (Time, &[
            "collectedAt", "time", "timestamp", "now", "ts", "sampled_at", "current_timestamp", "clock_timestamp",
            "statement_timestamp", "snapshot_time", "sample_time", "captured_at", "datetime", "date", "epoch",
        ]),
        (F(Dead), &["deadTuples", "n_dead_tup", "dead", "dead_tuple_count"]),
        (F(Live), &["liveTuples", "n_live_tup", "live", "tuple_count", "approx_tuple_count"]),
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
            "transaction_age", "freeze_age", "oldest_xid_age", "max_age", "oldest_current_xid", "oldest_xid",
        ]),
        (F(MultixactAge), &[
            "minmxidAge", "multixact_age", "mxid_age", "relminmxid_age", "datminmxid_age", "age_datminmxid_seconds",
        ]),
        (F(Reltuples), &[
            "reltuples", "rows", "row_count", "row_estimate", "estimated_rows", "est_rows", "total_rows", "num_rows",
        ]),
        (F(Pages), &["relpages"]),
        (F(AllVisiblePages), &["relallvisible"]),
        (F(HeapBytes), &["pg_relation_size", "heap_size", "relation_size", "table_len"]),
        (F(Bytes), &["table_size", "size", "pg_size_pretty", "real_size", "data_size"]),
        (F(TableBytes), &["pg_table_size", "table_size_bytes", "table_size_b"]),
        (F(ToastBytes), &["toast_size", "toast_size_b", "toast"]),
        (F(IndexBytes), &["index_size", "indexes_size", "pg_indexes_size", "idx_size", "indices_size"]),
        (F(TotalBytes), &[
            "total_size", "size_bytes", "total_relation_size_b", "pg_total_relation_size", "total_relation_size",
        ]),
        (F(NoAutovacuum), &["no_autovacuum"]),
        (F(IsPartitionRoot), &["is_part_root"]),
        (F(LastAutovacuum), &["last_autovacuum", "autovacuum", "last_autovac", "last_av", "autovacuumed"]),
        (F(LastVacuum), &["last_vacuum", "vacuum", "last_manual_vacuum"]),
        (F(LastAutoanalyze), &["last_autoanalyze", "autoanalyze"]),
        (F(LastAnalyze), &["last_analyze", "analyze"]),
        (Table, &[
            "relname", "table", "tablename", "relation", "relation_name", "tbl", "tblname", "object_name", "regclass",
        ]),
        (Name, &["name"]),
        (Schema, &["schemaname", "schema", "nspname", "table_schema", "namespace", "schema_name"]),
        (Database, &["real_dbname", "datname", "database", "dbname", "db", "database_name", "current_database"]),
        (Relid, &["relid", "oid", "table_full_name"]),
        (Options, &["reloptions", "options"]),
        (Setting, &["setting", "current_setting"]),
        (Encoding, &["encoding"]),
        (Index, &["indexrelname", "index", "indexname", "idxname", "iname"]),
        (IndexScans, &["idx_scan", "index_scans", "scans"]),
        (IsUnique, &["indisunique", "is_unique", "unique"]),
        (IsPrimary, &["indisprimary", "is_primary", "primary"]),
        (IsReplicaIdentity, &["indisreplident"]),
        (IsExclusion, &["indisexclusion"]),
        (WastedBytes, &["bloat_size", "wastedbytes", "wasted_size", "waste", "wasted", "wasted_space"]),
        (WastedPercent, &["bloat_pct", "pct_bloat", "bloat_percent", "bloat_percentage", "bloat %", "percent_bloat"]),
        (BloatFactor, &["tbloat", "bloat", "table_bloat", "bloat_factor"]),
        (IndexWastedBytes, &["wastedibytes", "wastedisize"]),
        (IndexBloatFactor, &["ibloat"]),
        (IsUnsure, &["is_na"]),
        (FreeBytes, &["free_space", "approx_free_space"]),
        (FreePercent, &["free_percent", "approx_free_percent"]),
        (DeadBytes, &["dead_tuple_len"]),
        (DeadPercent, &["dead_tuple_percent"]),
        (LeafPages, &["leaf_pages"]),
        (LeafDensity, &["avg_leaf_density"]),
        (Phase, &["phase"]),
        (BlocksTotal, &["heap_blks_total"]),
        (BlocksScanned, &["heap_blks_scanned"]),
        (BlocksVacuumed, &["heap_blks_vacuumed"]),
        (ScannedBytes, &["scanned"]),
        (VacuumedBytes, &["vacuumed"]),
        (IndexPasses, &["index_vacuum_count"]),
        (IndexesTotal, &["indexes_total"]),
        (IndexesProcessed, &["indexes_processed"]),
        (DeadItems, &["num_dead_tuples", "num_dead_item_ids"]),
        (DeadCapacity, &["max_dead_tuples"]),
        (DeadItemBytes, &["dead_tuple_bytes"]),
        (DeadCapacityBytes, &["max_dead_tuple_bytes"]),
        (Kind, &["kind", "type", "relkind"]),
        (Pid, &["pid", "procpid", "blocked_pid", "waiting_pid"]),
        (Query, &[
            "query", "current_query", "last_query", "statement", "query_text", "left", "substr", "substring",
            "blocked_query", "blocked_statement", "waiting_query",
        ]),
        (State, &["state"]),
        (BackendType, &["backend_type"]),
        (Started, &["xact_start", "prepared", "since", "transaction_start", "txn_start"]),
        (Duration, &["duration", "xact_duration", "xact_age", "runtime", "elapsed", "running_for"]),
        (Xid, &["backend_xid", "transaction"]),
        (Xmin, &["backend_xmin", "xmin"]),
        (CatalogXmin, &["catalog_xmin"]),
        (XminAge, &["xmin_age", "backend_xmin_age", "age_xmin", "age_backend_xmin", "horizon_age"]),
        (CatalogXminAge, &["catalog_xmin_age", "age_catalog_xmin"]),
        (Slot, &["slot_name"]),
        (IsActive, &["active"]),
        (WalStatus, &["wal_status"]),
        (Gid, &["gid"]),
        (KeptWal, &["retained_wal", "wal_retained", "retained_size", "slot_lag", "replication_slot_lag", "lag_size"]),
        (Application, &["application_name", "application", "app"]),
        (Replication, &["sync_state", "sent_lsn", "replay_lsn"]),
        (QueryStarted, &["query_start", "state_change", "waitstart"]),
        (QueryDuration, &[
            "query_duration", "query_age", "query_time", "query_runtime", "waiting_for", "wait_duration", "waited",
            "blocked_duration", "waiting_duration", "idle_for", "idle_duration",
        ]),
        (Mode, &["mode", "lock_mode", "waiting_mode"]),
        (LockType, &["locktype"]),
        (IsGranted, &["granted"]),
        (IsWaiting, &["waiting"]),
        (WaitType, &["wait_event_type"]),
        (WaitEvent, &["wait_event"]),
        (BlockedBy, &["pg_blocking_pids", "blocked_by", "blocking_pid", "blocking_pids", "blockers", "other_pid", "wait_for"]),
        (BlockingQuery, &["blocking_query", "blocking_statement", "current_statement_in_blocking_process", "other_query"]),
    ]
};

/// Columns that PostgreSQL's views and the usual queries have, and that cannot hide trouble with vacuum.
#[rustfmt::skip]
pub(super) const IRRELEVANT: &[&str] = &[
    // pg_stat_user_tables and pg_stat_user_indexes.
    "seq_scan", "last_seq_scan", "seq_tup_read", "last_idx_scan", "idx_tup_fetch", "idx_tup_read", "analyze_count",
    "autoanalyze_count", "total_vacuum_time", "total_autovacuum_time", "total_analyze_time", "total_autoanalyze_time",
    "stats_reset", "indexrelid", "indrelid", "indexdef",
    // pg_class, pg_database, and psql's lists.
    "relnamespace", "reltype", "reloftype", "relowner", "relam", "relfilenode", "reltablespace", "reltoastrelid",
    "relallfrozen", "relhasindex", "relisshared", "relpersistence", "relnatts", "relchecks", "relhasrules",
    "relhastriggers", "relhassubclass", "relrowsecurity", "relforcerowsecurity", "relispopulated", "relreplident",
    "relispartition", "relrewrite", "relacl", "relpartbound", "owner", "persistence", "access_method", "description",
    "tablespace", "datid", "datallowconn", "datistemplate", "(index)", "#", "rank", "row_number",
    // pgwatch.
    "seconds_since_last_vacuum", "seconds_since_last_analyze", "last_seq_scan_s", "table_size_cardinality_mb", "epoch_ns",
    "sys_id", "tag_data", "data",
    // pgstattuple and the queries that estimate bloat.
    "tuple_len", "tuple_percent", "approx_tuple_len", "approx_tuple_percent", "scanned_percent", "version", "tree_level",
    "root_block_no", "internal_pages", "empty_pages", "deleted_pages", "leaf_fragmentation", "fillfactor", "can_estimate",
    "otta", "iotta", "ituples", "ipages",
    // pg_stat_activity, pg_stat_replication and pg_stat_progress_vacuum.
    "leader_pid", "usesysid", "usename", "user", "username", "rolname", "client_addr", "client_hostname", "client_port",
    "backend_start", "query_id", "write_lsn", "flush_lsn", "write_lag", "flush_lag", "replay_lag", "sync_priority",
    "reply_time", "delay_time", "started_by",
    // pg_replication_slots.
    "plugin", "slot_type", "datoid", "temporary", "active_pid", "restart_lsn", "confirmed_flush_lsn", "safe_wal_size",
    "two_phase", "two_phase_at", "inactive_since", "conflicting", "invalidation_reason", "failover", "synced",
    // pg_locks, and the queries that join it to itself.
    "page", "tuple", "virtualxid", "transactionid", "classid", "objid", "objsubid", "virtualtransaction", "fastpath",
    "blocked_user", "blocking_user", "blocked_application", "blocking_application",
];

/// Words that make a heading a figure derived from another, and not the figure itself.
pub(super) const DERIVED: [&str; 17] = [
    "%",
    "/",
    "pct",
    "perc",
    "ratio",
    "rate",
    "frac",
    "share",
    "max",
    "thresh",
    "limit",
    "byte",
    "size",
    "len",
    "lock",
    "avg",
    "remaining",
];

/// What a heading with one of these words says again, if the result has one of those columns too.
#[rustfmt::skip]
pub(super) const RESTATED: &[(&[&str], &[Field])] = {
    use {self::Figure::*, Field::{Figure as F, *}};
    &[
        (&["dead", "live"], &[F(Dead), Phase]),
        (&["hot"], &[F(HotUpdates)]),
        (&["wrap", "towards", "frozenxid", "freezemax", "xidsleft", "xidsremaining"], &[F(XidAge)]),
        (&["minmxid"], &[F(MultixactAge)]),
        (&["bloat", "extra", "wasted"], &[WastedBytes, WastedPercent]),
        (&["scanned", "vacuumed"], &[BlocksScanned, ScannedBytes]),
    ]
};
