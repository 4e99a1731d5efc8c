//! Steps that follow one another, as the statements of a script do.

use super::parts::Parts;
use crate::ids::StepId;
use crate::queue::EventKind;

/// Starts the step that comes `after` one which has ended, if there is any.
pub(super) fn go_on(Parts { plan, world, steps_ahead, .. }: &mut Parts, ended: StepId) {
    let id = ended + 1;
    if let Some(next) = plan.steps.get_mut(id)
        && let Some(after) = next.after
    {
        next.start_at(world.now + after);
        world.queue.schedule(world.now + after, EventKind::Step(id));
        *steps_ahead += 1;
    }
}
