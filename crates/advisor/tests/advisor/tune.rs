//! Advice, held against its goals and against real servers.

use serde_json::Value;
use vacsim::{RunOptions, Scenario, simulate};
use vacsim_advisor::{Baseline, DeadLimit, FindingKind, Goals, Progress, Tuning, tune};

use crate::support::{case, example, quick, read, runner, small, updates};

/// The mean over a case's real runs of a table's mean dead tuples.
fn recorded(case: &str, table: &str) -> f64 {
    let observed: Value = serde_json::from_str(&read(&format!("fixtures/{case}/observed.json"))).unwrap();
    let runs = observed["runs"].as_array().unwrap();
    let tables = runs.iter().flat_map(|run| run["tables"].as_array().unwrap()).filter(|it| it["table"] == table);
    let means: Vec<_> = tables.map(|table| table["dead_tuples_mean"].as_f64().unwrap()).collect();
    means.iter().sum::<f64>() / means.len() as f64
}

fn predicted(scenario: &Scenario, table: &str) -> f64 {
    let report = simulate(scenario, RunOptions::default()).unwrap();
    report.tables.iter().find(|it| it.table == table).unwrap().dead_tuples_mean
}

fn names(tuning: &Tuning) -> Vec<&str> {
    tuning.changes.iter().map(|change| change.name.as_str()).collect()
}

fn statements(script: &str) -> Vec<&str> {
    script.lines().filter(|line| line.starts_with("ALTER")).collect()
}

const TUNED: [(&str, &str); 3] =
    [("cannot-keep-up", "public.t"), ("worker-starvation", "public.big"), ("worker-starvation", "public.jobs")];

#[test]
fn the_gain_that_is_predicted_for_recorded_advice_is_the_real_one() {
    for (name, table) in TUNED {
        let [before, after] = ["system", "tuned"].map(|folder| format!("{folder}/{name}"));
        let real_gain = recorded(&before, table) - recorded(&after, table);
        let (promised_before, promised_after) = (predicted(&case(&before), table), predicted(&case(&after), table));
        let promised_gain = promised_before - promised_after;
        assert!(promised_after <= promised_before / 2.0, "{table}: from {promised_before} to {promised_after}");
        assert!((promised_gain / real_gain - 1.0).abs() <= 0.25, "{table}: promised {promised_gain}, real {real_gain}");
        assert!((promised_after / recorded(&after, table) - 1.0).abs() <= 0.25, "{table}: predicted {promised_after}");
    }
}

#[test]
fn the_same_cases_still_get_advice_that_halves_them() {
    for (name, table) in &TUNED[..2] {
        let tuning = tune(&case(&format!("system/{name}")), Goals::default(), runner()).unwrap();
        assert!(tuning.met && (1..=2).contains(&tuning.changes.len()), "{:?}", tuning.changes);
        assert!(tuning.changes.iter().all(|change| change.reason.starts_with("Without it")));
        assert_eq!(tuning.confirmations.iter().map(|run| run.load).collect::<Vec<_>>(), [1.0, 1.0, 1.5]);
        assert!(predicted(&tuning.scenario.unwrap(), table) <= recorded(&format!("system/{name}"), table) / 2.0);
    }
}

#[test]
fn a_healthy_server_is_left_alone() {
    let tuning = tune(&example("healthy"), Goals::default(), quick()).unwrap();
    assert!(tuning.met && tuning.changes.is_empty() && tuning.sql.is_empty());
}

#[test]
fn a_held_horizon_binds_and_no_setting_is_offered() {
    let tuning = tune(&example("held-horizon"), Goals::default(), quick()).unwrap();
    assert!(!tuning.met && tuning.changes.is_empty() && tuning.no_setting_helps, "{:?}", tuning.changes);
    assert!(tuning.binds.iter().any(|bind| bind.contains("holds the xmin horizon")), "{:?}", tuning.binds);
}

#[test]
fn autovacuum_is_switched_on_and_nothing_more() {
    let mut goals = Goals::default();
    goals.dead = DeadLimit::Tuples(8000.0);
    let scenario = Baseline::new(case("system/uniform-updates")).variant("t.autovacuum_enabled=off").unwrap();
    let tuning = tune(&scenario, goals, quick()).unwrap();
    assert_eq!(statements(&tuning.sql), ["ALTER TABLE \"public\".\"t\" RESET (autovacuum_enabled);"]);
    assert_eq!(statements(&tuning.undo), ["ALTER TABLE \"public\".\"t\" SET (autovacuum_enabled = off);"]);
}

#[test]
fn the_budget_is_kept_even_if_the_goals_are_not() {
    let mut goals = Goals::default();
    goals.io_bytes_s = Some(10e6);
    let tuning = tune(&example("throttle-bound"), goals, quick()).unwrap();
    let io = tuning.goals.iter().find(|goal| goal.name.contains("I/O")).unwrap();
    assert!(!tuning.met && io.met, "{:?}", tuning.goals);
    assert!(tuning.binds.iter().any(|bind| bind.contains("I/O budget")), "{:?}", tuning.binds);
}

#[test]
fn a_server_over_its_budget_is_cut_back_with_a_restart() {
    let mut goals = Goals::default();
    goals.workers = Some(2);
    let scenario = Baseline::new(case("system/uniform-updates")).variant("postgres=17").unwrap();
    let tuning = tune(&scenario, goals, quick()).unwrap();
    assert_eq!((tuning.met, names(&tuning)), (true, vec!["autovacuum_max_workers"]));
    assert!(
        tuning.changes[0].needs_restart && statements(&tuning.undo) == ["ALTER SYSTEM RESET autovacuum_max_workers;"]
    );
}

#[test]
fn a_stopped_search_gives_its_best_so_far_unconfirmed() {
    let watcher = |now: Progress<'_>| {
        now.stage == "Running it as it is" || now.stage.starts_with("Searching,") || now.stage == "Searching"
    };
    let tuning = tune(&case("system/worker-starvation"), Goals::default(), runner().watched_by(&watcher)).unwrap();
    assert!(tuning.interrupted && !tuning.met && tuning.confirmations.is_empty());
    assert!(names(&tuning).contains(&"autovacuum_vacuum_cost_delay"), "{:?}", tuning.changes);
}

#[test]
fn a_captured_queue_gains_what_its_advice_promises() {
    for folder in ["fixtures/guide/graphile-worker/1", "fixtures/guide/graphile-worker/2"] {
        let observed: Value = serde_json::from_str(&read(&format!("{folder}/observed.json"))).unwrap();
        let [untouched, advised] = [0, 1].map(|side| observed["dead_tuples_mean"]["real"][side].as_f64().unwrap());
        let tuned = Baseline::new(Scenario::from_toml(&read(&format!("{folder}/tuned.toml"))).unwrap());
        let [before, after] = ["autovacuum_naptime=3min", "without=nothing"]
            .map(|variant| predicted(&tuned.variant(variant).unwrap(), "graphile_worker._private_jobs"));
        assert!(((before - after) / (untouched - advised) - 1.0).abs() <= 0.25, "{folder}: from {before} to {after}");
    }
}

#[test]
fn a_stall_behind_a_forced_vacuum_is_cured() {
    let tuning = tune(&example("lock-stall"), Goals::default(), quick()).unwrap();
    let stall = tuning.goals.iter().find(|goal| goal.name.contains("blocked")).unwrap();
    assert!(stall.before > 1000.0 && stall.met && tuning.sql.contains("autovacuum_"), "{:?}", tuning.binds);
}

#[test]
fn a_disk_that_nobody_described_gets_the_budget_of_a_slow_one() {
    let budget = |machine: &str| {
        let tuning = tune(&small("", &(updates("k", 1.0) + machine)), Goals::default(), quick()).unwrap();
        tuning.goals.iter().find(|goal| goal.name.contains("I/O")).unwrap().limit
    };
    assert_eq!(["", "[machine]\nstorage = 'nvme'"].map(budget), [62.5e6, 750e6]);
}

#[test]
fn what_only_the_budget_prevents_is_not_called_hopeless() {
    let mut goals = Goals::default();
    goals.io_bytes_s = Some(15e6);
    let tuning = tune(&example("throttle-bound"), goals, quick()).unwrap();
    assert!(!tuning.met && !tuning.no_setting_helps, "{:?}", tuning.binds);
    assert!(!tuning.still_found.contains(&FindingKind::ThrottleBound), "{:?}", tuning.notes);
}

#[test]
fn a_pile_that_the_goal_allows_is_not_found_again() {
    let mut goals = Goals::default();
    goals.dead = DeadLimit::Share(0.5);
    let tuning = tune(&example("late-trigger"), goals, quick()).unwrap();
    assert!(tuning.comparison.variants[1].findings.iter().any(|finding| finding.kind == FindingKind::LateTrigger));
    assert!(tuning.met && !tuning.still_found.contains(&FindingKind::LateTrigger), "{:?}", tuning.notes);
}
