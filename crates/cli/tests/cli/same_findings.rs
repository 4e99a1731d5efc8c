//! `diagnose` is given what a simulated server shows, and finds what `run` finds.

use std::collections::BTreeSet;
use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::Sandbox;

/// The simulated log's clock starts then.
const START_S: f64 = 1_704_067_200.0;

#[derive(Clone, Copy, Debug)]
enum Trouble {
    None,
    SwitchedOff,
    Held,
    LateTrigger,
    Throttled,
    LittleMemory,
}

/// The flags and the scenario. Its traffic makes a third of the rows dead in an hour.
fn planted(trouble: Trouble, rows: u64, postgres: u8) -> (Vec<String>, String) {
    let (settings, step): (&[&str], _) = match trouble {
        Trouble::None => (&[], ""),
        Trouble::SwitchedOff => (&["t.autovacuum_enabled=off"], ""),
        Trouble::Held => (&[], "[[step]]\ndo = 'hold_snapshot'\nat = '20min'\nfor = '9h'"),
        Trouble::LateTrigger => {
            (&["autovacuum_vacuum_scale_factor=0.8", "autovacuum_vacuum_insert_scale_factor=5"], "")
        }
        Trouble::Throttled => (
            &[
                "autovacuum_vacuum_cost_delay=100ms",
                "autovacuum_vacuum_cost_limit=4",
                "autovacuum_vacuum_scale_factor=0.05",
            ],
            "",
        ),
        Trouble::LittleMemory => (&["autovacuum_work_mem=1MB"], ""),
    };
    let (rows, postgres) =
        if matches!(trouble, Trouble::LittleMemory) { (rows + 1_200_000, postgres.min(16)) } else { (rows, postgres) };
    // Dead rows that lie together are soon vacuumed under any throttle.
    let pick = if matches!(trouble, Trouble::Throttled) { "live" } else { "oldest" };
    let flags = settings.iter().flat_map(|setting| ["--set", setting]).map(str::to_owned);
    let scenario = format!(
        "format = 1\nduration = '4h'\n[[table]]\nname = 't'\nrows = {rows}\n\
         columns = [{{ name = 'id', type = 'int8', values = 'serial' }}, {{ name = 'note', type = 'text', width = 90 }}]\n\
         indexes = [{{ columns = ['id'], unique = true }}]\n\
         [[workload]]\nrate = {}\ntransaction = [{{ do = 'insert', table = 't' }}, {{ do = 'delete', table = 't', pick = '{pick}' }}]\n{step}",
        rows as f64 / 3.0 / 3600.0
    );
    (flags.chain(["--postgres".to_owned(), postgres.to_string()]).collect(), scenario)
}

/// What monitoring and `pg_stat_activity` would show of a run.
fn statistics(report: &Value) -> String {
    let (table, end_s) = (&report["tables"][0], report["duration_s"].as_f64().unwrap());
    let mut text = "time,relname,n_live_tup,n_dead_tup,n_tup_del,autovacuum_count\n".to_owned();
    let ends_s = report["vacuums"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["start_s"].as_f64().unwrap() + it["elapsed_s"].as_f64().unwrap());
    for (at, time_s) in report["series"]["time_s"].as_array().unwrap().iter().map(|it| it.as_f64().unwrap()).enumerate()
    {
        let (live, dead) = (&table["series"]["live_tuples"][at], &table["series"]["dead_tuples"][at]);
        let deleted = (table["deletes"].as_f64().unwrap() * time_s / end_s).round();
        let vacuums = ends_s.clone().filter(|end_s| *end_s <= time_s).count();
        writeln!(text, "{},t,{live},{dead},{deleted},{vacuums}", (START_S + time_s).round()).unwrap();
    }
    for hold in report["holds"].as_array().unwrap() {
        let since_s = START_S + hold["first_s"].as_f64().unwrap();
        writeln!(text, "\npid,state,xmin_age,xact_start\n7,idle in transaction,{},{since_s}", hold["xid_age_peak"])
            .unwrap();
    }
    text
}

/// Each finding's kind and its changes. A run has no need of rules about settings, and a real server has no steps.
fn advice(result: &Value) -> BTreeSet<(&str, Vec<&str>)> {
    let findings = result["findings"].as_array().unwrap().iter().filter(|finding| finding["kind"] != "risky_setting");
    findings
        .map(|finding| {
            let changes = finding["compare"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap());
            (
                finding["kind"].as_str().unwrap(),
                changes.filter(|it| it.contains('=') && !it.starts_with("without=")).collect(),
            )
        })
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3, rng_seed: RngSeed::Fixed(1), max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_simulated_state_gets_the_kinds_and_changes_of_its_run(rows in 150_000u64..500_000, postgres in 14u8..=18) {
        use Trouble::*;
        for trouble in [None, SwitchedOff, Held, LateTrigger, Throttled, LittleMemory] {
            let (flags, scenario) = planted(trouble, rows, postgres);
            let flags: Vec<_> = flags.iter().map(String::as_str).collect();
            let sandbox = Sandbox::new().with("s.toml", scenario);
            let run = |format| sandbox.vacsim(&[&["run", "s.toml", "--scale", "quick", "--format", format], &flags[..]].concat());
            let (report, log) = (run("json").json(), run("log").done());
            let files = if log.is_empty() { &["history.csv"][..] } else { &["history.csv", "server.log"] };
            let sandbox = Sandbox::new().with("history.csv", statistics(&report)).with("server.log", log);
            let diagnosis = sandbox.vacsim(&[&["diagnose", "--format", "json"], files, &flags].concat()).json();
            prop_assert_eq!(advice(&report).is_empty(), matches!(trouble, None), "{:?}: {:#}", trouble, report["findings"]);
            prop_assert_eq!(advice(&diagnosis), advice(&report), "{:?}", trouble);
        }
    }
}
