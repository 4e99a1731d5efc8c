//! Creating a table or a partition in the state that the scenario gives it.

use vacsim_buffers::Process;
use vacsim_pg::SimTime;
use vacsim_relation::{Contents, Counts, Relation, mix};
use vacsim_xact::Transactions;

use super::pages::PageModel;
use super::state::RelationState;
use crate::ids::{FamilyId, RelKind, TableId};
use crate::plan::{Plan, TablePlan};
use crate::scenario::Start;
use crate::workload::{LifeStream, WorkloadStream, Workloads};
use crate::world::World;

/// A table of the scenario, or one of its partitions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NewTable {
    pub(crate) id: TableId,
    pub(crate) family: FamilyId,
    /// A partition's number, from 1.
    pub(crate) partition: Option<u32>,
    /// Its share of the rows that the scenario starts the table with.
    pub(crate) share: f64,
}

impl NewTable {
    fn suffix(&self) -> String {
        self.partition.map_or(String::new(), |number| format!("_p{number}"))
    }

    /// `schema.name`.
    pub(crate) fn name(&self, kind: RelKind, plan: &Plan) -> String {
        let TablePlan { schema, name, .. } = &plan.tables[self.family];
        match kind {
            RelKind::Main => format!("{schema}.{name}{}", self.suffix()),
            RelKind::Toast => format!("pg_toast.{name}{}_toast", self.suffix()),
        }
    }

    /// Loads `contents` at a weight. Its dead rows died over the last `dead_xid_age` transactions.
    pub(crate) fn load(
        &self,
        contents: &Contents,
        weight: f64,
        dead_xid_age: u64,
        plan: &Plan,
        workloads: &Workloads,
        world: &mut World,
    ) -> PageModel {
        let given = &plan.tables[self.family];
        let seed =
            self.name(RelKind::Main, plan).bytes().fold(mix(world.seed), |seed, byte| mix(seed ^ u64::from(byte)));
        let mut relation = self.empty_relation(given, seed, world);
        let next = world.server.transactions.next();
        let toast = given.contents(RelKind::Toast, self.share);
        relation.load(contents, Some(&toast), weight, (next.before(dead_xid_age), next), &mut world.server.storage);

        let mut pages = PageModel {
            id: self.id,
            database: given.database,
            states: (0..1 + usize::from(relation.toast.is_some())).map(|_| RelationState::default()).collect(),
            relation,
            parameters: given.parameters.clone(),
            churn: given.churn,
            streams: Default::default(),
            life: None,
            process: Process::workload(),
            traffic: Default::default(),
            busy: 0.0,
            walks: Default::default(),
            created: world.now,
            is_dropped: false,
        };
        pages.process.is_unlogged = pages.relation.is_unlogged();
        pages.read_policy(&world.server.settings);
        for kind in pages.kinds() {
            set_counts(pages.get_mut(kind).0, given.start_of(kind, self.share), self.share, world.now);
        }
        // Steps have the first backend.
        let mut backend = 1;
        for stream in &given.streams {
            let workload = (stream.workload, &plan.workloads[stream.workload]);
            let mut stream =
                WorkloadStream::new(workload, &stream.statements, &pages.relation, backend, world.seed, seed);
            stream.workload_rate = workloads.rate(stream.workload);
            stream.set_weight(pages.relation.weight(), world.now);
            backend = stream.next_backend();
            pages.streams.push(stream);
        }
        pages.life = LifeStream::new(given, backend);
        pages.schedule_life(true, world);
        pages
    }

    fn empty_relation(&self, given: &TablePlan, seed: u64, world: &mut World) -> Relation {
        let (name, suffix, server) = (&given.name, self.suffix(), &mut world.server);
        let mut definition = given.definition.clone();
        for index in &mut definition.indexes {
            index.name = match index.name.strip_prefix(name) {
                Some(rest) => format!("{name}{suffix}{rest}"),
                None => format!("{}{suffix}", index.name),
            };
        }
        let (toast_index, next) = (format!("{name}{suffix}_toast_index"), server.transactions.next());
        let mut relation = Relation::new(definition, &toast_index, server.rules, seed, next, &mut server.storage);
        let start = given.start_of(RelKind::Main, self.share);
        set_ages(&mut relation, start, &server.transactions);
        if let Some(toast) = &mut relation.toast {
            set_ages(toast, given.start_of(RelKind::Toast, self.share).or(start), &server.transactions);
        }
        relation
    }
}

fn set_ages(relation: &mut Relation, start: Option<&Start>, transactions: &Transactions) {
    relation.class.relfrozenxid = transactions.next().before(start.map_or(0, |start| start.xid_age).max(1));
    relation.class.relminmxid = transactions.next_multixact() - start.map_or(0, |start| start.multixact_age);
}

fn set_counts(relation: &mut Relation, start: Option<&Start>, share: f64, now: SimTime) {
    let (live, start) = (relation.live_rows(), start.cloned().unwrap_or_default());
    let reltuples = start.reltuples.map_or(live, |reltuples| if reltuples < 0.0 { -1.0 } else { reltuples * share });
    relation.update_class(relation.heap.real_pages().round(), reltuples);
    let [dead, inserted, modified] = [start.dead_tuples, start.inserts_since_vacuum, start.mods_since_analyze]
        .map(|rows| (rows as f64 * share).round());
    relation.statistics.set(Counts { live, dead, inserted, modified }, now);
}
