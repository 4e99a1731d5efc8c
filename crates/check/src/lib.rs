//! Holding a scenario against its server, and fitting a machine to one.
//!
//! [`verify`] takes any evidence, simulates up to its end, and judges the settings and the goals. [`check`] is its part
//! for a log, which holds finished runs against the logged vacuums.

pub mod calibrate;
mod check;
mod server;

pub use check::{
    Basis, Cause, Check, CheckOptions, Comparison, Figure, Point, TableCheck, Tolerance, Trace, Verdict, check,
};
pub use server::{Evidence, Goal, Precision, SettingCheck, Unit, UnobservedGoal, changed_names, verify};
