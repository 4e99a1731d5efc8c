//! A table: its parts, and its figures at real size.

use vacsim_buffers::{PageRef, Storage};
use vacsim_heap::{Heap, HeapFiles};
use vacsim_pg::{Rules, Xid};
use vacsim_xact::Transactions;

use crate::cursor::Life;
use crate::layout::rows_per_page;
use crate::queue::QueueHead;
use crate::rows::RowDirectory;
use crate::values::{ValueSource, mix};
use crate::{Churn, Contents, Definition, Index, Layout, Mutation, Statistics};

/// A table's row in `pg_class`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Class {
    /// Pages, as last counted.
    pub relpages: f64,
    /// Live rows, as last estimated; -1 if they never were.
    pub reltuples: f32,
    /// All-visible pages.
    pub relallvisible: f64,
    /// All-frozen pages.
    pub relallfrozen: f64,
    /// No XID in the table is older.
    pub relfrozenxid: Xid,
    /// No multixact ID in the table is older.
    pub relminmxid: u64,
}

/// A table, or the TOAST table of one.
#[derive(Clone, Debug)]
pub struct Relation {
    /// Its heap.
    pub heap: Heap,
    /// Its indexes.
    pub indexes: Vec<Index>,
    /// Its catalog row.
    pub class: Class,
    /// Its cumulative statistics.
    pub statistics: Statistics,
    /// Its TOAST table.
    pub toast: Option<Box<Relation>>,
    /// What loading it in whole weighted rows has left over of the real ones; negative if it has loaded too many.
    pub(crate) remainder_rows: f64,
    pub(crate) definition: Definition,
    pub(crate) layout: Layout,
    pub(crate) rules: Rules,
    pub(crate) rows: RowDirectory,
    pub(crate) sources: Vec<ValueSource>,
    /// The stored values of the row in hand, before and after a change.
    pub(crate) old_values: Vec<u64>,
    pub(crate) values: Vec<u64>,
    /// The index through which rows are found by their id, and the one that was searched last.
    pub(crate) lookup: Option<usize>,
    pub(crate) searched: Option<usize>,
    pub(crate) life: Life,
    /// Whether some statement reads an index from its low end.
    pub(crate) has_queue: bool,
    files: HeapFiles,
    pub(crate) seed: u64,
}

impl Relation {
    /// An empty table that has never been counted. `toast_index` names the index of its TOAST table, if it needs one.
    pub fn new(
        definition: Definition,
        toast_index: &str,
        rules: Rules,
        seed: u64,
        next: Xid,
        storage: &mut Storage,
    ) -> Self {
        let layout = Layout::new(&definition);
        let toast = layout.of_toast().map(|layout| {
            let definition = Definition::of_toast(toast_index.to_owned(), definition.unlogged);
            Box::new(Self::with_layout(definition, layout, rules, mix(seed), next, storage))
        });
        Self { toast, ..Self::with_layout(definition, layout, rules, seed, next, storage) }
    }

    fn with_layout(
        definition: Definition,
        layout: Layout,
        rules: Rules,
        seed: u64,
        next: Xid,
        storage: &mut Storage,
    ) -> Self {
        let files = HeapFiles::new(storage);
        let indexes: Vec<Index> = definition.indexes.iter().map(|index| Index::new(index.clone(), storage)).collect();
        let mut relation = Self {
            heap: Heap::new(files, rules, definition.fillfactor, 1.0),
            lookup: indexes.iter().position(Index::finds_rows),
            searched: None,
            life: Life::new(&definition.life),
            has_queue: definition.indexes.iter().any(|index| index.is_queue),
            indexes,
            class: Class {
                relpages: 0.0,
                reltuples: -1.0,
                relallvisible: 0.0,
                relallfrozen: 0.0,
                relfrozenxid: next,
                relminmxid: Transactions::FIRST_MULTIXACT,
            },
            statistics: Statistics::new(seed),
            toast: None,
            remainder_rows: 0.0,
            definition,
            layout,
            rules,
            rows: RowDirectory::new(1, 0),
            sources: Vec::new(),
            old_values: Vec::new(),
            values: Vec::new(),
            files,
            seed,
        };
        relation.empty(1.0, 1, storage);
        relation
    }

    /// Drops every page, and starts again at another weight and id. The catalog row and the statistics stay.
    pub(crate) fn empty(&mut self, weight: f64, first_id: u64, storage: &mut Storage) {
        self.files.clear(storage);
        self.heap = Heap::new(self.files, self.rules, self.definition.fillfactor, weight);
        let mut slots = 0;
        self.sources.clear();
        for (at, column) in self.definition.columns.iter().enumerate() {
            let is_indexed = self.definition.indexes.iter().any(|index| index.uses(at));
            let mut next_slot = || {
                slots += 1;
                slots - 1
            };
            let mut source = ValueSource::new(column, weight, mix(self.seed ^ mix(at as u64)));
            source.slot = (column.born_null || (column.mutation != Mutation::None && is_indexed)).then(&mut next_slot);
            source.width_slot = column.growth.map(|_| next_slot());
            self.sources.push(source);
        }
        self.rows = RowDirectory::new(first_id, slots);
        (self.old_values, self.values) = (vec![0; slots], vec![0; slots]);
        for index in &mut self.indexes {
            index.empty(&self.definition.columns, &self.sources, self.rules, weight, storage);
            index.head = index.definition.is_queue.then(|| Box::new(QueueHead::new(index.is_partial())));
        }
    }

    /// What CREATE TABLE says of it.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// The lengths of its tuples.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The position of the index through which rows are found by their id.
    pub fn lookup_index(&self) -> Option<usize> {
        self.lookup
    }

    /// Real rows and pages that a simulated one stands for.
    #[inline]
    pub fn weight(&self) -> f64 {
        self.heap.weight()
    }

    /// The lowest live id, and the highest id given out. The first is the higher if no row is live.
    #[inline]
    pub fn ids(&self) -> (u64, u64) {
        (self.rows.first(), self.rows.last())
    }

    /// Whether a row is live.
    #[inline]
    pub fn has_row(&self, id: u64) -> bool {
        self.rows.place(id).is_some()
    }

    /// Whether changes to it and its indexes go without WAL.
    pub fn is_unlogged(&self) -> bool {
        self.definition.unlogged
    }

    /// The different operator classes that the keys of its indexes use.
    pub fn operator_classes(&self) -> usize {
        self.definition.operator_classes
    }

    /// Its columns.
    pub fn column_count(&self) -> usize {
        self.sources.len()
    }

    /// Real live rows.
    pub fn live_rows(&self) -> f64 {
        (self.heap.live_tuples() as f64 * self.weight() + self.remainder_rows).max(0.0)
    }

    /// The real rows that loading it in whole weighted ones has left over.
    pub fn remainder_rows(&self) -> f64 {
        self.remainder_rows
    }

    /// Real dead tuples and dead line pointers.
    pub fn dead_rows(&self) -> f64 {
        self.heap.garbage() as f64 * self.weight()
    }

    /// Shares of the pages that are all-visible and all-frozen.
    pub fn visible_shares(&self) -> (f64, f64) {
        let (map, blocks) = (self.heap.visibility(), f64::from(self.heap.blocks()));
        if blocks == 0.0 {
            (1.0, 1.0)
        } else {
            (f64::from(map.visible_pages()) / blocks, f64::from(map.frozen_pages()) / blocks)
        }
    }

    /// Real pages that the live rows would fill after VACUUM FULL.
    pub fn packed_pages(&self) -> f64 {
        let fillfactor = self.definition.fillfactor;
        let rows_per_page = match self.layout.changes_lengths().then(|| self.sample_lengths()) {
            Some(lengths) if !lengths.is_empty() => rows_per_page(&lengths, fillfactor),
            _ => self.layout.rows_per_page(fillfactor),
        };
        (self.live_rows() / rows_per_page).ceil()
    }

    /// Follows the rules of another version from now on, as does its TOAST table.
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
        self.heap.set_rules(rules);
        self.indexes.iter_mut().filter_map(Index::tree_mut).for_each(|tree| tree.set_rules(rules));
        self.toast.iter_mut().for_each(|toast| toast.set_rules(rules));
    }

    /// Applies a new fillfactor to later writes.
    pub fn set_fillfactor(&mut self, fillfactor: u32) {
        self.definition.fillfactor = fillfactor;
        self.heap.set_fillfactor(fillfactor);
    }

    /// Writes the page counts and `reltuples` to the catalog row; true if that changed it.
    pub fn update_class(&mut self, relpages: f64, reltuples: f64) -> bool {
        let ((visible, frozen), old) = (self.visible_shares(), self.class);
        let (relallvisible, relallfrozen) = ((visible * relpages).round(), (frozen * relpages).round());
        self.class = Class { relpages, reltuples: reltuples as f32, relallvisible, relallfrozen, ..old };
        if self.class != old {
            self.heap.forget_targets();
        }
        self.class != old
    }

    /// Its state, in the figures from which [`Self::load`] builds it.
    pub fn contents(&self, churn: Churn) -> Contents {
        let ((first, last), (visible, frozen)) = (self.ids(), self.visible_shares());
        let ids = last as f64 * self.weight();
        Contents {
            rows: self.live_rows(),
            min_rows: 1.0,
            ids_gone: (first - 1) as f64 * self.weight(),
            ids: ids + self.remainder_rows,
            dead: self.dead_rows(),
            hot_dead: 0.0,
            heap_pages: Some(self.heap.real_pages()),
            empty_pages: 0.0,
            sparse_pages: 0.0,
            packed: 0.0,
            index_pages: self.indexes.iter().map(|index| Some(index.real_pages())).collect(),
            index_deleted_shares: self.indexes.iter().map(Index::deleted_share).collect(),
            index_uneven_shares: Vec::new(),
            clustered_by: None,
            all_visible: Some(visible),
            all_frozen: Some(frozen),
            churn,
        }
    }

    /// Every page of the heap and then of the indexes.
    pub fn pages(&self) -> impl Iterator<Item = PageRef> + '_ {
        (0..self.heap.blocks()).map(|block| self.heap.page_ref(block)).chain(self.indexes.iter().flat_map(Index::pages))
    }

    /// Checks the heap, the indexes and the directory against each other.
    ///
    /// # Panics
    /// If a count is wrong, the visibility map claims too much, or an index points at no chain's root.
    pub fn verify(&self, horizon: Xid) {
        self.heap.verify(horizon);
        let listed = (self.rows.first()..=self.rows.last()).filter(|id| self.has_row(*id)).count() as u64;
        assert_eq!(listed, self.heap.live_tuples(), "rows and live tuples");
        for (index, tree) in self.indexes.iter().filter_map(|index| Some((index, index.tree()?))) {
            tree.verify();
            assert!(
                tree.entries().all(|entry| self.heap.is_root(entry.tid())),
                "{} has a dangling entry",
                index.name()
            );
            assert!(index.is_partial() || tree.entries().count() as u64 >= listed, "{} lacks an entry", index.name());
        }
    }
}
