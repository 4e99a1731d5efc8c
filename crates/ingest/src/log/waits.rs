//! The waits for a table's lock that `log_lock_waits` reports.

use crate::locks::{self, LockQueue, Process};
use crate::statement::Statement;

/// Waits that are kept. When there are more, the shortest that has ended goes.
const MAX_WAITS: usize = 200;
/// A wait's detail and its statement follow it within this many lines.
const DETAIL_LINES: u8 = 5;
/// In csvlog the statement is a later column of the same line.
const BEFORE_A_STATEMENT: [&str; 2] = ["STATEMENT:", ",\""];

struct Wait {
    queue: LockQueue,
    began_at: Option<f64>,
    /// Each line names its process, so the end of the wait would be seen.
    is_followed: bool,
}

#[derive(Default)]
pub(super) struct Waits {
    waits: Vec<Wait>,
    /// The wait that the last message was about, and the lines left in which its detail may come.
    latest: Option<(usize, u8)>,
}

/// `process 9120 still waiting for AccessExclusiveLock on relation 88120 of database 16401 after 1000.112 ms`.
struct Message<'a> {
    pid: u32,
    is_granted: bool,
    mode: &'a str,
    /// `None` for a wait for a row.
    oid: Option<u32>,
    waited_s: f64,
}

impl<'a> Message<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let (pid, rest) = text.strip_prefix("process ")?.split_once(' ')?;
        let granted = rest.strip_prefix("acquired ");
        let (mode, rest) = granted.or(rest.strip_prefix("still waiting for "))?.split_once(" on ")?;
        Some(Self {
            pid: pid.parse().ok()?,
            is_granted: granted.is_some(),
            mode,
            oid: rest.strip_prefix("relation ").and_then(|rest| rest.split(' ').next()?.parse().ok()),
            waited_s: rest.split_once(" after ")?.1.split(' ').next()?.parse::<f64>().ok()? / 1e3,
        })
    }
}

impl Waits {
    /// Whether the message is about a lock. `is_from` says whether a process wrote it.
    pub(super) fn message(&mut self, text: &str, time: Option<f64>, is_from: impl Fn(u32) -> bool) -> bool {
        self.latest = None;
        let message = Message::read(text);
        for wait in self.waits.iter_mut().filter(|wait| !wait.queue.has_ended) {
            // An ordinary autovacuum would have been cancelled for the request at once.
            if text.contains("autovacuum") || text.starts_with("automatic ") {
                wait.queue.is_behind_forced_vacuum |= wait.queue.blocker.is_some_and(|blocker| is_from(blocker.pid));
            }
            if message.is_none() && wait.is_followed && is_from(wait.queue.request.pid) {
                wait.until(time);
                wait.queue.has_ended = true;
            }
        }
        let Some(message) = message else { return false };
        if message.oid.is_some() && message.mode != "ShareUpdateExclusiveLock" {
            self.add(&message, time, is_from(message.pid));
            self.detail(text);
        }
        true
    }

    fn add(&mut self, message: &Message<'_>, time: Option<f64>, is_followed: bool) {
        let is_exclusive = locks::is_exclusive(message.mode);
        let is_behind = |wait: &Wait| wait.queue.oid == message.oid && wait.queue.behind.contains(&message.pid);
        let open = self.waits.iter().rposition(|wait| !wait.queue.has_ended && wait.queue.oid == message.oid);
        let position = match open {
            Some(at) if self.waits[at].queue.request.pid == message.pid => at,
            Some(at) if self.waits[at].queue.is_exclusive || !is_exclusive => {
                return self.waits[at].queue_up(message.pid);
            }
            _ if message.is_granted && self.waits.iter().any(is_behind) => return,
            _ => {
                self.make_room();
                let request = Process { pid: message.pid, since_s: None };
                let queue = LockQueue { oid: message.oid, request, is_exclusive, ..LockQueue::default() };
                self.waits.push(Wait { queue, began_at: time.map(|time| time - message.waited_s), is_followed });
                self.waits.len() - 1
            }
        };
        let queue = &mut self.waits[position].queue;
        (queue.waited_s, queue.has_ended) = (Some(message.waited_s), message.is_granted);
        self.latest = Some((position, DETAIL_LINES));
    }

    fn make_room(&mut self) {
        let weight =
            |at: &usize| (!self.waits[*at].queue.has_ended, self.waits[*at].queue.waited_s.unwrap_or(0.0) as u64);
        if let Some(least) = (0..self.waits.len()).min_by_key(weight).filter(|_| self.waits.len() >= MAX_WAITS) {
            self.waits.remove(least);
        }
    }

    /// A line that may say more of the last message.
    pub(super) fn detail(&mut self, text: &str) {
        let Some((position, lines_left)) = self.latest.take().filter(|(_, lines_left)| *lines_left > 0) else { return };
        self.latest = Some((position, lines_left - 1));
        let wait = &mut self.waits[position];
        let list =
            |lead| text.split_once(lead).map(|(_, rest)| locks::pids(rest.split('.').next().unwrap_or_default()));
        let holder = list("holding the lock: ").and_then(|pids| pids.first().copied());
        wait.queue.blocker = holder.map(|pid| Process { pid, since_s: None }).or(wait.queue.blocker);
        list("Wait queue: ").into_iter().flatten().for_each(|pid| wait.queue_up(pid));
        let statements = BEFORE_A_STATEMENT.iter().flat_map(|lead| text.split(lead).skip(1));
        let mut tables = statements.filter_map(|text| Statement::new(text.split("\",").next()?).table(None));
        wait.queue.table = wait.queue.table.take().or_else(|| tables.next());
    }

    /// A wait that has not ended has lasted until the log's last message.
    pub(super) fn finish(self, last_at: Option<f64>) -> Vec<LockQueue> {
        let queue = |mut wait: Wait| {
            wait.until(last_at.filter(|_| wait.is_followed && !wait.queue.has_ended));
            wait.queue
        };
        self.waits.into_iter().map(queue).collect()
    }
}

impl Wait {
    fn until(&mut self, time: Option<f64>) {
        let since_s = time.zip(self.began_at).map(|(now, began_at)| now - began_at);
        self.queue.waited_s = self.queue.waited_s.into_iter().chain(since_s).reduce(f64::max);
    }

    fn queue_up(&mut self, pid: u32) {
        if pid != self.queue.request.pid && !self.queue.behind.contains(&pid) {
            self.queue.behind.push(pid);
        }
    }
}
