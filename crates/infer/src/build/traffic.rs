//! A table's statements, as a workload for each form.

use vacsim::scenario::{Operation, Pick, Recurrence, Stage, Statement, Table};
use vacsim_ingest::statistics::{Counters, Verb};

use super::model::RemarkedWorkload;
use super::period::Period;
use super::remarks::{Guess, Remark};
use super::{access, rates, toast};
use crate::hypothesis::Hypothesis;
use crate::hypothesis::Shape;
use crate::hypothesis::{Place, Tier};
use crate::math::{ratio, rounded, whole_millis};
use crate::observed::forms::Form;
use crate::observed::jobs::Schedule;
use crate::observed::{MIN_READS_PER_CHANGE, Observed, sample, turnover};

/// A statement keeps its many rows only if it ran this often, in all and each second. Fewer arrivals would add noise.
const MIN_CALLS: f64 = 100.0;
const MIN_CALLS_S: f64 = 2.0;
/// Reads are written up to this many for each change; more would prune and mark nothing more.
const MAX_READS_PER_CHANGE: f64 = 2.0;
/// A batch that is written as a workload takes this long, and has at least so many statements.
const BATCH_S: f64 = 0.1;
const RUNS_OF_A_BATCH: f64 = 12.0;
const STATEMENT: &str = ".transaction[0]";
const PICK: &str = "pick, to match the marks and dead rows that updates left";

struct Traffic<'a> {
    observed: &'a Observed<'a>,
    hypothesis: &'a Hypothesis,
    period: Period<'a>,
    table: &'a Table,
    tiers: Vec<Tier>,
    workloads: Vec<RemarkedWorkload>,
}

/// `forms` are the updates that are not stages of the table's life.
pub(super) fn workloads<'a>(
    observed: &'a Observed<'a>,
    hypothesis: &'a Hypothesis,
    period: Period<'a>,
    table: &'a Table,
    forms: &[Form],
    keeps_schedules: bool,
) -> Vec<RemarkedWorkload> {
    let mut traffic =
        Traffic { observed, hypothesis, period, table, tiers: hypothesis.skew.tiers(), workloads: Vec::new() };
    let mut forms = forms.to_vec();
    match hypothesis.shape {
        Shape::Replaced => traffic.replacements(),
        Shape::KeySpace => {
            let is_stated = forms.iter().any(Form::is_upsert);
            let upserts: Vec<_> = forms.extract_if(.., |form| form.is_upsert() || !is_stated).collect();
            traffic.upserts(hypothesis.keys(observed), &upserts);
        }
        Shape::Steady(_) | Shape::Thinned(_) | Shape::Independent => traffic.inserts(),
    }
    if observed.is_shapeless() {
        traffic.assumed_updates();
    }
    for form in &forms {
        match form.schedule.filter(|_| keeps_schedules) {
            Some(schedule) => traffic.batches(form, schedule),
            None => traffic.updates(form),
        }
    }
    if matches!(hypothesis.shape, Shape::Independent | Shape::KeySpace) {
        let job = turnover::purge(observed).filter(|_| keeps_schedules && !observed.is_history);
        traffic.deletes(job.map(|job| job.stretched(hypothesis.period)));
    }
    traffic.reads();
    traffic.key_checks();
    traffic.workloads
}

impl Traffic<'_> {
    fn add(&mut self, statement: Statement, rows: &dyn Fn(&Counters) -> f64, remarks: Vec<Remark>) {
        let workload = rates::workload(self.observed, self.period, statement, rows);
        self.workloads.extend(workload.map(|workload| RemarkedWorkload { workload, remarks }));
    }

    /// Adds a workload for each tier of the skew.
    fn add_picking(&mut self, statement: &Statement, rows: &dyn Fn(&Counters) -> f64, remarks: &[Remark]) {
        let pick = Remark::guess(Guess::UpdatedRows, STATEMENT, PICK);
        for tier in self.tiers.clone() {
            let remarks = remarks.iter().chain([&pick]).cloned().collect();
            self.add(self.picking(statement.clone(), tier), &|counts| tier.picks * rows(counts), remarks);
        }
    }

    fn picking(&self, mut statement: Statement, tier: Tier) -> Statement {
        let loses_rows = self.observed.totals.counts.deletes > 0.0 && self.hypothesis.shape == Shape::Independent;
        let loses_oldest = loses_rows && !self.hypothesis.deletes_anywhere;
        let hot = Pick::Hot { hot: rounded(tier.rows), share: 1.0 };
        let place = self.hypothesis.skew.place;
        statement.pick = match place {
            _ if tier.rows >= 1.0 && loses_rows => Pick::Live,
            _ if tier.rows >= 1.0 => Pick::Uniform,
            Place::Oldest | Place::Interleaved | Place::Scattered if !loses_oldest => hot,
            _ => Pick::Newest((rounded(tier.rows * self.observed.rows()) as u64).max(1)),
        };
        statement.scattered = statement.pick == hot && place != Place::Oldest;
        let run =
            if place == Place::Interleaved { 2.0 * self.observed.rows_per_page() } else { self.hypothesis.together };
        statement.scattered_by = Some(run.min(1e3) as u32).filter(|rows| *rows > 1 && statement.scattered);
        statement.retry = true;
        statement
    }

    /// The rows of one call. They are consecutive in a scenario, and would run off the end of a table not much larger.
    fn rows_at_once(&self, rows: f64, at_once: f64, most: f64) -> Option<u32> {
        let calls = MIN_CALLS.max(MIN_CALLS_S * self.observed.totals.seconds);
        Some(at_once.min(rows / calls).min(most).min(1e6).round() as u32).filter(|rows| *rows > 1)
    }

    fn inserts(&mut self) {
        let (mut statement, counts) =
            (Statement::new(Operation::Insert, &self.table.name), self.observed.totals.counts);
        // An update gives a row another xmin.
        let sampled = if counts.updates == 0.0 { sample::rows_per_transaction(self.observed) } else { 0.0 };
        statement.rows = self.rows_at_once(
            counts.inserts,
            sampled.max(self.observed.statements.rows_per_call(Verb::Insert)),
            f64::MAX,
        );
        // Where the two are one rate, the deletes are a second measure of it.
        let is_one_rate = matches!(self.hypothesis.shape, Shape::Steady(retention) if retention.every_s.is_none())
            && (counts.deletes / counts.inserts - 1.0).abs() < 0.2;
        let deletes = if is_one_rate { 0.5 } else { 0.0 };
        let rollback = self.observed.rollback;
        let tried = if self.observed.is_history { 1.0 } else { 1.0 / (1.0 - rollback) };
        self.add(
            statement,
            &|counts| tried * (counts.inserts + deletes * (counts.deletes - counts.inserts)),
            Vec::new(),
        );
        self.workloads.iter_mut().for_each(|inserts| inserts.workload.rollback = rounded(rollback));
    }

    fn replacements(&mut self) {
        let is_unique =
            |name: &String| self.table.indexes.iter().any(|index| index.unique && index.columns.contains(name));
        let mut statement = Statement::new(Operation::Replace, &self.table.name);
        let is_key = |name: &String| self.observed.attribute_named(name).is_some_and(|it| self.observed.is_key(it));
        let names = self.table.columns.iter().map(|column| &column.name);
        statement.set = names.filter(|name| is_key(name) && !is_unique(name)).cloned().collect();
        if let Some(real) = self.observed.statements.main(Verb::Delete) {
            access::follow(self.observed, real, &mut statement);
            let most = self.table.rows as f64 / 100.0;
            statement.rows = self.rows_at_once(self.observed.totals.counts.deletes, real.rows / real.calls, most);
        }
        let remark =
            Remark::guess(Guess::Steady, STATEMENT, "a delete and an insert of one key, as the two keep exact step");
        self.add_picking(&statement, &|counts| counts.deletes, &[remark]);
    }

    /// Popular keys are there already, so their upserts are written as updates.
    fn upserts(&mut self, keys: f64, forms: &[Form]) {
        let (hits, counts): (f64, _) = (forms.iter().map(|form| form.rows).sum(), self.observed.totals.counts);
        let popular: Vec<_> = self.tiers.iter().filter(|tier| tier.is_popular()).copied().collect();
        let others = counts.inserts + hits * (1.0 - popular.iter().map(|tier| tier.picks).sum::<f64>());
        for form in forms {
            let (update, part) = (self.statement_of(form), ratio(form.rows, hits));
            for tier in &popular {
                let rows = |counts: &Counters| {
                    counts.updates * ratio(form.rows * tier.picks, self.observed.totals.counts.updates)
                };
                let workload = rates::workload(self.observed, self.period, self.picking(update.clone(), *tier), &rows);
                let remarks = vec![Remark::guess(Guess::UpdatedRows, STATEMENT, PICK)];
                self.workloads.extend(workload.map(|workload| RemarkedWorkload { workload, remarks }));
            }
            let mut upsert = update;
            (upsert.operation, upsert.keys, upsert.rows) =
                (Operation::Upsert, Some(rounded(keys).clamp(1.0, 1e12) as u64), None);
            if toast::rewritten_share(self.observed, self.table) > 0.5 {
                upsert.set.extend(toast::names(self.table));
            }
            let remark =
                Remark::guess(Guess::KeySpace, STATEMENT, "keys, from the share of the upserts that found their key");
            self.add(upsert, &|_| part * others, vec![remark]);
        }
    }

    fn statement_of(&self, form: &Form) -> Statement {
        let (set, is_idle) = access::columns_to_set(self.table, form);
        let mut statement = Statement::update(&self.table.name, set);
        // The rows of a batch are updated before any of them can be pruned, as neighbours are.
        let together = form.schedule.map_or(self.hypothesis.together_in(self.observed, form), |job| job.rows);
        statement.rows = Some(together.min(self.observed.rows() / 20.0).min(1e3) as u32).filter(|rows| *rows > 1);
        statement.shift = if is_idle { Some(0) } else { form.shifts.then_some(1) };
        form.statement.iter().for_each(|real| access::follow(self.observed, real, &mut statement));
        // One scan serves all the rows of a call.
        statement.seq_scan &= form.at_once < 2.0 * f64::from(statement.rows.unwrap_or(1));
        statement
    }

    fn updates(&mut self, form: &Form) {
        let plain = self.statement_of(form);
        let mut rewriting = plain.clone();
        if rewriting.shift == Some(0) {
            rewriting.set.clear();
        }
        rewriting.shift = None;
        rewriting.set.extend(toast::names(self.table));
        let remark = match form.statement {
            Some(_) => Remark::fact(STATEMENT, "set is from pg_stat_statements"),
            None => Remark::guess(Guess::UpdatedColumns, STATEMENT, "set, to match the share of HOT updates"),
        };
        let rewritten = match toast::rewritten_share(self.observed, self.table) {
            ..0.005 => 0.0,
            0.995.. => 1.0,
            share => share,
        };
        let of_updates = ratio(form.rows, self.observed.totals.counts.updates);
        for (statement, part) in [(plain, 1.0 - rewritten), (rewriting, rewritten)] {
            self.add_picking(&statement, &|counts| counts.updates * of_updates * part, std::slice::from_ref(&remark));
        }
    }

    /// A job that takes runs of neighbours. There are enough runs for their number to vary little by chance.
    fn batches(&mut self, form: &Form, schedule: Schedule) {
        let (known, run) = (self.workloads.len(), schedule.rows / RUNS_OF_A_BATCH);
        let rows = schedule.rows * self.observed.totals.seconds / BATCH_S;
        self.updates(&Form { rows, schedule: Some(Schedule { rows: run, ..schedule }), ..form.clone() });
        self.recur(known, schedule);
    }

    /// Makes the workloads from a position on run as the batches of a job.
    fn recur(&mut self, known: usize, schedule: Schedule) {
        let [every, length] = [schedule.every_s, BATCH_S].map(whole_millis);
        let recurrence = Recurrence::new(every, length, schedule.next(self.period.start_s(self.observed)));
        self.workloads[known..].iter_mut().for_each(|one| one.workload.recurs = Some(recurrence));
    }

    /// Only the updates that can be HOT leave a trace of their place in `n_dead_tup`, so the others stay even.
    fn assumed_updates(&mut self) {
        let (hypothesis, name) = (self.hypothesis, &self.table.name);
        let not_hot = |counts: &Counters| (counts.updates - counts.hot_updates).max(0.0);
        let keyed = |counts: &Counters| hypothesis.keyed * not_hot(counts);
        let swept = |counts: &Counters| match hypothesis.skew.hot < 1.0 {
            true => (counts.updates - keyed(counts)).min(hypothesis.swept * not_hot(counts)),
            false => 0.0,
        };
        let remarks = [Remark::guess(Guess::UpdatedColumns, STATEMENT, "set, to match the share of HOT updates")];
        let (plain, even) = (Statement::update(name, ["value"]), Tier { rows: 1.0, picks: 1.0 });
        self.add_picking(&plain, &|counts| counts.updates - keyed(counts) - swept(counts), &remarks);
        self.add(self.picking(plain, even), &swept, remarks.to_vec());
        self.add(self.picking(Statement::update(name, ["key"]), even), &keyed, remarks.to_vec());
    }

    fn deletes(&mut self, job: Option<Schedule>) {
        let (mut delete, known) = (Statement::new(Operation::Delete, &self.table.name), self.workloads.len());
        (delete.pick, delete.retry) =
            if self.hypothesis.deletes_anywhere { (Pick::Live, true) } else { (Pick::Oldest, false) };
        let batched = job.map(|job| job.rows * self.observed.totals.seconds / BATCH_S);
        let remark = Remark::guess(Guess::DeletedRows, STATEMENT, "pick, from the rates and the pages that lost rows");
        self.add(delete, &|counts| batched.unwrap_or(counts.deletes), vec![remark]);
        job.into_iter().for_each(|job| self.recur(known, job));
    }

    /// The scans that the writes do not explain. They matter only where rows die.
    fn reads(&mut self) {
        let (observed, totals) = (self.observed, &self.observed.totals);
        let changes_s = totals.per_s(totals.counts.changes());
        let remark = || vec![Remark::fact(STATEMENT, "reads, which prune pages and mark dead index entries")];
        let first_tier = self.tiers[0];
        for (index, scans_s) in observed.scanned().filter(|_| changes_s > 0.0) {
            let is_own = |via: &Option<String>| via.as_ref().map_or(index.primary, |via| *via == index.name);
            let statements =
                self.workloads.iter().map(|one| (&one.workload.transaction[0], rates::mean(&one.workload)));
            let writes =
                statements.filter(|(it, _)| it.operation != Operation::Insert && !it.seq_scan && is_own(&it.via));
            let stages = self.table.life.iter().filter(|stage| is_own(&stage.via) && !stage.seq_scan);
            let checks_s = if index.primary { observed.key_checks_s } else { 0.0 };
            let explained_s =
                writes.map(|(_, rate)| rate).sum::<f64>() + stages.count() as f64 * observed.inserts_s() + checks_s;
            let reads_s = (scans_s - explained_s).min(MAX_READS_PER_CHANGE * changes_s);
            if reads_s < MIN_READS_PER_CHANGE * changes_s || self.hypothesis.reads_written_rows {
                continue;
            }
            let mut read = Statement::new(Operation::Select, &self.table.name);
            read.via = Some(index.name.clone());
            if !index.predicate_columns.is_empty() {
                read.pick = Pick::Oldest;
                self.add(read, &|_| reads_s * totals.seconds, remark());
            } else if self.table.life.is_empty() {
                self.add_picking(&read, &|_| reads_s * totals.seconds, &remark());
            } else if self.hypothesis.roles.iter().any(|role| role.stages > 0) && first_tier.rows >= 1.0 {
                // The rows that are still on their way through the stages.
                let stages = self.table.life.iter().filter(|stage| stage.operation == Operation::Update);
                let lag = |it: &Stage| {
                    it.keep.unwrap_or((it.after.unwrap_or_default().as_secs_f64() * observed.inserts_s()) as u64)
                };
                read.pick = Pick::Newest(stages.map(lag).max().unwrap_or_default().max(1));
                self.add(read, &|_| reads_s * totals.seconds, remark());
            } else {
                self.add(self.picking(read, first_tier), &|_| reads_s * totals.seconds, remark());
            }
        }
        let is_explained = self.workloads.iter().any(|one| one.workload.transaction[0].seq_scan)
            || self.table.life.iter().any(|stage| stage.seq_scan);
        let scans_s = observed.scans_s(observed.definition.oid).filter(|scans_s| scans_s * totals.seconds >= 3.0);
        if let Some(scans_s) =
            scans_s.filter(|_| changes_s > 0.0 && !is_explained && !self.hypothesis.reads_written_rows)
        {
            let mut scan = Statement::new(Operation::Select, &self.table.name);
            scan.seq_scan = true;
            self.add(scan, &|_| access::heap_scans_s(observed, scans_s.min(changes_s)) * totals.seconds, remark());
        }
    }

    fn key_checks(&mut self) {
        let mut lock = Statement::new(Operation::Lock, &self.table.name);
        let (rows, inserts_s) = (self.observed.rows(), self.observed.inserts_s());
        // A parent that gets rows about as often as its children do is taken to get them together.
        let is_born_together = 100.0 * inserts_s >= self.observed.key_checks_s;
        lock.pick = if is_born_together { Pick::Newest((inserts_s.min(rows) as u64).max(1)) } else { Pick::Live };
        let is_own_traffic = rows > 0.0 && !self.hypothesis.reads_written_rows;
        let checks = if is_own_traffic { self.observed.key_checks_s * self.observed.totals.seconds } else { 0.0 };
        let remarks = vec![Remark::fact(STATEMENT, "the checks of the foreign keys that refer to it")];
        // The rows that are updated most are those that are referred to most.
        match self.hypothesis.skew.hot < 1.0 {
            true => self.add_picking(&lock, &|_| checks, &remarks),
            false => self.add(lock, &|_| checks, remarks),
        }
    }
}
