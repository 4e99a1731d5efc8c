//! `vacsim calibrate`.

use std::path::PathBuf;

use clap::ValueHint;
use vacsim_check::calibrate::calibrate;

use crate::args::Format;
use crate::failure::{Result, Status};
use crate::logs::TraceArgs;
use crate::rewrite::rewritten;
use crate::runs::predict;
use crate::{files, output};

#[derive(clap::Args)]
#[command(after_help = "\
Exit status 1 means that no machine explains the log's times.

Examples:
  vacsim calibrate shop.toml postgresql.log
  vacsim calibrate shop.toml postgresql.log -o shop-fitted.toml")]
pub(crate) struct Args {
    #[command(flatten)]
    input: TraceArgs,
    /// Write the scenario with the fitted machine
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Text or JSON
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let ((mut scenario, original), logs) = (args.input.scenario.load_with_text()?, args.input.files()?);
    let inputs = args.input.inputs(&logs);
    args.output.iter().try_for_each(|path| files::check_scenario_output(path, &inputs, args.force))?;
    let (trace, options) = (args.input.read(&logs)?, args.input.engine.options());
    let mut as_long_as_the_log = scenario.clone();
    if args.input.scenario.changes.duration.is_none() {
        trace.match_duration(&mut as_long_as_the_log);
    }
    let calibration = calibrate(&as_long_as_the_log, &trace, |tried| predict(tried, options))?;
    match &args.output {
        Some(path) if calibration.fits => {
            scenario.machine = calibration.machine.clone();
            files::write(path, rewritten(&original, &scenario), &inputs)?;
            output::note(format_args!("wrote {}", path.display()));
        }
        Some(path) => output::note(format_args!("{} was not written, since no machine fits", path.display())),
        None => {}
    }
    match args.format {
        Format::Json => output::json(&calibration)?,
        Format::Text => {
            let options = output::text_options();
            output::print(&vacsim_render::text::calibration(&calibration, options))?;
        }
    }
    Ok(if calibration.fits { Status::Done } else { Status::NotMet })
}
