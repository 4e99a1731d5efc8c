//! The state that a table starts in.

use vacsim::Scenario;
use vacsim::scenario::{Start, Table, VacuumProgress, limits};
use vacsim_ingest::statistics::{Progress, Reading, Relation};
use vacsim_pg::Setting;
use vacsim_pg::page::{MAX_LINE_POINTERS, tuples_per_page};

use super::period::Period;
use super::remarks::{Guess, Remark};
use super::widths;
use crate::hypothesis::Hypothesis;
use crate::math::{ratio, share};
use crate::observed::{Observed, last_vacuum, window};

/// `picked_rows` are the updates of the window that were no stage of a life.
pub(super) fn describe(
    observed: &Observed<'_>,
    hypothesis: &Hypothesis,
    period: Period<'_>,
    server: &Scenario,
    picked_rows: f64,
    table: &mut Table,
    remarks: &mut Vec<Remark>,
) {
    let now = period.reading(observed);
    let mut own = start(observed.relation, now);
    if observed.relation.pages.is_none() {
        if observed.is_shapeless() {
            let with_slack = |pages: u64| ((pages as f64 / (1.0 - hypothesis.slack)) as u64).min(limits::PAGES);
            own.heap_pages = settled_pages(observed, table, server).map(with_slack);
            remarks.push(Remark::guess(
                Guess::Shape,
                ".start",
                "heap_pages has room for the dead rows between two vacuums",
            ));
        } else {
            remarks.push(Remark::guess(Guess::Locked, ".start", "heap_pages is relpages"));
        }
    }
    if !observed.is_history {
        own.hot_dead_tuples = (last_vacuum::hot_dead_tuples(observed, now, server) as u64).min(own.dead_tuples);
    }
    if period.lead_s() > 0.0 {
        own = just_vacuumed(pages_before(observed, period.lead_s()).or(own.heap_pages));
    } else if let Some(map) = observed.relation.map.as_ref().filter(|_| matches!(period, Period::Future)) {
        // The map was read at the end of the window.
        set_visibility(&mut own, share(map.all_visible, map.pages), Some(share(map.all_frozen, map.pages)));
    } else {
        let counts = &observed.totals.counts;
        let in_order = match table.life.is_empty() {
            true => 0.0,
            false => counts.updates - picked_rows + if hypothesis.lives.is_random { 0.0 } else { counts.deletes },
        };
        age_visibility(observed, hypothesis, now, share(in_order, counts.changes()), &mut own, remarks);
    }
    own.packed = (hypothesis.packed * 100.0).floor() / 100.0;
    if let Some((in_use, all)) = hypothesis.pages_in_use.zip(observed.relation.pages) {
        own.empty_pages = own.heap_pages.unwrap_or_default().saturating_sub(in_use.into());
        let text = format!("empty_pages, as its rows seem to be on {in_use} of its {all} pages");
        remarks.extend((in_use < all).then(|| Remark::guess(Guess::EmptyPages, ".start", text)));
    }
    own.sparse_pages = (hypothesis.sparse * own.heap_pages.unwrap_or_default() as f64).round() as u64;
    own.heap_pages = own.heap_pages.map(|pages| pages.max(table.rows.div_ceil(MAX_LINE_POINTERS as u64)));
    let mut toast = observed.toast.map(|toast| start(toast, window::reading_at(&toast.readings, now.at_s)));
    let definition = observed.definition;
    let toast_index = definition.toast_index.and_then(|oid| observed.database.relations.get(&oid));
    if let Some((toast, index)) = toast.as_mut().zip(toast_index) {
        toast.index_pages = index.pages_at(now.at_s).map(|pages| (pages.round() as u64).clamp(1, limits::PAGES));
    }
    for (oid, start) in [(Some(definition.oid), Some(&mut own)), (definition.toast, toast.as_mut())] {
        let Some((oid, start)) = oid.zip(start).filter(|_| matches!(period, Period::Future)) else { continue };
        let running = observed.running.iter().find(|vacuum| vacuum.oid == oid && vacuum.is_autovacuum != Some(false));
        start.vacuum = running.map(|vacuum| progress(vacuum));
        if start.vacuum.is_none() && observed.database.vacuuming.contains(&oid) {
            remarks.push(Remark::guess(Guess::Vacuuming, "", "the vacuum that was under way starts afresh"));
        }
    }
    (table.start, table.toast_start) = (Some(own), toast);
}

fn progress(vacuum: &Progress) -> VacuumProgress {
    let of_heap = |pages: f64| (share(pages, vacuum.heap_blks_total) * 1e3).floor() / 1e3;
    let mut progress = VacuumProgress::default();
    progress.scanned = of_heap(vacuum.heap_blks_scanned);
    (progress.indexes, progress.vacuumed) = match vacuum.phase.as_str() {
        _ if progress.scanned < 1.0 => (0.0, 0.0),
        "initializing" | "scanning heap" => (0.0, 0.0),
        // Up to PostgreSQL 16 nothing shows how many indexes are done.
        "vacuuming indexes" => {
            (share(vacuum.indexes_processed.unwrap_or_default(), vacuum.indexes_total.unwrap_or_default()), 0.0)
        }
        "vacuuming heap" => (1.0, of_heap(vacuum.heap_blks_vacuumed)),
        _ => (1.0, 1.0),
    };
    progress
}

fn start(relation: &Relation, now: &Reading) -> Start {
    let (state, mut start) = (&now.state, Start::default());
    let count = |value: f64| (value as u64).min(limits::ROWS);
    start.dead_tuples = count(state.dead);
    start.inserts_since_vacuum = count(state.inserts_since_vacuum);
    start.mods_since_analyze = count(state.mods_since_analyze);
    start.xid_age = u64::from(state.xid_age).min(limits::AGE);
    start.multixact_age = u64::from(state.multixact_age).min(limits::AGE);
    let pages = relation.pages_at(now.at_s).or(state.class.map(|class| class.pages)).map(|pages| pages.max(0.0));
    start.heap_pages = pages.map(|pages| (pages.round() as u64).min(limits::PAGES));
    let Some((class, pages)) = state.class.zip(pages) else { return start };

    start.reltuples =
        Some(class.tuples.clamp(-1.0, limits::ROWS as f64)).filter(|tuples| *tuples != window::rows(state));
    if pages > 0.0 {
        set_visibility(
            &mut start,
            share(class.all_visible, pages),
            class.all_frozen.map(|frozen| share(frozen, pages)),
        );
    }
    start
}

/// The pages of the heap some time before the window. Inserts and updates that are not HOT take room, and are taken to
/// have taken as much each as they did in the window.
fn pages_before(observed: &Observed<'_>, lead_s: f64) -> Option<u64> {
    let (first, totals) = (observed.first(), &observed.totals);
    let pages = observed.relation.pages_at(first.at_s)?;
    let growth = (f64::from(observed.relation.pages?) - pages).max(0.0);
    let (counts, earlier) = (&totals.counts, &first.state.counters);
    let not_hot = share(earlier.updates - earlier.hot_updates, earlier.updates);
    let takers = lead_s * totals.per_s(counts.inserts + not_hot * counts.updates);
    Some((pages - growth * ratio(takers, counts.inserts + counts.updates - counts.hot_updates)).max(0.0).round() as u64)
}

fn just_vacuumed(heap_pages: Option<u64>) -> Start {
    let mut start = Start::default();
    (start.heap_pages, start.all_visible) = (heap_pages, Some(1.0));
    start
}

fn set_visibility(start: &mut Start, visible: f64, frozen: Option<f64>) {
    let thousandths = |share: f64| (share * 1e3).round() / 1e3;
    start.all_visible = Some(thousandths(visible));
    start.all_frozen = frozen.map(|frozen| thousandths(frozen.min(visible)));
}

/// `relallvisible` dates from the last vacuum or analyze, so this takes off the pages that have been touched since.
/// `in_order` is the share of the changes that are stages of a life, which go through the pages one after another.
fn age_visibility(
    observed: &Observed<'_>,
    hypothesis: &Hypothesis,
    now: &Reading,
    in_order: f64,
    start: &mut Start,
    remarks: &mut Vec<Remark>,
) {
    let counts = &observed.totals.counts;
    let since_analyze = now.state.mods_since_analyze * share(counts.changes(), counts.writes());
    let mut earlier = observed.readings.iter().rev().skip_while(|reading| reading.at_s > now.at_s);
    let before_vacuum = earlier.find(|reading| reading.state.counters.vacuums() < now.state.counters.vacuums());
    let since_vacuum = before_vacuum.map(|reading| now.state.counters.changes() - reading.state.counters.changes());
    let changes = since_analyze.min(since_vacuum.unwrap_or(f64::MAX));
    let (Some(visible), Some(pages)) = (start.all_visible.filter(|_| changes > 0.0), start.heap_pages) else { return };
    let load = ratio(changes * (1.0 - in_order), pages as f64);
    let picked = hypothesis.skew.touched_share(load);
    let untouched = (1.0 - picked).clamp(0.0, 1.0) * (1.0 - share(changes * in_order, observed.rows()));
    set_visibility(start, visible * untouched, start.all_frozen.map(|frozen| frozen * untouched));
    if visible > 0.0 {
        remarks.push(Remark::guess(
            Guess::Visibility,
            ".start",
            "all_visible, from relallvisible and the changes since",
        ));
    }
}

/// A table that has long been updated has room for the dead rows that gather between two vacuums.
fn settled_pages(observed: &Observed<'_>, table: &Table, server: &Scenario) -> Option<u64> {
    let scale_factor = server.resolved_settings().ok()?.get(Setting::AutovacuumVacuumScaleFactor);
    let room = (table.rows as f64 * scale_factor).min(observed.totals.counts.changes());
    let rows = table.rows as f64 + room.max(observed.first().state.dead);
    let per_page = tuples_per_page(widths::ASSUMED_TUPLE_BYTES, observed.fillfactor(server.postgres));
    Some(((rows / f64::from(per_page)).ceil() as u64).min(limits::PAGES))
}
