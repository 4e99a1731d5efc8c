//! A table with its indexes and statistics, as vacsim models it.
