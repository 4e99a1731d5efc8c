//! Vacuum's entries in a server log, in whatever wraps them.
//!
//! No format or prefix has to be named. Each line is searched for the labels that PostgreSQL writes (`pages:`,
//! `buffer usage:`), and the figures after a label are taken by position. What stands before the first label matters
//! only for the time and for telling interleaved writers apart. So an unknown prefix, an unknown line or an entry that
//! was pasted onto one line costs nothing else.
//!
//! ```
//! let log = vacsim_ingest::log::Log::parse(
//!     "LOG: automatic vacuum of table \"shop.public.orders\": index scans: 1
//!      tuples: 500 removed, 9500 remain, 0 are dead but not yet removable
//!      system usage: CPU: user: 0.01 s, system: 0.00 s, elapsed: 0.25 s",
//! );
//! assert_eq!(log.vacuums[0].tuples_removed, Some(500));
//! ```

mod alarms;
mod beside;
mod entries;
mod figures;
mod head;
mod horizon;
mod json;
mod limit;
mod lines;
mod others;
mod parser;
mod prefix;
mod redact;
mod summary;
mod throttle;
mod vacuum;
mod waits;
mod words;

use std::io::{self, Read};

pub use alarms::{Alarms, Countdown, Failure};
pub use beside::without_messages;
pub use limit::Limit;
pub use lines::LINE_BYTES;
pub use summary::{KeyEntries, Summary, TABLES, TableSummary, Unread};
pub use throttle::{Throttle, TimeSpent};
pub use vacuum::{LoggedIndex, LoggedVacuum};

use crate::input;

/// Reads files one after the other, in memory that does not grow with their size.
pub struct LogReader<F> {
    parser: parser::Parser,
    json: json::Scanner,
    throttle: Option<Throttle>,
    each: F,
}

impl<F: FnMut(LoggedVacuum)> LogReader<F> {
    /// `each` gets every completed vacuum, in the order of their first lines.
    pub fn new(each: F) -> Self {
        Self { parser: parser::Parser::default(), json: json::Scanner::default(), throttle: None, each }
    }

    /// The cost settings by which to tell sleep from I/O where an entry does not. Without them, the defaults.
    pub fn with_throttle(self, throttle: Option<Throttle>) -> Self {
        Self { throttle, ..self }
    }

    /// Reads a file, which notes call `name`. An entry may go on in the next file.
    pub fn read(&mut self, name: &str, source: impl Read) -> io::Result<()> {
        self.parser.start_file(name);
        let mut cut = 0;
        let outcome = lines::each(input::text(source)?, &mut cut, |number, line| {
            self.parser.start_line(number);
            if !self.json.take(line, &mut |record| self.parser.record(record)) {
                self.parser.line(line, None);
            }
            self.deliver(false);
        });
        let notes = &mut self.parser.summary.notes;
        if cut > 0 {
            notes.push(format!(
                "{name}: lines longer than {} MB were cut; an entry in them may be lost",
                LINE_BYTES >> 20
            ));
        }
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                notes.push(format!("{name}: the compressed file is cut short, and was read up to there"));
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Delivers the entries that are still open, and sums up.
    pub fn finish(mut self) -> Summary {
        self.deliver(true);
        self.parser.finish()
    }

    fn deliver(&mut self, is_end: bool) {
        while let Some(mut vacuum) = self.parser.next_vacuum(is_end) {
            self.parser.summary.add(&mut vacuum, self.throttle);
            (self.each)(vacuum);
        }
    }
}

/// A whole log in memory.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Log {
    /// The completed vacuums, in the order of their first lines.
    pub vacuums: Vec<LoggedVacuum>,
    /// Everything else.
    pub summary: Summary,
}

impl Log {
    /// Reads text.
    pub fn parse(text: &str) -> Self {
        let mut vacuums = Vec::new();
        let mut reader = LogReader::new(|vacuum| vacuums.push(vacuum));
        // Text fails only if it starts like an archive, and then nothing has been read.
        let _ = reader.read("log", text.as_bytes());
        let summary = reader.finish();
        Self { vacuums, summary }
    }
}
