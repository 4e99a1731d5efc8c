//! The readers against samples and generated input.

mod check;
mod import;
mod log;
mod samples;
mod settings;
