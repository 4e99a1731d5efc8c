//! All the tables of a run, by family, and for how long each is sure to need nothing.

use std::ops::Index;

use index_vec::IndexVec;
use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_xact::Reach;

use crate::choice::Choices;
use crate::due_times::{DueTimes, Moment};
use crate::ids::{DatabaseId, FamilyId, RelId, RelKind, TableId};
use crate::plan::Plan;
use crate::table::{Need, NewHold, NewTable, Table};
use crate::workload::Workloads;
use crate::world::World;

/// The tables that stand for one table of the scenario.
#[derive(Clone, Debug, Default)]
pub(crate) struct Family {
    /// Those that exist, oldest first.
    pub(crate) members: Vec<TableId>,
    /// Partitions created so far.
    created: u32,
    /// Real ids that went with dropped partitions.
    pub(crate) ids_dropped: f64,
    /// Times that its traffic has been divided among its partitions.
    pub(crate) routings: u64,
    /// The oldest partition that any statement reached when this period began, and the live rows of those before it.
    pub(crate) oldest_reached: Option<TableId>,
    pub(crate) unreached_rows: f64,
}

pub(crate) struct Tables {
    choices: Choices,
    pub(crate) families: IndexVec<FamilyId, Family>,
    tables: IndexVec<TableId, Table>,
    /// Only [`Self::change`] ends the quiet of a table early.
    due_times: DueTimes,
}

impl Index<TableId> for Tables {
    type Output = Table;

    #[inline]
    fn index(&self, id: TableId) -> &Table {
        &self.tables[id]
    }
}

impl Tables {
    pub(crate) fn new(plan: &Plan, choices: Choices) -> Self {
        let families = vec![Family::default(); plan.tables.len()].into();
        Self { choices, families, tables: IndexVec::new(), due_times: DueTimes::new(plan.databases.len()) }
    }

    /// Creates a table, or the next partition of one, with `share` of the rows that the scenario starts it with.
    pub(crate) fn create(
        &mut self,
        family: FamilyId,
        share: f64,
        plan: &Plan,
        workloads: &Workloads,
        world: &mut World,
    ) -> NewTable {
        let (id, members) = (self.tables.next_idx(), &mut self.families[family]);
        members.created += 1;
        members.members.push(id);
        let partition = plan.tables[family].partitions.as_ref().map(|_| members.created);
        let new = NewTable { id, family, partition, share };
        self.tables.push(new.create(self.choices.models[family], plan, workloads, world));
        self.due_times.add_table(plan.tables[family].database);
        new
    }

    pub(crate) fn has_mean_field(&self) -> bool {
        self.choices.has_mean_field
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = TableId> + use<> {
        (0..self.tables.len()).map(TableId::new)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter()
    }

    /// Every relation, those of dropped partitions too.
    pub(crate) fn relation_ids(&self) -> Vec<RelId> {
        self.iter().flat_map(|table| table.relation_ids()).collect()
    }

    /// A table for any change, after which the workers look at it again.
    #[inline]
    pub(crate) fn change(&mut self, id: TableId) -> &mut Table {
        self.due_times.end_quiet(id);
        &mut self.tables[id]
    }

    /// A table for a vacuum's work on it, or for a reading. Neither makes it due.
    #[inline]
    pub(crate) fn read(&mut self, id: TableId) -> &mut Table {
        &mut self.tables[id]
    }

    /// Brings a relation's statistics up to the present, and says what it needs.
    pub(crate) fn refresh(&mut self, id: RelId, world: &World) -> Need {
        self.tables[id.table].refresh(id.kind, world)
    }

    /// The relations of a database that need a vacuum or an ANALYZE, in the order of their creation.
    pub(crate) fn find_needs(&mut self, database: DatabaseId, world: &World) -> Vec<(RelId, Need)> {
        let transactions = &world.server.transactions;
        // A shortage of members lowers every table's limit.
        let is_short_of_members = transactions.multixacts.is_short_of_members();
        let multixact = if is_short_of_members { u64::MAX } else { transactions.next_multixact() };
        let now = Moment { time: world.now, xid: transactions.next().0, multixact };
        let mut needy = Vec::new();
        for id in self.due_times.take(database, world.databases.tables(database), now) {
            let (table, found_before) = (&mut self.tables[id], needy.len());
            if table.is_dropped {
                continue;
            }
            let mut quiet_until = Moment::NEVER;
            for relation in table.relation_ids() {
                let need = table.refresh(relation.kind, world);
                if need.vacuum.is_some() || need.analyze {
                    needy.push((relation, need));
                } else {
                    quiet_until = quiet_until.earliest(next_need(table, relation.kind, &need, world));
                }
            }
            self.due_times
                .put_back(id, Some(quiet_until).filter(|until| needy.len() == found_before && until.time > now.time));
        }
        needy
    }

    /// The time before which no worker would find work in a database, as far as the run looks ahead.
    pub(crate) fn quiet_until(&self, database: DatabaseId, world: &World) -> SimTime {
        let (due, to_look_at) = self.due_times.peek(database);
        let is_taken = |id: &TableId| self.tables[*id].relation_ids().all(|id| world.locks.is_locked(id));
        if to_look_at.iter().all(is_taken) { due.min(world.now + self.choices.max_look_ahead) } else { world.now }
    }

    /// Tells the tables behind a holder that it has begun to keep the horizon.
    pub(crate) fn note_hold(&mut self, reach: Reach, hold: NewHold, world: &mut World) {
        for id in self.ids() {
            if !self[id].is_dropped && world.server.transactions.blocks_pruning(reach, self[id].database.index()) {
                self.change(id).meet_hold(Some(hold), world);
            }
        }
    }

    /// Tells all tables that a holder may have let the horizon go.
    pub(crate) fn note_release(&mut self, world: &mut World) {
        for id in self.ids() {
            if !self[id].is_dropped {
                self.change(id).meet_hold(None, world);
            }
        }
    }

    /// Tells them that a checkpoint has written every page, and has left a share of them in shared buffers if it is given.
    pub(crate) fn note_buffers(&mut self, resident: Option<f64>, world: &mut World) {
        self.ids().for_each(|id| self.change(id).model.meet_checkpoint(resident, world));
    }

    /// The I/O of all workloads so far.
    pub(crate) fn workload_io(&mut self, now: SimTime) -> Meter {
        let mut total = Meter::default();
        self.tables.iter_mut().for_each(|table| total += table.model.workload_io(now));
        total
    }
}

/// The moment before which a relation that needs nothing now will need nothing, unless it is changed.
fn next_need(table: &mut Table, kind: RelKind, need: &Need, world: &World) -> Moment {
    let time = table.next_due(kind, need, world);
    let (class, policy) = (table.model.class(kind), &table.state(kind).policy);
    Moment {
        time,
        xid: class.relfrozenxid.after(policy.freeze_max_age).0,
        multixact: class.relminmxid + policy.multixact_freeze_max_age,
    }
}
