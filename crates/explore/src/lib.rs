//! The page of `vacsim explore`: move a slider, and see the forecast change.
//!
//! One [`Explorer`] serves one scenario on loopback. The page is plain JavaScript in `page/`, compiled into the
//! binary. It posts the controls that were changed, and gets back a stream of events: progress, then the result.
//! Nothing that a request says makes it read or write a file.

mod edits;
mod event;
mod guard;
mod input;
mod jobs;
mod names;
mod routes;
mod server;
mod session;
mod shown;
mod trials;
mod view;
mod what_if;

pub use input::Input;
pub use server::Explorer;
