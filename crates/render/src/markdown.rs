//! A comparison as a comment for a pull request, in GitHub's Markdown.

use vacsim_advisor::{Comparison, Difference};
use vacsim_pg::human::counted;

use crate::advice::compare::{conditions, difference_table, notes, verdict};
use crate::charts::compare::label;
use crate::terminal::{Align, Table, safe};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;
const LISTED_DIFFERENCES: usize = 10;
const LISTED_NOTES: usize = 20;

/// What each variant brings and what mends that, then the figures that differ. The baseline and the notes are folded.
pub fn compare(comparison: &Comparison) -> String {
    let mut parts = Vec::new();
    for (position, outcome) in comparison.variants.iter().enumerate().skip(1) {
        parts.push(format!("### vacsim: {}", text(&label(outcome))));
        let worst = outcome.brought().map(|finding| finding.severity).max();
        parts.extend(worst.map(|severity| format!("**The worst new finding: {}.**", severity.name())));
        let remedies =
            outcome.brought().map(|it| format!("To mend \"{}\": {} {}", it.kind.title(), it.cause, it.remedy));
        parts.push(list(verdict(comparison, position).1.into_iter().chain(remedies)));
    }
    let heading = |position: usize| match (position, comparison.variants.len()) {
        (0, _) => "before".to_owned(),
        (_, 2) => "after".to_owned(),
        _ => label(&comparison.variants[position]),
    };
    let columns: Vec<_> = (0..comparison.variants.len()).map(|position| (position, heading(position))).collect();
    let notable =
        |all: &[Difference]| all.iter().filter(|it| it.notable).take(LISTED_DIFFERENCES).cloned().collect::<Vec<_>>();
    let differences = [notable(&comparison.differences), notable(&comparison.tables)].concat();
    parts.extend((!differences.is_empty()).then(|| table(&difference_table(&columns, &differences))));
    parts.push(fold("The baseline", &list([conditions(comparison) + "."].into_iter().chain(verdict(comparison, 0).1))));
    let mut notes = notes(comparison);
    if notes.len() > LISTED_NOTES {
        let rest = notes.split_off(LISTED_NOTES);
        notes.push(format!("{}; --format json has them all.", counted(rest.len() as u64, "more note")));
    }
    parts.extend((!notes.is_empty()).then(|| fold("What this rests on", &list(notes))));
    let mut comment = String::new();
    for part in parts {
        if comment.len() + part.len() > MAX_BYTES {
            return comment + "The rest is too long for a comment; `--format json` has it all.\n";
        }
        comment += &(part + "\n\n");
    }
    comment.trim_end().to_owned() + "\n"
}

/// Text that makes no markup, and that GitHub turns into no link, mention or emoji.
fn text(plain: &str) -> String {
    let (plain, mut written) = (safe(plain), String::new());
    let mut characters = plain.chars().peekable();
    while let Some(character) = characters.next() {
        if "\\`*_[]<>|~#&$!".contains(character) {
            written.push('\\');
        }
        written.push(character);
        // GitHub looks for these after it has undone the escapes, so a joiner of no width goes between.
        let goes_on = |is_part: fn(&char) -> bool, next: Option<&char>| next.is_some_and(is_part);
        let starts_something = match character {
            '@' | '#' => goes_on(|next| next.is_alphanumeric(), characters.peek()),
            ':' => goes_on(|next| *next == '/', characters.peek()),
            '.' => written.ends_with("www."),
            _ => false,
        };
        written.extend(starts_something.then_some('\u{2060}'));
    }
    written
}

fn list(sentences: impl IntoIterator<Item = String>) -> String {
    sentences.into_iter().map(|sentence| format!("- {}", text(&sentence))).collect::<Vec<_>>().join("\n")
}

fn fold(title: &str, body: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{body}\n\n</details>")
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let headings = table.columns.iter().map(|(heading, _)| text(&heading.text)).collect();
    let rules =
        table.columns.iter().map(|(_, align)| if *align == Align::Left { "---" } else { "--:" }.to_owned()).collect();
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| text(&cell.text)).collect());
    [headings, rules].into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_text() {
        assert_eq!(super::text("a_b|<i>[x](y)\n"), r"a\_b\|\<i\>\[x\](y)\\n");
        assert_eq!(super::text("@all http://x"), "@\u{2060}all http:\u{2060}//x");
    }
}
