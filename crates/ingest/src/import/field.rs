//! What a column or a metric stands for.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::spellings::{DERIVED, IRRELEVANT, NAMES, RESTATED};

/// A figure about a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Figure {
    /// `n_dead_tup`.
    Dead,
    /// `n_live_tup`.
    Live,
    /// `n_tup_ins`.
    Inserts,
    /// `n_tup_upd`.
    Updates,
    /// `n_tup_del`.
    Deletes,
    /// `n_tup_hot_upd`.
    HotUpdates,
    /// `n_tup_newpage_upd`.
    NewpageUpdates,
    /// `n_ins_since_vacuum`.
    InsertsSinceVacuum,
    /// `n_mod_since_analyze`.
    ModsSinceAnalyze,
    /// `autovacuum_count`.
    Autovacuums,
    /// `vacuum_count`.
    ManualVacuums,
    /// `age(relfrozenxid)`.
    XidAge,
    /// `mxid_age(relminmxid)`.
    MultixactAge,
    /// `reltuples`.
    Reltuples,
    /// `relpages`.
    Pages,
    /// `relallvisible`.
    AllVisiblePages,
    /// The size of the heap.
    HeapBytes,
    /// A size that may or may not have the TOAST table in it.
    Bytes,
    /// The size of the heap and the TOAST table.
    TableBytes,
    /// The size of the TOAST table.
    ToastBytes,
    /// The size of all its indexes.
    IndexBytes,
    /// The size of all of them.
    TotalBytes,
    /// The share of the heap that a rewrite would give back, as pgstattuple has measured it.
    BloatShare,
    /// The same as a query has estimated it.
    EstimatedBloatShare,
    /// 1 if its own option switches autovacuum off.
    NoAutovacuum,
    /// 1 for a partitioned table, whose figures are the sums of its partitions'.
    IsPartitionRoot,
    /// `last_autovacuum`, in seconds since 1970; 0 if there was none.
    LastAutovacuum,
    /// `last_vacuum`, likewise.
    LastVacuum,
    /// `last_autoanalyze`, likewise.
    LastAutoanalyze,
    /// `last_analyze`, likewise.
    LastAnalyze,
}

impl Figure {
    pub(super) fn is_time(self) -> bool {
        self >= Self::LastAutovacuum
    }

    pub(super) fn is_size(self) -> bool {
        (Self::HeapBytes..=Self::TotalBytes).contains(&self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Figure(Figure),
    Time,
    Table,
    /// That of a table, unless another column says otherwise.
    Name,
    Schema,
    Database,
    Relid,
    Options,
    /// Of pg_settings, and of a list of databases. These only tell what a result is not.
    Setting,
    Encoding,
    // Of pg_stat_user_indexes.
    Index,
    IndexScans,
    IsUnique,
    IsPrimary,
    IsReplicaIdentity,
    IsExclusion,
    // Of pgstattuple and the queries that estimate bloat.
    WastedBytes,
    WastedPercent,
    BloatFactor,
    IndexWastedBytes,
    IndexBloatFactor,
    IsUnsure,
    FreeBytes,
    FreePercent,
    DeadBytes,
    DeadPercent,
    LeafPages,
    LeafDensity,
    // Of pg_stat_progress_vacuum.
    Phase,
    BlocksTotal,
    BlocksScanned,
    BlocksVacuumed,
    ScannedBytes,
    VacuumedBytes,
    IndexPasses,
    IndexesTotal,
    IndexesProcessed,
    DeadItems,
    DeadCapacity,
    DeadItemBytes,
    DeadCapacityBytes,
    // Of pg_stat_activity, pg_replication_slots and pg_prepared_xacts.
    Kind,
    Pid,
    Query,
    State,
    BackendType,
    Started,
    Duration,
    Xid,
    Xmin,
    CatalogXmin,
    XminAge,
    CatalogXminAge,
    Slot,
    IsActive,
    WalStatus,
    Gid,
    KeptWal,
    Application,
    /// Any column that only pg_stat_replication has.
    Replication,
    QueryStarted,
    QueryDuration,
    // Of pg_locks, and of waits in pg_stat_activity.
    Mode,
    LockType,
    IsGranted,
    IsWaiting,
    WaitType,
    WaitEvent,
    BlockedBy,
    BlockingQuery,
}

static BY_NAME: LazyLock<HashMap<String, Field>> =
    LazyLock::new(|| NAMES.iter().flat_map(|(field, names)| names.iter().map(|name| (plain(name), *field))).collect());

static IS_IRRELEVANT: LazyLock<HashSet<String>> = LazyLock::new(|| IRRELEVANT.iter().map(|name| plain(name)).collect());

/// The words of a heading that give the unit of a size, or say only that it is formatted.
const UNITS: [&str; 7] = ["bytes", "kb", "mb", "gb", "tb", "pretty", "human"];

/// Whether a column cannot hide trouble with vacuum.
pub(super) fn is_irrelevant(heading: &str) -> bool {
    IS_IRRELEVANT.contains(&plain(heading))
}

/// The same for a metric: one that ends as such a column, or is about nothing that vacuum touches.
pub(super) fn is_irrelevant_metric(heading: &str) -> bool {
    let name = heading.split('{').next().unwrap_or_default().trim_end_matches("_total");
    let is_near = ["table", "vacuum", "xid", "xmin", "wraparound", "slot", "bloat", "lock", "tx_", "dead"];
    let mut ends = name.match_indices('_').map(|(at, _)| &name[at + 1..]);
    let is_of_postgres = ["pg", "postgres", "cnpg"].iter().any(|start| name.starts_with(start));
    let is_foreign = ["go_", "process_", "promhttp_", "pg_statio_"].iter().any(|start| name.starts_with(start));
    is_foreign
        || ends.any(|end| is_irrelevant(end) || end == "idx_scan")
        || is_of_postgres && !is_near.iter().any(|word| name.contains(word))
}

/// Whether a column only says again, as a share or a remainder, what another one says.
pub(super) fn restates(heading: &str, has: impl Fn(Field) -> bool) -> bool {
    let name = plain(heading);
    RESTATED
        .iter()
        .any(|(words, fields)| words.iter().any(|word| name.contains(word)) && fields.iter().any(|it| has(*it)))
}

/// The unit in a heading such as `bloat_mb`.
pub(super) fn unit(heading: &str) -> Option<&'static str> {
    words(heading).find_map(|word| UNITS[1..5].iter().copied().find(|unit| word.eq_ignore_ascii_case(unit)))
}

fn words(heading: &str) -> impl Iterator<Item = &str> {
    heading.split(|character: char| !character.is_ascii_alphanumeric())
}

fn plain(name: &str) -> String {
    // Node's console.table numbers its rows under `(index)`.
    let marks = if name.starts_with('(') { "%/(#" } else { "%/#" };
    name.chars().filter(|c| c.is_ascii_alphanumeric() || marks.contains(*c)).collect::<String>().to_ascii_lowercase()
}

impl Field {
    /// By a listed name, with or without a unit, or else by one that resembles those.
    pub(super) fn of_heading(heading: &str) -> Option<Self> {
        Self::named(heading).or_else(|| Self::sized(heading)).or_else(|| Self::resembling(heading))
    }

    /// By the name of a size with its unit, such as `table_mb` or `Total size (GB)`.
    fn sized(heading: &str) -> Option<Self> {
        let is_unit = |word: &&str| UNITS.iter().any(|unit| word.eq_ignore_ascii_case(unit));
        words(heading).find(is_unit)?;
        let name: String = words(heading).filter(|word| !is_unit(word)).collect();
        Self::named(&format!("{name}size")).or_else(|| Self::named(&name)).filter(|field| field.is_size())
    }

    pub(super) fn is_size(self) -> bool {
        match self {
            Self::Figure(figure) => figure.is_size(),
            _ => matches!(
                self,
                Self::WastedBytes
                    | Self::IndexWastedBytes
                    | Self::FreeBytes
                    | Self::KeptWal
                    | Self::ScannedBytes
                    | Self::VacuumedBytes
            ),
        }
    }

    /// By one of its listed names.
    pub(super) fn named(name: &str) -> Option<Self> {
        BY_NAME.get(&plain(name)).copied()
    }

    /// By a name that somebody made up, such as `Dead Rows` or `last_auto_vacuum_at`.
    fn resembling(heading: &str) -> Option<Self> {
        let name = plain(heading);
        if name.len() > 32
            || heading.contains(['{', '='])
            || is_irrelevant(heading)
            || DERIVED.iter().any(|word| name.contains(word))
        {
            return None;
        }
        let counts =
            |what: &str| name.contains(what) && ["tup", "row", "count", "num"].iter().any(|w| name.contains(w));
        let has = |words: &[&str]| words.iter().all(|word| name.contains(word));
        let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
        Some(Self::Figure(match () {
            _ if counts("dead") && !name.contains("live") => Figure::Dead,
            _ if counts("live") && !name.contains("dead") => Figure::Live,
            _ if has(&["since"]) => return has(&["ins", "vacuum"]).then_some(Self::Figure(Figure::InsertsSinceVacuum)),
            _ if has(&["last", "autovac"]) => Figure::LastAutovacuum,
            _ if has(&["last", "autoanaly"]) => Figure::LastAutoanalyze,
            _ if counts("autovac") => Figure::Autovacuums,
            _ if has(&["mxid", "age"]) || has(&["multixact", "age"]) => Figure::MultixactAge,
            _ if has(&["xid", "age"]) => Figure::XidAge,
            _ if has(&["xmin", "age"]) => return Some(Self::XminAge),
            _ if has_any(&["xact", "txn", "transaction"]) && has_any(&["duration", "open", "running", "runtime"]) => {
                return Some(Self::Duration);
            }
            _ => return None,
        }))
    }

    /// By the end of a metric's name, such as `pg_stat_user_tables_n_dead_tup`.
    pub(super) fn of_metric(metric: &str) -> Option<Figure> {
        let metric = metric.strip_suffix("_total").unwrap_or(metric);
        // `pg_statio_user_tables_...` and the like have figures of the same names.
        let is_about_tables = ["table", "database"].iter().any(|word| metric.contains(word));
        let ends = metric
            .match_indices('_')
            .map(|(at, _)| &metric[at + 1..])
            .filter(|end| is_about_tables && end.contains('_'));
        match [metric].into_iter().chain(ends).find_map(Self::named)? {
            Self::Figure(figure) => Some(figure),
            _ => None,
        }
    }

    /// Its usual names, for a message.
    pub(super) fn names(self) -> &'static [&'static str] {
        NAMES.iter().find(|(field, _)| *field == self).map_or(&[], |(_, names)| names)
    }

    pub(super) fn name(self) -> &'static str {
        self.names().first().copied().unwrap_or_default()
    }
}
