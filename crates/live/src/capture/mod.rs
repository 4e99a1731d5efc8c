//! Sampling the statistics of a live server, without harm to it.
//!
//! Each query runs in a read-only transaction of its own, under a short `lock_timeout`, so no XID is taken and no
//! snapshot or lock outlasts it. The queries are those of the export script: see
//! [`Query`](vacsim_ingest::statistics::Query).

mod error;
mod options;
mod sampler;

use std::time::Duration;

use tokio::runtime;
use tokio::time::{Instant, sleep, timeout};
use vacsim_ingest::statistics::Statistics;
use vacsim_pg::human;

pub use self::error::CaptureError;
use self::error::Result;
pub use self::options::Options;
use self::sampler::Sampler;
pub use self::sampler::visit::{Arrival, Depth, Line, Place, Stage, Visit, visit};
use crate::connect::Target;

/// The time that the closing queries get after an interruption.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// Follows a capture, and may end it early.
pub trait Watcher {
    /// Is told how much of the window has passed, many times a second.
    fn progress(&self, _elapsed: Duration) {}

    /// Whether to stop now, and keep what was sampled.
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// Samples a server for a window of time. It blocks, on a runtime of its own.
///
/// Once there is a sample, no failure loses it: what went wrong becomes a note in the statistics.
pub fn capture(target: &Target, options: &Options, watcher: &dyn Watcher) -> Result<Statistics> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let mut sampler = Sampler::new(target, options);
    runtime.block_on(async {
        let began = Instant::now();
        let interruption = async {
            while !watcher.is_interrupted() {
                watcher.progress(began.elapsed());
                sleep(POLL).await;
            }
        };
        let outcome = tokio::select! {
            outcome = sampler.run() => outcome,
            () = interruption => Err(CaptureError::Interrupted),
        };
        let Err(error) = outcome else { return Ok(()) };
        if !sampler.statistics.is_sampled() {
            return Err(error);
        }
        let after = human::duration(began.elapsed().as_secs_f64());
        if matches!(error, CaptureError::Interrupted) {
            sampler.statistics.note(format!("The capture was interrupted after {after}."));
            // Whatever these do not get in time is missing from the end of the window only.
            let _ = timeout(CLOSING_TIMEOUT, sampler.close(None)).await;
        } else {
            sampler.statistics.note(format!("The capture ended early, after {after}: {error}."));
        }
        Ok(())
    })?;
    sampler.statistics.host = target.host().map(str::to_owned);
    // A name that is still being resolved must not hold up the result.
    runtime.shutdown_background();
    Ok(sampler.statistics)
}
