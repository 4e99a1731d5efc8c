//! Plain text, line by line, so that a pasted mixture of prose, a psql table and `ALTER SYSTEM` reads too.

use super::item::{Item, Items};
use super::record::Record;
use super::table::Table;
use super::{pairs, sql, value};

pub(super) fn read(text: &str) -> Items {
    let lines: Vec<&str> = text.lines().collect();
    let (mut items, mut table, mut record) = (Items::new(), Table::default(), Record::default());
    let mut at = 0;
    while at < lines.len() {
        // A row's description may speak of a statement.
        let is_row =
            matches!(table, Table::Rows { separator, .. } if separator != ' ' && lines[at].contains(separator));
        let is_statement = !is_row || sql::without_prompt(lines[at]).is_some() || lines[at].trim_end().ends_with(';');
        if let Some(next) = is_statement.then(|| sql::take(&lines, at, &mut items)).flatten() {
            record.end(&mut items);
            at = next;
            continue;
        }
        let (line, number) = (lines[at].trim_matches(' '), Some(at + 1));
        at += 1;
        let is_comment = line.starts_with('#') || line.starts_with("//") || line.starts_with("-- ");
        if sql::without_prompt(line).is_some() {
            table = Table::default();
        } else if is_comment || table.take_heading(line, &lines[at..]) {
            continue;
        } else if record.take(line, number, &mut items) {
            // Its fields may be on one line in a spelling that only the general rule knows.
            items.extend(
                pairs::read(line)
                    .filter(|_| record.is_partial())
                    .into_iter()
                    .flatten()
                    .filter(is_known)
                    .map(|item| (number, item)),
            );
        } else if lists_storage_parameters(line) {
            items.push((number, Item::per_table()));
        } else if let Some(found) = table.row(line).or_else(|| pairs::read(line)).or_else(|| Table::guess(line)) {
            items.extend(found.into_iter().map(|item| (number, item)));
        } else if let Some(name) = mentioned(line) {
            items.push((number, Item::Note(format!("{name} is mentioned but was not read; write `{name} = VALUE`"))));
        }
    }
    record.end(&mut items);
    items
}

fn is_known(item: &Item) -> bool {
    matches!(item, Item::Set { name, .. } if value::known_name(name).is_some())
}

/// `reloptions` as an array, or as `\d+` shows them.
fn lists_storage_parameters(line: &str) -> bool {
    let is_option = |name: &str| !name.contains([' ', '"']) && (name.contains("vacuum") || name == "fillfactor");
    let first = line.split_once('{').and_then(|(_, rest)| rest.split_once('='));
    let array = first.is_some_and(|(name, _)| is_option(name));
    (array || line.starts_with("Options:")) && line.contains("vacuum_")
}

/// A setting that a line names together with a number.
fn mentioned(line: &str) -> Option<&'static str> {
    let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.contains('_'));
    let name = words.filter_map(value::known_name).find(|name| value::is_about_vacuum(name));
    name.filter(|_| line.contains(|c: char| c.is_ascii_digit()))
}
