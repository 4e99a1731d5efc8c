//! Major versions, and the one table of how their behaviour differs. Settings have their own, in `settings`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A major version of PostgreSQL, standing for its newest minor release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "i64")]
pub struct Major(u8);

impl Major {
    /// The oldest version modelled.
    pub const OLDEST: Self = Self(13);
    /// The newest version modelled.
    pub const NEWEST: Self = Self(19);

    /// The version's number.
    pub const fn number(self) -> u8 {
        self.0
    }

    /// Every version modelled, oldest first.
    pub fn all() -> impl Iterator<Item = Self> {
        (Self::OLDEST.0..=Self::NEWEST.0).map(Self)
    }
}

impl Default for Major {
    /// The version of a scenario that names none. Stored scenarios rely on it, so it does not follow the newest.
    fn default() -> Self {
        Self(18)
    }
}

impl TryFrom<i64> for Major {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        Self::all().find(|major| i64::from(major.0) == number).ok_or_else(|| {
            format!("PostgreSQL {number} is not modelled; choose from {} to {}", Self::OLDEST, Self::NEWEST)
        })
    }
}

impl FromStr for Major {
    type Err = String;

    /// Reads a version such as `17` or `17.2`.
    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().split('.').next().and_then(|major| major.parse::<i64>().ok());
        number.ok_or_else(|| format!("give a major version from {} to {}", Self::OLDEST, Self::NEWEST))?.try_into()
    }
}

impl From<Major> for i64 {
    fn from(major: Major) -> Self {
        major.0.into()
    }
}

impl fmt::Display for Major {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where vacuum keeps dead TIDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeadItems {
    /// Six bytes a TID, up to 1 GB.
    SortedArray,
    /// The radix tree, with a memory context for its iterator.
    TidStoreWithIterator,
    /// The radix tree.
    TidStore,
}

/// Multixact members that 32 bits can number, and those in one file of `pg_multixact/members`.
const MEMBER_SPACE: f64 = (1u64 << 32) as f64;
const MEMBERS_PER_SEGMENT: f64 = 32.0 * 1636.0;

macro_rules! rules {
    ($($(#[$doc:meta])* $flag:ident: $versions:pat,)*) => {
        /// What a major version does where versions differ.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Rules {
            /// The dead-TID store.
            pub dead_items: DeadItems,
            /// Least time between two statistics reports of a backend.
            pub stats_interval_ms: u64,
            /// XIDs left before wraparound when warnings begin.
            pub xid_warn_margin: u64,
            /// XIDs left before wraparound when new ones are refused.
            pub xid_stop_margin: u64,
            /// Multixact IDs left before wraparound when warnings begin.
            pub multixact_warn_margin: u64,
            /// Multixact IDs left before wraparound when new ones are refused.
            pub multixact_stop_margin: u64,
            /// Multixact members in use from which vacuums are forced sooner, and from which at any age.
            pub multixact_member_thresholds: (f64, f64),
            /// Members in use when warnings begin, and when new ones are refused; none if they cannot run out.
            pub multixact_member_limits: Option<(f64, f64)>,
            /// Sizes of the WAL records that changed.
            pub wal: WalSizes,
            $($(#[$doc])* pub $flag: bool,)*
        }

        impl Rules {
            /// The rules of one version.
            pub const fn of(major: Major) -> Self {
                let v = major.0;
                Self {
                    dead_items: match v {
                        ..=16 => DeadItems::SortedArray,
                        17 => DeadItems::TidStoreWithIterator,
                        _ => DeadItems::TidStore,
                    },
                    stats_interval_ms: if v <= 14 { 500 } else { 1000 },
                    xid_warn_margin: match v {
                        13 => 11_000_000,
                        19 => 100_000_000,
                        _ => 40_000_000,
                    },
                    xid_stop_margin: if v == 13 { 1_000_000 } else { 3_000_000 },
                    multixact_warn_margin: match v {
                        13 => 10_000_100,
                        19 => 100_000_000,
                        _ => 40_000_000,
                    },
                    multixact_stop_margin: if v == 13 { 100 } else { 3_000_000 },
                    multixact_member_thresholds: if v <= 18 { (0.5 * MEMBER_SPACE, 0.75 * MEMBER_SPACE) } else { (2e9, 4e9) },
                    multixact_member_limits: if v <= 18 {
                        Some((MEMBER_SPACE - 21.0 * MEMBERS_PER_SEGMENT, MEMBER_SPACE - MEMBERS_PER_SEGMENT))
                    } else {
                        None
                    },
                    wal: WalSizes::of(v),
                    $($flag: matches!(v, $versions),)*
                }
            }
        }
    };
}

rules! {
    /// Vacuum may leave out index vacuuming, by the bypass or the failsafe.
    bypass_and_failsafe: 14..,
    /// Vacuum always scans the last page, and takes relfrozenxid from the XIDs that it saw.
    tracks_oldest_xid: 15..,
    /// Freezing is decided for a whole page, and also when an image is being logged anyway.
    page_level_freezing: 16..,
    /// Pruning and freezing share one record, and a table without indexes frees its pointers in it.
    prune_freezes: 17..,
    /// Visibility map bits travel in the prune record, inserts set the prune XID, and readers set the map.
    prune_sets_visibility: 19..,
    /// A write that clears a visibility map bit logs the map's page.
    logs_visibility_clear: 18..,
    /// A normal vacuum scans some all-visible pages in order to freeze them.
    eager_scanning: 18..,
    /// Vacuum's second pass releases trailing unused line pointers.
    vacuum_trims_pointers: 14..,
    /// Pruning releases them too.
    prune_trims_pointers: 15..,
    /// A page marked full gives no HOT update.
    full_page_blocks_hot: 13..=14,
    /// Columns used only by BRIN indexes do not block a HOT update.
    brin_allows_hot: 16..,
    /// Vacuum reads ahead, several pages to a request.
    read_streams: 18..,
    /// The failsafe gives up the buffer ring.
    failsafe_drops_ring: 16..,
    /// Sequential scans widen their ring for read-ahead.
    wide_read_ring: 18..,
    /// B-trees have bottom-up deletion, and simple deletion checks the neighbours of killed entries.
    bottom_up_deletion: 14..,
    /// Every index is told that its key is unchanged, on every update that is not HOT.
    always_hints_unchanged: 14,
    /// Pages deleted by an index scan can reach the free space map at the end of the same scan.
    recycles_in_same_scan: 14..,
    /// A deleted B-tree page waits only for its own table's horizon, and not for that of the whole cluster.
    recycles_by_own_horizon: 16..,
    /// A statement prunes only what no snapshot in any database can see.
    prunes_by_all_databases: 13,
    /// A vacuum and its parallel workers together stay within one cost limit. Before, their sleeps overlap.
    parallel_workers_share_limit: 19..,
    /// A reload reaches a running vacuum, and workers share the cost limit evenly.
    live_cost_reload: 16..,
    /// Each rebuild of the launcher's database list reverses its order.
    launcher_reverses: 17,
    /// The insert trigger counts only the share of the table that is not frozen.
    insert_trigger_unfrozen: 18..,
    /// A worker sorts its tables by score, and may vacuum indexes in parallel.
    scored_parallel_autovacuum: 19..,
    /// A vacuum that scanned few pages keeps the old `reltuples`.
    keeps_reltuples: 15..,
    /// Buffer counts include opening the table.
    counts_table_open: 13..=14,
}

/// Fixed bytes of the WAL records whose layout changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WalSizes {
    /// A heap prune record.
    pub prune: u32,
    /// The record that frees dead line pointers.
    pub free_pointers: u32,
    /// An in-place update of a `pg_class` row.
    pub inplace: u32,
    /// A B-tree simple or bottom-up deletion.
    pub btree_delete: u32,
    /// Unlinking a B-tree page.
    pub btree_unlink: u32,
    /// Saving cleanup data in a B-tree metapage.
    pub btree_meta: u32,
}

impl WalSizes {
    const fn of(version: u8) -> Self {
        let (prune, free_pointers, inplace, btree_delete, btree_unlink, btree_meta) = match version {
            13 => (54, 54, 188, 54, 86, 84),
            14 | 15 => (54, 48, 188, 54, 98, 72),
            16 => (55, 48, 188, 55, 98, 72),
            17 => (48, 50, 188, 55, 98, 72),
            _ => (48, 50, 258, 55, 98, 72),
        };
        Self { prune, free_pointers, inplace, btree_delete, btree_unlink, btree_meta }
    }
}
