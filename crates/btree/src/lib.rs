//! B-tree growth and vacuum, as vacsim models them.
