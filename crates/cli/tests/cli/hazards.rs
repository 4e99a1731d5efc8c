//! A problem is planted on a real server, all the SQL of its diagnosis is pasted, and nothing is hurt.

use serde_json::Value;
use vacsim_live::cluster::ClusterOptions;

use crate::diagnose::kinds;
use crate::shop::Server;
use crate::support::Sandbox;

const WIDE: &str =
    "CREATE TABLE t AS SELECT i AS id, repeat(md5(i::text), 12) AS code FROM generate_series(1, 100000) i";

fn server() -> Server {
    Server::new(ClusterOptions::default())
}

/// Leaves dead tuples that a vacuum has run over.
fn pile_up(server: &Server) {
    server.delete("orders", "id % 2 = 0");
    server.sql("VACUUM orders");
}

fn finding<'a>(result: &'a Value, kind: &str) -> &'a Value {
    result["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind).unwrap_or_else(|| panic!("{result:#}"))
}

#[test]
fn the_holder_of_the_table_is_ended_and_an_older_one_in_another_database_is_not() {
    let server = server();
    server.sql("CREATE DATABASE archive");
    server.orders("orders", 40_000);
    let _innocent = server.snapshot("innocent", "archive");
    server.sql("SELECT txid_current()");
    let _culprit = server.snapshot("culprit", "shop");
    pile_up(&server);
    let result = server.json("reader");
    assert!(finding(&result, "held_horizon")["cause"].as_str().unwrap().contains(&server.pid("culprit")));
    server.paste(&result);
    server.wait_for("count(*) = 0 FROM pg_stat_activity WHERE application_name = 'culprit'");
    assert_ne!(server.pid("innocent"), "");
}

#[test]
fn neither_the_next_transaction_of_a_pooled_session_nor_a_dump_is_ended() {
    let server = server();
    server.orders("orders", 40_000);
    let mut pooled = server.snapshot("pooled", "shop");
    server.sql("SELECT txid_current()");
    let _dump = server.snapshot("pg_dump", "shop");
    pile_up(&server);
    let result = server.json("reader");
    assert!(finding(&result, "held_horizon")["cause"].as_str().unwrap().contains("pooled"));
    pooled.send("COMMIT; BEGIN; INSERT INTO orders VALUES (0)");
    server.wait_until_session("pooled", "backend_xid IS NOT NULL");
    server.paste(&result);
    let later = server.json("reader");
    assert!(finding(&later, "held_horizon")["cause"].as_str().unwrap().contains("pg_dump"));
    server.paste(&later);
    assert!(!server.pid("pooled").is_empty() && !server.pid("pg_dump").is_empty());
}

#[test]
fn an_index_is_not_unused_while_it_is_built_or_just_after_a_reset() {
    let server = server();
    server.sql(WIDE);
    server.sql("VACUUM ANALYZE t");
    let report = server.snapshot("report", "shop");
    let _build = server.session("build", "shop", "CREATE UNIQUE INDEX CONCURRENTLY t_code ON t (code)");
    server.wait_for("count(*) = 1 FROM pg_stat_progress_create_index WHERE phase = 'waiting for old snapshots'");
    assert!(!kinds(&server.json("reader")).contains(&"unused_index"));
    drop(report);
    server.wait_until_session("build", "state = 'idle'");

    server.sql("CREATE INDEX t_both ON t (code, id); SELECT pg_stat_reset()");
    server.wait_for("pg_stat_get_live_tuples('t'::regclass) = 0");
    let result = server.json("reader");
    assert_eq!(kinds(&result), ["stale_statistics"]);
    server.paste(&result);
    server.wait_for("pg_stat_get_live_tuples('t'::regclass) > 0");
    assert!(kinds(&server.json("reader")).is_empty());
}

#[test]
fn a_paste_rewrites_no_table() {
    let server = server();
    server.sql(WIDE);
    server.delete("t", "id % 10 > 0");
    server.sql("VACUUM ANALYZE t");
    let (file, result) = (server.sql("SELECT pg_relation_filenode('t')"), server.json("reader"));
    finding(&result, "bloat");
    server.paste(&result);
    assert_eq!(server.sql("SELECT pg_relation_filenode('t')"), file);
}

#[test]
fn a_toast_table_keeps_the_options_that_it_has_from_its_owner() {
    let server = server();
    server.sql(
        "CREATE TABLE t (id int, image text) WITH (autovacuum_enabled = off, autovacuum_vacuum_scale_factor = 0.01);
         ALTER TABLE t ALTER image SET STORAGE EXTERNAL;
         INSERT INTO t SELECT i, repeat('x', 4000) FROM generate_series(1, 3000) i",
    );
    server.wait_for("pg_stat_get_tuples_inserted('t'::regclass) > 0");
    server.sql("VACUUM ANALYZE t");
    server.delete("t", "id <= 600");
    let result = server.json("reader");
    assert_eq!(finding(&result, "autovacuum_off")["tables"][0], "pg_toast.t_toast");
    server.paste(&result);
    let options = "SELECT o.reloptions, t.reloptions FROM pg_class o JOIN pg_class t ON t.oid = o.reltoastrelid WHERE o.relname = 't'";
    assert_eq!(server.sql(options), "{autovacuum_vacuum_scale_factor=0.01}|");
}

#[test]
fn the_offered_queries_wait_for_no_lock_and_give_a_partitioned_table_no_age() {
    use vacsim_findings::queries::{BLOCKED, HOLDERS, OLDEST_TABLES, RUNNING, TABLES};
    let server = server();
    server.sql("CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT");
    let _ddl = server.session("ddl", "shop", "BEGIN; LOCK p; SELECT 1");
    server.wait_until_session("ddl", "query LIKE 'SELECT 1%'");
    let ran =
        server.script(None, &["SET lock_timeout = 1;", TABLES, OLDEST_TABLES, HOLDERS, RUNNING, BLOCKED].join("\n"));
    assert_eq!(ran.stderr, "");
    let paste = server.script(None, TABLES).done();
    let result = Sandbox::new().with("paste.txt", paste).vacsim(&["diagnose", "paste.txt", "--format", "json"]).json();
    assert!(kinds(&result).is_empty() && result["tables"][0]["table"] == "public.p1", "{result:#}");
}

/// Makes the table `t`, and waits until a slow vacuum to prevent wraparound is at work on it.
fn force_a_vacuum(server: &Server) {
    server.sql(
        "CREATE TABLE t WITH (autovacuum_freeze_max_age = 100000, autovacuum_vacuum_cost_delay = 100,
           autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_insert_threshold = -1,
           autovacuum_analyze_threshold = 2000000000) AS SELECT generate_series(1, 300000) AS id",
    );
    server.sql("DO $$BEGIN FOR i IN 1..101000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END$$");
    server
        .wait_for("count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'autovacuum:%public.t (to prevent wraparound)'");
}

#[test]
fn the_queue_behind_a_forced_vacuum_is_freed_by_cancelling_one_request() {
    let server = Server::new(ClusterOptions::default().setting("autovacuum_naptime", "1s"));
    force_a_vacuum(&server);
    let _ddl = server.session("ddl", "shop", "ALTER TABLE t ADD COLUMN note text");
    server.wait_until_session("ddl", "wait_event_type = 'Lock'");
    let _victim = server.session("victim", "shop", "SELECT max(id) FROM t");
    server.wait_until_session("victim", "wait_event_type = 'Lock' AND query_start < now() - interval '4s'");
    let result = server.json("monitor");
    let stall = &result["findings"][0];
    assert_eq!((&stall["kind"], &stall["tables"][0]), (&"lock_stall".into(), &"t".into()), "{result:#}");
    let chain = stall["evidence"][0].as_str().unwrap();
    assert!(
        chain.starts_with(&format!("Process {} waits", server.pid("ddl"))) && chain.contains(&server.pid("victim"))
    );
    assert!(stall["cause"].as_str().unwrap().contains("wraparound"));
    server.paste(&result);
    server.wait_until_session("victim", "state = 'idle'");
    assert_ne!(server.pid("ddl"), "");
}

#[test]
fn the_runbook_cancels_an_autovacuum_if_the_role_may_and_never_a_manual_vacuum() {
    let server = Server::new(ClusterOptions::default().setting("autovacuum_naptime", "1s"));
    force_a_vacuum(&server);
    let version = server.sql("SELECT current_setting('server_version_num')::int / 10000");
    let result = crate::diagnose::of_text("relname|xid_age\nt|1900000000\n", &["--postgres", &version]);
    let statements = result["findings"][0]["sql"].as_array().unwrap().iter().map(|sql| sql.as_str().unwrap());
    let cancel = statements.into_iter().find(|sql| sql.contains("pg_cancel_backend")).unwrap();
    let as_monitor = server.script(Some("monitor"), cancel);
    assert!(as_monitor.stderr.is_empty() && as_monitor.stdout.contains("(0 rows)"), "{as_monitor:?}");

    let _manual = server.session("manual", "shop", "SET vacuum_cost_delay = 100; SET vacuum_cost_limit = 1; VACUUM t");
    server.wait_until_session("manual", "wait_event_type = 'Lock'");
    assert_eq!(server.sql(cancel), "t");
    server.wait_until_session("manual", "pid IN (SELECT pid FROM pg_stat_progress_vacuum)");
    assert_eq!(server.sql(cancel), "");
}

#[test]
fn trouble_in_another_database_is_seen_and_mended_there() {
    let server = server();
    server.orders("orders", 100);
    server.sql("ALTER TABLE orders SET (autovacuum_enabled = off)");
    server.sql("CREATE DATABASE billing");
    let billing = |sql| server.0.psql("billing", sql).unwrap();
    billing(
        "CREATE TABLE orders WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 50000) AS id; UPDATE orders SET id = 0",
    );
    crate::support::wait_until("it is counted", || {
        billing("SELECT pg_stat_get_dead_tuples('orders'::regclass) > 0") == "t"
    });
    let result = server.json("reader");
    assert_eq!(finding(&result, "autovacuum_off")["tables"], serde_json::json!(["billing.public.orders"]));
    server.paste(&result);
    let options = "SELECT reloptions FROM pg_class WHERE relname = 'orders'";
    assert_eq!((billing(options), server.sql(options)), (String::new(), "{autovacuum_enabled=off}".to_owned()));
}

#[test]
fn an_old_temporary_table_counts_and_an_invalid_database_does_not() {
    let old = "((txid_current() - 1700000000 + 2^32)::int8 % (2^32)::int8)::text::xid";
    let server = Server::new(ClusterOptions::default().setting("autovacuum_naptime", "9min"));
    server.orders("orders", 100);
    server.sql("CREATE DATABASE dropped");
    server.sql(&format!("UPDATE pg_database SET datconnlimit = -2, datfrozenxid = {old} WHERE datname = 'dropped'"));
    let result = server.json("reader");
    assert!(kinds(&result).is_empty() && result["notes"].to_string().contains("dropped is invalid"), "{result:#}");

    let _owner = server.session("owner", "shop", "CREATE TEMP TABLE batch (id int)");
    server.wait_until_session("owner", "state = 'idle'");
    server.sql(&format!("UPDATE pg_class SET relfrozenxid = {old} WHERE relname = 'batch'"));
    let result = server.json("reader");
    assert!(finding(&result, "wraparound")["cause"].as_str().unwrap().contains("batch is a temporary table"));
    server.paste(&result);
    assert_eq!(server.sql("SELECT count(*) FROM pg_class WHERE relname = 'batch'"), "1");
}

/// An export is given the counters of a server whose members are all but gone, at an age that is no trouble in itself.
#[test]
fn multixact_members_run_out_whatever_the_age() {
    let export = std::fs::read_to_string(crate::support::fixture("inputs/diagnose/toast-bloat.jsonl")).unwrap();
    let with = |members: u64| {
        let counters = format!("\"next_member\": {members}, \"next_multixact\": 268435456");
        let export = export.replace("\"next_member\": 0, \"next_multixact\": 1", &counters);
        crate::diagnose::of_text(&export.replace("\"multixact_age\": 0", "\"multixact_age\": 268435455"), &[])
    };
    assert_eq!(finding(&with(4_294_914_940), "multixact_wraparound")["severity"], "critical");
    assert!(!kinds(&with(600_000_000)).contains(&"multixact_wraparound"));
}
