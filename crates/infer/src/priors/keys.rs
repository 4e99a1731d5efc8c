//! Priors of how each column gets its values.
//!
//! Where new keys land decides when an index grows: at once if they come together, and only as its leaves fill up if
//! they fall among the old ones.

use vacsim_ingest::statistics::{Attribute, IndexDefinition};
use vacsim_pg::page::HEAP_USABLE_BYTES;

use super::{Bearing, Priors, cue, likeliest};
use crate::hypothesis::{KeyValues, Shape};
use crate::math::ratio;
use crate::observed::keys::{self, Groups};
use crate::observed::{Observed, window};

pub(super) fn add(priors: &mut Priors, observed: &Observed<'_>, shape: Shape) {
    for column in &observed.definition.columns {
        let (number, indexes) = (column.number, observed.definition.indexes.iter().enumerate());
        let sorts = |index: &IndexDefinition| {
            index.keys().iter().take(2).chain(&index.expression_columns).any(|it| *it == number)
        };
        let bearing: Vec<_> = indexes.filter(|(_, index)| sorts(index)).map(|(at, _)| at).collect();
        // An index may be added to any column.
        if !observed.is_indexed(column) && observed.distinct(column).is_none() {
            continue;
        }
        let mut values = values(observed, column, shape);
        if bearing.is_empty() || observed.holds_state(column) || observed.totals.counts.writes() == 0.0 {
            values = likeliest(&values).map(|it| (it, 1.0)).into_iter().collect();
        } else if let Some(count) = observed.distinct(column) {
            // Under a skew, most rows have one of far fewer values than there are.
            let common =
                observed.relation.profile.get(&column.name).and_then(|profile| profile.common).unwrap_or_default();
            let weight = if common * count > 3.0 || has_parts(observed, column) { 0.8 } else { 0.1 };
            let factors = [1.5, 2.2, 3.3, 5.0, 10.0, 30.0, 100.0].into_iter().filter(|factor| count / factor >= 2.0);
            let factors = factors.map(|factor| (factor, weight)).chain([(1.0, 1.0)]);
            let parameter = priors.number(factors, move |it, factor| _ = it.fewer_values.insert(number, factor));
            parameter.bearing = Bearing::Indexes(bearing.clone());
        }
        priors.choice(values, move |it, values| _ = it.values.insert(number, values)).bearing =
            Bearing::Indexes(bearing);
    }
    let counts = &observed.totals.counts;
    let gets_entries = counts.inserts + counts.updates > counts.hot_updates && !observed.is_history;
    for (at, _) in observed.definition.indexes.iter().enumerate().filter(|(_, it)| it.method == "btree" && gets_entries)
    {
        let shares = [(0.0, 1.5), (0.1, 1.0), (0.2, 1.0), (0.35, 1.0), (0.5, 1.0), (0.7, 1.0), (1.0, 1.0)];
        priors.number(shares, move |it, share| _ = it.uneven.insert(at, share)).bearing = Bearing::Indexes(vec![at]);
    }
    for (at, _) in observed.definition.indexes.iter().enumerate().filter(|(_, index)| index.method == "gin") {
        let factors = [(0.55, 0.3), (0.75, 0.6), (1.0, 1.0), (1.35, 0.8), (1.8, 0.6), (2.5, 0.4)];
        priors.number(factors, move |it, factor| _ = it.gin_keys.insert(at, factor)).bearing =
            Bearing::Indexes(vec![at]);
    }
}

fn has_parts(observed: &Observed<'_>, column: &Attribute) -> bool {
    observed
        .definition
        .indexes
        .iter()
        .any(|it| it.method == "gin" && it.read_columns().any(|number| number == column.number))
}

fn values(observed: &Observed<'_>, column: &Attribute, shape: Shape) -> Vec<(KeyValues, f64)> {
    let (mut sampled, distinct, rows) = (keys::shape(observed, column), observed.distinct(column), observed.rows());
    sampled.groups = sampled.groups.filter(|_| shape != Shape::Replaced);
    let is_varied = distinct.is_none_or(|count| count > rows / 2.0);
    let sharing = distinct.map(|count| rows / count).filter(|rows| *rows >= 1.5);
    let groups = |interleave: f64| {
        sharing.map(|rows_per_value| Groups { rows_per_value, interleave: interleave.min(rows_per_value) })
    };

    // A handful of values are categories, unless they are dates.
    let category = cue(distinct < Some(20.0) && !observed.is_time(column), 0.02);
    let rising = rising(observed, column, shape, sampled.rises);
    let mut values = vec![(KeyValues::Rising(sampled.groups), rising)];
    // Old rows may share values that new ones do not, as after a load.
    let are_groups_likely = rising < 1.0 || observed.sample().is_none() && sharing <= Some(100.0);
    let grouped = groups(1.0).filter(|_| sampled.groups.is_none());
    values.extend(
        grouped.map(|it| (KeyValues::Rising(Some(it)), category * rising * if are_groups_likely { 2.0 } else { 0.3 })),
    );

    let is_new = is_varied || sampled.groups.is_some();
    let fresh =
        if is_new { 1.0 } else { 0.2 * category * cue(is_born_together(observed, column, shape, sharing), 15.0) };
    values.push((
        KeyValues::Fresh(sampled.groups.or(groups(30.0).filter(|_| !is_varied))),
        fresh * cue(column.bytes == 1, 0.0),
    ));

    // A life thins every group, where a real purge takes whole ones. Groups that are born larger make up for that.
    if let (Shape::Thinned(job), Some((KeyValues::Fresh(Some(groups)), weight))) = (shape, values.last().copied()) {
        let kept = (1.0 - ratio(job.rows, observed.inserts_s() * job.every_s)).max(0.1);
        values.push((
            KeyValues::Fresh(Some(Groups { rows_per_value: groups.rows_per_value / kept, ..groups })),
            5.0 * weight,
        ));
    }

    let common = observed.relation.profile.get(&column.name).and_then(|profile| profile.common).unwrap_or_default();
    let common = ratio(common, 1.0 - observed.null_frac(column).unwrap_or_default()).min(1.0);
    let recurring = |count: f64, weight: f64| {
        let common = if count >= 2.0 && common > (1.5 / count).max(0.01) { common } else { 0.0 };
        (KeyValues::Recurring { count: count.round().max(1.0), common }, weight)
    };
    match distinct {
        // The keys of a GIN index are parts of values, which recur however many values there are.
        Some(count) => values.push(recurring(count, cue(is_new, if has_parts(observed, column) { 0.5 } else { 0.02 }))),
        None => values.extend(unknown_counts(observed, column).map(|(count, weight)| recurring(count, weight))),
    }
    values
}

fn rising(observed: &Observed<'_>, column: &Attribute, shape: Shape, sampled: Option<bool>) -> f64 {
    let profile = observed.relation.profile.get(&column.name).filter(|profile| profile.distinct.is_some());
    let (counts, is_time) = (&observed.totals.counts, observed.is_time(column));
    let is_inserted = counts.inserts > 0.0 && shape != Shape::Replaced;
    // An update gives a row a new xmin, and moves it in the heap, whatever its key is.
    let is_shuffled = counts.updates > 0.0 && !is_time;
    let is_sorted = profile.is_some_and(|it| it.distinct < Some(0.0) && it.correlation > Some(0.9));
    let is_clock = is_time && (profile.is_none() || counts.writes() > 0.0 && observed.distinct(column) > Some(100.0));
    let is_suggested =
        is_sorted || is_clock || observed.is_serial(column) || is_inserted && extends_key(observed, column);
    0.05 * cue(is_time, 4.0)
        * cue(is_suggested, 200.0)
        * cue(column.rises, 1000.0)
        * cue(column.type_name == "uuid", 0.05)
        * cue(sampled == Some(true) && (is_inserted || is_time), 400.0)
        * cue(sampled == Some(false) && is_inserted && !is_shuffled, 0.01)
}

/// If a composite key's values nearly all exist, new rows must bring new values: to the column that has most.
fn extends_key(observed: &Observed<'_>, column: &Attribute) -> bool {
    let key = observed.definition.indexes.iter().find(|index| index.primary && index.keys().len() > 1);
    let count = |number: &i32| Some((*number, observed.distinct(observed.attribute(*number)?)?));
    let Some(counts) = key.and_then(|key| key.keys().iter().map(count).collect::<Option<Vec<_>>>()) else {
        return false;
    };
    let is_dense = counts.iter().map(|(_, count)| count).product::<f64>() < 3.0 * observed.rows();
    column.type_name.starts_with("int") && is_dense && likeliest(&counts) == Some(column.number)
}

/// Whether the rows of one value are likely to come together: they refer to a table that gains values as fast as they
/// use them, or their value leads a unique key in a table whose rows come and go, as that of a session would.
fn is_born_together(observed: &Observed<'_>, column: &Attribute, shape: Shape, sharing: Option<f64>) -> bool {
    let keys = observed.definition.foreign_keys.iter().filter(|key| key.columns.contains(&column.number));
    let parents = keys.filter_map(|key| observed.database.relations.get(&key.parent));
    let mut rates = parents.map(|parent| window::totals(&parent.readings)).map(|it| it.per_s(it.counts.inserts));
    let keeps_step =
        rates.any(|rate| (0.25..4.0).contains(&ratio(rate * sharing.unwrap_or(1.0), observed.inserts_s())));
    let leads = |index: &IndexDefinition| index.unique && index.keys().len() > 1 && index.keys()[0] == column.number;
    let is_identifier = observed.widths(column).is_some_and(|it| it.width >= 16.0) && sharing <= Some(100.0);
    keeps_step || is_identifier && observed.definition.indexes.iter().any(leads) && matches!(shape, Shape::Steady(_))
}

/// The counts of values that a column without statistics may have.
fn unknown_counts(observed: &Observed<'_>, column: &Attribute) -> [(f64, f64); 4] {
    let indexes = || observed.definition.indexes.iter().filter(|index| index.keys().contains(&column.number));
    // No entry is smaller than 20 bytes with its line pointer, so an index with less for each has merged equal keys.
    let is_merged = |index: &IndexDefinition| {
        index.method == "btree"
            && index.tuples > 1000.0
            && index.pages as f64 * f64::from(HEAP_USABLE_BYTES) < 18.0 * index.tuples
    };
    // What stands before another column in a key that is not unique is likely a category.
    let is_category = indexes().any(|index| !index.unique && index.keys().last() != Some(&column.number));
    let is_small = (1..=2).contains(&column.bytes);
    [
        (1.0, 0.1 * cue(is_category && is_small, 20.0)),
        (2.0, 100.0 * f64::from(column.bytes == 1)),
        (5.0, 0.1 * cue(column.is_enum, 100.0)),
        (100.0, 0.1 * cue(is_category, 15.0) * cue(indexes().any(is_merged), 30.0)),
    ]
}
