//! Results as text for a terminal: findings first, then the figures.

mod advice;

use vacsim::{Report, Scenario};
use vacsim_advisor::{Finding, Severity, shell_quote};

use crate::human::{count, counted};
use crate::summary::{self, Fact, TableView};
use crate::terminal::{Table, TextOptions, Tone, WIDTH, safe, width};

pub use advice::{compare, sweep, tune};

/// Up to this many tables are described in full; more get a line each.
const DETAILED_TABLES: usize = 2;
const LISTED_TABLES: usize = 10;
const DETAILED_FINDINGS: usize = 2;
const LISTED_STALLS: usize = 3;
const LISTED_NOTES: usize = 5;

/// The summary of a run. `source` is the scenario's arguments, already quoted, for the commands that findings offer.
pub fn run(scenario: &Scenario, report: &Report, findings: &[Finding], source: &str, options: TextOptions) -> String {
    let mut page = Page { out: String::new(), options };
    if findings.is_empty() {
        page.out += &options.paragraph(Tone::Good, "All clear. ", &summary::all_clear(report));
    }
    for (position, finding) in findings.iter().enumerate() {
        page.finding(position, finding, source);
    }
    page.heading(&summary::headline(scenario, report), "");
    page.facts(&summary::server_facts(report));
    let views = summary::ranked(report, findings);
    if views.len() <= DETAILED_TABLES {
        views.iter().for_each(|view| page.table_detail(view));
    } else {
        page.table_lines(&views);
    }
    page.table("Longest stalls", "", &summary::stall_table(report, page.most(LISTED_STALLS)));
    page.notes(&summary::notes(report));
    page.out
}

/// The tone that goes with a severity.
pub(crate) fn severity_tone(severity: Severity) -> Tone {
    match severity {
        Severity::Critical => Tone::Bad,
        Severity::Warning => Tone::Warn,
        Severity::Notice => Tone::Strong,
    }
}

struct Page {
    out: String,
    options: TextOptions,
}

impl Page {
    fn most(&self, usually: usize) -> usize {
        if self.options.all { usize::MAX } else { usually }
    }

    fn gap(&mut self) {
        if !self.out.is_empty() {
            self.out.push('\n');
        }
    }

    fn heading(&mut self, title: &str, aside: &str) {
        self.gap();
        let title = crate::terminal::shorten(&safe(title), WIDTH.saturating_sub(width(aside))).into_owned();
        self.out +=
            &format!("{}{}\n", self.options.paint(Tone::Strong, &title), self.options.paint(Tone::Faint, aside));
    }

    fn facts(&mut self, facts: &[Fact]) {
        for (label, text) in facts {
            self.out += &self.options.paragraph(Tone::Faint, &format!("  {label:<13}"), text);
        }
    }

    fn table(&mut self, title: &str, aside: &str, table: &Table) {
        if !table.is_empty() {
            self.heading(title, aside);
            self.out += &table.render(self.options, 2);
        }
    }

    fn finding(&mut self, position: usize, finding: &Finding, source: &str) {
        self.gap();
        let title = format!("{}. {} ({})", position + 1, finding.kind.title(), finding.severity.name());
        self.out += &format!("{}\n", self.options.paint(severity_tone(finding.severity), &title));
        self.out += &self.options.paragraph(Tone::Plain, "   ", &finding.symptom);
        let mut parts = Vec::new();
        if position < self.most(DETAILED_FINDINGS) {
            parts.push(("Cause", &finding.cause));
            let label = |line| if line == 0 { "Evidence" } else { "" };
            parts.extend(finding.evidence.iter().enumerate().map(|(line, text)| (label(line), text)));
        }
        parts.push(("Remedy", &finding.remedy));
        for (label, text) in parts {
            self.out += &self.options.paragraph(Tone::Faint, &format!("   {label:<10}"), text);
        }
        if !finding.compare.is_empty() {
            self.command(format!("vacsim compare {source}"), &finding.compare);
        }
    }

    /// Lines break only between arguments, after a backslash, so that the command can be pasted.
    fn command(&mut self, start: String, arguments: &[String]) {
        const LABEL: &str = "   Try       ";
        let mut lines = Vec::new();
        let mut line = start;
        let mut arguments = arguments.iter().peekable();
        while let Some(argument) = arguments.next() {
            let value = arguments.next_if(|next| argument.starts_with('-') && !next.starts_with('-'));
            let words = [argument].into_iter().chain(value).map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ");
            if LABEL.len() + width(&line) + 1 + width(&words) + 2 > WIDTH {
                lines.push(std::mem::replace(&mut line, " ".to_owned()) + " \\");
            }
            line = format!("{line} {words}");
        }
        lines.push(line);
        let painted: Vec<_> = lines.iter().map(|line| self.options.paint(Tone::Command, line)).collect();
        let indent = format!("\n{:1$}", "", LABEL.len());
        self.out += &format!("{}{}\n", self.options.paint(Tone::Faint, LABEL), painted.join(&indent));
    }

    fn table_detail(&mut self, view: &TableView<'_>) {
        self.heading(&view.name, &format!(": {}", view.caption()));
        self.facts(&view.facts());
        self.facts(view.sampling().as_slice());
        if self.options.all && !view.vacuums.is_empty() {
            self.gap();
            self.out += &view.vacuum_table(usize::MAX).render(self.options, 2);
        }
    }

    fn table_lines(&mut self, views: &[TableView<'_>]) {
        let shown = &views[..views.len().min(self.most(LISTED_TABLES))];
        let aside = if shown.len() < views.len() {
            format!(": the worst {} of {} (--all lists every one)", shown.len(), count(views.len() as u64))
        } else {
            ", worst first".to_owned()
        };
        self.table("Tables", &aside, &summary::state_table(shown));
        self.table("Their vacuums", ", and where the time went", &summary::work_table(shown));
    }

    fn notes(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.heading("What this rests on", "");
        }
        let shown = notes.len().min(self.most(LISTED_NOTES));
        let rest = (shown < notes.len())
            .then(|| format!("{} (--all lists every one)", counted((notes.len() - shown) as u64, "more note")));
        for note in notes[..shown].iter().chain(&rest) {
            self.out += &self.options.paragraph(Tone::Warn, "  - ", note);
        }
    }
}
