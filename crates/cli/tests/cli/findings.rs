//! What a finding blames, and whether its words and its numbers agree with the rest of the result.

use serde_json::Value;

use crate::support::{Sandbox, vacsim};

/// A log that gets one update for every three inserts, so that inserts start its vacuums.
const GROWING: &str = r#"format = 1
duration = "3d"

[[table]]
name = "lines"
rows = 10_000_000
columns = [{ name = "id", type = "int8", values = "serial" }, { name = "at", type = "int8", values = "random" }]
indexes = [{ columns = ["id"], unique = true }, { columns = ["at"] }]

[[workload]]
rate = 100
transaction = [{ do = "insert", table = "lines", rows = 3 }, { do = "update", table = "lines", set = ["at"] }]
"#;

fn of_kind<'a>(result: &'a Value, kind: &str) -> &'a Value {
    let found = result["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {:#}", result["findings"]))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_large_delete_is_the_cause_of_its_bloat_under_any_trigger() {
    for (delete, at_s) in [("delete=orders:60%", 1.0), ("delete=orders:60%,at=3d", 3.0 * 86_400.0)] {
        for factor in ["0.2", "0.02"] {
            let trigger = format!("orders.autovacuum_vacuum_scale_factor={factor}");
            let result =
                vacsim(&["run", "demo:late-trigger", "--set", delete, "--set", &trigger, "--format", "json"]).json();
            let bloat = of_kind(&result, "bloat");
            assert!(bloat["cause"].as_str().unwrap().starts_with("The delete of 120M rows (step 1)"), "{bloat:#}");
            assert_eq!(bloat["first_s"], at_s);
            assert_eq!(bloat["evidence"][0], "At the start it had 33.9 GB where 33.9 GB would do.");
            for late in result["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "late_trigger") {
                assert!(
                    number(&late["figures"]["dead_tuples"]) < 41e6 && number(&late["first_s"]) > 3.0 * 3600.0,
                    "{late:#}"
                );
            }
        }
    }
}

#[test]
fn the_pile_of_one_backfill_does_not_hide_a_vacuum_that_never_keeps_up() {
    let backfill = "backfill=inventory:8B,batch=1000000";
    let result = vacsim(&["run", "demo:throttle-bound", "--set", backfill, "--format", "json"]).json();
    assert!(result["findings"].as_array().unwrap().iter().all(|it| it["kind"] != "late_trigger"));
    let dead = number(&of_kind(&result, "throttle_bound")["figures"]["dead_tuples"]);
    assert!(dead > 5e6 && dead < number(&result["tables"][0]["dead_tuples_peak"]) - 20e6, "{dead}");
}

#[test]
fn a_growing_table_is_due_at_one_figure_and_inserts_are_said_to_start_its_vacuums() {
    let result = Sandbox::new().with("s.toml", GROWING).vacsim(&["run", "s.toml", "--format", "json"]).json();
    let (late, table) = (of_kind(&result, "late_trigger"), &result["tables"][0]);
    let last = number(table["series"]["vacuum_threshold"].as_array().unwrap().last().unwrap());
    assert_eq!([number(&late["figures"]["vacuum_threshold"]), number(&table["vacuum_threshold"])], [last; 2]);
    let cause = late["cause"].as_str().unwrap();
    let trigger = format!("{} dead tuples at the end of the run", vacsim_pg::human::number(last));
    assert!(cause.starts_with("Inserts start its vacuums") && cause.contains(&trigger), "{cause}");
}

#[test]
fn the_figures_of_a_finding_are_those_in_its_sentences() {
    use vacsim_pg::human::{bytes, duration, number as amount};
    for demo in ["held-horizon", "late-trigger", "lock-stall", "throttle-bound", "worker-starvation", "wraparound"] {
        let result = vacsim(&["demo", demo, "--scale", "quick", "--format", "json"]).json();
        let finding = &result["findings"][0];
        let figures = finding["figures"].as_object().unwrap();
        let leading = figures.iter().filter(|(name, _)| !["live_tuples", "vacuum_threshold"].contains(&name.as_str()));
        assert!(leading.clone().count() > 0, "{finding:#}");
        for (name, value) in leading {
            let write = if name.ends_with("_s") {
                duration
            } else if name.ends_with("bytes") {
                bytes
            } else {
                amount
            };
            assert!(finding["symptom"].as_str().unwrap().contains(&write(number(value))), "{name}: {finding:#}");
        }
    }
}

#[test]
fn tune_says_why_a_finding_remains_although_every_goal_is_met() {
    let args = [
        "tune",
        "demo:late-trigger",
        "--set",
        "delete=orders:60%",
        "--for",
        "2d",
        "--max-vacuum",
        "1d",
        "--max-dead",
        "50%",
    ];
    let tuning = vacsim(&[&args[..], &["--format", "json"]].concat()).json();
    assert_eq!(tuning["still_found"], serde_json::json!(["bloat"]));
    let why = tuning["still_found_why"][0].as_str().unwrap();
    assert!(why.contains("The goal allows") && why.contains("--max-bloat"), "{why}");
}

#[test]
fn a_rewrite_that_has_not_ended_has_won_nothing() {
    let run = |more: &[&str]| {
        let args = ["run", "demo:late-trigger", "--for", "1d", "--set", "delete=orders:60%", "--format", "json"];
        vacsim(&[&args, more].concat()).json()
    };
    let (without, cut_short) = (run(&[]), run(&["--set", "vacuum_full=orders,at=86390s"]));
    assert_eq!(cut_short["rewrites"][0]["finished"], false);
    for key in ["heap_pages", "index_pages"] {
        let ratio = number(&cut_short["tables"][0][key]) / number(&without["tables"][0][key]);
        assert!((ratio - 1.0).abs() < 0.01, "{key}: {ratio}");
    }
    of_kind(&cut_short, "bloat");
}

#[test]
fn a_hold_that_ends_by_itself_stops_no_server_even_if_the_run_ends_during_it() {
    let run = |hold: &str| {
        let scenario = format!("{GROWING}[[step]]\ndo = 'hold_snapshot'\n{hold}").replace("10_000_000", "1000");
        let scenario = scenario.replace("{ do = \"insert\", table = \"lines\", rows = 3 }, ", "");
        Sandbox::new().with("s.toml", scenario).vacsim(&["run", "s.toml", "--for", "59min", "--format", "json"]).json()
    };
    let stops =
        |result: &Value| result["timeline"].as_array().unwrap().iter().any(|it| it["kind"] == "wraparound_stop");
    let (recurring, endless) = (run("at = '10s'\nevery = '10min'\nfor = '9min'"), run("at = '10s'"));
    assert_eq!([&recurring["holds"][0]["open"], &endless["holds"][0]["open"]], [true; 2]);
    assert_eq!([stops(&recurring), stops(&endless)], [false, true]);
    assert!(of_kind(&recurring, "held_horizon")["remedy"].as_str().unwrap().contains("Shorten those transactions"));
}

#[test]
fn a_partition_that_is_dropped_first_awaits_no_forced_vacuum() {
    let coming = |keep: &str| {
        let partitions = format!("rows = 10_000\npartitions = {{ count = 2, every = '1d'{keep} }}");
        let sandbox = Sandbox::new().with("s.toml", GROWING.replace("rows = 10_000_000", &partitions));
        let result = sandbox.vacsim(&["run", "s.toml", "--format", "json"]).json();
        result["timeline"].as_array().unwrap().iter().any(|it| it["kind"] == "forced_vacuums")
    };
    assert_eq!([coming(""), coming(", keep = 5")], [true, false]);
}

#[test]
fn the_peak_of_the_failsafe_does_not_keep_tune_from_opening_the_throttle() {
    let tuning = vacsim(&["tune", "demo:wraparound", "--format", "json"]).json();
    assert!(tuning["met"] == true && tuning["sql"].as_str().unwrap().contains("cost_delay"), "{}", tuning["binds"]);
}
