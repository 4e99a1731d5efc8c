//! Samples servers into a store, and scores forecasts against what they then did.
