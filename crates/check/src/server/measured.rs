//! What a scenario's tables really did, by samples of the server's statistics.

use std::collections::{BTreeMap, HashMap};

use vacsim::Scenario;
use vacsim_ingest::statistics::{Counters, Database, Definition, Oid, Reading, Relation, Statistics};

use super::Window;

/// An interval that is so many times as long as the usual one is a gap, in which the dead tuples are not known.
const GAP: f64 = 10.0;

/// A table of a scenario with all its partitions, or their TOAST tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Part {
    /// Its position in the scenario.
    pub(crate) source: usize,
    pub(crate) is_toast: bool,
}

/// A table of the server.
#[derive(Clone, Copy)]
struct Real<'a> {
    database_name: &'a str,
    database: &'a Database,
    definition: &'a Definition,
    relation: &'a Relation,
}

/// The server's tables that each table of a scenario stands for.
pub(super) struct Tables<'a>(Vec<Vec<Real<'a>>>);

impl<'a> Tables<'a> {
    pub(super) fn of(scenario: &Scenario, statistics: &'a Statistics) -> Self {
        let mut by_name = HashMap::<_, Vec<usize>>::new();
        scenario
            .tables
            .iter()
            .enumerate()
            .for_each(|(at, table)| by_name.entry(table.name_parts()).or_default().push(at));
        let mut found = vec![Vec::new(); scenario.tables.len()];
        for (database_name, database) in &statistics.databases {
            // A database of another name may stand for the scenario's, unless the server has that one too.
            let position = |schema: &String, name: &String| {
                let namesakes = by_name.get(&(schema.clone(), name.clone()))?;
                let exact = namesakes.iter().find(|at| scenario.tables[**at].database() == database_name);
                let is_free = |at: &&usize| {
                    namesakes.len() == 1 && !statistics.databases.contains_key(scenario.tables[**at].database())
                };
                exact.or(namesakes.first().filter(is_free)).copied()
            };
            for (definition, relation) in database.tables() {
                let parent = || position(&definition.parent.as_ref()?.schema, &definition.parent.as_ref()?.name);
                let real = Real { database_name, database, definition, relation };
                position(&definition.schema, &definition.name)
                    .or_else(parent)
                    .into_iter()
                    .for_each(|at| found[at].push(real));
            }
        }
        Self(found)
    }

    /// Those that were still there at the end.
    pub(super) fn present(&self, source: usize) -> impl Iterator<Item = &'a Definition> {
        self.0[source].iter().filter(|real| is_present(real.database, real.relation)).map(|real| real.definition)
    }
}

fn is_present(database: &Database, relation: &Relation) -> bool {
    relation.readings.last().is_some_and(|last| Some(last.at_s) >= database.sampled_at_s)
}

/// One part over a window. Sizes and rows are those at its end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Measured {
    pub(crate) counts: Counters,
    pub(super) dead_mean: f64,
    pub(super) rows: f64,
    pub(super) heap_pages: Option<f64>,
    pub(super) index_pages: Option<f64>,
    /// `relallvisible`.
    pub(super) visible_pages: Option<f64>,
    /// 0 if it is not known.
    pub(super) xid_age_peak: f64,
    pub(super) multixact_age_peak: f64,
    /// `None` for a history.
    pub(super) indexes: Option<usize>,
    /// The samples that met an autovacuum of it, and the time that they stand for.
    pub(crate) sightings: usize,
    pub(crate) vacuum_s: f64,
    /// The longest that one of those had run.
    pub(super) longest_seen_s: f64,
}

impl Measured {
    /// Every part that has two readings in a window of Unix times.
    pub(crate) fn of(scenario: &Scenario, statistics: &Statistics, window: Window) -> BTreeMap<Part, Self> {
        let (mut all, mut parts) = (BTreeMap::<Part, Self>::new(), HashMap::<(&str, Oid), Part>::new());
        for (source, tables) in Tables::of(scenario, statistics).0.into_iter().enumerate() {
            for Real { database_name, database, definition, relation } in tables {
                let indexes: Vec<_> = definition.indexes.iter().map(|index| index.oid).collect();
                let toast = definition.toast.and_then(|oid| {
                    Some((true, oid, database.relations.get(&oid)?, Vec::from_iter(definition.toast_index)))
                });
                for (is_toast, oid, relation, indexes) in
                    [(false, definition.oid, relation, indexes)].into_iter().chain(toast)
                {
                    let readings = within(&relation.readings, window);
                    if readings.len() < 2 {
                        continue;
                    }
                    let own = all.entry(Part { source, is_toast }).or_default();
                    own.add_readings(readings, window);
                    if is_present(database, relation) {
                        own.add_state(database, relation, Some(indexes).filter(|_| !statistics.is_history()));
                    }
                    parts.insert((database_name, oid), Part { source, is_toast });
                }
            }
        }
        for pair in statistics.pulses.windows(2).filter(|pair| pair[0].at_s >= window.from_s) {
            for vacuum in pair[1].vacuums.iter().filter(|vacuum| vacuum.is_autovacuum != Some(false)) {
                let Some(own) = parts.get(&(vacuum.database.as_str(), vacuum.oid)).and_then(|part| all.get_mut(part))
                else {
                    continue;
                };
                (own.sightings, own.vacuum_s) = (own.sightings + 1, own.vacuum_s + pair[1].at_s - pair[0].at_s);
                own.longest_seen_s =
                    own.longest_seen_s.max(vacuum.started_at_s.map_or(0.0, |at_s| pair[1].at_s - at_s));
            }
        }
        all
    }

    fn add_readings(&mut self, readings: &[Reading], window: Window) {
        let mut steps_s: Vec<_> = readings.windows(2).map(|pair| pair[1].at_s - pair[0].at_s).collect();
        steps_s.sort_by(f64::total_cmp);
        let (mut dead_s, mut covered_s, mut gaps_s) = (0.0, 0.0, 0.0);
        for pair in readings.windows(2) {
            let (from, to, seconds) = (&pair[0].state, &pair[1].state, pair[1].at_s - pair[0].at_s.max(window.from_s));
            let Some(counts) = pair[1].since(&pair[0]) else {
                gaps_s += seconds;
                continue;
            };
            self.counts = self.counts.combine(&counts, |sum, count| sum + count);
            // Thinned readings are as fair a sample of the dead tuples as close ones, but two cannot stand for a long time.
            match seconds > (GAP * steps_s[steps_s.len() / 2]).max(window.seconds() / GAP) && counts.writes() > 0.0 {
                true => gaps_s += seconds,
                false => (dead_s, covered_s) = (dead_s + seconds * from.dead.midpoint(to.dead), covered_s + seconds),
            }
        }
        // A partition counts for the time in which it was there.
        if covered_s > 0.0 {
            self.dead_mean += dead_s / covered_s * ((covered_s + gaps_s) / window.seconds()).min(1.0);
        }
        for state in readings.iter().map(|reading| &reading.state) {
            self.xid_age_peak = self.xid_age_peak.max(state.xid_age.into());
            self.multixact_age_peak = self.multixact_age_peak.max(state.multixact_age.into());
        }
    }

    fn add_state(&mut self, database: &Database, relation: &Relation, indexes: Option<Vec<Oid>>) {
        let add =
            |sum: &mut Option<f64>, more: Option<f64>| *sum = more.map(|more| more + sum.unwrap_or_default()).or(*sum);
        let last = &relation.readings[relation.readings.len() - 1].state;
        self.rows += last.live;
        add(&mut self.heap_pages, relation.pages.map(f64::from));
        add(&mut self.visible_pages, last.class.map(|class| class.all_visible));
        let pages = |oid: &Oid| database.relations.get(oid)?.pages.map(f64::from);
        add(&mut self.index_pages, indexes.as_ref().and_then(|indexes| indexes.iter().map(pages).sum()));
        self.indexes = indexes.map(|indexes| indexes.len());
    }
}

/// The readings in a window. Of a stretch without change only the ends are kept, so one that reaches into it counts too.
fn within(readings: &[Reading], window: Window) -> &[Reading] {
    let first = readings.partition_point(|reading| reading.at_s < window.from_s);
    let is_idle =
        |before: &usize| readings.get(first).is_some_and(|it| it.state.counters == readings[*before].state.counters);
    &readings[first.checked_sub(1).filter(is_idle).unwrap_or(first)..]
}
