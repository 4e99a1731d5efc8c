//! A history of cumulative counters, as the statistics from which a scenario is inferred.

use vacsim_pg::page::PAGE_BYTES;

use super::error::ImportError;
use super::field::{Field, Figure};
use super::observations::Observations;
use super::table_history::{Figures, TableHistory};
use crate::statistics::{Counters, Definition, Reading, State, Statistics};

/// The database of a table that names none, as in a scenario.
const DEFAULT_DATABASE: &str = "postgres";
const NEEDED: [Figure; 5] = [Figure::Dead, Figure::Live, Figure::Inserts, Figure::Updates, Figure::Deletes];

/// The columns that a history needs, for a message.
pub(super) fn wanted() -> String {
    [Field::Time].into_iter().chain(NEEDED.map(Field::Figure)).map(Field::name).collect::<Vec<_>>().join(", ")
}

impl Observations {
    /// The tables' readings as statistics. A reading that lacks a counter is a gap, and is left out.
    pub fn statistics(&self) -> Result<Statistics, ImportError> {
        let has = |figure| self.tables.values().any(|table| table.latest(figure).is_some());
        let is_timed = self.tables.values().any(|table| table.readings().next().is_some());
        let missing = NEEDED.into_iter().find(|figure| !has(*figure)).map(Field::Figure);
        if let Some(names) = missing.or((!is_timed).then_some(Field::Time)).map(Field::names) {
            let lack = if self.header_line.is_some() { "the header has no column" } else { "there is no series" };
            let message = format!("{lack} {} (or {}); a history needs {}", names[0], names[1], wanted());
            return Err(ImportError::new(self.header_line, message));
        }
        let mut statistics = Statistics::default();
        self.notes.iter().for_each(|note| statistics.note(note));
        if has(Figure::TableBytes) && !has(Figure::ToastBytes) {
            statistics.note("The sizes include TOAST, so they are used only for tables whose rows are narrow.");
        }
        if !has(Figure::HotUpdates) {
            statistics.note("The history has no column hotUpdates, so no update is taken to be HOT.");
        }
        let (mut has_interval, mut gaps) = (false, 0);
        for (oid, (name, table)) in (1..).zip(&self.tables) {
            let readings = readings(table)?;
            gaps += table.readings().len() - readings.len();
            has_interval |= readings.len() > 1;
            let database = name.database.as_deref().unwrap_or(DEFAULT_DATABASE);
            let relation =
                statistics.databases.entry(database.to_owned()).or_default().relations.entry(oid).or_default();
            let (schema, name, options) = (name.schema.clone(), name.name.clone(), table.options());
            relation.definition = Some(Definition { oid, schema, name, options, ..Definition::default() });
            let pages = |figures: Figures<'_>| Some((figures.heap_bytes()? / f64::from(PAGE_BYTES)) as u32);
            let sizes = table.readings().filter_map(|(at_s, figures)| Some((at_s, pages(figures)?)));
            relation.sizes = sizes.collect();
            relation.pages = relation.sizes.last().map(|(_, pages)| *pages);
            relation.readings = readings;
        }
        if !has_interval {
            return Err(ImportError::new(None, "a rate takes two rows of one table, at different times; export more"));
        }
        if gaps > 0 {
            statistics.note(format!("Readings that lack a counter were left out ({gaps})."));
        }
        Ok(statistics)
    }
}

fn readings(table: &TableHistory) -> Result<Vec<Reading>, ImportError> {
    // A counter that is missing from one reading would look like a reset.
    let optional = [Figure::HotUpdates, Figure::Autovacuums, Figure::ManualVacuums, Figure::InsertsSinceVacuum];
    let stated = optional.into_iter().filter(|figure| table.series(*figure).count() * 2 > table.readings().len());
    let stated: Vec<_> = stated.chain(NEEDED).collect();
    let whole = table.readings().filter(|(_, figures)| stated.iter().all(|figure| figures.get(*figure).is_some()));
    let mut readings: Vec<_> = whole.clone().map(|(at_s, figures)| reading(at_s, figures, &stated)).collect();
    let has_fallen = |at: &usize| readings[*at].state.counters.fell_from(&readings[at - 1].state.counters);
    let falls: Vec<_> = (1..readings.len()).filter(has_fallen).collect();
    if falls.len() * 4 > readings.len().max(4) {
        let message = "the counters fall here, and too often for resets; give running totals, as pg_stat_user_tables \
                       has them, and not the change since the row before";
        let line = whole.map(|(_, figures)| figures.line()).nth(falls[0]).flatten();
        return Err(ImportError::new(line, message));
    }
    if !stated.contains(&Figure::Autovacuums) {
        count_vacuums(&mut readings);
    }
    Ok(readings)
}

fn reading(at_s: f64, figures: Figures<'_>, stated: &[Figure]) -> Reading {
    let count = |figure| figures.get(figure).filter(|_| stated.contains(&figure)).unwrap_or_default();
    let gauge = |figure| figures.get(figure).unwrap_or_default();
    let counters = Counters {
        inserts: count(Figure::Inserts),
        updates: count(Figure::Updates),
        hot_updates: count(Figure::HotUpdates),
        newpage_updates: figures.get(Figure::NewpageUpdates),
        deletes: count(Figure::Deletes),
        manual_vacuums: count(Figure::ManualVacuums),
        autovacuums: count(Figure::Autovacuums),
        ..Counters::default()
    };
    let state = State {
        counters,
        live: count(Figure::Live),
        dead: count(Figure::Dead),
        inserts_since_vacuum: count(Figure::InsertsSinceVacuum),
        mods_since_analyze: gauge(Figure::ModsSinceAnalyze),
        xid_age: gauge(Figure::XidAge) as u32,
        multixact_age: gauge(Figure::MultixactAge) as u32,
        ..State::default()
    };
    Reading { at_s, after_reset: false, state }
}

/// A vacuum shows as a fall in the inserts since the last one, in the XID age, or to under half the dead rows.
fn count_vacuums(readings: &mut [Reading]) {
    for at in 1..readings.len() {
        let (before, now) = (&readings[at - 1].state, &readings[at].state);
        let inserted = now.counters.inserts - before.counters.inserts;
        let has_inserts = before.inserts_since_vacuum + now.inserts_since_vacuum > 0.0;
        let is_vacuumed = (has_inserts && now.inserts_since_vacuum < before.inserts_since_vacuum + inserted / 2.0)
            || now.xid_age < before.xid_age
            || (!has_inserts && now.dead < before.dead / 2.0);
        let is_reset = Counters { autovacuums: f64::MAX, ..now.counters }.fell_from(&before.counters);
        readings[at].state.counters.autovacuums = before.counters.autovacuums + f64::from(is_vacuumed && !is_reset);
    }
}
