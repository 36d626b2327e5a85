//! Replaces a revision: create a successor at the live size, wait for its nodes, drain the old revision and delete it.

mod rollback;
mod successor;

use jiff::Timestamp;

pub use self::rollback::abandoned_profile;
use super::active::ActiveRollout;
use super::new_nodes;
use super::transition::{End, Next, Slot, Transition};
use crate::model::state::{BlueGreen, RolloutState};
use crate::model::{Revision, State};
use crate::plan::builder::PlanBuilder;
use crate::plan::nodes::{self, Purpose};
use crate::plan::{Stall, Wait, health, resize, revision};

const PROVISIONING: RolloutState = RolloutState::BlueGreen(BlueGreen::Provisioning);
const ROLLING_BACK: RolloutState = RolloutState::BlueGreen(BlueGreen::RollingBack);

pub fn step(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, state: BlueGreen) -> Result<Transition, Stall> {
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

/// Creates the successor, if the spec still asks for it.
fn create_successor(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    builder.nodes.release(active.revision);
    if let Wait::Pending(transition) = await_deletion(active, builder)? {
        return Ok(transition);
    }
    let Some(desired_state) = active.confirm(builder) else { return Ok(active.end(End::Cancelled)) };
    if let Wait::Pending(transition) = successor::follow_growth(active, builder) {
        return Ok(transition);
    }
    let new = successor::describe(active)?;
    let health = revision::create(active.cx, builder, &desired_state, active.own, new)?;
    Ok(Transition::stay(health).with_slot(Slot::ReleaseIfStuck))
}

/// Someone deleted the successor in mid-drain. The old nodes serve again until there is another.
fn provision_again(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    builder.nodes.release(active.revision);
    if let Wait::Pending(transition) = await_deletion(active, builder)? {
        return Ok(transition);
    }
    if active.confirm(builder).is_none() {
        return Ok(active.end(End::Cancelled));
    }
    Ok(Transition::rolling_out("the successor is gone, and is made again").then(Next::Enter(PROVISIONING)))
}

/// Waits until the successor is active and all its nodes are Ready, and rolls back if it fails.
fn await_successor(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
) -> Result<Transition, Stall> {
    if !successor::is_still_taking_over(active, builder, successor)? {
        return Ok(Transition::roll_back(ROLLING_BACK, None));
    }
    let new: Vec<_> = successor.instances().collect();
    if let Some(cause) = successor::failure(active, successor, new_nodes::first_nodes_failure(active, successor, &new))
    {
        return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
    }
    if let Wait::Pending(transition) = successor::follow_growth(active, builder) {
        return Ok(transition);
    }
    let sizes_are_set = successor::set_sizes(active, builder, successor);
    if let Wait::Pending(transition) = successor::await_nodes(active, successor) {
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
    if !successor::is_still_taking_over(active, builder, successor)? {
        return Ok(Transition::roll_back(ROLLING_BACK, None));
    }
    // Nodes beyond the size that it takes over are the autoscaler's, and prove nothing against the change.
    let serves = health::ready_capacity(active.cx, successor) >= active.record.size.max(1);
    if !serves || successor.state == State::CreateFailed {
        launches_failing_since = new_nodes::launches_failing_since(active, successor, launches_failing_since);
        let new: Vec<_> = successor.instances().collect();
        let late = new_nodes::later_nodes_failure(active, successor, &new, launches_failing_since);
        if let Some(cause) = successor::failure(active, successor, late) {
            return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
        }
    }
    let transition = drain_old(active, builder, successor).unwrap_or_else(Transition::stalled);
    Ok(transition.updating(RolloutState::BlueGreen(BlueGreen::Draining { launches_failing_since })))
}

/// Drains the old revision, and deletes it once it is empty.
fn drain_old(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, successor: &Revision) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    if let Wait::Pending(transition) = successor::follow_growth(active, builder) {
        return Ok(transition);
    }
    successor::set_sizes(active, builder, successor);
    if let Wait::Pending(transition) = successor::await_nodes(active, successor) {
        return Ok(transition);
    }
    let progress = if revision.has_instances() {
        let instances: Vec<_> = revision.instances().collect();
        if let Wait::Pending(transition) = active.reacquire_slot(builder, &instances) {
            return Ok(transition);
        }
        let batch = if record.slot_released { 0 } else { active.batch_size() };
        nodes::drain_in_batches(cx, builder, &instances, batch, Purpose::Handover)?
    } else {
        nodes::drain_profile(cx, builder, revision, Some(successor), record.progressed)?
    };
    match progress {
        Wait::Pending(health) => Ok(Transition::stay(health)),
        Wait::Done => revision::remove(cx, builder, revision).map(Transition::stay),
    }
}

/// Runs on the successor once the old revision is gone: removes a trial node, and restores the spec's bounds.
fn finalize(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let ActiveRollout { cx, desired_state, revision, record, .. } = *active;
    builder.nodes.protect(revision.instances());
    if let Wait::Pending(transition) = await_deletion(active, builder)? {
        return Ok(transition);
    }
    // The change was counted when the successor was created.
    let (done, restoring) = (active.end(End::Cancelled), Transition::rolling_out("restoring the bounds"));
    let Some(nodes) = &desired_state.nodes else { return Ok(done) };
    if revision.state == State::CreateFailed {
        return Ok(done);
    }
    if !revision.takes_updates() {
        return Ok(restoring);
    }
    let (spec, live) = (nodes.spec.size, revision.sizes().desired);
    let is_trial_node = record.size == 0 && live == 1 && spec.min == 0;
    let to = resize::spec_bounds_around(spec, if is_trial_node { 0 } else { live });
    builder.nodes.uncordon(revision);
    if let Wait::Pending(health) = resize::shrink(cx, builder, revision, to)? {
        return Ok(Transition::stay(health));
    }
    Ok(if builder.steps.resize(revision, to) { done } else { restoring })
}

/// Waits until AWS has deleted the other revision, so that no more than two ever exist.
fn await_deletion(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Wait<Transition>, Stall> {
    match active.own.iter().find(|revision| revision.is_being_deleted()) {
        Some(leaving) => Ok(Wait::Pending(Transition::stay(revision::remove(active.cx, builder, leaving)?))),
        None => Ok(Wait::Done),
    }
}
