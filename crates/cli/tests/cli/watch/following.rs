//! Following tables and servers through what happens to them, from cron.

use std::fs;
use std::process::Command;

use vacsim_live::cluster::ClusterOptions;
use vacsim_watch::{Span, Store};

use super::{Watch, conninfo, table};
use crate::shop::Server;

/// Updates some rows in a transaction each, and waits until they are counted.
fn update(server: &Server, name: &str, rows: u32) {
    let counted = format!("pg_stat_get_tuples_updated('{name}'::regclass)");
    let before = server.sql(&format!("SELECT {counted}"));
    server.sql(&format!(
        "DO $$ BEGIN FOR n IN 1..{rows} LOOP UPDATE {name} SET customer = customer + 1 WHERE id = 1 + n % 5; COMMIT; END LOOP; END $$"
    ));
    server.wait_for(&format!("{counted} >= {before} + {rows}"));
}

/// The updates that a store has counted under a table's present name.
fn updates(watch: &Watch, name: &str) -> f64 {
    let store = Store::open(&watch.0.path("state")).unwrap();
    let statistics = store.statistics(&store.server("a").unwrap(), Span::ALL).unwrap();
    let (_, table) = statistics.databases["shop"].tables().find(|(table, _)| table.name == name).unwrap();
    table.readings.windows(2).filter_map(|pair| pair[1].since(&pair[0])).map(|counts| counts.updates).sum()
}

fn quiet_server() -> Server {
    Server::new(ClusterOptions::default().setting("autovacuum", "off"))
}

#[test]
fn a_table_keeps_its_past_through_a_rename_a_reset_and_a_swap() {
    let server = quiet_server();
    let watch = Watch::of(&format!("a {}", conninfo(&server)));
    watch.once();
    server.orders("orders", 100);
    watch.once();
    update(&server, "orders", 300);
    server.sql("ALTER TABLE orders RENAME TO sales; ALTER TABLE sales SET (autovacuum_vacuum_scale_factor = 0.01)");
    watch.once();
    server.sql("SELECT pg_stat_reset()");
    server.wait_for("pg_stat_get_tuples_updated('sales'::regclass) = 0");
    // The count overtakes the old one, and yet the difference is not what was written.
    update(&server, "sales", 400);
    watch.once();
    update(&server, "sales", 50);
    server.orders("next", 100);
    watch.once();
    server.sql("DROP TABLE sales; ALTER TABLE next RENAME TO sales");
    watch.once();
    update(&server, "sales", 7);
    server.sql(
        "CREATE TABLE log (day int) PARTITION BY LIST (day); CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1)",
    );
    server.sql("ALTER SYSTEM SET autovacuum_naptime = 5");
    server.sql("SELECT pg_reload_conf()");
    server.wait_for("current_setting('autovacuum_naptime') = '5s'");
    watch.once();

    assert_eq!(updates(&watch, "sales"), 357.0);
    let imported = watch.json("import", "a");
    assert_eq!(imported["tables"].as_array().unwrap().len(), 2);
    table(&imported, "public.log_1");
    assert_eq!(imported["scenario"]["settings"]["autovacuum_naptime"], "5s");
    assert_eq!(
        watch.events("a"),
        [
            "public.orders was renamed to public.sales.",
            "On public.sales, autovacuum_vacuum_scale_factor was set to 0.01.",
            "Statistics were reset.",
            "public.next was renamed to public.sales.",
            "autovacuum_naptime went from 1min to 5s.",
        ]
    );
}

#[test]
fn a_new_index_that_ends_hot_updates_is_a_change() {
    let server = quiet_server();
    server.orders("orders", 5);
    let watch = Watch::of(&format!("a {}", conninfo(&server)));
    watch.once();
    for round in 0..6 {
        if round == 3 {
            assert_eq!(watch.json("diagnose", "a")["watched"]["changes"], serde_json::json!([]));
            server.sql("CREATE INDEX by_customer ON orders (customer)");
        }
        update(&server, "orders", 500);
        watch.once();
    }
    let change = &watch.json("diagnose", "a")["watched"]["changes"][0];
    assert_eq!(change["what"], "On public.orders, the share of HOT updates fell from 100% to 0%.");
    assert_eq!(change["cause"], "The index by_customer was added to public.orders.");
    let text = watch.0.vacsim(&["diagnose", "state"]).done();
    assert!(text.contains("Changes of behaviour") && !text.contains("All clear"), "{text}");
}

#[test]
fn a_watch_follows_a_failover_and_then_a_restore() {
    let (mut primary, mut standby) = (quiet_server(), quiet_server());
    primary.orders("orders", 100);
    primary.0.stop().unwrap();
    standby.0.stop().unwrap();
    let [from, to] = [&primary, &standby].map(|server| server.0.directory().join("data"));
    let settings = fs::read(to.join("postgresql.conf")).unwrap();
    fs::remove_dir_all(&to).unwrap();
    assert!(Command::new("cp").arg("-Rp").args([&from, &to]).status().unwrap().success());
    fs::write(to.join("postgresql.conf"), settings).unwrap();
    fs::copy(to.join("PG_VERSION"), to.join("standby.signal")).unwrap();
    Command::new("chown").arg("--reference").arg(&to).arg(to.join("standby.signal")).status().unwrap();
    primary.0.resume().unwrap();
    standby.0.resume().unwrap();

    assert!(Watch::of(&conninfo(&standby)).run(&["--once"]).refused().contains("the server is a standby"));
    let hosts = [&standby, &primary].map(|server| server.0.directory().display().to_string());
    let watch = Watch::of(&format!("a host={} user=reader dbname=shop", hosts.join(",")));
    watch.once();
    update(&primary, "orders", 100);
    watch.once();
    primary.0.stop().unwrap();
    standby.sql("SELECT pg_promote()");
    update(&standby, "orders", 500);
    watch.once();
    update(&standby, "orders", 20);
    watch.once();
    assert_eq!(updates(&watch, "orders"), 120.0);

    // Here another table has the OID that `orders` had.
    let restored = quiet_server();
    restored.orders("items", 100);
    restored.orders("orders", 100);
    fs::write(watch.0.path("servers.txt"), format!("a {}", conninfo(&restored))).unwrap();
    watch.once();
    update(&restored, "orders", 3);
    watch.once();
    assert_eq!([updates(&watch, "orders"), updates(&watch, "items")], [123.0, 0.0]);
    assert_eq!(watch.events("a"), ["The server restarted or failed over.", "Another cluster answers under this name."]);
}

#[test]
fn a_database_comes_and_goes_while_it_is_watched() {
    let server = quiet_server();
    server.orders("orders", 100);
    let watch = Watch::of(&format!("a {}", conninfo(&server)));
    let (_daemon, _) = watch.start(&[]);
    let tables = || watch.json("diagnose", "a")["tables"].as_array().unwrap().len();
    watch.await_samples("a", 1);
    server.sql("CREATE DATABASE trial");
    server.0.psql("trial", "CREATE TABLE notes (id int)").unwrap();
    crate::support::wait_until("its table is seen", || tables() == 2);
    server.sql("DROP DATABASE trial");
    crate::support::wait_until("its table is gone", || tables() == 1);
}

#[test]
fn two_lines_of_cron_share_a_store_and_a_mistyped_one_leaves_nothing() {
    let server = quiet_server();
    let watch = Watch::of("typo host=/none");
    watch.run(&["--once"]).refused();
    for name in ["a", "b"] {
        fs::write(watch.0.path("servers.txt"), format!("{name} {}", conninfo(&server))).unwrap();
        watch.once();
    }
    assert!(watch.0.vacsim(&["import", "state"]).refused().ends_with("--server: a, b\n"));
}
