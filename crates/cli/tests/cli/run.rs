//! `vacsim run`.

use crate::support::{SMALL, Sandbox};

#[test]
fn every_format_tells_of_the_same_vacuum() {
    let sandbox = Sandbox::new().with("s.toml", SMALL);
    let run = |format| sandbox.vacsim(&["run", "s.toml", "--format", format]);
    let report = run("json").json();
    assert_eq!(report["vacuums"][0]["tuples_removed"], 5000);
    assert!(run("text").done().contains("orders"));
    assert_eq!(run("csv").done().lines().count(), 2);
    let log = run("log").done();
    let logged = sandbox.with("a.log", log).vacsim(&["log", "a.log", "--format", "json"]).json();
    for key in ["table", "tuples_removed", "buffer_dirtied", "wal_bytes"] {
        assert_eq!(logged["vacuums"][0][key], report["vacuums"][0][key]);
    }
}

#[test]
fn flags_change_the_run() {
    let sandbox = Sandbox::new().with("s.toml", SMALL);
    let flags = ["--for", "1h", "--postgres", "14", "--seed", "7", "--set", "orders.autovacuum_enabled=off"];
    let report = sandbox.vacsim(&[&["run", "s.toml", "--format", "json"], &flags[..]].concat()).json();
    let got = ["duration_s", "postgres", "seed", "vacuums"].map(|key| report[key].clone());
    assert_eq!(serde_json::json!(got), serde_json::json!([3600.0, 14, 7, []]));
    assert!(sandbox.vacsim(&["run", "s.toml", "--html", "s.toml"]).refused().contains("it is an input"));
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_gives_the_result_so_far() {
    use std::process::{Command, Stdio};
    let endless =
        "[[workload]]\nrate = 1000\ntransaction = [{ do = \"update\", table = \"orders\", set = [\"note\"] }]";
    let sandbox = Sandbox::new().with("s.toml", format!("{SMALL}{endless}"));
    let mut command = sandbox.command(&["run", "s.toml", "--for", "30d", "--scale", "1", "--format", "json"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (id, sigint_bit) = (child.id(), 1 << 1);
    let is_catching = || {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() & sigint_bit != 0
    };
    while !is_catching() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {id}")]).status().unwrap();
    let report = crate::support::Ran::from(child.wait_with_output().unwrap()).json();
    assert_eq!(report["interrupted"], true);
}

#[test]
fn fail_on_serves_a_monitor() {
    let scenario = crate::support::fixture("inputs/diagnose/bloated.toml");
    let status = |level| Sandbox::new().vacsim(&["run", &scenario, "--for", "1min", "--fail-on", level]).status;
    assert_eq!(["notice", "critical"].map(status), [Some(1), Some(0)]);
    let stopping = crate::support::fixture("inputs/diagnose/slot-wraparound.toml");
    let flags = ["--for", "7d", "--scale", "quick", "--fail-on", "critical"];
    assert_eq!(Sandbox::new().vacsim(&[&["run", &stopping], &flags[..]].concat()).status, Some(1));
}

#[test]
fn table_picks_one_and_its_name_is_never_cut() {
    let long = "n".repeat(63);
    let table = |name: &str| {
        format!("[[table]]\nname = \"{name}\"\nrows = 10\ncolumns = [{{ name = \"id\", type = \"int8\" }}]\n")
    };
    let sandbox = Sandbox::new().with("s.toml", [SMALL, &table(&long), &table("other")].concat());
    assert!(sandbox.vacsim(&["run", "s.toml"]).done().contains(&long));
    let one = sandbox.vacsim(&["run", "s.toml", "--table", "orders"]).done();
    assert!(one.contains("Heap work") && !one.contains(&long), "{one}");
    let json = sandbox.vacsim(&["run", "s.toml", "--table", "other", "--format", "json"]).json();
    assert_eq!((json["tables"].as_array().unwrap().len(), json["vacuums"].as_array().unwrap().len()), (1, 0));
    assert!(sandbox.vacsim(&["run", "s.toml", "--table", "order"]).refused().contains("did you mean \"orders\"?"));
}

#[test]
fn a_captured_scenario_shows_its_server_and_real_dates() {
    let origin = "[origin]\nserver = \"db-1\"\nat_s = 1_704_067_200\nutc_offset_s = 3600\n";
    let text = Sandbox::new().with("s.toml", [SMALL, origin].concat()).vacsim(&["run", "s.toml", "--for", "1d"]).done();
    assert!(
        text.contains("db-1, PostgreSQL 17") && text.contains("2024-01-01 01:00 +01:00 to 2024-01-02 01:00"),
        "{text}"
    );
}
