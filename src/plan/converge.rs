//! The way from the world to the spec, for an object that is not being deleted.

use super::access::AccessMode;
use super::builder::PlanBuilder;
use super::desired::DesiredState;
use super::diff::{self, DiffResult};
use super::gates::Gates;
use super::taints::{self, NoExecute};
use super::{
    Context, GroupHealth, Reason, Stall, create, delete, health, in_place, nodes, ownership, quota, resize, rollout,
};
use crate::api::{Disruption, ResolvedGroup, Size};
use crate::model::state::{Adoption, AppliedConfig, RolloutRecord, change_count};
use crate::model::{Revision, Sizes, State, capacity, describe_issues, tags};

/// Causes of `CREATE_FAILED` that say nothing against the spec (RATE-8).
const TRANSIENT_ISSUES: [&str; 3] = ["IamThrottling", "AutoScalingGroupRateLimitExceeded", "InternalFailure"];

pub fn plan(cx: &Context<'_>, builder: &mut PlanBuilder, own: &[&Revision]) -> Result<GroupHealth, Stall> {
    builder.unfinished = true;
    if cx.aws.cluster_gone {
        let message = format!("the EKS cluster {} no longer exists; delete this object", cx.aws.cluster.name);
        return Err(Stall::new(Reason::ClusterNotFound, message));
    }
    let group = granted(cx).inspect_err(|_| rollout::release_slot_if_stuck(cx, builder, own))?;
    let adopting = ownership::to_adopt(cx, own)?;
    if !adopting.is_empty() {
        return adopt(cx, builder, &adopting);
    }

    let (going, live): (Vec<&Revision>, Vec<&Revision>) = own.iter().partition(|revision| revision.is_being_deleted());
    let desired_state = DesiredState::new(cx, group, &live, live.is_empty())
        .inspect_err(|_| rollout::release_slot_if_stuck(cx, builder, own))?;
    let Some(oldest) = live.first() else { return create::first(cx, builder, &desired_state, own) };
    builder.available_release = desired_state.nodes.as_ref().and_then(|nodes| nodes.image.newer_release(cx.aws));

    live.iter().for_each(|revision| in_place::settings(cx, builder, &desired_state, revision));
    let health = if live.len() > 1 || RolloutRecord::of(&oldest.tags).is_some() {
        rollout::advance(cx, builder, &desired_state, own, oldest)
    } else if let Some(going) = going.first() {
        delete::remove(cx, builder, going)
    } else {
        steady(cx, builder, &desired_state, oldest)
    };
    if health.is_err() && builder.cordoned.is_empty() && RolloutRecord::of(&oldest.tags).is_some() {
        live.iter().for_each(|revision| nodes::hold(cx, builder, revision));
    }
    live.iter().for_each(|revision| nodes::sync(cx, builder, &desired_state, revision));
    in_place::template_tags(cx, builder, &desired_state, own);
    if !builder.has_planned_access() {
        builder.access(cx, own, AccessMode::Later(group));
    }
    health
}

fn granted<'a>(cx: &Context<'a>) -> Result<&'a ResolvedGroup, Stall> {
    let group = cx.request.spec.as_ref().map_err(Clone::clone)?;
    quota::check(cx, group).map(|()| group)
}

/// Only tags are written, but the preview goes on to what would follow.
fn adopt(cx: &Context<'_>, builder: &mut PlanBuilder, revisions: &[&Revision]) -> Result<GroupHealth, Stall> {
    let mut adoption = PlanBuilder::default();
    let after = super::plan(cx.request, &ownership::adopt(cx, &mut adoption, revisions), cx.target);
    if let GroupHealth::Stalled(stall @ Stall { reason: Reason::InvalidSpec | Reason::RoleConflict, .. }) = after.health
    {
        return Err(stall);
    }
    *builder = adoption;
    let first = std::mem::replace(&mut builder.preview, after.preview).changes;
    builder.preview.changes.splice(..0, first);
    Ok(GroupHealth::Progressing(Reason::Adopting, "writing ownership tags".to_owned()))
}

/// One revision, with no change in flight. Nodes go before any is tainted, and are tainted before any is replaced.
fn steady(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    revision: &Revision,
) -> Result<GroupHealth, Stall> {
    let own = [revision];
    let no_execute = NoExecute::of(cx, desired_state, revision);
    let size = desired_state.nodes.as_ref().map(|nodes| nodes.spec.size);
    // EKS raises the sizes while it rolls (EKS-21).
    let sizes =
        size.filter(|_| revision.takes_updates()).map(|size| resize::wanted(size, revision, revision.sizes().desired));
    let surplus = sizes.map_or(0, |to| resize::surplus(revision, to));
    if let Some(to) = sizes {
        resize::show(builder, revision, to);
    }
    let result = diff::compare(cx, desired_state, &own, revision).and_then(|result| {
        result.diff.show(builder);
        if !result.diff.is_empty() {
            result.desired_state.preflight(cx)?;
        }
        Ok(result)
    });
    let DiffResult { diff, desired_state: next, forces_upgrade } = result.inspect_err(|_| {
        sizes.into_iter().for_each(|to| _ = resize::widen(builder, revision, to));
    })?;
    if revision.state == State::CreateFailed && !revision.instances().any(|instance| cx.is_ready(instance)) {
        return recreate(
            cx,
            builder,
            revision,
            !diff.is_empty() || in_place::registration_differs(desired_state, revision),
        );
    }

    // Nodes that drover replaces itself need no taint first.
    let drover_replaces = diff.kind() == Disruption::Replace || (!diff.is_empty() && revision.managed().is_none());
    let evicts = !no_execute.pending.is_empty() && !drover_replaces;
    no_execute.show(builder, revision);
    let gates = Gates::new(cx, &next, revision, forces_upgrade);
    let only_shrinks = diff.is_empty() && !evicts;
    builder.unfinished = !only_shrinks || surplus > 0;
    if builder.unfinished {
        builder.preview.id = Some(gates.id.clone());
        let touched = if evicts {
            capacity(revision.instances())
        } else {
            i32::try_from(diff.outdated.len()).unwrap_or(i32::MAX)
        };
        builder.preview.nodes = touched.max(surplus);
    }
    if diff.is_empty() {
        builder.set_state_tags(revision, [(tags::FAILED, None), (tags::PREVIOUS, None), (tags::ROLLOUT, None)]);
    }
    let in_place = in_place::launch(cx, builder, desired_state, revision, diff.is_empty() && !evicts);

    if let Some((size, to)) = size.zip(sizes) {
        if let Some(health) = resize(builder, &gates, size, to, only_shrinks)? {
            return Ok(health);
        }
    } else if revision.state == State::Updating {
        nodes::hold(cx, builder, revision);
    }
    in_place?;
    if !only_shrinks {
        return rollout::start(cx, builder, &gates, &next, if evicts { Disruption::Evict } else { diff.kind() });
    }
    rest(cx, builder, desired_state, revision, &no_execute)
}

/// A revision whose machines and size are the spec's.
fn rest(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    revision: &Revision,
    no_execute: &NoExecute<'_>,
) -> Result<GroupHealth, Stall> {
    if revision.state != State::Updating {
        let confirmed = Adoption::of(revision).map(|adoption| Adoption { unconfirmed: false, ..adoption }.to_string());
        // A plan that was approved and then reverted must not find its approval again.
        let mut config = desired_state.config(change_count(revision));
        if let Some(withdrawn) = revision.tags.get(tags::APPROVED) {
            config = config.after(revision, withdrawn);
        }
        let config = Some(config.to_string());
        builder.set_state_tags(
            revision,
            [(tags::CONFIG, config), (tags::ADOPTED, confirmed), (tags::ROLL, desired_state.roll.clone())],
        );
        builder.set_state_tags(revision, [(tags::APPROVED, None)]);
    }
    in_place::prune(cx, builder, desired_state, revision);
    match taints::spread(cx, builder, revision, &no_execute.applied)? {
        Some(health) if matches!(health, GroupHealth::Stalled(_)) || !cx.request.was_ready => Ok(health),
        _ if revision.state == State::CreateFailed => Err(create_failed(revision)),
        _ => health::evaluate(cx, revision),
    }
}

/// `None` unless nodes must go first. `is_last` when no other disruption follows under the same approval.
fn resize(
    builder: &mut PlanBuilder,
    gates: &Gates<'_>,
    size: Size,
    to: Sizes,
    is_last: bool,
) -> Result<Option<GroupHealth>, Stall> {
    let (cx, revision) = (gates.cx, gates.revision);
    if let Some(health) = gates.approval().filter(|_| resize::surplus(revision, to) > 0) {
        resize::widen(builder, revision, to);
        return Ok(Some(health));
    }
    if let Some(health) = resize::shrink(cx, builder, revision, to)? {
        return Ok(Some(health));
    }
    let applies_desired = resize::newly_desired(size, revision).is_some() && revision.sizes().desired == to.desired;
    // The next shrink must have another plan id than the one that may just have ended.
    if is_last && (applies_desired || to.max < revision.sizes().max) {
        let config = AppliedConfig::of(revision).map(|config| config.after(revision, &(to.max, size.desired)));
        builder.set_state_tags(revision, [(tags::CONFIG, config.as_ref().map(AppliedConfig::to_string))]);
    }
    if revision.sizes().desired == to.desired {
        resize::record(builder, size, revision);
    }
    let done = builder.resize(revision, to.min, to.max, to.desired) && !applies_desired;
    Ok((!done).then(|| GroupHealth::Progressing(Reason::Updating, "resizing the group".to_owned())))
}

/// EKS updates no group that it failed to create. One that serves nothing is deleted, and the next pass starts afresh.
fn recreate(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    spec_differs: bool,
) -> Result<GroupHealth, Stall> {
    let transient = revision.issues.iter().any(|issue| TRANSIENT_ISSUES.contains(&issue.code.as_str()));
    if !spec_differs && !transient {
        return Err(create_failed(revision));
    }
    match nodes::drain(cx, builder, &revision.instances().collect::<Vec<_>>(), nodes::Purpose::Removal)?.waiting {
        Some(health) => Ok(health),
        None => delete::remove(cx, builder, revision),
    }
}

fn create_failed(revision: &Revision) -> Stall {
    let cause = describe_issues(&revision.issues);
    let fix = "correct the spec, or mend the cause and run `drover roll`";
    Stall::new(Reason::CreateFailed, format!("EKS could not create {}: {cause}; {fix}", revision.name))
}
