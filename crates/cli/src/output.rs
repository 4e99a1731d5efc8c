//! Standard output and standard error. Commands print through here, since `println!` panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use serde::Serialize;
use vacsim_render::terminal::Style;
use vacsim_render::{Detail, Document};

use crate::failure::{About, Result};
use crate::passwords;

/// Prints text as it is. A reader that has gone away, as `head` does, is not an error.
pub(crate) fn print(text: &str) -> Result<()> {
    stream(|out| out.write_all(text.as_bytes()))
}

/// Prints indented JSON and a newline.
pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    stream(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        out.write_all(b"\n")
    })
}

/// Prints whatever `write` writes, buffered.
pub(crate) fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.about("cannot write to standard output"),
    }
}

/// How to write text for standard output.
pub(crate) fn style() -> Style {
    Style { color: takes_color(&io::stdout()) }
}

/// Prints a result as text.
pub(crate) fn text(document: &Document) -> Result<()> {
    print(&document.text(style()))
}

/// What `--all` asks for.
pub(crate) fn detail(all: bool) -> Detail {
    if all { Detail::All } else { Detail::Screen }
}

fn takes_color(stream: &impl IsTerminal) -> bool {
    is_screen(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Whether a stream is a terminal that understands escape sequences.
pub(crate) fn is_screen(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Tells the user something on standard error, apart from the result.
pub(crate) fn note(message: impl Display) {
    labelled("note", "1;36", &message);
}

pub(crate) fn error(message: &impl Display) {
    labelled("error", "1;31", message);
}

fn labelled(label: &str, style: &str, message: &dyn Display) {
    // Messages quote the user's files, whose control characters must not reach the terminal.
    let message = passwords::hide(&message.to_string())
        .replace(|character: char| character.is_control() && character != '\n', "\u{fffd}");
    let label = if takes_color(&io::stderr()) { format!("\x1b[{style}m{label}\x1b[0m") } else { label.to_owned() };
    let _ = writeln!(io::stderr(), "{label}: {message}");
}
