//! Tests of the advisor on whole simulations.

mod compare;
mod findings;
mod support;
mod sweep;
mod tune;
