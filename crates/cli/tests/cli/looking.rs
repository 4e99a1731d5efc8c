//! What a look makes of a real server: bloat outside the user's heaps, healthy oddities, and one table in full.

use serde_json::Value;
use vacsim_live::cluster::ClusterOptions;

use crate::diagnose::{assert_near, kinds, of_text, table};
use crate::shop::Server;
use crate::support::{Ran, Sandbox, fixture};

fn status<'a>(result: &'a Value, name: &str) -> &'a Value {
    result["tables"]
        .as_array()
        .unwrap()
        .iter()
        .find(|table| table["table"] == name)
        .unwrap_or_else(|| panic!("{result:#}"))
}

#[test]
fn the_bloat_of_toast_and_of_a_catalog_is_within_ten_points_of_pgstattuple() {
    let server = Server::new(ClusterOptions::default().setting("autovacuum_naptime", "9min"));
    server.sql("CREATE EXTENSION pgstattuple; CREATE SCHEMA east; CREATE SCHEMA west");
    // Values of two chunks, and of many.
    let memos = [
        ("east.memos", "2100 + n % 1800", 12_000, "id % 3 > 0"),
        ("west.memos", "5000 + n * 7 % 20000", 2500, "id % 10 > 0"),
    ];
    for (name, bytes, rows, deleted) in memos {
        server.sql(&format!(
            "CREATE TABLE {name} (id int, body text); ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL;
             INSERT INTO {name} SELECT n, repeat('x', {bytes}) FROM generate_series(1, {rows}) n"
        ));
        server.delete(name, deleted);
    }
    let columns = (1..=1000).map(|number| format!("c{number} int")).collect::<Vec<_>>().join(",");
    let each = |statement: &str| format!("DO $$BEGIN FOR n IN 1..170 LOOP {statement}; END LOOP; END$$");
    server.sql(&each(&format!("EXECUTE format('CREATE TABLE w%s ({columns})', n)")));
    server.sql(&each("IF n % 10 > 0 THEN EXECUTE format('DROP TABLE w%s', n); END IF"));
    server.wait_for("pg_stat_get_tuples_deleted('pg_attribute'::regclass) > 100000");
    server.sql("VACUUM ANALYZE");

    let result = server.json("reader");
    let toast = |name: &str| {
        server.sql(&format!("SELECT reltoastrelid::regclass FROM pg_class WHERE oid = '{name}'::regclass"))
    };
    let names = [toast("east.memos"), toast("west.memos"), "pg_catalog.pg_attribute".to_owned()];
    for name in &names {
        let free: f64 = server.sql(&format!("SELECT free_percent / 100 FROM pgstattuple('{name}')")).parse().unwrap();
        let estimate = status(&result, name)["bloat_share"].as_f64().unwrap();
        println!("{name}: {estimate:.3} against {free:.3}");
        assert!(free > 0.6 && (estimate - free).abs() < 0.1, "{name}: {estimate} against {free}");
        assert!(result["findings"][0]["tables"].as_array().unwrap().contains(&name.as_str().into()), "{result:#}");
    }
}

#[test]
fn partitions_new_indexes_and_a_load_in_progress_get_no_finding() {
    let server = Server::new(ClusterOptions::default());
    server.sql(
        "CREATE TABLE p (id int8, tags int[], span interval, kind int, amount numeric, spot point, note text) PARTITION BY HASH (id);
         CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
         INSERT INTO p SELECT n, ARRAY[n % 3, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14], n % 3 * interval '1 day', n % 3, n % 3,
           point(n, n), repeat('x', 90) FROM generate_series(1, 400000) n;
         CREATE INDEX ON p0 (tags); CREATE INDEX ON p0 (span, note); CREATE INDEX ON p0 (note) WITH (deduplicate_items = false);
         CREATE INDEX ON p0 (amount, note); CREATE INDEX ON p0 (kind) INCLUDE (note); CREATE INDEX ON p0 (lower(note));
         CREATE INDEX ON p0 (note) WHERE kind = 0; CREATE INDEX ON p1 USING hash (id); CREATE INDEX ON p1 USING gin (tags);
         CREATE INDEX ON p1 USING gist (spot); CREATE INDEX ON p1 USING spgist (spot); CREATE INDEX ON p1 USING brin (id)",
    );
    server.orders("orders", 1000);
    server.sql("VACUUM ANALYZE");
    let load = "BEGIN; INSERT INTO orders SELECT n, n, repeat('x', 100) FROM generate_series(1001, 300000) n; SELECT 1";
    let _load = server.session("load", "shop", load);
    server.wait_until_session("load", "query LIKE 'SELECT 1%'");
    for step in ["SELECT 1", "ANALYZE orders"] {
        server.sql(step);
        let result = server.json("reader");
        assert!(kinds(&result).is_empty(), "{:#}", result["findings"]);
    }
}

#[test]
fn a_large_partitioned_table_is_stale_until_it_is_analyzed() {
    let server = Server::new(ClusterOptions::default());
    server.sql("CREATE TABLE p (id int) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT; INSERT INTO p SELECT generate_series(1, 1100000)");
    server.wait_for("pg_stat_get_tuples_inserted('p1'::regclass) > 0");
    server.sql("VACUUM ANALYZE p1");
    let result = server.json("reader");
    assert_eq!((kinds(&result), &result["findings"][0]["tables"][0]), (vec!["stale_statistics"], &"p".into()));
    server.paste(&result);
    assert!(kinds(&server.json("reader")).is_empty());
}

#[test]
fn neither_a_name_that_is_not_utf8_nor_a_deferrable_role_ends_a_look() {
    let server = Server::new(ClusterOptions::default());
    server.orders("orders", 100);
    server.sql("CREATE DATABASE legacy TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'");
    let create = "DO $$BEGIN EXECUTE format('CREATE TABLE %I WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 9000) AS id; \
                  DELETE FROM %1$I', convert_from('\\x636166e9', 'SQL_ASCII')); END$$";
    server.0.psql("legacy", create).unwrap();
    server.sql("ALTER ROLE reader SET default_transaction_isolation = serializable; ALTER ROLE reader SET default_transaction_deferrable = on");
    let _writer = server.session(
        "writer",
        "shop",
        "BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE orders SET customer = 0 WHERE id = 1",
    );
    server.wait_until_session("writer", "backend_xid IS NOT NULL");

    let export = Ran::from(Sandbox::new().command(&["import", "--script"]).output().unwrap()).done();
    let sandbox = Sandbox::new().with("export.sql", export);
    let output = server
        .0
        .command("psql")
        .args(["-X", "-d", "legacy", "-v", "seconds=1", "-f"])
        .arg(sandbox.path("export.sql"))
        .output()
        .unwrap();
    let exported =
        sandbox.with("legacy.jsonl", output.stdout).vacsim(&["diagnose", "legacy.jsonl", "--format", "json"]).json();
    for result in [server.json("reader"), exported] {
        let finding = &result["findings"][0];
        assert!(finding["tables"][0].as_str().unwrap().ends_with("caf\u{fffd}"), "{result:#}");
        assert!(finding["remedy"].as_str().unwrap().contains("not UTF-8") && finding["sql"] == serde_json::json!([]));
    }
}

#[test]
fn one_table_is_explained() {
    let server = Server::new(ClusterOptions::default().setting("shared_preload_libraries", "pg_stat_statements"));
    server.sql("CREATE EXTENSION pg_stat_statements");
    server.orders("orders", 60_000);
    server.orders("others", 100);
    server.sql("CREATE INDEX by_customer ON orders (customer); ALTER TABLE others SET (autovacuum_enabled = off); DELETE FROM others");
    server.delete("orders", "id % 5 > 0");
    server.sql("UPDATE orders SET customer = customer + 1 WHERE id <= 1000");
    server.sql("VACUUM ANALYZE orders");
    let result = server.diagnose("reader", &["--table", "orders", "--format", "json"]).json();
    let says =
        |key: &str, words: &str| assert!(result["explanation"][key].as_str().unwrap().contains(words), "{result:#}");
    says("bloat", "old");
    says("hot", "The index by_customer reads customer");
    says("starts", "2,450 dead tuples");
    says("limits", "the cost delay");
    assert_eq!(result["tables"].as_array().unwrap().len(), 1);
    let text = server.diagnose("reader", &["--table", "orders"]).done();
    assert!(!text.contains("All clear") && text.contains("leaves out 1 finding"), "{text}");
    assert!(server.diagnose("reader", &["--table", "order"]).refused().contains("did you mean \"orders\"?"));
}

#[test]
fn a_table_that_only_grows_is_told_from_one_that_settles() {
    let forecast = |inserts: u32| {
        let history = format!(
            "now,relname,n_live_tup,n_dead_tup,n_tup_ins,n_tup_upd,table_size\n2024-05-03 10:00,t,100000,0,0,0,20 MB\n\
             2024-05-03 11:00,t,{},3600,{inserts},3600,20 MB\n",
            100_000 + inserts
        );
        of_text(&history, &["--table", "t"])["explanation"]["forecast"].as_str().unwrap().to_owned()
    };
    assert!(forecast(3600).contains("heap is still growing"), "{}", forecast(3600));
    assert!(!forecast(0).contains("heap is still growing"), "{}", forecast(0));
}

/// A real export of PostgreSQL 15, with some of its text replaced.
fn edited_export(edits: &[(&str, &str)]) -> Value {
    let export = std::fs::read_to_string(fixture("inputs/diagnose/toast-bloat.jsonl")).unwrap();
    let edit = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    };
    of_text(&edits.iter().fold(export, edit), &[])
}

#[test]
fn the_insert_threshold_takes_the_frozen_share_from_pg_class() {
    let result = edited_export(&[("150018", "180000"), ("[1000, 128, 128, null]", "[10000, 50, 50, 45]")]);
    assert_near(&table(&result, "blobs")["insert_threshold"], 1000.0 + 0.2 * 10_000.0 * 0.1, 0.001);
}

#[test]
fn pages_of_another_size_give_no_bloat() {
    let result = edited_export(&[(r#""block_size": ["8192""#, r#""block_size": ["32768""#)]);
    assert!(kinds(&result).is_empty() && result["unseen"].to_string().contains("32768 bytes"), "{result:#}");
}

#[test]
fn a_table_with_frequent_autovacuums_is_soon_due_though_the_look_saw_no_change() {
    let result = edited_export(&[
        ("[20000, 0, 0, null, 19000, 2, 1, 3]", "[20000, 0, 0, null, 19000, 2, 30, 3]"),
        (r#""reset_at_s" : null"#, r#""reset_at_s" : 1798880000"#),
    ]);
    assert_near(&table(&result, "blobs")["next_vacuum_s"], 105.0, 0.05);
}

#[test]
fn the_wal_that_a_slot_keeps_is_found() {
    let slot = r#""slots": [{"name": "old", "active": false, "wal_bytes": 9e10}], "standby": false"#;
    let result = edited_export(&[(r#""standby": false"#, slot)]);
    assert!(result["findings"][0]["symptom"].as_str().unwrap().contains("\"old\" keeps 83.8 GB of WAL"), "{result:#}");
}
