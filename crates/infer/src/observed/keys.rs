//! How a key column's new values come, from the neighbours in an index's order.
//!
//! If the higher of two neighbours is nearly always the younger, or both are of about one age, values rise with time.
//! If the rows that share a value were written close together, each value belongs to a group such as an order's lines.

use vacsim_ingest::statistics::{Attribute, KeyOrder, KeyStep, Oid, RowSample};

use super::table::Observed;
use crate::math::{median, ratio};

/// Fewer pairs of different ages show no order.
const TELLING_PAIRS: f64 = 20.0;
/// A transaction that wrote more of the sample's rows than this was a load, and not the usual traffic.
const LOAD_ROWS: f64 = 200.0;
const MAX_ROWS_PER_WRITE: f64 = 50.0;
const MAX_ROWS_PER_VALUE: f64 = 1000.0;

/// What the sample shows of one column.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct KeyShape {
    /// Whether its values rise with time, if that is clear either way.
    pub(crate) rises: Option<bool>,
    pub(crate) groups: Option<Groups>,
}

/// Rows that are inserted close together and share a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Groups {
    pub(crate) rows_per_value: f64,
    /// The values that take new rows at the same time.
    pub(crate) interleave: f64,
}

/// From the index in which the column stands earliest.
pub(crate) fn shape(observed: &Observed<'_>, column: &Attribute) -> KeyShape {
    let Some(sample) = observed.sample() else { return KeyShape::default() };
    let placed = sample.orders.iter().filter_map(|order| {
        let index = observed.definition.indexes.iter().find(|index| index.oid == order.oid)?;
        let level = 1 + index.keys().iter().position(|number| *number == column.number)?;
        // Rising values would stop a non-unique index from merging its equal keys.
        (level == 1 || index.unique || index.keys().len() == level).then_some((level, order))
    });
    let pairs = |order: &KeyOrder| order.steps.iter().map(|step| step.pairs).sum::<f64>() as u64;
    let telling = placed.filter(|(_, order)| pairs(order) as f64 >= TELLING_PAIRS);
    let Some((level, order)) = telling.min_by_key(|(level, order)| (*level, u64::MAX - pairs(order))) else {
        return KeyShape::default();
    };
    let usual_age = median(order.parts.iter().map(|part| part.age).collect()).unwrap_or_default();
    let step = order.steps.iter().find(|step| step.level == level);
    KeyShape {
        rises: step.and_then(|step| rises(step, usual_age)),
        groups: groups(observed, sample, order, level, usual_age)
            .filter(|_| observed.distinct(column).is_none_or(|count| count >= TELLING_PAIRS)),
    }
}

/// The rows that share the first so many columns of an index's key, and that one transaction wrote.
pub(crate) fn rows_per_prefix(observed: &Observed<'_>, index: Oid, columns: usize) -> Option<f64> {
    let steps = &observed.sample()?.orders.iter().find(|order| order.oid == index)?.steps;
    let together: f64 = steps.iter().filter(|step| step.level > columns).map(|step| step.together).sum();
    let rows = 1.0 + steps.iter().map(|step| step.pairs).sum::<f64>();
    Some(ratio(rows, rows - together))
}

fn rises(step: &KeyStep, usual_age: f64) -> Option<bool> {
    let apart = step.pairs - step.together;
    let is_mostly_apart = apart > step.pairs / 2.0;
    match ratio(step.rising, apart) {
        _ if apart < TELLING_PAIRS => None,
        0.85.. => Some(true),
        _ if step.level == 1 && is_mostly_apart && step.xids_apart < 0.03 * usual_age => Some(true),
        ..0.65 if is_mostly_apart && step.xids_apart > 0.2 * usual_age => Some(false),
        _ => None,
    }
}

fn groups(
    observed: &Observed<'_>,
    sample: &RowSample,
    order: &KeyOrder,
    level: usize,
    usual_age: f64,
) -> Option<Groups> {
    let loads = sample.cohorts.iter().filter(|cohort| cohort.count > LOAD_ROWS * cohort.transactions);
    if observed.inserts_s() <= 0.0 || loads.map(|cohort| cohort.count).sum::<f64>() > sample.count / 2.0 {
        return None;
    }
    let (within, between): (Vec<&KeyStep>, Vec<_>) =
        order.steps.iter().partition(|step| step.level == 0 || step.level > level);
    let pairs = |steps: &[&KeyStep]| steps.iter().map(|step| step.pairs).sum::<f64>();
    let values = pairs(&between) + 1.0;
    let together: f64 = within.iter().map(|step| step.together).sum();
    // Rows of one transaction are sampled together, and the others only by chance.
    let rows_per_write = ratio(values + pairs(&within), values + pairs(&within) - together).max(1.0);
    let writes_per_value = 1.0 + ratio(pairs(&within) - together, values * sample.share.min(1.0));
    let rows_per_value = rows_per_write * writes_per_value;
    let widest = within.iter().filter(|step| step.pairs >= 0.2 * pairs(&within)).map(|step| step.xids_apart);
    let gap_xids = widest.fold(0.0, f64::max) * sample.share.min(1.0);
    let is_close = gap_xids * writes_per_value < 0.5 * usual_age;
    // Gaps between chance arrivals have a median of ln 2 times their mean.
    let gap_rows = ratio(gap_xids, observed.xid_rate) * observed.inserts_s() / std::f64::consts::LN_2;
    (is_close
        && values >= TELLING_PAIRS
        && rows_per_write <= MAX_ROWS_PER_WRITE
        && (1.5..=MAX_ROWS_PER_VALUE).contains(&rows_per_value))
    .then_some(Groups { rows_per_value, interleave: (gap_rows / rows_per_write).max(1.0) })
}
