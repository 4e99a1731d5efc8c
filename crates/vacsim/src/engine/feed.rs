//! One workload's statements on one table: when its simulated transactions arrive, and which rows they pick.
//!
//! A miniature gets every k-th transaction, so the gaps between them are sums of k exponential ones. A batch of rows
//! stays whole and becomes rarer, until it is longer than a page or two; beyond that it is shortened.

use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, Exp1, Gamma, Zipf};
use rand_pcg::Pcg64Mcg;
use vacsim_heap::{Reader, Writer};
use vacsim_pg::{SimTime, Xid};
use vacsim_relation::{Assignment, ROWS_AHEAD, Relation, Session, mix};
use vacsim_vacuum::Server;
use vacsim_xact::{Stamp, View};

use super::agenda::Ticket;
use super::table::{Table, Walks};
use crate::scenario::{Operation, Pick, Workload};

const LONGEST_WHOLE_BATCH: f64 = 128.0;
/// A window on the newest rows keeps at least so many, so that it still spans several leaves, unless that would make it
/// more than this part of the table.
const LEAST_WINDOW_ROWS: u64 = 1024;
const WIDEST_WINDOW_PART: u64 = 16;

/// A smaller table stays in the processor's cache by itself.
const LEAST_PREFETCHED_BLOCKS: u32 = 256;

/// One statement, ready to run.
pub(super) struct Prepared {
    pub(super) operation: Operation,
    pub(super) pick: Pick,
    pub(super) rows: f64,
    set: Assignment,
    zipf: Option<Zipf<f64>>,
    /// The fraction of a row that shortened batches still owe.
    owed_rows: f64,
    /// The first ids that the coming transactions will probably pick, if the feed looks ahead.
    coming: Option<[u64; ROWS_AHEAD]>,
}

impl Prepared {
    pub(super) fn new(operation: Operation, pick: Pick, rows: u32, set: Assignment, table_rows: f64) -> Self {
        let zipf = if let Pick::Zipf(exponent) = pick { Zipf::new(table_rows.max(1.0), exponent).ok() } else { None };
        Self { operation, pick, rows: rows.into(), set, zipf, owed_rows: 0.5, coming: None }
    }

    #[inline]
    fn first_id(&self, relation: &Relation, random: &mut Pcg64Mcg) -> u64 {
        let ((oldest, last), weight) = (relation.ids(), relation.weight());
        let (low, high) = match self.pick {
            Pick::Newest(ids) => {
                let least = ids.min(LEAST_WINDOW_ROWS).min(last / WIDEST_WINDOW_PART);
                (last.saturating_sub(((ids as f64 / weight).ceil() as u64).max(least)) + 1, last)
            }
            Pick::Hot { hot, share } => {
                let edge = ((last as f64 * hot) as u64).max(1);
                if random.random::<f64>() < share { (1, edge) } else { (edge + 1, last) }
            }
            Pick::Zipf(_) => return self.zipf.map_or(1, |zipf| (zipf.sample(random) / weight).ceil() as u64),
            Pick::Live => (oldest, last),
            _ => (1, last),
        };
        // One draw whatever the range, so that the stream stays in step between configurations.
        low.min(high) + ((u128::from(random.random::<u64>()) * u128::from(high.saturating_sub(low) + 1)) >> 64) as u64
    }

    #[inline]
    fn run(
        &mut self,
        rows: u64,
        relation: &mut Relation,
        walks: &mut Walks,
        random: &mut Pcg64Mcg,
        session: &mut Session<'_>,
    ) {
        if self.operation == Operation::Insert {
            return (0..rows).for_each(|_| relation.insert(session));
        }
        let (mut id, mut left) = (0, rows);
        if self.pick == Pick::Oldest {
            let (entries, picks) = (relation.walk_to_oldest(session), relation.weight());
            *walks = Walks {
                picks: walks.picks + picks,
                entries: walks.entries + entries * picks,
                last: entries,
                peak: walks.peak.max(entries),
            };
            id += relation.ids().0;
        } else {
            id += self.first_id(relation, random);
        }
        while left > 0 && id <= relation.ids().1 {
            if let Some(coming) = &self.coming {
                relation.prefetch(ids_after(id, left, rows, coming), &self.set);
            }
            let is_live = (self.pick != Pick::Oldest || relation.has_row(id)) && relation.fetch(id, session);
            match self.operation {
                Operation::Update if is_live => relation.update(id, &self.set, true, session),
                Operation::Delete if is_live => relation.delete(id, session),
                _ => {}
            }
            left -= u64::from(is_live || self.pick != Pick::Oldest);
            id += 1;
        }
    }
}

pub(super) struct Feed {
    pub(super) workload: usize,
    pub(super) table: usize,
    pub(super) statements: Vec<Prepared>,
    /// The part of the workload's transactions that reaches this table: less than all for a partition.
    pub(super) share: f64,
    /// Real transactions a second.
    pub(super) rate: f64,
    /// Real transactions until the next simulated one, as of a time.
    pub(super) ahead: (f64, SimTime),
    pub(super) ticket: Ticket,
    pub(super) writes: bool,
    /// Rows that a transaction works on.
    pub(super) rows: f64,
    /// The first of its backends among those of the table, and how many it has at real size.
    first_backend: usize,
    clients: f64,
    rollback: f64,
    /// What batches are divided by, and the real transactions that a simulated one then stands for.
    shortening: f64,
    pub(super) stands_for: f64,
    gaps: Option<Gamma<f64>>,
    arrivals: Pcg64Mcg,
    picks: Pcg64Mcg,
    /// `picks` as it will be some transactions on.
    scout: Option<Pcg64Mcg>,
}

impl Feed {
    /// The feeds of one workload share `workload_seed`, so that their transactions arrive together.
    pub(super) fn new(
        position: (usize, usize),
        workload: &Workload,
        statements: Vec<Prepared>,
        first_backend: usize,
        seeds: (u64, u64),
    ) -> Self {
        Self {
            workload: position.0,
            table: position.1,
            writes: statements.iter().any(|statement| statement.operation != Operation::Select),
            rows: statements.iter().map(|statement| statement.rows).sum(),
            statements,
            share: 1.0,
            rate: 0.0,
            ahead: (0.0, SimTime::ZERO),
            ticket: Ticket::default(),
            first_backend,
            clients: workload.clients.unwrap_or(1).into(),
            rollback: workload.rollback,
            shortening: 1.0,
            stands_for: 1.0,
            gaps: None,
            arrivals: Pcg64Mcg::seed_from_u64(seeds.0),
            picks: Pcg64Mcg::seed_from_u64(mix(seeds.0) ^ seeds.1),
            scout: None,
        }
    }

    pub(super) fn next_backend(&self) -> usize {
        self.first_backend + self.clients as usize
    }

    /// Adapts to the weight of its table. The first simulated transaction comes in the middle of those it stands for.
    pub(super) fn set_weight(&mut self, weight: f64, now: SimTime) {
        self.scout = None;
        self.statements.iter_mut().for_each(|statement| statement.coming = None);
        let longest = self.statements.iter().map(|statement| statement.rows).fold(1.0, f64::max);
        self.shortening = (longest / LONGEST_WHOLE_BATCH).clamp(1.0, weight);
        self.stands_for = weight / self.shortening;
        self.gaps = Gamma::new(self.stands_for, 1.0).ok().filter(|_| self.stands_for > 1.0);
        self.ahead = (self.draw_gap() * if self.gaps.is_some() { 0.5 } else { 1.0 }, now);
    }

    /// Takes the real transactions up to `now` off those that are ahead of the next simulated one.
    pub(super) fn count_down(&mut self, now: SimTime) {
        self.ahead = ((self.ahead.0 - self.rate * (now - self.ahead.1).as_secs_f64()).max(0.0), now);
    }

    #[inline]
    pub(super) fn draw_gap(&mut self) -> f64 {
        match &self.gaps {
            Some(gaps) => gaps.sample(&mut self.arrivals),
            None => Exp1.sample(&mut self.arrivals),
        }
    }

    /// Foresees the picks of one more transaction, for the sake of prefetching.
    #[inline]
    fn look_ahead(&mut self, clients: usize, relation: &Relation) {
        let transactions = match self.scout {
            Some(_) => 1,
            None if relation.heap.blocks() >= LEAST_PREFETCHED_BLOCKS => 1 + ROWS_AHEAD,
            None => return,
        };
        let scout = self.scout.get_or_insert_with(|| self.picks.clone());
        for _ in 0..transactions {
            draw_client(clients, self.rollback, scout);
            for statement in &mut self.statements {
                if statement.operation != Operation::Insert && statement.pick != Pick::Oldest {
                    let [_, second, third] = statement.coming.unwrap_or_default();
                    statement.coming = Some([second, third, statement.first_id(relation, scout)]);
                }
            }
        }
    }

    /// Runs one transaction, now or with an XID from the `past`, and returns its backend. Its counts are left open.
    #[inline]
    pub(super) fn transact(&mut self, table: &mut Table, server: &mut Server, past: Option<Xid>) -> usize {
        let clients = (self.clients / table.relation.weight()).ceil() as usize;
        self.look_ahead(clients, &table.relation);
        let (client, aborts) = draw_client(clients, self.rollback, &mut self.picks);
        let backend = self.first_backend + client;
        let (xid, view) = if let Some(xid) = past {
            (xid, View::reading(xid.min(server.transactions.horizon(table.database))))
        } else if self.writes {
            server.transactions.begin_in_flow(table.database)
        } else {
            (server.transactions.next(), View::reading(server.transactions.horizon(table.database)))
        };
        let writer = Writer { stamp: Stamp::new(xid, aborts), backend };
        let mut session =
            Session { reader: Reader::new(view, true), writer, io: table.process.io(&mut server.storage) };
        for statement in &mut self.statements {
            statement.owed_rows += statement.rows / self.shortening;
            let rows = statement.owed_rows as u64;
            statement.owed_rows -= rows as f64;
            session.reader = Reader::new(view, statement.operation == Operation::Select);
            statement.run(rows, &mut table.relation, &mut table.walks, &mut self.picks, &mut session);
            table.schedule.spent += rows as f64;
        }
        backend
    }
}

/// Which client runs a transaction, and whether it aborts.
#[inline]
fn draw_client(clients: usize, rollback: f64, random: &mut Pcg64Mcg) -> (usize, bool) {
    let client = if clients > 1 { random.random_range(0..clients) } else { 0 };
    (client, rollback > 0.0 && random.random::<f64>() < rollback)
}

/// The ids that follow `id`, which is the first of `left` in its statement, when each statement takes `rows`.
#[inline]
fn ids_after(id: u64, left: u64, rows: u64, coming: &[u64; ROWS_AHEAD]) -> [u64; ROWS_AHEAD] {
    std::array::from_fn(|at| match (at as u64 + 1).checked_sub(left) {
        None => id + at as u64 + 1,
        Some(beyond) if beyond < rows => coming[0] + beyond,
        Some(beyond) => coming[if rows == 1 { beyond as usize } else { 1 }],
    })
}

#[cfg(test)]
mod tests {
    use super::ids_after;

    #[test]
    fn the_ids_ahead_run_on_into_the_coming_statements() {
        let coming = [100, 200, 300];
        assert_eq!(ids_after(7, 1, 1, &coming), [100, 200, 300]);
        assert_eq!(ids_after(7, 1, 2, &coming), [100, 101, 200]);
        assert_eq!(ids_after(7, 2, 10, &coming), [8, 100, 101]);
        assert_eq!(ids_after(7, 9, 10, &coming), [8, 9, 10]);
    }
}
