//! `vacsim check` and `vacsim calibrate`.

use serde_json::Value;

use crate::support::{Ran, Sandbox, fixture};

const CASE: &str = "vacuum/cold-spread-pg17";

fn on_case(sandbox: &Sandbox, command: &str, case: &str, flags: &[&str]) -> Ran {
    let [scenario, log] = ["scenario.toml", "server.log"].map(|name| fixture(&format!("{case}/{name}")));
    sandbox.vacsim(&[&[command, &scenario, &log], flags].concat())
}

#[test]
fn a_recorded_case_agrees_with_its_log() {
    let sandbox = Sandbox::new();
    let text = on_case(&sandbox, "check", CASE, &["--all", "--html", "check.html"]).done();
    assert!(text.starts_with("The prediction agrees") && text.contains("tuples removed"), "{text}");
    assert!(sandbox.read("check.html").contains("Predicted over real: t"));
}

#[test]
fn a_wrong_input_is_named() {
    for (case, change, input) in [
        (CASE, "autovacuum_vacuum_cost_limit=800", "autovacuum_vacuum_cost_limit"),
        ("vacuum/update-all-1mb-pg16", "autovacuum_work_mem=64MB", "autovacuum_work_mem"),
        ("system/cannot-keep-up", "autovacuum_vacuum_cost_limit=2000", "autovacuum_vacuum_cost_limit"),
        ("system/uniform-updates", "autovacuum_vacuum_scale_factor=0.05", "autovacuum_vacuum_scale_factor"),
        ("system/queue-naptime-5s", "autovacuum_naptime=30s", "autovacuum_naptime"),
    ] {
        let ran = on_case(&Sandbox::new(), "check", case, &["--set", change, "--format", "json"]);
        assert_eq!(ran.status, Some(1), "{}", ran.stderr);
        assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["causes"][0]["input"], input);
    }
}

#[test]
fn the_arguments_that_a_cause_offers_close_the_gap() {
    for wrong in [["--postgres", "13"], ["--set", "autovacuum_vacuum_cost_limit=800"]] {
        let ran = on_case(&Sandbox::new(), "check", CASE, &[&wrong[..], &["--format", "json"]].concat());
        let check: Value = serde_json::from_str(&ran.stdout).unwrap();
        let offered = check["causes"][0]["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        on_case(&Sandbox::new(), "check", CASE, &wrong.into_iter().chain(offered).collect::<Vec<_>>()).done();
    }
}

#[test]
fn calibration_undoes_a_wrong_machine() {
    let (sandbox, wrong) = (Sandbox::new(), ["--set", "machine.storage=cloud", "--set", "machine.cpu_scale=10"]);
    assert_eq!(on_case(&sandbox, "check", CASE, &wrong).status, Some(1));
    on_case(&sandbox, "calibrate", CASE, &[&wrong[..], &["-o", "fitted.toml"]].concat()).done();
    sandbox.vacsim(&["check", "fitted.toml", &fixture(&format!("{CASE}/server.log"))]).done();
}

#[test]
fn the_log_is_never_overwritten() {
    let log = std::fs::read_to_string(fixture(&format!("{CASE}/server.log"))).unwrap();
    let (sandbox, scenario) = (Sandbox::new().with("a.log", &log), fixture(&format!("{CASE}/scenario.toml")));
    assert!(sandbox.vacsim(&["calibrate", &scenario, ".", "-o", "a.log"]).refused().contains("it is an input"));
    assert_eq!(sandbox.read("a.log"), log);
}

#[test]
fn a_short_log_is_held_against_as_short_a_run() {
    let [scenario, log] = ["shop-tuned.toml", "shop-13min.log"].map(|name| fixture(&format!("advice/{name}")));
    let ran = Sandbox::new().vacsim(&["check", &scenario, &log, "--seeds", "1", "--format", "json"]);
    let check: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(check["run_s"].as_f64().unwrap() < 1.5 * check["log_s"].as_f64().unwrap());
    let blamed: Vec<_> = check["causes"].as_array().unwrap().iter().map(|cause| &cause["input"]).collect();
    assert!(
        blamed.iter().all(|input| **input != "table.rows" && **input != "autovacuum_vacuum_cost_limit"),
        "{blamed:?}"
    );
}

fn on_take(take: &str, flags: &[&str]) -> Ran {
    let [scenario, log] = ["tuned.toml", "server.log"].map(|name| fixture(&format!("guide/{take}/{name}")));
    Sandbox::new().vacsim(&[&["check", &scenario, &log, "--format", "json"], flags].concat())
}

fn figure<'a>(check: &'a Value, name: &str) -> &'a Value {
    check["tables"][0]["figures"].as_array().unwrap().iter().find(|figure| figure["figure"] == name).unwrap()
}

#[test]
fn what_follows_the_checkpoints_is_judged_only_over_several_of_them() {
    for (timeout, is_judged) in [("checkpoint_timeout=5min", false), ("checkpoint_timeout=1min", true)] {
        let check: Value = serde_json::from_str(&on_take("graphile-worker/1", &["--set", timeout]).stdout).unwrap();
        assert_eq!(figure(&check, "wal_bytes")["agrees"].is_boolean(), is_judged, "{timeout}");
        assert_eq!(check["notes"].to_string().contains("judged only over 15 min"), !is_judged);
        // This capture could not see the width of the rows, and no allowance hides that.
        assert_eq!(check["causes"][0]["input"], "table.columns");
    }
}

#[test]
fn a_rate_within_the_range_of_its_capture_agrees() {
    let scenario = std::fs::read_to_string(fixture("system/uniform-updates/scenario.toml")).unwrap();
    let doubted = scenario.replacen("[[table]]\n", "[[table]]\ndoubt = { rate = 0.5 }\n", 1);
    let sandbox = Sandbox::new().with("certain.toml", scenario).with("doubted.toml", doubted);
    let log = fixture("system/uniform-updates/server.log");
    let status = |name| sandbox.vacsim(&["check", name, &log, "--set", "load=2"]).status;
    assert_eq!(["certain.toml", "doubted.toml"].map(status), [Some(1), Some(0)]);
}

#[test]
fn since_leaves_out_the_vacuums_from_before_a_change() {
    let read = |name: &str| std::fs::read_to_string(fixture(&format!("guide/graphile-worker/2/{name}"))).unwrap();
    let earlier = read("server.log").replace("2026-12-25 21:", "2026-12-25 18:");
    let sandbox = Sandbox::new().with("s.toml", read("tuned.toml")).with("a.log", earlier + &read("server.log"));
    let check = |flags: &[&str]| sandbox.vacsim(&[&["check", "s.toml", "a.log", "--format", "json"], flags].concat());
    assert!(check(&["--for", "6min"]).stdout.contains("before the capture"));
    let cut: Value = serde_json::from_str(&check(&["--since", "2026-12-25 22:00:19 CET"]).stdout).unwrap();
    let vacuums = figure(&cut, "vacuums");
    assert!(vacuums["real"] == 36.0 && vacuums["agrees"] == true, "{vacuums}");
    assert!(check(&["--since", "2026-12-25 22:00:19 CST"]).refused().contains("offset of CST is not known"));
    assert!(check(&["--since", "noon"]).refused().contains("such as"));
    assert!(check(&["--since", "2027-01-01 00:00:00"]).refused().contains("no message has a time after"));
}
