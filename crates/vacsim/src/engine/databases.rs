//! The databases, their frozen XIDs, and the limits that follow. Mirrors `vac_update_datfrozenxid` and
//! `SetTransactionIdLimit`.
//!
//! A database's catalogs are one small table that never changes, and so is vacuumed only when it is forced.

use std::collections::BTreeSet;

use vacsim_pg::{Setting, SimTime, Xid};
use vacsim_xact::Transactions;

use super::Engine;
use crate::Scenario;
use crate::flow::Flow;
use crate::report::Wraparound;
use crate::scenario::DEFAULT_DATABASE;

const WRAP_AGE: u64 = (1 << 31) - 1;
const TEMPLATES: [&str; 2] = ["template1", "template0"];

/// A frozen XID and the multixact ID that goes with it.
pub(super) type Frozen = (Xid, u64);

pub(super) struct Database {
    pub(super) name: String,
    pub(super) tables: Vec<usize>,
    pub(super) catalogs: Frozen,
    pub(super) catalogs_claimed: bool,
    /// `datfrozenxid` and `datminmxid`.
    frozen: Frozen,
}

pub(super) struct Cluster {
    /// In the order of `pg_database`, where the first one created takes a free place before the templates.
    pub(super) databases: Vec<Database>,
    /// The databases with the oldest XID and with the oldest multixact.
    oldest: (usize, usize),
    pub(super) wraparound: Wraparound,
    /// Its rate is 1 while new XIDs are refused.
    pub(super) stopped: Flow,
}

impl Cluster {
    /// Databases are taken to have been created in the order of their names.
    pub(super) fn new(scenario: &Scenario) -> Self {
        let named = scenario
            .tables
            .iter()
            .map(|table| table.database())
            .chain(scenario.cluster.databases.iter().map(String::as_str));
        let named: BTreeSet<&str> =
            named.filter(|name| *name != DEFAULT_DATABASE && !TEMPLATES.contains(name)).collect();
        let mut named = named.into_iter();
        let names = [DEFAULT_DATABASE].into_iter().chain(named.next()).chain(TEMPLATES).chain(named);
        let frozen = (Xid::FIRST.before(scenario.cluster.catalog_xid_age), Transactions::FIRST_MULTIXACT);
        let database = |name: &str| Database {
            name: name.to_owned(),
            tables: Vec::new(),
            catalogs: frozen,
            catalogs_claimed: false,
            frozen,
        };
        Self {
            databases: names.map(database).collect(),
            oldest: (0, 0),
            wraparound: Wraparound::default(),
            stopped: Flow::default(),
        }
    }

    pub(super) fn position(&self, name: &str) -> usize {
        self.databases.iter().position(|database| database.name == name).unwrap_or(0)
    }

    /// Those that have been used, and so take the launcher's turns.
    pub(super) fn with_statistics(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        (0..self.databases.len())
            .filter(|at| self.databases[*at].name != TEMPLATES[1] || !self.databases[*at].tables.is_empty())
    }

    #[inline]
    pub(super) fn is_stopped(&self) -> bool {
        self.stopped.rate > 0.0
    }

    /// The ages of the oldest `datfrozenxid` and `datminmxid`.
    pub(super) fn ages(&self, transactions: &Transactions) -> (u64, u64) {
        let (xid, multixact) = (self.databases[self.oldest.0].frozen.0, self.databases[self.oldest.1].frozen.1);
        (xid.age(transactions.next()), transactions.next_multixact().saturating_sub(multixact))
    }
}

impl Engine {
    fn is_past_max_age(&self, (xid_age, multixact_age): (u64, u64)) -> (bool, bool) {
        let max_age = |setting| self.server.settings.get(setting) as u64;
        (
            xid_age > max_age(Setting::AutovacuumFreezeMaxAge),
            multixact_age > max_age(Setting::AutovacuumMultixactFreezeMaxAge),
        )
    }

    /// The database to which every worker must go.
    pub(super) fn forced_database(&self) -> Option<usize> {
        let (by_xid, by_multixact) = self.is_past_max_age(self.cluster.ages(&self.server.transactions));
        by_xid.then_some(self.cluster.oldest.0).or(by_multixact.then_some(self.cluster.oldest.1))
    }

    pub(super) fn catalogs_are_forced(&self, database: usize) -> bool {
        let ((xid, multixact), transactions) = (self.cluster.databases[database].catalogs, &self.server.transactions);
        self.is_past_max_age((xid.age(transactions.next()), transactions.next_multixact() - multixact))
            != (false, false)
    }

    /// What a vacuum of the catalogs achieves. Their rows are old, so all of them get frozen.
    pub(super) fn freeze_catalogs(&mut self, at: usize) {
        let (server, database) = (&self.server, &mut self.cluster.databases[at]);
        let keeps_margin = !server.rules.tracks_oldest_xid && !TEMPLATES.contains(&database.name.as_str());
        let margin = |min_age, max_age| {
            if keeps_margin { server.settings.get(min_age).min(server.settings.get(max_age) / 2.0) as u64 } else { 0 }
        };
        let xid = server
            .transactions
            .catalog_horizon(at)
            .before(margin(Setting::VacuumFreezeMinAge, Setting::AutovacuumFreezeMaxAge));
        let multixact = server.transactions.next_multixact()
            - margin(Setting::VacuumMultixactFreezeMinAge, Setting::AutovacuumMultixactFreezeMaxAge);
        database.catalogs = (database.catalogs.0.max(xid), database.catalogs.1.max(multixact));
    }

    /// Works a database's frozen XIDs out again, and the cluster's limits; true if they moved.
    pub(super) fn update_frozen(&mut self, at: usize) -> bool {
        let database = &self.cluster.databases[at];
        let classes =
            database.tables.iter().flat_map(|table| self.tables[*table].parts()).map(|(relation, _)| &relation.class);
        let frozen = classes.fold(database.catalogs, |(xid, multixact), class| {
            (xid.min(class.relfrozenxid), multixact.min(class.relminmxid))
        });
        if frozen == database.frozen && self.now > SimTime::ZERO {
            return false;
        }
        self.watch_xids();
        let databases = &mut self.cluster.databases;
        databases[at].frozen = frozen;
        let all = || 0..databases.len();
        // Of equally old ones the launcher meets the last first, since templates have the older XIDs in a real cluster.
        let by_xid = all().rev().min_by_key(|at| databases[*at].frozen.0).unwrap_or(0);
        self.cluster.oldest = (by_xid, all().rev().min_by_key(|at| databases[*at].frozen.1).unwrap_or(0));
        self.server
            .transactions
            .set_stop(databases[by_xid].frozen.0.after(WRAP_AGE - self.server.rules.xid_stop_margin));
        self.watch_xids();
        true
    }

    /// Notes the peak ages, the warning and the stop, and holds writes up while the stop lasts.
    pub(super) fn watch_xids(&mut self) {
        let (now, transactions) = (self.now, &self.server.transactions);
        let (xid_age, multixact_age) = self.cluster.ages(transactions);
        let wraparound = &mut self.cluster.wraparound;
        wraparound.xid_age_peak = wraparound.xid_age_peak.max(xid_age);
        wraparound.multixact_age_peak = wraparound.multixact_age_peak.max(multixact_age);
        if let Some(beyond) = xid_age.checked_sub(WRAP_AGE - self.server.rules.xid_warn_margin) {
            let ago_s = if transactions.xid_rate() > 0.0 { beyond as f64 / transactions.xid_rate() } else { 0.0 };
            wraparound.warning_s.get_or_insert((now.as_secs_f64() - ago_s).max(0.0));
        }
        if transactions.is_stopped() != self.cluster.is_stopped() {
            self.cluster.wraparound.stop_s.get_or_insert(now.as_secs_f64());
            self.cluster.stopped.set_rate(f64::from(transactions.is_stopped()), now);
            (0..self.tables.len()).for_each(|table| self.retune(table));
        }
    }

    /// XIDs that can still be given out.
    pub(super) fn xids_left(&self) -> u64 {
        (WRAP_AGE - self.server.rules.xid_stop_margin).saturating_sub(self.cluster.ages(&self.server.transactions).0)
    }
}
