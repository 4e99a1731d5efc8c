//! The README and docs/ against the product: their commands, their flags and their links.

#[cfg(unix)]
mod cargo;
#[cfg(unix)]
mod commands;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::vacsim;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The path and the text of each Markdown file in a folder.
fn pages_in(folder: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    ["", "docs", "docs/internals", "examples"].into_iter().flat_map(pages_in).collect()
}

/// The words that start with two hyphens.
fn flags(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_ascii_lowercase() && it != '-').filter(|word| word.len() > 3 && word.starts_with("--"))
}

#[test]
fn the_manual_has_every_command_and_every_flag() {
    let manual: String = pages_in("docs").into_iter().map(|(_, text)| text).collect();
    let overview = vacsim(&["--help"]).done();
    let list = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names: Vec<_> = list.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(names.contains(&"diagnose") && names.contains(&"completions"), "{overview}");
    let mut missing = Vec::new();
    for name in names {
        if !manual.contains(&format!("`{name}`")) {
            missing.push(name.to_owned());
        }
        let help = vacsim(&[name, "--help"]).done();
        let own = help.lines().filter(|line| line.trim_start().starts_with('-')).filter_map(|line| flags(line).next());
        missing.extend(own.filter(|flag| !flags(&manual).any(|it| it == *flag)).map(|flag| format!("{name} {flag}")));
    }
    assert_eq!(missing, [] as [String; 0]);
}

/// As GitHub makes them.
fn anchors(text: &str) -> Vec<String> {
    let titles = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |character: char| !character.is_alphanumeric() && !"-_".contains(character);
    titles.map(|title| title.to_lowercase().replace(' ', "-").replace(is_dropped, "")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|known| known == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", path.file_name().unwrap().display()));
            }
        }
    }
    assert_eq!(broken, [] as [String; 0]);
}
