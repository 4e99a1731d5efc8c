//! Writing a history's rhythm into a finished scenario.
//!
//! The scenario already says what each statement does and where. This gives the statements their rates over time. A job
//! that the scenario has as a step or as a stage of a life is put on its schedule, and any other becomes a workload
//! that recurs. So nothing counts twice.

mod schedules;
mod workloads;

use std::collections::HashMap;

use vacsim::scenario::{Action, Comments, Operation};
use vacsim::{Scenario, SimTime};
use vacsim_pg::Zone;
use vacsim_pg::human::{duration, number};

use super::history::{Counter, History, Series};
use super::turnover::{self, Turnover};
use super::words::{Sentence, Subject, Words};
use super::{Calendar, DAY_S, Job, MONTH_S, Rhythm};
use crate::math::whole_millis;

/// In a shorter look, the statements that were seen say more of jobs than the counters do.
const MIN_HISTORY_S: f64 = 20.0 * 60.0;
/// Every report repeats so many sentences on each subject. All are in the scenario's comments.
const REPEATED_SENTENCES: [(Subject, usize); 4] =
    [(Subject::Job, 6), (Subject::Size, 2), (Subject::Traffic, 3), (Subject::LeftOut, 3)];

/// How a scenario stands to a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// It replays the history from the first reading. The rhythm goes on from where that ends.
    Replay,
    /// It starts at the history's end, with its mean rates.
    End,
    /// It was made from another look at the server, whose rates the history's replace.
    Apart,
}

/// One table of the history, with its partitions, in a scenario.
struct Family<'a> {
    scenario: &'a mut Scenario,
    /// The positions of its tables, the first of which takes any new step.
    tables: Vec<usize>,
    /// Those of their workloads and steps.
    workloads: Vec<usize>,
    steps: Vec<usize>,
    start: Start,
    /// The Unix time at which the scenario's clock starts.
    clock_s: f64,
    /// When the rhythm takes over.
    from: SimTime,
    calendar: Calendar,
}

/// Gives a scenario's tables the jobs, curves and growth of their histories. Its clock starts at the Unix time `clock_s`.
pub(crate) fn impose(scenario: &mut Scenario, comments: &mut Comments, history: &History, start: Start, clock_s: f64) {
    let Some((first_s, last_s)) = history.ends_s() else { return };
    if start != Start::Apart && last_s - first_s < MIN_HISTORY_S {
        return;
    }
    let calendar = Calendar { utc_offset_s: scenario.origin.utc_offset_s };
    let from = if start == Start::Replay { whole_millis((last_s - clock_s).ceil()) } else { SimTime::ZERO };
    let (mut sentences, members) = (Vec::new(), members(scenario, history));
    for (name, series, Members { tables, workloads, steps }) in &members {
        let (tables, workloads, steps, path) =
            (tables.clone(), workloads.clone(), steps.clone(), format!("table[{}]", tables[0]));
        let own = Family { scenario, tables, workloads, steps, start, clock_s, from, calendar }.follow(name, series);
        own.iter().for_each(|sentence| _ = comments.add(&path, format!("inferred: {}", sentence.text)));
        sentences.extend(own);
    }
    scenario.time_zone.get_or_insert(Zone::Fixed(calendar.utc_offset_s));

    let length = duration(last_s - first_s);
    scenario.inferred.extend(match start {
        Start::Replay => Some(format!("After the history's {length}, the load goes on with the rhythm that it shows.")),
        Start::Apart => Some(format!(
            "For {} of the tables, the rates and their rhythm are those of a history of {length}, and not of the capture.",
            members.len()
        )),
        Start::End => None,
    });
    sentences.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut repeated = 0;
    for (subject, most) in REPEATED_SENTENCES {
        let own = sentences.iter().filter(|sentence| sentence.subject == subject).take(most);
        scenario.inferred.extend(own.inspect(|_| repeated += 1).map(|sentence| sentence.text.clone()));
    }
    if repeated < sentences.len() {
        scenario.inferred.push("The comment above each table in the scenario has the rest of its rhythm.".to_owned());
    }
}

#[derive(Clone, Default)]
struct Members {
    tables: Vec<usize>,
    workloads: Vec<usize>,
    steps: Vec<usize>,
}

/// What belongs to each table of the history that the scenario has.
fn members<'a>(scenario: &Scenario, history: &'a History) -> Vec<(&'a str, &'a Series, Members)> {
    let (names, mut own) = (scenario.table_names(), vec![Members::default(); scenario.tables.len()]);
    for (at, workload) in scenario.workloads.iter().enumerate() {
        let table = workload.transaction.first().and_then(|statement| names.position(&statement.table));
        table.into_iter().for_each(|table| own[table].workloads.push(at));
    }
    for (at, step) in scenario.steps.iter().enumerate() {
        let table = step.table.as_ref().and_then(|name| names.position(name));
        table.into_iter().for_each(|table| own[table].steps.push(at));
    }
    let mut families = HashMap::<&str, HashMap<&str, Members>>::new();
    for (at, (table, own)) in scenario.tables.iter().zip(own).enumerate() {
        // Monitoring knows a partition by its own name, and the server by its parent's.
        for name in [&table.name].into_iter().chain(&table.partition_of) {
            let family = families.entry(name).or_default().entry(table.database()).or_default();
            family.tables.push(at);
            family.workloads.extend(&own.workloads);
            family.steps.extend(&own.steps);
        }
    }
    let mut found = Vec::new();
    for ((database, name), series) in &history.tables {
        let Some(namesakes) = families.get_mut(name.as_str()) else { continue };
        // Monitoring often labels a table with a name of its own for the database.
        let only = namesakes.keys().next().copied().filter(|_| namesakes.len() == 1);
        let is_alone = || history.tables.keys().filter(|(_, other)| other == name).nth(1).is_none();
        let database =
            database.as_deref().filter(|it| namesakes.contains_key(it)).or_else(|| only.filter(|_| is_alone()));
        found.extend(database.and_then(|database| namesakes.remove(database)).map(|own| (name.as_str(), series, own)));
    }
    found
}

impl Family<'_> {
    fn follow(&mut self, name: &str, series: &Series) -> Vec<Sentence> {
        let calendar = self.calendar;
        let counters =
            [Counter::Inserts, Counter::Updates, Counter::Deletes, Counter::Truncated, Counter::ManualVacuums];
        let rhythms = counters.map(|counter| Rhythm::of(series.get(counter), calendar));
        let words = |(counter, rhythm): (Counter, &Rhythm)| Words { table: name, counter, calendar }.all(rhythm);
        let mut sentences: Vec<_> = counters.into_iter().zip(&rhythms).flat_map(words).collect();
        let [inserts, updates, deletes, truncations, vacuums] = rhythms;
        self.repeat(Action::Truncate, &truncations);
        self.repeat(Action::Vacuum, &vacuums);

        let is_known = |counter| !series.get(counter).is_empty();
        // An upsert is counted as the one or the other.
        if self.has(Operation::Upsert) {
            let both = Rhythm::of(&series.sum(&[Counter::Inserts, Counter::Updates]), calendar);
            if is_known(Counter::Inserts) && is_known(Counter::Updates) {
                self.set_rates(&[Operation::Update, Operation::Upsert, Operation::Insert], both, None);
            }
        } else if is_known(Counter::Updates) {
            let rest = self.without_scheduled_updates(updates, inserts.mean_rate());
            self.set_rates(&[Operation::Update], rest, None);
        }

        let turnover = turnover::of((series.get(Counter::Inserts), &inserts), (series.get(Counter::Deletes), &deletes));
        let gains_rows = turnover == Turnover::Drifting && deletes.mean_rate() < inserts.mean_rate();
        let is_tied = self.has(Operation::Replace) || self.time_last_stage(&deletes, gains_rows);
        let turnover = if is_tied { Turnover::Unrelated } else { turnover };
        if is_known(Counter::Deletes) && !is_tied {
            let gained = number((inserts.mean_rate() - deletes.mean_rate()) * DAY_S);
            let growth = gains_rows.then(|| {
                format!("Over the whole history the deletes of {name} fall short, so it gains {gained} rows a day.")
            });
            let (rest, kept) = self.tie(deletes, &inserts, turnover);
            self.set_rates(&[Operation::Delete], rest, None);
            let sentence = |text| Sentence { subject: Subject::Size, weight: inserts.mean_rate(), text };
            sentences.extend(kept.map(|how| format!("{name} keeps its size, since {how}.")).or(growth).map(sentence));
        }
        if is_known(Counter::Inserts) && !self.has(Operation::Upsert) {
            let follower = (turnover == Turnover::InStep).then_some(Operation::Delete);
            self.set_rates(&[Operation::Insert, Operation::Replace], inserts, follower);
        }
        sentences
    }

    /// The deletes that are left to workloads of their own, and what keeps the table's size, if anything does.
    fn tie(&mut self, mut deletes: Rhythm, inserts: &Rhythm, turnover: Turnover) -> (Rhythm, Option<String>) {
        if turnover != Turnover::Unrelated {
            deletes.growth = inserts.growth;
            deletes.jobs.iter_mut().for_each(|job| job.growth = inserts.clear_growth());
        }
        let balance = "its deletes make up for its inserts".to_owned();
        match (turnover, turnover::purge(&deletes).cloned()) {
            (Turnover::Purged, Some(job)) if self.tables.len() == 1 => {
                let kept = self.purge(&job, inserts.mean_rate());
                deletes.jobs.retain(|other| *other != job);
                (deletes, Some(format!("each purge takes it back to {} rows", number(kept))))
            }
            (Turnover::InStep, _) => (Rhythm::default(), Some(balance)),
            (Turnover::Purged | Turnover::Lagging | Turnover::Expiring, _) => {
                // The rows that go now came one lifetime ago, at the rate of that time.
                let life_s = self.scenario.tables[self.tables[0]].rows as f64 / inserts.mean_rate();
                let growth = if turnover == Turnover::Expiring { inserts.clear_growth() } else { 0.0 };
                let factor = inserts.mean_rate() * (1.0 + growth).powf(-life_s / MONTH_S) / deletes.mean_rate();
                deletes.rate.value *= factor;
                deletes.jobs.iter_mut().for_each(|job| job.rows.value *= factor);
                (deletes, Some(balance).filter(|_| growth == 0.0))
            }
            _ => (deletes, None),
        }
    }

    fn has(&self, operation: Operation) -> bool {
        self.workloads.iter().any(|at| self.scenario.workloads[*at].transaction[0].operation == operation)
    }

    /// The name by which a statement or a step reaches its first table.
    fn reference(&self) -> String {
        let table = &self.scenario.tables[self.tables[0]];
        let of_workload = self.workloads.first().map(|at| self.scenario.workloads[*at].transaction[0].table.clone());
        of_workload.unwrap_or_else(|| format!("{}.{}", table.database(), table.qualified_name()))
    }

    /// When a job first runs under the rhythm, by the scenario's clock.
    fn first_run(&self, job: &Job) -> SimTime {
        let from_s = self.clock_s + self.from.as_secs_f64();
        // Readings that are minutes apart do not tell the second.
        let unit_s = if job.last_at_s.margin >= 60.0 { 60.0 } else { 1.0 };
        let at_s = (job.next_at_s(from_s + unit_s) / unit_s).round() * unit_s;
        whole_millis((at_s - self.clock_s).round())
    }
}
