//! What the tasks of one run share: the server, the clock, and the record of what was done.
//!
//! All tasks run on one thread, and none keeps a borrow across an `await`.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_postgres::{Client, Config, NoTls};
use vacsim::Scenario;
use vacsim_pg::{Setting, Settings, SimTime};

use super::deadlocks::execute;
use super::living_rows::LivingRows;
use super::sql::Leaf;
use super::{RecordError, Result};
use crate::cluster::Cluster;

/// How often a wait looks again.
pub(super) const POLL: Duration = Duration::from_millis(10);
/// Polls after which a backend that has not gone is no longer waited for.
const EXIT_POLLS: u32 = 500;

/// A table, partition or TOAST table that is reported.
#[derive(Clone)]
pub(super) struct Relation {
    pub(super) database: String,
    pub(super) name: String,
    pub(super) oid: u32,
}

pub(super) struct Stage {
    pub(super) scenario: Scenario,
    pub(super) cluster: RefCell<Cluster>,
    /// The settings as the scenario has them by now. On the server, autovacuum is off until the clock starts.
    pub(super) settings: RefCell<Settings>,
    pub(super) relations: RefCell<Vec<Relation>>,
    /// For each table, the numbers of its partitions.
    pub(super) partitions: RefCell<Vec<Option<RangeInclusive<u32>>>>,
    /// For each table, the rows that await the stages of its life.
    pub(super) lives: Vec<RefCell<LivingRows>>,
    pub(super) transcript: RefCell<String>,
    pub(super) notes: RefCell<Vec<String>>,
    /// Connections whose transactions outlast the run.
    pub(super) kept: RefCell<Vec<Client>>,
    config: Config,
    zero: OnceCell<Instant>,
    over: watch::Sender<bool>,
    tasks: Cell<usize>,
    failure: RefCell<Option<RecordError>>,
}

impl Stage {
    pub(super) fn new(scenario: &Scenario, cluster: Cluster) -> Result<Rc<Self>> {
        let partitions = scenario.tables.iter().map(|table| table.partitions.as_ref().map(|all| 1..=all.count + 1));
        Ok(Rc::new(Self {
            scenario: scenario.clone(),
            config: cluster.config(),
            cluster: RefCell::new(cluster),
            settings: RefCell::new(scenario.resolved_settings()?),
            relations: RefCell::default(),
            partitions: RefCell::new(partitions.collect()),
            lives: (0..scenario.tables.len()).map(|position| LivingRows::new(scenario, position).into()).collect(),
            transcript: RefCell::default(),
            notes: RefCell::default(),
            kept: RefCell::default(),
            zero: OnceCell::new(),
            over: watch::Sender::new(false),
            tasks: Cell::new(0),
            failure: RefCell::default(),
        }))
    }

    /// The position of the table that a step or statement names.
    pub(super) fn position(&self, name: &str) -> usize {
        self.scenario.table_position(name).expect("validation finds unknown tables")
    }

    /// The leaves that a table has now, oldest first.
    pub(super) fn leaves(&self, position: usize) -> Vec<Leaf<'_>> {
        let table = &self.scenario.tables[position];
        match self.partitions.borrow()[position].clone() {
            Some(numbers) => numbers.map(|number| Leaf { table, partition: Some(number) }).collect(),
            None => vec![Leaf::whole(table)],
        }
    }

    /// The leaf that takes a table's inserts.
    pub(super) fn newest_leaf(&self, position: usize) -> Leaf<'_> {
        let partition = self.partitions.borrow()[position].as_ref().map(|numbers| *numbers.end());
        Leaf { table: &self.scenario.tables[position], partition }
    }

    pub(super) fn wants_autovacuum(&self) -> bool {
        self.settings.borrow().is_on(Setting::Autovacuum)
    }

    /// Adds a comment to the transcript.
    pub(super) fn remark(&self, text: &str) {
        self.transcript.borrow_mut().extend(text.split(['\n', '\r']).map(|line| format!("-- {line}\n")));
    }

    /// Tells the user something, once.
    pub(super) fn note(&self, text: String) {
        if !self.notes.borrow().contains(&text) {
            self.notes.borrow_mut().push(text);
        }
    }

    /// Opens a connection of its own backend.
    pub(super) async fn connect(&self, database: &str) -> Result<Session<'_>> {
        let failed = |error| RecordError::refused("connect", &error);
        // Forbidding a kind of scan makes a plan look costly enough to be compiled.
        let mut config = self.config.clone();
        let (client, connection) =
            config.dbname(database).options("-c jit=off").connect(NoTls).await.map_err(failed)?;
        tokio::spawn(connection);
        let pid = client.query_one("SELECT pg_backend_pid()", &[]).await.map_err(failed)?.get(0);
        Ok(Session { stage: self, client, pid: Pid::from_raw(pid) })
    }

    /// Runs statements on a new connection, and returns when their statistics are in.
    pub(super) async fn run<S: AsRef<str>>(&self, database: &str, sql: impl IntoIterator<Item = S>) -> Result<()> {
        let session = self.connect(database).await?;
        for statement in sql {
            session.run(statement.as_ref()).await?;
        }
        session.close().await;
        Ok(())
    }

    /// Blocks every task meanwhile, so each finds the server up again when it reconnects.
    pub(super) fn restart(&self) -> Result<()> {
        self.remark("restart");
        let mut cluster = self.cluster.borrow_mut();
        cluster.stop()?;
        Ok(cluster.resume()?)
    }

    pub(super) fn start_clock(&self) {
        self.zero.get_or_init(Instant::now);
    }

    pub(super) fn has_started(&self) -> bool {
        self.zero.get().is_some()
    }

    /// The time on the clock, which is 0 until it starts.
    pub(super) fn now(&self) -> SimTime {
        self.zero.get().map_or(SimTime::ZERO, |zero| SimTime::from_secs_f64(zero.elapsed().as_secs_f64()))
    }

    /// Waits for a time on the clock. False if the run ends first.
    pub(super) async fn reach(&self, time: SimTime) -> bool {
        let within = self.scenario.duration.map_or(time < SimTime::NEVER, |end| time < end);
        let arrive = async {
            while !self.has_started() {
                sleep(POLL).await;
            }
            match self.zero.get().filter(|_| within) {
                // A timer would round a time that has passed up to the next millisecond.
                Some(_) if self.now() >= time => {}
                Some(zero) => sleep_until(*zero + Duration::from_nanos(time.as_nanos())).await,
                None => std::future::pending().await,
            }
        };
        let mut over = self.over.subscribe();
        tokio::select! {
            biased;
            _ = over.wait_for(|over| *over) => false,
            () = arrive => true,
        }
    }

    pub(super) fn end(&self) {
        self.over.send_replace(true);
    }

    /// Runs a task beside the others. A run without a duration waits for it, and its failure ends the run.
    pub(super) fn spawn(self: &Rc<Self>, task: impl AsyncFnOnce(&Rc<Self>) -> Result<()> + 'static) {
        self.tasks.set(self.tasks.get() + 1);
        self.spawn_endless(async |stage| {
            let outcome = task(stage).await;
            stage.tasks.set(stage.tasks.get() - 1);
            outcome
        });
    }

    /// The same for a task that goes on as long as the run does, and so is not waited for.
    pub(super) fn spawn_endless(self: &Rc<Self>, task: impl AsyncFnOnce(&Rc<Self>) -> Result<()> + 'static) {
        let stage = Rc::clone(self);
        tokio::task::spawn_local(async move {
            if let Err(error) = task(&stage).await {
                stage.failure.borrow_mut().get_or_insert(error);
            }
        });
    }

    /// Whether a task is still running; an error if one has failed.
    pub(super) fn is_busy(&self) -> Result<bool> {
        self.failure.take().map_or(Ok(self.tasks.get() > 0), Err)
    }
}

/// One connection.
pub(super) struct Session<'a> {
    stage: &'a Stage,
    pub(super) client: Client,
    pid: Pid,
}

impl Session<'_> {
    /// Runs a statement and adds it to the transcript.
    pub(super) async fn run(&self, sql: &str) -> Result<()> {
        self.stage.transcript.borrow_mut().extend([sql, ";\n"]);
        execute(&self.client, sql).await.map_err(|error| RecordError::refused(sql, &error))
    }

    /// Waits for the backend to exit, the one moment at which every version reports its statistics.
    pub(super) async fn close(self) {
        drop(self.client);
        for _ in 0..EXIT_POLLS {
            // No signal is sent: this only asks whether the process exists.
            if kill(self.pid, None).is_err() {
                return;
            }
            sleep(POLL).await;
        }
    }
}
