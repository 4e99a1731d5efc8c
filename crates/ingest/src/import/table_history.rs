//! The readings of one table, or of one database.

use std::collections::BTreeMap;

use vacsim_pg::page::PAGE_BYTES;

use super::error::ImportError;
use super::field::{Field, Figure};
use super::row::{Notation, Row};

/// A row that is wider than this is moved into the TOAST table.
const WIDEST_ROW_BYTES: f64 = 2032.0;

/// The readings of one table. Each figure has its own series, since monitoring exports millions of single figures.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TableHistory {
    /// Those that state their time, by milliseconds since 1970.
    timed: BTreeMap<Figure, BTreeMap<i64, f64>>,
    /// The last of the others.
    untimed: BTreeMap<Figure, f64>,
    /// The line of each time that was a row.
    lines: BTreeMap<i64, usize>,
    /// Storage parameters, each `name=value`.
    pub(super) options: Vec<String>,
    /// The input gives it no name, so that of the file stands in.
    pub is_nameless: bool,
}

/// One reading of a table.
#[derive(Clone, Copy, Debug)]
pub struct Figures<'a> {
    history: &'a TableHistory,
    millis: i64,
}

impl Figures<'_> {
    /// A figure, if the reading has it.
    pub fn get(&self, figure: Figure) -> Option<f64> {
        self.history.timed.get(&figure)?.get(&self.millis).copied()
    }

    /// The line that it was read from.
    pub(super) fn line(&self) -> Option<usize> {
        self.history.lines.get(&self.millis).copied().filter(|line| *line > 0)
    }

    pub(super) fn heap_bytes(&self) -> Option<f64> {
        stated_heap_bytes(|figure| self.get(figure))
    }
}

fn millis(at_s: f64) -> i64 {
    (at_s * 1e3).round() as i64
}

/// A size with the TOAST table in it stands for the heap only if the rows are too narrow, on average, to be toasted.
fn stated_heap_bytes(get: impl Fn(Figure) -> Option<f64>) -> Option<f64> {
    let without_toast = || {
        let (bytes, rows) = (get(Figure::TableBytes)?, get(Figure::Live).or(get(Figure::Reltuples)));
        let is_narrow = rows.is_none_or(|rows| bytes <= WIDEST_ROW_BYTES * (rows + get(Figure::Dead).unwrap_or(0.0)));
        get(Figure::ToastBytes).map(|toast| (bytes - toast).max(0.0)).or(is_narrow.then_some(bytes))
    };
    get(Figure::HeapBytes).or(get(Figure::Bytes)).or_else(without_toast)
}

impl TableHistory {
    /// The readings that state their time, with it in seconds since 1970, oldest first.
    pub fn readings(&self) -> impl DoubleEndedIterator<Item = (f64, Figures<'_>)> + ExactSizeIterator + Clone {
        let mut times: Vec<_> = self.timed.values().flat_map(BTreeMap::keys).copied().collect();
        times.sort();
        times.dedup();
        times.into_iter().map(|millis| (millis as f64 / 1e3, Figures { history: self, millis }))
    }

    /// The last known value of a figure.
    pub fn latest(&self, figure: Figure) -> Option<f64> {
        self.timed.get(&figure).and_then(|series| series.values().next_back()).or(self.untimed.get(&figure)).copied()
    }

    /// The times and values of a figure, oldest first.
    pub fn series(&self, figure: Figure) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.timed.get(&figure).into_iter().flatten().map(|(millis, value)| (*millis as f64 / 1e3, *value))
    }

    /// How much a counter rose, and in how many seconds. An interval in which it fell is left out.
    pub fn rise(&self, figure: Figure) -> Option<(f64, f64)> {
        let steps =
            self.series(figure).zip(self.series(figure).skip(1)).map(|(from, to)| (to.1 - from.1, to.0 - from.0));
        steps.filter(|(rise, _)| *rise >= 0.0).reduce(|sum, step| (sum.0 + step.0, sum.1 + step.1))
    }

    /// That rise, a second.
    pub fn rate(&self, figure: Figure) -> Option<f64> {
        self.rise(figure).map(|(rise, seconds)| rise / seconds)
    }

    /// The size of the heap, from whichever sizes are given.
    pub fn heap_bytes(&self) -> Option<f64> {
        let get = |figure| self.latest(figure);
        let rest = || {
            let others = [Figure::IndexBytes, Figure::ToastBytes].into_iter().filter_map(get).sum::<f64>();
            Some((get(Figure::TotalBytes).filter(|_| get(Figure::TableBytes).is_none())? - others).max(0.0))
        };
        let of_pages = get(Figure::Pages).map(|pages| pages * f64::from(PAGE_BYTES));
        // A size may have TOAST in it, and relpages never has.
        let is_unsure = get(Figure::HeapBytes).is_none() && get(Figure::Bytes).is_none();
        of_pages.filter(|_| is_unsure).or(stated_heap_bytes(get)).or_else(rest)
    }

    /// The size of all its indexes, likewise.
    pub fn index_bytes(&self) -> Option<f64> {
        let get = |figure| self.latest(figure);
        let with_toast =
            || Some(get(Figure::HeapBytes).or(get(Figure::Bytes))? + get(Figure::ToastBytes).unwrap_or(0.0));
        let rest = || Some((get(Figure::TotalBytes)? - get(Figure::TableBytes).or_else(with_toast)?).max(0.0));
        get(Figure::IndexBytes).or_else(rest)
    }

    /// Its storage parameters, each `name=value`.
    pub fn options(&self) -> Vec<String> {
        let is_off = self.latest(Figure::NoAutovacuum) == Some(1.0);
        self.options.iter().cloned().chain(is_off.then(|| "autovacuum_enabled=off".to_owned())).collect()
    }

    /// Gives the value that it had.
    pub(super) fn set(&mut self, figure: Figure, at_s: Option<f64>, value: f64) -> Option<f64> {
        match at_s {
            Some(at_s) => self.timed.entry(figure).or_default().insert(millis(at_s), value),
            None => self.untimed.insert(figure, value),
        }
    }

    /// Adds a series. Where another one has the same time, the higher value stays; this says whether any differed.
    pub(super) fn extend(&mut self, figure: Figure, points: impl Iterator<Item = (Option<f64>, f64)>) -> bool {
        let (timed, untimed): (Vec<_>, Vec<_>) =
            points.map(|(at_s, value)| (at_s, value.max(0.0))).partition(|it| it.0.is_some());
        if !timed.is_empty() && !self.timed.contains_key(&figure) {
            // A tree that is built at once has full nodes, and takes half the memory.
            self.timed
                .insert(figure, timed.iter().filter_map(|(at_s, value)| Some((millis((*at_s)?), *value))).collect());
            return false;
        }
        let mut has_rival = false;
        for (at_s, value) in timed.into_iter().chain(untimed) {
            if let Some(known) = self.set(figure, at_s, value).filter(|known| *known != value) {
                self.set(figure, at_s, known.max(value));
                has_rival = true;
            }
        }
        has_rival
    }

    pub(super) fn add(&mut self, row: &Row<'_>, at_s: Option<f64>, notation: Notation) -> Result<(), ImportError> {
        if let Some(options) = row.text(Field::Options) {
            let options = options.split(|c| "{}[]\", ".contains(c)).filter(|option| option.contains('='));
            self.options = options.map(str::to_owned).collect();
        }
        let earlier = at_s.and_then(|at_s| self.lines.insert(millis(at_s), row.line)).unwrap_or_default();
        for figure in row.figures() {
            let Some(value) = row.figure(figure, notation)? else { continue };
            if self.set(figure, at_s, value).is_some_and(|known| known != value)
                && at_s.is_some()
                && figure <= Figure::HotUpdates
            {
                let message = format!(
                    "it has the time of line {earlier} but other figures; give times in full, and a column relname if \
                     there are several tables"
                );
                return Err(ImportError::new(row.line, message));
            }
        }
        Ok(())
    }

    /// Rows without names may be those of several tables, whose counters then jump up and down.
    pub(super) fn check_is_one_table(&self) -> Result<(), ImportError> {
        let counters = [Figure::Inserts, Figure::Updates, Figure::Deletes];
        let pairs = self.readings().zip(self.readings().skip(1)).map(|((_, before), (_, after))| (before, after));
        let falls = pairs.filter(|(before, after)| {
            counters.iter().any(|figure| after.get(*figure).is_some_and(|now| Some(now) < before.get(*figure)))
        });
        let lines: Vec<_> = falls.map(|(_, after)| after.line()).collect();
        if lines.len() * 4 <= self.readings().count().max(4) {
            return Ok(());
        }
        let message = "the counters fall here, and too often for resets; give running totals, and a column relname if \
                       there are several tables";
        Err(ImportError::new(lines[0], message))
    }
}
