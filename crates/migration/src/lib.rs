//! Reads a migration's SQL, and says what each statement does that bears on vacuum.
//!
//! `sqlparser` reads the tokens, names, columns and expressions. It lacks many of PostgreSQL's utility statements and
//! all of PL/pgSQL, so a statement's leading words are matched here. Nothing here does I/O or knows of a scenario.
//!
//! ```
//! use vacsim_migration::{Action, Effect, Reader};
//!
//! let statements = Reader::default().read("GRANT ALL ON stock TO app;\nTRUNCATE stock;");
//! assert!(statements[0].effects.is_empty());
//! assert!(matches!(statements[1].effects[..], [Effect::OnTable(_, Action::Truncate)]));
//! ```

mod alter;
mod block;
mod cursor;
mod index;
mod reader;
mod rows;
mod script;
mod statement;
mod utility;

pub use reader::Reader;
pub use statement::{
    Action, Batches, Column, Effect, Index, Insertion, Lock, Name, Rows, Statement, Term, Test, VacuumOptions,
};
