//! The server under plain requests: who is answered, and which runs are made.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use vacsim::Scenario;

use super::server::{Server, body, status};
use crate::browser::Running;
use crate::support::{SMALL, Sandbox};

/// At `--scale 1` it takes an instant, and with [`ENDLESS`] many hours.
const TRICKLE: &str = r#"format = 1
duration = "10d"
table = [{ name = "t", rows = 1000, columns = [{ name = "id", type = "int8", values = "serial" }, { name = "n", type = "int8" }] }]
workload = [{ rate = 0.05, transaction = [{ do = "update", table = "t", set = ["n"] }] }]
"#;
const ENDLESS: [(&str, &str); 2] = [("load", "1000"), ("growth", "100%/day")];

#[test]
fn it_answers_only_its_token_and_its_host() {
    let server = Server::start(SMALL, &[]);
    let (own, line) = (format!("Host: {}", server.host), format!("GET {}setup", server.root));
    assert!(server.host.starts_with("127.0.0.1:"));
    assert_eq!(status(server.send(&line, &own, "")), 200);
    for (line, headers) in [
        ("GET /", own.clone()),
        (&format!("GET /{}/setup", "0".repeat(32)), own.clone()),
        (&line, own.replace("127.0.0.1", "rebound.test")),
        (&line, "Accept: */*".to_owned()),
        (&line, format!("{own}\r\nOrigin: http://other.test")),
    ] {
        assert_eq!(status(server.send(line, &headers, "")), 403, "{line} {headers}");
    }
    let port = server.host.split_once(':').unwrap().1;
    assert!(server.sandbox.vacsim(&["explore", "shop.toml", "--no-open", "--port", port]).refused().contains("--port"));
}

#[test]
fn a_request_reaches_no_file_and_is_limited_in_size() {
    let server = Server::start(SMALL, &[]);
    for path in ["shop.toml", "../shop.toml", "results/1/../../shop.toml"] {
        assert_eq!(status(server.get(path)), 404, "{path}");
    }
    assert_eq!(server.forecast(&[("file", "shop.toml")])[0]["event"], "refused");
    assert_eq!(status(server.post("forecast", &format!("[{}]", " ".repeat(520 << 10)))), 413);
    assert_eq!(status(server.post("forecast", "[{")), 400);
    assert_eq!(status(server.get("results/7/report/psql")), 410);
}

#[test]
fn a_refusal_names_the_control_at_fault() {
    let server = Server::start(SMALL, &[]);
    let cap = ("autovacuum_vacuum_max_threshold", "1000");
    for (edits, culprit) in [
        (&[("load", "2"), ("orders.fillfactor", "5"), ("autovacuum", "off")][..], "orders.fillfactor"),
        (&[("load", "2"), cap], cap.0),
        (&[("postgres", "12")], "postgres"),
    ] {
        assert_eq!(server.forecast(edits)[0]["control"], culprit);
    }
    assert_eq!(server.forecast(&[cap, ("postgres", "18")]).pop().unwrap()["event"], "done");
}

#[test]
fn a_run_ends_when_its_page_stops_listening_and_not_when_another_tab_asks() {
    let server = Server::start(TRICKLE, &["--scale", "1"]);
    server.result(&[]);
    let start_endless = || {
        let stream = server.post_edits("forecast", &ENDLESS);
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut events = BufReader::new(stream).lines().map(Result::unwrap);
        assert!(events.any(|line| line.contains("\"progress\"")));
        events
    };
    // More than can run at once.
    (0..5).for_each(|_| drop(start_endless()));
    let mut first_tab = start_endless();
    assert_eq!(server.result(&[])["is_changed"], false);
    assert_eq!(first_tab.by_ref().take(5).filter(|line| line.contains("\"progress\"")).count(), 5);
}

#[test]
fn going_back_to_a_result_does_not_run_it_again() {
    let server = Server::start(SMALL, &[]);
    let ids = [&[][..], &[("load", "2")], &[], &[("load", "2")]].map(|edits| server.result(edits)["id"].clone());
    assert_eq!(json!(ids), json!([1, 2, 1, 2]));
    assert!(body(server.get("results/2/scenario.toml")).contains("orders"));
}

#[test]
fn every_stop_of_every_slider_is_a_value_that_its_control_takes() {
    let server = Server::start(SMALL, &[]);
    let setup = server.json("setup");
    for (major, controls) in setup["controls"].as_object().unwrap() {
        let mut scenario = Scenario::from_toml(SMALL).unwrap();
        scenario.postgres = major.parse().unwrap();
        for (owner, prefix) in [("server", ""), ("table", "orders.")] {
            for control in controls[owner].as_array().unwrap().iter().filter(|control| control["label"].is_null()) {
                for value in ["stops", "choices"].iter().flat_map(|list| control[list].as_array().unwrap()) {
                    let change = format!("{prefix}{}={}", control["name"].as_str().unwrap(), value.as_str().unwrap());
                    assert_eq!(scenario.apply(&change).map_err(|error| error.to_string()), Ok(()), "{major} {change}");
                }
            }
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_browser_gets_a_private_file_and_not_the_token() {
    use std::os::unix::fs::PermissionsExt;
    let opener = "#!/bin/sh\necho \"$@\" >next && /bin/mv next opened\n";
    let sandbox = Sandbox::new().with("shop.toml", SMALL).with("xdg-open", opener);
    let mut command = sandbox.command(&["explore", "shop.toml"]);
    std::fs::set_permissions(sandbox.path("xdg-open"), PermissionsExt::from_mode(0o755)).unwrap();
    command.env("PATH", sandbox.path("")).env("TMPDIR", sandbox.path(""));
    let mut process = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let address = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    crate::support::wait_until("the browser is started", || sandbox.path("opened").exists());
    let file = sandbox.read("opened").trim().to_owned();
    assert!(sandbox.read(&file).contains(&format!("url={address}")), "{file}");
    assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
}
