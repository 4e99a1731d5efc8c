//! What a tuple header knows of a transaction, and what a reader knows of all of them.

use vacsim_pg::Xid;

const HINTED: u64 = 1 << 63;
const ABORTED: u64 = 1 << 62;

/// A tuple's xmin or xmax, with the transaction's outcome and the hint bit that records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(u64);

impl Stamp {
    /// No transaction: the xmax of a tuple that nobody deleted, or a frozen xmin.
    pub const NONE: Self = Self(HINTED | Xid::NEVER.0);

    /// The stamp of a transaction, not yet hinted.
    pub const fn new(xid: Xid, aborted: bool) -> Self {
        Self(xid.0 | if aborted { ABORTED } else { 0 })
    }

    /// Its transaction; [`Xid::NEVER`] if it has none.
    pub const fn xid(self) -> Xid {
        Xid(self.0 & Xid::NEVER.0)
    }

    /// Whether it names no transaction.
    pub const fn is_none(self) -> bool {
        self.0 == Self::NONE.0
    }

    /// Whether its transaction rolls back.
    pub const fn is_aborted(self) -> bool {
        self.0 & ABORTED != 0
    }

    /// Whether a reader has recorded the outcome.
    pub const fn is_hinted(self) -> bool {
        self.0 & HINTED != 0
    }

    /// The stamp with the outcome recorded.
    pub const fn hinted(self) -> Self {
        Self(self.0 | HINTED)
    }

    /// The stamp of the transaction `count` later.
    pub const fn shifted(self, count: u64) -> Self {
        if self.is_none() { self } else { Self(self.0 + count) }
    }
}

/// What a process needs to judge tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// Tuples deleted before this are dead to everyone.
    pub horizon: Xid,
    /// Its own transaction, which is still running; [`Xid::NEVER`] if it has none.
    pub own: Xid,
}

impl View {
    /// The view of a process without a transaction ID.
    pub const fn reading(horizon: Xid) -> Self {
        Self { horizon, own: Xid::NEVER }
    }
}
