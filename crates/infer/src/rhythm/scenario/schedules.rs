//! Jobs that are steps, or stages of a row's life.

use vacsim::SimTime;
use vacsim::scenario::{Action, Filter, Operation, Stage, Step, limits};

use super::{Family, Start};
use crate::math::{rounded, share, whole_millis};
use crate::rhythm::{DAY_S, Job, Rhythm, WEEK_S, turnover};

/// A step or a stage is a job of the history if their intervals, or else their rows, are within these factors.
const SAME_INTERVAL: f64 = 1.25;
const SAME_ROWS: f64 = 2.0;

/// Takes the job that is most like a batch of the scenario from the others.
fn take_like(jobs: &mut Vec<Job>, every: SimTime, rows: f64) -> Option<Job> {
    let within = |a: f64, b: f64, factor: f64| a.max(b) <= factor * a.min(b);
    let by_interval = jobs.iter().position(|job| within(job.every_s.value, every.as_secs_f64(), SAME_INTERVAL));
    let like = by_interval.or_else(|| jobs.iter().position(|job| within(job.rows.value, rows, SAME_ROWS)));
    like.map(|at| jobs.remove(at))
}

impl Family<'_> {
    /// The positions of its steps of one kind that recur.
    fn recurring(&self, action: Action) -> Vec<usize> {
        let is_such =
            |at: &usize| self.scenario.steps[*at].action == action && self.scenario.steps[*at].every.is_some();
        self.steps.iter().copied().filter(is_such).collect()
    }

    /// Puts a step on a job's schedule, in the place of the step at `replaced`. It first runs `at` that time.
    fn schedule(&mut self, mut step: Step, job: &Job, at: SimTime, replaced: Option<usize>) {
        let (days, every_s) = if job.rest_days.is_empty() { (1, job.every_s.value) } else { (7, WEEK_S) };
        step.every = Some(whole_millis(every_s));
        let times = (0..days).map(|day| at + SimTime::from_secs_f64(f64::from(day) * DAY_S));
        let works = |time: &SimTime| !job.rest_days.contains(&self.calendar.weekday(self.clock_s + time.as_secs_f64()));
        let timed = |time| {
            step.at = Some(time);
            step.clone()
        };
        let mut steps: Vec<_> = times.filter(works).map(timed).collect();
        if let Some(replaced) = replaced {
            self.scenario.steps[replaced] = steps.remove(0);
        }
        self.scenario.steps.extend(steps);
    }

    /// A TRUNCATE or a manual VACUUM that recurs. A replay has no other record of it, so there it starts with its first run.
    pub(super) fn repeat(&mut self, action: Action, rhythm: &Rhythm) {
        let Some(job) = rhythm.running_jobs().next().filter(|_| self.tables.len() == 1) else { return };
        let (mut step, mut at) = (Step::new(action), self.first_run(job));
        step.table = Some(self.reference());
        if self.start == Start::Replay {
            let since_first_s = (self.clock_s + at.as_secs_f64() - job.runs[0].from_s) / job.every_s.value;
            at = whole_millis(at.as_secs_f64() - since_first_s.round() * job.every_s.value);
        }
        self.schedule(step, job, at, self.recurring(action).first().copied());
    }

    /// Makes a job delete all but the rows that its last run left, and gives their number.
    pub(super) fn purge(&mut self, job: &Job, inserts_s: f64) -> f64 {
        let rows = self.scenario.tables[self.tables[0]].rows as f64;
        // From the scenario's own rows, since `n_live_tup` is an estimate and any difference would be purged at once.
        let kept = match self.start {
            Start::Replay => {
                let last_s = job.runs[job.runs.len() - 1].to_s - self.clock_s;
                rows + self.rows_until(Operation::Insert, last_s) - self.rows_until(Operation::Delete, last_s)
            }
            _ => rows - inserts_s * (self.clock_s - job.last_at_s.value).rem_euclid(job.every_s.value),
        };
        let kept = rounded(kept.clamp(0.0, limits::ROWS as f64)).round();
        let mut step = Step::new(Action::Delete);
        (step.table, step.filter) = (Some(self.reference()), Some(Filter::Keep(kept as u64)));
        self.schedule(step, job, self.first_run(job), self.recurring(Action::Delete).first().copied());
        kept
    }

    /// Whether the table's rows have a life that ends with a delete. If so, that keeps the time of the purge. But such a
    /// life holds the table at one size, so one that `gains_rows` loses that stage.
    pub(super) fn time_last_stage(&mut self, deletes: &Rhythm, gains_rows: bool) -> bool {
        let schedule = turnover::purge(deletes).map(|job| (whole_millis(job.every_s.value), self.first_run(job)));
        let life = &mut self.scenario.tables[self.tables[0]].life;
        let is_delete = |stage: &Stage| stage.operation == Operation::Delete;
        let Some(last) = life.iter().rposition(is_delete) else { return false };
        if gains_rows
            && life.iter().position(is_delete) == Some(last)
            && life[last].share.is_none()
            && !life[last].random
        {
            life.remove(last);
            return false;
        }
        if let Some((every, at)) = schedule {
            (life[last].every, life[last].at) = (Some(every), Some(at.min(every)));
        }
        true
    }

    /// Puts the steps and stages that update on the schedules of their jobs, and gives the updates that are left.
    pub(super) fn without_scheduled_updates(&mut self, mut updates: Rhythm, inserts_s: f64) -> Rhythm {
        updates.jobs.retain(|job| !job.has_ended);
        let (mut others_s, table_rows) = (0.0, self.scenario.tables[self.tables[0]].rows as f64);
        for at in self.recurring(Action::Update) {
            let mut step = self.scenario.steps[at].clone();
            let (Some(Filter::Random(own_share)), Some(every)) = (step.filter, step.every) else { continue };
            match take_like(&mut updates.jobs, every, own_share * table_rows) {
                Some(job) if self.tables.len() == 1 => {
                    step.filter = Some(Filter::Random(rounded(share(job.rows.value, table_rows.max(1.0)))));
                    self.schedule(step, &job, self.first_run(&job), Some(at));
                }
                Some(_) => {}
                None => others_s += own_share * table_rows / every.as_secs_f64(),
            }
        }
        let mut life = std::mem::take(&mut self.scenario.tables[self.tables[0]].life);
        for stage in life.iter_mut().filter(|stage| stage.operation == Operation::Update) {
            let rows_s = stage.share.unwrap_or(1.0) * inserts_s;
            match stage.every.and_then(|every| take_like(&mut updates.jobs, every, rows_s * every.as_secs_f64())) {
                Some(job) => {
                    let every = whole_millis(job.every_s.value);
                    (stage.every, stage.at) = (Some(every), Some(self.first_run(&job).min(every)));
                }
                None => others_s += rows_s,
            }
        }
        self.scenario.tables[self.tables[0]].life = life;

        // What else the scenario updates comes out of the ordinary traffic first, and then out of the jobs.
        let (left_s, jobs_s) = (updates.mean_rate() - others_s, updates.mean_rate() - updates.rate.value);
        updates.rate.value = (updates.rate.value - others_s).max(0.0);
        updates.jobs.iter_mut().for_each(|job| job.rows.value *= share(left_s, jobs_s));
        updates
    }
}
