//! `check` after a change: are the settings in force, and are the goals met?
