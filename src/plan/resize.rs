//! A group's bounds and desired size. The autoscaler owns the latter, and nodes leave only drained and by id.

use super::builder::{PlanBuilder, edit};
use super::nodes::{self, Purpose};
use super::{Context, GroupHealth, Reason, Stall, health};
use crate::api::{Disruption, Size};
use crate::model::{AwsStep, Instance, Revision, Sizes, capacity, tags};

/// The `desired` tag of a group whose spec has never named a size.
const NEVER_GIVEN: &str = "none";

pub fn desired_tag(size: Size) -> String {
    size.desired.map_or_else(|| NEVER_GIVEN.to_owned(), |desired| desired.to_string())
}

/// The spec's `desired`, if it has changed since it was last applied.
pub fn newly_desired(size: Size, revision: &Revision) -> Option<i32> {
    size.desired
        .filter(|desired| revision.tags.get(tags::DESIRED).is_some_and(|applied| *applied != desired.to_string()))
}

/// The sizes that the spec asks of a group that stands at `live`.
pub fn wanted(size: Size, revision: &Revision, live: i32) -> Sizes {
    let desired = if size.enforce { size.initial } else { newly_desired(size, revision).unwrap_or(live) };
    Sizes { min: size.min, max: size.max, desired: desired.min(size.max).max(size.min) }
}

/// Notes the spec's `desired` as applied.
pub fn record(builder: &mut PlanBuilder, size: Size, revision: &Revision) {
    if size.desired.is_some() || !revision.tags.contains_key(tags::DESIRED) {
        builder.set_state_tags(revision, [(tags::DESIRED, Some(desired_tag(size)))]);
    }
}

pub fn lowers(revision: &Revision, to: Sizes) -> bool {
    to.desired < revision.sizes().desired
}

/// How many nodes would have to go.
pub fn surplus(revision: &Revision, to: Sizes) -> i32 {
    if lowers(revision, to) { (capacity(revision.instances()) - to.desired).max(0) } else { 0 }
}

pub fn show(builder: &mut PlanBuilder, revision: &Revision, to: Sizes) {
    let from = revision.sizes();
    let shrinks = |lower: bool| if lower && surplus(revision, to) > 0 { Disruption::Shrink } else { Disruption::None };
    for (field, from, to, disruption) in [
        ("scaling.min", from.min, to.min, Disruption::None),
        ("scaling.max", from.max, to.max, shrinks(to.max < from.desired)),
        ("scaling.desired", from.desired, to.desired, shrinks(true)),
    ] {
        if from != to {
            builder.preview(edit(&revision.name, field, Some(from), Some(to), disruption));
        }
    }
}

/// The part of a resize that removes nothing.
pub fn widen(builder: &mut PlanBuilder, revision: &Revision, to: Sizes) -> bool {
    let live = revision.sizes();
    let max = if to.max >= live.desired { to.max } else { live.max.max(live.desired) };
    builder.resize(revision, to.min, max, to.desired.max(live.desired))
}

/// Takes the desired size down to `to`'s. `None` once only the last write, of `to` itself, is left.
pub fn shrink(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    to: Sizes,
) -> Result<Option<GroupHealth>, Stall> {
    let live = revision.sizes();
    let working = |message: &str| Ok(Some(GroupHealth::Progressing(Reason::Draining, message.to_owned())));
    let instances: Vec<_> = revision.instances().collect();
    let victims = nodes::victims(cx, &instances, surplus(revision, to));
    if victims.is_empty() {
        // An instance that launches just then would make Auto Scaling choose a victim itself (ASG-9).
        let launching =
            health::is_short(revision) && health::launch_failure(revision).is_none() && !instances.is_empty();
        return if lowers(revision, to) && launching {
            working("waiting for launches before shrinking")
        } else {
            Ok(None)
        };
    }

    // Auto Scaling does not go below its minimum (ASG-11). A maximum that follows keeps the autoscaler from undoing it.
    let follows = revision.managed().is_none() && to.max < live.desired;
    let floor = revision.scaling_group().map_or(live.min, |group| group.sizes.min);
    builder.resize(
        revision,
        live.min.min(to.min),
        if follows { live.desired } else { live.max.max(live.desired) },
        live.desired,
    );
    nodes::cordon(builder, victims.iter().copied());
    let batch = victims.iter().copied().take(usize::try_from(batch_size(cx, live.desired)).unwrap_or(1));
    let drained = nodes::drain(cx, builder, &batch.collect::<Vec<_>>(), Purpose::Removal)?;
    if floor <= to.desired && !builder.is_configuring(revision) {
        terminate(builder, &drained.empty, true);
    }
    drained.waiting.map_or_else(|| working("removing drained nodes"), |health| Ok(Some(health)))
}

/// How many nodes are drained at once where none is added for it.
pub fn batch_size(cx: &Context<'_>, size: i32) -> i32 {
    cx.request.policy.rollout.max_unavailable.map_or(1, |amount| amount.of(size)).max(1)
}

pub fn terminate(builder: &mut PlanBuilder, instances: &[&Instance], decrement: bool) {
    for instance in instances {
        builder.push_step(AwsStep::TerminateInstance { id: instance.id.clone(), decrement });
    }
}
