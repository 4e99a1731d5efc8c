//! Running one simulation in front of a user.

use vacsim::{Error, Report, RunOptions, Scenario, Simulation};
use vacsim_pg::human::duration;

use crate::progress::Progress;

/// Runs with a progress line, to the end or until `is_stopped`.
pub(crate) fn drive(mut simulation: Simulation, is_stopped: impl Fn() -> bool) -> Report {
    let (progress, end_s) = (Progress::new("Simulating"), simulation.end().map(|end| end.as_secs_f64()));
    while simulation.run_some() && !is_stopped() {
        let now_s = simulation.now().as_secs_f64();
        progress.update(end_s.map(|end_s| now_s / end_s), || duration(now_s));
    }
    simulation.report()
}

/// One whole run.
pub(crate) fn predict(scenario: &Scenario, options: RunOptions) -> Result<Report, Error> {
    Ok(drive(Simulation::new(scenario, options)?, || false))
}
