//! The scripts for managed services and operators, against stand-ins that keep state.

use std::process::Command;

use serde_json::{Value, json};
use vacsim::Scenario;
use vacsim_advisor::Baseline;
use vacsim_change::{Scripts, Target};

use crate::support::{Ran, SMALL, Sandbox, fixture};

const CHANGES: &str = "autovacuum_naptime=10s,autovacuum_vacuum_cost_limit=2000,autovacuum_max_workers=6";

fn scripts(origin: &str, changes: &str) -> Scripts {
    let before = Scenario::from_toml(&format!("{SMALL}\n[origin]\n{origin}")).unwrap();
    Scripts::between(&before, &Baseline::new(before.clone()).variant(changes).unwrap(), Target::of(&before))
}

/// A service, and the folder in which its scripts are run.
struct Service {
    sandbox: Sandbox,
    variables: Vec<(&'static str, &'static str)>,
}

impl Service {
    fn new(state: &Value, scripts: &Scripts, variables: &[(&'static str, &'static str)]) -> Self {
        let sandbox = Sandbox::new().with("state.json", state.to_string());
        let sandbox = sandbox.with("apply.sh", &scripts.settings).with("undo.sh", &scripts.settings_undo);
        Self { sandbox, variables: variables.to_vec() }
    }

    fn run(&self, script: &str) -> Ran {
        let mut shell = Command::new("sh");
        shell.arg(script).current_dir(self.sandbox.path("")).envs(self.variables.clone());
        shell.envs(["PARAMETER_GROUP", "INSTANCE", "RESOURCE_GROUP", "SERVER"].map(|name| (name, "shop")));
        shell.env("PATH", format!("{}:{}", fixture("stand-ins"), std::env::var("PATH").unwrap()));
        shell.output().unwrap().into()
    }

    fn state(&self) -> Value {
        serde_json::from_str(&self.sandbox.read("state.json")).unwrap()
    }

    /// The change is made twice, which must not make its own values the ones to go back to.
    #[track_caller]
    fn assert_round_trip(&self) {
        let (before, mut after) = (self.state(), self.state());
        (after["autovacuum_naptime"], after["autovacuum_max_workers"]) = (json!("10"), json!("6"));
        after["autovacuum_vacuum_cost_limit"] = json!("2000");
        assert!(self.run("undo.sh").stderr.contains("is missing"));
        for _ in 0..2 {
            self.run("apply.sh").done();
            assert_eq!(self.state(), after);
        }
        self.run("undo.sh").done();
        assert_eq!(self.state(), before);
    }
}

#[test]
fn a_parameter_group_gets_back_its_formula_and_its_defaults() {
    let formula = json!({"autovacuum_vacuum_cost_limit": "GREATEST({log(DBInstanceClassMemory/21474836480)*600},200)"});
    for (provider, kind) in [("rds", "db"), ("aurora", "db-cluster")] {
        let scripts = scripts(&format!("provider = '{provider}'"), CHANGES);
        for state in [&formula, &json!({})] {
            Service::new(state, &scripts, &[("KIND", kind)]).assert_round_trip();
        }
    }
}

#[test]
fn cloud_sql_keeps_its_other_flags_whatever_they_hold() {
    let odd = json!({"autovacuum_naptime": "45", "log_line_prefix": "%m|%u, ~", "cloudsql.switch": null});
    for state in [odd, json!({})] {
        Service::new(&state, &scripts("provider = 'cloudsql'", CHANGES), &[]).assert_round_trip();
    }
}

#[test]
fn azure_gets_the_whole_change_or_none_of_it() {
    let (state, scripts) = (json!({"autovacuum_naptime": "45"}), scripts("provider = 'azure'", CHANGES));
    Service::new(&state, &scripts, &[]).assert_round_trip();
    let refusing = Service::new(&state, &scripts, &[("REFUSED", "autovacuum_vacuum_cost_limit")]);
    assert_eq!((refusing.run("apply.sh").status, refusing.state()), (Some(1), state));
}

#[test]
fn azure_gets_only_values_that_it_takes() {
    let scripts = scripts("provider = 'azure'", "autovacuum_vacuum_cost_delay=0.5,autovacuum_work_mem=4GB");
    let service = Service::new(&json!({}), &scripts, &[]);
    service.run("apply.sh").done();
    assert_eq!(service.state(), json!({"autovacuum_vacuum_cost_delay": "1", "autovacuum_work_mem": "2097151"}));
    assert!(scripts.deployment.concat().contains("so the script sets 1ms"), "{scripts:#?}");
}

/// As both operators merge a patch: null removes a key.
fn merge(parameters: &mut Value, patch: &str) {
    let pairs = patch.lines().filter(|line| !line.trim().starts_with('#')).filter_map(|line| line.split_once(": "));
    for (name, value) in pairs {
        match serde_json::from_str(value).unwrap() {
            Value::Null => drop(parameters.as_object_mut().unwrap().remove(name.trim())),
            value => parameters[name.trim()] = value,
        }
    }
}

#[test]
fn an_operator_gets_back_the_keys_that_it_had_and_no_others() {
    for (provider, file) in [("patroni", "postgresql.conf"), ("cnpg", "custom.conf")] {
        let files = format!("autovacuum_naptime = '{file}', autovacuum_max_workers = 'postgresql.auto.conf'");
        let scripts = scripts(&format!("provider = '{provider}'\nsetting_files = {{ {files} }}"), CHANGES);
        let before = json!({"autovacuum_naptime": "1min"});
        let mut parameters = before.clone();
        merge(&mut parameters, &scripts.settings);
        assert_eq!(parameters["autovacuum_vacuum_cost_limit"], "2000");
        merge(&mut parameters, &scripts.settings_undo);
        assert_eq!(parameters, before);
        assert!(scripts.sql.contains("ALTER SYSTEM RESET autovacuum_max_workers;"), "{}", scripts.sql);
        assert!(scripts.undo.contains("ALTER SYSTEM SET autovacuum_max_workers = '3';"), "{}", scripts.undo);
    }
}
