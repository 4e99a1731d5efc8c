-- Exports what vacsim needs to know about one database of PostgreSQL 13 or later:
--
--     psql -X -d shop -v seconds=60 -f export.sql >> shop.jsonl
--     vacsim import shop.jsonl -o shop.toml
--
-- Append a run for each database, or later runs for a longer view. Any login will do; pg_monitor sees more.
-- It only reads. The output has names, counts and settings, but no row, no value of a column and no statement's text.
-- `vacsim capture` runs these same queries.
--
--     -v seconds=N              the window; 60 by default
--     -v sample_pages=N         read about N pages of each of the 50 most written tables, at both ends of the window;
--                               300 by default, and 0 for none
--     -v statements_db=NAME     the database that has pg_stat_statements, if this one does not

\set QUIET on
\set ECHO none
\set ON_ERROR_STOP off
\set AUTOCOMMIT on
\set FETCH_COUNT 0
\timing off
\encoding UTF8
\pset format unaligned
\pset tuples_only on
\pset expanded off
\pset pager off
-- SQL_ASCII has no encoding to convert from, so its names are taken as the bytes that they are.
SELECT CASE pg_catalog.getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END AS client_bytes \gset
\encoding :client_bytes

-- Goes before each query, in the same short transaction, so nothing is left behind on a pooled connection.
SELECT $guard$
SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY;
SET LOCAL lock_timeout = '150ms';
SET LOCAL statement_timeout = '30s';
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL row_security = off;
SET LOCAL jit = off;
SET LOCAL DateStyle = ISO;
SET LOCAL citus.show_shards_for_app_name_prefixes = '*';
SET LOCAL max_parallel_workers_per_gather = 0;
$guard$ AS guard \gset

-- Settings with a number, a switch or a choice for a value. Free text, which may hold a password, is left out.
SELECT $server$
SELECT jsonb_build_object('server', jsonb_build_object(
  'database', current_database(),
  'role', current_user,
  'name', nullif(current_setting('cluster_name'), ''),
  'at_s', extract(epoch FROM statement_timestamp()),
  'started_at_s', extract(epoch FROM pg_postmaster_start_time()),
  'time_zone', current_setting('TimeZone'),
  'utc_offset_s', extract(timezone FROM statement_timestamp()),
  'version', current_setting('server_version_num')::int,
  'standby', pg_is_in_recovery(),
  'sees_activity', pg_has_role('pg_read_all_stats', 'USAGE'),
  'settings', (
    SELECT jsonb_object_agg(name, jsonb_build_array(reset_val, source))
    FROM pg_settings WHERE vartype <> 'string'),
  'setting_files', (
    SELECT coalesce(jsonb_object_agg(name, regexp_replace(sourcefile, '.*[/\\]', '')), '{}')
    FROM pg_settings WHERE vartype <> 'string' AND sourcefile IS NOT NULL),
  'pending_restart', ARRAY(SELECT name FROM pg_settings WHERE pending_restart),
  'signs', ARRAY(
    SELECT 'role ' || rolname FROM pg_roles
    WHERE rolname ~ '^(rds_?(admin|superuser)|cloudsql(admin|superuser)|alloydb(admin|superuser)|azure_pg_admin|azuresu'
      '|streaming_replica|neon_superuser|supabase_admin)$'
    UNION SELECT 'setting ' || split_part(name, '.', 1) FROM pg_settings WHERE name LIKE '%.%'
    UNION SELECT 'function ' || proname FROM pg_proc WHERE proname = 'aurora_version'
    UNION SELECT 'application Patroni' FROM pg_stat_activity WHERE application_name LIKE 'Patroni%'),
  'databases', (
    SELECT jsonb_agg(jsonb_build_object(
      'name', datname,
      'template', datistemplate,
      'invalid', datconnlimit = -2,
      'xid_age', greatest(age(datfrozenxid), 0),
      'multixact_age', greatest(mxid_age(datminmxid), 0),
      'open', datallowconn AND datconnlimit <> -2 AND has_database_privilege(oid, 'CONNECT')) ORDER BY oid)
    FROM pg_database),
  'catalog_xid_age', (
    SELECT greatest(max(age(relfrozenxid)), 0) FROM pg_class WHERE oid < 16384 AND relkind IN ('r', 't')),
  'large_catalogs', ARRAY(
    SELECT jsonb_build_object('schema', s.schemaname, 'name', c.relname, 'pages', pages,
      'reltuples', reltuples, 'live', n_live_tup, 'dead', n_dead_tup, 'xid_age', greatest(age(relfrozenxid), 0),
      'data_bytes', (
        SELECT sum(avg_width * (1 - null_frac)) FROM pg_stats WHERE schemaname = s.schemaname AND tablename = c.relname))
    FROM pg_class c JOIN pg_stat_all_tables s ON relid = c.oid, LATERAL (VALUES (CASE
      WHEN c.oid >= 16384 OR c.oid IN (
        SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL) THEN relpages
      ELSE pg_relation_size(c.oid) / current_setting('block_size')::int END)) size(pages)
    WHERE c.oid < 16384 AND (pages >= 1024 OR n_dead_tup >= 10000)),
  'temporary_tables', ARRAY(
    SELECT jsonb_build_object('schema', nspname, 'name', relname,
      'xid_age', greatest(age(relfrozenxid), 0), 'multixact_age', greatest(mxid_age(relminmxid), 0))
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND relpersistence = 't' ORDER BY age(relfrozenxid) DESC LIMIT 10),
  'uncommitted', ARRAY(
    SELECT DISTINCT relation::int8 FROM pg_locks LEFT JOIN pg_stat_activity a USING (pid)
    WHERE mode = 'RowExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND (pid IS NULL OR backend_xid IS NOT NULL AND xact_start < statement_timestamp() - interval '1s')),
  'slots', ARRAY(
    SELECT jsonb_build_object('name', slot_name, 'active', active, 'wal_bytes', pg_current_wal_lsn() - restart_lsn)
    FROM pg_replication_slots WHERE restart_lsn IS NOT NULL AND NOT pg_is_in_recovery()),
  'extensions', ARRAY(SELECT extname FROM pg_extension ORDER BY extname)))
$server$ AS server \gset

-- Tables and indexes, from the catalogs alone: pg_get_indexdef and its kin would wait behind a lock.
SELECT $tables$
WITH RECURSIVE lineage(child, ancestor) AS (
  SELECT inhrelid, inhparent FROM pg_inherits
  UNION SELECT child, inhparent FROM lineage JOIN pg_inherits ON inhrelid = ancestor)
SELECT jsonb_build_object('table', jsonb_build_object(
  'oid', c.oid::int8, 'schema', n.nspname, 'name', c.relname,
  'unlogged', c.relpersistence = 'u',
  'ancestors', coalesce(l.ancestors, '{}'),
  'parent', (
    SELECT jsonb_build_object('oid', p.oid::int8, 'schema', pn.nspname, 'name', p.relname, 'strategy', partstrat,
      'analyzed', p.reltuples > 0 OR pg_stat_get_last_analyze_time(p.oid) IS NOT NULL,
      'from_s', extract(epoch FROM bound[1]::timestamptz), 'to_s', extract(epoch FROM bound[2]::timestamptz))
    FROM pg_inherits JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
    LEFT JOIN pg_partitioned_table ON partrelid = p.oid
    LEFT JOIN pg_attribute ON attrelid = p.oid AND attnum = partattrs[0] AND atttypid IN (1082, 1114, 1184)
    LEFT JOIN regexp_match(CASE WHEN attnum > 0 THEN pg_get_expr(c.relpartbound, 0) END,
      $re$FROM \('(\d[^']*)'\) TO \('(\d[^']*)'\)$re$) bound ON true
    WHERE inhrelid = c.oid ORDER BY inhseqno LIMIT 1),
  'foreign_keys', (
    SELECT coalesce(jsonb_agg(jsonb_build_object(
      'columns', conkey, 'parent', confrelid::int8, 'cascades', confdeltype = 'c') ORDER BY oid), '[]')
    FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f'),
  'options', coalesce(c.reloptions, '{}'),
  'toast', nullif(c.reltoastrelid, 0)::int8,
  'toast_index', (SELECT min(indexrelid::int8) FROM pg_index WHERE indrelid = c.reltoastrelid AND indisvalid),
  'toast_options', coalesce((SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid), '{}'),
  'columns', (
    SELECT coalesce(jsonb_agg(jsonb_build_object(
      'number', attnum, 'name', attname, 'type', coalesce(base.typname, t.typname), 'bytes', attlen,
      'modifier', greatest(atttypmod, t.typtypmod), 'enum', t.typtype = 'e', 'nullable', NOT attnotnull,
      'rises', attidentity <> '' OR (atthasdef AND EXISTS (
        SELECT FROM pg_attrdef WHERE adrelid = c.oid AND adnum = attnum
          AND adbin::text ~ ':funcid (1574|1299|2647|2648|2649) |SQLVALUEFUNCTION')))
      ORDER BY attnum), '[]')
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  'indexes', (
    SELECT coalesce(jsonb_agg(jsonb_build_object(
      'oid', i.oid::int8, 'name', i.relname, 'method', amname, 'unique', indisunique, 'primary', indisprimary,
      'exclusion', indisexclusion,
      'building', NOT indisvalid AND EXISTS (
        SELECT FROM pg_stat_progress_create_index WHERE datname = current_database() AND coalesce(relid, c.oid) = c.oid),
      'valid', indisvalid, 'columns', indkey::int2[], 'key_count', indnkeyatts,
      'expression_columns', ARRAY(SELECT (regexp_matches(indexprs::text, ':varattno ([0-9]+)', 'g'))[1]::int),
      'predicate_columns', ARRAY(SELECT (regexp_matches(indpred::text, ':varattno ([0-9]+)', 'g'))[1]::int),
      'options', coalesce(i.reloptions, '{}'), 'tuples', i.reltuples, 'pages', i.relpages) ORDER BY i.oid), '[]')
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am ON pg_am.oid = i.relam
    WHERE indrelid = c.oid AND indisready)))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN (SELECT child, array_agg(ancestor::int8) AS ancestors FROM lineage GROUP BY child) l ON l.child = c.oid
WHERE c.relkind IN ('r', 'm') AND c.relpersistence <> 't' AND c.oid >= 16384
$tables$ AS tables \gset

-- Widths and frequencies of the columns that this role may read, without the values.
SELECT $profiles$
SELECT jsonb_build_object('profile', jsonb_build_object('oid', c.oid::int8, 'columns', s.columns))
FROM (
  SELECT schemaname, tablename, jsonb_object_agg(attname, jsonb_build_object(
    'width', avg_width, 'null_frac', null_frac, 'distinct', n_distinct, 'correlation', correlation,
    'common', most_common_freqs[1], 'elements', elem_count_histogram[cardinality(elem_count_histogram)])) AS columns
  FROM pg_stats WHERE NOT inherited AND schemaname NOT IN ('pg_catalog', 'information_schema')
  GROUP BY schemaname, tablename) s
JOIN pg_namespace n ON n.nspname = s.schemaname
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = s.tablename
$profiles$ AS profiles \gset

-- Sizes in pages, passing over whatever is locked or about to be.
SELECT $sizes$
SELECT jsonb_build_object('sizes', coalesce(jsonb_strip_nulls(jsonb_object_agg(
  oid, pg_relation_size(oid) / current_setting('block_size')::int)), '{}'))
FROM pg_class
WHERE relkind IN ('r', 'm', 't', 'i') AND relpersistence <> 't' AND oid >= 16384 AND oid NOT IN (
  SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
$sizes$ AS sizes \gset

-- Reads of each table and index that had any, and when each was last vacuumed.
SELECT $usage$
SELECT json_build_object('usage', json_build_object(
  'at_s', extract(epoch FROM statement_timestamp()),
  'relations', coalesce(json_agg(json_build_array(c.oid::int8, json_build_array(
    pg_stat_get_numscans(c.oid), pg_stat_get_tuples_returned(c.oid), pg_stat_get_tuples_fetched(c.oid),
    pg_stat_get_blocks_fetched(c.oid), relfilenode::int8,
    extract(epoch FROM pg_stat_get_last_vacuum_time(c.oid)), extract(epoch FROM pg_stat_get_last_autovacuum_time(c.oid)),
    extract(epoch FROM greatest(pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid)))))), '[]')))
FROM pg_class c
WHERE relkind IN ('r', 'm', 't', 'i') AND relpersistence <> 't' AND c.oid >= 16384
$usage$ AS usage \gset

-- Writes a query for each large table under vacuum, which tells whether 40 of its pages are in shared buffers: it asks
-- for a line pointer that no page has, and notes this session's count of buffer hits. The first probe only starts the count.
SELECT $residence$
SELECT format($query$
SELECT json_build_object('residence', json_build_object('oid', %1$s, 'hits', ARRAY(
  SELECT (SELECT count(*) FROM ONLY %2$s WHERE ctid = probe) + pg_stat_get_xact_blocks_hit(%1$s)
  FROM (
    SELECT format('(%%s,999)', floor((greatest(part, 0) + random()) * %3$s / 40))::tid AS probe
    FROM generate_series(-1, 39) part OFFSET 0) probes)))
$query$, c.oid, c.oid::regclass, heap_blks_total)
FROM pg_stat_progress_vacuum JOIN pg_class c ON c.oid = relid
WHERE datname = current_database() AND heap_blks_total >= 1000 AND current_setting('enable_tidscan')::bool
  AND relpersistence <> 't' AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
  AND NOT row_security_active(c.oid)
  AND c.oid NOT IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
$residence$ AS residence \gset

-- The multixact counters as of the last checkpoint. It stands apart because a provider may refuse the function.
SELECT $control$
SELECT jsonb_build_object('control', jsonb_build_object(
  'at_s', extract(epoch FROM checkpoint_time), 'next_multixact', next_multixact_id::text::int8,
  'next_member', next_multi_offset::text::int8, 'oldest_multixact', oldest_multi_xid::text::int8))
FROM pg_control_checkpoint()
$control$ AS control \gset

-- One sample of the counters. A column that an older version lacks resolves to the NULL in `older`.
SELECT $sample$
SELECT json_build_object('sample', json_build_object(
  'at_s', extract(epoch FROM statement_timestamp()),
  'next_xid', pg_snapshot_xmax(pg_current_snapshot())::text::int8,
  'next_multixact', mxid_age('1'),
  'reset_at_s', (SELECT extract(epoch FROM stats_reset) FROM pg_stat_database WHERE datname = current_database()),
  'clients', (SELECT numbackends - 1 FROM pg_stat_database WHERE datname = current_database()),
  'writes', (
    SELECT json_object_agg(datname, tup_inserted + tup_updated + tup_deleted) FROM pg_stat_database WHERE datid > 0),
  'created', json_build_array(
    pg_stat_get_tuples_inserted('pg_class'::regclass), pg_stat_get_tuples_inserted('pg_attribute'::regclass),
    pg_stat_get_tuples_deleted('pg_class'::regclass)),
  'vacuuming', ARRAY(SELECT relid::int8 FROM pg_stat_progress_vacuum WHERE datname = current_database() AND relid > 0),
  'vacuums', (
    SELECT coalesce(json_agg(to_jsonb(p) - 'datid' || jsonb_build_object(
      'relid', relid::int8, 'started_at_s', extract(epoch FROM xact_start),
      'is_autovacuum', usename IS NULL, 'is_wraparound', query LIKE 'autovacuum: %(to prevent wraparound)')), '[]')
    FROM pg_stat_progress_vacuum p JOIN pg_stat_activity USING (pid) WHERE relid > 0),
  'lock_waits', ARRAY(
    SELECT json_build_object('pid', pid, 'database', datname, 'oid', relation::int8, 'mode', mode, 'queued', queued,
      'since_s', extract(epoch FROM since), 'transaction_since_s', extract(epoch FROM xact_start),
      'blockers', ARRAY(
        SELECT json_build_object('pid', blocker, 'state', b.state, 'since_s', extract(epoch FROM b.xact_start))
        FROM unnest(pg_blocking_pids(waiting.pid)) blocker LEFT JOIN pg_stat_activity b ON b.pid = blocker LIMIT 10))
    FROM (
      SELECT pid, datname, relation, mode, xact_start, count(*) OVER (PARTITION BY database, relation) AS queued,
        coalesce((to_jsonb(l) ->> 'waitstart')::timestamptz, query_start) AS since
      FROM pg_locks l JOIN pg_stat_activity USING (pid)
      WHERE locktype = 'relation' AND NOT granted AND EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'relation')
      ORDER BY since LIMIT 20) waiting),
  'holders', (
    SELECT coalesce(jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
      'kind', kind, 'who', who, 'name', name, 'database', database, 'xid', xid::text::int8, 'age', greatest(age(xid), 0),
      'user', role, 'application', application, 'state', state, 'since_s', extract(epoch FROM since)))), '[]')
    FROM (
      SELECT CASE WHEN datname IS NULL THEN 'standby' ELSE kind END, 'process ' || pid, pid::text, datname::text, xid,
        usename::text, nullif(application_name, ''), state, xact_start
      FROM pg_stat_activity a, LATERAL (VALUES ('writer', backend_xid), ('snapshot', backend_xmin)) held(kind, xid)
      WHERE pid <> pg_backend_pid() AND (usename IS NOT NULL OR backend_type = 'client backend') AND NOT EXISTS (
        -- A role that may not see leader_pid knows a vacuum's parallel workers by what they share with it.
        SELECT FROM pg_stat_progress_vacuum JOIN pg_stat_activity v USING (pid)
        WHERE pid IN (a.pid, a.leader_pid) OR (a.backend_type IS NULL AND a.backend_xid IS NULL
          AND (a.datid, a.usesysid, a.application_name, a.backend_xmin::text)
            = (v.datid, v.usesysid, v.application_name, v.backend_xmin::text)))
      UNION ALL SELECT 'prepared', 'prepared transaction ' || transaction, gid, database, transaction,
        owner, NULL, NULL, prepared
      FROM pg_prepared_xacts
      UNION ALL SELECT kind, 'slot ' || slot_name, slot_name, NULL, xid,
        NULL, NULL, CASE WHEN active THEN 'active' ELSE 'inactive' END, (to_jsonb(s) ->> 'inactive_since')::timestamptz
      FROM pg_replication_slots s, LATERAL (VALUES ('slot', s.xmin), ('logical_slot', catalog_xmin)) held(kind, xid)
      WHERE wal_status IS DISTINCT FROM 'lost' AND to_jsonb(s) ->> 'invalidation_reason' IS NULL
    ) holder(kind, who, name, database, xid, role, application, state, since)
    WHERE xid IS NOT NULL),
  'tables', (
    SELECT coalesce(json_agg(json_build_array(relid::int8, json_build_array(
      json_build_array(n_tup_ins, n_tup_upd, n_tup_hot_upd, n_tup_newpage_upd, n_tup_del,
        vacuum_count, autovacuum_count, analyze_count + autoanalyze_count),
      n_live_tup, n_dead_tup, n_ins_since_vacuum, n_mod_since_analyze,
      greatest(age(relfrozenxid), 0), greatest(mxid_age(relminmxid), 0),
      json_build_array(reltuples, relpages, relallvisible, relallfrozen)))), '[]')
    FROM pg_stat_all_tables JOIN pg_class c ON c.oid = relid
    WHERE relkind IN ('r', 'm', 't') AND relpersistence <> 't' AND c.oid >= 16384)))
FROM (SELECT NULL::int8 AS n_tup_newpage_upd, NULL::int4 AS relallfrozen) older
$sample$ AS sample \gset

-- Not part of the output: what the next three queries are `given` about the start of the window.
SELECT $opening$
SELECT jsonb_build_object(
  'database', (SELECT oid::int8 FROM pg_database WHERE datname = current_database()),
  'next_xid', pg_snapshot_xmax(pg_current_snapshot())::text::int8,
  'tables', coalesce(jsonb_agg(busiest), '[]')) AS opening
FROM (
  SELECT c.oid::int8 AS oid, nspname AS schema, relname AS name, writes,
    ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS columns
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (VALUES (
    pg_stat_get_tuples_inserted(c.oid) + pg_stat_get_tuples_updated(c.oid) + pg_stat_get_tuples_deleted(c.oid))) w(writes)
  WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384
  ORDER BY relhassubclass DESC, writes DESC LIMIT 1000) busiest
$opening$ AS opening_query \gset

-- Writes a query that sums up pg_stat_statements: for each table that a statement names, what it does, and to which
-- columns. Only names that are columns of the table come out. It may run in any database that has the extension.
SELECT $statements$
SELECT format($query$
WITH statement AS MATERIALIZED (
  SELECT queryid, calls, rows, seconds,
    regexp_replace(text, $re$'[^']*'|--[^\n]*|/\*([^*]|\*+[^*/])*\*+/$re$, ' ', 'g') AS text
  FROM (
    SELECT *, row_number() OVER (PARTITION BY writes ORDER BY calls DESC) AS rank
    FROM (
      SELECT queryid, sum(calls) AS calls, sum(rows) AS rows, sum(total_exec_time) / 1000 AS seconds,
        left(min(query), 20000) AS text, min(query) ~* $re$\m(update|insert|delete|merge|truncate|copy)\M$re$ AS writes
      FROM %1$I.pg_stat_statements WHERE dbid = %3$s AND query !~* $re$^\s*(create|alter|do|explain|with statement)\M$re$
      GROUP BY queryid) summed) ranked
  WHERE rank <= CASE WHEN writes THEN 5000 ELSE 500 END),
piece AS MATERIALIZED (
  SELECT queryid, calls, rows, seconds, place, text, lower(head[1]) AS verb, head[3] AS tail,
    parse_ident(coalesce(head[2], (regexp_match(text, $re$\minto\s+(%2$s(?:\.%2$s){0,2})$re$, 'i'))[1]), false) AS name,
    head[2] IS NULL AS is_conflict
  FROM statement,
    regexp_split_to_table(regexp_replace(text,
      $re$\m(update\M|insert\s+into\M|delete\s+from\M|truncate\M|copy\M|from\M|join\M)$re$, chr(1) || '\1', 'gi'), chr(1))
      WITH ORDINALITY part(words, place),
    coalesce(
      regexp_match(words, $re$^(update)\s*(?:(?:only\s+)?(%2$s(?:\.%2$s){0,2})(?:\s+(?:as\s+)?%2$s)?\s+)?set\M(.*)$re$, 'i'),
      regexp_match(words,
        $re$^(insert|delete|truncate|copy|from|join)\s+(?:(?:into|from|table)\s+)?(?:only\s+)?(%2$s(?:\.%2$s){0,2})(.*)$re$, 'i')) head
  WHERE head IS NOT NULL),
clause AS MATERIALIZED (
  SELECT piece.*, t.oid, t.columns, substring(tail FROM $re$(?i)\mwhere\M(.*)$re$) AS filter,
    CASE verb
      WHEN 'update' THEN regexp_replace(regexp_replace(regexp_replace(regexp_replace(
        tail, inner_list, '', 'g'), inner_list, '', 'g'), inner_list, '', 'g'),
        $re$(\m(where|returning)\M|\)(?!\s*=)).*$re$, '', 'i')
      WHEN 'insert' THEN substring(tail FROM $re$^[^(]*\(([^()]*)\)$re$) END AS list
  FROM piece, (VALUES ($re$\([^()]*\)(?!\s*=)$re$)) pattern(inner_list),
    jsonb_to_recordset(%4$L) t(oid int8, schema name, name name, columns name[])
  WHERE t.name = piece.name[cardinality(piece.name)]::name
    AND t.schema = coalesce(piece.name[cardinality(piece.name) - 1], t.schema)
    AND (verb <> 'copy' OR text ~* $re$\mfrom\s+(stdin|program|$)$re$))
SELECT jsonb_build_object('statements', coalesce(jsonb_agg(found), '[]'))
FROM (
  SELECT queryid || '.' || place AS id, oid, calls, rows, round(seconds::numeric, 4) AS seconds,
    CASE
      WHEN verb = 'update' AND is_conflict THEN 'upsert'
      WHEN verb = 'copy' THEN 'insert'
      WHEN verb NOT IN ('from', 'join') THEN verb
      WHEN text ~* $re$\mfor\s+(no\s+key\s+update|update|key\s+share|share)\M$re$ THEN 'lock'
      ELSE 'select' END AS verb,
    text ~* $re$\mon\s+conflict\M$re$ AS on_conflict, text ~* $re$\mskip\s+locked\M$re$ AS skip_locked,
    ARRAY(SELECT c FROM unnest(columns) c WHERE c IN (
      SELECT (parse_ident(item[1], false))[1]::name FROM regexp_matches(list, $re$(?:^|,)[\s(]*(%2$s)$re$, 'g') item)) AS columns,
    ARRAY(SELECT c FROM unnest(columns) c WHERE c IN (
      SELECT (parse_ident(item[1], false))[1]::name
      FROM regexp_matches(CASE WHEN verb = 'update' THEN tail END, $re$(%2$s)\s*=[\s(]*(?:%2$s\.)?(%2$s)\s*[-+]$re$, 'g') item
      WHERE item[1] = item[2])) AS shifted,
    ARRAY(SELECT c FROM unnest(columns) c WHERE c IN (
      SELECT (parse_ident(item[1], false))[1]::name FROM regexp_matches(filter, $re$(%2$s)$re$, 'g') item)) AS filter,
    ARRAY(SELECT c FROM unnest(columns) c WHERE c IN (
      SELECT (parse_ident(item[1], false))[1]::name
      FROM regexp_matches(filter, $re$(%2$s)\s*(?:<=?[^>]|>|between\M)$re$, 'gi') item)) AS ranged
  FROM clause) found
$query$, nspname, $re$(?:"(?:[^"]|"")+"|[A-Za-z_\u0080-\uffff][A-Za-z0-9_$\u0080-\uffff]*)$re$,
  (opening ->> 'database')::int8, opening -> 'tables')
FROM given, pg_extension JOIN pg_namespace n ON n.oid = extnamespace
WHERE extname = 'pg_stat_statements' AND pg_has_role('pg_read_all_stats', 'USAGE')
$statements$ AS statements \gset

-- Writes a query for each sample: the calls so far of the statements that write many rows at once, which shows when
-- each job runs. It reads no statement's text.
SELECT $jobs$
SELECT format($query$
SELECT json_build_object('jobs', json_build_object(
  'at_s', extract(epoch FROM statement_timestamp()), 'calls', coalesce(json_object_agg(queryid, calls), '{}')))
FROM (
  SELECT queryid, sum(calls) AS calls FROM %I.pg_stat_statements(false) WHERE dbid = %s AND queryid IS NOT NULL
  GROUP BY queryid HAVING sum(rows) >= 10 * sum(calls) AND sum(wal_records) >= sum(rows)
  ORDER BY sum(calls) > 1 DESC, sum(rows) DESC LIMIT 200) job
$query$, nspname, (opening ->> 'database')::int8)
FROM given, pg_extension JOIN pg_namespace n ON n.oid = extnamespace
WHERE extname = 'pg_stat_statements' AND pg_has_role('pg_read_all_stats', 'USAGE')
$jobs$ AS jobs \gset

-- Writes a query for each of the 50 most written tables that reads some of its pages. Only counts and means come out:
-- by column, by the age of xmin, by page, and of neighbours in the order of each B-tree. An index's expressions and
-- predicate are evaluated only if they call nothing but PostgreSQL's own functions. Both ends of a window draw their pages
-- with one seed, so the second sample shows which rows of the first have gone.
SELECT $rows$
SELECT format($query$
WITH sample AS MATERIALIZED (
  SELECT *, %6$s AS bytes, age < %4$s AS young,
    CASE WHEN age < 2 * %4$s THEN 12 * age / %4$s ELSE 24 + floor(4 * ln(age / (2.0 * %4$s)::float8) / ln(2.0::float8)) END AS cohort
  FROM (
    SELECT (ctid::text::point)[0]::int8 AS block, (ctid::text::point)[1]::int AS line, xmax::text <> '0' AS locked,
      (CASE WHEN age(xmin) < 0 THEN 2147483647 ELSE age(xmin) END)::int8 AS age, ARRAY[%5$s]::int[] AS size %7$s
    FROM ONLY %2$s TABLESAMPLE SYSTEM (%3$s) REPEATABLE (%15$s) OFFSET 0) raw)
SELECT jsonb_build_object('rows', jsonb_build_object(
  'oid', %1$s, 'at_s', extract(epoch FROM statement_timestamp()), 'share', %3$s / 100.0, 'young_xids', %4$s,
  'count', (SELECT count(*) FROM sample),
  'columns', (SELECT jsonb_object_agg(name, profile) FROM (SELECT ARRAY[%8$s] FROM sample) summed(profiles),
    unnest(ARRAY[%9$s]::text[], profiles) each(name, profile)),
  'cohorts', ARRAY(
    SELECT jsonb_build_array(min(age), max(age), count(*), count(DISTINCT age), count(DISTINCT block),
      round(avg(bytes), 1), count(*) FILTER (WHERE locked), ARRAY[%10$s]::int8[], ARRAY[%11$s]::numeric[], ARRAY[%12$s]::int8[])
    FROM sample GROUP BY cohort ORDER BY cohort),
  'pages', ARRAY(
    SELECT jsonb_build_array(block, count(*), sum(bytes), max(line), count(*) FILTER (WHERE young))
    FROM sample GROUP BY block ORDER BY md5(block::text) LIMIT 1000),
  'partial_indexes', ARRAY[%13$s]::int8[],
  'orders', ARRAY[%14$s]::jsonb[]))
$query$, t.oid, t.oid::regclass, percent, greatest(1, pg_snapshot_xmax(pg_current_snapshot())::text::int8 - first_xid),
  c.sizes, c.bytes, i.keys, c.profiles, c.names, c.filled, c.widths, i.held, i.partial, i.orders, first_xid)
FROM (
  SELECT c.oid, (opening ->> 'next_xid')::int8 AS first_xid,
    round(least(100, 100.0 * sample_pages * current_setting('block_size')::int / greatest(pg_relation_size(c.oid), 1)), 6) AS percent
  FROM given, LATERAL (
    SELECT c.oid
    FROM pg_class c JOIN pg_stat_user_tables ON relid = c.oid
    LEFT JOIN jsonb_to_recordset(opening -> 'tables') before(oid int8, writes int8) ON before.oid = c.oid::int8
    WHERE relkind = 'r' AND relpersistence <> 't' AND n_tup_ins + n_tup_upd + n_tup_del <> coalesce(writes, 0)
      AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE') AND relnatts > 0
      AND NOT row_security_active(c.oid)
      AND c.oid NOT IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
    ORDER BY n_tup_ins + n_tup_upd + n_tup_del - coalesce(writes, 0) DESC LIMIT 50) c
  WHERE sample_pages > 0) t,
LATERAL (
  -- A value above 2 kB is in TOAST, and leaves a pointer of 18 bytes in the row.
  SELECT string_agg(format('pg_column_size(%I)', attname), ', ' ORDER BY n) AS sizes,
    string_agg(format('coalesce(%s, 0)', inline), ' + ') AS bytes,
    string_agg(quote_literal(attname), ', ' ORDER BY n) AS names,
    string_agg(format('count(size[%s])', n), ', ' ORDER BY n) AS filled,
    string_agg(format('coalesce(round(avg(%s), 1), 0)', inline), ', ' ORDER BY n) AS widths,
    string_agg(format($part$jsonb_build_object(
      'null_frac', round(1 - count(size[%1$s]) / greatest(count(*), 1.0), 4), 'width', coalesce(round(avg(%2$s), 2), 0),
      'width_deviation', round(stddev_pop(%2$s), 2),
      'toasted_share', round(count(*) FILTER (WHERE size[%1$s] > 2000) / greatest(count(*), 1.0), 4),
      'toasted_bytes', round(avg(size[%1$s]) FILTER (WHERE size[%1$s] > 2000)))$part$, n, inline), ', ' ORDER BY n) AS profiles
  FROM (
    SELECT attname, row_number() OVER (ORDER BY attnum) AS n
    FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped) numbered,
    format('CASE WHEN size[%1$s] > 2000 THEN 18 ELSE size[%1$s] END', n) inline) c,
LATERAL (
  SELECT string_agg(format(', (%s) AS in_%s', coalesce(predicate, 'true'), oid) || coalesce(keys, ''), '') AS keys,
    string_agg(format('count(*) FILTER (WHERE in_%s)', oid), ', ' ORDER BY oid) FILTER (WHERE predicate IS NOT NULL) AS held,
    string_agg(oid::text, ', ' ORDER BY oid) FILTER (WHERE predicate IS NOT NULL) AS partial,
    string_agg(format($part$(
      WITH ranked AS (SELECT age, block, line, young, ARRAY[%2$s] AS rank FROM sample WHERE in_%1$s),
      pair AS (
        SELECT age, young, ntile(20) OVER w AS part, lag(age) OVER w AS age_before, lag(young) OVER w AS young_before,
          abs(block - lag(block) OVER w) AS apart, CASE %3$s ELSE 0 END AS level
        FROM ranked WINDOW w AS (ORDER BY rank[cardinality(rank)], block, line))
      SELECT jsonb_build_object('oid', %1$s,
        'steps', ARRAY(
          SELECT jsonb_build_array(level, count(*), count(*) FILTER (WHERE age < age_before),
            count(*) FILTER (WHERE age = age_before), count(*) FILTER (WHERE apart = 0),
            percentile_disc(0.5) WITHIN GROUP (ORDER BY abs(age - age_before)))
          FROM pair WHERE age_before IS NOT NULL GROUP BY level ORDER BY level),
        'parts', ARRAY(
          SELECT jsonb_build_array(count(*), count(*) FILTER (WHERE young),
            count(*) FILTER (WHERE young AND young_before IS NOT TRUE), percentile_disc(0.5) WITHIN GROUP (ORDER BY age))
          FROM pair GROUP BY part ORDER BY part)))$part$, oid, ranks, levels), ', ' ORDER BY oid)
      FILTER (WHERE keys IS NOT NULL) AS orders
  FROM (
    SELECT indexrelid AS oid, pg_get_expr(indpred, indrelid) AS predicate, least(indnkeyatts, 6) AS key_count, indclass,
      (SELECT amname = 'btree' FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE pg_class.oid = indexrelid) AS is_btree
    FROM pg_index
    WHERE indrelid = t.oid AND indisvalid AND NOT EXISTS (
      SELECT FROM pg_depend LEFT JOIN pg_type ON refclassid = 'pg_type'::regclass AND pg_type.oid = refobjid
      WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid >= 16384
        AND (refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass) OR typtype <> 'e'))
    ORDER BY indisprimary DESC, indexrelid LIMIT 16) plain,
  LATERAL (
    SELECT string_agg(format(', CASE WHEN %s THEN (%s) END AS key_%s_%s',
        coalesce(predicate, 'true'), pg_get_indexdef(oid, k, true), oid, k), '') AS keys,
      string_agg(format('dense_rank() OVER (ORDER BY %s)',
        (SELECT string_agg(format('key_%s_%s', oid, j), ', ' ORDER BY j) FROM generate_series(1, k) j)), ', ' ORDER BY k) AS ranks,
      string_agg(format('WHEN rank[%1$s] <> lag(rank[%1$s]) OVER w THEN %1$s', k), ' ' ORDER BY k) AS levels
    FROM generate_series(1, key_count) k WHERE is_btree) keyed) i
WHERE c.sizes IS NOT NULL
$rows$ AS rows \gset

-- Writes a query for each of the 300 most written tables' visibility maps: totals, and 1,000 probes by tenth.
SELECT $maps$
SELECT format($query$
SELECT jsonb_build_object('map', jsonb_build_object(
  'oid', %2$s, 'pages', pages, 'all_visible', total.all_visible, 'all_frozen', total.all_frozen,
  'touched', ARRAY(
    SELECT round(avg((NOT bit.all_visible)::int), 3)
    FROM generate_series(0, 999) probe, %1$I.pg_visibility_map(%2$s::regclass, (2 * probe + 1) * pages / 2000) bit
    GROUP BY probe / 100 ORDER BY probe / 100)))
FROM (SELECT pg_relation_size(%2$s::regclass) / current_setting('block_size')::int AS pages) size,
  %1$I.pg_visibility_map_summary(%2$s::regclass) total
WHERE pages > 0
$query$, nspname, c.oid)
FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace, pg_class c JOIN pg_stat_user_tables ON relid = c.oid
WHERE extname = 'pg_visibility' AND pg_has_role('pg_stat_scan_tables', 'USAGE')
  AND has_schema_privilege(n.oid, 'USAGE') AND relkind IN ('r', 'm') AND relpersistence <> 't'
  AND n_tup_ins + n_tup_upd + n_tup_del > 0 AND c.oid NOT IN (
    SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
ORDER BY n_tup_upd + n_tup_del DESC, n_tup_ins DESC LIMIT 300
$maps$ AS maps \gset

-- Writes a query for each of the 50 largest GIN indexes, which reads the length of its pending list from its first page.
SELECT $pending$
SELECT format($query$
SELECT jsonb_build_object('pending', jsonb_build_object('oid', %2$s, 'pages', pending_pages, 'rows', pending_tuples))
FROM %1$I.pgstatginindex(%2$s::regclass)
$query$, nspname, c.oid)
FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace,
  pg_class c JOIN pg_am ON pg_am.oid = relam JOIN pg_index ON indexrelid = c.oid
WHERE extname = 'pgstattuple' AND pg_has_role('pg_stat_scan_tables', 'USAGE') AND has_schema_privilege(n.oid, 'USAGE')
  AND amname = 'gin' AND relkind = 'i' AND relpersistence <> 't' AND indisvalid AND c.oid NOT IN (
    SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL)
ORDER BY relpages DESC LIMIT 50
$pending$ AS pending \gset

\if :{?seconds}
\else
  \set seconds 60
\endif
\if :{?sample_pages}
\else
  \set sample_pages 300
\endif

-- psql has no loop, so each round of sampling is a variable that holds its commands. The client waits between samples,
-- because pg_sleep would hold a snapshot. There are up to 60, fewer on a server with thousands of tables.
-- A pause is no round number of seconds, which would keep step with the launcher or a job.
SELECT replace(:'guard', ';', ' \;') AS guarded, string_agg(
    CASE WHEN round = rounds / 2 + 1 AND round > 1 THEN ':count_statements ' ELSE '' END
    || $$SELECT :'guard' || unnest(ARRAY[$$ || CASE WHEN round % 6 = 0 AND is_small THEN $$:'sizes', :'usage', $$ ELSE '' END
    || $$:'job_calls', :'sample']) \gexec \set slept `sleep $$ || pause || ' || timeout /t ' || pause || ' >nul` \\ ', '' ORDER BY round) AS rounds
FROM (SELECT count(*), count(*) < 2000 FROM pg_catalog.pg_class WHERE relkind IN ('r', 'm', 't')) size(tables, is_small),
  ceil(:'seconds'::numeric / least(60, greatest(6, 200000 / tables))) least_pause,
  greatest(1, least_pause + (least_pause % 5 = 0)::int) pause,
  greatest(1, round(:'seconds'::numeric / pause)::int) rounds, generate_series(1, rounds) round \gset

SELECT :'guard' || unnest(ARRAY[:'server', :'tables', :'profiles', :'sizes', :'control']) \gexec
SELECT jsonb_build_object('host', :'HOST') WHERE :'HOST' !~ '^[/@]';
:guarded :opening_query \gset
SELECT format('WITH given AS (SELECT %L::jsonb AS opening, %s AS sample_pages)', :'opening', :'sample_pages'::int) AS given \gset
\set job_calls 'SELECT 1 WHERE false'
:guarded :given SELECT coalesce((:jobs), :'job_calls') AS job_calls \gset
\set count_statements ':guarded :given SELECT :''guard'' || query FROM (:statements) written(query) \\gexec \\\\ '
\if :{?statements_db}
  \set home :DBNAME
  \set count_statements '\\connect :"statements_db" \\\\ ' :count_statements '\\connect :"home" \\\\ '
\endif

-- Without the opening's tables, the most written are those since the last reset.
:guarded :given, queries AS (
  WITH given AS (SELECT opening - 'tables' AS opening, sample_pages FROM given) :rows)
  SELECT :'guard' || query FROM queries written(query) \gexec
:count_statements
SELECT :'guard' || :'usage' \gexec
:rounds
:guarded SELECT :'guard' || query FROM (:residence) written(query) \gexec
:count_statements
:guarded :given SELECT :'guard' || query FROM ((:maps) UNION ALL (:pending) UNION ALL (:rows)) written(query) \gexec
SELECT :'guard' || unnest(ARRAY[:'server', :'tables', :'profiles', :'control', :'sizes', :'usage', :'job_calls', :'sample']) \gexec
