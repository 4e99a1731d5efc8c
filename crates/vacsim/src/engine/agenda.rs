//! What happens next: the earliest entry, and of several at one instant the one scheduled first. O(log n) each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use vacsim_pg::SimTime;

/// Something that is due. Where it can be called off, its owner remembers the [`Ticket`] that still counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Happening {
    /// A feed's next transaction.
    Arrival(u32),
    /// A workload's rate may change.
    Rate(u32),
    /// A process is ready for its next step.
    Job(u32),
    /// A command has waited `deadlock_timeout`.
    LockTimeout(u32),
    Launcher,
    Step(u32),
    /// The oldest open hold of a step ends.
    Release(u32),
    /// A partitioned table's traffic is routed anew.
    Route(u32),
    Sample,
}

/// Names one entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

#[derive(Default)]
pub(super) struct Agenda {
    entries: BinaryHeap<Reverse<(SimTime, Ticket, Happening)>>,
    issued: u64,
}

impl Agenda {
    #[inline]
    pub(super) fn schedule(&mut self, time: SimTime, happening: Happening) -> Ticket {
        self.issued += 1;
        if time < SimTime::NEVER {
            self.entries.push(Reverse((time, Ticket(self.issued), happening)));
        }
        Ticket(self.issued)
    }

    #[inline]
    pub(super) fn next_time(&self) -> SimTime {
        self.entries.peek().map_or(SimTime::NEVER, |Reverse((time, ..))| *time)
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<(SimTime, Ticket, Happening)> {
        self.entries.pop().map(|Reverse(entry)| entry)
    }
}
