//! A running `vacsim explore`, and plain requests to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::browser::Running;
use crate::support::Sandbox;

/// Controls and their values.
pub(super) type Edits<'a> = [(&'a str, &'a str)];

pub(super) struct Server {
    /// `127.0.0.1:PORT`.
    pub(super) host: String,
    /// `/TOKEN/`.
    pub(super) root: String,
    pub(super) sandbox: Sandbox,
    _process: Running,
}

impl Server {
    /// On the text of a scenario.
    pub(super) fn start(scenario: &str, flags: &[&str]) -> Self {
        Self::start_in(Sandbox::new().with("shop.toml", scenario), &[&["shop.toml"], flags].concat())
    }

    pub(super) fn of_demo(name: &str) -> Self {
        Self::start_in(Sandbox::new(), &[&format!("demo:{name}")])
    }

    pub(super) fn start_in(sandbox: Sandbox, args: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["explore", "--no-open"], args].concat());
        let mut process = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let address = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let (host, token) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { host: host.to_owned(), root: format!("/{token}"), sandbox, _process: process }
    }

    /// HTTP/1.0, whose answers come without chunks.
    pub(super) fn send(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let kind = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{line} HTTP/1.0\r\n{headers}\r\n{kind}\r\n\r\n{body}").as_bytes()).unwrap();
        stream
    }

    pub(super) fn post(&self, path: &str, body: &str) -> TcpStream {
        self.send(&format!("POST {}{path}", self.root), &format!("Host: {}", self.host), body)
    }

    pub(super) fn post_edits(&self, path: &str, edits: &Edits<'_>) -> TcpStream {
        let edits: Value = edits.iter().map(|(control, value)| json!({"control": control, "value": value})).collect();
        self.post(path, &edits.to_string())
    }

    pub(super) fn get(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {}{path}", self.root), &format!("Host: {}", self.host), "")
    }

    pub(super) fn json(&self, path: &str) -> Value {
        serde_json::from_str(&body(self.get(path))).unwrap()
    }

    /// The events of a job.
    pub(super) fn job(&self, path: &str, edits: &Edits<'_>) -> Vec<Value> {
        body(self.post_edits(path, edits)).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(super) fn forecast(&self, edits: &Edits<'_>) -> Vec<Value> {
        self.job("forecast", edits)
    }

    /// The last result of a forecast.
    #[track_caller]
    pub(super) fn result(&self, edits: &Edits<'_>) -> Value {
        let events = self.forecast(edits);
        events.iter().rfind(|event| event["event"] == "result").unwrap_or_else(|| panic!("{events:?}")).clone()
    }

    /// What is drawn of a table in a result.
    pub(super) fn detail(&self, result: &Value, table: &str) -> Value {
        let position = list(&self.json("setup")["tables"]).iter().position(|it| it["name"] == table).unwrap();
        self.json(&format!("results/{}/tables/{position}/0", result["id"]))
    }
}

pub(super) fn status(mut stream: TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.0 200".len()];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

pub(super) fn body(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap().1.to_owned()
}

#[track_caller]
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The element of a list that has a value under a key.
#[track_caller]
pub(super) fn find<'a>(values: &'a Value, key: &str, value: &str) -> &'a Value {
    list(values).iter().rfind(|it| it[key] == value).unwrap_or_else(|| panic!("no {key} is {value} in {values}"))
}

/// The values of a chart's line.
pub(super) fn values(line: &Value) -> impl Iterator<Item = f64> {
    list(&line["points"]).iter().map(|point| point[1].as_f64().unwrap())
}
