//! Reading the files that `migration=` names.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vacsim_change::SqlFile;

use crate::failure::{About, Failure, Result};
use crate::files;

const MAX_FILE_BYTES: usize = 16 << 20;
/// A folder has its files at the top, or each in a folder of its own as Prisma and Diesel have them.
const MAX_DEPTH: usize = 2;

/// A file, or the files of SQL in a folder in the order of their numbers. Those that take a migration back are left out.
pub(crate) fn read(path: &str) -> Result<Arc<[SqlFile]>> {
    let path = Path::new(path);
    let mut paths = if path.is_dir() { in_folder(path, MAX_DEPTH)? } else { vec![path.to_owned()] };
    if paths.is_empty() {
        return Err(Failure::new(format_args!(
            "{} has no file that ends in .sql; name the migration's file",
            path.display()
        )));
    }
    paths.sort_by_cached_key(|path| in_order_of_numbers(&path.to_string_lossy()));
    let file =
        |path: &PathBuf| Ok(SqlFile { name: path.display().to_string(), sql: files::read_text(path, MAX_FILE_BYTES)? });
    paths.iter().map(file).collect()
}

fn in_folder(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).about(format_args!("cannot read {}", folder.display()))? {
        let path = entry.about(format_args!("cannot read {}", folder.display()))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if path.is_dir() && depth > 1 {
            found.extend(in_folder(&path, depth - 1)?);
        } else if path.is_file() && name.ends_with(".sql") && !is_undo(&name) {
            found.push(path);
        }
    }
    Ok(found)
}

/// `down.sql`, `0007_name.down.sql`, or Flyway's `U7__name.sql`.
fn is_undo(name: &str) -> bool {
    let is_flyway = name
        .strip_prefix('u')
        .is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()) && rest.contains("__"));
    is_flyway || name == "down.sql" || name.ends_with(".down.sql")
}

/// A key by which `V9` comes before `V10`.
fn in_order_of_numbers(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}
