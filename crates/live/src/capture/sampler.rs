//! The queries of a capture, in their order and at their times.

pub(super) mod visit;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::{Client, SimpleQueryMessage};
use vacsim_ingest::statistics::{Query, Server, Statistics, StatisticsError};

use super::error::{CaptureError, Result};
use super::options::Options;
use crate::connect::{Target, describe};

/// Samples in a window, unless that would bring them closer than [`SHORTEST_INTERVAL`]. It is a prime, so that they
/// do not keep step with the launcher or a job.
const SAMPLES: u32 = 59;
/// Sizes and scans are read with every so many samples.
const SIZED_SAMPLES: u32 = 6;
/// Backends report their counters about once a second.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// The pause after a sample is at least this many times as long as the sample took.
const REST: u32 = 4;
/// With more databases, each connection is closed between samples.
const KEPT_CONNECTIONS: usize = 4;
/// The most databases that are entered only to look for `pg_stat_statements`.
const SEARCHED_DATABASES: usize = 20;
/// A server that has not answered by now has not applied its `statement_timeout`, and is out of reach.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(45);
/// Samples in a row that must fail before the server is given up.
const MISSED_SAMPLES: u32 = 3;

pub(super) struct Sampler<'a> {
    target: &'a Target,
    options: &'a Options,
    pub(super) statistics: Statistics,
    /// Those that are sampled.
    databases: Vec<Sampled>,
    /// The real name of each database by the name that is dialled, which a pooler may map to another.
    names: HashMap<String, String>,
    /// A database that has `pg_stat_statements`, which covers the others too.
    statements_in: Option<String>,
    clients: HashMap<String, Client>,
    /// The databases in SQL_ASCII. The server refuses to send as text a name of theirs that is not UTF-8.
    unencoded: HashSet<String>,
    /// Each line with its database, if they are wanted as they were read.
    journal: Option<Vec<(String, String)>>,
}

/// A watch stores this between its visits, but for the SQL.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Sampled {
    /// The name that is dialled.
    name: String,
    /// The row of [`Query::Opening`].
    opening: Option<String>,
    /// The query that [`Query::Jobs`] wrote.
    #[serde(skip)]
    jobs: Option<String>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(target: &'a Target, options: &'a Options) -> Self {
        Self {
            target,
            options,
            statistics: Statistics::default(),
            databases: Vec::new(),
            names: HashMap::new(),
            statements_in: None,
            clients: HashMap::new(),
            unencoded: HashSet::new(),
            journal: None,
        }
    }

    pub(super) async fn run(&mut self) -> Result<()> {
        let options = self.options;
        self.open().await?;
        let start = Instant::now();
        let (mut missed, mut taken, mut middle) = (0, 0, options.workload.then(|| start + options.window / 2));
        loop {
            let began = Instant::now();
            taken += 1;
            // The first half of the window can then be inferred from by itself.
            if middle.take_if(|middle| *middle <= began).is_some() {
                for database in self.databases.clone() {
                    if let Err(error) = self.statements(&database).await {
                        self.statistics.note(format!("A sample was missed: {error}."));
                    }
                }
            }
            match self.sample(options.workload && taken % SIZED_SAMPLES == 0).await {
                Ok(()) => missed = 0,
                Err(error) if !self.statistics.is_sampled() || missed + 1 == MISSED_SAMPLES => return Err(error),
                Err(error) => {
                    missed += 1;
                    self.statistics.note(format!("A sample was missed: {error}."));
                }
            }
            let interval = (options.window.max(start.elapsed()) / SAMPLES).max(SHORTEST_INTERVAL);
            let next = began + interval.max(began.elapsed() * (REST + 1));
            let is_last = |window: Duration| next + interval / 2 > start + window;
            if is_last(options.window) && (is_last(options.longest) || !self.statistics.awaits_a_job()) {
                let end = start + (next - start).clamp(options.window, options.longest.max(options.window));
                sleep_until(end).await;
                return self.close(options.sample_pages).await;
            }
            sleep_until(next).await;
        }
    }

    /// Reads the catalogs. A database without tables, such as `postgres`, is taken as the way in to all the others.
    async fn open(&mut self) -> Result<()> {
        let first = self.target.database().to_owned();
        let version = self.rows(&first, "SHOW server_version_num").await?;
        Statistics::check_version(version.first().and_then(|number| number.parse().ok()).unwrap_or_default())?;
        self.survey(&first).await?;
        let others = self.statistics.open_databases().filter(|name| *name != self.statistics.current_database());
        let others: Vec<_> = others.map(str::to_owned).collect();
        if self.options.all_databases || self.databases.is_empty() {
            for database in &others {
                if let Err(error) = self.survey(database).await {
                    self.statistics.note(format!("The database {database:?} could not be read: {error}."));
                }
            }
        }
        if self.databases.is_empty() {
            if self.options.workload {
                return Err(StatisticsError::NoTables(first).into());
            }
            // The ages, holders and settings of a server without tables can still be diagnosed.
            self.databases.push(Sampled { name: first, opening: None, jobs: None });
        }
        if self.options.workload {
            self.find_statements(&others).await;
            for (at, database) in self.databases.clone().iter().enumerate() {
                if let Some((opening, pages)) = database.opening.as_ref().zip(self.options.sample_pages) {
                    self.try_written(&database.name, "a sample of rows", &Query::opening_rows(opening, pages)).await?;
                    self.leave(&database.name);
                }
                self.statements(database).await?;
                self.databases[at].jobs = self.written(database, Query::Jobs).await?.pop();
            }
        }
        Ok(())
    }

    async fn survey(&mut self, database: &str) -> Result<()> {
        if self.rows(database, "SHOW server_encoding").await? == ["SQL_ASCII"] {
            self.unencoded.insert(database.to_owned());
        }
        self.gather(database, Query::Server.sql()).await?;
        let name = self.statistics.current_database().to_owned();
        let view = self.statistics.databases.get(&name).and_then(|seen| seen.view.as_ref());
        if view.is_some_and(|view| view.extensions.iter().any(|extension| extension == "pg_stat_statements")) {
            self.statements_in.get_or_insert_with(|| database.to_owned());
        }
        self.names.insert(database.to_owned(), name);
        self.gather(database, Query::Tables.sql()).await?;
        if !self.statistics.has_tables() {
            self.clients.remove(database);
            return Ok(());
        }
        self.try_gather(database, "pg_stats", Query::Profiles.sql()).await?;
        self.try_gather(database, "the multixact counters", Query::Control.sql()).await?;
        self.sizes(database).await?;
        let mut opening = None;
        if self.options.workload || self.options.sample_pages.is_some() {
            let rows = self.rows(database, &guarded(Query::Opening.sql())).await;
            opening = self.optional("the busiest tables", rows)?.and_then(|mut rows| rows.pop());
        }
        self.databases.push(Sampled { name: database.to_owned(), opening, jobs: None });
        self.leave(database);
        Ok(())
    }

    /// Looks for `pg_stat_statements` in other databases, if it is loaded and none that was read has it.
    async fn find_statements(&mut self, others: &[String]) {
        let is_loaded =
            |server: &Server| server.sees_activity && server.settings.contains_key("pg_stat_statements.max");
        if self.statements_in.is_some() || !self.statistics.server.as_ref().is_some_and(is_loaded) {
            return;
        }
        let unread: Vec<_> = others.iter().filter(|name| !self.names.contains_key(*name)).collect();
        for database in unread.into_iter().take(SEARCHED_DATABASES) {
            let sql = guarded("SELECT extname FROM pg_extension WHERE extname = 'pg_stat_statements'");
            if self.rows(database, &sql).await.is_ok_and(|rows| !rows.is_empty()) {
                self.statements_in = Some(database.clone());
                return;
            }
            self.clients.remove(database);
        }
    }

    async fn statements(&mut self, database: &Sampled) -> Result<()> {
        for sql in self.written(database, Query::Statements).await? {
            self.count_statements(database, &sql).await?;
        }
        Ok(())
    }

    /// The queries of `pg_stat_statements` that a query writes for a database.
    async fn written(&mut self, database: &Sampled, writer: Query) -> Result<Vec<String>> {
        let (Some(opening), Some(source)) = (&database.opening, self.statements_in.clone()) else {
            return Ok(Vec::new());
        };
        let written = self.rows(&source, &guarded(&writer.given(opening, 0))).await;
        Ok(self.optional("pg_stat_statements", written)?.unwrap_or_default())
    }

    /// Runs one of those where the extension is.
    async fn count_statements(&mut self, database: &Sampled, sql: &str) -> Result<()> {
        let Some(source) = self.statements_in.clone() else { return Ok(()) };
        let lines = self.rows(&source, &guarded(sql)).await;
        let lines = self.optional("pg_stat_statements", lines)?.unwrap_or_default();
        self.add(&database.name, &lines)
    }

    async fn sizes(&mut self, database: &str) -> Result<()> {
        self.try_gather(database, "the sizes of tables", Query::Sizes.sql()).await?;
        self.try_gather(database, "the counts of scans", Query::Usage.sql()).await
    }

    async fn counters(&mut self, database: &Sampled) -> Result<()> {
        if let Some(sql) = &database.jobs {
            self.count_statements(database, sql).await?;
        }
        self.gather(&database.name, Query::Sample.sql()).await
    }

    /// Fails only if no database answers, since one may be dropped meanwhile.
    async fn sample(&mut self, with_sizes: bool) -> Result<()> {
        let mut failures = Vec::new();
        for database in self.databases.clone() {
            let sampling = async {
                if with_sizes {
                    self.sizes(&database.name).await?;
                }
                self.counters(&database).await
            };
            failures.extend(sampling.await.err());
            self.leave(&database.name);
        }
        if failures.len() == self.databases.len() { failures.pop().map_or(Ok(()), Err) } else { Ok(()) }
    }

    /// Reads what describes the end of the window. Sizes come just before the last sample, so that the two agree.
    pub(super) async fn close(&mut self, sample_pages: Option<u32>) -> Result<()> {
        let mut outcome = Ok(());
        for database in self.databases.clone() {
            let name = &database.name;
            let closing = async {
                if self.options.workload {
                    self.statements(&database).await?;
                    self.try_written(name, "a visibility map", Query::Maps.sql()).await?;
                    self.try_written(name, "the pending list of a GIN index", Query::Pending.sql()).await?;
                }
                if let Some((opening, pages)) = database.opening.as_ref().zip(sample_pages) {
                    self.try_written(name, "a sample of rows", &Query::Rows.given(opening, pages)).await?;
                }
                self.try_written(name, "which pages are in shared buffers", Query::Residence.sql()).await?;
                self.try_gather(name, "the list of databases", Query::Server.sql()).await?;
                self.try_gather(name, "the list of tables", Query::Tables.sql()).await?;
                if self.options.workload {
                    self.try_gather(name, "pg_stats", Query::Profiles.sql()).await?;
                }
                self.try_gather(name, "the multixact counters", Query::Control.sql()).await?;
                self.sizes(name).await?;
                self.counters(&database).await
            };
            outcome = outcome.and(closing.await);
            self.clients.remove(name);
        }
        outcome
    }

    fn leave(&mut self, database: &str) {
        if self.databases.len() > KEPT_CONNECTIONS {
            self.clients.remove(database);
        }
    }

    /// Runs the queries that a query writes.
    async fn try_written(&mut self, database: &str, what: &str, writer: &str) -> Result<()> {
        let written = self.rows(database, &guarded(writer)).await;
        for sql in self.optional(what, written)?.unwrap_or_default() {
            self.try_gather(database, what, &sql).await?;
        }
        Ok(())
    }

    async fn try_gather(&mut self, database: &str, what: &str, sql: &str) -> Result<()> {
        let mut outcome = self.gather(database, sql).await;
        // The lock was taken after the query had looked for locks, so a second try passes it over.
        if matches!(outcome, Err(CaptureError::Locked)) {
            outcome = self.gather(database, sql).await;
        }
        self.optional(what, outcome).map(drop)
    }

    /// Turns the refusal of something that the capture can do without into a note.
    fn optional<T>(&mut self, what: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(CaptureError::Locked) => self.statistics.note(format!("A lock kept {what} from being read.")),
            Err(CaptureError::Refused(reason)) => self.statistics.note(format!("Could not read {what}: {reason}.")),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    async fn gather(&mut self, database: &str, sql: &str) -> Result<()> {
        if !self.unencoded.contains(database) {
            let lines = self.rows(database, &guarded(sql)).await?;
            return self.add(database, &lines);
        }
        let as_bytes = format!("SELECT encode(convert_to(line::text, 'SQL_ASCII'), 'hex') FROM ({sql}) lines(line)");
        let lines = self.rows(database, &guarded(&as_bytes)).await?;
        let decode = |line: &String| String::from_utf8_lossy(&hex::decode(line).unwrap_or_default()).into_owned();
        self.add(database, &lines.iter().map(decode).collect::<Vec<_>>())
    }

    fn add(&mut self, database: &str, lines: &[String]) -> Result<()> {
        self.statistics.enter(self.names.get(database).map_or(database, String::as_str));
        if self.journal.is_some() {
            // The journal has it all, and a watch may be visiting many servers at once.
            self.statistics.databases.values_mut().for_each(|database| database.relations.clear());
        }
        for line in lines {
            self.statistics.add(line)?;
            if let Some(journal) = &mut self.journal {
                journal.push((self.statistics.current_database().to_owned(), line.clone()));
            }
        }
        Ok(())
    }

    /// The first column of a query's rows. It connects if need be.
    async fn rows(&mut self, database: &str, sql: &str) -> Result<Vec<String>> {
        let client = match self.clients.remove(database).filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => self.target.connect(database).await?,
        };
        let answer = timeout(ANSWER_TIMEOUT, client.simple_query(sql)).await;
        let answer = answer.map_err(|_| CaptureError::Lost("the server does not answer".to_owned()))?;
        let is_fatal = |error: &&tokio_postgres::Error| {
            error.as_db_error().is_none_or(|error| error.parsed_severity() != Some(Severity::Error))
        };
        if let Some(error) = answer.as_ref().err().filter(is_fatal) {
            return Err(CaptureError::Lost(describe(error)));
        }
        self.clients.insert(database.to_owned(), client);
        let messages = answer.map_err(|error| match error.code() {
            Some(&SqlState::LOCK_NOT_AVAILABLE) => CaptureError::Locked,
            _ => CaptureError::Refused(describe(&error)),
        })?;
        let first_column = |message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten().map(str::to_owned),
            _ => None,
        };
        Ok(messages.into_iter().filter_map(first_column).collect())
    }
}

fn guarded(sql: &str) -> String {
    format!("{}{sql}", Query::guard())
}
