//! Reading files of settings in order, with their includes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::file::{Entry, Place, SettingsError, SettingsFile};
use super::item::{Include, Item};
use super::{json, pairs, scan, section, value, version};
use crate::{input, layout};

/// The largest file of settings.
pub const FILE_BYTES: usize = 16 << 20;
/// PostgreSQL's own limit.
const INCLUDE_DEPTH: usize = 10;
const INCLUDED_FILES: usize = 1000;
const KEPT_NOTES: usize = 50;
const AUTO_CONF: &str = "postgresql.auto.conf";

impl SettingsFile {
    /// Reads files in order, later ones winning, but postgresql.auto.conf last as the server does. A folder stands
    /// for the postgresql.conf and postgresql.auto.conf in it.
    pub fn read(paths: &[PathBuf]) -> Result<Self, SettingsError> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                files.push(path.join("postgresql.conf"));
                files.extend(Some(path.join(AUTO_CONF)).filter(|file| file.is_file()));
            } else {
                files.push(path.clone());
            }
        }
        files.sort_by_key(|file| file.ends_with(AUTO_CONF));
        let mut reader = Reader::default();
        for file in &files {
            reader.file(file, 0)?;
            let auto = file.with_file_name(AUTO_CONF);
            if file.ends_with("postgresql.conf") && auto.is_file() && !files.contains(&auto) {
                reader.note(format!("{} overrides {} and was not read; name it too", auto.display(), file.display()));
            }
        }
        reader.finish(files.last().map_or(Path::new(""), PathBuf::as_path))
    }

    /// Reads text. Included files are looked for beside `name`.
    pub fn parse(text: &str, name: &Path) -> Result<Self, SettingsError> {
        let mut reader = Reader::default();
        reader.text(text, name, 0)?;
        reader.finish(name)
    }
}

#[derive(Default)]
struct Reader {
    found: SettingsFile,
    files: usize,
    /// A file may set nothing and still say something: that its settings are commented out, or reset.
    keeps_defaults: bool,
    dropped_notes: usize,
}

impl Reader {
    fn file(&mut self, path: &Path, depth: usize) -> Result<(), SettingsError> {
        let text = input::read_text(path, FILE_BYTES).map_err(|error| SettingsError {
            place: Place { file: path.to_owned(), line: None },
            message: format!("cannot be read: {error}"),
        })?;
        self.found.files.push(path.to_owned());
        self.text(&text, path, depth)
    }

    fn text(&mut self, text: &str, path: &Path, depth: usize) -> Result<(), SettingsError> {
        let text = layout::unwrapped(&input::plain(text));
        self.keeps_defaults |= path.ends_with(AUTO_CONF) || text.lines().any(pairs::is_commented_out);
        match version::stated(&text).map(|number| (number, i64::from(number).try_into())) {
            Some((_, Ok(major))) => self.found.postgres = Some(major),
            Some((number, Err(_))) => {
                self.note(format!("{}: it is for PostgreSQL {number}, which is not modelled", path.display()))
            }
            None => {}
        }
        let items = json::read(&text).unwrap_or_else(|| section::resolve(&text, scan::read(&text)));
        for (line, item) in items {
            let place = Place { file: path.to_owned(), line };
            self.keeps_defaults |= matches!(item, Item::Reset(_) | Item::ResetAll);
            match item {
                Item::Set { name, value } => self.set(&name, &value, place),
                Item::Reset(name) => self.forget(&name),
                Item::ResetAll => self.forget_file(path),
                Item::Include { path, kind } => self.include(&path, kind, place, depth + 1)?,
                Item::Note(note) => self.note(format!("{place}: {note}")),
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, written: &str, place: Place) {
        let Some(name) = value::prefixed_name(name) else {
            if let Some(note) = value::unknown_name_note(name) {
                self.note(format!("{place}: {note}"));
            }
            return;
        };
        if written.is_empty() || written.eq_ignore_ascii_case("default") {
            self.keeps_defaults = true;
            self.forget(name);
        } else if written.contains(['{', '$']) || ["var.", "local."].iter().any(|start| written.starts_with(start)) {
            self.forget(name);
            self.found.unresolved.insert(name, Entry { value: written.into(), shown: written.into(), place });
        } else {
            match value::read(name, written) {
                Ok((value, shown)) => {
                    self.forget(name);
                    let group =
                        if value::is_about_vacuum(name) { &mut self.found.settings } else { &mut self.found.other };
                    group.insert(name, Entry { value, shown, place });
                }
                Err(message) => self.note(format!("{place}: left out: {message}")),
            }
        }
    }

    fn groups(&mut self) -> [&mut BTreeMap<&'static str, Entry>; 3] {
        [&mut self.found.settings, &mut self.found.other, &mut self.found.unresolved]
    }

    fn forget(&mut self, name: &str) {
        for group in self.groups() {
            group.remove(name);
        }
    }

    fn forget_file(&mut self, path: &Path) {
        for group in self.groups() {
            group.retain(|_, entry| entry.place.file != path && !entry.place.file.ends_with(AUTO_CONF));
        }
    }

    fn include(&mut self, written: &str, kind: Include, place: Place, depth: usize) -> Result<(), SettingsError> {
        let path = place.file.parent().unwrap_or(Path::new("")).join(written);
        let files = match kind {
            Include::Folder => conf_files(&path),
            _ => path.is_file().then(|| vec![path.clone()]),
        };
        if files.is_none() {
            let hint =
                if kind == Include::IfExists { "if the server has it" } else { "it may override these settings" };
            self.note(format!("{place}: the included {} is missing; copy it too ({hint})", path.display()));
        }
        for file in files.unwrap_or_default() {
            self.files += 1;
            if depth > INCLUDE_DEPTH || self.files > INCLUDED_FILES {
                let message = format!(
                    "includes nest more than {INCLUDE_DEPTH} deep or name more than {INCLUDED_FILES} files; \
                     see whether a file includes itself"
                );
                return Err(SettingsError { place, message });
            }
            self.file(&file, depth)?;
        }
        Ok(())
    }

    fn note(&mut self, note: String) {
        if self.found.notes.len() < KEPT_NOTES {
            self.found.notes.push(note);
        } else {
            self.dropped_notes += 1;
        }
    }

    fn finish(mut self, path: &Path) -> Result<SettingsFile, SettingsError> {
        if self.dropped_notes > 0 {
            self.found.notes.push(format!("and {} more notes", self.dropped_notes));
        }
        if !self.keeps_defaults && self.groups().iter().all(|group| group.is_empty()) {
            let reasons: String = self.found.notes.iter().take(3).map(|note| format!("\n  {note}")).collect();
            let message = format!(
                "no server setting was read; give postgresql.conf, the output of `SELECT name, setting FROM pg_settings` \
                 or SHOW ALL, ALTER SYSTEM statements, a parameter group, or lines of `name: value`{reasons}"
            );
            return Err(SettingsError { place: Place { file: path.to_owned(), line: None }, message });
        }
        for (name, Entry { value, place, .. }) in &self.found.unresolved {
            let note = format!("{place}: {name} is unresolved ({value}); look it up with SHOW and give it with --set");
            self.found.notes.push(note);
        }
        Ok(self.found)
    }
}

/// The `*.conf` files of a folder that are not hidden, in name order.
fn conf_files(folder: &Path) -> Option<Vec<PathBuf>> {
    let wanted = |name: &str| name.ends_with(".conf") && !name.starts_with('.');
    let entries =
        std::fs::read_dir(folder).ok()?.flatten().filter(|entry| wanted(&entry.file_name().to_string_lossy()));
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.sort();
    Some(files)
}
