//! From the variant that a finding suggests to the controls that try it.

use std::collections::BTreeSet;

use serde::Serialize;
use vacsim_advisor::Baseline;
use vacsim_change::{Change, LeftOut, Variant, handle};

use crate::edits::{Edit, Resolved};
use crate::what_if::WhatIf;

/// What a button does to the controls.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Trial {
    set: Vec<Edit>,
    /// Controls that go back to what the scenario has.
    undo: BTreeSet<String>,
}

/// The trial of a variant on top of the present edits; none if some part of it has no control.
pub(crate) fn of(baseline: &Baseline, present: &Resolved, variant: &Variant) -> Option<Trial> {
    let (mut trial, mut leader) = (Trial::default(), None);
    for change in &variant.0 {
        let written = change.to_string();
        let (name, value) = vacsim_change::name_and_value(&written)?;
        let (control, value) = match change {
            Change::Without(left_out) => {
                leave_out(baseline, present, left_out, &mut trial)?;
                continue;
            }
            Change::Maintenance(maintenance) => {
                let table = handle(&present.scenario, present.scenario.table_position(&maintenance.table)?);
                let what_if = WhatIf::all(Some(&table)).iter().find(|it| it.keyword == name)?;
                let argument = value.strip_prefix(&maintenance.table)?.strip_prefix(':').unwrap_or("on");
                (what_if.control(Some(&table)), argument)
            }
            Change::Schedule(_) => (schedule_of(leader.as_deref()?, name)?, value),
            Change::File(_) | Change::Migration(_) => return None,
            _ => (name.to_owned(), value),
        };
        if !matches!(change, Change::Schedule(_)) {
            leader = Some(control.clone());
        }
        trial.set.push(Edit { control, value: value.to_owned() });
    }
    Some(trial)
}

fn schedule_of(leader: &str, keyword: &str) -> Option<String> {
    let (table, leader) = WhatIf::find(leader)?;
    let part = WhatIf::all(table).iter().find(|it| it.keyword == keyword && it.group == leader.group)?;
    Some(part.control(table))
}

/// A finding numbers the steps as they are with the edits made. Those that a control added go with that control, and
/// the scenario's own join the ones that are already left out.
fn leave_out(baseline: &Baseline, present: &Resolved, wanted: &LeftOut, trial: &mut Trial) -> Option<()> {
    let (own, changes) = (baseline.scenario(), &present.variant.0);
    let mut left_out = match changes.first() {
        Some(Change::Without(left_out)) => left_out.clone(),
        _ => LeftOut::default(),
    };
    let (before, gone) = (left_out.clone(), left_out.positions(own).ok()?);
    let kept: Vec<_> = (0..own.steps.len()).filter(|position| !gone.contains(position)).collect();
    for position in wanted.positions(&present.scenario).ok()? {
        match kept.get(position) {
            Some(own_position) if wanted.steps.contains(&position) => left_out.steps.extend([*own_position]),
            Some(_) => {}
            None => trial.undo.extend([control_of_step(baseline, present, position)?]),
        }
    }
    let without = |left_out: LeftOut| baseline.changed(&Change::Without(left_out).into()).ok();
    let has_holds = || {
        let with_none = without(LeftOut { holds: true, ..before.clone() });
        with_none.is_some() && with_none != without(before.clone())
    };
    left_out.holds |= wanted.holds && has_holds();
    trial.set.extend((left_out != before).then(|| Edit { control: "without".to_owned(), value: left_out.to_string() }));
    Some(())
}

/// The first control with which the scenario has that step.
fn control_of_step(baseline: &Baseline, present: &Resolved, position: usize) -> Option<String> {
    let mut count = 0;
    present.variant.groups().find_map(|group| {
        let first = count;
        count += group.0.len();
        let scenario = baseline.changed(&Variant(present.variant.0[..count].to_vec())).ok()?;
        (scenario.steps.len() > position).then(|| present.controls[first].clone())
    })
}
