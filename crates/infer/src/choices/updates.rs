//! Which columns a table's updates change.
//!
//! Three things matter to vacuum: whether an update changes an indexed column, and which; whether it replaces a value
//! in TOAST; and how many rows it takes at once. Statements name the columns but overstate them, since a column may
//! be set to the value that it has. So the counters decide how many updates change a key, and the statements which.

use vacsim_ingest::statistics::{Attribute, Counters, StatementCount, Verb};

use crate::math::{ratio, share};
use crate::observed::Observed;
use crate::observed::jobs::{self, Schedule};

/// Forms of statement that are kept; the rest are counted with them.
const KEPT_FORMS: usize = 6;
/// A smaller share of the updates is not worth a workload.
const NOTABLE: f64 = 0.005;
/// Statements and counters are read at slightly different times, so they may differ by this share of the updates.
const DISAGREEMENT: f64 = 0.15;
/// Full pages alone leave more of the updates HOT than this.
const MIN_HOT_SHARE: f64 = 0.02;
/// Words in the name of a column that updates often change.
const CHANGING_WORDS: [&str; 8] = ["updated", "modified", "changed", "last", "seen", "stat", "expir", "version"];

/// One form of update.
#[derive(Clone, Debug, Default)]
pub(crate) struct Form {
    /// Empty if it changes no key and no other column is known.
    pub(crate) set: Vec<String>,
    pub(crate) changes_key: bool,
    /// The rows that it updated in the window.
    pub(crate) rows: f64,
    /// The rows of one call.
    pub(crate) at_once: f64,
    /// It only adds to the keys that it sets, so their entries stay near where they were.
    pub(crate) shifts: bool,
    /// It writes back nearly every column, as an ORM does.
    pub(crate) saves_row: bool,
    /// When it runs, if it is a batch.
    pub(crate) schedule: Option<Schedule>,
    /// The statement behind it, if one is known.
    pub(crate) statement: Option<StatementCount>,
}

impl Form {
    pub(crate) fn columns<'a>(&self, observed: &Observed<'a>) -> impl Iterator<Item = &'a Attribute> {
        self.set.iter().filter_map(|name| observed.attribute_named(name))
    }

    fn part(&self, share: f64) -> Self {
        let schedule = self.schedule.map(|schedule| Schedule { rows: schedule.rows * share, ..schedule });
        Self { rows: self.rows * share, schedule, ..self.clone() }
    }

    pub(crate) fn is_upsert(&self) -> bool {
        self.statement.as_ref().is_some_and(|statement| statement.verb == Verb::Upsert)
    }

    pub(crate) fn skips_locked(&self) -> bool {
        self.statement.as_ref().is_some_and(|statement| statement.skip_locked)
    }
}

/// Of the updates in some counts, those that changed an indexed column, if any can have.
pub(crate) fn key_updates(counts: &Counters, spill: f64) -> f64 {
    match counts.newpage_updates.map(|moved| counts.updates - moved).filter(|count| *count > 0.0) {
        // An update that stays on its page and is not HOT has changed a key. Those that moved are taken to be alike.
        Some(in_place) => counts.updates * share(in_place - counts.hot_updates, in_place),
        None => (counts.updates - counts.hot_updates / (1.0 - spill)).max(0.0),
    }
}

/// Whether the counters leave open how many of the updates that were not HOT only met a full page.
pub(crate) fn is_spill_open(observed: &Observed<'_>) -> bool {
    let counts = &observed.totals.counts;
    let changes_with_spill = || key_rows(&forms(observed, 0.0)) - key_rows(&forms(observed, 0.5)) > 0.0;
    counts.newpage_updates.is_none() && (observed.is_shapeless() || changes_with_spill())
}

/// The updates of the window that upserts made.
pub(crate) fn upserted_rows(observed: &Observed<'_>) -> f64 {
    stated(observed).iter().filter(|form| form.is_upsert()).map(|form| form.rows).sum()
}

/// The updates of the window that batches made.
pub(crate) fn batched_rows(observed: &Observed<'_>) -> f64 {
    stated(observed).iter().filter(|form| form.schedule.is_some()).map(|form| form.rows).sum()
}

/// The forms of a table's updates, whose rows come to those of the window.
pub(crate) fn forms(observed: &Observed<'_>, spill: f64) -> Vec<Form> {
    let counts = &observed.totals.counts;
    let mut forms = stated(observed);
    if forms.is_empty() {
        forms.push(Form { rows: counts.updates, at_once: 1.0, ..Form::default() });
    }
    let (stated_keys, not_hot) = (key_rows(&forms), (counts.updates - counts.hot_updates).max(0.0));
    let is_never_hot = counts.hot_updates < MIN_HOT_SHARE * counts.updates;
    let least = match counts.newpage_updates {
        Some(moved) => not_hot - moved,
        // A trigger or a generated column may change a key that no statement names.
        None if is_never_hot => not_hot,
        None => 0.0,
    };
    let slack = DISAGREEMENT / 3.0 * counts.updates;
    let is_stated = forms[0].statement.is_some() && (least - slack..=not_hot + slack).contains(&stated_keys);
    let keys = if is_stated { stated_keys } else { key_updates(counts, spill) };
    let forms = if keys < stated_keys {
        split(forms, |form| form.changes_key, 1.0 - keys / stated_keys, |form| drop_keys(observed, form))
    } else if let Some(key) = likely_key(observed) {
        let more = share(keys - stated_keys, counts.updates - stated_keys);
        split(
            forms,
            |form| !form.changes_key,
            more,
            |form| {
                form.set.push(key.name.clone());
                (form.changes_key, form.shifts) = (true, false);
            },
        )
    } else {
        forms
    };
    scaled(forms, counts.updates)
}

fn key_rows(forms: &[Form]) -> f64 {
    forms.iter().filter(|form| form.changes_key).map(|form| form.rows).sum()
}

/// Changes a share of the rows of some forms.
fn split(forms: Vec<Form>, is_meant: impl Fn(&Form) -> bool, share: f64, change: impl Fn(&mut Form)) -> Vec<Form> {
    let parts = |form: Form| {
        let share = if is_meant(&form) { share } else { 0.0 };
        let mut changed = form.part(share);
        change(&mut changed);
        [form.part(1.0 - share), changed]
    };
    forms.into_iter().flat_map(parts).collect()
}

fn drop_keys(observed: &Observed<'_>, form: &mut Form) {
    form.set.retain(|name| observed.attribute_named(name).is_some_and(|column| !observed.is_key(column)));
    (form.changes_key, form.shifts) = (false, false);
}

/// Keeps the notable forms, and makes their rows come to a total.
fn scaled(mut forms: Vec<Form>, total: f64) -> Vec<Form> {
    let sum = |forms: &[Form]| forms.iter().map(|form| form.rows).sum::<f64>();
    let least = NOTABLE * sum(&forms);
    forms.retain(|form| form.rows > least);
    let factor = ratio(total, sum(&forms));
    forms.iter_mut().for_each(|form| form.rows *= factor);
    forms
}

/// From `pg_stat_statements`.
fn stated(observed: &Observed<'_>) -> Vec<Form> {
    let mut forms: Vec<Form> = Vec::new();
    for (statement, rows) in updated_rows(observed) {
        let form = Form { rows, ..form_of(observed, statement) };
        let is_same = |known: &&mut Form| {
            (&known.set, known.is_upsert(), known.skips_locked()) == (&form.set, form.is_upsert(), form.skips_locked())
                && known.schedule.or(form.schedule).is_none()
        };
        match forms.iter_mut().find(is_same) {
            Some(known) => known.rows += rows,
            None => forms.push(form),
        }
    }
    forms.sort_by(|a, b| b.rows.total_cmp(&a.rows));
    forms.truncate(KEPT_FORMS);
    let mut forms = scaled(forms, observed.totals.counts.updates);
    // A batch inside WITH reports the rows of the query around it, and the counters then show far more.
    for form in &mut forms {
        let Some(schedule) = &mut form.schedule else { continue };
        let counted = form.rows / (observed.totals.seconds / schedule.every_s).round().max(1.0);
        if counted > 2.0 * schedule.rows {
            schedule.rows = counted;
        }
    }
    forms
}

/// The rows that each statement updated. What it reports may be something else: an upsert also counts its inserts,
/// and an update inside WITH counts the rows of the query around it.
fn updated_rows(observed: &Observed<'_>) -> Vec<(StatementCount, f64)> {
    let (totals, statements) = (&observed.totals, &observed.statements);
    let in_window = |statement: &StatementCount| statements.per_s(statement.rows) * totals.seconds;
    let mut all: Vec<_> = statements.updates().into_iter().map(|it| (it.clone(), in_window(it))).collect();
    let plain =
        |all: &[(StatementCount, f64)]| all.iter().filter(|it| it.0.verb == Verb::Update).map(|it| it.1).sum::<f64>();
    let updates = totals.counts.updates;
    let missing = Some(updates - plain(&all)).filter(|missing| *missing > DISAGREEMENT * updates).unwrap_or_default();
    let has_upserts = all.iter().any(|(statement, _)| statement.verb == Verb::Upsert);
    let hides_rows = |statement: &StatementCount| match has_upserts {
        true => statement.verb == Verb::Upsert,
        false => statement.rows == statement.calls,
    };
    let reported: f64 = all.iter().filter(|it| hides_rows(&it.0)).map(|it| it.1).sum();
    for (statement, rows) in all.iter_mut().filter(|it| hides_rows(&it.0)) {
        let own = if statement.verb == Verb::Upsert { 0.0 } else { *rows };
        *rows = own + missing * ratio(*rows, reported);
    }
    all
}

fn form_of(observed: &Observed<'_>, statement: StatementCount) -> Form {
    let columns = &observed.definition.columns;
    let mut set: Vec<_> = columns.iter().filter(|column| statement.columns.contains(&column.name)).collect();
    let others = columns.iter().filter(|column| !observed.is_primary(column)).count();
    let saves_row = set.len() >= 4 && set.len() * 10 >= others * 7;
    if saves_row {
        let likeliest = set.iter().filter(|column| observed.is_key(column)).map(|column| rank(observed, column)).min();
        let changes =
            |column: &Attribute| seems_to_change(observed, column) || Some(rank(observed, column)) == likeliest;
        set.retain(|column| !observed.is_key(column) || (changes(column) && !observed.is_primary(column)));
    }
    let mut keys = set.iter().filter(|column| observed.is_key(column)).peekable();
    Form {
        changes_key: keys.peek().is_some(),
        shifts: keys.peek().is_some() && keys.all(|column| statement.shifted.contains(&column.name)),
        set: set.iter().map(|column| column.name.clone()).collect(),
        rows: 0.0,
        at_once: ratio(statement.rows, statement.calls).max(1.0),
        saves_row,
        schedule: jobs::schedule(observed, &statement).filter(|_| statement.verb == Verb::Update),
        statement: Some(statement),
    }
}

fn seems_to_change(observed: &Observed<'_>, column: &Attribute) -> bool {
    let name = column.name.to_lowercase();
    observed.is_tested(column) || column.is_enum || CHANGING_WORDS.iter().any(|word| name.contains(word))
}

/// The lower, the likelier it is that updates change the column.
fn rank(observed: &Observed<'_>, column: &Attribute) -> (bool, bool, bool, bool, i32) {
    let name = column.name.to_lowercase();
    let is_fixed = name.ends_with("id") || name.contains("created");
    let is_always_null = observed.null_frac(column) >= Some(1.0);
    (!observed.is_tested(column), is_always_null, !seems_to_change(observed, column), is_fixed, column.number)
}

/// The indexed column that updates most often change: one that a partial index tests, a time, or a state. A primary
/// key is taken not to change.
fn likely_key<'a>(observed: &Observed<'a>) -> Option<&'a Attribute> {
    let keys =
        observed.definition.columns.iter().filter(|column| observed.is_key(column) && !observed.is_primary(column));
    keys.min_by_key(|column| rank(observed, column))
}
