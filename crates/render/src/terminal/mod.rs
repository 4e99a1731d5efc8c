//! Building blocks of text for a terminal: safe names, colour, wrapping and aligned tables.

mod style;
mod table;
mod text;

pub use style::{Style, Tone, WIDTH};
pub use table::{Align, Cell, Table};
pub use text::{safe, shorten, width, wrap};
