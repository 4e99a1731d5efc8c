//! The table of priors: every value that a hypothesis may take, with its weight before anything is simulated.
//!
//! A cue, such as a column's type or two rates that agree, raises or lowers a weight. It never decides: a value of
//! little weight is still taken if only it fits. Weights count only against the others of their parameter.

mod keys;
mod shapes;
mod updates;

use vacsim::Scenario;

use crate::hypothesis::{Hypothesis, Place, Shape};
use crate::math::share;
use crate::observed::{Observed, sample, turnover};

/// The summaries of a run that a parameter moves most.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Bearing {
    /// The HOT share, dead tuples, vacuums and the heap's size, and through those the growth of the indexes.
    Heap,
    /// The growth of the indexes at these positions.
    Indexes(Vec<usize>),
}

type Setter = Box<dyn Fn(&mut Hypothesis) + Send + Sync>;

/// One thing that a hypothesis says.
pub(crate) struct Parameter {
    /// Each value's cost, which is -2 ln of its weight, and how to set it.
    values: Vec<(f64, Setter)>,
    pub(crate) bearing: Bearing,
    /// Its values are in order, so the effect of one can be guessed from those of its neighbours.
    pub(crate) is_ordered: bool,
    /// It bears on the marks in the table's rows and pages, which take no run to predict.
    pub(crate) is_marked: bool,
    /// Its marks depend so much on the next parameter that the two are drawn together.
    pub(crate) is_paired: bool,
    /// It differs between the members of an ensemble, as it is one of a scenario's `fits`.
    pub(crate) varies: bool,
}

/// The parameters of one table.
pub(crate) struct Priors {
    pub(crate) parameters: Vec<Parameter>,
    /// Its share of inserts has fallen over its life, as when a space of keys fills.
    is_filling: bool,
}

impl Parameter {
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn cost(&self, value: usize) -> f64 {
        self.values[value].0
    }

    pub(crate) fn set(&self, value: usize, hypothesis: &mut Hypothesis) {
        self.values[value].1(hypothesis);
    }

    fn marked(&mut self) -> &mut Self {
        self.is_marked = true;
        self
    }

    fn paired(&mut self) -> &mut Self {
        self.is_paired = true;
        self
    }

    fn varying(&mut self) -> &mut Self {
        self.varies = true;
        self
    }
}

impl Priors {
    pub(crate) fn of(observed: &Observed<'_>, server: &Scenario) -> Self {
        let mut priors = Self { parameters: Vec::new(), is_filling: turnover::filling(observed) >= 0.25 };
        let shape = shapes::add(&mut priors, observed);
        updates::add(&mut priors, observed, shape);
        priors.skew(observed, shape);
        priors.room(observed, server);
        keys::add(&mut priors, observed, shape);
        priors
    }

    /// The cost of values that are unlikely together. Upserts that keep to a few keys, and insert no less than they
    /// used to, are of keys that move on, as with the hour.
    pub(crate) fn joint_cost(&self, hypothesis: &Hypothesis) -> f64 {
        let has_moving_keys = || !self.is_filling && hypothesis.skew.popular() > 0.5;
        if hypothesis.shape == Shape::KeySpace && has_moving_keys() { cost(0.01) } else { 0.0 }
    }

    /// Where the updates land.
    fn skew(&mut self, observed: &Observed<'_>, shape: Shape) {
        let counts = &observed.totals.counts;
        let has_picks = counts.updates > 0.0 || shape == Shape::Replaced;
        // A hot set has at least one row. Half of the weight is on even updates, and the rest on all sizes alike.
        let sizes = (1..).map(|step| 0.5f64.powf(f64::from(step) / 3.0));
        let sizes: Vec<_> = sizes.take_while(|size| has_picks && size * observed.rows() >= 1.0).collect();
        let weight = 3.0 / sizes.len() as f64;
        let sizes = sizes.into_iter().map(|size| (size, weight)).chain([(1.0, 1.0)]);
        self.number(sizes, |it, size| it.skew.hot = size).marked().varying().is_paired = has_picks;
        if !has_picks {
            return;
        }
        let tails = [(0.0, 4.0), (0.15, 1.0), (0.3, 1.0), (0.6, 1.0), (1.0, 2.0), (1.6, 1.0), (2.5, 0.5)];
        self.number(tails, |it, tail| it.skew.tail = tail).marked();
        let even = [(0.0, 4.0), (0.1, 1.0), (0.2, 1.0), (0.35, 1.0), (0.5, 1.0), (0.7, 0.5)];
        self.number(even, |it, even| it.skew.even = even).marked();
        // New rows draw updates. A history's rows have no places of their own.
        let is_fed = shape != Shape::Replaced && !observed.is_history;
        let fed = if is_fed { share(counts.inserts, 0.05 * counts.updates) } else { 0.0 };
        let places = [
            (Place::Oldest, 1.0),
            (Place::Newest, 0.3 + 6.0 * fed * fed),
            (Place::Interleaved, 0.4),
            (Place::Scattered, 0.7),
        ];
        self.choice(places, |it, place| it.skew.place = place).marked();
        if observed.is_shapeless() && counts.hot_updates < counts.updates {
            let swept =
                [(0.0, 3.0), (0.25, 1.0), (0.5, 1.0), (1.0, 1.0), (1.5, 1.0), (2.0, 1.0), (3.0, 1.0), (5.0, 1.0)];
            self.number(swept, |it, swept| it.swept = swept);
        }
    }

    /// How much room the rows take, and where the free space is.
    fn room(&mut self, observed: &Observed<'_>, server: &Scenario) {
        let columns = &observed.definition.columns;
        let unknown = || columns.iter().filter(|column| column.bytes < 0 && observed.widths(column).is_none());
        let slacks: &[_] = if observed.is_shapeless() && observed.relation.pages.is_none() {
            &[(0.0, 3.0), (0.1, 2.0), (0.25, 2.0), (0.5, 1.5), (0.75, 1.0), (0.9, 0.5)]
        } else if observed.is_shapeless() || unknown().any(|column| column.type_name != "bpchar") {
            &[(0.0, 3.0), (0.1, 2.0), (0.25, 2.0), (0.5, 1.5), (0.75, 1.5), (1.0, 0.3)]
        } else if unknown().any(|column| column.nullable) {
            // A char(n) has its whole length, or is NULL.
            &[(0.0, 2.0), (1.0, 1.0)]
        } else {
            &[]
        };
        let slacks = slacks.iter().copied().filter(|_| observed.relation.pages.is_some() || observed.is_replayed());
        self.number(slacks, |it, slack| it.slack = slack).varying();
        if observed.is_shapeless() {
            return;
        }
        let paddings = [(-0.07, 0.1), (-0.04, 0.2), (-0.02, 0.4), (0.0, 2.0), (0.02, 0.6), (0.04, 0.4), (0.07, 0.2)];
        // New rows may be wider than the old ones, which only the growth of the heap shows.
        let wider = [0.11, 0.16, 0.22, 0.3, 0.4, 0.55].map(|share| (share, 0.2));
        let has_varying_rows = observed.inserts_s() > 0.0 && columns.iter().any(|column| column.bytes < 0);
        let paddings = paddings.into_iter().chain(wider.into_iter().filter(|_| has_varying_rows));
        self.number(paddings, |it, padding| it.padding = padding);
        let packed = match sample::packed_share(observed, observed.fillfactor(server.postgres)) {
            Some(seen) => {
                vec![(0.0, 0.1), (seen / 2.0, 0.2), (seen, 3.0), ((1.0 + seen) / 2.0, 0.5), ((7.0 + seen) / 8.0, 0.3)]
            }
            None => vec![(0.0, 3.0), (0.5, 0.7), (0.8, 0.7), (0.95, 0.5)],
        };
        self.number(packed, |it, packed| it.packed = packed);
        // Dead rows gather on a page until it is nearly full, so the room on the busiest pages sets their level.
        let sparse = match sample::sparse_share(observed) {
            Some(seen) => vec![(0.0, 0.3), (seen / 2.0, 0.5), (seen, 3.0), ((2.0 * seen).min(1.0), 0.3)],
            None => vec![(0.0, 2.0), (0.03, 1.0), (0.15, 0.5)],
        };
        let has_hot_updates = observed.totals.counts.hot_updates > 0.0;
        self.number(sparse.into_iter().filter(|_| has_hot_updates), |it, sparse| it.sparse = sparse);
        // Each page that holds rows gathers its own dead ones between prunings. In a tiny table that decides whether
        // they reach the threshold, and rows that are updated all the time tend to move to a new page together.
        if let Some(pages) =
            observed.relation.pages.filter(|pages| (2..=8).contains(pages) && observed.inserts_s() == 0.0)
        {
            let seen = observed.sample().filter(|sample| sample.share >= 1.0).map(|sample| sample.pages.len() as u32);
            let weight = |used| if Some(used) == seen { 100.0 } else { 1.0 + f64::from(used == pages) / 2.0 };
            let used = (1..=pages).map(|used| (f64::from(used), weight(used)));
            self.number(used, |it, used| it.pages_in_use = Some(used as u32));
        }
        if observed.has_reads() && has_hot_updates {
            self.choice([(false, 2.0), (true, 1.0)], |it, is_so| it.reads_written_rows = is_so);
        }
    }

    /// Adds a parameter whose values have no order, each with its weight. One without weight is left out.
    fn choice<T: Clone + Send + Sync + 'static>(
        &mut self,
        values: impl IntoIterator<Item = (T, f64)>,
        set: impl Fn(&mut Hypothesis, T) + Copy + Send + Sync + 'static,
    ) -> &mut Parameter {
        let value =
            |(value, weight): (T, f64)| -> (f64, Setter) { (cost(weight), Box::new(move |it| set(it, value.clone()))) };
        let mut values: Vec<_> = values.into_iter().filter(|(_, weight)| *weight > 0.0).map(value).collect();
        if values.is_empty() {
            values.push((0.0, Box::new(|_| ())));
        }
        let at = self.parameters.len();
        self.parameters.push(Parameter {
            values,
            bearing: Bearing::Heap,
            is_ordered: false,
            is_marked: false,
            is_paired: false,
            varies: false,
        });
        &mut self.parameters[at]
    }

    /// The same for a number. Equal values are joined.
    fn number(
        &mut self,
        values: impl IntoIterator<Item = (f64, f64)>,
        set: impl Fn(&mut Hypothesis, f64) + Copy + Send + Sync + 'static,
    ) -> &mut Parameter {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let joined = values.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|it| it.1).sum()));
        let parameter = self.choice(joined, set);
        parameter.is_ordered = true;
        parameter
    }
}

fn cost(weight: f64) -> f64 {
    -2.0 * weight.ln()
}

/// The factor by which a cue weighs, if it is there.
fn cue(is_there: bool, factor: f64) -> f64 {
    if is_there { factor } else { 1.0 }
}

/// The first of the values with the greatest weight.
fn likeliest<T: Clone>(values: &[(T, f64)]) -> Option<T> {
    values.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(value, _)| value.clone())
}
