//! The rows that wait for an update, if each row meets it once: a job is taken, an order is delivered.
//!
//! They show in a column's NULLs, or in the size of a partial index.

use vacsim_ingest::statistics::Attribute;

use super::forms::Form;
use super::sample::{TELLING_ROWS, young_and_old, young_rows};
use super::table::Observed;

/// A column with more NULLs than this is never seen with a value.
pub(crate) const ALWAYS_NULL: f64 = 0.98;
/// Of the rows that wait for one of several stages, this share wait for the one before it too.
const EARLIER_STAGE: f64 = 0.9;

#[derive(Clone, Debug, Default)]
pub(crate) struct Waiting {
    /// The columns that the update is the first to fill.
    pub(crate) fills: Vec<String>,
    /// By the NULLs in those.
    pub(crate) unfilled_rows: Option<f64>,
    /// By the largest partial index that holds few rows, and whose condition the update changes.
    indexed_rows: Option<f64>,
}

impl Waiting {
    pub(super) fn of(observed: &Observed<'_>, form: &Form) -> Self {
        let fills: Vec<_> = form.columns(observed).filter(|column| is_filled_later(observed, form, column)).collect();
        let tests = |numbers: &[i32]| form.columns(observed).any(|column| numbers.contains(&column.number));
        let indexes = observed.definition.indexes.iter().filter(|index| tests(&index.predicate_columns));
        let shares = indexes.map(|index| observed.indexed_share(index)).filter(|share| *share > 0.0 && *share < 0.5);
        Self {
            unfilled_rows: unfilled_rows(observed, &fills, form.per_new_row(observed).clamp(f64::EPSILON, 1.0)),
            fills: fills.into_iter().map(|column| column.name.clone()).collect(),
            indexed_rows: shares.reduce(f64::max).map(|share| share * observed.rows()),
        }
    }

    /// Those that have not reached it, if so many stages come after it.
    pub(crate) fn rows(&self, later_stages: usize) -> Option<f64> {
        self.unfilled_rows.or(self.indexed_rows.map(|rows| rows * EARLIER_STAGE.powi(later_stages as i32)))
    }
}

/// Whether a column is NULL in new rows, and in some rows is not.
fn is_filled_later(observed: &Observed<'_>, form: &Form, column: &Attribute) -> bool {
    let mut shown = [1.0 / 12.0, 1.0].into_iter().filter_map(|part| young_and_old(observed, column, part));
    let is_lately_filled =
        young_and_old(observed, column, 1.0).is_some_and(|[filled, _]| filled.young > 1.0 - ALWAYS_NULL);
    observed.null_frac(column).is_some_and(|nulls| nulls > 0.0 && (nulls < ALWAYS_NULL || is_lately_filled))
        && (!form.saves_row || shown.any(|[filled, _]| filled.young < filled.old - 0.5 / filled.rows.sqrt()))
}

/// `share` of all rows meet the update.
fn unfilled_rows(observed: &Observed<'_>, columns: &[&Attribute], share: f64) -> Option<f64> {
    // If the rows of the window have met it more often than older ones, those that are still unfilled never will.
    let young = columns.iter().filter_map(|column| young_and_old(observed, column, 1.0)).map(|[filled, _]| filled);
    let young = young.filter(|filled| filled.rows >= TELLING_ROWS && filled.old < filled.young);
    let met = young.map(|filled| filled.young / share).reduce(f64::max);
    let unmet = met.filter(|met| *met > 0.5).map(|met| (1.0 - met).max(0.0) * young_rows(observed));
    let nulls = columns.iter().filter_map(|column| observed.null_frac(column)).reduce(f64::min)?;
    // Some of the NULLs may be of rows that never meet it, but the rates are too noisy to say that all are.
    let rows = ((nulls - (1.0 - share)) / share).max(nulls / 2.0) * observed.rows();
    Some(rows.min(unmet.unwrap_or(rows)))
}
