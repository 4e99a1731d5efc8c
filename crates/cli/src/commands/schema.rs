//! `vacsim schema`.

use std::path::PathBuf;

use clap::ValueHint;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use vacsim::Scenario;

use crate::args::Format;
use crate::failure::{Result, Status};
use crate::{files, output};

/// The scenario file, or the command whose `--format json` is meant.
#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Subject {
    #[default]
    Scenario,
    Run,
    Compare,
    Sweep,
    Tune,
    Diagnose,
    Check,
    Calibrate,
    Log,
    Settings,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vacsim schema -o vacsim.schema.json
  vacsim schema diagnose

Editors that use Taplo or Tombi, such as VS Code with Even Better TOML, then
complete and check a scenario whose first line is:
  #:schema ./vacsim.schema.json")]
pub(crate) struct Args {
    /// The scenario file, or what a command prints with --format json
    #[arg(value_enum, default_value_t, ignore_case = true)]
    of: Subject,
    /// Write to a file [default: standard output]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Taken as by every command; a schema is always JSON
    #[arg(long, value_enum, hide = true)]
    format: Option<Format>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let text = match args.of {
        Subject::Scenario => Scenario::json_schema(),
        Subject::Run => of_output::<super::run::Json<'_>>("run"),
        Subject::Compare => of_output::<vacsim_advisor::Comparison>("compare"),
        Subject::Sweep => of_output::<vacsim_advisor::Sweep>("sweep"),
        Subject::Tune => of_output::<vacsim_advisor::Tuning>("tune"),
        Subject::Diagnose => of_output::<vacsim_diagnose::Diagnosis>("diagnose"),
        Subject::Check => of_output::<vacsim_check::Check>("check"),
        Subject::Calibrate => of_output::<vacsim_check::calibrate::Calibration>("calibrate"),
        Subject::Log => of_output::<super::log::Whole>("log"),
        Subject::Settings => of_output::<vacsim_ingest::settings::SettingsFile>("settings"),
    };
    match &args.output {
        Some(path) => files::write(path, text, &[])?,
        None => output::print(&text)?,
    }
    Ok(Status::Done)
}

fn of_output<T: JsonSchema>(command: &str) -> String {
    let mut schema = SchemaSettings::draft07().for_serialize().into_generator().into_root_schema_for::<T>().to_value();
    schema["title"] = format!("vacsim {command} --format json").into();
    format!("{schema:#}\n")
}
