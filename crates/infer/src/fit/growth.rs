//! The new pages of a table's indexes and of its TOAST table, in a run and on the server.

use vacsim::report::TableReport;
use vacsim::scenario::limits;
use vacsim_ingest::statistics::Oid;
use vacsim_pg::human;

use super::figures::{FAR, NOTABLE_PAGES};
use crate::observed::Observed;

/// Pages that a relation has gained over the window, if its size was read at both ends.
#[derive(Clone, Debug, Default)]
pub(super) struct Growth {
    /// In the order of the table's indexes.
    pub(super) indexes: Vec<Option<f64>>,
    toast: Option<f64>,
}

/// How far one relation's growth is from what was seen, in units of what chance explains. Splits come by chance, and
/// in waves.
fn error(ours: Option<f64>, seen: Option<f64>) -> f64 {
    let Some((ours, seen)) = ours.zip(seen) else { return 0.0 };
    let pages = (ours.abs() + seen.abs()) / 2.0;
    (ours - seen) / (0.15 * pages + pages.sqrt() + 1.0)
}

impl Growth {
    pub(super) fn seen(observed: &Observed<'_>) -> Self {
        let of = |oid: Oid| {
            let relation = observed.database.relations.get(&oid).filter(|relation| relation.sizes.len() > 1)?;
            // A rebuild says nothing of growth.
            let is_rebuilt = relation.usage.windows(2).any(|pair| pair[0].1.file != pair[1].1.file);
            Some(relation.pages_at(observed.last().at_s)? - relation.pages_at(observed.first().at_s)?)
                .filter(|_| !is_rebuilt)
        };
        let indexes = observed.definition.indexes.iter().take(limits::INDEXES).map(|index| of(index.oid)).collect();
        Self { indexes, toast: observed.definition.toast.and_then(of) }
    }

    /// Between two reports of a table and its TOAST table.
    pub(super) fn between(from: &[TableReport], to: &[TableReport]) -> Self {
        let pairs = || from.iter().zip(to);
        let indexes =
            pairs().filter(|(from, _)| !from.is_toast).flat_map(|(from, to)| from.indexes.iter().zip(&to.indexes));
        let toast =
            pairs().find(|(from, _)| from.is_toast).map(|(from, to)| to.heap_pages as f64 - from.heap_pages as f64);
        Self { indexes: indexes.map(|(from, to)| Some(to.pages as f64 - from.pages as f64)).collect(), toast }
    }

    pub(super) fn add(&mut self, weight: f64, other: &Self) {
        let add =
            |sum: &mut Option<f64>, pages: &Option<f64>| *sum = pages.map(|pages| sum.unwrap_or(0.0) + weight * pages);
        self.indexes.resize(other.indexes.len(), None);
        self.indexes.iter_mut().zip(&other.indexes).for_each(|(sum, pages)| add(sum, pages));
        add(&mut self.toast, &other.toast);
    }

    pub(super) fn index_errors(&self, seen: &Self) -> impl Iterator<Item = f64> {
        self.indexes.iter().zip(&seen.indexes).map(|(ours, seen)| error(*ours, *seen))
    }

    pub(super) fn index_misfit(&self, seen: &Self) -> f64 {
        self.index_errors(seen).map(|error| error * error).sum()
    }

    /// The new pages of the indexes together, and then of TOAST: each with its words, in the run and as seen.
    fn totals(&self, seen: &Self) -> impl Iterator<Item = (&'static str, f64, f64)> {
        let known = self.indexes.iter().zip(&seen.indexes).filter_map(|(ours, seen)| ours.zip(*seen));
        let indexes = known.reduce(|sum, pages| (sum.0 + pages.0, sum.1 + pages.1));
        [("new index pages", indexes), ("new pages in TOAST", self.toast.zip(seen.toast))]
            .into_iter()
            .filter_map(|(what, pages)| pages.map(|(ours, seen)| (what, ours, seen)))
    }

    /// The growth that is far from what was seen, in words, if one is.
    pub(super) fn miss(&self, seen: &Self) -> Option<String> {
        let is_far =
            |ours: f64, seen: f64| error(Some(ours), Some(seen)).abs() > FAR && (ours - seen).abs() >= NOTABLE_PAGES;
        let (what, ours, real) = self.totals(seen).find(|(_, ours, seen)| is_far(*ours, *seen))?;
        let [ours, real] = [ours, real].map(|pages| human::number(pages.round()));
        Some(format!("a run of the window gives it {ours} {what}, and the server had {real}"))
    }

    /// `12 (seen: 14) new index pages, ...`; nothing if neither grew.
    pub(super) fn beside(&self, seen: &Self) -> Option<String> {
        let whole = |pages: f64| human::number(pages.round());
        let grown = self.totals(seen).filter(|(_, ours, seen)| ours.abs().max(seen.abs()) >= 1.0);
        let parts: Vec<_> =
            grown.map(|(what, ours, seen)| format!("{} (seen: {}) {what}", whole(ours), whole(seen))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
