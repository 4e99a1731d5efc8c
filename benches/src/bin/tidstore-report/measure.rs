//! Timing every set on a shape. The sets take turns and the best round counts, so that a busy spell hurts none alone.

use std::hint::black_box;

use rustix::time::{ClockId, clock_gettime};
use vacsim_benches::tidstore::{Kind, Order, Shape, count_batched, count_singly};
use vacsim_tidstore::Tid;

use crate::Result;
use crate::postgres::Postgres;

pub(crate) const ROUNDS: usize = 7;
/// Enough to touch nearly every cache line of the largest tree.
const PROBES: usize = 2_000_000;
/// A shuffled binary search takes about a microsecond, so the arrays get fewer.
const SHUFFLED_ARRAY_PROBES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Set {
    Rust(Kind),
    PostgresTree,
    PostgresArray,
}

impl Set {
    pub(crate) const ALL: [Self; 7] = [
        Self::Rust(Kind::Tree),
        Self::PostgresTree,
        Self::Rust(Kind::Roaring),
        Self::Rust(Kind::RoaringRuns),
        Self::Rust(Kind::Hash),
        Self::Rust(Kind::Array),
        Self::PostgresArray,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Rust(kind) => kind.name(),
            Self::PostgresTree => "PostgreSQL",
            Self::PostgresArray => "C bsearch",
        }
    }
}

/// Times are for one TID. Arrays have an element for each [`Order`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Figures {
    pub(crate) bytes: f64,
    pub(crate) build_ns: f64,
    pub(crate) single_ns: [f64; 2],
    pub(crate) batched_ns: Option<[f64; 2]>,
    pub(crate) iterate_ns: Option<f64>,
}

impl Figures {
    fn best_of(self, other: Self) -> Self {
        let each = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].min(b[1])];
        Self {
            bytes: self.bytes,
            build_ns: self.build_ns.min(other.build_ns),
            single_ns: each(self.single_ns, other.single_ns),
            batched_ns: self.batched_ns.zip(other.batched_ns).map(|(a, b)| each(a, b)),
            iterate_ns: self.iterate_ns.zip(other.iterate_ns).map(|(a, b)| a.min(b)),
        }
    }

    /// The faster of the set's two ways to look up.
    pub(crate) fn lookup_ns(self, order: Order) -> f64 {
        let single_ns = self.single_ns[order as usize];
        self.batched_ns.map_or(single_ns, |batched_ns| batched_ns[order as usize].min(single_ns))
    }
}

pub(crate) struct Measured {
    pub(crate) shape: Shape,
    rounds: Vec<(Set, Figures)>,
}

impl Measured {
    pub(crate) fn of(&self, set: Set) -> Figures {
        let rounds = self.rounds.iter().filter(|round| round.0 == set).map(|round| round.1);
        rounds.reduce(Figures::best_of).expect("every set is measured")
    }
}

/// The thread's CPU time for each of `count` items, and what `work` returned.
fn timed<T>(count: u64, work: impl FnOnce() -> T) -> (f64, T) {
    let now_ns = || {
        let now = clock_gettime(ClockId::ThreadCPUTime);
        now.tv_sec as f64 * 1e9 + now.tv_nsec as f64
    };
    let start_ns = now_ns();
    let result = black_box(work());
    ((now_ns() - start_ns) / count as f64, result)
}

fn time_rust(kind: Kind, shape: Shape, probes: [&[Tid]; 2]) -> (Figures, [u64; 2]) {
    let (build_ns, set) = timed(shape.tids(), || kind.build(shape));
    let single = probes.map(|probes| timed(probes.len() as u64, || count_singly(&*set, probes)));
    let batched = probes.map(|probes| timed(probes.len() as u64, || count_batched(&*set, probes)));
    let hits = single.map(|run| run.1);
    assert_eq!(batched.map(|run| run.1), hits, "the two lookups of {kind:?} disagree");
    let figures = Figures {
        bytes: set.bytes() as f64,
        build_ns,
        single_ns: single.map(|run| run.0),
        batched_ns: Some(batched.map(|run| run.0)),
        iterate_ns: Some(timed(shape.tids(), || set.walk()).0),
    };
    (figures, hits)
}

pub(crate) fn measure(shape: Shape, postgres: &Postgres) -> Result<Measured> {
    let [ordered, shuffled] = Order::ALL.map(|order| shape.probes(order, PROBES));
    let mut rounds = Vec::new();
    for set in [Set::ALL; ROUNDS].concat() {
        let array = matches!(set, Set::Rust(Kind::Array) | Set::PostgresArray);
        let probes = [&ordered[..], &shuffled[..if array { SHUFFLED_ARRAY_PROBES } else { PROBES }]];
        let (figures, hits) = match set {
            Set::Rust(kind) => time_rust(kind, shape, probes),
            _ => postgres.time(shape, array, probes.map(<[Tid]>::len))?,
        };
        if hits != probes.map(|probes| shape.hits(probes)) {
            return Err(format!("{} found the wrong number of TIDs in {}", set.name(), shape.name).into());
        }
        rounds.push((set, figures));
    }
    Ok(Measured { shape, rounds })
}
