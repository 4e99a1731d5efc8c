//! Tables aligned by display width.
//!
//! The first column names the row, and is never cut. Nor is a figure. Other words are cut in the middle if the table is
//! too wide, which no table crate does.

use super::style::{Style, Tone, WIDTH};
use super::text::{safe, shorten, width};

const GAP: usize = 2;
/// A shortened name keeps at least this many columns.
const MIN_NAME_COLUMNS: usize = 12;

/// Which side of its column a cell keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    /// Words. Outside the first column, they are shortened if the table is too wide.
    Left,
    /// Figures. They never are.
    Right,
}

/// One cell; any string converts to a plain one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub(crate) text: String,
    pub(crate) tone: Tone,
}

impl Cell {
    /// A cell in a tone. Its text is made [`safe`].
    pub fn toned(tone: Tone, text: impl AsRef<str>) -> Self {
        Self { text: safe(text.as_ref()).into_owned(), tone }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::toned(Tone::Plain, text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::toned(Tone::Plain, text)
    }
}

/// Rows under headings.
///
/// ```
/// use vacsim_render::terminal::{Align::{Left, Right}, Table, Style};
///
/// let mut table = Table::new([("table", Left), ("vacuums", Right)]);
/// table.row(["注文", "12"]);
/// assert_eq!(table.render(Style::default(), 2), "  table  vacuums\n  注文        12\n");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(crate) columns: Vec<(Cell, Align)>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A table with these headings. If all are empty, it has no line of headings.
    pub fn new<S: AsRef<str>>(columns: impl IntoIterator<Item = (S, Align)>) -> Self {
        let columns = columns.into_iter().map(|(heading, align)| (Cell::toned(Tone::Faint, heading), align));
        Self { columns: columns.collect(), rows: Vec::new() }
    }

    /// Adds a row. Missing cells are empty.
    pub fn row<C: Into<Cell>>(&mut self, cells: impl IntoIterator<Item = C>) {
        let mut row: Vec<Cell> = cells.into_iter().map(Into::into).collect();
        row.resize(self.columns.len(), Cell::default());
        self.rows.push(row);
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Its lines, each after `indent` spaces, and within [`WIDTH`] if shortening words can do that.
    pub fn render(&self, style: Style, indent: usize) -> String {
        let widths = self.widths(WIDTH.saturating_sub(indent));
        let headings: Vec<Cell> = self.columns.iter().map(|(heading, _)| heading.clone()).collect();
        let headings = headings.iter().any(|cell| !cell.text.is_empty()).then_some(&headings);
        let mut out = String::new();
        for row in headings.into_iter().chain(&self.rows) {
            let mut line = " ".repeat(indent);
            for ((cell, (_, align)), &columns) in row.iter().zip(&self.columns).zip(&widths) {
                let text = shorten(&cell.text, columns);
                let pad = columns.saturating_sub(width(&text));
                let (before, after) = if *align == Align::Left { (0, pad + GAP) } else { (pad, GAP) };
                line += &format!("{:before$}{}{:after$}", "", style.paint(cell.tone, &text), "");
            }
            out += line.trim_end();
            out.push('\n');
        }
        out
    }

    /// The columns that it takes with nothing shortened.
    pub(crate) fn full_width(&self) -> usize {
        self.widths(usize::MAX).iter().sum::<usize>() + GAP * self.columns.len().saturating_sub(1)
    }

    fn widths(&self, room: usize) -> Vec<usize> {
        let widest = |at: usize| self.rows.iter().map(|row| width(&row[at].text)).max().unwrap_or(0);
        let mut widths: Vec<usize> =
            self.columns.iter().enumerate().map(|(at, (heading, _))| widest(at).max(width(&heading.text))).collect();
        let needed = widths.iter().sum::<usize>() + GAP * widths.len().saturating_sub(1);
        for _ in room..needed {
            let words = widths.iter_mut().zip(&self.columns).skip(1).filter(|(_, (_, align))| *align == Align::Left);
            match words.map(|(columns, _)| columns).max() {
                Some(columns) if *columns > MIN_NAME_COLUMNS => *columns -= 1,
                _ => break,
            }
        }
        widths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_words_give_way_to_the_name_and_the_figures() {
        let mut table = Table::new([("", Align::Left), ("", Align::Left), ("", Align::Right)]);
        table.row(["n".repeat(63), "x".repeat(300), "123,456".to_owned()]);
        let text = table.render(Style::default(), 0);
        assert_eq!(width(text.trim_end()), WIDTH);
        assert!(text.starts_with(&"n".repeat(63)) && text.ends_with("x  123,456\n"));
    }
}
