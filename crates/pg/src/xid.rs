//! Transaction IDs.

/// A transaction ID with its epoch, so it never wraps around and has a plain order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Xid(pub u64);

impl Xid {
    /// Later than every real ID; stands for "none" where the oldest of several is wanted.
    pub const NEVER: Self = Self((1 << 56) - 1);

    /// The first ID of a simulation: what a fresh cluster has reached, one epoch in, so that older IDs exist.
    pub const FIRST: Self = Self((1 << 32) + 800);

    /// The ID `count` transactions earlier.
    pub const fn before(self, count: u64) -> Self {
        Self(self.0.saturating_sub(count))
    }

    /// The ID `count` transactions later.
    pub const fn after(self, count: u64) -> Self {
        Self(self.0 + count)
    }

    /// `age()` of this ID when `next` is the next one to be given out.
    pub const fn age(self, next: Self) -> u64 {
        next.0.saturating_sub(self.0)
    }

    /// The 32 bits that PostgreSQL prints.
    pub const fn printed(self) -> u32 {
        self.0 as u32
    }
}
