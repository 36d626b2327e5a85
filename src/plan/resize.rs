//! A group's bounds and desired size. The autoscaler owns the latter, and nodes leave only drained and by id.

use super::builder::{PlanBuilder, edit};
use super::desired::DesiredState;
use super::gates::Gates;
use super::nodes::{self, Purpose};
use super::{Context, GroupHealth, Reason, Stall, Wait, health};
use crate::api::{Disruption, Size};
use crate::model::state::AppliedDesired;
use crate::model::{AwsStep, Revision, Sizes, capacity};

/// The move from a revision's live sizes to those that the spec asks for.
pub struct Resizing<'a> {
    revision: &'a Revision,
    spec: Size,
    to: Sizes,
}

impl<'a> Resizing<'a> {
    /// The move, if the group has sizes and takes updates. While EKS rolls a group, it raises the sizes itself (EKS-21).
    pub fn of(desired_state: &DesiredState<'_>, revision: &'a Revision) -> Option<Self> {
        let spec = desired_state.nodes.as_ref()?.spec.size;
        revision.takes_updates().then(|| Self { revision, spec, to: wanted(spec, revision, revision.sizes().desired) })
    }

    /// How many nodes would have to go.
    pub fn surplus(&self) -> i32 {
        surplus(self.revision, self.to)
    }

    pub fn preview(&self, builder: &mut PlanBuilder) {
        let (from, to) = (self.revision.sizes(), self.to);
        let shrink = if self.surplus() > 0 { Disruption::Shrink } else { Disruption::None };
        for (field, from, to, disruption) in [
            ("scaling.min", from.min, to.min, Disruption::None),
            ("scaling.max", from.max, to.max, if to.max < from.desired { shrink } else { Disruption::None }),
            ("scaling.desired", from.desired, to.desired, shrink),
        ] {
            if from != to {
                builder.preview(edit(&self.revision.name, field, Some(from), Some(to), disruption));
            }
        }
    }

    /// Applies the part of the move that removes no node.
    pub fn widen(&self, builder: &mut PlanBuilder) {
        let (live, to) = (self.revision.sizes(), self.to);
        let max = if to.max >= live.desired { to.max } else { live.max.max(live.desired) };
        builder.steps.resize(self.revision, Sizes { min: to.min, max, desired: to.desired.max(live.desired) });
    }
}

/// Applies the whole move, once any shrink in it is approved. `ends_plan` when no rollout follows under that approval.
pub fn apply(
    builder: &mut PlanBuilder,
    gates: &Gates<'_>,
    resizing: &Resizing<'_>,
    ends_plan: bool,
) -> Result<Wait, Stall> {
    let Resizing { revision, spec, to } = *resizing;
    if resizing.surplus() > 0
        && let Wait::Pending(health) = gates.approval()
    {
        resizing.widen(builder);
        return Ok(Wait::Pending(health));
    }
    if let Wait::Pending(health) = shrink(gates.cx, builder, revision, to)? {
        return Ok(Wait::Pending(health));
    }

    let (live, stored) = (revision.sizes(), revision.stored());
    let reached_new_desired = newly_desired(spec, revision).is_some() && live.desired == to.desired;
    // The next shrink must have another plan id than the one that may just have ended.
    if ends_plan && (reached_new_desired || to.max < live.max) {
        let config = stored.config.clone().map(|config| config.counting(stored, &(to.max, spec.desired)));
        builder.store(revision, |stored| stored.config = config);
    }
    if live.desired == to.desired {
        store_applied_desired(builder, spec, revision);
    }
    if builder.steps.resize(revision, to) && !reached_new_desired {
        return Ok(Wait::Done);
    }
    Ok(Wait::progressing(Reason::Updating, "resizing the group"))
}

/// The spec's `desired`, if it has changed since it was last applied.
fn newly_desired(spec: Size, revision: &Revision) -> Option<i32> {
    let AppliedDesired(applied) = revision.stored().desired?;
    if applied == spec.desired { None } else { spec.desired }
}

/// The sizes that the spec asks of a group whose desired size is `live`.
pub fn wanted(spec: Size, revision: &Revision, live: i32) -> Sizes {
    let desired = if spec.enforce { spec.initial } else { newly_desired(spec, revision).unwrap_or(live) };
    Sizes { min: spec.min, max: spec.max, desired: desired.min(spec.max).max(spec.min) }
}

/// The spec's bounds, widened as far as needed to keep a group at `desired`.
pub fn spec_bounds_around(spec: Size, desired: i32) -> Sizes {
    Sizes { min: spec.min.min(desired), max: spec.max.max(desired), desired }
}

/// Stores the spec's `desired` as applied. Removing the field from the spec keeps the last value.
pub fn store_applied_desired(builder: &mut PlanBuilder, spec: Size, revision: &Revision) {
    if spec.desired.is_some() || revision.stored().desired.is_none() {
        builder.store(revision, |stored| stored.desired = Some(AppliedDesired(spec.desired)));
    }
}

fn surplus(revision: &Revision, to: Sizes) -> i32 {
    if to.desired < revision.sizes().desired { (capacity(revision.instances()) - to.desired).max(0) } else { 0 }
}

/// Drains and terminates nodes until the group is down to `to.desired`. The caller then writes `to` itself.
pub fn shrink(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision, to: Sizes) -> Result<Wait, Stall> {
    let live = revision.sizes();
    let instances: Vec<_> = revision.instances().collect();
    let leaving = nodes::choose(cx, &instances, surplus(revision, to));
    if leaving.is_empty() {
        // An instance that launches just then would make Auto Scaling choose one to terminate itself (ASG-9).
        let launching = health::is_short(revision) && health::launch_failure(revision).is_none();
        if to.desired < live.desired && launching && !instances.is_empty() {
            return Ok(Wait::progressing(Reason::Draining, "waiting for launches before shrinking"));
        }
        return Ok(Wait::Done);
    }

    // Auto Scaling does not go below its minimum (ASG-11). A maximum that follows the desired size down keeps the
    // autoscaler from undoing the shrink.
    let max_follows = revision.managed().is_none() && to.max < live.desired;
    let max = if max_follows { live.desired } else { live.max.max(live.desired) };
    builder.steps.resize(revision, Sizes { min: live.min.min(to.min), max, desired: live.desired });

    builder.nodes.cordon(leaving.iter().copied());
    let batch = leaving.iter().copied().take(usize::try_from(cx.max_unavailable(live.desired)).unwrap_or(1));
    let drained = nodes::drain(cx, builder, &batch.collect::<Vec<_>>(), Purpose::Removal)?;
    let live_min = revision.scaling_group().map_or(live.min, |group| group.sizes.min);
    if live_min <= to.desired && !builder.steps.is_configuring(revision) {
        for instance in &drained.empty {
            builder.push_step(AwsStep::TerminateInstance { id: instance.id.clone(), decrement: true });
        }
    }
    Ok(Wait::Pending(drained.progress.or(GroupHealth::progressing(Reason::Draining, "removing drained nodes"))))
}
