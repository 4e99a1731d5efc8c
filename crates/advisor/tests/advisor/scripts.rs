//! The forms in which changes are deployed.

use vacsim::Scenario;
use vacsim::scenario::Provider;
use vacsim_advisor::Baseline;
use vacsim_change::{Levers, Scripts, Target, statements};

use crate::support::small;

const CHANGES: &str = "autovacuum_naptime=2min,autovacuum_freeze_max_age=100000000,t.autovacuum_vacuum_cost_delay=5ms";

fn scripts(before: &Scenario, changes: &str, target: Target) -> Scripts {
    Scripts::between(before, &Baseline::new(before.clone()).variant(changes).unwrap(), target)
}

#[test]
fn each_script_starts_with_its_server_and_only_psql_gets_alter_system() {
    let before = small("", "[origin]\nserver = \"east\\nDROP\"\nat_s = 1_800_000_000");
    for target in Target::ALL {
        let Scripts { sql, undo, settings, settings_undo, .. } = scripts(&before, CHANGES, target);
        assert!(sql.contains("SET (autovacuum_vacuum_cost_delay = 5)"), "{sql}");
        assert_eq!([sql.contains("SYSTEM"), settings.is_empty()], [target == Target::Psql; 2]);
        for script in [sql, undo, settings, settings_undo].iter().filter(|script| !script.is_empty()) {
            let start = script.lines().take(3).collect::<String>();
            assert!(start.contains("east?DROP, PostgreSQL 18") && start.contains("2027-01-15 08:00 UTC"), "{script}");
        }
    }
}

#[test]
fn a_remedy_says_where_a_managed_service_takes_it_and_when_it_needs_a_restart() {
    let remedy = |changes: &str| {
        let scenario = Baseline::new(small("", "")).variant(changes).unwrap();
        statements(&scenario, &Levers::new(&scenario).workers(8)).join("\n")
    };
    assert!(remedy("postgres=17").contains("only at a restart.\nALTER SYSTEM SET autovacuum_max_workers = '8';"));
    assert_eq!(
        remedy("provider=aurora:64GB"),
        "-- In the DB cluster parameter group, set autovacuum_max_workers to 8."
    );
}

#[test]
fn rds_gives_vacuum_memory_by_the_size_of_the_instance() {
    let settings = Baseline::new(small("", "")).variant("provider=rds:64GB").unwrap().settings;
    assert_eq!(["maintenance_work_mem", "shared_buffers"].map(|name| settings[name].to_string()), ["1074MB", "16GB"]);
}

#[test]
fn the_target_and_the_cautions_follow_what_capture_saw() {
    let mut scenario = small("", "");
    assert_eq!(Target::of(&scenario), Target::Psql);
    scenario.origin.alter_system = Some(false);
    assert_eq!(Target::of(&scenario), Target::Conf);
    (scenario.origin.provider, scenario.origin.adaptive_autovacuum) = (Some(Provider::Aurora), true);
    scenario.origin.command_line = vec!["autovacuum_naptime".to_owned()];
    scenario.origin.pending_restart = vec!["shared_buffers".to_owned()];
    assert_eq!(Target::of(&scenario), Target::Rds);
    let cautions = scripts(&scenario, CHANGES, Target::Rds).deployment.concat();
    assert!(cautions.contains("command line sets autovacuum_naptime") && cautions.contains("rds.adaptive_autovacuum"));
    assert!(cautions.contains("shared_buffers was already waiting for a restart"), "{cautions}");
}

#[test]
fn an_option_on_a_parent_reaches_its_partitions_and_the_advice_speaks_of_future_ones() {
    let before = small("partition_of = 'events'", "");
    let scripts = scripts(&before, "events.fillfactor=70", Target::Psql);
    assert!(scripts.sql.contains("\"t\" SET (fillfactor = 70)"), "{}", scripts.sql);
    let cautions = scripts.deployment.concat();
    assert!(cautions.contains("A new partition of events") && cautions.contains("acts only on pages"), "{cautions}");
}

#[test]
fn a_providers_defaults_yield_to_the_scenarios_own_settings() {
    let baseline = Baseline::new(small("", "[settings]\nautovacuum_naptime = '30s'"));
    let aurora = baseline.variant("provider=aurora:160GB,machine=rds-gp3-400").unwrap();
    let value = |name: &str| aurora.settings[name].to_string();
    assert_eq!(["autovacuum_naptime", "autovacuum_vacuum_cost_limit"].map(value), ["30s", "1800"]);
    assert_eq!(aurora.machine.profile().unwrap().iops, 12_000.0);
}

#[test]
fn cloud_sql_gives_a_third_of_its_memory_to_shared_buffers() {
    let settings = Baseline::new(small("", "")).variant("provider=cloudsql:100GB").unwrap().settings;
    assert_eq!(settings["shared_buffers"].to_string(), "33GB");
}
