//! Plans for an object that is being deleted: its capacity is drained and removed, or left running.

use jiff::{SignedDuration, Timestamp};

use super::access::{self, AccessMode};
use super::builder::{PlanBuilder, action};
use super::gates::Gates;
use super::nodes;
use super::{
    Context, Deletion, GroupHealth, Reason, Stall, Wait, in_place, let_go, moving, rehearse, revision, rollout,
};
use crate::api::{DeletionPolicy, Disruption, Mode};
use crate::model::{Action, AwsStep, Revision, State, capacity};

/// A deletion's time is in whole seconds, and from another clock than AWS's.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// With a `lease_error`, it lets go of a group and deletes nothing.
pub fn plan(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    own: &[&Revision],
    deletion: Deletion,
    lease_error: Option<&Stall>,
) -> Result<GroupHealth, Stall> {
    // What an earlier object of this name left behind still needs its template and role.
    let left_behind = own.is_empty() && cx.aws.revisions.iter().any(|it| cx.request.identity.is_named_by(&it.tags));
    let observes = cx.request.policy.mode == Mode::Observe;
    // So does the group that another object is just taking.
    let is_moving = own.is_empty() && cx.request.moves.claimants.iter().any(|claimant| claimant.may_be_adopting());
    if left_behind || is_moving || (observes && !cx.request.was_managed) || is_older_than_group(cx, own, deletion) {
        return Ok(GroupHealth::Finalized);
    }
    if observes || is_retained(cx, own, deletion) {
        let progress = let_go::leave(cx, builder, own);
        if progress.is_pending() || builder.steps.has_calls() {
            builder.set_winding_down();
        }
        if let Wait::Pending(health) = progress {
            return Ok(health);
        }
        if !observes {
            let_go::retain(cx, builder, own);
        }
        return Ok(GroupHealth::Finalized);
    }
    if let Some(stall) = lease_error {
        return Err(stall.clone());
    }
    let Some(oldest) = own.first() else { return Ok(remove_leftovers(cx, builder)) };

    let live: Vec<_> = own.iter().copied().filter(|revision| !revision.is_being_deleted()).collect();
    if let Some(stall) = refusal(cx, &live) {
        _ = let_go::wind_down(cx, builder, own);
        return Err(stall);
    }
    // The newest revision is deleted last, so the plan's id holds to the end.
    let gates = Gates::for_deletion(cx, live.last().unwrap_or(oldest));
    own.iter().for_each(|revision| builder.preview(action(Action::Delete, &revision.name, Disruption::Delete)));
    builder.preview_plan(&gates.id, own.iter().map(|revision| capacity(revision.instances())).sum());

    // Without its cluster, a group has no pods to protect.
    let has_pods = !live.is_empty() && cx.aws.cluster.live().is_some();
    if has_pods {
        rehearse::show(cx, builder, &rehearse::of_deletion(cx, &live));
    }
    if has_pods && let Wait::Pending(health) = gates.pause().and(gates.approval()) {
        // The gate may never open, so a change in flight must not be left half done meanwhile.
        _ = let_go::wind_down(cx, builder, own);
        return Ok(health);
    }
    live.iter().for_each(|revision| rollout::release_slot(builder, revision));
    if has_pods && let Wait::Pending(health) = drain_all(cx, builder, &live, deletion)? {
        return Ok(health);
    }
    let health = revision::remove(cx, builder, oldest)?;
    for revision in own.iter().skip(1) {
        revision::remove(cx, builder, revision)?;
    }
    Ok(health)
}

/// Whether the group was made or taken back after the deletion was asked for. A backup has then brought back an object
/// whose deletion had ended, and the group is a later object's.
fn is_older_than_group(cx: &Context<'_>, own: &[&Revision], deletion: Deletion) -> bool {
    // A call that was on its way when the deletion came may still have made the group.
    let asked = deletion.since.max(cx.request.last_written.unwrap_or(deletion.since));
    let is_later = |time: Timestamp| time.duration_since(asked) > CLOCK_SLACK;
    let was_taken_later = |revision: &&Revision| revision.stored().adopted.is_some_and(|it| is_later(it.last_taken()));
    let is_reported = |revision: &&Revision| cx.request.reported_arn.as_ref() == Some(&revision.arn);
    own.iter().any(was_taken_later)
        || (!own.iter().any(is_reported) && own.iter().any(|revision| is_later(revision.created)))
}

fn is_retained(cx: &Context<'_>, own: &[&Revision], deletion: Deletion) -> bool {
    match let_go::deletion_policy(&cx.request.policy, own) {
        DeletionPolicy::Retain => true,
        DeletionPolicy::Delete => deletion.cascading,
        DeletionPolicy::AlwaysDelete => false,
    }
}

/// Why the group must not be deleted, though the object is.
fn refusal(cx: &Context<'_>, live: &[&Revision]) -> Option<Stall> {
    if let Some(claimant) = moving::claimant(cx, live).filter(|_| !live.is_empty()) {
        let message = format!(
            "{} asks for this object's group with adopt.from, so it is not deleted; set deletionPolicy: Retain here to \
             hand it over, or remove that field",
            claimant.object
        );
        return Some(Stall::new(Reason::AdoptionRefused, message));
    }
    let protected = live.iter().find(|revision| in_place::keeps_deletion_protection(cx, revision))?;
    let lift = match protected.managed() {
        Some(_) => "lift that with `aws autoscaling update-auto-scaling-group`",
        None => "set autoScalingGroup.deletionProtection: none",
    };
    let name = &protected.scaling_group()?.name;
    let message =
        format!("the Auto Scaling group {name} has deletion protection; {lift}, or set deletionPolicy: Retain");
    Some(Stall::new(Reason::DeleteFailed, message))
}

fn drain_all(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    live: &[&Revision],
    deletion: Deletion,
) -> Result<Wait, Stall> {
    let instances: Vec<_> = live.iter().flat_map(|revision| revision.running()).collect();
    let mut progress = revision::drain_whole(cx, builder, &instances)?;
    for revision in live {
        if revision.has_instances() {
            builder.independently(|builder| revision::freeze(builder, revision));
            builder.nodes.unprotect(revision);
            nodes::patch(cx, builder, revision, None);
        } else if revision.state == State::Active {
            progress =
                progress.and(nodes::drain_profile(cx, builder, revision, None, cx.drain_start(deletion.since), &[])?);
        }
    }
    Ok(progress)
}

/// Removes the launch template, the mapping and the role, once no group is left. Whatever others use stays.
fn remove_leftovers(cx: &Context<'_>, builder: &mut PlanBuilder) -> GroupHealth {
    let mut templates = Vec::new();
    let mut is_unread = false;
    for template in cx.aws.templates.iter().filter(|template| cx.request.identity.owns(&template.tags)) {
        match in_place::template_users(cx, builder, template) {
            Some([]) => templates.push(template),
            Some(_) => {}
            None => is_unread = true,
        }
    }
    let is_released = access::add_to_plan(cx, builder, &[], AccessMode::Nothing);
    for template in &templates {
        builder.preview(action(Action::Delete, &format!("launch template {}", template.name), Disruption::None));
        // Only a template that came from another object leads to the instance profile that is named after that one.
        if is_released || template.name == cx.request.identity.template_name() {
            builder.push_step(AwsStep::DeleteTemplate { id: template.id.clone() });
        }
    }
    if is_released && templates.is_empty() && !is_unread {
        return GroupHealth::Finalized;
    }
    match cx.reachable_target() {
        Err(stall) if cx.aws.cluster.live().is_some() => GroupHealth::Stalled(stall),
        _ => GroupHealth::progressing(Reason::Deleting, "removing the template, the mapping and the role"),
    }
}
