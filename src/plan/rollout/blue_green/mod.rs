//! Replaces a revision: create a successor at the live size, wait for its nodes, drain the old revision and delete it.

mod gradual;
mod rollback;
mod successor;

use jiff::Timestamp;

use self::gradual::Exchange;
pub use self::rollback::abandoned_profile;
pub use self::successor::surge as successor_surge;
use super::active::{ActiveRollout, Course};
use super::oversight::{self, Decision, Pace, Position};
use super::transition::{End, Failure, Next, Slot, Transition};
use super::{new_nodes, sizes, steps};
use crate::api::Disruption;
use crate::model::state::{BlueGreen, RolloutState};
use crate::model::{Instance, Revision, Sizes, State};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::DesiredState;
use crate::plan::nodes::{self, Ending, Purpose, Rules};
use crate::plan::resize::{self, Shrinking};
use crate::plan::verify::{self, Sides};
use crate::plan::{GroupHealth, Stall, Wait, carry_over, freeze, revision};

const PROVISIONING: RolloutState = RolloutState::BlueGreen(BlueGreen::Provisioning);
const ROLLING_BACK: RolloutState = RolloutState::BlueGreen(BlueGreen::RollingBack);

pub fn step(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, state: BlueGreen) -> Result<Transition, Stall> {
    if let Some(Wait::Pending(transition)) = Exchange::of(active).map(|exchange| exchange.record_surge()) {
        return Ok(transition);
    }
    match (state, active.successor) {
        (BlueGreen::Provisioning, None) => create_successor(active, builder),
        (BlueGreen::Provisioning, Some(successor)) => await_successor(active, builder, successor),
        (BlueGreen::Draining { launches_failing_since }, Some(successor)) => {
            hand_over(active, builder, successor, launches_failing_since)
        }
        (BlueGreen::Draining { .. }, None) => provision_again(active, builder),
        (BlueGreen::RollingBack, Some(successor)) => rollback::remove_successor(active, builder, successor),
        (BlueGreen::RollingBack, None) => rollback::finish(active, builder),
        (BlueGreen::Finalizing, _) => finalize(active, builder),
    }
}

pub fn can_roll_back(active: &ActiveRollout<'_>) -> bool {
    active.successor.is_none_or(|successor| {
        (successor.has_instances() || active.cx.target.is_some()) && !successor::cannot_roll_back(active, successor)
    })
}

/// Creates the successor, if the spec still asks for it.
fn create_successor(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    builder.nodes.release(active.revision);
    if let Wait::Pending(transition) = await_deletion(active, builder)? {
        return Ok(transition);
    }
    let Some(desired_state) = confirm(active, builder)? else { return Ok(cancel(active)) };
    if let Some(transition) = oversight::interruption(active, builder) {
        return Ok(transition);
    }
    let new = successor::describe(active)?;
    let health = revision::create(active.cx, builder, &desired_state, active.own, new)?;
    Ok(Transition::stay(health).with_slot(Slot::ReleaseIfStuck))
}

/// What to build, if the spec still asks for it. A read that has failed is no cause to end the change.
fn confirm<'a>(active: &ActiveRollout<'a>, builder: &mut PlanBuilder) -> Result<Option<DesiredState<'a>>, Stall> {
    let confirmed = active.confirm(builder);
    if active.desired_state().is_some() && builder.previewed_disruption() == Disruption::Replace {
        carry_over::check_read(active.revision)?;
    }
    Ok(confirmed)
}

/// Ends a replacement that has no successor and is no longer wanted.
fn cancel(active: &ActiveRollout<'_>) -> Transition {
    // With no spec to apply afterwards, or a roll that it overtook, there may be bounds or launch settings to restore.
    if active.desired_state().is_none() || active.revision.stored().previous.is_some() {
        return Transition::roll_back(ROLLING_BACK, None);
    }
    active.end(End::Cancelled)
}

/// Someone deleted the successor in mid-drain. The old nodes serve again until there is another.
fn provision_again(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    builder.nodes.release(active.revision);
    if let Wait::Pending(transition) = await_deletion(active, builder)? {
        return Ok(transition);
    }
    if confirm(active, builder)?.is_none() {
        return Ok(cancel(active));
    }
    Ok(Transition::rolling_out("the replacement is gone, so it is created again").then(Next::Enter(PROVISIONING)))
}

/// Rolls back when the successor is no longer to take over. One that has proved itself outlasts a refused spec.
fn follow_course(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
) -> Result<Wait<Transition>, Stall> {
    let is_proven = matches!(active.record.state, RolloutState::BlueGreen(BlueGreen::Draining { .. }));
    // Only the cluster can tell whether a Fargate successor runs pods already.
    if active.desired_state().is_some() || !successor.has_instances() {
        active.cx.reachable_target()?;
    }
    successor::watch(active, builder, successor);
    let must_stay = successor::cannot_roll_back(active, successor);
    let goes_on = match active.course {
        Course::Spec(_) => must_stay || successor::matches_spec(active, successor),
        Course::Refused(_) => must_stay || is_proven,
        Course::LetGo if must_stay => return Ok(Wait::Pending(active.end(End::Completed(None)))),
        Course::LetGo => false,
    };
    Ok(if goes_on { Wait::Done } else { Wait::Pending(Transition::roll_back(ROLLING_BACK, None)) })
}

/// Waits until the successor is active and all its nodes are Ready, and rolls back if it fails.
fn await_successor(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
) -> Result<Transition, Stall> {
    if let Wait::Pending(transition) = follow_course(active, builder, successor)? {
        return Ok(transition);
    }
    if revision::failed_by_chance(successor) {
        // With no failure on record, the change starts again.
        return Ok(Transition::roll_back(ROLLING_BACK, None));
    }
    let new: Vec<_> = successor.instances().collect();
    if let Some(cause) = successor::failure(active, successor, new_nodes::first_nodes_failure(active, successor, &new))
    {
        return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
    }
    if let Some(transition) = oversight::interruption(active, builder) {
        return Ok(stand_still(active, builder, successor, transition));
    }
    let sizes_are_set = successor::set_sizes(active, builder, successor);
    let carried_over = successor::await_carry_over(active, builder, successor);
    if let Wait::Pending(transition) = successor::await_nodes(active, successor).and(carried_over) {
        return Ok(transition);
    }
    if !sizes_are_set {
        return Ok(Transition::rolling_out(format!("waiting for {}", successor.name)));
    }
    let draining = RolloutState::BlueGreen(BlueGreen::Draining { launches_failing_since: None });
    Ok(Transition::rolling_out(format!("{} is ready to take over", successor.name)).then(Next::Enter(draining)))
}

/// Moves the pods to the successor for as long as it serves, and rolls back if it fails.
fn hand_over(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
    mut launches_failing_since: Option<Timestamp>,
) -> Result<Transition, Stall> {
    if let Wait::Pending(transition) = follow_course(active, builder, successor)? {
        return Ok(transition);
    }
    // Nodes beyond the size that it takes over are the autoscaler's, and prove nothing against the change.
    let serves = nodes::serving_capacity(active.cx, successor) >= successor::needed(active);
    // A profile has no nodes to count. Only its pods show whether it works.
    if !serves || successor.state == State::CreateFailed || !successor.has_instances() {
        launches_failing_since = new_nodes::launches_failing_since(active, successor, launches_failing_since);
        let new: Vec<_> = successor.instances().collect();
        let late = new_nodes::later_nodes_failure(active, successor, &new, launches_failing_since);
        if let Some(cause) = successor::failure(active, successor, late) {
            return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
        }
    }
    let (old, new): (Vec<_>, Vec<_>) = (active.revision.running().collect(), successor.instances().collect());
    let sides = Sides { old: &old, new: &new };
    let has_reached_step = serves && has_reached_step(active, &old);
    let transition = match oversight::decide(active, builder, Position { sides, has_reached_step }) {
        Decision::RollBack(failure) => return Ok(Transition::roll_back(ROLLING_BACK, Some(failure))),
        Decision::StandStill(transition) => stand_still(active, builder, successor, transition),
        Decision::Hold(transition) if active.desired_state().is_some() => hold(active, builder, successor, transition),
        Decision::Hold(_) => {
            drain_old(active, builder, successor, sides, &Pace::default()).unwrap_or_else(Transition::stalled)
        }
        Decision::GoOn(pace) => drain_old(active, builder, successor, sides, &pace).unwrap_or_else(Transition::stalled),
    };
    Ok(transition.updating(RolloutState::BlueGreen(BlueGreen::Draining { launches_failing_since })))
}

/// Whether the present step has drained all of its nodes. Emptied ones stay, unless the old group shrinks.
fn has_reached_step(active: &ActiveRollout<'_>, old: &[&Instance]) -> bool {
    let cx = active.cx;
    let keeps_emptied = Exchange::of(active).is_none_or(|exchange| exchange.is_whole());
    let is_done =
        |it: &&Instance| keeps_emptied && nodes::emptied_at(cx, it).is_some() && !verify::is_unverified(cx, it);
    steps::room(active, old) == 0 && old.iter().filter(|it| nodes::is_draining(cx, it)).all(is_done)
}

/// Keeps both groups as they are, but for growth.
fn hold(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
    transition: Transition,
) -> Transition {
    if active.revision.stored().failed.is_none() {
        successor::set_sizes(active, builder, successor);
    }
    transition
}

/// Lets the old nodes serve again, and has the old group take any growth.
fn stand_still(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
    transition: Transition,
) -> Transition {
    let old = active.revision;
    builder.nodes.uncordon(old);
    if old.has_instances() && !old.is_beyond_updates() {
        // What a successor that is still being created has been asked for does not serve yet.
        let moved = if active.is_gradual() && successor.takes_updates() { successor.sizes().desired } else { 0 };
        let (live, bounds) = (old.sizes(), sizes::bounds(active));
        let is_known = !active.is_gradual() || successor.state != State::Updating;
        let desired = live.desired.max(sizes::full_size(active) - moved);
        if is_known {
            builder.steps.resize(
                old,
                Sizes { min: live.min.min(desired), max: (bounds.max - moved).max(desired).max(1), desired },
            );
        }
        revision::freeze(builder, successor);
    }
    transition
}

/// Drains the old revision, and deletes it once it is empty.
fn drain_old<'a>(
    active: &'a ActiveRollout<'a>,
    builder: &mut PlanBuilder,
    successor: &Revision,
    sides: Sides<'a, '_>,
    pace: &Pace,
) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    let sizes_are_set = successor::set_sizes(active, builder, successor);
    if let Course::Refused(stall) = active.course {
        return Ok(active.suspend(builder, GroupHealth::Stalled(stall.clone())));
    }
    let carried_over = successor::await_carry_over(active, builder, successor);
    if let Wait::Pending(transition) = successor::await_nodes(active, successor).and(carried_over) {
        return Ok(transition);
    }
    if let Some(exchange) = Exchange::of(active).filter(|exchange| !exchange.is_whole()) {
        return exchange.shrink(builder, pace);
    }
    let progress = if revision.has_instances() {
        if steps::is_on_trial(active, sides) {
            builder.nodes.uncordon(revision);
        } else {
            // All are cordoned, so that no pod moves twice.
            builder.nodes.cordon(sides.old.iter().copied());
        }
        let zones = successor::zone_room(active, successor);
        let rules = Rules::new(Purpose::Handover(&zones), Ending::Together, active.batch_size());
        let rules = steps::limit(active, sides, pace, Rules { may_begin: !record.slot_released, ..rules });
        let drained = nodes::drain(cx, builder, sides.old, rules)?;
        if let Some(shortage) = &drained.shortage {
            return Ok(successor::reach_zone(active, builder, successor, shortage, sizes_are_set));
        }
        if let Wait::Pending(health) = drained.progress() {
            let health = drained.report_or(pace.awaited.clone()).unwrap_or(health);
            return Ok(active.after_drain(builder, &drained, health));
        }
        // A last step of all nodes holds the old group too.
        if let Wait::Pending(transition) = steps::hold(active, builder, sides, None) {
            return Ok(transition);
        }
        if let Wait::Pending(transition) = active.reacquire_slot(builder, &[]) {
            return Ok(transition);
        }
        Wait::Done
    } else {
        let starting = if pace.verification.is_some() {
            verify::starting_on_successor(cx, revision, successor)
        } else {
            Vec::new()
        };
        let drain = |builder: &mut PlanBuilder| {
            nodes::drain_profile(cx, builder, revision, Some(successor), record.progressed, &starting)
        };
        if let Wait::Pending(transition) = active.reacquire_slot_to_evict(builder, drain)? {
            return Ok(transition);
        }
        drain(builder)?
    };
    match progress {
        Wait::Pending(health) => Ok(Transition::stay(health)),
        Wait::Done => revision::remove(cx, builder, revision).map(Transition::stay),
    }
}

/// Runs on the successor once the old revision is gone: removes a trial node or those that were added to reach a
/// zone, and restores the spec's bounds.
fn finalize(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    builder.nodes.protect(revision.instances());
    if let Wait::Pending(transition) = await_deletion(active, builder)? {
        return Ok(transition);
    }
    if revision.has_instances() && !revision.is_beyond_updates() {
        let restoring = Transition::rolling_out("restoring the bounds");
        if !revision.takes_updates() {
            return Ok(restoring);
        }
        let live = revision.sizes().desired;
        let is_trial_node = record.size == 0 && live == 1;
        let surge = active.surge();
        let (size, purpose) =
            if is_trial_node { (0, Purpose::Removal) } else { (record.size.max(live - surge), Purpose::Surplus) };
        let to = sizes::bounds(active).around(size);
        builder.nodes.uncordon(revision);
        if let Some((reason, message)) =
            freeze::pause_or_freeze(cx).filter(|_| size < live && !matches!(active.course, Course::LetGo))
        {
            return Ok(active.suspend(builder, active.gated(reason, message)));
        }
        let Shrinking { progress, removed } = resize::shrink(cx, builder, revision, to, purpose)?;
        if let Wait::Pending(health) = progress {
            let surge_after_steps = (surge > 0 && removed > 0).then(|| (surge - removed).max(0));
            return Ok(Transition { surge_after_steps, ..Transition::stay(health) });
        }
        if !builder.steps.resize(revision, to) {
            return Ok(restoring);
        }
    }
    // The change was counted when the successor was created.
    Ok(active.end(active.lasting_difference().map(Failure::harmless).map_or(End::Cancelled, End::Failed)))
}

/// Waits until AWS has deleted the other revision, so that no more than two ever exist.
fn await_deletion(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Wait<Transition>, Stall> {
    match active.own.iter().find(|revision| revision.is_being_deleted()) {
        Some(leaving) => Ok(Wait::Pending(Transition::stay(revision::remove(active.cx, builder, leaving)?))),
        None => Ok(Wait::Done),
    }
}
