//! Titled parts of a text.

use crate::terminal::{Table, TextOptions, Tone};

/// A table under its title, after a blank line; nothing if it has no rows.
pub(super) fn section(title: &str, table: &Table, options: TextOptions) -> String {
    if table.is_empty() {
        return String::new();
    }
    format!("\n{}\n{}", options.paint(Tone::Strong, title), table.render(options, 2))
}

/// Sentences under their title, likewise.
pub(super) fn list(title: &str, sentences: &[String], options: TextOptions) -> String {
    if sentences.is_empty() {
        return String::new();
    }
    let items: String = sentences.iter().map(|sentence| options.paragraph(Tone::Warn, "  - ", sentence)).collect();
    format!("\n{}\n{items}", options.paint(Tone::Strong, title))
}
