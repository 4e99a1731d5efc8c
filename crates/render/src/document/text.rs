//! A document as text for a terminal.

use super::{Block, Card, Document, Entry, Title, filled, tone_of};
use crate::terminal::{Style, Tone, WIDTH, safe, width};

impl Document {
    /// As text. Charts are left out.
    pub fn text(&self, style: Style) -> String {
        let mut text = Text { out: String::new(), style };
        text.blocks(&self.blocks);
        let footer = self.footer();
        if !footer.is_empty() {
            text.gap();
            text.out += &style.paragraph(Tone::Plain, "", &footer);
        }
        text.out
    }
}

struct Text {
    out: String,
    style: Style,
}

impl Text {
    fn blocks(&mut self, blocks: &[Block]) {
        let mut follows_title = false;
        for block in filled(blocks) {
            match block {
                Block::Section(title) | Block::Heading(title) => self.title(title, follows_title),
                Block::Card(card) => self.card(card, follows_title),
                Block::Entries(entries) => self.entries("  ", entries),
                Block::List(sentences) => sentences.iter().for_each(|it| self.paragraph(Tone::Warn, "  - ", it)),
                Block::Aside(text) => self.paragraph(Tone::Plain, "  ", text),
                Block::Script(text) => self.code("  ", text),
                Block::Table { table, .. } => {
                    self.gap_unless(follows_title);
                    self.out += &table.render(self.style, 2);
                }
                Block::Fold { title, blocks, .. } => {
                    self.title(title, false);
                    self.blocks(blocks);
                }
                Block::Tiles(_) | Block::Charts { .. } => {}
            }
            follows_title = matches!(block, Block::Section(_) | Block::Heading(_));
        }
    }

    fn gap(&mut self) {
        self.gap_unless(false);
    }

    fn gap_unless(&mut self, is_joined: bool) {
        if !is_joined && !self.out.is_empty() {
            self.out.push('\n');
        }
    }

    fn paragraph(&mut self, tone: Tone, label: &str, text: &str) {
        self.out += &self.style.paragraph(tone, label, text);
    }

    fn title(&mut self, Title { text, aside }: &Title, follows_title: bool) {
        self.gap_unless(follows_title);
        self.paragraph(Tone::Strong, &format!("{text}{}", if aside.is_empty() { "" } else { ": " }), aside);
    }

    fn card(&mut self, card: &Card, follows_title: bool) {
        let badge = card.severity.map(|severity| format!(" ({})", severity.name())).unwrap_or_default();
        let title = format!("{}{badge}", card.title);
        let tone = if card.tone == Tone::Plain { Tone::Strong } else { card.tone };
        self.gap_unless(follows_title);
        let fits = !card.when.is_empty() && width(&title) + width(&card.when) + 2 <= WIDTH;
        let (end, beside, below) = if fits { (". ", card.when.as_str(), None) } else { ("", "", Some(&card.when)) };
        self.paragraph(tone, &(title + end), beside);
        let sentences = below.into_iter().chain(&card.sentences).filter(|sentence| !sentence.is_empty());
        sentences.for_each(|sentence| self.paragraph(Tone::Plain, "  ", sentence));
        self.entries("  ", &card.entries);
    }

    fn entries(&mut self, indent: &str, entries: &[Entry]) {
        let columns = entries.iter().map(|entry| width(&safe(&entry.label))).max().unwrap_or(0) + 2;
        for Entry { label, text, severity, is_code } in entries {
            let label = format!("{indent}{label}{}", " ".repeat(columns - width(&safe(label))));
            match severity {
                _ if *is_code => self.code(&label, text),
                Some(severity) => self.paragraph(tone_of(*severity), &label, &format!("{text} ({})", severity.name())),
                None => self.paragraph(Tone::Faint, &label, text),
            }
        }
    }

    /// Never wrapped, so that it can be pasted.
    fn code(&mut self, label: &str, text: &str) {
        let blank = " ".repeat(width(label));
        for (number, line) in text.lines().enumerate() {
            let label = self.style.paint(Tone::Faint, if number == 0 { label } else { &blank });
            self.out += &format!("{label}{}\n", self.style.paint(Tone::Command, line));
        }
    }
}
