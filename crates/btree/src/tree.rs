//! The tree: its pages, the way down to a leaf, and its size.

use vacsim_buffers::{FileId, Io, PageRef, Storage};
use vacsim_heap::{FreeSpaceMap, covering_page};
use vacsim_pg::page::{BlockNumber, PAGE_BYTES, SLOTS_PER_FSM_PAGE};
use vacsim_pg::{Rules, Xid};

use crate::entry::{Entry, Shape, USABLE_BYTES, USUAL_FANOUT};
use crate::node::{NONE, Node};
use crate::scan::Head;
use crate::vacuum::Progress;

const REUSE_RECORD_BYTES: u32 = 51;

/// The forks of an index.
#[derive(Clone, Copy, Debug)]
pub struct IndexFiles {
    /// Its pages.
    pub main: FileId,
    free_space: FileId,
}

impl IndexFiles {
    /// Creates them.
    pub fn new(storage: &mut Storage) -> Self {
        Self { main: storage.create_file(), free_space: storage.create_file() }
    }

    /// Drops all their buffers.
    pub fn clear(&self, storage: &mut Storage) {
        storage.truncate(self.main, 0);
        storage.truncate(self.free_space, 0);
    }
}

/// One B-tree index.
#[derive(Clone, Debug)]
pub struct BTree {
    /// By block. The first stands for the metapage.
    pub(crate) nodes: Vec<Node>,
    pub(crate) root: BlockNumber,
    pub(crate) rightmost: BlockNumber,
    /// The leaf that the last descent reached, where the next one often ends too.
    pub(crate) last_leaf: BlockNumber,
    /// The leaves that the next two rows will probably need, with their keys.
    pub(crate) coming: [(BlockNumber, u64); 2],
    pub(crate) shape: Shape,
    pub(crate) rules: Rules,
    files: IndexFiles,
    pub(crate) weight: f64,
    pub(crate) free_space: FreeSpaceMap,
    pub(crate) deleted: u32,
    pub(crate) head: Head,
    pub(crate) progress: Progress,
}

impl BTree {
    /// An index with no entries, each of whose pages stands for `weight` real ones.
    pub fn new(files: IndexFiles, shape: Shape, rules: Rules, weight: f64) -> Self {
        Self {
            nodes: vec![Node::at_level(u8::MAX)],
            root: NONE,
            rightmost: NONE,
            last_leaf: NONE,
            coming: [(NONE, 0); 2],
            shape,
            rules,
            files,
            weight,
            free_space: FreeSpaceMap::new(weight),
            deleted: 0,
            head: Head::default(),
            progress: Progress::default(),
        }
    }

    /// Follows the rules of another version from now on.
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
    }

    /// Simulated pages, the metapage included.
    pub fn blocks(&self) -> BlockNumber {
        self.nodes.len() as BlockNumber
    }

    /// Real pages.
    pub fn real_pages(&self) -> f64 {
        if self.weight == 1.0 {
            return self.blocks().into();
        }
        let special = [self.root, if self.root == self.rightmost { NONE } else { self.rightmost }];
        let short = special.iter().filter(|block| **block != NONE).map(|block| self.weight - self.size_of(*block));
        1.0 + f64::from(self.blocks() - 1) * self.weight - short.sum::<f64>()
    }

    /// Real pages that have been deleted and not yet used again.
    pub fn deleted_pages(&self) -> f64 {
        f64::from(self.deleted) * self.weight
    }

    /// Real pages behind one block. The root and the leaf that is still filling have fewer than the others.
    pub(crate) fn size_of(&self, block: BlockNumber) -> f64 {
        let node = self.node(block);
        let share = match block {
            _ if block == self.rightmost => f64::from(node.used_bytes) / f64::from(USABLE_BYTES) / 0.9,
            _ if block == self.root => node.children.len() as f64 / USUAL_FANOUT,
            _ => 1.0,
        };
        (share * self.weight).clamp(1.0, self.weight)
    }

    /// The buffer of a page.
    #[inline]
    pub fn page_ref(&self, block: BlockNumber) -> PageRef {
        PageRef { file: self.files.main, block, weight: if block == NONE { 1.0 } else { self.weight } }
    }

    /// Every entry, in no particular order.
    pub fn entries(&self) -> impl Iterator<Item = Entry> + '_ {
        self.nodes.iter().filter(|node| node.is_leaf()).flat_map(|leaf| leaf.entries.iter().copied())
    }

    /// Checks every leaf.
    ///
    /// # Panics
    /// If a leaf overflows, miscounts its bytes, or holds an entry that a descent would seek elsewhere.
    pub fn verify(&self) {
        for (block, leaf) in (0..).zip(&self.nodes).filter(|(_, node)| node.is_leaf()) {
            let mut recounted = leaf.clone();
            recounted.settle();
            recounted.recount(&self.shape);
            assert!(recounted.entries.is_sorted(), "leaf {block} is out of order");
            assert_eq!(leaf.used_bytes, recounted.used_bytes, "bytes of leaf {block}");
            assert!(leaf.used_bytes <= USABLE_BYTES, "leaf {block} overflows");
            assert!(leaf.entries.iter().all(|entry| self.descend(*entry) == block), "leaf {block} cannot be found");
        }
    }

    #[inline]
    pub(crate) fn node(&self, block: BlockNumber) -> &Node {
        &self.nodes[block as usize]
    }

    #[inline]
    pub(crate) fn node_mut(&mut self, block: BlockNumber) -> &mut Node {
        &mut self.nodes[block as usize]
    }

    /// The one leaf on which an entry belongs. The tree has a root.
    #[inline]
    pub(crate) fn leaf_for(&mut self, entry: Entry) -> BlockNumber {
        self.last_leaf = self.leaf_near(self.last_leaf, entry);
        self.last_leaf
    }

    /// The same, with no descent if it is the `likely` one.
    #[inline]
    pub(crate) fn leaf_near(&self, likely: BlockNumber, entry: Entry) -> BlockNumber {
        let node = self.node(likely);
        let within = node.is_leaf() && node.high.is_none_or(|high| entry < high) && node.low <= entry;
        if within { likely } else { self.descend(entry) }
    }

    #[inline]
    fn descend(&self, entry: Entry) -> BlockNumber {
        let mut block = self.root;
        for _ in 0..self.node(block).level {
            let node = self.node(block);
            block = node.children[node.entries[1..].partition_point(|pivot| *pivot <= entry)];
        }
        block
    }

    /// Levels that a real descent passes, from the fast root to a leaf.
    pub(crate) fn height(&self) -> f64 {
        let mut top = self.node(self.root);
        while let [only] = top.children[..] {
            top = self.node(only);
        }
        let in_use = f64::from(self.blocks() - self.deleted) * self.weight;
        if self.weight > 1.0 { 1.0 + in_use.log(USUAL_FANOUT).ceil() } else { f64::from(top.level + 1) }
    }

    /// `_bt_allocbuf`: a page for `node`, from the free space map or the end of the file.
    pub(crate) fn allocate(&mut self, node: Node, horizon: Xid, io: &mut Io<'_>) -> BlockNumber {
        while let Some(block) = self.free_space.search(None, PAGE_BYTES / 2) {
            self.record_in_map(block, 0, io);
            io.read(self.page_ref(block));
            if self.node(block).safexid.is_some_and(|safexid| safexid < horizon) {
                io.record(self.weight, REUSE_RECORD_BYTES);
                self.deleted -= 1;
                *self.node_mut(block) = node;
                return block;
            }
        }
        self.nodes.push(node);
        io.extend(self.page_ref(self.blocks() - 1));
        self.blocks() - 1
    }

    pub(crate) fn map_ref(&self, block: BlockNumber) -> PageRef {
        covering_page(self.files.free_space, block, self.weight, SLOTS_PER_FSM_PAGE)
    }

    pub(crate) fn record_in_map(&mut self, block: BlockNumber, free_bytes: u32, io: &mut Io<'_>) {
        let leaf = self.map_ref(block);
        io.read(leaf);
        io.hits(self.weight - leaf.weight);
        if self.free_space.record(block, free_bytes) {
            io.hint(leaf, PAGE_BYTES);
        }
    }

    /// Dirties a page and logs `payload_bytes` for it.
    #[inline]
    pub(crate) fn log_change(&self, block: BlockNumber, payload_bytes: u32, io: &mut Io<'_>) {
        io.change(self.page_ref(block), payload_bytes, self.node(block).content_bytes());
    }
}
