//! Reading text as people save it, and writing files so that nothing is lost.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::failure::{About, Failure, Result};

/// Reads a file, or standard input for `-`, of at most `limit` bytes.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String> {
    let unreadable = format!("cannot read {}", path.display());
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path).about(&unreadable)?) };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).about(&unreadable)?;
    if bytes.len() > limit {
        return Err(Failure::new(format_args!("{}: the file is larger than {} MB", path.display(), limit >> 20)));
    }
    Ok(decode(bytes))
}

/// UTF-8 or UTF-16, with or without a byte order mark; failing those, Latin-1.
fn decode(bytes: Vec<u8>) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect::<Vec<_>>())
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=255, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=255, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).unwrap_or_else(|error| error.into_bytes().into_iter().map(char::from).collect()),
    };
    text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)
}

/// Refuses an output that is one of the inputs or has no folder. Call it before long work.
pub(crate) fn check_output(path: &Path, inputs: &[&Path]) -> Result<()> {
    let target = resolved(path);
    let refusal = if inputs.iter().any(|input| input.exists() && resolved(input) == target) {
        "it is an input of this command; name another file"
    } else if target.is_dir() {
        "it is a folder; name a file"
    } else if !folder_of(&target).is_dir() {
        "its folder does not exist"
    } else {
        return Ok(());
    };
    Err(Failure::new(format_args!("cannot write {}: {refusal}", path.display())))
}

/// Writes a whole file or nothing, and never over one of the inputs.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>, inputs: &[&Path]) -> Result<()> {
    check_output(path, inputs)?;
    replace(&resolved(path), contents.as_ref()).about(format_args!("cannot write {}", path.display()))
}

fn replace(target: &Path, contents: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(target).ok();
    // A rename would put a plain file in the place of a pipe or a device.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(target, contents);
    }
    // Made by `File`, so that the umask gives its permissions.
    let mut draft = tempfile::Builder::new().prefix(".vacsim").make_in(folder_of(target), |at| File::create_new(at))?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(target).map(drop).map_err(|refusal| refusal.error)
}

/// Follows links, so that a link is written through and is known for the file that it stands for.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
