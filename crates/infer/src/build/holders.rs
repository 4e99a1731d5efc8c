//! What holds the horizon back, as steps.

use vacsim::scenario::{Action, DEFAULT_DATABASE, Step, limits};
use vacsim::{Scenario, SimTime};
use vacsim_ingest::statistics::{Holder, HolderKind};
use vacsim_pg::human;

use crate::math::whole_millis;
use crate::observed::Observed;
use crate::observed::holds::{self, Hold, Pattern};

/// A shorter interval would pass the limit on a step's occurrences in a long run.
const MIN_INTERVAL_S: f64 = 5.0;

/// A step, and a sentence that says what it rests on. The clock starts at the Unix time `start_s`.
pub(crate) fn step(hold: &Hold<'_>, start_s: f64, scenario: &Scenario) -> (Step, String) {
    let (mut step, who) = (bare_step(hold.holder, scenario), &hold.holder.who);
    let age = Some(u64::from(hold.holder.age).min(limits::AGE));
    let sentence = match hold.pattern {
        Pattern::Stuck { held_s } => {
            step.age = age;
            format!(
                "The horizon was held for {} or more by {who}, which is taken never to let go; give its step an `until`.",
                human::duration(held_s)
            )
        }
        Pattern::Passing { held_s, until_s, may_stay } => {
            (step.age, step.length, step.may_stay) =
                (age, Some(whole_millis((until_s - start_s).round().max(1.0))), may_stay);
            let doubt = if may_stay { "; the ranges reach to its never letting go" } else { "" };
            format!(
                "The horizon was held for {} by {who}, which is taken to last as long again{doubt}.",
                human::duration(held_s)
            )
        }
        Pattern::Recurring { last_start_s, every_s, length_s, seen } => {
            let every_s = every_s.round().max(MIN_INTERVAL_S);
            step.at = Some(whole_millis((last_start_s - start_s).rem_euclid(every_s).round()));
            (step.every, step.length) = (Some(whole_millis(every_s)), Some(whole_millis(length_s.round().max(1.0))));
            format!(
                "The horizon was held {}, last by {who}, which is taken to recur for {} in every {}.",
                if seen == 1 { "once".to_owned() } else { format!("{seen} times") },
                human::duration(length_s.round()),
                human::duration(every_s)
            )
        }
        Pattern::Lagging { lag_s } => {
            // Each hold starts half-way through the one before, so the oldest has run 3/4 of its length on average.
            let every = whole_millis((lag_s * 2.0 / 3.0).round().min(1e9));
            (step.at, step.every, step.length) = (Some(SimTime::ZERO), Some(every), Some(every + every));
            format!(
                "The horizon usually lagged by {}, last for {who}, which is written as overlapping holds.",
                human::duration(lag_s)
            )
        }
    };
    (step, sentence)
}

fn bare_step(holder: &Holder, scenario: &Scenario) -> Step {
    let mut step = Step::new(match holder.kind {
        HolderKind::Writer | HolderKind::Prepared => Action::HoldXid,
        HolderKind::Snapshot => Action::HoldSnapshot,
        HolderKind::Standby => Action::StandbyFeedback,
        HolderKind::Slot | HolderKind::LogicalSlot => Action::ReplicationSlot,
    });
    step.logical = holder.kind == HolderKind::LogicalSlot;
    if matches!(step.action, Action::HoldXid | Action::HoldSnapshot) {
        let is_known = |name: &&str| {
            scenario.cluster.databases.iter().any(|other| other == name)
                || scenario.tables.iter().any(|table| table.database() == *name)
                || *name == DEFAULT_DATABASE
        };
        step.database = Some(holder.database.as_deref().filter(is_known).unwrap_or("template1").to_owned());
    }
    step
}

/// A history names no holder, so one is added if a table's vacuums leave its dead rows.
pub(crate) fn implied(tables: &[&Observed<'_>], xid_rate: f64) -> Option<(Step, String)> {
    let futile = tables.iter().filter_map(|table| Some((table, holds::futile_vacuums_s(table)?)));
    let (table, held_s) = futile.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let xid_rate = xid_rate.max(table.totals.per_s(table.totals.counts.writes()));
    let mut step = Step::new(Action::HoldSnapshot);
    step.database = Some(table.database_name.to_owned());
    step.age = Some(((held_s * xid_rate) as u64).clamp(1, limits::AGE));
    let sentence = format!(
        "The dead rows of {} rose through {}, so something has held the horizon for about {}; it is taken never to let go.",
        table.name(),
        human::counted(table.totals.counts.autovacuums as u64, "autovacuum"),
        human::duration(held_s)
    );
    Some((step, sentence))
}
