//! The commands in the README and in docs/, and the links between the pages.
//!
//! Each `vacsim` command of a `sh` block is run on example files of the names that it uses. One that needs the user's
//! server only has its flags checked. Each `cargo` command must name a package and a target that exist.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::browser::Running;
use crate::support::{Sandbox, fixture};

/// A command that is still at work after so many waits has started well, and is ended.
const WAITS: u32 = 50;
const WAIT: Duration = Duration::from_millis(20);
/// Programs of the user's own, whose commands are not run.
const OTHER_PROGRAMS: [&str; 12] =
    ["psql", "journalctl", "jq", "yes", "head", "curl", "ssh", "sh", "git", "cd", "kubectl", "/usr/bin/time"];
const CONNECTION_WORDS: [&str; 12] = [
    "-h",
    "-p",
    "-U",
    "-d",
    "--host",
    "--port",
    "--username",
    "--dbname",
    "postgres:",
    "postgresql:",
    "host=",
    "service=",
];
const OUTPUT_FLAGS: [&str; 7] = ["-o", "--html", "--svg", "--sql", "--undo", "--settings", "--settings-undo"];

/// What the docs call `shop.toml`, `my.toml` and so on.
const SCENARIO: &str = "docs/shop.toml";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = ["docs", "docs/internals"].map(|folder| fs::read_dir(root().join(folder)).unwrap());
    let docs = docs.into_iter().flatten().map(|entry| entry.unwrap().path());
    let paths = docs.chain([root().join("README.md")]).filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The words of each command in a `sh` block, and of each `cargo` command in running text. A pipe parts two commands.
fn commands() -> Vec<Vec<String>> {
    let mut lines = Vec::new();
    for (_, text) in pages() {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", " "));
        lines.extend(blocks.flat_map(|block| block.lines().map(str::to_owned).collect::<Vec<_>>()));
        lines.extend(text.split("`cargo ").skip(1).map(|rest| format!("cargo {}", rest.split('`').next().unwrap())));
    }
    let mut commands = Vec::new();
    for line in lines {
        let words = shlex::split(&line).unwrap_or_else(|| panic!("a quote is not closed in {line}"));
        for stage in words.split(|word| word == "|" || word == "&&") {
            let is_variable =
                |word: &&String| word.split_once('=').is_some_and(|(name, _)| name == name.to_uppercase());
            commands.push(
                stage.iter().skip_while(is_variable).take_while(|word| *word != ">").cloned().collect::<Vec<_>>(),
            );
        }
    }
    commands.retain(|words| !words.is_empty());
    commands.sort();
    commands.dedup();
    commands
}

/// The fixture that stands for a file of the user's, if the word names one.
fn example(word: &str, command: &str) -> Option<String> {
    if word.starts_with("fixtures/") && root().join(word).is_file() {
        return Some(root().join(word).display().to_string());
    }
    let extension = Path::new(word).extension().and_then(|it| it.to_str()).unwrap_or_default();
    Some(fixture(match (word, extension) {
        ("-", _) if command == "settings" => "inputs/settings/pg-settings-aligned.txt",
        // A fit needs some seconds of vacuum.
        (_, "log") if command == "calibrate" => "vacuum/old-throttle/server.log",
        (_, "toml") if command == "calibrate" => "vacuum/old-throttle/scenario.toml",
        ("/var/lib/vacsim", _) => "watch/store",
        ("-", _) | ("/var/log/postgresql", _) | (_, "log") => "system/orders/server.log",
        (_, "toml") if command == "check" => "system/orders/scenario.toml",
        (_, "toml") => SCENARIO,
        (_, "jsonl") => "capture/export.jsonl",
        (_, "csv") => "capture/history.csv",
        (_, "json") => "inputs/monitoring/prometheus.json",
        (_, "txt") => "inputs/diagnose/snapshot-held.txt",
        (_, "conf") => "docs/postgresql.conf",
        (_, "yaml" | "yml") => "inputs/settings/patroni.yaml",
        (_, "tf") => "inputs/tools/family.tf",
        _ => return None,
    }))
}

fn run_vacsim(words: &[String]) -> Result<(), String> {
    let (sandbox, name) = (Sandbox::new(), words[0].as_str());
    let mut command = sandbox.command(&[name]);
    let mut has_input = false;
    command.stdin(Stdio::null());
    for (before, word) in words.iter().zip(&words[1..]) {
        let prefix = ["file=", "migration="].into_iter().find(|prefix| word.starts_with(prefix)).unwrap_or_default();
        let file = &word[prefix.len()..];
        match example(file, name).filter(|_| !OUTPUT_FLAGS.contains(&before.as_str())) {
            Some(path) if word == "-" => command.arg(word).stdin(fs::File::open(path).unwrap()),
            Some(path) => command.arg(format!("{prefix}{path}")),
            // An output goes into the sandbox, wherever the docs put it.
            None if OUTPUT_FLAGS.contains(&before.as_str()) => command.arg(Path::new(word).file_name().unwrap()),
            None => command.arg(word),
        };
        has_input |= !before.starts_with('-') && !word.contains("://") && example(word, name).is_some();
    }
    let names_server = words.iter().any(|word| CONNECTION_WORDS.iter().any(|start| word.starts_with(start)));
    if ["capture", "watch"].contains(&name) || (["diagnose", "check"].contains(&name) && (names_server || !has_input)) {
        // Every flag before it is read first.
        command.arg("--help");
    } else if name == "explore" {
        command.arg("--no-open");
    }
    command.env("RAYON_NUM_THREADS", "1").env("PGHOST", sandbox.path(""));
    command.stdout(Stdio::null()).stderr(fs::File::create(sandbox.path("stderr")).unwrap());
    let mut process = Running(command.spawn().unwrap());
    for _ in 0..WAITS {
        match process.0.try_wait().unwrap().map(|status| status.code()) {
            None => std::thread::sleep(WAIT),
            Some(Some(0 | 1)) => break,
            Some(_) => return Err(sandbox.read("stderr")),
        }
    }
    Ok(())
}

/// Building takes minutes, so this makes the choices that cargo makes before it builds.
fn resolve_cargo(words: &[String], packages: &[Value]) -> Result<(), String> {
    let mut parts = words.splitn(2, |word| word == "--");
    let (own, passed) = (parts.next().unwrap(), parts.next().unwrap_or_default());
    let flag = |name: &str| own.iter().skip_while(|word| *word != name).nth(1).map(String::as_str);
    if let Some(path) = flag("--path") {
        return root().join(path).join("src/main.rs").exists().then_some(()).ok_or("no program is there".to_owned());
    }
    let name = flag("-p").unwrap_or("vacsim-cli");
    let package = packages.iter().find(|package| package["name"] == name).ok_or("no such package")?;
    let features: Vec<_> = flag("--features").into_iter().flat_map(|list| list.split(',')).collect();
    if features.iter().any(|feature| package["features"][feature].is_null()) {
        return Err("no such feature".to_owned());
    }
    let chosen =
        ["bin", "example", "bench", "test"].into_iter().find_map(|kind| Some((kind, flag(&format!("--{kind}"))?)));
    if chosen.is_none() && own[0] != "run" {
        return Ok(());
    }
    let is_meant = |target: &&Value| {
        chosen.map_or(target["kind"][0] == "bin", |(kind, name)| target["kind"][0] == kind && target["name"] == name)
    };
    let [target] = package["targets"].as_array().unwrap().iter().filter(is_meant).collect::<Vec<_>>()[..] else {
        return Err("it means no target, or several".to_owned());
    };
    let mut needed = target["required-features"].as_array().into_iter().flatten();
    if needed.any(|feature| !features.contains(&feature.as_str().unwrap())) {
        return Err("it lacks a feature that its target needs".to_owned());
    }
    if target["name"] == "vacsim" && own[0] == "run" { run_vacsim(passed) } else { Ok(()) }
}

#[test]
fn every_command_works() {
    let mut cargo = Command::new(env!("CARGO"));
    let metadata = cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let commands = commands();
    assert!(commands.len() > 40, "{commands:?}");
    let failure = |words: &Vec<String>| {
        let outcome = match words[0].as_str() {
            "vacsim" => run_vacsim(&words[1..]),
            "cargo" => resolve_cargo(&words[1..], metadata["packages"].as_array().unwrap()),
            program if OTHER_PROGRAMS.contains(&program) || root().join(program).is_file() => Ok(()),
            _ => Err("it is neither a file of the project nor in OTHER_PROGRAMS".to_owned()),
        };
        outcome.err().map(|reason| format!("{}\n    {reason}", words.join(" ")))
    };
    let failures: Vec<_> = commands.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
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
