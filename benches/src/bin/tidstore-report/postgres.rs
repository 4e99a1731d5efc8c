//! Timing PostgreSQL's own sets, in a single-user server on a temporary cluster. It opens no socket.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use vacsim_benches::tidstore::Shape;

use crate::Result;
use crate::measure::Figures;

/// The server refuses to run as root.
const NOBODY: u32 = 65534;

pub(crate) struct Postgres {
    bin: PathBuf,
    work: TempDir,
    as_nobody: bool,
    /// Such as "PostgreSQL 18.6".
    pub(crate) version: String,
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{program} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

impl Postgres {
    /// Builds the timer against the installation at `prefix`, and makes a cluster to load it in.
    pub(crate) fn prepare(prefix: &Path) -> Result<Self> {
        let bin = std::path::absolute(prefix)?.join("bin");
        let config = |option| output_of(Command::new(bin.join("pg_config")).arg(option));
        let version = config("--version")?.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
        let headers = config("--includedir-server")?;
        if !Path::new(&headers).join("access/tidstore.h").exists() {
            return Err(format!("{headers} has no access/tidstore.h; use 17 or later, with its server headers").into());
        }

        let work = tempfile::tempdir()?;
        fs::write(work.path().join("peer.c"), include_str!("tidstore_peer.c"))?;
        // Some builds name this header, which newer glibc lacks.
        fs::write(work.path().join("xlocale.h"), "#include <locale.h>\n")?;
        let includes = ["-idirafter", ".", "-I", &headers, "-I", &config("--includedir")?];
        let mut compile = Command::new("cc");
        compile.current_dir(&work).args(["-O2", "-fPIC", "-shared", "-o", "peer.so", "peer.c"]).args(includes);
        output_of(&mut compile)?;

        let as_nobody = work.path().metadata()?.uid() == 0;
        if as_nobody {
            chown(&work, Some(NOBODY), Some(NOBODY))?;
        }
        let postgres = Self { bin, work, as_nobody, version };
        output_of(postgres.command("initdb").args(["--no-sync", "-D", "data"]))?;
        let library = postgres.work.path().join("peer.so").display().to_string().replace('\'', "''");
        postgres.execute(&format!(
            "CREATE FUNCTION peer(int, int, int, int, bool, int, int) RETURNS text \
             AS '{library}', 'tidstore_peer' LANGUAGE C"
        ))?;
        Ok(postgres)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.current_dir(&self.work);
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn execute(&self, sql: &str) -> Result<String> {
        let script = self.work.path().join("statement.sql");
        fs::write(&script, format!("{sql}\n"))?;
        let arguments = ["--single", "-D", "data", "-c", "exit_on_error=on", "postgres"];
        output_of(self.command("postgres").args(arguments).stdin(File::open(script)?))
    }

    /// One timing of the tree or the array, and its hits, for so many ordered and shuffled probes.
    pub(crate) fn time(&self, shape: Shape, array: bool, probes: [usize; 2]) -> Result<(Figures, [u64; 2])> {
        let (Shape { blocks, dead, step, dirty_every, .. }, [ordered, shuffled]) = (shape, probes);
        let output = self.execute(&format!(
            "SELECT peer({blocks}, {dead}, {step}, {dirty_every}, {array}, {ordered}, {shuffled})"
        ))?;
        let words = output.split([' ', '"']).skip_while(|&word| word != "figures").skip(1);
        let numbers: Vec<f64> = words.map_while(|word| word.parse().ok()).collect();
        let [bytes, build_ns, ordered_ns, shuffled_ns, ordered_hits, shuffled_hits] = numbers[..] else {
            return Err(format!("the server's answer has no figures:\n{output}").into());
        };
        let figures =
            Figures { bytes, build_ns, single_ns: [ordered_ns, shuffled_ns], batched_ns: None, iterate_ns: None };
        Ok((figures, [ordered_hits as u64, shuffled_hits as u64]))
    }
}
