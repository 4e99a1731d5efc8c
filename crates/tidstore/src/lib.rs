//! A compact set of PostgreSQL tuple identifiers.

pub mod accounting;
mod array;
mod set;
mod store;

pub use array::SortedArray;
pub use set::{Tid, TidSet};
pub use store::{Iter, TidStore};
