//! SQL, in a script or among psql's prompts. Only `ALTER SYSTEM` changes the server's settings.

use super::item::{Item, Items};
use super::{pairs, value};

const STARTS: [&str; 9] = [
    "alter system",
    "alter table",
    "alter materialized",
    "alter database",
    "alter role",
    "alter user",
    "create table",
    "create unlogged",
    "/*",
];

/// The text after a prompt such as `shop=#` or `shop->`.
pub(super) fn without_prompt(line: &str) -> Option<&str> {
    let (word, rest) = line.trim_start().split_once(' ').unwrap_or((line.trim_start(), ""));
    let database = word.strip_suffix(['#', '>'])?.trim_end_matches(['*', '!']).strip_suffix(['=', '-', '('])?;
    (!database.is_empty() && value::known_name(database).is_none()).then_some(rest)
}

/// Reads the statements that start on this line, and gives the first line after them.
pub(super) fn take(lines: &[&str], at: usize, items: &mut Items) -> Option<usize> {
    let line = without_prompt(lines[at]).unwrap_or(lines[at]);
    let code = pairs::without_comment(line.split("--").next().unwrap_or_default()).to_ascii_lowercase();
    let words = code.split_whitespace().collect::<Vec<_>>().join(" ");
    let starts_with = |text: &str| STARTS.iter().any(|start| text.trim_start().starts_with(start));
    let is_sql = words == "alter" || words.starts_with("set ") || words.split(';').any(starts_with);
    // Also inside a shell command, or after a bullet.
    let inside = || code.find("alter system set ").or(code.find("alter system reset "));
    let start = if is_sql { 0 } else { line.len() - line.trim_start().len() + inside()? };
    let mut lexer = Lexer { lines, at, rest: &line[start..] };
    loop {
        lexer.skip_space();
        if lexer.rest.is_empty() {
            return Some(lexer.at + 1);
        }
        let number = Some(lexer.at + 1);
        items.extend(meaning(&lexer.statement()).map(|item| (number, item)));
    }
}

fn meaning(tokens: &[String]) -> Option<Item> {
    let lower: Vec<String> = tokens.iter().map(|token| token.to_ascii_lowercase()).collect();
    let words: Vec<&str> = lower.iter().map(String::as_str).collect();
    let sets_one = || words.iter().any(|word| value::known_name(word).is_some_and(value::is_about_vacuum));
    match words[..] {
        ["alter", "system", "reset", "all", ..] => Some(Item::ResetAll),
        ["alter", "system", "reset", name, ..] => Some(Item::Reset(name.to_owned())),
        ["alter", "system", "set", name, "=" | "to", _, ..] => {
            Some(Item::Set { name: name.to_owned(), value: tokens[5].clone() })
        }
        ["alter", "system", _, ..] if sets_one() => {
            Some(Item::Note("not read; write ALTER SYSTEM SET name = value".to_owned()))
        }
        ["alter" | "create", "table" | "materialized" | "unlogged", ..] => {
            words.iter().any(|word| word.contains("vacuum_")).then(Item::per_table)
        }
        ["set" | "alter", ..] if sets_one() => {
            Some(Item::Note("left out: only ALTER SYSTEM changes the whole server".to_owned()))
        }
        _ => None,
    }
}

struct Lexer<'a> {
    lines: &'a [&'a str],
    at: usize,
    rest: &'a str,
}

impl Lexer<'_> {
    /// The tokens up to a semicolon, or up to where one was forgotten.
    fn statement(&mut self) -> Vec<String> {
        let mut tokens: Vec<String> = Vec::new();
        let mut depth = 0;
        loop {
            self.skip_space();
            if self.rest.is_empty() {
                let is_set = |at: usize| tokens.get(at).is_some_and(|token| token.eq_ignore_ascii_case("set"));
                let is_whole = (is_set(2) && tokens.len() >= 6) || (is_set(0) && tokens.len() >= 4);
                let next = self.lines.get(self.at + 1).map(|next| next.trim().to_ascii_lowercase());
                let goes_on = next.is_some_and(|next| {
                    let starts_anew = STARTS[..8].iter().any(|start| next.starts_with(start)) || next.contains("=#");
                    !starts_anew && !next.contains("=> ") && (depth > 0 || !next.is_empty() || (is_set(2) && !is_whole))
                });
                if is_whole || !goes_on || !self.next_line() {
                    return tokens;
                }
                continue;
            }
            match self.token() {
                token if token == ";" => return tokens,
                token => {
                    depth += i32::from(token == "(") - i32::from(token == ")");
                    tokens.push(token);
                }
            }
        }
    }

    fn token(&mut self) -> String {
        if let Some((text, after)) = pairs::quoted(self.rest) {
            self.rest = after;
            return text;
        }
        let end = self.rest.find(|c: char| c.is_whitespace() || "=;(),'\"`".contains(c)).unwrap_or(self.rest.len());
        let end = self.rest[..end].find("--").unwrap_or(end).max(1);
        let (token, rest) = self.rest.split_at(end);
        self.rest = rest;
        token.to_owned()
    }

    /// Passes over blanks and comments. Only a block comment leads to another line.
    fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.starts_with("--") || self.rest.starts_with('#') {
                self.rest = "";
            }
            if !self.rest.starts_with("/*") {
                return;
            }
            while !self.rest.contains("*/") && self.next_line() {}
            self.rest = self.rest.split_once("*/").map_or("", |(_, after)| after);
        }
    }

    fn next_line(&mut self) -> bool {
        let Some(line) = self.lines.get(self.at + 1) else { return false };
        (self.at, self.rest) = (self.at + 1, without_prompt(line).unwrap_or(line));
        true
    }
}
