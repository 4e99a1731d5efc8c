//! A result as a sequence of blocks, apart from its medium. `text`, `markdown` and `html` write it.

mod html;
mod markdown;
mod page;
mod text;

use vacsim_advisor::Severity;
use vacsim_pg::human::count;

use crate::charts::Chart;
use crate::terminal::{Table, Tone};
pub use page::Page;

/// The most lines of one table or list on a page.
const PAGE_ROWS: usize = 500;

/// How much of a result to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// What a DBA acts on, in one screen of a terminal.
    #[default]
    Screen,
    /// Every line.
    All,
    /// Charts, and as many lines as keep an HTML page small.
    Page,
}

/// A result, ready to be written as text, Markdown or HTML. It opens with what is wrong and what to do.
#[derive(Clone, Debug, Default)]
pub struct Document {
    /// What kind of result it is.
    kind: &'static str,
    /// The scenario, server or file that it is about.
    subject: String,
    /// How it was come by.
    conditions: String,
    pub(crate) detail: Detail,
    /// Something is left out for brevity.
    pub(crate) is_cut: bool,
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
enum Block {
    Section(Title),
    Heading(Title),
    Card(Card),
    Entries(Vec<Entry>),
    List(Vec<String>),
    Aside(String),
    Script(String),
    /// Its first `linked` rows lead to the folds of the same numbers.
    Table {
        table: Table,
        linked: usize,
    },
    Tiles(Vec<Tile>),
    /// `small` ones are drawn as for a phone on every screen.
    Charts {
        charts: Vec<Chart>,
        small: bool,
    },
    Fold {
        number: usize,
        title: Title,
        open: bool,
        blocks: Vec<Block>,
    },
}

#[derive(Clone, Debug)]
struct Title {
    text: String,
    aside: String,
}

/// A verdict or a finding.
#[derive(Clone, Debug, Default)]
pub(crate) struct Card {
    pub(crate) tone: Tone,
    pub(crate) title: String,
    pub(crate) severity: Option<Severity>,
    pub(crate) when: String,
    pub(crate) sentences: Vec<String>,
    pub(crate) entries: Vec<Entry>,
}

/// A label with its sentence. Without a label, it continues the one before.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub(crate) label: String,
    pub(crate) text: String,
    pub(crate) severity: Option<Severity>,
    /// It is to be pasted, so its lines stay as they are.
    pub(crate) is_code: bool,
}

/// A headline figure, with a few words more.
#[derive(Clone, Debug)]
pub(crate) struct Tile {
    label: &'static str,
    value: String,
    detail: String,
}

impl Tile {
    pub(crate) fn new(label: &'static str, value: String, detail: impl Into<String>) -> Self {
        Self { label, value, detail: detail.into() }
    }
}

impl Card {
    pub(crate) fn new(tone: Tone, title: impl Into<String>, sentences: impl IntoIterator<Item = String>) -> Self {
        Self { tone, title: title.into(), sentences: sentences.into_iter().collect(), ..Self::default() }
    }

    /// With a badge, and in its tone if that is a warning or worse.
    pub(crate) fn with_severity(self, severity: Option<Severity>) -> Self {
        let tone = severity.filter(|severity| *severity >= Severity::Warning).map_or(self.tone, tone_of);
        Self { tone, severity, ..self }
    }
}

impl Entry {
    pub(crate) fn code(label: &str, text: String) -> Self {
        Self { is_code: true, ..(label, text).into() }
    }
}

impl<Label: Into<String>> From<(Label, String)> for Entry {
    fn from((label, text): (Label, String)) -> Self {
        Self { label: label.into(), text, ..Self::default() }
    }
}

pub(crate) fn tone_of(severity: Severity) -> Tone {
    match severity {
        Severity::Critical => Tone::Bad,
        Severity::Warning => Tone::Warn,
        Severity::Notice => Tone::Plain,
    }
}

impl Document {
    pub(crate) fn new(kind: &'static str, subject: &str, conditions: String, detail: Detail) -> Self {
        Self { kind, subject: subject.to_owned(), conditions, detail, ..Self::default() }
    }

    /// How many lines of a list to show, if a screen has room for so many.
    pub(crate) fn most(&self, on_screen: usize) -> usize {
        match self.detail {
            Detail::Screen => on_screen,
            Detail::All => usize::MAX,
            Detail::Page => PAGE_ROWS,
        }
    }

    pub(crate) fn is_screen(&self) -> bool {
        self.detail == Detail::Screen
    }

    /// Starts a part, which is left out if nothing comes under it.
    pub fn section(&mut self, title: impl Into<String>, aside: impl Into<String>) -> &mut Self {
        self.blocks.truncate(filled(&self.blocks).len());
        self.push(Block::Section(Title { text: title.into(), aside: aside.into() }))
    }

    /// The same within a part.
    pub fn heading(&mut self, title: impl Into<String>, aside: impl Into<String>) -> &mut Self {
        self.blocks.pop_if(|last| matches!(last, Block::Heading(_)));
        self.push(Block::Heading(Title { text: title.into(), aside: aside.into() }))
    }

    /// Lines to be pasted, under their title.
    pub fn script(&mut self, title: &str, text: &str) -> &mut Self {
        self.heading(title, "").push(Block::Script(text.to_owned()))
    }

    /// Sentences, each a bullet. A screen shows the first few.
    pub fn list(&mut self, sentences: &[String], on_screen: usize) -> &mut Self {
        let shown = self.cut(sentences.len(), on_screen);
        self.push_if(shown > 0, Block::List(sentences[..shown].to_vec()))
    }

    /// Adds blocks right after the opening verdicts.
    pub fn after_verdicts(mut self, fill: impl FnOnce(&mut Self)) -> Self {
        let opening = self.blocks.iter().take_while(|block| !matches!(block, Block::Section(_))).count();
        let rest = self.blocks.split_off(opening);
        fill(&mut self);
        self.blocks.truncate(filled(&self.blocks).len());
        self.blocks.extend(rest);
        self
    }

    pub(crate) fn card(&mut self, card: Card) -> &mut Self {
        self.push(Block::Card(card))
    }

    /// Those without a sentence are left out.
    pub(crate) fn entries(&mut self, entries: impl IntoIterator<Item = impl Into<Entry>>) -> &mut Self {
        let entries: Vec<Entry> =
            entries.into_iter().map(Into::into).filter(|it: &Entry| !it.text.is_empty()).collect();
        self.push_if(!entries.is_empty(), Block::Entries(entries))
    }

    pub(crate) fn aside(&mut self, text: impl Into<String>) -> &mut Self {
        let text = text.into();
        self.push_if(!text.is_empty(), Block::Aside(text))
    }

    pub(crate) fn table(&mut self, table: Table, on_screen: usize) -> &mut Self {
        self.linked_table(table, on_screen, 0)
    }

    pub(crate) fn linked_table(&mut self, mut table: Table, on_screen: usize, linked: usize) -> &mut Self {
        let shown = self.cut(table.rows.len(), on_screen);
        table.rows.truncate(shown);
        self.push_if(shown > 0, Block::Table { table, linked })
    }

    /// The closing part. A screen has one of each set of notes that differ only in their names and numbers.
    pub(crate) fn notes(&mut self, notes: &[String], on_screen: usize) -> &mut Self {
        let mut seen = std::collections::HashSet::new();
        let wording = |note: &String| {
            let is_plain = |word: &&str| word.trim_end_matches(['.', ',', ';', ':']).chars().all(char::is_alphabetic);
            note.split(' ').filter(|word| !self.is_screen() || is_plain(word)).collect::<Vec<_>>().join(" ")
        };
        let (mut distinct, repeated): (Vec<_>, Vec<_>) =
            notes.iter().cloned().partition(|note| seen.insert(wording(note)));
        let on_screen = on_screen.min(distinct.len());
        distinct.extend(repeated.into_iter().filter(|_| self.is_screen()));
        self.section("What this rests on", "").list(&distinct, on_screen)
    }

    pub(crate) fn tiles(&mut self, tiles: Vec<Tile>) -> &mut Self {
        self.push_if(self.detail == Detail::Page, Block::Tiles(tiles))
    }

    /// They are drawn only for a page.
    pub(crate) fn charts<Charts: IntoIterator<Item = Chart>>(&mut self, draw: impl FnOnce() -> Charts) -> &mut Self {
        self.sized_charts(false, draw)
    }

    pub(crate) fn sized_charts<Charts: IntoIterator<Item = Chart>>(
        &mut self,
        small: bool,
        draw: impl FnOnce() -> Charts,
    ) -> &mut Self {
        let charts: Vec<_> = (self.detail == Detail::Page).then(draw).into_iter().flatten().collect();
        self.push_if(!charts.is_empty(), Block::Charts { charts, small })
    }

    /// A part that a page opens on a click, and elsewhere a section. Returns the bytes of its charts.
    pub(crate) fn fold(
        &mut self,
        number: usize,
        (text, aside): (&str, &str),
        open: bool,
        fill: impl FnOnce(&mut Self),
    ) -> usize {
        if self.detail != Detail::Page {
            fill(self.section(text, aside));
            return 0;
        }
        let mut inner = Self { detail: self.detail, ..Self::default() };
        fill(&mut inner);
        let bytes = |block: &Block| match block {
            Block::Charts { charts, small } => {
                charts.iter().map(|chart| chart.narrow.len() + if *small { 0 } else { chart.svg.len() }).sum()
            }
            _ => 0,
        };
        let (bytes, title) =
            (inner.blocks.iter().map(bytes).sum(), Title { text: text.to_owned(), aside: aside.to_owned() });
        self.is_cut |= inner.is_cut;
        self.push(Block::Fold { number, title, open, blocks: inner.blocks });
        bytes
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.is_cut |= other.is_cut;
        if matches!(other.blocks.first(), Some(Block::Section(_))) {
            self.blocks.truncate(filled(&self.blocks).len());
        }
        self.blocks.extend(other.blocks);
    }

    /// How many of some lines to show. If that is not all, their title says so.
    fn cut(&mut self, all: usize, on_screen: usize) -> usize {
        let shown = all.min(self.most(on_screen));
        if shown < all {
            self.is_cut = true;
            let part = format!("{} of {}", count(shown as u64), count(all as u64));
            match self.blocks.last_mut() {
                Some(Block::Section(title) | Block::Heading(title)) if title.aside.is_empty() => title.aside = part,
                Some(Block::Section(title) | Block::Heading(title)) => title.aside = format!("{part}, {}", title.aside),
                _ => self.blocks.push(Block::Aside(format!("The first {part}:"))),
            }
        }
        shown
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.push_if(true, block)
    }

    fn push_if(&mut self, is_wanted: bool, block: Block) -> &mut Self {
        self.blocks.extend(is_wanted.then_some(block));
        self
    }

    /// The conditions, and where to find what is left out.
    fn footer(&self) -> String {
        let rest =
            if self.is_screen() { "--all shows the rest." } else { "--format json has the lines that are left out." };
        let conditions = Some(format!("{}.", self.conditions)).filter(|_| !self.conditions.is_empty());
        conditions.into_iter().chain(self.is_cut.then(|| rest.to_owned())).collect::<Vec<_>>().join(" ")
    }
}

/// Without the titles at the end, which have nothing under them.
fn filled(blocks: &[Block]) -> &[Block] {
    let empty = blocks.iter().rev().take_while(|block| matches!(block, Block::Section(_) | Block::Heading(_)));
    &blocks[..blocks.len() - empty.count()]
}
