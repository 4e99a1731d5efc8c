//! Making each forecast when it is due, and scoring it when its time has passed.

mod earlier;
mod predict;
mod score;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(crate) use self::earlier::earlier;
pub use self::earlier::{EarlierForecast, HeldFigure, Hindsight};
pub(crate) use self::predict::Forecast;
pub(crate) use self::score::Scored;
use crate::basis::basis;
use crate::error::{Result, StoreError};
use crate::schedule::Schedule;
use crate::store::{Entry, Lock, Span, Store};

/// The lengths of the forecasts, in times between two forecasts.
const LENGTHS: [u32; 3] = [1, 7, 30];
/// The readings of tables that a forecast has in memory, and the samples that a score has.
const READINGS: usize = 400_000;
const SAMPLES: usize = 500;
const POLL: Duration = Duration::from_millis(50);

/// A thread that keeps the forecasts of a store up to date, beside the sampling.
pub struct Forecaster {
    thread: JoinHandle<()>,
    /// Dropping it asks for a last round.
    going: Sender<()>,
}

impl Forecaster {
    /// `complain` is told what went wrong.
    pub fn start(folder: &Path, schedule: Schedule, complain: fn(&str)) -> Self {
        let (folder, (going, ended)) = (PathBuf::from(folder), mpsc::channel());
        let thread = thread::spawn(move || {
            let (mut is_going, mut last_error) = (true, None);
            while is_going {
                is_going = ended.recv_timeout(schedule.every) == Err(RecvTimeoutError::Timeout);
                let error = match catch_up(&folder, schedule.forecast_every) {
                    // An earlier run from cron is still at it.
                    Ok(()) | Err(StoreError::Busy) => None,
                    Err(error) => Some(format!("{}: cannot keep the forecasts: {error}", folder.display())),
                };
                error.iter().filter(|_| error != last_error).for_each(|error| complain(error));
                last_error = error;
            }
        });
        Self { thread, going }
    }

    /// Waits until all that is due is done, or until it is interrupted.
    pub fn finish(self, is_interrupted: impl Fn() -> bool) {
        drop(self.going);
        while !self.thread.is_finished() && !is_interrupted() {
            thread::sleep(POLL);
        }
    }
}

/// Makes and scores the forecasts that are due. Trouble with one server does not keep it from the others.
pub fn catch_up(folder: &Path, period: Duration) -> Result<()> {
    let (_lock, store) = (Lock::take(folder, "forecasting")?, Store::open_to_write(folder)?);
    let mut outcome = Ok(());
    for server in store.servers()?.iter().filter(|server| server.is_listed) {
        outcome = outcome.and(score_due(&store, server)).and(forecast_due(&store, server, period));
    }
    outcome
}

fn forecast_due(store: &Store, server: &Entry, period: Duration) -> Result<()> {
    let Some(progress) = server.progress else { return Ok(()) };
    let (at_s, last_s) = (progress.closed_at_s, store.last_forecast_at_s(server)?.unwrap_or(progress.first_at_s));
    if progress.periods(at_s, period) <= progress.periods(last_s, period) {
        return Ok(());
    }
    let basis = basis(store, server, at_s, READINGS)?;
    store.add_forecasts(server, &predict::forecasts(basis, at_s, &LENGTHS.map(|times| period * times)))
}

fn score_due(store: &Store, server: &Entry) -> Result<()> {
    let Some(progress) = server.progress else { return Ok(()) };
    for forecast in store.unscored_forecasts(server, progress.sized_at_s)? {
        let (from_s, until_s) = (forecast.at_s, forecast.at_s + forecast.length_s * (1.0 + score::SLACK));
        let statistics = store.statistics(server, Span { from_s, until_s, samples: SAMPLES });
        let scored = match statistics {
            Err(StoreError::NoSample { .. }) => Scored::default(),
            statistics => score::against(&forecast, &statistics?, &store.events(server, from_s)?),
        };
        store.add_score(server, &forecast, &scored)?;
    }
    Ok(())
}
