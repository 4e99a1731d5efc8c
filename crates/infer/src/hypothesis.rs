//! One reading of a table's statistics: all that they leave open, as a typed value.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::math::{ratio, share};
use crate::observed::Observed;
use crate::observed::forms::Form;
use crate::observed::jobs::Schedule;
use crate::observed::keys::Groups;
use crate::observed::turnover::Retention;

/// Each tier of a skew has so many times the rows of the one before.
const TIER_STEP: f64 = 5.0;
/// A smaller share of the updates is not worth a tier or a workload.
const NOTABLE_SHARE: f64 = 0.02;
/// The rows of a tier with a smaller share of them are all there, and all updated again and again.
const POPULAR_ROWS: f64 = 0.1;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hypothesis {
    pub(crate) shape: Shape,
    /// Of a table that keeps its size.
    pub(crate) lives: Lives,
    /// Deletes that are no stage of a life take rows from all over, and not the oldest.
    pub(crate) deletes_anywhere: bool,
    /// For each of the table's forms of update.
    pub(crate) roles: Vec<Role>,
    /// The factor on the period of a job that was seen only once.
    pub(crate) period: f64,
    pub(crate) skew: Skew,
    /// A batch that is no stage takes runs of neighbours where the other updates land, and not rows from all over.
    pub(crate) batches_are_local: bool,
    /// The neighbouring rows that one transaction updates.
    pub(crate) together: f64,
    /// Of the updates that were not HOT, the share that changed a key. The others met a full page.
    pub(crate) keyed: f64,
    /// The indexed column that updates change, where no statement says which.
    pub(crate) key: Option<String>,
    /// In a history, where only the updates that can be HOT follow the skew: how many of those land anywhere all the
    /// same, for each update that is not HOT. A batch that sweeps the table makes both kinds.
    pub(crate) swept: f64,
    /// The share of the room for values of unknown width that is really free space.
    pub(crate) slack: f64,
    /// The share by which a row takes more room than its columns' mean widths explain.
    pub(crate) padding: f64,
    /// The share of the pages that are as full as inserts left them.
    pub(crate) packed: f64,
    /// The share that are half empty, as the pages of popular rows become.
    pub(crate) sparse: f64,
    /// The pages of a tiny table that hold its rows.
    pub(crate) pages_in_use: Option<u32>,
    /// Its reads and row locks prune no page: they go to rows that the same transactions write, or have old snapshots.
    pub(crate) reads_written_rows: bool,
    /// Where young and old rows differ in width, that is because updates lengthen them.
    pub(crate) values_grow: bool,
    /// By the numbers of columns.
    pub(crate) values: BTreeMap<i32, KeyValues>,
    /// By the same: the factor by which fewer recurring values matter than there are, as under a skew.
    pub(crate) fewer_values: BTreeMap<i32, f64>,
    /// By the positions of GIN indexes: the factor on the keys of a row, as their size suggests those.
    pub(crate) gin_keys: BTreeMap<usize, f64>,
    /// By the positions of B-trees: the share of the leaves that are anywhere between two splits.
    pub(crate) uneven: BTreeMap<usize, f64>,
    /// The share of each index's pages that vacuum has deleted. It is not drawn: the first run of the window leaves it.
    pub(crate) deleted_index_shares: Vec<f64>,
}

/// How rows come and go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Shape {
    /// Inserts and deletes, if there are any, each have a rate of their own: a log, or counters.
    #[default]
    Independent,
    /// Every row is deleted in its time, as in a queue or under a retention. The table keeps its size.
    Steady(Retention),
    /// A batch deletes some of the rows that have come since the one before. The others stay.
    Thinned(Schedule),
    /// A row is deleted and inserted again under the same key.
    Replaced,
    /// Upserts insert ever fewer rows, as they fill a space of keys.
    KeySpace,
}

/// How long rows live: all equally long, or some much longer than the others, or each by chance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Lives {
    /// The share of the new rows that have the shorter life.
    pub(crate) short: f64,
    /// The share of the table's rows that have outlived that. At 1, the others go at once.
    pub(crate) lingering: f64,
    pub(crate) is_random: bool,
}

/// What a form of update is to the rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Role {
    /// The stages of a row's life that it stands for. With none, it picks its rows by chance.
    pub(crate) stages: usize,
    /// The share of the rows that meet those.
    pub(crate) share: f64,
    /// How long a row waits for each, unless the waiting rows were counted. It may be all its life.
    pub(crate) wait_s: f64,
}

/// Where updates land. Each tier takes a share of them evenly, and its rows are among those of the next larger one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Skew {
    /// The share of the rows in the smallest tier. At 1, updates are even.
    pub(crate) hot: f64,
    /// Each tier takes so many times the updates of the one before. 0 is one hot set, and 1 is Zipf's law.
    pub(crate) tail: f64,
    /// The share of the updates that land anywhere all the same.
    pub(crate) even: f64,
    pub(crate) place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tier {
    /// Its share of the rows.
    pub(crate) rows: f64,
    /// Its share of the updates.
    pub(crate) picks: f64,
}

/// Where the rows of a tier lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Place {
    #[default]
    Oldest,
    Newest,
    /// On whole pages that lie all over the table.
    Interleaved,
    /// All over the table, in runs of the rows that are updated together.
    Scattered,
}

/// How a column gets its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum KeyValues {
    /// New values keep coming, each the highest yet.
    Rising(Option<Groups>),
    /// New values keep coming, anywhere in the order.
    Fresh(Option<Groups>),
    /// They are drawn from a fixed set, whose commonest has a share of the draws.
    Recurring { count: f64, common: f64 },
}

/// An update that each row, or a share of them, meets once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transition<'a> {
    pub(crate) form: &'a Form,
    pub(crate) share: f64,
    /// The live rows that have not reached it.
    pub(crate) waiting_rows: f64,
}

impl Hypothesis {
    /// The table's forms of update, each with its role and its period, and with the keys that it changes.
    pub(crate) fn forms(&self, observed: &Observed<'_>) -> Vec<(Form, Role)> {
        let resolved = |form: &Form| form.changing(observed, self.key.as_ref());
        let forms: Vec<_> = observed.forms.iter().map(resolved).collect();
        let counts = &observed.totals.counts;
        let stated: f64 = forms.iter().filter(|form| form.changes_key).map(|form| form.rows).sum();
        let more = self.keyed * (counts.updates - counts.hot_updates).max(0.0) - stated;
        let sure: f64 = forms.iter().filter(|it| it.changes_key && it.sets_only_keys(observed)).map(|it| it.rows).sum();
        let mut parts = Vec::new();
        for (at, mut form) in forms.into_iter().enumerate() {
            form.schedule = form.schedule.map(|schedule| schedule.stretched(self.period));
            let (changed, other) = match (form.changes_key, &self.key) {
                (true, _) if form.sets_only_keys(observed) => {
                    (share(-more - (stated - sure), sure), form.without_keys(observed))
                }
                (true, _) => (share(-more, stated - sure), form.without_keys(observed)),
                (false, Some(key)) => (share(more, counts.updates - stated), form.with_key(key)),
                (false, None) => (0.0, form.clone()),
            };
            let changed = if changed.min(1.0 - changed) < NOTABLE_SHARE { changed.round() } else { changed };
            let role = self.role(observed, at);
            for (form, part) in [(form, 1.0 - changed), (other, changed)].into_iter().filter(|(_, part)| *part > 0.0) {
                parts.push((form.part(part), Role { share: role.share * part, ..role }));
            }
        }
        parts
    }

    /// Rows have no life where they are replaced, or where more of them go than come.
    pub(crate) fn role(&self, observed: &Observed<'_>, form: usize) -> Role {
        let counts = &observed.totals.counts;
        let has_life = match self.shape {
            Shape::Steady(_) | Shape::Thinned(_) => true,
            Shape::Independent => counts.deletes < counts.inserts,
            Shape::Replaced | Shape::KeySpace => false,
        };
        self.roles.get(form).copied().filter(|_| has_life).unwrap_or_default()
    }

    /// The stages of a life among some forms, from young to old.
    pub(crate) fn transitions<'a>(
        &self,
        observed: &Observed<'_>,
        forms: impl Iterator<Item = (&'a Form, Role)>,
    ) -> Vec<Transition<'a>> {
        let mut stages: Vec<_> = forms.flat_map(|(form, role)| vec![(form, role); role.stages]).collect();
        // A queue's reader comes first, and the stage that more rows have passed before the one that fewer have. No stage
        // overtakes another, so a batch comes last: it would make batches of all behind it.
        let rank = |form: &Form| {
            (form.schedule.is_some(), !form.skips_locked(), form.waiting.unfilled_rows.unwrap_or(f64::MAX))
        };
        stages.sort_by(|a, b| rank(a.0).partial_cmp(&rank(b.0)).unwrap_or(Ordering::Equal));
        let most = if let Shape::Steady(retention) = self.shape { retention.rows } else { observed.rows() };
        let (count, mut waiting_rows) = (stages.len(), 0.0f64);
        let transition = |(at, (form, role)): (usize, (&'a Form, Role))| {
            let counted = form.waiting.rows(count - 1 - at);
            waiting_rows = counted.unwrap_or(waiting_rows + role.wait_s * observed.inserts_s()).max(waiting_rows);
            Transition { form, share: role.share, waiting_rows: waiting_rows.min(most) }
        };
        stages.into_iter().enumerate().map(transition).collect()
    }

    /// The neighbouring rows that a form takes at once. Beside a statement of many rows, one of a single row is that.
    pub(crate) fn together_in(&self, observed: &Observed<'_>, form: &Form) -> f64 {
        let is_wide = |form: &Form| form.at_once >= 2.0 && form.schedule.is_none();
        if observed.forms.iter().any(is_wide) { self.together.min(form.at_once) } else { self.together }
    }

    pub(crate) fn values_of(&self, column: i32) -> Option<KeyValues> {
        Some(match (*self.values.get(&column)?, self.fewer_values.get(&column)) {
            (KeyValues::Recurring { count, common }, Some(factor)) => {
                KeyValues::Recurring { count: (count / factor).ceil(), common }
            }
            (values, _) => values,
        })
    }

    /// The keys among which upserts pick. The share that find their key is the share of the keys that are there, but
    /// for the popular ones, which always are.
    pub(crate) fn keys(&self, observed: &Observed<'_>) -> f64 {
        let others = observed.upserted_rows().unwrap_or(observed.totals.counts.updates) * (1.0 - self.skew.popular());
        (observed.totals.rows_mean * (1.0 + observed.totals.counts.inserts / others.max(1.0))).max(observed.rows())
    }

    /// The share of the new rows that are deleted in the long run.
    pub(crate) fn deleted_share(&self, observed: &Observed<'_>) -> f64 {
        match self.shape {
            Shape::Steady(_) | Shape::Replaced => 1.0,
            Shape::Thinned(job) => share(job.rows, observed.inserts_s() * job.stretched(self.period).every_s),
            Shape::Independent | Shape::KeySpace => {
                ratio(observed.totals.counts.deletes, observed.totals.counts.inserts)
            }
        }
    }

    /// Whether the two differ only in what has no effect, such as the place of a hot set that is the whole table.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let plain = |it: &Self| {
            let mut it = it.clone();
            it.skew = if it.skew.hot < 1.0 { it.skew } else { Skew::default() };
            let (is_steady, has_two) = (matches!(it.shape, Shape::Steady(_)), it.lives.shorter(1.0).is_some());
            let plain_lives = Lives { is_random: it.lives.is_random && is_steady, ..Lives::default() };
            it.lives = if is_steady && has_two { it.lives } else { plain_lives };
            it.batches_are_local &= it.roles.iter().any(|role| role.stages == 0);
            it.deletes_anywhere &= matches!(it.shape, Shape::Independent | Shape::KeySpace);
            it.keyed = if it.key.is_some() { it.keyed } else { 0.0 };
            it.fewer_values.retain(|number, _| matches!(it.values.get(number), Some(KeyValues::Recurring { .. })));
            it.roles.iter_mut().filter(|role| role.stages == 0).for_each(|role| role.wait_s = 0.0);
            if !it.roles.is_empty() && it.roles.iter().all(|role| role.stages > 0) {
                (it.skew, it.together) = Default::default();
            }
            it
        };
        plain(self) == plain(other)
    }

    /// Whether its deletes take the rows in the order of their inserts.
    pub(crate) fn deletes_in_order(&self) -> bool {
        matches!(self.shape, Shape::Steady(_)) && !self.lives.is_random
    }
}

impl Lives {
    /// The share that has a shorter life, and the rows that are inserted in that, in a table of so many.
    pub(crate) fn shorter(self, rows: f64) -> Option<(f64, f64)> {
        (self.short > 0.0 && !self.is_random).then_some((self.short, rows * (1.0 - self.lingering)))
    }

    /// The rows that were inserted after the one which has so many `younger` live ones.
    pub(crate) fn inserted_since(self, younger: f64, rows: f64) -> f64 {
        self.shorter(rows).map_or(younger, |(short, lag)| younger + (younger - lag).max(0.0) * short / (1.0 - short))
    }
}

impl Skew {
    /// From the smallest. Their picks come to 1.
    pub(crate) fn tiers(self) -> Vec<Tier> {
        let next = |tier: &Tier| Tier { rows: (tier.rows * TIER_STEP).min(1.0), picks: tier.picks * self.tail };
        let first = Tier { rows: self.hot.min(1.0), picks: 1.0 };
        let mut tiers: Vec<_> = std::iter::successors(Some(first), |it| (it.rows < 1.0).then(|| next(it))).collect();
        let rescale = |tiers: &mut [Tier], total: f64| {
            let sum: f64 = tiers.iter().map(|tier| tier.picks).sum();
            tiers.iter_mut().for_each(|tier| tier.picks *= total / sum);
        };
        rescale(&mut tiers, 1.0 - self.even);
        tiers.last_mut().into_iter().for_each(|all| all.picks += self.even);
        tiers.retain(|tier| tier.picks >= NOTABLE_SHARE);
        rescale(&mut tiers, 1.0);
        tiers
    }

    /// The share of the updates that go to popular rows.
    pub(crate) fn popular(self) -> f64 {
        self.tiers().iter().filter(|tier| tier.is_popular()).map(|tier| tier.picks).sum()
    }

    /// The share of the rows in the tier of a typical update.
    pub(crate) fn typical_rows(self) -> f64 {
        self.tiers().iter().map(|tier| tier.picks * tier.rows.ln()).sum::<f64>().exp()
    }

    /// The share of the pages that so many updates for each page touch.
    pub(crate) fn touched_share(self, load: f64) -> f64 {
        let tiers = if self.place == Place::Scattered { Self { hot: 1.0, ..self } } else { self }.tiers();
        rings(&tiers).map(|ring| ring.rows() * -(-load * ring.intensity).exp_m1()).sum()
    }
}

impl Tier {
    pub(crate) fn is_popular(&self) -> bool {
        self.rows < POPULAR_ROWS
    }
}

/// The rows that are in one tier but not in the one before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    /// The shares of the rows in the two.
    pub(crate) from: f64,
    pub(crate) to: f64,
    /// How many times the mean rate of updates they get.
    pub(crate) intensity: f64,
}

impl Ring {
    pub(crate) fn rows(self) -> f64 {
        self.to - self.from
    }
}

/// The last ring, which may be empty, gets no updates.
pub(crate) fn rings(tiers: &[Tier]) -> impl Iterator<Item = Ring> {
    (0..=tiers.len()).map(|at| Ring {
        from: at.checked_sub(1).map_or(0.0, |before| tiers[before].rows),
        to: tiers.get(at).map_or(1.0, |tier| tier.rows),
        intensity: tiers[at..].iter().map(|tier| tier.picks / tier.rows).sum(),
    })
}
