//! From the labels of a line to entries and counts.

use std::collections::VecDeque;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::alarms::{self, Counter};
use super::entries::{Entries, Outcome, Place};
use super::figures::Figures;
use super::json::Record;
use super::others::Others;
use super::summary::{Summary, Tally};
use super::vacuum::LoggedVacuum;
use super::waits::Waits;
use super::words::{self, Found, Label, Part};
use super::{head, prefix};

/// The context of a cancellation follows it within this many lines.
const CONTEXT_LINES: u8 = 4;
/// That of another error may follow a detail and a hint of several lines.
const ERROR_LINES: u8 = 10;
/// Manual vacuums that may be under way at once.
const STARTED: usize = 64;
/// A wrapped line is put together up to this length.
const WRAPPED_BYTES: usize = 1000;

/// A `VACUUM VERBOSE` that has announced a table.
struct Started {
    name: String,
    aggressive: bool,
    first_index: Option<String>,
    index_scans: u64,
}

/// An error whose context may still show that it ended a vacuum.
struct PendingError {
    message: String,
    time: Option<f64>,
    lines_left: u8,
    /// A line of its context has already named the table.
    is_counted: bool,
}

/// A line, and what is known of it from outside.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    /// What stands before its first label.
    prefix: &'a str,
    time: Option<f64>,
    writer: u64,
    /// Where the label before the one at hand ends, and which follows that.
    previous_end: usize,
    next: Option<Label>,
    /// A whole log may have been pasted onto one line.
    has_entry: bool,
}

#[derive(Default)]
pub(super) struct Parser {
    pub(super) summary: Tally,
    entries: Entries,
    clock: prefix::Clock,
    waits: Waits,
    others: Others,
    files: Vec<String>,
    place: Place,
    started: VecDeque<Started>,
    /// Lines left in which a cancellation's context may come.
    context_lines: u8,
    error: Option<PendingError>,
    /// The end of the last line, if that stopped in mid-sentence, as in a mail.
    wrapped: String,
}

impl Parser {
    pub(super) fn start_file(&mut self, name: &str) {
        self.place = (self.files.len(), 0);
        self.files.push(name.to_owned());
    }

    pub(super) fn start_line(&mut self, number: u64) {
        self.summary.totals.lines += number - self.place.1;
        self.place.1 = number;
    }

    pub(super) fn next_vacuum(&mut self, is_end: bool) -> Option<LoggedVacuum> {
        if is_end {
            self.end_error();
        }
        loop {
            match self.entries.next(is_end)? {
                Outcome::Read(vacuum) => return Some(vacuum),
                Outcome::Unread((file, line), reason) => self.summary.unread(&self.files[file], line, reason),
            }
        }
    }

    pub(super) fn finish(self) -> Summary {
        let summary = self.summary.finish(self.clock.zone);
        Summary { lock_queues: self.waits.finish(summary.last_at), unknown_messages: self.others.finish(), ..summary }
    }

    pub(super) fn record(&mut self, record: &Record) {
        let time = record.time.clone().map(|time| self.clock.seconds(time));
        self.summary.message(time);
        if !record.severity.is_empty() {
            self.start_message(&record.severity, &record.message, time);
            let is_labelled = words::labels(record.message.lines().next().unwrap_or_default()).next().is_some();
            self.sort_message(&record.severity, &record.message, time, is_labelled, |pid| {
                u64::from(pid) == record.process
            });
            self.waits.detail(&format!("{} STATEMENT:{}", record.context, record.statement));
        }
        for line in record.message.lines().chain(record.context.lines()) {
            self.line(line, Some(record));
        }
    }

    pub(super) fn line(&mut self, text: &str, record: Option<&Record>) {
        // French and web pages have no-break spaces, and some editors take accents apart.
        let plain = || text.nfc().map(|c| if matches!(c, '\u{a0}' | '\u{202f}') { ' ' } else { c }).collect::<String>();
        let is_plain = text.is_ascii() || !needs_mending(text);
        let text = if is_plain { text } else { &plain() };
        if !self.wrapped.is_empty() {
            let start = std::mem::take(&mut self.wrapped);
            let has = |text, label| words::labels(text).any(|found| found.label == label);
            let starts_anew = has(text, Label::Level) || (has(text, Label::Opening) && has(&start, Label::Opening));
            if !starts_anew && prefix::writer(text) == 0 && prefix::dated(text).is_none() {
                return self.line(&format!("{start} {}", text.trim_start_matches(['>', ' ', '\t'])), record);
            }
        }
        self.context_lines = self.context_lines.saturating_sub(1);
        if self.error.as_ref().is_some_and(|error| error.lines_left == 0) {
            self.end_error();
        }
        self.error.iter_mut().for_each(|error| error.lines_left -= 1);
        let mut labels = words::labels(text).peekable();
        let Some(first) = labels.peek() else { return self.waits.detail(text) };
        let prefix = &text[..first.start];
        let writer =
            record.map(|record| record.process).filter(|id| *id != 0).unwrap_or_else(|| prefix::writer(prefix));
        let mut line = Line {
            text,
            prefix,
            time: record.and_then(|record| record.time.clone()).map(|time| self.clock.seconds(time)),
            writer,
            previous_end: 0,
            next: None,
            has_entry: false,
        };
        // A label may also stand in a quoted name, where nothing that fits follows it.
        let (mut unfinished, mut done) = (None, 0);
        while let Some(found) = labels.next() {
            let after = &text[found.end..labels.peek().map_or(text.len(), |next| next.start)];
            line.next = labels.peek().map(|next| next.label);
            match (self.label(&mut line, found, after), found.label) {
                (true, _) => (unfinished, done) = (None, found.end),
                (false, Label::Body(_)) => unfinished = unfinished.or(Some(done)),
                (false, _) => unfinished = Some(0),
            }
            line.previous_end = found.end;
        }
        if let Some(start) = unfinished.filter(|start| text.len() - start < WRAPPED_BYTES) {
            self.wrapped = text[start..].to_owned();
        }
    }

    /// Whether the label was dealt with; if not, the rest of its sentence may be on the next line.
    fn label(&mut self, line: &mut Line<'_>, found: Found, after: &str) -> bool {
        let (before, rest) = (&line.text[..found.start], &line.text[found.end..]);
        let totals = &mut self.summary.totals;
        match found.label {
            Label::Level if before.len() == line.prefix.len() => {
                line.time = line.time.or_else(|| self.clock.time(before));
                self.summary.message(line.time);
                let (level, is_labelled) =
                    (&line.text[found.start..found.end], line.next.is_some_and(|it| it != Label::Level));
                self.start_message(level, rest, line.time);
                let is_from = |pid: u32| {
                    before.split(|it: char| !it.is_ascii_digit()).any(|word| word.len() > 2 && word.parse() == Ok(pid))
                };
                self.sort_message(level, rest, line.time, is_labelled, is_from);
                return after.contains(char::is_alphabetic) || line.next.is_some_and(alarms::is_alarm);
            }
            Label::Level if line.has_entry => {
                let prefix = before[line.previous_end..].rsplit(":  ").next().unwrap_or_default();
                line.time = self.clock.time(prefix).or(line.time);
                self.error = None;
            }
            Label::Level => {}
            Label::Opening if self.error.is_some() && line.next != Some(Label::Scans) => self.failed(after, true),
            Label::PhaseContext => self.failed(rest.split_once("relation ").map_or(rest, |(_, name)| name), false),
            Label::Opening if self.context_lines == 0 || line.next == Some(Label::Scans) => return false,
            Label::Opening => self.cancelled(after),
            Label::Scans => return self.head(line, found, after),
            Label::Body(part) => return self.body(line, part, before, after),
            Label::Vacuuming if before.ends_with("finished ") => return false,
            Label::Vacuuming => self.start(before, after),
            Label::ScannedIndex => self.scanned_index(after),
            Label::Analyze if self.error.is_some() => self.failed(after, true),
            Label::Analyze => {
                totals.analyzes += u64::from(std::mem::take(&mut self.context_lines) == 0);
                self.entries.interrupt(line.writer);
            }
            Label::Cancelled => {
                (totals.cancelled, self.context_lines, self.error) = (totals.cancelled + 1, CONTEXT_LINES, None);
            }
            Label::Skipped => {
                totals.skipped += 1;
                let table = first_name(after).filter(|_| after.contains("lock not available"));
                table.into_iter().for_each(|table| totals.alarms.skip(table, line.time));
            }
            Label::HorizonWarning => totals.horizon_warnings += 1,
            Label::MultixactHorizonWarning => totals.alarms.multixact_horizon_warnings += 1,
            Label::XidCountdown | Label::MultixactCountdown => {
                let counter =
                    if found.label == Label::XidCountdown { Counter::Xid } else { Counter::of_multixacts(rest) };
                let Some(left) = Figures::first_in(after, false).whole(0) else { return false };
                totals.wraparound_warnings += 1;
                let database = head::last_name(before, &["database "], 0).filter(|(.., end)| end.trim().is_empty());
                let time = line.time.or_else(|| self.clock.time(line.prefix));
                totals.alarms.count_down(counter, database.map(|(_, name, _)| name.into_owned()), left, time);
            }
            Label::Stop => {
                totals.wraparound_warnings += 1;
                let counter = if head::tail(after).contains("MultiXact") { Counter::Multixact } else { Counter::Xid };
                totals.alarms.stop(counter, first_name(after), line.time);
            }
            Label::LimitExceeded if before.trim_end_matches(['"', '\\']).ends_with("members") => {
                totals.wraparound_warnings += 1;
                totals.alarms.stop(Counter::Members, None, line.time);
            }
            Label::LimitExceeded => {}
            Label::Failsafe => first_name(after).into_iter().for_each(|name| totals.alarms.trip_failsafe(name)),
            Label::WorkerNotStarted => totals.alarms.miss_worker(&line.text[found.start..], line.time),
            Label::Foreign(language) => {
                let reason = format!("it is in {language}, which is not read; set lc_messages = 'C'");
                self.summary.unread(&self.files[self.place.0], self.place.1, &reason);
            }
        }
        true
    }

    fn head(&mut self, line: &mut Line<'_>, found: Found, after: &str) -> bool {
        let before = &line.text[..found.start];
        let Some(mut vacuum) = head::read(before) else { return true };
        // French has the count before its label.
        let is_after = line.text[..found.end].ends_with([':', '：']) || after.starts_with(" :");
        vacuum.index_scans = if is_after { Figures::first_in(after, false) } else { Figures::last_in(before) }.whole(0);
        if vacuum.index_scans.is_none() {
            return false;
        }
        if !vacuum.automatic {
            let name = format!("{}.{}", vacuum.database.as_deref().unwrap_or_default(), vacuum.table);
            vacuum.aggressive = self.take_started(&name).is_some_and(|started| started.aggressive);
        }
        self.open(vacuum, line, found.is_english);
        true
    }

    fn open(&mut self, mut vacuum: LoggedVacuum, line: &mut Line<'_>, is_english: bool) {
        vacuum.ended_at = line.time.or_else(|| self.clock.time(line.prefix));
        self.summary.message(vacuum.ended_at);
        (self.context_lines, line.has_entry) = (0, true);
        self.entries.open(vacuum, line.writer, self.place, is_english);
    }

    fn body(&mut self, line: &mut Line<'_>, part: Part, before: &str, after: &str) -> bool {
        let goes_on = after.ends_with(',') && line.text.ends_with(after) && part == Part::Pages;
        let Some(figures) = Figures::of(part, before, after).filter(|_| !goes_on) else { return false };
        if part == Part::Found {
            let text = format!("{}\"", head::tail(before));
            let name = head::last_name(&text, &[":  ", ": ", "table "], 0).filter(|_| after.contains("removable"));
            let Some((_, name, _)) = name else { return true };
            let mut vacuum = LoggedVacuum { table: name.into_owned(), ..LoggedVacuum::default() };
            if let Some(started) = self.take_started(&vacuum.table) {
                (vacuum.table, vacuum.aggressive) = (started.name, started.aggressive);
                vacuum.index_scans = Some(started.index_scans);
            }
            self.open(vacuum, line, true);
        }
        self.entries.add(part, line.writer, self.place, |vacuum| figures.store(part, before, after, vacuum));
        true
    }

    fn cancelled(&mut self, after: &str) {
        self.context_lines = 0;
        if let Some(name) = first_name(after) {
            let (database, table) = head::split(&name);
            self.summary.table(database.as_deref(), &table).cancelled += 1;
        }
    }

    fn start_message(&mut self, level: &str, text: &str, time: Option<f64>) {
        self.end_error();
        let message = alarms::error_message(level, text);
        self.error = message.map(|message| PendingError { message, time, lines_left: ERROR_LINES, is_counted: false });
    }

    /// A message without a label of vacuum's is about a lock, is routine, or is not understood.
    fn sort_message(
        &mut self,
        level: &str,
        text: &str,
        time: Option<f64>,
        is_labelled: bool,
        is_from: impl Fn(u32) -> bool,
    ) {
        let message = alarms::message(text);
        if self.waits.message(message, time, is_from) || is_labelled || alarms::is_of_freezing(message) {
            self.others.end();
        } else {
            self.others.start(level, message, &self.files[self.place.0], self.place.1);
        }
    }

    /// Some errors come from nothing but vacuum, so they count even if their context is missing.
    fn end_error(&mut self) {
        if let Some(error) =
            self.error.take().filter(|error| !error.is_counted && alarms::is_of_freezing(&error.message))
        {
            self.summary.totals.alarms.fail(None, String::new(), &error.message, error.time);
        }
    }

    /// A line of the pending error's context names a table. Autovacuum's own line comes last, and has the database.
    fn failed(&mut self, after: &str, is_automatic: bool) {
        let (Some(error), Some(name)) = (&mut self.error, first_name(after)) else { return };
        self.others.forget();
        let (database, table) = if is_automatic { head::split(&name) } else { (None, name) };
        let alarms = &mut self.summary.totals.alarms;
        if std::mem::replace(&mut error.is_counted, true) {
            alarms.place_failure(database, &table);
        } else {
            alarms.fail(database, table, &error.message, error.time);
        }
        if is_automatic {
            self.error = None;
        }
    }

    fn start(&mut self, before: &str, after: &str) {
        let name = head::tail(after.trim_start_matches('"').split('"').next().unwrap_or_default()).to_owned();
        let aggressive = before.ends_with("aggressively ");
        self.started.truncate(STARTED);
        self.started.push_front(Started { name, aggressive, first_index: None, index_scans: 0 });
    }

    /// Up to 14, each round scans the first index once.
    fn scanned_index(&mut self, after: &str) {
        let (Some(started), Some((index, _))) = (self.started.front_mut(), after.split_once(" to remove")) else {
            return;
        };
        let index = head::tail(index);
        started.index_scans += u64::from(started.first_index.get_or_insert_with(|| index.to_owned()) == index);
    }

    fn take_started(&mut self, name: &str) -> Option<Started> {
        let is_it = |started: &Started| {
            started.name.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        self.started.remove(self.started.iter().position(is_it)?)
    }
}

/// The first name in quotes, which CSV doubles and JSON escapes.
fn first_name(text: &str) -> Option<String> {
    let name = text.split_once('"')?.1.trim_start_matches('"').split('"').next()?;
    Some(head::tail(name).trim_end_matches('\\').to_owned())
}

/// Whether it has no-break spaces or decomposed letters. The bytes are those that start the combining marks of Latin,
/// Cyrillic, Korean and Japanese.
fn needs_mending(text: &str) -> bool {
    let has_marks = memchr::memchr3(0xcc, 0xe1, 0xe3, text.as_bytes()).is_some() && !is_nfc(text);
    has_marks || text.contains("\u{a0}") || text.contains("\u{202f}")
}
