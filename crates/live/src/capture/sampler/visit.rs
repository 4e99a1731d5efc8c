//! A capture without an end, taken one short visit at a time.
//!
//! A visit connects, reads what is due and disconnects, so between visits nothing keeps a database from being dropped.
//! What a capture would hold in memory is in the [`Place`], which the caller keeps. A cheap stamp of the catalogs shows
//! when they must be read again.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use vacsim_ingest::statistics::{Query, Server, Statistics, StatisticsError};

use super::{Sampled, Sampler, guarded};
use crate::capture::error::{CaptureError, Result};
use crate::capture::options::Options;
use crate::connect::Target;

const STAMP: &str = "
SELECT json_build_object(
  'at_s', extract(epoch FROM statement_timestamp()),
  'standby', pg_is_in_recovery(),
  'started_at_s', extract(epoch FROM pg_postmaster_start_time()),
  'loaded_at_s', extract(epoch FROM pg_conf_load_time()),
  'databases', (SELECT sum(hashtext(oid || datname)) FROM pg_database),
  'reset_at_s', pg_stat_get_db_stat_reset_time((SELECT oid FROM pg_database WHERE datname = current_database()))::text,
  'relations', (SELECT reltuples FROM pg_class WHERE oid = 'pg_class'::regclass),
  'schema', (
    SELECT coalesce(sum(hashtext(concat(oid, relname, relnamespace, relnatts, relispartition, reloptions))), 0)
    FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't')
    + (SELECT sum(hashtext(oid || nspname)) FROM pg_namespace WHERE nspname !~ '^pg_(toast_)?temp_')
    + (SELECT count(*) FROM pg_index WHERE NOT indisvalid) + (SELECT count(*) FROM pg_index WHERE NOT indisready))";
/// It stands apart because a provider may refuse the function.
const SYSTEM: &str = "SELECT system_identifier FROM pg_control_system()";

/// How much a visit reads. It reads more where the server has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The counters and the holders of the horizon.
    Counters,
    /// Also sizes, scans, settings and the ages of the databases.
    Sizes,
    /// Also the schema, statements and pages: the end of one window of a capture, and the start of the next.
    Everything,
}

/// The step of a capture in which a line was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The start of a window.
    Opening,
    /// A sample within it.
    Sample,
    /// Its end.
    Closing,
}

/// A line for [`Statistics::add`].
#[derive(Clone, Debug)]
pub struct Line {
    /// When it was read.
    pub stage: Stage,
    /// The real name of the database that it is about.
    pub database: String,
    /// The line.
    pub text: String,
}

/// What one visit must know of those before it. It has no password and no SQL.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    /// The cluster's identifier, which a standby shares with its primary.
    pub system: Option<String>,
    /// The host that was dialled, unless that was a socket.
    pub host: Option<String>,
    /// The database that was dialled, and whether the others were read.
    scope: (String, bool),
    databases: Vec<Sampled>,
    names: BTreeMap<String, String>,
    statements_in: Option<String>,
    unencoded: Vec<String>,
    /// By the name that is dialled.
    stamps: BTreeMap<String, Stamp>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Stamp {
    #[serde(default, skip_serializing)]
    at_s: f64,
    #[serde(default, skip_serializing)]
    relations: f64,
    standby: bool,
    started_at_s: f64,
    loaded_at_s: f64,
    databases: i64,
    reset_at_s: Option<String>,
    schema: i64,
}

/// What a visit has read.
#[derive(Clone, Debug, Default)]
pub struct Visit {
    /// The server's clock as it began, in Unix seconds.
    pub at_s: f64,
    /// In the order in which they were read.
    pub lines: Vec<Line>,
    /// What went wrong or was left out.
    pub notes: Vec<String>,
    /// For the next visit.
    pub place: Place,
    /// The server was started, or counters were reset, since the visit before.
    pub after_break: bool,
}

/// What is known of a server as a visit begins.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Its clock, in Unix seconds.
    pub at_s: f64,
    /// About how many tables, indexes and views its databases have.
    pub relations: f64,
}

/// Reads a server once. Once it has answered, `depth` says what is due.
pub async fn visit(
    target: &Target,
    options: &Options,
    before: Option<&Place>,
    depth: impl AsyncFnOnce(Arrival) -> Depth,
) -> Result<Visit> {
    let mut sampler = Sampler::new(target, options);
    sampler.journal = Some(Vec::new());
    let first = target.database();
    let scope = (first.to_owned(), options.all_databases);
    let before = before.filter(|place| place.scope == scope);
    let mut stamps = BTreeMap::from([(first.to_owned(), sampler.stamp(first).await?)]);
    let at_s = stamps[first].at_s;
    let mut visit = Visit { at_s, ..Visit::default() };
    let same_server = |place: &&Place| {
        place.stamps.get(first).is_some_and(|old| {
            (old.started_at_s, old.databases) == (stamps[first].started_at_s, stamps[first].databases)
        })
    };
    let mut continued = before.filter(same_server);
    if let Some(place) = continued {
        sampler.resume(place);
        sampler.stamp_others(&mut stamps).await;
    }
    let differs = |name: &String, is_same: fn(&Stamp, &Stamp) -> bool| {
        before.and_then(|place| place.stamps.get(name)).zip(stamps.get(name)).is_some_and(|(a, b)| !is_same(a, b))
    };
    visit.after_break = stamps
        .keys()
        .any(|name| differs(name, |a, b| a.started_at_s == b.started_at_s && a.reset_at_s == b.reset_at_s));
    let altered: Vec<_> = stamps.keys().filter(|name| differs(name, |a, b| a.schema == b.schema)).cloned().collect();
    let is_reloaded = differs(&scope.0, |a, b| a.loaded_at_s == b.loaded_at_s);
    // A database that had no tables is not sampled yet.
    let is_sampled = |name: &String| sampler.databases.iter().any(|it| it.name == *name && it.opening.is_some());
    continued = continued.filter(|_| altered.iter().all(is_sampled));

    let mut system = continued.and_then(|place| place.system.clone());
    let depth = depth(Arrival { at_s, relations: stamps.values().map(|stamp| stamp.relations).sum() }).await;
    if continued.is_some() && depth < Depth::Everything {
        let with_sizes = depth == Depth::Sizes || visit.after_break || is_reloaded || !altered.is_empty();
        sampler.refresh(with_sizes, &altered).await?;
        sampler.sample(with_sizes).await?;
        visit.lines.extend(sampler.take(Stage::Sample));
    } else {
        if continued.is_some() {
            sampler.refresh(false, &[]).await?;
            sampler.close(options.sample_pages).await?;
            visit.lines.extend(sampler.take(Stage::Closing));
        }
        sampler.open_anew().await?;
        visit.lines.extend(sampler.take(Stage::Opening));
        if continued.is_none() {
            system = sampler.rows(first, &guarded(SYSTEM)).await.unwrap_or_default().pop();
            sampler.stamp_others(&mut stamps).await;
            sampler.sample(false).await?;
            visit.lines.extend(sampler.take(Stage::Sample));
        }
    }
    // A database that did not answer this time keeps its stamp, so a change in it is still seen later.
    let kept = continued.into_iter().flat_map(|place| place.stamps.clone());
    let mut unencoded: Vec<_> = sampler.unencoded.into_iter().collect();
    unencoded.sort();
    visit.notes = sampler.statistics.notes;
    visit.place = Place {
        system,
        host: target.host().map(str::to_owned),
        scope,
        databases: sampler.databases,
        names: sampler.names.into_iter().collect(),
        statements_in: sampler.statements_in,
        unencoded,
        stamps: kept.chain(stamps).collect(),
    };
    Ok(visit)
}

impl Sampler<'_> {
    async fn stamp(&mut self, database: &str) -> Result<Stamp> {
        let line = self.rows(database, &guarded(STAMP)).await?.pop().unwrap_or_default();
        let stamp: Stamp = serde_json::from_str(&line).map_err(|error| CaptureError::Refused(error.to_string()))?;
        if stamp.standby { Err(StatisticsError::Standby.into()) } else { Ok(stamp) }
    }

    async fn stamp_others(&mut self, stamps: &mut BTreeMap<String, Stamp>) {
        let others: Vec<_> = self.names.keys().filter(|name| !stamps.contains_key(*name)).cloned().collect();
        for database in others {
            match self.stamp(&database).await {
                Ok(stamp) => drop(stamps.insert(database.clone(), stamp)),
                Err(error) => self.statistics.note(format!("The database {database:?} could not be read: {error}.")),
            }
            self.leave(&database);
        }
    }

    fn resume(&mut self, place: &Place) {
        self.databases.clone_from(&place.databases);
        self.names = place.names.clone().into_iter().collect();
        self.statements_in.clone_from(&place.statements_in);
        self.unencoded = place.unencoded.iter().cloned().collect();
        // The statistics take no line before the server's, and are only passed through here.
        self.statistics.server = Some(Server::default());
    }

    /// What a sample needs beyond the place: the query of the jobs, and the catalogs that have changed.
    async fn refresh(&mut self, with_server: bool, altered: &[String]) -> Result<()> {
        for (at, database) in self.databases.clone().iter().enumerate() {
            let name = &database.name;
            self.databases[at].jobs = self.written(database, Query::Jobs).await?.pop();
            let reading = async {
                if with_server {
                    self.gather(name, Query::Server.sql()).await?;
                    self.try_gather(name, "the multixact counters", Query::Control.sql()).await?;
                }
                if altered.contains(name) {
                    self.gather(name, Query::Tables.sql()).await?;
                }
                Ok::<_, CaptureError>(())
            };
            match reading.await {
                // The new stamp must not be kept without the catalogs that it stands for.
                Err(error) if altered.contains(name) => return Err(error),
                Err(error) => self.statistics.note(format!("The database {name:?} could not be read: {error}.")),
                Ok(()) => {}
            }
            self.leave(name);
        }
        Ok(())
    }

    async fn open_anew(&mut self) -> Result<()> {
        let notes = std::mem::take(&mut self.statistics.notes);
        self.statistics = Statistics::default();
        self.statistics.notes = notes;
        (self.databases, self.names, self.unencoded) = (Vec::new(), HashMap::new(), HashSet::new());
        self.statements_in = None;
        match self.open().await {
            // Tables may come later, and the ages and holders matter meanwhile.
            Err(CaptureError::Statistics(StatisticsError::NoTables(name))) => {
                self.databases.push(Sampled { name, ..Sampled::default() });
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn take(&mut self, stage: Stage) -> impl Iterator<Item = Line> + use<> {
        let lines = self.journal.replace(Vec::new()).unwrap_or_default();
        lines.into_iter().map(move |(database, text)| Line { stage, database, text })
    }
}
