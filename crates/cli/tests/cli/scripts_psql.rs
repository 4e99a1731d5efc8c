//! The psql scripts on a real server that was captured. After the undo, its catalogs and files are as before.

use vacsim::Scenario;
use vacsim_advisor::Baseline;
use vacsim_change::{Scripts, Target};
use vacsim_live::cluster::{Binaries, Cluster, ClusterOptions};

use crate::support::{Ran, Sandbox};

const STATE: &str = "\
SELECT c.relname, ARRAY(SELECT unnest(c.reloptions) ORDER BY 1), t.reloptions
FROM pg_class c LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
WHERE c.relnamespace = 'public'::regnamespace AND c.relkind = 'r' ORDER BY 1;
SELECT name, setting, sourcefile FROM pg_file_settings ORDER BY 1, 3;";

const PARTITIONS: &str = r"
CREATE TABLE m (at timestamptz, id bigint, level int) PARTITION BY RANGE (at);
CREATE INDEX ON m (id);
CREATE INDEX ON m (level);
SELECT format('CREATE TABLE m_%s PARTITION OF m FOR VALUES FROM (%L) TO (%L)', n,
  now() + (n - 2.5) * interval '1 day', now() + (n - 1.5) * interval '1 day') FROM generate_series(1, 3) n \gexec
ALTER TABLE m_1 SET (autovacuum_vacuum_scale_factor = 0.3);
ALTER TABLE m_2 SET (autovacuum_enabled = false);";

const TRAFFIC: &str = "\
INSERT INTO m SELECT now(), i, 0 FROM generate_series(1, 20) i;
UPDATE m SET level = level + 1 WHERE level < 2;
SELECT pg_sleep(0.2);";

struct Server {
    cluster: Cluster,
    sandbox: Sandbox,
}

impl Server {
    /// Its database is not in UTF-8, and one setting is in postgresql.conf and one in postgresql.auto.conf.
    fn new(schema: &str) -> Self {
        let options = ClusterOptions::default().setting("autovacuum_naptime", "30min").setting("cluster_name", "east");
        let cluster = Cluster::start(Binaries::find(None, None).unwrap(), &options).unwrap();
        cluster.psql("postgres", "CREATE DATABASE shop ENCODING LATIN1 LOCALE 'C' TEMPLATE template0").unwrap();
        let server = Self { cluster, sandbox: Sandbox::new() };
        let altered = "ALTER SYSTEM SET autovacuum_vacuum_cost_limit = 300; SELECT pg_reload_conf();";
        server.run(&format!("\\encoding UTF8\n{altered}\n{schema}")).done();
        server
    }

    fn run(&self, script: &str) -> Ran {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, script).unwrap();
        let mut psql = self.cluster.command("psql");
        psql.args(["-XAtq", "-vON_ERROR_STOP=1", "-dshop", "-f"]).arg(file.path()).env("PGCLIENTENCODING", "LATIN1");
        psql.output().unwrap().into()
    }

    fn state(&self) -> String {
        self.run(&format!("\\encoding UTF8\n{STATE}")).done()
    }

    /// Captures it while a script runs.
    fn capture(&self, window: &str, traffic: &str) -> Scenario {
        let mut command = self.sandbox.command(&["capture", "-dshop", "--for", window, "-o", "shop.toml"]);
        command.envs(self.cluster.command("psql").get_envs().filter_map(|(name, value)| Some((name, value?))));
        let capture = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        self.run(traffic).done();
        Ran::from(capture.wait_with_output().unwrap()).done();
        Scenario::from_toml(&self.sandbox.read("shop.toml")).unwrap()
    }
}

fn scripts(before: &Scenario, changes: &str, target: Target) -> Scripts {
    Scripts::between(before, &Baseline::new(before.clone()).variant(changes).unwrap(), target)
}

#[test]
fn the_undo_of_tunes_advice_gives_each_partition_back_its_own_options() {
    let server = Server::new(PARTITIONS);
    server.capture("4s", &TRAFFIC.repeat(22));
    let tune = ["tune", "shop.toml", "--for", "12h", "--sql", "apply.sql", "--undo", "undo.sql"];
    let advice = server.sandbox.vacsim(&tune);
    assert!(advice.stdout.contains("autovacuum_enabled on"), "{advice:?}");
    let (before, apply) = (server.state(), server.sandbox.read("apply.sql"));
    let heading: Vec<_> = apply.lines().take(4).collect();
    assert!(
        heading[0].starts_with("-- Changes for east, PostgreSQL 1") && heading[1].contains("its state on 20"),
        "{apply}"
    );
    assert!(heading[3].contains("dead tuples"), "{apply}");
    server.run(&apply).done();
    assert!(!server.state().contains("autovacuum_enabled"), "{apply}");
    server.run(&server.sandbox.read("undo.sql")).done();
    assert_eq!(server.state(), before);
}

#[test]
fn an_undo_restores_every_kind_of_change_and_leaves_later_partitions_alone() {
    let accented = r#"CREATE TABLE "café" (note text) WITH (fillfactor = 90, toast.autovacuum_vacuum_threshold = 7);"#;
    let server = Server::new(&format!("{PARTITIONS}\n{accented}"));
    let scenario = server.capture("2s", &TRAFFIC.repeat(12));
    let changes = "autovacuum_naptime=10s,autovacuum_vacuum_cost_limit=2000,autovacuum_max_workers=5,\
                   m.autovacuum_vacuum_scale_factor=0.01,m.autovacuum_enabled=default,\
                   café.fillfactor=70,café.toast.autovacuum_vacuum_threshold=70";
    let (before, scripts) = (server.state(), scripts(&scenario, changes, Target::Psql));
    for _ in 0..2 {
        server.run(&scripts.sql).done();
    }
    let after = server.state();
    assert_eq!(after.matches("|{autovacuum_vacuum_scale_factor=0.01}|").count(), 3, "{after}");
    assert!(after.contains("café|{fillfactor=70}|{autovacuum_vacuum_threshold=70}"), "{after}");

    server.run("CREATE TABLE z PARTITION OF m DEFAULT WITH (autovacuum_vacuum_scale_factor = 0.4)").done();
    server.run(&scripts.undo).done();
    assert_eq!(server.state().replace("z|{autovacuum_vacuum_scale_factor=0.4}|\n", ""), before, "{}", scripts.undo);

    server.run(&format!("DROP TABLE z;\n{}\nDROP TABLE m_1;\n{}", scripts.sql, scripts.undo)).done();
    assert!(server.state().contains("m_2|{autovacuum_enabled=false}|"));
}

#[test]
fn a_script_changes_nothing_if_its_undo_would_lose_a_value() {
    let server = Server::new("CREATE TABLE t AS SELECT 1 AS id;");
    let scenario = server.capture("10ms", "");
    let scripts = scripts(&scenario, "autovacuum_naptime=10s,t.autovacuum_enabled=on", Target::Psql);
    for (since, found) in [
        ("ALTER TABLE t SET (autovacuum_enabled = no);", "t has autovacuum_enabled = no"),
        (
            "ALTER SYSTEM SET autovacuum_naptime = 7; SELECT pg_reload_conf(), pg_sleep(0.5);",
            "has autovacuum_naptime = 7s",
        ),
    ] {
        server.run(since).done();
        let (before, ran) = (server.state(), server.run(&scripts.sql));
        assert!(ran.status == Some(3) && ran.stderr.contains(found), "{ran:?}");
        assert_eq!(server.state(), before);
    }
}

#[test]
fn lines_for_postgresql_conf_are_not_outranked_by_alter_system() {
    let server = Server::new("CREATE TABLE t AS SELECT 1 AS id;");
    let changes = "autovacuum_naptime=10s,autovacuum_vacuum_cost_limit=2000,autovacuum_vacuum_threshold=9";
    let scripts = scripts(&server.capture("10ms", ""), changes, Target::Conf);
    let path = server.run("SHOW config_file").done().trim().to_owned();
    let deploy = |lines: &str, sql: &str| {
        std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + lines).unwrap();
        server.run(sql).done();
        let names = "'autovacuum_naptime', 'autovacuum_vacuum_cost_limit', 'autovacuum_vacuum_threshold'";
        server
            .run(&format!("SELECT setting FROM pg_file_settings WHERE applied AND name IN ({names}) ORDER BY name"))
            .done()
    };
    assert_eq!(deploy(&scripts.settings, &scripts.sql), "10s\n2000\n9\n");
    assert_eq!(deploy(&scripts.settings_undo, &scripts.undo), "30min\n300\n50\n");
}
