//! `vacsim watch` on real servers.

mod following;
mod metrics;
mod refusals;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;
use vacsim_live::cluster::ClusterOptions;
use vacsim_watch::{Span, Store};

use crate::browser::Running;
use crate::shop::Server;
use crate::support::{Ran, Sandbox, signal, wait_until};

/// A folder with a list of servers, in which the store is `state`.
struct Watch(Sandbox);

fn conninfo(server: &Server) -> String {
    format!("host={} port={} user=reader dbname=shop", server.0.directory().display(), server.0.port())
}

impl Watch {
    fn of(servers: &str) -> Self {
        Self(Sandbox::new().with("servers.txt", servers))
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.0.command(&[&["watch", "--state", "state", "--servers", "servers.txt"], flags].concat());
        command.env_clear().env("HOME", self.0.path("")).stdin(Stdio::null());
        command
    }

    fn run(&self, flags: &[&str]) -> Ran {
        self.command(flags).output().unwrap().into()
    }

    #[track_caller]
    fn once(&self) {
        let ran = self.run(&["--once"]);
        assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.as_str()), (Some(0), "", ""));
    }

    /// A daemon, and the address of its metrics.
    fn start(&self, flags: &[&str]) -> (Running, String) {
        let mut command = self.command(&[&["--every", "250ms", "--listen", "0"], flags].concat());
        let mut daemon = Running(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let address = BufReader::new(daemon.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (daemon, address)
    }

    /// The time of each sample of a server.
    fn samples(&self, name: &str) -> Vec<f64> {
        let store = Store::open(&self.0.path("state")).unwrap();
        let statistics = store.statistics(&store.server(name).unwrap(), Span::ALL);
        statistics.iter().flat_map(|statistics| &statistics.pulses).map(|pulse| pulse.at_s).collect()
    }

    fn await_samples(&self, name: &str, more: usize) {
        let wanted = self.samples(name).len() + more;
        wait_until("the samples are stored", || self.samples(name).len() >= wanted);
    }

    fn json(&self, command: &str, name: &str) -> Value {
        self.0.vacsim(&[command, "state", "--server", name, "--format", "json"]).json()
    }

    fn events(&self, name: &str) -> Vec<String> {
        let diagnosis = self.json("diagnose", name);
        let events = diagnosis["watched"]["events"].as_array().unwrap().iter().rev();
        events.map(|event| event["what"].as_str().unwrap().to_owned()).collect()
    }
}

fn table<'a>(result: &'a Value, name: &str) -> &'a Value {
    let mut tables = result["tables"].as_array().unwrap().iter();
    tables.find(|table| table["table"] == name).unwrap_or_else(|| panic!("no {name} in {}", result["tables"]))
}

/// A server with the table `visits`, whose rows say when they came.
fn server_with_visits() -> Server {
    let server = Server::new(ClusterOptions::default());
    server.sql(
        "CREATE TABLE visits (id bigserial PRIMARY KEY, at timestamptz DEFAULT clock_timestamp());
         INSERT INTO visits (at) SELECT '2000-01-01' FROM generate_series(1, 50000)",
    );
    server.wait_for("pg_stat_get_tuples_inserted('visits'::regclass) > 0");
    server.sql("VACUUM ANALYZE");
    server
}

/// Inserts so many rows a second. Each transaction has its own connection, which reports its counts at once.
fn traffic(server: &Server, watch: &Watch, rate: u32) -> Running {
    let script = watch.0.path(format!("{rate}.sql"));
    std::fs::write(&script, format!("INSERT INTO visits (at) SELECT now() FROM generate_series(1, {})", rate / 20))
        .unwrap();
    let mut pgbench = server.0.command("pgbench");
    pgbench.args(["-n", "-C", "-R20", "-T600", "-f"]).arg(script).arg("shop");
    Running(pgbench.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

#[test]
fn two_servers_keep_their_true_rates_through_a_kill_of_the_watcher_and_a_restart() {
    let (a, mut b) = (server_with_visits(), server_with_visits());
    let watch = Watch::of(&format!("a {}\nb {}\n", conninfo(&a), conninfo(&b)));
    let (_on_a, on_b) = (traffic(&a, &watch, 400), traffic(&b, &watch, 100));
    let (daemon, _) = watch.start(&[]);
    watch.await_samples("b", 12);
    assert!(watch.run(&["--once"]).refused().contains("another `vacsim watch` is writing"));
    let stored = watch.samples("a");
    drop(daemon);
    assert_eq!(watch.samples("a")[..stored.len()], stored);

    let (mut daemon, _) = watch.start(&[]);
    watch.await_samples("b", 8);
    drop(on_b);
    b.0.stop().unwrap();
    watch.await_samples("a", 2);
    // Each server has its own turns, so the failed one may come after those.
    wait_until("the stopped server is ranked first", || {
        let fleet = watch.0.vacsim(&["diagnose", "state"]).done();
        fleet.lines().nth(2).unwrap().starts_with("  b       not sampled") && !fleet.contains("All clear")
    });
    b.0.resume().unwrap();
    let _on_b = traffic(&b, &watch, 100);
    watch.await_samples("b", 20);
    signal(&daemon.0, "TERM");
    assert!(daemon.0.wait().unwrap().success());

    let file = rusqlite::Connection::open(watch.0.path("state/watch.sqlite")).unwrap();
    assert_eq!(file.query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
    assert_eq!([watch.events("a"), watch.events("b")], [&[][..], &["The server restarted or failed over."]]);
    assert!(watch.0.vacsim(&["import", "state"]).refused().contains("choose one with --server: a, b"));
    for (name, server) in [("a", &a), ("b", &b)] {
        let samples = watch.samples(name);
        let (first_s, last_s) = (samples[0], samples[samples.len() - 1]);
        let count = format!("SELECT count(*) FROM visits WHERE extract(epoch FROM at) BETWEEN {first_s} AND {last_s}");
        let rate = server.sql(&count).parse::<f64>().unwrap() / (last_s - first_s);
        watch.0.vacsim(&["import", "state", "--server", name, "-o", "s.toml", "--force"]).done();
        let report = watch.0.vacsim(&["run", "s.toml", "--for", "10min", "--format", "json"]).json();
        let forecast = table(&report, "public.visits")["inserts"].as_f64().unwrap() / 600.0;
        assert!((forecast / rate - 1.0).abs() < 0.1, "{name}: {forecast} against {rate}");
    }
}

#[test]
fn a_watch_makes_its_forecasts_and_scores_them() {
    let server = server_with_visits();
    let watch = Watch::of(&format!("a {}", conninfo(&server)));
    let _traffic = traffic(&server, &watch, 2000);
    let (_daemon, _) = watch.start(&["--forecast-every", "4s"]);
    watch.await_samples("a", 1);
    wait_until("a forecast is scored", || watch.json("diagnose", "a")["watched"]["scores"][0]["length_s"] == 4.0);
    let text = watch.0.vacsim(&["diagnose", "state"]).done();
    assert!(text.contains("figures in tolerance") && text.contains("for 2 min"), "{text}");
}
