//! The forms of a table's updates, from `pg_stat_statements`.
//!
//! Three things matter to vacuum: whether an update changes an indexed column, and which; whether it replaces a value
//! in TOAST; and how many rows it takes at once. Statements name the columns but overstate them, since a column may
//! be set to the value that it has.

use vacsim_ingest::statistics::{Attribute, StatementCount, Verb};

use super::jobs::{self, Schedule};
use super::table::Observed;
use super::waiting::Waiting;
use crate::math::ratio;

/// Forms of statement that are kept; the rest are counted with them.
const KEPT_FORMS: usize = 6;
/// A smaller share of the updates is not worth a workload.
const NOTABLE: f64 = 0.005;
/// Statements and counters are read at slightly different times, so they may differ by this share of the updates.
const DISAGREEMENT: f64 = 0.15;
/// An update that sets so many columns, and this share of all but the primary key, writes the whole row back.
const SAVED_COLUMNS: (usize, f64) = (4, 0.7);

/// One form of update.
#[derive(Clone, Debug, Default)]
pub(crate) struct Form {
    /// Empty if no column is known.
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
    /// The rows that it has not met yet.
    pub(crate) waiting: Waiting,
    /// The statement behind it, if one is known.
    pub(crate) statement: Option<StatementCount>,
}

impl Form {
    pub(crate) fn columns<'a>(&self, observed: &Observed<'a>) -> impl Iterator<Item = &'a Attribute> {
        self.set.iter().filter_map(|name| observed.attribute_named(name))
    }

    pub(crate) fn is_upsert(&self) -> bool {
        self.statement.as_ref().is_some_and(|statement| statement.verb == Verb::Upsert)
    }

    pub(crate) fn skips_locked(&self) -> bool {
        self.statement.as_ref().is_some_and(|statement| statement.skip_locked)
    }

    /// The rows that it updates for each that is inserted.
    pub(crate) fn per_new_row(&self, observed: &Observed<'_>) -> f64 {
        match self.schedule {
            Some(schedule) => ratio(schedule.rows, observed.inserts_s() * schedule.every_s),
            None => ratio(self.rows, observed.totals.counts.inserts),
        }
    }

    pub(crate) fn part(self, share: f64) -> Self {
        let schedule = self.schedule.map(|schedule| Schedule { rows: schedule.rows * share, ..schedule });
        Self { rows: self.rows * share, at_once: (self.at_once * share).max(1.0), schedule, ..self }
    }

    /// Of the indexed columns of a row that is written back whole, it changes only one, and those that hold a state.
    pub(crate) fn changing(&self, observed: &Observed<'_>, key: Option<&String>) -> Self {
        let changes = |column: &Attribute| Some(&column.name) == key || observed.holds_state(column);
        self.keeping_keys(observed, |column| !self.saves_row || changes(column) && !observed.is_primary(column))
    }

    /// Whether it sets only keys, so that it would be of no use if it left them as they are.
    pub(crate) fn sets_only_keys(&self, observed: &Observed<'_>) -> bool {
        self.columns(observed).all(|column| observed.is_key(column))
    }

    pub(crate) fn without_keys(&self, observed: &Observed<'_>) -> Self {
        self.keeping_keys(observed, |_| false)
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        let set = self.set.iter().cloned().chain([key.to_owned()]).collect();
        Self { set, changes_key: true, shifts: false, ..self.clone() }
    }

    fn keeping_keys(&self, observed: &Observed<'_>, is_kept: impl Fn(&Attribute) -> bool) -> Self {
        let set: Vec<_> = self.columns(observed).filter(|it| !observed.is_key(it) || is_kept(it)).collect();
        let keys = || set.iter().filter(|column| observed.is_key(column));
        let is_shifted = |column: &&Attribute| self.statement.iter().any(|it| it.shifted.contains(&column.name));
        let changes_key = keys().next().is_some();
        let shifts = changes_key && keys().all(is_shifted);
        Self { set: set.iter().map(|column| column.name.clone()).collect(), changes_key, shifts, ..self.clone() }
    }
}

/// Their rows come to the updates of the window. Without statements there is one, of which nothing else is known.
pub(super) fn of(observed: &Observed<'_>) -> Vec<Form> {
    let updates = observed.totals.counts.updates;
    let mut forms: Vec<Form> = Vec::new();
    for (statement, rows) in updated_rows(observed).into_iter().filter(|_| updates > 0.0) {
        let form = Form { rows, ..form_of(observed, statement) };
        let is_same = |known: &&mut Form| {
            let kind = |it: &Form| it.statement.as_ref().map(|it| (it.verb, it.skip_locked, it.filter.clone()));
            known.set == form.set && kind(known) == kind(&form) && known.schedule.or(form.schedule).is_none()
        };
        match forms.iter_mut().find(is_same) {
            Some(known) => known.rows += rows,
            None => forms.push(form),
        }
    }
    forms.sort_by(|a, b| b.rows.total_cmp(&a.rows));
    forms.truncate(KEPT_FORMS);
    let sum = |forms: &[Form]| forms.iter().map(|form| form.rows).sum::<f64>();
    let least = NOTABLE * sum(&forms);
    forms.retain(|form| form.rows > least);
    let factor = ratio(updates, sum(&forms));
    // A job stays in `pg_stat_statements`, while statements that each run once are dropped from it.
    let batched: f64 = forms.iter().filter(|form| form.schedule.is_some()).map(|form| form.rows).sum();
    let streamed = sum(&forms) - batched;
    let are_streams_short = factor > 1.0 && streamed > batched && observed.definition.ancestors.is_empty();
    for form in &mut forms {
        form.rows *= match (are_streams_short, form.schedule) {
            (true, Some(_)) => 1.0,
            (true, None) => (updates - batched) / streamed,
            (false, _) => factor,
        };
        if let Some(schedule) = &mut form.schedule {
            // The statements of a partition are those of its parent. A batch inside WITH reports the rows of the query
            // around it, and the counters then show far more.
            let counted = form.rows / (observed.totals.seconds / schedule.every_s).round().max(1.0);
            match observed.definition.ancestors.is_empty() {
                false => schedule.rows *= factor,
                true if counted > 2.0 * schedule.rows => schedule.rows = counted,
                true => {}
            }
        }
        form.waiting = Waiting::of(observed, form);
    }
    if forms.is_empty() && updates > 0.0 {
        forms.push(Form { rows: updates, at_once: 1.0, ..Form::default() });
    }
    forms
}

/// The rows that each statement updated. What it reports may be something else: an upsert also counts its inserts,
/// and an update inside WITH counts the rows of the query around it.
fn updated_rows(observed: &Observed<'_>) -> Vec<(StatementCount, f64)> {
    let (totals, statements) = (&observed.totals, &observed.statements);
    let in_window = |statement: &StatementCount| statements.per_s(statement.rows) * totals.seconds;
    let mut all: Vec<_> = statements.updates().into_iter().map(|it| (it.clone(), in_window(it))).collect();
    let plain: f64 = all.iter().filter(|it| it.0.verb == Verb::Update).map(|it| it.1).sum();
    let updates = totals.counts.updates;
    let missing = Some(updates - plain).filter(|missing| *missing > DISAGREEMENT * updates).unwrap_or_default();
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
    let set: Vec<_> = columns.iter().map(|it| it.name.clone()).filter(|it| statement.columns.contains(it)).collect();
    let others = columns.iter().filter(|column| !observed.is_primary(column)).count();
    Form {
        saves_row: set.len() >= SAVED_COLUMNS.0 && set.len() as f64 >= SAVED_COLUMNS.1 * others as f64,
        set,
        at_once: ratio(statement.rows, statement.calls).max(1.0),
        schedule: jobs::schedule(observed, &statement).filter(|_| statement.verb == Verb::Update),
        statement: Some(statement),
        ..Form::default()
    }
}
