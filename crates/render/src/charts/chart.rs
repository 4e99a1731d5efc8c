//! A finished chart.

/// One picture, as a whole SVG document.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chart {
    /// What it shows.
    pub title: String,
    /// The document.
    pub svg: String,
    /// The same for a phone, where the text of the other would be too small to read.
    pub narrow: String,
    /// It takes a whole line of a page, and not half.
    pub(crate) wide: bool,
}
