//! Disk that holds nothing of use: heaps and indexes far larger than their rows need, and the WAL that a slot keeps.

use vacsim_change::MIB;
use vacsim_pg::Setting;
use vacsim_pg::human::{self, bytes, number, percent};
use vacsim_pg::page::PAGE_BYTES;

use crate::cause;
use crate::facts::{Bulk, Facts, Index, Size, Table};
use crate::finding::{Figure, Finding, FindingKind, Severity};
use crate::limits::{self, FEW_PAGES, LAX_SHARE, MANY_PAGES};
use crate::remedy::{MAX_STATEMENTS, Remedy};
use crate::statements;
use crate::wording::also_affected;

const KIND: FindingKind = FindingKind::Bloat;
/// How many times the needed size is bloat, for what has settled and for what keeps growing.
pub(crate) const HEAP_FACTORS: (f64, f64) = (2.0, 1.5);
/// A B-tree under random changes settles about half empty.
pub(crate) const INDEX_FACTORS: (f64, f64) = (3.0, 2.2);

pub(super) fn find(facts: &Facts<'_>) -> Vec<Finding> {
    [heaps(facts), indexes(facts), left_by_a_step(facts), kept_wal(facts)].into_iter().flatten().collect()
}

fn pages(count: f64) -> String {
    human::pages(count as u64)
}

/// The pages that are wasted, if that is bloat and no other finding accounts for it.
fn waste(facts: &Facts<'_>, table: &Table, size: Option<Size>, (settled, growing): (f64, f64)) -> Option<f64> {
    let (size, needed) = (size?, size?.needed?);
    let is_bloat = |pages: f64, needed: f64, factor: f64| pages >= (factor * needed).max(needed + FEW_PAGES);
    let arose = size.start.is_some_and(|(pages, needed)| !is_bloat(pages, needed, settled));
    let has_other_cause = || cause::of(facts, table).is_some() || cause::held(facts, table).is_some();
    (is_bloat(size.pages / (1.0 + size.error), needed, if size.growth.is_some() { growing } else { settled })
        && !(arose && bulk_behind(table, size).is_none() && has_other_cause()))
    .then_some(size.pages - needed)
}

/// The delete or update whose rows took most of the room that is wasted.
fn bulk_behind(table: &Table, size: Size) -> Option<&Bulk> {
    let needed = size.needed?;
    table.bulk.as_ref().filter(|bulk| bulk.share * needed >= (size.pages - needed) / 2.0)
}

/// `The delete of 120M rows (step 1)`.
fn subject_of(bulk: &Bulk) -> String {
    format!("The {} of {} rows (step {})", bulk.verb, number(bulk.rows), bulk.step)
}

/// The finding about a heap or an index, without its remedy. `others` ends its symptom.
fn describe(table: &Table, subject: &str, size: Size, others: &str, cause: &str) -> Finding {
    let needed = size.needed.unwrap_or(0.0);
    let growing = if size.growth.is_some() { ", and still grows" } else { "" };
    let symptom = format!(
        "{subject} is {} bloat{growing}: it has {} where {} would do{others}",
        percent(1.0 - needed / size.pages),
        pages(size.pages),
        pages(needed)
    );
    let start = size
        .start
        .map(|(then, needed)| format!("At the start it had {} where {} would do.", pages(then), pages(needed)));
    let growth =
        size.growth.map(|share| format!("It grew by {} for each row in the last third of the run.", percent(share)));
    let bulk = bulk_behind(table, size);
    let step = bulk.map(|bulk| format!("{} leaves that many dead tuples. ", subject_of(bulk)));
    Finding::new(KIND, if size.pages - needed >= MANY_PAGES { Severity::Warning } else { Severity::Notice }, symptom)
        .stating(Figure::Bytes, size.pages * f64::from(PAGE_BYTES))
        .stating(Figure::NeededBytes, needed.floor() * f64::from(PAGE_BYTES))
        .since(bulk.map(|bulk| bulk.start_s))
        .because(step.unwrap_or_default() + cause)
        .shown_by(start.into_iter().chain(growth))
}

/// For tables that keep growing, unless their trigger is early already.
fn vacuum_sooner(facts: &Facts<'_>, growing: &[&Table]) -> Remedy {
    let lax = growing.iter().filter(|table| table.threshold >= Some(LAX_SHARE * table.rows()));
    let wanted: Vec<_> = lax.filter_map(|table| Some((*table, table.threshold? / 4.0))).collect();
    let text = if wanted.is_empty() { "" } else { "Vacuum sooner to slow the growth down." };
    Remedy::new(text).changing(facts, &facts.server.trigger_at(&wanted))
}

/// What a rewrite of a table and its indexes wins, and what their new copy takes. TOAST is rewritten with its owner.
fn rewrite(facts: &Facts<'_>, table: &Table) -> [String; 2] {
    let family = facts.tables.iter().filter(|other| other.name == table.name);
    let sizes = family.flat_map(|table| table.indexes.iter().map(|index| index.size).chain([table.heap])).flatten();
    let (old, new) = sizes.fold((0.0, 0.0), |(old, new), it| (old + it.pages, new + it.needed.unwrap_or(it.pages)));
    [old - new, new].map(pages)
}

fn heaps(facts: &Facts<'_>) -> Option<Finding> {
    let waste = |table: &Table| waste(facts, table, table.heap, HEAP_FACTORS);
    let tables = facts.worst(|table| waste(table).is_some(), |table| waste(table).unwrap_or(0.0));
    let (worst, size) = (*tables.first()?, tables[0].heap?);
    let cause = match size.growth {
        Some(_) => "Rows are written to new pages faster than vacuum frees room that they can use.",
        None => "Vacuum makes room for new rows, but gives none back unless the last pages are empty.",
    };
    let others = also_affected(&tables.iter().map(|table| &table.label).collect::<Vec<_>>());
    let finding = describe(worst, &format!("The heap of {}", worst.label), size, &others, cause).on(tables.clone());
    let [won, room] = rewrite(facts, worst);
    let ways = match worst.is_catalog() {
        true => "A catalog takes only VACUUM FULL, which blocks every query that uses it until it ends.",
        false => "pg_repack does that while the table is in use; VACUUM FULL blocks every query on it until it ends.",
    };
    let large_objects = match worst.name.name.as_str() {
        "pg_largeobject" => " First remove the large objects that no row refers to, with vacuumlo.",
        _ => "",
    };
    let full = |table: &&Table| statements::vacuum_full(&table.name, &rewrite(facts, table)[1]);
    let remedy = Remedy::new(format!(
        "If new rows will fill that room, leave it. Otherwise a rewrite of it and its indexes wins {won}, and needs \
         {room} free meanwhile. {ways}{large_objects}"
    ))
    .running(tables.iter().take(MAX_STATEMENTS).map(full));
    let growing: Vec<_> =
        tables.iter().copied().filter(|table| table.heap.is_some_and(|heap| heap.growth.is_some())).collect();
    Some(finding.mended_by(facts, vacuum_sooner(facts, &growing).then(remedy)))
}

fn indexes(facts: &Facts<'_>) -> Option<Finding> {
    // Rewriting a bloated heap rebuilds its indexes too.
    let tables = facts.tables.iter().filter(|table| waste(facts, table, table.heap, HEAP_FACTORS).is_none());
    let all = tables.flat_map(|table| table.indexes.iter().map(move |index| (table, index)));
    let mut found: Vec<_> = all
        .filter_map(|(table, index)| Some((table, index, waste(facts, table, index.size, INDEX_FACTORS)?)))
        .collect();
    found.sort_by(|a, b| b.2.total_cmp(&a.2));
    let (table, index, won) = *found.first()?;
    let names: Vec<_> = found.iter().map(|(_, index, _)| &index.name).collect();
    let cause = "A B-tree reuses a page only once it is empty, so pages that keep a few entries stay.";
    let subject = format!("The index {} of {}", index.name, table.label);
    let finding = describe(table, &subject, index.size?, &also_affected(&names), cause).on(found.iter().map(|it| it.0));
    let room = |index: &Index| pages(index.size.and_then(|size| size.needed).unwrap_or(0.0));
    let remedy = Remedy::new(format!(
        "REINDEX CONCURRENTLY wins {}, needs {} free meanwhile, and blocks no query.",
        pages(won),
        room(index)
    ))
    .running(
        found
            .iter()
            .take(MAX_STATEMENTS)
            .map(|(table, index, _)| statements::reindex(&table.name, &index.name, &room(index))),
    );
    let growing = found.iter().filter(|(_, index, _)| index.size.is_some_and(|size| size.growth.is_some()));
    let growing: Vec<_> = growing.map(|(table, ..)| *table).collect();
    Some(finding.mended_by(facts, vacuum_sooner(facts, &growing).then(remedy)))
}

/// One large delete or update that stays below the trigger. The trigger is not to blame, since nothing gathered.
fn left_by_a_step(facts: &Facts<'_>) -> Option<Finding> {
    let is_left = |table: &Table| {
        let is_many = table.now.is_some_and(|now| limits::is_late(now) && Some(now.dead) <= now.threshold);
        table.bulk.as_ref().is_some_and(|bulk| bulk.is_uncleared.last() == Some(&true))
            && is_many
            && cause::of(facts, table).is_none()
    };
    let tables = facts.worst(is_left, Table::dead_peak);
    let worst = tables.first()?;
    let remedy = Remedy::new("Vacuum the table after that step.").running([statements::vacuum(worst, facts.major())]);
    let cause =
        format!("{} leaves them, and they are too few to start an autovacuum.", subject_of(worst.bulk.as_ref()?));
    let finding = Finding::of_pile(KIND, facts, &tables, worst.now?, ", and ends with them");
    Some(Finding { severity: Severity::Notice, ..finding }.because(cause).mended_by(facts, remedy))
}

fn kept_wal(facts: &Facts<'_>) -> Option<Finding> {
    // Checkpoints keep up to max_wal_size anyway.
    let usual_bytes = facts.setting(Setting::MaxWalSize) * MIB;
    let slot = facts
        .slots
        .iter()
        .max_by(|a, b| a.wal_bytes.total_cmp(&b.wal_bytes))
        .filter(|it| it.wal_bytes > 2.0 * usual_bytes)?;
    let (cause, remedy) = match slot.is_active {
        true => ("Its consumer is connected, and lags.", Remedy::new("Let the consumer catch up.")),
        false => (
            "No consumer is connected, and a slot keeps all the WAL that its consumer has not read.",
            Remedy::new(
                "Start the consumer, or drop the slot, which needs no room and frees that WAL at the next checkpoint.",
            )
            .running([statements::drop_slot(&slot.name)]),
        ),
    };
    let symptom = format!("The replication slot \"{}\" keeps {} of WAL on the disk.", slot.name, bytes(slot.wal_bytes));
    let remedy = remedy.then(Remedy::new("max_slot_wal_keep_size bounds it."));
    let finding = Finding::new(KIND, Severity::Warning, symptom).stating(Figure::Bytes, slot.wal_bytes);
    Some(finding.because(cause).mended_by(facts, remedy))
}
