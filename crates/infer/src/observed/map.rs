//! Where updates land, from the pages that they have touched.
//!
//! The visibility map gives the share of pages that were touched since their last vacuum, in each tenth of the table.
//! A sample of pages gives the same for the window. Updates that land evenly would touch a known share of every tenth.
//! If most tenths show far less, they went to the others.

use vacsim_ingest::statistics::SampledPage;

use super::ages::MAX_MOVED_SHARE;
use super::skew::{Place, Skew, Tier};
use super::table::Observed;
use super::window;
use crate::math::{median, ratio, share};

/// Even updates must be expected to show in this many probes of each tenth, for their absence to mean anything.
const TELLING_PROBES: f64 = 4.0;
/// Probes of the map in each tenth.
const MAP_PROBES: f64 = 100.0;
/// With young rows on fewer of a sample's pages, their number is mostly chance.
const TELLING_PAGES: usize = 30;

/// Whether the sample has met so few of the updated pages that the ages of its rows would mislead.
pub(crate) fn is_sample_thin(observed: &Observed<'_>) -> bool {
    let sample = observed.sample().filter(|sample| sample.share < 1.0);
    sample.is_some_and(|sample| {
        sample.pages.iter().filter(|page| page.young > 0.0).count() < TELLING_PAGES.min(sample.pages.len() / 2)
    })
}

/// `None` if nothing shows the updates to be uneven.
pub(crate) fn skew(observed: &Observed<'_>) -> Option<Skew> {
    by_map(observed).or_else(|| by_sample(observed))
}

fn by_map(observed: &Observed<'_>) -> Option<Skew> {
    let map = observed.relation.map.as_ref()?;
    let intervals: Vec<_> = window::intervals(observed.readings).collect();
    let since_vacuum = intervals.iter().rev().take_while(|interval| interval.counts.vacuums() == 0.0);
    let updates: f64 = since_vacuum.map(|interval| interval.counts.updates).sum();
    let is_vacuuming = observed.database.vacuuming.contains(&observed.definition.oid);
    uneven(&map.touched, MAP_PROBES.min(map.pages / 10.0), ratio(updates, map.pages)).filter(|_| !is_vacuuming)
}

/// Only an update that stays on its page leaves a young row where it landed.
fn by_sample(observed: &Observed<'_>) -> Option<Skew> {
    let (sample, all_pages) = (&observed.sample()?.pages, f64::from(observed.relation.pages?));
    let counts = &observed.totals.counts;
    let moved = counts.newpage_updates.unwrap_or(counts.updates - counts.hot_updates);
    let is_young = |page: &&SampledPage| page.young > 0.0;
    let touched =
        |pages: Vec<&SampledPage>| share(pages.iter().copied().filter(is_young).count() as f64, pages.len() as f64);
    let in_tenth =
        |tenth: usize| sample.iter().filter(move |page| (10.0 * page.block / all_pages).min(9.0) as usize == tenth);
    let tenths = std::array::from_fn(|tenth| touched(in_tenth(tenth).collect()));
    let skew = uneven(&tenths, sample.len() as f64 / 10.0, ratio(counts.updates - moved, all_pages));
    let mut skew = skew.filter(|_| moved <= MAX_MOVED_SHARE * counts.updates)?;
    skew.evidence = "from the places of young rows";
    let met = sample.iter().filter(is_young).count() as f64;
    skew.size_doubt = 1.0 + 2.0 / met.max(0.25).sqrt();
    if met == 0.0 && counts.inserts > 0.0 {
        skew.place = Place::Newest;
    }
    // Where a run of pages at the end begins is surer than how many of them were met. It reaches one gap further.
    let first = sample.iter().filter(is_young).map(|page| page.block).fold(all_pages, f64::min);
    if skew.place == Place::Newest && touched(sample.iter().filter(|page| page.block >= first).collect()) > 0.5 {
        skew.tiers[0].rows = share(all_pages - first + all_pages / sample.len() as f64, all_pages);
    }
    Some(skew)
}

/// `load` is the updates for each page, and `probes` the pages behind each of the tenths.
fn uneven(tenths: &[f64; 10], probes: f64, load: f64) -> Option<Skew> {
    let (expected, usual) = (1.0 - (-load).exp(), median(tenths.to_vec())?.clamp(0.0, 1.0));
    if expected * probes < TELLING_PROBES || usual > expected / 2.0 {
        return None;
    }
    let excess: Vec<_> = tenths.iter().map(|touched| (touched - usual).clamp(0.0, 1.0)).collect();
    let hot = (excess.iter().sum::<f64>() / 10.0).max(0.1 / probes);
    let elsewhere = share(-(1.0 - usual).ln(), load);
    let is_at_the_end = excess[5..].iter().sum::<f64>() > 2.0 * excess[..5].iter().sum::<f64>();
    let tiers = [Tier { rows: hot, picks: 1.0 - elsewhere }, Tier { rows: 1.0, picks: elsewhere }];
    let place = if is_at_the_end { Place::Newest } else { Place::Oldest };
    Some(Skew::new(tiers, place, "from the visibility map"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn touched_pages_at_the_end_are_the_newest_rows() {
        let skew = uneven(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.25], 100.0, 8.0).unwrap();
        assert_eq!((skew.place, skew.tiers), (Place::Newest, vec![Tier { rows: 0.025, picks: 1.0 }]));
    }

    #[test]
    fn a_touched_head_over_a_thin_spread_is_a_hot_set() {
        let skew = uneven(&[1.0, 0.6, 0.4, 0.3, 0.3, 0.2, 0.2, 0.2, 0.1, 0.1], 100.0, 8.0).unwrap();
        assert_eq!(skew.place, Place::Oldest);
        assert!(matches!(skew.tiers[0], Tier { rows: 0.1..0.15, picks: 0.9..1.0 }), "{skew:?}");
    }

    #[test]
    fn even_updates_or_too_few_show_nothing() {
        assert_eq!(uneven(&[0.6; 10], 100.0, 1.0), None);
        assert_eq!(uneven(&[0.0; 10], 100.0, 0.001), None);
    }
}
