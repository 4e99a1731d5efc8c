//! A table's `life`: its stages, the states that they lead through, and the partial indexes that follow those.

use vacsim::SimTime;
use vacsim::scenario::{ColumnType, Predicate, Stage, Table, limits};
use vacsim_ingest::statistics::{IndexDefinition, Verb};

use vacsim_pg::human;

use super::period::Period;
use super::remarks::{Guess, Remark};
use super::{access, toast, values};
use crate::hypothesis::{Hypothesis, Shape, Transition};
use crate::math::{ratio, rounded, whole_millis};
use crate::observed::Observed;
use crate::observed::jobs::Schedule;
use crate::observed::turnover::Retention;
use crate::observed::waiting::ALWAYS_NULL;

/// A stage that comes later than this is written by a count of rows, which a rate that is a little off cannot shift.
const MAX_AGE_S: f64 = 120.0;
/// A table with a smaller share of the rows that its purges leave has not reached its size yet.
const FILLED: f64 = 0.9;
/// A batch that takes longer than this holds the horizon for that time.
const NOTABLE_BATCH_S: f64 = 0.5;

pub(super) fn describe(
    observed: &Observed<'_>,
    hypothesis: &Hypothesis,
    period: Period<'_>,
    transitions: &[Transition<'_>],
    table: &mut Table,
    remarks: &mut Vec<Remark>,
) {
    let transitions = &transitions[..transitions.len().min(limits::STAGES / 2 - 1)];
    give_states(observed, transitions, table);
    let (lives, start_s) = (hypothesis.lives, period.start_s(observed));
    let updated = |one: &Transition<'_>, lag_rows: f64| update(observed, start_s, table, one, lag_rows);
    let mut life: Vec<_> = transitions.iter().map(|one| updated(one, one.waiting_rows)).collect();
    match hypothesis.shape {
        Shape::Steady(retention) => {
            let deleted = |lag_rows: f64| delete(observed, start_s, table, &retention, lag_rows, lives.is_random);
            let lag = |waiting_rows: f64| lives.inserted_since(waiting_rows, retention.rows);
            if let Some((short, short_rows)) = lives.shorter(retention.rows) {
                // Rows with the shorter life meet the later stages just before their end.
                let late = &transitions[transitions.partition_point(|one| one.waiting_rows <= short_rows)..];
                life.truncate(transitions.len() - late.len());
                for mut stage in late.iter().map(|one| updated(one, short_rows)).chain([deleted(short_rows)]) {
                    if short_rows == 0.0 {
                        (stage.after, stage.keep, stage.every, stage.at) = (None, None, None, None);
                    }
                    stage.share = Some(stage.share.unwrap_or(1.0).min(short));
                    life.push(stage);
                }
                let later = late.iter().map(|one| updated(one, lag(one.waiting_rows)));
                life.extend(later.filter(|stage| stage.share.unwrap_or(1.0) > short));
            }
            life.push(deleted(lag(retention.rows)));
            remarks.push(Remark::guess(Guess::Steady, ".life", "the table keeps its size"));
        }
        Shape::Thinned(job) => {
            let mut stage = Stage::delete();
            (stage.after, stage.keep) = life.last().map_or((None, None), |last| (last.after, last.keep));
            stage.share = Some(rounded(hypothesis.deleted_share(observed)).clamp(1e-6, 0.99));
            keep_to(job.stretched(hypothesis.period), start_s, &mut stage);
            life.push(stage);
            let text = "each batch deletes some of the rows since the one before";
            remarks.push(Remark::guess(Guess::DeletedRows, ".life", text));
        }
        Shape::Independent | Shape::Replaced | Shape::KeySpace => {}
    }
    table.life = life;
    if !transitions.is_empty() {
        remarks.push(Remark::guess(
            Guess::Stages,
            ".life",
            "each row is updated so, as updates keep step with inserts",
        ));
    }
}

fn update(observed: &Observed<'_>, start_s: f64, table: &Table, transition: &Transition<'_>, lag_rows: f64) -> Stage {
    let mut stage = Stage::update(access::columns_to_set(table, transition.form).0);
    if toast::rewritten_share(observed, table) > 0.5 {
        stage.set.extend(toast::names(table));
    }
    stage.share = Some(rounded(transition.share).max(1e-6)).filter(|share| *share < 1.0);
    set_lag(&mut stage, observed, lag_rows, false);
    stage.every = batch_interval(observed, transition.form.at_once / transition.share);
    transition.form.schedule.into_iter().for_each(|schedule| keep_to(schedule, start_s, &mut stage));
    if transition.form.skips_locked() {
        stage.via = access::queue_index(observed);
    }
    stage
}

fn delete(
    observed: &Observed<'_>,
    start_s: f64,
    table: &Table,
    retention: &Retention,
    lag_rows: f64,
    is_random: bool,
) -> Stage {
    let (mut stage, statement) = (Stage::delete(), observed.statements.main(Verb::Delete));
    let mut bounded = statement.iter().flat_map(|it| &it.ranged).filter_map(|name| observed.attribute_named(name));
    let is_by_time = bounded.any(|column| observed.is_time(column));
    set_lag(&mut stage, observed, lag_rows, is_by_time);
    // With `after`, the oldest row of the start would be due at once, although the table is still filling.
    if retention.every_s.is_some() && (table.rows as f64) < FILLED * retention.rows {
        (stage.after, stage.keep) = (None, Some((rounded(lag_rows) as u64).min(limits::ROWS)));
    }
    stage.random = is_random;
    if let Some(every_s) = retention.every_s {
        stage.every = Some(whole_millis(rounded(every_s)));
        let since_s = match retention.ran_at_s {
            Some(ran_at_s) => (start_s - ran_at_s).rem_euclid(every_s),
            None => ratio(table.rows as f64 - retention.rows, observed.inserts_s()),
        };
        stage.at = Some(whole_millis(rounded((every_s - since_s).clamp(0.0, every_s))));
        let takes_s = statement.map_or(0.0, |it| it.seconds / it.calls).min(every_s);
        stage.length = (takes_s >= NOTABLE_BATCH_S).then(|| whole_millis(rounded(takes_s)));
    }
    if let Some(statement) = statement {
        stage.every = stage.every.or(batch_interval(observed, statement.rows / statement.calls));
        stage.seq_scan = retention.every_s.is_some() && access::scans_heap(observed, statement);
        let is_from_low_end =
            !stage.seq_scan && !stage.random && (!statement.ranged.is_empty() || statement.skip_locked);
        let queue_index = || access::queue_index(observed).filter(|_| statement.skip_locked);
        stage.via =
            access::index_for(observed, statement, &statement.ranged).or_else(queue_index).filter(|_| is_from_low_end);
    }
    stage
}

/// Times a stage's batches, on a clock that starts at the Unix time `start_s`.
fn keep_to(schedule: Schedule, start_s: f64, stage: &mut Stage) {
    (stage.every, stage.at) = (Some(whole_millis(schedule.every_s)), Some(schedule.next(start_s)));
}

/// A statement that takes several rows leaves no time for pruning between them.
fn batch_interval(observed: &Observed<'_>, rows: f64) -> Option<SimTime> {
    let every = whole_millis(human::significant(ratio(rows, observed.inserts_s()), 2));
    (rows >= 2.0 && every >= limits::BATCH_INTERVAL).then_some(every)
}

fn set_lag(stage: &mut Stage, observed: &Observed<'_>, rows: f64, is_by_time: bool) {
    let age_s = ratio(rows, observed.inserts_s());
    if age_s <= MAX_AGE_S || is_by_time {
        stage.after = Some(whole_millis(rounded(age_s)));
    } else {
        stage.keep = Some((rounded(rows) as u64).min(limits::ROWS));
    }
}

/// Makes each column that the stages set follow them, and each partial index on such a column too.
fn give_states(observed: &Observed<'_>, transitions: &[Transition<'_>], table: &mut Table) {
    for at in 0..table.columns.len() {
        let column = &mut table.columns[at];
        let setting: Vec<_> = transitions.iter().filter(|one| one.form.set.contains(&column.name)).collect();
        let (Some(first), Some(attribute)) = (setting.first(), observed.attribute_named(&column.name)) else {
            continue;
        };
        let is_always_null = column.null_frac >= ALWAYS_NULL;
        if first.form.waiting.fills.contains(&column.name)
            || (is_always_null && first.waiting_rows >= 0.9 * observed.totals.rows_mean)
        {
            column.born_null = true;
        } else if observed.is_key(attribute) && values::may_stay(column) && !is_always_null {
            column.states = (0..=setting.len().min(limits::STATES - 1)).map(state_name).collect();
            (column.values, column.distinct, column.rows_per_value, column.interleave) = (None, None, None, None);
            (column.common, column.null_frac, column.born_null) = (0.0, 0.0, false);
            if column.kind == ColumnType::Bool && column.states.len() > 2 {
                column.kind = ColumnType::Int2;
            }
        }
    }
    for (at, definition) in observed.definition.indexes.iter().take(table.indexes.len()).enumerate() {
        if let Some(predicate) = predicate(observed, transitions, table, definition) {
            table.indexes[at].predicate = Some(predicate);
        }
    }
}

fn state_name(position: usize) -> String {
    if position == 0 { "new".to_owned() } else { format!("after {position}") }
}

/// The export has no predicate, so an index is given the run of states whose rows come nearest to its own count.
fn predicate(
    observed: &Observed<'_>,
    transitions: &[Transition<'_>],
    table: &Table,
    index: &IndexDefinition,
) -> Option<Predicate> {
    let tested = index.predicate_columns.iter().filter_map(|number| observed.attribute(*number));
    let tested = tested.filter_map(|attribute| table.columns.iter().find(|column| column.name == attribute.name));
    let is_staged = |name: &String| transitions.iter().any(|one| one.form.set.contains(name));
    let column =
        tested.filter(|column| is_staged(&column.name)).max_by_key(|column| (column.states.len(), column.born_null))?;
    let names = column.state_names();
    let rows = observed.totals.rows_mean;
    let passing =
        transitions.iter().filter(|one| one.form.set.contains(&column.name)).take(names.len().checked_sub(1)?);
    // The rows that have not yet reached each state but the first.
    let ends: Vec<_> = passing.map(|one| rows - one.share * (rows - one.waiting_rows).max(0.0)).chain([rows]).collect();
    let held = observed.indexed_share(index) * rows;
    let runs = (0..ends.len()).flat_map(|from| (from..ends.len()).map(move |to| (from, to)));
    let distance = |(from, to): &(usize, usize)| {
        let count = ends[*to] - from.checked_sub(1).map_or(0.0, |before| ends[before]);
        ((count.max(0.0) + 2.0) / (held + 2.0)).ln().abs()
    };
    let (from, to) =
        runs.filter(|(from, to)| to - from + 1 < ends.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
    let mut predicate = Predicate::default();
    predicate.column.clone_from(&column.name);
    // An index that stays far emptier than any state has a further condition, which few rows meet.
    // One that has only its metapage has never had an entry.
    let pages = observed.database.relations.get(&index.oid).and_then(|relation| relation.pages);
    if pages.map_or(index.pages, i64::from) > 1 && (held > 2.0 || distance(&(from, to)) < 2.5) {
        predicate.states = names[from..=to].iter().map(|name| (*name).to_owned()).collect();
    }
    Some(predicate)
}
