//! `vacsim import`.

use vacsim::{Scenario, SimTime};

use crate::support::{Sandbox, fixture, vacsim};

#[test]
fn a_history_becomes_a_scenario_of_the_server_that_the_flags_describe() {
    let sandbox = Sandbox::new().with("server.conf", "autovacuum_naptime = 15s\n");
    let history = fixture("capture/history.csv");
    let flags = ["--postgres", "15", "--conf", "server.conf", "--set", "history.fillfactor=80", "-o", "out.toml"];
    let summary = sandbox.vacsim(&[&["import", &history], &flags[..]].concat()).done();
    assert!(summary.contains("public.history") && summary.contains("Inferred"), "{summary}");

    let scenario = Scenario::from_toml(&sandbox.read("out.toml")).unwrap();
    assert_eq!((scenario.postgres.number(), scenario.duration), (15, Some(SimTime::from_secs(2400))));
    assert_eq!(scenario.settings["autovacuum_naptime"], "15s".into());
    assert_eq!(scenario.tables[0].options["fillfactor"], 80.into());
}

#[test]
fn the_history_is_never_overwritten() {
    let history = std::fs::read_to_string(fixture("capture/history.csv")).unwrap();
    let sandbox = Sandbox::new().with("h.csv", &history);
    assert!(sandbox.vacsim(&["import", "h.csv", "-o", "h.csv"]).refused().contains("input"));
    assert_eq!(sandbox.read("h.csv"), history);
}

#[test]
fn another_kind_of_file_is_refused_with_what_is_wanted() {
    let error = vacsim(&["import", &fixture("system/orders/server.log")]).refused();
    assert!(error.contains("server.log") && error.contains("collectedAt"), "{error}");
}
