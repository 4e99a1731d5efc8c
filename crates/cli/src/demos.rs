//! The scenarios built into the binary. Any command reads one as `demo:NAME`.

use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};

const PREFIX: &str = "demo:";

/// A built-in scenario.
#[derive(Debug)]
pub(crate) struct Demo {
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
}

macro_rules! demos {
    ($($name:literal),*) => {
        [$(Demo { name: $name, text: include_str!(concat!("../demos/", $name, ".toml")) }),*]
    };
}

/// The first is the default.
pub(crate) static ALL: [Demo; 10] = demos![
    "late-trigger",
    "held-horizon",
    "wraparound",
    "multixact-members",
    "lock-stall",
    "partition-drop",
    "nightly-purge",
    "throttle-bound",
    "worker-starvation",
    "healthy"
];

impl Demo {
    /// Also takes the name as `demo:NAME` and as its file's.
    pub(crate) fn named(written: &str) -> Result<&'static Self> {
        let name = written.to_lowercase().replace(['_', ' '], "-");
        let name = name.trim_start_matches(PREFIX).trim_end_matches(".toml");
        ALL.iter().find(|demo| demo.name == name).ok_or_else(|| {
            let hint = vacsim_pg::hint(name, ALL.iter().map(|demo| demo.name));
            Failure::new(format_args!("unknown demo {written:?}{hint}"))
        })
    }

    /// The demo that a scenario argument stands for. A file of the same name wins.
    pub(crate) fn at(path: &Path) -> Result<Option<&'static Self>> {
        path.to_str().filter(|name| name.starts_with(PREFIX) && !path.exists()).map(Self::named).transpose()
    }

    pub(crate) fn path(&self) -> PathBuf {
        format!("{PREFIX}{}", self.name).into()
    }

    /// The first line of its opening comment.
    pub(crate) fn summary(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}
