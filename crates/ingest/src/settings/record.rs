//! A setting spread over `name` and `value` fields: psql's expanded display, Terraform blocks, and lists in YAML.

use super::item::Items;
use super::table::Column;
use super::{pairs, value};
use crate::layout::{BARS, starts_record};

#[derive(Default)]
pub(super) struct Record {
    line: Option<usize>,
    name: Option<String>,
    value: Option<String>,
    unit: String,
    per_table: bool,
}

impl Record {
    /// Takes the line if it is part of a record.
    pub(super) fn take(&mut self, line: &str, number: Option<usize>, items: &mut Items) -> bool {
        if starts_record(line) {
            self.end(items);
            return true;
        }
        if line.is_empty() || line.starts_with("- ") || line.starts_with(['{', '}']) || line.ends_with('{') {
            self.end(items);
        }
        let mut rest =
            line.split_once('{').filter(|(block, _)| !block.contains(['=', ':', '|'])).map_or(line, |(_, rest)| rest);
        let mut taken = false;
        while let Some((key, text, after)) = field(rest) {
            taken |= self.add(key, text, number, items);
            rest = after;
        }
        taken
    }

    fn add(&mut self, key: &str, text: String, number: Option<usize>, items: &mut Items) -> bool {
        let column = Column::of(key);
        if matches!(column, Some(Column::Name) if self.name.is_some())
            || matches!(column, Some(Column::Value) if self.value.is_some())
        {
            self.end(items);
        }
        match column {
            Some(Column::Name) => (self.name, self.line) = (Some(text), number),
            Some(Column::Value) => self.value = Some(text),
            Some(Column::Unit) => self.unit = text,
            Some(Column::Table) => self.per_table = true,
            Some(Column::Other) => {}
            None => return false,
        }
        true
    }

    pub(super) fn is_partial(&self) -> bool {
        self.value.is_none() && !self.per_table
    }

    pub(super) fn end(&mut self, items: &mut Items) {
        if let Self { line, name: Some(name), value: Some(value), unit, per_table: false } = std::mem::take(self) {
            let value = value::with_unit(&name, &value, &unit);
            items.extend(pairs::named(name, value).into_iter().map(|item| (line, item)));
        }
    }
}

/// The key and text of the first field, and what follows it on the line.
fn field(line: &str) -> Option<(&str, String, &str)> {
    let line = line.trim_start_matches(|c: char| " \t-+,;\"".contains(c) || BARS.contains(&c));
    let (key, rest) = line.split_at(line.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
    let rest = rest.trim_start_matches('"').trim_start();
    if let Some(cell) = rest.strip_prefix(BARS) {
        return Some((key, cell.trim_end_matches(BARS).trim().to_owned(), ""));
    }
    let rest = rest.strip_prefix(['=', ':'])?.trim_start();
    Some(match pairs::quoted(rest) {
        Some((text, after)) => (key, text, after),
        None => {
            let rest = pairs::without_comment(rest);
            let (text, after) = rest.split_once(", ").unwrap_or((rest, ""));
            let text = if text.contains('{') { text } else { text.trim_end_matches([',', '}', ' ']) };
            (key, text.to_owned(), after)
        }
    })
}
