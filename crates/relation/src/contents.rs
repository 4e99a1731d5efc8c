//! A table's state in a few figures: what a catalog query can see of it, and enough to build it again.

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
    /// The share of the rest that are filled as an INSERT fills them. The others share the free space.
    pub packed: f64,
    /// Pages of each index, likewise. Indexes beyond the list are freshly built.
    pub index_pages: Vec<Option<f64>>,
    /// The share of those that have been deleted and wait to be used again; none beyond the list.
    pub index_deleted_shares: Vec<f64>,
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
            packed: 0.0,
            index_pages: Vec::new(),
            index_deleted_shares: Vec::new(),
            clustered_by: None,
            all_visible: None,
            all_frozen: None,
            churn: Churn::Spread,
        }
    }
}
