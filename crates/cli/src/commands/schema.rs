//! `vacsim schema`.

use std::path::PathBuf;

use clap::ValueHint;
use vacsim::Scenario;

use crate::args::Format;
use crate::failure::{Result, Status};
use crate::{files, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  vacsim schema -o vacsim.schema.json

Editors that use Taplo or Tombi, such as VS Code with Even Better TOML, then
complete and check a scenario whose first line is:
  #:schema ./vacsim.schema.json")]
pub(crate) struct Args {
    /// Write to a file [default: standard output]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Taken as by every command; a schema is always JSON
    #[arg(long, value_enum, hide = true)]
    format: Option<Format>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let text = Scenario::json_schema();
    match &args.output {
        Some(path) => files::write(path, text, &[])?,
        None => output::print(&text)?,
    }
    Ok(Status::Done)
}
