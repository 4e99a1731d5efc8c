//! A compact set of PostgreSQL tuple identifiers.
//!
//! [`TidStore`] is an adaptive radix tree, as vacuum has from PostgreSQL 17, and [`SortedArray`] is what it had before.
//! Both are a [`TidSet`]. [`accounting`] tells how much memory PostgreSQL would count for the same TIDs.
//!
//! ```
//! use vacsim_tidstore::{Tid, TidSet, TidStore};
//!
//! let mut dead = TidStore::new();
//! dead.insert_page(7, &[1, 2, 40]);
//!
//! let index_page = [Tid::new(7, 2), Tid::new(7, 3), Tid::new(900, 1)];
//! let mut found = [false; 3];
//! dead.contains_batch(&index_page, &mut found);
//! assert_eq!(found, [true, false, false]);
//! ```

pub mod accounting;
mod array;
mod set;
mod store;

pub use array::SortedArray;
pub use set::{Tid, TidSet};
pub use store::cpu::prefetch_value;
pub use store::{Iter, TidStore};
