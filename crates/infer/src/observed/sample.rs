//! Sums over the sampled rows. A row is young if its version was written in the window.

use std::collections::HashMap;

use vacsim_ingest::statistics::{Attribute, Cohort, SampledPage};
use vacsim_pg::page::{HEAP_USABLE_BYTES, fillfactor_reserve};

use super::forms::Form;
use super::table::Observed;
use crate::math::{median, ratio, share};

/// Fewer rows, pages or pairs than this show no pattern.
pub(crate) const TELLING_ROWS: f64 = 20.0;
/// The header and the line pointer of a row. Alignment comes on top, which the sample does not show.
const ROW_OVERHEAD_BYTES: f64 = 28.0;
/// Without their alignment, the rows of a full page and one more take at least this share of it.
const LEAST_UNALIGNED: f64 = 0.8;
/// A page is full if it has this share of the bytes of the fullest.
const FULL: f64 = 0.94;
/// A page is sparse if it has less than this share of the bytes of the usual one.
const SPARSE: f64 = 0.9;

fn young_cohorts<'a>(observed: &Observed<'a>) -> impl Iterator<Item = &'a Cohort> {
    observed.sample().into_iter().flat_map(|it| it.cohorts.iter().filter(|cohort| cohort.youngest < it.young_xids))
}

/// The table's young rows.
pub(crate) fn young_rows(observed: &Observed<'_>) -> f64 {
    let sampled = observed.sample().map_or(0.0, |sample| sample.count);
    observed.rows() * share(young_cohorts(observed).map(|cohort| cohort.count).sum(), sampled)
}

/// The young rows in the sample for each transaction that wrote some, at a usual age.
pub(crate) fn rows_per_transaction(observed: &Observed<'_>) -> f64 {
    median(young_cohorts(observed).map(|cohort| ratio(cohort.count, cohort.transactions)).collect()).unwrap_or(1.0)
}

/// A column's figure in the youngest rows, and in the others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct YoungAndOld {
    pub(crate) young: f64,
    pub(crate) old: f64,
    /// The rows behind the lesser of the two.
    pub(crate) rows: f64,
}

/// The share of a column's values that are not NULL, and their width. The youngest rows are those that were written in
/// the last `part` of the window.
pub(crate) fn young_and_old(observed: &Observed<'_>, column: &Attribute, part: f64) -> Option<[YoungAndOld; 2]> {
    let sample = observed.sample()?;
    let at = observed.definition.columns.iter().position(|other| other.number == column.number)?;
    let sums = |is_young: bool| {
        let is_part = |cohort: &&Cohort| (cohort.youngest < part * sample.young_xids) == is_young;
        sample.cohorts.iter().filter(is_part).try_fold((0.0, 0.0, 0.0), |(rows, filled, bytes), cohort| {
            let values = cohort.filled.get(at)?;
            Some((rows + cohort.count, filled + values, bytes + values * cohort.widths.get(at)?))
        })
    };
    let (young, old) = (sums(true)?, sums(false)?);
    let filled =
        YoungAndOld { young: ratio(young.1, young.0), old: ratio(old.1, old.0), rows: f64::min(young.0, old.0) };
    let width =
        YoungAndOld { young: ratio(young.2, young.1), old: ratio(old.2, old.1), rows: f64::min(young.1, old.1) };
    (filled.rows > 0.0).then_some([filled, width])
}

/// How much wider a column is in the youngest rows than in the others, and its widths in both, if that is beyond chance.
pub(crate) fn width_gap(observed: &Observed<'_>, form: &Form, column: &Attribute) -> Option<(f64, YoungAndOld)> {
    let deviation = observed.widths(column)?.width_deviation.filter(|_| column.bytes < 0 && form.rows > 0.0)?;
    let [_, widths] = young_and_old(observed, column, if observed.inserts_s() > 0.0 { 1.0 / 12.0 } else { 1.0 })?;
    let gap = widths.young - widths.old;
    (gap.abs() >= (3.0 * ratio(deviation, widths.rows.sqrt())).max(4.0) && widths.rows >= 10.0).then_some((gap, widths))
}

/// The share of the heap's pages that are still as inserts left them: full, and with no gap in their line pointers.
pub(crate) fn packed_share(observed: &Observed<'_>, fillfactor: u32) -> Option<f64> {
    let pages = &observed.sample().filter(|sample| sample.pages.len() as f64 >= TELLING_ROWS)?.pages;
    let room_bytes = f64::from(HEAP_USABLE_BYTES - fillfactor_reserve(fillfactor));
    let bytes = |page: &SampledPage| (page.rows + 1.0) * (ROW_OVERHEAD_BYTES + ratio(page.bytes, page.rows));
    // The fullest pages show how much alignment takes.
    let mut sizes: Vec<_> = pages.iter().map(bytes).collect();
    sizes.sort_by(f64::total_cmp);
    let full_bytes = sizes[sizes.len() * 9 / 10].clamp(LEAST_UNALIGNED * room_bytes, room_bytes);
    let is_packed = |page: &&SampledPage| page.last_line == page.rows && bytes(page) >= FULL * full_bytes;
    // Pages without a live row are missing from the sample, so its rows say how many pages it stands for.
    let sampled_share = share(pages.iter().map(|page| page.rows).sum(), observed.rows());
    Some(share(pages.iter().filter(is_packed).count() as f64, sampled_share * f64::from(observed.relation.pages?)))
}

/// The share of the heap's pages that would be half empty, if they had all the room that pages have beyond the usual one.
pub(crate) fn sparse_share(observed: &Observed<'_>) -> Option<f64> {
    let pages = &observed.sample().filter(|sample| sample.pages.len() as f64 >= TELLING_ROWS / 2.0)?.pages;
    let bytes = || pages.iter().map(|page| page.bytes + page.rows * ROW_OVERHEAD_BYTES);
    let usual = median(bytes().collect())?;
    let emptier = bytes().filter(|bytes| *bytes < SPARSE * usual);
    Some(share(emptier.map(|bytes| 2.0 * (1.0 - bytes / usual)).sum(), pages.len() as f64))
}

/// The pages that are in the samples of both ends of the window, each with the rows that it lost for its `young` ones.
pub(crate) fn losses(observed: &Observed<'_>) -> Option<Vec<SampledPage>> {
    let (before, after) = (observed.relation.rows_before.as_ref()?, observed.sample()?);
    let kept: HashMap<_, _> = after.pages.iter().map(|page| (page.block as u64, page.rows - page.young)).collect();
    let lost = |page: &SampledPage| {
        Some(SampledPage { young: (page.rows - kept.get(&(page.block as u64))?).max(0.0), ..*page })
    };
    Some(before.pages.iter().filter_map(lost).collect())
}

/// The pages that lost a row, as a multiple of those that so many even picks would have taken one from.
pub(crate) fn spread_of_losses(observed: &Observed<'_>, picks: f64) -> Option<f64> {
    let pages = losses(observed)?;
    let expected: f64 = pages.iter().map(|page| -(-picks * ratio(page.rows, observed.rows())).exp_m1()).sum();
    (expected >= TELLING_ROWS / 2.0).then(|| pages.iter().filter(|page| page.young > 0.0).count() as f64 / expected)
}

/// Whether inserts go to the top of the primary key, if the sample can tell.
pub(crate) fn has_new_keys_on_top(observed: &Observed<'_>) -> Option<bool> {
    let key = observed.definition.indexes.iter().find(|index| index.primary)?;
    let parts = &observed.sample()?.orders.iter().find(|order| order.oid == key.oid)?.parts;
    let young = Some(parts.iter().map(|part| part.young).sum::<f64>()).filter(|young| *young >= TELLING_ROWS)?;
    let top_parts = 1 + (parts.len() as f64 * share(young, parts.iter().map(|part| part.rows).sum())) as usize;
    Some(parts.iter().rev().take(top_parts).map(|part| part.young).sum::<f64>() > 0.9 * young)
}
