//! A table with its indexes, its catalog row and its statistics, as vacsim models it.
//!
//! Rows have a hidden id that counts up from 1. A directory says where the live version of each row is, and a column's
//! value is a function of the id unless something updates it. All this is a miniature when the weight is above 1: ids
//! and tuples are simulated ones, while [`Contents`], [`Class`] and [`Statistics`] are at real size.

mod assignment;
mod births;
mod contents;
mod cursor;
mod definition;
mod find;
mod index;
mod layout;
mod life;
mod load;
mod other_index;
mod page_plan;
mod pass;
mod prefetch;
mod queue;
mod relation;
mod rows;
mod start;
mod statistics;
mod values;
mod write;

pub use assignment::Assignment;
pub use births::RecentBirths;
pub use contents::{Churn, Contents, PageShares, Tuples};
pub use definition::{
    Access, ColumnDef, Condition, Definition, Draw, Due, Growth, IndexDef, LifeDef, Method, Mutation, Predicate, Runs,
    StageDef,
};
pub use index::{Index, IndexScan};
pub use layout::Layout;
pub use life::{ID_TO_SHARE, is_in_share};
pub use other_index::{IndexWork, OtherIndex};
pub use pass::IndexPass;
pub use prefetch::ROWS_AHEAD;
pub use relation::{Class, Relation};
pub use statistics::{Counts, Statistics, Writes};
pub use values::{mix, scatter, unit};
pub use write::Session;
