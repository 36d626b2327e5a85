//! Starts a change, hands each reconcile to the function for its state, and writes the `rollout` record.

use super::active::ActiveRollout;
use super::transition::{End, Next, Slot, Transition};
use super::{blue_green, eks_update, rolling, taint};
use crate::api::Disruption;
use crate::model::state::{
    BlueGreen, EksUpdate, FailedRollout, RetryKey, Rolling, RolloutRecord, RolloutState, TargetHash,
};
use crate::model::{Action, Revision, State, Step};
use crate::plan::builder::{PlanBuilder, Position, action};
use crate::plan::desired::DesiredState;
use crate::plan::gates::Gates;
use crate::plan::{Context, GroupHealth, Reason, Stall, Wait};

/// Writes the record of a new change, which takes a slot in `maxGroups`, once every gate is open. The change itself
/// begins in the next reconcile.
pub fn start(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    gates: &Gates<'_>,
    desired_state: &DesiredState<'_>,
    disruption: Disruption,
) -> Result<GroupHealth, Stall> {
    let revision = gates.revision;
    check_not_failed(cx, revision, &desired_state.target_hash())?;
    if let Wait::Pending(health) = gates.all(builder).and_then(|| await_idle_group(cx, revision)) {
        if gates.is_approved() {
            builder.store(revision, |stored| stored.approved = Some(gates.id.clone()));
        }
        return Ok(health);
    }

    let state = first_state(disruption, revision);
    let (target_hash, previous, forgets_failure) = match state {
        RolloutState::Tainting => (taint::target_hash(desired_state), None, false),
        // Only the `failed` tag tells of the nodes that a failed update left, so it stays until an update succeeds.
        RolloutState::EksUpdate(_) => (desired_state.target_hash(), None, false),
        RolloutState::Rolling(_) => (desired_state.target_hash(), rolling::rollback_target(cx, revision), true),
        RolloutState::BlueGreen(_) => (desired_state.target_hash(), None, true),
    };
    let record = RolloutRecord::new(state, target_hash, revision.sizes().desired, cx.request.now);
    builder.store(revision, |stored| stored.approved = None);
    builder.store(revision, |stored| (stored.rollout, stored.previous) = (Some(record), previous));
    if forgets_failure {
        builder.store(revision, |stored| stored.failed = None);
    }
    store_roll_request(builder, desired_state, revision);
    Ok(GroupHealth::progressing(Reason::RollingOut, format!("starting plan {}", gates.id)))
}

fn first_state(disruption: Disruption, revision: &Revision) -> RolloutState {
    if disruption == Disruption::Evict {
        RolloutState::Tainting
    } else if disruption == Disruption::Replace {
        RolloutState::BlueGreen(BlueGreen::Provisioning)
    } else if revision.managed().is_some() {
        RolloutState::EksUpdate(EksUpdate::Requesting)
    } else {
        RolloutState::Rolling(Rolling::Surging)
    }
}

fn check_not_failed(cx: &Context<'_>, revision: &Revision, target_hash: &TargetHash) -> Result<(), Stall> {
    let Some(failed) = &revision.stored().failed else { return Ok(()) };
    if failed.retry_key != retry_key(cx, target_hash) {
        return Ok(());
    }
    let (reason, what) =
        if failed.rolled_back { (Reason::RolledBack, "was rolled back") } else { (Reason::RolloutFailed, "failed") };
    let message = format!("the change {what}: {}; edit the spec, or run `drover roll` to try again", failed.cause);
    Err(Stall::new(reason, message))
}

/// A longer timeout or another strategy is reason to try a failed change again.
fn retry_key(cx: &Context<'_>, target_hash: &TargetHash) -> RetryKey {
    let policy = &cx.request.policy.rollout;
    RetryKey::of(&(target_hash, policy.ready_timeout.as_secs(), policy.strategy, policy.on_drain_timeout))
}

/// Waits until EKS is done with the group, and its nodes can be seen.
fn await_idle_group(cx: &Context<'_>, revision: &Revision) -> Wait {
    if !revision.takes_updates() && revision.state != State::CreateFailed {
        return Wait::progressing(
            Reason::Updating,
            format!("the change waits until EKS is done with {}", revision.name),
        );
    }
    match cx.reachable_target() {
        Ok(_) => Wait::Done,
        Err(stall) => Wait::Pending(GroupHealth::Stalled(stall)),
    }
}

/// Stores the request to roll, since a GitOps tool may remove its annotation before the roll is over.
fn store_roll_request(builder: &mut PlanBuilder, desired_state: &DesiredState<'_>, revision: &Revision) {
    if desired_state.generates() {
        builder.store(revision, |stored| stored.roll.clone_from(&desired_state.roll));
    }
}

/// Takes the next step of the change on the oldest live revision, which has a record or a successor.
pub fn advance(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    own: &[&Revision],
    revision: &Revision,
) -> GroupHealth {
    let successor = own.iter().copied().rfind(|other| !other.is_being_deleted() && other.name != revision.name);
    let record = match &revision.stored().rollout {
        Some(record) if successor.is_none() || may_have_successor(&record.state) => record,
        Some(_) | None => return resume_replacement(cx, builder, revision, successor),
    };
    let active = ActiveRollout { cx, desired_state, own, revision, successor, record };
    let before_steps = builder.steps.position();
    let transition = match &record.state {
        RolloutState::Tainting => taint::step(&active, builder),
        RolloutState::EksUpdate(state) => eks_update::step(&active, builder, state),
        RolloutState::Rolling(state) => rolling::step(&active, builder, *state),
        RolloutState::BlueGreen(state) => blue_green::step(&active, builder, *state),
    };
    preview_remainder(&active, builder);
    apply(&active, builder, before_steps, transition.unwrap_or_else(Transition::stalled))
}

fn may_have_successor(state: &RolloutState) -> bool {
    match state {
        RolloutState::BlueGreen(BlueGreen::Provisioning | BlueGreen::Draining { .. } | BlueGreen::RollingBack) => true,
        RolloutState::BlueGreen(BlueGreen::Finalizing)
        | RolloutState::Tainting
        | RolloutState::EksUpdate(_)
        | RolloutState::Rolling(_) => false,
    }
}

/// Writes a record for two revisions that have none: someone removed the tag, or the successor showed up after its
/// change was cancelled. The successor then takes over only if the spec still asks for it.
fn resume_replacement(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    old: &Revision,
    new: Option<&Revision>,
) -> GroupHealth {
    let size = old.sizes().desired.max(new.map_or(0, |new| new.sizes().desired));
    let successor_record = new.and_then(|new| new.stored().rollout.as_ref());
    let target_hash = successor_record.map_or_else(TargetHash::unknown, |record| record.target_hash.clone());
    let record =
        RolloutRecord::new(RolloutState::BlueGreen(BlueGreen::Provisioning), target_hash, size, cx.request.now);
    builder.store(old, |stored| stored.rollout = Some(record));
    GroupHealth::progressing(Reason::RollingOut, "resuming a replacement")
}

/// Keeps the change in the preview when the spec no longer differs from the group, as in a rollback.
fn preview_remainder(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) {
    let state = &active.record.state;
    if builder.previewed_disruption() < state.disruption() && *state != RolloutState::BlueGreen(BlueGreen::Finalizing) {
        let verb = if state.is_rolling_back() { Action::Restore } else { Action::Finish };
        builder.preview(action(verb, &active.revision.name, state.disruption()));
    }
}

/// Writes the record once. A record that stays is written before the state's steps, so that a kill or a refused call
/// cannot lose it. A record that goes is removed after them.
fn apply(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    before_steps: Position,
    transition: Transition,
) -> GroupHealth {
    let ActiveRollout { cx, revision, .. } = *active;
    let (mut record, now, mut writes) = (active.record.clone(), cx.request.now, Vec::new());
    match transition.next {
        Next::Stay => {}
        Next::Update(state) => record.state = state,
        Next::Enter(state) => (record.state, record.progressed) = (state, now),
        Next::Grow(size) => (record.size, record.progressed) = (size, now),
        Next::RollBack { state, cause } => {
            builder.nodes.uncordon(revision);
            writes.extend(cause.and_then(|cause| failure_write(active, cause, true)));
            (record.state, record.progressed) = (state, now);
        }
        Next::Restart { state, target_hash } => {
            builder.nodes.release(revision);
            builder.store(revision, |stored| stored.failed = None);
            store_roll_request(builder, active.desired_state, revision);
            record = RolloutRecord::new(state, target_hash, record.size, now);
        }
        Next::End(end) => {
            finish(active, builder, end);
            return transition.health;
        }
    }
    let slot_released = match transition.slot {
        Slot::Keep => record.slot_released,
        Slot::Release => true,
        Slot::ReleaseIfStuck => record.slot_released || is_stuck(cx, &record),
        Slot::Reacquire => false,
    };
    if slot_released != record.slot_released {
        (record.slot_released, record.progressed) = (slot_released, now);
    }
    writes.extend(revision.state_write(|stored| stored.rollout = Some(record.clone())));
    writes.extend(successor_write(active, &record));
    builder.steps.insert(before_steps, writes);
    transition.health
}

/// Stores how the change ended, and only then removes its record.
fn finish(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, end: End) {
    let ActiveRollout { revision, record, .. } = *active;
    let live = revision.stored();
    let config = match end {
        End::Completed(config) => config.or_else(|| live.config.clone()),
        End::Failed(cause) => {
            builder.steps.extend(failure_write(active, cause, false));
            live.config.clone()
        }
        End::Cancelled => None,
    };
    if let Some(config) = config {
        let counted = config.counting(live, &(&record.target_hash, record.started.as_second()));
        builder.store(revision, |stored| stored.config = Some(counted));
    }
    builder.nodes.uncordon(revision);
    builder.store(revision, |stored| (stored.rollout, stored.previous) = (None, None));
}

fn failure_write(active: &ActiveRollout<'_>, cause: String, rolled_back: bool) -> Option<Step> {
    let failed = FailedRollout { retry_key: retry_key(active.cx, &active.record.target_hash), rolled_back, cause };
    active.revision.state_write(|stored| stored.failed = Some(failed))
}

/// Keeps a successor's own record at the size that it is to take over.
fn successor_write(active: &ActiveRollout<'_>, record: &RolloutRecord) -> Option<Step> {
    let successor = active.successor?;
    if !successor.has_instances() || record.state.is_rolling_back() {
        return None;
    }
    successor.state_write(|stored| {
        stored.rollout = Some(record.for_successor());
        stored.desired = active.revision.stored().desired;
    })
}

fn is_stuck(cx: &Context<'_>, record: &RolloutRecord) -> bool {
    cx.is_overdue(record.progressed, cx.request.policy.rollout.drain_timeout)
}

/// For a reconcile that cannot advance the change in flight, which must not keep other groups waiting for ever.
pub fn release_slot_if_stuck(cx: &Context<'_>, builder: &mut PlanBuilder, own: &[&Revision]) {
    let Some(revision) = own.iter().find(|revision| !revision.is_being_deleted()) else { return };
    let Some(record) = &revision.stored().rollout else { return };
    let eks_is_rolling =
        matches!(record.state, RolloutState::EksUpdate(EksUpdate::Following { .. })) && !revision.takes_updates();
    if !eks_is_rolling && is_stuck(cx, record) {
        let released = RolloutRecord { slot_released: true, ..record.clone() };
        builder.store(revision, |stored| stored.rollout = Some(released));
    }
}

/// Removes the record of a change that will not go on because its group is being deleted.
pub fn forget(builder: &mut PlanBuilder, revision: &Revision) {
    builder.store(revision, |stored| stored.rollout = None);
}
