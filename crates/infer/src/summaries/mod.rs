//! The summaries by which a hypothesis is held against the server, and the one model of their noise.
//!
//! [`Summary::between`] sums up a stretch of time, whether its two ends were read from the server or from a run. What
//! was not observed is left out, so a capture and a history take one path.

pub(crate) mod marks;
pub(crate) mod replay;

use std::collections::BTreeMap;

use vacsim::report::TableReport;
use vacsim::scenario::{Figure, limits};
use vacsim_ingest::statistics::{Counters, Oid, Reading};
use vacsim_pg::human;

use crate::math::{ratio, share};
use crate::observed::{Observed, window};

/// The degrees of freedom of the noise. Its tails are heavy, so one summary that nothing fits does not sway the rest.
const FREEDOM: f64 = 8.0;
/// An error of so many deviations is not chance.
const FAR: f64 = 3.5;
/// Fewer dead tuples, pages or points of the HOT share than these are not worth a finding, however wrong.
const NOTABLE: [f64; 3] = [500.0, 64.0, 0.2];

/// The error of a figure whose hypothesis is right. A forecast's is larger, since its hypothesis may be wrong.
fn noise(figure: Figure) -> f64 {
    match figure {
        Figure::Autovacuums => 0.08,
        Figure::DeadTuples | Figure::HeapGrowth => 0.1,
        Figure::HotShare => 0.03,
        Figure::IndexGrowth => 0.15,
        Figure::BufferAccesses => 0.17,
    }
}

/// Twice the negative log-likelihood of some errors in units of their noise, under Student's distribution.
pub(crate) fn misfit(errors: &[f64]) -> f64 {
    errors.iter().map(|error| (FREEDOM + 1.0) * (error * error / FREEDOM).ln_1p()).sum()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Autovacuums,
    /// The mean of `n_dead_tup`.
    Dead,
    /// The same above its start, where no vacuum came.
    MoreDead,
    /// Likewise, the last count of those that HOT updates left and that wait for pruning. The others are only counted.
    Prunable,
    HeapPages,
    HotUpdates,
    /// The new pages of the index at a position, and of all together.
    IndexPages(usize),
    AllIndexPages,
    /// The distinct keys for each row that the GIN index at a position merges from its pending list.
    MergedKeys(usize),
    ToastPages,
    /// The share of the pages that an ANALYZE found all-visible.
    AllVisible,
}

/// A table at one time.
pub(crate) struct Moment {
    at_s: f64,
    counts: Counters,
    dead: f64,
    /// The integral of that since some fixed time.
    dead_seconds: f64,
    pages: BTreeMap<Kind, f64>,
}

/// What a table did between two moments, or the sum over several such stretches.
#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    pub(crate) values: BTreeMap<Kind, f64>,
    pub(crate) counts: Counters,
    /// The size of the heap.
    pages: f64,
    /// Of the server: the share of the [`noise`] that a run which is held against it may have.
    error_share: f64,
    /// A further factor on that of its dead tuples.
    dead_error_share: f64,
    /// Of a run: the share by which its model may be off, and that of each index's pages that its last vacuum left deleted.
    sampling_error: f64,
    pub(crate) deleted_index_shares: Vec<f64>,
}

impl Moment {
    /// At the first and the last of some readings.
    pub(crate) fn seen(observed: &Observed<'_>, readings: &[Reading]) -> [Self; 2] {
        let (definition, totals) = (observed.definition, window::totals(readings));
        let indexes = definition.indexes.iter().take(limits::INDEXES).enumerate();
        let relations = indexes.map(|(at, index)| (Kind::IndexPages(at), index.oid));
        let relations = relations.chain([(Kind::HeapPages, definition.oid)]);
        let relations =
            relations.chain(definition.toast.filter(|_| observed.toast.is_some()).map(|it| (Kind::ToastPages, it)));
        let size = |oid: Oid, at_s: f64| {
            let relation = observed.database.relations.get(&oid).filter(|relation| relation.sizes.len() > 1)?;
            // A rebuild says nothing of growth.
            let is_rebuilt = relation.usage.windows(2).any(|pair| pair[0].1.file != pair[1].1.file);
            relation.pages_at(at_s).filter(|_| !is_rebuilt)
        };
        let moment = |reading: &Reading, at_s: f64, counts: Counters| Self {
            at_s,
            counts,
            dead: reading.state.dead,
            dead_seconds: totals.dead_mean * at_s,
            pages: relations.clone().filter_map(|(kind, oid)| Some((kind, size(oid, reading.at_s)?))).collect(),
        };
        [
            moment(&readings[0], 0.0, Counters::default()),
            moment(&readings[readings.len() - 1], totals.seconds, totals.counts),
        ]
    }

    /// The dead tuples that HOT updates left, if a vacuum left none at the time from which it counts.
    fn prunable(&self) -> f64 {
        self.dead - (self.counts.changes() - self.counts.hot_updates)
    }

    /// Of the scenario's table at a position, at a time on the clock.
    pub(crate) fn simulated(tables: &[TableReport], source: usize, at_s: f64) -> Option<Self> {
        let part = |is_toast: bool| tables.iter().find(|it| it.source == source && it.is_toast == is_toast);
        let table = part(false)?;
        let indexes = table.indexes.iter().enumerate().map(|(at, index)| (Kind::IndexPages(at), index.pages));
        let heaps = [(Kind::HeapPages, table.heap_pages), (Kind::ToastPages, part(true).map_or(0, |it| it.heap_pages))];
        let [inserts, updates, hot_updates, deletes, autovacuums] =
            [table.inserts, table.updates, table.hot_updates, table.deletes, table.autovacuums].map(|it| it as f64);
        Some(Self {
            at_s,
            counts: Counters { inserts, updates, hot_updates, deletes, autovacuums, ..Counters::default() },
            dead: table.dead_tuples as f64,
            dead_seconds: table.dead_tuples_mean * at_s,
            pages: indexes.chain(heaps).map(|(kind, pages)| (kind, pages as f64)).collect(),
        })
    }
}

impl Summary {
    /// With a `floor`, no vacuum came between the two, and dead tuples count from there.
    pub(crate) fn between(from: &Moment, to: &Moment, floor: Option<f64>) -> Self {
        let counts = to.counts.combine(&from.counts, |to, from| to - from);
        let gain = |(kind, pages): (&Kind, &f64)| Some((*kind, pages - from.pages.get(kind)?));
        let mut values: BTreeMap<_, _> = to.pages.iter().filter_map(gain).collect();
        let dead_mean = ratio(to.dead_seconds - from.dead_seconds, to.at_s - from.at_s);
        match floor {
            Some(floor) => values.extend([(Kind::MoreDead, dead_mean - floor)]),
            None => values.extend([(Kind::Dead, dead_mean)]),
        }
        values.extend([(Kind::Autovacuums, counts.autovacuums), (Kind::HotUpdates, counts.hot_updates)]);
        let pages = to.pages.get(&Kind::HeapPages).copied().unwrap_or_default();
        Self { values, counts, pages, error_share: 1.0, dead_error_share: 1.0, ..Self::default() }
    }

    fn add(&mut self, weight: f64, other: Self) {
        other.values.iter().for_each(|(kind, value)| *self.values.entry(*kind).or_default() += weight * value);
        self.counts = self.counts.combine(&other.counts, |sum, count| sum + weight * count);
        (self.pages, self.sampling_error, self.deleted_index_shares) =
            (other.pages, other.sampling_error, other.deleted_index_shares);
    }

    /// Holds a run against what was seen, in each summary that both have.
    pub(crate) fn against(&self, seen: &Self) -> Vec<Comparison> {
        let shared = seen.values.iter().filter_map(|(kind, real)| Some((*kind, *self.values.get(kind)?, *real)));
        shared.map(|(kind, ours, real)| self.compare(seen, kind, ours, real)).collect()
    }

    /// The same as it is told: with the indexes together, and without what is nothing in both.
    pub(crate) fn in_brief(&self, seen: &Self) -> Vec<Comparison> {
        let (indexes, mut all): (Vec<_>, Vec<_>) =
            self.against(seen).into_iter().partition(|it| matches!(it.kind, Kind::IndexPages(_)));
        let (ours, real) = indexes.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.ours, sum.1 + it.seen));
        all.push(self.compare(seen, Kind::AllIndexPages, ours, real));
        all.retain(|it| !matches!(it.kind, Kind::Prunable | Kind::MergedKeys(_)) && (it.ours, it.seen) != (0.0, 0.0));
        all
    }

    fn compare(&self, seen: &Self, kind: Kind, mut ours: f64, mut real: f64) -> Comparison {
        let counts = &seen.counts;
        // Chance gives a run more or fewer writes than the server had.
        match kind {
            Kind::HotUpdates => (ours, real) = (share(ours, self.counts.updates), share(real, counts.updates)),
            Kind::MoreDead if self.counts.changes() > 0.0 => {
                ours *= (counts.changes() / self.counts.changes()).sqrt();
            }
            Kind::HeapPages if counts.deletes == 0.0 && self.counts.inserts > 0.0 => {
                ours *= counts.inserts / self.counts.inserts
            }
            _ => {}
        }
        let chance = match kind {
            Kind::HotUpdates => ratio(1.0, counts.updates).sqrt(),
            Kind::MoreDead | Kind::Prunable => real.abs().sqrt(),
            // It swings with the phase of the vacuums, unless a run is given those that were seen.
            Kind::Dead if seen.values.contains_key(&Kind::Autovacuums) => {
                0.25 * real / (1.0 + counts.autovacuums).sqrt()
            }
            Kind::Autovacuums => 0.5,
            // A heap whose rows come and go takes and gives back its pages in lumps.
            Kind::HeapPages | Kind::ToastPages if counts.deletes > 0.0 => (0.05 * seen.pages).clamp(2.0, 15.0),
            Kind::AllVisible => 0.12 + ratio(2.0, seen.pages),
            _ => 0.0,
        };
        let (figure, mut size) = (kind.figure(), (ours.abs() + real.abs()) / 2.0);
        if matches!(kind, Kind::Dead | Kind::MoreDead) {
            size *= seen.dead_error_share;
        }
        let sampling = if figure == Figure::HotShare { 0.0 } else { self.sampling_error };
        let error = (seen.error_share * noise(figure)).hypot(sampling);
        let deviation = match kind {
            // Its pages fill one after another, and not by chance.
            Kind::HeapPages if counts.changes() < counts.inserts / 10.0 => (error * size).hypot(1.5),
            Kind::MergedKeys(_) => (noise(figure) * size).hypot(0.2),
            _ => figure.deviation(error, size).hypot(chance),
        };
        Comparison { kind, ours, seen: real, deviation }
    }
}

/// One summary of a run, beside what was seen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    pub(crate) kind: Kind,
    pub(crate) ours: f64,
    pub(crate) seen: f64,
    pub(crate) deviation: f64,
}

impl Comparison {
    pub(crate) fn error(&self) -> f64 {
        (self.ours - self.seen) / self.deviation
    }

    /// Whether it is beyond chance, and large enough to matter.
    pub(crate) fn is_far(&self) -> bool {
        let ([dead, pages, hot_share], gap) = (NOTABLE, (self.ours - self.seen).abs());
        let least = match self.kind.figure() {
            Figure::DeadTuples => dead.max(self.seen.abs() / 2.0),
            Figure::HeapGrowth | Figure::IndexGrowth => pages,
            Figure::HotShare => hot_share,
            _ => 0.0,
        };
        self.error().abs() > FAR && gap >= least && self.kind != Kind::AllVisible
    }

    /// The run's figure, the real one, and what they are.
    pub(crate) fn words(&self) -> (String, String, &'static str) {
        let is_share = self.kind.figure() == Figure::HotShare;
        let show = |value: f64| if is_share { human::percent(value) } else { human::number(value.round()) };
        let what = match self.kind {
            Kind::Autovacuums => "autovacuums",
            Kind::Dead => "dead rows on average",
            Kind::MoreDead | Kind::Prunable => "more dead rows on average",
            Kind::HeapPages => "new pages",
            Kind::HotUpdates => "of its updates HOT",
            Kind::IndexPages(_) | Kind::AllIndexPages => "new index pages",
            Kind::MergedKeys(_) => "keys of a row under GIN",
            Kind::ToastPages => "new pages in TOAST",
            Kind::AllVisible => "of its pages all-visible",
        };
        (show(self.ours), show(self.seen), what)
    }
}

impl Kind {
    /// The figure whose noise it has.
    pub(crate) fn figure(self) -> Figure {
        match self {
            Self::Autovacuums => Figure::Autovacuums,
            Self::Dead | Self::MoreDead | Self::Prunable => Figure::DeadTuples,
            Self::HeapPages | Self::ToastPages => Figure::HeapGrowth,
            Self::HotUpdates | Self::AllVisible => Figure::HotShare,
            Self::IndexPages(_) | Self::AllIndexPages => Figure::IndexGrowth,
            Self::MergedKeys(_) => Figure::BufferAccesses,
        }
    }
}
