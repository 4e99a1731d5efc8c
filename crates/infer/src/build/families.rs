//! Partitions by time. Those that exist are tables with their own states; those to come are one table with `partitions`.
//!
//! At each bound the traffic moves on by one partition, and the oldest goes if old ones are dropped.

use vacsim::scenario::{Action, Operation, Partitions, Pick, Step, Table, limits};
use vacsim::{Scenario, SimTime};
use vacsim_pg::human;

use super::model::{Model, RemarkedWorkload};
use super::period::Period;
use super::remarks::{Guess, Remark};
use super::table::{self, Written};
use super::toast;
use crate::hypothesis::Hypothesis;
use crate::hypothesis::Shape;
use crate::math::whole_millis;
use crate::observed::Observed;
use crate::observed::partitions::Rotation;

/// The traffic of the current partition and of the one before it moves on. Older ones keep their own.
const MOVING_AGES: usize = 2;
/// Each partition that ever exists is a table of the report. Shorter ones would pass the limit on those within a year.
const MIN_EVERY_S: f64 = 600.0;

/// What a partition is like at one age.
struct Role {
    table: Table,
    workloads: Vec<RemarkedWorkload>,
}

/// Moves the traffic through the `models` of the partitions that exist, and returns the table of those to come.
/// `seen` gives the evidence and the hypothesis behind a model.
pub(crate) fn rotate<'a>(
    rotation: &Rotation,
    seen: impl Fn(usize) -> (&'a Observed<'a>, &'a Hypothesis),
    server: &Scenario,
    models: &mut [Model],
) -> Option<Model> {
    let Rotation { members, current, retention } = rotation;
    let (observed, _) = seen(members[*current].0);
    let clock = |at_s: f64| whole_millis((at_s - observed.last().at_s).round());
    let start = |place: usize| clock(rotation.bounds(place).from_s);
    let roles = |written: Written| -> Vec<Role> {
        let role = |(at, _): &(usize, _)| {
            let (observed, hypothesis) = seen(*at);
            let hypothesis = Hypothesis { shape: Shape::Independent, pages_in_use: None, ..hypothesis.clone() };
            let mut model = table::model(observed, &hypothesis, Period::Future, server, written);
            model.table.doubt.clone_from(&models[*at].table.doubt);
            Role { table: model.table, workloads: model.workloads }
        };
        members[..=*current].iter().rev().take(MOVING_AGES).map(role).collect()
    };
    let (roles, later_roles) = (roles(Written::ForSibling), roles(Written::ForFamily));
    // An empty partition has no statistics of its columns.
    let example = |roles: &[Role]| {
        let mut table = roles.iter().map(|role| &role.table).rev().max_by_key(|table| table.rows > 0)?.clone();
        table.doubt.clone_from(&roles[0].table.doubt);
        table.doubt.iter_mut().for_each(|doubt| doubt.unexplained = None);
        Some(table)
    };

    for (place, (at, bounds)) in members.iter().enumerate() {
        let model = &mut models[*at];
        if place + MOVING_AGES > *current {
            end_traffic(model, start(place.max(current + 1)));
        }
        if place >= *current && model.table.rows == 0 {
            take_shape(model, &example(&roles)?);
        }
        for (age, role) in roles.iter().enumerate().filter(|(age, _)| place + age > *current) {
            add_traffic(model, role, start(place + age), Some(start(place + age + 1)));
        }
        if let Some(retention) = retention {
            drop_at(model, clock(bounds.to_s + retention.kept_s).max(start(place + 1).min(start(current + 1))));
        }
    }

    let real_s = rotation.bounds(members.len()).seconds();
    let merged = (MIN_EVERY_S / real_s).ceil();
    let mut family = to_come(example(&later_roles)?, merged * real_s, retention.map(|it| it.kept_s + real_s / 2.0))?;
    for (age, role) in later_roles.iter().enumerate() {
        let known = family.workloads.len();
        add_traffic(&mut family, role, start(members.len() + age), None);
        // A pick ranges over all partitions. The current one is half full on average.
        let recent_rows = ((age as f64 + 0.5) * real_s * observed.inserts_s()).clamp(1.0, limits::ROWS as f64);
        for statement in family.workloads[known..].iter_mut().flat_map(|one| &mut one.workload.transaction) {
            if statement.operation != Operation::Insert && (age > 0 || !matches!(statement.pick, Pick::Newest(_))) {
                (statement.pick, statement.scattered, statement.scattered_by) =
                    (Pick::Newest(recent_rows as u64), false, None);
            }
        }
    }
    let fate = match retention {
        Some(it) => format!("each is dropped {} after its end, as {}", human::duration(it.kept_s.round()), it.evidence),
        None => "give `keep` if old ones are dropped".to_owned(),
    };
    let text = format!("the partitions that follow {}; {fate}", models[members[members.len() - 1].0].table.name);
    if merged > 1.0 {
        let text = format!(
            "each stands for {merged} real ones of {}, so it has fewer vacuums than they do",
            human::duration(real_s)
        );
        family.remarks.push(Remark::guess(Guess::MergedPartitions, ".partitions", text));
    }
    let guess = if retention.is_some() { Guess::DroppedPartitions } else { Guess::Partitions };
    family.remarks.push(Remark::guess(guess, "", text));
    Some(family)
}

fn end_traffic(model: &mut Model, end: SimTime) {
    model.workloads.retain(|one| one.workload.from < Some(end));
    model.workloads.iter_mut().for_each(|one| one.workload.until = Some(one.workload.until.unwrap_or(end).min(end)));
    for step in model.steps.iter_mut().filter(|step| step.every.is_some()) {
        step.until = Some(step.until.unwrap_or(end).min(end));
    }
    model.steps.retain(|step| step.every.is_none() || step.at.or(step.every) < step.until);
}

/// Gives an empty partition the columns and keys of a sibling that has the same ones by name.
fn take_shape(model: &mut Model, example: &Table) {
    let names = |table: &Table| -> Vec<_> {
        let columns = table.columns.iter().filter(|column| !toast::is_toasted(column)).map(|it| vec![it.name.clone()]);
        columns.chain(table.indexes.iter().map(|index| index.columns.clone())).collect()
    };
    let table = &mut model.table;
    if names(table) != names(example) || table.toast_start.is_some() || !table.life.is_empty() {
        return;
    }
    (table.columns, table.doubt) = (example.columns.clone(), example.doubt.clone());
    table.life.clone_from(&example.life);
    table.life.iter_mut().for_each(|stage| stage.via = None);
    for (own, other) in table.indexes.iter_mut().zip(&example.indexes).filter(|(own, other)| own.method == other.method)
    {
        (own.key_bytes, own.keys_per_row, own.predicate) =
            (other.key_bytes, other.keys_per_row, other.predicate.clone());
    }
    model.remarks.retain(|remark| !remark.key.starts_with(".columns") && !remark.key.starts_with(".indexes"));
}

/// Gives a table the workloads of a role for some time.
fn add_traffic(model: &mut Model, role: &Role, from: SimTime, until: Option<SimTime>) {
    let table = &model.table;
    for mut one in role.workloads.iter().filter(|_| until.is_none_or(|until| until > from)).cloned() {
        (one.workload.from, one.workload.until) = (Some(from), until);
        let statement = &mut one.workload.transaction[0];
        statement.table.clone_from(&table.name);
        statement.set.retain(|name| table.columns.iter().any(|column| column.name == *name));
        let via = statement.via.as_ref().and_then(|name| role.table.indexes.get(role.table.index_named(name)?));
        let own = via
            .and_then(|via| table.indexes.iter().position(|it| (it.method, &it.columns) == (via.method, &via.columns)));
        statement.via = own.map(|position| table.index_name(position));
        if statement.operation != Operation::Update || !statement.set.is_empty() {
            model.workloads.push(one);
        }
    }
}

/// A scenario drops only the partitions of a table with `partitions`, so this one is emptied.
fn drop_at(model: &mut Model, time: SimTime) {
    end_traffic(model, time);
    let mut step = Step::new(Action::Truncate);
    (step.table, step.at) = (Some(model.table.name.clone()), Some(time));
    model.steps.push(step);
    let text = format!("a step empties it in {}, when it is due to be dropped", human::duration(time.as_secs_f64()));
    model.remarks.push(Remark::guess(Guess::DroppedPartitions, "", text));
}

/// Rows stay for `stay_s` on average, if they go at all.
fn to_come(mut table: Table, every_s: f64, stay_s: Option<f64>) -> Option<Model> {
    (table.name, table.rows, table.start, table.toast_start) = (table.partition_of.take()?, 0, None, None);
    for index in &mut table.indexes {
        index.name = None;
        index.start_fresh();
    }
    let mut partitions = Partitions::default();
    partitions.every = whole_millis(every_s.min(limits::AGE as f64));
    partitions.keep = stay_s.map(|stay_s| (0.5 + stay_s / every_s).round().min(limits::TABLES as f64) as u32);
    table.partitions = Some(partitions);
    Some(Model { table, remarks: Vec::new(), workloads: Vec::new(), steps: Vec::new() })
}
