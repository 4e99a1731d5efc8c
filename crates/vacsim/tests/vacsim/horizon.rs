//! Who holds which horizon, and what follows for multixacts and the launcher.

use vacsim::report::{Cause, WarningKind};
use vacsim::scenario::Action;

use crate::support::{delete_half, run, scenario, table, updates};

const QUEUE: &str = "[[table]]
    name = 'q'
    rows = 20_000
    columns = [{ name = 'id', type = 'int8', values = 'serial' }]
    indexes = [{ columns = ['id'], unique = true }]
    [[workload]]
    rate = 300
    transaction = [{ do = 'insert', table = 'q' }, { do = 'delete', table = 'q', pick = 'oldest' }]";

#[test]
fn a_command_with_an_exclusive_lock_holds_the_horizon_for_other_tables() {
    let ddl = "[[step]]\ndo = 'ddl'\ntable = 'other'\nat = '1min'\nfor = '10min'";
    let report = run(
        &scenario(&["duration = '15min'", &table("hot", 2000), &table("other", 10), ddl, &updates("hot", 50)]),
        &[],
    );
    assert!(report.tables[0].dead_tuples_peak.abs_diff(30_000) < 4000, "{}", report.tables[0].dead_tuples_peak);
    assert_eq!((report.holds[0].kind, report.holds[0].longest_s, report.holds[0].open), (Action::Ddl, 600.0, false));
}

#[test]
fn a_long_rewrite_holds_it_for_a_table_in_the_mean_field_model() {
    for command in [
        "do = 'vacuum'\nfull = true",
        "do = 'reindex'",
        "do = 'repack'\nconcurrently = true",
        "do = 'reindex'\nconcurrently = true",
    ] {
        let step = format!("[[step]]\n{command}\ntable = 'big'\nat = '1d'");
        let parts =
            ["duration = '2d'", &table("hot", 100_000), &table("big", 2_000_000_000), &step, &updates("hot", 500)];
        let mut scenario = scenario(&parts);
        scenario.machine.storage = Some("cloud".to_owned());
        let report =
            vacsim::simulate(&scenario, vacsim::RunOptions::default().with_scale(vacsim::Scale::Quick)).unwrap();
        let kept = report.tables[0].dead_tuples_peak as f64 / (500.0 * report.rewrites[0].elapsed_s);
        assert!((0.85..1.15).contains(&kept), "{command}: {kept}");
    }
}

#[test]
fn a_delete_that_takes_time_holds_it_until_its_rows_die() {
    let parts = [
        "duration = '20min'",
        &table("hot", 2000),
        &table("t", 1000),
        &delete_half("t"),
        "at = 60\nfor = 600",
        &updates("hot", 50),
    ];
    let report = run(&scenario(&parts), &[]);
    assert!(report.tables[0].dead_tuples_peak > 27_000);
    let purge = report.vacuums.iter().find(|vacuum| vacuum.table == "public.t").unwrap();
    assert!(purge.start_s > 660.0 && purge.tuples_removed == 500);
}

#[test]
fn an_xid_in_another_database_spares_a_quiet_one() {
    let dead = |more: &str| {
        let hold = "[[step]]\ndo = 'hold_xid'\ndatabase = 'other'";
        let parts = ["duration = 100\ncluster.databases = ['other']", &table("t", 1000), hold, more, &delete_half("t")];
        run(&scenario(&parts), &[]).tables[0].dead_tuples
    };
    let busy = "[[workload]]\nrate = 200_000\ntransaction = [{ do = 'select', table = 'u' }]";
    assert_eq!([dead(""), dead(&(table("u", 10_000_000) + busy))], [0, 500]);
}

#[test]
fn on_13_a_snapshot_in_any_database_stops_pruning() {
    let pages = |version: &str| {
        let hold = "[[step]]\ndo = 'hold_snapshot'\ndatabase = 'other'";
        let hot = "[[workload]]\nrate = 1000\ntransaction = [{ do = 'update', table = 't', set = ['note'] }]";
        let parts = [version, "duration = 10\ncluster.databases = ['other']", &table("t", 20), hold, hot];
        run(&scenario(&parts), &["autovacuum=off"]).tables[0].heap_pages
    };
    assert!(pages("postgres = 13") > 200 && pages("postgres = 14") == 1);
}

#[test]
fn before_16_a_logical_slot_keeps_deleted_index_pages_from_reuse() {
    let slot = "[[step]]\ndo = 'replication_slot'\nlogical = true";
    let pages = |version| run(&scenario(&[version, "duration = '30min'", QUEUE, slot]), &[]).tables[0].index_pages;
    assert!(pages("postgres = 15") > 5 * pages("postgres = 16"));
}

#[test]
fn an_old_holder_sends_every_worker_to_the_first_database() {
    let vacuums = |hold: &str, database: &str| {
        let (top, hold) = ("duration = '30min'\ncluster.xid_rate = 1000", format!("[[step]]\n{hold}"));
        let parts = [top, &table("t", 2000), database, &hold, &updates("t", 20)];
        run(&scenario(&parts), &["autovacuum_freeze_max_age=100000"]).tables[0].autovacuums
    };
    for hold in ["do = 'replication_slot'\nlogical = true", "do = 'hold_snapshot'\ndatabase = 'template1'"] {
        assert!(vacuums(hold, "") >= 25 && vacuums(hold, "database = 'app'") <= 4, "{hold}");
    }
}

#[test]
fn only_a_transaction_that_has_written_holds_multixacts_until_the_stop() {
    let limits = |holder: &str| {
        let top = "postgres = 17\nduration = '7h'\ncluster.multixact_rate = 100_000";
        run(&scenario(&[top, &table("t", 1000), &format!("[[step]]\ndo = '{holder}'")]), &[]).wraparound
    };
    assert!(limits("hold_snapshot").multixact_age_peak < 420_000_000);
    let held = limits("hold_xid");
    assert_eq!(
        [held.multixact_warning_s, held.multixact_stop_s].map(|time_s| time_s.unwrap().round()),
        [21_075.0, 21_445.0]
    );
    assert_eq!((held.multixact_age_peak / 1_000_000, held.multixact_stopped_s.round()), (2144, 3755.0));
}

#[test]
fn members_force_vacuums_before_the_age_does_even_with_autovacuum_off() {
    let top = "postgres = 17\nduration = '2d'\ncluster = { multixact_rate = 1000, multixact_members = 20 }";
    for changes in [&[][..], &["autovacuum=off"]] {
        let report = run(&scenario(&[top, &table("t", 1000)]), changes);
        assert_eq!(report.vacuums[0].cause, Cause::MultixactAge);
        assert!((107_000.0..108_000.0).contains(&report.vacuums[0].start_s));
        assert!(report.wraparound.multixact_members_peak < 2_200_000_000);
    }
}

#[test]
fn a_toast_table_inherits_only_the_parameters_of_autovacuum() {
    let wide = "[[table]]\nname = 'w'\nrows = 2000\ncolumns = [{ name = 'b', type = 'text', width = 4000 }]";
    let toast_pages = |changes: &[&str]| {
        run(&scenario(&[wide, "[[step]]\ndo = 'delete'\ntable = 'w'"]), changes).tables[1].heap_pages
    };
    assert_eq!(toast_pages(&["w.vacuum_truncate=off", "w.vacuum_index_cleanup=off"]), 0);
    assert!(toast_pages(&["w.autovacuum_enabled=off"]) > 1000);
}

#[test]
fn a_table_that_passes_32_tb_says_so() {
    let inserts = "[[workload]]\nrate = 100\ntransaction = [{ do = 'insert', table = 't', rows = 10_000 }]";
    let scenario = scenario(&["duration = '12h'", &table("t", 200_000_000_000), inserts]);
    let report = vacsim::simulate(&scenario, vacsim::RunOptions::default().with_scale(vacsim::Scale::Quick)).unwrap();
    let warning = report.warnings.iter().find(|warning| warning.kind == WarningKind::SizeLimit).unwrap();
    assert!(warning.message.starts_with("public.t has passed 32 TB"), "{}", warning.message);
}
