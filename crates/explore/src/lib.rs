//! The page of `vacsim explore`: move a slider, and see the forecast change.
//!
//! One [`Explorer`] serves one scenario on loopback. The page is plain JavaScript in `page/`, compiled into the
//! binary. It posts the controls that were changed, and gets back a stream of events: progress, then results that
//! grow more exact. Nothing that a request says makes it read or write a file.

mod edits;
mod event;
mod guard;
mod jobs;
mod maintenance;
mod names;
mod routes;
mod server;
mod session;
mod view;

pub use server::Explorer;
