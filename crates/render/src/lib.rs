//! vacsim's results as text, Markdown, HTML, CSV and charts. Everything returns a string; nothing here does I/O.
//!
//! [`pages`] assembles each result once, as a [`Document`], which writes itself in each medium.
//! Names from a scenario or a log are never trusted: each medium has one place that keeps them plain text.

pub mod charts;
pub mod csv;
mod document;
pub mod log;
pub mod pages;
pub mod prometheus;
pub mod terminal;
mod words;

pub use document::{Detail, Document, Page};
