//! Changes that take more than one pass. The `rollout` tag is written first and removed last, and says where one stands.

mod active;
mod blue_green;
mod eks_update;
mod rolling;
mod taint;

use self::active::ActiveRollout;
pub use self::blue_green::abandoned_profile;
use super::builder::{PlanBuilder, action};
use super::desired::DesiredState;
use super::gates::Gates;
use super::{Context, GroupHealth, Reason, Stall};
use crate::api::{Disruption, VersionChoice};
use crate::model::digest::digest;
use crate::model::state::{FailedRollout, Phase, RollbackTarget, RolloutRecord};
use crate::model::{Revision, State, tags};

/// Takes a place in the fleet's budget, once every gate is open. Nothing else happens in that pass.
pub fn start(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    gates: &Gates<'_>,
    desired_state: &DesiredState<'_>,
    kind: Disruption,
) -> Result<GroupHealth, Stall> {
    let revision = gates.revision;
    if let Some(failure) =
        FailedRollout::of(revision).filter(|failure| failure.retry_key == retry_key(cx, &desired_state.target_hash()))
    {
        let (reason, what) = if failure.rolled_back {
            (Reason::RolledBack, "was rolled back")
        } else {
            (Reason::RolloutFailed, "failed")
        };
        let message = format!("the change {what}: {}; edit the spec, or run `drover roll` to try again", failure.cause);
        return Err(Stall::new(reason, message));
    }
    if let Some(health) = gates.all(builder).or_else(|| obstacle(cx, revision)) {
        if gates.is_approved() {
            builder.set_state_tags(revision, [(tags::APPROVED, Some(gates.id.clone()))]);
        }
        return Ok(health);
    }
    builder.set_state_tags(revision, [(tags::APPROVED, None)]);
    let target_hash =
        if kind == Disruption::Evict { taint::target_hash(desired_state) } else { desired_state.target_hash() };
    let rollout = RolloutRecord::starting(kind, target_hash, revision.sizes().desired, cx.request.now);
    let rolls_here = kind == Disruption::Roll && revision.managed().is_none();
    let previous = rollback_target(cx, revision).filter(|_| rolls_here).map(|previous| previous.to_string());
    builder.set_state_tags(revision, [(tags::ROLLOUT, Some(rollout.to_string())), (tags::PREVIOUS, previous)]);
    // Only this record tells of the nodes that a failed update of EKS's left, so it stays until one succeeds.
    if kind == Disruption::Replace || rolls_here {
        builder.set_state_tags(revision, [(tags::FAILED, None)]);
    }
    echo_roll_request(builder, desired_state, revision);
    Ok(GroupHealth::Progressing(Reason::RollingOut, format!("starting plan {}", gates.id)))
}

fn obstacle(cx: &Context<'_>, revision: &Revision) -> Option<GroupHealth> {
    if revision.takes_updates() || revision.state == State::CreateFailed {
        return cx.reachable_target().err().map(GroupHealth::Stalled);
    }
    Some(GroupHealth::Progressing(
        Reason::Updating,
        format!("the change waits until EKS is done with {}", revision.name),
    ))
}

/// Under `$Latest` or `$Default` the group already launches the new version, and only its nodes tell the old one.
fn rollback_target(cx: &Context<'_>, revision: &Revision) -> Option<RollbackTarget> {
    let mut previous = RollbackTarget::launched_by(cx.aws, revision)?;
    if !matches!(revision.template()?.version, VersionChoice::Number(_)) {
        let serving = revision.instances().filter(|instance| cx.is_ready(instance));
        let older = serving.filter_map(|instance| {
            let (id, version) = instance.template.as_ref()?;
            let launched = instance.ec2.as_ref()?.launched;
            (*id == previous.template_id && *version != previous.version).then_some((launched, *version))
        });
        previous.version = older.max().map_or(previous.version, |(_, version)| version);
    }
    Some(previous)
}

/// For a pass that stops short of the change in flight, which must not keep other groups waiting for ever.
pub fn release_slot_if_stuck(cx: &Context<'_>, builder: &mut PlanBuilder, own: &[&Revision]) {
    let Some(revision) = own.iter().find(|revision| !revision.is_being_deleted()) else { return };
    let is_stuck = |rollout: &RolloutRecord| {
        let eks_is_rolling = rollout.phase == Phase::Sent && !revision.takes_updates();
        !rollout.slot_released
            && !eks_is_rolling
            && cx.is_overdue(rollout.since, cx.request.policy.rollout.drain_timeout)
    };
    if let Some(rollout) = RolloutRecord::of(&revision.tags).filter(is_stuck) {
        builder.set_state_tags(
            revision,
            [(tags::ROLLOUT, Some(RolloutRecord { slot_released: true, ..rollout }.to_string()))],
        );
    }
}

/// A GitOps tool may remove the annotation before the roll is over.
fn echo_roll_request(builder: &mut PlanBuilder, desired_state: &DesiredState<'_>, revision: &Revision) {
    if desired_state.generates() {
        builder.set_state_tags(revision, [(tags::ROLL, desired_state.roll.clone())]);
    }
}

/// A longer timeout or another strategy is reason to try a failed change again.
fn retry_key(cx: &Context<'_>, target_hash: &str) -> String {
    let policy = &cx.request.policy.rollout;
    digest(&(target_hash, policy.ready_timeout.as_secs(), policy.strategy, policy.on_drain_timeout), 8)
}

/// For the oldest live revision, when it has a successor or a `rollout` tag.
pub fn advance(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    own: &[&Revision],
    revision: &Revision,
) -> Result<GroupHealth, Stall> {
    let successor = own.iter().copied().rfind(|other| !other.is_being_deleted() && other.name != revision.name);
    let rollout = match RolloutRecord::of(&revision.tags) {
        Some(rollout)
            if successor.is_none() || (rollout.kind == Disruption::Replace && rollout.phase != Phase::Successor) =>
        {
            rollout
        }
        _ => return Ok(blue_green::resume(cx, builder, revision, successor)),
    };
    let active = ActiveRollout { cx, desired_state, own, revision, rollout };
    let health = match active.rollout.kind {
        Disruption::Evict => taint::advance(&active, builder),
        Disruption::Replace => blue_green::advance(&active, builder, successor),
        _ if revision.managed().is_some() => eks_update::advance(&active, builder),
        _ => rolling::advance(&active, builder),
    };
    if builder.preview.disruption < active.rollout.kind && active.rollout.phase != Phase::Successor {
        let verb = if active.rollout.phase == Phase::Back { "Restore" } else { "Finish" };
        builder.preview(action(verb, &revision.name, active.rollout.kind));
    }
    if let Ok(GroupHealth::Stalled(Stall { reason: Reason::DrainBlocked | Reason::PodsUnschedulable, .. })) = &health {
        active.release_slot(builder);
    } else if health.is_err() {
        active.release_slot_if_stuck(builder);
    }
    health
}
