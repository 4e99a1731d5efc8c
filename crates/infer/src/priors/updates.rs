//! Priors of what updates do: which are stages of a life, which change a key, and how many neighbours they take.

use vacsim_ingest::statistics::Attribute;

use super::{Priors, cue, likeliest};
use crate::hypothesis::{Role, Shape};
use crate::math::{ratio, share};
use crate::observed::Observed;
use crate::observed::forms::Form;
use crate::observed::sample::{self, TELLING_ROWS};
use crate::observed::waiting::ALWAYS_NULL;

pub(super) fn add(priors: &mut Priors, observed: &Observed<'_>, shape: Shape) {
    let (count, counts) = (observed.forms.len(), &observed.totals.counts);
    priors.choice([(count, 1.0)], |it, count| it.roles.resize(count, Role::default()));
    for (at, form) in observed.forms.iter().enumerate() {
        let Some((stage, weight)) = stage(observed, form, shape) else { continue };
        let set = move |it: &mut crate::hypothesis::Hypothesis, role| (it.roles[at].stages, it.roles[at].share) = role;
        priors.choice([((0, 0.0), 1.0), (stage, weight)], set).marked();
        if form.waiting.rows(0).is_none() {
            let waits = [
                (0.01, 1.0),
                (0.3, 3.0),
                (2.0, 1.0),
                (10.0, 0.5),
                (60.0, 0.2),
                (1e12, last_moment(observed, form, shape)),
            ];
            priors.choice(waits, move |it, wait_s| it.roles[at].wait_s = wait_s).marked();
        }
    }
    priors.number(together(observed), |it, rows| it.together = rows).varying();
    if observed.forms.iter().any(|form| form.schedule.is_some()) {
        priors.choice([(false, 1.0), (true, 0.7)], |it, is_so| it.batches_are_local = is_so).marked();
    }
    if observed
        .forms
        .iter()
        .any(|form| form.columns(observed).any(|it| sample::width_gap(observed, form, it).is_some()))
    {
        priors.choice([(true, 0.8), (false, 1.0)], |it, is_so| it.values_grow = is_so);
    }
    if counts.updates > 0.0 {
        let keys = changed_keys(observed);
        priors.number(keyed(observed, likeliest(&keys).flatten()), |it, share| it.keyed = share);
        let is_open = observed.forms.iter().any(|form| form.saves_row || form.set.is_empty());
        let kept = if is_open { keys } else { likeliest(&keys).map(|key| (key, 1.0)).into_iter().collect() };
        priors.choice(kept, |it, key| it.key = key);
    }
}

/// How many stages a form would stand for, the share of the rows that would meet them, and the weight of that.
fn stage(observed: &Observed<'_>, form: &Form, shape: Shape) -> Option<((usize, f64), f64)> {
    let (inserts, per_row) = (observed.totals.counts.inserts, form.per_new_row(observed));
    if observed.is_history || inserts < TELLING_ROWS || form.is_upsert() {
        return None;
    }
    let noise = (0.02 + 2.5 * (ratio(form.at_once, form.rows) + 1.0 / inserts).sqrt()).min(0.25);
    let sets = |test: &dyn Fn(&Attribute) -> bool| form.columns(observed).any(test);
    let has_few_values = |column: &Attribute| observed.distinct(column).is_some_and(|n| (2.0..=12.0).contains(&n));
    let sets_state = sets(&|column| observed.holds_state(column));
    if per_row <= 1.0 + noise {
        let may_set_state =
            matches!(shape, Shape::Steady(_)) || sets(&has_few_values) || !form.waiting.fills.is_empty();
        // A batch that takes no more rows than have come since the one before is likely of those.
        let weight = 0.1
            * cue(form.schedule.is_some() || sets_state && per_row >= 0.02, 100.0)
            * cue(may_set_state && per_row >= 0.6, 50.0);
        Some(((1, if per_row >= 1.0 - noise { 1.0 } else { per_row.max(1e-6) }), weight))
    } else {
        // One statement may stand for several stages, as `SET state = $1` does.
        let is_whole = (per_row / per_row.round() - 1.0).abs() <= noise && per_row.round() <= 5.0;
        let sets_state = sets_state || sets(&|column| observed.is_key(column) && has_few_values(column));
        is_whole.then(|| ((per_row.round() as usize, 1.0), 0.2 * cue(sets_state, 100.0)))
    }
}

/// The weight of a stage that comes just before the delete, as when a queue locks each job and deletes it at once.
/// What that update sets is then never seen set.
fn last_moment(observed: &Observed<'_>, form: &Form, shape: Shape) -> f64 {
    let Shape::Steady(retention) = shape else { return 0.0 };
    let nulls = || form.columns(observed).filter(|it| it.nullable).filter_map(|column| observed.null_frac(column));
    let is_never_seen = nulls().any(|nulls| nulls >= ALWAYS_NULL) || observed.forms.len() == 1 && nulls().count() == 0;
    0.3 * cue(is_never_seen && retention.every_s.is_none(), 30.0)
}

/// The rows of one statement fill their page with new versions if they are neighbours, and not if they lie apart.
/// So do those of several statements in one transaction, which only the sample shows.
fn together(observed: &Observed<'_>) -> Vec<(f64, f64)> {
    let streams = || observed.forms.iter().filter(|form| form.schedule.is_none());
    let Some(stated) = streams().map(|form| form.at_once.round()).reduce(f64::max) else { return vec![(1.0, 1.0)] };
    let sampled = sample::rows_per_transaction(observed).round() * f64::from(streams().count() == observed.forms.len());
    let shown = if stated >= 2.0 { stated.min(128.0) } else { sampled.max(1.0) };
    let steps = [2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 16.0, 23.0, 32.0, 45.0, 64.0].into_iter();
    let steps = steps.filter(|rows| *rows < shown.max(if stated >= 2.0 || observed.is_history { 0.0 } else { 12.0 }));
    let steps = steps.map(|rows| (rows, if rows < shown { 0.7 } else { 0.03 }));
    steps.chain([(1.0, 2.0), (shown, if shown <= 16.0 && stated >= 2.0 { 3.0 } else { 0.7 })]).collect()
}

/// The indexed columns that updates may change. A primary key is taken not to.
fn changed_keys(observed: &Observed<'_>) -> Vec<(Option<String>, f64)> {
    let refers =
        |column: &Attribute| observed.definition.foreign_keys.iter().any(|it| it.columns.contains(&column.number));
    let weight = |column: &Attribute| {
        cue(observed.holds_state(column), 20.0)
            * cue(observed.is_time(column), 4.0)
            * cue(refers(column) || column.rises, 0.3)
            * cue(observed.null_frac(column) >= Some(1.0), 0.1)
            * cue(observed.forms.iter().any(|form| form.set.contains(&column.name)), 3.0)
    };
    let keys = observed.definition.columns.iter().filter(|it| observed.is_key(it) && !observed.is_primary(it));
    keys.map(|column| (Some(column.name.clone()), weight(column))).collect()
}

/// The share of the updates that were not HOT because they changed a key.
fn keyed(observed: &Observed<'_>, key: Option<String>) -> Vec<(f64, f64)> {
    let counts = &observed.totals.counts;
    let not_hot = (counts.updates - counts.hot_updates).max(1.0);
    let forms = || observed.forms.iter().map(|form| form.changing(observed, key.as_ref()));
    let stated = forms().filter(|form| form.changes_key).map(|form| form.rows).sum::<f64>();
    // Statements and counters are read at slightly different times.
    let slack = 0.05 * counts.updates;
    let least = counts.newpage_updates.map_or(0.0, |moved| not_hot - moved);
    let is_stated = observed.forms.iter().any(|form| form.statement.is_some())
        && (least - slack..=not_hot + slack).contains(&stated);
    // An update that stays on its page and is not HOT has changed a key. Those that moved are likely alike.
    let in_place = counts.newpage_updates.map(|moved| counts.updates - moved).filter(|count| *count > 0.0);
    let counted =
        in_place.map(|in_place| share(counts.updates * share(in_place - counts.hot_updates, in_place), not_hot));
    // A trigger or a generated column may change a key that no statement names. Only a batch is otherwise never HOT.
    let is_never_hot = counts.hot_updates < 0.02 * counts.updates && forms().all(|form| form.schedule.is_none());
    let other = if counted.is_some() { 0.03 } else { 0.4 };
    let unnamed = |share: f64| cue(is_stated && share * not_hot > stated + slack, 0.3);
    let steps = [0.0, 0.25, 0.5, 0.7, 0.85].map(|share| (share, other * unnamed(share)));
    let all = (1.0, if counted.is_some() { other } else { cue(is_never_hot, 50.0) * unnamed(1.0) });
    steps
        .into_iter()
        .chain([all])
        .chain(counted.map(|it| (it, 3.0)))
        .chain(is_stated.then_some((stated / not_hot, 10.0)))
        .collect()
}
