//! Varying the choices until a run of the window fits.

use vacsim::Scenario;
use vacsim_ingest::statistics::Attribute;

use super::replay::{Holds, Parts, Replay};
use crate::build::remarks::Remark;
use crate::build::{access, widths};
use crate::choices::turnover::{Retention, Turnover};
use crate::choices::{Choices, KeyValues, TINY_PAGES, stages, updates};
use crate::math::{ratio, share};
use crate::observed::lifetimes::Lifetimes;
use crate::observed::skew::{Place, Skew, Tier};
use crate::observed::window::{self, Interval};
use crate::observed::{Observed, map};

/// A change must leave at most this share of the misfit.
const WORTHWHILE: f64 = 0.7;
/// Choices whose misfit is within this of the best are not told apart by the window.
const INDISTINCT: f64 = 2.0;
/// The share of the dead rows that a right choice may miss by: in a history, and in a capture, whose run starts from a
/// state that was not seen.
const HISTORY_SLACK: f64 = 0.05;
const CAPTURE_SLACK: f64 = 0.2;

/// Each hot set that is tried is this share of the one before.
const HOT_SET_STEP: f64 = 0.2;
/// The share of a capture's updates that a hot set is tried with, beside all of them.
const HOT_SET_PICKS: f64 = 0.8;
const TIER_FACTORS: [f64; 2] = [0.6, 1.7];
const SWEPT_FACTORS: [f64; 4] = [0.0, 1.5, 2.5, 4.0];
/// A smaller hot set is within a page or two.
const MIN_HOT_ROWS: f64 = 100.0;
const PADDINGS: [f64; 3] = [0.02, 0.04, 0.07];
/// The shares of a queue's jobs that are tried as done at once.
const AT_ONCE: [f64; 2] = [0.5, 0.8];
/// The ways to draw a key that are tried: for a B-tree, and for GIN, whose keys outlive their rows.
const TREE_KEYS: [KeyValues; 2] = [KeyValues::Scattered, KeyValues::Rising];
const GIN_KEYS: [KeyValues; 3] = [KeyValues::Recurring(1.0), KeyValues::Recurring(0.1), KeyValues::Recurring(0.01)];
/// An index whose growth is off by so many units has its keys varied, if it is among so many that are off most.
const MISSED_GROWTH: f64 = 2.0;
const REKEYED_INDEXES: usize = 3;

/// What the search found for a table.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub(crate) choices: Choices,
    /// The other choices that fit about as well.
    pub(super) rivals: Vec<Choices>,
    /// The share by which the test was missed.
    pub(super) error: f64,
    /// What the run does not reproduce.
    pub(super) miss: Option<String>,
    /// The simulated figures beside those that were seen.
    pub(crate) remark: Remark,
}

#[derive(Clone)]
struct Trial {
    choices: Choices,
    parts: Parts,
    misfit: f64,
    test_misfit: f64,
}

struct Search<'a> {
    replay: Replay<'a>,
    slack: f64,
    tried: Vec<Trial>,
}

/// `None` if the table cannot be simulated.
pub(crate) fn table<'a>(
    observed: &'a Observed<'a>,
    plainest: &Choices,
    server: &'a Scenario,
    holds: Holds<'a>,
) -> Option<Outcome> {
    let slack = if observed.is_history { HISTORY_SLACK } else { CAPTURE_SLACK };
    let mut search = Search { replay: Replay::new(observed, server, holds), slack, tried: Vec::new() };
    let plain = search.run_with_spill(plainest.clone())?;
    let mut best = search.slacks(plain.clone());
    best = search.spreads(best);
    best = search.paddings(best);
    best = search.tiny_table(best);
    best = search.reads(best);
    best = search.hot_sets(best);
    best = search.tier_sizes(best);
    best = search.scatterings(best);
    best = search.speeds(best);
    // What fits the first part better and the rest much worse was chance.
    if best.test_misfit > 2.0 * plain.test_misfit + INDISTINCT
        && best.misfit + best.test_misfit > plain.misfit + plain.test_misfit
    {
        best = plain;
    }
    best = search.keys(best);
    if !observed.is_history && observed.totals.counts.vacuums() > 0.0 {
        best.choices.deleted_index_shares = search.replay.deleted_index_shares(&best.choices).unwrap_or_default();
    }
    Some(search.outcome(best))
}

fn least(trials: impl IntoIterator<Item = Trial>) -> Option<Trial> {
    trials.into_iter().min_by(|a, b| a.misfit.total_cmp(&b.misfit))
}

fn better(best: Trial, trials: impl IntoIterator<Item = Trial>) -> Trial {
    least(trials).filter(|trial| trial.misfit < WORTHWHILE * best.misfit).unwrap_or(best)
}

impl Search<'_> {
    fn run(&mut self, choices: Choices) -> Option<Trial> {
        let (parts, seen) = (self.replay.run(&choices)?, &self.replay.seen);
        let misfit = parts.fitted.errors(&seen.fitted, self.slack).misfit();
        let test_misfit =
            parts.held_out.zip(seen.held_out).map_or(0.0, |(ours, seen)| ours.errors(&seen, self.slack).misfit());
        self.tried.push(Trial { choices, parts, misfit, test_misfit });
        self.tried.last().cloned()
    }

    /// Where the counters cannot tell a full page from a changed key, puts down to full pages what the run did.
    fn run_with_spill(&mut self, choices: Choices) -> Option<Trial> {
        let (trial, seen) = (self.run(choices)?, self.replay.seen.fitted);
        if trial.parts.fitted.errors(&seen, self.slack).hot_share.abs() < 0.5
            || !updates::is_spill_open(self.replay.observed)
        {
            return Some(trial);
        }
        let plain_share = share(seen.hot_share(), 1.0 - trial.choices.spill);
        let spill = (1.0 - share(trial.parts.fitted.hot_share(), plain_share)).min(0.99);
        let again = self.run(Choices { spill, ..trial.choices.clone() });
        Some(again.filter(|again| again.misfit < trial.misfit).unwrap_or(trial))
    }

    fn slacks(&mut self, best: Trial) -> Trial {
        let slacks = if best.misfit > 1.0 { widths::slacks(self.replay.observed) } else { &[] };
        let trials: Vec<_> = slacks
            .iter()
            .filter_map(|slack| self.run_with_spill(Choices { slack: *slack, ..best.choices.clone() }))
            .collect();
        better(best, trials)
    }

    /// A read of some other row prunes its page. A read of the row that is being written prunes nothing more, and so
    /// leaves more dead rows.
    fn reads(&mut self, best: Trial) -> Trial {
        let seen = self.replay.seen.fitted;
        let lacks_dead_rows = best.parts.fitted.errors(&seen, self.slack).dead_mean < -0.5;
        if !lacks_dead_rows || seen.hot_updates == 0.0 || !access::has_reads(self.replay.observed) {
            return best;
        }
        let trial = self.run(Choices { reads_written_rows: true, ..best.choices.clone() });
        better(best, trial)
    }

    /// The rows of one statement fill their page with new versions if they are neighbours, and not if they lie apart.
    fn spreads(&mut self, best: Trial) -> Trial {
        let forms = updates::forms(self.replay.observed, best.choices.spill);
        if best.misfit <= 1.0 || forms.iter().all(|form| form.at_once < 2.0 || form.schedule.is_some()) {
            return best;
        }
        let trial = self.run_with_spill(Choices { updates_lie_apart: true, ..best.choices.clone() });
        better(best, trial)
    }

    /// Rows that are a few bytes too narrow leave room in every page of a large table, which then seems not to grow.
    fn paddings(&mut self, best: Trial) -> Trial {
        let (observed, seen) = (self.replay.observed, self.replay.seen.fitted);
        let errors = best.parts.fitted.errors(&seen, self.slack);
        // Where rows are updated, too many new pages have likelier causes.
        let sign = match errors.new_pages {
            _ if observed.is_shapeless() || matches!(best.choices.turnover, Turnover::Steady(_)) => return best,
            error if error < -1.0 || (errors.hot_share > 1.0 && error < 0.0) => 1.0,
            1.0.. if seen.changes == 0.0 => -1.0,
            _ => return best,
        };
        let trials: Vec<_> = PADDINGS
            .into_iter()
            .filter_map(|share| self.run(Choices { padding: sign * share, ..best.choices.clone() }))
            .collect();
        better(best, trials)
    }

    /// A sample of pages catches more or fewer of the hot ones by chance, which shifts all the tiers that it shows.
    fn tier_sizes(&mut self, best: Trial) -> Trial {
        let observed = self.replay.observed;
        let is_partial = observed.sample().is_some_and(|sample| sample.share < 1.0) && !map::is_sample_thin(observed);
        let is_open = |skew: &Skew| is_partial && skew.tiers[0].rows < 1.0 && best.misfit > 0.5;
        let Some(skew) = best.choices.skew.clone().filter(is_open) else { return best };
        let resized = |factor: f64| {
            let tiers = skew
                .tiers
                .iter()
                .map(|tier| Tier { rows: if tier.rows < 1.0 { (tier.rows * factor).min(1.0) } else { 1.0 }, ..*tier });
            Choices { skew: Some(Skew { tiers: tiers.collect(), ..skew.clone() }), ..best.choices.clone() }
        };
        let trials: Vec<_> = TIER_FACTORS.into_iter().filter_map(|factor| self.run(resized(factor))).collect();
        better(best, trials)
    }

    /// The ages of rows give the sizes of the tiers better than they say which tiers lie together.
    fn scatterings(&mut self, best: Trial) -> Trial {
        let is_open = |skew: &Skew| skew.place != Place::Newest && skew.tiers[0].rows < 1.0 && best.misfit > 1.0;
        let Some(skew) = best.choices.skew.clone().filter(is_open).filter(|_| !self.replay.observed.is_history) else {
            return best;
        };
        let hot_tiers = skew.tiers.iter().filter(|tier| tier.rows < 1.0).count();
        let counts = (0..=hot_tiers).filter(|count| *count != skew.scattered_tiers.min(hot_tiers));
        let mut skews: Vec<_> = counts.map(|scattered_tiers| Skew { scattered_tiers, ..skew.clone() }).collect();
        if self.replay.observed.sample().is_none() {
            skews.push(Skew { place: Place::Interleaved, ..skew });
        }
        let trials: Vec<_> = skews
            .into_iter()
            .filter_map(|skew| self.run(Choices { skew: Some(skew), ..best.choices.clone() }))
            .collect();
        better(best, trials)
    }

    /// A queue's size does not say whether all its jobs wait a little or some wait long. Those that are done at once
    /// leave room in the page that is being filled, so the heap tells.
    fn speeds(&mut self, best: Trial) -> Trial {
        let Turnover::Steady(retention) = best.choices.turnover else { return best };
        if retention.every_s.is_some()
            || self.replay.observed.sample().is_some()
            || retention.lifetimes.at_once > 0.0
            || self.replay.seen.fitted.updates == 0.0
        {
            return best;
        }
        let with =
            |at_once| Turnover::Steady(Retention { lifetimes: Lifetimes { at_once, is_random: false }, ..retention });
        AT_ONCE.into_iter().fold(best, |best, at_once| {
            let trial = self.run(Choices { turnover: with(at_once), ..best.choices.clone() });
            better(best, trial)
        })
    }

    /// Each page that holds rows gathers its own dead ones between prunings. In a tiny table that decides whether they
    /// reach the threshold, and rows that are updated all the time tend to move to a new page together.
    fn tiny_table(&mut self, best: Trial) -> Trial {
        let observed = self.replay.observed;
        let pages =
            observed.relation.pages.filter(|pages| (2..=TINY_PAGES).contains(pages) && observed.inserts_s() == 0.0);
        let used = 1..=pages.filter(|_| best.choices.pages_in_use.is_none()).unwrap_or_default();
        least(used.filter_map(|used| self.run(Choices { pages_in_use: Some(used), ..best.choices.clone() })))
            .unwrap_or(best)
    }

    /// Where new keys land decides when an index grows: at once if they come together, and only as its leaves fill up if
    /// they fall among the old ones.
    fn keys(&mut self, mut best: Trial) -> Trial {
        let (observed, seen) = (self.replay.observed, self.replay.seen.growth.clone());
        if observed.inserts_s() == 0.0 {
            return best;
        }
        let mut missed: Vec<_> = best.parts.growth.index_errors(&seen).map(f64::abs).enumerate().collect();
        missed.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (at, _) in missed.into_iter().take(REKEYED_INDEXES) {
            let (index, growth) = (&observed.definition.indexes[at], &best.parts.growth);
            let is_missed = growth.index_errors(&seen).nth(at).is_some_and(|error| error.abs() > MISSED_GROWTH);
            let (ways, depth): (&[KeyValues], _) = match index.method.as_str() {
                "btree" if is_missed => (&TREE_KEYS, 2),
                "gin" if is_missed => (&GIN_KEYS, 1),
                _ => continue,
            };
            let columns = index.keys().iter().chain(&index.expression_columns).filter_map(|it| observed.attribute(*it));
            let is_open = |column: &&Attribute| !column.rises && !column.is_enum && !observed.is_tested(column);
            let (least, mut trials) = (WORTHWHILE * growth.index_misfit(&seen), Vec::new());
            for column in columns.take(depth).filter(is_open) {
                for way in ways {
                    let mut choices = best.choices.clone();
                    choices.keys.insert(column.name.clone(), *way);
                    trials.extend(self.run(choices).filter(|trial| trial.misfit <= best.misfit + INDISTINCT));
                }
            }
            let misfits = trials.into_iter().map(|trial| (trial.parts.growth.index_misfit(&seen), trial));
            let better = misfits.filter(|(misfit, _)| *misfit < least).min_by(|a, b| a.0.total_cmp(&b.0));
            best = better.map_or(best, |(_, trial)| trial);
        }
        best
    }

    /// The best hot set, first in wide steps and then in narrow ones, and then the best batches beside it.
    fn hot_sets(&mut self, even: Trial) -> Trial {
        let observed = self.replay.observed;
        let (_, picked) = stages::split(observed, &even.choices.turnover, updates::forms(observed, even.choices.spill));
        let has_picks = match observed.is_history {
            true => self.replay.seen.fitted.hot_updates > 0.0,
            false => !picked.is_empty() || even.choices.turnover == Turnover::Replaced,
        };
        if even.misfit <= 1.0 || even.choices.skew.is_some() || !has_picks {
            return even;
        }
        let swept = self.least_swept();
        let sizes = (1..).map(|step| HOT_SET_STEP.powi(step)).take_while(|size| size * observed.rows() >= MIN_HOT_ROWS);
        let picks: &[f64] = if observed.is_history { &[1.0] } else { &[1.0, HOT_SET_PICKS] };
        let tiers = sizes.flat_map(|rows| picks.iter().map(move |picks| Tier { rows, picks: *picks }));
        let trials: Vec<_> = tiers.filter_map(|tier| self.run_hot(&even, tier, swept)).collect();
        let Some(mut best) = least(trials.iter().cloned()) else { return even };
        let size_matters = trials.iter().chain([&even]).any(|trial| trial.misfit > best.misfit + 1.0);
        let tier_of =
            |trial: &Trial| trial.choices.skew.as_ref().map_or(Tier { rows: 1.0, picks: 1.0 }, |skew| skew.tiers[0]);
        let steps = [HOT_SET_STEP.sqrt(), HOT_SET_STEP.sqrt().sqrt()];
        for step in steps.into_iter().take(picks.len() % 2 + 1).filter(|_| size_matters) {
            let tier = tier_of(&best);
            let near =
                [tier.rows * step, tier.rows / step].map(|rows| self.run_hot(&even, Tier { rows, ..tier }, swept));
            best = least(near.into_iter().flatten().chain([best.clone()])).unwrap_or(best);
        }
        let (tier, factors) = (tier_of(&best), SWEPT_FACTORS.iter().filter(|_| swept > 0.0));
        let others: Vec<_> = factors.filter_map(|factor| self.run_hot(&even, tier, swept * factor)).collect();
        better(even, [best].into_iter().chain(others))
    }

    fn run_hot(&mut self, even: &Trial, tier: Tier, swept: f64) -> Option<Trial> {
        let observed = self.replay.observed;
        let is_fed = observed.totals.counts.inserts > 0.05 * observed.totals.counts.updates && !observed.is_history;
        let place = if is_fed && even.choices.turnover != Turnover::Replaced { Place::Newest } else { Place::Oldest };
        let skew = Skew::new([tier, Tier { rows: 1.0, picks: 1.0 - tier.picks }], place, "to match the dead rows");
        self.run_with_spill(Choices { skew: Some(skew), swept, spill: 0.0, ..even.choices.clone() })
    }

    /// The dead rows that HOT updates left for each update that was not HOT, by least squares over the intervals of a
    /// history. More than that were made, since some were pruned.
    fn least_swept(&self) -> f64 {
        let stretches = self.replay.quiet_stretches().filter(|_| self.replay.observed.is_shapeless());
        let pairs: Vec<_> = stretches
            .flat_map(window::intervals)
            .map(|Interval { from, to, counts }| {
                let cold = (counts.updates - counts.hot_updates).max(0.0);
                (cold, to.state.dead - from.state.dead - cold - counts.deletes)
            })
            .collect();
        let mean_cold = ratio(pairs.iter().map(|(cold, _)| cold).sum(), pairs.len() as f64);
        let spread: f64 = pairs.iter().map(|(cold, _)| (cold - mean_cold).powi(2)).sum();
        let slope = ratio(pairs.iter().map(|(cold, left)| (cold - mean_cold) * left).sum(), spread);
        // Without bursts there is no batch to tell from the rest.
        let has_bursts = spread > pairs.len() as f64 * mean_cold * (mean_cold + 1.0);
        if has_bursts { slope.max(0.0) } else { 0.0 }
    }

    fn outcome(self, best: Trial) -> Outcome {
        let seen = &self.replay.seen;
        let test = best.parts.held_out.zip(seen.held_out);
        let mut text = format!("Simulated over that time: {}.", best.parts.fitted.beside(&seen.fitted));
        if let Some((ours, real)) = &test {
            text = format!(
                "Fitted on the first two thirds: {}.\nTested on the rest: {}.",
                best.parts.fitted.beside(&seen.fitted),
                ours.beside(real)
            );
        }
        text.extend(best.parts.growth.beside(&seen.growth).map(|growth| format!("\nOver the whole window: {growth}.")));
        // One part alone may be missed for a burst that the mean rates spread out.
        let whole = |parts: &Parts| {
            let mut sum = parts.fitted;
            parts.held_out.iter().for_each(|rest| sum.extend(rest));
            sum
        };
        let (ours, real) = test.unwrap_or((best.parts.fitted, seen.fitted));
        let rivals = self
            .tried
            .iter()
            .filter(|trial| trial.misfit + trial.test_misfit <= best.misfit + best.test_misfit + INDISTINCT);
        Outcome {
            rivals: rivals.map(|trial| trial.choices.clone()).collect(),
            error: ours.excess_error(&real, self.slack),
            miss: whole(&best.parts).miss(&whole(seen), self.slack).or_else(|| best.parts.growth.miss(&seen.growth)),
            remark: Remark::fact("", text),
            choices: best.choices,
        }
    }
}
