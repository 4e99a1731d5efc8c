//! One statement of a workload: what it does to the rows that it picks.

use rand_pcg::Pcg64Mcg;
use vacsim_relation::{Access, Assignment, ROWS_AHEAD, Relation, Session};

use super::pick::Picker;
use crate::plan::StatementPlan;
use crate::scenario::{Operation, Pick};

/// A sequential scan passes so many pages in the time that the simulation takes for one row.
const PAGES_PER_ROW_EFFORT: u64 = 4;

/// Picks of the oldest row, and the dead index entries that they walked past.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct QueueWalks {
    pub(crate) picks: f64,
    pub(crate) entries: f64,
    /// The entries of the latest walk, and of the longest.
    pub(crate) last: f64,
    pub(crate) peak: f64,
}

impl QueueWalks {
    /// Reads an index from its low end, for a simulated statement that stands for so many real `picks`.
    #[inline]
    pub(super) fn walk(&mut self, access: Access, picks: f64, relation: &mut Relation, session: &mut Session<'_>) {
        let entries = match access {
            Access::ById => relation.walk_to_oldest(session),
            Access::Index(position) => relation.walk_queue(position, session),
            Access::SeqScan => 0.0,
        };
        *self = Self {
            picks: self.picks + picks,
            entries: self.entries + entries * picks,
            last: entries,
            peak: self.peak.max(entries),
        };
    }
}

/// The effort of finding rows, beyond that of working on them, in row operations.
#[inline]
pub(super) fn search_effort(access: Access, relation: &Relation) -> u64 {
    if access == Access::SeqScan { u64::from(relation.heap.blocks()) / PAGES_PER_ROW_EFFORT } else { 0 }
}

/// One statement, ready to run.
pub(crate) struct PreparedStatement {
    pub(crate) operation: Operation,
    pub(crate) pick: Pick,
    pub(super) rows: f64,
    pub(super) picker: Picker,
    pub(super) access: Access,
    set: Assignment,
    /// The fraction of a row that shortened batches still owe.
    pub(super) owed_rows: f64,
    /// The first ids that the coming transactions will probably pick, if the stream looks ahead.
    pub(super) coming: Option<[u64; ROWS_AHEAD]>,
}

impl PreparedStatement {
    pub(super) fn new(plan: &StatementPlan, relation: &Relation) -> Self {
        let StatementPlan { operation, pick, rows, access, .. } = *plan;
        let (set, picker) =
            (relation.assignment(plan.set.columns.clone(), plan.set.shift), Picker::new(plan, relation));
        Self { operation, pick, rows: rows.into(), picker, access, set, owed_rows: 0.5, coming: None }
    }

    /// Whether its picks take the same random draws whatever has become of the table, so that they can be foreseen.
    pub(super) fn is_foreseeable(&self) -> bool {
        self.operation != Operation::Upsert && !self.picker.among_live
    }

    /// The new rows that it inserts into a table of so many.
    pub(super) fn new_rows(&self, live_rows: f64) -> f64 {
        match self.operation {
            Operation::Insert => self.rows,
            Operation::Upsert => self.rows * self.picker.miss_share(live_rows),
            _ => 0.0,
        }
    }

    #[inline]
    pub(super) fn run(
        &mut self,
        rows: u64,
        relation: &mut Relation,
        walks: &mut QueueWalks,
        random: &mut Pcg64Mcg,
        session: &mut Session<'_>,
    ) {
        if self.access == Access::SeqScan && rows > 0 {
            relation.read_heap(session);
        }
        match (self.operation, self.pick) {
            (Operation::Insert, _) => (0..rows).for_each(|_| relation.insert(session)),
            (Operation::Upsert, _) => {
                for _ in 0..rows {
                    match self.picker.row_of_key(relation, random) {
                        Some(id) => self.work_on(id, relation, session),
                        None => relation.insert(session),
                    }
                }
            }
            (_, Pick::Oldest) => {
                walks.walk(self.access, relation.weight(), relation, session);
                let mut from = 0;
                for _ in 0..rows {
                    let Some(id) = relation.next_live(from, self.access) else { break };
                    self.work_on(id, relation, session);
                    from = id + 1;
                }
            }
            _ => {
                let first = self.picker.first_id(relation, random);
                for (id, left) in (first..=relation.ids().1).zip((1..=rows).rev()) {
                    if let Some(coming) = &self.coming {
                        relation.prefetch(ids_after(id, left, rows, coming), &self.set);
                    }
                    self.work_on(id, relation, session);
                }
            }
        }
    }

    #[inline]
    fn work_on(&self, id: u64, relation: &mut Relation, session: &mut Session<'_>) {
        if !relation.find(id, self.access, session) {
            return;
        }
        match self.operation {
            Operation::Update | Operation::Upsert => relation.update(id, &self.set, true, session),
            Operation::Delete => relation.delete(id, session),
            Operation::Replace => relation.replace(id, &self.set, session),
            Operation::Lock => relation.lock(id, session),
            Operation::Insert | Operation::Select => {}
        }
    }
}

/// The ids that follow `id`, which is the first of `left` in its statement, when each statement takes `rows`.
#[inline]
fn ids_after(id: u64, left: u64, rows: u64, coming: &[u64; ROWS_AHEAD]) -> [u64; ROWS_AHEAD] {
    std::array::from_fn(|at| match (at as u64 + 1).checked_sub(left) {
        None => id + at as u64 + 1,
        Some(beyond) if beyond < rows => coming[0] + beyond,
        Some(beyond) => coming[if rows == 1 { beyond as usize } else { 1 }],
    })
}

#[cfg(test)]
mod tests {
    use super::ids_after;

    #[test]
    fn the_ids_ahead_run_on_into_the_coming_statements() {
        let coming = [100, 200, 300];
        assert_eq!(ids_after(7, 1, 1, &coming), [100, 200, 300]);
        assert_eq!(ids_after(7, 1, 2, &coming), [100, 101, 200]);
        assert_eq!(ids_after(7, 2, 10, &coming), [8, 100, 101]);
        assert_eq!(ids_after(7, 9, 10, &coming), [8, 9, 10]);
    }
}
