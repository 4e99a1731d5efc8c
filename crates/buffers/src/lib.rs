//! Shared buffers, WAL, checkpoints and the device, as vacsim models them.

mod machine;

pub use machine::MachineProfile;
