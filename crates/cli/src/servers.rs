//! A list of servers, one to a line.

use std::path::Path;

use vacsim_ingest::input;
use vacsim_live::connect::Target;
use vacsim_watch::Source;

use crate::failure::{About, Failure, Result};

const FILE_BYTES: usize = 1 << 20;

/// Each line is a connection string, after an optional name. No message quotes a line, since it may hold a password.
pub(crate) fn read(path: &Path, resolve: impl Fn(&str) -> Result<Target>) -> Result<Vec<Source>> {
    let text = input::read_text(path, FILE_BYTES).about(format_args!("cannot read {}", path.display()))?;
    let mut sources = Vec::<(usize, Source)>::new();
    for (number, line) in (1..).zip(input::plain(&text).lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let place = format!("{}, line {number}", path.display());
        let (name, conninfo) = split(line);
        if !is_conninfo(conninfo) {
            return Err(Failure::new(format_args!(
                "{place}: write a URL or key=value pairs, with or without a name before them, such as \
                 `orders host=db1 dbname=shop`"
            )));
        }
        let name = name.map(self::name).transpose().about(&place)?;
        let target = resolve(conninfo).about(&place)?;
        let name = name.unwrap_or_else(|| target.label());
        if let Some((first, _)) = sources.iter().find(|(_, source)| source.name == name) {
            return Err(Failure::new(format_args!(
                "{place}: line {first} is called {name} too. One line reads every database of a server; for two \
                 servers, start each line with a name of its own"
            )));
        }
        sources.push((number, Source { name, target }));
    }
    if sources.is_empty() {
        return Err(Failure::new(format_args!("{}: it names no server; write one to a line", path.display())));
    }
    Ok(sources.into_iter().map(|(_, source)| source).collect())
}

/// Reads a server's name. It is stored and shown, so a piece of a URL must not pass for one.
pub(crate) fn name(text: &str) -> std::result::Result<String, &'static str> {
    let is_fine = !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "._-/:".contains(it));
    is_fine.then(|| text.to_owned()).ok_or("a name has only letters, digits and . _ - / :")
}

/// Whether a text is a URL or `key=value` pairs.
pub(crate) fn is_conninfo(text: &str) -> bool {
    text.starts_with("postgres://") || text.starts_with("postgresql://") || text.contains('=')
}

fn split(line: &str) -> (Option<&str>, &str) {
    let Some((word, rest)) = line.split_once(char::is_whitespace).filter(|(word, _)| !is_conninfo(word)) else {
        return (None, line);
    };
    // In `host = db1` the word is a keyword.
    match rest.trim_start() {
        rest if rest.starts_with('=') => (None, line),
        rest => (Some(word.trim_end_matches([':', ','])), rest),
    }
}
