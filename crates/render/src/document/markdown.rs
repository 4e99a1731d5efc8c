//! A document in GitHub's Markdown, as a comment for a pull request or a ticket.

use super::{Block, Document, Entry, Title, filled};
use crate::terminal::{Align, Table, safe};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

impl Document {
    /// As Markdown. Charts are left out.
    pub fn markdown(&self) -> String {
        let mut comment = format!("### {}: {}\n\n", self.kind, text(&self.subject));
        for part in parts(&self.blocks) {
            if comment.len() + part.len() > MAX_BYTES {
                return comment + "The rest is too long for a comment; `--format json` has it all.\n";
            }
            comment += &(part + "\n\n");
        }
        format!("{comment}Made by vacsim. {}\n", text(&self.footer()))
    }
}

fn parts(blocks: &[Block]) -> Vec<String> {
    let words = |title: &Title| {
        text(&format!("{}{}{}", title.text, if title.aside.is_empty() { "" } else { ": " }, title.aside))
    };
    let bullets = |sentences: &[String]| sentences.iter().map(|it| format!("- {}", text(it))).collect::<Vec<_>>();
    let part = |block: &Block| match block {
        Block::Section(title) => format!("#### {}", words(title)),
        Block::Heading(title) => format!("##### {}", words(title)),
        Block::Card(card) => {
            let badge = card.severity.map(|severity| format!(" ({})", severity.name())).unwrap_or_default();
            let title = format!("**{}{badge}** {}", text(card.title.trim()), text(&card.when)).trim_end().to_owned();
            let lines = bullets(&card.sentences).into_iter().chain(card.entries.iter().map(entry));
            format!("{title}\n\n{}", lines.collect::<Vec<_>>().join("\n"))
        }
        Block::Entries(entries) => entries.iter().map(entry).collect::<Vec<_>>().join("\n"),
        Block::List(sentences) => bullets(sentences).join("\n"),
        Block::Aside(aside) => text(aside),
        Block::Script(script) => code(script, ""),
        Block::Table { table: rows, .. } => table(rows),
        Block::Fold { title, blocks, .. } => format!("##### {}\n\n{}", words(title), parts(blocks).join("\n\n")),
        Block::Tiles(_) | Block::Charts { .. } => String::new(),
    };
    filled(blocks).iter().map(part).filter(|part| !part.is_empty()).collect()
}

fn entry(entry: &Entry) -> String {
    let label = if entry.label.is_empty() { String::new() } else { format!("**{}** ", text(&entry.label)) };
    match entry.severity {
        _ if entry.is_code => format!("- {label}\n{}", code(&entry.text, "  ")),
        Some(severity) => format!("- {label}{} ({})", text(&entry.text), severity.name()),
        None => format!("- {label}{}", text(&entry.text)),
    }
}

/// Within a fence that nothing in it can close.
fn code(script: &str, indent: &str) -> String {
    let fence = "`".repeat(script.split(|it| it != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    let lines = [fence.as_str()].into_iter().chain(script.lines()).chain([fence.as_str()]);
    lines.map(|line| format!("{indent}{}", safe(line))).collect::<Vec<_>>().join("\n")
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
        assert_eq!(super::code("a\n```\nb", ""), "````\na\n```\nb\n````");
    }
}
