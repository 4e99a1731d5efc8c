//! Visiting each server in its own time, on one thread.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use vacsim_live::capture::{self, Depth, Options};
use vacsim_live::connect::Target;

use crate::error::Result;
use crate::schedule::Schedule;
use crate::store::Store;

/// So many servers have everything read at once, which bounds the memory. One that does not answer takes no turn, and
/// one that finds none free for so long gives a plain sample, and tries again with the next.
const TURNS: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// The pause after a sample is at least this many times as long as the sample took.
const REST: u32 = 4;
const POLL: Duration = Duration::from_millis(100);

/// A server to watch.
#[derive(Clone)]
pub struct Source {
    /// Its name in the store.
    pub name: String,
    /// How to reach it.
    pub target: Target,
}

/// How the sampling of one server went.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The server's name.
    pub name: String,
    /// The samples that were stored.
    pub samples: u64,
    /// Why the last try gave none.
    pub error: Option<String>,
}

/// Follows a watch, and may end it.
pub trait Observer: 'static {
    /// Is told when a server begins to fail, fails for another reason, or answers again.
    fn changed(&self, outcome: &Outcome);

    /// Whether to stop now.
    fn is_interrupted(&self) -> bool;
}

struct Sampler {
    store: Store,
    options: Options,
    schedule: Schedule,
    observer: Box<dyn Observer>,
    turns: Semaphore,
    start: Instant,
}

/// Samples the servers into the store until the schedule ends. It blocks, on a runtime of its own.
pub fn sample(
    store: Store,
    sources: Vec<Source>,
    options: Options,
    schedule: Schedule,
    observer: impl Observer,
) -> Result<Vec<Outcome>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (turns, start) = (Semaphore::new(TURNS), Instant::now());
    let sampler = Rc::new(Sampler { store, options, schedule, observer: Box::new(observer), turns, start });
    let mut outcomes = LocalSet::new().block_on(&runtime, async {
        let mut tasks = JoinSet::new();
        for source in sources {
            let sampler = Rc::clone(&sampler);
            tasks.spawn_local(async move { sampler.follow(&source).await });
        }
        let interruption = async {
            while !sampler.observer.is_interrupted() {
                sleep(POLL).await;
            }
        };
        tokio::select! {
            outcomes = tasks.join_all() => outcomes,
            () = interruption => Vec::new(),
        }
    });
    // A name that is still being resolved must not hold up the end.
    runtime.shutdown_background();
    // The log keeps what cannot be moved now.
    let _ = sampler.store.flush();
    outcomes.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(outcomes)
}

impl Sampler {
    async fn follow(&self, source: &Source) -> Outcome {
        let Schedule { every, length, .. } = self.schedule;
        let mut outcome = Outcome { name: source.name.clone(), ..Outcome::default() };
        let end = length.and_then(|length| self.start.checked_add(length));
        let mut due = self.start;
        loop {
            // Under cron, this run's end is not that of the watch.
            let left = end.filter(|end| *end > self.start).map(|end| end - due);
            let (rest, error) = match self.visit(source, left).await {
                Ok(rest) => (rest, None),
                Err(error) => (Duration::ZERO, Some(error)),
            };
            outcome.samples += u64::from(error.is_none());
            if outcome.error != error {
                outcome.error = error;
                self.observer.changed(&outcome);
            }
            if end.is_some_and(|end| due >= end) {
                return outcome;
            }
            let earliest = Instant::now() + rest;
            let missed = (earliest - due).div_duration_f64(every).floor();
            due += every.mul_f64(missed + 1.0);
            due = end.map_or(due, |end| due.min(end));
            sleep_until(due).await;
        }
    }

    /// Takes and stores a sample, and gives the rest that the server has earned.
    async fn visit(&self, source: &Source, left: Option<Duration>) -> std::result::Result<Duration, String> {
        let unstored = |error| format!("cannot store its sample in {}: {error}", self.store.folder().display());
        let server = self.store.server(&source.name).map_err(unstored)?;
        let place = self.store.place(&server).map_err(unstored)?;
        let (began, mut depth, mut turn) = (Instant::now(), Depth::Everything, None);
        let due = async |arrival| {
            let left_s = left.map_or(f64::MAX, |left| left.as_secs_f64());
            depth = server.progress.map_or(depth, |it| it.due(arrival, self.schedule.forecast_every, left_s));
            if depth == Depth::Everything {
                let can_be_put_off = place.is_some() && left_s > 0.0;
                let wait = if can_be_put_off { LONGEST_WAIT } else { Duration::MAX };
                turn = timeout(wait, self.turns.acquire()).await.ok();
                depth = if turn.is_some() { depth } else { Depth::Sizes };
            }
            depth
        };
        let visit = capture::visit(&source.target, &self.options, place.as_ref(), due).await;
        drop(turn);
        let rest = if depth == Depth::Counters { began.elapsed() * REST } else { Duration::ZERO };
        let stored = visit.map_err(|error| error.to_string());
        let stored = stored.and_then(|visit| self.store.add(&source.name, &visit).map_err(unstored));
        if let Err(error) = &stored {
            // On a full disk this fails too, and the age of the last sample shows it.
            let _ = self.store.fail(&server, error);
        }
        stored.map(|()| rest)
    }
}
