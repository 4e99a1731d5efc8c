//! A real server to plant problems on.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use vacsim_live::cluster::{Binaries, Cluster, ClusterOptions};

use crate::support::{Ran, Sandbox, wait_until};

/// A server with the database `shop`, and a role that may watch it and read its tables.
pub(crate) struct Server(pub(crate) Cluster);

/// A program that is stopped when it is dropped.
pub(crate) struct Background(Child);

impl Background {
    pub(crate) fn of(mut command: Command) -> Self {
        Self(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Server {
    pub(crate) fn new(options: ClusterOptions) -> Self {
        let binaries = Binaries::find(None, None).unwrap_or_else(|error| panic!("{error}; scripts/test does that"));
        let server = Self(Cluster::start(binaries, &options.setting("fsync", "off")).unwrap());
        server.0.psql("postgres", "CREATE DATABASE shop").unwrap();
        server.sql("CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE ROLE reader LOGIN IN ROLE pg_monitor");
        server.sql("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader");
        server
    }

    pub(crate) fn sql(&self, sql: &str) -> String {
        self.0.psql("shop", sql).unwrap()
    }

    pub(crate) fn wait_for(&self, condition: &str) {
        wait_until(condition, || self.sql(&format!("SELECT {condition}")) == "t");
    }

    pub(crate) fn orders(&self, name: &str, rows: u32) {
        self.sql(&format!(
            "CREATE TABLE {name} (id int8 PRIMARY KEY, customer int4, note text);
             INSERT INTO {name} SELECT n, n % 1000, repeat('x', 80 + n % 40) FROM generate_series(1, {rows}) n"
        ));
        self.wait_for(&format!("pg_stat_get_tuples_inserted('{name}'::regclass) > 0"));
        self.sql(&format!("VACUUM ANALYZE {name}"));
    }

    pub(crate) fn delete(&self, name: &str, condition: &str) {
        self.sql(&format!("DELETE FROM {name} WHERE {condition}"));
        self.wait_for(&format!("pg_stat_get_tuples_deleted('{name}'::regclass) > 0"));
    }

    pub(crate) fn background(&self, statements: &[&str]) -> Background {
        let mut command = self.0.command("psql");
        command.args(["-X", "-d", "shop"]).args(statements.iter().flat_map(|statement| ["-c", statement]));
        Background::of(command)
    }

    pub(crate) fn diagnose(&self, role: &str, flags: &[&str]) -> Ran {
        self.diagnose_at(self.0.port(), "shop", role, flags)
    }

    pub(crate) fn diagnose_at(&self, port: u16, database: &str, role: &str, flags: &[&str]) -> Ran {
        let sandbox = Sandbox::new();
        let mut command =
            sandbox.command(&["diagnose", "--for", "1s", "-p", &port.to_string(), "-d", database, "-U", role]);
        command
            .arg("-h")
            .arg(self.0.directory())
            .args(flags)
            .env_clear()
            .env("HOME", sandbox.path(""))
            .stdin(Stdio::null());
        command.output().unwrap().into()
    }

    pub(crate) fn json(&self, role: &str) -> Value {
        self.diagnose(role, &["--format", "json"]).json()
    }

    /// Gives a script to psql, which goes on after an error as it does in a terminal.
    pub(crate) fn script(&self, role: Option<&str>, script: &str) -> Ran {
        let mut command = self.0.command("psql");
        command.args(["-X", "-d", "shop"]).args(role.iter().flat_map(|role| ["-U", role]));
        let mut psql = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        psql.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
        psql.wait_with_output().unwrap().into()
    }

    /// Runs all the SQL of a diagnosis as a superuser. None may fail.
    #[track_caller]
    pub(crate) fn paste(&self, result: &Value) {
        let parts = ["findings", "runbook"].into_iter().flat_map(|key| result[key].as_array().unwrap());
        let statements: Vec<_> =
            parts.flat_map(|part| part["sql"].as_array().unwrap()).map(|it| it.as_str().unwrap()).collect();
        let ran = self.script(None, &statements.join("\n"));
        assert!(!ran.stderr.contains("ERROR"), "{}\n{statements:#?}", ran.stderr);
    }

    /// A connection that stays open, and is known by its `application_name`.
    pub(crate) fn session(&self, name: &str, database: &str, sql: &str) -> Session {
        let mut command = self.0.command("psql");
        command.args(["-X", "-d", database]).env("PGAPPNAME", name);
        let psql = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut session = Session(Background(psql));
        session.send(sql);
        self.wait_for(&format!("count(*) = 1 FROM pg_stat_activity WHERE application_name = '{name}' AND query <> ''"));
        session
    }

    /// A session that is idle with a snapshot.
    pub(crate) fn snapshot(&self, name: &str, database: &str) -> Session {
        let session = self.session(name, database, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        self.wait_until_session(name, "query LIKE 'SELECT 1%' AND state = 'idle in transaction'");
        session
    }

    pub(crate) fn wait_until_session(&self, name: &str, condition: &str) {
        self.wait_for(&format!("count(*) = 1 FROM pg_stat_activity WHERE application_name = '{name}' AND {condition}"));
    }

    /// The process of a session; empty once that has ended.
    pub(crate) fn pid(&self, name: &str) -> String {
        self.sql(&format!("SELECT pid FROM pg_stat_activity WHERE application_name = '{name}'"))
    }

    /// PgBouncer beside the server, which calls its database `alias`.
    pub(crate) fn pooler(&self, port: u16) -> Background {
        use std::os::unix::fs::MetadataExt;
        use std::os::unix::process::CommandExt;
        let (folder, settings) = (self.0.directory(), self.0.directory().join("pgbouncer.ini"));
        let text = format!(
            "[databases]\nalias = host={0} port={1} dbname=shop user=reader\n[pgbouncer]\nlisten_port = {port}\n\
             unix_socket_dir = {0}\nauth_type = any\npool_mode = transaction\n",
            folder.display(),
            self.0.port()
        );
        std::fs::write(&settings, text).unwrap();
        // Like the server, it does not run as root.
        let owner = folder.metadata().unwrap();
        let mut command = Command::new("pgbouncer");
        command.arg(settings).uid(owner.uid()).gid(owner.gid()).stderr(Stdio::null());
        let pooler = Background(command.spawn().expect("pgbouncer is installed; scripts/test does that"));
        wait_until("the pooler listens", || folder.join(format!(".s.PGSQL.{port}")).exists());
        pooler
    }
}

/// An open psql.
pub(crate) struct Session(Background);

impl Session {
    /// Does not wait for the result.
    pub(crate) fn send(&mut self, sql: &str) {
        writeln!(self.0.0.stdin.as_mut().unwrap(), "{sql};").unwrap();
    }
}

/// A statement that is printed as a comment, as the reader runs it who has checked its condition.
pub(crate) fn uncommented(sql: &str) -> String {
    sql.lines().skip(1).map(|line| line.strip_prefix("-- ").unwrap()).collect::<Vec<_>>().join("\n")
}
