//! Files as people save them: gzipped or not, with a byte order mark or not, with any line ending.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = b"\x1f\x8b";
/// Archives that are not read: how each starts, and the command that unpacks it.
const ARCHIVES: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "unzip -p"),
    (b"\x28\xb5\x2f\xfd", "zstdcat"),
    (b"\xfd7zXZ", "xzcat"),
    (b"BZh9", "bzcat"),
    (b"\x04\x22\x4d\x18", "lz4cat"),
];

/// Opens a file, or standard input for `-`.
pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// The whole text of a file of at most `limit` bytes, once unpacked.
pub fn read_text(path: &Path, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    text(open(path)?)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("the file is larger than {} MB", limit >> 20)));
    }
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// The source, unpacked, as valid UTF-8. A byte order mark selects UTF-16. A byte that is not UTF-8, such as an
/// accented letter of Latin-1, becomes U+FFFD.
pub fn text<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    source.by_ref().take(8).read_to_end(&mut start)?;
    if let Some((_, command)) = ARCHIVES.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(io::Error::other(format!(
            "only gzip is unpacked; pipe it in with `{command}`, and name - as the file"
        )));
    }
    let is_gzip = start.starts_with(GZIP);
    let source = Cursor::new(start).chain(source);
    let bytes: Box<dyn Read + 'a> = if is_gzip { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_override(true).build(bytes)))
}

/// Text without what editors, web pages and terminals add: other line endings, odd spaces and quotes, and colours.
pub fn plain(text: &str) -> Cow<'_, str> {
    // An export may have hundreds of megabytes, and seldom has any of that.
    if text.is_ascii() && !text.contains(['\r', '\x1b']) {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\r' if characters.peek() == Some(&'\n') => {}
            '\r' => plain.push('\n'),
            '\u{a0}' | '\u{202f}' | '\u{2009}' => plain.push(' '),
            '\u{feff}' | '\u{200b}' => {}
            '‘' | '’' => plain.push('\''),
            '“' | '”' => plain.push('"'),
            '−' => plain.push('-'),
            '\x1b' if characters.next_if_eq(&'[').is_some() => {
                while characters.next_if(|c| c.is_ascii_digit() || *c == ';').is_some() {}
                characters.next_if(|c| matches!(c, 'm' | 'K'));
            }
            _ => plain.push(character),
        }
    }
    plain.into()
}
