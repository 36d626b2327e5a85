//! Every write of the `rollout` tag, and of the tags that a rollback relies on.

use super::active::ActiveRollout;
use super::transition::{End, Next, Slot, Transition};
use super::{retry, rolling, taint};
use crate::model::Revision;
use crate::model::state::{Bounds, FailedRollout, GroupState, RolloutRecord, RolloutState};
use crate::plan::builder::{PlanBuilder, Position};
use crate::plan::desired::DesiredState;
use crate::plan::{Context, GroupHealth};

/// Writes the record of a new change. The same call secures all that its rollback will need, so a change that has no
/// room for those tags does not start.
pub fn create(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    desired_state: &DesiredState<'_>,
    state: RolloutState,
) {
    let sizes = revision.sizes();
    let mut record = RolloutRecord::new(state.clone(), desired_state.target_hash(), sizes.desired, cx.request.now);
    let bounds = revision.has_instances().then_some(Bounds { min: sizes.min, max: sizes.max });
    builder.store(revision, |stored| {
        match state {
            RolloutState::Tainting => record.target_hash = taint::target_hash(desired_state),
            // Only the `failed` tag tells of the nodes that a failed update left, so it stays until an update succeeds.
            RolloutState::EksUpdate(_) => stored.failed_reserved = true,
            RolloutState::Rolling(_) => {
                (record.bounds, record.surge) = (bounds, Some(0));
                stored.previous = rolling::rollback_target(cx, revision, cx.request.now);
                forget_failure(stored);
            }
            RolloutState::BlueGreen(_) => {
                record.bounds = bounds;
                forget_failure(stored);
            }
        }
        if desired_state.generates() || matches!(state, RolloutState::EksUpdate(_) | RolloutState::Rolling(_)) {
            note_roll_request(stored, desired_state);
        }
        (stored.rollout, stored.approved) = (Some(record), None);
    });
}

fn forget_failure(stored: &mut GroupState) {
    (stored.failed, stored.failed_reserved) = (None, true);
}

/// A GitOps tool may remove the annotation that asked for a roll before the roll is over.
fn note_roll_request(stored: &mut GroupState, desired_state: &DesiredState<'_>) {
    stored.roll.clone_from(&desired_state.roll);
}

/// Writes a record in place of one that was lost.
pub fn restore(builder: &mut PlanBuilder, revision: &Revision, record: RolloutRecord) {
    builder.store(revision, |stored| (stored.rollout, stored.approved) = (Some(record), None));
}

/// Frees the slot of a change that is not being carried out, because its object is being deleted.
pub fn release_slot(builder: &mut PlanBuilder, revision: &Revision) {
    builder.independently(|builder| {
        builder.store(revision, |stored| stored.rollout.iter_mut().for_each(|record| record.slot_released = true));
    });
}

/// Stores a transition. A record that stays is written before the state's steps, so that a kill or a refused call
/// cannot lose it. A record that goes is removed after them.
pub fn apply(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    before_steps: Position,
    transition: Transition,
) -> GroupHealth {
    let ActiveRollout { cx, revision, .. } = *active;
    let (mut record, mut state, now) = (active.record.clone(), revision.stored().clone(), cx.request.now);
    match transition.next {
        Next::Stay => {}
        Next::Update(next) => record.state = next,
        Next::Enter(next) => (record.state, record.progressed) = (next, now),
        Next::Grow(size) => (record.size, record.surge, record.progressed) = (size, active.surge_to_store(), now),
        Next::Surge(surge) => record.surge = Some(surge),
        Next::RollBack { state: next, cause } => {
            builder.nodes.uncordon(revision);
            state.failed = cause.map(|cause| failure(active, cause, true)).or(state.failed);
            (record.state, record.progressed) = (next, now);
        }
        Next::Restart { state: next, target_hash } => {
            builder.nodes.release(revision);
            forget_failure(&mut state);
            if let Some(desired_state) = active.desired_state()
                && (desired_state.generates() || matches!(next, RolloutState::Rolling(_)))
            {
                note_roll_request(&mut state, desired_state);
            }
            let (surge, bounds) = (active.surge_to_store(), record.bounds);
            record = RolloutRecord { surge, bounds, ..RolloutRecord::new(next, target_hash, record.size, now) };
        }
        Next::End(end) => {
            finish(active, builder, end);
            return transition.health;
        }
    }
    let is_stuck = cx.is_overdue(record.progressed, cx.request.policy.rollout.drain_timeout);
    match transition.slot {
        Slot::Keep => record.slot_released |= cx.is_change_stuck_failing(),
        Slot::Release => record.slot_released = true,
        Slot::ReleaseIfStuck => record.slot_released |= is_stuck,
        Slot::Reacquire => (record.slot_released, record.progressed) = (false, now),
    }
    state.rollout = Some(record.clone());
    if let Some(previous) = transition.previous {
        state.previous = Some(previous);
    }
    builder.steps.insert(before_steps, revision.state_write(|stored| *stored = state));
    copy_to_successor(active, builder, &record);
    // The desired size has to go down first, or what is left of the surge would look like growth.
    if let Some(surge) = transition.surge_after_steps {
        builder.store(revision, |stored| stored.rollout = Some(RolloutRecord { surge: Some(surge), ..record }));
    }
    transition.health
}

/// Stores how the change ended, and only then removes its record.
fn finish(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, end: End) {
    let ActiveRollout { revision, record, .. } = *active;
    let live = revision.stored();
    let (config, failed) = match end {
        End::Completed(config) => (config.or_else(|| live.config.clone()), None),
        End::Failed(cause) => (live.config.clone(), Some(failure(active, cause, false))),
        End::Abandoned => {
            (live.config.clone(), live.failed.clone().map(|failed| FailedRollout { rolled_back: false, ..failed }))
        }
        End::Cancelled => (None, None),
    };
    let keeps_failed_tag = failed.is_some();
    builder.store(revision, |stored| {
        if let Some(config) = config {
            stored.config = Some(config.counting(live, &(&record.target_hash, record.started.as_second())));
        }
        stored.failed = failed.or_else(|| live.failed.clone());
    });
    builder.nodes.uncordon(revision);
    for revision in active.live_revisions() {
        builder.store(revision, |stored| {
            (stored.rollout, stored.previous) = (None, None);
            stored.failed_reserved &= keeps_failed_tag;
        });
    }
}

fn failure(active: &ActiveRollout<'_>, cause: String, rolled_back: bool) -> FailedRollout {
    FailedRollout { retry_key: retry::key(active.cx, &active.record.target_hash), rolled_back, cause }
}

/// Keeps a successor's own record at the size that it is to take over.
fn copy_to_successor(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, record: &RolloutRecord) {
    let Some(successor) = active.successor else { return };
    if !record.state.is_rolling_back() {
        let write = successor.state_write(|stored| {
            let surge = stored.rollout.as_ref().and_then(|own| own.surge);
            stored.rollout = Some(RolloutRecord { surge, ..record.for_successor() });
            stored.desired = active.revision.stored().desired;
        });
        builder.steps.extend_independent(write);
    }
}
