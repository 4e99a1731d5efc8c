//! Messages inside JSON: jsonlog, CloudNativePG, Docker's and journald's files, and the clouds' exports.
//!
//! Objects are followed by hand and a line at a time, because a log is often cut, is mixed with plain lines, or is one
//! array too big to hold. Any object with a message is a record, however deep it lies.

use memchr::{memchr2, memmem};

use super::prefix;
use crate::time::Time;

const DEPTH: usize = 64;
const MESSAGE_KEYS: [&str; 9] =
    ["message", "textPayload", "log", "MESSAGE", "Message", "@message", "LogFileData", "line", "content"];
const TIME_KEYS: [&str; 7] =
    ["timestamp", "log_time", "time", "@timestamp", "TimeGenerated", "__REALTIME_TIMESTAMP", "Timestamp"];
const PROCESS_KEYS: [&str; 4] = ["pid", "process_id", "processId", "_PID"];

/// What one object says.
#[derive(Default)]
pub(super) struct Record {
    pub(super) message: String,
    pub(super) context: String,
    pub(super) statement: String,
    /// As PostgreSQL names it. A cloud's own levels are not kept.
    pub(super) severity: String,
    pub(super) time: Option<Time>,
    pub(super) process: u64,
}

/// The objects that are open.
#[derive(Default)]
pub(super) struct Scanner {
    open: Vec<Record>,
    /// Levels past [`DEPTH`].
    unkept: usize,
    /// It reads a message that is JSON in its turn.
    is_inner: bool,
}

impl Scanner {
    /// Takes the line if it is JSON, and gives each record that ends on it.
    pub(super) fn take(&mut self, line: &str, give: &mut dyn FnMut(&Record)) -> bool {
        let json = self.json_in(line);
        if json.is_none_or(|json| json.starts_with("{\"") && !line.starts_with("  ")) {
            // The object before was cut short.
            self.unkept = 0;
            while !self.open.is_empty() {
                self.close(give);
            }
        }
        json.map(|json| self.scan(json, give)).is_some()
    }

    fn json_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        let text = line.trim_ascii();
        let opens = |text: &str| text.is_empty() || text.starts_with('{');
        let is_inside = !self.open.is_empty();
        match text.as_bytes().first()? {
            // A tab starts the further lines of a statement, whose JSON is not the log's.
            _ if line.starts_with('\t') && !is_inside && text.len() > 1 => None,
            b'{' => Some(text),
            b'[' if opens(text[1..].trim_ascii_start()) => Some(text),
            b'"' | b'}' | b']' if is_inside => Some(text),
            _ if text.ends_with('}') => {
                let (before, json) = text.split_at(memmem::find(text.as_bytes(), b"{\"")?);
                (!before.contains(":  ") && !before.contains('"')).then_some(json)
            }
            _ => None,
        }
    }

    fn scan(&mut self, text: &str, give: &mut dyn FnMut(&Record)) {
        let (bytes, mut at, mut key) = (text.as_bytes(), 0, "");
        while let Some(&byte) = bytes.get(at) {
            let start = at;
            at += 1;
            match byte {
                b'{' if self.open.len() < DEPTH => self.open.push(Record::default()),
                b'{' => self.unkept += 1,
                b'}' if self.unkept > 0 => self.unkept -= 1,
                b'}' => self.close(give),
                b'"' => {
                    let Some(end) = string_end(bytes, at) else {
                        return self.field(key, &format!("{}\"", text[start..].trim_end_matches('\\')));
                    };
                    at = end;
                    if text[at..].trim_ascii_start().starts_with(':') {
                        key = &text[start + 1..at - 1];
                    } else {
                        self.field(std::mem::take(&mut key), &text[start..at]);
                    }
                }
                b'0'..=b'9' => {
                    at += bytes[at..].iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count();
                    self.field(std::mem::take(&mut key), &text[start..at]);
                }
                b',' => key = "",
                _ => {}
            }
        }
    }

    fn field(&mut self, key: &str, written: &str) {
        let Some(record) = self.open.last_mut().filter(|_| self.unkept == 0) else { return };
        let text = || serde_json::from_str(written).unwrap_or_else(|_| written.replace("\\n", "\n"));
        let bare = written.trim_matches('"');
        if MESSAGE_KEYS.contains(&key) && written.starts_with('"') && record.message.is_empty() {
            record.message = text();
        } else if key == "context" || key == "detail" {
            record.context = format!("{}\n{}", record.context, text());
        } else if key == "statement" || key == "query" {
            record.statement = text();
        } else if key == "error_severity" || key == "errorLevel" {
            record.severity = text();
        } else if TIME_KEYS.contains(&key) {
            record.time = prefix::dated(bare)
                .or_else(|| bare.parse().ok().and_then(epoch_seconds).map(Time::unix))
                .or(record.time.take());
        } else if PROCESS_KEYS.contains(&key) {
            record.process = bare.parse().unwrap_or(0);
        }
    }

    fn close(&mut self, give: &mut dyn FnMut(&Record)) {
        let Some(record) = self.open.pop().filter(|record| !record.message.is_empty()) else { return };
        if self.is_inner || !record.message.starts_with("{\"") {
            return give(&record);
        }
        Self { is_inner: true, ..Self::default() }.scan(&record.message, give);
    }
}

/// The position after the quote that closes a string.
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// A time of this era in seconds, milliseconds, microseconds or nanoseconds.
fn epoch_seconds(number: f64) -> Option<f64> {
    [1.0, 1e3, 1e6, 1e9].into_iter().map(|unit| number / unit).find(|seconds| (1e9..1e10).contains(seconds))
}
