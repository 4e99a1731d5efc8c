//! Tests of the advisor on whole simulations.

mod compare;
mod findings;
mod maintenance;
mod outages;
mod random;
mod ranges;
mod safety;
mod scripts;
mod support;
mod sweep;
mod tune;
