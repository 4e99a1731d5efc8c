//! The messages that are not about vacuum: those that are known to be routine, and those that are not understood.

use crate::unread::Unread;

/// Kinds of message that are listed one by one. Any further ones count with the last.
const MAX_KINDS: usize = 20;
const ENGLISH_LEVELS: [&str; 6] = ["LOG", "INFO", "WARNING", "ERROR", "FATAL", "PANIC"];

/// The starts of messages that cannot hide trouble with vacuum.
#[rustfmt::skip]
const ROUTINE: &[&str] = &[
    "duration:", "statement:", "execute ", "connection ", "disconnection:", "replication connection", "checkpoint",
    "restartpoint", "recovery restart point", "temporary file:", "AUDIT:", "cron job", "parameter \"", "received ",
    "database system is", "database system was shut", "the database system is", "starting ", "listening on",
    "shutting down", "aborting any active", "background worker", "autovacuum launcher", "redirecting log", "ending log",
    "redo ", "consistent recovery", "entering standby", "started streaming", "restored log file", "logical decoding",
    "could not receive data from client", "could not send data to client", "unexpected EOF", "incomplete startup",
    "invalid length of startup", "could not accept SSL", "password authentication", "no pg_hba.conf", "role \"",
    "terminating connection due to administrator", "terminating autovacuum process due to administrator",
    "terminating connection due to idle", "canceling statement due to user", "canceling statement due to statement",
    "duplicate key", "syntax error", "null value in column", "insert or update on table", "update or delete on table",
    "new row for relation", "current transaction is aborted", "there is no transaction", "there is already a transaction",
    "could not serialize", "column ", "relation \"", "skipping analyze of", "MultiXact member wraparound protections are now",
];

/// A message that may yet turn out to be about vacuum, by the lines after it.
struct Pending {
    level: String,
    /// Its first words, which tell it from others. They are never shown, since they may quote a row.
    key: String,
    is_foreign: bool,
    file: String,
    line: u64,
}

#[derive(Default)]
pub(super) struct Others {
    pending: Option<Pending>,
    kinds: Vec<(Pending, u64)>,
}

impl Others {
    /// A message without any word of vacuum's.
    pub(super) fn start(&mut self, level: &str, message: &str, file: &str, line: u64) {
        self.end();
        let level = level.trim_matches([':', ',']);
        // VACUUM VERBOSE and ANALYZE VERBOSE tell of each of their steps.
        if level == "INFO" || !message.contains(char::is_alphabetic) || ROUTINE.iter().any(|it| message.starts_with(it))
        {
            return;
        }
        let words = message.split_whitespace().filter(|word| word.chars().all(char::is_alphabetic));
        let key = words.take(2).collect();
        let is_foreign = !ENGLISH_LEVELS.contains(&level) || !message.chars().take(20).all(|it| it.is_ascii());
        self.pending = Some(Pending { level: level.to_owned(), key, is_foreign, file: file.to_owned(), line });
    }

    /// The last message was understood after all.
    pub(super) fn forget(&mut self) {
        self.pending = None;
    }

    pub(super) fn end(&mut self) {
        let Some(message) = self.pending.take() else { return };
        let same = self.kinds.iter().position(|(known, _)| known.level == message.level && known.key == message.key);
        match same.or((self.kinds.len() == MAX_KINDS).then_some(MAX_KINDS - 1)) {
            Some(position) => self.kinds[position].1 += 1,
            None => self.kinds.push((message, 0)),
        }
    }

    pub(super) fn finish(mut self) -> Vec<Unread> {
        self.end();
        let unread = |(first, more): (Pending, u64)| {
            let more = if more > 0 { format!(", and {more} more like it") } else { String::new() };
            let fix = if first.is_foreign { ". It is not in English; set lc_messages = 'C'" } else { "" };
            Unread {
                file: first.file,
                line: Some(first.line),
                what: format!("a message at level {}{more}{fix}", first.level),
            }
        };
        self.kinds.into_iter().map(unread).collect()
    }
}
