//! A migration's bulk inserts, updates and deletes.

use vacsim::SimTime;
use vacsim::scenario::{Action as Does, Filter, Step, Table, Values, limits};
use vacsim_migration::{Insertion, Lock, Rows, Term, Test};
use vacsim_pg::human::number;

use super::session::{Outcome, Refusal, Session};
use crate::maintenance::pick_live_rows;

/// A statement that changes fewer rows than this, and less than half of its table, is passed over.
const FEW_ROWS: f64 = 100.0;
/// The time that a bulk statement takes for a row in the heap, and for its entry in each index.
const ROW_S: f64 = 3e-6;
const ENTRY_S: f64 = 3e-6;
const GIVE_SHARE: &str = "put a comment such as -- vacsim: 10% before it";

/// The share of a table's rows that meet a term, if the scenario tells.
pub(super) fn selectivity(table: &Table, term: &Term) -> Option<f64> {
    let Term::Column(name, test) = term else { return None };
    let column = table.columns.iter().find(|column| column.name == *name)?;
    let is_key =
        table.indexes.iter().any(|index| index.unique && index.predicate.is_none() && index.columns == [name.as_str()]);
    match test {
        Test::IsNull => Some(column.null_frac).filter(|share| *share > 0.0),
        Test::IsNotNull => Some(1.0 - column.null_frac).filter(|share| *share > 0.0),
        Test::Among(values) if is_key => Some((values.len() as f64 / table.rows.max(1) as f64).min(1.0)),
        // Which of the values is the common one is not known.
        Test::Among(values) => {
            column.distinct.filter(|_| column.common == 0.0).map(|all| (values.len() as f64 / all as f64).min(1.0))
        }
        Test::AtLeast(_) | Test::AtMost(_) => None,
    }
}

/// The rows that a statement takes.
struct Choice {
    /// Their share of the table, or with a `range` of that.
    share: f64,
    /// The first and the last id, if it gives either.
    range: Option<(i64, i64)>,
    /// A term is not known, and is taken to hold for every row.
    is_upper_bound: bool,
}

impl Choice {
    fn of(table: &Table, rows: &Rows) -> Self {
        let mut choice = Self { share: 1.0, range: None, is_upper_bound: false };
        if let Some(share) = rows.share {
            return Self { share, ..choice };
        }
        let is_id = |name: &str| table.columns.iter().any(|it| it.name == name && it.values == Some(Values::Serial));
        for term in &rows.condition {
            let (first, last) = choice.range.unwrap_or((1, table.rows as i64));
            match (term, selectivity(table, term)) {
                (_, Some(share)) => choice.share *= share,
                (Term::Column(name, Test::AtLeast(id)), _) if is_id(name) => choice.range = Some((*id.max(&1), last)),
                (Term::Column(name, Test::AtMost(id)), _) if is_id(name) => {
                    choice.range = Some((first, *id.min(&(limits::ROWS as i64))))
                }
                _ => choice.is_upper_bound = true,
            }
        }
        match rows.limit.map(|limit| limit as f64 / table.rows.max(1) as f64).filter(|share| *share < choice.share) {
            Some(share) => Self { share, range: None, is_upper_bound: false },
            None => choice,
        }
    }

    fn rows(&self, table: &Table) -> f64 {
        self.share * self.range.map_or(table.rows as f64, |(first, last)| (last as f64 - first as f64 + 1.0).max(0.0))
    }

    fn filter(&self, table: &Table) -> Filter {
        match self.range {
            Some((1, last)) if self.share == 1.0 => Filter::First(last.max(0) as u64),
            Some((first, last)) if self.share == 1.0 && last == table.rows as i64 => Filter::After(first as u64 - 1),
            None if self.share == 1.0 => Filter::All,
            _ => Filter::Random((self.rows(table) / table.rows.max(1) as f64).min(1.0)),
        }
    }

    fn is_few(&self, table: &Table) -> bool {
        self.rows(table) < FEW_ROWS.min(table.rows.max(1) as f64 / 2.0)
    }
}

impl Session {
    /// The same rows, by the scenario's names for their columns. A name may also be another table's, or a variable.
    fn choice(&self, position: usize, rows: &Rows) -> Choice {
        let mut rows = rows.clone();
        for term in &mut rows.condition {
            if let Term::Column(name, _) = term {
                *name = self.column(position, name).unwrap_or_default();
            }
        }
        Choice::of(&self.scenario.tables[position], &rows)
    }

    pub(super) fn update(&mut self, position: usize, columns: &[String], rows: &Rows) -> Outcome {
        let (choice, mut step) = (self.choice(position, rows), self.step(position, Does::Update));
        for name in columns {
            let own = self.column(position, name)?;
            step.set.extend(Some(own).filter(|own| !step.set.contains(own)));
        }
        if step.set.is_empty() || choice.is_few(&self.scenario.tables[position]) {
            return Ok(());
        }
        if choice.is_upper_bound {
            let most = number(choice.rows(&self.scenario.tables[position]).round());
            self.note(&format!(
                "the update is taken to change {most} rows, the most that it can. If it changes fewer, {GIVE_SHARE}."
            ));
        }
        self.push_bulk(position, step, &choice, rows);
        Ok(())
    }

    pub(super) fn delete(&mut self, position: usize, rows: &Rows) -> Outcome {
        let choice = self.choice(position, rows);
        if choice.is_few(&self.scenario.tables[position]) {
            return Ok(());
        }
        // A table without rows has no trouble, so the most that it can delete is not the worst case.
        if choice.is_upper_bound {
            return Err(Refusal::Unread(format!("the share of the rows that it deletes is not known; {GIVE_SHARE}")));
        }
        pick_live_rows(&mut self.scenario, position);
        self.push_bulk(position, self.step(position, Does::Delete), &choice, rows);
        Ok(())
    }

    pub(super) fn insert(&mut self, position: usize, insertion: &Insertion) -> Outcome {
        let rows = self.inserted_rows(insertion)?;
        if rows >= FEW_ROWS {
            let mut step = self.step(position, Does::Insert);
            step.rows = Some(rows.min(limits::ROWS as f64) as u64);
            self.push(step);
        }
        Ok(())
    }

    fn inserted_rows(&self, insertion: &Insertion) -> Outcome<f64> {
        match insertion {
            Insertion::Listed(rows) => Ok(*rows as f64),
            Insertion::Selected(source, rows) => {
                let unknown = || Refusal::Unread("the number of its rows is not known".to_owned());
                let sources = self.find(source).ok().filter(|sources| !sources.is_empty()).ok_or_else(unknown)?;
                Ok(sources.into_iter().map(|at| self.choice(at, rows).rows(&self.scenario.tables[at])).sum())
            }
        }
    }

    /// Says so if many rows go into a new table.
    pub(super) fn note_copy(&mut self, insertion: &Insertion) {
        if let Some(rows) = self.inserted_rows(insertion).ok().filter(|rows| *rows >= FEW_ROWS) {
            self.note(&format!(
                "it copies up to {} rows into a new table, which is not simulated.",
                number(rows.round())
            ));
        }
    }

    fn push_bulk(&mut self, position: usize, mut step: Step, choice: &Choice, rows: &Rows) {
        let table = &self.scenario.tables[position];
        let entries = if step.action == Does::Update { table.indexes.len() as f64 } else { 0.0 };
        let time_of = |rows: f64| SimTime::from_millis((rows * (ROW_S + entries * ENTRY_S) * 1e3).ceil() as u64);
        let (length, all) = (time_of(choice.rows(table)), table.rows);
        step.filter = Some(choice.filter(table));
        if let Some(batches) = rows.batches {
            // A step counts its batches in ids, of which only a share may be changed.
            let ids = ((batches.rows as f64 / choice.share) as u64).max(all.div_ceil(limits::OCCURRENCES));
            (step.filter, step.in_procedure) = (step.filter.filter(|filter| !matches!(filter, Filter::After(_))), true);
            (step.batch, step.every) =
                (Some(ids), Some(time_of(batches.rows as f64) + SimTime::from_secs_f64(batches.pause_s)));
            self.note(
                "autovacuum learns of a loop's dead rows only when its block or procedure ends, in spite of each COMMIT. \
                 To have it keep up, send each batch from a client.",
            );
        } else if self.locked.is_none() && self.extends_batches(&step, choice, length) {
            return;
        } else if self.locked.as_ref().is_some_and(|locked| locked.contains(&position)) {
            // The transaction has the table's lock from an earlier statement, and keeps it meanwhile.
            let mut lock = self.lock(position, Lock::Blocking);
            lock.length = Some(length);
            self.push(lock);
        } else {
            step.length = Some(length);
        }
        self.push(step);
        self.range = choice.range;
    }

    /// Makes a statement the next batch of the last step, if it goes on with the ids where that has stopped.
    fn extends_batches(&mut self, step: &Step, choice: &Choice, length: SimTime) -> bool {
        let (Some((start, end)), Some((first, last))) = (self.range, choice.range) else { return false };
        let pause = self.pause;
        let is_alike =
            |before: &&mut Step| (before.action, &before.table, &before.set) == (step.action, &step.table, &step.set);
        let Some(before) = self.last_step().filter(is_alike).filter(|_| (0..=1).contains(&first.saturating_sub(end)))
        else {
            return false;
        };
        before.batch = before.batch.or(Some((end - start + 1) as u64));
        (before.every, before.length) = (before.every.or(Some(length + pause)), None);
        before.filter = Some(Filter::First((last - start + 1) as u64));
        (self.range, self.pause) = (Some((start, last)), SimTime::ZERO);
        true
    }
}
