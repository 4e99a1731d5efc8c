//! Charts: the [`catalogue`] of what they show, and their drawing as SVG with plotters.
//!
//! Text is never measured with a font: it goes into the file as text, with room reckoned from its length. So charts
//! come out the same on every machine, also on one without fonts.

pub(crate) mod axis;
mod bars;
pub mod catalogue;
mod chart;
pub(crate) mod check;
pub(crate) mod compare;
mod frame;
mod graph;
mod heat;
mod label;
mod lines;
pub(crate) mod log;
mod palette;
mod pins;
pub(crate) mod run;
pub(crate) mod sweep;
mod timeline;

pub use chart::Chart;
pub(crate) use label::sentence_case;
