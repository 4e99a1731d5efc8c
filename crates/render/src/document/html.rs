//! A document as one self-contained page: no script, and nothing to fetch.
//!
//! maud escapes the markup in every argument, and [`safe`] its control characters.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use vacsim_advisor::Severity;

use super::{Block, Document, Entry, Page, Title, filled, tone_of};
use crate::charts::Chart;
use crate::terminal::{Align, Cell, Table, Tone, safe, width};

const STYLE: &str = include_str!("style.css");
/// For a table that needs `PIXELS` and has fewer: each row becomes a small grid of labelled cells.
const STACKED: &str = include_str!("stacked.css");
/// A second defence behind escaping: the browser runs no script and fetches nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// A longer word may be broken anywhere.
const LONG_WORD: usize = 14;
/// The width of a character in a table in the widest common font, and the room around a cell, in pixels.
const CHARACTER_PX: usize = 9;
const PADDING_PX: usize = 16;

impl Document {
    /// As HTML, with its charts.
    pub fn html(&self) -> Page {
        let mut writer = Writer::default();
        let main = writer.blocks(&self.blocks);
        let stacked: String = writer.table_widths.iter().map(|px| STACKED.replace("PIXELS", &px.to_string())).collect();
        let sections = filled(&self.blocks).iter().filter_map(|block| match block {
            Block::Section(title) => Some(&title.text),
            _ => None,
        });
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (self.kind) ": " (safe(&self.subject)) }
                    style { (PreEscaped(STYLE)) (PreEscaped(stacked)) }
                }
                body {
                    header {
                        p.kind { (self.kind) }
                        h1 { (safe(&self.subject)) }
                        p { (safe(&self.footer())) }
                        nav { @for title in sections { a href={ "#" (anchor(title)) } { (safe(title)) } } }
                    }
                    main { (main) }
                    footer { "Made by vacsim " (env!("CARGO_PKG_VERSION")) ", a simulator of PostgreSQL's autovacuum." }
                }
            }
        };
        Page { html: page.into_string() + "\n", charts: writer.charts }
    }
}

#[derive(Default)]
struct Writer {
    charts: Vec<Chart>,
    table_widths: BTreeSet<usize>,
}

impl Writer {
    fn blocks(&mut self, blocks: &[Block]) -> Markup {
        html! { @for block in filled(blocks) { (self.block(block)) "\n" } }
    }

    fn block(&mut self, block: &Block) -> Markup {
        match block {
            Block::Section(words) => html! { h2 id=(anchor(&words.text)) { (title(words)) } },
            Block::Heading(words) => html! { h3 { (title(words)) } },
            Block::Card(card) => html! {
                article.card.(class(card.tone)) {
                    h3 { (safe(&card.title)) (badge(card.severity)) " " span.faint { (safe(&card.when)) } }
                    @for sentence in &card.sentences { p { (safe(sentence)) } }
                    @if !card.entries.is_empty() { dl { (entries(&card.entries)) } }
                }
            },
            Block::Entries(all) => html! { dl.facts { (entries(all)) } },
            Block::List(sentences) => html! { ul.notes { @for sentence in sentences { li { (safe(sentence)) } } } },
            Block::Aside(text) => html! { p.faint { (safe(text)) } },
            Block::Script(text) => code(text),
            Block::Table { table, linked } => self.table(table, *linked),
            Block::Tiles(tiles) => html! {
                .tiles { @for tile in tiles { .tile { (tile.label) b { (safe(&tile.value)) } (safe(&tile.detail)) } } }
            },
            Block::Charts { charts, small } => {
                self.charts.extend_from_slice(charts);
                html! {
                    .charts.small[*small] { @for chart in charts {
                        figure.wide[chart.wide] {
                            @if !small { .roomy { (PreEscaped(&chart.svg)) } }
                            .narrow { (PreEscaped(&chart.narrow)) }
                        }
                    } }
                }
            }
            // The anchor is inside, so that a link to it opens the fold.
            Block::Fold { number, title: words, open, blocks } => html! {
                details open[*open] { summary { (title(words)) } div id={ "fold-" (number) } { (self.blocks(blocks)) } }
            },
        }
    }

    fn table(&mut self, table: &Table, linked: usize) -> Markup {
        let needed_px = least_width_px(table).next_multiple_of(40);
        self.table_widths.insert(needed_px);
        html! {
            .scroll { table class={ "needs-" (needed_px) } {
                thead { tr { @for (heading, align) in &table.columns { th class=[cell_class(heading, *align)] { (heading.text) } } } }
                tbody { @for (number, row) in table.rows.iter().enumerate() {
                    tr { @for (column, (cell, (heading, align))) in row.iter().zip(&table.columns).enumerate() {
                        td class=[cell_class(cell, *align)] data-of=(heading.text) {
                            @match cell.text.split_once(" (").filter(|_| *align == Align::Right) {
                                _ if column == 0 && number < linked => a href={ "#fold-" (number) } { (cell.text) },
                                Some((figure, rest)) => { (figure) span { " (" (rest) } },
                                None => (cell.text),
                            }
                        }
                    } }
                } }
            } }
        }
    }
}

fn title(title: &Title) -> Markup {
    html! { (safe(&title.text)) @if !title.aside.is_empty() { " " span.faint { (safe(&title.aside)) } } }
}

fn badge(severity: Option<Severity>) -> Markup {
    html! { @if let Some(severity) = severity { " " span.badge.(class(tone_of(severity))) { (severity.name()) } } }
}

fn code(text: &str) -> Markup {
    html! { pre { (text.lines().map(safe).collect::<Vec<_>>().join("\n")) } }
}

fn entries(entries: &[Entry]) -> Markup {
    html! { @for entry in entries {
        @if !entry.label.is_empty() { dt { (safe(&entry.label)) } }
        dd { @if entry.is_code { (code(&entry.text)) } @else { (safe(&entry.text)) (badge(entry.severity)) } }
    } }
}

fn anchor(title: &str) -> String {
    title.to_ascii_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-")
}

fn longest_word(text: &str) -> usize {
    text.split(' ').map(width).max().unwrap_or(0)
}

/// With every cell broken wherever it may be. A figure is not, but what follows it in brackets is.
fn least_width_px(table: &Table) -> usize {
    let column = |(at, (heading, align)): (usize, &(Cell, Align))| {
        let unbroken = |cell: &Cell| match (align, cell.text.split_once(" (")) {
            (Align::Left, _) => longest_word(&cell.text).min(LONG_WORD),
            (Align::Right, Some((figure, rest))) => width(figure).max(longest_word(rest) + 1),
            (Align::Right, None) => width(&cell.text),
        };
        let cells = table.rows.iter().map(|row| unbroken(&row[at]));
        cells.fold(longest_word(&heading.text).min(LONG_WORD), usize::max) * CHARACTER_PX + PADDING_PX
    };
    table.columns.iter().enumerate().map(column).sum()
}

/// Most cells are plain figures. They get no attribute, which keeps a long table small.
fn cell_class(cell: &Cell, align: Align) -> Option<String> {
    let classes =
        [(align == Align::Left, "words"), (longest_word(&cell.text) > LONG_WORD, "long"), (true, class(cell.tone))];
    let classes: Vec<_> =
        classes.into_iter().filter(|(holds, name)| *holds && !name.is_empty()).map(|it| it.1).collect();
    (!classes.is_empty()).then(|| classes.join(" "))
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain | Tone::Command => "",
        Tone::Strong => "strong",
        Tone::Faint => "faint",
        Tone::Good => "good",
        Tone::Warn => "warn",
        Tone::Bad => "bad",
    }
}
