//! What the ages of sampled rows say: which rows take the updates.
//!
//! An update gives a row a new `xmin` and erases its old one. With 100 updates a second over a million rows, the last
//! minute leaves nearly 6,000 young rows, evenly spread in age. With the same updates on 500 rows, it leaves 500, and
//! nearly all are under 15 s old. So the count of rows by age gives the size of the hot set, and the count of young
//! rows by page says whether those rows lie together.

use std::collections::BTreeMap;

use vacsim_ingest::statistics::{Attribute, Cohort, RowSample};

use super::skew::{Place, Skew, Tier, rings};
use super::table::Observed;
use crate::math::{ratio, share};

/// The export counts rows in this many cohorts for each length of the window, and for two lengths.
const COHORTS_PER_WINDOW: f64 = 12.0;
/// Even updates must be expected to leave this many young rows in the sample, for it to say anything.
const TELLING_YOUNG_ROWS: f64 = 15.0;
/// Each tier that is tried has this share of the rows of the one before.
const TIER_STEP: f64 = 0.5;
const MAX_TIERS_TRIED: usize = 24;
/// The shares of the updates that one step of the search may move to a tier.
const MOVES: [f64; 6] = [0.05, 0.12, 0.25, 0.5, 0.75, 1.0];
const MAX_MOVES: usize = 8;
/// What one more tier must take off the misfit, which is a chi-square.
const TIER_PRICE: f64 = 8.0;
/// How far a rate may wander within the window without meaning anything.
const RATE_WANDER: f64 = 0.07;
/// The pages count for less than the cohorts, since tiers are steps and real skew is smooth.
const PAGE_WEIGHT: f64 = 0.5;
/// If more of the updates move their row to another page, a page's young rows no longer show where they landed.
pub(super) const MAX_MOVED_SHARE: f64 = 0.3;

/// The sample, and the traffic that left it.
struct Evidence {
    rows: f64,
    inserts_s: f64,
    picks_s: f64,
    window_s: f64,
    /// The share of the rows that were sampled.
    sampled: f64,
    /// Rows in each of the first cohorts.
    counts: Vec<f64>,
    /// The variance of a count over its mean. It is above 1 because rows are sampled by the page.
    dispersion: f64,
    /// Pages, or parts of the primary key: how many have so many rows, and so many young ones.
    pages: BTreeMap<(u32, u32), f64>,
}

/// The skew that fits the sample best. `inserts_s` are new rows, and `picks_s` are the writes to rows that exist.
/// If the table `has_batches`, which those rates leave out, each transaction counts as one row.
pub(crate) fn skew(observed: &Observed<'_>, inserts_s: f64, picks_s: f64, has_batches: bool) -> Option<Skew> {
    let sample = observed.sample().filter(|sample| !sample.cohorts.is_empty())?;
    let evidence = Evidence::new(observed, sample, inserts_s, picks_s, has_batches)?;
    let (together, misfit) = evidence.search(true);
    let skew = |tiers, place| Skew::new(tiers, place, "from the ages of sampled rows");
    if inserts_s > 0.05 * picks_s {
        return Some(skew(together, Place::Newest));
    }
    let (scattered, scattered_misfit) = evidence.search(false);
    if scattered_misfit + TIER_PRICE < misfit {
        let skew = skew(scattered, Place::Oldest);
        return Some(Skew { scattered_tiers: skew.tiers.len(), ..skew });
    }
    let young_blocks: f64 = sample.pages.iter().map(|page| page.young * page.block).sum();
    let mean_block = ratio(young_blocks, sample.pages.iter().map(|page| page.young).sum());
    let is_at_the_end = mean_block > 0.8 * f64::from(observed.relation.pages.unwrap_or(u32::MAX));
    let place = if is_at_the_end { Place::Newest } else { Place::Oldest };
    Some(skew(together, if is_interleaved(sample) { Place::Interleaved } else { place }))
}

/// Whether hot pages lie among cold ones: a sampled page then says little of the next.
fn is_interleaved(sample: &RowSample) -> bool {
    let mut pages = sample.pages.clone();
    pages.sort_by(|a, b| a.block.total_cmp(&b.block));
    // Rows that moved gather on the last pages, wherever they came from.
    pages.truncate(pages.len() * 9 / 10);
    let mean = ratio(pages.iter().map(|page| page.young).sum(), pages.iter().map(|page| page.rows).sum());
    let excess: Vec<_> = pages.iter().map(|page| page.young - mean * page.rows).collect();
    let with_next: f64 = excess.windows(2).map(|pair| pair[0] * pair[1]).sum();
    pages.len() >= 50 && with_next < 0.25 * excess.iter().map(|excess| excess * excess).sum::<f64>()
}

/// The rows that one transaction inserted, if no update has given them another `xmin` since.
pub(crate) fn rows_per_insert(observed: &Observed<'_>) -> Option<f64> {
    let sample = observed.sample().filter(|_| observed.totals.counts.updates == 0.0)?;
    let young = || sample.cohorts.iter().filter(|cohort| cohort.oldest < sample.young_xids);
    Some(ratio(young().map(|cohort| cohort.count).sum(), young().map(|cohort| cohort.transactions).sum()))
}

impl Evidence {
    fn new(
        observed: &Observed<'_>,
        sample: &RowSample,
        inserts_s: f64,
        picks_s: f64,
        has_batches: bool,
    ) -> Option<Self> {
        let (rows, window_s) = (observed.rows().max(sample.count), ratio(sample.young_xids, observed.xid_rate));
        let sampled = if sample.share >= 1.0 { 1.0 } else { share(sample.count, rows) };
        if sampled * rows.min(picks_s * window_s) < TELLING_YOUNG_ROWS {
            return None;
        }
        // The traffic is known for the window. It is taken to have been the same before, if the totals allow that.
        let was_running = observed.first().state.counters.changes() >= observed.totals.counts.changes();
        let mut span_s = if was_running { 2.0 * window_s } else { window_s };
        if observed.totals.counts.deletes > 0.0 && inserts_s > 0.0 {
            span_s = span_s.min(0.7 * rows / inserts_s);
        }
        let counts =
            cohort_counts(sample, (COHORTS_PER_WINDOW * ratio(span_s, window_s)).round() as usize, has_batches);
        let young = || sample.cohorts.iter().filter(|cohort| cohort.youngest < sample.young_xids);
        let per_page = ratio(young().map(|cohort| cohort.count).sum(), young().map(|cohort| cohort.pages).sum());
        let dispersion = 1.0 + (1.0 - sampled) * (per_page - 1.0).max(0.0);
        let pages =
            if has_batches || inserts_s > 0.05 * picks_s { BTreeMap::new() } else { young_by_place(observed, sample) };
        (counts.len() >= 2).then_some(Self { rows, inserts_s, picks_s, window_s, sampled, counts, dispersion, pages })
    }

    /// Starts from even updates, and moves a share of them to one tier at a time, while that pays.
    fn search(&self, lie_together: bool) -> (Vec<Tier>, f64) {
        let sizes = (0..MAX_TIERS_TRIED as i32).map(|step| TIER_STEP.powi(step));
        let sizes: Vec<_> = sizes.take_while(|size| *size == 1.0 || size * self.rows >= 1.0).collect();
        let priced = |tiers: Vec<Tier>| {
            let price = TIER_PRICE * tiers.iter().filter(|tier| tier.rows < 1.0).count() as f64;
            let misfit = self.cohort_misfit(&tiers) + PAGE_WEIGHT * self.page_misfit(&tiers, lie_together);
            (tiers, misfit + price)
        };
        let mut best = priced(vec![Tier { rows: 1.0, picks: 1.0 }]);
        for _ in 0..MAX_MOVES {
            let now = &best.0;
            let added = sizes.iter().flat_map(|rows| MOVES.map(|picks| with_tier(now, Tier { rows: *rows, picks })));
            let swapped = (0..now.len()).flat_map(|at| sizes.iter().map(move |rows| with_size(now, at, *rows)));
            match added.chain(swapped).map(priced).min_by(|a, b| a.1.total_cmp(&b.1)) {
                Some(next) if next.1 < best.1 - 1.0 => best = next,
                _ => break,
            }
        }
        best
    }

    /// The rows whose `xmin` is expected to be younger than so many seconds.
    fn younger_than(&self, tiers: &[Tier], age_s: f64) -> f64 {
        if self.inserts_s <= 0.0 {
            let load = self.picks_s * age_s / self.rows;
            return self.rows * rings(tiers).map(|(rows, intensity)| rows * -(-load * intensity).exp_m1()).sum::<f64>();
        }
        // The tiers are the newest rows, so rows flow through them. Those born within `age_s` count only once.
        let mut untouched = 1.0;
        for tier in tiers {
            let rate = tier.picks * self.picks_s / (tier.rows * self.rows);
            let stay_s = tier.rows * self.rows / self.inserts_s;
            let exposed_s = age_s.min(stay_s);
            let hit = -(-rate * exposed_s).exp_m1();
            untouched *=
                1.0 - share(self.inserts_s * ((stay_s - exposed_s) * hit + exposed_s - ratio(hit, rate)), self.rows);
        }
        (self.inserts_s * age_s + self.rows * (1.0 - untouched)).min(self.rows)
    }

    fn cohort_misfit(&self, tiers: &[Tier]) -> f64 {
        let (mut misfit, mut before) = (0.0, 0.0);
        for (at, count) in self.counts.iter().enumerate() {
            let so_far = self.sampled * self.younger_than(tiers, self.window_s * (at + 1) as f64 / COHORTS_PER_WINDOW);
            let (expected, mean) = (so_far - before, (so_far - before + count) / 2.0);
            misfit += (count - expected).powi(2) / (self.dispersion * mean + (RATE_WANDER * mean).powi(2) + 1.0);
            before = so_far;
        }
        misfit
    }

    /// Twice the negative log-likelihood of the young rows on each page, but for a constant.
    fn page_misfit(&self, tiers: &[Tier], lie_together: bool) -> f64 {
        let load = self.picks_s * self.window_s / self.rows;
        let mut chances: Vec<_> = rings(tiers).map(|(rows, intensity)| (rows, -(-load * intensity).exp_m1())).collect();
        if !lie_together {
            chances = vec![(1.0, chances.iter().map(|(rows, chance)| rows * chance).sum())];
        }
        // No page is sure to be all young or all old, since rows move.
        let logs = |(pages, chance): (f64, f64)| {
            (pages.ln(), chance.clamp(1e-3, 0.95).ln(), (-chance.clamp(1e-3, 0.95)).ln_1p())
        };
        let kinds: Vec<_> = chances.into_iter().filter(|(pages, _)| *pages > 0.0).map(logs).collect();
        let of_page = |(rows, young): (u32, u32)| {
            let terms =
                kinds.iter().map(|(pages, hit, miss)| pages + f64::from(young) * hit + f64::from(rows - young) * miss);
            let most = terms.clone().fold(f64::MIN, f64::max);
            most + terms.map(|term| (term - most).exp()).sum::<f64>().ln()
        };
        -2.0 * self.pages.iter().map(|(page, count)| count * of_page(*page)).sum::<f64>()
    }
}

/// Moves a share of all the updates to a tier.
fn with_tier(tiers: &[Tier], added: Tier) -> Vec<Tier> {
    merged(tiers.iter().map(|tier| Tier { picks: tier.picks * (1.0 - added.picks), ..*tier }).chain([added]).collect())
}

/// Gives one tier another size.
fn with_size(tiers: &[Tier], at: usize, rows: f64) -> Vec<Tier> {
    let mut tiers = tiers.to_vec();
    tiers[at].rows = rows;
    merged(tiers)
}

fn merged(mut tiers: Vec<Tier>) -> Vec<Tier> {
    tiers.retain(|tier| tier.picks > 0.0);
    tiers.sort_by(|a, b| a.rows.total_cmp(&b.rows));
    let merge = |same: &[Tier]| Tier { rows: same[0].rows, picks: same.iter().map(|tier| tier.picks).sum() };
    tiers.chunk_by(|a, b| a.rows == b.rows).map(merge).collect()
}

/// The rows of the first so many cohorts, the empty ones included.
fn cohort_counts(sample: &RowSample, cohorts: usize, by_transaction: bool) -> Vec<f64> {
    let mut counts = vec![0.0; cohorts.min(2 * COHORTS_PER_WINDOW as usize)];
    for cohort in &sample.cohorts {
        if let Some(count) = counts.get_mut(ratio(COHORTS_PER_WINDOW * cohort.youngest, sample.young_xids) as usize) {
            *count += if by_transaction { cohort.transactions } else { cohort.count };
        }
    }
    counts
}

fn young_by_place(observed: &Observed<'_>, sample: &RowSample) -> BTreeMap<(u32, u32), f64> {
    let counts = &observed.totals.counts;
    let moved = counts.newpage_updates.unwrap_or(counts.updates - counts.hot_updates) + counts.inserts;
    let key = observed.definition.indexes.iter().find(|index| index.primary);
    let places: Vec<_> = match sample.orders.iter().find(|order| Some(order.oid) == key.map(|key| key.oid)) {
        Some(order) if moved > MAX_MOVED_SHARE * (counts.updates + counts.inserts) => {
            order.parts.iter().map(|part| (part.rows, part.young)).collect()
        }
        _ => sample.pages.iter().map(|page| (page.rows, page.young)).collect(),
    };
    let mut pages = BTreeMap::new();
    places
        .into_iter()
        .for_each(|(rows, young)| *pages.entry((rows as u32, young.min(rows) as u32)).or_default() += 1.0);
    pages
}

/// The table's rows whose versions were written in the window, by the sample.
pub(crate) fn young_rows(observed: &Observed<'_>) -> f64 {
    let Some(sample) = observed.sample() else { return 0.0 };
    let young = sample.cohorts.iter().filter(|cohort| cohort.youngest < sample.young_xids);
    observed.rows() * share(young.map(|cohort| cohort.count).sum(), sample.count)
}

/// A column's figure in the youngest rows, and in the others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct YoungAndOld {
    pub(crate) young: f64,
    pub(crate) old: f64,
    /// The rows behind the lesser of the two.
    pub(crate) rows: f64,
}

/// The share of a column's values that are not NULL, and their width. Young rows are those of the first `cohorts`.
pub(crate) fn young_and_old(observed: &Observed<'_>, column: &Attribute, cohorts: f64) -> Option<[YoungAndOld; 2]> {
    let sample = observed.sample()?;
    let at = observed.definition.columns.iter().position(|other| other.number == column.number)?;
    let sums = |is_young: bool| {
        let is_part =
            |cohort: &&Cohort| (COHORTS_PER_WINDOW * cohort.youngest < cohorts * sample.young_xids) == is_young;
        sample.cohorts.iter().filter(is_part).try_fold((0.0, 0.0, 0.0), |(rows, filled, bytes), cohort| {
            let values = cohort.filled.get(at)?;
            Some((rows + cohort.count, filled + values, bytes + values * cohort.widths.get(at)?))
        })
    };
    let (young, old) = (sums(true)?, sums(false)?);
    let filled =
        YoungAndOld { young: ratio(young.1, young.0), old: ratio(old.1, old.0), rows: f64::min(young.0, old.0) };
    let width =
        YoungAndOld { young: ratio(young.2, young.1), old: ratio(old.2, old.1), rows: f64::min(young.1, old.1) };
    (filled.rows > 0.0).then_some([filled, width])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A whole table as these tiers would leave it.
    fn left_by(tiers: &[Tier], inserts_s: f64) -> Evidence {
        let (rows, picks_s, window_s) = (100_000.0, 200.0, 60.0);
        let (counts, pages) = Default::default();
        let mut evidence =
            Evidence { rows, inserts_s, picks_s, window_s, sampled: 1.0, counts, dispersion: 1.0, pages };
        let so_far = |at: u32| evidence.younger_than(tiers, 5.0 * f64::from(at));
        evidence.counts = (0..24).map(|at| (so_far(at + 1) - so_far(at)).round()).collect();
        evidence
    }

    #[test]
    fn the_search_finds_the_hot_set_that_left_the_ages() {
        for inserts_s in [0.0, 20.0] {
            let tiers = [Tier { rows: 1.0 / 256.0, picks: 0.75 }, Tier { rows: 1.0, picks: 0.25 }];
            let found = left_by(&tiers, inserts_s).search(true).0;
            assert_eq!(found[0].rows, tiers[0].rows, "{found:?}");
            assert!((found[0].picks - 0.75).abs() < 0.05, "{found:?}");
        }
    }

    #[test]
    fn even_updates_stay_even() {
        let even = vec![Tier { rows: 1.0, picks: 1.0 }];
        assert_eq!(left_by(&even, 0.0).search(true).0, even);
    }
}
