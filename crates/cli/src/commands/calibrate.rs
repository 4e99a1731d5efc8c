//! `vacsim calibrate`.

use std::path::PathBuf;

use clap::ValueHint;
use vacsim_check::calibrate::{calibrate, calibrate_by_samples};

use crate::args::Format;
use crate::evidence::EvidenceArgs;
use crate::failure::{Failure, Result, Status};
use crate::rewrite::rewritten;
use crate::runs::predict;
use crate::{files, output};

#[derive(clap::Args)]
#[command(after_help = "\
Exit status 1 means that no machine explains the real times. A log shows more than a store or an export does.

Examples:
  vacsim calibrate shop.toml postgresql.log
  vacsim calibrate shop.toml postgresql.log -o shop-fitted.toml
  vacsim calibrate shop.toml /var/lib/vacsim")]
pub(crate) struct Args {
    #[command(flatten)]
    input: EvidenceArgs,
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
    let (mut scenario, original) = args.input.scenario.load_with_text()?;
    let seen = args.input.read(&scenario, |name| name.contains("vacuum_cost"))?;
    let inputs = args.input.inputs(&seen);
    let inputs: Vec<_> = inputs.iter().map(PathBuf::as_path).collect();
    args.output.iter().try_for_each(|path| files::check_scenario_output(path, &inputs, args.force))?;
    let run = |tried: &_| predict(tried, args.input.engine.options());
    let calibration = match (&seen.log, seen.statistics.as_ref().filter(|statistics| !statistics.is_history())) {
        (Some(trace), _) => {
            let mut as_long_as_the_log = scenario.clone();
            if args.input.scenario.changes.duration.is_none() {
                trace.match_duration(&mut as_long_as_the_log);
            }
            calibrate(&as_long_as_the_log, trace, run)?
        }
        (None, Some(statistics)) => calibrate_by_samples(&scenario, statistics, seen.changed_at_s, run)?,
        (None, None) => {
            return Err(Failure::new(
                "a fit takes the times of vacuums; give a log, an export or the store of vacsim watch",
            ));
        }
    };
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
        Format::Text => output::text(&vacsim_render::pages::calibration(&calibration))?,
    }
    Ok(if calibration.fits { Status::Done } else { Status::NotMet })
}
