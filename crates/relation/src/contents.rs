//! A table's state in a few figures: what a catalog query can see of it, and enough to build it again.

use vacsim_pg::page::MAX_LINE_POINTERS;

/// The state of a table, at real size.
#[derive(Clone, Debug, PartialEq)]
pub struct Contents {
    /// Live rows.
    pub rows: f64,
    /// Live rows that a miniature keeps whatever its weight, if there are so many.
    pub min_rows: f64,
    /// Ids below the lowest live one.
    pub ids_gone: f64,
    /// Ids given out.
    pub ids: f64,
    /// Dead tuples and dead line pointers.
    pub dead: f64,
    /// Those of them that HOT updates left, which no index points at.
    pub hot_dead: f64,
    /// Pages of the heap; as few as will do if `None`. Where the rows would overfill them, some are loaded shorter.
    pub heap_pages: Option<f64>,
    /// Those of them that hold no tuple.
    pub empty_pages: f64,
    /// Those of them that hold half as many rows as the others do. They are where rows change most.
    pub sparse_pages: f64,
    /// The share of the rest that are filled as an INSERT fills them. The others share the free space.
    pub packed: f64,
    /// Pages of each index, likewise. Indexes beyond the list are freshly built.
    pub index_pages: Vec<Option<f64>>,
    /// The share of those that have been deleted and wait to be used again; none beyond the list.
    pub index_deleted_shares: Vec<f64>,
    /// The share of its leaves that are anywhere between their last split and their next; none beyond the list.
    pub index_uneven_shares: Vec<f64>,
    /// The position of the index in whose order the rows lie; in that of their ids if `None`.
    pub clustered_by: Option<usize>,
    /// Share of the pages that are all-visible; as the dead tuples make likely if `None`.
    pub all_visible: Option<f64>,
    /// Share of the pages that are all-frozen; all the visible ones if `None`.
    pub all_frozen: Option<f64>,
    /// Where the pages are that are not all-visible.
    pub churn: Churn,
}

/// Where in a table rows change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Churn {
    /// Anywhere.
    #[default]
    Spread,
    /// Among the oldest rows, which are deleted.
    Oldest,
    /// Among the lowest ids, which are updated.
    Lowest,
    /// Among the newest.
    Newest,
}

impl Contents {
    /// A table that has been loaded, indexed and frozen.
    pub fn fresh(rows: f64) -> Self {
        Self {
            rows,
            min_rows: 1.0,
            ids_gone: 0.0,
            ids: rows,
            dead: 0.0,
            hot_dead: 0.0,
            heap_pages: None,
            empty_pages: 0.0,
            sparse_pages: 0.0,
            packed: 0.0,
            index_pages: Vec::new(),
            index_deleted_shares: Vec::new(),
            index_uneven_shares: Vec::new(),
            clustered_by: None,
            all_visible: None,
            all_frozen: None,
            churn: Churn::Spread,
        }
    }
}

/// The tuples that a heap is built with.
#[derive(Clone, Copy, Debug)]
pub struct Tuples {
    /// Live ones.
    pub live: f64,
    /// Dead ones.
    pub dead: f64,
    /// Those that inserts put on a page.
    pub per_page: f64,
    /// Those that fit on one.
    pub per_full_page: f64,
}

/// How the pages of a heap that is being built divide. From the coldest on, they are packed, frozen and all-visible.
#[derive(Clone, Copy, Debug)]
pub struct PageShares {
    /// Pages that come before all others, and hold nothing.
    pub empty_blocks: f64,
    /// The others.
    pub blocks: f64,
    /// The first of those, which hold no live row.
    pub dead_blocks: f64,
    /// The share of `blocks` that is all-visible.
    pub visible: f64,
    /// The share that is all-frozen.
    pub frozen: f64,
    /// The share that is filled as inserts fill a page.
    pub packed: f64,
    /// Where the hot pages are.
    pub churn: Churn,
}

impl Contents {
    /// For pages of some weight, of which there are so many if their number is `given`.
    pub fn page_shares(&self, tuples: Tuples, given: Option<f64>, weight: f64) -> PageShares {
        let Tuples { live: rows, dead, per_page, per_full_page } = tuples;
        let needed = (rows + dead) / per_page;
        let pointer_pages = dead / MAX_LINE_POINTERS as f64;
        let least = (rows / per_full_page + pointer_pages).ceil();
        let empty_blocks = given.map_or(0.0, |given| (self.empty_pages / weight).min(given - least).max(0.0).floor());
        let blocks = given.map_or(needed.ceil().max(least), |given| given - empty_blocks);
        let dead_share = dead / (rows + dead).max(1.0);
        let churn = match self.churn {
            // Few updates of the other rows are enough to touch their pages, unless those are seen to be packed.
            Churn::Lowest if self.packed == 0.0 => Churn::Spread,
            churn => churn,
        };
        let likely = if churn == Churn::Spread { (-dead / blocks.max(1.0)).exp() } else { 1.0 - dead_share };
        // Dead tuples need pages to be on.
        let most_without_dead = 1.0 - dead_share * needed / blocks.max(needed).max(1.0);
        let visible = self.all_visible.unwrap_or(likely).min(most_without_dead);
        let dead_blocks = match churn {
            Churn::Oldest if self.clustered_by.is_none() => {
                (blocks * dead_share).min(blocks * (1.0 - visible)).min(blocks - least + pointer_pages)
            }
            _ => 0.0,
        };
        let packed = self.packed.min(most_without_dead).min(rows / per_page / blocks.max(1.0));
        PageShares {
            empty_blocks,
            blocks,
            dead_blocks,
            visible,
            frozen: self.all_frozen.unwrap_or(visible),
            packed,
            churn,
        }
    }
}
