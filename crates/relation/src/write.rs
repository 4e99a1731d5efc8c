//! Statements on a table: finding a row, and inserting, updating or deleting it in the heap, the indexes and the
//! TOAST table. Mirrors `ExecInsert`, `ExecUpdate` and `ExecInsertIndexTuples`.

use vacsim_btree::{Entry, Insertion};
use vacsim_buffers::Io;
use vacsim_heap::{Reader, Writer};
use vacsim_tidstore::Tid;

use crate::index::Body;
use crate::{Method, Relation};

/// A backend in the middle of a statement.
#[derive(Debug)]
pub struct Session<'a> {
    /// How it reads.
    pub reader: Reader,
    /// How it writes.
    pub writer: Writer,
    /// What it pays with.
    pub io: Io<'a>,
}

/// The SET list of an update, as it bears on one table.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    pub(crate) columns: Vec<usize>,
    pub(crate) shift: Option<i64>,
    /// Those of the columns whose change forbids a HOT update.
    pub(crate) blocking: Vec<usize>,
    /// For each index, whether the list names none of its key columns.
    unchanged: Vec<bool>,
    /// Whether it names a column of a BRIN index.
    summarized: bool,
}

impl Relation {
    /// Prepares a SET list that draws `columns` anew, or adds `shift` to them.
    pub fn assignment(&self, columns: Vec<usize>, shift: Option<i64>) -> Assignment {
        let indexes = &self.definition.indexes;
        let blocks = |column: &usize| {
            indexes
                .iter()
                .any(|index| index.uses(*column) && !(index.method == Method::Brin && self.rules.brin_allows_hot))
        };
        let named = |keys: &[usize]| keys.iter().any(|key| columns.contains(key));
        Assignment {
            blocking: columns.iter().copied().filter(blocks).collect(),
            unchanged: indexes
                .iter()
                .map(|index| self.rules.always_hints_unchanged || !named(&index.columns))
                .collect(),
            summarized: indexes.iter().any(|index| index.method == Method::Brin && named(&index.columns)),
            columns,
            shift,
        }
    }

    /// Finds a row through the index, with the pruning and the kill bits that this brings; true if it is live.
    #[inline]
    pub fn fetch(&mut self, id: u64, session: &mut Session<'_>) -> bool {
        let Session { reader, io, .. } = session;
        let place = self.rows.place(id);
        if let Some(index) = self.lookup.map(|at| &mut self.indexes[at]) {
            if (self.rows.first()..=self.rows.last()).contains(&id) {
                self.rows.read(id, &mut self.values);
            }
            if let (Some(key), Some(tree)) = (index.key(id, &self.values, &self.sources), index.tree_mut()) {
                tree.scan_key(key, &mut self.heap, reader, io);
            }
        }
        if let Some(tid) = place.filter(|tid| reader.pinned != Some(tid.block)) {
            self.heap.visit(tid.block, reader, io);
            self.heap.follow(tid, reader.view, io);
        }
        self.count_pruning(reader);
        place.is_some()
    }

    /// Scans the index up to the oldest live row, and returns the real dead entries that lie on the way.
    pub fn walk_to_oldest(&mut self, session: &mut Session<'_>) -> f64 {
        let (first, last) = self.ids();
        let Some(index) = self.lookup.map(|at| &mut self.indexes[at]).filter(|_| first <= last) else { return 0.0 };
        self.rows.read(first, &mut self.values);
        let (Some(key), Some(tree)) = (index.key(first, &self.values, &self.sources), index.tree_mut()) else {
            return 0.0;
        };
        let passed = tree.scan_to_head(key, &mut self.heap, &mut session.reader, &mut session.io);
        self.count_pruning(&mut session.reader);
        passed as f64 * self.weight()
    }

    /// Scans the heap, and hands `each` the id of every row that was there before.
    pub fn scan(&mut self, session: &mut Session<'_>, mut each: impl FnMut(&mut Self, u64, &mut Session<'_>)) {
        let mut found = Vec::new();
        for block in 0..self.heap.blocks() {
            self.heap.scan_page(block, &mut session.reader, &mut session.io, &mut found);
            for (row, _) in &found {
                each(self, self.rows.id_of(*row), session);
            }
        }
        self.count_pruning(&mut session.reader);
    }

    /// Adds a row.
    pub fn insert(&mut self, session: &mut Session<'_>) {
        let id = self.rows.last() + 1;
        if let Some(toast) = &mut self.toast {
            in_toast(session, |session| (0..self.layout.chunks_per_row()).for_each(|_| toast.insert(session)));
        }
        let tid = self.add_tuple(id, session);
        self.rows.push((!session.writer.stamp.is_aborted()).then_some(tid), &self.values);
    }

    /// Updates a live row. With `fetched`, the index that finds rows has just been searched for it.
    pub fn update(&mut self, id: u64, set: &Assignment, fetched: bool, session: &mut Session<'_>) {
        let Some(old) = self.rows.place(id) else { return };
        self.rows.read(id, &mut self.old_values);
        self.values.copy_from_slice(&self.old_values);
        for column in &set.columns {
            let source = &mut self.sources[*column];
            if let Some(slot) = source.slot {
                self.values[slot] = match set.shift {
                    Some(amount) => source.shifted(self.values[slot], amount),
                    None => source.draw_next(),
                };
            }
        }
        if let Some(toast) = &mut self.toast {
            let first = (id - 1) * self.layout.chunks_per_row() + 1;
            let changed = self.layout.toasted.iter().filter(|(column, _)| set.columns.contains(column));
            let chunks = changed.flat_map(|(_, chunks)| chunks.clone());
            in_toast(session, |session| chunks.for_each(|chunk| toast.replace(first + chunk, session)));
        }
        let is_same =
            |column: &usize| self.sources[*column].slot.is_none_or(|slot| self.values[slot] == self.old_values[slot]);
        let (tid, hot) = self.heap.update(old, set.blocking.iter().all(is_same), session.writer, &mut session.io);
        if !hot {
            self.add_entries(id, tid, Some((set, fetched)), session);
        } else if set.summarized {
            session.io.hits(2.0 * self.weight());
        }
        let (weight, statistics) = (self.weight(), &mut self.statistics);
        statistics.writes.updates += weight;
        statistics.writes.hot_updates += if hot { weight } else { 0.0 };
        statistics.open.dead += weight;
        if !session.writer.stamp.is_aborted() {
            statistics.open.modified += weight;
            self.rows.set(id, tid, &self.values);
        }
    }

    /// Deletes a live row.
    pub fn delete(&mut self, id: u64, session: &mut Session<'_>) {
        let Some(tid) = self.rows.place(id) else { return };
        if let Some(toast) = &mut self.toast {
            let stride = self.layout.chunks_per_row();
            in_toast(session, |session| {
                for chunk in (id - 1) * stride + 1..=id * stride {
                    toast.fetch(chunk, session);
                    toast.delete(chunk, session);
                }
            });
        }
        self.end_tuple(tid, session);
        if !session.writer.stamp.is_aborted() {
            self.rows.remove(id);
        }
    }

    /// Deletes a chunk, and inserts the one that takes its place in a new value.
    fn replace(&mut self, id: u64, session: &mut Session<'_>) {
        self.fetch(id, session);
        let Some(old) = self.rows.place(id) else { return };
        self.end_tuple(old, session);
        let tid = self.add_tuple(id, session);
        if !session.writer.stamp.is_aborted() {
            self.rows.set(id, tid, &self.values);
        }
    }

    #[inline]
    pub(crate) fn draw_values(&mut self) {
        if !self.values.is_empty() {
            for source in &mut self.sources {
                if let Some(slot) = source.slot {
                    self.values[slot] = source.draw_next();
                }
            }
        }
    }

    fn add_tuple(&mut self, id: u64, session: &mut Session<'_>) -> Tid {
        self.draw_values();
        let tid = self.heap.insert(id as u32, self.layout.tuple_bytes(id), session.writer, &mut session.io);
        self.add_entries(id, tid, None, session);
        let (weight, statistics) = (self.weight(), &mut self.statistics);
        statistics.writes.inserts += weight;
        statistics.open.inserted += weight;
        if session.writer.stamp.is_aborted() {
            statistics.open.dead += weight;
        } else {
            statistics.open.live += weight;
            statistics.open.modified += weight;
        }
        tid
    }

    fn end_tuple(&mut self, tid: Tid, session: &mut Session<'_>) {
        self.heap.delete(tid, session.writer, &mut session.io);
        let (weight, statistics) = (self.weight(), &mut self.statistics);
        statistics.writes.deletes += weight;
        if !session.writer.stamp.is_aborted() {
            statistics.open.live -= weight;
            statistics.open.dead += weight;
            statistics.open.modified += weight;
        }
    }

    #[inline]
    fn add_entries(&mut self, id: u64, tid: Tid, update: Option<(&Assignment, bool)>, session: &mut Session<'_>) {
        let (mut reader, io) = (Reader { reclaimed: 0, ..session.reader }, &mut session.io);
        for (at, index) in self.indexes.iter_mut().enumerate() {
            let Some(key) = index.key(id, &self.values, &self.sources) else { continue };
            let checks = index.checks(key);
            // The search for the row has just met every entry that the unique check would.
            let searched = checks
                && self.lookup == Some(at)
                && update.is_some_and(|(_, fetched)| fetched)
                && index.key(id, &self.old_values, &self.sources) == Some(key);
            match &mut index.body {
                Body::Tree(tree) => {
                    let duplicate = searched || (checks && tree.scan_key(key, &mut self.heap, &mut reader, io));
                    let unchanged = update.is_some_and(|(set, _)| set.unchanged[at]);
                    let insertion = Insertion { view: reader.view, duplicate, unchanged };
                    tree.insert(Entry::new(key, tid), insertion, &mut self.heap, io);
                }
                Body::Other(other) => other.insert(io),
                Body::Unbuilt => {}
            }
        }
        self.count_pruning(&mut reader);
    }

    #[inline]
    fn count_pruning(&mut self, reader: &mut Reader) {
        self.statistics.open.dead -= std::mem::take(&mut reader.reclaimed) as f64 * self.weight();
    }
}

/// Works on the TOAST table, whose scans hold pins of their own.
fn in_toast(session: &mut Session<'_>, work: impl FnOnce(&mut Session<'_>)) {
    let outer = session.reader;
    session.reader = Reader::new(outer.view, false);
    work(session);
    session.reader = outer;
}
