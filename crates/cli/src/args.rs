//! Arguments that several commands share. A command takes them with `#[command(flatten)]`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::{Args, ValueEnum, ValueHint};
use vacsim::scenario::limits;
use vacsim::{Major, RunOptions, Scale, Scenario, SimTime};
use vacsim_change::{Change, Variant, moved_defaults, set_version, shell_quote};
use vacsim_ingest::settings::SettingsFile;

use crate::demos::Demo;
use crate::failure::{About, Failure, Result};
use crate::{files, migrations, output};

/// `--format` of a command whose result is not a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

/// `--format` of a command whose result may go into a ticket or a pull request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum ReportFormat {
    #[default]
    Text,
    Json,
    Markdown,
}

/// The same for a result that is also a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum TableFormat {
    #[default]
    Text,
    Json,
    Csv,
    Markdown,
}

/// A scenario file and the flags that change it.
#[derive(Args, Clone, Debug)]
pub(crate) struct ScenarioArgs {
    /// The scenario, a TOML file; - reads standard input, and demo:NAME a built-in one
    #[arg(value_name = "SCENARIO", value_hint = ValueHint::FilePath)]
    pub(crate) path: PathBuf,
    #[command(flatten)]
    pub(crate) changes: ChangeArgs,
}

impl ScenarioArgs {
    /// The scenario with the flags applied, validated.
    pub(crate) fn load(&self) -> Result<Scenario> {
        self.changes.load(&self.path)
    }

    /// The same, with the text of its file.
    pub(crate) fn load_with_text(&self) -> Result<(Scenario, String)> {
        let text = scenario_text(&self.path)?;
        Ok((self.changes.read(&self.path.display().to_string(), &text)?, text))
    }

    /// The files that no output may replace.
    pub(crate) fn inputs(&self) -> Vec<&Path> {
        [self.path.as_path()].into_iter().chain(self.changes.server.inputs()).collect()
    }

    /// These arguments again, quoted for a shell, for the commands that a result offers.
    pub(crate) fn source(&self) -> String {
        let ChangeArgs { duration, server } = &self.changes;
        let flags = (duration.iter().map(|time| ("--for", time.to_string())))
            .chain(server.postgres.iter().map(|major| ("--postgres", major.to_string())))
            .chain(server.conf.iter().map(|path| ("--conf", path.display().to_string())))
            .chain(server.set.iter().map(|change| ("--set", change.clone())));
        let path = shell_quote(&self.path.display().to_string());
        flags.fold(path, |words, (flag, value)| format!("{words} {flag} {}", shell_quote(&value)))
    }
}

/// `--for`, `--postgres`, `--conf` and `--set`.
#[derive(Args, Clone, Debug, Default)]
pub(crate) struct ChangeArgs {
    /// How long to simulate, such as 90s, 12h or 30d [default: the scenario's duration]
    #[arg(long = "for", value_name = "DURATION", value_parser = span)]
    pub(crate) duration: Option<SimTime>,
    #[command(flatten)]
    pub(crate) server: ServerArgs,
}

impl ChangeArgs {
    /// A scenario file with these flags applied, validated.
    pub(crate) fn load(&self, path: &Path) -> Result<Scenario> {
        self.read(&path.display().to_string(), &scenario_text(path)?)
    }

    /// The same from a scenario's text; errors call it `name`.
    pub(crate) fn read(&self, name: &str, text: &str) -> Result<Scenario> {
        let mut scenario = Scenario::from_toml_unchecked(text).map_err(|error| error.in_file(name))?;
        scenario.duration = self.duration.or(scenario.duration);
        let written = scenario.postgres;
        self.server.apply(&mut scenario)?;
        moved_defaults(written, &scenario).into_iter().for_each(output::note);
        scenario.validate().map_err(|error| error.located_in(text).in_file(name))?;
        Ok(scenario)
    }
}

/// The text of a scenario file or of a demo.
pub(crate) fn scenario_text(path: &Path) -> Result<String> {
    match Demo::at(path)? {
        Some(demo) => Ok(demo.text.to_owned()),
        None => files::read_text(path, limits::FILE_BYTES),
    }
}

/// `--postgres`, `--conf` and `--set`.
#[derive(Args, Clone, Debug, Default)]
pub(crate) struct ServerArgs {
    /// PostgreSQL's major version, 13 to 19
    #[arg(long, value_name = "N")]
    pub(crate) postgres: Option<Major>,
    /// Take settings from postgresql.conf, or from any form that `vacsim settings` reads
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) conf: Vec<PathBuf>,
    /// Change a setting (NAME=VALUE), a table's storage parameter (TABLE.NAME=VALUE) or the machine
    /// (machine.KEY=VALUE), or make any change that `compare` takes, such as growth=8%/month; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    pub(crate) set: Vec<String>,
    /// A pipe can be read only once.
    #[arg(skip)]
    read: OnceLock<std::result::Result<SettingsFile, String>>,
}

impl ServerArgs {
    /// Applies the version, then each `--conf`, then each `--set`. The caller validates the result.
    pub(crate) fn apply(&self, scenario: &mut Scenario) -> Result<()> {
        let file = self.settings_file()?;
        set_version(scenario, self.postgres.or(file.and_then(|file| file.postgres)).unwrap_or(scenario.postgres));
        if let Some(file) = file {
            file.notes.iter().chain(&file.apply(scenario)).for_each(output::note);
        }
        let mut changes = Variant::default();
        for written in &self.set {
            let single = || written.parse::<Change>().map(Variant::from);
            let read = if written.contains(',') {
                Variant::read(written, scenario, std::iter::empty()).or_else(|_| single())
            } else {
                single()
            };
            changes.0.extend(read.about(format_args!("--set {written}"))?.0);
        }
        for migration in changes.migrations() {
            migration.files = Some(migrations::read(&migration.path)?);
        }
        changes.groups().try_for_each(|group| group.apply(scenario).about(format_args!("--set {group}")))
    }

    /// What `--conf` names, if it is given.
    pub(crate) fn settings_file(&self) -> Result<Option<&SettingsFile>> {
        if self.conf.is_empty() {
            return Ok(None);
        }
        let read = self.read.get_or_init(|| SettingsFile::read(&self.conf).map_err(|error| error.to_string()));
        read.as_ref().map(Some).map_err(Failure::new)
    }

    /// The files of `--conf`, those that they include, and migrations.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        let included = self.settings_file().ok().flatten().into_iter().flat_map(|file| &file.files);
        self.conf.iter().chain(included).map(PathBuf::as_path).chain(values_of("migration", &self.set).map(Path::new))
    }
}

/// What the changes of one name are given in some variants.
pub(crate) fn values_of<'a>(name: &'static str, variants: &'a [String]) -> impl Iterator<Item = &'a str> {
    let changes = variants.iter().flat_map(|variant| variant.split(',')).filter_map(|change| change.split_once('='));
    changes.filter(move |(own, _)| own.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
}

/// `--seed` and `--scale`.
#[derive(Args, Clone, Debug)]
pub(crate) struct EngineArgs {
    /// Seed of the random workload; the same seed gives the same result
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) seed: u64,
    /// Sampling of big tables: auto, quick (coarser), or N to simulate one row in N (1: every row)
    #[arg(long, value_name = "auto|quick|N", default_value = "auto")]
    pub(crate) scale: Scale,
}

impl EngineArgs {
    pub(crate) fn options(&self) -> RunOptions {
        RunOptions::default().with_seed(self.seed).with_scale(self.scale)
    }
}

/// Reads a time that is longer than zero.
pub(crate) fn span(text: &str) -> std::result::Result<SimTime, String> {
    match text.parse::<SimTime>() {
        Ok(SimTime::ZERO) => Err("give a time longer than 0, such as 90s or 30d".to_owned()),
        time => time.map_err(|error| error.to_string()),
    }
}

/// Reads `0.25` or `25%`.
pub(crate) fn share(text: &str) -> std::result::Result<f64, String> {
    let (digits, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = digits.trim().parse::<f64>().ok().map(|number| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "give a share from 0 to 1, or 0% to 100%".to_owned())
}

/// Reads `50M`, `1.5B`, `200k`, `1e6`, `1_000_000` or `1,000,000`.
pub(crate) fn amount(text: &str) -> std::result::Result<f64, String> {
    let lower = text.trim().to_lowercase().replace('_', "");
    let digits = lower.trim_end_matches(char::is_alphabetic);
    let factor = match &lower[digits.len()..] {
        "" => Some(1.0),
        "k" => Some(1e3),
        "m" => Some(1e6),
        "b" | "bn" | "g" => Some(1e9),
        _ => None,
    };
    // In "1,5M" the comma is a decimal mark, and dropping it would give ten times the number.
    let digits = digits.trim_end();
    let is_grouped = digits.split('.').next().unwrap_or_default().split(',').skip(1).all(|group| group.len() == 3);
    let number = digits.replace(',', "").parse::<f64>().ok().filter(|number| is_grouped && *number >= 0.0);
    let amount = number.zip(factor).map(|(number, factor)| number * factor);
    amount.ok_or_else(|| "write a number such as 500, 0.5, 200k, 50M or 1.5B".to_owned())
}

/// The position of the table that `--table` names.
pub(crate) fn table_position(scenario: &Scenario, name: &str) -> Result<usize> {
    scenario.table_position(name).ok_or_else(|| {
        let hint = vacsim_pg::hint(name, scenario.tables.iter().map(|table| table.name.as_str()));
        Failure::new(format_args!("--table {name}: there is no such table{hint}"))
    })
}
