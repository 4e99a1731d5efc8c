//! Samples servers into a store, and scores forecasts against what they then did.
//!
//! Three jobs run side by side, and meet only in the [`Store`]: [`sample`] writes what the servers show, the
//! [`Forecaster`] makes and scores forecasts, and [`serve`] answers Prometheus. Other processes read the store meanwhile,
//! through [`Store::statistics`], [`basis()`], [`past()`] and [`review()`].

mod basis;
mod changes;
mod error;
mod events;
mod forecast;
mod lineage;
mod metrics;
mod past;
mod review;
mod sampler;
mod schedule;
mod store;
mod totals;

pub use basis::{Basis, basis};
pub use error::StoreError;
pub use forecast::{EarlierForecast, Forecaster, HeldFigure, Hindsight, catch_up};
pub use metrics::serve;
pub use past::{Past, TablePast, past};
pub use review::review;
pub use sampler::{Observer, Outcome, Source, sample};
pub use schedule::Schedule;
pub use store::{Entry, Lock, Span, Store};
