//! The readers against samples and generated input.

mod import;
mod log;
mod samples;
mod settings;
