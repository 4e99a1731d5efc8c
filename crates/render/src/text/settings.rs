//! What a file of settings sets.

use std::collections::BTreeMap;

use vacsim_ingest::settings::{Entry, SettingsFile};
use vacsim_pg::human::counted;

use super::parts::{list, section};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Table, TextOptions};

/// Each setting as `SHOW` gives it, with the line that set it.
pub fn settings(file: &SettingsFile, options: TextOptions) -> String {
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
    [
        format!("Read {read} that vacsim models. With --conf, the rest stay as the scenario has them.\n"),
        file.postgres.map(|major| format!("The file is for PostgreSQL {major}.\n")).unwrap_or_default(),
        section("Vacuum", &table(&file.settings), options),
        section("Others that bear on it", &table(&file.other), options),
        list("Notes", &file.notes, options),
    ]
    .concat()
}
