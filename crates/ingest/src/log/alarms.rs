//! The messages with which a server says that vacuum is failing, or that it is running out of IDs.

use serde::Serialize;

use super::redact;
use super::words::Label;

/// Tables that are listed for each kind of alarm.
const MAX_TABLES: usize = 100;
const MAX_MESSAGE_CHARS: usize = 200;

/// What a server complained of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Alarms {
    /// Vacuums that ended with an error, by table. A cancellation by a lock request is not one.
    pub failures: Vec<Failure>,
    /// Workers that did not start. It names no table.
    pub workers_not_started: Option<Failure>,
    /// Vacuums that were skipped for want of their table's lock. The log does not name the schema.
    pub skips: Vec<Failure>,
    /// The tables whose vacuum announced the failsafe, as `database.schema.name`.
    pub failsafes: Vec<String>,
    /// Warnings of XID wraparound, and refusals.
    pub xids: Option<Countdown>,
    /// The same for multixact IDs.
    pub multixacts: Option<Countdown>,
    /// The same for the space of their members.
    pub multixact_members: Option<Countdown>,
    /// Warnings that the oldest multixact is far in the past.
    pub multixact_horizon_warnings: u64,
}

/// An error that recurs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Failure {
    /// The table's database, if the log names it.
    pub database: Option<String>,
    /// `schema.name`; empty if the log names none.
    pub table: String,
    /// The latest message, without any part that may quote a row.
    pub message: String,
    /// How often it failed.
    pub count: u64,
    /// When it last did, in seconds since 1970.
    pub last_at: Option<f64>,
}

/// The warnings that a counter is about to wrap around.
#[derive(Clone, Debug, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Countdown {
    /// The database that must be vacuumed, if the log names it.
    pub database: Option<String>,
    /// IDs left before wraparound at the latest warning. The server stops a margin before that.
    pub left: Option<u64>,
    /// The time of the latest warning or refusal.
    pub last_at: Option<f64>,
    /// Commands that were refused.
    pub refusals: u64,
    /// The time and the IDs left at the earliest and the latest warning since the count last rose.
    #[serde(skip)]
    ends: Option<[(f64, u64); 2]>,
}

impl Countdown {
    /// IDs used a second.
    pub fn rate(&self) -> Option<f64> {
        let [(from_s, from), (to_s, to)] = self.ends?;
        (to_s > from_s && from > to).then(|| (from - to) as f64 / (to_s - from_s))
    }

    fn seen(&mut self, database: Option<String>, time: Option<f64>) {
        self.database = database.or(self.database.take());
        self.last_at = later(self.last_at, time);
    }
}

/// What can run out.
#[derive(Clone, Copy)]
pub(super) enum Counter {
    Xid,
    Multixact,
    Members,
}

impl Counter {
    /// By the end of a warning about multixacts.
    pub(super) fn of_multixacts(text: &str) -> Self {
        if text.contains("more multixact member") { Self::Members } else { Self::Multixact }
    }
}

impl Alarms {
    fn countdown(&mut self, counter: Counter) -> &mut Countdown {
        match counter {
            Counter::Xid => self.xids.get_or_insert_default(),
            Counter::Multixact => self.multixacts.get_or_insert_default(),
            Counter::Members => self.multixact_members.get_or_insert_default(),
        }
    }

    pub(super) fn count_down(&mut self, counter: Counter, database: Option<String>, left: u64, time: Option<f64>) {
        let countdown = self.countdown(counter);
        countdown.seen(database, time);
        let Some(now) = time.map(|time| (time, left)) else {
            countdown.left = Some(countdown.left.map_or(left, |known| known.min(left)));
            return;
        };
        let [first, last] = countdown.ends.get_or_insert([now; 2]);
        if now.0 < first.0 && left >= first.1 {
            *first = now;
        } else if now.0 > last.0 && left > last.1 {
            // Something was frozen, which says nothing of the rate.
            (*first, *last) = (now, now);
        } else if now.0 >= last.0 && left <= last.1 {
            *last = now;
        }
        countdown.left = Some(last.1);
    }

    pub(super) fn stop(&mut self, counter: Counter, database: Option<String>, time: Option<f64>) {
        let countdown = self.countdown(counter);
        countdown.seen(database, time);
        countdown.refusals += 1;
    }

    pub(super) fn trip_failsafe(&mut self, table: String) {
        if self.failsafes.len() < MAX_TABLES && !self.failsafes.contains(&table) {
            self.failsafes.push(table);
        }
    }

    pub(super) fn skip(&mut self, table: String, time: Option<f64>) {
        if self.skips.len() < MAX_TABLES && self.skips.iter().all(|known| known.table != table) {
            self.skips.push(Failure { table: table.clone(), ..Failure::default() });
        }
        self.skips.iter_mut().filter(|known| known.table == table).for_each(|it| it.recur("lock not available", time));
    }

    pub(super) fn miss_worker(&mut self, text: &str, time: Option<f64>) {
        let message = text.split('"').next().unwrap_or_default();
        self.workers_not_started.get_or_insert_default().recur(message, time);
    }

    pub(super) fn fail(&mut self, database: Option<String>, table: String, message: &str, time: Option<f64>) {
        let is_same = |known: &Failure| {
            known.table == table && known.database.as_ref().zip(database.as_ref()).is_none_or(|(a, b)| a == b)
        };
        if !self.failures.iter().any(is_same) && self.failures.len() < MAX_TABLES {
            self.failures.push(Failure { table: table.clone(), ..Failure::default() });
        }
        if let Some(failure) = self.failures.iter_mut().find(|known| is_same(known)) {
            failure.recur(&redact::without_values(message), time);
        }
        self.place_failure(database, &table);
    }

    /// Adds the database to a failure that was counted without it.
    pub(super) fn place_failure(&mut self, database: Option<String>, table: &str) {
        if let Some(failure) = self.failures.iter_mut().find(|known| known.table == table && known.database.is_none()) {
            failure.database = database;
        }
    }
}

impl Failure {
    fn recur(&mut self, message: &str, time: Option<f64>) {
        self.message = message.trim().chars().take(MAX_MESSAGE_CHARS).collect();
        self.count += 1;
        self.last_at = later(self.last_at, time);
    }
}

fn later(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::max)
}

/// Whether the label may be the first words of its message.
pub(super) fn is_alarm(label: Label) -> bool {
    matches!(label, Label::WorkerNotStarted | Label::Failsafe | Label::MultixactHorizonWarning)
}

/// Whether only the freezing of a tuple raises this error.
pub(super) fn is_of_freezing(message: &str) -> bool {
    ["before relfrozenxid", "before relminmxid", "needs to be frozen", "cannot freeze"]
        .iter()
        .any(|words| message.contains(words))
}

/// The text after a level, without the SQLSTATE that csvlog and verbose logs put first.
pub(super) fn message(text: &str) -> &str {
    let text = text.trim_start();
    let is_sqlstate = |code: &str| code.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    let after_code =
        text.split_at_checked(5).filter(|(code, _)| is_sqlstate(code) && code.contains(|it: char| it.is_ascii_digit()));
    after_code.and_then(|(_, rest)| rest.strip_prefix(",\"").or(rest.strip_prefix(": "))).unwrap_or(text)
}

/// The message, from the text after its level, if it is an error that nobody asked for.
pub(super) fn error_message(level: &str, text: &str) -> Option<String> {
    if !["ERROR", "FATAL", "PANIC"].iter().any(|name| level.contains(name)) {
        return None;
    }
    let is_csv = text.get(5..7) == Some(",\"");
    let message = if is_csv { message(text).split("\",").next().unwrap_or_default() } else { message(text) };
    let message = message.split("CONTEXT:").next().unwrap_or_default();
    let was_asked_for = ["due to user request", "due to administrator command"].iter().any(|why| message.contains(why));
    (!was_asked_for).then(|| message.chars().take(MAX_MESSAGE_CHARS).collect::<String>().replace("\"\"", "\""))
}
