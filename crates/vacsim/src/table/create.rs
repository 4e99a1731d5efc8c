//! Creating a table or a partition in the state that the scenario gives it.

use vacsim_pg::SimTime;
use vacsim_relation::{Counts, Relation, mix};
use vacsim_xact::Transactions;

use super::bursts::Bursts;
use super::mean_field::MeanFields;
use super::model::TableModel;
use super::pages::Pages;
use super::state::RelationState;
use super::{Stream, Table};
use crate::choice::Model;
use crate::ids::{FamilyId, RelKind, TableId};
use crate::plan::{Plan, StreamPlan, TablePlan};
use crate::scenario::{Operation, Start};
use crate::workload::Workloads;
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

    /// Gives it the rows, the catalog row and the statistics of its start, in a model.
    pub(crate) fn create(self, model: Model, plan: &Plan, workloads: &Workloads, world: &mut World) -> Table {
        let given = &plan.tables[self.family];
        let seed =
            self.name(RelKind::Main, plan).bytes().fold(mix(world.seed), |seed, byte| mix(seed ^ u64::from(byte)));
        let relation = self.empty_relation(given, seed, world);
        let stream = |stream: &StreamPlan| {
            let statements = || stream.statements.iter().map(|at| &plan.workloads[stream.workload].statements[*at]);
            let first = statements().next().expect("a stream has a statement");
            Stream {
                workload: stream.workload,
                workload_rate: workloads.rate(stream.workload),
                bursts: Bursts::of(&plan.workloads[stream.workload].given),
                share: 1.0,
                operation: first.operation,
                pick: first.pick,
                statements: stream.statements.len(),
                writes: statements().any(|statement| statement.operation != Operation::Select),
            }
        };
        let mut table = Table {
            id: self.id,
            database: given.database,
            states: (0..1 + usize::from(relation.toast.is_some())).map(|_| RelationState::default()).collect(),
            model: match model {
                Model::Pages(miniature) => Box::new(Pages::load(self, relation, seed, miniature, plan, world)),
                Model::MeanField => Box::new(MeanFields::new(self, &relation, plan, world)),
            },
            parameters: given.parameters.clone(),
            streams: given.streams.iter().map(stream).collect(),
            busy: 0.0,
            created: world.now,
            is_dropped: false,
            start_sizes: Vec::new(),
        };
        table.read_policy(&world.server.settings);
        for kind in table.kinds() {
            set_counts(&mut *table.model, kind, given.start_of(kind, self.share), self.share, world.now);
        }
        table.note_start_sizes(world.now);
        table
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

fn set_counts(model: &mut dyn TableModel, kind: RelKind, start: Option<&Start>, share: f64, now: SimTime) {
    let (live, start) = (model.figures(kind, now).live_rows, start.cloned().unwrap_or_default());
    let reltuples = start.reltuples.map_or(live, |reltuples| if reltuples < 0.0 { -1.0 } else { reltuples * share });
    let [dead, inserted, modified] = [start.dead_tuples, start.inserts_since_vacuum, start.mods_since_analyze]
        .map(|rows| (rows as f64 * share).round());
    model.set_counts(kind, Counts { live, dead, inserted, modified }, Some(reltuples), now);
}
