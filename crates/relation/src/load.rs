//! Building a table from its [`Contents`], without buffers or WAL.
//!
//! Free space is spread evenly, a page has at most one HOT chain, and unfrozen XIDs rise from page to page.

use std::ops::Range;

use vacsim_btree::Entry;
use vacsim_buffers::{Io, Storage};
use vacsim_heap::{Chain, Visibility};
use vacsim_pg::Xid;
use vacsim_pg::page::LINE_POINTER_BYTES;
use vacsim_tidstore::Tid;
use vacsim_xact::{Stamp, View};

use crate::index::IndexState;
use crate::page_plan::{PagePlan, RowShares, Share};
use crate::{Churn, Contents, Relation};

/// The sparsest that live ids are kept: the directory has a place for each id between them.
const MAX_IDS_PER_ROW: u64 = 16;

/// From so many pages on, a miniature ends with a full one: a real table has only one that is partly filled.
const MIN_PAGES_TO_ROUND: f64 = 1000.0;

/// A tuple's header, and no values.
const MIN_TUPLE_BYTES: u32 = 24;

/// A load in progress.
struct Load<Ids> {
    /// Those of the live rows that are still to come after `next`.
    ids: Ids,
    /// In their place, the rows of a clustered table, which are drawn ahead and listed in the directory. Last first.
    sorted: Option<Vec<NextRow>>,
    next: Option<NextRow>,
    rows: u64,
    loaded: u64,
    loaded_bytes: u64,
    /// Of the row that was added last.
    last_id: u64,
    /// For each index, those of the live tuples and those of the dead ones.
    entries: Vec<Vec<Entry>>,
    dead_entries: Vec<Vec<Entry>>,
}

/// The row whose stored values are in hand.
#[derive(Clone, Copy)]
struct NextRow {
    id: u64,
    bytes: u16,
}

/// What a page must take, for the table to keep to its size.
#[derive(Clone, Copy)]
struct Least {
    /// Live rows, with those of the pages before it.
    rows: u64,
    /// Line pointers of dead tuples.
    dead: u64,
}

/// For each of so many pages, where among the `ids` its part of the sorted rows stands.
fn positions(last_first: &[NextRow], blocks: u64, ids: Range<u64>) -> Vec<f64> {
    let of_block = |block: u64| {
        let row =
            last_first.iter().nth_back(((block as f64 + 0.5) / blocks as f64 * last_first.len() as f64) as usize)?;
        Some((row.id - ids.start) as f64 / (ids.end + 1 - ids.start) as f64)
    };
    (0..blocks).map_while(of_block).collect()
}

impl Relation {
    /// Replaces the table, and its TOAST table, by ones of a given weight and state. Every live tuple is older than
    /// `horizon`, and every dead one was deleted just before `next`.
    pub fn load(
        &mut self,
        contents: &Contents,
        toast: Option<&Contents>,
        weight: f64,
        xids: (Xid, Xid),
        storage: &mut Storage,
    ) {
        self.load_main(contents, weight, xids, storage);
        self.load_toast(contents, toast, xids, storage);
    }

    /// The same without the TOAST table.
    pub(crate) fn load_main(&mut self, contents: &Contents, weight: f64, xids: (Xid, Xid), storage: &mut Storage) {
        let shrunk = |count: f64| (count / weight).round() as u64;
        let mut rows = shrunk(contents.rows).max(contents.rows.round().min(contents.min_rows) as u64);
        let rows_per_page = self.layout.rows_per_page(self.definition.fillfactor);
        if weight > 1.0 && rows as f64 >= MIN_PAGES_TO_ROUND * rows_per_page {
            rows = ((rows as f64 / rows_per_page).round() * rows_per_page) as u64;
        }
        let ids = self.begin_load(contents, rows, weight, storage);
        self.fill(contents, ids.iter(), rows, ids.last, xids);
    }

    /// Empties the table for a load of so many simulated rows, and returns their ids.
    pub(crate) fn begin_load(
        &mut self,
        contents: &Contents,
        rows: u64,
        weight: f64,
        storage: &mut Storage,
    ) -> crate::start::LiveIds {
        let ids_per_row = (contents.ids - contents.ids_gone) / contents.rows.max(1.0);
        let span = ((rows as f64 * ids_per_row).round() as u64).clamp(rows, rows * MAX_IDS_PER_ROW);
        self.remember_rows();
        self.empty(weight, (contents.ids_gone / weight).round() as u64 + 1, storage);
        self.remainder_rows = contents.rows - rows as f64 * weight;
        self.start_life(rows, span)
    }

    /// Replaces the TOAST table by one with the chunks of the rows that have just been loaded.
    pub(crate) fn load_toast(
        &mut self,
        contents: &Contents,
        toast: Option<&Contents>,
        xids: (Xid, Xid),
        storage: &mut Storage,
    ) {
        let Some(mut child) = self.toast.take() else { return };
        let (chunks, fresh) = (self.live_chunks(), Contents::fresh(0.0));
        let last_id = self.begin_toast_load(&mut child, contents, chunks.len(), storage);
        child.fill(toast.unwrap_or(&fresh), chunks.iter().copied(), chunks.len() as u64, last_id, xids);
        self.toast = Some(child);
    }

    /// Empties its TOAST table for a load of so many chunks, and returns the highest id that must be given out there.
    pub(crate) fn begin_toast_load(
        &self,
        toast: &mut Self,
        contents: &Contents,
        chunks: usize,
        storage: &mut Storage,
    ) -> u64 {
        let (weight, rows, stride) = (self.weight(), self.heap.live_tuples(), self.layout.chunks_per_row());
        // Chance decides how many of a few values a miniature has.
        let is_typical = rows > 0 && !self.layout.has_null_toast();
        let per_row = if is_typical { chunks as f64 / rows as f64 } else { self.layout.mean_chunks_per_row() };
        toast.empty(weight, (contents.ids_gone / weight).round() as u64 * stride + 1, storage);
        toast.remainder_rows = (contents.rows * per_row).round() - chunks as f64 * weight;
        self.rows.last() * stride
    }

    /// The ids of the chunks that the live rows have in the TOAST table.
    pub(crate) fn live_chunks(&self) -> Vec<u64> {
        let (mut ids, mut stored) = (Vec::new(), self.values.clone());
        for id in self.rows.live_from(0) {
            self.rows.read(id, &mut stored);
            ids.extend(
                self.layout.chunks_of(id, &stored, &self.sources).filter(|chunk| chunk.exists).map(|chunk| chunk.id),
            );
        }
        ids
    }

    /// Loads `rows` live tuples with these ids, and the dead ones. At least `last_id` ids are given out.
    fn fill(
        &mut self,
        contents: &Contents,
        mut ids: impl Iterator<Item = u64>,
        rows: u64,
        last_id: u64,
        xids: (Xid, Xid),
    ) {
        let (first, dead) = (self.rows.first(), (contents.dead / self.weight()).round() as u64);
        let is_used = contents.heap_pages.is_some() || contents.all_visible.or(contents.all_frozen).is_some();
        let plan = (is_used || dead > 0).then(|| self.plan_pages(contents, rows, dead, last_id));
        self.sources.iter_mut().for_each(|source| source.draws = first - 1);
        let [entries, dead_entries] = [(); 2].map(|()| vec![Vec::new(); self.indexes.len()]);
        let sorted = contents.clustered_by.map(|index| self.draw_sorted_rows(&mut ids, index));
        let mut load = Load {
            ids,
            sorted,
            rows,
            next: None,
            loaded: 0,
            loaded_bytes: 0,
            last_id: first - 1,
            entries,
            dead_entries,
        };
        self.draw_next_row(&mut load);
        if let Some(mut plan) = plan {
            plan.positions =
                load.sorted.as_deref().map_or_else(Vec::new, |rows| positions(rows, plan.blocks, first..last_id));
            self.fill_used(&plan, &mut load, contents, xids);
        }
        while let Some(row) = load.next {
            self.heap.loader().find_room(row.bytes);
            self.add_row(&mut load, row, None);
        }
        while self.rows.last() < last_id {
            self.rows.push(None, &self.values);
        }
        self.heap.loader().finish();
        self.build_indexes(load.entries.into_iter().zip(load.dead_entries), contents, rows, dead);
    }

    /// Builds each index from its entries, which are those of so many live and dead tuples.
    fn build_indexes(
        &mut self,
        entries: impl Iterator<Item = (Vec<Entry>, Vec<Entry>)>,
        contents: &Contents,
        rows: u64,
        dead: u64,
    ) {
        let heap_pages = self.heap.real_pages();
        for (at, (index, (of_live, of_dead))) in self.indexes.iter_mut().zip(entries).enumerate() {
            if index.definition.follows_states() && rows > 0 {
                index.share = (of_live.len() + of_dead.len()) as f64 / (rows + dead) as f64;
            }
            let state = IndexState {
                real_pages: contents.index_pages.get(at).copied().flatten(),
                deleted_share: contents.index_deleted_shares.get(at).copied().unwrap_or(0.0),
                uneven: contents.index_uneven_shares.get(at).copied().unwrap_or(0.0),
            };
            index.build(of_live, of_dead, state, heap_pages);
        }
    }

    fn fill_used(
        &mut self,
        plan: &PagePlan,
        load: &mut Load<impl Iterator<Item = u64>>,
        contents: &Contents,
        (horizon, next): (Xid, Xid),
    ) {
        let oldest = self.class.relfrozenxid.min(horizon.before(1));
        let hosts = if plan.dead_blocks > 0 { plan.dead_blocks } else { plan.count(|at| plan.takes_dead(at)).max(1) };
        let mut shares = RowShares::new(plan, load.rows);
        let [dead, hot_dead] = [contents.dead, contents.hot_dead].map(|count| (count / self.weight()).round() as u64);
        let (mut hosts_seen, mut dead_loaded, mut hot_loaded) = (0, 0, 0);
        // Vacuum would cut empty pages off the end.
        (0..plan.empty_blocks).for_each(|_| self.heap.loader().open_page(Visibility::AllFrozen));
        for block in 0..plan.blocks {
            let bits = plan.bits(block);
            self.heap.loader().open_page(bits);
            let xid = oldest.after((oldest.age(horizon) as f64 * block as f64 / plan.blocks as f64) as u64);
            let share = shares.next(plan.fill(block), load.loaded, load.loaded_bytes);
            hosts_seen += u64::from(plan.takes_dead(block) || block + 1 == plan.blocks);
            let quota = |count: u64| (count as f64 * hosts_seen.min(hosts) as f64 / hosts as f64) as u64;
            let least = Least { rows: plan.least_rows(block, load.rows), dead: quota(dead) - dead_loaded };
            self.add_page_of_rows(share, least, load, (bits != Visibility::AllFrozen).then_some(xid));
            while dead_loaded < quota(dead) && self.heap.loader().free_bytes() >= LINE_POINTER_BYTES {
                // The others that are due on this page need a line pointer at least.
                let spare_bytes = (quota(dead) - dead_loaded - 1) * u64::from(LINE_POINTER_BYTES);
                if hot_loaded < quota(hot_dead) && self.add_hot_dead(load.last_id, spare_bytes, next.before(1)) {
                    hot_loaded += 1;
                } else {
                    let id = match contents.churn {
                        Churn::Oldest => self.rows.first().saturating_sub(dead - dead_loaded),
                        _ => load.last_id.saturating_sub(dead_loaded % 16),
                    };
                    self.add_dead(&mut load.dead_entries, id, spare_bytes, next.before(1));
                }
                dead_loaded += 1;
            }
        }
    }

    /// Gives the page in hand its share of the live rows.
    fn add_page_of_rows(
        &mut self,
        share: Share,
        least: Least,
        load: &mut Load<impl Iterator<Item = u64>>,
        xmin: Option<Xid>,
    ) {
        // A size is measured and a width is estimated, so the last rows of a page give way where the two disagree.
        while let Some(row) =
            load.next.filter(|_| load.loaded < least.rows && self.heap.loader().fits(MIN_TUPLE_BYTES as u16))
        {
            let later_rows = least.rows - load.loaded - 1;
            let taken =
                later_rows * u64::from(MIN_TUPLE_BYTES) + (later_rows + least.dead) * u64::from(LINE_POINTER_BYTES);
            let room = u64::from(self.heap.loader().free_bytes()).saturating_sub(taken) / 8 * 8;
            let bytes = room.max(MIN_TUPLE_BYTES.into()).min(row.bytes.into()) as u16;
            self.add_row(load, NextRow { bytes, ..row }, xmin);
        }
        while let Some(row) = load.next.filter(|row| self.heap.loader().fits(row.bytes)) {
            let is_due = match share {
                Share::Full => self.heap.loader().takes_insert(row.bytes),
                Share::Rows(rows) => load.loaded < rows,
                Share::Bytes(bytes) => (load.loaded_bytes + u64::from(row.bytes / 2)) as f64 <= bytes,
            };
            if !is_due {
                break;
            }
            self.add_row(load, row, xmin);
        }
    }

    /// Draws all the rows, and returns them from the highest key of an index to the lowest.
    fn draw_sorted_rows(&mut self, ids: impl Iterator<Item = u64>, index: usize) -> Vec<NextRow> {
        let mut rows = Vec::new();
        for id in ids {
            let bytes = self.draw_loaded_row(id);
            // It gets its true place when its turn comes.
            self.list_row(id, Tid::new(0, 1));
            rows.push((self.indexes[index].key(id, &self.values, &self.sources), NextRow { id, bytes }));
        }
        rows.sort_by_key(|(key, _)| *key);
        rows.into_iter().rev().map(|(_, row)| row).collect()
    }

    /// Takes the next live row in hand.
    #[inline]
    fn draw_next_row(&mut self, load: &mut Load<impl Iterator<Item = u64>>) {
        load.next = match &mut load.sorted {
            Some(rows) => rows.pop().inspect(|row| self.rows.read(row.id, &mut self.values)),
            None => load.ids.next().map(|id| NextRow { id, bytes: self.draw_loaded_row(id) }),
        };
    }

    /// Enters the row in hand into the directory.
    #[inline]
    fn list_row(&mut self, id: u64, place: Tid) {
        while self.rows.last() + 1 < id {
            self.rows.push(None, &self.values);
        }
        if id > self.rows.last() {
            self.rows.push(Some(place), &self.values)
        } else {
            self.rows.set(id, place, &self.values)
        }
    }

    /// Adds the row in hand to the page in hand.
    #[inline]
    fn add_row(&mut self, load: &mut Load<impl Iterator<Item = u64>>, row: NextRow, xmin: Option<Xid>) {
        let tid = self.heap.loader().add_live(row.id as u32, row.bytes, xmin);
        self.list_row(row.id, tid);
        load.loaded += 1;
        load.loaded_bytes += u64::from(row.bytes);
        load.last_id = row.id;
        for (index, entries) in self.indexes.iter_mut().zip(&mut load.entries) {
            let Some(key) = index.key(row.id, &self.values, &self.sources) else { continue };
            entries.push(Entry::new(key, tid));
            index.head.iter_mut().for_each(|head| head.enter(row.id, key, Stamp::NONE));
        }
        self.draw_next_row(load);
    }

    /// Gives a row on the page in hand a dead version in its HOT chain; false if there is no such row, or no room.
    fn add_hot_dead(&mut self, id: u64, spare_bytes: u64, xid: Xid) -> bool {
        let Some(tid) = self.rows.place(id).and_then(|old| self.heap.loader().update_hot(old, spare_bytes, xid)) else {
            return false;
        };
        self.rows.read(id, &mut self.old_values);
        self.rows.set(id, tid, &self.old_values);
        true
    }

    /// Adds a dead tuple, or just its line pointer if it would not leave `spare_bytes` free.
    fn add_dead(&mut self, entries: &mut [Vec<Entry>], id: u64, spare_bytes: u64, xmax: Xid) {
        self.old_values.copy_from_slice(&self.values);
        for source in &self.sources {
            if let Some(slot) = source.slot {
                self.old_values[slot] = source.value(id);
            }
        }
        let bytes = self.layout.tuple_bytes(id, &self.old_values, &self.sources);
        let mut loader = self.heap.loader();
        let has_room = u64::from(loader.free_bytes()) >= u64::from(bytes) + spare_bytes;
        let tid = loader.add_dead(id as u32, if has_room { bytes } else { 0 }, xmax);
        for (index, entries) in self.indexes.iter_mut().zip(entries) {
            let Some(key) = index.key(id, &self.old_values, &self.sources) else { continue };
            entries.push(Entry::new(key, tid));
            index.head.iter_mut().for_each(|head| head.add_dead(key, xmax));
        }
    }

    /// REINDEX: builds each index anew, without the entries of tuples that nobody can see.
    pub fn reindex(&mut self, view: View, io: &mut Io<'_>) {
        let (weight, heap_pages) = (self.weight(), self.heap.real_pages());
        for index in &mut self.indexes {
            let entries = match index.tree() {
                Some(tree) => tree
                    .entries()
                    .filter(|entry| self.heap.follow(entry.tid(), view, io) != Chain::Dead)
                    .map(|entry| entry.plain())
                    .collect(),
                None => vec![Entry::new(0, Tid::new(0, 1)); (self.heap.live_tuples() as f64 * index.share) as usize],
            };
            index.empty(&self.definition.columns, &self.sources, self.rules, weight, io.storage);
            index.build(entries, Vec::new(), IndexState::default(), heap_pages);
        }
    }
}
