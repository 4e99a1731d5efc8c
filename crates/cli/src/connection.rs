//! Connecting as psql does, for the commands that look at a server.

use std::io::{self, IsTerminal};
use std::time::Duration;

use vacsim_ingest::statistics::Statistics;
use vacsim_live::capture::{self, CaptureError, Options, Watcher};
use vacsim_live::connect::{Arguments, ConnectError, Environment, Target};
use vacsim_pg::human;

use crate::failure::{About, Result};
use crate::interrupt::Interrupt;
use crate::output;
use crate::progress::Progress;

/// A command that has these needs `disable_help_flag`, since `-h` is the host.
#[derive(clap::Args)]
pub(crate) struct ConnectionArgs {
    /// The server's host, or the directory of its socket
    #[arg(short, long)]
    host: Option<String>,
    /// The server's port
    #[arg(short, long)]
    port: Option<String>,
    /// The role to log in as
    #[arg(short = 'U', long)]
    username: Option<String>,
    /// The database; if it has no tables, all others are read
    #[arg(short, long)]
    dbname: Option<String>,
    /// Ask for a password
    #[arg(short = 'W', long)]
    password: bool,
    /// Never ask for a password
    #[arg(short = 'w', long, conflicts_with = "password")]
    no_password: bool,
}

impl ConnectionArgs {
    /// These flags again, quoted for a shell. A connection string is left out, since it may hold a password.
    pub(crate) fn flags(&self) -> impl Iterator<Item = String> {
        let flags = [("-h", &self.host), ("-p", &self.port), ("-U", &self.username), ("-d", &self.dbname)].into_iter();
        let given = flags
            .filter_map(|(flag, value)| Some((flag, value.as_ref().filter(|it| !crate::servers::is_conninfo(it))?)));
        given.map(|(flag, value)| format!("{flag} {}", vacsim_change::shell_quote(value)))
    }

    pub(crate) fn names_a_server(&self) -> bool {
        [&self.host, &self.port, &self.username, &self.dbname].iter().any(|flag| flag.is_some())
    }

    /// The server that these flags and some connection strings name.
    pub(crate) fn target(&self, conninfo: impl IntoIterator<Item = String>) -> Result<Target> {
        self.resolve(conninfo.into_iter().chain(self.dbname.clone()).collect())
    }

    /// A server of a list, for which the flags are only defaults.
    pub(crate) fn listed_target(&self, conninfo: &str) -> Result<Target> {
        self.resolve(self.dbname.iter().cloned().chain([conninfo.to_owned()]).collect())
    }

    fn resolve(&self, connection_strings: Vec<String>) -> Result<Target> {
        let mut arguments = Arguments::default();
        arguments.connection_strings = connection_strings;
        (arguments.host, arguments.port, arguments.user) =
            (self.host.clone(), self.port.clone(), self.username.clone());
        let mut target = Target::resolve(&arguments, &Environment::current())?;
        target.on_unencrypted(|warning| output::note(warning));
        target.warning().into_iter().for_each(output::note);
        if self.password {
            ask_password(&mut target)?;
        }
        Ok(target)
    }

    /// Samples the server that these flags and some connection strings name. `None` if that was interrupted before the
    /// first sample.
    pub(crate) fn capture(
        &self,
        conninfo: impl IntoIterator<Item = String>,
        options: &Options,
        interrupt: &Interrupt,
    ) -> Result<Option<Statistics>> {
        let mut target = self.target(conninfo)?;
        let sample = |target: &Target| {
            capture::capture(target, options, &Terminal { progress: Progress::new("Sampling"), interrupt, options })
        };
        match sample(&target) {
            Err(CaptureError::Connect(ConnectError::NeedsPassword(_)))
                if !self.no_password && io::stdin().is_terminal() =>
            {
                ask_password(&mut target)?;
                Ok(Some(sample(&target)?))
            }
            Err(CaptureError::Interrupted) => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }
}

struct Terminal<'a> {
    progress: Progress,
    interrupt: &'a Interrupt,
    options: &'a Options,
}

impl Watcher for Terminal<'_> {
    fn progress(&self, elapsed: Duration) {
        let Options { window, longest, .. } = *self.options;
        let (end, reason) = match elapsed > window && longest > window {
            true => (longest, ", until the jobs that were seen come again; Ctrl-C keeps what was sampled"),
            false => (window, ""),
        };
        let detail = || human::duration(elapsed.as_secs_f64().floor()) + reason;
        self.progress.update(Some(elapsed.div_duration_f64(end)), detail);
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_requested()
    }
}

fn ask_password(target: &mut Target) -> Result<()> {
    let password = rpassword::prompt_password(format!("Password for user {:?}: ", target.user()));
    target.set_password(password.about("cannot ask for a password; put it in ~/.pgpass or PGPASSWORD")?);
    Ok(())
}

/// Which databases of a server are read.
#[derive(clap::Args)]
pub(crate) struct DatabaseArgs {
    /// Read the tables of every database that the role may connect to. This is the default
    #[arg(long, overrides_with = "one_database")]
    all_databases: bool,
    /// Read only the tables of the database that is named. The ages of all are always read
    #[arg(long, overrides_with = "all_databases")]
    one_database: bool,
}

impl DatabaseArgs {
    pub(crate) fn are_all(&self) -> bool {
        self.all_databases || !self.one_database
    }
}
