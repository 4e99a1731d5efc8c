//! Writing a scenario as people write one: a line for each column, index and statement.

use std::collections::HashMap;

use toml::{Table, Value};

use super::Scenario;
use super::error::printable;

/// Comments for [`Scenario::to_toml_with`], each tied to a key.
///
/// ```
/// use vacsim::scenario::{Comments, Scenario};
///
/// let mut comments = Comments::default();
/// comments.add("", "Captured on a Monday.").add("postgres", "guessed");
/// let text = Scenario::new(vacsim::Major::default()).to_toml_with(&comments);
/// assert!(text.starts_with("# Captured on a Monday.\nformat = 1\npostgres = 18  # guessed\n"));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comments(HashMap<String, Vec<String>>);

impl Comments {
    /// Adds a comment to a path such as `settings.shared_buffers`, `table[2]`, `table[2].columns[0]` or
    /// `workload[0].transaction[1].pick`; positions count from 0. The empty path is the top of the file.
    ///
    /// A comment on a key inside braces goes to the line that has the braces. One on a key that is not written,
    /// because it has its default, is left out.
    pub fn add(&mut self, path: impl Into<String>, text: impl AsRef<str>) -> &mut Self {
        let lines = text.as_ref().lines().map(|line| printable(line.chars()));
        self.0.entry(path.into()).or_default().extend(lines);
        self
    }

    fn on(&self, path: &str) -> Vec<&str> {
        self.0.get(path).into_iter().flatten().map(String::as_str).collect()
    }

    /// Those on a value and on everything in it.
    fn within(&self, path: &str, value: &Value) -> Vec<&str> {
        let mut lines = self.on(path);
        match value {
            _ if self.0.is_empty() => {}
            Value::Table(keys) => {
                lines.extend(keys.iter().flat_map(|(key, inner)| self.within(&format!("{path}.{key}"), inner)));
            }
            Value::Array(items) => {
                lines.extend(
                    items.iter().enumerate().flat_map(|(at, item)| self.within(&format!("{path}[{at}]"), item)),
                );
            }
            _ => {}
        }
        lines
    }
}

impl Scenario {
    /// The scenario as a file that [`Self::from_toml`] reads back.
    ///
    /// # Panics
    ///
    /// If a count is 2^63 or more, which TOML cannot hold and [`Self::validate`] refuses.
    pub fn to_toml(&self) -> String {
        self.to_toml_with(&Comments::default())
    }

    /// [`Self::to_toml`] with comments.
    pub fn to_toml_with(&self, comments: &Comments) -> String {
        let mut root = Table::try_from(self).expect("every count of a valid scenario fits TOML's integers");
        if self.schedule_calendar().start_s().is_some() {
            super::dates::to_dates(&mut root, &self.calendar());
        }
        let mut writer = Writer { text: String::new(), comments };
        writer.comment("", &comments.on(""));
        // The fields of `Scenario` are in an order that puts every plain key before the first section.
        for (key, value) in &root {
            match value {
                Value::Table(keys) => writer.section(&format!("[{key}]"), key, keys),
                Value::Array(items) if key != "unread" && items.iter().all(Value::is_table) => {
                    for (position, keys) in items.iter().filter_map(Value::as_table).enumerate() {
                        writer.section(&format!("[[{key}]]"), &format!("{key}[{position}]"), keys);
                    }
                }
                _ => writer.entry(key, key, value),
            }
        }
        writer.text
    }
}

const LINE_WIDTH: usize = 120;

struct Writer<'a> {
    text: String,
    comments: &'a Comments,
}

impl Writer<'_> {
    fn section(&mut self, header: &str, path: &str, keys: &Table) {
        self.text.push('\n');
        self.comment("", &self.comments.on(path));
        self.line("", header, &[]);
        for (key, value) in keys {
            self.entry(&format!("{path}.{key}"), key, value);
        }
    }

    fn entry(&mut self, path: &str, key: &str, value: &Value) {
        let (comments, key) = (self.comments, key_text(key));
        match value {
            Value::Array(items) if path == "inferred" || items.iter().any(Value::is_table) => {
                self.line("", &format!("{key} = ["), &comments.on(path));
                for (position, item) in items.iter().enumerate() {
                    let notes = comments.within(&format!("{path}[{position}]"), item);
                    self.line("  ", &format!("{},", inline(item)), &notes);
                }
                self.line("", "]", &[]);
            }
            _ => self.line("", &format!("{key} = {}", inline(value)), &comments.within(path, value)),
        }
    }

    /// A short comment goes beside its line, others above it.
    fn line(&mut self, indent: &str, code: &str, comment: &[&str]) {
        match comment {
            [only] if indent.len() + code.len() + only.len() + 4 <= LINE_WIDTH => {
                self.text.extend([indent, code, "  # ", only, "\n"]);
            }
            _ => {
                self.comment(indent, comment);
                self.text.extend([indent, code, "\n"]);
            }
        }
    }

    fn comment(&mut self, indent: &str, lines: &[&str]) {
        for line in lines {
            self.text.extend([indent, if line.is_empty() { "#" } else { "# " }, line, "\n"]);
        }
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Integer(number) => separated(&number.to_string()),
        Value::Float(number) if number.is_finite() => {
            let digits = format!("{number:?}");
            digits.split_once('.').map_or(digits.clone(), |(whole, rest)| format!("{}.{rest}", separated(whole)))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Table(keys) if !keys.is_empty() => {
            let pairs: Vec<_> =
                keys.iter().map(|(key, value)| format!("{} = {}", key_text(key), inline(value))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

fn key_text(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if is_bare { key.to_owned() } else { quoted(key) }
}

/// Always on one line and free of control characters, which `toml` does not promise.
fn quoted(text: &str) -> String {
    let escaped = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\u{:04X}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escaped).collect::<String>())
}

/// `1_000_000`. Four digits stay as they are, and so does anything but a whole number.
pub(super) fn separated(number: &str) -> String {
    let digits = number.trim_start_matches('-');
    if digits.len() <= 4 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return number.to_owned();
    }
    let mut text = number.to_owned();
    for from_end in (3..digits.len()).step_by(3) {
        text.insert(number.len() - from_end, '_');
    }
    text
}
