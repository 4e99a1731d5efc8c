//! What happens next: the earliest event, and of several at one instant the one scheduled first. O(log n) each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use vacsim_pg::SimTime;

use crate::ids::{FamilyId, JobId, StepId, StreamId, TableId, WorkloadId};

/// Something that is due. Where it can be called off, its owner remembers the [`Ticket`] that still counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EventKind {
    /// A stream's next transaction.
    Arrival(TableId, StreamId),
    /// A workload's rate may change.
    RateChange(WorkloadId),
    /// A process is ready for its next step.
    JobReady(JobId),
    /// A command has waited `deadlock_timeout`.
    DeadlockTimeout(JobId),
    Launcher,
    Step(StepId),
    /// The oldest open hold of a step ends.
    HoldEnd(StepId),
    /// A partitioned table's traffic is routed anew.
    Routing(FamilyId),
    Sample,
}

/// Names one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

type Event = (SimTime, Ticket, EventKind);

#[derive(Default)]
pub(crate) struct EventQueue {
    /// Each wake-up of the launcher calls off the one before. It may be set many times a second, a naptime ahead.
    of_launcher: Option<Event>,
    others: BinaryHeap<Reverse<Event>>,
    issued: u64,
}

impl EventQueue {
    #[inline]
    pub(crate) fn schedule(&mut self, time: SimTime, kind: EventKind) -> Ticket {
        self.issued += 1;
        let event = (time < SimTime::NEVER).then_some((time, Ticket(self.issued), kind));
        if kind == EventKind::Launcher {
            self.of_launcher = event;
        } else {
            event.into_iter().for_each(|event| self.others.push(Reverse(event)));
        }
        Ticket(self.issued)
    }

    #[inline]
    fn peek(&self) -> Option<&Event> {
        self.of_launcher
            .iter()
            .chain(self.others.peek().map(|Reverse(event)| event))
            .min_by_key(|event| (event.0, event.1))
    }

    #[inline]
    pub(crate) fn next_time(&self) -> SimTime {
        self.peek().map_or(SimTime::NEVER, |(time, ..)| *time)
    }

    /// The next event, unless it comes after `limit`.
    #[inline]
    pub(crate) fn pop_until(&mut self, limit: SimTime) -> Option<Event> {
        match self.peek().filter(|(time, ..)| *time <= limit)? {
            (.., EventKind::Launcher) => self.of_launcher.take(),
            _ => self.others.pop().map(|Reverse(event)| event),
        }
    }
}
