//! Checks and calibrations against real logs.

mod check;
mod samples;
