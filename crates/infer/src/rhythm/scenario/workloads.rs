//! The workloads of one kind of write: their ordinary traffic, and their part in each job.

use vacsim::SimTime;
use vacsim::scenario::{GrowthRate, Operation, Pick, Recurrence, Statement, Workload, limits};
use vacsim_pg::human::significant;

use super::{Family, Start};
use crate::math::{ratio, rounded, whole_millis};
use crate::rhythm::{Job, Rhythm};

/// A job takes longer where it would otherwise have more than this share of the greatest rate. That leaves room for growth.
const PEAK_SHARE: f64 = 0.01;

/// One way to write the rows, and its rows a second in each part of the traffic, up to a factor for that part.
struct Form {
    workload: Workload,
    /// Its position in the scenario, if it has one.
    position: Option<usize>,
    ordinary: f64,
    in_jobs: Vec<f64>,
}

fn rows_at_once(workload: &Workload) -> f64 {
    f64::from(workload.transaction[0].rows.unwrap_or(1))
}

/// The rows that a workload writes between two times of the scenario's clock.
fn rows_between(workload: &Workload, from_s: f64, to_s: f64) -> f64 {
    let [mut time, end] = [from_s, to_s].map(|at_s| SimTime::from_secs_f64(at_s.max(0.0)));
    let mut transactions = 0.0;
    while time < end {
        let (rate, next) = workload.rate_at(time);
        (transactions, time) = (transactions + rate * (next.min(end) - time).as_secs_f64(), next);
    }
    transactions * rows_at_once(workload)
}

fn growth(share: f64) -> Option<GrowthRate> {
    GrowthRate::monthly(share).filter(|_| share != 0.0)
}

impl Family<'_> {
    fn doing(&self, operations: &[Operation]) -> impl Iterator<Item = (usize, &Workload)> {
        let all = self.workloads.iter().map(|at| (*at, &self.scenario.workloads[*at]));
        all.filter(|(_, workload)| operations.contains(&workload.transaction[0].operation))
    }

    pub(super) fn rows_until(&self, operation: Operation, to_s: f64) -> f64 {
        self.doing(&[operation]).map(|(_, workload)| rows_between(workload, 0.0, to_s)).sum()
    }

    /// Gives the workloads of some operations a rhythm, between them. Each insert then brings a `follower` with it.
    pub(super) fn set_rates(&mut self, operations: &[Operation], mut rhythm: Rhythm, follower: Option<Operation>) {
        // The mean of the whole history is in the scenario already.
        let is_plain =
            rhythm.jobs.is_empty() && rhythm.curves.is_flat() && rhythm.shift.is_none() && rhythm.growth.is_none();
        if self.start == Start::End && is_plain && rhythm.rate.value > 0.0 && follower.is_none() {
            return;
        }
        rhythm.jobs.retain(|job| !job.has_ended);
        let forms = self.forms(operations, &rhythm.jobs);
        // Partitions hand their traffic on, so only the workloads that run at the start add up to the whole.
        let first = || forms.iter().filter(|form| form.workload.from.is_none());
        let ordinary: f64 = first().map(|form| form.ordinary).sum();
        let in_jobs: Vec<f64> = (0..rhythm.jobs.len()).map(|job| first().map(|form| form.in_jobs[job]).sum()).collect();
        for Form { mut workload, position, ordinary: own, in_jobs: own_in_jobs } in forms {
            if self.start == Start::Replay {
                (workload.from, workload.changes) = (Some(self.from), Vec::new());
            }
            if let Some(operation) = follower {
                let mut statement = self.plain_statement(operation, &workload.transaction[0].table);
                statement.rows = workload.transaction[0].rows;
                workload.transaction.push(statement);
                workload.xids = Some(2.0 * workload.xids.unwrap_or(1.0));
            }
            let parts = rhythm.jobs.iter().zip(own_in_jobs).zip(&in_jobs);
            let mut new: Vec<_> = parts.map(|((job, own), all)| self.job(&workload, job, ratio(own, *all))).collect();
            let steady = steady(workload, &rhythm, ratio(own, ordinary));
            match position.map(|at| &mut self.scenario.workloads[at]) {
                Some(old) if self.start != Start::Replay => *old = steady,
                Some(old) => {
                    old.until = Some(self.from);
                    new.insert(0, steady);
                }
                None => new.insert(0, steady),
            }
            self.scenario.workloads.extend(new.into_iter().filter(|workload| workload.rate > 0.0));
        }
    }

    fn forms(&self, operations: &[Operation], jobs: &[Job]) -> Vec<Form> {
        let alike = |workload: Workload, position| {
            let rows_s = workload.rate * rows_at_once(&workload);
            Form { workload, position, ordinary: rows_s, in_jobs: vec![rows_s; jobs.len()] }
        };
        let form = |(at, workload): (usize, &Workload)| match self.start {
            Start::Replay => self.replayed(at, workload, jobs),
            _ => alike(workload.clone(), Some(at)),
        };
        let mut forms: Vec<_> = self.doing(operations).map(form).collect();
        let can_be_written =
            operations[0] != Operation::Update || self.scenario.tables[self.tables[0]].columns.len() > 1;
        if forms.is_empty() && can_be_written && self.tables.len() == 1 {
            forms.push(alike(Workload::new(1.0, vec![self.plain_statement(operations[0], &self.reference())]), None));
        }
        forms
    }

    /// A replay shows what a job is made of. Its updates are often not HOT, where the ordinary ones are.
    fn replayed(&self, position: usize, workload: &Workload, jobs: &[Job]) -> Form {
        let rows = |from_s: f64, to_s: f64| rows_between(workload, from_s - self.clock_s, to_s - self.clock_s);
        let during = |job: &Job| {
            job.runs.iter().fold((0.0, 0.0), |sum, run| (sum.0 + rows(run.from_s, run.to_s), sum.1 + run.seconds()))
        };
        let (during, all_s): (Vec<_>, _) = (jobs.iter().map(during).collect(), self.from.as_secs_f64());
        let others = during
            .iter()
            .fold((rows_between(workload, 0.0, all_s), all_s), |left, job| (left.0 - job.0, left.1 - job.1));
        // A trace of every form keeps the parts from being 0 in all.
        let trace = 1e-9 * rows_between(workload, 0.0, all_s) / all_s;
        let ordinary = ratio(others.0, others.1).max(trace);
        let in_jobs = during.iter().map(|(rows, seconds)| (rows / seconds - ordinary).max(trace)).collect();
        Form { workload: workload.clone(), position: Some(position), ordinary, in_jobs }
    }

    /// For a write that the scenario has no statement for.
    fn plain_statement(&self, operation: Operation, table: &str) -> Statement {
        let mut statement = Statement::new(operation, table);
        match operation {
            Operation::Update => {
                statement
                    .set
                    .extend(self.scenario.tables[self.tables[0]].columns.last().map(|column| column.name.clone()));
                (statement.pick, statement.retry) = (Pick::Live, true);
            }
            Operation::Delete => statement.pick = Pick::Oldest,
            _ => {}
        }
        statement
    }

    /// A form's `share` of a job.
    fn job(&self, form: &Workload, job: &Job, share: f64) -> Workload {
        let (mut workload, every) = (form.clone(), whole_millis(job.every_s.value));
        let length_s = job.length_s.max(job.rows.value / (PEAK_SHARE * limits::RATE));
        let unit_s = if length_s >= 120.0 { 60.0 } else { 1.0 };
        let length = whole_millis((length_s / unit_s).ceil() * unit_s).min(every);
        let rows = (share * job.rows.value).round();
        workload.rate = rounded(rows / length.as_secs_f64() / rows_at_once(form));
        workload.recurs = Some(Recurrence::new(every, length, self.first_run(job)));
        workload.growth = growth(job.growth);
        if !job.rest_days.is_empty() {
            workload.weekly = (0..7).map(|day| f64::from(!job.rest_days.contains(&day))).collect();
        }
        workload
    }
}

/// A form's `share` of the ordinary traffic.
fn steady(mut workload: Workload, rhythm: &Rhythm, share: f64) -> Workload {
    let written = |factors: &[f64]| factors.iter().map(|factor| significant(*factor, 3)).collect::<Vec<_>>();
    let peak = |factors: &[f64]| factors.iter().copied().fold(1.0, f64::max);
    (workload.daily, workload.weekly) = (written(&rhythm.curves.daily), written(&rhythm.curves.weekly));
    let most = limits::RATE / 4.0 / peak(&workload.daily) / peak(&workload.weekly);
    let rows_s = if share < 1e-6 { 0.0 } else { (share * rhythm.rate.value).min(most) };
    workload.rate = rounded(rows_s / rows_at_once(&workload));
    workload.growth = growth(rhythm.clear_growth());
    workload
}
