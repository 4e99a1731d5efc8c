//! All that stays the same about a relation while it is simulated: its layout, its indexes and its statements.

use vacsim_pg::page::{HEAP_USABLE_BYTES, LINE_POINTER_BYTES};
use vacsim_pg::{Rules, SimTime};
use vacsim_relation::{Access, Definition, Due, Relation, StageDef};

use crate::effect::{Effect, Subject, holds_after, row_bytes, times_in};
use crate::heap::Packing;
use crate::index::Order;
use crate::rows::{ByHeat, HEATS};
use crate::{Action, Choice, Statement};

/// When the batches of a stage run.
#[derive(Clone, Copy, Debug)]
pub struct Batches {
    /// The first.
    pub first: SimTime,
    /// The time between two.
    pub every: SimTime,
}

/// A table, with all that will reach it.
#[derive(Clone, Copy, Debug)]
pub struct Description<'a> {
    /// The table without its rows. It gives the layout, the indexes and the life.
    pub table: &'a Relation,
    /// The statements of its workloads and its steps.
    pub statements: &'a [Statement],
    /// For each stage of its life, the batches in which it runs, if it does.
    pub batches: &'a [Option<Batches>],
    /// The rows that it has at the start, or will soon have.
    pub typical_rows: f64,
    /// The version's rules.
    pub rules: Rules,
}

/// The rows that have passed the same stages of a life.
#[derive(Clone, Debug)]
pub(crate) struct Age {
    pub(crate) bytes: f64,
    /// The share of them that each index holds.
    pub(crate) indexed: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Design {
    /// The table or its TOAST table, without rows.
    pub(crate) relation: Relation,
    pub(crate) rules: Rules,
    /// The statements, and after them one for each stage.
    pub(crate) statements: Vec<Statement>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) stages: Vec<(StageDef, Option<Batches>)>,
    pub(crate) past_inserts_per_s: f64,
    /// Before the first stage and after each, as the table starts.
    pub(crate) ages: Vec<Age>,
    /// The tuples that a row of the table has here.
    pub(crate) tuples_per_row: f64,
    pub(crate) new_bytes: f64,
    pub(crate) packing: Packing,
    pub(crate) orders: Vec<Order>,
    /// For each index of the table, the column of its predicate if it is partial.
    pub(crate) queue_columns: Vec<Option<usize>>,
    /// The index that is read from its low end, if one is.
    pub(crate) queue_index: Option<usize>,
    /// The age at which the last stage of the life is due.
    pub(crate) longest_age_s: f64,
    /// The share of the rows in each class of heat.
    pub(crate) heats: ByHeat,
    /// Something goes through the rows in the order of their ids, or picks some ids more often than others.
    pub(crate) ids_matter: bool,
}

impl Design {
    pub(crate) fn of_table(description: Description<'_>) -> Self {
        let Description { table, rules, typical_rows, .. } = description;
        let definition = table.definition();
        let replaces_rows = description.statements.iter().any(|statement| statement.action == Action::Replace);
        let orders: Vec<Order> =
            table.indexes.iter().map(|index| Order::of(index, definition, typical_rows, replaces_rows)).collect();
        let subject = Subject { definition, rules: &rules, orders: &orders, lookup: table.lookup_index() };
        let statements = all_statements(description);
        let sets: Vec<&[usize]> =
            statements[description.statements.len()..].iter().map(|stage| &stage.set[..]).collect();
        let effect = |(at, statement): (usize, &Statement)| {
            let earlier = at.checked_sub(description.statements.len()).map(|stage| &sets[..stage]);
            Effect::on_table(statement, earlier, &subject)
        };
        let age = |stages: usize| {
            let by_life = |column| (times_in(&sets, column) > 0).then(|| times_in(&sets[..stages], column));
            let indexed = definition
                .indexes
                .iter()
                .map(|index| holds_after(index, &sets[..stages]).map_or(index.share(), f64::from));
            Age { bytes: row_bytes(definition, by_life), indexed: indexed.collect() }
        };
        let mut design = Self {
            effects: statements.iter().enumerate().map(effect).collect(),
            ages: (0..=sets.len()).map(age).collect(),
            new_bytes: row_bytes(definition, |_| Some(0)),
            orders: orders.clone(),
            ..Self::shared(description, table, statements.clone())
        };
        let growth =
            design.effects.iter().filter_map(|effect| effect.growth).max_by(|a, b| a.to_bytes.total_cmp(&b.to_bytes));
        design.packing = growth.into_iter().fold(design.packing, Packing::with_growth);
        design.queue_index =
            (0..design.effects.len()).filter(|at| design.walks_queue(*at)).find_map(|at| design.effects[at].via);
        design
    }

    /// None if the table has no value out of line.
    pub(crate) fn of_toast(description: Description<'_>) -> Option<Self> {
        let (table, statements) = (description.table, all_statements(description));
        let (toast, chunks) = (table.toast.as_deref()?, table.layout().mean_chunks_per_row().max(f64::MIN_POSITIVE));
        let new_bytes = toast.layout().mean_bytes();
        let per_page = packing(toast).rows_per_page(new_bytes);
        Some(Self {
            effects: statements
                .iter()
                .map(|statement| Effect::on_toast(statement, table.definition(), chunks, per_page))
                .collect(),
            ages: vec![Age { bytes: new_bytes, indexed: vec![1.0] }; description.batches.len() + 1],
            tuples_per_row: chunks,
            new_bytes,
            orders: vec![Order::Rising(Some(0))],
            ..Self::shared(description, toast, statements)
        })
    }

    fn shared(description: Description<'_>, relation: &Relation, statements: Vec<Statement>) -> Self {
        let life = &description.table.definition().life;
        let picks_by_id = |statement: &Statement| match statement.choice {
            _ if statement.action == Action::Insert => false,
            Choice::Oldest | Choice::Newest(_) => true,
            choice => choice.is_skewed() && !statement.is_scattered,
        };
        let mut relation = relation.clone();
        relation.toast = None;
        Self {
            rules: description.rules,
            effects: Vec::new(),
            stages: life.stages.iter().cloned().zip(description.batches.iter().copied()).collect(),
            past_inserts_per_s: life.past_inserts_per_s,
            ages: Vec::new(),
            tuples_per_row: 1.0,
            new_bytes: 0.0,
            packing: packing(&relation),
            orders: Vec::new(),
            queue_columns: description
                .table
                .definition()
                .indexes
                .iter()
                .map(|index| Some(index.predicate?.column))
                .collect(),
            queue_index: None,
            longest_age_s: life
                .stages
                .iter()
                .map(|stage| if let Due::After(age) = stage.due { age.as_secs_f64() } else { 0.0 })
                .fold(1.0, f64::max),
            heats: heats(&statements, description.typical_rows),
            ids_matter: statements.iter().any(picks_by_id),
            statements,
            relation,
        }
    }

    /// Whether a statement or a stage reads an index from its low end.
    pub(crate) fn walks_queue(&self, effect: usize) -> bool {
        let statement = &self.statements[effect];
        let is_by_index = matches!(statement.access, Access::Index(_));
        statement.choice == Choice::Oldest
            && statement.action != Action::Insert
            && (is_by_index || effect < self.first_stage())
    }

    /// The position of the first stage's effect.
    pub(crate) fn first_stage(&self) -> usize {
        self.statements.len() - self.stages.len()
    }
}

fn all_statements(description: Description<'_>) -> Vec<Statement> {
    let of_stage = |stage: &StageDef| Statement {
        action: if stage.set.is_some() { Action::Update } else { Action::Delete },
        choice: if stage.random { Choice::Live } else { Choice::Oldest },
        retries: true,
        is_scattered: false,
        batch_rows: 1.0,
        clients: 1.0,
        set: stage.set.clone().unwrap_or_default(),
        shifts: false,
        access: stage.access,
        rollback: 0.0,
    };
    description
        .statements
        .iter()
        .cloned()
        .chain(description.table.definition().life.stages.iter().map(of_stage))
        .collect()
}

fn packing(relation: &Relation) -> Packing {
    let (layout, Definition { fillfactor, columns, .. }) = (relation.layout(), relation.definition());
    let fitting = f64::from(HEAP_USABLE_BYTES) / (layout.mean_bytes() + f64::from(LINE_POINTER_BYTES));
    let waste = match layout.has_uneven_lengths() {
        _ if columns.iter().any(|column| column.growth.is_some()) => Some(0.5),
        true if !layout.changes_lengths() => Some((fitting - layout.rows_per_page(100)).max(0.0)),
        _ => None,
    };
    Packing::new(*fillfactor, waste)
}

/// The first statement that scatters its popular rows decides on the classes. Any other is taken to like the same rows.
fn heats(statements: &[Statement], rows: f64) -> ByHeat {
    let scattered = statements.iter().find(|statement| statement.is_scattered && statement.choice.is_skewed());
    let (mut heats, mut before, rows) = ([0.0; HEATS], 0.0, rows.max(1.0));
    let ends = scattered.map_or(Choice::Uniform, |statement| statement.choice).band_ends(rows, HEATS);
    heats.iter_mut().zip(ends).for_each(|(share, end)| *share = (end - std::mem::replace(&mut before, end)) / rows);
    heats
}
