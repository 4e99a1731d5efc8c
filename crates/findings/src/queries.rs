//! Queries that only read. `vacsim diagnose` reads their results.
//!
//! None locks a table, so none waits behind queued DDL. That is why sizes come from `relpages`.

/// Lists whatever holds the horizon, the oldest first.
pub const HOLDERS: &str = "\
SELECT CASE WHEN datname IS NULL THEN 'standby' WHEN backend_xid IS NULL THEN 'snapshot'
  ELSE 'writer' END AS kind, pid::text AS name, datname::text, state,
  greatest(age(backend_xid), age(backend_xmin)) AS xid_age, xact_start AS since, now()
FROM pg_stat_activity WHERE coalesce(backend_xid, backend_xmin) IS NOT NULL
  AND pid <> pg_backend_pid()
  AND coalesce(leader_pid, pid) NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
UNION ALL SELECT 'prepared', gid, database, NULL, age(transaction), prepared, now()
FROM pg_prepared_xacts
UNION ALL SELECT CASE WHEN xmin IS NULL THEN 'logical_slot' ELSE 'slot' END, slot_name, database,
  CASE WHEN active THEN 'active' ELSE 'inactive' END, age(coalesce(xmin, catalog_xmin)), NULL, now()
FROM pg_replication_slots
WHERE coalesce(xmin, catalog_xmin) IS NOT NULL AND wal_status IS DISTINCT FROM 'lost'
ORDER BY xid_age DESC;";

macro_rules! oldest_tables {
    ($age:literal) => {
        concat!(
            "SELECT nspname, relname, age(relfrozenxid) AS xid_age, mxid_age(relminmxid) AS mxid_age, relpages\n",
            "FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace\n",
            "WHERE relkind IN ('r', 'm', 't') ORDER BY ",
            $age,
            " DESC LIMIT 20;"
        )
    };
}

/// Lists the tables of a database that have the oldest XIDs.
pub const OLDEST_TABLES: &str = oldest_tables!("xid_age");
/// The same for multixacts.
pub const OLDEST_MULTIXACTS: &str = oldest_tables!("mxid_age");

/// Lists the vacuums under way.
pub const RUNNING: &str = "\
SELECT now(), relid::regclass AS table, p.*, xact_start, left(query, 200) AS query
FROM pg_stat_progress_vacuum p JOIN pg_stat_activity USING (pid);";

/// Everything about the tables with most dead tuples that a diagnosis can use.
pub const TABLES: &str = "\
SELECT now(), s.*, reltuples, relpages, relallvisible, reloptions, age(relfrozenxid) AS xid_age,
  (SELECT sum(relpages) * 8192 FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = relid) AS index_size
FROM pg_stat_user_tables s JOIN pg_class ON oid = relid
WHERE relkind <> 'p' ORDER BY n_dead_tup DESC LIMIT 50;";

/// Lists the sessions that wait for a lock, and those that they wait for.
pub const BLOCKED: &str = "\
SELECT now(), pid, pg_blocking_pids(pid) AS blocked_by, wait_event_type, xact_start, left(query, 200) AS query
FROM pg_stat_activity WHERE wait_event_type = 'Lock'
  OR pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')
ORDER BY xact_start;";

/// Lists the ages of the databases.
pub const DATABASES: &str = "\
SELECT datname, age(datfrozenxid), mxid_age(datminmxid) FROM pg_database WHERE datconnlimit <> -2 ORDER BY 2 DESC;";

/// Shows whether autovacuum is on.
pub const SWITCHES: &str = "SELECT name, setting FROM pg_settings WHERE name IN ('autovacuum', 'track_counts');";

/// Lists autovacuum's processes.
pub const WORKERS: &str =
    "SELECT pid, backend_type, backend_start, query FROM pg_stat_activity WHERE backend_type LIKE 'autovacuum%';";
