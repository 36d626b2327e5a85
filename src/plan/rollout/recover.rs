//! Rebuilds the record of a change from what AWS shows, after someone removed its tag.

use jiff::Timestamp;

use super::rolling;
use crate::model::state::{BlueGreen, Rolling, RolloutRecord, RolloutState, TargetHash};
use crate::model::{GroupKind, Instance, Revision};
use crate::plan::Context;
use crate::plan::diff::LaunchMatcher;

/// Whether an Auto Scaling group with no record still has the other marks of a roll.
pub fn has_lost_roll(cx: &Context<'_>, revision: &Revision) -> bool {
    let stored = revision.stored();
    matches!(revision.kind, GroupKind::SelfManaged(_))
        && (stored.previous.is_some() || (stored.failed_reserved && has_switched_launch(cx, revision)))
}

fn has_switched_launch(cx: &Context<'_>, revision: &Revision) -> bool {
    let before = revision.stored().previous.clone().or_else(|| rolling::rollback_target(cx, revision, cx.request.now));
    let live = cx.aws.launch_settings(revision);
    before.zip(live).is_some_and(|(before, live)| {
        before.template != live.template || (!before.keeps_types && before.instance_types != live.instance_types)
    })
}

/// The record to go on from. It holds no slot, and its change is taken up again only if the spec still asks for it.
pub fn lost_record(cx: &Context<'_>, old: &Revision, successor: Option<&Revision>) -> RolloutRecord {
    let (sizes, stored) = (old.sizes(), old.stored());
    // A roll sets the minimum to the size that it is to end at, in the call that switches the launch settings.
    let was_rolling = has_lost_roll(cx, old);
    let most_surge = if was_rolling { cx.request.policy.rollout.max_surge.of(sizes.min).max(1) } else { 0 };
    let has_surged = was_rolling && (has_switched_launch(cx, old) || stored.failed.is_some());
    let surge = if has_surged { (sizes.desired - sizes.min).min(most_surge) } else { 0 };

    let has_failed = stored.failed.as_ref().is_some_and(|failed| failed.rolled_back);
    let state = match (successor, has_failed) {
        (Some(_), false) => RolloutState::BlueGreen(BlueGreen::Provisioning),
        (Some(_), true) => RolloutState::BlueGreen(BlueGreen::RollingBack),
        (None, false) => RolloutState::Rolling(Rolling::Surging),
        (None, true) => RolloutState::Rolling(Rolling::RollingBack),
    };
    let mut record = RolloutRecord::new(state, TargetHash::unknown(), sizes.desired - surge, cx.request.now);
    (record.surge, record.slot_released) = (was_rolling.then_some(surge), true);
    record.started = earliest_sign(cx, old, successor).unwrap_or(record.started);
    if let Some(copy) = successor.and_then(|successor| successor.stored().rollout.as_ref()) {
        (record.target_hash, record.bounds) = (copy.target_hash.clone(), copy.bounds);
        record.size = record.size.max(copy.size);
        (record.plan, record.steps_passed, record.is_gradual) = (copy.plan.clone(), copy.steps_passed, copy.is_gradual);
        if copy.is_gradual {
            let total = sizes.desired + successor.map_or(0, |it| it.sizes().desired) - copy.surge.unwrap_or(0);
            record.surge = Some((total - record.size).max(0));
        }
    }
    record
}

/// When the change made its successor or launched its first instance. Nodes from then on must still prove that they serve.
fn earliest_sign(cx: &Context<'_>, old: &Revision, successor: Option<&Revision>) -> Option<Timestamp> {
    if let Some(successor) = successor {
        return Some(successor.created);
    }
    let before = LaunchMatcher::of_rollback_target(cx.aws, old.stored().previous.as_ref()?, old);
    old.instances().filter(|instance| !before.is_up_to_date(instance)).filter_map(Instance::launched).min()
}
