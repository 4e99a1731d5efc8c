//! The parts of a run. Each owns its state; the handlers beside this file pass the effects of one on to the others.

use std::collections::HashMap;

use vacsim_pg::Xid;
use vacsim_relation::Counts;

use crate::device::DeviceLoad;
use crate::ids::{StepId, TableId};
use crate::jobs::Jobs;
use crate::plan::Plan;
use crate::recorder::Recorder;
use crate::tables::Tables;
use crate::workload::Workloads;
use crate::world::World;

pub(super) struct Parts {
    pub(super) plan: Plan,
    pub(super) world: World,
    pub(super) tables: Tables,
    pub(super) workloads: Workloads,
    pub(super) jobs: Jobs,
    pub(super) device: DeviceLoad,
    pub(super) recorder: Recorder,
    pub(super) origin: Origin,
    /// Timed steps and ends of holds that are still to come.
    pub(super) steps_ahead: usize,
    /// The counts that the backend of a running procedure has yet to report.
    pub(super) unreported: HashMap<(StepId, TableId), Counts>,
}

/// The counters when the clock started, so that the report leaves out what came before.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    pub(super) xid: Xid,
    pub(super) requested_checkpoints: u64,
}

impl Origin {
    pub(super) fn of(world: &World) -> Self {
        let (_timed, requested_checkpoints) = world.server.storage.checkpoints();
        Self { xid: world.server.transactions.next(), requested_checkpoints }
    }
}
