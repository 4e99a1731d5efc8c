//! The parts that pages are made of. maud escapes the markup in every argument, and [`safe`] its control characters.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use vacsim_advisor::Finding;
use vacsim_pg::human::counted;

use super::page::Page;
use crate::charts::Chart;
use crate::terminal::{Align, Table, Tone, safe};
use crate::text::severity_tone;

const STYLE: &str = include_str!("style.css");
/// A second defence behind escaping: the browser runs no script and fetches nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// The most lines of one table or list.
pub(super) const MAX_ROWS: usize = 500;

/// A headline figure.
pub(super) struct Tile {
    label: &'static str,
    value: String,
    detail: String,
}

impl Tile {
    /// What it is, its value, and a few words more.
    pub(super) fn new(label: &'static str, value: String, detail: impl Into<String>) -> Self {
        Self { label, value, detail: detail.into() }
    }
}

/// A page being written, from top to bottom.
#[derive(Default)]
pub(super) struct Document {
    body: String,
    sections: Vec<&'static str>,
    charts: Vec<Chart>,
}

impl Document {
    /// The bytes written so far.
    pub(super) fn size(&self) -> usize {
        self.body.len()
    }

    fn push(&mut self, markup: Markup) {
        self.body += &markup.into_string();
        self.body.push('\n');
    }

    /// Starts a part that the navigation links to.
    pub(super) fn section(&mut self, title: &'static str) {
        self.push(html! { h2 id=(anchor(title)) { (title) } });
        self.sections.push(title);
    }

    pub(super) fn heading(&mut self, title: &str) {
        self.push(html! { h3 { (safe(title)) } });
    }

    pub(super) fn aside(&mut self, text: &str) {
        self.push(html! { p.faint { (safe(text)) } });
    }

    /// The answer to the page's question.
    pub(super) fn verdict(&mut self, tone: Tone, title: &str, sentences: &[String]) {
        self.push(html! {
            article.card.(class(tone)) {
                h3 { (safe(title)) }
                @for sentence in sentences.iter().take(MAX_ROWS) { p { (safe(sentence)) } }
            }
        });
    }

    /// With `source`, the scenario's quoted arguments, it offers the command that tries the remedy.
    pub(super) fn finding(&mut self, finding: &Finding, source: Option<&str>) {
        self.push(html! {
            article.card.(class(severity_tone(finding.severity))) {
                h3 { (finding.kind.title()) " " span.badge { (finding.severity.name()) } }
                p { (safe(&finding.symptom)) }
                dl {
                    @if let Some(when) = finding.when() { dt { "When" } dd { (when) } }
                    dt { "Cause" }
                    dd { (safe(&finding.cause)) }
                    @if !finding.evidence.is_empty() { dt { "Evidence" } }
                    @for line in &finding.evidence { dd { (safe(line)) } }
                    dt { "Remedy" }
                    dd { (safe(&finding.remedy)) }
                    @if !finding.sql.is_empty() {
                        dt { "SQL" }
                        dd { pre { (finding.sql.iter().flat_map(|sql| sql.lines()).map(safe).collect::<Vec<_>>().join("\n")) } }
                    }
                    @if let Some(command) = source.and_then(|source| finding.compare_command(source)) {
                        dt { "Try it" }
                        dd { code { (safe(&command)) } }
                    }
                }
            }
        });
    }

    /// Lines to be copied as they are.
    pub(super) fn script(&mut self, title: &str, text: &str) {
        self.heading(title);
        self.push(html! { pre { (text.lines().map(safe).collect::<Vec<_>>().join("\n")) } });
    }

    pub(super) fn tiles(&mut self, tiles: &[Tile]) {
        self.push(html! {
            .tiles { @for tile in tiles { .tile { (tile.label) b { (safe(&tile.value)) } (safe(&tile.detail)) } } }
        });
    }

    pub(super) fn facts(&mut self, facts: &[(impl AsRef<str>, String)]) {
        if facts.is_empty() {
            return;
        }
        self.push(html! {
            dl.facts { @for (label, text) in facts { dt { (safe(label.as_ref())) } dd { (safe(text)) } } }
        });
    }

    /// The closing section, if there is anything to say in it.
    pub(super) fn notes(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.section("What this rests on");
            self.list(notes);
        }
    }

    /// Sentences, each a bullet.
    pub(super) fn list(&mut self, sentences: &[String]) {
        self.push(html! { ul.notes { @for sentence in sentences.iter().take(MAX_ROWS) { li { (safe(sentence)) } } } });
        self.rest(sentences.len());
    }

    pub(super) fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) {
        let charts: Vec<_> = charts.into_iter().collect();
        self.push(html! { .charts { @for chart in &charts { figure.wide[chart.wide] { (PreEscaped(&chart.svg)) } } } });
        self.charts.extend(charts);
    }

    pub(super) fn table(&mut self, table: &Table) {
        self.linked_table(table, 0);
    }

    /// A table whose first `linked` rows lead to the folds of the same numbers.
    pub(super) fn linked_table(&mut self, table: &Table, linked: usize) {
        if table.is_empty() {
            return;
        }
        self.push(html! {
            .scroll { table {
                thead { tr {
                    @for (heading, align) in &table.columns {
                        th class=[cell_class(*align, Tone::Plain)] { (heading.text) }
                    }
                } }
                tbody {
                    @for (number, row) in table.rows.iter().take(MAX_ROWS).enumerate() {
                        tr {
                            @for (column, (cell, (_, align))) in row.iter().zip(&table.columns).enumerate() {
                                td class=[cell_class(*align, cell.tone)] {
                                    @if column == 0 && number < linked {
                                        a href={ "#fold-" (number) } { (cell.text) }
                                    } @else {
                                        (cell.text)
                                    }
                                }
                            }
                        }
                    }
                }
            } }
        });
        self.rest(table.rows.len());
    }

    fn rest(&mut self, rows: usize) {
        if rows > MAX_ROWS {
            let more = counted((rows - MAX_ROWS) as u64, "more line");
            self.aside(&format!("Not shown: {more}. --format json has them all."));
        }
    }

    /// A part that opens on a click. Its anchor is inside it, so that a link to it opens it too.
    pub(super) fn fold(
        &mut self,
        number: usize,
        (title, aside): (&str, &str),
        open: bool,
        fill: impl FnOnce(&mut Self),
    ) {
        let start = self.body.len();
        fill(self);
        let content = PreEscaped(self.body.split_off(start));
        self.push(html! {
            details open[open] {
                summary { (safe(title)) " " span.faint { (safe(aside)) } }
                div id={ "fold-" (number) } { (content) }
            }
        });
    }

    pub(super) fn append(&mut self, other: Self) {
        self.body += &other.body;
        self.sections.extend(other.sections);
        self.charts.extend(other.charts);
    }

    /// The page: what `kind` of result it holds, about which `subject`, under which `conditions`.
    pub(super) fn finish(self, kind: &str, subject: &str, conditions: &str) -> Page {
        let [kind, subject, conditions] = [kind, subject, conditions].map(safe);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (kind) ": " (subject) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        p.kind { (kind) }
                        h1 { (subject) }
                        p { (conditions) }
                        nav { @for title in &self.sections { a href={ "#" (anchor(title)) } { (title) } } }
                    }
                    main { (PreEscaped(&self.body)) }
                    footer { "Made by vacsim " (env!("CARGO_PKG_VERSION")) ", a simulator of PostgreSQL's autovacuum." }
                }
            }
        };
        Page { html: page.into_string() + "\n", charts: self.charts }
    }
}

fn anchor(title: &str) -> String {
    title.to_ascii_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-")
}

/// Most cells are plain figures. They get no attribute, which keeps a long table small.
fn cell_class(align: Align, tone: Tone) -> Option<String> {
    let classes = format!("{} {}", if align == Align::Left { "words" } else { "" }, class(tone));
    Some(classes.trim().to_owned()).filter(|classes| !classes.is_empty())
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
