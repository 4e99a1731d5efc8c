//! The metrics and the examples, under a real Prometheus.

use std::fs;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::Value;
use vacsim_live::cluster::ClusterOptions;

use super::{Watch, conninfo};
use crate::browser::Running;
use crate::shop::Server;
use crate::support::{Ran, fixture, wait_until};

fn example(name: &str) -> String {
    fixture(&format!("../examples/watch/{name}"))
}

fn promtool(args: &[&str], input: Stdio) -> Ran {
    let output = Command::new("promtool").args(args).stdin(input).output();
    output.expect("promtool is on the PATH; scripts/test sees to that").into()
}

#[test]
fn promtool_accepts_the_rules_and_they_fire_when_they_should() {
    promtool(&["check", "config", &example("prometheus.yml")], Stdio::null()).done();
    promtool(&["test", "rules", &fixture("watch/alerts-test.yml")], Stdio::null()).done();
}

#[test]
fn the_examples_name_only_metrics_that_exist() {
    let source = fs::read_to_string(fixture("../crates/render/src/prometheus.rs")).unwrap();
    for file in ["alerts.yml", "dashboard.json", "../../docs/watch.md"] {
        for rest in fs::read_to_string(example(file)).unwrap().split("vacsim_").skip(1) {
            let name = rest.split(|it: char| !it.is_ascii_lowercase() && it != '_').next().unwrap();
            assert!(name.is_empty() || source.contains(&format!("\"{name}\"")), "{file}: vacsim_{name}");
        }
    }
}

#[test]
fn prometheus_scrapes_a_watch_and_the_dashboard_shows_it() {
    let (well, ill) = (Server::new(ClusterOptions::default()), Server::new(ClusterOptions::default()));
    well.orders("\"odd \"\"name\\\"", 100);
    ill.orders("orders", 100);
    let watch = Watch::of(&format!("well {}\nill {}\ndown host=/none", conninfo(&well), conninfo(&ill)));
    let (_daemon, address) = watch.start(&[]);
    let target = address.strip_prefix("http://").and_then(|rest| rest.strip_suffix("/metrics")).unwrap();
    assert!(target.starts_with("127.0.0.1:"), "{address}");

    let config = fs::read_to_string(example("prometheus.yml")).unwrap().replace("127.0.0.1:9791", target);
    fs::write(watch.0.path("prometheus.yml"), config.replace("scrape_interval: 1m", "scrape_interval: 1s")).unwrap();
    fs::copy(example("alerts.yml"), watch.0.path("alerts.yml")).unwrap();
    let own = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={own}"),
    ]);
    let _prometheus = Running(prometheus.current_dir(watch.0.path("")).stderr(Stdio::null()).spawn().unwrap());
    let query = |expression: &str| promtool(&["query", "instant", &format!("http://{own}"), expression], Stdio::null());
    let holds = |expression: &str| wait_until(expression, || query(expression).stdout.contains("=>"));

    holds(r#"sum(vacsim_up) == 2 and on () vacsim_up{server="down"} == 0"#);
    holds(r#"vacsim_table_dead_tuples{server="well", table="public.odd \"name\\"}"#);
    holds(r#"sum(vacsim_findings{server="ill"}) == 0"#);
    ill.sql("ALTER SYSTEM SET autovacuum = off");
    ill.sql("SELECT pg_reload_conf()");
    holds(r#"vacsim_finding{server="ill", kind="autovacuum_off"} == 1"#);

    let dashboard: Value = serde_json::from_str(&fs::read_to_string(example("dashboard.json")).unwrap()).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let shown =
        panels.map(|panel| query(&panel["targets"][0]["expr"].as_str().unwrap().replace("$server", ".*")).done());
    // Deadlines, changes and scores take longer to come.
    assert_eq!(shown.filter(|answer| !answer.contains("=>")).count(), 3);

    fs::write(watch.0.path("page"), watch.0.vacsim(&["diagnose", "state", "--format", "prometheus"]).done()).unwrap();
    promtool(&["check", "metrics"], fs::File::open(watch.0.path("page")).unwrap().into()).done();
}
