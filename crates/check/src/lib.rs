//! Holding a prediction against a real log, and fitting a machine to one.

pub mod calibrate;
mod check;

pub use check::{Basis, Cause, Check, CheckOptions, Comparison, Figure, Point, TableCheck, Tolerance, Trace, check};
