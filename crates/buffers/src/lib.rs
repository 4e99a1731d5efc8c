//! Shared buffers, WAL, checkpoints and the device, as vacsim models them.
//!
//! Every page access goes through an [`Io`], which charges it to the [`Meter`] of one [`Process`]. A simulated page
//! carries a weight: the number of real pages that it stands for in every counter and in its share of the pool.

mod checkpoint;
mod cpu_costs;
mod io;
mod machine;
mod meter;
mod pool;
mod storage;

pub use cpu_costs::CpuCosts;
pub use io::{IMAGE_HEADER_BYTES, Io, PAGES_PER_REQUEST, Process};
pub use machine::MachineProfile;
pub use meter::Meter;
pub use pool::{FileId, PageRef};
pub use storage::Storage;
