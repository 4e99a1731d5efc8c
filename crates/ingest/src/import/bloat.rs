//! Measured or estimated bloat: pgstattuple, pgstatindex, and the queries that go round.
//!
//! Each gives two of a size, the wasted bytes and their share, from which the third follows.

use vacsim_pg::page::PAGE_BYTES;

use super::field::{Field, Figure};
use super::row::{Notation, Row};

/// The percentage of a new B-tree's leaves that is full.
const LEAF_FILL: f64 = 90.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bloat {
    /// Its size, if the row tells.
    pub(super) bytes: Option<f64>,
    pub(super) share: f64,
}

/// What a row says of a heap and of an index. One that cannot be worked out is `None`.
pub(super) enum Measured {
    Heap(Option<Bloat>),
    Index(Option<Bloat>),
}

pub(super) fn read(row: &Row<'_>, notation: Notation) -> Vec<Measured> {
    let get = |field| row.amount(field, notation);
    let of_factor = |field| get(field).map(|factor| 1.0 - 1.0 / factor.max(1.0));
    let size = |first: Figure| {
        let sizes = [first, Figure::HeapBytes, Figure::Bytes, Figure::TableBytes].map(|size| get(Field::Figure(size)));
        sizes
            .into_iter()
            .flatten()
            .next()
            .or(get(Field::Figure(Figure::Pages)).map(|pages| pages * f64::from(PAGE_BYTES)))
    };
    let with_dead = |free, dead| Some(get(free)? + get(dead).unwrap_or(0.0));
    let wasted = get(Field::WastedBytes).or(with_dead(Field::FreeBytes, Field::DeadBytes));
    let percent = get(Field::WastedPercent).or(with_dead(Field::FreePercent, Field::DeadPercent));
    let share = percent.map(|percent| percent / 100.0).or(of_factor(Field::BloatFactor));
    if row.has(Field::IndexBloatFactor) || row.has(Field::IndexWastedBytes) {
        let index = solve(None, get(Field::IndexWastedBytes), of_factor(Field::IndexBloatFactor));
        // That query writes a question mark for a table without an index.
        let index = row.text(Field::Index).filter(|name| *name != "?").map(|_| Measured::Index(index));
        return [Measured::Heap(solve(size(Figure::HeapBytes), wasted, share))].into_iter().chain(index).collect();
    }
    if let Some(density) = get(Field::LeafDensity) {
        let bytes = size(Figure::IndexBytes);
        // Deleted and empty pages are no leaves.
        let in_leaves =
            get(Field::LeafPages).zip(bytes).map_or(1.0, |(pages, bytes)| pages * f64::from(PAGE_BYTES) / bytes);
        return vec![Measured::Index(solve(bytes, None, Some(1.0 - in_leaves * density / LEAF_FILL)))];
    }
    match row.has(Field::Index) || row.has(Field::LeafDensity) {
        true => vec![Measured::Index(solve(size(Figure::IndexBytes), wasted, share))],
        false => vec![Measured::Heap(solve(size(Figure::HeapBytes), wasted, share))],
    }
}

fn solve(bytes: Option<f64>, wasted: Option<f64>, share: Option<f64>) -> Option<Bloat> {
    let (bytes, share) = match (bytes.filter(|bytes| *bytes > 0.0), wasted, share) {
        (Some(bytes), Some(wasted), _) => (Some(bytes), wasted / bytes),
        (Some(bytes), None, Some(share)) => (Some(bytes), share),
        (None, Some(wasted), Some(share)) if share > 0.0 && wasted > 0.0 => (Some(wasted / share), share),
        (None, _, Some(share)) => (None, share),
        (None, Some(..=0.0), None) => (None, 0.0),
        _ => return None,
    };
    // An estimate may be below nothing.
    Some(Bloat { bytes, share: share.clamp(0.0, 1.0) })
}
