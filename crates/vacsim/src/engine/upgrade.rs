//! pg_upgrade. The files stay as they are, and the downtime is not simulated.
//!
//! Whether an update is HOT beside a BRIN index stays as it was on the first version.

use vacsim_pg::{Rules, Setting, Settings};

use super::parts::Parts;
use super::{steps, tasks};
use crate::jobs::Task;

/// `settings` are those of the scenario on the new version.
pub(super) fn run(parts: &mut Parts, mut settings: Settings) {
    for job in parts.jobs.ids() {
        if matches!(parts.jobs[job].running_task(), Some(Task::Vacuum(..) | Task::Analyze(_))) {
            tasks::cancel(parts, job);
        }
    }
    let Parts { plan, world, tables, .. } = parts;
    let (before, unchanged) = (&world.server.settings, std::mem::replace(&mut plan.settings, settings.clone()));
    for (setting, _) in Setting::all(settings.major()) {
        let set_by_step = before.try_get(setting).filter(|value| Some(*value) != unchanged.try_get(setting));
        set_by_step.into_iter().for_each(|value| settings.put(setting, value));
    }
    world.server.rules = Rules::of(settings.major());
    world.server.transactions.set_rules(&world.server.rules);
    world.server.storage.restart(world.now);
    tables.ids().for_each(|id| tables.change(id).upgrade(world));
    tables.note_buffers(Some(0.0), world);
    steps::reload(parts, settings);
}
