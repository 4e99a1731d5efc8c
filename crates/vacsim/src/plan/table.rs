//! A table of the scenario, resolved.

use index_vec::IndexVec;
use vacsim_pg::{Major, ParameterError, TableOption, TableOptions};
use vacsim_relation::{Churn, Contents, Definition, Mutation};

use super::definition::{definition, positions};
use crate::ids::{DatabaseId, RelKind, StepId, WorkloadId};
use crate::scenario::{Index, Parameters, Partitions, Stage, Start, Table};

const TOAST_PREFIX: &str = "toast.";

/// The storage parameters that are set on a table and on its TOAST table.
#[derive(Clone, Debug, Default)]
pub(crate) struct StorageParameters {
    pub(crate) main: TableOptions,
    pub(crate) toast: TableOptions,
}

impl StorageParameters {
    pub(super) fn resolve(given: &Parameters, major: Major) -> Result<Self, ParameterError> {
        let mut parameters = Self::default();
        for (name, value) in given {
            let name = name.to_ascii_lowercase();
            match name.strip_prefix(TOAST_PREFIX) {
                Some(name) => parameters.toast.set(name, value, major)?,
                None => parameters.main.set(&name, value, major)?,
            };
        }
        Ok(parameters)
    }

    /// ALTER TABLE SET.
    pub(crate) fn alter(&mut self, changes: &Self) {
        self.main.overlay(&changes.main);
        self.toast.overlay(&changes.toast);
    }

    /// A TOAST table without parameters of its own follows its table's autovacuum parameters.
    pub(crate) fn in_force(&self, kind: RelKind) -> TableOptions {
        match kind {
            RelKind::Main => self.main.clone(),
            RelKind::Toast if self.toast.is_empty() => self.main.inherited_by_toast(),
            RelKind::Toast => self.toast.clone(),
        }
    }
}

/// The SET list of an update.
#[derive(Clone, Debug)]
pub(crate) struct SetList {
    /// The positions of its columns.
    pub(crate) columns: Vec<usize>,
    /// What it adds to them, instead of drawing them anew.
    pub(crate) shift: Option<i64>,
}

impl SetList {
    pub(super) fn resolve(table: &Table, names: &[String], shift: Option<i64>) -> Self {
        Self { columns: positions(table, names), shift }
    }
}

/// Statements of one workload that reach a table together.
#[derive(Clone, Debug)]
pub(crate) struct StreamPlan {
    pub(crate) workload: WorkloadId,
    /// Their positions in the workload's transaction.
    pub(crate) statements: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct TablePlan {
    pub(crate) database: DatabaseId,
    pub(crate) schema: String,
    pub(crate) name: String,
    pub(crate) rows: u64,
    pub(crate) definition: Definition,
    pub(crate) column_names: Vec<String>,
    /// When the stages of its life run. What they do is in the definition.
    pub(crate) life: Vec<Stage>,
    pub(crate) parameters: StorageParameters,
    pub(crate) start: Option<Start>,
    pub(crate) toast_start: Option<Start>,
    /// The size of each index at the start, if it is not freshly built.
    pub(crate) index_pages: Vec<Option<u64>>,
    /// The share of those pages that are deleted.
    index_deleted_shares: Vec<f64>,
    index_uneven_shares: Vec<f64>,
    /// The position of the index in whose order the rows of the start lie.
    clustered_by: Option<usize>,
    pub(crate) partitions: Option<Partitions>,
    pub(crate) churn: Churn,
    pub(crate) streams: Vec<StreamPlan>,
    pub(crate) steps: Vec<StepId>,
}

impl TablePlan {
    /// Whether its old partitions are detached concurrently before they are dropped.
    pub(crate) fn detaches_partitions(&self) -> bool {
        self.partitions.as_ref().is_some_and(|partitions| partitions.detach_concurrently)
    }

    pub(super) fn resolve(
        table: &Table,
        major: Major,
        databases: &IndexVec<DatabaseId, String>,
    ) -> Result<Self, ParameterError> {
        let parameters = StorageParameters::resolve(&table.options, major)?;
        let toast_target = parameters.main.get(TableOption::ToastTupleTarget);
        let (schema, name) = table.name_parts();
        let deleted_share = |index: &Index| index.deleted_pages as f64 / index.pages.unwrap_or(1) as f64;
        Ok(Self {
            database: database_id(table.database(), databases),
            schema,
            name,
            rows: table.rows,
            definition: definition(
                table,
                parameters.main.fillfactor(),
                toast_target.map_or(2032, |bytes| bytes as u32),
            ),
            column_names: table.columns.iter().map(|column| column.name.clone()).collect(),
            life: table.life.clone(),
            parameters,
            start: table.start.clone(),
            toast_start: table.toast_start.clone(),
            index_pages: table.indexes.iter().map(|index| index.pages).collect(),
            index_deleted_shares: table.indexes.iter().map(deleted_share).collect(),
            index_uneven_shares: table.indexes.iter().map(|index| index.uneven).collect(),
            clustered_by: table.indexes.iter().position(|index| index.clustered),
            partitions: table.partitions.clone(),
            churn: Churn::Spread,
            streams: Vec::new(),
            steps: Vec::new(),
        })
    }

    /// Notes an update that the table will meet, since the values of updated columns may have to be stored.
    pub(super) fn add_update(&mut self, set: &SetList) {
        let mutation = if set.shift.is_some() { Mutation::Shifted } else { Mutation::Redrawn };
        for at in &set.columns {
            let column = &mut self.definition.columns[*at];
            column.mutation = column.mutation.max(mutation);
        }
    }

    /// Each statement on a partitioned table is a stream of its own, since each is routed by itself.
    pub(super) fn add_statement(&mut self, workload: WorkloadId, position: usize) {
        match self.streams.last_mut() {
            Some(stream) if stream.workload == workload && self.partitions.is_none() => {
                stream.statements.push(position)
            }
            _ => self.streams.push(StreamPlan { workload, statements: vec![position] }),
        }
    }

    /// The state in which `share` of the table starts, if it is a used one.
    pub(crate) fn start_of(&self, kind: RelKind, share: f64) -> Option<&Start> {
        let start = if kind == RelKind::Main { &self.start } else { &self.toast_start };
        start.as_ref().filter(|_| share > 0.0)
    }

    /// What `share` of the table starts with: all of it, or one partition.
    pub(crate) fn contents(&self, kind: RelKind, share: f64) -> Contents {
        let start = self.start_of(kind, share).cloned().unwrap_or_default();
        let (rows, index_pages, deleted_shares) = match kind {
            RelKind::Main => {
                ((self.rows as f64 * share).round(), &self.index_pages[..], &self.index_deleted_shares[..])
            }
            RelKind::Toast => (0.0, &[start.index_pages][..], &[][..]),
        };
        let part = |pages: Option<u64>| pages.map(|pages| (pages as f64 * share).ceil());
        let dead = (start.dead_tuples as f64 * share).round();
        let ids_gone = if self.churn == Churn::Oldest { dead } else { 0.0 };
        Contents {
            ids_gone,
            ids: ids_gone + rows,
            dead,
            hot_dead: (start.hot_dead_tuples as f64 * share).round(),
            heap_pages: part(start.heap_pages),
            empty_pages: start.empty_pages as f64 * share,
            sparse_pages: start.sparse_pages as f64 * share,
            packed: start.packed,
            index_pages: index_pages.iter().copied().map(part).collect(),
            index_deleted_shares: deleted_shares.to_vec(),
            index_uneven_shares: if kind == RelKind::Main { self.index_uneven_shares.clone() } else { Vec::new() },
            clustered_by: self.clustered_by.filter(|_| kind == RelKind::Main),
            all_visible: start.all_visible,
            all_frozen: start.all_frozen,
            churn: self.churn,
            ..Contents::fresh(rows)
        }
    }
}

/// A database that validation has found to exist.
pub(super) fn database_id(name: &str, databases: &IndexVec<DatabaseId, String>) -> DatabaseId {
    databases.position(|known| known == name).expect("validation has refused unknown databases")
}
