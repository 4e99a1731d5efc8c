//! Keeping the passwords of the command line out of messages.
//!
//! A connection string in the wrong place is taken for a file, a value or a stray argument, and an error would quote it.

/// The message without any password that an argument holds.
pub(crate) fn hide(message: &str) -> String {
    let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    arguments.fold(message.to_owned(), |message, argument| hide_those_of(&argument, message))
}

fn hide_those_of(argument: &str, mut message: String) -> String {
    let in_url = in_url(argument).map(|password| (format!(":{password}@"), ":***@"));
    let as_keyword = as_keyword(argument).map(|pair| (pair.to_owned(), "password=***"));
    for (secret, hidden) in as_keyword.into_iter().chain(in_url) {
        // A message may quote it as Rust quotes a string.
        let quoted = format!("{secret:?}");
        message = message.replace(&secret, hidden).replace(&quoted[1..quoted.len() - 1], hidden);
    }
    message
}

/// The password of `scheme://user:password@host`, with or without the scheme.
fn in_url(argument: &str) -> Option<&str> {
    let rest = argument.split_once("://").map_or(argument, |(_, rest)| rest);
    Some(rest.rsplit_once('@')?.0.split_once(':')?.1)
}

/// `password=...`, with all that follows it, since a mistake in its quotes would hide where it ends.
fn as_keyword(argument: &str) -> Option<&str> {
    let lower = argument.to_ascii_lowercase();
    let (at, _) =
        lower.match_indices("password").find(|(at, word)| lower[at + word.len()..].trim_start().starts_with('='))?;
    Some(&argument[at..])
}
