//! When the stages of a table's life run.
//!
//! A stage without `every` looks for rows that are due after each transaction that inserts, so that it keeps step with
//! the inserts at any weight. A timer serves the batches, and the rows that grow old while nothing is inserted.

use vacsim_heap::{Reader, Writer};
use vacsim_pg::SimTime;
use vacsim_relation::{Access, Relation, Session};
use vacsim_vacuum::Server;
use vacsim_xact::Stamp;

use super::statement::search_effort;
use super::stream::{StreamTarget, Transacted, begin};
use crate::plan::TablePlan;
use crate::queue::Ticket;

/// The timer of the stages without `every` goes off so many times in the shortest `after`, but not more often than this.
const POLLS_PER_AGE: u64 = 1024;
const MIN_POLL_INTERVAL: SimTime = SimTime::from_secs(1);

struct StageClock {
    access: Access,
    batches: Option<Batches>,
}

#[derive(Clone, Copy)]
struct Batches {
    every: SimTime,
    next: SimTime,
}

/// The stages of one table.
pub(crate) struct LifeStream {
    stages: Vec<StageClock>,
    /// The first of the stages' backends among those of the table.
    first_backend: usize,
    poll_interval: SimTime,
    /// Steps may insert rows at any time.
    has_steps: bool,
    /// Its timer.
    pub(crate) ticket: Ticket,
}

impl LifeStream {
    /// None for a table without a life.
    pub(crate) fn new(plan: &TablePlan, first_backend: usize) -> Option<Self> {
        let life = &plan.definition.life;
        let stages = life.stages.iter().zip(&plan.life).map(|(stage, given)| StageClock {
            access: stage.access,
            batches: given.every.zip(given.first_batch()).map(|(every, next)| Batches { every, next }),
        });
        let ages = plan.life.iter().filter(|stage| stage.every.is_none()).map(|stage| stage.after.unwrap_or_default());
        let poll_interval = |age: SimTime| SimTime::from_nanos(age.as_nanos() / POLLS_PER_AGE).max(MIN_POLL_INTERVAL);
        (!life.stages.is_empty()).then(|| Self {
            stages: stages.collect(),
            first_backend,
            poll_interval: ages.min().map_or(SimTime::NEVER, poll_interval),
            has_steps: !plan.steps.is_empty(),
            ticket: Ticket::default(),
        })
    }

    pub(crate) fn stage_count(&self) -> usize {
        self.stages.len()
    }

    /// Whether a stage reads from the head of a queue.
    pub(crate) fn picks_oldest(&self) -> bool {
        self.stages.iter().any(|stage| matches!(stage.access, Access::Index(_)))
    }

    /// When the timer must next go off. Batches whose time has passed behind a lock are left out.
    pub(crate) fn next_time(&mut self, now: SimTime, relation: &Relation, inserts_per_s: f64) -> SimTime {
        let (has_young_rows, weight) = (relation.has_young_rows() || inserts_per_s > 0.0, relation.weight());
        let mut next = SimTime::NEVER;
        if self.poll_interval < SimTime::NEVER && (has_young_rows || self.has_steps || now == SimTime::ZERO) {
            // The inserts themselves keep a miniature's stages going, so it needs the timer even less.
            let gap_s = if inserts_per_s > 0.0 { (weight / inserts_per_s).min(weight) } else { 0.0 };
            next = now + self.poll_interval.max(SimTime::from_secs_f64(gap_s));
        }
        for batches in self.stages.iter_mut().filter_map(|stage| stage.batches.as_mut()) {
            let every = batches.every.as_nanos();
            batches.next += SimTime::from_nanos((now - batches.next).as_nanos().div_ceil(every) * every);
            next = next.min(batches.next);
        }
        next
    }

    /// Whether a stage looks for rows now. A batch does if its time has come, which this uses up.
    pub(crate) fn takes_turn(&mut self, position: usize, now: SimTime) -> bool {
        let Some(batches) = &mut self.stages[position].batches else { return true };
        let is_due = batches.next <= now;
        if is_due {
            batches.next += batches.every;
        }
        is_due
    }

    /// Runs a stage's transaction if any row is due. Its counts are left open.
    #[inline]
    pub(crate) fn transact(
        &self,
        position: usize,
        target: StreamTarget<'_>,
        server: &mut Server,
    ) -> Option<Transacted> {
        let StreamTarget { database, relation, process, walks } = target;
        if !relation.has_row_due(position) {
            return None;
        }
        let (stage, backend) = (&self.stages[position], self.first_backend + position);
        let (xid, view) = begin(&mut server.transactions, database, true);
        let writer = Writer { stamp: Stamp::new(xid, false), backend };
        let mut session = Session { reader: Reader::new(view, false), writer, io: process.io(&mut server.storage) };
        if let Access::Index(_) = stage.access {
            let picks = if stage.batches.is_some() { 1.0 } else { relation.weight() };
            walks.walk(stage.access, picks, relation, &mut session);
        }
        Some(Transacted {
            backend,
            rows: relation.run_stage(position, &mut session) + search_effort(stage.access, relation),
        })
    }

    /// The interval between the batches of a stage; 0 if it has none.
    pub(crate) fn interval(&self, position: usize) -> SimTime {
        self.stages[position].batches.map_or(SimTime::ZERO, |batches| batches.every)
    }
}
