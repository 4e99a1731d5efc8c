//! The state of a real server as the facts that findings reason from.

mod kept;
mod logged;
mod table;

use vacsim_findings::Facts;
use vacsim_findings::facts::Source;
use vacsim_pg::human::number;

use crate::case::Case;

pub(crate) fn of<'a>(case: &Case<'a>) -> Facts<'a> {
    let state = case.state;
    let mut facts = Facts::new(if state.is_captured { Source::Look } else { Source::Files }, case.server);
    facts.tables = case.tables.iter().enumerate().map(|(position, _)| table::of(case, position)).collect();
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
    let conditions = &case.conditions;
    facts.all_busy_share = (conditions.busy_workers >= conditions.settings.autovacuum_workers()).then_some(1.0);
    state.log.iter().for_each(|log| logged::add(&mut facts, case, log));
    facts
}

fn oldest(databases: impl Iterator<Item = Option<u64>>, tables: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    databases.flatten().map(|age| age as f64).chain(tables.flatten()).reduce(f64::max)
}
