//! Choosing what no statistic states, by simulating the window again, and testing the result.
//!
//! A table is run alone at the rates that it had. If its HOT share, its `n_dead_tup` and its size come out as they were
//! seen, the plainest choices stand. Otherwise each choice is varied in turn, and a change is kept only if it closes a
//! good part of the gap. That search sees the first two thirds of the window. The last third is the test.

pub(crate) mod doubt;
mod figures;
mod growth;
mod replay;
mod search;

pub(crate) use search::{Outcome, table};
