//! Putting a diagnosis together.

use std::collections::HashMap;

use vacsim_findings::facts::Holder;
use vacsim_findings::{Finding, FindingKind, RunbookStep, queries};
use vacsim_pg::human::counted;

use crate::case::Case;
use crate::diagnosis::{Diagnosis, IndexStatus, NextQuery, TableStatus};
use crate::facts;
use crate::outlook::Outlook;

/// The tables whose next vacuum is simulated.
const TIMED_TABLES: usize = 50;

/// With `only`, it keeps to the table at that position, its TOAST table, and what concerns the whole server.
pub(crate) fn diagnosis(case: &Case<'_>, only: Option<usize>, knows_version: bool, knows_settings: bool) -> Diagnosis {
    let state = case.state;
    let facts = facts::of(case);
    let (mut findings, runbook) = (vacsim_findings::findings(&facts), vacsim_findings::runbook(&facts));
    let is_wanted = |(position, table): &(usize, &Outlook<'_>)| {
        only.map_or(!table.state.is_unlisted, |only| [*position, table.relation.source].contains(&only))
    };
    let mut tables: Vec<_> = case.tables.iter().enumerate().filter(is_wanted).map(|(_, table)| table).collect();
    let all_findings = findings.len();
    findings.retain(|it| {
        only.is_none() || it.tables.is_empty() || tables.iter().any(|table| it.tables.contains(&table.label))
    });
    let others = (all_findings > findings.len()).then(|| {
        format!("--table leaves out {} about other tables.", counted((all_findings - findings.len()) as u64, "finding"))
    });
    let mut blame = HashMap::new();
    for (order, label) in findings.iter().flat_map(|finding| &finding.tables).enumerate() {
        blame.entry(label).or_insert(order);
    }
    tables.sort_by(|a, b| nearness(b).total_cmp(&nearness(a)));
    tables.sort_by_key(|table| blame.get(&table.label).copied().unwrap_or(usize::MAX));
    let status = |(order, table): (usize, &Outlook<'_>)| {
        let next = (order < TIMED_TABLES).then(|| table.next_vacuum(&case.simulator, state)).flatten();
        TableStatus { next_vacuum_takes_s: next.map(|vacuum| vacuum.elapsed_s), ..status(table) }
    };
    let tables = tables.into_iter().enumerate().map(status).collect();
    Diagnosis {
        explanation: None,
        server: state.name.clone(),
        postgres: case.server.postgres,
        at: state.now_s,
        xid_rate: state.xid_rate,
        days_to_stop: facts.seconds_to_stop().map(|seconds| seconds / 86_400.0),
        databases: state.databases.clone(),
        holders: state.holders.clone(),
        running: case.running.iter().map(|(_, estimate)| estimate.vacuum.clone()).collect(),
        tables,
        unseen: state.unseen.iter().cloned().chain(unseen(case)).chain(others).collect(),
        notes: assumptions(case, &runbook, knows_version, knows_settings).chain(state.notes.iter().cloned()).collect(),
        next_query: next_query(case, &findings),
        findings,
        runbook,
        ..Diagnosis::default()
    }
}

/// The share of the way to its nearest trigger. A table that is too small to matter counts for less.
fn nearness(table: &Outlook<'_>) -> f64 {
    let inserts =
        table.state.inserts_since_vacuum.zip(table.insert_threshold).map(|(count, line)| count / line.max(1.0));
    let age = table.state.xid_age.map(|age| age / table.policy.freeze_max_age as f64);
    [inserts, age].into_iter().flatten().fold(table.dead_to_threshold(), f64::max)
        * (table.rows() / 1e4).clamp(0.01, 1.0)
}

fn status(table: &Outlook<'_>) -> TableStatus {
    let state = table.state;
    let whole = |figure: Option<f64>| figure.map(|figure| figure.round() as u64);
    let waste =
        |pages: Option<f64>, packed: Option<f64>| Some((1.0 - packed? / pages.filter(|pages| *pages > 0.0)?).max(0.0));
    let trees = state.indexes.iter().filter_map(|index| Some((index.pages?, index.packed_pages?.min(index.pages?))));
    let (tree_pages, tree_packed) = trees.reduce(|sum, tree| (sum.0 + tree.0, sum.1 + tree.1)).unzip();
    let indexes = state.indexes.iter().map(|index| IndexStatus {
        name: index.name.clone(),
        pages: whole(index.pages),
        bloat_share: waste(index.pages, index.packed_pages),
        scans: whole(index.scans),
    });
    TableStatus {
        database: state.name.database.clone(),
        table: state.name.qualified(),
        label: table.label.clone(),
        partition_of: state.partition_of.clone(),
        live_tuples: whole(state.rows()),
        dead_tuples: whole(state.dead),
        vacuum_threshold: whole(table.vacuum_threshold),
        inserts_since_vacuum: whole(state.inserts_since_vacuum),
        insert_threshold: whole(table.insert_threshold),
        xid_age: whole(state.xid_age),
        multixact_age: whole(state.multixact_age),
        freeze_max_age: table.policy.freeze_max_age,
        autovacuum_enabled: table.policy.enabled,
        heap_pages: whole(state.pages),
        bloat_share: waste(state.pages, state.packed_pages),
        index_pages: whole(state.index_pages),
        index_bloat_share: waste(tree_pages, tree_packed),
        indexes: indexes.collect(),
        next_vacuum_s: table.next_vacuum_s,
        next_vacuum_takes_s: None,
    }
}

/// What files leave out, which a look at the server has.
fn unseen(case: &Case<'_>) -> Option<String> {
    let state = case.state;
    let mut indexes = state.tables.iter().flat_map(|table| &table.indexes);
    let is_measured =
        state.tables.iter().any(|it| it.packed_pages.is_some()) || indexes.any(|it| it.packed_pages.is_some());
    let lacks_rows = state.tables.iter().any(|it| it.dead > Some(0.0) && it.live.or(it.reltuples).is_none());
    let gaps = [
        (state.tables.iter().all(|table| table.dead.is_none() || table.is_only_logged), "the tables' dead tuples"),
        (lacks_rows, "the row count of every table with dead tuples"),
        (state.databases.is_empty(), "the databases' XID ages"),
        (state.holders.is_empty(), "holders of the horizon"),
        (true, if is_measured { "the bloat of other tables" } else { "bloat" }),
    ];
    let gaps: Vec<_> = gaps.into_iter().filter_map(|(is_missing, what)| is_missing.then_some(what)).collect();
    let list = match gaps.split_last()? {
        (last, []) => (*last).to_owned(),
        (last, others) => format!("{} or {last}", others.join(", ")),
    };
    (!state.is_captured)
        .then(|| format!("The input does not show {list}. Without a file, vacsim diagnose asks the server."))
}

fn assumptions(
    case: &Case<'_>,
    runbook: &[RunbookStep],
    knows_version: bool,
    knows_settings: bool,
) -> impl Iterator<Item = String> + use<> {
    let state = case.state;
    let version = (!knows_version && !state.is_captured).then(|| {
        let reason = if state.postgres.is_some() {
            "The log looks like that of"
        } else {
            "No input states the version, so it is taken to be"
        };
        format!("{reason} PostgreSQL {}; --postgres says otherwise.", case.server.postgres)
    });
    let settings = (!knows_settings && !state.is_captured)
        .then(|| "Settings and storage parameters that were not given are taken to be the defaults; --conf and --set give them.".to_owned());
    let nameless = state.tables.iter().find(|table| table.is_nameless && !table.is_unlisted);
    let nameless =
        nameless.map(|table| format!("The input does not name its table, so it is called {}.", table.name.name));
    let guesses_indexes = case.running.iter().any(|(position, estimate)| {
        estimate.vacuum.remaining_s.is_some() && state.tables[*position].index_pages.is_none()
    });
    let indexes = guesses_indexes
        .then(|| "The size of the indexes under vacuum is not known, and is taken to be 30% of the heap.".to_owned());
    let storage = (!case.simulator.knows_machine() && runbook.iter().any(|step| step.takes_s.is_some())).then(|| {
        "The disk was not measured, so a VACUUM by hand is timed on a slow cloud volume; --set machine=nvme says otherwise."
            .to_owned()
    });
    [version, settings, nameless, indexes, storage].into_iter().flatten()
}

fn next_query(case: &Case<'_>, findings: &[Finding]) -> Option<NextQuery> {
    let state = case.state;
    let has = |kinds: &[FindingKind]| findings.iter().any(|finding| kinds.contains(&finding.kind));
    let nears_wraparound = has(&[FindingKind::Wraparound, FindingKind::MultixactWraparound]);
    let is_unmeasured = |holder: &Holder| holder.xid_age.is_none() && holder.held_s.is_none();
    let lacks_holders = state.holders.iter().all(is_unmeasured)
        && (nears_wraparound || has(&[FindingKind::HeldHorizon]) || !state.holders.is_empty());
    let (why, query) = match () {
        _ if state.is_captured => return None,
        _ if lacks_holders => ("It names what holds the horizon, and since when.", queries::HOLDERS),
        _ if nears_wraparound && state.tables.iter().all(|table| table.xid_age.is_none()) => {
            ("In the oldest database, it names the tables to vacuum first.", queries::OLDEST_TABLES)
        }
        _ if case.running.iter().any(|(_, estimate)| estimate.vacuum.remaining_s.is_none()) => (
            "A second reading, with its time, tells when the vacuum will end. Run it twice, a minute apart.",
            queries::RUNNING,
        ),
        _ if state.vacuums.is_empty() && has(&[FindingKind::Starved]) => {
            ("It shows what the workers are busy with.", queries::RUNNING)
        }
        _ => (
            "Run twice, a minute or more apart, it gives each table's next vacuum and how long that takes.",
            queries::TABLES,
        ),
    };
    Some(NextQuery { why: why.to_owned(), sql: query.to_owned() })
}
