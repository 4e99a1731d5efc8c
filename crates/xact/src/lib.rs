//! Transaction IDs, snapshots and the horizon, as vacsim models them.
