//! `vacsim check` of a tuned scenario: are its settings in force, and are its goals met?

use std::fmt::Write;

use serde_json::Value;
use vacsim::{RunOptions, Scenario, SimTime, Simulation};
use vacsim_live::cluster::ClusterOptions;

use crate::shop::{Background, Server};
use crate::support::{Ran, Sandbox, fixture};

const START_S: u64 = 1_800_000_000;
const HOUR_S: u64 = 3600;

/// Captured at `START_S`. With the default trigger it is vacuumed about every three hours.
const SHOP: &str = r#"format = 1
postgres = 17
duration = "1d"
origin = { at_s = 1_800_000_000 }
cluster = { warm = true }

[[table]]
name = "orders"
rows = 1_000_000
columns = [{ name = "id", type = "int8", values = "serial" }, { name = "key", type = "int4", values = "random" }]
indexes = [{ columns = ["id"], unique = true }, { columns = ["key"] }]

[[workload]]
rate = 20
transaction = [{ do = "update", table = "orders", set = ["key"] }]
"#;

/// A folder with `tuned.toml`, whose goal is a mean of 20,000 dead tuples.
fn tuned() -> Sandbox {
    let sandbox = Sandbox::new().with("shop.toml", SHOP);
    sandbox.vacsim(&["tune", "shop.toml", "--max-dead", "20k", "--scale", "quick", "-o", "tuned.toml"]).done();
    sandbox
}

/// The history of a server that runs `SHOP` with some steps, between two hours. It states no settings.
fn history(steps: &str, load: &str, from: f64, to: f64) -> String {
    let mut scenario = Scenario::from_toml(&(SHOP.replace("rate = 20", load) + steps)).unwrap();
    scenario.duration = Some(SimTime::from_secs(48 * HOUR_S));
    let mut server = Simulation::new(&scenario, RunOptions::default().with_seed(77)).unwrap();
    let mut text = "time,relname,n_live_tup,n_dead_tup,n_tup_ins,n_tup_upd,n_tup_del,autovacuum_count\n".to_owned();
    for at_s in ((from * 3600.0) as u64..=(to * 3600.0) as u64).step_by(120) {
        server.run_until(SimTime::from_secs(at_s));
        let table = server.report().tables.remove(0);
        let (live, dead, updates, vacuums) = (table.live_tuples, table.dead_tuples, table.updates, table.autovacuums);
        writeln!(text, "{},orders,{live},{dead},0,{updates},0,{vacuums}", START_S + at_s).unwrap();
    }
    text
}

/// The step that makes the changes of `tuned.toml` at an hour.
fn applied(sandbox: &Sandbox, hour: u64) -> String {
    let tuned = Scenario::from_toml(&sandbox.read("tuned.toml")).unwrap();
    let steps = [
        ("do = 'set'\nsettings", &tuned.settings),
        ("do = 'alter_table'\ntable = 'orders'\noptions", &tuned.tables[0].options),
    ];
    let step = |(head, values): (&str, &vacsim::scenario::Parameters)| {
        let values: Vec<_> = values.iter().map(|(name, value)| format!("{name} = '{value}'")).collect();
        format!("[[step]]\nat = '{hour}h'\n{head} = {{ {} }}\n", values.join(", "))
    };
    steps.into_iter().filter(|(_, values)| !values.is_empty()).map(step).collect()
}

#[track_caller]
fn result(ran: Ran, verdict: &str) -> Value {
    let check: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    assert_eq!(
        (check["verdict"].as_str(), ran.status),
        (Some(verdict), Some(i32::from(verdict != "agrees"))),
        "{check:#}"
    );
    check
}

#[track_caller]
fn check(sandbox: &Sandbox, history: String, flags: &[&str], verdict: &str) -> Value {
    std::fs::write(sandbox.path("history.csv"), history).unwrap();
    result(
        sandbox
            .vacsim(&[&["check", "tuned.toml", "history.csv", "--format", "json", "--scale", "quick"], flags].concat()),
        verdict,
    )
}

fn dead_tuples(check: &Value) -> &Value {
    check["goals"].as_array().unwrap().iter().find(|goal| goal["name"] == "dead tuples, mean").unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_history_shows_whether_the_change_worked() {
    let sandbox = tuned();
    let change = applied(&sandbox, 2);
    let worked = check(&sandbox, history(&change, "rate = 20", 6.0, 12.0), &[], "agrees");
    let goal = dead_tuples(&worked);
    assert!(goal["table"] == "orders" && goal["met"] == true && number(&goal["without_change"]) > 50_000.0, "{goal}");
    assert!((number(&goal["observed"]) / number(&goal["promised"]) - 1.0).abs() < 0.2, "{goal}");
    assert!(worked["settings"][0]["in_force"].is_null() && !worked["unobserved_goals"].as_array().unwrap().is_empty());
    let text = sandbox.vacsim(&["check", "tuned.toml", "history.csv", "--scale", "quick"]).done();
    assert!(text.contains("orders: dead tuples, mean") && !text.contains("rows written"), "{text}");

    let unapplied = check(&sandbox, history("", "rate = 20", 6.0, 12.0), &[], "not_in_force");
    assert_eq!(dead_tuples(&unapplied)["met"], false);
}

#[test]
fn the_time_between_the_capture_and_the_change_is_simulated() {
    let sandbox = tuned();
    // By then 144,000 dead tuples have piled up, and the first minutes after the change still have them.
    let since = ["--since", "2027-01-15 10:00:00 UTC"];
    let after = check(&sandbox, history(&applied(&sandbox, 2), "rate = 20", 0.0, 2.5), &since, "agrees");
    assert_eq!((number(&after["changed_at_s"]), number(&after["sampled_s"])), ((START_S + 2 * HOUR_S) as f64, 1800.0));
    assert!((number(&dead_tuples(&after)["without_change"]) / 162_000.0 - 1.0).abs() < 0.05, "{after:#}");
}

#[test]
fn a_cause_is_named_only_where_the_evidence_shows_one() {
    let sandbox = tuned();
    let hold = "[[step]]\ndo = 'hold_snapshot'\nat = '7h'\nfor = '90min'\n";
    let held = check(&sandbox, history(&(applied(&sandbox, 2) + hold), "rate = 20", 6.0, 12.0), &[], "disagrees");
    assert_eq!(held["causes"], Value::Array(Vec::new()), "a history names no holder");
    let busy = check(&sandbox, history(&applied(&sandbox, 2), "rate = 1000", 6.0, 8.0), &[], "disagrees");
    assert_eq!(busy["causes"][0]["arguments"][1], "load=50");
}

#[test]
fn a_check_that_compared_nothing_never_passes() {
    let sandbox = tuned();
    // Within ten minutes of the capture, no trigger is reached either way.
    check(&sandbox, history(&applied(&sandbox, 0), "rate = 20", 0.0, 0.17), &[], "too_early");
    check(&sandbox, history("", "rate = 20", 1.0, 2.0).replace(",orders,", ",other,"), &[], "nothing_compared");
    check(&sandbox, history("", "rate = 20", 1.0, 2.0).replace("\n18000", "\n17000"), &[], "nothing_compared");

    let idle = SHOP.split("[[workload]]").next().unwrap();
    let log = "2027-01-15 08:10:00.000 UTC [7] LOG:  checkpoint starting: time\n";
    let sandbox = sandbox.with("idle.toml", idle).with("a.log", log);
    result(sandbox.vacsim(&["check", "idle.toml", "a.log", "--format", "json"]), "nothing_compared");
    assert!(sandbox.vacsim(&["check", "idle.toml"]).refused().contains("name a server"));
}

#[test]
fn the_catalogs_vacuums_in_a_log_are_counted() {
    let read = |name| std::fs::read_to_string(fixture(&format!("vacuum/cold-spread-pg17/{name}"))).unwrap();
    let log = read("server.log").replace("public.t", "pg_catalog.pg_attribute");
    let own = read("scenario.toml").replace("\"t\"", "\"pg_catalog.pg_attribute\"");
    let sandbox = Sandbox::new().with("own.toml", own).with("other.toml", read("scenario.toml"));
    let sandbox = sandbox.with("catalog.log", &log).with("both.log", read("server.log") + &log);
    let paired = result(sandbox.vacsim(&["check", "own.toml", "catalog.log", "--format", "json"]), "agrees");
    assert_eq!(
        (&paired["tables"][0]["table"], number(&paired["tables"][0]["figures"][0]["real"])),
        (&"pg_catalog.pg_attribute".into(), 1.0)
    );
    let apart = result(sandbox.vacsim(&["check", "other.toml", "both.log", "--format", "json"]), "agrees");
    assert_eq!(apart["catalog_vacuums"], 1);
}

#[test]
fn a_real_server_disagrees_until_the_script_is_applied() {
    let server = Server::new(ClusterOptions::default().setting("autovacuum_naptime", "1s"));
    server.orders("orders", 60_000);
    server.sql("CREATE INDEX ON orders (customer)");
    let script =
        "\\set id random(1, 59990)\nUPDATE orders SET customer = customer + 1 WHERE id BETWEEN :id AND :id + 9;\n";
    let sandbox = Sandbox::new();
    std::fs::write(server.0.directory().join("traffic.sql"), script).unwrap();
    let mut traffic = server.0.command("pgbench");
    traffic.args(["-n", "-R40", "-T600", "-f"]).arg(server.0.directory().join("traffic.sql")).arg("shop");
    let _traffic = Background::of(traffic);
    server.wait_for("pg_stat_get_tuples_updated('orders'::regclass) > 0");
    let (host, port) = (server.0.directory().display().to_string(), server.0.port().to_string());
    let on_server =
        |args: &[&str]| sandbox.vacsim(&[args, &["-h", &host, "-p", &port, "-d", "shop", "-U", "reader"]].concat());

    on_server(&["capture", "--for", "6s", "-o", "shop.toml"]).done();
    let files = ["-o", "tuned.toml", "--sql", "apply.sql"];
    sandbox
        .vacsim(
            &[&["tune", "shop.toml", "--for", "5min", "--max-dead", "2000", "--scale", "quick"], &files[..]].concat(),
        )
        .done();
    let before = result(on_server(&["check", "tuned.toml", "--for", "1s", "--format", "json"]), "not_in_force");
    assert_eq!(before["settings"][0]["in_force"], false);

    // The store sees the change, and so needs no --since.
    let sample = || on_server(&["watch", "--state", "store", "--once"]).done();
    sample();
    assert_eq!(server.script(None, &sandbox.read("apply.sql")).status, Some(0));
    let vacuums: u32 = server.sql("SELECT pg_stat_get_autovacuum_count('orders'::regclass)").parse().unwrap();
    server.wait_for(&format!("pg_stat_get_autovacuum_count('orders'::regclass) > {vacuums}"));
    on_server(&["watch", "--state", "store", "--every", "1s", "--for", "12s"]).done();
    let stored = result(sandbox.vacsim(&["check", "tuned.toml", "store", "--format", "json"]), "agrees");
    assert!(
        stored["settings"][0]["in_force"] == true && !stored["notes"].to_string().contains("--since"),
        "{stored:#}"
    );
    let live = result(on_server(&["check", "tuned.toml", "--for", "8s", "--format", "json"]), "agrees");
    assert!(number(&dead_tuples(&live)["observed"]) < 2000.0, "{live:#}");
    let unobserved = live["unobserved_goals"].as_array().unwrap();
    assert!(unobserved.iter().all(|goal| goal["needs"].as_str().unwrap().contains("log")), "{unobserved:#?}");

    let _report = server.snapshot("report", "shop");
    server.wait_for("pg_stat_get_dead_tuples('orders'::regclass) > 3000");
    let held = result(on_server(&["check", "tuned.toml", "--for", "3s", "--format", "json"]), "disagrees");
    assert_eq!(held["causes"][0]["input"], "hold_snapshot");
}

#[test]
fn settings_resets_and_a_fillfactor_are_changed_at_their_time() {
    let tuned = r#"
[[step]]
do = "alter_table"
table = "orders"
options = { fillfactor = 80 }

[settings]
autovacuum_vacuum_scale_factor = 0.02
autovacuum_max_workers = 5

[tuned]
undo = ["autovacuum_vacuum_scale_factor=default", "autovacuum_max_workers=default", "orders.autovacuum_enabled=off",
        "orders.autovacuum_vacuum_scale_factor=0.5", "orders.fillfactor=default"]
goals = [{ name = "dead tuples, mean", table = "orders", limit = 20_000, promised = 10_000 }]
"#;
    let sandbox = Sandbox::new().with("tuned.toml", SHOP.to_owned() + tuned);
    let change = "[[step]]\nat = '2h'\ndo = 'set'\nsettings = { autovacuum_vacuum_scale_factor = 0.02 }\n";
    let since = ["--since", "2027-01-15 10:00:00"];
    let worked = check(&sandbox, history(change, "rate = 20", 3.0, 6.0), &since, "agrees");
    let goal = dead_tuples(&worked);
    assert!(number(&goal["promised"]) < 12_000.0 && number(&goal["without_change"]) > 300_000.0, "{goal}");
    assert_eq!(worked["settings"].as_array().unwrap().len(), 5);

    // A file of settings beside the history states one of them.
    std::fs::write(sandbox.path("postgresql.conf"), "autovacuum_max_workers = 3\n").unwrap();
    let stated = check(&sandbox, history(change, "rate = 20", 3.0, 6.0), &["postgresql.conf"], "not_in_force");
    assert!(stated["settings"].as_array().unwrap().iter().any(|it| it["found"] == "3" && it["wanted"] == "5"));
}

#[test]
fn a_log_alone_shows_a_goal_for_the_longest_vacuum() {
    let read = |name| std::fs::read_to_string(fixture(&format!("vacuum/cold-spread-pg17/{name}"))).unwrap();
    let tuned = |limit: &str| {
        let goal = format!("{{ name = 'longest vacuum', table = 't', limit = {limit}, promised = 1 }}");
        format!("{}\n[tuned]\nundo = ['autovacuum_vacuum_cost_limit=40']\ngoals = [{goal}]\n", read("scenario.toml"))
    };
    let sandbox =
        Sandbox::new().with("a.log", read("server.log")).with("met.toml", tuned("10")).with("missed.toml", tuned("2"));
    let met = result(sandbox.vacsim(&["check", "met.toml", "a.log", "--format", "json"]), "agrees");
    assert!(number(&met["goals"][0]["without_change"]) > 4.0 * number(&met["goals"][0]["observed"]), "{met:#}");
    let faster = ["--set", "autovacuum_vacuum_cost_limit=1000", "--format", "json"];
    let missed = result(sandbox.vacsim(&[&["check", "missed.toml", "a.log"], &faster[..]].concat()), "disagrees");
    assert_eq!(missed["causes"][0]["input"], "autovacuum_vacuum_cost_limit");
}
