//! Which updates every row meets once, and when in its life.
//!
//! An update that runs about as often as rows are inserted, and that sets a state, is a stage: a job is taken, an order
//! is delivered. The rows that still wait for it show in a column's NULLs or in the size of a partial index.

use vacsim_ingest::statistics::Attribute;

use super::turnover::Turnover;
use super::updates::Form;
use crate::math::ratio;
use crate::observed::Observed;
use crate::observed::ages::{young_and_old, young_rows};

/// With fewer inserts, any ratio of updates to them may be chance.
const TELLING_INSERTS: f64 = 20.0;
/// One statement may stand for this many stages, as `SET state = $1` does.
const MAX_REPEATS: f64 = 5.0;
/// A column with no more values than this may be a state.
const MAX_STATES: f64 = 12.0;
/// The time from one stage to the next, where nothing shows it.
const USUAL_WAIT_S: f64 = 0.3;

/// An update that each row, or a share of them, meets once.
#[derive(Clone, Debug)]
pub(crate) struct Transition {
    pub(crate) form: Form,
    pub(crate) share: f64,
    /// The rows that are inserted while one waits for it.
    pub(crate) lag_rows: f64,
    /// The columns that it is the first to fill.
    pub(crate) fills: Vec<String>,
}

/// Parts the forms into stages, from young to old, and those that pick their rows.
pub(crate) fn split(observed: &Observed<'_>, turnover: &Turnover, forms: Vec<Form>) -> (Vec<Transition>, Vec<Form>) {
    let is_steady = matches!(turnover, Turnover::Steady(_));
    let may_have_stages = (is_steady
        || matches!(turnover, Turnover::Independent | Turnover::Thinned { .. })
            && observed.totals.counts.deletes < observed.totals.counts.inserts)
        && observed.totals.counts.inserts >= TELLING_INSERTS;
    let (mut stages, mut picked) = (Vec::new(), Vec::new());
    for form in forms {
        match repeats(observed, &form, is_steady).filter(|_| may_have_stages) {
            Some((count, share)) => {
                let fills = form.columns(observed).filter(|column| is_filled_later(observed, &form, column));
                let fills: Vec<_> = fills.map(|column| column.name.clone()).collect();
                stages.extend(vec![Transition { form, share, lag_rows: 0.0, fills }; count]);
            }
            None => picked.push(form),
        }
    }
    // A queue's reader comes first, and the stage that more rows have passed before the one that fewer have.
    let waiting = |stage: &Transition| unfilled_rows(observed, stage).unwrap_or(f64::MAX);
    stages.sort_by(|a, b| b.form.skips_locked().cmp(&a.form.skips_locked()).then(waiting(a).total_cmp(&waiting(b))));
    let (count, mut lag_rows) = (stages.len(), 0.0f64);
    for (at, stage) in stages.iter_mut().enumerate() {
        let shown = unfilled_rows(observed, stage).or_else(|| indexed_rows(observed, stage, count - 1 - at));
        let last_moment = end_of_life(observed, turnover, stage, count);
        let own = shown.or(last_moment).unwrap_or(lag_rows + USUAL_WAIT_S * observed.inserts_s());
        lag_rows = lag_rows.max(own);
        stage.lag_rows =
            if let Turnover::Steady(retention) = turnover { lag_rows.min(retention.rows) } else { lag_rows };
    }
    (stages, picked)
}

/// How many stages a form stands for, and the share of the rows that meet them; `None` if it is no stage.
fn repeats(observed: &Observed<'_>, form: &Form, is_steady: bool) -> Option<(usize, f64)> {
    let inserts = observed.totals.counts.inserts;
    let per_row = match form.schedule {
        Some(schedule) => ratio(schedule.rows, observed.inserts_s() * schedule.every_s),
        None => ratio(form.rows, inserts),
    };
    // A batch that takes no more rows than have come since the one before is taken to be of those.
    if form.schedule.is_some() && per_row <= 1.0 {
        return Some((1, per_row.max(1e-6)));
    }
    let noise = (0.02 + 2.5 * (ratio(form.at_once, form.rows) + 1.0 / inserts).sqrt()).min(0.25);
    let sets = |test: &dyn Fn(&Attribute) -> bool| form.columns(observed).any(test);
    let sets_state = sets(&|column| observed.is_tested(column) || column.is_enum);
    let has_few_values =
        |column: &Attribute| observed.distinct(column).is_some_and(|n| (2.0..=MAX_STATES).contains(&n));
    let may_set_state = is_steady || sets(&has_few_values) || sets(&|column| is_filled_later(observed, form, column));
    if form.is_upsert() {
        None
    } else if per_row <= 1.0 + noise {
        let is_stage = (sets_state && per_row >= 0.02) || (may_set_state && per_row >= 0.6);
        is_stage.then_some((1, if per_row >= 1.0 - noise { 1.0 } else { per_row }))
    } else {
        let is_whole = (per_row / per_row.round() - 1.0).abs() <= noise && per_row.round() <= MAX_REPEATS;
        let sets_indexed_state = sets(&|column| observed.is_key(column) && has_few_values(column));
        ((sets_state || sets_indexed_state) && is_whole).then_some((per_row.round() as usize, 1.0))
    }
}

/// Whether a column is NULL in new rows, and in some rows is not.
fn is_filled_later(observed: &Observed<'_>, form: &Form, column: &Attribute) -> bool {
    if !observed.null_frac(column).is_some_and(|nulls| nulls > 0.0 && nulls < 0.98) {
        return false;
    }
    let shown: Vec<_> =
        [1.0, 12.0].into_iter().filter_map(|cohorts| young_and_old(observed, column, cohorts)).collect();
    let is_emptier_when_young = shown.iter().any(|[filled, _]| filled.young < filled.old - 0.5 / filled.rows.sqrt());
    is_emptier_when_young || !form.saves_row
}

/// The rows that wait for a stage, by the NULLs in a column that it fills.
fn unfilled_rows(observed: &Observed<'_>, stage: &Transition) -> Option<f64> {
    let columns = || stage.fills.iter().filter_map(|name| observed.attribute_named(name));
    // If the rows of the window have met it more often than older ones, those that are still unfilled never will.
    let young = columns().filter_map(|column| young_and_old(observed, column, 12.0)).map(|[filled, _]| filled);
    let met = young
        .filter(|filled| filled.rows >= TELLING_INSERTS && filled.old < filled.young)
        .map(|filled| filled.young / stage.share)
        .reduce(f64::max);
    let unmet = met.filter(|met| *met > 0.5).map(|met| (1.0 - met).max(0.0) * young_rows(observed));
    let nulls = columns().filter_map(|column| observed.null_frac(column)).reduce(f64::min)?;
    // Some of the NULLs may be of rows that never meet it, but the rates are too noisy to say that all are.
    let rows = ((nulls - (1.0 - stage.share)) / stage.share).max(nulls / 2.0) * observed.rows();
    Some(rows.min(unmet.unwrap_or(rows)))
}

/// The same by the largest partial index that holds few rows. Most of those wait for the first stage.
fn indexed_rows(observed: &Observed<'_>, stage: &Transition, later_stages: usize) -> Option<f64> {
    let tests = |numbers: &[i32]| stage.form.columns(observed).any(|column| numbers.contains(&column.number));
    let indexes = observed.definition.indexes.iter().filter(|index| tests(&index.predicate_columns));
    let most = indexes
        .map(|index| observed.indexed_share(index))
        .filter(|share| (1e-9..0.5).contains(share))
        .reduce(f64::max)?;
    Some(most * observed.rows() * 0.9f64.powi(later_stages as i32))
}

/// A queue that deletes each job by itself locks it just before. What that update sets is then never seen set.
fn end_of_life(observed: &Observed<'_>, turnover: &Turnover, stage: &Transition, stages: usize) -> Option<f64> {
    let Turnover::Steady(retention) = turnover else { return None };
    let nulls = || {
        stage.form.columns(observed).filter(|column| column.nullable).filter_map(|column| observed.null_frac(column))
    };
    let is_never_seen =
        nulls().any(|nulls| nulls >= 0.98) && nulls().all(|nulls| !(0.0..0.98).contains(&nulls) || stages == 1);
    (retention.every_s.is_none() && (is_never_seen || stages == 1 && nulls().count() == 0)).then_some(retention.rows)
}
