//! The XID and multixact counters, and who holds the horizon. Mirrors `GetNewTransactionId` and `ComputeXidHorizons`.

use vacsim_pg::{SimTime, Xid};

use crate::View;

/// How far simulated transactions may run ahead of the real rate before they share IDs.
const MAX_DEBT: f64 = 64.0;

/// Names one hold on the horizon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HolderId(u64);

/// The tables that a holder keeps from being cleaned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those of one database, by its position.
    Database(usize),
    /// All of them.
    Cluster,
    /// Only the catalogs.
    Catalogs,
}

/// The cluster's transaction state.
///
/// IDs flow at the real rate whatever share of the transactions is simulated. A simulated transaction takes the next
/// ID on credit against that flow.
#[derive(Clone, Debug)]
pub struct Transactions {
    next: Xid,
    owed: f64,
    xid_rate: f64,
    multixacts: f64,
    multixact_rate: f64,
    now: SimTime,
    stop: Xid,
    defer: u64,
    holders: Vec<(HolderId, Reach, Xid)>,
    holds_begun: u64,
}

impl Transactions {
    /// The first multixact ID, one epoch in so that older ones exist.
    pub const FIRST_MULTIXACT: u64 = 1 << 32;

    /// A fresh cluster that uses `multixact_rate` multixact IDs a second.
    pub fn new(multixact_rate: f64) -> Self {
        Self {
            next: Xid::FIRST,
            owed: 0.0,
            xid_rate: 0.0,
            multixacts: 0.0,
            multixact_rate,
            now: SimTime::ZERO,
            stop: Xid::NEVER,
            defer: 0,
            holders: Vec::new(),
            holds_begun: 0,
        }
    }

    /// The next ID to be given out.
    pub fn next(&self) -> Xid {
        self.next
    }

    /// The next multixact ID.
    pub fn next_multixact(&self) -> u64 {
        Self::FIRST_MULTIXACT + self.multixacts as u64
    }

    /// IDs used a second at present.
    pub fn xid_rate(&self) -> f64 {
        self.xid_rate
    }

    /// Changes that rate from now on.
    pub fn add_xid_rate(&mut self, change: f64) {
        self.xid_rate = (self.xid_rate + change).max(0.0);
    }

    /// Sets the first ID that is refused.
    pub fn set_stop(&mut self, stop: Xid) {
        self.stop = stop;
    }

    /// Whether new IDs are refused.
    pub fn is_stopped(&self) -> bool {
        self.next >= self.stop
    }

    /// Sets `vacuum_defer_cleanup_age`.
    pub fn set_defer(&mut self, age: u64) {
        self.defer = age;
    }

    /// Lets IDs flow until `now`.
    #[inline]
    pub fn advance(&mut self, now: SimTime) {
        if now <= self.now {
            return;
        }
        let seconds = (now - self.now).as_secs_f64();
        self.now = now;
        if self.is_stopped() {
            return;
        }
        self.multixacts += self.multixact_rate * seconds;
        self.owed += self.xid_rate * seconds;
        if self.owed >= 1.0 {
            let whole = self.owed as u64;
            self.owed -= whole as f64;
            self.consume(whole);
        }
    }

    /// Uses up IDs beyond the flow, as far as the stop allows.
    pub fn consume(&mut self, count: u64) {
        self.next = self.next.after(count.min(self.next.age(self.stop)));
    }

    /// Starts a transaction that the flow does not count.
    pub fn begin(&mut self, database: usize) -> (Xid, View) {
        let (own, horizon) = (self.next, self.horizon(database));
        self.next = own.after(1);
        (own, View { horizon, own })
    }

    /// Starts a transaction that the flow counts. With no credit left it shares the latest ID.
    #[inline]
    pub fn begin_in_flow(&mut self, database: usize) -> (Xid, View) {
        if self.owed > -MAX_DEBT {
            self.owed -= 1.0;
            self.begin(database)
        } else {
            (self.next.before(1), View::reading(self.horizon(database)))
        }
    }

    /// Holds the horizon at the ID that is `age` old now.
    pub fn hold(&mut self, reach: Reach, age: u64) -> HolderId {
        self.holds_begun += 1;
        let id = HolderId(self.holds_begun);
        self.holders.push((id, reach, self.next.before(age)));
        id
    }

    /// Ends a hold.
    pub fn release(&mut self, id: HolderId) {
        self.holders.retain(|(holder, ..)| *holder != id);
    }

    /// The XID age of a hold; 0 once it has ended.
    pub fn age_of(&self, id: HolderId) -> u64 {
        self.holders.iter().find(|(holder, ..)| *holder == id).map_or(0, |(.., xid)| xid.age(self.next))
    }

    /// The oldest ID that the tables of a database must keep.
    #[inline]
    pub fn horizon(&self, database: usize) -> Xid {
        self.oldest(|reach| reach == Reach::Cluster || reach == Reach::Database(database))
    }

    /// The same for its catalogs.
    pub fn catalog_horizon(&self, database: usize) -> Xid {
        self.oldest(|reach| reach == Reach::Catalogs).min(self.horizon(database))
    }

    /// The oldest ID that anyone holds.
    pub fn cluster_horizon(&self) -> Xid {
        self.oldest(|_| true)
    }

    #[inline]
    fn oldest(&self, counts: impl Fn(Reach) -> bool) -> Xid {
        let held = self.holders.iter().filter(|(_, reach, _)| counts(*reach));
        held.fold(self.next, |oldest, (.., xid)| oldest.min(*xid)).before(self.defer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simulated_transactions_do_not_add_to_the_flow() {
        let mut transactions = Transactions::new(0.0);
        transactions.add_xid_rate(100.0);
        for tick in 1..=1000 {
            transactions.begin_in_flow(0);
            transactions.advance(SimTime::from_millis(tick * 100));
        }
        assert!(Xid::FIRST.age(transactions.next()).abs_diff(10_000) <= 1);
    }

    #[test]
    fn a_holder_reaches_only_its_own_tables() {
        let mut transactions = Transactions::new(0.0);
        let snapshot = transactions.hold(Reach::Database(1), 0);
        transactions.hold(Reach::Catalogs, 5);
        transactions.consume(10);
        assert_eq!([0, 1].map(|database| transactions.horizon(database).age(transactions.next())), [0, 10]);
        assert_eq!(transactions.catalog_horizon(0).age(transactions.next()), 15);
        transactions.release(snapshot);
        assert_eq!(transactions.horizon(1), transactions.next());
    }

    #[test]
    fn the_flow_ends_at_the_stop() {
        let mut transactions = Transactions::new(0.0);
        transactions.set_stop(Xid::FIRST.after(50));
        transactions.add_xid_rate(100.0);
        transactions.advance(SimTime::from_secs(1));
        assert!(transactions.is_stopped());
        assert_eq!(transactions.next(), Xid::FIRST.after(50));
    }
}
