//! The buffers that the application's statements touch, worked out from a table's state at each sample.
//!
//! A lookup reads one page on each level of its index, and the row's page. Dead rows add to that in two ways. The reader
//! of a queue passes the leaves of all dead entries before the head. And an entry is marked dead only once no snapshot
//! can see its row, so behind a held horizon a reader also visits the heap for every version that has died since.
//! TOAST, foreign keys and triggers are left out.

use vacsim_pg::page::{HEAP_USABLE_BYTES, LINE_POINTER_BYTES};
use vacsim_relation::{Access, Draw, Method, Relation};

use super::parts::Parts;
use crate::ids::{RelKind, TableId};
use crate::plan::TablePlan;
use crate::report::{Hold, Series, StatementCost, TableReport};
use crate::scenario::{Operation, Pick};

/// How full the leaves of an index are that grows at its end, and the inner pages of any.
const LEAF_FILL: f64 = 0.9;
const INNER_FILL: f64 = 0.7;
/// A queue has not survived a hold once its reader does so many times its usual work.
const TOO_MUCH: f64 = 10.0;

/// A statement of a workload, or a stage of a life.
struct Statement<'a> {
    operation: Operation,
    pick: Pick,
    access: Access,
    /// The rows of one call.
    rows: f64,
    set: &'a [usize],
    reads_queue: bool,
}

/// What a table is like at one time.
#[derive(Clone, Copy, Default)]
struct State {
    heap_pages: f64,
    index_pages: f64,
    live_rows: f64,
    /// The dead entries before the head of its queue.
    walk: f64,
    /// For how long the horizon has been held.
    held_s: f64,
}

/// A table over the whole run.
struct Subject<'a> {
    relation: &'a Relation,
    report: &'a TableReport,
    duration_s: f64,
}

pub(super) fn of(
    parts: &Parts,
    id: TableId,
    report: &TableReport,
    series: &Series,
    holds: &[Hold],
) -> Vec<StatementCost> {
    let (table, given) = (&parts.tables[id], &parts.plan.tables[report.source]);
    let duration_s = parts.world.now.as_secs_f64();
    let subject = Subject { relation: table.model.relation(RelKind::Main), report, duration_s };
    if given.streams.is_empty() || duration_s == 0.0 {
        return Vec::new();
    }
    let xid_rate = parts.origin.xid.age(parts.world.server.transactions.next()) as f64 / duration_s;
    let states = subject.states(series, xid_rate);
    let reaches = |hold: &&Hold| !hold.catalogs_only && hold.database.as_ref().is_none_or(|it| *it == report.database);
    let longest_hold_s = holds.iter().filter(reaches).map(|hold| hold.longest_s).fold(0.0, f64::max);
    let streams = given.streams.iter().zip(&table.streams).filter(|(_, stream)| stream.share > 0.0);
    let of_workloads = streams.flat_map(|(stream, _)| stream.statements.iter().map(|at| (stream.workload, *at)));
    let of_workloads = of_workloads.map(|(workload, position)| {
        let plan = &parts.plan.workloads[workload].statements[position];
        let reads_queue =
            plan.pick == Pick::Oldest && plan.operation != Operation::Insert && plan.access != Access::SeqScan;
        let (operation, pick, access, rows) = (plan.operation, plan.pick, plan.access, plan.rows.into());
        (
            Some(workload.index()),
            position,
            Statement { operation, pick, access, rows, set: &plan.set.columns, reads_queue },
        )
    });
    let of_life = subject.stages(given).enumerate().map(|(position, statement)| (None, position, statement));
    let cost = |(workload, position, statement): (Option<usize>, usize, Statement<'_>)| StatementCost {
        what: subject.describe(&statement, given),
        workload,
        position,
        ..subject.cost(&statement, &states, longest_hold_s)
    };
    of_workloads.chain(of_life).map(cost).collect()
}

impl<'a> Subject<'a> {
    fn states(&self, server: &Series, xid_rate: f64) -> Vec<State> {
        let series = &self.report.series;
        let state = |at: usize| State {
            heap_pages: series.heap_pages[at] as f64,
            index_pages: series.index_pages[at] as f64,
            live_rows: series.live_tuples[at] as f64,
            walk: series.queue_walk.get(at).map_or(0.0, |entries| *entries as f64),
            held_s: server.horizon_age.get(at).map_or(0.0, |age| *age as f64 / xid_rate.max(f64::MIN_POSITIVE)),
        };
        (0..series.heap_pages.len()).map(state).collect()
    }

    fn stages(&self, given: &'a TablePlan) -> impl Iterator<Item = Statement<'a>> + use<'a> {
        let inserts_per_s = self.report.inserts as f64 / self.duration_s;
        given.definition.life.stages.iter().zip(&given.life).map(move |(stage, timing)| Statement {
            operation: timing.operation,
            pick: if stage.random { Pick::Live } else { Pick::Oldest },
            access: stage.access,
            rows: timing.every.map_or(1.0, |every| (inserts_per_s * stage.share * every.as_secs_f64()).max(1.0)),
            set: stage.set.as_deref().unwrap_or_default(),
            reads_queue: matches!(stage.access, Access::Index(_)),
        })
    }

    fn describe(&self, statement: &Statement<'_>, given: &TablePlan) -> String {
        let verb = format!("{:?}", statement.operation).to_lowercase();
        let columns: Vec<_> = statement.set.iter().map(|at| given.column_names[*at].as_str()).collect();
        let set = if columns.is_empty() { String::new() } else { format!(" of {}", columns.join(", ")) };
        let rows = if statement.rows >= 1.5 {
            format!(", {} rows", vacsim_pg::human::number(statement.rows.round()))
        } else {
            String::new()
        };
        let how = match statement.access {
            Access::SeqScan => ", by a sequential scan",
            _ if statement.reads_queue => ", from the head of the queue",
            _ => "",
        };
        format!("{verb}{set}{rows}{how}")
    }

    /// Samples miss the peaks of a short cycle and may keep step with it, so the walk and the hold have exact figures.
    fn cost(&self, statement: &Statement<'_>, states: &[State], longest_hold_s: f64) -> StatementCost {
        let (report, count) = (self.report, states.len() as f64);
        let each = || states.iter().map(|state| self.buffers(statement, *state));
        let walk_mean = states.iter().map(|state| state.walk).sum::<f64>() / count;
        let evened = |state: &State| State {
            walk: if walk_mean > 0.0 {
                state.walk * report.queue_walk_mean / walk_mean
            } else {
                report.queue_walk_mean
            },
            ..*state
        };
        let buffers_mean = states.iter().map(|state| self.buffers(statement, evened(state))).sum::<f64>() / count;
        let last = states.last().copied().unwrap_or_default();
        let worst = State { walk: report.queue_walk_peak as f64, held_s: longest_hold_s, ..last };
        let unheld = states.iter().filter(|state| state.held_s < 1.0).map(|state| self.buffers(statement, *state));
        let (sum, samples) = unheld.fold((0.0, 0.0), |(sum, samples), buffers| (sum + buffers, samples + 1.0));
        let buffers_least = each().fold(buffers_mean, f64::min);
        let usual = if samples > 0.0 { sum / samples } else { buffers_least };
        let per_entry =
            self.index_of(statement).map(|at| self.entries_per_leaf(at).recip() + self.heap_pages_per_entry(at));
        let rise_per_s = per_entry.filter(|_| statement.reads_queue).map(|buffers| buffers * self.dead_entries_per_s());
        StatementCost {
            reads_queue: statement.reads_queue,
            buffers_least,
            buffers_mean,
            buffers_peak: each().fold(self.buffers(statement, worst).max(buffers_mean), f64::max),
            survives_hold_s: rise_per_s.filter(|rise| *rise > 0.0).map(|rise| (TOO_MUCH - 1.0) * usual / rise),
            ..StatementCost::default()
        }
    }

    fn buffers(&self, statement: &Statement<'_>, state: State) -> f64 {
        let (report, rows) = (self.report, statement.rows);
        let indexes = 0..self.relation.indexes.len();
        let entries: f64 =
            indexes.map(|at| self.levels(at, state) * self.relation.indexes[at].definition().share()).sum();
        let moved = 1.0 - report.hot_updates as f64 / report.updates.max(1) as f64;
        // An update fetches the row again and then changes it. One that is not HOT also needs another page.
        let write = match statement.operation {
            Operation::Insert => return rows * (1.0 + entries),
            Operation::Select => 0.0,
            Operation::Delete | Operation::Lock => 1.0,
            Operation::Update | Operation::Upsert => 2.0 + moved * (1.0 + entries),
            Operation::Replace => 2.0 + entries,
        };
        let by_key = self.relation.lookup_index().map_or(0.0, |at| self.levels(at, state)) + 1.0;
        let search = match self.index_of(statement) {
            _ if statement.access == Access::SeqScan => state.heap_pages,
            // A subquery finds and locks its rows, and the statement around it looks each up again by its key.
            Some(at) if statement.reads_queue => {
                let again = if statement.operation == Operation::Select { 0.0 } else { by_key };
                self.range(at, rows, state) + self.walk(at, state) + rows * (1.0 + again)
            }
            Some(at) => self.range(at, rows, state) + self.old_versions(statement, state),
            None => 1.0,
        };
        search + rows * write
    }

    fn index_of(&self, statement: &Statement<'_>) -> Option<usize> {
        if let Access::Index(position) = statement.access { Some(position) } else { self.relation.lookup_index() }
    }

    /// The indexes have one series together, and each keeps its share of that.
    fn index_pages(&self, at: usize, state: State) -> f64 {
        state.index_pages * self.report.indexes[at].pages as f64 / self.report.index_pages.max(1) as f64
    }

    /// The pages from the root to a leaf.
    fn levels(&self, at: usize, state: State) -> f64 {
        let (index, leaves) = (&self.relation.indexes[at], self.index_pages(at, state).round() - 2.0);
        let fanout =
            INNER_FILL * f64::from(HEAP_USABLE_BYTES) / f64::from(index.shape().key_bytes + LINE_POINTER_BYTES);
        if leaves <= 0.0 || index.method() == Method::Brin {
            1.0
        } else {
            1.0 + leaves.log(fanout.max(2.0)).ceil().max(1.0)
        }
    }

    fn entries_per_leaf(&self, at: usize) -> f64 {
        LEAF_FILL * f64::from(HEAP_USABLE_BYTES)
            / f64::from(self.relation.indexes[at].shape().tuple_bytes + LINE_POINTER_BYTES)
    }

    fn rows_per_page(&self) -> f64 {
        self.relation.layout().rows_per_page(self.relation.definition().fillfactor)
    }

    /// A scan pays for the heap only when it moves to another page. Under a key that rises with time, neighbours in the
    /// index were written together, between the later versions of other rows.
    fn heap_pages_per_entry(&self, at: usize) -> f64 {
        let definition = self.relation.definition();
        let rises =
            definition.indexes[at].columns.iter().any(|column| definition.columns[*column].draw == Draw::Serial);
        let versions =
            (self.report.inserts + self.report.updates) as f64 / (self.dead_entries_per_s() * self.duration_s).max(1.0);
        if rises { (versions.max(1.0) / self.rows_per_page()).min(1.0) } else { 1.0 }
    }

    /// Each row passes the head of the queue once, by an update or by its delete.
    fn dead_entries_per_s(&self) -> f64 {
        let passed =
            if self.report.deletes > 0 { self.report.deletes } else { self.report.updates.min(self.report.inserts) };
        passed as f64 / self.duration_s
    }

    /// Finding so many rows that are neighbours in an index.
    fn range(&self, at: usize, rows: f64, state: State) -> f64 {
        self.levels(at, state)
            + 1.0
            + (rows - 1.0) * (self.entries_per_leaf(at).recip() + self.heap_pages_per_entry(at))
    }

    /// Passing the dead entries before the head of a queue.
    fn walk(&self, at: usize, state: State) -> f64 {
        let leaves = (state.walk / self.entries_per_leaf(at)).min((self.index_pages(at, state) - 2.0).max(0.0));
        leaves + (state.held_s * self.dead_entries_per_s()).min(state.walk) * self.heap_pages_per_entry(at)
    }

    /// The further pages on which a hold keeps versions of the rows that a statement picks.
    fn old_versions(&self, statement: &Statement<'_>, state: State) -> f64 {
        let kept = state.held_s.min(self.duration_s) * self.report.updates as f64 / self.duration_s;
        let picked_rows = match statement.pick {
            Pick::Newest(ids) => {
                return (self.report.updates as f64 / self.report.inserts.max(1) as f64)
                    .min(kept / ids as f64)
                    .min(kept / self.rows_per_page());
            }
            Pick::Hot { hot, .. } => hot * state.live_rows,
            _ => state.live_rows,
        };
        (statement.rows * kept / picked_rows.max(1.0)).min(kept / self.rows_per_page())
    }
}
