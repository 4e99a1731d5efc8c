//! The dead TIDs of one round: the simulated ones in a TidStore, which is the faster set, and PostgreSQL's memory figure
//! and lookup times for the real ones in the set of its version.

use vacsim_btree::DeadTids;
use vacsim_buffers::CpuCosts;
use vacsim_pg::DeadItems as Kind;
use vacsim_pg::page::BlockNumber;
use vacsim_tidstore::accounting::{Accountant, Layout};
use vacsim_tidstore::{TidSet, TidStore};

use crate::Server;

/// Real pages that have the same dead items.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    first_block: u32,
    pages: u32,
    items: u16,
    highest_offset: u16,
}

#[derive(Clone, Debug)]
pub(crate) struct DeadItems {
    set: TidStore,
    kind: Kind,
    is_shared: bool,
    pub(crate) accountant: Accountant,
    pub(crate) peak_bytes: u64,
    /// What is left of a heavy page that filled the store. It counts towards the next round.
    unaccounted: Run,
    blocks: (BlockNumber, BlockNumber),
}

impl DeadItems {
    pub(crate) fn new(kind: Kind, parallel: bool, limit_bytes: u64, table_pages: f64) -> Self {
        let accountant = accountant(kind, parallel, limit_bytes, table_pages);
        Self {
            set: TidStore::new(),
            kind,
            is_shared: parallel,
            peak_bytes: accountant.usage_bytes(),
            accountant,
            unaccounted: Run::default(),
            blocks: (BlockNumber::MAX, 0),
        }
    }

    pub(crate) fn set(&self) -> &dyn TidSet {
        &self.set
    }

    /// Adds the dead items of a page that stands for `real_pages`, from the real block `real_block` on.
    pub(crate) fn add(&mut self, block: BlockNumber, offsets: &[u16], real_block: f64, real_pages: f64) {
        self.set.insert_page(block, offsets);
        self.blocks = (self.blocks.0.min(block), block);
        let first_block = (real_block as u32).max(self.unaccounted.first_block);
        let pages = (real_pages.round() as u32).min(u32::MAX - first_block);
        self.unaccounted =
            Run { first_block, pages, items: offsets.len() as u16, highest_offset: offsets[offsets.len() - 1] };
        self.account();
    }

    /// Empties the store after a round.
    pub(crate) fn clear(&mut self) {
        self.set.clear();
        self.blocks = (BlockNumber::MAX, 0);
        self.accountant.reset();
        self.account();
    }

    fn account(&mut self) {
        let run = &mut self.unaccounted;
        let added = self.accountant.add_run(run.first_block, run.pages, run.items, run.highest_offset);
        (run.first_block, run.pages) = (run.first_block + added, run.pages - added);
        self.peak_bytes = self.peak_bytes.max(self.accountant.usage_bytes());
    }

    pub(crate) fn for_lookups(&self, costs: &CpuCosts) -> DeadTids<'_> {
        let LookupCosts { outside_ns, ordered_ns, shuffled_ns } =
            LookupCosts::of(self.kind, self.is_shared, self.accountant.items(), self.accountant.usage_bytes(), costs);
        DeadTids { set: self.set(), blocks: self.blocks, outside_ns, ordered_ns, shuffled_ns }
    }
}

fn accountant(kind: Kind, parallel: bool, limit_bytes: u64, table_pages: f64) -> Accountant {
    let layout = match kind {
        // A miniature's last page may stand for a fraction of a real one, whose items need room too.
        Kind::SortedArray => Layout::Array { table_pages: table_pages.ceil() as u64 },
        _ if parallel => Layout::Shared,
        Kind::TidStoreWithIterator => Layout::Local17,
        Kind::TidStore => Layout::Local18,
    };
    Accountant::new(layout, limit_bytes)
}

/// Nanoseconds for looking a TID up among the dead ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct LookupCosts {
    /// For one outside the range of their blocks.
    pub outside_ns: f64,
    /// For one within it, next to the one before.
    pub ordered_ns: f64,
    /// The same, far from the one before.
    pub shuffled_ns: f64,
}

impl LookupCosts {
    fn of(kind: Kind, is_shared: bool, items: u64, bytes: u64, costs: &CpuCosts) -> Self {
        let items = items.max(2) as f64;
        let (outside_ns, ordered_ns, shuffled_ns) = match kind {
            Kind::SortedArray => {
                // Each halving is a branch that only ordered lookups predict, and the last ones miss the caches.
                let uncached_steps = (6.0 * items / CpuCosts::CACHE_BYTES).max(1.0).log2();
                let steps = items.log2();
                (
                    costs.array_bounds_ns,
                    steps * costs.array_step_ns,
                    steps * (costs.array_step_ns + costs.branch_miss_ns) + uncached_steps * costs.cache_miss_ns,
                )
            }
            Kind::TidStore | Kind::TidStoreWithIterator => {
                let uncached = (1.0 - CpuCosts::CACHE_BYTES / bytes as f64).max(0.0);
                (
                    costs.tree_descent_ns + if is_shared { costs.shared_tree_ns } else { 0.0 },
                    costs.tree_lookup_ns,
                    costs.tree_lookup_ns + costs.branch_miss_ns + uncached * costs.cache_miss_ns,
                )
            }
        };
        Self { outside_ns, ordered_ns, shuffled_ns }
    }
}

/// How dead items that lie evenly on their pages fill a vacuum's memory.
#[derive(Clone, Copy, Debug)]
pub struct Rounds {
    /// Times that the memory is emptied, the last time included.
    pub count: u64,
    /// The most memory in use.
    pub peak_bytes: u64,
    /// Whether the items take so little that vacuum may bypass the indexes.
    pub allows_bypass: bool,
    /// What a lookup among those of one round costs.
    pub lookups: LookupCosts,
}

impl Rounds {
    /// The radix tree's memory is worked out for so many pages at the most. Beyond them it grows in proportion.
    const MAX_COUNTED_PAGES: f64 = 262_144.0;

    /// For so many dead `items` on `dead_pages` of a table, whose pages have so many line `pointers`.
    pub fn of(items: f64, dead_pages: f64, pointers: f64, store: Store, server: &Server) -> Self {
        let (kind, Store { table_pages, limit_bytes, is_shared }) = (server.rules.dead_items, store);
        let mut accountant = accountant(kind, is_shared, limit_bytes, table_pages);
        let per_page = (items / dead_pages.max(1.0)).round().max(1.0);
        let pages = (items / per_page).round();
        let counted = if kind == Kind::SortedArray { pages } else { pages.min(Self::MAX_COUNTED_PAGES) };
        let added = f64::from(accountant.add_run(0, counted as u32, per_page as u16, pointers.max(per_page) as u16));
        let (mut count, mut peak_bytes) = ((pages / added.max(1.0)).ceil(), accountant.usage_bytes() as f64);
        if !accountant.is_full() && added < pages {
            let all_bytes = peak_bytes * pages / added;
            (count, peak_bytes) = ((all_bytes / limit_bytes as f64).ceil(), all_bytes.min(limit_bytes as f64));
        }
        let (round_items, costs) = ((items / count.max(1.0)) as u64, &server.storage.machine().cpu_costs);
        Self {
            count: count as u64,
            peak_bytes: peak_bytes as u64,
            allows_bypass: count <= 1.0 && accountant.allows_bypass(),
            lookups: LookupCosts::of(kind, is_shared, round_items, peak_bytes as u64, costs),
        }
    }
}

/// A vacuum's memory for dead TIDs.
#[derive(Clone, Copy, Debug)]
pub struct Store {
    /// The pages of its heap.
    pub table_pages: f64,
    /// The most that it may take.
    pub limit_bytes: u64,
    /// Whether parallel workers read it.
    pub is_shared: bool,
}
