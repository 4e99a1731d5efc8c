//! The parts that pages are made of. Every tag is written here, and every argument is escaped here.

use vacsim_advisor::Finding;

use super::Page;
use crate::charts::Chart;
use crate::human::counted;
use crate::markup::escape;
use crate::terminal::{Align, Table, Tone};
use crate::text::severity_tone;

const STYLE: &str = include_str!("style.css");
/// A second defence behind escaping: the browser runs no script and fetches nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// The most lines of one table or list.
pub(super) const MOST_ROWS: usize = 500;

/// A headline figure: what it is, its value, and a few words more.
pub(super) type Tile = (&'static str, String, String);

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

    /// Starts a part that the navigation links to.
    pub(super) fn section(&mut self, title: &'static str) {
        self.body += &format!("<h2 id=\"{}\">{}</h2>\n", anchor(title), escape(title));
        self.sections.push(title);
    }

    pub(super) fn heading(&mut self, title: &str) {
        self.body += &format!("<h3>{}</h3>\n", escape(title));
    }

    pub(super) fn aside(&mut self, text: &str) {
        self.body += &format!("<p class=\"faint\">{}</p>\n", escape(text));
    }

    /// The answer to the page's question.
    pub(super) fn verdict(&mut self, tone: Tone, title: &str, sentences: &[String]) {
        self.body += &format!("<article class=\"card {}\"><h3>{}</h3>", class(tone), escape(title));
        self.body.extend(sentences.iter().take(MOST_ROWS).map(|sentence| format!("<p>{}</p>", escape(sentence))));
        self.body += "</article>\n";
    }

    /// With `source`, the scenario's quoted arguments, it offers the command that tries the remedy.
    pub(super) fn finding(&mut self, finding: &Finding, source: Option<&str>) {
        let tone = class(severity_tone(finding.severity));
        let (title, severity, symptom) = (finding.kind.title(), finding.severity.name(), escape(&finding.symptom));
        let mut parts = format!("<dt>Cause</dt><dd>{}</dd>", escape(&finding.cause));
        if !finding.evidence.is_empty() {
            parts += "<dt>Evidence</dt>";
            parts.extend(finding.evidence.iter().map(|line| format!("<dd>{}</dd>", escape(line))));
        }
        parts += &format!("<dt>Remedy</dt><dd>{}</dd>", escape(&finding.remedy));
        if let Some(command) = source.and_then(|source| finding.compare_command(source)) {
            parts += &format!("<dt>Try it</dt><dd><code>{}</code></dd>", escape(&command));
        }
        self.body += &format!(
            "<article class=\"card {tone}\"><h3>{title} <span class=\"badge\">{severity}</span></h3>\
             <p>{symptom}</p><dl>{parts}</dl></article>\n"
        );
    }

    /// Lines to be copied as they are.
    pub(super) fn script(&mut self, title: &str, text: &str) {
        self.heading(title);
        self.body += &format!("<pre>{}</pre>\n", text.lines().map(escape).collect::<Vec<_>>().join("\n"));
    }

    pub(super) fn tiles(&mut self, tiles: &[Tile]) {
        let tile = |(label, value, more): &Tile| {
            format!("<div class=\"tile\">{}<b>{}</b>{}</div>", escape(label), escape(value), escape(more))
        };
        self.body += &format!("<div class=\"tiles\">{}</div>\n", tiles.iter().map(tile).collect::<String>());
    }

    pub(super) fn facts(&mut self, facts: &[(impl AsRef<str>, String)]) {
        let facts =
            facts.iter().map(|(label, text)| format!("<dt>{}</dt><dd>{}</dd>", escape(label.as_ref()), escape(text)));
        self.body += &format!("<dl class=\"facts\">{}</dl>\n", facts.collect::<String>());
    }

    /// The closing section, if there is anything to say in it.
    pub(super) fn notes(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.section("What this rests on");
            let items: String = notes.iter().take(MOST_ROWS).map(|note| format!("<li>{}</li>", escape(note))).collect();
            self.body += &format!("<ul class=\"notes\">{items}</ul>\n");
            self.rest(notes.len());
        }
    }

    pub(super) fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) {
        self.body += "<div class=\"charts\">\n";
        for chart in charts {
            let class = if chart.wide { " class=\"wide\"" } else { "" };
            self.body += &format!("<figure{class}>{}</figure>\n", chart.svg);
            self.charts.push(chart);
        }
        self.body += "</div>\n";
    }

    pub(super) fn table(&mut self, table: &Table) {
        self.linked_table(table, 0);
    }

    /// A table whose first `linked` rows lead to the folds of the same numbers.
    pub(super) fn linked_table(&mut self, table: &Table, linked: usize) {
        if table.is_empty() {
            return;
        }
        let cell = |tag: &str, align: Align, tone: Tone, content: String| {
            let classes = format!("{} {}", if align == Align::Left { "words" } else { "" }, class(tone));
            match classes.trim() {
                "" => format!("<{tag}>{content}</{tag}>"),
                classes => format!("<{tag} class=\"{classes}\">{content}</{tag}>"),
            }
        };
        let headings =
            table.columns.iter().map(|(heading, align)| cell("th", *align, Tone::Plain, escape(&heading.text)));
        self.body +=
            &format!("<div class=\"scroll\"><table><thead><tr>{}</tr></thead><tbody>\n", headings.collect::<String>());
        for (number, row) in table.rows.iter().take(MOST_ROWS).enumerate() {
            self.body += "<tr>";
            for (column, (content, (_, align))) in row.iter().zip(&table.columns).enumerate() {
                let mut text = escape(&content.text);
                if column == 0 && number < linked {
                    text = format!("<a href=\"#fold-{number}\">{text}</a>");
                }
                self.body += &cell("td", *align, content.tone, text);
            }
            self.body += "</tr>\n";
        }
        self.body += "</tbody></table></div>\n";
        self.rest(table.rows.len());
    }

    fn rest(&mut self, rows: usize) {
        if rows > MOST_ROWS {
            self.aside(&format!(
                "Not shown: {}. --format json has them all.",
                counted((rows - MOST_ROWS) as u64, "more line")
            ));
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
        let (title, aside, open) = (escape(title), escape(aside), if open { " open" } else { "" });
        self.body += &format!(
            "<details{open}><summary>{title} <span class=\"faint\">{aside}</span></summary><div id=\"fold-{number}\">\n"
        );
        fill(self);
        self.body += "</div></details>\n";
    }

    pub(super) fn append(&mut self, other: Self) {
        self.body += &other.body;
        self.sections.extend(other.sections);
        self.charts.extend(other.charts);
    }

    /// The page: what `kind` of result it holds, about which `subject`, under which `conditions`.
    pub(super) fn finish(self, kind: &str, subject: &str, conditions: &str) -> Page {
        let [kind, subject, conditions] = [kind, subject, conditions].map(escape);
        let link = |title: &&str| format!("<a href=\"#{}\">{}</a>", anchor(title), escape(title));
        let (links, body) = (self.sections.iter().map(link).collect::<String>(), self.body);
        let version = env!("CARGO_PKG_VERSION");
        let html = format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{kind}: {subject}</title>
<style>
{STYLE}</style>
</head>
<body>
<header><p class="kind">{kind}</p><h1>{subject}</h1><p>{conditions}</p><nav>{links}</nav></header>
<main>
{body}</main>
<footer>Predicted by vacsim {version}, a simulator of PostgreSQL's autovacuum.</footer>
</body>
</html>
"#
        );
        Page { html, charts: self.charts }
    }
}

fn anchor(title: &str) -> String {
    title.to_ascii_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-")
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
