//! Jobs, curves and trends that are learned from a history.
