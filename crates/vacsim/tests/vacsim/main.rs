//! The library, through its public interface. The recordings are held against it in benches/tests.

mod horizon;
mod invariants;
mod laws;
mod lives;
mod locks;
mod mean_field;
mod mechanisms;
mod sampling;
mod scenario;
mod simulation;
mod snapshots;
mod support;
