//! Statements that findings offer. Names are quoted, so that they stay names.

/// Lists whatever holds the horizon, the oldest first. `vacsim diagnose` reads its result.
pub const HOLDERS: &str = "\
SELECT CASE WHEN datname IS NULL THEN 'standby' WHEN backend_xid IS NULL THEN 'snapshot'
  ELSE 'writer' END AS kind, pid::text AS name, datname::text,
  greatest(age(backend_xid), age(backend_xmin)) AS xid_age, xact_start AS since, now()
FROM pg_stat_activity WHERE coalesce(backend_xid, backend_xmin) IS NOT NULL
  AND pid <> pg_backend_pid()
  AND coalesce(leader_pid, pid) NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
UNION ALL SELECT 'prepared', gid, database, age(transaction), prepared, now()
FROM pg_prepared_xacts
UNION ALL SELECT CASE WHEN xmin IS NULL THEN 'logical_slot' ELSE 'slot' END,
  slot_name, database, age(coalesce(xmin, catalog_xmin)), NULL, now()
FROM pg_replication_slots
WHERE coalesce(xmin, catalog_xmin) IS NOT NULL AND wal_status IS DISTINCT FROM 'lost'
ORDER BY xid_age DESC;";

/// Lists the oldest tables of a database.
pub const OLDEST_TABLES: &str = "\
SELECT oid::regclass AS table, age(relfrozenxid) AS xid_age, mxid_age(relminmxid) AS mxid_age,
  pg_relation_size(oid) AS table_size
FROM pg_class WHERE relkind IN ('r', 'm', 't') ORDER BY xid_age DESC LIMIT 20;";

/// Lists the vacuums under way.
pub const RUNNING: &str = "\
SELECT now(), relid::regclass AS table, p.*, xact_start, left(query, 200) AS query
FROM pg_stat_progress_vacuum p JOIN pg_stat_activity USING (pid);";

/// A name, in quotes if it needs them.
pub fn identifier(name: &str) -> String {
    vacsim_pg::sql::identifier(name)
}

/// A string constant.
pub fn literal(text: &str) -> String {
    vacsim_pg::sql::literal(text)
}

/// A table or an index with its schema.
pub fn relation(schema: &str, name: &str) -> String {
    format!("{}.{}", identifier(schema), identifier(name))
}

/// Cancels the autovacuum of a [`relation`]. A manual VACUUM queues behind one that prevents wraparound.
pub fn cancel_autovacuum(relation: &str) -> String {
    format!(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_progress_vacuum\n\
         WHERE datname = current_database() AND relid = {}::regclass;",
        literal(relation)
    )
}

/// The quickest vacuum that lowers a [`relation`]'s age.
pub fn emergency_vacuum(relation: &str) -> String {
    format!("VACUUM (INDEX_CLEANUP off, TRUNCATE off, VERBOSE) {relation};")
}

/// The remedy for a bloated [`relation`]'s heap or indexes, and its statement.
pub fn rebuild(relation: &str, is_heap: bool) -> (&'static str, String) {
    match is_heap {
        true => (
            "If the table will not grow into that room, rewrite it: with pg_repack while it is in use, or with VACUUM \
             FULL, which blocks every query until it ends.",
            format!("VACUUM (FULL, ANALYZE) {relation};"),
        ),
        false => ("Rebuild the indexes, which blocks no query.", format!("REINDEX TABLE CONCURRENTLY {relation};")),
    }
}
