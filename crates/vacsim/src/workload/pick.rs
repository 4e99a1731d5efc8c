//! Which row a statement starts at.

use rand::Rng;
use rand_distr::{Distribution, Zipf};
use rand_pcg::Pcg64Mcg;
use vacsim_relation::{Access, Relation, scatter};

use crate::plan::StatementPlan;
use crate::scenario::Pick;

/// A window on the newest rows keeps at least so many, so that it still spans several leaves, unless that would make it
/// more than this part of the table.
const MIN_WINDOW_ROWS: u64 = 1024;
const MAX_WINDOW_PART: u64 = 16;
/// Every vacuum scans the window. So it is widened only to this part of the rows inserted between two, or else to a few pages.
const MAX_CYCLE_PART: f64 = 8.0;
const FEW_PAGES_ROWS: u64 = 256;
/// Ids that a pick among the live rows tries before it takes the next live one.
const MAX_TRIES: u32 = 32;

pub(super) struct Picker {
    pick: Pick,
    zipf: Option<Zipf<f64>>,
    /// The real rows among which popular ones are scattered.
    scattered_rows: f64,
    scattered_by: u64,
    /// Picks range over the live rows, and are drawn again if they miss.
    pub(super) among_live: bool,
    keys: f64,
    min_window_rows: u64,
}

impl Picker {
    pub(super) fn new(plan: &StatementPlan, relation: &Relation) -> Self {
        let (rows, among_live) = (relation.live_rows(), plan.retry || relation.rows_die());
        let ranks = plan.keys.map_or(rows.max(1.0), |keys| keys as f64);
        Self {
            pick: plan.pick,
            zipf: if let Pick::Zipf(exponent) = plan.pick { Zipf::new(ranks, exponent).ok() } else { None },
            scattered_rows: if plan.scattered_by.is_some() { rows } else { 0.0 },
            scattered_by: plan.scattered_by.unwrap_or(1).into(),
            among_live,
            keys: ranks,
            // Narrowing it later would strand moved rows among the ones that still change.
            min_window_rows: FEW_PAGES_ROWS,
        }
    }

    /// Fits its window to a table that gains so many simulated rows between two vacuums.
    pub(super) fn fit_window(&mut self, rows_per_cycle: f64) {
        self.min_window_rows = ((rows_per_cycle / MAX_CYCLE_PART) as u64).clamp(FEW_PAGES_ROWS, MIN_WINDOW_ROWS);
    }

    #[inline]
    pub(super) fn first_id(&self, relation: &Relation, random: &mut Pcg64Mcg) -> u64 {
        if !self.among_live {
            return self.draw(1, relation, random);
        }
        let (oldest, mut id) = (relation.ids().0, 0);
        for _ in 0..MAX_TRIES {
            id = self.draw(oldest, relation, random);
            if relation.has_row(id) {
                return id;
            }
        }
        relation.next_live(id, Access::ById).unwrap_or(oldest)
    }

    /// An id from `first` on.
    #[inline]
    fn draw(&self, first: u64, relation: &Relation, random: &mut Pcg64Mcg) -> u64 {
        let ((oldest, last), weight) = (relation.ids(), relation.weight());
        let ids = last + 1 - first;
        let (low, high) = match self.pick {
            Pick::Newest(window) => {
                let least = window.min(self.min_window_rows).min(ids / MAX_WINDOW_PART);
                (first.max(last.saturating_sub(((window as f64 / weight).ceil() as u64).max(least)) + 1), last)
            }
            Pick::Hot { hot, share } => {
                let edge = first - 1 + ((ids as f64 * hot) as u64).max(1);
                if random.random::<f64>() < share { (first, edge) } else { (edge + 1, last) }
            }
            Pick::Zipf(exponent) => {
                let zipf =
                    if self.among_live { Zipf::new((ids as f64 * weight).max(1.0), exponent).ok() } else { self.zipf };
                let rank = zipf.map_or(1, |zipf| (zipf.sample(random) / weight).ceil() as u64);
                return first + self.scatter(rank - 1, ids, weight);
            }
            Pick::Live => (oldest, last),
            _ => (first, last),
        };
        // One draw whatever the range, so that the stream stays in step between configurations.
        let id = low.min(high)
            + ((u128::from(random.random::<u64>()) * u128::from(high.saturating_sub(low) + 1)) >> 64) as u64;
        if id < first { id } else { first + self.scatter(id - first, ids, weight) }
    }

    #[inline]
    fn scatter(&self, rank: u64, ids: u64, weight: f64) -> u64 {
        let count = if self.scattered_rows > 0.0 { ids.min((self.scattered_rows / weight) as u64) } else { 0 };
        scatter(rank, count, self.scattered_by)
    }

    /// The row of the key that an upsert picks, if it has one. The more popular keys are taken to have come first.
    #[inline]
    pub(super) fn row_of_key(&self, relation: &Relation, random: &mut Pcg64Mcg) -> Option<u64> {
        let place = random.random::<f64>();
        let rank = match (self.pick, self.zipf) {
            (Pick::Hot { hot, share }, _) if random.random::<f64>() < share => self.keys * place * hot,
            (Pick::Hot { hot, .. }, _) => self.keys * (hot + place * (1.0 - hot)),
            (_, Some(zipf)) => zipf.sample(random) - 1.0 + place,
            _ => self.keys * place,
        };
        let ((oldest, last), rows) = (relation.ids(), relation.live_rows());
        let ids = last + 1 - oldest;
        let offset = (rank < rows).then_some((rank / rows * ids as f64) as u64)?;
        relation.next_live(oldest + self.scatter(offset, ids, relation.weight()), Access::ById).or(Some(oldest))
    }

    /// The share of an upsert's picks that find no row among so many.
    pub(super) fn miss_share(&self, rows: f64) -> f64 {
        1.0 - self.pick.choice().share_up_to(rows, self.keys)
    }
}
