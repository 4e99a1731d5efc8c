//! One engine at every size: how much of a table is simulated, and for how much of the time.
//!
//! A large table becomes a miniature, each of whose rows and pages stands for k real ones. A table that is too small to
//! shrink further, and too busy to follow for the whole run, is simulated for stretches (probes) and put to sleep in
//! between. While it sleeps, its counters follow the cycles that the probes recorded and its vacuums repeat their work.

mod budget;
mod demand;
mod probe;
mod schedule;

pub(crate) use budget::Budgets;
pub(crate) use demand::hold_length;
pub(crate) use probe::{PartMark, Probe};
pub(crate) use schedule::{Mark, Schedule, Sleep};
