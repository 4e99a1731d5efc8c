//! All the evidence as one state.

use std::cmp::Reverse;

use vacsim::Scenario;
use vacsim::scenario::{Provider, Table, limits};
use vacsim_findings::facts::Holder;
use vacsim_ingest::import::{Observations, TableName};
use vacsim_ingest::log::Summary;
use vacsim_ingest::statistics::{NOTABLE_HOLD_S, Statistics};
use vacsim_ingest::unread::Unread;
use vacsim_pg::sql::quoted_name;
use vacsim_pg::{Major, ParameterError, Setting, TableOption};

use crate::case::Case;
use crate::diagnosis::Diagnosis;
use crate::sketch::{self, Sketch};
use crate::state::{ServerState, TableFinder, TableState, table_of};
use crate::watched::Watched;
use crate::{assess, captured, explanation, pasted};

/// Whatever there is about one server.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Evidence {
    /// A look at the server, live or through the export script.
    pub statistics: Option<Statistics>,
    /// What else a watch knows.
    pub watched: Option<Watched>,
    /// Snapshots, histories and the exports of monitoring.
    pub observations: Observations,
    /// Its log.
    pub log: Option<Summary>,
    /// What was not understood of the other inputs.
    pub unread: Vec<Unread>,
    /// A flag or a file of settings gives its version.
    pub knows_version: bool,
    /// A file of settings was read.
    pub knows_settings: bool,
}

/// A server as the evidence shows it. Where inputs disagree, a look goes before a snapshot, and that before a log.
#[derive(Debug)]
pub struct Present<'a> {
    state: ServerState<'a>,
    evidence: &'a Evidence,
}

impl<'a> Present<'a> {
    /// Merges the evidence.
    pub fn of(evidence: &'a Evidence) -> Self {
        let mut state = ServerState::default();
        evidence.statistics.iter().for_each(|statistics| captured::add(&mut state, statistics));
        pasted::add_observations(&mut state, &evidence.observations);
        evidence.log.iter().for_each(|log| pasted::add_log(&mut state, log));
        let mut finder = TableFinder::of(&state.tables);
        for (name, is_named) in
            state.vacuums.iter().map(|it| (table_of(&it[0]), it[0].table.is_some())).collect::<Vec<_>>()
        {
            let position = state.mention_table(&mut finder, &name);
            state.tables[position].is_nameless |= !is_named;
        }
        sort_holders(&mut state.holders, evidence.log.as_ref());
        state.origin.provider = state.origin.provider.or_else(|| provider(&state));
        state.databases.sort_by_key(|database| Reverse(database.xid_age));
        Self { state, evidence }
    }

    /// The version, settings and storage parameters that the evidence states, as a scenario whose tables have only
    /// names. Change it as flags and files of settings say, and hand it to [`diagnose`](Self::diagnose).
    pub fn server(&self) -> Scenario {
        let major = self.state.postgres.unwrap_or_default();
        let mut server = Scenario::new(major);
        for (_, definition) in Setting::all(major) {
            let value = self
                .state
                .settings
                .get(definition.name)
                .and_then(|value| definition.parse(&value.as_str().into()).ok());
            let changed = value.filter(|value| *value != definition.default);
            server.settings.extend(changed.map(|value| (definition.name.to_owned(), definition.show(value))));
        }
        server.origin = self.state.origin.clone();
        server.tables = self.state.tables.iter().map(|table| named_table(table, major)).collect();
        server
    }

    /// What is wrong, under the version, settings and machine of a changed [`server`](Self::server).
    pub fn diagnose(&self, server: &Scenario) -> Result<Diagnosis, ParameterError> {
        self.assess(server, None)
    }

    /// The same for the table at a position in `server`, with why it is as it is.
    pub fn explain(&self, server: &Scenario, position: usize) -> Result<Diagnosis, ParameterError> {
        self.assess(server, Some(position))
    }

    fn assess(&self, server: &Scenario, only: Option<usize>) -> Result<Diagnosis, ParameterError> {
        let case = Case::new(&self.state, server)?;
        let Evidence { statistics, observations, log, unread, knows_version, knows_settings, .. } = self.evidence;
        let mut diagnosis = assess::diagnosis(&case, only, *knows_version, *knows_settings);
        diagnosis.unread = unread.iter().cloned().chain(log.iter().flat_map(Summary::all_unread)).collect();
        diagnosis.server = diagnosis.server.or(observations.server.clone());
        diagnosis.explanation = only.map(|position| explanation::of(&case, position, statistics.as_ref()));
        if let Some(watched) = &self.evidence.watched {
            if statistics.is_none() {
                diagnosis = Diagnosis::default();
            }
            // A day's samples catch thousands of short transactions.
            diagnosis.holders.retain(|holder| holder.open || holder.held_s >= Some(NOTABLE_HOLD_S));
            diagnosis.holders.sort_by_key(|holder| !holder.open);
            diagnosis.unseen.splice(..0, watched.unseen());
            (diagnosis.server, diagnosis.watched) = (Some(watched.server.clone()), Some(watched.clone()));
        }
        Ok(diagnosis)
    }

    /// A scenario to start from, for evidence that is too little to infer one from. `None` if no table's rows are known.
    pub fn sketch(&self, server: &Scenario) -> Result<Option<Sketch>, ParameterError> {
        Ok(sketch::of(&Case::new(&self.state, server)?, |_| true))
    }
}

/// The oldest first. An XID without its age gets that from a holder or a logged vacuum that states both.
fn sort_holders(holders: &mut [Holder], log: Option<&Summary>) {
    let logged = log.into_iter().flat_map(|log| &log.tables).filter_map(|table| Some(&table.entries.as_ref()?.last));
    let logged = logged.filter_map(|vacuum| Some(vacuum.removable_cutoff? + vacuum.removable_cutoff_age?));
    let next_xid =
        holders.iter().filter_map(|holder| Some(u64::from(holder.xid?) + holder.xid_age?)).chain(logged).max();
    // XIDs wrap around, so they are compared by their distance from one of them.
    let from = next_xid.map(|xid| xid as u32).or(holders.iter().find_map(|holder| holder.xid)).unwrap_or(0);
    let distance = |holder: &Holder| holder.xid.map(|xid| from.wrapping_sub(xid).cast_signed());
    for holder in holders.iter_mut().filter(|holder| holder.xid_age.is_none() && next_xid.is_some()) {
        holder.xid_age = distance(holder).map(|age| age.max(0).unsigned_abs().into());
    }
    holders.sort_by_key(|it| (Reverse((it.xid_age, distance(it), it.held_s.map(|time_s| time_s as u64))), it.kind));
}

/// A managed service has a database of its own, which a log or a list of ages may name.
fn provider(state: &ServerState<'_>) -> Option<Provider> {
    let of_tables = state.tables.iter().map(|table| &table.name.database);
    state.databases.iter().map(|it| &it.database).chain(of_tables).find_map(|name| match name.as_deref()? {
        "rdsadmin" => Some(Provider::Rds),
        "cloudsqladmin" => Some(Provider::CloudSql),
        "alloydbadmin" => Some(Provider::AlloyDb),
        "azure_maintenance" | "azure_sys" => Some(Provider::Azure),
        _ => None,
    })
}

fn named_table(state: &TableState<'_>, major: Major) -> Table {
    let rows = state.rows().unwrap_or(0.0).min(limits::ROWS as f64);
    let mut table = Table::new(scenario_name(&state.name), rows as u64, Vec::new());
    table.database.clone_from(&state.name.database);
    let known = |option: &String| {
        let (name, value) = option.split_once('=')?;
        let (_, definition) = TableOption::find(name.trim_start_matches("toast."), major).ok()?;
        Some((name.to_ascii_lowercase(), definition.show(definition.parse(&value.into()).ok()?)))
    };
    table.options = state.options.iter().filter_map(known).collect();
    table
}

fn scenario_name(name: &TableName) -> String {
    let part = |part: &str| match part.contains(['.', '"']) {
        true => quoted_name(part),
        false => part.to_owned(),
    };
    match name.schema.as_str() {
        "public" => part(&name.name),
        schema => format!("{}.{}", part(schema), part(&name.name)),
    }
}
