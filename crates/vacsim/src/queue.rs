//! What happens next: the earliest event, and of several at one instant the one scheduled first. O(log n) each.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use vacsim_pg::SimTime;

use crate::ids::{FamilyId, JobId, StepId, StreamId, TableId, WorkloadId};

/// Something that is due. Where it can be called off, its owner remembers the [`Ticket`] that still counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EventKind {
    /// A stream's next transaction.
    Arrival(TableId, StreamId),
    /// A workload's rate may change.
    RateChange(WorkloadId),
    /// The rest of the server has grown by a step.
    Growth,
    /// A process is ready for its next step.
    JobReady(JobId),
    /// A command has waited `deadlock_timeout`.
    DeadlockTimeout(JobId),
    /// A command may have waited its `lock_timeout`.
    LockTimeout(JobId),
    Launcher,
    Step(StepId),
    /// The oldest open hold of a step ends.
    HoldEnd(StepId),
    /// A partitioned table's traffic is routed anew.
    Routing(FamilyId),
    Sample,
    /// The steps of time 0 have run, so it is known what holds the horizon at the start.
    Started,
}

/// Names one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

/// An event in the queue. They are ordered by time and then by ticket.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scheduled {
    pub(crate) time: SimTime,
    pub(crate) ticket: Ticket,
    pub(crate) kind: EventKind,
}

impl Scheduled {
    /// One wide number, which is compared without a branch.
    #[inline]
    fn rank(&self) -> u128 {
        u128::from(self.time.as_nanos()) << 64 | u128::from(self.ticket.0)
    }
}

impl Ord for Scheduled {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Scheduled {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scheduled {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Scheduled {}

#[derive(Default)]
pub(crate) struct EventQueue {
    /// Each wake-up of the launcher calls off the one before. It may be set many times a second, a naptime ahead.
    of_launcher: Option<Scheduled>,
    /// Those of jobs are few and soon due. Among the others, each would climb the whole heap and fall back.
    of_jobs: BinaryHeap<Reverse<Scheduled>>,
    others: BinaryHeap<Reverse<Scheduled>>,
    issued: u64,
}

impl EventQueue {
    #[inline]
    pub(crate) fn schedule(&mut self, time: SimTime, kind: EventKind) -> Ticket {
        self.issued += 1;
        let event = Scheduled { time, ticket: Ticket(self.issued), kind };
        match kind {
            EventKind::Launcher => self.of_launcher = Some(event).filter(|_| time < SimTime::NEVER),
            _ if time == SimTime::NEVER => {}
            EventKind::JobReady(_) => self.of_jobs.push(Reverse(event)),
            _ => self.others.push(Reverse(event)),
        }
        event.ticket
    }

    #[inline]
    fn peek(&self) -> Option<&Scheduled> {
        let [of_jobs, of_others] = [&self.of_jobs, &self.others].map(|heap| heap.peek().map(|Reverse(event)| event));
        earlier(self.of_launcher.as_ref(), earlier(of_jobs, of_others))
    }

    #[inline]
    pub(crate) fn next_time(&self) -> SimTime {
        self.peek().map_or(SimTime::NEVER, |event| event.time)
    }

    /// The next event, unless it comes after `limit`.
    #[inline]
    pub(crate) fn pop_until(&mut self, limit: SimTime) -> Option<Scheduled> {
        match self.peek().filter(|event| event.time <= limit)?.kind {
            EventKind::Launcher => self.of_launcher.take(),
            EventKind::JobReady(_) => self.of_jobs.pop().map(|Reverse(event)| event),
            _ => self.others.pop().map(|Reverse(event)| event),
        }
    }
}

#[inline]
fn earlier<'a>(one: Option<&'a Scheduled>, other: Option<&'a Scheduled>) -> Option<&'a Scheduled> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_of_every_kind_come_by_time_and_then_in_the_order_of_scheduling() {
        let (mut queue, job) = (EventQueue::default(), EventKind::JobReady(JobId::new(0)));
        let (sample, launcher) = (EventKind::Sample, EventKind::Launcher);
        for (seconds, kind) in [(1, launcher), (5, job), (5, launcher), (5, sample), (2, sample), (5, job), (9, job)] {
            queue.schedule(SimTime::from_secs(seconds), kind);
        }
        let due = std::iter::from_fn(|| queue.pop_until(SimTime::from_secs(5)));
        assert_eq!(due.map(|event| event.kind).collect::<Vec<_>>(), [sample, job, launcher, sample, job]);
        assert_eq!(queue.next_time(), SimTime::from_secs(9));
    }
}
