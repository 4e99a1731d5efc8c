//! Each command of the docs is given to a shell, and runs to its exit status.
//!
//! The lines of one `sh` block share a folder, so each reads what the one before it wrote. A file that none wrote is an
//! example from fixtures/, and the user's server is a throwaway one. Only waits in real time are cut short.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use vacsim_live::cluster::ClusterOptions;

use super::cargo::Workspace;
use super::{pages, root};
use crate::shop::Server;
use crate::support::{Ran, Sandbox, fixture};

/// What belongs to the user's machine, and what stands for it here.
const STAND_INS: [(&str, &str); 5] = [
    ("db.example.com", "localhost"),
    ("/var/lib/vacsim", "store"),
    ("/var/log/postgresql", "logs"),
    ("journalctl -u postgresql", "cat postgresql.log"),
    ("seconds=600", "seconds=1"),
];
/// The user's folders, with a file for each.
const FOLDERS: [(&str, &str); 2] = [("store", "watch/store/watch.sqlite"), ("logs", "system/orders/server.log")];
/// The word after one of these is a file that is written.
const OUTPUTS: [&str; 8] = ["-o", "--html", "--svg", "--sql", "--undo", "--settings", "--settings-undo", ">"];
const CERTIFICATE: &str = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost \
                           -keyout server.key -out ca.pem";

/// The lines of each `sh` block, and each whole command in running text.
fn blocks() -> Vec<Vec<String>> {
    let mut blocks = Vec::new();
    // The changelog's commands are those of earlier releases too.
    for (_, text) in pages().iter().filter(|(path, _)| !path.ends_with("CHANGELOG.md")) {
        let scripts = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", " "));
        blocks.extend(scripts.map(|script| script.lines().map(str::to_owned).collect()));
        blocks.extend(text.split('`').filter(|code| is_whole_command(code)).map(|code| vec![code.to_owned()]));
    }
    blocks.sort();
    blocks.dedup();
    blocks
}

/// `vacsim tune -o` only names a flag, and `vacsim import DIR` has a word for the reader to fill in.
fn is_whole_command(code: &str) -> bool {
    let has_input = [".toml", "demo:", "demo ", ".json", "/"].iter().any(|mark| code.contains(mark));
    let has_blank = ["NAME", "FILE", "DIR", "FOLDER", "SCENARIO"].iter().any(|blank| code.contains(blank));
    code.starts_with("cargo ") || (code.starts_with("vacsim ") && has_input && !has_blank)
}

/// The fixture that stands for a file of the user's, if the word names one.
fn example(word: &str, command: &str) -> Option<&'static str> {
    let extension = Path::new(word).extension().and_then(|it| it.to_str()).unwrap_or_default();
    Some(match (word, extension, command) {
        // A fit needs some seconds of vacuum.
        (_, "log", "calibrate") => "vacuum/old-throttle/server.log",
        (_, "toml", "calibrate") => "vacuum/old-throttle/scenario.toml",
        (_, "toml", "record") => "system/orders/scenario.toml",
        (_, "log", _) => "system/orders/server.log",
        (_, "toml", _) => "docs/shop.toml",
        (_, "jsonl", _) => "capture/export.jsonl",
        (_, "csv", _) => "capture/history.csv",
        (_, "txt", _) => "inputs/diagnose/snapshot-held.txt",
        (_, "conf", _) => "docs/postgresql.conf",
        (_, "yaml", _) => "inputs/settings/patroni.yaml",
        _ => return None,
    })
}

/// The user's server, with TLS and the tables of fixtures/docs/shop.toml.
struct Site {
    server: Server,
    certificate: String,
    workspace: Workspace,
}

impl Site {
    fn new() -> Self {
        let keys = Sandbox::new();
        let made = Command::new("openssl").args(CERTIFICATE.split_whitespace()).current_dir(keys.path("")).output();
        Ran::from(made.unwrap()).done();
        let certificate = keys.read("ca.pem");
        let options = ClusterOptions::default().loopback("host all all 127.0.0.1/32 trust").setting("ssl", "on");
        let options = options.file("server.crt", certificate.clone()).file("server.key", keys.read("server.key"));
        let server = Server::new(options);
        server.orders("orders", 1000);
        server.orders("events", 1000);
        Self { server, certificate, workspace: Workspace::read() }
    }

    fn folder(&self) -> Sandbox {
        let folder = Sandbox::new().with("ca.pem", &self.certificate);
        symlink(fixture(""), folder.path("fixtures")).unwrap();
        folder
    }

    /// A shell in which `vacsim` is the binary under test, with some more arguments.
    fn shell(&self, folder: &Sandbox, line: &str, more: &str) -> Command {
        let cluster = &self.server.0;
        let script = format!("vacsim() {{ \"$VACSIM\" \"$@\" {more}; }}\n{line}");
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", &script]).current_dir(folder.path("")).stdin(Stdio::null()).env_clear();
        shell.env("PATH", format!("{}:{}", cluster.binaries().directory().display(), env::var("PATH").unwrap()));
        shell.env("VACSIM", env!("CARGO_BIN_EXE_vacsim")).env("VACSIM_PG_BIN", cluster.binaries().directory());
        shell.env("PGHOST", cluster.directory()).env("PGPORT", cluster.port().to_string());
        shell.env("PGUSER", "reader").env("PGDATABASE", "shop").env("HOME", folder.path(""));
        shell
    }

    fn run(&self, folder: &Sandbox, line: &str) -> Result<(), String> {
        let line = STAND_INS.iter().fold(line.to_owned(), |line, (theirs, ours)| line.replace(theirs, ours));
        let words = shlex::split(&line).ok_or("a quote is not closed")?;
        if words[0] == "cargo" {
            let Some(arguments) = self.workspace.resolve(&words[1..])? else { return Ok(()) };
            return self.run(folder, &format!("vacsim {}", arguments.join(" ")));
        }
        // These run the tests themselves, or record real servers for minutes.
        if words[0].starts_with("scripts/") {
            return root().join(&words[0]).is_file().then_some(()).ok_or("no such script".to_owned());
        }
        let command = words.iter().skip_while(|word| *word != "vacsim").nth(1).map_or("", String::as_str);
        for (before, word) in words.iter().zip(&words[1..]) {
            let is_missing = !OUTPUTS.contains(&before.as_str()) && !word.contains('/') && !folder.path(word).exists();
            if let Some(file) = example(word, command).filter(|_| is_missing) {
                fs::copy(fixture(file), folder.path(word)).unwrap();
            }
        }
        for (name, file) in FOLDERS {
            if command != "watch" && words.iter().any(|word| word == name) && !folder.path(name).exists() {
                fs::create_dir(folder.path(name)).unwrap();
                fs::copy(fixture(file), folder.path(name).join(Path::new(file).file_name().unwrap())).unwrap();
            }
        }
        let has = |flag: &str| words.iter().any(|word| word == flag);
        let waits = ["capture", "watch", "record"].contains(&command) || (has("-d") && !command.is_empty());
        if command == "explore" {
            return self.explore(folder, &words);
        }
        let ran = Ran::from(self.shell(folder, &line, if waits { "--for 1s" } else { "" }).output().unwrap());
        // The examples are not of one server, so a verdict on them may go either way.
        let gave_verdict = (command == "check" || has("--fail-on")) && ran.status == Some(1) && !ran.stdout.is_empty();
        if ran.status == Some(0) || gave_verdict { Ok(()) } else { Err(format!("{ran:?}")) }
    }

    /// It has no end of its own, so it must serve its page.
    fn explore(&self, folder: &Sandbox, words: &[String]) -> Result<(), String> {
        let mut command = folder.command(&words[1..].iter().map(String::as_str).collect::<Vec<_>>());
        let mut explorer = command.arg("--no-open").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(explorer.stdout.take().unwrap()).lines().next().map(Result::unwrap);
        let fetch = |address| self.shell(folder, &format!("curl --fail --silent {address}"), "").output().unwrap();
        let page = address.map(fetch).map(Ran::from);
        explorer.kill().unwrap();
        let ran = Ran::from(explorer.wait_with_output().unwrap());
        if page.is_some_and(|page| page.stdout.contains("<title>")) { Ok(()) } else { Err(format!("{ran:?}")) }
    }

    /// The first line that fails, and why.
    fn failure(&self, block: &[String]) -> Option<String> {
        let folder = self.folder();
        block.iter().find_map(|line| self.run(&folder, line).err().map(|reason| format!("{line}\n    {reason}")))
    }
}

#[test]
fn every_command_runs_to_its_end() {
    let (site, blocks) = (Site::new(), blocks());
    assert!(blocks.len() > 40, "{blocks:?}");
    // Many of them only wait for the server, so a few at once are no burden.
    let pool = ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let failures: Vec<_> = pool.install(|| blocks.par_iter().filter_map(|block| site.failure(block)).collect());
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
