//! What people paste: each kind of result is understood, and what is not is listed.

use proptest::prelude::*;
use serde_json::{Value, json};
use vacsim_diagnose::{Diagnosis, Evidence, Present};

use crate::diagnose::{assert_near, kinds, of_file, of_text, table};
use crate::support::{Sandbox, fixture, vacsim};

const HEALTHY: &str = "relname|n_live_tup|n_dead_tup\norders|100000|50\n";

fn sample(name: &str) -> String {
    fixture(&format!("inputs/diagnose/{name}"))
}

pub(crate) fn unread(result: &Value) -> Vec<String> {
    let parts = result["unread"].as_array().unwrap().iter();
    parts.map(|part| format!("{}: {}", part["line"], part["what"].as_str().unwrap())).collect()
}

#[test]
fn each_kind_of_paste_gives_its_finding_and_is_read_whole() {
    for (file, kind, words) in [
        ("lock-queue.txt", "lock_stall", "Process 4012 waits for process 3301, an autovacuum"),
        ("log-lock-queue.log", "lock_stall", "ledger_2023 waited for 40.8 min, with 3 sessions"),
        ("log-skipped.log", "lock_stall", "feed_cache was skipped 40 times"),
        ("renamed-activity.txt", "held_horizon", "6120"),
        ("headless-beside-table.txt", "held_horizon", "db_east"),
        ("standby-xmin.txt", "held_horizon", "reports-replica"),
        ("pgstattuple.txt", "bloat", "shapes is 78% bloat"),
        ("pgstatindex.txt", "bloat", "jobs_state_idx"),
        ("bloat-query.txt", "bloat", "posts is 76% bloat"),
        ("max-age.txt", "wraparound", "1.91B"),
        ("pgwatch-quoted.csv", "autovacuum_off", "Visit"),
    ] {
        let result = of_file(file, &[]);
        assert_eq!((kinds(&result).first(), unread(&result)), (Some(&kind), vec![]), "{file}");
        assert!(result["findings"][0].to_string().contains(words), "{file}: {}", result["findings"][0]);
    }
    let vacuum = &of_file("activity-vacuum.txt", &[])["running"][0];
    assert_eq!((&vacuum["forced"], &vacuum["remaining_s"]), (&json!(true), &Value::Null));
    assert_near(&vacuum["elapsed_s"], 68_651.0, 0.001);
}

#[test]
fn names_survive_the_marks_of_a_client() {
    assert_eq!(table(&of_file("node-table.txt", &[]), "Message")["dead_tuples"], 5_120_400);
    let wrapped = of_file("snapshot-wrapped.txt", &[]);
    assert_eq!(wrapped["tables"].as_array().unwrap().len(), 3);
    assert_eq!(table(&wrapped, "order_line_items_archive_2026")["dead_tuples"], 30_000);
}

#[test]
fn the_usual_queries_for_bloat_agree() {
    for paste in [
        "schemaname,tblname,real_size,extra_size,extra_pct,fillfactor,bloat_size,bloat_pct,is_na\npublic,t,8589934592,6442450944,75,100,6442450944,75,f",
        "databasename|schemaname|tablename|can_estimate|est_rows|pct_bloat|mb_bloat|table_mb\nshop|public|t|t|9000000|75|6144.00|8192.000",
        "type|schemaname|object_name|bloat|waste\ntable|public|t|4.0|6144 MB\nindex|public|t::t_pkey|1.0|0 bytes",
        "SELECT * FROM pgstattuple_approx('t');\ntable_len|approx_tuple_count|dead_tuple_percent|approx_free_percent\n8589934592|9000000|0|75",
    ] {
        let result = of_text(paste, &[]);
        let (share, pages) = (&table(&result, "t")["bloat_share"], &table(&result, "t")["heap_pages"]);
        assert_eq!((share, pages, unread(&result)), (&json!(0.75), &json!(1 << 20), vec![]), "{paste}");
    }
}

#[test]
fn a_measure_of_bloat_outranks_an_estimate() {
    let measure = "SELECT dead_tuple_percent, free_percent FROM pgstattuple('t');\ngave me:\n\
                   dead_tuple_percent | free_percent\n---+---\n 0 | 4\n(1 row)\n";
    let estimate =
        "datname | tblname | real_size | bloat_size\n---+---\n shop | t | 8589934592 | 6442450944\n(1 row)\n";
    for paste in [format!("{estimate}\n{measure}"), format!("{measure}\n{estimate}")] {
        assert_near(&table(&of_text(&paste, &[]), "t")["bloat_share"], 0.04, 0.01);
    }
}

#[test]
fn a_row_of_bloat_is_not_lost_to_the_next_of_its_name() {
    for (heading, name) in [("", ""), ("tblname,", "t,")] {
        let paste = format!("{heading}real_size,bloat_size\n{name}8589934592,6442450944\n{name}81920000,0\n");
        let result = of_text(&paste, &[]);
        assert_eq!((kinds(&result), result["tables"].as_array().unwrap().len()), (vec!["bloat"], 2), "{paste}");
    }
    let rows = [0, 6_u64 << 30, 0].map(|bytes| json!({"tblname": "t", "real_size": 8_u64 << 30, "bloat_size": bytes}));
    assert_eq!(kinds(&of_text(&json!(rows).to_string(), &[])), ["bloat"]);
}

#[test]
fn dead_tuples_without_a_row_count_are_a_blind_spot() {
    let is_named = |paste: &str| of_text(paste, &[])["unseen"].to_string().contains("the row count");
    assert_eq!((is_named(HEALTHY), is_named(&format!("{HEALTHY}items||4500000\n"))), (false, true));
}

#[test]
fn locks_show_who_blocks_whom_with_whatever_names_their_table() {
    for (columns, cells, label) in
        [("", "", "a table"), ("relation|", "9|", "relation 9"), ("relation|relname|", "9|t|", "t")]
    {
        let rows = ["1|AccessShareLock|t", "2|AccessExclusiveLock|f", "3|AccessShareLock|f"];
        let paste = format!("{columns}pid|mode|granted\n{}", rows.map(|row| format!("{cells}{row}\n")).concat());
        let finding = of_text(&paste, &[])["findings"][0].to_string();
        assert!(finding.contains(&format!("lock of {label} is")), "{finding}");
        assert!(finding.contains("Process 2 waits for process 1. Behind it: 3."), "{finding}");
    }
}

#[test]
fn the_usual_query_of_progress_gives_its_blocks_as_sizes() {
    let paste = "pid|duration|mode|table|phase|table_size|scanned|scanned_pct|dead_pct\n\
                 7|02:00:00|wraparound|t|scanning heap|100 GB|40 GB|40.0|12.0\n";
    let result = of_text(paste, &[]);
    assert_eq!((&result["running"][0]["phase_share"], unread(&result)), (&json!(0.4), vec![]));
}

#[test]
fn the_query_above_a_result_explains_its_columns() {
    let paste = "shop=# SELECT d.datname AS x, age(d.datfrozenxid) y\nshop-# FROM pg_database d;\n x | y\n---+---\n shop | 1840000000\n";
    let result = of_text(paste, &[]);
    assert_eq!((kinds(&result), &result["databases"][0]["database"]), (vec!["wraparound"], &json!("shop")));
    let slots = "SELECT slot_name, active, pg_size_pretty(pg_wal_lsn_diff(pg_current_wal_lsn(), restart_lsn)) AS behind\n\
                 FROM pg_replication_slots;\n slot_name | active | behind\n--+--+--\n cdc | f | 412 GB\n";
    assert!(of_text(slots, &[])["findings"][0]["symptom"].as_str().unwrap().contains("keeps 412 GB of WAL"));
}

#[test]
fn whatever_is_not_understood_is_listed_and_withholds_the_verdict() {
    for (paste, listed) in [
        ("relname|n_live_tup|n_dead_tup|risk\norders|100000|50|1840000000\n".to_owned(), "1: the column \"risk\""),
        (
            format!("{HEALTHY}\n foo | bar\n-----+-----\n 1 | 2\n"),
            "4: a result of no known kind, with the columns foo, bar",
        ),
        (format!("{HEALTHY}\nThe oldest is at 1,840,000,000 now.\n"), "4: figures that belong to no known result"),
        ("relname|n_live_tup|n_dead_tup|size\norders|100000|50|huge\n".to_owned(), "2: a value of \"size\""),
        (r#"[{"relname": "orders", "n_dead_tup": 5, "risk": 9}]"#.to_owned(), "null: the column \"risk\""),
        ("2025-01-01 10:00:00 UTC [71] PANIC:  no room for Alice\n".to_owned(), "1: a message at level PANIC"),
    ] {
        assert_eq!(unread(&of_text(&paste, &[])), [listed]);
        let text = Sandbox::new().with("paste", &paste).vacsim(&["diagnose", "paste"]).done();
        assert!(
            text.starts_with("No verdict") && !text.contains("Nothing is wrong") && !text.contains("Alice"),
            "{text}"
        );
    }
    assert!(unread(&of_file("log-german-stop.log", &[])).concat().contains("set lc_messages"));
}

#[test]
fn a_logged_statement_is_no_setting() {
    assert_near(&table(&of_file("csvlog-alter.csv", &[]), "orders")["vacuum_threshold"], 200_050.0, 0.001);
    let logged = "2025-01-01 10:00:00 UTC [71] LOG:  statement: ALTER TABLE queue SET (\n  autovacuum_vacuum_scale_factor = 0.01\n);\n";
    assert_eq!(table(&of_text(&format!("{logged}\n{HEALTHY}"), &[]), "orders")["vacuum_threshold"], 20_050);
}

#[test]
fn a_renamed_table_leaves_its_indexes_names_to_the_new_one() {
    let sandbox = Sandbox::new();
    sandbox.vacsim(&["import", &sample("log-renamed-table.log"), "-o", "s.toml"]).done();
    let report = sandbox.vacsim(&["run", "s.toml", "--for", "1min", "--format", "json"]).json();
    assert_near(&table(&report, "auth_user_old")["heap_pages_start"], 680.0, 0.05);
}

#[test]
fn servers_of_one_export_are_never_merged() {
    let (export, both) = (sample("two-primaries.json"), of_file("two-primaries.json", &[]));
    let other = &both["other_servers"][0];
    assert_eq!((kinds(&both).len(), kinds(other).len()), (1, 0), "{both}");
    let name = other["server"].as_str().unwrap();
    assert_eq!(&of_file("two-primaries.json", &["--server", name]), other);
    assert_eq!(vacsim(&["diagnose", &export, "--fail-on", "warning"]).status, Some(1));
    let log = sample("log-one-entry.log");
    for args in [&["import", &export][..], &["diagnose", &export, &log], &["diagnose", &export, "--server", "eu"]] {
        assert!(vacsim(args).refused().contains(name), "{args:?}");
    }
}

#[test]
fn an_exporters_sizes_settings_and_partitioned_tables_are_taken_for_what_they_are() {
    let page = r#"
pg_settings_autovacuum_vacuum_scale_factor{instance="a"} 0.01
pg_settings_autovacuum_vacuum_scale_factor{instance="b"} 0.5
pg_stat_user_tables_n_live_tup{instance="a",relname="images"} 1000
pg_stat_user_tables_table_size_bytes{instance="a",relname="images"} 8e+09
pgwatch_table_stats_n_live_tup{instance="a",table_name="parent"} 1000
pgwatch_table_stats_is_part_root{instance="a",table_name="parent"} 1
go_goroutines{instance="a"} 9
"#;
    let result = of_text(page, &["--server", "a"]);
    let images = table(&result, "images");
    assert_eq!((&images["vacuum_threshold"], &images["heap_pages"]), (&json!(60), &Value::Null));
    assert_eq!((result["tables"].as_array().unwrap().len(), unread(&result)), (1, vec![]));
}

/// `None` if it is refused. Otherwise the diagnosis, and whether any part was not read.
fn diagnose(text: &str) -> Option<(Diagnosis, bool)> {
    let mut evidence = Evidence::default();
    let added = evidence.observations.add(text, "paste").ok().filter(|added| added.has_statistics)?;
    let present = Present::of(&evidence);
    Some((present.diagnose(&present.server()).ok()?, !added.unread.is_empty() || !added.stray.is_empty()))
}

/// Aligned results, each with a finding.
const TROUBLES: [&str; 8] = [
    "lock-queue.txt",
    "renamed-activity.txt",
    "standby-xmin.txt",
    "pgstatindex.txt",
    "bloat-query.txt",
    "max-age.txt",
    "snapshot-held.txt",
    "snapshot-renamed.txt",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damage_to_a_paste_never_turns_its_finding_into_a_reassurance(
        file in prop::sample::select(&TROUBLES[..]), damage in 0..3, at in any::<prop::sample::Index>(), name in "q[a-z]{3,8}",
    ) {
        let text = std::fs::read_to_string(sample(file)).unwrap();
        let kind = diagnose(&text).unwrap().0.findings[0].kind;
        let mut lines: Vec<Vec<&str>> = text.lines().map(|line| line.split('|').collect()).collect();
        let header = lines.iter().position(|cells| cells.len() > 1).unwrap();
        let (column, line) = (at.index(lines[header].len()), at.index(lines.len()));
        let is_lost_for_good = match damage {
            0 => { lines[header][column] = &name; false }
            1 => { lines.iter_mut().filter(|cells| cells.len() > 1).for_each(|cells| _ = cells.remove(column)); true }
            _ => { lines.remove(line); line > header }
        };
        let damaged: String = lines.iter().map(|cells| cells.join("|") + "\n").collect();
        if let Some((diagnosis, is_listed)) = diagnose(&damaged) {
            // What is no longer in the input cannot be listed, but the diagnosis still says that it has not seen all.
            let is_kept = diagnosis.findings.iter().any(|finding| finding.kind == kind);
            prop_assert!(is_kept || is_listed || is_lost_for_good, "{damaged}");
            prop_assert!(!diagnosis.unseen.is_empty(), "{damaged}");
        }
    }
}
