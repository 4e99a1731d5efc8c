//! Heap pages, HOT, pruning, freezing and the two maps, as vacsim models them.
