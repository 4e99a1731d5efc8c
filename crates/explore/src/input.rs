//! What is explored.

use vacsim::{RunOptions, Scenario};
use vacsim_watch::Past;

/// A scenario, and what the page needs to hand its results on.
pub struct Input {
    /// The server as it is.
    pub scenario: Scenario,
    /// How it is run.
    pub options: RunOptions,
    /// What the page calls it, unless it names its server.
    pub name: String,
    /// The arguments that give another command the same scenario and options, quoted for a shell.
    pub arguments: String,
    /// The file that those name, if it does not exist, as that of a store does not. The page offers to save it.
    pub unsaved_file: Option<String>,
    /// The text of a changed scenario, with the comments of the one that was read.
    pub write: Box<dyn Fn(&Scenario) -> String + Send + Sync>,
    /// What a watch has seen of the server.
    pub past: Option<Past>,
}
