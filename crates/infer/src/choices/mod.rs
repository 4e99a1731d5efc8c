//! What statistics leave open about a table, and the plainest answers that the evidence allows.

pub(crate) mod stages;
pub(crate) mod turnover;
pub(crate) mod updates;

use std::collections::BTreeMap;

use crate::observed::ages;
use crate::observed::skew::Skew;
use crate::observed::{Observed, map};
use turnover::Turnover;

/// One reading of a table's statistics.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Choices {
    pub(crate) turnover: Turnover,
    /// Where the updates land. `None` is evenly, for want of evidence.
    pub(crate) skew: Option<Skew>,
    /// In a history, where only the updates that can be HOT follow the skew: how many of those land anywhere all the
    /// same, for each update that is not HOT. A batch that sweeps the table makes both kinds.
    pub(crate) swept: f64,
    /// The share of the updates that could be HOT but find their page full.
    pub(crate) spill: f64,
    /// The share of the room for values of unknown width that is really free space.
    pub(crate) slack: f64,
    /// The share by which a row takes more room than its columns' mean widths explain, as with alignment or with widths
    /// that vary.
    pub(crate) padding: f64,
    /// The pages of a tiny table that hold its rows, if not all do.
    pub(crate) pages_in_use: Option<u32>,
    /// Its reads and row locks go to the rows that the same transactions write, so they need no workload of their own.
    pub(crate) reads_written_rows: bool,
    /// The rows that one update takes are not neighbours.
    pub(crate) updates_lie_apart: bool,
    /// By the names of columns.
    pub(crate) keys: BTreeMap<String, KeyValues>,
    /// The share of each index's pages that vacuum has deleted; none beyond the list.
    pub(crate) deleted_index_shares: Vec<f64>,
}

/// The way in which a key column gets its values, where the growth of an index shows the first guess to be wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KeyValues {
    /// New values keep coming, each the highest yet.
    Rising,
    /// New values keep coming, anywhere in the order.
    Scattered,
    /// They are drawn from a fixed set, which is this share of the rows in number.
    Recurring(f64),
}

/// With more of the updates in batches, the rows of those would hide the ages that the others leave.
const BATCHED_SHARE: f64 = 0.1;

/// A table of up to this many pages is tiny.
pub(crate) const TINY_PAGES: u32 = 8;

/// A sample of a tiny table has all its pages that hold a row.
fn sampled_pages_in_use(observed: &Observed<'_>) -> Option<u32> {
    let is_tiny = observed.relation.pages.is_some_and(|pages| (2..=TINY_PAGES).contains(&pages));
    let sample = observed.sample().filter(|sample| is_tiny && sample.share >= 1.0 && observed.inserts_s() == 0.0)?;
    Some(sample.pages.len() as u32).filter(|pages| (1..=TINY_PAGES).contains(pages))
}

impl Choices {
    /// Those that need no simulation.
    pub(crate) fn plainest(observed: &Observed<'_>) -> Self {
        let counts = &observed.totals.counts;
        let mut turnover = turnover::of(observed);
        let (inserts, picks) = match turnover {
            Turnover::Replaced => (0.0, counts.changes()),
            _ => (counts.inserts, counts.updates),
        };
        let batched = updates::batched_rows(observed);
        let (inserts_s, picks_s) = (observed.totals.per_s(inserts), observed.totals.per_s(picks - batched));
        let sampled = ages::skew(observed, inserts_s, picks_s, batched > BATCHED_SHARE * picks);
        let placed = map::skew(observed);
        let skew = if map::is_sample_thin(observed) { placed.or(sampled) } else { sampled.or(placed) };
        if turnover == Turnover::Independent {
            turnover = turnover::key_space(observed, skew.as_ref())
                .or_else(|| turnover::thinned(observed))
                .unwrap_or(turnover);
        }
        Self {
            turnover,
            skew,
            swept: 0.0,
            spill: 0.0,
            slack: 0.0,
            padding: 0.0,
            pages_in_use: sampled_pages_in_use(observed),
            reads_written_rows: false,
            updates_lie_apart: false,
            keys: BTreeMap::new(),
            deleted_index_shares: Vec::new(),
        }
    }
}
