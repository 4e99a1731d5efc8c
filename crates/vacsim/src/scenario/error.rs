//! What is wrong with a scenario, and where.

use std::fmt::{self, Write};
use std::ops::Range;

use vacsim_pg::{ParameterError, hint};

/// Why a scenario was refused. It prints as `file:line:column: message` over the line itself, or, for a scenario
/// that has no text, as `path.to.key: message`.
#[derive(Clone, Debug, PartialEq)]
pub struct ScenarioError(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Details {
    message: String,
    path: Vec<Segment>,
    /// The key is at fault, not its value.
    blames_key: bool,
    file: Option<String>,
    excerpt: Option<Excerpt>,
}

/// One move down from the root of the document.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Segment {
    Key(String),
    Item(usize),
}

/// The part of a line around a fault.
#[derive(Clone, Debug, PartialEq)]
struct Excerpt {
    line: usize,
    column: usize,
    before: String,
    marked: String,
    after: String,
}

/// Characters kept of each part of an excerpt, so that a file of one long line does not flood the terminal.
const EXCERPT_CHARS: usize = 100;
const MESSAGE_CHARS: usize = 1000;

impl ScenarioError {
    pub(super) fn new(message: impl fmt::Display) -> Self {
        let message = printable(message.to_string().chars().take(MESSAGE_CHARS));
        Self(Box::new(Details { message, ..Details::default() }))
    }

    /// A name that is not among the known ones: offers the nearest, or else all if they are few.
    pub(super) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let hint = hint(name, known);
        let name: String = name.chars().take(EXCERPT_CHARS).collect();
        Self::new(format_args!("unknown {what} {name:?}{hint}"))
    }

    pub(super) fn blaming_key(mut self) -> Self {
        self.0.blames_key = true;
        self
    }

    pub(super) fn under(mut self, segment: Segment) -> Self {
        self.0.path.insert(0, segment);
        self
    }

    /// The segments of its path, and whether the last key is itself at fault.
    pub(super) fn target(&self) -> (&[Segment], bool) {
        (&self.0.path, self.0.blames_key)
    }

    pub(super) fn marking(mut self, text: &str, span: Range<usize>) -> Self {
        if let Some((head, tail)) = text.split_at_checked(span.start) {
            let before = head.rsplit('\n').next().unwrap_or_default();
            let rest = tail.split(['\r', '\n']).next().unwrap_or_default();
            let (marked, after) = rest.split_at_checked(span.len()).unwrap_or((rest, ""));
            let column = before.chars().count();
            self.0.excerpt = Some(Excerpt {
                line: head.matches('\n').count() + 1,
                column: column + 1,
                before: printable(before.chars().skip(column.saturating_sub(EXCERPT_CHARS))),
                marked: printable(marked.chars().take(EXCERPT_CHARS)),
                after: printable(after.chars().take(EXCERPT_CHARS)),
            });
        }
        self
    }

    /// The error with the name of the file that it is about.
    pub fn in_file(mut self, name: impl fmt::Display) -> Self {
        self.0.file = Some(printable(name.to_string().chars()));
        self
    }

    /// What is wrong and how to mend it, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The key at fault, such as `table[2].columns[0].width`; empty if it is the whole scenario.
    pub fn path(&self) -> String {
        let mut path = String::new();
        for segment in &self.0.path {
            let _ = match segment {
                Segment::Key(key) if path.is_empty() => write!(path, "{key}"),
                Segment::Key(key) => write!(path, ".{key}"),
                Segment::Item(position) => write!(path, "[{position}]"),
            };
        }
        printable(path.chars())
    }

    /// Line and column, counted from 1, if the scenario came from text.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.0.excerpt.as_ref().map(|excerpt| (excerpt.line, excerpt.column))
    }
}

/// Control characters would act on the terminal.
pub(super) fn printable(characters: impl Iterator<Item = char>) -> String {
    let shown = |character: char| if character.is_whitespace() { ' ' } else { char::REPLACEMENT_CHARACTER };
    characters.map(|character| if character.is_control() { shown(character) } else { character }).collect()
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, file, excerpt, .. } = &*self.0;
        let Some(Excerpt { line, column, before, marked, after }) = excerpt else {
            for place in file.iter().chain([&self.path()]).filter(|place| !place.is_empty()) {
                write!(f, "{place}: ")?;
            }
            return f.write_str(message);
        };
        match file {
            Some(file) => writeln!(f, "{file}:{line}:{column}: {message}")?,
            None => writeln!(f, "line {line}, column {column}: {message}")?,
        }
        writeln!(f, "{line:>5} | {before}{marked}{after}")?;
        let (gutter, indent) = (line.to_string().len().max(5), before.chars().count());
        write!(f, "{:gutter$} | {:indent$}{}", "", "", "^".repeat(marked.chars().count().max(1)))
    }
}

impl std::error::Error for ScenarioError {}

impl From<ParameterError> for ScenarioError {
    fn from(refusal: ParameterError) -> Self {
        let error = Self::new(&refusal);
        if matches!(refusal, ParameterError::Invalid { .. }) { error } else { error.blaming_key() }
    }
}

/// Builds an error's path on its way up, so that a check that passes costs nothing.
pub(super) trait Within: Sized {
    fn at(self, key: &str) -> Self;
    fn at_item(self, key: &str, position: usize) -> Self;
}

impl<T> Within for Result<T, ScenarioError> {
    fn at(self, key: &str) -> Self {
        self.map_err(|error| error.under(Segment::Key(key.to_owned())))
    }

    fn at_item(self, key: &str, position: usize) -> Self {
        self.map_err(|error| error.under(Segment::Item(position))).at(key)
    }
}
