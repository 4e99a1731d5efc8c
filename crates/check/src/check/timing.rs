//! How a log lies in time beside a run that starts from a server in use, and what it therefore cannot decide.

use vacsim::{Report, Scenario};
use vacsim_pg::Setting;
use vacsim_pg::human::duration;

use super::figure::Figure;
use super::pair::Trace;
use super::view::Stretch;

/// Over so many checkpoints it no longer matters where the first one fell.
const MIN_CHECKPOINTS: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timing {
    /// The time that [`MIN_CHECKPOINTS`] take, if the log or the run is shorter. A run starts just after a checkpoint,
    /// and no statistic says how far the server was from its next one.
    needed_s: Option<f64>,
    /// By how much the log starts before the capture, if that is more than a naptime.
    before_capture_s: Option<f64>,
}

impl Timing {
    pub(super) fn of(scenario: &Scenario, report: &Report, trace: &Trace, stretch: Stretch) -> Self {
        let (Stretch::Rates { log_s }, Ok(settings)) = (stretch, scenario.resolved_settings()) else {
            return Self::default();
        };
        let checkpoints = (report.io.checkpoints_timed + report.io.checkpoints_requested) as f64;
        // A run that writes much WAL has them sooner than the timeout.
        let interval_s = settings.get(Setting::CheckpointTimeout).min(report.duration_s / checkpoints);
        let needed_s = MIN_CHECKPOINTS * interval_s;
        let before_capture_s = trace.span().zip(scenario.origin.at_s).map(|((start, _), at_s)| at_s as f64 - start);
        Self {
            needed_s: (log_s.min(report.duration_s) < needed_s).then_some(needed_s),
            before_capture_s: before_capture_s.filter(|gap_s| *gap_s > settings.get(Setting::AutovacuumNaptime)),
        }
    }

    /// The first change of a page after a checkpoint dirties it and logs its image, and from 16 on vacuum freezes a page
    /// whose image it logs.
    pub(super) fn decides(self, figure: Figure) -> bool {
        let follows_checkpoints =
            matches!(figure, Figure::BufferDirtied | Figure::WalFpi | Figure::WalBytes | Figure::PagesFrozen);
        self.needed_s.is_none() || !follows_checkpoints
    }

    pub(super) fn notes(self) -> Vec<String> {
        let early = self.before_capture_s.map(|gap_s| {
            format!(
                "The log starts {} before the capture. If the settings have changed since, give that time with --since.",
                duration(gap_s)
            )
        });
        let short = self.needed_s.map(|needed_s| {
            format!(
                "Buffers dirtied, pages frozen, full-page images and WAL depend on when checkpoints fall, so they are \
                 judged only over {} or more.",
                duration(needed_s)
            )
        });
        early.into_iter().chain(short).collect()
    }
}
