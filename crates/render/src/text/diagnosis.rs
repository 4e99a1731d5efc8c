//! A server's present state.

use vacsim_advisor::FindingKind;
use vacsim_diagnose::Diagnosis;

use super::page::Page;
use crate::summary::{present, watched};
use crate::terminal::{TextOptions, Tone};

const LISTED_TABLES: usize = 10;
const LISTED_DATABASES: usize = 5;
const LISTED_HOLDERS: usize = 5;

/// The findings, the state, and what could not be seen. Several servers are ranked first.
pub fn diagnosis(diagnosis: &Diagnosis, options: TextOptions) -> String {
    if diagnosis.other_servers.is_empty() {
        return of_server(diagnosis, false, options);
    }
    let servers: Vec<_> = [diagnosis].into_iter().chain(&diagnosis.other_servers).collect();
    let mut ranking = Page::new(options);
    ranking.table("Servers", ", the most urgent first", &watched::ranking(&servers));
    let shown = if diagnosis.watched.is_some() { ranking.most(1) } else { usize::MAX };
    if shown < servers.len() {
        ranking.paragraph(Tone::Faint, "  ", "The first follows. --server NAME shows another, and --all every one.");
    }
    let pages = servers.into_iter().take(shown).map(|server| of_server(server, true, options));
    [ranking.finish()].into_iter().chain(pages).collect::<Vec<_>>().join("\n")
}

fn of_server(diagnosis: &Diagnosis, is_one_of_several: bool, options: TextOptions) -> String {
    let mut page = Page::new(options);
    if let Some(name) = diagnosis.server.as_ref().filter(|_| is_one_of_several) {
        page.heading(&format!("Server {name}"), "");
    }
    if let Some((tone, title, sentence)) = present::verdict(diagnosis) {
        page.paragraph(tone, &format!("{title}. "), &sentence);
    }
    for (position, finding) in diagnosis.findings.iter().enumerate() {
        page.finding(position, finding);
        // The runbook has the same statements, with their reasons.
        if finding.kind != FindingKind::Wraparound {
            page.sql("   SQL       ", &finding.sql);
        }
    }
    if !diagnosis.runbook.is_empty() {
        page.heading("Runbook", ", in this order");
    }
    for (number, step) in (1..).zip(&diagnosis.runbook) {
        page.paragraph(Tone::Strong, &format!("{number:>3}. "), &present::step(step));
        page.sql("     ", &step.sql);
    }
    if let Some(why) = &diagnosis.explanation {
        page.heading(&why.table, "");
        page.facts(&present::explanation(why));
    }
    for (title, list) in diagnosis.watched.iter().flat_map(watched::lists) {
        page.list(title, &list);
    }
    page.heading(&present::headline(diagnosis), "");
    page.facts(&present::facts(diagnosis));
    let (shown, aside) = page.part(diagnosis.databases.len(), LISTED_DATABASES, "oldest");
    page.table("Databases", &aside, &present::databases(diagnosis, shown));
    let (shown, aside) = page.part(diagnosis.holders.len(), LISTED_HOLDERS, "oldest");
    page.table("Holders of the horizon", &aside, &present::holders(diagnosis, shown));
    page.table("Vacuums under way", "", &present::running(diagnosis));
    let (shown, aside) = page.part(diagnosis.tables.len(), LISTED_TABLES, "worst");
    page.table("Tables", &aside, &present::tables(&diagnosis.tables[..shown]));
    page.list("Not read", &present::unread(diagnosis));
    page.list("Not seen", &diagnosis.unseen);
    page.notes(&diagnosis.notes);
    if let Some(query) = &diagnosis.next_query {
        let is_above = present::is_in_a_finding(diagnosis, &query.sql);
        let which = if is_above { "the first query above" } else { "this query" };
        page.heading("To learn more", &format!(", give vacsim diagnose the result of {which} too"));
        page.paragraph(Tone::Plain, "  ", &query.why);
        if !is_above {
            page.sql("  ", std::slice::from_ref(&query.sql));
        }
    }
    page.finish()
}
