//! A file as a few extents, in each of which all pages are taken to be alike.
//!
//! An extent is cut in two wherever something reaches only a part of it. The most similar neighbours are then joined
//! again, so the cost of a step does not grow with the file.

use crate::rows::{Pick, Rows};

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
