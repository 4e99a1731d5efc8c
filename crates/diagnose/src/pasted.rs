//! The state that snapshots, histories and logs show. They add to what is already known, and replace none of it.

use std::collections::{BTreeMap, BTreeSet};

use vacsim::report::StallKind;
use vacsim_findings::facts::{Database, Holder, Queue, Session, Slot, Stall};
use vacsim_findings::limits::WRAPAROUND_AGE;
use vacsim_ingest::import::{Figure, Observations, Progress, TableHistory, TableName};
use vacsim_ingest::locks::{LockQueue, Process};
use vacsim_ingest::log::{Countdown, Summary, TableSummary};
use vacsim_ingest::time::Zone;
use vacsim_pg::Major;
use vacsim_pg::page::PAGE_BYTES;

use crate::state::{IndexState, ServerState, TableFinder, TableState, Trend, Writes, holder_kind};

/// The table of an index whose row does not name it.
const UNNAMED: &str = "a table that is not named";

fn pages(bytes: f64) -> f64 {
    (bytes / f64::from(PAGE_BYTES)).round()
}

fn packed(pages: Option<f64>, bloat_share: Option<f64>) -> Option<f64> {
    Some((pages? * (1.0 - bloat_share?)).ceil())
}

fn fill<T>(known: &mut Option<T>, other: Option<T>) {
    *known = known.take().or(other);
}

pub(crate) fn add_observations(state: &mut ServerState<'_>, observations: &Observations) {
    let histories = || observations.tables.values().chain(observations.databases.values());
    let read_at = histories().filter_map(|history| history.readings().next_back()).map(|(at_s, _)| at_s);
    fill(&mut state.now_s, read_at.chain(observations.latest_s).reduce(f64::max));
    state.mention(state.now_s);
    fill(&mut state.xid_rate, histories().filter_map(|history| history.rate(Figure::XidAge)).reduce(f64::max));
    let mut finder = TableFinder::of(&state.tables);
    for (name, history) in &observations.tables {
        let table = finder.entry(&mut state.tables, name);
        add_table(table, history);
        let times = [table.last_vacuum_s, table.last_analyze_s];
        times.into_iter().for_each(|time| state.mention(time));
    }
    // A measure outranks an estimate, and the size may be from a third result.
    for figure in [Figure::BloatShare, Figure::EstimatedBloatShare] {
        for (name, history) in &observations.tables {
            let table = finder.entry(&mut state.tables, name);
            fill(&mut table.packed_pages, packed(table.pages, history.latest(figure)));
        }
    }
    for row in &observations.indexes {
        let is_nameless = row.table.name.is_empty();
        let name = if is_nameless { &TableName { name: UNNAMED.to_owned(), ..row.table.clone() } } else { &row.table };
        let table = finder.entry(&mut state.tables, name);
        (table.is_nameless, table.is_unlisted) = (table.is_nameless || is_nameless, is_nameless);
        let position = table.indexes.iter().position(|index| index.name == row.name).unwrap_or_else(|| {
            table.indexes.push(IndexState { name: row.name.clone(), ..IndexState::default() });
            table.indexes.len() - 1
        });
        // A scan in any reading shows that it is used.
        let index = &mut table.indexes[position];
        index.scans = index.scans.into_iter().chain(row.scans).reduce(f64::max);
        index.is_needed |= row.is_needed || row.name.ends_with("_pkey");
        fill(&mut index.pages, row.bytes.map(pages));
        fill(&mut index.packed_pages, packed(index.pages, row.bloat_share));
    }
    for (name, history) in &observations.databases {
        let age = |figure| history.latest(figure).map(|age| age as u64);
        add_database(state, Some(name).filter(|name| !name.is_empty()), age(Figure::XidAge), age(Figure::MultixactAge));
    }
    let mut known: BTreeSet<_> = state.holders.iter().map(|holder| (holder.kind, holder.name.clone())).collect();
    // Of several readings of a holder, the last counts.
    for row in observations.holders.iter().rev().filter(|row| known.insert((holder_kind(row.kind), row.name.clone()))) {
        let held_s = row.held_s.or(state.latest_s.zip(row.started_at_s).map(|(now, then)| (now - then).max(0.0)));
        state.holders.push(Holder {
            kind: holder_kind(row.kind),
            name: row.name.clone(),
            database: row.database.clone(),
            xid_age: row.xid_age.map(|age| age as u64),
            held_s,
            open: true,
            detail: row.state.clone(),
            state: row.state.clone(),
            xid: row.xid,
            since_s: row.started_at_s,
            step: None,
        });
    }
    add_vacuums(state, &observations.progress);
    let slots = observations.slots.iter().filter(|_| !state.is_captured);
    state.slots.extend(slots.map(|it| Slot {
        name: it.name.clone(),
        is_active: it.is_active,
        wal_bytes: it.wal_bytes,
    }));
    add_queues(state, &mut finder, &observations.lock_queues());
    state.notes.extend(observations.notes.iter().cloned());
}

fn add_table(table: &mut TableState<'_>, history: &TableHistory) {
    let get = |figure| history.latest(figure);
    let later = |a, b| get(a).into_iter().chain(get(b)).reduce(f64::max);
    let writes = |of: &dyn Fn(Figure) -> Option<f64>| {
        let counts = [Figure::Inserts, Figure::Updates, Figure::HotUpdates, Figure::Deletes].map(of);
        let [inserts, updates, hot_updates, deletes] = counts.map(Option::unwrap_or_default);
        counts.iter().any(Option::is_some).then_some(Writes { inserts, updates, hot_updates, deletes })
    };
    table.is_nameless |= history.is_nameless;
    if table.options.is_empty() {
        table.options = history.options();
    }
    fill(&mut table.live, get(Figure::Live));
    fill(&mut table.dead, get(Figure::Dead));
    fill(&mut table.reltuples, get(Figure::Reltuples));
    fill(&mut table.inserts_since_vacuum, get(Figure::InsertsSinceVacuum));
    fill(&mut table.mods_since_analyze, get(Figure::ModsSinceAnalyze));
    fill(&mut table.xid_age, get(Figure::XidAge));
    fill(&mut table.multixact_age, get(Figure::MultixactAge));
    fill(&mut table.pages, history.heap_bytes().map(pages));
    fill(&mut table.index_pages, history.index_bytes().map(pages));
    fill(&mut table.all_visible_pages, get(Figure::AllVisiblePages));
    fill(&mut table.totals, writes(&get));
    fill(&mut table.autovacuums, get(Figure::Autovacuums));
    fill(&mut table.last_autovacuum_s, get(Figure::LastAutovacuum));
    fill(&mut table.last_vacuum_s, later(Figure::LastAutovacuum, Figure::LastVacuum));
    fill(&mut table.last_analyze_s, later(Figure::LastAutoanalyze, Figure::LastAnalyze));
    table.allow_for_reset();
    // Another size may have TOAST in it. Counters that were reset say nothing of the rows.
    let is_of_heap =
        get(Figure::HeapBytes).is_some() || get(Figure::Pages).is_some() && get(Figure::Pages) == table.pages;
    let was_counted = [table.last_vacuum_s, table.last_analyze_s].into_iter().any(|at_s| at_s > Some(0.0));
    let rows = get(Figure::Reltuples).or(table.live.filter(|_| was_counted)).filter(|rows| *rows > 0.0 && is_of_heap);
    fill(&mut table.most_packed_pages, rows.map(|rows| rows.max(table.live.unwrap_or(0.0))));

    let points = history
        .readings()
        .filter_map(|(at_s, figures)| Some((at_s, figures.get(Figure::Dead)?, figures.get(Figure::Autovacuums))));
    let trend = Trend::new(writes(&|figure| history.rate(figure)).unwrap_or_default(), &points.collect::<Vec<_>>());
    // The longer view has the better rates.
    if trend.as_ref().map(|trend| trend.seconds) > table.trend.as_ref().map(|trend| trend.seconds) {
        table.trend = trend;
    }
}

fn add_database(state: &mut ServerState<'_>, name: Option<&String>, xid_age: Option<u64>, multixact_age: Option<u64>) {
    let position = state.databases.iter().position(|known| known.database.as_ref() == name).unwrap_or_else(|| {
        state.databases.push(Database { database: name.cloned(), ..Database::default() });
        state.databases.len() - 1
    });
    fill(&mut state.databases[position].xid_age, xid_age);
    fill(&mut state.databases[position].multixact_age, multixact_age);
}

/// Rows of one process on one table are readings of one vacuum. One that the latest reading lacks has ended.
fn add_vacuums(state: &mut ServerState<'_>, rows: &[Progress]) {
    let (sessions, readings): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.phase.is_empty());
    let session_of = |row: &Progress| sessions.iter().rfind(|session| row.pid.is_some() && session.pid == row.pid);
    let is_alone = |session: &&&Progress| session.pid.is_none() || readings.iter().all(|row| row.pid != session.pid);
    let mut by_process = BTreeMap::<_, Vec<Progress>>::new();
    for row in readings.iter().chain(sessions.iter().filter(is_alone)) {
        let joined = session_of(row).map_or((*row).clone(), |session| with_session(row, session));
        by_process.entry((row.pid, row.oid, &row.table)).or_default().push(joined);
    }
    let mut vacuums: Vec<_> = by_process.into_values().collect();
    let time = |row: &Progress| row.at_s.or(row.elapsed_s).unwrap_or(0.0);
    vacuums.iter_mut().for_each(|readings| readings.sort_by(|a, b| time(a).total_cmp(&time(b))));
    let latest_s = vacuums.iter().flatten().filter_map(|row| row.at_s).reduce(f64::max);
    vacuums.retain(|readings| readings.last().is_some_and(|last| last.at_s.is_none() || last.at_s == latest_s));
    if !state.is_captured {
        state.vacuums = vacuums;
    }
}

/// A row of `pg_stat_progress_vacuum`, with what its process's row of `pg_stat_activity` adds.
fn with_session(row: &Progress, session: &Progress) -> Progress {
    let earlier_s = row.at_s.zip(session.at_s).map_or(0.0, |(own, other)| other - own);
    Progress {
        table: row.table.clone().or(session.table.clone()),
        elapsed_s: row.elapsed_s.or(session.elapsed_s.map(|elapsed_s| elapsed_s - earlier_s)),
        is_automatic: row.is_automatic.or(session.is_automatic),
        is_forced: row.is_forced || session.is_forced,
        ..row.clone()
    }
}

fn add_queues(state: &mut ServerState<'_>, finder: &mut TableFinder, queues: &[LockQueue]) {
    for queue in queues {
        let session = |process: Process| Session { pid: process.pid, since_s: process.since_s, xid: None };
        let table = queue.table.as_ref().map(|name| state.mention_table(finder, name));
        let duration_s = queue.waited_s.unwrap_or(0.0);
        state.stalls.push(Stall {
            table,
            label: queue.oid.map_or("a table".to_owned(), |oid| format!("relation {oid}")),
            kind: match () {
                _ if queue.is_behind_forced_vacuum => StallKind::BehindForcedVacuum,
                _ if queue.is_exclusive => StallKind::BehindCommand,
                _ => StallKind::ExclusiveLock,
            },
            duration_s,
            total_s: duration_s,
            is_untimed: queue.waited_s.is_none(),
            queue: Some(Queue {
                request: session(queue.request),
                is_exclusive: queue.is_exclusive,
                blocker: queue.blocker.map(session),
                behind: queue.behind.len() as u64,
                behind_pids: queue.behind.clone(),
                // A look shows what still waits.
                has_ended: queue.has_ended || state.is_captured,
            }),
            ..Stall::default()
        });
    }
}

pub(crate) fn add_log<'a>(state: &mut ServerState<'a>, log: &'a Summary) {
    state.log = Some(log);
    let last_s = log.last_at.filter(|_| !matches!(log.zone, Zone::Unknown(_)));
    state.mention(last_s);
    fill(&mut state.now_s, last_s.filter(|_| state.tables.is_empty()));
    fill(&mut state.xid_rate, log.alarms.xids.as_ref().and_then(Countdown::rate).or(log.xid_rate));
    let newest = log.versions.as_ref().map(|versions| (*versions.end()).max(Major::OLDEST.number()));
    fill(&mut state.postgres, newest.and_then(|number| i64::from(number).try_into().ok()));
    let mut finder = TableFinder::of(&state.tables);
    for logged in &log.tables {
        add_logged(finder.entry(&mut state.tables, &TableName::parse(logged.database.clone(), &logged.table)), logged);
    }
    forget_moved_indexes(&mut state.tables);
    for failure in log.alarms.failures.iter().filter(|failure| !failure.table.is_empty()) {
        state.mention_table(&mut finder, &TableName::parse(failure.database.clone(), &failure.table));
    }
    for skip in &log.alarms.skips {
        let namesake = state.tables.iter().position(|table| table.name.name == skip.table);
        let position =
            namesake.unwrap_or_else(|| state.mention_table(&mut finder, &TableName::parse(None, &skip.table)));
        state.tables[position].skipped_vacuums = skip.count;
    }
    add_queues(state, &mut finder, &log.lock_queues);
    let age = |countdown: &Countdown| countdown.left.map(|left| (WRAPAROUND_AGE as u64).saturating_sub(left));
    if let Some(countdown) = &log.alarms.xids {
        add_database(state, countdown.database.as_ref(), age(countdown), None);
    }
    if let Some(countdown) = &log.alarms.multixacts {
        add_database(state, countdown.database.as_ref(), None, age(countdown));
    }
    state.notes.extend(log.notes.iter().cloned());
}

/// A table that is renamed keeps its indexes, so a log has their names under two tables. They belong to the later one.
fn forget_moved_indexes(tables: &mut [TableState<'_>]) {
    let ended_s = |table: &TableState<'_>| table.logged?.entries.as_ref()?.last.ended_at;
    let mut logged: Vec<_> = tables.iter_mut().filter(|table| table.is_only_logged).collect();
    logged.sort_by(|a, b| ended_s(b).unwrap_or(0.0).total_cmp(&ended_s(a).unwrap_or(0.0)));
    let mut seen = BTreeSet::new();
    for TableState { name, indexes, .. } in logged {
        indexes.retain(|index| seen.insert((name.database.clone(), name.schema.clone(), index.name.clone())));
    }
}

fn add_logged<'a>(table: &mut TableState<'a>, logged: &'a TableSummary) {
    table.logged = Some(logged);
    let Some(entries) = &logged.entries else { return };
    let (first, last, number) = (&entries.first, &entries.last, |figure: Option<u64>| figure.map(|n| n as f64));
    table.is_only_logged = table.dead.is_none();
    let kept = number(last.tuples_not_removable);
    fill(&mut table.dead, kept);
    fill(&mut table.live, number(last.tuples_remain).map(|remain| (remain - kept.unwrap_or(0.0)).max(0.0)));
    fill(&mut table.pages, number(last.pages_remain));
    if table.indexes.is_empty() {
        let index = |name: &str, pages| IndexState {
            name: name.to_owned(),
            pages: number(Some(pages)),
            ..IndexState::default()
        };
        table.indexes = last.indexes.iter().map(|logged| index(&logged.name, logged.pages)).collect();
    }
    fill(&mut table.index_pages, table.indexes.iter().filter_map(|index| index.pages).reduce(|a, b| a + b));

    // What died between the first vacuum and the last was either cleared by one of the later ones, or is still there.
    let span_s = last.ended_at.zip(first.ended_at).map(|(last, first)| last - first).filter(|span| *span > 0.0);
    let Some(seconds) = span_s.filter(|_| table.trend.is_none()) else { return };
    let kept_before = number(first.tuples_not_removable).unwrap_or(0.0);
    let died = (logged.cleared.saturating_sub(first.cleared()) as f64 + kept.unwrap_or(0.0) - kept_before).max(0.0);
    let rows_before = number(first.tuples_remain).map(|remain| remain - kept_before);
    let growth = table.live.zip(rows_before).map_or(0.0, |(now, before)| now - before);
    let deletes = (-growth).clamp(0.0, died);
    let rates =
        Writes { inserts: growth.max(0.0), updates: died - deletes, hot_updates: 0.0, deletes }.times(1.0 / seconds);
    table.trend = Some(Trend { seconds, rates, dead_rate: died / seconds, readings: Vec::new() });
}
