//! The readers against samples and generated input.

mod samples;
mod settings;
