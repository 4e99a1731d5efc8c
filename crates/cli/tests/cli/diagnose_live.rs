//! `vacsim diagnose` on a real server with planted problems.

use serde_json::Value;
use vacsim_live::cluster::ClusterOptions;

use crate::diagnose::{kinds, table};
use crate::shop::{Server, uncommented};
use crate::support::{Ran, Sandbox, wait_until};

fn holders(result: &Value) -> Vec<(&str, &str)> {
    let holders = result["holders"].as_array().unwrap().iter();
    let mut holders: Vec<_> =
        holders.map(|holder| (holder["kind"].as_str().unwrap(), holder["name"].as_str().unwrap())).collect();
    holders.sort();
    holders
}

#[test]
fn a_healthy_server_is_all_clear_and_a_bloated_table_is_measured() {
    let server = Server::new(ClusterOptions::default());
    server.orders("orders", 200_000);
    let healthy = server.diagnose("reader", &["--fail-on", "notice"]).done();
    assert!(healthy.starts_with("All clear"), "{healthy}");

    server.delete("orders", "id % 5 > 0");
    server.sql("VACUUM ANALYZE orders");
    let (result, blind) = (server.json("reader"), server.json("monitor"));
    let sizes = "SELECT pg_relation_size('orders'), pg_indexes_size('orders')";
    let before = server.sql(sizes);
    server.sql("VACUUM FULL orders");
    for ((before, after), key) in
        before.split('|').zip(server.sql(sizes).split('|')).zip(["bloat_share", "index_bloat_share"])
    {
        let real = 1.0 - after.parse::<f64>().unwrap() / before.parse::<f64>().unwrap();
        assert!(
            real > 0.75 && (table(&result, "orders")[key].as_f64().unwrap() - real).abs() < 0.05,
            "{key}: {real} {result}"
        );
    }
    assert_eq!(kinds(&result), ["bloat"]);
    assert_eq!(table(&blind, "orders")["bloat_share"], Value::Null);
    assert!(
        blind["unseen"][0].as_str().unwrap().starts_with("Bloat and row width cannot be told apart (orders)"),
        "{blind}"
    );
}

#[test]
fn holders_are_named_also_through_a_pooler_and_a_prepared_one_is_left_to_the_reader() {
    let options = ClusterOptions::default().setting("wal_level", "logical").setting("max_prepared_transactions", 2);
    let server = Server::new(options.setting("max_slot_wal_keep_size", "1MB").setting("autovacuum_naptime", "1s"));
    server.sql("SELECT pg_create_logical_replication_slot('gone', 'pgoutput')");
    wait_until("the slot is lost", || {
        server.sql("SELECT txid_current(), pg_switch_wal(); CHECKPOINT");
        server.sql("SELECT wal_status FROM pg_replication_slots") == "lost"
    });
    server.sql("ALTER SYSTEM RESET max_slot_wal_keep_size");
    server.sql("ALTER SYSTEM SET max_slot_wal_keep_size = -1");
    server.sql("SELECT pg_reload_conf()");
    server.orders("orders", 40_000);
    server.sql("SELECT pg_create_logical_replication_slot('cdc', 'pgoutput')");
    server.sql("BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'pay''17'");
    server.delete("orders", "id % 2 = 0");

    let result = server.json("reader");
    assert_eq!(holders(&result), [("logical_slot", "cdc"), ("prepared", "pay'17")]);
    assert_eq!(kinds(&result), ["held_horizon"]);
    let port = server.0.port() ^ 1;
    let _pooler = server.pooler(port);
    let pooled = server.diagnose_at(port, "alias", "reader", &["--format", "json"]).json();
    assert_eq!((holders(&pooled), kinds(&pooled)), (holders(&result), kinds(&result)));
    assert_eq!(table(&pooled, "orders")["database"], "shop");

    server.paste(&result);
    assert_eq!(server.sql("SELECT count(*) FROM pg_prepared_xacts"), "1");
    server.sql(&uncommented(result["findings"][0]["sql"][0].as_str().unwrap()));
    assert_eq!(server.sql("SELECT count(*) FROM pg_prepared_xacts"), "0");
}

#[test]
fn the_parallel_workers_of_a_vacuum_hold_nothing() {
    let server =
        Server::new(ClusterOptions::default().setting("autovacuum", "off").setting("min_parallel_index_scan_size", 0));
    server.orders("orders", 3000);
    server.sql("CREATE INDEX ON orders (md5(id::text), note); CREATE INDEX ON orders (note, id); CREATE INDEX ON orders (md5(note), note, id)");
    server.delete("orders", "id % 2 = 0");
    let _vacuum =
        server.background(&["SET vacuum_cost_delay = 100", "SET vacuum_cost_limit = 1", "VACUUM (PARALLEL 2) orders"]);
    server.wait_for(
        "count(*) > 0 FROM pg_stat_activity WHERE backend_type = 'parallel worker' AND backend_xmin IS NOT NULL",
    );
    let result = server.json("monitor");
    assert_eq!(holders(&result), []);
    assert_eq!(
        (&result["running"][0]["table"], &result["running"][0]["phase"]),
        (&"public.orders".into(), &"vacuuming indexes".into())
    );
}

#[test]
fn an_old_database_that_the_role_may_not_enter_is_seen() {
    let server = Server::new(ClusterOptions::default());
    server.orders("orders", 100);
    server.0.psql("postgres", "CREATE DATABASE closed").unwrap();
    // The server reads its limits from this column only when a vacuum ends, so it goes on as if nothing were old.
    server.sql(
        "REVOKE CONNECT ON DATABASE closed FROM PUBLIC;
         UPDATE pg_database SET datfrozenxid = ((txid_current() - 1700000000 + 2^32)::int8 % (2^32)::int8)::text::xid
         WHERE datname = 'closed'",
    );
    let result = server.json("reader");
    assert_eq!((kinds(&result), &result["findings"][0]["severity"]), (vec!["wraparound"], &"critical".into()));
    assert_eq!(
        (&result["databases"][0]["database"], &result["databases"][0]["open"]),
        (&"closed".into(), &false.into())
    );
    assert!(result["runbook"][0]["action"].as_str().unwrap().starts_with("This role may not enter closed"), "{result}");
}

#[test]
fn it_reads_the_results_of_the_queries_that_it_offers() {
    let server =
        Server::new(ClusterOptions::default().setting("autovacuum", "off").setting("max_prepared_transactions", 1));
    server.orders("orders", 40_000);
    server.sql("BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'pay'");
    server.delete("orders", "id > 1000");
    let mut paste = "relname,n_live_tup,n_dead_tup\nother,5,0\n\n".to_owned();
    let mut diagnose = |query: &Value| {
        let output =
            server.0.command("psql").args(["-X", "-d", "shop", "-c", query.as_str().unwrap()]).output().unwrap();
        paste += &Ran::from(output).done();
        Sandbox::new().with("paste.txt", &paste).vacsim(&["diagnose", "paste.txt", "--format", "json"]).json()
    };
    let first = diagnose(&"SELECT 1".into());
    let second = diagnose(&first["next_query"]["sql"]);
    assert_eq!(table(&second, "orders")["dead_tuples"], 39_000);
    assert!(table(&second, "orders")["next_vacuum_takes_s"].is_f64());
    assert_eq!(holders(&diagnose(&vacsim_findings::queries::HOLDERS.into())), [("prepared", "pay")]);
    assert!(table(&diagnose(&vacsim_findings::queries::OLDEST_TABLES.into()), "orders")["xid_age"].is_u64());
    assert_eq!(diagnose(&vacsim_findings::queries::RUNNING.into())["running"], serde_json::json!([]));
}
