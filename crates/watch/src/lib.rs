//! Samples servers into a store, and scores forecasts against what they then did.

mod error;
mod events;
mod lineage;
mod sampler;
mod schedule;
mod store;

pub use error::StoreError;
pub use sampler::{Observer, Outcome, Source, sample};
pub use schedule::Schedule;
pub use store::{Entry, Lock, Span, Store};
