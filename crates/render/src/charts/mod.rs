//! SVG charts, drawn with plotters.
//!
//! Text is never measured with a font: it goes into the file as text, with room reckoned from its length. So charts
//! come out the same on every machine, also on one without fonts.

pub(crate) mod axis;
mod bars;
pub(crate) mod check;
pub(crate) mod compare;
mod frame;
mod heat;
mod label;
mod lines;
pub(crate) mod run;
pub(crate) mod sweep;
mod timeline;

use plotters::style::RGBColor;

/// One picture, as a whole SVG document.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chart {
    /// What it shows.
    pub title: String,
    /// The document.
    pub svg: String,
    /// It takes a whole line of a page, and not half.
    pub(crate) wide: bool,
}

const INK: RGBColor = RGBColor(0x1b, 0x24, 0x30);
const MUTED: RGBColor = RGBColor(0x5b, 0x66, 0x75);
const RULE: RGBColor = RGBColor(0xe6, 0xe9, 0xee);
const GREY: RGBColor = RGBColor(0x87, 0x90, 0x9c);

// After Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);
const RED: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const PINK: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);
const PALETTE: [RGBColor; 6] = [BLUE, ORANGE, GREEN, PINK, SKY, RED];

/// A label as a title.
pub(crate) fn sentence_case(label: &str) -> String {
    let mut characters = label.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
