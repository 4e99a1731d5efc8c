//! Colour and paragraphs.

use super::text::{safe, width, wrap};

/// The columns that text may fill.
pub const WIDTH: usize = 100;

/// How to write text for people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// Use ANSI colours.
    pub color: bool,
}

/// What a piece of text means to the reader. Colour only repeats what the words say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    /// Ordinary.
    #[default]
    Plain,
    /// A heading or a name.
    Strong,
    /// An aside.
    Faint,
    /// Healthy, or better.
    Good,
    /// Worth a look.
    Warn,
    /// Harmful, or worse.
    Bad,
    /// Something to type.
    Command,
}

impl Style {
    /// One line of text, made [`safe`], in its tone's colour if colour is on.
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let code = match tone {
            _ if !self.color || text.is_empty() => return safe(text).into_owned(),
            Tone::Plain => return safe(text).into_owned(),
            Tone::Strong => "1",
            Tone::Faint => "2",
            Tone::Good => "32",
            Tone::Warn => "33",
            Tone::Bad => "1;31",
            Tone::Command => "36",
        };
        format!("\x1b[{code}m{}\x1b[0m", safe(text))
    }

    /// `text`, made [`safe`] and wrapped to [`WIDTH`], hanging after a `label` in that tone. Ends with a newline.
    pub fn paragraph(self, tone: Tone, label: &str, text: &str) -> String {
        let indent = width(&safe(label));
        let lines = wrap(text, WIDTH.saturating_sub(indent).max(WIDTH / 4));
        format!("{}{}\n", self.paint(tone, label), lines.join(&format!("\n{:indent$}", "")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn painted_text_is_made_safe() {
        assert_eq!(Style { color: true }.paint(Tone::Good, "\r"), "\x1b[32m\\r\x1b[0m");
    }
}
