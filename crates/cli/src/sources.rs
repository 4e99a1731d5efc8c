//! Any mix of files about one server, each told by its content: exports, snapshots, histories, logs and settings.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use vacsim::Scenario;
use vacsim_change::Change;
use vacsim_diagnose::{Evidence, Present};
use vacsim_ingest::log::{Log, LogReader, Throttle};
use vacsim_ingest::settings::{self, SettingsFile};
use vacsim_ingest::{import, input};
use vacsim_pg::Major;

use crate::args::ServerArgs;
use crate::failure::{About, Failure, Result};
use crate::{logs, output};

/// A file's kind is told from this much of its start. Only a file that ends within it may mix a log with the rest.
const HEAD_BYTES: u64 = 1 << 20;

const UNKNOWN: &str = "\
nothing in it was recognised. It has no header with two of a table's figures, such as n_live_tup and n_dead_tup; no \
message of a server's log; no setting with a value; and no line of the export script's output";

/// What was read, before the flags are applied.
pub(crate) struct Sources<'a> {
    pub(crate) evidence: Evidence,
    flags: &'a ServerArgs,
    settings: Vec<SettingsFile>,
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
    /// A table that a file does not name is called `table`, or else after the file.
    pub(crate) fn read(paths: &[PathBuf], flags: &'a ServerArgs, table: Option<&str>) -> Result<Self> {
        let mut sources = Self {
            evidence: Evidence::default(),
            flags,
            settings: Vec::new(),
            stated_version: None,
            files: Vec::new(),
        };
        let (folders, others): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| path.join("postgresql.conf").is_file());
        let mut files = logs::files(&others)?;
        files.sort_by_key(|file| file.ends_with("postgresql.auto.conf"));
        let mut deferred = Deferred::default();
        for file in &files {
            let is_known = sources.add(file, table, &mut deferred).about(file.display())?;
            // A folder of logs often holds an empty file, or a stray one.
            if !is_known && paths.contains(file) {
                return Err(Failure::new(format_args!("{}: {UNKNOWN}", file.display())));
            }
        }
        if !folders.is_empty() {
            sources.settings.push(SettingsFile::read(&folders)?);
        }
        sources.settings.extend(flags.settings_file()?.cloned());
        sources.files = files.into_iter().chain(sources.settings.iter().flat_map(|file| file.files.clone())).collect();
        sources.settings.iter().flat_map(|file| &file.notes).for_each(output::note);
        sources.stated_version =
            flags.postgres.or(sources.settings.iter().rev().find_map(|file| file.postgres)).or(sources.stated_version);
        sources.evidence.knows_version = sources.stated_version.is_some();
        sources.evidence.knows_settings = !sources.settings.is_empty();
        sources.finish(deferred)?;
        let Evidence { statistics, observations, log, .. } = &sources.evidence;
        if let Some(path) = paths
            .first()
            .filter(|_| statistics.is_none() && log.is_none() && observations.is_empty() && sources.settings.is_empty())
        {
            return Err(Failure::new(format_args!("{}: {UNKNOWN}", path.display())));
        }
        Ok(sources)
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
        let is_log = (summary.has_messages || summary.unread > 0) && !import::is_export(&head);
        if is_log {
            let rest = (!path.is_file()).then(|| Box::new(Cursor::new(bytes).chain(source)) as Box<dyn Read>);
            deferred.logs.push((path.to_owned(), rest));
            if is_whole && !head.trim_start().starts_with(['{', '[']) {
                self.add_beside_log(&head, path, table);
            }
            return Ok(true);
        }
        source.take((import::FILE_BYTES + 1 - bytes.len()) as u64).read_to_end(&mut bytes)?;
        if bytes.len() > import::FILE_BYTES {
            return Err(Failure::new(format_args!("only a log may be larger than {} MB", import::FILE_BYTES >> 20)));
        }
        let text = String::from_utf8(bytes)?;
        if import::is_export(&text) {
            deferred.exports.push((path.to_owned(), text));
            return Ok(true);
        }
        let added = self.evidence.observations.add(&input::plain(&text), &table_name(path, table))?;
        self.stated_version = settings::stated_version(&added.rest).or(self.stated_version);
        match SettingsFile::parse(&added.rest, path).map(|file| self.settings.push(file)) {
            Err(error) if !added.has_statistics && error.message.contains('\n') => Err(Failure::new(error.message)),
            outcome => Ok(outcome.is_ok() || added.has_statistics),
        }
    }

    /// A paste may have statistics and settings between its log entries. A statement in the log is neither.
    fn add_beside_log(&mut self, text: &str, path: &Path, table: Option<&str>) {
        let only = |text: &str, keep: &dyn Fn(&str) -> bool| {
            text.lines().map(|line| if keep(line) { line } else { "" }).collect::<Vec<_>>().join("\n")
        };
        let others = only(&input::plain(text), &|line| !line.contains(":  ") && !line.starts_with('\t'));
        match self.evidence.observations.add(&others, &table_name(path, table)) {
            Ok(added) => {
                let is_setting = |line: &str| !line.contains('[') && !line.starts_with(|c: char| c.is_ascii_digit());
                self.settings.extend(SettingsFile::parse(&only(&added.rest, &is_setting), path));
            }
            Err(error) => {
                output::note(format_args!("{}: statistics beside the log were left out: {error}", path.display()))
            }
        }
    }

    fn finish(&mut self, deferred: Deferred) -> Result<()> {
        if let Some((path, _)) = deferred.exports.first() {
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
            LogReader::new(drop).with_throttle(is_known.then_some(Throttle::of(&server.resolved_settings()?)));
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
            self.flags.postgres.or(self.stated_version.filter(|_| measured.is_none())).unwrap_or(scenario.postgres);
        let notes = self.settings.iter().flat_map(|file| file.apply(scenario)).collect();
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
