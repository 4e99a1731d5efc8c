//! Serving the latest diagnosis of each server over HTTP.
//!
//! A scrape never waits for a diagnosis. One thread makes those in turn, and rests so that it takes little of a core.

use std::collections::HashMap;
use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use vacsim_diagnose::{Diagnosis, Evidence, Present};

use crate::error::Result;
use crate::review::{review, set_health};
use crate::store::{Entry, Store};

/// The rest after a round of diagnoses is so many times as long as the round, up to a limit.
const REST: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(900);
const POLL: Duration = Duration::from_millis(500);
/// Only the tables that are nearest to trouble get series of their own.
const TABLES: usize = 50;

struct Board {
    /// For the scrapes; the diagnoses have their own connection.
    store: Store,
    /// With the time of the last sample in each.
    diagnoses: HashMap<String, (Option<f64>, Diagnosis)>,
}

/// Answers at `/metrics` with what `render` makes of the store's servers, until the process ends.
pub fn serve(listener: TcpListener, folder: &Path, render: fn(&[Diagnosis]) -> String) -> Result<()> {
    let board = Arc::new(Mutex::new(Board { store: Store::open(folder)?, diagnoses: HashMap::new() }));
    let (store, shared) = (Store::open(folder)?, Arc::clone(&board));
    thread::spawn(move || keep_diagnosing(&store, &shared));

    let page = move || async move {
        match lock(&board).servers() {
            Ok(servers) => Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], render(&servers))),
            Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
        }
    };
    let router = Router::new().route("/metrics", get(page.clone())).route("/", get(page));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
    Ok(())
}

fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    fn servers(&self) -> Result<Vec<Diagnosis>> {
        let listed = self.store.servers()?.into_iter().filter(|server| server.is_listed);
        let fresh = listed.map(|server| {
            let mut diagnosis = self.diagnoses.get(&server.name).map(|(_, it)| it.clone()).unwrap_or_default();
            set_health(&server, diagnosis.watched.get_or_insert_default());
            diagnosis
        });
        Ok(fresh.collect())
    }
}

fn keep_diagnosing(store: &Store, board: &Mutex<Board>) {
    let mut next_round = Instant::now();
    loop {
        let began = Instant::now();
        let is_round = began >= next_round;
        for server in store.servers().unwrap_or_default().into_iter().filter(|server| server.is_listed) {
            let diagnosed_at_s = lock(board).diagnoses.get(&server.name).and_then(|(at_s, _)| *at_s);
            // A server's first diagnosis does not wait for the next round.
            if diagnosed_at_s != server.sampled_at_s && (is_round || diagnosed_at_s.is_none()) {
                // Without a diagnosis a server has no series of findings, which the alert rules notice.
                let diagnosis = catch_unwind(AssertUnwindSafe(|| diagnose(store, &server))).ok().flatten();
                lock(board).diagnoses.insert(server.name, (server.sampled_at_s, diagnosis.unwrap_or_default()));
            }
        }
        if is_round {
            next_round = Instant::now() + (began.elapsed() * REST).min(LONGEST_REST);
        }
        thread::sleep(POLL);
    }
}

fn diagnose(store: &Store, server: &Entry) -> Option<Diagnosis> {
    let mut evidence = Evidence::default();
    review(store, server, &mut evidence).ok()?;
    let present = Present::of(&evidence);
    let mut diagnosis = present.diagnose(&present.server()).ok()?;
    diagnosis.tables.truncate(TABLES);
    diagnosis.tables.shrink_to_fit();
    diagnosis.watched.iter_mut().for_each(|watched| watched.events = Vec::new());
    Some(diagnosis)
}
