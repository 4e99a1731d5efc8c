//! The marks that writes leave in rows and pages. A hypothesis predicts them without a run.
//!
//! An update gives a row a new `xmin` and erases its old one. With 100 updates a second over a million rows, the last
//! minute leaves nearly 6,000 young rows, evenly spread in age. With the same updates on 500 rows, it leaves 500, and
//! nearly all are under 15 s old. So the count of rows by age gives the size of the hot set, and how long rows live.
//! The pages that lost a row, or their all-visible bit, say where the hot set lies.

use vacsim::Scenario;
use vacsim_ingest::statistics::{Attribute, Cohort, KeyOrder, KeyPart, RowSample, SampledPage, Verb};

use crate::hypothesis::{Hypothesis, Place, Shape, Tier, rings};
use crate::math::{ratio, share};
use crate::observed::jobs::Schedule;
use crate::observed::{Observed, last_vacuum, sample, window};

/// The ages at which rows are counted, in lengths of the window.
const AGES: [f64; 8] = [1.0 / 12.0, 1.0 / 6.0, 1.0 / 3.0, 2.0 / 3.0, 1.0, 1.5, 2.0, 4.0];
/// The parts of the heap, which are finest at the ends.
const EDGES: [f64; 13] = [0.0, 0.015, 0.06, 0.25, 0.5, 0.75, 0.88, 0.94, 0.97, 0.98, 0.99, 0.995, 1.0];
/// So many twentieths of a key's order are counted together.
const JOINED_PARTS: usize = 4;
/// Probes of the visibility map in each tenth.
const MAP_PROBES: f64 = 100.0;
/// The shares by which the marks of a right hypothesis may be off: all young rows, those of one age, the changes in
/// one part of the heap, and a life.
const TOTAL_ERROR: f64 = 0.06;
const AGE_ERROR: f64 = 0.12;
const PLACE_ERROR: f64 = 0.3;
const LIFE_ERROR: f64 = 0.2;
/// The share of the young rows that may be of any age.
const STRAY: f64 = 0.02;
/// The chance that a page was written although no hypothesis says so.
const SURPRISE: f64 = 0.002;
/// With more of the writes in other rows than those that were picked, the pages no longer show where picks landed.
const MAX_OTHER_WRITES: f64 = 0.3;

pub(crate) struct Marks<'a> {
    observed: &'a Observed<'a>,
    ages: Option<Ages>,
    places: Vec<Places>,
    /// The age of the oldest row, where there is no sample.
    oldest_s: Option<f64>,
}

struct Ages {
    /// The Unix time of the sample.
    at_s: f64,
    /// Each age, with the sampled rows that are younger.
    younger: Vec<(f64, f64)>,
    window_s: f64,
    /// The share of the rows that were sampled.
    sampled: f64,
    /// The young rows on the page of a young row, and those of one transaction. They come and go together.
    per_page: f64,
    per_transaction: f64,
}

/// Pages of which it is known whether they were written in some time.
struct Places {
    /// That time, less the share of it whose picks left no mark.
    seconds: f64,
    /// For some parts of the heap: their ends, their pages that were looked at, and the share of those that were written.
    parts: Vec<(f64, f64, f64, f64)>,
    /// The share of any part's pages that have the mark for other reasons.
    floor: f64,
    /// The share of the rows that were written, on the page of one that was; and the pages behind that.
    density: Option<(f64, f64)>,
    /// The parts are of the rows in the order of their inserts, and not of pages.
    is_of_rows: bool,
}

impl<'a> Marks<'a> {
    pub(crate) fn of(observed: &'a Observed<'a>, server: &Scenario) -> Self {
        let sample = observed.sample().filter(|_| observed.totals.counts.writes() > 0.0 && observed.xid_rate > 0.0);
        let has_picks = observed.totals.counts.changes() > 0.0 && !observed.has_changed_role;
        let places = [
            sample.and_then(|it| Places::sampled(observed, it)),
            sample.and_then(|it| Places::ordered(observed, it)),
            Places::mapped(observed, server),
        ];
        Self {
            observed,
            ages: sample.and_then(|sample| Ages::of(observed, sample)),
            places: places.into_iter().flatten().filter(|_| has_picks).collect(),
            oldest_s: last_vacuum::oldest_row_s(observed).filter(|_| sample.is_none() && !observed.is_history),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ages.is_none() && self.places.is_empty() && self.oldest_s.is_none()
    }

    /// In units of their noise.
    pub(crate) fn errors(&self, hypothesis: &Hypothesis) -> Vec<f64> {
        let mut errors = Vec::new();
        if self.is_empty() {
            return errors;
        }
        let traffic = Traffic::of(self.observed, hypothesis);
        self.ages.iter().for_each(|ages| ages.compare(&traffic, &mut errors));
        self.places.iter().for_each(|places| places.compare(&traffic, &mut errors));
        if let (Some(oldest_s), true) = (self.oldest_s, hypothesis.deletes_in_order()) {
            errors.push(((traffic.age_s(self.observed.totals.rows_mean) + 1.0) / (oldest_s + 1.0)).ln() / LIFE_ERROR);
        }
        errors
    }
}

impl Ages {
    fn of(observed: &Observed<'_>, sample: &RowSample) -> Option<Self> {
        let (totals, young_s) = (&observed.totals, sample.young_xids / observed.xid_rate);
        // A sample from the start of the window has no young rows, but it has ages all the same.
        let window_s = if sample.at_s > observed.first().at_s { young_s } else { totals.seconds };
        // The traffic is taken to have been the same before the window, for as long as its totals allow.
        let before = &window::reading_at(observed.readings, sample.at_s).state.counters;
        let span_s = match totals.counts.changes() > 0.0 {
            true => 0.9 * before.changes() / totals.per_s(totals.counts.changes()),
            false => window_s,
        };
        // A batch counts as any other transaction, since its rows would hide the ages that the others leave.
        let jobs = || observed.forms.iter().filter_map(|form| form.schedule);
        let has_batches = jobs().next().is_some();
        let streams = observed.forms.iter().filter(|form| form.schedule.is_none()).map(|form| form.at_once);
        let stated = streams.fold(observed.statements.rows_per_call(Verb::Insert).max(1.0), f64::max);
        let per_transaction = sample::rows_per_transaction(observed).min(if has_batches { stated } else { f64::MAX });
        let batched_s = jobs().fold(0.0, |sum, job| sum + job.rows / job.every_s);
        let span_s = span_s.max(young_s.min(window_s)).min(MAX_OTHER_WRITES * observed.rows() / batched_s);
        let count = |it: &Cohort| if has_batches { it.count.min(it.transactions * per_transaction) } else { it.count };
        let part = |cohort: &Cohort, xids: f64| share(xids - cohort.youngest, cohort.oldest - cohort.youngest + 1.0);
        let younger =
            |age_s: f64| sample.cohorts.iter().map(|it| count(it) * part(it, age_s * observed.xid_rate)).sum();
        let ages = AGES.iter().map(|age| age * window_s).filter(|age_s| *age_s <= span_s);
        let sum = |power: i32| sample.pages.iter().map(|page| page.young.powi(power)).sum::<f64>();
        let rows_per_page = ratio(sample.pages.iter().map(|page| page.rows).sum(), sample.pages.len() as f64);
        let ages = Self {
            at_s: sample.at_s,
            younger: ages.map(|age_s| (age_s, younger(age_s))).collect(),
            sampled: if sample.share >= 1.0 { 1.0 } else { share(sample.count, observed.rows()) },
            per_page: ratio(sum(2) + rows_per_page.powi(2), sum(1) + rows_per_page),
            per_transaction,
            window_s,
        };
        (!ages.younger.is_empty()).then_some(ages)
    }

    /// A sample catches more or fewer of the hot pages by chance, which moves the count of every age alike. So the
    /// total is one summary, and the shares of it are the others.
    fn compare(&self, traffic: &Traffic<'_>, errors: &mut Vec<f64>) {
        let expected = |age_s: f64| self.sampled * traffic.younger_than(age_s, self.at_s);
        let (oldest_s, total) = self.younger[self.younger.partition_point(|it| it.0 <= self.window_s).max(1) - 1];
        let all = expected(oldest_s);
        let deviation = |rows: f64, error: f64, clump: f64| {
            ((error * rows).powi(2)
                + rows * (1.0 + (1.0 - self.sampled) * clump)
                + (self.per_transaction / 2.0).powi(2)
                + 1.0)
                .sqrt()
        };
        errors.push((all - total) / deviation((all + total) / 2.0, TOTAL_ERROR, self.per_page));
        let mut before = (0.0, 0.0);
        for (age_s, seen) in &self.younger {
            let ours = expected(*age_s) * ratio(total, all);
            let (more, seen_more) = (ours - before.0, seen - before.1);
            let rows = (more + seen_more).abs() / 2.0;
            // Rows that moved to a page came together, so a few pages say little of ages.
            let clump = self.per_page * share(rows, total).max(share(self.per_page, total).sqrt());
            errors.push((more - seen_more) / deviation(rows, AGE_ERROR, clump).hypot(STRAY * total));
            before = (ours, *seen);
        }
    }
}

impl Places {
    /// From the rows that the same pages have lost. Without a first sample, from their young rows, which only an update
    /// that stays on its page leaves where it landed.
    fn sampled(observed: &Observed<'_>, sample: &RowSample) -> Option<Self> {
        let counts = &observed.totals.counts;
        let is_lost_to_picks = counts.deletes <= MAX_OTHER_WRITES * counts.updates;
        let (pages, marking) = match sample::losses(observed).filter(|_| is_lost_to_picks) {
            Some(pages) => (pages, 1.0),
            None => {
                let moved = counts.newpage_updates.unwrap_or(counts.updates - counts.hot_updates);
                let is_telling = moved + counts.inserts <= MAX_OTHER_WRITES * (counts.updates + counts.inserts);
                (
                    sample.pages.clone(),
                    Some(1.0 - share(moved, counts.updates))
                        .filter(|_| is_telling && sample.at_s > observed.first().at_s)?,
                )
            }
        };
        let seconds = sample.young_xids / observed.xid_rate;
        let heap_pages = observed.relation.pages_at(sample.at_s - seconds)?;
        let pages: Vec<_> = pages.into_iter().filter(|page| page.block < heap_pages).collect();
        let part = |edges: &[f64]| {
            let within =
                || pages.iter().filter(|page| (edges[0]..edges[1]).contains(&((page.block + 0.5) / heap_pages)));
            let count = within().count() as f64;
            (edges[0], edges[1], count, share(within().filter(|page| page.young > 0.0).count() as f64, count))
        };
        let sum = |term: fn(&SampledPage) -> f64| pages.iter().map(term).sum::<f64>();
        let written = sum(|page| page.young.min(1.0));
        let edges = if is_in_order(observed) { &EDGES[..] } else { &[0.0, 1.0] };
        Some(Self {
            seconds: marking * seconds,
            parts: edges.windows(2).map(part).filter(|part| part.2 > 0.0).collect(),
            floor: 0.0,
            is_of_rows: false,
            density: (written > 0.0)
                .then(|| (sum(|page| ratio(page.young.powi(2), page.rows)) / sum(|page| page.young), written)),
        })
    }

    /// From the young rows in the order of a key that rises with the inserts. That order holds wherever rows have moved.
    fn ordered(observed: &Observed<'_>, sample: &RowSample) -> Option<Self> {
        let stays = |column: &Attribute| !observed.forms.iter().any(|form| form.set.contains(&column.name));
        let rises = |order: &&KeyOrder| {
            let index =
                observed.definition.indexes.iter().find(|it| it.oid == order.oid && it.predicate_columns.is_empty());
            let column = index.and_then(|index| observed.attribute(*index.keys().first()?));
            column.is_some_and(|it| it.rises && (observed.is_primary(it) || observed.is_time(it) && stays(it)))
        };
        let order = sample.orders.iter().find(rises).filter(|_| sample.at_s > observed.first().at_s)?;
        let (seconds, count) = (sample.young_xids / observed.xid_rate, order.parts.len());
        // The newest rows are young anyway, and a sample catches more or fewer of their pages by chance.
        let new = share(seconds * observed.inserts_s(), observed.rows());
        let older = count.checked_sub((1.5 * new * count as f64).ceil() as usize)?;
        // Rows are sampled by the page, so the young ones of a page are one draw.
        let sum = |power: i32| sample.pages.iter().map(|page| page.young.powi(power)).sum::<f64>();
        let clump = 1.0 + (1.0 - sample.share.min(1.0)) * (ratio(sum(2), sum(1)) - 1.0).max(0.0);
        let part = |(at, parts): (usize, &[KeyPart])| {
            let (rows, young) = parts.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.rows, sum.1 + it.young));
            let from = (at * JOINED_PARTS) as f64 / count as f64;
            (from, from + parts.len() as f64 / count as f64, rows / clump, share(young, rows))
        };
        let parts = order.parts[..older].chunks(JOINED_PARTS).enumerate().map(part).collect();
        Some(Self { seconds, parts, floor: 0.0, density: None, is_of_rows: true })
    }

    fn mapped(observed: &Observed<'_>, server: &Scenario) -> Option<Self> {
        let is_vacuuming = observed.database.vacuuming.contains(&observed.definition.oid);
        let map = observed.relation.map.as_ref().filter(|_| is_in_order(observed) && !is_vacuuming)?;
        let intervals: Vec<_> = window::intervals(observed.readings).collect();
        let quiet: Vec<_> = intervals.iter().rev().take_while(|interval| interval.counts.vacuums() == 0.0).collect();
        let before_s = last_vacuum::since_vacuum_s(observed, server).filter(|_| quiet.len() == intervals.len());
        let seconds = quiet.iter().map(|interval| interval.seconds()).sum::<f64>() + before_s.unwrap_or_default();
        let tenth = |(at, touched): (usize, &f64)| {
            (at as f64 / 10.0, (at + 1) as f64 / 10.0, MAP_PROBES.min(map.pages / 10.0), *touched)
        };
        let floor = map.touched.into_iter().fold(1.0, f64::min);
        Some(Self {
            seconds,
            parts: map.touched.iter().enumerate().map(tenth).collect(),
            floor,
            density: None,
            is_of_rows: false,
        })
    }

    fn compare(&self, traffic: &Traffic<'_>, errors: &mut Vec<f64>) {
        let Traffic { observed, hypothesis, .. } = traffic;
        // Stages write pages of their own, which hide those of the picks. They then fit as well as a hypothesis usually does.
        let staged_s: f64 = traffic.stages.iter().map(|(_, share)| share * traffic.inserts_s).sum();
        let last_stage = traffic.stages.last().map_or(0.0, |(age_s, _)| (age_s + self.seconds) * traffic.inserts_s);
        let is_beyond_stages =
            self.is_of_rows && self.parts.iter().all(|part| part.1 <= 1.0 - ratio(last_stage, observed.rows()));
        if staged_s > MAX_OTHER_WRITES * (staged_s + traffic.picks_s) && !is_beyond_stages {
            return errors.extend(self.parts.iter().map(|_| 0.5f64.sqrt()));
        }
        let place = hypothesis.skew.place;
        let per_page = if self.is_of_rows { 1.0 } else { observed.rows_per_page() };
        let run = hypothesis.together.clamp(1.0, per_page);
        // For each ring: its ends in the heap, and the chance that one of its rows was written.
        let ends = |from: f64, to: f64| if place == Place::Newest { (1.0 - to, 1.0 - from) } else { (from, to) };
        let spared = traffic.spared_by_batches(self.seconds, observed.last().at_s);
        let load = ratio((traffic.picks_s + traffic.local_batches_s()) * self.seconds, observed.rows());
        let chance = |intensity: f64| 1.0 - spared * (-load * intensity).exp();
        let mut zones: Vec<_> = rings(&traffic.tiers).map(|it| (ends(it.from, it.to), chance(it.intensity))).collect();
        if place == Place::Scattered {
            zones = vec![((0.0, 1.0), zones.iter().map(|((from, to), chance)| (to - from) * chance).sum())];
        }
        let mean = |from: f64, to: f64, figure: &dyn Fn(f64) -> f64| {
            let overlap =
                |((low, high), chance): &((f64, f64), f64)| (high.min(to) - low.max(from)).max(0.0) * figure(*chance);
            zones.iter().map(overlap).sum::<f64>() / (to - from)
        };
        for (from, to, pages, seen) in &self.parts {
            let (from, to) = if place == Place::Interleaved { (0.0, 1.0) } else { (*from, *to) };
            let ours = mean(from, to, &|chance| 1.0 - (1.0 - chance).powf(per_page / run)).max(self.floor);
            // The deviance of a binomial count, which holds for one page in a thousand too. Any page may surprise.
            let least = if self.is_of_rows { SURPRISE / observed.rows_per_page() } else { SURPRISE };
            let (ours, middle) = (ours.clamp(least, 1.0 - 10.0 * SURPRISE), (ours + seen) / 2.0);
            let slack = if self.is_of_rows { 0.0 } else { PLACE_ERROR.powi(2) };
            let pages = 1.0 / (1.0 / pages + ratio((PLACE_ERROR * middle).powi(2), middle * (1.0 - middle) + slack));
            let term = |seen: f64, ours: f64| if seen > 0.0 { seen * (seen / ours).ln() } else { 0.0 };
            errors.push((2.0 * pages * (term(*seen, ours) + term(1.0 - seen, 1.0 - ours))).max(0.0).sqrt());
        }
        if let Some((seen, pages)) = self.density {
            let dense = mean(0.0, 1.0, &|chance| chance * (chance + (1.0 - chance) * run / per_page));
            let ours = ratio(dense, mean(0.0, 1.0, &|chance| chance)).max(1.0 / per_page);
            errors.push((ours / seen).ln() / PLACE_ERROR.hypot(1.0 / pages.sqrt()));
        }
    }
}

/// Whether the rows lie about in the order of their inserts, as no deletes have made room for later ones.
fn is_in_order(observed: &Observed<'_>) -> bool {
    observed.last().state.counters.deletes <= 0.05 * observed.rows()
}

/// What a hypothesis takes the table's writes to be.
struct Traffic<'a> {
    observed: &'a Observed<'a>,
    hypothesis: &'a Hypothesis,
    inserts_s: f64,
    /// The writes to rows that are picked by chance, one after another.
    picks_s: f64,
    tiers: Vec<Tier>,
    /// The age at which a row meets each stage of its life, and the share that do.
    stages: Vec<(f64, f64)>,
    /// The same for the stages that are batches, with their times.
    batched_stages: Vec<(f64, f64, Schedule)>,
}

impl<'a> Traffic<'a> {
    fn of(observed: &'a Observed<'a>, hypothesis: &'a Hypothesis) -> Self {
        let totals = &observed.totals;
        let forms = || observed.forms.iter().enumerate().map(|(at, form)| (form, hypothesis.role(observed, at)));
        let picked =
            forms().filter(|(form, role)| role.stages == 0 && form.schedule.is_none()).map(|(form, _)| form.rows);
        let (inserts, replaced) = match hypothesis.shape {
            Shape::Replaced => (0.0, totals.counts.deletes),
            _ => (totals.counts.inserts, 0.0),
        };
        let (inserts_s, picks_s) = (totals.per_s(inserts), totals.per_s(picked.sum::<f64>() + replaced));
        let (tiers, stages, batched_stages) = (hypothesis.skew.tiers(), Vec::new(), Vec::new());
        let mut traffic = Self { observed, hypothesis, inserts_s, picks_s, tiers, stages, batched_stages };
        for stage in hypothesis.transitions(observed, forms()) {
            let age_s = traffic.age_s(stage.waiting_rows);
            match stage.form.schedule {
                Some(job) => traffic.batched_stages.push((age_s, stage.share, job)),
                None => traffic.stages.push((age_s, stage.share)),
            }
        }
        traffic
    }

    /// Of the row that has so many younger live ones.
    fn age_s(&self, younger: f64) -> f64 {
        let rows = match self.hypothesis.shape {
            Shape::Steady(retention) => self.hypothesis.lives.inserted_since(younger, retention.rows),
            _ => younger,
        };
        ratio(rows, self.inserts_s)
    }

    /// The live rows that were inserted within so many seconds before a Unix time.
    fn born_within(&self, age_s: f64, at_s: f64) -> f64 {
        let (born, rows, lives) = (self.inserts_s * age_s, self.observed.rows(), self.hypothesis.lives);
        let (deleted, spared) = match self.hypothesis.shape {
            Shape::Steady(_) if lives.is_random => return rows * -(-ratio(born, rows)).exp_m1(),
            Shape::Steady(retention) => {
                let (short, spared) = lives.shorter(retention.rows).unwrap_or_default();
                // What the table has beyond that has come since the last batch.
                (short, spared + retention.every_s.map_or(0.0, |_| (rows - retention.rows).max(0.0)))
            }
            Shape::Thinned(job) => (self.hypothesis.deleted_share(self.observed), self.inserts_s * job.since_s(at_s)),
            _ => (0.0, 0.0),
        };
        (born - deleted * (born - spared).max(0.0)).min(rows)
    }

    /// Those of them that no batch has taken, which would have given them all one `xmin`.
    fn unbatched_within(&self, age_s: f64, at_s: f64) -> f64 {
        let born = self.born_within(age_s, at_s);
        let spared = |(wait_s, part, job): &(f64, f64, Schedule)| {
            1.0 - part * share(born - self.born_within(wait_s.max(job.since_s(at_s)), at_s), born)
        };
        born * self.batched_stages.iter().map(spared).product::<f64>()
    }

    /// The batches that are no stage of a life.
    fn batches(&self) -> impl Iterator<Item = Schedule> {
        let forms = self.observed.forms.iter().enumerate();
        forms.filter(|(at, _)| self.hypothesis.role(self.observed, *at).stages == 0).filter_map(|(_, it)| it.schedule)
    }

    /// The rows a second of those that land where picks do.
    fn local_batches_s(&self) -> f64 {
        self.batches().filter(|_| self.hypothesis.batches_are_local).map(|job| job.rows / job.every_s).sum()
    }

    /// The share of the rows that none of the others has taken within so many seconds before a Unix time.
    fn spared_by_batches(&self, age_s: f64, at_s: f64) -> f64 {
        self.batches()
            .filter(|_| !self.hypothesis.batches_are_local)
            .map(|job| {
                (1.0 - share(job.rows, self.observed.rows()))
                    .powf(((age_s - job.since_s(at_s)) / job.every_s).ceil().max(0.0))
            })
            .product()
    }

    /// The rows whose `xmin` is younger than so many seconds, at a Unix time.
    fn younger_than(&self, age_s: f64, at_s: f64) -> f64 {
        let (rows, born) = (self.observed.rows().max(1.0), |age_s: f64| self.unbatched_within(age_s, at_s));
        // Those that were born before, and passed a stage since, but not the next.
        let passed = |(at, (due_s, share)): (usize, &(f64, f64))| {
            let next_s = self.stages.get(at + 1).map_or(f64::MAX, |next| next.0);
            share * (born((due_s + age_s).min(next_s)) - born(due_s.max(age_s))).max(0.0)
        };
        let new = born(age_s) + self.stages.iter().enumerate().map(passed).sum::<f64>();
        let rate = |intensity: f64| intensity * self.picks_s / rows;
        let hit: f64 = if self.hypothesis.skew.place == Place::Newest && self.inserts_s > 0.0 {
            // Rows flow through the tiers. One that is older than the age is exposed to a tier until it leaves that.
            let untouched = |tier: &Tier| {
                let (rate, stay_s) = (rate(tier.picks / tier.rows), tier.rows * rows / self.inserts_s);
                let exposed_s = age_s.min(stay_s);
                let hit = -(-rate * exposed_s).exp_m1();
                let seconds = (stay_s - exposed_s) * hit + if rate > 0.0 { exposed_s - hit / rate } else { 0.0 };
                1.0 - share(self.inserts_s * seconds, rows - new)
            };
            1.0 - self.tiers.iter().map(untouched).product::<f64>()
        } else {
            rings(&self.tiers).map(|ring| ring.rows() * -(-rate(ring.intensity) * age_s).exp_m1()).sum()
        };
        rows - (rows - new).max(0.0) * (1.0 - hit)
    }
}
