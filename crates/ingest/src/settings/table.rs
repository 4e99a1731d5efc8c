//! Settings in rows: psql's aligned and unaligned tables, CSV, spreadsheets and Markdown.

use super::item::Item;
use super::value;
use crate::layout::{BARS, is_footer, is_rule};

const SEPARATORS: [char; 4] = ['|', '\t', ';', ','];

/// What a heading or a key stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Name,
    Value,
    Unit,
    /// The values are storage parameters of tables.
    Table,
    /// Another column of `pg_settings`.
    Other,
}

impl Column {
    pub(super) fn of(heading: &str) -> Option<Self> {
        Some(match value::normal_name(heading).replace('_', "").as_str() {
            "name" | "parameter" | "parametername" | "param" | "settingname" | "option" | "key" | "guc" => Self::Name,
            "setting" | "value" | "parametervalue" | "currentsetting" | "currentvalue" | "current" | "settingvalue" => {
                Self::Value
            }
            "unit" | "units" => Self::Unit,
            "relname" | "reloptions" | "table" | "tablename" | "optionname" => Self::Table,
            "bootval" | "resetval" | "minval" | "maxval" | "shortdesc" | "extradesc" | "description" | "default"
            | "defaultvalue" | "source" => Self::Other,
            _ => return None,
        })
    }
}

/// The headings in force.
#[derive(Default)]
pub(super) enum Table {
    #[default]
    None,
    /// A row for each setting.
    Rows { separator: char, name: usize, value: Option<usize>, unit: Option<usize> },
    /// A column for each setting, as `SHOW name` gives.
    Columns(Vec<String>),
    /// Storage parameters of tables.
    Options,
}

impl Table {
    /// Takes the line if it is a heading, a rule or a footer.
    pub(super) fn take_heading(&mut self, line: &str, following: &[&str]) -> bool {
        if is_footer(line) {
            *self = Self::None;
            return true;
        }
        if line.is_empty() && !matches!(self, Self::Rows { .. }) {
            *self = Self::None;
        }
        if is_rule(line) {
            return true;
        }
        let is_ruled = following.first().is_some_and(|next| is_rule(next.trim()));
        let names = cells(line, '|');
        if is_ruled
            && names.iter().filter(|name| !name.is_empty()).all(|name| value::known_name(name).is_some())
            && !line.is_empty()
        {
            *self = Self::Columns(names);
            return true;
        }
        let heading = SEPARATORS.into_iter().chain([' ']).find_map(|separator| Self::headed(line, separator, is_ruled));
        heading.map(|heading| *self = heading).is_some()
    }

    fn headed(line: &str, separator: char, is_ruled: bool) -> Option<Self> {
        let cells = cells(line, separator);
        if cells.iter().any(|cell| value::known_name(cell).is_some()) || (separator == ' ' && !is_ruled) {
            return None;
        }
        let columns: Vec<_> = cells.iter().map(|cell| Column::of(cell)).collect();
        let all = |wanted| (0..columns.len()).filter(|at| columns[*at] == Some(wanted)).collect::<Vec<_>>();
        if !all(Column::Table).is_empty() && (is_ruled || columns.iter().flatten().count() > 1) {
            return Some(Self::Options);
        }
        let (name, value) = match (&all(Column::Name)[..], &all(Column::Value)[..]) {
            (&[name, ..], &[value, ..]) | (&[], &[name, value, ..]) => (name, Some(value)),
            (&[name, ..], &[]) if columns.iter().all(Option::is_some) && columns.len() > 1 => {
                (name, cells.iter().position(|cell| cell == "reset_val"))
            }
            _ => return None,
        };
        Some(Self::Rows { separator, name, value, unit: all(Column::Unit).first().copied() })
    }

    /// The settings in a row under these headings.
    pub(super) fn row(&mut self, line: &str) -> Option<Vec<Item>> {
        match self {
            Self::None => None,
            Self::Options => Some(line.contains("vacuum").then(Item::per_table).into_iter().collect()),
            Self::Columns(names) => {
                let pairs = std::mem::take(names).into_iter().zip(cells(line, '|'));
                *self = Self::None;
                Some(
                    pairs.filter(|(name, _)| !name.is_empty()).map(|(name, value)| Item::Set { name, value }).collect(),
                )
            }
            Self::Rows { separator, name, value, unit } => {
                let cells = cells(line, *separator);
                let name = cells.get(*name).filter(|_| cells.len() > 1)?.clone();
                let Some(value) = *value else {
                    return Some(vec![Item::Note("the table has no column `setting`".to_owned())]);
                };
                let unit = unit.and_then(|at| cells.get(at)).map_or("", String::as_str);
                let is_name = !name.is_empty() && !name.contains(['=', ':']);
                let value = value::with_unit(&name, cells.get(value)?, unit);
                is_name.then(|| vec![Item::Set { name, value }])
            }
        }
    }

    /// A row whose headings were cut off: the value is the first cell after the name that can be one.
    pub(super) fn guess(line: &str) -> Option<Vec<Item>> {
        SEPARATORS.into_iter().find_map(|separator| {
            let cells = cells(line, separator);
            let (at, name) = cells.iter().enumerate().find_map(|(at, cell)| Some((at, value::known_name(cell)?)))?;
            let mut values = cells[at + 1..].iter().chain(&cells[..at]).filter(|cell| value::read(name, cell).is_ok());
            let value = values.next()?.clone();
            let doubt = values.any(|other| *other != value).then(|| {
                Item::Note(format!("the table has no headings, so its first value, {value}, was taken for {name}"))
            });
            Some([Item::Set { name: name.to_owned(), value }].into_iter().chain(doubt).collect())
        })
    }
}

fn cells(line: &str, separator: char) -> Vec<String> {
    let mut cells = vec![String::new()];
    let mut in_quotes = false;
    for character in line.chars() {
        let last = cells.len() - 1;
        match character {
            '"' if separator != '|' => in_quotes = !in_quotes,
            ' ' if separator == ' ' && cells[last].is_empty() => {}
            _ if !in_quotes && (character == separator || (separator == '|' && BARS.contains(&character))) => {
                cells.push(String::new());
            }
            _ => cells[last].push(character),
        }
    }
    cells.iter().map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || "\"'`*".contains(c)).to_owned()).collect()
}
