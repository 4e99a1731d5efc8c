//! A run that its caller drives.

use vacsim_autovacuum::Trigger;
use vacsim_pg::{Setting, SimTime, Value};

use crate::engine::Engine;
use crate::report::VacuumReport;
use crate::{Error, Report, RunOptions, Scenario};

/// Happenings in one call of [`Simulation::run_some`]: a few hundredths of a second's work.
const SOME: u32 = 20_000;

/// Runs a scenario to its end.
pub fn simulate(scenario: &Scenario, options: RunOptions) -> Result<Report, Error> {
    let mut simulation = Simulation::new(scenario, options)?;
    simulation.run_until(SimTime::NEVER);
    Ok(simulation.report())
}

/// Something that a DBA could see happen. Tables are named `schema.name`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A vacuum has got its lock.
    #[non_exhaustive]
    VacuumStarted {
        /// The table.
        table: String,
    },
    /// A vacuum has run to its end.
    VacuumEnded(Box<VacuumReport>),
    /// A command has cancelled an autovacuum.
    #[non_exhaustive]
    VacuumCancelled {
        /// The table.
        table: String,
    },
    /// An ANALYZE has run to its end.
    #[non_exhaustive]
    Analyzed {
        /// The table.
        table: String,
    },
    /// A timed step has begun.
    #[non_exhaustive]
    Step {
        /// Its position among the scenario's steps.
        position: usize,
    },
}

/// A run in progress.
pub struct Simulation(Engine);

impl Simulation {
    /// Checks a scenario, loads its tables and runs the steps that come before the clock starts.
    pub fn new(scenario: &Scenario, options: RunOptions) -> Result<Self, Error> {
        scenario.validate()?;
        Engine::new(scenario, options).map(Self)
    }

    /// The time on the clock.
    pub fn now(&self) -> SimTime {
        self.0.now
    }

    /// The scenario's duration, if it has one.
    pub fn end(&self) -> Option<SimTime> {
        self.0.scenario.duration
    }

    /// Whether the scenario has ended.
    pub fn is_finished(&self) -> bool {
        self.0.finished
    }

    /// Runs up to the next event; none once the scenario has ended.
    pub fn step(&mut self) -> Option<Event> {
        while self.0.events.get_or_insert_default().is_empty() && self.0.advance(SimTime::NEVER) {}
        self.0.events.as_mut()?.pop_front()
    }

    /// Runs up to a time, or to the end if that comes first. The events on the way are not kept.
    pub fn run_until(&mut self, time: SimTime) {
        self.0.events = None;
        while self.0.advance(time) {}
    }

    /// Runs for a moment, so that the caller can show progress or stop; true if there is more to do.
    pub fn run_some(&mut self) -> bool {
        self.0.events = None;
        (0..SOME).all(|_| self.0.advance(SimTime::NEVER))
    }

    /// Changes a setting now, as ALTER SYSTEM and a reload do.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<(), Error> {
        let mut settings = self.0.server.settings.clone();
        settings.set(name, &value.into())?;
        match Setting::find(name, settings.major())? {
            (_, definition) if definition.needs_restart => return Err(Error::NeedsRestart(definition.name)),
            _ => self.0.reload(settings),
        }
        Ok(())
    }

    /// Replaces the rule that starts ordinary vacuums. The report is then marked as hypothetical.
    pub fn set_trigger(&mut self, trigger: Box<dyn Trigger>) {
        self.0.set_trigger(trigger);
    }

    /// The result so far.
    pub fn report(&mut self) -> Report {
        self.0.report()
    }

    /// Recounts every simulated page and index entry.
    ///
    /// # Panics
    /// If the simulator has broken one of its invariants: tuples are conserved, the visibility map never lies, and no
    /// index entry points at an unused line pointer.
    pub fn verify(&self) {
        self.0.verify();
    }
}
