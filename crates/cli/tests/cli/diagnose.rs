//! `vacsim diagnose` on files.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, fixture, vacsim};

fn sample(name: &str) -> String {
    fixture(&format!("inputs/diagnose/{name}"))
}

pub(crate) fn of_file(name: &str, flags: &[&str]) -> Value {
    vacsim(&[&["diagnose", &sample(name), "--format", "json"], flags].concat()).json()
}

pub(crate) fn of_text(text: &str, flags: &[&str]) -> Value {
    Sandbox::new()
        .with("paste.txt", text)
        .vacsim(&[&["diagnose", "paste.txt", "--format", "json"], flags].concat())
        .json()
}

pub(crate) fn kinds(result: &Value) -> Vec<&str> {
    result["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[track_caller]
pub(crate) fn table<'a>(result: &'a Value, name: &str) -> &'a Value {
    result["tables"].as_array().unwrap().iter().find(|table| table["table"] == format!("public.{name}")).unwrap()
}

#[track_caller]
pub(crate) fn assert_near(value: &Value, expected: f64, share: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= share * expected, "{value} is not {expected}");
}

#[test]
fn a_snapshot_gives_a_verdict_and_the_query_that_tells_more() {
    let renamed = of_file("snapshot-renamed.txt", &["--postgres", "15"]);
    assert_eq!(kinds(&renamed), ["late_trigger"]);
    assert_near(&table(&renamed, "notes")["vacuum_threshold"], 11_235_156.0, 0.001);
    assert_eq!(table(&renamed, "notes")["bloat_share"], Value::Null);

    let record = of_file("snapshot-record.txt", &["--postgres", "16"]);
    assert_eq!(kinds(&record), ["late_trigger"]);
    assert_near(&table(&record, "events")["insert_threshold"], 5_794_933.0, 0.001);

    let held = of_file("snapshot-held.txt", &["--postgres", "13"]);
    assert_eq!(kinds(&held), ["held_horizon"]);
    assert!(held["next_query"]["sql"].as_str().unwrap().contains("pg_prepared_xacts"));
    assert_eq!(kinds(&of_file("history-held.txt", &[])), ["held_horizon"]);
}

#[test]
fn an_overdue_table_that_no_vacuum_reaches_is_not_taken_for_a_held_one() {
    let paste = |last: &str| {
        format!("now,relname,n_live_tup,n_dead_tup,last_autovacuum\n2024-05-03 10:00,a,100000,900000,{last}\n")
    };
    assert_eq!(kinds(&of_text(&paste("2024-05-03 09:59"), &[])), ["held_horizon"]);
    assert_eq!(kinds(&of_text(&paste("2024-04-01 09:59"), &[])), ["starved"]);
    assert_eq!(kinds(&of_text(&paste(""), &[])), ["autovacuum_off"]);
}

#[test]
fn little_evidence_is_never_all_clear() {
    let sandbox = Sandbox::new().with("a.csv", "relname,n_live_tup,n_dead_tup\na,100000,10\n");
    let text = sandbox.vacsim(&["diagnose", "a.csv", "--fail-on", "notice"]).done();
    assert!(text.starts_with("No finding\n") && text.contains("XID ages") && text.contains("SELECT now()"), "{text}");
}

#[test]
fn two_readings_of_progress_give_the_time_left() {
    let once = of_file("progress.txt", &[]);
    assert_eq!(
        (&once["running"][0]["phase"], &once["running"][0]["remaining_s"]),
        (&json!("vacuuming heap"), &Value::Null)
    );
    assert!(once["next_query"]["why"].as_str().unwrap().contains("second reading"));
    let reading = |minute, blocks| {
        format!(
            "now|pid|phase|heap_blks_total|heap_blks_scanned|heap_blks_vacuumed|index_vacuum_count|num_dead_tuples\n2024-05-03 10:0{minute}|7|vacuuming heap|9000|9000|{blocks}|1|500000\n"
        )
    };
    assert_near(&of_text(&(reading(0, 2000) + &reading(1, 3000)), &[])["running"][0]["remaining_s"], 360.0, 0.001);
}

/// Each export was taken during one real throttled autovacuum, and is named for the seconds that this still took.
#[test]
fn the_time_left_of_a_real_vacuum_is_within_a_quarter_in_each_phase() {
    let mut phases = std::collections::BTreeSet::new();
    for path in std::fs::read_dir(fixture("inputs/progress")).unwrap().map(|entry| entry.unwrap().path()) {
        let (phase, seconds) = path.file_stem().unwrap().to_str().unwrap().rsplit_once('-').unwrap();
        let running = &vacsim(&["diagnose", path.to_str().unwrap(), "--format", "json"]).json()["running"][0];
        assert_eq!(running["phase"], phase.replace('_', " "));
        assert_near(&running["remaining_s"], seconds.parse().unwrap(), 0.25);
        phases.insert(phase.to_owned());
    }
    assert_eq!(phases.len(), 3);
}

#[test]
fn the_alarms_of_a_log_are_findings() {
    for (name, kind) in [
        ("log-error.log", "vacuum_failing"),
        ("log-no-worker.log", "vacuum_failing"),
        ("log-members.log", "multixact_wraparound"),
        ("log-countdown.log", "wraparound"),
    ] {
        let result = of_file(name, &[]);
        assert_eq!((kinds(&result), &result["findings"][0]["severity"]), (vec![kind], &json!("critical")), "{name}");
        assert_eq!(vacsim(&["log", &sample(name), "--format", "json"]).json()["findings"], result["findings"]);
    }
    assert_eq!(of_file("log-error.log", &[])["findings"][0]["tables"], json!(["events"]));
    assert_near(&of_file("log-countdown.log", &["--postgres", "14"])["days_to_stop"], 38.6 / 1440.0, 0.01);
}

#[test]
fn a_slow_vacuum_is_told_from_a_held_horizon() {
    assert_eq!(
        kinds(&of_file("log-slow-not-held.log", &["--set", "autovacuum_vacuum_cost_delay=20ms"])),
        ["throttle_bound", "risky_setting"]
    );
    assert_eq!(kinds(&of_file("log-throttled.log", &[])), ["throttle_bound"]);
    assert_eq!(kinds(&of_file("log-one-entry.log", &[])), ["held_horizon"]);
    assert_eq!(kinds(&of_file("log-cut.log", &[])), ["held_horizon"]);
}

#[test]
fn memory_that_is_at_its_cap_is_no_remedy() {
    for flags in [&["--postgres", "15", "--set", "autovacuum_work_mem=1GB"][..], &[]] {
        let result = of_file("log-at-cap.log", flags);
        assert_eq!(kinds(&result), ["throttle_bound", "index_passes"]);
        assert!(result["findings"][1]["remedy"].as_str().unwrap().starts_with("More memory does not help"));
    }
}

#[test]
fn an_export_names_its_holders() {
    let result = of_file("shop.jsonl", &[]);
    assert!(kinds(&result).contains(&"autovacuum_off"));
    assert!(result["holders"].as_array().unwrap().iter().any(|holder| holder["kind"] == "snapshot"));
}

const NEAR_WRAPAROUND: &str = "\
now,datname,age\n2024-05-03 10:00,app,2000000000\n2024-05-03 10:10,app,2000600000\n
table,xid_age,table_size\nsmall,300000000,8 MB\n\"a'b\",2000600000,200 GB\n
gid,prepared,database,age\npay-17,2024-04-01 10:00,app,2000000000\n
pid,relid,phase,heap_blks_total,heap_blks_scanned,duration,query\n77,a'b,scanning heap,26214400,1000,00:10:00,autovacuum: VACUUM (to prevent wraparound)\n
vacuum_failsafe_age = 1600000000\n";

#[test]
fn near_wraparound_the_runbook_clears_the_holder_and_then_the_oldest_table() {
    let result = of_text(NEAR_WRAPAROUND, &[]);
    assert_eq!(kinds(&result)[..2], ["held_horizon", "wraparound"]);
    assert_near(&result["days_to_stop"], (2_147_483_647.0 - 3e6 - 2_000_600_000.0) / 1000.0 / 86_400.0, 0.001);
    let steps = result["runbook"].as_array().unwrap();
    assert!(steps[0]["sql"][0].as_str().unwrap().ends_with("ROLLBACK PREPARED 'pay-17';"));
    assert!(steps[1]["action"].as_str().unwrap().contains("Cancel its autovacuum, process 77"), "{}", steps[1]);
    assert!(steps[1]["sql"][0].as_str().unwrap().contains("to_regclass('\"public\".\"a''b\"')"));
    assert!(steps[1]["takes_s"].as_f64() > steps[2]["takes_s"].as_f64());
}

#[test]
fn files_of_any_kind_go_together_in_any_order() {
    let sandbox = Sandbox::new().with("my.conf", "autovacuum_vacuum_scale_factor = 0.01\nautovacuum_naptime = 1h\n");
    let (snapshot, log) = (sample("snapshot-record.txt"), sample("log-error.log"));
    let mut command = sandbox.command(&["diagnose", "-", "my.conf", &snapshot, "--format", "json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&std::fs::read(&log).unwrap()).unwrap();
    let result = Ran::from(child.wait_with_output().unwrap()).json();
    assert_eq!(kinds(&result), ["vacuum_failing", "risky_setting", "late_trigger"]);
    assert_near(&table(&result, "events")["vacuum_threshold"], 289_747.0, 0.001);
    assert_eq!(sandbox.vacsim(&["diagnose", &snapshot, &log, "--conf", "my.conf", "--format", "json"]).json(), result);
}

#[test]
fn every_format_keeps_a_name_as_text() {
    let sandbox = Sandbox::new().with("a.txt", "relname|n_live_tup|n_dead_tup\na\"<script>\\|50000000|9000000\n");
    let run = |format| sandbox.vacsim(&["diagnose", "a.txt", "--format", format]).done();
    assert!(run("text").contains(r#"ALTER TABLE "public".U&"a""<script>\+00005C" SET"#));
    assert!(!run("html").contains("<script>") && run("html").contains("&lt;script&gt;"));
    assert!(
        run("prometheus").contains(r#"vacsim_table_dead_tuples{database="",table="public.a\"<script>\\"} 9000000"#)
    );
    assert!(run("prometheus").contains("vacsim_finding{kind=\"late_trigger\",severity=\"warning\"} 1\n"));
}

#[test]
fn fail_on_sets_the_status_from_that_severity_up() {
    let status = |flags: &[&str]| vacsim(&[&["diagnose", &sample("snapshot-renamed.txt")], flags].concat()).status;
    assert_eq!(
        [&[][..], &["--fail-on", "critical"], &["--fail-on", "warning"], &["--fail-on", "notice"]].map(status),
        [0, 0, 1, 1].map(Some)
    );
}

#[test]
fn unknown_input_is_refused_with_what_is_missing() {
    let sandbox = Sandbox::new()
        .with("letter.txt", "Dear team,\nit is slow.\n")
        .with("empty", "")
        .with("bad.csv", "relname,n_live_tup,n_dead_tup\na,5,many\n");
    for name in ["letter.txt", "empty"] {
        let error = sandbox.vacsim(&["diagnose", &sample("progress.txt"), name]).refused();
        assert!(
            error.contains(&format!("{name}: nothing in it was recognised")) && error.contains("n_dead_tup"),
            "{error}"
        );
    }
    assert!(sandbox.vacsim(&["diagnose", "bad.csv"]).refused().contains("bad.csv: line 2: n_dead_tup is \"many\""));
    assert!(sandbox.vacsim(&["diagnose", "absent.txt"]).refused().contains("cannot read absent.txt"));
}
