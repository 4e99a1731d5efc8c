//! The state of a real server as the facts that findings reason from.

mod kept;
mod logged;
mod table;

use vacsim_findings::Facts;
use vacsim_findings::facts::Source;
use vacsim_findings::limits::RUNBOOK_TABLES;
use vacsim_pg::Setting;
use vacsim_pg::human::number;

use crate::case::Case;
use crate::simulated::Runner;
use crate::stand_in::Shape;

pub(crate) fn of<'a>(case: &Case<'a>) -> Facts<'a> {
    let state = case.state;
    let mut facts = Facts::new(if state.is_captured { Source::Look } else { Source::Files }, case.server);
    facts.tables = case.tables.iter().enumerate().map(|(position, _)| table::of(case, position)).collect();
    time_the_oldest(&mut facts, case);
    let mut databases = state.tables.iter().filter_map(|table| table.name.database.as_ref());
    let first = state.session_database.as_ref().or_else(|| databases.next());
    facts.needs_connect = databases.any(|database| Some(database) != first);
    facts.databases.clone_from(&state.databases);
    facts.holders.clone_from(&state.holders);
    facts.slots.clone_from(&state.slots);
    facts.stalls.clone_from(&state.stalls);
    for stall in &mut facts.stalls {
        stall.table.iter().for_each(|position| stall.label.clone_from(&case.tables[*position].label));
    }
    let databases = || state.databases.iter();
    facts.xids.rate = state.xid_rate;
    facts.xids.age = oldest(databases().map(|it| it.xid_age), state.tables.iter().map(|table| table.xid_age));
    facts.multixacts.age =
        oldest(databases().map(|it| it.multixact_age), state.tables.iter().map(|table| table.multixact_age));
    if let Some((each, age)) = state.members_per_multixact.zip(facts.multixacts.age).filter(|(_, age)| *age > 0.0) {
        facts.members.age = Some(each * age);
        facts.members.evidence.push(format!(
            "The counters of the last checkpoint give {} members to a multixact. The size of pg_multixact/members tells \
             for sure: 20 GB is all of the space.",
            number(each)
        ));
    }
    facts.all_busy_share = (case.busy_workers >= facts.server.settings.autovacuum_workers()).then_some(1.0);
    state.log.iter().for_each(|log| logged::add(&mut facts, case, log));
    facts
}

/// Times the VACUUM that the runbook has for each of the oldest tables.
fn time_the_oldest(facts: &mut Facts<'_>, case: &Case<'_>) {
    let forced_at = facts.server.settings.get(Setting::AutovacuumFreezeMaxAge);
    let mut old: Vec<_> =
        facts.tables.iter_mut().zip(&case.tables).filter(|(it, _)| it.xid_age > Some(forced_at)).collect();
    old.sort_by_key(|(table, _)| std::cmp::Reverse(table.xid_age.map(|age| age as u64)));
    for (table, outlook) in old.into_iter().take(RUNBOOK_TABLES).filter(|(table, _)| table.heap.is_some()) {
        let shape = Shape { is_aggressive: true, ..Shape::of(outlook.state) };
        table.freeze_takes_s = case.simulator.vacuum(outlook, &shape, Runner::Emergency).map(|vacuum| vacuum.elapsed_s);
    }
}

fn oldest(databases: impl Iterator<Item = Option<u64>>, tables: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    databases.flatten().map(|age| age as f64).chain(tables.flatten()).reduce(f64::max)
}
