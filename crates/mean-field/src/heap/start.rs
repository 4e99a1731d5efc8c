//! A heap as the clock starts, or as a rewrite leaves it.

use vacsim_relation::{Churn, Contents, Tuples};

use super::packing::{MAX_POINTERS, POINTER_BYTES, USABLE_BYTES};
use super::segment::Segment;
use super::{Heap, Packing};
use crate::chance::{NOTHING, ratio};
use crate::extents::Extent;
use crate::rows::{Cohort, HEATS, Ids, Rows};

/// Pages are alike enough if less than this share of them lacks a popular row.
const MIN_COLD_SHARE: f64 = 0.05;

/// Consecutive pages that start alike.
#[derive(Clone, Copy)]
struct Part {
    pages: f64,
    /// Shares of them.
    visible: f64,
    frozen: f64,
    packed: f64,
}

impl Heap {
    /// A heap of some `rows`, whose unfrozen XIDs lie between two. Its dead tuples are held.
    pub(crate) fn new(rows: &Rows, contents: &Contents, packing: Packing, new_bytes: f64, xids: (f64, f64)) -> Self {
        let (live, tuple_bytes) = (rows.count(), rows.mean_bytes().unwrap_or(new_bytes));
        let rows_per_page = packing.rows_per_page(tuple_bytes);
        let tightest = packing.with_fillfactor(100).rows_per_page(tuple_bytes);
        let tuples = Tuples { live, dead: contents.dead, per_page: rows_per_page, per_full_page: tightest };
        let shares =
            contents.page_shares(tuples, contents.heap_pages.map(|pages| pages.max((live / MAX_POINTERS).ceil())), 1.0);
        let is_fresh = contents.heap_pages.is_none() && contents.dead == 0.0;
        // Every page but the last is as full as inserts make it.
        let packed = if is_fresh { ratio((live / rows_per_page).floor(), shares.blocks) } else { shares.packed };
        let in_use = shares.blocks - shares.dead_blocks.max(0.0);
        let mut parts =
            parts(in_use, shares.visible, shares.frozen, packed, if is_fresh { Churn::Newest } else { shares.churn });
        parts.retain(|part| part.pages > NOTHING);

        let loose_pages: f64 = parts.iter().map(|part| part.pages * (1.0 - part.packed)).sum();
        let packed_rows = (in_use - loose_pages) * rows_per_page;
        let loose_rows_per_page = ratio(live - packed_rows, loose_pages).max(0.0);
        let unvacuumed: f64 = parts.iter().map(|part| part.pages * (1.0 - part.visible)).sum();
        let mut heap =
            Self { segments: Vec::new(), packing, filled_to: 0.0, edge_pages: 0.0, placed: 0.0, extended: 0.0 };
        heap.segments.extend((shares.dead_blocks > 0.0).then(|| Segment::empty(shares.dead_blocks, tuple_bytes)));
        let (mut id, count) = (0.0, parts.len());
        for (at, part) in parts.into_iter().enumerate() {
            let own_rows = part.pages * (part.packed * rows_per_page + (1.0 - part.packed) * loose_rows_per_page);
            let ids = Ids::new(id, if at + 1 == count { f64::INFINITY } else { rows.id_after(id, own_rows) });
            let mut segment = Segment::empty(part.pages, tuple_bytes);
            segment.rows = if contents.clustered_by.is_some() {
                rows.scaled(ratio(own_rows, live))
            } else {
                rows.among(ids).laid_in_order()
            };
            let is_ordered = contents.clustered_by.is_none();
            segment.rows.cohorts_mut().iter_mut().for_each(|cohort| {
                *cohort = Cohort { is_ordered, pages_each: ratio(part.pages, own_rows).min(1.0), ..*cohort }
            });
            // A size is measured and a width is estimated, so the rows give way where the two disagree.
            let fitting_bytes = USABLE_BYTES / ratio(own_rows, part.pages).ceil() - POINTER_BYTES;
            segment
                .rows
                .cohorts_mut()
                .iter_mut()
                .filter(|_| own_rows > (tightest + 1e-6) * part.pages)
                .for_each(|cohort| cohort.bytes *= fitting_bytes / tuple_bytes);
            segment.tuple_bytes = segment.rows.mean_bytes().unwrap_or(tuple_bytes);
            let pages = &mut segment.sums.pages;
            (pages.visible, pages.unfrozen) = (part.visible * part.pages, (1.0 - part.frozen) * part.pages);
            pages.full = part.packed * part.pages * packing.fills_up(tuple_bytes);
            heap.segments.extend(segment.split_by_heat());
            id = ids.high;
        }
        for segment in &mut heap.segments {
            let pages = segment.sums.pages;
            let share = match shares.dead_blocks > 0.0 {
                true => f64::from(segment.rows.count() == 0.0 && pages.visible == 0.0),
                false if unvacuumed > NOTHING => (pages.all - pages.visible) / unvacuumed,
                false => pages.all / in_use,
            };
            segment.start(share * contents.dead, share * contents.hot_dead, xids, &packing);
        }
        if shares.empty_blocks > 0.0 {
            let mut empty = Segment::empty(shares.empty_blocks, tuple_bytes);
            empty.sums.pages.visible = empty.pages() * f64::from(shares.visible > 0.0);
            empty.record_free_space(1.0, 0.0, 1.0, &packing);
            heap.segments.insert(0, empty);
        }
        heap
    }
}

/// So many pages in the order of their blocks. The coldest are the packed, the frozen and the all-visible ones.
fn parts(pages: f64, visible: f64, frozen: f64, packed: f64, churn: Churn) -> Vec<Part> {
    if churn == Churn::Spread {
        return vec![Part { pages, visible, frozen: frozen.min(visible), packed }];
    }
    let mut ranks = [0.0, visible, frozen.min(visible), packed, 1.0];
    ranks.sort_by(f64::total_cmp);
    let part = |pair: &[f64]| {
        let [visible, frozen, packed] = [visible, frozen.min(visible), packed].map(|edge| f64::from(pair[1] <= edge));
        Part { pages: pages * (pair[1] - pair[0]), visible, frozen, packed }
    };
    let cold_first = ranks.windows(2).map(part);
    if churn == Churn::Newest { cold_first.collect() } else { cold_first.rev().collect() }
}

impl Segment {
    /// Tells the pages that have one of the few popular rows from those that have none.
    fn split_by_heat(mut self) -> Vec<Self> {
        let mut parts = Vec::new();
        for heat in 0..HEATS - 1 {
            let of_heat = |heat: usize| self.rows.cohorts().iter().map(|cohort| cohort.rows[heat]).sum::<f64>();
            let (popular, colder) = (of_heat(heat), (heat + 1..HEATS).map(of_heat).sum::<f64>());
            let colder_share = ratio(colder, popular + colder);
            let without = colder_share.powf(self.per_page(self.rows.count()));
            if without > MIN_COLD_SHARE && (1.0 - without) * self.pages() >= 1.0 {
                parts.push(self.part(1.0 - without, heat, [1.0, 1.0 - without / colder_share]));
                self = self.part(without, heat, [0.0, without / colder_share]);
            }
        }
        parts.push(self);
        parts
    }

    /// A share of its pages, with other shares of its rows of some `heat` and of the colder ones.
    fn part(&self, share: f64, heat: usize, [of_heat, of_colder]: [f64; 2]) -> Self {
        let mut rows = self.rows.clone();
        for cohort in rows.cohorts_mut() {
            cohort.rows[heat] *= of_heat;
            cohort.rows[heat + 1..].iter_mut().for_each(|rows| *rows *= of_colder);
            cohort.rows[..heat].iter_mut().for_each(|rows| *rows *= share);
        }
        Self { rows: rows.scaled(1.0), sums: self.sums * share, density: self.density * share, ..*self }
    }

    fn start(&mut self, dead: f64, hot_dead: f64, (oldest_xid, newest_xid): (f64, f64), packing: &Packing) {
        // Where there is no room for a dead tuple, only its line pointer is left.
        let room = (packing.capacity(self.page()) * self.pages() - self.rows.count()).max(0.0);
        let (sums, held) = (&mut self.sums, dead.min(room));
        (sums.garbage.held, sums.garbage.held_hot, sums.garbage.items) = (held, hot_dead.min(held), dead - held);
        sums.garbage.pointers = self.rows.count() + dead;
        sums.pages.unfrozen = sums.pages.unfrozen.max(sums.pages.all - sums.pages.visible);
        if sums.pages.unfrozen > NOTHING {
            (self.oldest_xid, sums.page_xids) = (oldest_xid, sums.pages.unfrozen * (oldest_xid + newest_xid) / 2.0);
        }
        self.record_free_space(1.0, 0.0, 1.0, packing);
    }
}
