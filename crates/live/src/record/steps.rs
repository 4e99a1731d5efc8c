//! Carrying out a scenario's steps, each on a connection of its own.

use std::collections::BTreeSet;
use std::rc::Rc;

use vacsim::scenario::{Action, DEFAULT_DATABASE, Step};
use vacsim_pg::{Setting, SimTime};

use super::sql::{self, literal, statements};
use super::stage::Stage;
use super::{RecordError, Result, holds};

/// When a step first happens; `None` if that is before the clock starts.
pub(super) fn first_time(step: &Step) -> Option<SimTime> {
    step.at.or(step.every)
}

/// Runs the steps that come before the clock, in order.
pub(super) async fn prepare(stage: &Rc<Stage>) -> Result<()> {
    for step in stage.scenario.steps.iter().filter(|step| first_time(step).is_none()) {
        perform(stage, step, SimTime::ZERO).await?;
    }
    Ok(())
}

/// Starts every other step on time. Those of one instant go in order, and none holds up a later instant.
pub(super) async fn follow(stage: &Rc<Stage>) -> Result<()> {
    let steps = &stage.scenario.steps;
    let mut agenda: BTreeSet<_> = (0..steps.len()).filter_map(|at| Some((first_time(&steps[at])?, at))).collect();
    while let Some(&(time, _)) = agenda.first() {
        if !stage.reach(time).await {
            break;
        }
        let later = agenda.split_off(&(time, usize::MAX));
        let due = std::mem::replace(&mut agenda, later);
        for &(_, at) in &due {
            let again = steps[at].every.map(|every| time + every).filter(|next| !is_done(stage, &steps[at], *next));
            agenda.extend(again.filter(|&next| steps[at].until.is_none_or(|end| next < end)).map(|next| (next, at)));
        }
        stage.spawn(async move |stage| {
            stage.remark(&format!("at {time}"));
            for (_, at) in due {
                let step = &stage.scenario.steps[at];
                // These take time in a simulation too, and go on beside the steps after them.
                if takes_time(step) {
                    stage.spawn(async move |stage| perform(stage, &stage.scenario.steps[at], time).await);
                } else {
                    perform(stage, step, time).await?;
                }
            }
            Ok(())
        });
    }
    Ok(())
}

fn repeats_before(step: &Step, time: SimTime) -> u64 {
    step.every.map_or(0, |every| (time - first_time(step).unwrap_or_default()).as_nanos() / every.as_nanos())
}

/// Whether a step's batches have gone through its table before that time.
fn is_done(stage: &Stage, step: &Step, time: SimTime) -> bool {
    let table = step.table.as_deref().map(|name| &stage.scenario.tables[stage.position(name)]);
    table.and_then(|table| step.batches(table)).is_some_and(|batches| repeats_before(step, time) >= batches)
}

fn takes_time(step: &Step) -> bool {
    match step.action {
        Action::Insert | Action::Update | Action::Delete => step.length.is_some(),
        Action::Vacuum | Action::Analyze | Action::Reindex | Action::Repack | Action::Truncate | Action::Ddl => true,
        _ => false,
    }
}

async fn perform(stage: &Rc<Stage>, step: &Step, time: SimTime) -> Result<()> {
    match step.action {
        Action::Insert | Action::Update | Action::Delete => change_rows(stage, step, time).await,
        Action::Vacuum | Action::Analyze | Action::Reindex | Action::Repack | Action::Truncate | Action::AlterTable => {
            maintain(stage, step).await
        }
        Action::Ddl | Action::HoldSnapshot | Action::HoldXid => holds::transaction(stage, step).await,
        Action::ReplicationSlot | Action::StandbyFeedback => holds::slot(stage, step).await,
        Action::Checkpoint => stage.run(DEFAULT_DATABASE, ["CHECKPOINT"]).await,
        Action::Restart => stage.restart(),
        Action::Prewarm => prewarm(stage).await,
        Action::ConsumeXids => {
            let consume = statements::consume_xids(step.count.unwrap_or_default());
            stage.run(DEFAULT_DATABASE, ["SET synchronous_commit = off", &consume]).await
        }
        Action::Set => set(stage, step).await,
        action => Err(RecordError::Unsupported(vec![format!("the step {action:?} has no SQL; remove it")])),
    }
}

async fn change_rows(stage: &Stage, step: &Step, time: SimTime) -> Result<()> {
    let position = stage.position(step.table.as_deref().unwrap_or_default());
    let table = &stage.scenario.tables[position];
    let mut condition = statements::filtered(table, position, step.filter);
    if let Some(ids) = step.batch {
        let done = repeats_before(step, time);
        condition = format!("{} AND {condition}", statements::between(table, done * ids + 1, (done + 1) * ids));
    }
    let by_index = step.by_index || step.batch.is_some();
    let change = match step.action {
        Action::Insert => statements::insert(stage.newest_leaf(position), step.rows.unwrap_or(1)),
        Action::Update => statements::update(table, position, &step.set, step.shift, &condition),
        _ => statements::delete(table, &condition),
    };
    let plan = format!("SET enable_indexscan = {}; SET enable_seqscan = {}", by_index, !by_index);
    let end = if step.rollback { "ROLLBACK" } else { "COMMIT" };
    let wait =
        step.length.map(|length| format!("SELECT pg_sleep_until(now() + interval '{} s')", length.as_secs_f64()));
    let statements = [&plan, "SET enable_bitmapscan = off", "BEGIN", &change].into_iter().chain(wait.as_deref());
    stage.run(table.database(), statements.chain([end])).await
}

/// A command for a table, or for each of its partitions.
async fn maintain(stage: &Stage, step: &Step) -> Result<()> {
    let options = sql::storage_parameters(&step.options, stage.scenario.postgres)?;
    let position = stage.position(step.table.as_deref().unwrap_or_default());
    // A step before the clock takes no time, so there is no need to wait out its throttle.
    let unthrottled = (!stage.has_started()).then(|| "SET vacuum_cost_delay = 0".to_owned());
    // A concurrent REPACK finds rows by their replica identity, and a unique index alone is none.
    let table = &stage.scenario.tables[position];
    let key = table
        .indexes
        .iter()
        .position(|index| index.unique)
        .filter(|_| step.action == Action::Repack && step.concurrently);
    let identities = stage.leaves(position).into_iter().filter_map(|leaf| {
        Some(format!(
            "ALTER TABLE {} REPLICA IDENTITY USING INDEX {}",
            leaf.quoted(),
            sql::identifier(&leaf.index_name(key?))
        ))
    });
    let commands = stage.leaves(position).into_iter().filter_map(|leaf| match step.action {
        Action::Vacuum => Some(statements::vacuum(step, leaf)),
        Action::Analyze => Some(format!("ANALYZE {}", leaf.quoted())),
        Action::Reindex if step.concurrently => Some(format!("REINDEX TABLE CONCURRENTLY {}", leaf.quoted())),
        Action::Reindex => Some(format!("REINDEX TABLE {}", leaf.quoted())),
        Action::Repack => Some(statements::repack(step, leaf, stage.scenario.postgres)),
        Action::Truncate => Some(format!("TRUNCATE {}", leaf.quoted())),
        _ => options.as_ref().map(|options| format!("ALTER TABLE {} SET {options}", leaf.quoted())),
    });
    let session = stage.connect(table.database()).await?;
    for command in unthrottled.into_iter().chain(identities).chain(commands) {
        session.run(&command).await?;
    }
    session.close().await;
    Ok(())
}

async fn prewarm(stage: &Stage) -> Result<()> {
    for (position, table) in stage.scenario.tables.iter().enumerate() {
        stage.run(table.database(), stage.leaves(position).into_iter().map(statements::prewarm)).await?;
    }
    Ok(())
}

async fn set(stage: &Stage, step: &Step) -> Result<()> {
    for (name, value) in &step.settings {
        stage.settings.borrow_mut().set(name, value)?;
    }
    let mut changes = sql::settings(&step.settings, stage.scenario.postgres)?;
    changes.retain(|(setting, _)| stage.has_started() || *setting != Setting::Autovacuum);
    let alter =
        changes.iter().map(|(setting, value)| format!("ALTER SYSTEM SET {} = {}", setting.name(), literal(value)));
    stage.run(DEFAULT_DATABASE, alter.chain(["SELECT pg_reload_conf()".to_owned()])).await
}
