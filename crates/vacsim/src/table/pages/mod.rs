//! The page model of a table: every page, or one for so many, and the transactions that change them one by one.

mod life;
mod model;
mod rewrite;
mod transactions;
mod write;

use index_vec::IndexVec;
use vacsim_buffers::Process;
use vacsim_pg::SimTime;
use vacsim_relation::{Churn, Relation};

use super::NewTable;
use crate::choice::Miniature;
use crate::flow::Flow;
use crate::ids::{DatabaseId, RelKind, StreamId, TableId};
use crate::plan::Plan;
use crate::workload::{LifeStream, QueueWalks, WorkloadStream};
use crate::world::World;

pub(super) struct Pages {
    id: TableId,
    database: DatabaseId,
    /// The table, which owns its TOAST table.
    relation: Relation,
    churn: Churn,
    streams: IndexVec<StreamId, WorkloadStream>,
    life: Option<LifeStream>,
    /// Its workloads' backends, as the buffer manager sees them.
    process: Process,
    walks: QueueWalks,
    /// By [`RelKind`], the all-visible share as a rate, whose total is its integral over time.
    visible: [Flow; 2],
    /// Simulated rows that statements have worked on.
    rows_worked_on: u64,
    /// By [`RelKind`], the real pages of a measured heap that whole weighted ones leave out.
    remainder_pages: [f64; 2],
}

impl Pages {
    fn heap_pages(&self, kind: RelKind) -> f64 {
        let pages = self.get(kind).heap.real_pages();
        if pages > 0.0 { pages + self.remainder_pages[kind.index()] } else { 0.0 }
    }

    /// Fills a `relation` that has no rows yet.
    pub(super) fn load(
        new: NewTable,
        mut relation: Relation,
        seed: u64,
        miniature: Miniature,
        plan: &Plan,
        world: &mut World,
    ) -> Self {
        let (given, next) = (&plan.tables[new.family], world.server.transactions.next());
        let [mut contents, toast] = RelKind::ALL.map(|kind| given.contents(kind, new.share));
        contents.min_rows = miniature.min_rows(contents.dead);
        let xids = (next.before(plan.oldest_holder_age()), next);
        relation.load(&contents, Some(&toast), miniature.weight, xids, &mut world.server.storage);
        let remainder_pages =
            [(&contents, Some(&relation)), (&toast, relation.toast.as_deref())].map(|(given, loaded)| {
                given.heap_pages.zip(loaded).map_or(0.0, |(pages, loaded)| pages - loaded.heap.real_pages())
            });
        // Steps have the first backend.
        let (mut streams, mut backend) = (IndexVec::new(), 1);
        for stream in &given.streams {
            let workload = (stream.workload, &plan.workloads[stream.workload]);
            let mut stream = WorkloadStream::new(workload, &stream.statements, &relation, backend, world.seed, seed);
            stream.set_weight(relation.weight(), world.now);
            backend = stream.next_backend();
            streams.push(stream);
        }
        let mut pages = Self {
            id: new.id,
            database: given.database,
            churn: given.churn,
            streams,
            life: LifeStream::new(given, backend),
            process: Process::workload(),
            walks: QueueWalks::default(),
            visible: Default::default(),
            rows_worked_on: 0,
            remainder_pages,
            relation,
        };
        pages.process.is_unlogged = pages.relation.is_unlogged();
        pages.schedule_life(true, world);
        pages
    }

    fn kinds(&self) -> impl Iterator<Item = RelKind> + use<> {
        RelKind::ALL.into_iter().take(1 + usize::from(self.relation.toast.is_some()))
    }

    #[inline]
    fn get(&self, kind: RelKind) -> &Relation {
        match kind {
            RelKind::Main => &self.relation,
            RelKind::Toast => self.relation.toast.as_deref().expect("it has a TOAST table"),
        }
    }

    #[inline]
    fn get_mut(&mut self, kind: RelKind) -> &mut Relation {
        match kind {
            RelKind::Main => &mut self.relation,
            RelKind::Toast => self.relation.toast.as_deref_mut().expect("it has a TOAST table"),
        }
    }

    #[inline]
    fn note_visibility(&mut self, kind: RelKind, now: SimTime) {
        self.visible[kind.index()].set_rate(self.get(kind).visible_shares().0, now);
    }
}
