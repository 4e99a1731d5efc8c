//! The findings of a result, each with what the changes do to it.

use std::collections::BTreeSet;

use serde::Serialize;
use vacsim_advisor::{Baseline, Finding, FindingKind};

use crate::edits::Resolved;
use crate::shown::Shown;
use crate::trials::{self, Trial};

#[derive(Serialize)]
pub(super) struct Entry {
    fate: Fate,
    title: &'static str,
    when: Option<String>,
    /// Of one that remains: the tables that no longer have it, and those that have it only now.
    cured_tables: Vec<String>,
    new_tables: Vec<String>,
    /// The ways to try its remedy.
    trials: Vec<Trial>,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Fate {
    /// There is no change.
    Present,
    New,
    Remains,
    Cured,
}

/// What is wrong with the changes made, the worst first, and then what they cure.
pub(super) fn entries(baseline: &Baseline, resolved: &Resolved, shown: &Shown) -> Vec<Entry> {
    let [before, after] = [&shown.before, &shown.after].map(|side| &side.outcome().findings[..]);
    let has = |findings: &[Finding], kind| findings.iter().any(|it| it.kind == kind);
    let entry = |finding: &Finding, fate: Fate| {
        let [had, has] = [before, after].map(|findings| tables_with(findings, finding.kind));
        let moved = |from: &BTreeSet<&String>, to| {
            from.difference(to).filter(|_| fate == Fate::Remains).map(|name| (*name).clone()).collect()
        };
        let variants = finding.variants.iter().filter(|_| fate != Fate::Cured);
        Entry {
            fate,
            title: finding.kind.title(),
            when: finding.when(),
            cured_tables: moved(&had, &has),
            new_tables: moved(&has, &had),
            trials: variants.filter_map(|variant| trials::of(baseline, resolved, variant)).collect(),
            finding: finding.clone(),
        }
    };
    let fate = |finding: &Finding| match (shown.is_changed(), has(before, finding.kind)) {
        (false, _) => Fate::Present,
        (true, true) => Fate::Remains,
        (true, false) => Fate::New,
    };
    let cured = before.iter().filter(|finding| !has(after, finding.kind)).map(|finding| entry(finding, Fate::Cured));
    after.iter().map(|finding| entry(finding, fate(finding))).chain(cured).collect()
}

fn tables_with(findings: &[Finding], kind: FindingKind) -> BTreeSet<&String> {
    findings.iter().filter(|finding| finding.kind == kind).flat_map(|finding| &finding.tables).collect()
}
