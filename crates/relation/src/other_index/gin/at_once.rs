//! The same upkeep for many rows at once, without going through shared buffers.

use super::{Gin, IndexWork, PAGE_BYTES, PENDING_LIMIT_PAGES, PENDING_RECORD_BYTES, RECORD_BYTES, SEGMENT_BYTES};

impl Gin {
    pub(in crate::other_index) fn has_pending(&self) -> bool {
        self.pending_rows > 0.0
    }

    /// Adds rows to the pending list, which is merged whenever it is full.
    pub(in crate::other_index) fn add_rows(&mut self, rows: f64) -> IndexWork {
        let all = self.pending_rows + rows;
        self.pending_rows = all;
        let full_rows = PENDING_LIMIT_PAGES * all / self.pending_pages().max(1.0);
        let lists = if self.pending_pages() > PENDING_LIMIT_PAGES { (all / full_rows).floor() } else { 0.0 };
        self.pending_rows = lists * full_rows;
        let mut work = self.merge_all(lists);
        self.pending_rows = all - lists * full_rows;
        self.pages = self.pages.max(self.tree_pages() + self.pending_pages());
        work.meter.hits += 2.0 * rows;
        work.log(rows, f64::from(PENDING_RECORD_BYTES) + self.pending_row_bytes());
        work
    }

    /// Merges the pending rows, which came in so many `lists`.
    pub(in crate::other_index) fn merge_all(&mut self, lists: f64) -> IndexWork {
        let (pending_pages, tree_pages) = (self.pending_pages(), self.tree_pages());
        let rows = std::mem::take(&mut self.pending_rows);
        if rows == 0.0 {
            return IndexWork::default();
        }
        self.add_to_trees(rows);
        self.pages = self.pages.max(self.tree_pages() + pending_pages / lists);
        let (keys, contents) = (lists * self.keys.among(rows / lists), self.contents);
        let in_trees = (contents.posting_trees / contents.keys.max(1.0)).min(1.0);
        let pages = (1.0 - in_trees) * self.entry_pages + contents.posting_trees;
        let mut work = IndexWork {
            changed: -lists * pages * (-keys / lists / pages).exp_m1(),
            content_bytes: self.page_contents(in_trees < 0.5).1.into(),
            ..IndexWork::default()
        };
        let levels = 1.0 + self.entry_leaves.count().log(self.fanout()).ceil() + in_trees;
        work.meter.hits += 3.0 * pending_pages + keys * levels;
        let entry_bytes = contents.entry_bytes / contents.keys.max(1.0);
        work.log(keys, f64::from(RECORD_BYTES) + in_trees * SEGMENT_BYTES + (1.0 - in_trees) * entry_bytes);
        work.log(self.tree_pages() - tree_pages, PAGE_BYTES);
        work
    }

    /// The bulk deletion of so many dead rows, or else the cleanup.
    pub(in crate::other_index) fn vacuum_all(&mut self, dead: Option<f64>) -> IndexWork {
        let Some(dead) = dead else { return IndexWork { read: self.pages, ..IndexWork::default() } };
        let dead_share = (dead / self.rows.max(1.0)).min(1.0);
        self.rows *= 1.0 - dead_share;
        let mut work = IndexWork { read: self.tree_pages(), ..IndexWork::default() };
        for (is_entry, pages) in
            [(true, self.entry_pages), (false, self.posting_pages)].into_iter().filter(|(_, pages)| *pages > 0.0)
        {
            let (tids, bytes) = self.page_contents(is_entry);
            let changed = -pages * (-tids * dead_share).exp_m1();
            (work.changed, work.entries) = (work.changed + changed, work.entries + pages * tids);
            work.log(changed, f64::from(RECORD_BYTES + bytes));
            // Either kind of page is logged whole, and so needs no image besides.
            work.logged_whole += changed;
            if is_entry {
                work.meter.wal_fpi += changed;
                work.meter.wal_fpi_bytes += changed * f64::from(bytes);
            }
        }
        work
    }
}
