//! The forms in which changes are deployed.

use vacsim::Scenario;
use vacsim::scenario::Provider;
use vacsim_advisor::Baseline;
use vacsim_change::{Scripts, Target};

use crate::support::small;

const CHANGES: &str = "autovacuum_naptime=2min,autovacuum_freeze_max_age=100000000,t.autovacuum_vacuum_cost_delay=5ms";

fn scripts(before: &Scenario, changes: &str, target: Target) -> Scripts {
    Scripts::between(before, &Baseline::new(before.clone()).variant(changes).unwrap(), target)
}

#[test]
fn each_target_gets_the_settings_in_its_own_form_and_the_tables_in_sql() {
    let forms = [
        (Target::Conf, "autovacuum_naptime = '2min'\n", "autovacuum_naptime = '1min'\n"),
        (
            Target::Rds,
            "=autovacuum_naptime,ParameterValue=120,ApplyMethod=immediate",
            "=200000000,ApplyMethod=pending-reboot",
        ),
        (Target::Cloudsql, "flag autovacuum_naptime 120\n", "flag autovacuum_naptime 60\n"),
        (Target::Azure, "parameter autovacuum_naptime 120\n", "parameter autovacuum_naptime 60\n"),
        (Target::Cnpg, "\n      autovacuum_naptime: \"2min\"\n", "\n      autovacuum_naptime: \"1min\"\n"),
        (Target::Patroni, "\n    autovacuum_naptime: \"2min\"\n", "\n    autovacuum_naptime: \"1min\"\n"),
    ];
    for (target, new, old) in forms {
        let scripts = scripts(&small("", ""), CHANGES, target);
        assert!(scripts.settings.contains(new) && scripts.settings_undo.contains(old), "{scripts:#?}");
        assert!(scripts.sql.contains("SET (autovacuum_vacuum_cost_delay = 5)") && !scripts.sql.contains("SYSTEM"));
    }
}

#[test]
fn the_target_and_the_cautions_follow_what_capture_saw() {
    let mut scenario = small("", "");
    assert_eq!(Target::of(&scenario), Target::Psql);
    scenario.origin.alter_system = Some(false);
    assert_eq!(Target::of(&scenario), Target::Conf);
    (scenario.origin.provider, scenario.origin.adaptive_autovacuum) = (Some(Provider::Aurora), true);
    scenario.origin.command_line = vec!["autovacuum_naptime".to_owned()];
    assert_eq!(Target::of(&scenario), Target::Rds);
    let cautions = scripts(&scenario, CHANGES, Target::Rds).deployment.concat();
    assert!(cautions.contains("command line sets autovacuum_naptime") && cautions.contains("rds.adaptive_autovacuum"));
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
