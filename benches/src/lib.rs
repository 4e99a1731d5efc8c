//! What the benchmarks share.

pub mod tidstore;
