//! All the tables of a run, by family, and for how long each is sure to need nothing.

use std::ops::Index;

use index_vec::IndexVec;
use vacsim_buffers::Meter;
use vacsim_pg::SimTime;
use vacsim_relation::Relation;

use crate::due_times::{DueTimes, Moment};
use crate::ids::{DatabaseId, FamilyId, RelId, TableId};
use crate::plan::Plan;
use crate::sampling::{Budgets, Table};
use crate::table::{Need, NewTable};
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
    pub(crate) budgets: Budgets,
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
    pub(crate) fn new(plan: &Plan, budgets: Budgets) -> Self {
        let families = vec![Family::default(); plan.tables.len()].into();
        Self { budgets, families, tables: IndexVec::new(), due_times: DueTimes::new(plan.databases.len()) }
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
        self.tables.push(Table::create(new, plan, &self.budgets, workloads, world));
        self.due_times.add_table(plan.tables[family].database);
        new
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = TableId> + use<> {
        (0..self.tables.len()).map(TableId::new)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Table> {
        self.tables.iter()
    }

    /// Every relation, those of dropped partitions too.
    pub(crate) fn relation_ids(&self) -> Vec<RelId> {
        self.iter().flat_map(|table| table.pages.relation_ids()).collect()
    }

    /// A table for any change, after which the workers look at it again.
    #[inline]
    pub(crate) fn change(&mut self, id: TableId) -> &mut Table {
        self.due_times.end_quiet(id);
        &mut self.tables[id]
    }

    /// A relation for a vacuum's work on its pages, or for a reading of its statistics. Neither makes it due.
    #[inline]
    pub(crate) fn relation_mut(&mut self, id: RelId) -> &mut Relation {
        self.tables[id.table].pages.get_mut(id.kind).0
    }

    /// Brings a relation's statistics up to the present, and says what it needs.
    pub(crate) fn refresh(&mut self, id: RelId, world: &World) -> Need {
        self.tables[id.table].refresh(id.kind, world)
    }

    /// The relations of a database that need a vacuum or an ANALYZE, in the order of their creation.
    pub(crate) fn find_needs(&mut self, database: DatabaseId, world: &mut World) -> Vec<(RelId, Need)> {
        let transactions = &world.server.transactions;
        // A shortage of members lowers every table's limit.
        let is_short_of_members = transactions.multixacts.is_short_of_members();
        let multixact = if is_short_of_members { u64::MAX } else { transactions.next_multixact() };
        let now = Moment { time: world.now, xid: transactions.next().0, multixact };
        let mut needy = Vec::new();
        for id in self.due_times.take(database, world.databases.tables(database), now) {
            let (table, found_before) = (&mut self.tables[id], needy.len());
            if table.pages.is_dropped {
                continue;
            }
            table.review(false, world);
            for relation in table.pages.relation_ids() {
                let need = table.refresh(relation.kind, world);
                if need.vacuum.is_some() || need.analyze {
                    needy.push((relation, need));
                }
            }
            let quiet_until = (needy.len() == found_before).then(|| next_need(table, world));
            self.due_times.put_back(id, quiet_until.filter(|until| until.time > now.time));
        }
        needy
    }

    /// The time before which no worker would find work in a database, as far as a sampled run looks ahead.
    pub(crate) fn quiet_until(&self, database: DatabaseId, world: &World) -> SimTime {
        let (due, to_look_at) = self.due_times.peek(database);
        let is_taken = |id: &TableId| self.tables[*id].pages.relation_ids().all(|id| world.locks.is_locked(id));
        if to_look_at.iter().all(is_taken) { due.min(world.now + self.budgets.max_look_ahead) } else { world.now }
    }

    pub(crate) fn disturb_all(&mut self, world: &mut World) {
        self.ids().for_each(|id| self.change(id).disturb(world));
    }

    /// The I/O of all workloads so far.
    pub(crate) fn workload_io(&self) -> Meter {
        let mut total = Meter::default();
        self.iter().for_each(|table| total += table.pages.process.meter);
        total
    }
}

/// The moment before which a table that needs nothing now will need nothing, unless it is changed.
fn next_need(table: &Table, world: &World) -> Moment {
    let time = table.next_due(world);
    let of_relations = table.pages.relations().zip(&table.pages.states).map(|(relation, state)| Moment {
        time,
        xid: relation.class.relfrozenxid.after(state.policy.freeze_max_age).0,
        multixact: relation.class.relminmxid + state.policy.multixact_freeze_max_age,
    });
    of_relations.fold(Moment::NEVER, Moment::earliest)
}
