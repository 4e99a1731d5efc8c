//! Reading text as people save it, and writing files so that nothing is lost.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::failure::{About, Failure, Result};

/// Links that lead to no file yet are followed this far, which ends a loop of them.
const MAX_LINKS: usize = 40;

/// Reads a file, or standard input for `-`, of at most `limit` bytes.
pub(crate) fn read_text(path: &Path, limit: usize) -> Result<String> {
    vacsim_ingest::input::read_text(path, limit).about(format_args!("cannot read {}", path.display()))
}

/// Refuses an output that is one of the inputs, or that cannot be written. Call it before long work.
pub(crate) fn check_output(path: &Path, inputs: &[&Path]) -> Result<()> {
    let target = resolved(path);
    // The shell may have redirected a file to standard input.
    let is_target =
        |input: &&Path| resolved(if *input == Path::new("-") { Path::new("/dev/stdin") } else { input }) == target;
    let refusal = if is_stream(&target) {
        return Ok(());
    } else if target.exists() && inputs.iter().any(is_target) {
        "it is an input of this command; name another file".to_owned()
    } else if target.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
        "it is a folder; name a file".to_owned()
    } else if !folder_of(&target).is_dir() {
        "its folder does not exist".to_owned()
    } else if let Err(error) = tempfile::tempfile_in(folder_of(&target)) {
        format!("no file can be made in its folder ({})", error.kind())
    } else {
        return Ok(());
    };
    Err(Failure::new(format_args!("cannot write {}: {refusal}", path.display())))
}

/// The same for a scenario. Unlike a result, one that exists may have been edited by hand, and cannot be made again.
pub(crate) fn check_scenario_output(path: &Path, inputs: &[&Path], force: bool) -> Result<()> {
    check_output(path, inputs)?;
    // An empty file has nothing to lose, and the shell makes one of `-o /dev/stdout >FILE`.
    if !force && fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
        return Err(Failure::new(format_args!("{} exists; name another file, or add --force", path.display())));
    }
    Ok(())
}

/// Refuses two outputs that are one file.
pub(crate) fn check_distinct(outputs: &[&Path]) -> Result<()> {
    let mut seen = HashSet::new();
    match outputs.iter().find(|path| !is_stream(path) && !seen.insert(resolved(path))) {
        Some(path) => Err(Failure::new(format_args!("{} is named for two outputs; give each its own", path.display()))),
        None => Ok(()),
    }
}

/// A pipe or a device, which loses nothing by being written to.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// Writes a whole file or nothing, and never over one of the inputs.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>, inputs: &[&Path]) -> Result<()> {
    check_output(path, inputs)?;
    replace(&resolved(path), contents.as_ref()).about(format_args!("cannot write {}", path.display()))
}

fn replace(target: &Path, contents: &[u8]) -> io::Result<()> {
    // A rename would put a plain file in the place of a pipe or a device.
    if is_stream(target) {
        return fs::write(target, contents);
    }
    // Made by `File`, so that the umask gives its permissions.
    let mut draft = tempfile::Builder::new().prefix(".vacsim").make_in(folder_of(target), |at| File::create_new(at))?;
    if let Ok(metadata) = fs::metadata(target) {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    draft.persist(target).map(drop).map_err(|refusal| refusal.error)
}

/// The one spelling of a path, whether or not the file exists yet. A link stands for the file that it leads to.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    if let Ok(existing) = path.canonicalize() {
        return existing;
    }
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) if !is_stream(&path) => path = folder_of(&path).join(target),
            _ => break,
        }
    }
    match path.file_name() {
        Some(name) => folder_of(&path)
            .canonicalize()
            .or_else(|_| std::path::absolute(folder_of(&path)))
            .unwrap_or_default()
            .join(name),
        None => path,
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
