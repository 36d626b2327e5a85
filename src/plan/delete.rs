//! The end of an object: its capacity is drained and removed, or left running.

use super::access::AccessMode;
use super::builder::{PlanBuilder, action};
use super::gates::{self, Gates};
use super::nodes::{self, Purpose};
use super::{Context, Deletion, GroupHealth, Reason, Stall, create, rollout};
use crate::api::{DeletionPolicy, Disruption, Mode};
use crate::model::{AwsStep, GroupKind, Revision, State, capacity, describe_issues, tags};

pub fn plan(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    own: &[&Revision],
    deletion: Deletion,
) -> Result<GroupHealth, Stall> {
    let policy = &cx.request.policy;
    let adopted = policy.adopt.is_some() || own.iter().any(|revision| revision.tags.contains_key(tags::ADOPTED));
    let retains = match policy.deletion.unwrap_or(if adopted { DeletionPolicy::Retain } else { DeletionPolicy::Delete })
    {
        DeletionPolicy::Retain => true,
        DeletionPolicy::Delete => deletion.cascading,
        DeletionPolicy::AlwaysDelete => false,
    };
    // What an earlier object of this name left behind still needs its template and role.
    let left_behind =
        own.is_empty() && cx.aws.revisions.iter().any(|revision| cx.request.identity.is_named_by(&revision.tags));
    if policy.mode == Mode::Observe || left_behind {
        return Ok(GroupHealth::Finalized);
    }
    if retains {
        return Ok(retain(cx, builder, own));
    }

    builder.unfinished = true;
    let Some(oldest) = own.first() else { return Ok(remove_leftovers(cx, builder)) };
    own.iter().for_each(|revision| builder.preview(action("Delete", &revision.name, Disruption::Delete)));
    builder.preview.nodes = own.iter().map(|revision| capacity(revision.instances())).sum();
    let live: Vec<_> = own.iter().copied().filter(|revision| !revision.is_being_deleted()).collect();
    // The newest is deleted last, so the id holds to the end.
    let revision = live.last().unwrap_or(oldest);
    let gates = Gates { cx, revision, id: gates::deletion_id(cx, revision), caution: None };
    builder.preview.id = Some(gates.id.clone());
    if let Some(health) = gates.approval().filter(|_| !live.is_empty() && !cx.aws.cluster_gone) {
        rollout::release_slot_if_stuck(cx, builder, own);
        return Ok(health);
    }

    // A change that was in flight will not go on, so it keeps no other group waiting.
    live.iter().for_each(|revision| builder.set_state_tags(revision, [(tags::ROLLOUT, None)]));
    let mut waiting = None;
    for revision in live.iter().filter(|_| !cx.aws.cluster_gone) {
        let health = if revision.has_instances() {
            freeze(builder, revision);
            nodes::drain(cx, builder, &revision.instances().collect::<Vec<_>>(), Purpose::Removal)?.waiting
        } else if revision.state == State::Active {
            nodes::profile(cx, builder, revision, None, deletion.since)?
        } else {
            None
        };
        nodes::mark_nodes(cx, builder, revision);
        waiting = waiting.or(health);
    }
    if let Some(health) = waiting {
        return Ok(health);
    }
    let mut health = None;
    for revision in own {
        health = health.or(Some(remove(cx, builder, revision)?));
    }
    Ok(health.unwrap_or(GroupHealth::Finalized))
}

/// Keeps the autoscaler from growing a group that is on its way out. Says whether that is done, or cannot be.
pub fn freeze(builder: &mut PlanBuilder, revision: &Revision) -> bool {
    let live = revision.sizes();
    match revision.state {
        State::CreateFailed => true,
        _ => {
            revision.takes_updates()
                && builder.resize(revision, live.min.min(live.desired), live.desired.max(1), live.desired)
        }
    }
}

/// Deletes a revision that holds no pods.
pub fn remove(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision) -> Result<GroupHealth, Stall> {
    let name = revision.name.clone();
    let deleting = GroupHealth::Progressing(Reason::Deleting, format!("deleting {name}"));
    if revision.state == State::Deleting || builder.is_configuring(revision) {
        return Ok(deleting);
    }
    let step = match revision.kind {
        GroupKind::Managed(_) if revision.state == State::Updating => return Ok(deleting),
        GroupKind::Managed(_) => AwsStep::DeleteManagedGroup { name },
        GroupKind::SelfManaged(_) => AwsStep::DeleteScalingGroup { name },
        GroupKind::Fargate(_) => match create::fargate_lock(cx, builder) {
            Some(health) => return Ok(health),
            None => AwsStep::DeleteFargateProfile { name },
        },
    };
    builder.push_step(step);
    if revision.state == State::DeleteFailed {
        let message = format!(
            "EKS could not delete {}, and drover tries again: {}",
            revision.name,
            describe_issues(&revision.issues)
        );
        return Err(Stall::new(Reason::DeleteFailed, message));
    }
    Ok(deleting)
}

fn remove_leftovers(cx: &Context<'_>, builder: &mut PlanBuilder) -> GroupHealth {
    let templates: Vec<_> =
        cx.aws.templates.iter().filter(|template| cx.request.identity.owns(&template.tags)).collect();
    for template in &templates {
        builder.preview(action("Delete", &format!("launch template {}", template.name), Disruption::None));
        builder.push_step(AwsStep::DeleteTemplate { id: template.id.clone() });
    }
    if builder.access(cx, &[], AccessMode::Nothing) && templates.is_empty() {
        return GroupHealth::Finalized;
    }
    match cx.reachable_target() {
        Err(stall) if !cx.aws.cluster_gone => GroupHealth::Stalled(stall),
        _ => GroupHealth::Progressing(Reason::Deleting, "removing the template, the mapping and the role".to_owned()),
    }
}

fn retain(cx: &Context<'_>, builder: &mut PlanBuilder, own: &[&Revision]) -> GroupHealth {
    for revision in own.iter().filter(|revision| !revision.is_being_deleted()) {
        nodes::mark_nodes(cx, builder, revision);
        builder.preview(action("Retain", &revision.name, Disruption::None));
        builder.set_state_tags(revision, [(tags::RETAINED, Some("true".to_owned()))]);
    }
    GroupHealth::Finalized
}
