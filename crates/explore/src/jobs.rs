//! The work that pages ask for. A job ends when its page stops listening, as that does at the next change.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use vacsim_advisor::Progress;

use crate::event::Event;

const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);
const TOO_LONG: &str = "The run was stopped after ten minutes; start with a shorter --for, or with --scale quick";
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// A new job need not wait for a cancelled one to notice, nor for that of another tab.
static RUNNING: Semaphore = Semaphore::const_new(3);

/// A job's line to its page.
pub(crate) struct Job {
    began: Instant,
    progress_sent: Mutex<Instant>,
    events: mpsc::UnboundedSender<Event>,
}

/// Runs `work`, and answers with its events. An error is its last event.
pub(crate) fn start(work: impl FnOnce(&Job) -> Result<(), Event> + Send + 'static) -> Response {
    let ((events, received), began) = (mpsc::unbounded_channel(), Instant::now());
    let job = Job { began, progress_sent: Mutex::new(began), events };
    tokio::spawn(async move {
        let _running = RUNNING.acquire().await;
        // After a panic the stream ends without `Done`, which the page reports.
        let _ = tokio::task::spawn_blocking(move || job.run(work)).await;
    });
    let line = |event| serde_json::to_string(&event).expect("events are plain data") + "\n";
    let lines = UnboundedReceiverStream::new(received).map(move |event| Ok::<_, Infallible>(line(event)));
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
}

impl Job {
    fn run(self, work: impl FnOnce(&Self) -> Result<(), Event>) {
        let outcome = if self.is_wanted() { work(&self) } else { Ok(()) };
        self.send(match self.is_in_time() {
            true => outcome.err().unwrap_or(Event::Done),
            false => Event::Failed { message: TOO_LONG.to_owned() },
        });
    }

    pub(crate) fn send(&self, event: Event) {
        // A page that has gone is noticed by `is_wanted`.
        let _ = self.events.send(event);
    }

    /// Passes progress on.
    pub(crate) fn tell(&self, progress: Progress<'_>) -> &Self {
        if let Ok(mut sent) = self.progress_sent.try_lock()
            && sent.elapsed() >= PROGRESS_INTERVAL
        {
            *sent = Instant::now();
            self.send(Event::Progress {
                stage: progress.stage.to_owned(),
                share: progress.done / progress.runs as f64,
            });
        }
        self
    }

    pub(crate) fn is_in_time(&self) -> bool {
        self.began.elapsed() <= TIME_LIMIT
    }

    pub(crate) fn is_wanted(&self) -> bool {
        self.is_in_time() && !self.events.is_closed()
    }
}
