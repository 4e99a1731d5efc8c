//! Text, Markdown, CSV, charts and HTML for vacsim's results. Everything returns a string; nothing here does I/O.
//!
//! Names from a scenario or a log are never trusted: each format has one place that keeps them plain text.

mod advice;
pub mod charts;
pub mod csv;
pub mod html;
pub mod log;
pub mod markdown;
pub mod prometheus;
mod summary;
pub mod terminal;
pub mod text;
