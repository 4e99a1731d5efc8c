//! Checks and calibrations against real logs.

mod check;
mod sampled;
mod samples;
