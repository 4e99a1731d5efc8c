//! The real output of psql in each of its formats, from the server at hand and from the oldest and the newest.
//!
//! With `VACSIM_RECORD_PSQL=FILE`, the test of the server at hand also writes its outputs there. The recordings under
//! `fixtures/inputs/psql` are such files, gzipped.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use vacsim_findings::queries;
use vacsim_live::cluster::{Binaries, Cluster, ClusterOptions};

use crate::reading::unread;
use crate::support::{Ran, Sandbox, fixture, wait_until};

/// The formats for people and spreadsheets, each with psql's flags for it.
const FORMATS: [(&str, &[&str]); 10] = [
    ("aligned", &[]),
    ("wrapped", &["-Pformat=wrapped", "-Pcolumns=70"]),
    ("boxed", &["-Pborder=2", "-Plinestyle=unicode"]),
    ("unaligned", &["-A"]),
    ("tabs", &["-A", "-F\t"]),
    ("csv", &["--csv"]),
    ("expanded", &["-x"]),
    ("expanded, wrapped", &["-x", "-Pformat=wrapped", "-Pcolumns=60"]),
    ("expanded, boxed", &["-x", "-Pborder=2", "-Plinestyle=unicode"]),
    ("expanded, unaligned", &["-x", "-A"]),
];
/// The formats for typesetting, which are not read.
const MARKUP: [&str; 4] = ["html", "asciidoc", "latex", "troff-ms"];
const TABLE: &str = "order_line_items_with_a_name_that_has_to_be_wrapped";

/// Each query by a name, and whether it stands above its result.
const QUERIES: [(&str, &str, bool); 21] = [
    ("SHOW ALL", "SHOW ALL", false),
    ("pg_settings", "SELECT * FROM pg_settings WHERE name ~ '^(a|main)'", false),
    ("tables", "TABLE pg_stat_user_tables", false),
    ("indexes", "TABLE pg_stat_user_indexes", false),
    ("sizes", "\\dt+ order*", false),
    ("activity", "SELECT now(), * FROM pg_stat_activity WHERE pid <> pg_backend_pid()", false),
    ("locks", "SELECT relation::regclass, locktype, pid, mode, granted FROM pg_locks", false),
    ("all locks", "TABLE pg_locks", false),
    // A vacuum of a catalog may come and go between two formats.
    ("progress", "SELECT * FROM pg_stat_progress_vacuum WHERE relid >= 16384", false),
    ("replication", "TABLE pg_stat_replication", false),
    ("slots", "TABLE pg_replication_slots", false),
    ("prepared", "TABLE pg_prepared_xacts", false),
    ("pgstattuple", "SELECT * FROM pgstattuple('order_line_items_with_a_name_that_has_to_be_wrapped');", true),
    ("pgstatindex", "SELECT * FROM pgstatindex('by_code');", true),
    ("own holders", queries::HOLDERS, false),
    ("own oldest", queries::OLDEST_TABLES, true),
    ("own running", queries::RUNNING, false),
    ("own tables", queries::TABLES, true),
    ("own blocked", queries::BLOCKED, true),
    ("own databases", queries::DATABASES, false),
    ("own workers", queries::WORKERS, false),
];

/// By query and format.
type Outputs = BTreeMap<String, BTreeMap<String, String>>;

/// A session of psql that stays open.
struct Session(Child);

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A bloated table, holders of every kind, and a queue behind a forced vacuum.
fn troubled_server() -> (Cluster, Vec<Session>) {
    let settings = [
        ("autovacuum_vacuum_scale_factor", "0.05"),
        ("autovacuum_naptime", "1"),
        ("max_prepared_transactions", "1"),
        ("wal_level", "logical"),
        ("krb_server_keyfile", ""),
    ];
    let options =
        settings.iter().fold(ClusterOptions::default(), |options, (name, value)| options.setting(name, value));
    let cluster = Cluster::start(Binaries::find(None, None).unwrap(), &options).unwrap();
    let sql = |sql: &str| cluster.psql("postgres", sql).unwrap();
    for statement in [
        "CREATE EXTENSION pgstattuple",
        &format!(
            "CREATE TABLE {TABLE} AS SELECT i, repeat(md5(i::text), 12) AS code FROM generate_series(1, 100000) i"
        ),
        &format!("CREATE INDEX by_code ON {TABLE} (code); DELETE FROM {TABLE} WHERE i % 10 > 0"),
        &format!("VACUUM ANALYZE {TABLE}"),
        "SELECT pg_create_logical_replication_slot('cdc', 'pgoutput')",
        "CREATE TABLE quotes WITH (autovacuum_freeze_max_age = 100000, autovacuum_vacuum_cost_delay = 100, \
         autovacuum_vacuum_cost_limit = 1, autovacuum_vacuum_insert_threshold = -1, \
         autovacuum_analyze_threshold = 2000000000) AS SELECT generate_series(1, 300000) AS id",
        "DO $$BEGIN FOR i IN 1..101000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END$$",
        "BEGIN; SELECT txid_current(); PREPARE TRANSACTION 'pay'",
    ] {
        sql(statement);
    }
    let mut sessions = Vec::new();
    let mut open = |database: &str, input: &str, sign: &str| {
        let mut psql = cluster.command("psql");
        let mut child = psql.args(["-Xd", database]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        writeln!(child.stdin.as_mut().unwrap(), "{input}").unwrap();
        sessions.push(Session(child));
        wait_until(sign, || {
            sql(&format!("SELECT count(*) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND {sign}")) != "0"
        });
    };
    open("dbname=postgres replication=true", "IDENTIFY_SYSTEM;", "query LIKE 'autovacuum:%quotes (to prevent%'");
    open(
        "postgres",
        "BEGIN; SELECT txid_current(),\n  'a|b' || '\"c\", d';",
        "state = 'idle in transaction' AND backend_xid IS NOT NULL",
    );
    open(
        "postgres",
        "ALTER TABLE quotes\nADD COLUMN note text;",
        "query LIKE 'ALTER%' AND wait_event_type = 'Lock' AND now() - query_start > '6s'",
    );
    open("postgres", "SELECT count(*) FROM quotes;", "query LIKE '%FROM quotes;' AND wait_event_type = 'Lock'");
    (cluster, sessions)
}

fn record() -> Outputs {
    let (cluster, _sessions) = troubled_server();
    let markup = MARKUP.map(|format| format!("-Pformat={format}"));
    let of_query = |(name, query, is_echoed): (&str, &str, bool)| {
        let psql = |flags: &[&str]| {
            let mut psql = cluster.command("psql");
            psql.args(["-Xdpostgres", "-c", query])
                .args(flags)
                .args(is_echoed.then_some("-e"))
                .env("PGCLIENTENCODING", "UTF8");
            Ran::from(psql.output().unwrap()).done()
        };
        let marked =
            MARKUP.iter().zip(&markup).filter(|_| name == "tables").map(|(format, flag)| (*format, psql(&[flag])));
        // Each format of SHOW ALL is long, and those of a record are tried on pg_settings.
        let formats = FORMATS.iter().filter(|(format, _)| name != "SHOW ALL" || !format.contains(','));
        let outputs = formats.map(|(format, flags)| (*format, psql(flags))).chain(marked);
        (name.to_owned(), outputs.map(|(format, output)| (format.to_owned(), output)).collect())
    };
    QUERIES.into_iter().map(of_query).collect()
}

/// What a diagnosis shows that does not change from one second to the next.
fn digest(result: &Value) -> Value {
    let of = |list: &str, keys: &[&str]| {
        let line =
            |item: &Value| keys.iter().map(|key| item[key].to_string().replace('"', "")).collect::<Vec<_>>().join(" ");
        let mut lines: Vec<_> = result[list].as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines.join("; ")
    };
    json!({
        "findings": of("findings", &["kind"]),
        "holders": of("holders", &["kind"]),
        "running": of("running", &["table", "forced"]),
        "databases": of("databases", &["database"]),
        "tables": of("tables", &["table", "live_tuples"]),
        "unread": unread(result),
    })
}

/// The key of the digest that a query is about, and what that must hold.
fn expected(query: &str) -> (&'static str, &'static str) {
    match query {
        "tables" | "own tables" => ("tables", "wrapped 10000"),
        "indexes" | "sizes" => ("tables", "public.order_line_items_with_a_name_that_has_to_be_wrapped"),
        "activity" | "locks" | "all locks" | "own blocked" => ("findings", "lock_stall"),
        "progress" => ("running", "false"),
        "own running" | "own workers" => ("running", "public.quotes true"),
        "slots" => ("holders", "logical_slot"),
        "prepared" => ("holders", "prepared"),
        "own holders" => ("holders", "logical_slot; prepared; snapshot; writer; writer"),
        "pgstattuple" | "pgstatindex" => ("findings", "bloat"),
        "own oldest" => ("tables", "pg_catalog.pg_"),
        "own databases" => ("databases", "postgres; template0; template1"),
        _ => ("holders", ""),
    }
}

fn assert_read_alike(outputs: &Outputs) {
    let mut faults = Vec::new();
    for (query, formats) in outputs {
        let is_settings = ["SHOW ALL", "pg_settings"].contains(&query.as_str());
        let read = |text: &str| {
            let command = if is_settings { "settings" } else { "diagnose" };
            let ran = Sandbox::new().with("paste", text).vacsim(&[command, "paste", "--format", "json"]);
            match (ran.status, is_settings) {
                (Some(0), true) => ran.json()["settings"].clone(),
                (Some(0), false) => digest(&ran.json()),
                _ => json!({"refused": ran.stderr}),
            }
        };
        let (aligned, (key, words)) = (read(&formats["aligned"]), expected(query));
        let is_right = match is_settings {
            true => aligned["autovacuum_vacuum_scale_factor"] == 0.05,
            false => aligned["unread"] == json!([]) && aligned[key].as_str().is_some_and(|it| it.contains(words)),
        };
        faults.extend((!is_right).then(|| format!("{query}: {aligned}")));
        for (format, text) in formats {
            let own = read(text);
            let is_right = if MARKUP.contains(&format.as_str()) { own["unread"] != json!([]) } else { own == aligned };
            faults.extend((!is_right).then(|| format!("{query}, {format}: {own}")));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_format_of_the_server_at_hand_reads_alike() {
    let outputs = record();
    if let Some(path) = std::env::var_os("VACSIM_RECORD_PSQL") {
        std::fs::write(path, json!(outputs).to_string()).unwrap();
    }
    assert_read_alike(&outputs);
}

#[test]
fn so_does_every_format_of_the_oldest_and_the_newest_server() {
    for major in [vacsim::Major::OLDEST, vacsim::Major::NEWEST] {
        let text = vacsim_ingest::input::read_text(fixture(&format!("inputs/psql/{major}.json.gz")).as_ref(), 1 << 24);
        assert_read_alike(&serde_json::from_str(&text.unwrap()).unwrap());
    }
}
