//! Advice that a DBA could apply: no false comfort, no broken budget, no luck.

use vacsim::scenario::Index;
use vacsim::{RunOptions, Scenario, simulate};
use vacsim_advisor::{Baseline, DeadLimit, FindingKind, Goals, Tuning, findings, tune};

use crate::support::{hard_case, quick, runner, small, updates};

fn lasting(mut scenario: Scenario, duration: &str) -> Scenario {
    scenario.duration = Some(duration.parse().unwrap());
    scenario
}

fn changes(tuning: &Tuning) -> Vec<String> {
    tuning.changes.iter().map(|change| format!("{}={}", change.name, change.to)).collect()
}

fn at_most_dead(tuples: f64) -> Goals {
    let mut goals = Goals::default();
    goals.dead = DeadLimit::Tuples(tuples);
    goals
}

#[test]
fn a_server_that_will_refuse_writes_meets_no_goals() {
    let tuning = tune(&lasting(hard_case("slot-wraparound"), "7d"), Goals::default(), quick()).unwrap();
    assert!(!tuning.met && tuning.binds.concat().contains("refuses writes"), "{:?}", tuning.binds);
}

#[test]
fn a_stop_that_comes_after_the_run_counts_too() {
    let scenario = small("", "[cluster]\nxid_rate = 1000\n[[step]]\ndo = 'replication_slot'\nage = 700_000_000");
    let tuning = tune(&scenario, Goals::default(), quick()).unwrap();
    assert!(tuning.goals.iter().all(|goal| goal.met), "{:?}", tuning.goals);
    assert!(!tuning.met && tuning.binds.concat().contains("writes are refused"), "{:?}", tuning.binds);
}

#[test]
fn the_ages_of_catalogs_and_of_multixacts_are_goals() {
    for (rate, setting) in
        [("xid_rate", "autovacuum_freeze_max_age"), ("multixact_rate", "autovacuum_multixact_freeze_max_age")]
    {
        let rest = format!("[settings]\n{setting} = 1_500_000_000\n[cluster]\n{rate} = 1300");
        let tuning = tune(&lasting(small("", &rest), "10d"), Goals::default(), quick()).unwrap();
        assert_eq!(changes(&tuning), [format!("{setting}=500000000")], "{:?}", tuning.binds);
        assert!(tuning.met && tuning.changes[0].needs_restart, "{:?}", tuning.binds);
    }
}

#[test]
fn the_io_budget_holds_for_every_vacuum() {
    let mut goals = Goals::default();
    (goals.io_bytes_s, goals.longest_vacuum_s) = (Some(30e6), 120.0);
    let tuned = tune(&lasting(hard_case("orders"), "30d"), goals, quick()).unwrap().scenario.unwrap();
    let report = simulate(&tuned, RunOptions::default().with_seed(9)).unwrap();
    let long = report.vacuums.iter().filter(|vacuum| vacuum.elapsed_s >= 10.0);
    let rates: Vec<_> = long.map(|it| (it.buffer_reads + it.buffer_dirtied) as f64 * 8192.0 / it.elapsed_s).collect();
    assert!(!rates.is_empty() && rates.iter().all(|rate| *rate <= 30e6), "{rates:?}");
}

#[test]
fn a_table_that_only_grows_gets_an_earlier_insert_trigger() {
    let tuning = tune(&hard_case("insert-trigger-tune"), Goals::default(), quick()).unwrap();
    assert!(tuning.met && tuning.sql.contains("SET (autovacuum_vacuum_insert_scale_factor"), "{}", tuning.sql);
}

#[test]
fn a_starved_queue_is_cured_whenever_the_long_vacuums_start() {
    let tuning = tune(&hard_case("starved"), Goals::default(), quick()).unwrap();
    assert!(tuning.sql.contains("autovacuum_max_workers"), "{}", tuning.sql);
    let advice = tuning.changes.iter().map(|change| {
        format!("{}{}={}", change.table.as_ref().map(|it| format!("{it}.")).unwrap_or_default(), change.name, change.to)
    });
    let later = Baseline::new(hard_case("starved-later")).variant(&advice.collect::<Vec<_>>().join(",")).unwrap();
    let found = findings(&later, &simulate(&later, RunOptions::default()).unwrap());
    assert!(found.iter().all(|finding| finding.kind != FindingKind::Starved), "{found:?}");
}

#[test]
fn a_slow_throttle_is_reset_before_its_table_is_vacuumed_more_often() {
    let options = "options = { autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 10 }";
    let tuning = tune(&small(options, &updates("k", 4.0)), at_most_dead(1200.0), runner()).unwrap();
    let reset = ["autovacuum_vacuum_cost_delay=default", "autovacuum_vacuum_cost_limit=default"].map(str::to_owned);
    assert!(tuning.met && changes(&tuning).starts_with(&reset), "{:?}", tuning.changes);
}

#[test]
fn a_late_trigger_of_the_table_is_reset_if_the_servers_will_do() {
    let scenario = small("options = { autovacuum_vacuum_scale_factor = 0.9 }", &updates("k", 8.0));
    let tuning = tune(&scenario, at_most_dead(3000.0), runner()).unwrap();
    assert_eq!(changes(&tuning), ["autovacuum_vacuum_scale_factor=default"]);
    assert!(tuning.undo.contains("SET (autovacuum_vacuum_scale_factor = 0.9)"), "{}", tuning.undo);
}

#[test]
fn a_toast_table_gets_options_of_its_own() {
    let mut scenario = small("", &updates("note", 0.3));
    (scenario.tables[0].rows, scenario.tables[0].columns[3].width) = (2000, Some(12_000));
    let tuning = tune(&scenario, at_most_dead(400.0), runner()).unwrap();
    assert!(tuning.met && tuning.sql.contains("SET (toast.autovacuum_vacuum_scale_factor"), "{}", tuning.sql);
}

#[test]
fn full_pages_that_keep_updates_from_being_hot_get_a_fillfactor() {
    // Five rows fill a page, and one of them is updated once.
    let life = "life = [{ do = 'update', after = '1min', share = 0.2, set = ['n'] }]";
    let traffic = "[[workload]]\nrate = 10\ntransaction = [{ do = 'insert', table = 't' },
        { do = 'select', table = 't', rows = 5, pick = { newest = 1000 } }]\n";
    let mut scenario = small(life, traffic);
    scenario.tables[0].columns[3].width = Some(1500);
    let tuning = tune(&scenario, at_most_dead(100.0), vacsim_advisor::Runner::new(Default::default())).unwrap();
    assert!(tuning.met && tuning.changes.len() == 1, "{:?}", tuning.changes);
    assert!(tuning.sql.contains("fillfactor = 80") && tuning.undo.contains("RESET (fillfactor)"), "{}", tuning.sql);
    assert!(tuning.deployment.concat().contains("acts only on pages"), "{:?}", tuning.deployment);
}

#[test]
fn advice_holds_at_the_heavy_end_of_a_captured_range() {
    let dead = |tuning: &Tuning| tuning.goals[0].after;
    let rest = updates("k", 20.0);
    let [certain, doubted] =
        ["", "doubt = { rate = 0.9 }"].map(|doubt| tune(&small(doubt, &rest), at_most_dead(1150.0), runner()).unwrap());
    let heaviest = doubted.confirmations.iter().find(|run| run.label.contains("heaviest")).unwrap();
    assert!(doubted.met && heaviest.met && dead(&doubted) <= dead(&certain), "{:?}", doubted.confirmations);
}

#[test]
fn on_19_a_vacuum_that_computes_all_the_time_gets_parallel_workers() {
    let rest = "[machine]\nstorage = 'cached'\ncores = 8\n[settings]\nautovacuum_vacuum_cost_delay = 0";
    let mut scenario = Baseline::new(small("start = { dead_tuples = 5000 }", rest)).variant("postgres=19").unwrap();
    let table = &mut scenario.tables[0];
    table.indexes.extend([Index::on(["n"]), Index::on(["n", "k"])]);
    (table.rows, table.start.as_mut().unwrap().dead_tuples) = (200_000_000, 50_000_000);
    let mut goals = Goals::default();
    (goals.dead, goals.longest_vacuum_s) = (DeadLimit::Share(0.9), 60.0);
    let changes = changes(&tune(&scenario, goals, quick()).unwrap());
    assert!(changes.contains(&"autovacuum_max_parallel_workers=3".to_owned()), "{changes:?}");
}
