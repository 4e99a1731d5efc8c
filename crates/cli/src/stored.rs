//! The store of `vacsim watch` as an input.

use std::path::Path;

use vacsim_diagnose::Evidence;
use vacsim_infer::rhythm::History;
use vacsim_watch::{Entry, Span, Store, StoreError};

use crate::failure::{About, Failure, Result};

/// The readings of tables that a scenario is made from, at most. Each takes about 300 bytes.
const READINGS: usize = 3_000_000;

/// A store, and those of its servers that are meant.
pub(crate) struct Stored {
    pub(crate) store: Store,
    pub(crate) servers: Vec<Entry>,
    /// After [`Self::read_basis`], all that was seen, if the evidence has only the end of it.
    pub(crate) history: Option<History>,
}

impl Stored {
    /// Without a name, the servers are those that are still watched.
    pub(crate) fn open(folder: &Path, name: Option<&str>) -> Result<Self> {
        let store = Store::open(folder).about(folder.display())?;
        let servers = store.servers().about(folder.display())?;
        let mut stored = Self { store, servers, history: None };
        let (known, is_meant) = (stored.names(), |it: &Entry| name.map_or(it.is_watched(), |name| it.name == name));
        stored.servers.retain(is_meant);
        if let [only] = &stored.servers[..]
            && only.span_s().is_none()
        {
            let error = StoreError::NoSample { server: only.name.clone(), reason: only.error.clone() };
            return Err(error).about(folder.display());
        }
        match name {
            _ if !stored.servers.is_empty() => Ok(stored),
            Some(name) if !known.is_empty() => {
                Err(Failure::new(format_args!("--server {name}: there is no such server; choose from {known}")))
            }
            _ => Err(Failure::new(format_args!("{}: the store has no server yet", folder.display()))),
        }
    }

    pub(crate) fn names(&self) -> String {
        self.servers.iter().map(|server| server.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// Puts all that was seen of the server into the evidence, unless several are meant.
    pub(crate) fn read_all(&mut self, evidence: &mut Evidence) -> Result<()> {
        if let [server] = &self.servers[..] {
            evidence.statistics = Some(self.store.statistics(server, Span::ALL).about(self.store.folder().display())?);
        }
        Ok(())
    }

    /// The same with what a scenario is inferred from.
    pub(crate) fn read_basis(&mut self, evidence: &mut Evidence) -> Result<()> {
        if let [server] = &self.servers[..] {
            let basis =
                vacsim_watch::basis(&self.store, server, f64::MAX, READINGS).about(self.store.folder().display())?;
            (evidence.statistics, self.history) = (Some(basis.statistics), basis.history);
        }
        Ok(())
    }

    /// Puts the present of the first server into the evidence.
    pub(crate) fn review(&mut self, evidence: &mut Evidence) -> Result<()> {
        vacsim_watch::review(&self.store, &self.servers[0], evidence).about(self.store.folder().display())
    }
}
