//! Files that each release read or wrote still open, whole. `scripts/release-files` writes those of a new one.

use std::fs;

use serde_json::Value;
use vacsim::Scenario;

use crate::support::{Sandbox, fixture, vacsim};

/// The first release has no recording.
const FIRST: &str = "0.1.0";
/// These had no `watch`.
const WITHOUT_STORE: [&str; 2] = [FIRST, "0.2.0"];

fn releases() -> Vec<String> {
    let names = fs::read_dir(fixture("released")).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).collect()
}

fn stored(release: &str, name: &str) -> String {
    fixture(&format!("released/{release}/{name}"))
}

fn scenario(path: &str) -> Scenario {
    Scenario::from_toml(&fs::read_to_string(path).unwrap()).unwrap()
}

fn json(path: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// What was measured of each table, and so must not depend on the release that reads it.
fn measured(scenario: &Scenario) -> Vec<(String, u64, usize)> {
    let tables = scenario.tables.iter();
    let mut tables: Vec<_> = tables.map(|table| (table.qualified_name(), table.rows, table.indexes.len())).collect();
    tables.sort();
    tables
}

#[test]
fn this_version_has_stored_its_files() {
    let version = env!("CARGO_PKG_VERSION");
    assert!(version.contains('-') || releases().iter().any(|it| it == version), "run scripts/release-files");
}

#[test]
fn scenarios_run_and_lose_nothing_when_written_again() {
    for release in &releases() {
        let paths = fs::read_dir(stored(release, "")).unwrap().map(|entry| entry.unwrap().path().display().to_string());
        let paths: Vec<_> = paths.filter(|path| path.ends_with(".toml")).collect();
        assert!(paths.len() >= 5, "{paths:?}");
        for path in paths {
            let (then, sandbox) = (scenario(&path), Sandbox::new());
            sandbox.vacsim(&["validate", &path, "-o", "again.toml"]).done();
            assert_eq!(Scenario::from_toml(&sandbox.read("again.toml")).unwrap(), then, "{path}");
            let report = vacsim(&["run", &path, "--for", "1min", "--scale", "quick", "--format", "json"]).json();
            assert!(report["tables"].as_array().unwrap().len() >= then.tables.len(), "{path}");
        }
    }
}

#[test]
fn an_export_gives_the_tables_that_it_gave_then() {
    for release in &releases() {
        let export = stored(release, "export.jsonl");
        let now = Scenario::from_toml(&vacsim(&["import", &export]).done()).unwrap();
        assert_eq!(measured(&now), measured(&scenario(&stored(release, "imported.toml"))), "{release}");
        assert_eq!(vacsim(&["diagnose", &export, "--format", "json"]).json()["unread"], Value::Array(Vec::new()));
    }
}

#[test]
fn a_history_still_imports() {
    let scenario = Scenario::from_toml(&vacsim(&["import", &stored("0.1.0", "history.csv")]).done()).unwrap();
    assert!(!scenario.workloads.is_empty());
}

#[test]
fn a_recording_has_the_vacuums_that_it_had_then() {
    for release in releases().iter().filter(|release| *release != FIRST) {
        let file = |name: &str| stored(release, &format!("recording/{name}"));
        vacsim(&["validate", &file("scenario.toml")]).done();
        let log = vacsim(&["log", &file("server.log"), "--format", "json"]).json();
        let observed = json(&file("observed.json"));
        let then = observed["runs"][0]["vacuums"].as_array().unwrap();
        assert!(!then.is_empty() && log["summary"]["unread"] == 0, "{release}");
        for vacuum in then.iter().filter(|vacuum| vacuum["automatic"] == true) {
            let is_same = |it: &Value| ["tuples_removed", "wal_bytes"].iter().all(|key| it[key] == vacuum[key]);
            assert!(log["vacuums"].as_array().unwrap().iter().any(is_same), "{release}: {vacuum}");
        }
    }
}

#[test]
fn a_store_has_the_tables_the_events_and_the_scores_that_it_had_then() {
    for release in releases().iter().filter(|release| !WITHOUT_STORE.contains(&release.as_str())) {
        // Even a reader puts SQLite's log beside the file.
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("store")).unwrap();
        fs::copy(stored(release, "store/watch.sqlite"), sandbox.path("store/watch.sqlite")).unwrap();
        let imported = Scenario::from_toml(&sandbox.vacsim(&["import", "store"]).done()).unwrap();
        assert_eq!(measured(&imported), measured(&scenario(&stored(release, "store-imported.toml"))), "{release}");
        let now = sandbox.vacsim(&["diagnose", "store", "--format", "json"]).json();
        let then = json(&stored(release, "store-diagnosed.json"));
        assert_eq!(now["unread"], Value::Array(Vec::new()));
        for (list, keys) in [("events", ["at", "kind", "table"]), ("scores", ["forecasts", "figures", "in_tolerance"])]
        {
            let kept = |diagnosis: &Value| -> Vec<_> {
                diagnosis["watched"][list]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| keys.map(|key| it[key].clone()))
                    .collect()
            };
            assert!(!kept(&then).is_empty() && kept(&now) == kept(&then), "{release}: {}", now["watched"][list]);
        }
    }
}
