//! Brings in a new `NoExecute` taint, node by node.

use super::ActiveRollout;
use crate::model::digest::digest;
use crate::model::{capacity, tags};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::DesiredState;
use crate::plan::taints::{self, NoExecute};
use crate::plan::{GroupHealth, Stall, resize};

pub fn target_hash(desired_state: &DesiredState<'_>) -> String {
    digest(&taints::tag(desired_state.no_execute_taints()), 10)
}

pub fn advance(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, desired_state, revision, rollout, .. } = active;
    if target_hash(desired_state) != rollout.target_hash {
        return Ok(active.end(builder, None));
    }
    let is_last = active.compare(builder).map_or(true, |(result, _)| result.diff.is_empty());
    NoExecute::of(cx, desired_state, revision).show(builder, revision);
    builder.preview.nodes = capacity(revision.instances());
    if let Some(nodes) = desired_state.nodes.as_ref().filter(|_| revision.takes_updates()) {
        resize::widen(builder, revision, resize::wanted(nodes.spec.size, revision, revision.sizes().desired));
    }

    cx.reachable_target()?;
    if let Some(health) = active.reacquire_slot(builder, &revision.instances().collect::<Vec<_>>()) {
        return Ok(health);
    }
    let wanted: Vec<_> = desired_state.no_execute_taints().collect();
    if let Some(health) = taints::spread(cx, builder, revision, &wanted)? {
        return Ok(health);
    }
    builder.set_state_tags(revision, [(tags::NO_EXECUTE, taints::tag(wanted))]);
    Ok(if is_last { active.end(builder, None) } else { active.abandon(builder) })
}
