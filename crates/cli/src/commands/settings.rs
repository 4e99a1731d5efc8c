//! `vacsim settings`.

use std::path::PathBuf;

use clap::ValueHint;
use vacsim_ingest::settings::SettingsFile;

use crate::args::Format;
use crate::failure::{Result, Status};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Reads postgresql.conf with its includes, pg_settings or SHOW ALL from psql, ALTER SYSTEM statements, an RDS
parameter group, Terraform, Patroni's or CloudNativePG's YAML, and typed lists. --conf reads the same.

Examples:
  vacsim settings postgresql.conf postgresql.auto.conf
  psql -c 'SHOW ALL' | vacsim settings -")]
pub(crate) struct Args {
    /// Later files win; a folder stands for its postgresql.conf and postgresql.auto.conf; - reads standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// Text, or JSON with each value in its base unit
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let file = SettingsFile::read(&args.files)?;
    match args.format {
        Format::Text => output::text(&vacsim_render::pages::settings(&file))?,
        Format::Json => {
            file.notes.iter().for_each(output::note);
            output::json(&file)?;
        }
    }
    Ok(Status::Done)
}
