//! A file as a few extents, in each of which all pages are taken to be alike.
//!
//! An extent is cut in two wherever something reaches only a part of it. The most similar neighbours are then joined
//! again, so the cost of a step does not grow with the file.

use crate::Action;
use crate::chance::ratio;
use crate::rows::{Ids, Pick, Rows};
use crate::step::Step;

/// The end of a sweep is looked for in so many rounds, until it has no more than this share of its rows too many.
const SWEEP_ROUNDS: u32 = 8;
const SWEEP_TOLERANCE: f64 = 1e-3;

/// Neighbours are joined if that is a smaller error than this, even if there is room for both.
const ALIKE: f64 = 5e-4;

/// What tells an extent from its neighbours.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Likeness<const TRAITS: usize> {
    /// Its share of what matters in the file.
    pub(crate) weight: f64,
    /// Figures that differ by about 1 between extents that behave quite differently.
    pub(crate) traits: [f64; TRAITS],
}

impl<const TRAITS: usize> Likeness<TRAITS> {
    fn joining_error(&self, other: &Self) -> f64 {
        let squares: f64 = self.traits.iter().zip(other.traits).map(|(own, others)| (own - others).powi(2)).sum();
        squares * self.weight * other.weight / (self.weight + other.weight).max(f64::MIN_POSITIVE)
    }

    fn absorb(&mut self, other: &Self) {
        let share = other.weight / (self.weight + other.weight).max(f64::MIN_POSITIVE);
        self.traits.iter_mut().zip(other.traits).for_each(|(own, others)| *own += share * (others - *own));
        self.weight += other.weight;
    }
}

/// Consecutive pages.
pub(crate) trait Extent {
    /// A smaller part is not worth an extent of its own.
    const MIN_PAGES: f64;

    fn pages(&self) -> f64;
    fn rows(&self) -> &Rows;
    /// Cuts off its first `share`.
    fn take_front(&mut self, share: f64) -> Self;
    /// Takes in the extent that follows it.
    fn absorb(&mut self, next: &Self);
}

/// Cuts the extent at a position so that `share` of it stays there; false if either part would be too small.
pub(crate) fn cut<E: Extent>(extents: &mut Vec<E>, at: usize, share: f64) -> bool {
    let is_worthwhile = share.min(1.0 - share) * extents[at].pages() >= E::MIN_PAGES;
    if is_worthwhile {
        let front = extents[at].take_front(share);
        extents.insert(at, front);
    }
    is_worthwhile
}

/// Has each pick meet as many rows here as it does in the table, and if the rows `lie_in_order` cuts the extents where
/// it begins and ends. Merged cohorts have only roughly the ids that they say.
pub(crate) fn fit_picks<'a, E: Extent>(
    extents: &mut Vec<E>,
    picks: impl Iterator<Item = &'a Pick>,
    lie_in_order: bool,
    step: &Step<'_>,
) -> Vec<Pick> {
    let mut picks: Vec<Pick> = picks.copied().collect();
    if !step.design.ids_matter && step.seconds > 0.0 {
        return picks;
    }
    let met = |extents: &[E], pick: &Pick| extents.iter().map(|extent| extent.rows().meetings(pick)).sum::<f64>();
    let (is_delete, per_row) = (|pick: &Pick| step.effect(pick).action == Action::Delete, step.design.tuples_per_row);
    for pick in picks.iter_mut().filter(|pick| pick.is_sweep && is_delete(pick)) {
        pick.ids.high = end_of_sweep(pick, pick.rows * per_row, step.last_id, |pick| met(extents, pick));
    }
    if lie_in_order {
        cut_at_picks(extents, picks.iter());
    }
    for pick in &mut picks {
        let factor = ratio(pick.rows * per_row, met(extents, pick));
        let most = if is_delete(pick) { 1.0 } else { f64::INFINITY };
        pick.times = pick.times.map(|times| (times * factor).min(most));
    }
    picks
}

/// The id at which a sweep has met the `wanted` rows, or a few more.
fn end_of_sweep(pick: &Pick, wanted: f64, last_id: f64, met: impl Fn(&Pick) -> f64) -> f64 {
    let excess_at = |high: f64| (high, met(&Pick { ids: Ids::new(pick.ids.low, high), ..*pick }) - wanted);
    let (own, tolerance) = (excess_at(pick.ids.high), SWEEP_TOLERANCE * wanted);
    if (-1e-6 * wanted..=tolerance).contains(&own.1) {
        return own.0;
    }
    let (mut short, mut long) = if own.1 < 0.0 { (own, excess_at(last_id)) } else { ((pick.ids.low, -wanted), own) };
    for _ in 0..SWEEP_ROUNDS {
        if long.1 <= tolerance {
            break;
        }
        let share = ((tolerance / 2.0 - short.1) / (long.1 - short.1)).clamp(0.02, 0.98);
        let next = excess_at(short.0 + share * (long.0 - short.0));
        *if next.1 < 0.0 { &mut short } else { &mut long } = next;
    }
    long.0
}

/// Cuts the extents where a pick begins or ends among rows that lie in order.
pub(crate) fn cut_at_picks<'a, E: Extent>(extents: &mut Vec<E>, picks: impl Iterator<Item = &'a Pick>) {
    let mut last = f64::NAN;
    for id in picks.flat_map(|pick| [pick.ids.low, pick.ids.high]).filter(|id| std::mem::replace(&mut last, *id) != *id)
    {
        let mut at = 0;
        while at < extents.len() {
            let was_cut = extents[at].rows().place_of(id).is_some_and(|share| cut(extents, at, share));
            at += 1 + usize::from(was_cut);
        }
    }
}

/// Joins neighbours until there are `most` extents at the most.
pub(crate) fn join<E: Extent, const TRAITS: usize>(
    extents: &mut Vec<E>,
    most: usize,
    likeness: impl Fn(&E) -> Likeness<TRAITS>,
) {
    // An extent is large, so they are moved only once, when all is decided.
    let mut groups: Vec<(usize, Likeness<TRAITS>)> = extents.iter().map(likeness).enumerate().collect();
    let mut errors: Vec<f64> = groups.windows(2).map(|pair| pair[0].1.joining_error(&pair[1].1)).collect();
    while let Some(error) = errors.iter().copied().reduce(f64::min) {
        if groups.len() <= most && error > ALIKE {
            break;
        }
        let at = errors.iter().position(|own| *own == error).unwrap_or(0);
        let (next, next_likeness) = groups.remove(at + 1);
        let [own, others] = extents.get_disjoint_mut([groups[at].0, next]).expect("neighbours are two extents");
        own.absorb(others);
        groups[at].1.absorb(&next_likeness);
        errors.remove(at);
        for pair in at.saturating_sub(1)..(at + 1).min(errors.len()) {
            errors[pair] = groups[pair].1.joining_error(&groups[pair + 1].1);
        }
    }
    let (mut kept, mut positions) = (groups.iter().map(|(at, _)| *at).peekable(), 0..);
    extents.retain(|_| positions.next().is_some_and(|at| kept.next_if_eq(&at).is_some()));
}
