//! Inputs on which the obvious advice is wrong, or does harm.

use serde_json::Value;

use crate::diagnose::{kinds, of_file, of_text, table};
use crate::support::{Sandbox, fixture, vacsim};

/// The lines of a result's SQL that a paste would run.
fn active_sql(result: &Value) -> String {
    let parts = ["findings", "runbook"].into_iter().flat_map(|key| result[key].as_array().unwrap());
    let lines = parts.flat_map(|part| part["sql"].as_array().unwrap()).flat_map(|sql| sql.as_str().unwrap().lines());
    lines.filter(|line| !line.starts_with("--")).collect::<Vec<_>>().join("\n").replace('"', "")
}

#[test]
fn the_slot_with_the_oldest_xmin_is_blamed_and_one_in_use_is_kept() {
    let result = of_file("two-slots.txt", &[]);
    assert_eq!(result["holders"][0]["name"], "db_east");
    assert!(result["findings"][0]["cause"].as_str().unwrap().contains("db_east"));
    assert!(!result.to_string().contains("pg_drop_replication_slot"));

    let wrapped =
        "relname|n_live_tup|n_dead_tup\nt|100000|900000\n\nslot_name|active|xmin\nold|f|4294967000\nnew|f|500\n";
    let result = of_text(wrapped, &[]);
    assert!(result["findings"][0]["sql"][0].as_str().unwrap().ends_with("-- SELECT pg_drop_replication_slot('old');"));
    assert_eq!(active_sql(&result), "");
}

#[test]
fn a_session_is_ended_only_if_its_transaction_can_be_recognised() {
    let held = |session: &str| {
        active_sql(&of_text(&format!("relname|n_live_tup|n_dead_tup\nt|100000|900000\n\n{session}\n"), &[]))
    };
    assert_eq!(held("pid|state|backend_xmin|duration\n7|idle in transaction|900|03:00:00"), "");
    assert!(
        held("pid|state|backend_xid|duration\n7|idle in transaction|900|03:00:00")
            .contains("pid = 7 AND backend_xid = '900'")
    );
}

#[test]
fn sessions_that_are_old_only_through_an_older_transaction_are_not_ended() {
    let paste = "datname|age\nshop|1900000000\n\nkind|name|datname|xid_age|since|now\n\
                 writer|7|shop|1800000000|2024-05-03 09:50|2024-05-03 10:00\n\
                 snapshot|8|shop|1800000000|2024-05-03 09:40|2024-05-03 10:00\n\
                 writer|9|shop|1800000000|2024-04-01 10:00|2024-05-03 10:00\n";
    let sql = active_sql(&of_text(paste, &[]));
    assert!(sql.contains("pid = 9 ") && !sql.contains("pid = 7 ") && !sql.contains("pid = 8 "), "{sql}");
}

#[test]
fn a_change_that_needs_a_restart_says_so() {
    let sql =
        |version| of_text("autovacuum_max_workers = 1\n", &["--postgres", version])["findings"][0]["sql"].to_string();
    assert!(sql("17").contains("restart") && !sql("18").contains("restart"));
}

#[test]
fn a_partitioned_table_has_no_age() {
    let result = of_file("partitioned-age.txt", &[]);
    assert!(kinds(&result).is_empty() && result["runbook"] == serde_json::json!([]));
}

#[test]
fn the_runbook_vacuums_only_what_a_session_can_reach() {
    let temporary = of_file("temporary-table.txt", &[]);
    assert!(
        kinds(&temporary) == ["wraparound"]
            && temporary["findings"][0]["cause"].as_str().unwrap().contains("temporary")
    );
    assert!(!active_sql(&temporary).contains("pg_temp"));
    assert!(active_sql(&of_file("catalog-old.txt", &[])).contains("VERBOSE) pg_catalog.pg_largeobject;"));
    assert!(of_file("template0.txt", &[])["runbook"].to_string().contains("template0 takes no connection"));
}

#[test]
fn neither_a_toast_table_nor_a_catalog_is_altered() {
    for name in ["toast-late.txt", "catalog-late.txt"] {
        let result = of_file(name, &[]);
        assert_eq!(kinds(&result), ["late_trigger"]);
        assert!(!active_sql(&result).contains("ALTER TABLE pg_"), "{result}");
    }
}

#[test]
fn an_index_that_is_unique_or_was_scanned_in_any_reading_is_used() {
    for name in ["unique-index.txt", "index-two-readings.csv"] {
        assert!(kinds(&of_file(name, &[])).is_empty(), "{name}");
    }
    let unused = of_text("relname,indexrelname,idx_scan,index_size\nt,t_tag,0,900000000\n", &[]);
    assert_eq!((kinds(&unused), active_sql(&unused)), (vec!["unused_index"], String::new()));
}

#[test]
fn the_passes_of_a_running_vacuum_are_counted_to_its_end() {
    let cause = |result: Value| result["findings"][0]["cause"].as_str().unwrap().to_owned();
    assert!(cause(of_file("progress-without-memory.txt", &[])).contains("64 MB"));
    let result = of_file("progress-passes.txt", &["--postgres", "13"]);
    assert!(result["findings"][0]["symptom"].as_str().unwrap().ends_with("up to 9 times."), "{result}");
}

#[test]
fn a_managed_service_gets_no_alter_system() {
    let sql = |paste: &str, flags: &[&str]| active_sql(&of_text(&format!("autovacuum_naptime = 1h\n\n{paste}"), flags));
    assert!(sql("", &[]).contains("ALTER SYSTEM"));
    assert!(!sql("", &["--set", "provider=azure"]).contains("ALTER SYSTEM"));
    assert!(!sql("datname|age\nrdsadmin|100\nshop|200\n", &[]).contains("ALTER SYSTEM"));
}

#[test]
fn a_vacuum_by_hand_is_timed_on_a_slow_disk_unless_one_is_named() {
    let takes_s = |flags: &[&str]| {
        let result = of_text("relname|xid_age|table_size\nt|1900000000|500 GB\n", flags);
        result["runbook"].as_array().unwrap().iter().find_map(|step| step["takes_s"].as_f64()).unwrap()
    };
    assert_eq!(takes_s(&[]), takes_s(&["--set", "machine=cloud"]));
    assert!(takes_s(&[]) > 5.0 * takes_s(&["--set", "machine=nvme"]));
}

#[test]
fn a_name_that_is_not_utf8_or_not_stated_gets_no_statement() {
    let sandbox = Sandbox::new().with("a.csv", b"relname,n_live_tup,n_dead_tup\ncaf\xe9,56000000,5200000\n");
    let finding = &sandbox.vacsim(&["diagnose", "a.csv", "--format", "json"]).json()["findings"][0];
    assert!(finding["remedy"].as_str().unwrap().contains("not UTF-8") && finding["sql"] == serde_json::json!([]));
    let nameless = of_text("n_live_tup,n_dead_tup\n56000000,5200000\n", &[]);
    assert_eq!((kinds(&nameless), active_sql(&nameless)), (vec!["late_trigger"], String::new()));
}

#[test]
fn a_value_in_a_logged_error_stays_out_of_every_report() {
    let log = fixture("inputs/diagnose/log-error-with-value.log");
    for arguments in [["log", "text"], ["log", "json"], ["diagnose", "json"], ["diagnose", "html"]] {
        let report = vacsim(&[arguments[0], &log, "--format", arguments[1]]).done();
        assert!(
            report.contains("invalid input syntax") && !report.contains("SECRET") && !report.contains("4111"),
            "{report}"
        );
    }
}

#[test]
fn a_little_is_enough_where_no_reading_of_it_is_harmless() {
    assert_eq!(of_file("dead-only.txt", &[])["findings"][0]["tables"][0], "_hyper_4_112_chunk");
    assert_eq!(of_file("more-pages-than-rows.json", &[])["findings"][0]["tables"][0], "net.replies");
    assert!(of_file("prepared-no-clock.txt", &[])["next_query"]["sql"].as_str().unwrap().contains("pg_prepared_xacts"));
    assert_eq!(of_file("toast-bloat.jsonl", &[])["findings"][0]["tables"][0], "pg_toast.blobs_toast");
}

#[test]
fn counters_that_were_reset_are_not_taken_for_the_rows() {
    let result = of_file("statistics-reset.tsv", &[]);
    assert_eq!(
        (kinds(&result), &table(&result, "contracts")["live_tuples"]),
        (vec!["stale_statistics"], &94_000_000.into())
    );
}
