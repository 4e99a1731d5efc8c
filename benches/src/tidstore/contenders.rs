//! The sets that compete, each set up to do its best.

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use vacsim_tidstore::{SortedArray, Tid, TidSet, TidStore};

use super::Shape;

/// A set of TIDs under measurement.
pub trait Contender {
    /// Whether the set holds `tid`.
    fn holds(&self, tid: Tid) -> bool;

    /// Looks up a batch. Without a batched lookup of the set's own, this is a loop with the lookup inlined.
    fn holds_each(&self, tids: &[Tid], found: &mut [bool]) {
        found.iter_mut().zip(tids).for_each(|(found, &tid)| *found = self.holds(tid));
    }

    /// Visits every TID in ascending order, and returns a checksum.
    fn walk(&self) -> u64;

    /// The memory taken.
    fn bytes(&self) -> usize;
}

/// Which set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// [`TidStore`].
    Tree,
    /// [`SortedArray`].
    Array,
    /// A 32-bit roaring bitmap with nine bits for the offset, which limits it to tables of 64 GB.
    Roaring,
    /// The same after `optimize`, which turns to runs where they are smaller.
    RoaringRuns,
    /// A hash map from the block to a bitmap of 320 offsets.
    Hash,
}

impl Kind {
    /// Every set.
    pub const ALL: [Self; 5] = [Self::Tree, Self::Array, Self::Roaring, Self::RoaringRuns, Self::Hash];

    /// The name in tables and benchmark filters.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tree => "TidStore",
            Self::Array => "SortedArray",
            Self::Roaring => "roaring",
            Self::RoaringRuns => "roaring with runs",
            Self::Hash => "hash map",
        }
    }

    /// Fills a set of this kind a page at a time.
    pub fn build(self, shape: Shape) -> Box<dyn Contender> {
        match self {
            Self::Tree => Box::new(fill(TidStore::new(), shape)),
            Self::Array => {
                let mut array = fill(SortedArray::new(), shape);
                array.shrink_to_fit();
                Box::new(array)
            }
            Self::Roaring | Self::RoaringRuns => {
                let mut bitmap = RoaringBitmap::new();
                shape.for_each_page(|block, offsets| {
                    let keys = offsets.iter().map(|&offset| roaring_key(Tid::new(block, offset)));
                    bitmap.append(keys).expect("pages come in ascending order");
                });
                if self == Self::RoaringRuns {
                    bitmap.optimize();
                }
                Box::new(bitmap)
            }
            Self::Hash => {
                let mut map = BitmapMap::default();
                shape.for_each_page(|block, offsets| {
                    let bitmap = map.entry(block).or_default();
                    offsets.iter().for_each(|&offset| bitmap[usize::from(offset / 64)] |= 1 << (offset % 64));
                });
                Box::new(map)
            }
        }
    }
}

fn fill<S: TidSet>(mut set: S, shape: Shape) -> S {
    shape.for_each_page(|block, offsets| set.insert_page(block, offsets));
    set
}

fn checksum(tids: impl Iterator<Item = Tid>) -> u64 {
    tids.map(|tid| u64::from(tid.block ^ u32::from(tid.offset))).sum()
}

macro_rules! tid_set_contender {
    ($set:ty) => {
        impl Contender for $set {
            fn holds(&self, tid: Tid) -> bool {
                self.contains(tid)
            }

            fn holds_each(&self, tids: &[Tid], found: &mut [bool]) {
                self.contains_batch(tids, found);
            }

            fn walk(&self) -> u64 {
                checksum(self.iter())
            }

            fn bytes(&self) -> usize {
                self.heap_bytes()
            }
        }
    };
}

tid_set_contender!(TidStore);
tid_set_contender!(SortedArray);

fn roaring_key(tid: Tid) -> u32 {
    tid.block << 9 | u32::from(tid.offset)
}

impl Contender for RoaringBitmap {
    fn holds(&self, tid: Tid) -> bool {
        self.contains(roaring_key(tid))
    }

    fn walk(&self) -> u64 {
        checksum(self.iter().map(|key| Tid::new(key >> 9, key as u16 % 512)))
    }

    /// The serialized size, which leaves out spare capacity.
    fn bytes(&self) -> usize {
        self.serialized_size()
    }
}

type Bitmap = [u64; 5];
type BitmapMap = FxHashMap<u32, Bitmap>;

impl Contender for BitmapMap {
    fn holds(&self, tid: Tid) -> bool {
        self.get(&tid.block).is_some_and(|bitmap| bitmap[usize::from(tid.offset / 64)] >> (tid.offset % 64) & 1 != 0)
    }

    fn walk(&self) -> u64 {
        let mut pages: Vec<_> = self.iter().map(|(&block, bitmap)| (block, bitmap)).collect();
        pages.sort_unstable_by_key(|page| page.0);
        checksum(pages.into_iter().flat_map(|(block, bitmap)| {
            bitmap.iter().zip(0..).flat_map(move |(&word, index)| {
                let lowest_first = std::iter::successors(Some(word), |bits| Some(bits & bits.wrapping_sub(1)));
                lowest_first
                    .take_while(|&bits| bits != 0)
                    .map(move |bits| Tid::new(block, 64 * index + bits.trailing_zeros() as u16))
            })
        }))
    }

    /// The table fills to seven eighths, and has a control byte for each bucket.
    fn bytes(&self) -> usize {
        self.capacity() / 7 * 8 * (size_of::<(u32, Bitmap)>() + 1)
    }
}
