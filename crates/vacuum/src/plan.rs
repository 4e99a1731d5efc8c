//! What a vacuum is asked to do, and the cutoffs that follow. Mirrors `vacuum_get_cutoffs` and
//! `vacuum_xid_failsafe_check`.

use vacsim_heap::Cutoffs;
use vacsim_pg::{Setting, TableOption, TableOptions, Xid};
use vacsim_relation::{Class, mix, unit};

use crate::Server;

/// The option `INDEX_CLEANUP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexCleanup {
    /// Never vacuum the indexes.
    Off,
    /// Always do.
    On,
    /// Unless few pages have dead items.
    Auto,
}

/// One VACUUM, as a command or a worker asks for it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The position of the table's database.
    pub database: usize,
    /// The chance that a statement is running in that database at any one moment.
    pub database_busy: f64,
    /// The table's storage parameters.
    pub options: TableOptions,
    /// Autovacuum asks.
    pub automatic: bool,
    /// The option `FREEZE`.
    pub freeze: bool,
    /// The option `INDEX_CLEANUP`.
    pub index_cleanup: Option<IndexCleanup>,
    /// The option `PARALLEL`.
    pub parallel: Option<u32>,
    /// Decides what PostgreSQL leaves to chance.
    pub seed: u64,
}

impl Request {
    /// A freeze age. Only autovacuum heeds the storage parameters.
    fn age(&self, option: TableOption, setting: Setting, server: &Server) -> f64 {
        let own = self.options.get(option).filter(|_| self.automatic);
        if self.freeze { 0.0 } else { own.unwrap_or(server.settings.get(setting)) }
    }

    /// Whether it must scan every page that is not all-frozen.
    pub fn is_aggressive(&self, class: &Class, server: &Server) -> bool {
        let is_past = |age: u64, option, setting, max_age: f64| {
            age as f64 >= self.age(option, setting, server).min((0.95 * max_age).trunc())
        };
        let (xid_age, multixact_age) = ages(class, server);
        is_past(
            xid_age,
            TableOption::AutovacuumFreezeTableAge,
            Setting::VacuumFreezeTableAge,
            server.settings.get(Setting::AutovacuumFreezeMaxAge),
        ) || is_past(
            multixact_age,
            TableOption::AutovacuumMultixactFreezeTableAge,
            Setting::VacuumMultixactFreezeTableAge,
            server.multixact_freeze_max_age() as f64,
        )
    }

    /// The oldest XID that it must keep, as of now.
    pub fn horizon(&self, server: &Server) -> Xid {
        let meets_statement = unit(mix(!self.seed)) < self.database_busy;
        server.transactions.vacuum_horizon(self.database, meets_statement)
    }

    /// `vacuum_max_eager_freeze_failure_rate`, if it scans a table eagerly.
    pub fn eager_failure_rate(&self, class: &Class, server: &Server) -> Option<f64> {
        let is_eager = server.rules.eager_scanning
            && !self.is_aggressive(class, server)
            && class.relfrozenxid < self.cutoffs(server).freeze_limit;
        let own = self.options.get(TableOption::VacuumMaxEagerFreezeFailureRate);
        is_eager.then(|| own.unwrap_or(server.settings.get(Setting::VacuumMaxEagerFreezeFailureRate)))
    }

    /// The XIDs by which it judges tuples, as of now.
    pub fn cutoffs(&self, server: &Server) -> Cutoffs {
        let (oldest_xmin, next) = (self.horizon(server), server.transactions.next());
        let max_age = server.settings.get(Setting::AutovacuumFreezeMaxAge);
        let min_age = self
            .age(TableOption::AutovacuumFreezeMinAge, Setting::VacuumFreezeMinAge, server)
            .min(max_age / 2.0) as u64;
        let freeze_limit = if server.rules.page_level_freezing {
            next.before(min_age).min(oldest_xmin)
        } else {
            Some(oldest_xmin.before(min_age)).filter(|limit| limit.age(next) as f64 <= max_age).unwrap_or(oldest_xmin)
        };
        Cutoffs { oldest_xmin, freeze_limit }
    }

    /// The relminmxid that a complete scan leaves.
    pub fn multixact_cutoff(&self, server: &Server) -> u64 {
        let (horizon, max_age) = (server.transactions.multixact_horizon(), server.multixact_freeze_max_age());
        if server.rules.tracks_oldest_xid {
            return horizon;
        }
        let min_age =
            self.age(TableOption::AutovacuumMultixactFreezeMinAge, Setting::VacuumMultixactFreezeMinAge, server);
        let cutoff = horizon.saturating_sub((min_age as u64).min(max_age / 2));
        if server.transactions.next_multixact() - cutoff > max_age { horizon } else { cutoff }
    }

    /// The `INDEX_CLEANUP` in force.
    pub fn index_cleanup(&self, server: &Server) -> IndexCleanup {
        let own = self.options.get(TableOption::VacuumIndexCleanup);
        let own = own.map(|choice| [IndexCleanup::Off, IndexCleanup::On, IndexCleanup::Auto][choice as usize]);
        match self.index_cleanup.or(own).unwrap_or(IndexCleanup::Auto) {
            IndexCleanup::Auto if !server.rules.bypass_and_failsafe => IndexCleanup::On,
            choice => choice,
        }
    }

    /// Whether it may truncate the heap.
    pub fn truncates(&self, server: &Server) -> bool {
        self.options.get(TableOption::VacuumTruncate).or(server.settings.try_get(Setting::VacuumTruncate)) != Some(0.0)
    }

    /// Its memory for dead TIDs.
    pub fn memory_bytes(&self, server: &Server) -> u64 {
        let manual = server.settings.get(Setting::MaintenanceWorkMem) as u64 * 1024;
        if self.automatic { server.settings.autovacuum_work_mem_bytes() } else { manual }
    }

    /// The most parallel workers that it may have.
    pub(crate) fn parallel_limit(&self, server: &Server) -> u32 {
        let (cap, asked) = if self.automatic {
            let asked = self.options.get(TableOption::AutovacuumParallelWorkers).filter(|workers| *workers >= 0.0);
            (Setting::AutovacuumMaxParallelWorkers, asked.map(|workers| workers as u32))
        } else {
            (Setting::MaxParallelMaintenanceWorkers, self.parallel)
        };
        asked.unwrap_or(u32::MAX).min(server.settings.get(cap) as u32)
    }

    /// Whether a table is so old that the failsafe trips.
    pub fn trips_failsafe(class: &Class, server: &Server) -> bool {
        let get = |setting| server.settings.get(setting);
        let is_past = |age: u64, failsafe, max_age| age as f64 > get(failsafe).max(1.05 * get(max_age));
        let (xid_age, multixact_age) = ages(class, server);
        server.rules.bypass_and_failsafe
            && (is_past(xid_age, Setting::VacuumFailsafeAge, Setting::AutovacuumFreezeMaxAge)
                || is_past(
                    multixact_age,
                    Setting::VacuumMultixactFailsafeAge,
                    Setting::AutovacuumMultixactFreezeMaxAge,
                ))
    }
}

fn ages(class: &Class, server: &Server) -> (u64, u64) {
    let transactions = &server.transactions;
    (class.relfrozenxid.age(transactions.next()), transactions.next_multixact().saturating_sub(class.relminmxid))
}
