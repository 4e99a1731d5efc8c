//! What comes of maintenance in a run.

mod account;
mod disk;
mod locks;

pub use account::Account;
pub(crate) use account::{done_s, last_batch_s};
pub use disk::Disk;
pub(crate) use disk::peak_bytes;
pub use locks::LockForecast;
