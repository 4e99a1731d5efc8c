//! Autovacuum's triggers, launcher and cost balancing, as vacsim models them.
