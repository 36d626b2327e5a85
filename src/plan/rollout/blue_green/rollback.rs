//! Undoes a replacement. The old revision gets its bounds and its nodes back before the successor is drained.

use super::{PROVISIONING, await_deletion, successor};
use crate::model::{Identity, Revision, State};
use crate::plan::builder::PlanBuilder;
use crate::plan::nodes::{self, Purpose};
use crate::plan::rollout::active::ActiveRollout;
use crate::plan::rollout::transition::{End, Next, Transition};
use crate::plan::{Stall, Wait, health, resize, revision};

/// Drains the successor once the old revision serves again, and deletes it.
pub fn remove_successor(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision: old, record, .. } = *active;
    let sizes_are_restored = restore_old(active, builder);
    builder.set_outdated(successor.instances().map(|instance| instance.id.clone()));
    builder.nodes.release(successor);

    // A profile's pods can move back only once it is gone (FG-8), so evicting them first would gain nothing.
    if successor.has_instances() {
        let is_cordoned = old.instances().any(|instance| nodes::is_cordoned(cx, instance));
        let is_whole = sizes_are_restored && health::ready_capacity(cx, old) >= old.sizes().desired;
        if is_cordoned || (!is_whole && health::ready_capacity(cx, successor) > 0) {
            return await_old_nodes(active, successor);
        }
        let instances: Vec<_> = successor.instances().collect();
        let purpose = if record.size == 0 { Purpose::Removal } else { Purpose::Handover };
        if let Wait::Pending(health) = nodes::drain_in_batches(cx, builder, &instances, active.batch_size(), purpose)? {
            return Ok(Transition::stay(health));
        }
    }
    revision::remove(cx, builder, successor)?;
    Ok(Transition::rolling_back(format!("deleting {}", successor.name)))
}

/// Ends the rollback once the successor is gone.
pub fn finish(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    restore_old(active, builder);
    if let Some(name) = abandoned_profile(&active.cx.request.identity, active.revision) {
        nodes::evict_stranded(active.cx, builder, &name)?;
    }
    match await_deletion(active, builder)? {
        Wait::Pending(transition) => Ok(transition),
        Wait::Done => Ok(active.end(End::Completed(None))),
    }
}

/// Uncordons the old revision, and gives it the spec's bounds and any growth of the successor. Says whether it has
/// those sizes already.
fn restore_old(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> bool {
    let ActiveRollout { desired_state, revision: old, record, .. } = *active;
    builder.nodes.release(old);
    let Some(nodes) = &desired_state.nodes else { return true };
    if old.state == State::CreateFailed {
        return true;
    }
    let mut desired = old.sizes().desired.max(record.size);
    if let Some(successor) = active.successor
        && successor.sizes().desired > record.size.max(1)
    {
        desired = desired.max(successor.sizes().desired);
    }
    builder.steps.resize(old, resize::spec_bounds_around(nodes.spec.size, desired))
}

/// Waits for the old nodes. If they cannot be had again, a spec that asks for the successor once more is the way out.
fn await_old_nodes(active: &ActiveRollout<'_>, successor: &Revision) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision: old, record, .. } = *active;
    let overdue = record.slot_released || cx.is_overdue(record.progressed, cx.request.policy.rollout.ready_timeout);
    let mut cause = health::ready_timeout_cause(cx, old, old.instances(), record.progressed);
    if cause.is_none() && overdue {
        cause = health::launch_failure(old);
    }
    let Some(cause) = cause else { return Ok(Transition::rolling_back("bringing back the old nodes")) };
    if old.stored().failed.is_some() || !successor::matches_spec(active, successor) {
        let name = &successor.name;
        return Err(health::not_joining(&format!("{name} stays, since the old nodes are not back: {cause}")));
    }
    Ok(Transition::rolling_out("the spec asks for the successor again").then(Next::Enter(PROVISIONING)))
}

/// The name of the successor that a Fargate profile is rolling back from, which may be gone already.
pub fn abandoned_profile(identity: &Identity, old: &Revision) -> Option<String> {
    if old.has_instances() || !old.stored().rollout.as_ref()?.state.is_rolling_back() {
        return None;
    }
    identity.profile_name_before(revision::next_number(&[old]), &old.name)
}
