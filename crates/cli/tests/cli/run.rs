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
