//! The state that a look at a server shows, live or through the export script.

mod activity;
mod bloat;
mod tables;

use vacsim::Scenario;
use vacsim::scenario::DEFAULT_DATABASE;
use vacsim_findings::facts::{self, Slot};
use vacsim_findings::limits::{FEW_DEAD, FEW_PAGES};
use vacsim_ingest::statistics::{self, Server, Statistics};
use vacsim_pg::Major;
use vacsim_pg::page::PAGE_BYTES;

use self::activity::Positions;
use crate::state::{ServerState, TableState};

/// Values of `pg_settings.source` that mask the value which autovacuum's workers have.
const OF_THE_SESSION: [&str; 4] = ["user", "database user", "client", "session"];

pub(crate) fn add(state: &mut ServerState<'_>, statistics: &Statistics) {
    let Some(server) = &statistics.server else { return };
    let mut pulses: Vec<_> = statistics.pulses.iter().collect();
    pulses.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
    state.is_captured = true;
    state.name = statistics.server_name().map(str::to_owned);
    state.postgres = Some(Major::try_from(i64::from(server.version / 10_000)).unwrap_or(Major::NEWEST));
    let shared = server.settings.iter().filter(|(_, (_, source))| !OF_THE_SESSION.contains(&source.as_str()));
    state.settings = shared.map(|(name, (value, _))| (name.clone(), value.clone())).collect();
    state.now_s = pulses.last().map(|pulse| pulse.at_s);
    state.mention(state.now_s);
    let ends = pulses.first().zip(pulses.last()).filter(|(first, last)| last.at_s > first.at_s);
    state.xid_rate =
        ends.map(|(first, last)| last.next_xid.saturating_sub(first.next_xid) as f64 / (last.at_s - first.at_s));
    // Counts that were never reset may still have been lost at the last start.
    let reset_s = statistics.databases.values().filter_map(|database| database.reset_at_s.or(server.started_at_s));
    state.counted_s = state.now_s.zip(reset_s.reduce(f64::max)).map(|(now, reset)| now - reset);
    state.session_database = Some(server.database.clone());
    state.origin = vacsim_infer::origin(
        statistics,
        &Scenario::new(state.postgres.unwrap_or_default()),
        state.now_s.unwrap_or(0.0),
    );
    state.members_per_multixact = members_per_multixact(server, statistics);
    let mut positions = Positions::new();
    for (name, database) in &statistics.databases {
        for (oid, table) in tables::of(name, database) {
            positions.insert((name.as_str(), oid), state.tables.len());
            state.tables.push(table);
        }
        state.tables.extend(database.view.iter().flat_map(tables::of_system));
    }
    state.databases = server.databases.iter().filter(|entry| !entry.invalid).map(ages).collect();
    let slot =
        |slot: &statistics::Slot| Slot { name: slot.name.clone(), is_active: slot.active, wal_bytes: slot.wal_bytes };
    state.slots = server.slots.iter().map(slot).collect();
    state.holders = activity::holders(&pulses);
    state.vacuums = activity::vacuums(&pulses, &positions, &state.tables);
    state.stalls = pulses.last().map(|pulse| activity::stalls(pulse, &positions)).unwrap_or_default();
    state.notes.extend(statistics.notes.iter().cloned());
    state.notes.extend(server.databases.iter().filter(|entry| entry.invalid).map(|entry| {
        format!(
            "The database {} is invalid, since a DROP DATABASE was interrupted. It is never vacuumed and counts towards no \
             limit; drop it again to free its space.",
            entry.name
        )
    }));
    state.unseen.extend(unseen(server, statistics, &state.tables));
    let page_bytes = server.settings.get("block_size").and_then(|(value, _)| value.parse::<u32>().ok());
    if let Some(page_bytes) = page_bytes.filter(|bytes| *bytes != PAGE_BYTES) {
        state.tables.iter_mut().for_each(forget_sizes);
        state.unseen.push(format!(
            "Its pages have {page_bytes} bytes, and vacsim knows only those of 8 kB, so sizes and bloat are left out."
        ));
    }
}

fn forget_sizes(table: &mut TableState<'_>) {
    (table.pages, table.packed_pages, table.most_packed_pages, table.index_pages) = (None, None, None, None);
    table.indexes.iter_mut().for_each(|index| (index.pages, index.packed_pages) = (None, None));
}

/// No function gives the members in use. Their counter and that of the multixacts give the mean, over the look if a
/// checkpoint fell in it. A multixact has two members at least, and seldom more than there can be sessions.
fn members_per_multixact(server: &Server, statistics: &Statistics) -> Option<f64> {
    let (first, last) = (statistics.checkpoints.first()?, statistics.checkpoints.last()?);
    let mean = |members: f64, multixacts: f64| (multixacts > 0.0).then(|| members / multixacts);
    let lately = mean(last.next_member - first.next_member, last.next_multixact - first.next_multixact);
    let sessions = server.settings.get("max_connections").and_then(|(value, _)| value.parse().ok()).unwrap_or(f64::MAX);
    Some(lately.into_iter().chain(mean(last.next_member, last.next_multixact)).fold(2.0, f64::max).min(sessions))
}

fn ages(entry: &statistics::DatabaseEntry) -> facts::Database {
    facts::Database {
        database: Some(entry.name.clone()),
        xid_age: entry.xid_age.map(u64::from),
        multixact_age: entry.multixact_age.map(u64::from),
        open: Some(entry.open),
    }
}

fn unseen(server: &Server, statistics: &Statistics, tables: &[TableState<'_>]) -> Vec<String> {
    let mut unseen = Vec::new();
    if !server.sees_activity {
        unseen.push(format!("The role {} lacks pg_monitor, so it does not see the progress of vacuums.", server.role));
    }
    if server.databases.iter().any(|entry| entry.xid_age.is_none()) {
        unseen
            .push("This export has no ages of databases, so one that was not read may be near wraparound.".to_owned());
    }
    // A database that is hardly written, as `postgres` usually is, can hide nothing but its age.
    let is_used = |name: &String| match statistics.pulses.last().and_then(|pulse| pulse.writes.get(name)) {
        Some(writes) => *writes >= FEW_DEAD,
        None => name != DEFAULT_DATABASE,
    };
    let unread = server
        .databases
        .iter()
        .filter(|entry| !entry.template && !entry.invalid && !statistics.databases.contains_key(&entry.name));
    let unread = unread.filter(|entry| is_used(&entry.name));
    let unread: Vec<_> = unread.map(|entry| entry.name.as_str()).collect();
    if !unread.is_empty() {
        unseen.push(format!(
            "The tables of some databases were not read ({}). A look reads all that the role may enter, and the export script one for each run.",
            some_of(&unread)
        ));
    }
    let loading = |table: &TableState<'_>| table.most_packed_pages.is_none() && tables::is_counted(table);
    let is_unknown = |table: &&TableState<'_>| {
        table.packed_pages.is_none() && table.owner.is_none() && table.pages >= Some(FEW_PAGES) && !loading(table)
    };
    let mut unknown: Vec<_> = tables.iter().filter(is_unknown).collect();
    unknown.sort_by_key(|table| std::cmp::Reverse(table.pages.unwrap_or_default() as u64));
    if !unknown.is_empty() {
        unseen.push(format!(
            "Bloat and row width cannot be told apart ({}). That takes pg_stats, which has a table after ANALYZE, \
             for a role that may read it (pg_read_all_data).",
            some_of(&unknown.iter().map(|table| table.name.name.as_str()).collect::<Vec<_>>())
        ));
    }
    unseen
}

fn some_of(names: &[&str]) -> String {
    match names {
        [first, second, third, rest @ ..] if rest.len() > 1 => {
            format!("{first}, {second}, {third} and {} more", rest.len())
        }
        _ => names.join(", "),
    }
}
