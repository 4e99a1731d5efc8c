//! What came of each step that changes many rows once, or that rewrites a table.

use std::collections::HashSet;

use serde::Serialize;
use vacsim::report::{RelationName, Rewrite, TableReport};
use vacsim::scenario::{Action, Step};
use vacsim::{Report, Scenario};
use vacsim_pg::human::{bytes, counted, duration, number};

use crate::run::{PAGE_BYTES, ratio};

/// Of a scenario with more such steps, the last are accounted for. Those of a variant come last.
const MAX_ACCOUNTS: usize = 8;
/// A rewrite that wins less than this share has no bloat to come back.
const SLIGHT_GAIN: f64 = 0.02;

/// What came of one step of maintenance. Sizes are those of the table with its indexes, partitions and TOAST, or for a
/// REINDEX of the indexes alone. Of a rewrite on a schedule, the figures are those of the first time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Account {
    /// Its position among the scenario's steps.
    pub step: usize,
    /// The table, as the step names it.
    pub table: String,
    /// That table by its full name.
    pub relation: RelationName,
    /// When it is done. Batches may go on past the end of the run.
    pub done_s: f64,
    /// The size before it.
    pub bytes_before: f64,
    /// The size after a rewrite, or else at the end of the run.
    pub bytes_after: f64,
    /// The most space that it needs beyond the size before.
    pub extra_bytes: f64,
    /// For how long it blocks queries.
    pub lock_s: f64,
    /// After a rewrite, the time until half of the space won is lost again; none if that does not happen in the run.
    pub bloat_back_s: Option<f64>,
    /// The same in words.
    pub summary: String,
}

impl Account {
    pub(crate) fn all(scenario: &Scenario, report: &Report) -> Vec<Self> {
        let account = |(position, step): (usize, &Step)| {
            let is_once = step.at.or(step.after).is_some() && (step.every.is_none() || step.batch.is_some());
            let rewrites: Vec<_> = report.rewrites.iter().filter(|rewrite| rewrite.step == position).collect();
            let source = || scenario.table_position(step.table.as_ref()?);
            let family = || Some(Family::of(report, source()?));
            let account = match step.action {
                Action::Delete | Action::Update if is_once => of_bulk_change(scenario, position, &family()?),
                _ if rewrites.is_empty() => return None,
                _ => of_rewrites(step, &rewrites, &family()?),
            };
            let relation = (&scenario.tables[source()?]).into();
            Some(Self { step: position, table: step.table.clone()?, relation, ..account })
        };
        let mut accounts: Vec<_> =
            scenario.steps.iter().enumerate().rev().filter_map(account).take(MAX_ACCOUNTS).collect();
        accounts.reverse();
        accounts
    }
}

/// A table of the scenario with its partitions and TOAST.
struct Family<'a> {
    report: &'a Report,
    tables: Vec<&'a TableReport>,
}

impl<'a> Family<'a> {
    fn of(report: &'a Report, source: usize) -> Self {
        Self { report, tables: report.tables.iter().filter(|table| table.source == source).collect() }
    }

    /// A sum over its tables at each sample from a time on, with the sample's time.
    fn since(&self, from_s: f64, figure: impl Fn(&TableReport, usize) -> Option<u64>) -> Vec<(f64, f64)> {
        let times = self.report.series.time_s.iter().enumerate().filter(|(_, time_s)| **time_s >= from_s);
        times
            .map(|(at, time_s)| (*time_s, self.tables.iter().filter_map(|it| figure(it, at)).sum::<u64>() as f64))
            .collect()
    }

    fn bytes_since(&self, from_s: f64) -> Vec<(f64, f64)> {
        let pages = self.since(from_s, |it, at| Some(it.series.heap_pages.get(at)? + it.series.index_pages.get(at)?));
        pages.into_iter().map(|(time_s, pages)| (time_s, pages * PAGE_BYTES)).collect()
    }
}

fn peak(samples: &[(f64, f64)]) -> f64 {
    samples.iter().map(|(_, value)| *value).fold(0.0, f64::max)
}

fn batches(scenario: &Scenario, step: &Step) -> Option<u64> {
    step.batch?;
    step.batches(&scenario.tables[scenario.table_position(step.table.as_ref()?)?])
}

/// When a step that runs once, or its last batch, is done.
pub(crate) fn done_s(scenario: &Scenario, position: usize) -> f64 {
    (scenario.earliest_start(position).unwrap_or_default() + scenario.own_time(&scenario.steps[position])).as_secs_f64()
}

/// When the last batch of any step runs; 0 if none goes by batches.
pub(crate) fn last_batch_s(scenario: &Scenario) -> f64 {
    (0..scenario.steps.len())
        .filter(|at| scenario.steps[*at].batch.is_some())
        .map(|at| done_s(scenario, at))
        .fold(0.0, f64::max)
}

fn of_bulk_change(scenario: &Scenario, position: usize, family: &Family<'_>) -> Account {
    let (step, done_s) = (&scenario.steps[position], done_s(scenario, position));
    let start_s = scenario.earliest_start(position).unwrap_or_default().as_secs_f64();
    let (name, verb) = (
        step.table.as_deref().unwrap_or_default(),
        if step.action == Action::Delete { "delete from" } else { "update of" },
    );
    let all = family.bytes_since(0.0);
    let bytes_before = all.iter().rfind(|(time_s, _)| *time_s < start_s).or(all.first()).map_or(0.0, |(_, size)| *size);
    let (bytes_after, peak_bytes) = (all.last().map_or(0.0, |(_, size)| *size), peak(&family.bytes_since(start_s)));
    let when = match batches(scenario, step) {
        Some(batches) => format!("takes {} batches, the last after {}", number(batches as f64), duration(done_s)),
        None => format!("runs in one transaction after {}", duration(done_s)),
    };
    let mut summary = format!("The {verb} {name} {when}");
    if done_s > family.report.duration_s {
        summary += ", which is past the end of the run; --for makes the run longer";
    }
    let dead = peak(&family.since(start_s, |table, at| table.series.dead_tuples_peak.get(at).copied()));
    let wasted = family.tables.iter().map(|table| table.wasted_pages()).sum::<u64>() as f64 * PAGE_BYTES;
    let [before, after] = [bytes_before, bytes_after].map(bytes);
    let size = if before == after { format!("stays at {after}") } else { format!("goes from {before} to {after}") };
    summary += &format!(
        ". The table has up to {} dead tuples, and gets {}. With its indexes it {size}, of which a rewrite would give \
         back {}.",
        number(dead),
        counted(family.tables.iter().map(|table| table.totals.count).sum(), "vacuum"),
        bytes(wasted)
    );
    let extra_bytes = (peak_bytes - bytes_before).max(0.0);
    Account { done_s, bytes_before, bytes_after, extra_bytes, summary, ..Account::default() }
}

fn of_rewrites(step: &Step, rewrites: &[&Rewrite], family: &Family<'_>) -> Account {
    // A step rewrites the partitions in turn, and comes to one again only the next time.
    let mut seen = HashSet::new();
    let first: Vec<_> = rewrites.iter().take_while(|rewrite| seen.insert(&rewrite.table)).collect();
    let sum = |figure: fn(&Rewrite) -> f64| first.iter().map(|rewrite| figure(rewrite)).sum::<f64>();
    let mut account = Account {
        done_s: first.iter().map(|rewrite| rewrite.start_s + rewrite.elapsed_s).fold(0.0, f64::max),
        bytes_before: sum(|rewrite| rewrite.bytes_before as f64),
        bytes_after: sum(|rewrite| rewrite.bytes_after as f64),
        extra_bytes: first.iter().map(|rewrite| rewrite.extra_bytes).max().unwrap_or(0) as f64,
        lock_s: sum(|rewrite| rewrite.lock_s),
        ..Account::default()
    };
    let command = match (step.action, step.concurrently) {
        (Action::Reindex, true) => "REINDEX CONCURRENTLY",
        (Action::Reindex, false) => "REINDEX",
        (Action::Repack, _) => "The repack",
        _ => "VACUUM FULL",
    };
    let (name, time) = (step.table.as_deref().unwrap_or_default(), duration(sum(|rewrite| rewrite.elapsed_s)));
    let lock = if account.lock_s > 0.0 {
        format!("blocks queries for {}", duration(account.lock_s))
    } else {
        "blocks no query".to_owned()
    };
    let meanwhile = format!("It needs {} more meanwhile, and {lock}.", bytes(account.extra_bytes));
    if !first.iter().all(|rewrite| rewrite.finished) {
        account.bytes_after = account.bytes_before;
        account.summary =
            format!("{command} of {name} has run for {time} when the run ends, and has won nothing yet. {meanwhile}");
        return account;
    }
    let won = account.bytes_before - account.bytes_after;
    let sizes = format!("from {} to {}", bytes(account.bytes_before), bytes(account.bytes_after));
    account.summary =
        format!("{command} of {name} takes {time}, and wins {} ({sizes}). {meanwhile}", bytes(won.max(0.0)));
    if won > SLIGHT_GAIN * account.bytes_before {
        account.bloat_back_s = bloat_back_s(&account, step.action == Action::Reindex, family);
        account.summary += &match account.bloat_back_s {
            Some(back_s) => format!(" Half of that is lost again within {}.", duration(back_s)),
            None => " Less than half of that is lost again in the run.".to_owned(),
        };
    }
    let times = rewrites.iter().filter(|rewrite| rewrite.table == first[first.len() - 1].table).count();
    if times > 1 {
        let lock_s: f64 = rewrites.iter().map(|rewrite| rewrite.lock_s).sum();
        let locks =
            if lock_s > 0.0 { format!(", and blocks queries for {} in all", duration(lock_s)) } else { String::new() };
        account.summary += &format!(" It runs {times} times{locks}.");
    }
    account
}

/// It goes by the bytes for each row, since new rows are no bloat.
fn bloat_back_s(rewrite: &Account, of_indexes: bool, family: &Family<'_>) -> Option<f64> {
    let sizes = family.since(rewrite.done_s, |table, at| {
        Some(table.series.index_pages.get(at)? + if of_indexes { 0 } else { *table.series.heap_pages.get(at)? })
    });
    let rows =
        family.since(rewrite.done_s, |table, at| table.series.live_tuples.get(at).copied().filter(|_| !table.is_toast));
    let half_way = ratio((rewrite.bytes_before + rewrite.bytes_after) / 2.0, rows.first()?.1);
    let back =
        sizes.iter().zip(&rows).find(|((_, pages), (_, rows))| *rows > 0.0 && pages * PAGE_BYTES >= half_way * rows);
    back.map(|((time_s, _), _)| time_s - rewrite.done_s)
}
