//! A table on a server of its own.

use vacsim_buffers::{MachineProfile, Process, Storage};
use vacsim_heap::{Reader, Writer};
use vacsim_pg::{Major, Rules, Settings, SimTime, Xid};
use vacsim_relation::{
    ColumnDef, Contents, Counts, Definition, Draw, IndexDef, LifeDef, Method, Mutation, Relation, Session,
};
use vacsim_xact::{Stamp, View};

pub(crate) fn int8(draw: Draw) -> ColumnDef {
    ColumnDef { mutation: Mutation::Redrawn, ..ColumnDef::fixed(8, 8, draw) }
}

pub(crate) fn id() -> ColumnDef {
    ColumnDef { mutation: Mutation::None, ..int8(Draw::Serial) }
}

pub(crate) fn among(count: u64) -> Draw {
    Draw::Among { count, common: 0.0 }
}

pub(crate) fn text(width: u32) -> ColumnDef {
    ColumnDef { fixed: None, width, ..int8(among(1)) }
}

/// A B-tree, which is unique if it is on the id alone.
pub(crate) fn btree(columns: &[usize]) -> IndexDef {
    IndexDef {
        name: format!("on {columns:?}"),
        method: Method::Btree,
        columns: columns.to_vec(),
        include: Vec::new(),
        unique: columns == [0],
        predicate: None,
        key_bytes: None,
        keys_per_row: 1.0,
        fillfactor: 90,
        deduplicates: true,
        is_queue: false,
    }
}

pub(crate) fn table(columns: Vec<ColumnDef>, indexes: Vec<IndexDef>) -> Definition {
    Definition {
        operator_classes: 1,
        columns,
        indexes,
        fillfactor: 100,
        toast_target_bytes: 2032,
        life: LifeDef::default(),
        unlogged: false,
    }
}

pub(crate) struct Server {
    pub(crate) relation: Relation,
    pub(crate) process: Process,
    pub(crate) next: Xid,
    storage: Storage,
}

impl Server {
    pub(crate) fn new(definition: Definition, rows: u32) -> Self {
        Self::with(definition, &Contents::fresh(rows.into()), 1.0)
    }

    pub(crate) fn with(definition: Definition, contents: &Contents, weight: f64) -> Self {
        let major = Major::default();
        let mut storage = Storage::new(&Settings::new(major), MachineProfile::named("cached").unwrap());
        let next = Xid::FIRST.after(10);
        let relation = Relation::new(definition, "toast_index", Rules::of(major), 1, Xid::FIRST, &mut storage);
        let mut server = Self { relation, process: Process::default(), next, storage };
        server.load(contents, weight);
        server
    }

    pub(crate) fn load(&mut self, contents: &Contents, weight: f64) {
        self.relation.load(contents, None, weight, (self.next, self.next), &mut self.storage);
        self.relation.statistics.set(Counts { live: contents.rows, ..Counts::default() }, SimTime::ZERO);
    }

    /// Runs one transaction to its end.
    pub(crate) fn transact<T>(&mut self, aborts: bool, work: impl FnOnce(&mut Relation, &mut Session<'_>) -> T) -> T {
        let xid = self.next;
        self.next = xid.after(1);
        let mut session = Session {
            reader: Reader::new(View { horizon: xid, own: xid }, false),
            writer: Writer { stamp: Stamp::new(xid, aborts), backend: 0 },
            io: self.process.io(&mut self.storage),
        };
        let outcome = work(&mut self.relation, &mut session);
        self.relation.statistics.end_session(SimTime::ZERO);
        outcome
    }

    pub(crate) fn insert(&mut self) {
        self.transact(false, |relation, session| relation.insert(session));
    }

    pub(crate) fn update(&mut self, id: u64, columns: &[usize]) {
        self.transact(false, |relation, session| {
            let set = relation.assignment(columns.to_vec(), None);
            relation.fetch(id, session);
            relation.update(id, &set, true, session);
        });
    }

    pub(crate) fn delete(&mut self, id: u64) {
        self.transact(false, |relation, session| {
            relation.fetch(id, session);
            relation.delete(id, session);
        });
    }

    pub(crate) fn hot_share(&self) -> f64 {
        self.relation.statistics.writes.hot_updates / self.relation.statistics.writes.updates
    }

    pub(crate) fn toast(&self) -> &Relation {
        self.relation.toast.as_ref().expect("it has a TOAST table")
    }

    pub(crate) fn verify(&self) {
        self.relation.verify(self.next);
        self.relation.toast.iter().for_each(|toast| toast.verify(self.next));
    }
}
