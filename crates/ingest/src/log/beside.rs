//! Telling a log's lines from the others of a paste, so that a logged statement is never taken for a setting.

use super::words::{self, Label};
use crate::layout::{is_rule, starts_record, without_prompt};

/// The other parts of a message, each on a line of its own.
const PARTS: [&str; 7] = ["DETAIL:", "HINT:", "CONTEXT:", "STATEMENT:", "QUERY:", "LOCATION:", "NOTICE:"];

/// The text with the lines of a log's messages left blank.
pub fn without_messages(text: &str) -> String {
    let (mut rest, mut is_in_message, mut is_in_quotes, mut is_in_statement) = (String::new(), false, false, false);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let is_own = |found: words::Found| match found.label {
            Label::Level | Label::Scans => true,
            // `dead tuples: 500` is a figure in a list.
            Label::Body(_) => line[found.end..].contains(", ") && !line[found.end..].contains('|'),
            _ => false,
        };
        let is_labelled = words::labels(line).any(is_own) || PARTS.iter().any(|part| line.contains(part));
        let is_header = lines.peek().is_some_and(|next| is_rule(next));
        let is_result = is_header || starts_record(line) || without_prompt(line) != line;
        let is_indented =
            line.starts_with('\t') || line.contains(" \t") || is_in_statement && line.starts_with([' ', ')']);
        let is_figure = line.contains(['|', '=']) || line.split(':').next().is_some_and(|name| name.contains('_'));
        let goes_on = !line.trim_matches(' ').is_empty() && !is_result && (is_indented || !is_figure);
        is_in_message = is_labelled || is_in_quotes || is_in_message && goes_on;
        if is_labelled && !is_in_quotes {
            is_in_statement = ["statement:", "STATEMENT:", "execute ", "QUERY:"].iter().any(|word| line.contains(word));
        }
        // A field of csvlog goes on until its quote is closed.
        let is_csv =
            is_in_quotes || words::labels(line).next().is_some_and(|first| line[first.start..].starts_with(','));
        is_in_quotes ^= is_csv && line.matches('"').count() % 2 == 1;
        rest.extend([if is_in_message { "" } else { line }, "\n"]);
    }
    rest
}
