//! A compact set of PostgreSQL tuple identifiers.
