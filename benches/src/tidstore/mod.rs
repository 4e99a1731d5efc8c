//! The inputs of the TID-set benchmarks, and the sets that compete on them.

mod contenders;

pub use contenders::{Contender, Kind};
use vacsim_tidstore::Tid;

/// The TIDs of a B-tree leaf with integer keys at the default fillfactor.
pub const BATCH: usize = 366;

/// Where a table's dead TIDs are.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// A short name for tables and benchmark filters.
    pub name: &'static str,
    /// The table's pages.
    pub blocks: u32,
    /// The dead TIDs of a dirty page.
    pub dead: u16,
    /// The distance between their offsets, which start at 1.
    pub step: u16,
    /// One page in so many is dirty.
    pub dirty_every: u32,
}

/// The shapes that are measured.
pub const SHAPES: [Shape; 5] = [
    Shape { name: "spread", blocks: 1_000_000, dead: 20, step: 10, dirty_every: 1 },
    Shape { name: "packed", blocks: 1_000_000, dead: 10, step: 1, dirty_every: 1 },
    Shape { name: "sparse", blocks: 1_000_000, dead: 10, step: 1, dirty_every: 20 },
    Shape { name: "pairs", blocks: 1_000_000, dead: 2, step: 50, dirty_every: 1 },
    Shape { name: "full", blocks: 442_478, dead: 226, step: 1, dirty_every: 1 },
];

/// The order in which an index lists its TIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Heap order, as in an index on a serial key.
    Ordered,
    /// At random, as in any other index.
    Shuffled,
}

impl Order {
    /// Both orders.
    pub const ALL: [Self; 2] = [Self::Ordered, Self::Shuffled];

    /// The name in tables and benchmark filters.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ordered => "ordered",
            Self::Shuffled => "shuffled",
        }
    }
}

impl Shape {
    /// The number of dead TIDs.
    pub fn tids(self) -> u64 {
        u64::from(self.blocks.div_ceil(self.dirty_every)) * u64::from(self.dead)
    }

    fn for_each_page(self, mut visit: impl FnMut(u32, &[u16])) {
        let offsets: Vec<_> = (0..self.dead).map(|n| 1 + n * self.step).collect();
        for block in (0..self.blocks).step_by(self.dirty_every as usize) {
            visit(block, std::hint::black_box(&offsets));
        }
    }

    /// TIDs to look up, from every block and every offset up to `dead * step`. `tidstore_peer.c` makes the same ones.
    pub fn probes(self, order: Order, count: usize) -> Vec<Tid> {
        let slots = u64::from(self.dead * self.step);
        let mut state = 1u64;
        let probe = |i| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let n = if order == Order::Shuffled { state >> 24 } else { i } % (u64::from(self.blocks) * slots);
            Tid::new((n / slots) as u32, 1 + (n % slots) as u16)
        };
        (0..count as u64).map(probe).collect()
    }

    /// How many of `probes` are dead, by arithmetic alone.
    pub fn hits(self, probes: &[Tid]) -> u64 {
        probes.iter().filter(|tid| tid.block % self.dirty_every == 0 && (tid.offset - 1) % self.step == 0).count()
            as u64
    }
}

/// Counts the hits with one call for each TID. The call is not inlined, just as a call into PostgreSQL is not.
pub fn count_singly(set: &dyn Contender, probes: &[Tid]) -> u64 {
    let set = std::hint::black_box(set);
    probes.iter().map(|&tid| u64::from(set.holds(tid))).sum()
}

/// Counts the hits an index page at a time.
pub fn count_batched(set: &dyn Contender, probes: &[Tid]) -> u64 {
    let mut found = [false; BATCH];
    let hits_of_page = |tids: &[Tid]| {
        let found = &mut found[..tids.len()];
        set.holds_each(tids, found);
        u64::from(found.iter().map(|&found| u16::from(found)).sum::<u16>())
    };
    probes.chunks(BATCH).map(hits_of_page).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_contender_gives_the_same_answers() {
        for shape in SHAPES.map(|shape| Shape { blocks: 700, ..shape }) {
            let checksum = Kind::Array.build(shape).walk();
            for kind in Kind::ALL {
                let set = kind.build(shape);
                assert_eq!(set.walk(), checksum, "{kind:?} on {shape:?}");
                for probes in Order::ALL.map(|order| shape.probes(order, 5000)) {
                    let hits = shape.hits(&probes);
                    assert_eq!((count_singly(&*set, &probes), count_batched(&*set, &probes)), (hits, hits), "{kind:?}");
                }
            }
        }
    }
}
