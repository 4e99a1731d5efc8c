//! Reading a scenario's text, and finding a key in it.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::decode::Node;
use super::error::Segment;
use super::{FORMAT, Scenario, ScenarioError, check, dates, limits};

impl Scenario {
    /// Reads and validates a scenario. An error points at the line.
    pub fn from_toml(text: &str) -> Result<Self, ScenarioError> {
        let scenario = Self::from_toml_unchecked(text)?;
        scenario.validate().map_err(|error| error.located_in(text))?;
        Ok(scenario)
    }

    /// Reads a scenario that is to be changed before [`Self::validate`], whose error
    /// [`ScenarioError::located_in`] can then trace to the text.
    pub fn from_toml_unchecked(text: &str) -> Result<Self, ScenarioError> {
        let text = &*tidied(text);
        let mut root = parse(text)?;
        // Another format's keys would be refused as unknown, which hides the cause.
        let format = root.get("format").and_then(|format| u32::deserialize(Node(format.get_ref())).ok());
        check::format(format.unwrap_or(FORMAT))
            .and_then(|()| dates::to_spans(&mut root))
            .and_then(|()| Self::deserialize(Node(&root)))
            .map(|mut scenario| {
                scenario.add_catalogs();
                scenario
            })
            .map_err(|error| locate(error, text, &root))
    }
}

impl ScenarioError {
    /// The error, pointing at its key in the text that the scenario was read from.
    pub fn located_in(self, text: &str) -> Self {
        let text = &*tidied(text);
        match parse(text) {
            Ok(root) => locate(self, text, &root),
            Err(_) => self,
        }
    }
}

/// Undoes what editors and web pages do to a file, and TOML forbids: a byte order mark, bare carriage returns, a code
/// fence, and no-break spaces outside quotes. Lines keep their numbers.
fn tidied(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if !text.contains(['\r', '\u{a0}', '`']) || text.len() > limits::FILE_BYTES || parse(text).is_ok() {
        return text.into();
    }
    let mut tidy = String::with_capacity(text.len());
    for line in text.replace("\r\n", "\n").split(['\n', '\r']) {
        let mut is_quoted = false;
        let spaced = |character| {
            is_quoted ^= character == '"';
            if character == '\u{a0}' && !is_quoted { ' ' } else { character }
        };
        if !line.trim_start().starts_with("```") {
            tidy.extend(line.chars().map(spaced));
        }
        tidy.push('\n');
    }
    tidy.into()
}

pub(super) fn parse(text: &str) -> Result<DeValue<'_>, ScenarioError> {
    if text.len() > limits::FILE_BYTES {
        return Err(ScenarioError::new(format_args!("a scenario may have at most {} MB", limits::FILE_BYTES >> 20)));
    }
    // A parsed table takes many times its text, so too many are refused before that.
    if text.lines().filter(|line| line.trim_start().starts_with("[[table]]")).count() as u64 > limits::TABLES {
        let message = format!("a scenario may have at most {} tables; leave out some that are idle", limits::TABLES);
        return Err(ScenarioError::new(message));
    }
    DeTable::parse(text).map(|root| DeValue::Table(root.into_inner())).map_err(|error| {
        let refusal = ScenarioError::new(format_args!("not valid TOML: {}", error.message()));
        match error.span() {
            Some(span) => refusal.marking(text, span),
            None => refusal,
        }
    })
}

/// Marks the error's key, or the nearest thing around it that the text has.
fn locate(error: ScenarioError, text: &str, root: &DeValue<'_>) -> ScenarioError {
    let (path, blames_key) = error.target();
    let (mut node, mut span) = (root, None);
    for (depth, segment) in path.iter().enumerate() {
        let (key_span, value) = match (segment, node) {
            (Segment::Key(key), _) => match entry(node, key) {
                Some(found) => found,
                None => break,
            },
            (Segment::Item(position), DeValue::Array(items)) => match items.get(*position) {
                Some(item) => (item.span(), item),
                None => break,
            },
            // A list of one, written without brackets.
            (Segment::Item(_), _) => continue,
        };
        span = Some(if blames_key && depth + 1 == path.len() { key_span } else { value.span() });
        node = value.get_ref();
    }
    match span {
        Some(span) => error.marking(text, span),
        None => error,
    }
}

/// A key's span and its value. Letter case counts only where it tells two keys apart.
fn entry<'a>(node: &'a DeValue<'a>, key: &str) -> Option<(Range<usize>, &'a Spanned<DeValue<'a>>)> {
    let table = node.as_table()?;
    let exact = table.iter().find(|(name, _)| name.get_ref() == key);
    match exact.or_else(|| table.iter().find(|(name, _)| name.get_ref().trim().eq_ignore_ascii_case(key))) {
        Some((name, value)) => Some((name.span(), value)),
        None => {
            let (outer, inner) = key.split_once('.')?;
            entry(entry(node, outer)?.1.get_ref(), inner)
        }
    }
}

impl vacsim_pg::Configurable for Scenario {
    fn major(&self) -> vacsim_pg::Major {
        self.postgres
    }

    fn written_settings(&mut self) -> &mut super::Parameters {
        &mut self.settings
    }
}
