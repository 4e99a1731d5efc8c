//! How long a vacuum takes, by simulating it on a stand-in for its table.
//!
//! The stand-in has the real sizes and counts, with the dead tuples spread evenly. Those that lie together take less.

use vacsim::report::VacuumReport;
use vacsim::scenario::{Action, Machine, Step, Table};
use vacsim::{RunOptions, Scenario, SimTime, simulate};
use vacsim_change::Levers;
use vacsim_pg::{Setting, TableOption};

use crate::outlook::Outlook;
use crate::stand_in::{self, Shape};
use crate::state::ServerState;

/// The storage on which a deadline rests, unless the user names one. Nothing here has measured the real one.
const SLOW_STORAGE: &str = "cloud";
/// The fewest shared buffers that a stand-in gets, which leaves room for vacuum's ring.
const MIN_BUFFERS: f64 = 256.0;

/// Who runs a vacuum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Runner {
    /// An autovacuum, with so many workers that share the cost limit.
    Workers(usize),
    Manual,
    /// A VACUUM whose session has set some cost delay. Only the proportions of its phases are then right.
    ThrottledByHand,
    /// The runbook's VACUUM: unthrottled, and without the indexes.
    Emergency,
}

/// What holds for the vacuums of every table.
pub(crate) struct Simulator<'a> {
    pub(crate) server: Levers<'a>,
    /// The shares of all heaps and of all indexes that shared buffers can hold.
    heap_share: f64,
    index_share: f64,
}

impl<'a> Simulator<'a> {
    /// Index pages are used most, so the heaps get the buffers that the indexes leave.
    pub(crate) fn new(state: &ServerState<'_>, server: &'a Scenario) -> Self {
        let server = Levers::new(server);
        let buffers = server.settings.get(Setting::SharedBuffers);
        let index_pages: f64 = state.tables.iter().filter_map(|table| table.index_pages).sum();
        let heap_pages = state.tables.iter().filter_map(|table| table.pages).sum();
        let heap_pages = state.vacuums.iter().flatten().map(|reading| reading.blocks_total).fold(heap_pages, f64::max);
        Self {
            server,
            heap_share: ((buffers - index_pages) / heap_pages.max(1.0)).clamp(0.0, 1.0),
            index_share: (buffers / index_pages.max(1.0)).min(1.0),
        }
    }

    /// Whether the user has said what the storage is.
    pub(crate) fn knows_machine(&self) -> bool {
        self.server.scenario.machine != Machine::default()
    }

    /// `None` if the figures are such as no table can have.
    pub(crate) fn vacuum(&self, table: &Outlook<'_>, shape: &Shape, runner: Runner) -> Option<VacuumReport> {
        let given = self.server.scenario;
        let mut scenario = Scenario::new(given.postgres);
        (scenario.settings, scenario.machine) = (given.settings.clone(), given.machine.clone());
        scenario.cluster.warm = true;
        if runner == Runner::Emergency && !self.knows_machine() {
            scenario.machine.storage = Some(SLOW_STORAGE.to_owned());
        }
        for (setting, value) in self.settings(table, shape, runner) {
            let Ok((_, definition)) = Setting::find(setting.name(), given.postgres) else { continue };
            scenario.settings.retain(|name, _| !name.trim().eq_ignore_ascii_case(definition.name));
            scenario.settings.insert(definition.name.to_owned(), definition.show(value));
        }
        scenario.tables.push(stand_in::table(Table::new("t", 0, Vec::new()), shape));
        let mut step = Step::new(Action::Vacuum);
        (step.table, step.at) = (Some("t".to_owned()), Some(self.start(shape)));
        step.index_cleanup = (runner == Runner::Emergency).then(|| "off".into());
        scenario.steps.push(step);
        simulate(&scenario, RunOptions::default().with_less_effort()).ok()?.vacuums.into_iter().next()
    }

    /// The pages that hold the dead tuples have long been written out, so the vacuum waits for some checkpoints. One
    /// that age forces cannot wait, or an autovacuum would come first.
    fn start(&self, shape: &Shape) -> SimTime {
        let settings = &self.server.settings;
        let is_forced = shape.xid_age >= settings.get(Setting::AutovacuumFreezeMaxAge);
        SimTime::from_secs(if is_forced { 0 } else { 4 * settings.get(Setting::CheckpointTimeout) as u64 })
    }

    /// The settings under which a VACUUM command does what the runner would, on a table that has the server to itself.
    fn settings(&self, table: &Outlook<'_>, shape: &Shape, runner: Runner) -> Vec<(Setting, f64)> {
        let (server, relation) = (&self.server, &table.relation);
        let buffers = server.settings.get(Setting::SharedBuffers);
        let heap_share = shape.resident.unwrap_or(self.heap_share);
        let resident = shape.pages.unwrap_or(0.0) * heap_share
            + shape.index_pages.iter().flatten().sum::<f64>() * self.index_share;
        let own_buffers = if heap_share < 1.0 { resident.max(MIN_BUFFERS) } else { buffers };
        let mut settings = vec![(Setting::Autovacuum, 0.0), (Setting::SharedBuffers, own_buffers.min(buffers).ceil())];
        settings.extend(shape.is_aggressive.then_some((Setting::VacuumFreezeTableAge, 0.0)));
        match runner {
            Runner::Manual => {}
            Runner::ThrottledByHand => settings.push((Setting::VacuumCostDelay, 20.0)),
            Runner::Emergency => settings.push((Setting::VacuumCostDelay, 0.0)),
            Runner::Workers(workers) => {
                let (limit, delay_ms) = server.throttle(relation);
                let own = [TableOption::AutovacuumVacuumCostLimit, TableOption::AutovacuumVacuumCostDelay];
                let has_own = own.into_iter().any(|option| relation.options.get(option).is_some());
                settings.extend([
                    (
                        Setting::VacuumCostLimit,
                        (limit / if has_own { 1.0 } else { workers.max(1) as f64 }).floor().max(1.0),
                    ),
                    (Setting::VacuumCostDelay, delay_ms),
                    (Setting::MaintenanceWorkMem, server.worker_memory_bytes() / 1024.0),
                    (
                        Setting::MaxParallelMaintenanceWorkers,
                        server.settings.try_get(Setting::AutovacuumMaxParallelWorkers).unwrap_or(0.0),
                    ),
                ]);
            }
        }
        settings
    }
}
