//! Live rows, in cohorts of neighbouring ids, and the picks of statements among them.

use arrayvec::ArrayVec;

use crate::chance::{NOTHING, ratio};

/// Popular rows that are scattered over the ids are told apart in so many classes, the hottest first.
pub(crate) const HEATS: usize = 4;
/// More cohorts than this in one place are merged.
pub(crate) const MAX_COHORTS: usize = 4;

/// What lying on other pages matters to a merge, and having come there since the last vacuum, where other ids count 1.
const PART_WEIGHT: f64 = 0.25;
const FRESH_WEIGHT: f64 = 2.0;

/// One number for each class of heat.
pub(crate) type ByHeat = [f64; HEATS];

/// The ids above `low`, up to `high`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Ids {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Ids {
    pub(crate) fn new(low: f64, high: f64) -> Self {
        Self { low, high: high.max(low) }
    }

    #[inline]
    pub(crate) fn count(self) -> f64 {
        self.high - self.low
    }

    fn middle(self) -> f64 {
        (self.low + self.high) / 2.0
    }

    /// What lies a share of the way through them.
    fn at(self, share: f64) -> f64 {
        self.low + share * self.count()
    }

    /// The part of these that `some` are of `all`.
    fn like(self, some: Self, all: Self) -> Self {
        let [low, high] = [some.low, some.high].map(|edge| self.at(ratio(edge - all.low, all.count()).clamp(0.0, 1.0)));
        Self { low, high }
    }

    /// A range with the mean and the spread of a mixture of two, of which the `other` has some share.
    fn mixed(self, other: Self, share: f64) -> Self {
        let mean = |own: f64, others: f64| own + share * (others - own);
        let (middle, apart) = (mean(self.middle(), other.middle()), self.middle() - other.middle());
        let squares = mean(self.count().powi(2), other.count().powi(2));
        let half = (squares / 4.0 + 3.0 * share * (1.0 - share) * apart * apart).sqrt();
        Self::new(middle - half, middle + half).and(self.or(other))
    }

    fn or(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// From 0 for equal ones to nearly 1 for those that are far apart.
    fn distance(self, other: Self) -> f64 {
        let apart = (self.low - other.low).abs() + (self.high - other.high).abs();
        ratio(apart, apart + self.count() + other.count())
    }

    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// The share of these that are among `others`.
    #[inline]
    pub(crate) fn share_in(self, others: Self) -> f64 {
        match self {
            _ if others.low <= self.low && self.high <= others.high => 1.0,
            _ if others.high <= self.low || self.high <= others.low => 0.0,
            _ => self.and(others).count() / self.count(),
        }
    }
}

/// What one statement does to some ids in one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pick {
    /// The position of the statement's effect.
    pub(crate) effect: usize,
    pub(crate) ids: Ids,
    /// The times that it meets each row. For a delete, the share of the rows that it takes.
    pub(crate) times: ByHeat,
    /// It goes through its ids in order, and so meets no row by chance.
    pub(crate) is_sweep: bool,
    /// The rows that it meets in all.
    pub(crate) rows: f64,
}

/// Rows that lie evenly over some ids.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cohort {
    pub(crate) ids: Ids,
    pub(crate) rows: ByHeat,
    /// The mean length of their tuples.
    pub(crate) bytes: f64,
    /// How often they were last written, as a multiple of the average row.
    pub(crate) popularity: f64,
    /// The heap pages that each is worth to a statement which goes through them in order: 1 over those of a page.
    pub(crate) pages_each: f64,
    /// The share of them that have come to their heap page since the last vacuum began.
    pub(crate) fresh: f64,
    /// The share that took the last room there, and has not been written since.
    pub(crate) filled_up: f64,
    /// They lie in the order of their ids, on whatever holds them.
    pub(crate) is_ordered: bool,
    /// The part of that on which they lie, from 0 to 1.
    pub(crate) part: Part,
}

/// From one share of some pages to another.
pub(crate) type Part = Ids;

/// All of some pages.
pub(crate) const EVERYWHERE: Part = Part { low: 0.0, high: 1.0 };

impl Cohort {
    #[inline]
    pub(crate) fn count(&self) -> f64 {
        let [a, b, c, d] = self.rows;
        (a + c) + (b + d)
    }

    /// The heap pages that have some of them.
    #[inline]
    pub(crate) fn pages(&self) -> f64 {
        self.count() * self.pages_each
    }

    /// The times that a pick meets them, if all of them are among its ids.
    #[inline]
    pub(crate) fn meetings(&self, pick: &Pick) -> f64 {
        let [a, b, c, d] = std::array::from_fn(|heat| self.rows[heat] * pick.times[heat]);
        (a + c) + (b + d)
    }

    #[inline]
    pub(crate) fn scaled(mut self, share: f64) -> Self {
        self.rows = self.rows.map(|rows| rows * share);
        self
    }

    /// Those of them that are among some ids.
    #[inline]
    fn among(&self, ids: Ids) -> Self {
        let part = if self.is_ordered { self.part.like(ids, self.ids) } else { self.part };
        Self { ids: self.ids.and(ids), part, ..self.scaled(self.ids.share_in(ids)) }
    }

    /// The same rows on their way to other pages, which they reach in order only if they leave in order.
    pub(crate) fn moved(self, leave_in_order: bool) -> Self {
        Self { is_ordered: self.is_ordered && leave_in_order, part: EVERYWHERE, ..self }
    }

    /// Whether `other` goes on where these end, just as densely.
    #[inline]
    fn is_continued_by(&self, other: &Self) -> bool {
        let is_as_dense = || {
            let (own, others) = (self.count() * other.ids.count(), other.count() * self.ids.count());
            (own - others).abs() <= 0.02 * own
        };
        (self.ids.high - other.ids.low).abs() < 0.5
            && ((self.part.high - other.part.low).abs() < 0.01 || self.part == other.part)
            && is_as_dense()
    }

    /// How many rows merging the two would misplace.
    fn merging_error(&self, other: &Self, newest: f64) -> f64 {
        let distance = match self.is_continued_by(other) || other.is_continued_by(self) {
            true => 0.0,
            false => self.ids.distance(other.ids) + PART_WEIGHT * self.part.distance(other.part),
        };
        let unlike = distance + (self.bytes - other.bytes).abs() / self.bytes.max(other.bytes);
        let unlike =
            unlike + (self.popularity - other.popularity).abs() + FRESH_WEIGHT * (self.fresh - other.fresh).abs();
        // Most statements come to young rows, so the ratio of two ages says more than their difference.
        let [own, others] = [self, other].map(|cohort| newest - cohort.ids.middle() + 1.0);
        let unlike = unlike + (own - others).powi(2) / (own * others);
        unlike * self.count().min(other.count())
    }

    /// The rows of both, on ids that have their mean and their spread.
    pub(crate) fn merged(&self, other: &Self) -> Self {
        let share = other.count() / (self.count() + other.count());
        let mean = |own: f64, others: f64| own + share * (others - own);
        let are_neighbours = self.is_continued_by(other) || other.is_continued_by(self);
        Self {
            ids: if are_neighbours { self.ids.or(other.ids) } else { self.ids.mixed(other.ids, share) },
            part: self.part.or(other.part),
            rows: std::array::from_fn(|heat| self.rows[heat] + other.rows[heat]),
            bytes: mean(self.bytes, other.bytes),
            pages_each: mean(self.pages_each, other.pages_each),
            fresh: mean(self.fresh, other.fresh),
            filled_up: mean(self.filled_up, other.filled_up),
            popularity: mean(self.popularity, other.popularity),
            is_ordered: mean(self.is_ordered.into(), other.is_ordered.into()) > 0.5,
        }
    }
}

/// The live rows in one place, in fewer cohorts than `ROOM`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows<const ROOM: usize = { MAX_COHORTS + 1 }>(ArrayVec<Cohort, ROOM>);

impl<const ROOM: usize> Rows<ROOM> {
    pub(crate) fn of(cohort: Cohort) -> Self {
        let mut rows = Self::default();
        rows.add(cohort);
        rows
    }

    #[inline]
    pub(crate) fn cohorts(&self) -> &[Cohort] {
        &self.0
    }

    #[inline]
    pub(crate) fn cohorts_mut(&mut self) -> &mut [Cohort] {
        &mut self.0
    }

    #[inline]
    pub(crate) fn count(&self) -> f64 {
        self.0.iter().map(Cohort::count).sum()
    }

    /// The mean length of their tuples, if there are any.
    #[inline]
    pub(crate) fn mean_bytes(&self) -> Option<f64> {
        let first = self.0.first()?.bytes;
        let beyond: f64 = self.0[1..].iter().map(|cohort| cohort.count() * (cohort.bytes - first)).sum();
        Some(if beyond == 0.0 { first } else { first + ratio(beyond, self.count()) })
    }

    pub(crate) fn count_among(&self, ids: Ids) -> f64 {
        self.0.iter().map(|cohort| cohort.count() * cohort.ids.share_in(ids)).sum()
    }

    /// The lowest id that may be live.
    pub(crate) fn lowest_id(&self) -> Option<f64> {
        self.0.iter().map(|cohort| cohort.ids.low).reduce(f64::min)
    }

    /// The lowest id of the cohorts that are likely to have a row.
    pub(crate) fn lowest_sure_id(&self) -> Option<f64> {
        self.0.iter().filter(|cohort| cohort.count() >= 0.5).map(|cohort| cohort.ids.low).reduce(f64::min)
    }

    /// The times that a pick meets them.
    #[inline]
    pub(crate) fn meetings(&self, pick: &Pick) -> f64 {
        self.0.iter().map(|cohort| cohort.ids.share_in(pick.ids) * cohort.meetings(pick)).sum()
    }

    /// The id up to which so many rows lie, counted from `low` on.
    pub(crate) fn id_after(&self, low: f64, rows: f64) -> f64 {
        self.end_of(|cohort| cohort.ids, low, rows)
    }

    /// How far along whatever holds them so many rows lie.
    pub(crate) fn place_after(&self, rows: f64) -> f64 {
        self.end_of(|cohort| cohort.part, 0.0, rows.max(0.0))
    }

    /// The same along any range that a cohort lies evenly on.
    fn end_of(&self, range: impl Fn(&Cohort) -> Ids, mut low: f64, mut rows: f64) -> f64 {
        let edges = || self.0.iter().map(&range).flat_map(|range| [range.low, range.high]);
        while let Some(high) = edges().filter(|edge| *edge > low).reduce(f64::min) {
            let between: f64 =
                self.0.iter().map(|cohort| cohort.count() * range(cohort).share_in(Ids { low, high })).sum();
            if between > rows {
                return low + (high - low) * rows / between;
            }
            (low, rows) = (high, rows - between);
        }
        low
    }

    pub(crate) fn add(&mut self, cohort: Cohort) {
        if cohort.count() <= NOTHING {
            return;
        }
        let is_alike = |own: &&mut Cohort| {
            let same_ids = own.ids == cohort.ids && (!own.is_ordered || own.part == cohort.part)
                || own.is_continued_by(&cohort) && own.bytes == cohort.bytes;
            same_ids && own.is_ordered == cohort.is_ordered
        };
        if let Some(own) = self.0.iter_mut().find(is_alike) {
            *own = own.merged(&cohort);
            return;
        }
        self.0.push(cohort);
        if self.0.is_full() {
            self.merge_two();
        }
    }

    /// Merges the two that are most alike.
    fn merge_two(&mut self) {
        let newest = self.0.iter().map(|cohort| cohort.ids.high).fold(0.0, f64::max);
        let mut best = (f64::INFINITY, 0, 1);
        for (at, one) in self.0.iter().enumerate() {
            for (later, other) in self.0.iter().enumerate().skip(at + 1) {
                let error = one.merging_error(other, newest);
                best = if error < best.0 { (error, at, later) } else { best };
            }
        }
        let later = self.0.swap_remove(best.2);
        self.0[best.1] = self.0[best.1].merged(&later);
    }

    pub(crate) fn add_all(&mut self, others: &Self) {
        others.0.iter().for_each(|cohort| self.add(*cohort));
    }

    /// Takes a share of each class of heat from the rows among a pick's ids, and hands them to `taken`.
    pub(crate) fn take(&mut self, pick: &Pick, shares: ByHeat, mut taken: impl FnMut(Cohort)) {
        let ids = pick.ids;
        let mut cut_off = ArrayVec::<[Cohort; 2], ROOM>::new();
        for cohort in self.0.iter_mut().filter(|cohort| cohort.ids.share_in(ids) > 0.0) {
            let part = cohort.among(ids);
            let gone = Cohort { rows: std::array::from_fn(|heat| part.rows[heat] * shares[heat]), ..part };
            // Where few go, the rest stay nearly even and need no cohort of their own. But a sweep goes on at its edge.
            if part.ids != cohort.ids && (gone.count() > 0.1 * part.count() || pick.is_sweep) {
                let outside = [Ids::new(cohort.ids.low, ids.low), Ids::new(ids.high, cohort.ids.high)];
                cut_off.push(outside.map(|ids| cohort.among(ids)));
                *cohort = part;
            }
            let before = cohort.count();
            cohort.rows = std::array::from_fn(|heat| cohort.rows[heat] - gone.rows[heat]);
            cohort.pages_each = (cohort.pages_each * before / cohort.count().max(NOTHING)).min(1.0);
            taken(gone);
        }
        self.0.retain(|cohort| cohort.count() > NOTHING);
        cut_off.iter().flatten().filter(|cohort| cohort.ids.count() > 0.0).for_each(|cohort| self.add(*cohort));
    }

    /// Takes the rows on the first `share` of whatever holds them.
    pub(crate) fn take_front(&mut self, share: f64) -> Self {
        // Merged cohorts lie only roughly where they say, so the cut goes where it leaves both sides equally dense.
        let is_even = self.0.iter().all(|cohort| cohort.part == EVERYWHERE);
        let edge = if is_even { share } else { self.place_after(share * self.count()) };
        let on = |cohort: &Cohort, pages: Part| {
            let ids = if cohort.is_ordered { cohort.ids.like(pages, cohort.part) } else { cohort.ids };
            Cohort { ids, part: EVERYWHERE.like(cohort.part, pages), ..cohort.scaled(cohort.part.share_in(pages)) }
        };
        let rows_on = |pages: Part| {
            Self(self.0.iter().map(|cohort| on(cohort, pages)).filter(|cohort| cohort.count() > NOTHING).collect())
        };
        let (front, back) = (rows_on(Part::new(0.0, edge)), rows_on(Part::new(edge, 1.0)));
        *self = back;
        front
    }

    /// Takes in the rows of the pages that follow. Its own are a `share` of both.
    pub(crate) fn append(&mut self, next: &Self, share: f64) {
        self.0.iter_mut().for_each(|cohort| cohort.part = Part::new(0.0, share).like(cohort.part, EVERYWHERE));
        next.0.iter().for_each(|cohort| {
            self.add(Cohort { part: Part::new(share, 1.0).like(cohort.part, EVERYWHERE), ..*cohort })
        });
    }

    /// The same rows, each cohort on all pages.
    pub(crate) fn spread(&self) -> Self {
        Self(self.0.iter().map(|cohort| cohort.moved(true)).collect())
    }

    /// The same rows, one cohort after the other.
    pub(crate) fn laid_in_order(mut self) -> Self {
        let (all, mut before) = (self.count(), 0.0);
        self.0.sort_by(|a, b| a.ids.low.total_cmp(&b.ids.low));
        for cohort in &mut self.0 {
            cohort.part = Part::new(before / all, ((before + cohort.count()) / all).min(1.0));
            before += cohort.count();
        }
        self
    }

    /// The share of them that lies before an id on whatever holds them, if rows that are in order tell.
    pub(crate) fn place_of(&self, id: f64) -> Option<f64> {
        let around = self.0.iter().filter(|cohort| cohort.is_ordered && cohort.ids.low < id && id < cohort.ids.high);
        let largest = around.max_by(|a, b| a.count().total_cmp(&b.count()))?;
        let before = Part::new(0.0, largest.part.at((id - largest.ids.low) / largest.ids.count()));
        Some(self.0.iter().map(|cohort| cohort.count() * cohort.part.share_in(before)).sum::<f64>() / self.count())
    }

    /// Those among some ids.
    pub(crate) fn among(&self, ids: Ids) -> Rows {
        let mut rows = Rows::default();
        self.0.iter().for_each(|cohort| rows.add(cohort.among(ids).moved(true)));
        rows
    }

    /// Makes one cohort of those that go on from each other, wherever they lie.
    pub(crate) fn join_neighbours(&mut self) {
        self.0.sort_unstable_by(|a, b| a.ids.low.total_cmp(&b.ids.low));
        std::mem::take(&mut self.0).iter().for_each(|cohort| self.add(cohort.moved(true)));
    }

    pub(crate) fn scaled(&self, factor: f64) -> Self {
        Self(self.0.iter().map(|cohort| cohort.scaled(factor)).filter(|cohort| cohort.count() > NOTHING).collect())
    }

    /// The mean of their ids, if there are any.
    pub(crate) fn mean_id(&self) -> Option<f64> {
        let sum: f64 = self.0.iter().map(|cohort| cohort.count() * cohort.ids.middle()).sum();
        (!self.0.is_empty()).then(|| sum / self.count())
    }
}
