//! Finding the hypotheses that fit.
//!
//! A hypothesis costs -2 ln of its posterior: its prior, plus the misfit of its summaries. The marks in rows and pages
//! take no run to predict, so Gibbs sampling anneals towards the hypothesis that they favour. A run of the window takes
//! thousands of times as long, so each is spent on the one change that promises most. What the runs have shown of a
//! parameter predicts its other values, and gives the distribution from which the ensemble is drawn.

use std::collections::HashSet;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::hypothesis::Hypothesis;
use crate::priors::{Bearing, Parameter, Priors};
use crate::summaries::marks::Marks;
use crate::summaries::replay::Replay;
use crate::summaries::{Summary, misfit};

/// The hypotheses of an ensemble, beside the best.
pub(crate) const MEMBERS: usize = 6;
/// The temperature of each sweep in each chain.
const CHAINS: [&[f64]; 2] = [&[0.0, 0.0], &[8.0, 3.0, 1.0, 0.0, 0.0]];
/// The share of a miss that an untried change is hoped to mend. It takes a change by so much of a parameter's range.
const HOPE: f64 = 0.75;
const BOLD_STEP: f64 = 0.3;
/// A change that promises less is not worth a run.
const LEAST_GAIN: f64 = 1.0;
/// A member may fit worse than it was predicted to by this much, which is chance between two runs.
const CHANCE: f64 = 4.0;

/// The value of each parameter.
type Point = Vec<usize>;

/// What is believed of a table.
#[derive(Clone, Debug)]
pub(crate) struct Posterior {
    point: Point,
    pub(crate) best: Hypothesis,
    /// Others that fit, at even quantiles of each parameter that varies.
    pub(crate) members: Vec<Hypothesis>,
    /// What was seen of the window, and the best one's run of it.
    pub(crate) run: Option<(Summary, Summary)>,
}

struct Sampler<'a> {
    priors: &'a Priors,
    marks: &'a Marks<'a>,
    point: Point,
    hypothesis: Hypothesis,
    /// The errors of its run, in units of their noise.
    errors: Vec<f64>,
    /// For each parameter, the values that were run and the errors that they gave, but for a term that is common to them.
    effects: Vec<Vec<(usize, Vec<f64>)>>,
}

/// From the priors and the marks alone.
pub(crate) fn without_runs(priors: &Priors, marks: &Marks<'_>) -> Posterior {
    let least = |it: &Parameter| draw(&(0..it.len()).map(|value| it.cost(value)).collect::<Vec<_>>(), 0.0, 0.0);
    let start = || Sampler::at(priors, marks, priors.parameters.iter().map(least).collect());
    let annealed = CHAINS.into_iter().filter(|_| !marks.is_empty()).map(|chain| start().annealed(chain));
    let best = annealed.fold(start(), |best, other| if other.cost() < best.cost() { other } else { best });
    let members = best.quantiles().iter().map(|point| best.hypothesis_at(point)).collect();
    Posterior { members, point: best.point, best: best.hypothesis, run: None }
}

/// Goes on from there with about so many runs. `None` if the table cannot be simulated.
pub(crate) fn with_runs(
    priors: &Priors,
    marks: &Marks<'_>,
    start: &Posterior,
    replay: &Replay<'_>,
    (runs, has_members): (usize, bool),
) -> Option<Posterior> {
    let mut sampler = Sampler::at(priors, marks, start.point.clone());
    let mut run = replay.run(&sampler.hypothesis)?;
    if run.deleted_index_shares.iter().any(|share| *share > 0.0) {
        sampler.hypothesis.deleted_index_shares = run.deleted_index_shares;
        run = replay.run(&sampler.hypothesis)?;
    }
    sampler.errors = replay.errors(&run);
    let mut tried = HashSet::from([sampler.point.clone()]);
    let mut is_run_of_best = true;
    for _ in 1..runs {
        let changes = sampler.most_promising(replay, &tried);
        let mut point = sampler.point.clone();
        for (at, value) in &changes {
            point[*at] = *value;
            tried.insert(changed(&sampler.point, *at, *value));
        }
        if changes.is_empty() {
            break;
        }
        let Some(other) = replay.run(&sampler.hypothesis_at(&point)) else { continue };
        let (errors, before) = (replay.errors(&other), sampler.point.clone());
        changes.iter().for_each(|(at, value)| sampler.weigh(*at, *value, &errors, replay));
        if sampler.point != before {
            (run, is_run_of_best) = (other, sampler.point == point);
        }
    }
    let median = sampler.median();
    let of_median = (median != sampler.point).then(|| sampler.fitting_run(&median, replay)).flatten();
    if let Some(other) = of_median {
        (sampler.hypothesis, sampler.point) = (sampler.hypothesis_at(&median), median);
        (sampler.errors, run) = (replay.errors(&other), other);
    } else if !is_run_of_best {
        run = replay.run(&sampler.hypothesis)?;
    }
    let members =
        sampler.quantiles().into_iter().filter(|_| has_members).map(|it| sampler.fitting(it, replay)).collect();
    Some(Posterior { point: sampler.point, best: sampler.hypothesis, members, run: Some((replay.seen.clone(), run)) })
}

fn changed(point: &Point, at: usize, value: usize) -> Point {
    let mut other = point.clone();
    other[at] = value;
    other
}

/// The value at a quantile of the distribution that some costs give at a temperature. At 0, the cheapest.
fn draw(costs: &[f64], temperature: f64, quantile: f64) -> usize {
    let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
    let weights: Vec<_> = costs.iter().map(|cost| (-(cost - least) / (2.0 * temperature).max(1e-9)).exp()).collect();
    let (bound, mut sum) = (quantile * weights.iter().sum::<f64>(), 0.0);
    let passes = |weight: &f64| {
        sum += weight;
        sum > bound
    };
    weights.iter().position(passes).unwrap_or_default()
}

impl<'a> Sampler<'a> {
    fn at(priors: &'a Priors, marks: &'a Marks<'a>, point: Point) -> Self {
        let (hypothesis, effects) = (Hypothesis::default(), vec![Vec::new(); point.len()]);
        let mut sampler = Self { priors, marks, point, hypothesis, errors: Vec::new(), effects };
        sampler.hypothesis = sampler.hypothesis_at(&sampler.point);
        sampler
    }

    fn hypothesis_at(&self, point: &Point) -> Hypothesis {
        let mut hypothesis = self.hypothesis.clone();
        self.priors.parameters.iter().zip(point).for_each(|(parameter, value)| parameter.set(*value, &mut hypothesis));
        hypothesis
    }

    fn marked_cost(&self, hypothesis: &Hypothesis) -> f64 {
        self.priors.joint_cost(hypothesis) + misfit(&self.marks.errors(hypothesis))
    }

    /// All but the misfit of a run.
    fn cost(&self) -> f64 {
        let priors = self.priors.parameters.iter().zip(&self.point).map(|(parameter, value)| parameter.cost(*value));
        priors.sum::<f64>() + self.marked_cost(&self.hypothesis)
    }

    /// The same with each value of one parameter, but for a term that is common to them.
    fn costs(&self, at: usize) -> Vec<f64> {
        let (parameter, mut hypothesis) = (&self.priors.parameters[at], self.hypothesis.clone());
        let cost = |value: usize| {
            parameter.set(value, &mut hypothesis);
            parameter.cost(value) + if parameter.is_marked { self.marked_cost(&hypothesis) } else { 0.0 }
        };
        (0..parameter.len()).map(cost).collect()
    }

    fn annealed(mut self, temperatures: &[f64]) -> Self {
        let (mut random, parameters) = (Pcg64Mcg::seed_from_u64(temperatures.len() as u64), &self.priors.parameters);
        for temperature in temperatures {
            for (at, parameter) in parameters.iter().enumerate().filter(|(_, it)| it.is_marked && it.len() > 1) {
                let mut costs = Vec::new();
                // With a pair, the cost of a value is that of its best partner, which is drawn next.
                for value in (0..parameter.len()).filter(|_| parameter.is_paired) {
                    parameter.set(value, &mut self.hypothesis);
                    costs.push(parameter.cost(value) + self.costs(at + 1).into_iter().fold(f64::INFINITY, f64::min));
                }
                let costs = if parameter.is_paired { costs } else { self.costs(at) };
                self.point[at] = draw(&costs, *temperature, random.random());
                parameter.set(self.point[at], &mut self.hypothesis);
            }
        }
        self
    }

    /// Takes a change if the errors of a run with it say so. A change to some indexes answers only for their errors.
    fn weigh(&mut self, at: usize, value: usize, errors: &[f64], replay: &Replay<'_>) {
        let own = errors.iter().zip(&self.errors).zip(replay.reach(&self.priors.parameters[at].bearing));
        let errors: Vec<_> = own.map(|((new, old), reach)| if reach > 0.0 { *new } else { *old }).collect();
        self.learn(at, value, &errors);
        let costs = self.costs(at);
        if costs[value] + misfit(&errors) < costs[self.point[at]] + misfit(&self.errors) {
            (self.point[at], self.errors) = (value, errors);
            self.priors.parameters[at].set(value, &mut self.hypothesis);
        }
    }

    fn learn(&mut self, at: usize, value: usize, errors: &[f64]) {
        let (known, now) = (&mut self.effects[at], self.point[at]);
        if known.is_empty() {
            known.push((now, self.errors.clone()));
        }
        let base = known.iter().find(|(it, _)| *it == now).map_or(&self.errors, |(_, effect)| effect);
        let effect = base.iter().zip(errors).zip(&self.errors).map(|((base, new), old)| base + new - old).collect();
        known.retain(|(it, _)| *it != value);
        known.insert(known.partition_point(|(it, _)| *it < value), (value, effect));
    }

    /// The errors that a run with one value changed is expected to have, and how new that value is, from 0 to 1.
    fn predict(&self, at: usize, value: usize) -> (Vec<f64>, f64) {
        let (parameter, known, now) = (&self.priors.parameters[at], &self.effects[at], self.point[at]);
        let boldness = |from: usize| (value.abs_diff(from) as f64 / (BOLD_STEP * parameter.len() as f64)).min(1.0);
        let Some((_, base)) = known.iter().find(|(it, _)| *it == now) else {
            return (self.errors.clone(), if parameter.is_ordered { boldness(now) } else { 1.0 });
        };
        let next = known.partition_point(|(it, _)| *it < value);
        if !parameter.is_ordered && known.get(next).is_none_or(|(it, _)| *it != value) {
            return (self.errors.clone(), 1.0);
        }
        // The line through the two nearest values that were run.
        let next = next.clamp(1, known.len() - 1);
        let ((from, low), (to, high)) = (&known[next - 1], &known[next]);
        let along = ((value as f64 - *from as f64) / (to - from) as f64).clamp(-1.0, 2.0);
        let error = |at: usize| self.errors[at] - base[at] + low[at] + along * (high[at] - low[at]);
        ((0..self.errors.len()).map(error).collect(), boldness(*from).min(boldness(*to)) / 2.0)
    }

    /// The change that promises most. If that is to some indexes, those to the others can share its run.
    fn most_promising(&self, replay: &Replay<'_>, tried: &HashSet<Point>) -> Vec<(usize, usize)> {
        let mut hopes: Vec<_> = (0..self.point.len()).filter_map(|at| self.hope(at, replay, tried)).collect();
        hopes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut changes: Vec<(usize, usize)> = Vec::new();
        let are_apart = |a: usize, b: usize| match [a, b].map(|at| &self.priors.parameters[at].bearing) {
            [Bearing::Indexes(some), Bearing::Indexes(others)] => !some.iter().any(|index| others.contains(index)),
            _ => false,
        };
        for (_, at, value) in hopes {
            if changes.iter().all(|(other, _)| are_apart(at, *other)) {
                changes.push((at, value));
            }
        }
        changes
    }

    /// The least cost that an untried value of one parameter is hoped to give, if that is worth a run.
    fn hope(&self, at: usize, replay: &Replay<'_>, tried: &HashSet<Point>) -> Option<(f64, usize, usize)> {
        let parameter = Some(&self.priors.parameters[at]).filter(|parameter| parameter.len() > 1)?;
        let (costs, reach) = (self.costs(at), replay.reach(&parameter.bearing));
        let (mut best, mut least) = (None, misfit(&self.errors) - LEAST_GAIN);
        for value in 0..parameter.len() {
            let (mut errors, novelty) = self.predict(at, value);
            errors.iter_mut().zip(&reach).for_each(|(error, reach)| *error *= 1.0 - HOPE * novelty * reach);
            let (hoped, point) =
                (costs[value] - costs[self.point[at]] + misfit(&errors), changed(&self.point, at, value));
            if hoped < least && !tried.contains(&point) && !self.hypothesis_at(&point).is_like(&self.hypothesis) {
                (best, least) = (Some((hoped, at, value)), hoped);
            }
        }
        best
    }

    /// The cost of each value of one parameter, with the misfit that the runs so far predict for it.
    fn posterior(&self, at: usize) -> Vec<f64> {
        let with_run = |(value, cost): (usize, f64)| cost + misfit(&self.predict(at, value).0);
        self.costs(at).into_iter().enumerate().map(with_run).collect()
    }

    /// Each number in which the members of an ensemble differ is at its median. The best value may lie at one end.
    fn median(&self) -> Point {
        let middle = |(at, parameter): (usize, &Parameter)| match parameter.varies && parameter.is_ordered {
            true => draw(&self.posterior(at), 1.0, 0.5),
            false => self.point[at],
        };
        self.priors.parameters.iter().enumerate().map(middle).collect()
    }

    /// Its run, unless that fits worse than the best one by more than chance.
    fn fitting_run(&self, point: &Point, replay: &Replay<'_>) -> Option<Summary> {
        let fits = |run: &Summary| misfit(&replay.errors(run)) <= misfit(&self.errors) + CHANCE;
        replay.run(&self.hypothesis_at(point)).filter(fits)
    }

    /// A Latin hypercube: each parameter that varies takes each of its quantiles once, in an order of its own.
    fn quantiles(&self) -> Vec<Point> {
        let mut points = vec![self.point.clone(); MEMBERS];
        let varying = self.priors.parameters.iter().enumerate().filter(|(_, it)| it.varies && it.len() > 1);
        for (turn, (at, _)) in varying.enumerate() {
            let costs = self.posterior(at);
            for (member, point) in points.iter_mut().enumerate() {
                let rank = (member + 1) * (turn + 2) % (MEMBERS + 1);
                point[at] = draw(&costs, 1.0, (rank.max(1) as f64 - 0.5) / MEMBERS as f64);
            }
        }
        points
    }

    /// Runs a member, and moves it half-way towards the best until it fits.
    fn fitting(&self, mut point: Point, replay: &Replay<'_>) -> Hypothesis {
        for _ in 0..2 {
            if point == self.point || self.fitting_run(&point, replay).is_some() {
                return self.hypothesis_at(&point);
            }
            for ((value, best), parameter) in point.iter_mut().zip(&self.point).zip(&self.priors.parameters) {
                let half = if parameter.is_ordered { (*value as isize - *best as isize) / 2 } else { 0 };
                *value = best.saturating_add_signed(half);
            }
        }
        self.hypothesis.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::draw;

    #[test]
    fn a_draw_follows_the_weights_that_the_costs_stand_for() {
        let costs = [1.0f64, 2.0, 1.0].map(|weight| -2.0 * weight.ln());
        assert_eq!([0.2, 0.3, 0.7, 0.8].map(|quantile| draw(&costs, 1.0, quantile)), [0, 1, 1, 2]);
        assert_eq!([0.0, 0.99].map(|quantile| draw(&costs, 0.0, quantile)), [1, 1]);
    }
}
