//! `vacsim compare`, `sweep` and `tune`.

use crate::support::{SMALL, Sandbox, fixture};

const HOSTILE: &str = "a\"<script>; DROP";

/// Tables, each a name and more keys, that are all vacuumed too late for `--max-dead 500`.
fn late(tables: &[(&str, &str)]) -> String {
    let table = |(name, keys): &(&str, &str)| {
        format!(
            "[[table]]\nname = {name:?}\nrows = 10_000\n{keys}\noptions = {{ autovacuum_vacuum_scale_factor = 0.5 }}\n\
             columns = [{{ name = 'id', type = 'int8', values = 'serial' }}, {{ name = 'n', type = 'int4', values = 'random' }}]\n\
             indexes = [{{ columns = ['id'], unique = true }}, {{ columns = ['n'] }}]\n\
             [[workload]]\nrate = 2\ntransaction = [{{ do = 'update', table = {name:?}, set = ['n'] }}]\n"
        )
    };
    format!("format = 1\nduration = '1h'\n{}", tables.iter().map(table).collect::<String>())
}

fn sandbox() -> Sandbox {
    Sandbox::new().with("small.toml", SMALL).with("late.toml", late(&[(HOSTILE, ""), ("=1+1", "")]))
}

#[test]
fn compare_takes_variants_and_other_files() {
    let sandbox = sandbox().with("other.toml", SMALL.replace("10_000", "20_000"));
    let args = ["compare", "small.toml", "other.toml", "--with", "trigger=modified_pages", "--with", "autovacuum=off"];
    let text = sandbox.vacsim(&args).done();
    assert!(text.contains("#1 file=other.toml") && text.contains("#2 trigger=modified_pages (hypothetical)"), "{text}");
    let json = sandbox.vacsim(&[&args[..], &["--format", "json"]].concat()).json();
    let vacuums = json["differences"].as_array().unwrap().iter().find(|it| it["metric"] == "autovacuums").unwrap();
    assert_eq!([0, 3].map(|at| vacuums["values"][at]["mean"].as_f64().unwrap()), [1.0, 0.0]);
}

#[test]
fn a_sweep_prints_the_same_on_any_number_of_threads() {
    let sandbox = sandbox();
    let sweep = |jobs| {
        let args = ["sweep", "small.toml", "--vary", "postgres=16..18", "--seeds", "2", "--format", "csv", "-j", jobs];
        sandbox.vacsim(&args).done()
    };
    let csv = sweep("1");
    assert_eq!(csv, sweep("4"));
    assert!(csv.starts_with("point,postgres,hypothetical,finding,dead_tuples_mean,dead_tuples_mean_min,"), "{csv}");
    assert_eq!(csv.lines().count(), 4);
}

#[test]
fn the_tuned_scenario_needs_no_more_tuning() {
    let sandbox = sandbox();
    let text = sandbox.vacsim(&["tune", "late.toml", "--max-dead", "500", "-o", "tuned.toml"]).done();
    assert!(text.starts_with("Every goal is met with 2 changes"), "{text}");
    let again = sandbox.vacsim(&["tune", "tuned.toml", "--max-dead", "500", "--format", "json"]).json();
    assert_eq!(again["changes"], serde_json::json!([]));
}

#[test]
fn a_managed_service_gets_its_own_commands_and_the_sql_has_only_the_tables() {
    let sandbox =
        Sandbox::new().with("late.toml", late(&[(HOSTILE, "")]) + "[settings]\nautovacuum_naptime = '30min'\n");
    for (flags, command) in [
        (["--target", "rds"], "aws rds modify-db-parameter-group"),
        (["--set", "provider=aurora:64GB"], "aws rds modify-db-cluster-parameter-group"),
    ] {
        let files = ["--max-dead", "500", "--settings", "apply.sh", "--sql", "apply.sql"];
        let text = sandbox.vacsim(&[&["tune", "late.toml"], &flags[..], &files].concat()).done();
        assert!(!text.contains("ALTER SYSTEM") && sandbox.read("apply.sql").contains("ALTER TABLE"), "{text}");
        assert!(sandbox.read("apply.sh").contains(command), "{text}");
    }
}

#[test]
fn another_version_keeps_a_captured_servers_checksums_and_lists_the_defaults_that_it_moves() {
    let sandbox = sandbox().with("captured.toml", format!("{SMALL}\n[origin]\nat_s = 1_800_000_000"));
    let upgraded = sandbox.vacsim(&["validate", "captured.toml", "--postgres", "18", "--format", "json"]);
    assert!(upgraded.stderr.contains("maintenance_io_concurrency from 10 to 16"), "{upgraded:?}");
    assert_eq!(upgraded.json()["settings"]["data_checksums"], false);
    let compare = |file| sandbox.vacsim(&["compare", file, "--with", "postgres=18", "--format", "json"]).done();
    assert!(!compare("captured.toml").contains("data_checksums"));
    assert!(compare("small.toml").contains("data_checksums from off to on"));
}

#[test]
fn goals_that_cannot_be_met_exit_with_1() {
    let ran = sandbox().vacsim(&["tune", "small.toml", "--max-vacuum", "1ms"]);
    assert_eq!(ran.status, Some(1), "{ran:?}");
    assert!(ran.stdout.contains("Missed: a vacuum of orders takes"), "{}", ran.stdout);
}

#[test]
fn names_stay_text_in_pages_charts_and_spreadsheets() {
    let sandbox = sandbox().with("hostile.toml", late(&[(HOSTILE, "")]));
    let (variant, axis) = (format!("{HOSTILE}.autovacuum_enabled=off"), format!("{HOSTILE}.fillfactor=50,100"));
    for args in [["compare", "--with", &variant], ["sweep", "--vary", &axis], ["tune", "--max-dead", "500"]] {
        sandbox.vacsim(&[&args[..], &["hostile.toml", "--html", "page.html", "--svg", args[0]]].concat()).done();
        let charts = std::fs::read_dir(sandbox.path(args[0])).unwrap();
        let charts: String = charts.map(|chart| std::fs::read_to_string(chart.unwrap().path()).unwrap()).collect();
        for markup in [sandbox.read("page.html"), charts] {
            assert!(markup.contains("&lt;script&gt;") && !markup.contains("<script"), "{args:?}");
        }
    }
    for args in [["compare", "--with", "=1+1.autovacuum_enabled=off"], ["sweep", "--vary", "=1+1.fillfactor=50"]] {
        let csv = sandbox.vacsim(&[&args[..], &["late.toml", "--format", "csv"]].concat()).done();
        assert!(csv.contains("'=1+1") && !csv.split([',', '\n']).any(|cell| cell.starts_with('=')), "{csv}");
    }
}

#[cfg(unix)]
#[test]
fn a_real_server_runs_the_scripts_whatever_its_tables_are_called() {
    use vacsim_live::cluster::{Binaries, Cluster, ClusterOptions};
    const DATABASE: &str = "o'd d=`b`\\";
    let parted = format!("database = {DATABASE:?}\npartitions = {{ count = 1, every = '1d' }}");
    let tables = late(&[(HOSTILE, ""), ("it's\\ :x", &parted)]) + "[settings]\nautovacuum_naptime = '30min'\n";
    let sandbox = Sandbox::new().with("late.toml", tables);
    sandbox.vacsim(&["tune", "late.toml", "--max-dead", "500", "--sql", "apply.sql", "--undo", "undo.sql"]).done();

    let cluster = Cluster::start(Binaries::find(None, None).unwrap(), &ClusterOptions::default()).unwrap();
    let psql = |database: &str, args: &[&str]| {
        let mut command = cluster.command("psql");
        command.args(["-XAtq"]).args(args).env("PGDATABASE", database);
        crate::support::Ran::from(command.current_dir(sandbox.path("")).output().unwrap()).done()
    };
    psql(
        "postgres",
        &["-c", &format!("CREATE DATABASE \"{DATABASE}\""), "-c", r#"CREATE TABLE "a""<script>; DROP" ()"#],
    );
    let parent = r#""it's\ :x""#;
    psql(DATABASE, &["-c", &format!("CREATE TABLE {parent} (id int) PARTITION BY RANGE (id)")]);
    psql(DATABASE, &["-c", &format!("CREATE TABLE leaf PARTITION OF {parent} DEFAULT")]);
    let state = || {
        let options = "SELECT reloptions FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'";
        let naptime = psql("postgres", &["-c", "SELECT setting FROM pg_file_settings WHERE name LIKE '%naptime'"]);
        [psql("postgres", &["-c", options]), psql(DATABASE, &["-c", options]), naptime]
    };
    let before = ["{autovacuum_vacuum_scale_factor=0.5}\n", "{autovacuum_vacuum_scale_factor=0.5}\n", "30min\n"];
    // A role that owns the tables but is refused the settings changes nothing, and is told so.
    psql("postgres", &["-c", "CREATE ROLE app LOGIN", "-c", r#"ALTER TABLE "a""<script>; DROP" OWNER TO app"#]);
    let untouched = state();
    let mut refused = cluster.command("psql");
    let refused =
        refused.args(["-X", "-Uapp", "-dpostgres", "-fapply.sql"]).current_dir(sandbox.path("")).output().unwrap();
    assert_eq!((refused.status.code(), state()), (Some(3), untouched));
    assert!(sandbox.read("apply.sql").contains("SET lock_timeout"));
    psql("postgres", &["-f", "apply.sql"]);
    assert!(state().iter().zip(before).all(|(now, before)| now != before && now.len() > 1), "{:?}", state());
    psql("postgres", &["-f", "undo.sql"]);
    assert_eq!(state(), before);
}

#[test]
fn bad_input_is_refused_with_its_fix_before_any_work() {
    let sandbox = sandbox();
    let refusals: [(&[&str], &str); 15] = [
        (&["compare"], "--with"),
        (&["compare", "--with", "autovacuum_naptme=1"], "did you mean \"autovacuum_naptime\""),
        (&["compare", "--with", "load=0"], "above 0"),
        (&["compare", "--with", "load=1,2"], "NAME=VALUE"),
        (&["compare", "--with", "without=step9"], "no step 9"),
        (&["compare", "--with", "file=gone.toml"], "cannot read gone.toml"),
        (&["compare", "--with", "load=2", "--seeds", "99999999999"], "too many"),
        (&["sweep", "--vary", "postgres=17..20"], "postgres=20"),
        (&["sweep", "--vary", "load=1", "--vary", "LOAD=2"], "varied twice"),
        (&["sweep", "--vary", "load=1..999", "--vary", "autovacuum_naptime=1..999"], "too many"),
        (&["sweep", "--vary", "load=1", "--shard", "0/2"], "from 1 to N"),
        (&["sweep", "--vary", "load=1", "--table", "order"], "did you mean \"orders\""),
        (&["tune", "--max-dead", "0.05"], "such as 5%"),
        (&["tune", "-o", "small.toml"], "is an input"),
        (&["tune", "--sql", "a.sql", "--undo", "a.sql"], "two outputs"),
    ];
    for (args, fix) in refusals {
        let message = sandbox.vacsim(&[args, &["small.toml"]].concat()).refused();
        assert!(message.contains(fix), "{args:?}: {message}");
    }
    assert_eq!(sandbox.read("small.toml"), SMALL);
}

#[test]
fn a_tenth_less_load_on_growing_rows_is_no_notable_saving_on_any_number_of_threads() {
    let (sandbox, file) = (sandbox(), fixture("scale/growing-rows.toml"));
    let compare =
        |jobs| sandbox.vacsim(&["compare", &file, "--with", "load=0.9", "--format", "json", "-j", jobs]).done();
    let text = compare("1");
    assert_eq!(text, compare("2"));
    let json: serde_json::Value = serde_json::from_str(&text).unwrap();
    let of_vacuum = |it: &&serde_json::Value| it["metric"] == "autovacuums" || it["metric"] == "vacuum_seconds";
    let differences: Vec<_> = json["differences"].as_array().unwrap().iter().filter(of_vacuum).collect();
    assert!(!differences.is_empty() && differences.iter().all(|it| it["notable"] == false), "{differences:?}");
}

#[test]
fn indexes_that_fill_up_are_no_reason_to_raise_the_cost_limit() {
    let tuned = sandbox().vacsim(&["tune", &fixture("scale/upsert-fill.toml"), "--format", "json"]);
    let json: serde_json::Value = serde_json::from_str(&tuned.stdout).expect(&tuned.stderr);
    assert!(!json["sql"].as_str().unwrap().contains("autovacuum_vacuum_cost_limit"), "{}", json["sql"]);
}
