//! `vacsim capture` and the export script, on a real server.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use vacsim::Scenario;
use vacsim::scenario::{Action, Filter, IndexMethod, Operation, Pick, Statement, Table};
use vacsim_infer::Inference;
use vacsim_live::capture::{self, Options, Watcher};
use vacsim_live::cluster::{Binaries, Cluster, ClusterOptions};
use vacsim_live::connect::{Arguments, Environment, Target};

use crate::support::{Ran, Sandbox, fixture, signal, wait_until};

/// A server with the database `shop`, and a folder to capture it into.
struct Shop {
    cluster: Cluster,
    sandbox: Sandbox,
}

/// A client program that is stopped when it is dropped.
struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Shop {
    fn new(options: ClusterOptions) -> Self {
        let binaries = Binaries::find(None, None).unwrap_or_else(|error| panic!("{error}; scripts/test does that"));
        let options = options.setting("shared_preload_libraries", "pg_stat_statements").setting("autovacuum", "off");
        let cluster = Cluster::start(binaries, &options.setting("password_encryption", "scram-sha-256")).unwrap();
        cluster.psql("postgres", "CREATE DATABASE shop").unwrap();
        let shop = Self { cluster, sandbox: Sandbox::new() };
        shop.sql(&fs::read_to_string(fixture("capture/shop.sql")).unwrap());
        wait_until("the load is counted", || shop.is("pg_stat_get_tuples_inserted('orders'::regclass) > 0"));
        shop.sql("VACUUM ANALYZE");
        shop
    }

    fn sql(&self, sql: &str) -> String {
        self.cluster.psql("shop", sql).unwrap()
    }

    fn is(&self, condition: &str) -> bool {
        self.sql(&format!("SELECT {condition}")) == "t"
    }

    fn background(&self, program: &str, args: &[&str]) -> Background {
        let mut command = self.cluster.command(program);
        command.args(args).env("PGDATABASE", "shop").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Background(command.spawn().unwrap())
    }

    fn traffic(&self) -> Background {
        let traffic = self.background("pgbench", &["-n", "-R100", "-T600", "-f", &fixture("capture/traffic.sql")]);
        wait_until("the traffic is counted", || self.is("pg_stat_get_tuples_updated('orders'::regclass) > 0"));
        traffic
    }

    /// The command with no connection parameter, and none from the tester's own environment.
    fn bare_command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command(&[&["capture", "-o", "shop.toml", "--force"], args].concat());
        command.env_clear().env("HOME", self.sandbox.path("")).stdin(Stdio::null());
        command
    }

    fn command(&self, role: &str, args: &[&str]) -> Command {
        let mut command = self.bare_command(args);
        command.arg("-h").arg(self.cluster.directory()).args(["-p", &self.cluster.port().to_string(), "-U", role]);
        command.env("PGDATABASE", "shop");
        command
    }

    fn capture(&self, role: &str, args: &[&str]) -> Scenario {
        Ran::from(self.command(role, args).output().unwrap()).done();
        self.scenario()
    }

    /// Starts a long capture, and returns when it has taken two samples.
    fn sampling(&self) -> Child {
        let mut command = self.command("monitor", &["--for", "1min"]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        self.await_samples(2);
        child
    }

    fn await_samples(&self, more: u32) {
        let samples = "(SELECT coalesce(sum(calls), 0) FROM pg_stat_statements \
                       WHERE userid = 'monitor'::regrole AND query LIKE '%pg_blocking_pids%')";
        let before = self.sql(&format!("SELECT {samples}"));
        wait_until("samples are taken", || self.is(&format!("{samples} >= {before} + {more}")));
    }

    fn scenario(&self) -> Scenario {
        let text = self.sandbox.read("shop.toml");
        assert!(!text.contains("secret"), "{text}");
        Scenario::from_toml(&text).unwrap()
    }
}

fn table<'a>(scenario: &'a Scenario, name: &str) -> &'a Table {
    &scenario.tables[scenario.table_position(name).unwrap_or_else(|| panic!("no table {name}"))]
}

fn statements<'a>(scenario: &'a Scenario, table: &str) -> Vec<&'a Statement> {
    let all = scenario.workloads.iter().flat_map(|workload| &workload.transaction);
    all.filter(|statement| statement.table == table).collect()
}

#[track_caller]
fn assert_says(scenario: &Scenario, words: &str) {
    assert!(scenario.inferred.iter().any(|sentence| sentence.contains(words)), "{:#?}", scenario.inferred);
}

/// What any login can learn of the shop under its traffic.
fn assert_is_the_shop(scenario: &Scenario) {
    assert_eq!(scenario.settings["autovacuum"], false.into());
    let orders = table(scenario, "orders");
    assert_eq!((orders.database(), orders.rows, orders.columns[0].name.as_str()), ("shop", 20_000, "id"));
    assert_eq!(orders.options["fillfactor"], 80.into());
    assert_eq!(orders.options["toast.autovacuum_enabled"], false.into());
    let [primary, partial, expression, gin, brin] = &orders.indexes[..] else { panic!("{:?}", orders.indexes) };
    assert!(primary.unique && expression.key_bytes.is_some() && expression.columns == ["note"]);
    assert_eq!(partial.predicate.as_ref().map(|it| (it.column.as_str(), it.share)), Some(("status", 0.1)));
    assert_eq!([gin.method, brin.method], [IndexMethod::Gin, IndexMethod::Brin]);

    let toasted = table(scenario, "documents").columns.last().unwrap();
    assert_eq!(toasted.width.unwrap().div_ceil(1996), 3, "chunks for each row");
    assert!(statements(scenario, "documents").iter().any(|update| update.set.contains(&toasted.name)));
    assert_eq!(statements(scenario, "events_2")[0].operation, Operation::Insert);
    assert!(statements(scenario, "events_1").is_empty() && scenario.table_position("events").is_none());
    assert_eq!(table(scenario, "Sales.User.\"Accounts'").columns.len(), 3);
}

#[test]
fn each_grant_replaces_a_guess() {
    let shop = Shop::new(ClusterOptions::default());
    let _traffic = shop.traffic();

    let plain = shop.capture("nobody_special", &["--for", "3s"]);
    assert_is_the_shop(&plain);
    assert_says(&plain, "GRANT pg_monitor TO \"nobody_special\"");
    assert_says(&plain, "pg_stats has widths");

    let monitored = shop.capture("monitor", &["--for", "3s"]);
    assert_is_the_shop(&monitored);
    let update = statements(&monitored, "orders")[0];
    assert_eq!(update.set, ["amount"]);
    assert!(matches!(update.pick, Pick::Newest(500..=4000)), "{update:?}");

    let sampled = shop.capture("postgres", &["--for", "3s", "--sample-pages", "1000"]);
    assert_is_the_shop(&sampled);
    assert_eq!(table(&sampled, "orders").columns[1].width, Some(60));
    let has_sample = |scenario: &Scenario| !scenario.inferred.iter().any(|it| it.contains("a sample of pages would"));
    assert!(has_sample(&shop.capture("postgres", &["--for", "2s"])));
    assert!(!has_sample(&shop.capture("postgres", &["--for", "2s", "--sample-pages", "0"])));
    assert!(!sampled.inferred.iter().any(|sentence| sentence.contains("Could not")), "{:?}", sampled.inferred);
}

#[test]
fn the_export_script_gives_the_same() {
    let shop = Shop::new(ClusterOptions::default());
    let _traffic = shop.traffic();
    shop.sandbox.vacsim(&["import", "--script", "-o", "export.sql"]).done();
    let mut psql = shop.cluster.command("psql");
    psql.args(["-X", "-U", "monitor", "-d", "shop", "-v", "seconds=5", "-f"]).arg(shop.sandbox.path("export.sql"));
    let export = Ran::from(psql.output().unwrap());
    assert!(export.stderr.is_empty() && !export.stdout.contains("secret"), "{export:?}");
    fs::write(shop.sandbox.path("shop.jsonl"), export.stdout).unwrap();

    shop.sandbox.vacsim(&["import", "shop.jsonl", "-o", "shop.toml", "--force"]).done();
    assert_is_the_shop(&shop.scenario());
    assert_eq!(statements(&shop.scenario(), "orders")[0].set, ["amount"]);
}

#[test]
fn it_takes_no_xid_passes_a_lock_and_names_the_holder() {
    let shop = Shop::new(ClusterOptions::default());
    let mut holder = shop.background("psql", &["-X"]);
    std::io::Write::write_all(holder.0.stdin.as_mut().unwrap(), b"BEGIN; LOCK orders; SELECT txid_current();\n")
        .unwrap();
    wait_until("the lock is held", || shop.is("count(backend_xid) = 1 FROM pg_stat_activity"));
    let next_xid = || shop.sql("SELECT txid_current()").parse::<u64>().unwrap();
    let before = next_xid();

    // The way in is a database without tables.
    let scenario = shop.capture("monitor", &["-d", "postgres", "--for", "2s"]);
    assert_eq!(next_xid(), before + 1);
    assert_says(&scenario, "behind a lock");
    assert_eq!(table(&scenario, "orders").rows, 20_000);
    assert_eq!((scenario.steps[0].action, scenario.steps[0].database.as_deref()), (Action::HoldXid, Some("shop")));
}

#[test]
fn a_reset_is_noticed_and_ctrl_c_keeps_the_samples() {
    let shop = Shop::new(ClusterOptions::default());
    let _traffic = shop.traffic();
    let child = shop.sampling();
    let is_idle = "state = 'idle' AND backend_xmin IS NULL FROM pg_stat_activity WHERE application_name = 'vacsim'";
    wait_until("it holds no snapshot", || shop.is(is_idle));
    shop.sql("SELECT pg_stat_reset()");
    shop.await_samples(3);
    signal(&child, "INT");
    Ran::from(child.wait_with_output().unwrap()).done();

    let scenario = shop.scenario();
    assert_says(&scenario, "interrupted");
    assert_says(&scenario, "Statistics were reset");
    assert_eq!(table(&scenario, "orders").rows, 20_000, "reltuples survives a reset");
    assert!(!statements(&scenario, "orders").is_empty());
}

#[test]
fn a_lost_connection_keeps_the_samples() {
    let mut shop = Shop::new(ClusterOptions::default());
    let child = shop.sampling();
    shop.cluster.stop().unwrap();
    Ran::from(child.wait_with_output().unwrap()).done();
    assert_says(&shop.scenario(), "ended early");
    assert_eq!(table(&shop.scenario(), "orders").rows, 20_000);
}

#[test]
fn it_goes_on_until_a_job_has_come_again() {
    let shop = Shop::new(ClusterOptions::default());
    let mut arguments = Arguments::default();
    let (host, port) = (shop.cluster.directory().display(), shop.cluster.port());
    arguments.connection_strings = vec![format!("host={host} port={port} user=monitor dbname=shop")];
    let target = Target::resolve(&arguments, &Environment::default()).unwrap();
    let mut options = Options::new(Duration::from_secs(6));
    options.longest = Duration::from_secs(120);
    let batch = "UPDATE orders SET amount = amount + 1 WHERE id % 10 = 0";
    let scenario = thread::scope(|scope| {
        let capturing = scope.spawn(|| capture::capture(&target, &options, &Unwatched).unwrap());
        shop.await_samples(3);
        shop.sql(batch);
        shop.await_samples(12);
        shop.sql(batch);
        let draft = Inference::new(&capturing.join().unwrap()).unwrap().draft();
        assert!(draft.window_s < 100.0, "{}", draft.window_s);
        draft.scenario
    });
    let [step] = &scenario.steps[..] else { panic!("{:?}", scenario.steps) };
    assert_eq!((step.action, step.filter), (Action::Update, Some(Filter::Random(0.1))));
}

struct Unwatched;

impl Watcher for Unwatched {}
