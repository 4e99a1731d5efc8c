//! `vacsim import`.

use serde_json::{Value, json};
use vacsim::scenario::Operation;
use vacsim::{Scenario, SimTime};

use crate::diagnose::{assert_near, kinds, table};
use crate::support::{Sandbox, fixture, vacsim};

#[test]
fn a_history_becomes_a_scenario_of_the_server_that_the_flags_describe() {
    let sandbox = Sandbox::new().with("server.conf", "autovacuum_naptime = 15s\n");
    let history = fixture("capture/history.csv");
    let flags = ["--postgres", "15", "--conf", "server.conf", "--set", "history.fillfactor=80", "-o", "out.toml"];
    let summary = sandbox.vacsim(&[&["import", &history], &flags[..]].concat()).done();
    assert!(summary.contains("  history  ") && summary.contains("Inferred"), "{summary}");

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
fn a_file_without_a_table_is_refused_with_what_is_wanted() {
    let error = vacsim(&["import", &fixture("inputs/diagnose/log-members.log")]).refused();
    assert!(error.contains("log-members.log") && error.contains("n_live_tup"), "{error}");
}

/// The report of a run of what was imported.
fn imported(name: &str, flags: &[&str], duration: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.vacsim(&[&["import", &fixture(&format!("inputs/{name}")), "-o", "s.toml"], flags].concat()).done();
    assert!(sandbox.read("s.toml").contains("# inferred"));
    sandbox.vacsim(&["run", "s.toml", "--for", duration, "--scale", "quick", "--format", "json"]).json()
}

#[test]
fn a_log_or_a_snapshot_gives_a_scenario_to_start_from() {
    let logged = imported("diagnose/log-one-entry.log", &[], "10min");
    assert_near(&table(&logged, "search_index")["heap_pages_start"], 14_094_016.0, 0.02);
    let pasted = imported("diagnose/snapshot-renamed.txt", &["--postgres", "15"], "1min");
    assert_near(&table(&pasted, "notes")["dead_tuples"], 5_219_305.0, 0.02);
    assert!(table(&pasted, "page_meta")["updates"].as_u64() > Some(0));
}

#[test]
fn a_history_that_rises_through_its_vacuums_gets_a_holder() {
    let flags = ["--postgres", "15", "--set", "autovacuum_naptime=15s"];
    assert!(kinds(&imported("diagnose/history-held.txt", &flags, "1h")).contains(&"held_horizon"));
}

#[test]
fn every_export_of_monitoring_gives_its_traffic() {
    for name in ["grafana.csv", "prometheus.json", "pgwatch.csv", "tablename.csv"] {
        let report = imported(&format!("monitoring/{name}"), &["--postgres", "16"], "20min");
        assert_near(&table(&report, "orders")["updates"], 60_000.0, 0.05);
    }
}

const MONDAY_S: u64 = 1_704_067_200;

/// Updates a second: 30 from 8 to 20 o'clock and 10 at night, and half of that at weekends.
fn update_rate(hour: u64) -> u64 {
    (if (8..20).contains(&(hour % 24)) { 30 } else { 10 }) / if hour / 24 % 7 < 5 { 1 } else { 2 }
}

/// One of three weeks as Prometheus gives it, with a purge at 2 o'clock and six hours missing.
fn week(table: &str, number: u64) -> String {
    let series = |metric: &str, value: &dyn Fn(u64) -> u64| {
        let hours = (number * 168..=(number + 1) * 168).filter(|hour| !(200..206).contains(hour));
        json!({
            "metric": {"__name__": format!("pg_stat_user_tables_{metric}"), "datname": "shop", "schemaname": "public", "relname": table},
            "values": hours.map(|hour| json!([MONDAY_S + hour * 3600, value(hour).to_string()])).collect::<Vec<_>>(),
        })
    };
    let purged = |hour: u64| (hour + 21) / 24 * 86_400;
    let result = [
        series("n_tup_upd", &|hour| (0..hour).map(update_rate).sum::<u64>() * 3600),
        series("n_tup_ins", &|hour| hour * 3600),
        series("n_tup_del", &purged),
        series("n_live_tup", &|hour| 500_000 + hour * 3600 - purged(hour)),
        series("n_dead_tup", &|_| 1000),
    ];
    json!({"status": "success", "data": {"resultType": "matrix", "result": result}}).to_string()
}

#[test]
fn weeks_of_history_give_curves_and_a_nightly_job_also_to_a_capture() {
    let sandbox =
        (0..3).fold(Sandbox::new(), |sandbox, number| sandbox.with(&format!("{number}.json"), week("orders", number)));
    let export = fixture("capture/export.jsonl");
    for capture in [&[][..], &[export.as_str()]] {
        let text = sandbox.vacsim(&[&["import", "2.json", "0.json", "1.json"], capture].concat()).done();
        let scenario = Scenario::from_toml(&text).unwrap();
        assert!(text.contains("A job deletes 86.4k rows of orders every day at 02:23 UTC (±30 min)"), "{text}");
        // The next Monday on which the rates are no longer a replay.
        let start_s = scenario.origin.at_s.unwrap() as u64;
        let monday_s = 5 * 604_800 - (start_s - MONDAY_S) % 604_800;
        let rows = |operation, hours: std::ops::Range<u64>| -> Value {
            let own = scenario
                .workloads
                .iter()
                .filter(|w| w.transaction[0].operation == operation && w.transaction[0].table.ends_with("orders"));
            let at = |minute: u64| SimTime::from_secs(monday_s + minute * 60);
            let rows = |w: &vacsim::scenario::Workload| {
                (hours.start * 60..hours.end * 60).map(|minute| scenario.rate_at(w, at(minute)).0 * 60.0).sum::<f64>()
                    * f64::from(w.transaction[0].rows.unwrap_or(1))
            };
            own.map(rows).sum::<f64>().into()
        };
        for (hour, rate) in [(24 + 12, 30.0), (24 + 5, 10.0), (5 * 24 + 14, 15.0)] {
            assert_near(&rows(Operation::Update, hour..hour + 1), rate * 3600.0, 0.05);
        }
        let purges =
            scenario.steps.iter().filter(|step| step.action == vacsim::scenario::Action::Delete).map(|step| step.every);
        let stages = scenario.tables.iter().filter(|table| table.name == "orders").flat_map(|table| &table.life);
        assert!(purges.chain(stages.map(|stage| stage.every)).any(|every| every == Some(SimTime::DAY)), "{text}");
        assert_eq!(rows(Operation::Delete, 5..24), 0.0);
    }
}

/// Prometheus scraped postgres_exporter while pgbench updated 50 rows of `orders` and inserted 10 a second.
#[test]
fn a_real_export_of_prometheus_gives_the_rates_and_the_settings() {
    let result = vacsim(&["import", &fixture("inputs/monitoring/real/query_range.json"), "--format", "json"]).json();
    assert_near(&table(&result, "orders")["updates_s"], 50.0, 0.1);
    assert_near(&table(&result, "orders")["inserts_s"], 10.0, 0.1);
    assert_eq!(
        (&result["scenario"]["settings"]["autovacuum_naptime"], &result["scenario"]["postgres"]),
        (&json!("10s"), &json!(15))
    );
}
