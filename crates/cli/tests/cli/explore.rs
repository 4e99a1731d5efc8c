//! `vacsim explore`: the page in a real browser, and the server under plain requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};
use vacsim::Scenario;

use crate::browser::{Browser, Running};
use crate::support::{SMALL, Sandbox};

const NAME: &str = "a\"<script>";
const SCALE_FACTOR: &str = "#table-autovacuum_vacuum_scale_factor";
const DEAD_TUPLES: &str = "#table-charts figure";
/// The job has ended with its last result, and nothing else is going on.
const SETTLED: &str = "$('#result:not(.stale):not([hidden])') && $('#progress').hidden";

struct Server {
    /// `127.0.0.1:PORT`.
    host: String,
    /// `/TOKEN/`.
    root: String,
    sandbox: Sandbox,
    _process: Running,
}

impl Server {
    fn start(scenario: &str, flags: &[&str]) -> Self {
        let sandbox = Sandbox::new().with("shop.toml", scenario);
        let mut command = sandbox.command(&[&["explore", "shop.toml", "--no-open"], flags].concat());
        let mut process = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let address = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { host: host.to_owned(), root: format!("/{token}"), sandbox, _process: process }
    }

    /// HTTP/1.0, whose answers come without chunks.
    fn send(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let kind = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{line} HTTP/1.0\r\n{headers}\r\n{kind}\r\n\r\n{body}").as_bytes()).unwrap();
        stream
    }

    fn post(&self, path: &str, body: &str) -> TcpStream {
        self.send(&format!("POST {}{path}", self.root), &format!("Host: {}", self.host), body)
    }

    fn get(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {}{path}", self.root), &format!("Host: {}", self.host), "")
    }

    fn forecast(&self, edits: &[(&str, &str)]) -> Vec<Value> {
        let edits: Value = edits.iter().map(|(control, value)| json!({"control": control, "value": value})).collect();
        let events = body(self.post("forecast", &edits.to_string()));
        events.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn status(mut stream: TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.0 200".len()];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

fn body(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// The demo of a late trigger with its table renamed, beside an idle one.
fn late_trigger() -> String {
    let demo = include_str!("../../demos/late-trigger.toml").replace("\"orders\"", &format!("'{NAME}'"));
    demo + "\n[[table]]\nname = \"countries\"\nrows = 200\ncolumns = [{ name = \"id\", type = \"int8\" }]\n"
}

fn fates(page: &mut Browser) -> Value {
    page.eval("$$('[data-fate]').map(it => `${it.dataset.kind} ${it.dataset.fate}`)")
}

fn variant_line(page: &mut Browser) -> Value {
    page.eval(&format!("$('{DEAD_TUPLES} .variant.main polyline')?.getAttribute('points')"))
}

#[test]
fn a_user_changes_a_setting_reloads_mistypes_tunes_and_copies_the_script() {
    let (server, page) = (Server::start(&late_trigger(), &["--scale", "quick"]), &mut Browser::start());
    page.call("Page.navigate", json!({"url": format!("http://{}{}", server.host, server.root)}));
    page.wait(SETTLED);
    assert_eq!((fates(page), variant_line(page)), (json!(["late_trigger present"]), Value::Null));
    assert!(page.text("#table-title").starts_with(NAME) && page.text("#findings").contains(NAME));

    page.click("#show-table");
    page.enter(SCALE_FACTOR, "0.01");
    page.wait(&format!("$('.chip') && {SETTLED}"));
    let (line, changed_fates) = (variant_line(page), fates(page));
    assert!(changed_fates.as_array().unwrap().contains(&json!("late_trigger cured")), "{changed_fates}");
    assert!(line.is_string() && line != page.eval("$('.baseline.main polyline').getAttribute('points')"));
    assert_eq!(page.eval("document.scripts.length"), 1, "the name became no element");

    page.eval("window.isOld = true");
    page.call("Page.reload", json!({}));
    page.wait(&format!("!window.isOld && {SETTLED}"));
    assert_eq!((variant_line(page), page.eval(&format!("$('{SCALE_FACTOR}').value"))), (line.clone(), json!("0.01")));

    page.enter(SCALE_FACTOR, "plenty");
    page.wait(&format!("$('{SCALE_FACTOR}[aria-invalid=true]') && {SETTLED}"));
    assert!(page.text(&format!("{SCALE_FACTOR}-error")).contains("from 0 to 100"));
    assert_eq!((variant_line(page), fates(page)), (line.clone(), changed_fates));

    page.press(&format!("{SCALE_FACTOR}-slider"), "ArrowRight");
    page.wait(&format!("$('{SCALE_FACTOR}').value === '0.02' && {SETTLED}"));
    assert_ne!(variant_line(page), line);
    page.eval("history.back()");
    page.wait(&format!("$('{SCALE_FACTOR}').value === '0.01' && {SETTLED}"));

    page.click("#reset");
    page.wait(&format!("!$('.chip') && {SETTLED}"));
    page.click(".trial");
    page.wait(&format!("$('[data-fate=cured]') && {SETTLED}"));
    page.click("#reset");
    page.wait(&format!("!$('.chip') && {SETTLED}"));
    page.click("#tune");
    page.wait(&format!("$('#notice .good') && $('.control.changed') && {SETTLED}"));
    assert_eq!(fates(page), json!(["late_trigger cured"]));

    page.click("#export");
    page.wait("$('dialog').open");
    page.click("#scripts .copy");
    page.wait("$('#scripts .copy').textContent === 'Copied'");
    let script = page.eval("navigator.clipboard.readText()");
    assert!(script.as_str().unwrap().contains(r#"ALTER TABLE "public"."a""<script>" SET (autovacuum_"#), "{script}");
    let saved = page.eval("(await fetch($('#save-scenario').href)).text()");
    assert!(!Scenario::from_toml(saved.as_str().unwrap()).unwrap().tables[0].options.is_empty());
    let report = page.eval("(await fetch($('#save-report').href)).text()");
    assert!(report.as_str().unwrap().contains("Cures: Late trigger"));
    page.press("#close", "Escape");

    reads_and_zooms_a_chart(page);
    page.enter("#find-table", "COUNT");
    page.click("#table-list tbody button");
    page.wait("$('#table-title').textContent.startsWith('countries') && $$('#table-list tbody tr').length === 1");

    let phone = json!({"width": 380, "height": 760, "deviceScaleFactor": 1, "mobile": false});
    page.call("Emulation.setDeviceMetricsOverride", phone);
    page.wait("innerWidth === 380 && $$('html, main, .panel').every(it => it.scrollWidth <= it.clientWidth)");
    assert_eq!(page.exceptions, [] as [Value; 0]);
}

fn reads_and_zooms_a_chart(page: &mut Browser) {
    let plot = format!("{DEAD_TUPLES} > svg");
    page.mouse("mouseMoved", &plot, 0.5);
    page.wait("/As it is \\d.*Changed \\d/.test($('.tooltip').textContent)");
    page.mouse("mousePressed", &plot, 0.3);
    page.mouse("mouseReleased", &plot, 0.6);
    page.wait("location.hash.includes('zoom=') && !$('#unzoom').hidden");
    page.press(DEAD_TUPLES, "0");
    page.wait("!location.hash.includes('zoom=')");
}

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
fn every_stop_of_every_slider_is_a_value_that_its_control_takes() {
    let server = Server::start(SMALL, &[]);
    let setup: Value = serde_json::from_str(&body(server.get("setup"))).unwrap();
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
