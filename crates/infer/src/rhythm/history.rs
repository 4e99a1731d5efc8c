//! The series of each table, from a server's own samples or from its monitoring.

use std::collections::BTreeMap;

use vacsim_ingest::import::{Figure, Observations, TableHistory};
use vacsim_ingest::statistics::{Reading, Statistics};

use super::Span;
use crate::observed::{scenario_name, window};

/// A manual VACUUM is counted as so many rows, which makes a burst of it.
const ROWS_OF_A_VACUUM: f64 = 1000.0;

/// What a series counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Counter {
    Inserts,
    Updates,
    Deletes,
    /// Rows that went with no delete, as by TRUNCATE.
    Truncated,
    ManualVacuums,
}

/// The counters of a server's tables over time.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// By database, if that is known, and name. Partitions are summed up under their parent's.
    pub(super) tables: BTreeMap<(Option<String>, String), Series>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Series(BTreeMap<Counter, Vec<Span>>);

impl Series {
    pub(super) fn get(&self, counter: Counter) -> &[Span] {
        self.0.get(&counter).map_or(&[], Vec::as_slice)
    }

    /// The rise of some counters together.
    pub(super) fn sum(&self, counters: &[Counter]) -> Vec<Span> {
        summed(counters.iter().map(|counter| self.get(*counter)))
    }

    fn of_readings(readings: &[Reading]) -> Self {
        let mut series = Self::default();
        for interval in window::intervals(readings) {
            let (counts, live) = (interval.counts, [interval.from, interval.to].map(|reading| reading.state.live));
            let is_emptied = live[1] - counts.inserts < (live[0] - counts.deletes) / 2.0;
            let rows = [
                (Counter::Inserts, counts.inserts),
                (Counter::Updates, counts.updates),
                (Counter::Deletes, counts.deletes),
                (Counter::Truncated, if is_emptied { (live[0] - counts.deletes).max(0.0) } else { 0.0 }),
                (Counter::ManualVacuums, counts.manual_vacuums * ROWS_OF_A_VACUUM),
            ];
            for (counter, rows) in rows {
                series.0.entry(counter).or_default().push(Span::new(interval.from.at_s, interval.to.at_s, rows));
            }
        }
        series
    }

    /// Monitoring may have any of the counters, each at times of its own.
    fn of_monitoring(table: &TableHistory) -> Self {
        let spans = |figure| {
            let pairs = table.series(figure).zip(table.series(figure).skip(1));
            let spans = pairs.map(|((from_s, from), (to_s, to))| Span::new(from_s, to_s, to - from));
            spans.filter(|span| span.rows >= 0.0).collect()
        };
        let figures = [
            (Counter::Inserts, Figure::Inserts),
            (Counter::Updates, Figure::Updates),
            (Counter::Deletes, Figure::Deletes),
        ];
        Self(figures.map(|(counter, figure)| (counter, spans(figure))).into())
    }

    /// Partitions are emptied and vacuumed one by one, so only their writes add up.
    fn of_partitions(mut partitions: Vec<Self>) -> Self {
        if partitions.len() == 1 {
            return partitions.remove(0);
        }
        let sum = |counter| (counter, summed(partitions.iter().map(|partition| partition.get(counter))));
        Self([Counter::Inserts, Counter::Updates, Counter::Deletes].map(sum).into())
    }
}

/// One series from several, with a span between every two of their readings that any of them covers.
fn summed<'a>(series: impl Iterator<Item = &'a [Span]>) -> Vec<Span> {
    let spans: Vec<_> = series.flatten().collect();
    let mut times_s: Vec<_> = spans.iter().flat_map(|span| [span.from_s, span.to_s]).collect();
    times_s.sort_by(f64::total_cmp);
    times_s.dedup();
    let mut rows = vec![None; times_s.len()];
    for span in spans {
        let first = times_s.partition_point(|at_s| *at_s < span.from_s);
        for at in (first..times_s.len()).take_while(|at| times_s[*at] < span.to_s) {
            *rows[at].get_or_insert(0.0) += span.rows * (times_s[at + 1] - times_s[at]) / span.seconds();
        }
    }
    times_s.windows(2).zip(rows).filter_map(|(ends, rows)| Some(Span::new(ends[0], ends[1], rows?))).collect()
}

impl History {
    /// From samples of the server, or a history that was read as such.
    pub fn of_statistics(statistics: &Statistics) -> Self {
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for (name, database) in &statistics.databases {
            for (definition, relation) in database.tables() {
                let own = (&definition.schema, &definition.name);
                let (schema, table) = definition.parent.as_ref().map_or(own, |parent| (&parent.schema, &parent.name));
                let family = families.entry((Some(name.clone()), scenario_name(schema, table))).or_default();
                family.push(Series::of_readings(&relation.readings));
            }
        }
        Self { tables: families.into_iter().map(|(name, all)| (name, Series::of_partitions(all))).collect() }
    }

    /// From the exports of a monitoring system.
    pub fn of_monitoring(observations: &Observations) -> Self {
        let tables = observations.tables.iter().map(|(name, table)| {
            ((name.database.clone(), scenario_name(&name.schema, &name.name)), Series::of_monitoring(table))
        });
        Self { tables: tables.collect() }
    }

    /// The Unix times of its first reading and its last, if they differ.
    pub fn ends_s(&self) -> Option<(f64, f64)> {
        let all = self.tables.values().flat_map(|series| series.0.values());
        let ends = all.filter_map(|spans| Some((spans.first()?.from_s, spans.last()?.to_s)));
        ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}
