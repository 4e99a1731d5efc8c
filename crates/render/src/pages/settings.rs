//! What a file of settings sets.

use std::collections::BTreeMap;

use vacsim_ingest::settings::{Entry, SettingsFile};
use vacsim_pg::human::counted;

use crate::document::{Card, Detail, Document};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Table, Tone};

/// Each setting as `SHOW` gives it, with the line that set it.
pub fn settings(file: &SettingsFile) -> Document {
    let table = |entries: &BTreeMap<&str, Entry>| {
        let mut table = Table::new([("name", Left), ("value", Right), ("set at", Left)]);
        for (name, entry) in entries {
            let file = entry.place.file.file_name().unwrap_or_default().to_string_lossy();
            let line = entry.place.line.map(|line| format!(":{line}")).unwrap_or_default();
            table.row([(*name).to_owned(), entry.shown.to_string(), format!("{file}{line}")]);
        }
        table
    };
    let read = counted((file.settings.len() + file.other.len()) as u64, "setting");
    let version = file.postgres.map(|major| format!("The file is for PostgreSQL {major}."));
    let sentences = ["With --conf, the rest stay as the scenario has them.".to_owned()].into_iter().chain(version);
    let mut document = Document::new("Settings", &read, String::new(), Detail::All);
    document.card(Card::new(Tone::Plain, format!("Read {read} that vacsim models"), sentences));
    document.section("Vacuum", "").table(table(&file.settings), 0);
    document.section("Others that bear on it", "").table(table(&file.other), 0);
    document.section("Notes", "").list(&file.notes, 0);
    document
}
