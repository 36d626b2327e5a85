//! Plans for an object that is being deleted: its capacity is drained and removed, or left running.

use super::access::{self, AccessMode};
use super::builder::{PlanBuilder, action};
use super::gates::Gates;
use super::nodes;
use super::{Context, Deletion, GroupHealth, Reason, Stall, Wait, let_go, revision, rollout};
use crate::api::{DeletionPolicy, Disruption, Mode};
use crate::model::state::StateTag;
use crate::model::{Action, AwsStep, Revision, State, capacity};

pub fn plan(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    own: &[&Revision],
    deletion: Deletion,
) -> Result<GroupHealth, Stall> {
    // What an earlier object of this name left behind still needs its template and role.
    let left_behind = own.is_empty() && cx.aws.revisions.iter().any(|it| cx.request.identity.is_named_by(&it.tags));
    let observes = cx.request.policy.mode == Mode::Observe;
    if left_behind || (observes && !cx.request.was_managed) {
        return Ok(GroupHealth::Finalized);
    }
    if observes || is_retained(cx, own, deletion) {
        if let Wait::Pending(health) = let_go::wind_down(cx, builder, own) {
            builder.set_winding_down();
            return Ok(health);
        }
        if !observes {
            retain(builder, own);
        }
        return Ok(GroupHealth::Finalized);
    }
    let Some(oldest) = own.first() else { return Ok(remove_leftovers(cx, builder)) };

    let live: Vec<_> = own.iter().copied().filter(|revision| !revision.is_being_deleted()).collect();
    // The newest revision is deleted last, so the plan's id holds to the end.
    let gates = Gates::for_deletion(cx, live.last().unwrap_or(oldest));
    own.iter().for_each(|revision| builder.preview(action(Action::Delete, &revision.name, Disruption::Delete)));
    builder.preview_plan(&gates.id, own.iter().map(|revision| capacity(revision.instances())).sum());

    // Without its cluster, a group has no pods to protect.
    let has_pods = !live.is_empty() && cx.aws.cluster.live().is_some();
    if has_pods && let Wait::Pending(health) = gates.approval() {
        // The approval may never come, so a change in flight must not be left half done meanwhile.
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

fn is_retained(cx: &Context<'_>, own: &[&Revision], deletion: Deletion) -> bool {
    let policy = &cx.request.policy;
    let adopted = policy.adopt.is_some() || own.iter().any(|revision| revision.tags.text(StateTag::Adopted).is_some());
    let built_in = if adopted { DeletionPolicy::Retain } else { DeletionPolicy::Delete };
    match policy.deletion.unwrap_or(built_in) {
        DeletionPolicy::Retain => true,
        DeletionPolicy::Delete => deletion.cascading,
        DeletionPolicy::AlwaysDelete => false,
    }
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
            progress = progress.and(nodes::drain_profile(cx, builder, revision, None, cx.drain_start(deletion.since))?);
        }
    }
    Ok(progress)
}

/// Removes the launch template, the mapping and the role, once no group is left.
fn remove_leftovers(cx: &Context<'_>, builder: &mut PlanBuilder) -> GroupHealth {
    let templates: Vec<_> =
        cx.aws.templates.iter().filter(|template| cx.request.identity.owns(&template.tags)).collect();
    for template in &templates {
        builder.preview(action(Action::Delete, &format!("launch template {}", template.name), Disruption::None));
        builder.push_step(AwsStep::DeleteTemplate { id: template.id.clone() });
    }
    if access::add_to_plan(cx, builder, &[], AccessMode::Nothing) && templates.is_empty() {
        return GroupHealth::Finalized;
    }
    match cx.reachable_target() {
        Err(stall) if cx.aws.cluster.live().is_some() => GroupHealth::Stalled(stall),
        _ => GroupHealth::progressing(Reason::Deleting, "removing the template, the mapping and the role"),
    }
}

fn retain(builder: &mut PlanBuilder, own: &[&Revision]) {
    builder.set_nodes_match_spec();
    for revision in own.iter().filter(|revision| !revision.is_being_deleted()) {
        builder.preview(action(Action::Retain, &revision.name, Disruption::None));
        builder.store(revision, |stored| stored.retained = true);
    }
}
