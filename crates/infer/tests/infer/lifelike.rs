//! What a capture measures of partitions, jobs, hot sets and growth, held against what the applications are known to do.

use std::collections::BTreeMap;

use serde_json::Value;
use vacsim::report::TableReport;
use vacsim::scenario::{Action, Filter, Operation, Pick, Step, Table};
use vacsim::{RunOptions, Scenario, SimTime, simulate};

use crate::samples::{drafted, fitted, read};

/// A minute of PostgreSQL 17 with `pg_visibility` and `pgstattuple`. Updates go to the newest 50,000 of 3 million rows
/// in `archive`, and in `feed`, which also takes inserts. A tenth of `score` is updated every 23 s. Each row of `page`
/// has 20 words under a GIN index. The sample met only one updated page of `archive`.
const NEWEST_ROWS: &str = "capture/newest-rows.jsonl";

fn without(export: &str, kind: &str) -> String {
    let is_kept = |line: &&str| serde_json::from_str::<Value>(line).unwrap().get(kind).is_none();
    export.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect()
}

/// The export with a change to each line of one kind, which is given its number among those.
fn changed(export: &str, kind: &str, change: impl Fn(usize, &mut Value)) -> String {
    let mut lines: Vec<Value> = export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    lines.iter_mut().filter_map(|line| line.get_mut(kind)).enumerate().for_each(|(at, value)| change(at, value));
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn table<'a>(scenario: &'a Scenario, name: &str) -> &'a Table {
    &scenario.tables[scenario.table_position(name).unwrap()]
}

fn step(scenario: &Scenario, action: Action) -> &Step {
    let mut steps = scenario.steps.iter().filter(|step| step.action == action);
    steps.next().filter(|_| steps.next().is_none()).unwrap_or_else(|| panic!("{:?}", scenario.steps))
}

fn run(mut scenario: Scenario, seconds: u64) -> Vec<TableReport> {
    scenario.duration = Some(SimTime::from_secs(seconds));
    simulate(&scenario, RunOptions::default()).unwrap().tables
}

#[track_caller]
fn assert_near(time: Option<SimTime>, seconds: f64, share: f64) {
    assert!((time.unwrap().as_secs_f64() / seconds - 1.0).abs() <= share, "{time:?} is not about {seconds} s");
}

#[test]
fn traffic_moves_through_the_partitions_and_old_ones_go() {
    for recording in ["first", "ten"] {
        let tables = run(drafted(&read(&format!("apps/events/{recording}/export.jsonl"))), 900);
        let partitions = || tables.iter().filter(|table| table.table.starts_with("public.event_p"));
        // The application inserts 250 rows a second, into partitions of a minute, and keeps eight.
        let inserts: u64 = partitions().map(|table| table.inserts).sum();
        assert!((200_000..250_000).contains(&inserts), "{inserts}");
        // Those that were captured get a minute's rows at most, and are gone by now.
        let captured = || partitions().filter(|table| table.table.len() > "public.event_p99".len());
        assert!(captured().filter(|table| table.inserts > 13_000).count() >= 2);
        assert!(captured().all(|table| table.inserts < 20_000 && table.true_live_tuples == 0));
        let rows: u64 = partitions().map(|table| table.true_live_tuples).sum();
        assert!((50_000..160_000).contains(&rows), "{rows}");
    }
}

#[test]
fn the_catalog_shows_a_retention_that_the_window_does_not() {
    let export = read("apps/events/ten/export.jsonl");
    // Only its first and last lines have the catalogs, and no partition is dropped between the last few samples.
    let lines: Vec<_> = export.lines().collect();
    let samples: Vec<_> = (0..lines.len()).filter(|at| lines[*at].starts_with("{\"sample\"")).collect();
    let end = [&lines[..1], &lines[samples[samples.len() - 3]..]].concat().join("\n") + "\n";
    let drops = |export: &str| {
        let steps = drafted(export).steps.into_iter().filter(|step| step.action == Action::Truncate);
        steps.map(|step| (step.table.unwrap(), step.at)).collect::<BTreeMap<_, _>>()
    };
    // The current one has 7 s to go, and the application then keeps it for seven minutes.
    assert_near(drops(&end)["event_p1011"], 430.0, 0.02);
    assert!(table(&drafted(&end), "event").partitions.as_ref().unwrap().keep.is_some());
    assert!(drops(&changed(&end, "sample", |_, sample| sample["created"][2] = 0.into())).is_empty());
}

#[test]
fn two_holders_keep_their_own_periods() {
    // A report holds a snapshot for 40 s in every 100, and a consumer stalls for 12 s about once a minute.
    let scenario = drafted(&read("apps/outbox/ten/export.jsonl"));
    let report = step(&scenario, Action::HoldSnapshot);
    assert_near(report.every, 100.0, 0.02);
    assert_near(report.length, 40.0, 0.15);
    assert_near(step(&scenario, Action::HoldXid).every, 60.0, 0.2);
    // One minute shows the report once.
    for recording in ["first", "second"] {
        let scenario = drafted(&read(&format!("apps/outbox/{recording}/export.jsonl")));
        assert_near(step(&scenario, Action::HoldSnapshot).every, 100.0, 0.3);
    }
}

#[test]
fn a_batch_of_updates_keeps_its_period_and_size() {
    let export = read(NEWEST_ROWS);
    // Without the calls at each sample, the leaps of the counters show it.
    for scenario in [drafted(&export), drafted(&without(&export, "jobs"))] {
        let batch = step(&scenario, Action::Update);
        assert_near(batch.every, 23.0, 0.05);
        assert_eq!((batch.table.as_deref(), batch.filter), (Some("score"), Some(Filter::Random(0.1))));
        let streams = scenario.workloads.iter().filter(|it| it.transaction[0].table == "score");
        let updates_s: f64 =
            streams.filter(|it| it.transaction[0].operation == Operation::Update).map(|it| it.rate).sum();
        assert!((12.0..18.0).contains(&updates_s), "{updates_s}");
    }
}

#[test]
fn a_batch_that_deletes_less_than_was_inserted_does_not_keep_a_table_steady() {
    let scenario = drafted(&read("apps/mlflow/ten/export.jsonl"));
    let [batch] = &table(&scenario, "metrics").life[..] else { panic!() };
    assert_near(batch.every, 75.0, 0.05);
    assert!(batch.share.is_some_and(|share| (0.4..0.7).contains(&share)), "{batch:?}");
    let seen_once = drafted(&read("apps/mlflow/first/export.jsonl"));
    assert!(table(&seen_once, "metrics").life.iter().all(|stage| stage.share.is_some()));
}

#[test]
fn updates_to_the_newest_rows_of_a_large_table_are_found() {
    let export = read(NEWEST_ROWS);
    // The rows among which a typical update lands, and whether those are the newest.
    let typical = |scenario: &Scenario, name: &str| {
        let updates =
            scenario.workloads.iter().filter(|it| it.transaction[0].table == name && !it.transaction[0].set.is_empty());
        let (mut rate, mut sum, mut are_newest) = (0.0, 0.0, true);
        for workload in updates {
            let rows = match workload.transaction[0].pick {
                Pick::Newest(rows) => rows as f64,
                Pick::Hot { hot, .. } => hot * 3e6,
                _ => 3e6,
            };
            (rate, sum) = (rate + workload.rate, sum + workload.rate * rows.ln());
            are_newest &= matches!(workload.transaction[0].pick, Pick::Newest(_));
        }
        ((sum / rate).exp(), are_newest)
    };
    let (mapped, sampled) = (drafted(&export), drafted(&without(&export, "map")));
    for name in ["archive", "feed"] {
        let (rows, are_newest) = typical(&mapped, name);
        assert!(are_newest && (25e3..100e3).contains(&rows), "{name}: {rows}");
        // One page says no more than that the rows are few.
        assert!(typical(&sampled, name).0 < 150e3, "{name}");
    }
}

#[test]
fn a_pending_list_shows_the_keys_of_a_row() {
    let keys = table(&drafted(&read(NEWEST_ROWS)), "page").indexes[1].keys_per_row;
    assert!(keys.is_some_and(|keys| (19.0..=21.0).contains(&keys)), "{keys:?}");
}

#[test]
fn indexes_go_on_growing_as_they_were_seen_to() {
    // In the six minutes after these exports, Kinto's grew by 44 pages, and MLflow's by 1,173.
    for (app, name, pages) in [("kinto", "public.objects", 0..100), ("mlflow", "public.metrics", 700..1600)] {
        let mut scenario = fitted(&read(&format!("apps/{app}/first/export.jsonl")));
        let description: toml::Table = read(&format!("apps/{app}/app.toml")).parse().unwrap();
        for (setting, value) in description["change"].as_table().unwrap() {
            scenario.apply(&format!("{setting}={}", value.to_string().trim_matches('"'))).unwrap();
        }
        let tables = run(scenario, 360);
        let table = tables.iter().find(|table| table.table == name).unwrap();
        let growth = table.index_pages - table.index_pages_start;
        assert!(pages.contains(&growth), "{name}: {growth}");
    }
}

#[test]
fn growth_of_an_index_or_of_toast_that_no_choice_gives_is_unexplained() {
    let export = read("apps/langgraph/first/export.jsonl");
    let mut definitions = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["table"].take());
    let blobs = definitions.find(|table| table["name"] == "checkpoint_blobs").unwrap();
    for (oid, words) in [(&blobs["indexes"][0]["oid"], "new index pages"), (&blobs["toast"], "new pages in TOAST")] {
        let oid = oid.to_string();
        let swollen = changed(&export, "sizes", |at, sizes| {
            sizes[&oid] = (sizes[&oid].as_u64().unwrap() + 200 * at as u64).into()
        });
        let miss = table(&fitted(&swollen), "checkpoint_blobs").doubt.clone().unwrap().unexplained;
        assert!(miss.as_ref().is_some_and(|miss| miss.contains(words)), "{miss:?}");
    }
}

#[test]
fn a_job_that_was_seen_once_calls_for_a_longer_window() {
    let awaits = |path: &str| vacsim_ingest::import::read(&read(path), "t").unwrap().awaits_a_job();
    // A report, and a purge.
    assert!(awaits("apps/outbox/first/export.jsonl") && awaits("apps/mlflow/first/export.jsonl"));
    for path in
        ["apps/outbox/ten/export.jsonl", "apps/mlflow/ten/export.jsonl", "apps/tpcc/first/export.jsonl", NEWEST_ROWS]
    {
        assert!(!awaits(path), "{path}");
    }
}
