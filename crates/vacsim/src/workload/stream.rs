//! One workload's statements on one table: when its simulated transactions arrive.
//!
//! A miniature gets every k-th transaction, so the gaps between them are sums of k exponential ones. A batch of rows
//! stays whole and becomes rarer, until it is longer than a page or two; beyond that it is shortened.

use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, Exp1, Gamma};
use rand_pcg::Pcg64Mcg;
use vacsim_buffers::Process;
use vacsim_heap::{Reader, Writer};
use vacsim_pg::{SimTime, Xid};
use vacsim_relation::{ROWS_AHEAD, Relation, Session, mix};
use vacsim_vacuum::Server;
use vacsim_xact::{Stamp, Transactions, View};

use super::statement::{PreparedStatement, QueueWalks, search_effort};
use crate::ids::{DatabaseId, WorkloadId};
use crate::plan::WorkloadPlan;
use crate::queue::Ticket;
use crate::scenario::{Operation, Pick};

const MAX_WHOLE_BATCH_ROWS: f64 = 128.0;
/// A smaller table stays in the processor's cache by itself.
const MIN_PREFETCHED_BLOCKS: u32 = 256;

/// What a stream's transactions work on.
pub(crate) struct StreamTarget<'a> {
    pub(crate) database: DatabaseId,
    pub(crate) relation: &'a mut Relation,
    pub(crate) process: &'a mut Process,
    pub(crate) walks: &'a mut QueueWalks,
}

/// A transaction that has run, and whose counts are still open.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transacted {
    pub(crate) backend: usize,
    /// Simulated rows that it worked on, and the equivalent of the pages that it scanned.
    pub(crate) rows: u64,
}

pub(crate) struct WorkloadStream {
    statements: Vec<PreparedStatement>,
    /// Real transactions a second that run: none while a lock or the XID stop holds them up.
    pub(crate) rate: f64,
    /// Its next arrival.
    pub(crate) ticket: Ticket,
    pub(crate) writes: bool,
    /// The real transactions that a simulated one stands for.
    stands_for: f64,
    /// Real transactions until the next simulated one, as of `counted_at`.
    ahead: f64,
    counted_at: SimTime,
    /// The first of its backends among those of the table, and how many it has at real size.
    first_backend: usize,
    clients: f64,
    simulated_clients: usize,
    rollback: f64,
    is_foreseeable: bool,
    /// What batches are divided by.
    shortening: f64,
    gaps: Option<Gamma<f64>>,
    arrivals: Pcg64Mcg,
    picks: Pcg64Mcg,
    /// `picks` as it will be some transactions on.
    picks_ahead: Option<Pcg64Mcg>,
}

impl WorkloadStream {
    /// The statements at some `positions` of a workload's transaction. The streams of one workload have the same
    /// arrivals, so that their transactions come together; `table_seed` gives each its own picks.
    pub(crate) fn new(
        (workload, plan): (WorkloadId, &WorkloadPlan),
        positions: &[usize],
        relation: &Relation,
        first_backend: usize,
        seed: u64,
        table_seed: u64,
    ) -> Self {
        let statements: Vec<_> =
            positions.iter().map(|at| PreparedStatement::new(&plan.statements[*at], relation)).collect();
        let workload_seed = mix(mix(seed) ^ workload.index() as u64);
        Self {
            writes: statements.iter().any(|statement| statement.operation != Operation::Select),
            is_foreseeable: statements.iter().all(PreparedStatement::is_foreseeable),
            statements,
            rate: 0.0,
            ticket: Ticket::default(),
            stands_for: 1.0,
            ahead: 0.0,
            counted_at: SimTime::ZERO,
            first_backend,
            clients: plan.given.clients.unwrap_or(1).into(),
            simulated_clients: 1,
            rollback: plan.given.rollback,
            shortening: 1.0,
            gaps: None,
            arrivals: Pcg64Mcg::seed_from_u64(workload_seed),
            picks: Pcg64Mcg::seed_from_u64(mix(workload_seed) ^ table_seed ^ positions[0] as u64),
            picks_ahead: None,
        }
    }

    /// The first backend after its own.
    pub(crate) fn next_backend(&self) -> usize {
        self.first_backend + self.clients as usize
    }

    /// Whether it reads from the head of a queue.
    pub(crate) fn picks_oldest(&self) -> bool {
        self.statements
            .iter()
            .any(|statement| statement.pick == Pick::Oldest && statement.operation != Operation::Insert)
    }

    /// The new rows that it commits a second, in a table of so many.
    pub(crate) fn new_rows_per_s(&self, live_rows: f64) -> f64 {
        self.statements.iter().map(|statement| statement.new_rows(live_rows)).sum::<f64>()
            * self.rate
            * (1.0 - self.rollback)
    }

    /// Adapts to the weight of its table. The first simulated transaction comes in the middle of those it stands for.
    pub(crate) fn set_weight(&mut self, weight: f64, now: SimTime) {
        self.simulated_clients = (self.clients / weight).ceil() as usize;
        self.picks_ahead = None;
        self.statements.iter_mut().for_each(|statement| statement.coming = None);
        let longest = self.statements.iter().map(|statement| statement.rows).fold(1.0, f64::max);
        self.shortening = (longest / MAX_WHOLE_BATCH_ROWS).clamp(1.0, weight);
        self.stands_for = weight / self.shortening;
        self.gaps = Gamma::new(self.stands_for, 1.0).ok().filter(|_| self.stands_for > 1.0);
        self.draw_gap(now);
        if self.gaps.is_some() {
            self.ahead *= 0.5;
        }
    }

    /// Fits its windows on the newest rows to a table that gains so many simulated rows between two vacuums.
    pub(crate) fn fit_windows(&mut self, rows_per_cycle: f64) {
        self.statements.iter_mut().for_each(|statement| statement.picker.fit_window(rows_per_cycle));
    }

    /// Takes the real transactions up to `now` off those that are ahead of the next simulated one.
    pub(crate) fn count_down(&mut self, now: SimTime) {
        self.ahead = (self.ahead - self.rate * (now - self.counted_at).as_secs_f64()).max(0.0);
        self.counted_at = now;
    }

    /// Draws how many real transactions come before the next simulated one.
    #[inline]
    pub(crate) fn draw_gap(&mut self, now: SimTime) {
        self.counted_at = now;
        self.ahead = match &self.gaps {
            Some(gaps) => gaps.sample(&mut self.arrivals),
            None => Exp1.sample(&mut self.arrivals),
        };
    }

    #[inline]
    pub(crate) fn next_arrival(&self) -> SimTime {
        if self.rate > 0.0 { self.counted_at + SimTime::from_secs_f64(self.ahead / self.rate) } else { SimTime::NEVER }
    }

    /// Foresees the picks of one more transaction, for the sake of prefetching.
    #[inline]
    fn look_ahead(&mut self, clients: usize, relation: &Relation) {
        let transactions = match self.picks_ahead {
            Some(_) => 1,
            None if self.is_foreseeable && relation.heap.blocks() >= MIN_PREFETCHED_BLOCKS => 1 + ROWS_AHEAD,
            None => return,
        };
        let random = self.picks_ahead.get_or_insert_with(|| self.picks.clone());
        for _ in 0..transactions {
            draw_client(clients, self.rollback, random);
            for statement in &mut self.statements {
                if statement.operation != Operation::Insert && statement.pick != Pick::Oldest {
                    let [_, second, third] = statement.coming.unwrap_or_default();
                    statement.coming = Some([second, third, statement.picker.first_id(relation, random)]);
                }
            }
        }
    }

    /// Runs one transaction.
    #[inline]
    pub(crate) fn transact(&mut self, target: StreamTarget<'_>, server: &mut Server) -> Transacted {
        let StreamTarget { database, relation, process, walks } = target;
        let clients = self.simulated_clients;
        self.look_ahead(clients, relation);
        let (client, aborts) = draw_client(clients, self.rollback, &mut self.picks);
        let (xid, view) = begin(&mut server.transactions, database, self.writes);
        let mut done = Transacted { backend: self.first_backend + client, rows: 0 };
        let writer = Writer { stamp: Stamp::new(xid, aborts), backend: done.backend };
        let mut session = Session { reader: Reader::new(view, true), writer, io: process.io(&mut server.storage) };
        for statement in &mut self.statements {
            statement.owed_rows += statement.rows / self.shortening;
            let rows = statement.owed_rows as u64;
            statement.owed_rows -= rows as f64;
            session.reader = Reader::new(view, statement.operation == Operation::Select);
            statement.run(rows, relation, walks, &mut self.picks, &mut session);
            done.rows += rows + search_effort(statement.access, relation);
        }
        done
    }
}

/// Starts a transaction.
#[inline]
pub(super) fn begin(transactions: &mut Transactions, database: DatabaseId, writes: bool) -> (Xid, View) {
    if writes {
        transactions.begin_in_flow(database.index())
    } else {
        (transactions.next(), View::reading(transactions.horizon(database.index())))
    }
}

/// Which client runs a transaction, and whether it aborts.
#[inline]
fn draw_client(clients: usize, rollback: f64, random: &mut Pcg64Mcg) -> (usize, bool) {
    let client = if clients > 1 { random.random_range(0..clients) } else { 0 };
    (client, rollback > 0.0 && random.random::<f64>() < rollback)
}
