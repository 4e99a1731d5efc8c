//! The state that snapshots, histories and logs show. They add to what is already known, and replace none of it.

use std::collections::{BTreeMap, BTreeSet};

use vacsim_findings::facts::{Database, Holder};
use vacsim_findings::limits::WRAPAROUND_AGE;
use vacsim_ingest::import::{Figure, Observations, Progress, TableHistory, TableName};
use vacsim_ingest::log::{Countdown, Summary, TableSummary};
use vacsim_pg::Major;
use vacsim_pg::page::PAGE_BYTES;

use crate::state::{IndexState, ServerState, TableFinder, TableState, Trend, Writes, holder_kind};

fn pages(bytes: f64) -> f64 {
    (bytes / f64::from(PAGE_BYTES)).round()
}

fn fill<T>(known: &mut Option<T>, other: Option<T>) {
    *known = known.take().or(other);
}

pub(crate) fn add_observations(state: &mut ServerState<'_>, observations: &Observations) {
    let histories = || observations.tables.values().chain(observations.databases.values());
    let read_at = histories().filter_map(|history| history.readings().next_back()).map(|(at_s, _)| at_s);
    fill(&mut state.now_s, read_at.chain(observations.progress.iter().filter_map(|row| row.at_s)).reduce(f64::max));
    state.mention(state.now_s);
    fill(&mut state.xid_rate, histories().filter_map(|history| history.rate(Figure::XidAge)).reduce(f64::max));
    let mut finder = TableFinder::of(&state.tables);
    for (name, history) in &observations.tables {
        let table = finder.entry(&mut state.tables, name);
        add_table(table, history);
        let times = [table.last_vacuum_s, table.last_analyze_s];
        times.into_iter().for_each(|time| state.mention(time));
    }
    for row in &observations.indexes {
        let table = finder.entry(&mut state.tables, &row.table);
        let position = table.indexes.iter().position(|index| index.name == row.name).unwrap_or_else(|| {
            table.indexes.push(IndexState { name: row.name.clone(), ..IndexState::default() });
            table.indexes.len() - 1
        });
        // A scan in any reading shows that it is used.
        let index = &mut table.indexes[position];
        index.scans = Some(index.scans.unwrap_or(0.0).max(row.scans));
        index.is_needed |= row.is_needed || row.name.ends_with("_pkey");
        fill(&mut index.pages, row.bytes.map(pages));
    }
    for (name, history) in &observations.databases {
        let age = |figure| history.latest(figure).map(|age| age as u64);
        add_database(state, Some(name), age(Figure::XidAge), age(Figure::MultixactAge));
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
        table.options.clone_from(&history.options);
    }
    fill(&mut table.live, get(Figure::Live));
    fill(&mut table.dead, get(Figure::Dead));
    fill(&mut table.reltuples, get(Figure::Reltuples));
    fill(&mut table.inserts_since_vacuum, get(Figure::InsertsSinceVacuum));
    fill(&mut table.mods_since_analyze, get(Figure::ModsSinceAnalyze));
    fill(&mut table.xid_age, get(Figure::XidAge));
    fill(&mut table.multixact_age, get(Figure::MultixactAge));
    let heap_bytes = get(Figure::TotalBytes).map(|total| (total - get(Figure::IndexBytes).unwrap_or(0.0)).max(0.0));
    fill(&mut table.pages, get(Figure::HeapBytes).map(pages).or(get(Figure::Pages)).or(heap_bytes.map(pages)));
    let index_bytes = get(Figure::TotalBytes).zip(get(Figure::HeapBytes)).map(|(total, heap)| (total - heap).max(0.0));
    fill(&mut table.index_pages, get(Figure::IndexBytes).or(index_bytes).map(pages));
    fill(&mut table.all_visible_pages, get(Figure::AllVisiblePages));
    fill(&mut table.totals, writes(&get));
    fill(&mut table.autovacuums, get(Figure::Autovacuums));
    fill(&mut table.last_autovacuum_s, get(Figure::LastAutovacuum));
    fill(&mut table.last_vacuum_s, later(Figure::LastAutovacuum, Figure::LastVacuum));
    fill(&mut table.last_analyze_s, later(Figure::LastAutoanalyze, Figure::LastAnalyze));
    table.allow_for_reset();
    // A size in bytes may have TOAST in it, and relpages goes with reltuples.
    let rows = get(Figure::Reltuples).filter(|rows| *rows > 0.0 && get(Figure::Pages) == table.pages);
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
    let mut by_process = BTreeMap::<_, Vec<Progress>>::new();
    rows.iter().for_each(|row| by_process.entry((row.pid, row.oid, &row.table)).or_default().push(row.clone()));
    let mut vacuums: Vec<_> = by_process.into_values().collect();
    let time = |row: &Progress| row.at_s.or(row.elapsed_s).unwrap_or(0.0);
    vacuums.iter_mut().for_each(|readings| readings.sort_by(|a, b| time(a).total_cmp(&time(b))));
    let latest_s = rows.iter().filter_map(|row| row.at_s).reduce(f64::max);
    vacuums.retain(|readings| readings.last().is_some_and(|last| last.at_s.is_none() || last.at_s == latest_s));
    if !state.is_captured {
        state.vacuums = vacuums;
    }
}

pub(crate) fn add_log<'a>(state: &mut ServerState<'a>, log: &'a Summary) {
    state.log = Some(log);
    state.mention(log.last_at);
    fill(&mut state.now_s, log.last_at.filter(|_| state.tables.is_empty()));
    fill(&mut state.xid_rate, log.alarms.xids.as_ref().and_then(Countdown::rate).or(log.xid_rate));
    let newest = log.versions.as_ref().map(|versions| (*versions.end()).max(Major::OLDEST.number()));
    fill(&mut state.postgres, newest.and_then(|number| i64::from(number).try_into().ok()));
    let mut finder = TableFinder::of(&state.tables);
    for logged in &log.tables {
        add_logged(finder.entry(&mut state.tables, &TableName::parse(logged.database.clone(), &logged.table)), logged);
    }
    for failure in log.alarms.failures.iter().filter(|failure| !failure.table.is_empty()) {
        state.mention_table(&mut finder, &TableName::parse(failure.database.clone(), &failure.table));
    }
    let age = |countdown: &Countdown| countdown.left.map(|left| (WRAPAROUND_AGE as u64).saturating_sub(left));
    if let Some(countdown) = &log.alarms.xids {
        add_database(state, countdown.database.as_ref(), age(countdown), None);
    }
    if let Some(countdown) = &log.alarms.multixacts {
        add_database(state, countdown.database.as_ref(), None, age(countdown));
    }
    state.notes.extend(log.notes.iter().cloned().chain(log.unread_examples.iter().map(ToString::to_string)));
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
