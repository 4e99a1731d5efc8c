//! Any mix of files about one server, each told by its content: exports, snapshots, histories, logs, settings
//! and the store of a watch.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use vacsim::Scenario;
use vacsim_change::Change;
use vacsim_diagnose::{Evidence, Present};
use vacsim_ingest::import::Observations;
use vacsim_ingest::log::{self, Log, LogReader, LoggedVacuum, Throttle};
use vacsim_ingest::settings::{self, SettingsFile};
use vacsim_ingest::unread::Unread;
use vacsim_ingest::{import, input};
use vacsim_pg::Major;
use vacsim_watch::Store;

use crate::args::ServerArgs;
use crate::failure::{About, Failure, Result};
use crate::stored::Stored;
use crate::{logs, output};

/// A file's kind is told from this much of its start. Only a file that ends within it may mix a log with the rest.
const HEAD_BYTES: u64 = 1 << 20;

const UNKNOWN: &str = "\
nothing in it was recognised. It has no result of a known kind, such as one with n_live_tup and n_dead_tup; no \
message of a server's log; no setting with a value; and no line of the export script's output";

/// What was read, before the flags are applied.
pub(crate) struct Sources<'a> {
    pub(crate) evidence: Evidence,
    /// The store of a watch, if one was named. The evidence has its statistics once one server is meant.
    pub(crate) stored: Option<Stored>,
    flags: &'a ServerArgs,
    settings: Vec<SettingsFile>,
    /// The settings that monitoring reports of this server.
    monitored: Option<SettingsFile>,
    stated_version: Option<Major>,
    /// Every file that was read, which no output may replace.
    files: Vec<PathBuf>,
}

/// What waits until every file has been looked at: a log is read under the settings, and exports are one text.
#[derive(Default)]
struct Deferred {
    /// A file is opened again. What cannot be, such as standard input, comes with its text.
    logs: Vec<(PathBuf, Option<Box<dyn Read>>)>,
    exports: Vec<(PathBuf, String)>,
}

impl<'a> Sources<'a> {
    /// A table that a file does not name is called `table`, or else after the file. `server` chooses among those of a
    /// store or an export of monitoring.
    pub(crate) fn read(
        paths: &[PathBuf],
        flags: &'a ServerArgs,
        table: Option<&str>,
        server: Option<&str>,
    ) -> Result<Self> {
        Self::gather(paths, flags, table, server, Stored::read_basis, &mut drop)
    }

    /// The same for a check, which takes all of a store, and gives `each` every vacuum of the logs.
    pub(crate) fn read_with(
        paths: &[PathBuf],
        flags: &'a ServerArgs,
        table: Option<&str>,
        server: Option<&str>,
        each: &mut dyn FnMut(LoggedVacuum),
    ) -> Result<Self> {
        Self::gather(paths, flags, table, server, Stored::read_all, each)
    }

    /// The same for a diagnosis, which takes of a store only the last day, and what has changed.
    pub(crate) fn read_present(paths: &[PathBuf], flags: &'a ServerArgs, server: Option<&str>) -> Result<Self> {
        Self::gather(paths, flags, None, server, Stored::review, &mut drop)
    }

    fn gather(
        paths: &[PathBuf],
        flags: &'a ServerArgs,
        table: Option<&str>,
        server: Option<&str>,
        of_store: fn(&mut Stored, &mut Evidence) -> Result<()>,
        each: &mut dyn FnMut(LoggedVacuum),
    ) -> Result<Self> {
        let mut sources = Self {
            evidence: Evidence::default(),
            stored: None,
            flags,
            settings: Vec::new(),
            monitored: None,
            stated_version: None,
            files: Vec::new(),
        };
        sources.evidence.observations = Observations::about(server.map(str::to_owned));
        let (stores, others): (Vec<_>, Vec<_>) = paths.iter().partition(|path| Store::find(path).is_some());
        if stores.len() > 1 {
            return Err(Failure::new("several stores were named; give one at a time"));
        }
        sources.stored = stores.iter().find_map(|it| Store::find(it)).map(|it| Stored::open(it, server)).transpose()?;
        let (folders, others): (Vec<_>, Vec<_>) =
            others.into_iter().cloned().partition(|path| path.join("postgresql.conf").is_file());
        let mut files = logs::files(&others)?;
        files.sort_by_key(|file| file.ends_with("postgresql.auto.conf"));
        let (mut deferred, mut has_any) = (Deferred::default(), sources.stored.is_some());
        for file in &files {
            let missed = sources.evidence.unread.len();
            let is_known = sources.add(file, table, &mut deferred).about(file.display())?;
            has_any |= is_known;
            // A folder of logs often holds an empty file, or a stray one.
            if !is_known && paths.contains(file) {
                let first = sources.evidence.unread.get(missed).map(|part| format!(". Not read: {part}"));
                return Err(Failure::new(format_args!("{}: {UNKNOWN}{}", file.display(), first.unwrap_or_default())));
            }
        }
        if !folders.is_empty() {
            sources.settings.push(SettingsFile::read(&folders)?);
        }
        sources.settings.extend(flags.settings_file()?.cloned());
        sources.files = files.into_iter().chain(sources.settings.iter().flat_map(|file| file.files.clone())).collect();
        sources.files.extend(sources.stored.iter().flat_map(|stored| stored.store.files()));
        sources.settings.iter().flat_map(|file| &file.notes).for_each(output::note);
        sources.stated_version =
            flags.postgres.or(sources.settings.iter().rev().find_map(|file| file.postgres)).or(sources.stated_version);
        if let Some(path) = paths.first().filter(|_| !has_any && folders.is_empty()) {
            return Err(Failure::new(format_args!("{}: {UNKNOWN}", path.display())));
        }
        sources.choose(server)?;
        sources.stored.iter_mut().try_for_each(|stored| of_store(stored, &mut sources.evidence))?;
        sources.finish(deferred, each)?;
        Ok(sources)
    }

    fn choose(&mut self, server: Option<&str>) -> Result<()> {
        if let Some(name) = server {
            if !self.evidence.observations.is_labelled && self.stored.is_none() {
                let known = match self.server_names().as_str() {
                    "" => "the input names none".to_owned(),
                    names => format!("choose from {names}"),
                };
                return Err(Failure::new(format_args!("--server {name}: there is no such server; {known}")));
            }
            self.evidence.observations.other_servers.clear();
        }
        self.read_monitored_settings();
        Ok(())
    }

    fn read_monitored_settings(&mut self) {
        self.monitored = SettingsFile::parse(&self.evidence.observations.settings, Path::new("monitoring")).ok();
        self.evidence.knows_version = self.version().is_some();
        self.evidence.knows_settings = !self.settings.is_empty() || self.monitored.is_some();
    }

    fn version(&self) -> Option<Major> {
        self.stated_version.or_else(|| settings::stated_version(&self.evidence.observations.settings))
    }

    /// The store, if several of its servers are meant.
    pub(crate) fn fleet(&self) -> Option<&Stored> {
        self.stored.as_ref().filter(|stored| stored.servers.len() > 1)
    }

    fn server_names(&self) -> String {
        if let Some(fleet) = self.fleet() {
            return fleet.names();
        }
        let observations = &self.evidence.observations;
        let own = observations.server.iter().filter(|_| observations.is_labelled);
        own.chain(observations.other_servers.keys()).cloned().collect::<Vec<_>>().join(", ")
    }

    /// Refuses an export of several servers. `why` says what takes only one.
    pub(crate) fn expect_one_server(&self, why: &str) -> Result<()> {
        match self.evidence.observations.other_servers.is_empty() && self.fleet().is_none() {
            true => Ok(()),
            false => Err(Failure::new(format_args!(
                "the input is about several servers, and {why}; choose one with --server: {}",
                self.server_names()
            ))),
        }
    }

    /// Moves on to the next server of a store or an export of monitoring, if there is one.
    pub(crate) fn next_server(&mut self) -> Result<bool> {
        if let Some(stored) = self.stored.as_mut().filter(|stored| stored.servers.len() > 1) {
            stored.servers.remove(0);
            return stored.review(&mut self.evidence).map(|()| true);
        }
        let mut others = std::mem::take(&mut self.evidence.observations.other_servers);
        let Some((_, next)) = others.pop_first() else { return Ok(false) };
        self.evidence.observations = next;
        self.evidence.observations.other_servers = others;
        self.read_monitored_settings();
        Ok(true)
    }

    /// Whether anything in the file was recognised.
    fn add(&mut self, path: &Path, table: Option<&str>, deferred: &mut Deferred) -> Result<bool> {
        let mut source = input::text(input::open(path)?)?;
        let mut bytes = Vec::new();
        // A compressed log that is cut short is still read up to there.
        let is_whole =
            source.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).is_ok_and(|count| (count as u64) < HEAD_BYTES);
        let head = String::from_utf8_lossy(&bytes).into_owned();
        let summary = Log::parse(&head).summary;
        let is_log = summary.is_of_a_log() && !import::is_export(&head);
        if is_log {
            let rest = (!path.is_file()).then(|| Box::new(Cursor::new(bytes).chain(source)) as Box<dyn Read>);
            deferred.logs.push((path.to_owned(), rest));
            // A paste may have statistics and settings between its log entries.
            if is_whole
                && !head.trim_start().starts_with(['{', '['])
                && let Err(error) = self.add_text(&log::without_messages(&input::plain(&head)), path, table)
            {
                self.miss(path, None, format!("what stands beside the log: {error}"));
            }
            return Ok(true);
        }
        // A buffer that has to grow holds the text twice.
        bytes.reserve(path.metadata().map_or(0, |file| file.len().min(import::FILE_BYTES as u64) as usize));
        source.take((import::FILE_BYTES + 1 - bytes.len()) as u64).read_to_end(&mut bytes)?;
        if bytes.len() > import::FILE_BYTES {
            return Err(Failure::new(format_args!("only a log may be larger than {} MB", import::FILE_BYTES >> 20)));
        }
        let text = String::from_utf8(bytes)?;
        if import::is_export(&text) {
            deferred.exports.push((path.to_owned(), text));
            return Ok(true);
        }
        self.add_text(&input::plain(&text), path, table)
    }

    /// Results of queries, and settings between them.
    fn add_text(&mut self, text: &str, path: &Path, table: Option<&str>) -> Result<bool> {
        let added = self.evidence.observations.add(text, &table_name(path, table))?;
        self.stated_version = settings::stated_version(&added.rest).or(self.stated_version);
        let has_settings = match SettingsFile::parse(&added.rest, path).map(|file| self.settings.push(file)) {
            Err(error) if !added.has_statistics && error.message.contains('\n') => {
                return Err(Failure::new(error.message));
            }
            outcome => outcome.is_ok(),
        };
        let stray = added.stray.into_iter().filter(|_| added.has_statistics || !has_settings);
        let mut unread: Vec<_> = added.unread.into_iter().chain(stray).collect();
        unread.sort_by_key(|(line, _)| *line);
        unread.into_iter().for_each(|(line, what)| self.miss(path, line, what));
        Ok(has_settings || added.has_statistics)
    }

    fn miss(&mut self, path: &Path, line: Option<usize>, what: String) {
        self.evidence.unread.push(Unread {
            file: path.display().to_string(),
            line: line.map(|line| line as u64),
            what,
        });
    }

    fn finish(&mut self, deferred: Deferred, each: &mut dyn FnMut(LoggedVacuum)) -> Result<()> {
        if let Some((path, _)) = deferred.exports.first() {
            if self.stored.is_some() {
                return Err(Failure::new("an export and a store were both named; give one of them"));
            }
            let texts: Vec<_> = deferred.exports.iter().map(|(_, text)| text.as_str()).collect();
            let others = if texts.len() > 1 { " and the exports after it" } else { "" };
            self.evidence.statistics =
                Some(import::read(&texts.join("\n"), "").about(format_args!("{}{others}", path.display()))?);
        }
        if deferred.logs.is_empty() {
            return Ok(());
        }
        let mut server = Present::of(&self.evidence).server();
        self.configure_server(&mut server)?;
        let is_known = self.evidence.knows_version || !server.settings.is_empty();
        let mut reader =
            LogReader::new(each).with_throttle(is_known.then_some(Throttle::of(&server.resolved_settings()?)));
        for (path, text) in deferred.logs {
            let name = path.display().to_string();
            text.map_or_else(|| input::open(&path), Ok)
                .and_then(|source| reader.read(&name, source))
                .about(format_args!("cannot read {name}"))?;
        }
        self.evidence.log = Some(reader.finish());
        Ok(())
    }

    pub(crate) fn inputs(&self) -> Vec<&Path> {
        self.files.iter().map(PathBuf::as_path).collect()
    }

    /// Applies the version, the files of settings and `--set`. The caller validates the result.
    pub(crate) fn configure(&self, scenario: &mut Scenario) -> Result<()> {
        self.configure_server(scenario)?.iter().for_each(output::note);
        self.set(scenario, |written| !is_server_setting(written))
    }

    /// The part of that which names no table. It gives the notes.
    fn configure_server(&self, scenario: &mut Scenario) -> Result<Vec<String>> {
        let measured = self.evidence.statistics.as_ref().and_then(|statistics| statistics.server.as_ref());
        scenario.postgres =
            self.flags.postgres.or(self.version().filter(|_| measured.is_none())).unwrap_or(scenario.postgres);
        let notes = self.monitored.iter().chain(&self.settings).flat_map(|file| file.apply(scenario)).collect();
        self.set(scenario, is_server_setting).map(|()| notes)
    }

    fn set(&self, scenario: &mut Scenario, wanted: impl Fn(&str) -> bool) -> Result<()> {
        self.flags.set.iter().filter(|written| wanted(written)).try_for_each(|written| {
            written.parse::<Change>().and_then(|change| change.apply(scenario)).about(format_args!("--set {written}"))
        })
    }
}

fn is_server_setting(written: &str) -> bool {
    written.split_once('=').is_some_and(|(name, _)| !name.contains('.'))
}

fn table_name(path: &Path, given: Option<&str>) -> String {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    given.or(file.split('.').next().filter(|stem| !["", "-"].contains(stem))).unwrap_or("history").to_owned()
}
