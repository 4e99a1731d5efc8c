//! How unevenly the updates of a table land.
//!
//! The updates are modelled as tiers: each tier takes a share of them, evenly over a share of the rows, and the rows
//! of a smaller tier are among those of a larger one.

/// A tier with fewer of the updates is left out.
const MIN_PICKS: f64 = 0.02;
/// The sizes that are tried for a tier lie a factor of 2 apart.
pub(crate) const SIZE_DOUBT: f64 = 1.4;

/// The tiers of a table, and where their rows lie.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Skew {
    /// From the smallest. Their picks come to 1.
    pub(crate) tiers: Vec<Tier>,
    pub(crate) place: Place,
    /// So many of the smallest tiers have their rows all over the table, and not side by side in that place.
    pub(crate) scattered_tiers: usize,
    /// The size of the smallest tier may be off by this factor, to either side.
    pub(crate) size_doubt: f64,
    /// Words to follow "pick,".
    pub(crate) evidence: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tier {
    /// Its share of the rows.
    pub(crate) rows: f64,
    /// Its share of the updates.
    pub(crate) picks: f64,
}

/// Where the rows of a tier lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Oldest,
    Newest,
    /// On whole pages that lie all over the table.
    Interleaved,
}

impl Tier {
    /// It has so few of the rows that they are all there, and all updated, again and again.
    pub(crate) fn is_popular(&self) -> bool {
        self.rows < 0.1
    }
}

impl Skew {
    pub(crate) fn new(tiers: impl IntoIterator<Item = Tier>, place: Place, evidence: &'static str) -> Self {
        let mut tiers: Vec<_> = tiers.into_iter().filter(|tier| tier.picks >= MIN_PICKS).collect();
        let sum: f64 = tiers.iter().map(|tier| tier.picks).sum();
        tiers.iter_mut().for_each(|tier| tier.picks /= sum);
        tiers.sort_by(|a, b| a.rows.total_cmp(&b.rows));
        Self { tiers, place, scattered_tiers: 0, size_doubt: SIZE_DOUBT, evidence }
    }

    pub(crate) fn even(evidence: &'static str) -> Self {
        Self::new([Tier { rows: 1.0, picks: 1.0 }], Place::Oldest, evidence)
    }

    /// The share of the pages that so many updates for each page touch.
    pub(crate) fn touched_share(&self, load: f64) -> f64 {
        let (scattered, together) = self.tiers.split_at(self.scattered_tiers.min(self.tiers.len()));
        let spread: f64 = scattered.iter().map(|tier| tier.picks).sum();
        rings(together).map(|(rows, intensity)| rows * (1.0 - (-load * (intensity + spread)).exp())).sum()
    }
}

/// For tiers from the smallest: the share of the rows that are in each but not in the one before, and how many times
/// the mean rate of updates those rows get. The last ring, which may be empty, gets none.
pub(super) fn rings(tiers: &[Tier]) -> impl Iterator<Item = (f64, f64)> {
    (0..=tiers.len()).map(|at| {
        let inner = at.checked_sub(1).map_or(0.0, |before| tiers[before].rows);
        let intensity = tiers[at..].iter().map(|tier| tier.picks / tier.rows).sum();
        (tiers.get(at).map_or(1.0, |tier| tier.rows) - inner, intensity)
    })
}
