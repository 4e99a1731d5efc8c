//! What a capture makes of the server around its tables, shown on real exports with one thing changed.

use std::fs;

use serde_json::{Value, json};
use vacsim::scenario::{Action, Provider, Step};
use vacsim::{Report, RunOptions, Scenario, SimTime, simulate};
use vacsim_advisor::{FindingKind, Runner, add_ranges, findings};

use crate::samples::{drafted, fitted, fixture};

/// The lines of an export of about a minute, with a sample each second.
struct Export(Vec<Value>);

impl Export {
    fn of(app: &str) -> Self {
        let text = fs::read_to_string(fixture(&format!("apps/{app}/first/export.jsonl"))).unwrap();
        Self(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    }

    fn all(&mut self, kind: &str) -> Vec<&mut Value> {
        self.0.iter_mut().filter_map(|line| line.get_mut(kind)).collect()
    }

    fn oid(&mut self, name: &str) -> Value {
        self.all("table").into_iter().find(|table| table["name"] == name).unwrap()["oid"].clone()
    }

    fn text(&self) -> String {
        self.0.iter().map(|line| format!("{line}\n")).collect()
    }

    /// Gives each sample a snapshot that began at the sample which `start` names for it, or none.
    fn with_snapshots(mut self, state: &str, start: impl Fn(usize) -> Option<usize>) -> Self {
        let then: Vec<_> =
            self.all("sample").iter().map(|it| (it["at_s"].clone(), it["next_xid"].as_u64().unwrap())).collect();
        for (at, sample) in self.all("sample").into_iter().enumerate() {
            let holder = start(at).map(|from| {
                json!({"kind": "snapshot", "who": "process 7", "database": "app", "state": state,
                       "xid": then[from].1, "age": then[at].1 - then[from].1, "since_s": then[from].0})
            });
            sample["holders"] = holder.into_iter().collect();
        }
        self
    }

    fn holds(&self) -> Vec<Step> {
        drafted(&self.text()).steps.into_iter().filter(|step| step.action.is_hold()).collect()
    }
}

fn run(scenario: &mut Scenario, seconds: u64) -> Report {
    scenario.duration = Some(SimTime::from_secs(seconds));
    simulate(scenario, RunOptions::default()).unwrap()
}

fn kinds(scenario: &mut Scenario) -> Vec<FindingKind> {
    let report = run(scenario, 60);
    findings(scenario, &report).into_iter().map(|finding| finding.kind).collect()
}

fn seconds(time: Option<SimTime>) -> f64 {
    time.unwrap().as_secs_f64()
}

#[test]
fn a_holder_that_comes_and_goes_recurs() {
    let holds = Export::of("langgraph").with_snapshots("active", |at| (at % 20 < 8).then_some(at / 20 * 20)).holds();
    let [hold] = &holds[..] else { panic!("{holds:?}") };
    assert!((19.0..24.0).contains(&seconds(hold.every)) && (7.0..11.0).contains(&seconds(hold.length)), "{hold:?}");
}

#[test]
fn one_query_does_not_become_eternal() {
    let late = Export::of("langgraph").with_snapshots("active", |at| (at >= 15).then_some(15)).holds();
    assert!(seconds(late[0].length) < seconds(late[0].every), "{late:?}");
}

#[test]
fn a_transaction_that_spans_the_window_gives_both_futures() {
    let mut scenario = drafted(&Export::of("langgraph").with_snapshots("idle in transaction", |_| Some(0)).text());
    assert!(scenario.steps[0].age > Some(1000));
    let mut report = run(&mut scenario, 1800);
    add_ranges(&scenario, &mut report, &Runner::new(RunOptions::default())).unwrap();
    let table = report.tables.iter().find(|table| table.table == "public.checkpoint_writes").unwrap();
    assert!(table.dead_tuples < table.deletes / 20, "{} of {}", table.dead_tuples, table.deletes);
    assert!(table.range.as_ref().unwrap().dead_tuples_peak.high > 0.9 * table.deletes as f64);
    assert!(findings(&scenario, &report).iter().any(|finding| finding.symptom.contains("the whole capture")));
}

#[test]
fn a_transaction_of_hours_does_not_let_go() {
    let mut export = Export::of("langgraph").with_snapshots("idle in transaction", |_| Some(0));
    for sample in export.all("sample") {
        let holder = &mut sample["holders"][0];
        holder["since_s"] = (holder["since_s"].as_f64().unwrap() - 7200.0).into();
        holder["age"] = (holder["age"].as_u64().unwrap() + 1_000_000).into();
    }
    let holds = export.holds();
    assert_eq!((holds[0].action, holds[0].length, holds[0].every), (Action::HoldSnapshot, None, None));
}

#[test]
fn the_short_transactions_of_an_application_hold_nothing() {
    assert_eq!(Export::of("tpcc").holds(), []);
}

#[test]
fn an_old_database_that_was_not_read_is_not_all_clear() {
    let mut export = Export::of("graphile-worker");
    assert_eq!(kinds(&mut drafted(&export.text())), []);
    for server in export.all("server") {
        let entry =
            json!({"name": "rdsadmin", "template": false, "open": false, "xid_age": 1_470_000_000, "multixact_age": 0});
        server["databases"].as_array_mut().unwrap().push(entry);
        server["signs"] = json!(["role rdsadmin"]);
    }
    let mut scenario = drafted(&export.text());
    assert_eq!((scenario.cluster.catalog_xid_age, scenario.origin.provider), (1_470_000_000, Some(Provider::Rds)));
    assert!(kinds(&mut scenario).contains(&FindingKind::Unexplained));
}

#[test]
fn a_table_that_the_scenario_does_not_reproduce_is_unexplained() {
    let mut export = Export::of("procrastinate");
    assert!(!kinds(&mut fitted(&export.text())).contains(&FindingKind::Unexplained));

    let oid = export.oid("procrastinate_jobs").to_string();
    for (at, sizes) in export.all("sizes").into_iter().enumerate() {
        sizes[&oid] = (sizes[&oid].as_u64().unwrap() + 100 * at as u64).into();
    }
    let mut scenario = fitted(&export.text());
    let miss = scenario.tables.iter().find_map(|table| table.doubt.as_ref()?.unexplained.clone());
    assert!(miss.is_some_and(|miss| miss.contains("new pages")));
    assert!(kinds(&mut scenario).contains(&FindingKind::Unexplained));
}

#[test]
fn inserts_move_on_from_a_time_partition_at_its_bound() {
    let mut export = Export::of("django");
    let now_s = export.all("sample").last().unwrap()["at_s"].as_f64().unwrap();
    for table in export.all("table").into_iter().filter(|table| table["name"] == "django_admin_log") {
        table["parent"] = json!({"oid": 1, "schema": "public", "name": "log", "strategy": "r",
                                 "from_s": now_s - 300.0, "to_s": now_s + 300.0});
    }
    let mut scenario = drafted(&export.text());
    scenario.apply("log.autovacuum_vacuum_insert_threshold=123").unwrap();
    let current = &scenario.tables[scenario.table_position("django_admin_log").unwrap()];
    assert_eq!(current.options["autovacuum_vacuum_insert_threshold"], 123.into());

    let report = run(&mut scenario, 1200);
    let inserts = |name: &str| report.tables.iter().find(|table| table.table == name).unwrap().inserts as f64;
    let of_300_s = inserts("public.django_admin_log");
    let of_600_s = inserts("public.log_p2");
    assert!(of_300_s > 5000.0 && (of_600_s / of_300_s - 2.0).abs() < 0.15, "{of_300_s} and {of_600_s}");
}

#[test]
fn a_running_vacuum_is_resumed_where_it_is() {
    let first_end_s = |phase: &str, scanned: u32, vacuumed: u32| {
        let mut export = Export::of("sysbench");
        let oid = export.oid("sbtest1");
        export.all("sample").last_mut().unwrap()["vacuums"] = json!([{
            "pid": 7, "datname": "app", "relid": oid, "phase": phase, "heap_blks_total": 1000, "heap_blks_scanned": scanned,
            "heap_blks_vacuumed": vacuumed, "index_vacuum_count": 0, "is_autovacuum": true}]);
        let mut scenario = drafted(&export.text());
        let at = scenario.table_position("sbtest1").unwrap();
        let start = scenario.tables[at].start.as_mut().unwrap();
        (start.dead_tuples, start.all_visible) = (15_000, Some(0.0));
        scenario.apply("autovacuum_vacuum_cost_delay=20ms").unwrap();
        let report = run(&mut scenario, 20);
        let vacuum = report.vacuums.iter().find(|vacuum| vacuum.table == "public.sbtest1").unwrap();
        assert_eq!(vacuum.start_s, 0.0);
        vacuum.elapsed_s
    };
    let ends_s = [
        ("scanning heap", 0, 0),
        ("scanning heap", 600, 0),
        ("vacuuming indexes", 1000, 0),
        ("vacuuming heap", 1000, 900),
    ]
    .map(|(phase, scanned, vacuumed)| first_end_s(phase, scanned, vacuumed));
    assert!(ends_s.is_sorted_by(|earlier, later| earlier > later) && ends_s[3] < 0.1 * ends_s[0], "{ends_s:?}");
}

#[test]
fn updates_go_on_at_their_rate_when_rows_are_deleted() {
    let mut scenario = drafted(&Export::of("sysbench").text());
    let updates =
        |scenario: &mut Scenario| run(scenario, 60).tables.iter().map(|table| table.updates as f64).sum::<f64>();
    let before = updates(&mut scenario);
    let delete: Step = toml::from_str("do = 'delete'\ntable = 'sbtest1'\nwhere = { first = 30_000 }").unwrap();
    scenario.steps.push(delete);
    assert!((updates(&mut scenario) / before - 1.0).abs() < 0.03);
}

#[test]
fn without_widths_bloat_is_left_open_and_the_grant_is_named() {
    let mut export = Export::of("sysbench");
    export.0.retain(|line| line.get("profile").or(line.get("rows")).is_none());
    for column in export.all("table").into_iter().flat_map(|table| table["columns"].as_array_mut().unwrap()) {
        if column["type"] == "bpchar" {
            column["type"] = "text".into();
        }
    }
    let scenario = drafted(&export.text());
    let doubt = scenario.tables[0].doubt.as_ref().unwrap();
    assert!(doubt.leaves_bloat_open() && doubt.fits.iter().any(|fit| fit.width <= 0.25), "{doubt:?}");
    assert!(doubt.narrowed_by.as_ref().unwrap().contains("pg_read_all_data"));
    assert!(scenario.inferred.iter().any(|sentence| sentence.starts_with("Bloat cannot be told")));
}
