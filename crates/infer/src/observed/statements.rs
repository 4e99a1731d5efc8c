//! The statements that name a table.

use std::collections::BTreeMap;

use vacsim_ingest::statistics::{Database, Reading, StatementCount, Verb};

use crate::math::{median, ratio};

/// More statements than this that do the same are one statement under several IDs.
const MOST_ALIKE: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct Statements {
    /// Those that ran in the window, with their counts there.
    recent: Vec<StatementCount>,
    /// All of them, with their counts since the last reset.
    totals: Vec<StatementCount>,
    /// The time between the two readings of `pg_stat_statements`.
    pub(crate) seconds: f64,
}

impl Statements {
    pub(super) fn new<'a>(
        counts: impl Iterator<Item = &'a [StatementCount; 2]>,
        database: &Database,
        readings: &[Reading],
    ) -> Self {
        let (mut recent, totals): (Vec<_>, Vec<_>) = joined(counts).into_iter().map(Into::into).unzip();
        recent.retain(|count| count.calls > 0.0);
        // They are read after the last pause. The last sample waits for the maps and the rows to be read too.
        let gaps: Vec<_> = readings.windows(2).map(|pair| pair[1].at_s - pair[0].at_s).collect();
        let overrun_s = gaps.last().zip(median(gaps.clone())).map_or(0.0, |(last, usual)| (last - usual).max(0.0));
        let (from_s, to_s) =
            database.statements_at_s.first().zip(database.statements_at_s.last()).unwrap_or((&0.0, &0.0));
        let is_last = readings.last().is_some_and(|last| last.at_s == *to_s);
        Self { recent, totals, seconds: to_s - from_s - if is_last { overrun_s } else { 0.0 } }
    }

    /// Those of a kind that ran in the window.
    pub(crate) fn recent(&self, verb: Verb) -> impl Iterator<Item = &StatementCount> {
        self.recent.iter().filter(move |count| count.verb == verb)
    }

    /// The one of a kind that took most rows: in the window, or else since the last reset.
    pub(crate) fn main(&self, verb: Verb) -> Option<&StatementCount> {
        [&self.recent, &self.totals].into_iter().find_map(|counts| {
            let of_kind = counts.iter().filter(|count| count.verb == verb && count.rows > 0.0 && count.calls > 0.0);
            of_kind.max_by(|a, b| a.rows.total_cmp(&b.rows))
        })
    }

    /// The one of a kind that has run most often since the last reset, if it has run again.
    pub(crate) fn repeated(&self, verb: Verb) -> Option<&StatementCount> {
        self.totals.iter().filter(|it| it.verb == verb && it.calls > 1.0).max_by(|a, b| a.calls.total_cmp(&b.calls))
    }

    /// The counts of one since the last reset.
    pub(crate) fn total(&self, id: &str) -> Option<&StatementCount> {
        self.totals.iter().find(|total| total.id == id)
    }

    /// Those that updated rows. The totals stand in for a window that saw none.
    pub(crate) fn updates(&self) -> Vec<&StatementCount> {
        let updates = |count: &&StatementCount| {
            matches!(count.verb, Verb::Update | Verb::Upsert) && count.rows > 0.0 && !count.columns.is_empty()
        };
        let recent: Vec<_> = self.recent.iter().filter(updates).collect();
        if recent.is_empty() { self.totals.iter().filter(updates).collect() } else { recent }
    }

    /// Of those of a kind that took rows in the window.
    pub(crate) fn rows_per_call(&self, verb: Verb) -> f64 {
        let taking = || self.recent(verb).filter(|it| it.rows > 0.0);
        ratio(taking().map(|it| it.rows).sum(), taking().map(|it| it.calls).sum())
    }

    pub(crate) fn per_s(&self, count: f64) -> f64 {
        ratio(count, self.seconds)
    }
}

/// A statement gets a new ID for each length of its lists, and for each temporary table that it reads. Apart, its rare
/// forms would each look like a job.
fn joined<'a>(counts: impl Iterator<Item = &'a [StatementCount; 2]>) -> Vec<[StatementCount; 2]> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for counts @ [_, it] in counts {
        alike
            .entry((it.verb as u8, &it.columns, &it.filter, &it.ranged, it.skip_locked))
            .or_default()
            .push(counts.clone());
    }
    for group in alike.values_mut().filter(|group| group.len() > MOST_ALIKE) {
        let others = group.split_off(1);
        for (at, sum) in group[0].iter_mut().enumerate() {
            sum.id.insert_str(0, "like ");
            for other in others.iter().map(|counts| &counts[at]) {
                (sum.calls, sum.rows, sum.seconds) =
                    (sum.calls + other.calls, sum.rows + other.rows, sum.seconds + other.seconds);
            }
        }
    }
    alike.into_values().flatten().collect()
}
