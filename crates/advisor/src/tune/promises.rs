//! What a tuned scenario keeps of its tuning, so that a server can later be held to it.

use vacsim::Scenario;
use vacsim::scenario::{Promise, Tuned};
use vacsim_change::{Edits, Knob, handle};
use vacsim_pg::human::significant;

use super::reading::Reading;
use super::result::GoalResult;
use super::trial::Verdict;

/// The goals that are reported, and every other one that a table missed before. `scenario` is without the edits.
pub(super) fn of(scenario: &Scenario, edits: &Edits, goals: &[GoalResult], [before, after]: [&Verdict; 2]) -> Tuned {
    let undo = |knob: &Knob| {
        let written = knob.table.map_or(&scenario.settings, |table| &scenario.tables[table].options).get(&knob.name);
        let table = knob.table.map(|table| format!("{}.", handle(scenario, table))).unwrap_or_default();
        format!("{table}{}={}", knob.name, written.map_or("default".to_owned(), ToString::to_string))
    };
    let is_promised = |reading: &&Reading| {
        goals.iter().any(|goal| goal.name == reading.aim.name() && goal.table == reading.table)
            || before.misses().any(|miss| miss.is_same_figure(reading))
    };
    let mut readings: Vec<_> = after.readings.iter().filter(is_promised).collect();
    readings.sort_by_key(|reading| reading.aim);
    let promise = |reading: &Reading| {
        let mut promise = Promise::default();
        (promise.name, promise.table) = (reading.aim.name().to_owned(), reading.table.clone());
        (promise.limit, promise.promised) = (significant(reading.limit, 4), significant(reading.value, 4));
        promise
    };
    let mut tuned = Tuned::default();
    (tuned.undo, tuned.goals) = (edits.keys().map(undo).collect(), readings.into_iter().map(promise).collect());
    tuned
}
