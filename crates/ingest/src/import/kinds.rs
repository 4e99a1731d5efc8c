//! The kinds of result that are read, and the columns that make each. One result may be of several kinds, as a join is.

use super::field::Field::{self, Figure as F, *};
use super::field::Figure::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ResultKind {
    /// `pg_stat_user_tables`, `pg_class` and listings of sizes.
    Tables,
    /// Ages from `pg_database`, or only the greatest.
    Databases,
    /// `pg_stat_user_indexes`, and listings of sizes.
    Indexes,
    /// pgstattuple, pgstatindex and the queries that estimate bloat.
    Bloat,
    /// `pg_stat_progress_vacuum`.
    Progress,
    /// `pg_stat_activity` and `pg_stat_replication`.
    Sessions,
    /// `pg_locks`, and the waits that `pg_stat_activity` shows.
    Locks,
    /// `pg_replication_slots`.
    Slots,
    /// `pg_prepared_xacts`.
    Prepared,
    /// The list of holders that a finding asks for.
    Holders,
}

/// A result is of a kind if it has a column of its own for each group of `needs`, and none of `unless`.
struct Pattern {
    kind: ResultKind,
    needs: &'static [&'static [Field]],
    unless: &'static [&'static [Field]],
}

/// What any kind may have.
const PLACE: &[Field] = &[Time, Database, Schema, Table, Name, Relid, Kind];
const NAMES: &[Field] = &[Table, Name, Relid];
const COUNTERS: &[Field] =
    &[F(Dead), F(Live), F(Inserts), F(Updates), F(Deletes), F(HotUpdates), F(NewpageUpdates), F(InsertsSinceVacuum)];
const AGES: &[Field] = &[F(XidAge), F(MultixactAge)];
const SIZES: &[Field] = &[F(HeapBytes), F(Bytes), F(TableBytes), F(IndexBytes), F(ToastBytes), F(TotalBytes), F(Pages)];
#[rustfmt::skip]
const OF_A_TABLE: &[Field] = &[
    F(ModsSinceAnalyze), F(Autovacuums), F(ManualVacuums), F(Reltuples), F(AllVisiblePages), F(LastAutovacuum),
    F(LastVacuum), F(LastAutoanalyze), F(LastAnalyze), F(NoAutovacuum), F(IsPartitionRoot), Options,
];
const OF_AN_INDEX: &[Field] = &[IndexScans, IsUnique, IsPrimary, IsReplicaIdentity, IsExclusion];
const WASTE: &[Field] = &[WastedBytes, WastedPercent, BloatFactor, FreeBytes, FreePercent, LeafDensity];
const OF_WASTE: &[Field] = &[Index, IndexWastedBytes, IndexBloatFactor, DeadBytes, DeadPercent, LeafPages, IsUnsure];
#[rustfmt::skip]
const OF_PROGRESS: &[Field] = &[
    Phase, BlocksTotal, BlocksScanned, BlocksVacuumed, IndexPasses, IndexesTotal, IndexesProcessed, DeadItems,
    DeadCapacity, DeadItemBytes, DeadCapacityBytes, ScannedBytes, VacuumedBytes, Mode,
];
const PROCESS: &[Field] = &[Pid, Application, Query];
const CLOCKS: &[Field] = &[Started, Duration, QueryStarted, QueryDuration];
#[rustfmt::skip]
const OF_A_SESSION: &[Field] = &[
    State, Query, BackendType, Xid, Xmin, XminAge, F(XidAge), Replication, Started, Duration, QueryStarted, QueryDuration,
];
const WAITS: &[Field] = &[WaitType, WaitEvent, IsWaiting, IsGranted, BlockedBy];
const OF_A_SLOT: &[Field] =
    &[Slot, Xmin, CatalogXmin, XminAge, CatalogXminAge, F(XidAge), IsActive, WalStatus, KeptWal];
const NOT_A_TABLE: &[Field] = &[Pid, Slot, Gid, Phase, Index, Started, Encoding];

const PATTERNS: [Pattern; 14] = {
    use ResultKind as K;
    [
        Pattern { kind: K::Tables, needs: &[COUNTERS, COUNTERS], unless: &[NOT_A_TABLE] },
        Pattern { kind: K::Tables, needs: &[NAMES, COUNTERS], unless: &[NOT_A_TABLE] },
        Pattern { kind: K::Tables, needs: &[NAMES, AGES], unless: &[NOT_A_TABLE] },
        Pattern { kind: K::Tables, needs: &[NAMES, SIZES], unless: &[NOT_A_TABLE] },
        Pattern { kind: K::Tables, needs: &[NAMES, OF_A_TABLE], unless: &[NOT_A_TABLE] },
        Pattern { kind: K::Databases, needs: &[AGES], unless: &[NOT_A_TABLE, NAMES, COUNTERS, PROCESS, &[State]] },
        Pattern {
            kind: K::Indexes,
            needs: &[&[Index], &[IndexScans, F(IndexBytes), F(HeapBytes), F(Bytes), F(Pages)]],
            unless: &[],
        },
        Pattern { kind: K::Bloat, needs: &[WASTE], unless: &[] },
        Pattern { kind: K::Progress, needs: &[&[Phase], &[BlocksTotal, Pid, Relid, Table]], unless: &[] },
        Pattern { kind: K::Sessions, needs: &[PROCESS, OF_A_SESSION], unless: &[&[Phase, Slot, Gid]] },
        Pattern { kind: K::Locks, needs: &[&[Pid], WAITS], unless: &[] },
        Pattern { kind: K::Slots, needs: &[&[Slot]], unless: &[] },
        Pattern { kind: K::Prepared, needs: &[&[Gid]], unless: &[] },
        Pattern { kind: K::Holders, needs: &[&[Kind], &[Name], AGES, &[Started]], unless: &[&[Pid]] },
    ]
};

impl ResultKind {
    /// The kinds of a result that has these columns.
    pub(super) fn all(has: impl Fn(Field) -> bool) -> Vec<Self> {
        let fits = |pattern: &&Pattern| {
            let mut used: Vec<Field> = Vec::new();
            let is_met = |group: &&[Field]| {
                let own = group.iter().find(|field| has(**field) && !used.contains(*field));
                used.extend(own);
                own.is_some()
            };
            pattern.needs.iter().all(is_met) && !pattern.unless.iter().copied().flatten().any(|field| has(*field))
        };
        let mut kinds: Vec<_> = PATTERNS.iter().filter(fits).map(|pattern| pattern.kind).collect();
        kinds.dedup();
        kinds
    }

    /// Whether a column is accounted for in a result of this kind.
    pub(super) fn reads(self, field: Field) -> bool {
        let groups: &[&[Field]] = match self {
            Self::Tables => &[COUNTERS, AGES, SIZES, OF_A_TABLE, &[IndexScans]],
            Self::Databases => &[AGES, SIZES],
            Self::Indexes => &[&[Index, F(Reltuples)], SIZES, OF_AN_INDEX],
            Self::Bloat => &[WASTE, OF_WASTE, SIZES],
            Self::Progress => &[OF_PROGRESS, PROCESS, OF_A_SESSION, SIZES, &[WaitType, WaitEvent, IsWaiting]],
            Self::Sessions => &[PROCESS, OF_A_SESSION, &[WaitType, WaitEvent]],
            Self::Locks => &[PROCESS, WAITS, CLOCKS, &[Mode, LockType, BlockingQuery]],
            Self::Slots => &[OF_A_SLOT],
            Self::Prepared => &[&[Gid, Xid, F(XidAge), Started, Duration]],
            Self::Holders => &[AGES, &[Started, State]],
        };
        PLACE.contains(&field) || groups.iter().any(|group| group.contains(&field))
    }
}
