//! The XID counter, and who holds the horizon. Mirrors `GetNewTransactionId` and `ComputeXidHorizons`.
//!
//! There is not one horizon but several, and each counts other holders:
//!
//! | Holder | A statement's pruning | Vacuum | The catalogs |
//! |---|---|---|---|
//! | A snapshot or an XID in the same database; a standby; a physical slot | yes | yes | yes |
//! | An XID in another database | yes | only through a snapshot in this one | yes |
//! | A snapshot in another database | only on 13 | no | yes |
//! | A logical slot | no | no | yes |

use vacsim_pg::{Rules, SimTime, Xid};

use crate::{Multixacts, View};

/// How far simulated transactions may run ahead of the real rate before they share IDs.
const MAX_DEBT: f64 = 64.0;

/// Names one hold on the horizon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HolderId(u64);

/// The tables that a holder keeps from being cleaned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Those of one database, by its position: a snapshot.
    Database(usize),
    /// Those of one database, and of any other through each snapshot taken there: a transaction with an XID. It also
    /// holds the oldest multixact.
    Writer(usize),
    /// All of them.
    Cluster,
    /// Only the catalogs.
    Catalogs,
}

#[derive(Clone, Copy, Debug)]
struct Holder {
    id: HolderId,
    reach: Reach,
    xid: Xid,
    /// The next multixact ID when it began.
    multixact: u64,
    /// It stays so far behind the present, in place of keeping `xid` and `multixact`.
    lag_s: Option<f64>,
}

/// The cluster's transaction state.
///
/// IDs flow at the real rate whatever share of the transactions is simulated. A simulated transaction takes the next
/// ID on credit against that flow.
#[derive(Clone, Debug)]
pub struct Transactions {
    /// Its multixacts.
    pub multixacts: Multixacts,
    next: Xid,
    owed: f64,
    xid_rate: f64,
    prunes_by_all_databases: bool,
    now: SimTime,
    stop: Xid,
    defer: u64,
    holders: Vec<Holder>,
    holds_begun: u64,
}

impl Transactions {
    /// The first multixact ID, one epoch in so that older ones exist.
    pub const FIRST_MULTIXACT: u64 = Multixacts::FIRST;

    /// A fresh cluster that makes no multixacts.
    pub fn new(rules: &Rules) -> Self {
        Self {
            multixacts: Multixacts::new(rules, 0.0, Multixacts::DEFAULT_MEMBERS),
            next: Xid::FIRST,
            owed: 0.0,
            xid_rate: 0.0,
            prunes_by_all_databases: rules.prunes_by_all_databases,
            now: SimTime::ZERO,
            stop: Xid::NEVER,
            defer: 0,
            holders: Vec::new(),
            holds_begun: 0,
        }
    }

    /// Follows the rules of another version from now on.
    pub fn set_rules(&mut self, rules: &Rules) {
        self.prunes_by_all_databases = rules.prunes_by_all_databases;
        self.multixacts.set_rules(rules);
    }

    /// The next ID to be given out.
    pub fn next(&self) -> Xid {
        self.next
    }

    /// The next multixact ID.
    pub fn next_multixact(&self) -> u64 {
        self.multixacts.next()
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
        let since = std::mem::replace(&mut self.now, now);
        if self.is_stopped() {
            return;
        }
        self.multixacts.advance(since, seconds);
        self.owed += self.xid_rate * seconds;
        if self.owed >= 1.0 {
            let whole = self.owed as u64;
            self.owed -= whole as f64;
            self.consume(whole);
        }
        for holder in &mut self.holders {
            if let Some(lag_s) = holder.lag_s {
                holder.xid = holder.xid.max(self.next.before((lag_s * self.xid_rate).round() as u64));
                holder.multixact = self.multixacts.next();
            }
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
            // It must not prune what it has itself just updated.
            let own = self.next.before(1);
            (own, View::reading(self.horizon(database).min(own)))
        }
    }

    /// Holds the horizon at the ID that is `age` old now. A snapshot holds it at the oldest running XID at least, even
    /// after that transaction has ended.
    pub fn hold(&mut self, reach: Reach, age: u64) -> HolderId {
        self.holds_begun += 1;
        let (id, mut xid) = (HolderId(self.holds_begun), self.next.before(age));
        if matches!(reach, Reach::Database(_)) {
            xid = self.writers().fold(xid, |oldest, writer| oldest.min(writer.xid));
        }
        // Multixacts are taken to have kept pace with XIDs since it began.
        let multixacts_per_xid = if self.xid_rate > 0.0 { self.multixacts.rate() / self.xid_rate } else { 0.0 };
        let multixact = self.multixacts.next().saturating_sub((age as f64 * multixacts_per_xid) as u64);
        self.holders.push(Holder { id, reach, xid, multixact, lag_s: None });
        id
    }

    /// Keeps the horizon so many seconds behind, as a stream of short transactions does.
    pub fn trail(&mut self, reach: Reach, lag_s: f64) -> HolderId {
        let id = self.hold(reach, 0);
        self.holders.last_mut().expect("it has just been added").lag_s = Some(lag_s);
        id
    }

    /// Ends a hold.
    pub fn release(&mut self, id: HolderId) {
        self.holders.retain(|holder| holder.id != id);
    }

    /// The XID age of a hold; 0 once it has ended.
    pub fn age_of(&self, id: HolderId) -> u64 {
        self.holders.iter().find(|holder| holder.id == id).map_or(0, |holder| holder.xid.age(self.next))
    }

    /// The oldest ID that a statement in a database must keep when it prunes.
    #[inline]
    pub fn horizon(&self, database: usize) -> Xid {
        self.oldest(|reach| self.blocks_pruning(reach, database))
    }

    /// What keeps a statement in a database from pruning: the oldest ID that a holder stays at, and the seconds by which
    /// the horizon trails the present anyway.
    pub fn holds_on(&self, database: usize) -> (Option<Xid>, f64) {
        let holders = || self.holders.iter().filter(|holder| self.blocks_pruning(holder.reach, database));
        let oldest = holders().filter(|holder| holder.lag_s.is_none()).map(|holder| holder.xid).min();
        let deferred_s = if self.xid_rate > 0.0 { self.defer as f64 / self.xid_rate } else { 0.0 };
        (oldest, deferred_s + holders().filter_map(|holder| holder.lag_s).fold(0.0, f64::max))
    }

    /// Whether a holder keeps the statements in a database from pruning.
    #[inline]
    pub fn blocks_pruning(&self, reach: Reach, database: usize) -> bool {
        match reach {
            Reach::Database(own) => own == database || self.prunes_by_all_databases,
            Reach::Writer(_) | Reach::Cluster => true,
            Reach::Catalogs => false,
        }
    }

    /// The oldest ID that a vacuum in a database must keep. `meets_statement` says that a statement is running there,
    /// whose snapshot sees the XIDs of every database.
    pub fn vacuum_horizon(&self, database: usize, meets_statement: bool) -> Xid {
        self.oldest(|reach| match reach {
            Reach::Database(own) => own == database,
            Reach::Writer(own) => own == database || meets_statement,
            Reach::Cluster => true,
            Reach::Catalogs => false,
        })
    }

    /// The oldest ID that anyone holds. Every database has the shared catalogs, so no `datfrozenxid` can pass it.
    pub fn cluster_horizon(&self) -> Xid {
        self.oldest(|_| true)
    }

    /// `GetOldestMultiXactId`: no `relminmxid` in any database can pass it.
    pub fn multixact_horizon(&self) -> u64 {
        self.writers().fold(self.multixacts.next(), |oldest, writer| oldest.min(writer.multixact))
    }

    /// Whether a transaction in another database has an XID.
    pub fn has_writer_outside(&self, database: usize) -> bool {
        self.writers().any(|writer| writer.reach != Reach::Writer(database))
    }

    fn writers(&self) -> impl Iterator<Item = &Holder> {
        self.holders.iter().filter(|holder| matches!(holder.reach, Reach::Writer(_)))
    }

    #[inline]
    fn oldest(&self, counts: impl Fn(Reach) -> bool) -> Xid {
        let held = self.holders.iter().filter(|holder| counts(holder.reach));
        held.fold(self.next, |oldest, holder| oldest.min(holder.xid)).before(self.defer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(version: i64) -> Transactions {
        Transactions::new(&Rules::of(version.try_into().unwrap()))
    }

    #[test]
    fn simulated_transactions_do_not_add_to_the_flow() {
        let mut transactions = on(17);
        transactions.add_xid_rate(100.0);
        for tick in 1..=1000 {
            transactions.begin_in_flow(0);
            transactions.advance(SimTime::from_millis(tick * 100));
        }
        assert!(Xid::FIRST.age(transactions.next()).abs_diff(10_000) <= 1);
    }

    #[test]
    fn a_transaction_that_shares_an_id_is_not_behind_its_own_horizon() {
        let mut transactions = on(17);
        for _ in 0..1000 {
            let (own, view) = transactions.begin_in_flow(0);
            assert!(view.horizon <= own);
        }
    }

    #[test]
    fn a_holder_reaches_only_its_own_tables() {
        let mut transactions = on(17);
        let snapshot = transactions.hold(Reach::Database(1), 0);
        transactions.hold(Reach::Catalogs, 5);
        transactions.consume(10);
        assert_eq!([0, 1].map(|database| transactions.horizon(database).age(transactions.next())), [0, 10]);
        assert_eq!(transactions.cluster_horizon().age(transactions.next()), 15);
        transactions.release(snapshot);
        assert_eq!(transactions.horizon(1), transactions.next());
    }

    #[test]
    fn an_xid_reaches_the_vacuums_of_another_database_only_through_a_snapshot() {
        let mut transactions = on(17);
        let writer = transactions.hold(Reach::Writer(1), 0);
        transactions.consume(10);
        let age = |transactions: &Transactions, meets_statement| {
            transactions.vacuum_horizon(0, meets_statement).age(transactions.next())
        };
        assert_eq!([age(&transactions, false), age(&transactions, true)], [0, 10]);
        transactions.hold(Reach::Database(0), 0);
        transactions.release(writer);
        assert_eq!(age(&transactions, false), 10);
    }

    #[test]
    fn only_a_writer_holds_multixacts() {
        let mut transactions = on(17);
        transactions.multixacts.add_rate(100.0, 200.0);
        transactions.hold(Reach::Database(0), 0);
        transactions.advance(SimTime::from_secs(1));
        transactions.hold(Reach::Writer(1), 0);
        transactions.advance(SimTime::from_secs(3));
        assert_eq!(transactions.next_multixact() - transactions.multixact_horizon(), 200);
    }

    #[test]
    fn the_flow_ends_at_the_stop() {
        let mut transactions = on(17);
        transactions.set_stop(Xid::FIRST.after(50));
        transactions.add_xid_rate(100.0);
        transactions.advance(SimTime::from_secs(1));
        assert!(transactions.is_stopped());
        assert_eq!(transactions.next(), Xid::FIRST.after(50));
    }
}
