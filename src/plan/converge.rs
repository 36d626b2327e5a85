//! Plans for an object that is not being deleted: adopt or create its group, edit it in place, then change its nodes.

use super::access::{self, AccessMode};
use super::builder::PlanBuilder;
use super::desired::DesiredState;
use super::{Context, GroupHealth, Reason, Stall, in_place, nodes, ownership, quota, revision, rollout, steady};
use crate::api::{ClusterInfo, ResolvedGroup};
use crate::model::{Cluster, Revision};

pub fn plan(cx: &Context<'_>, builder: &mut PlanBuilder, own: &[&Revision]) -> Result<GroupHealth, Stall> {
    let cluster = live_cluster(cx)?;
    check_readable(own)?;
    let group = granted_spec(cx).inspect_err(|_| rollout::release_slot_if_stuck(cx, builder, own))?;
    let adopting = ownership::to_adopt(cx, own)?;
    if !adopting.is_empty() {
        return adopt(cx, builder, &adopting);
    }

    let (leaving, live): (Vec<&Revision>, Vec<&Revision>) = own.iter().partition(|it| it.is_being_deleted());
    let desired_state = DesiredState::new(cx, cluster, group, &live, live.is_empty())
        .inspect_err(|_| rollout::release_slot_if_stuck(cx, builder, own))?;
    let Some(oldest) = live.first() else { return revision::create_first(cx, builder, &desired_state, own) };
    builder.set_available_release(desired_state.nodes.as_ref().and_then(|nodes| nodes.image.newer_release(cx.aws)));

    for revision in &live {
        in_place::settings(cx, builder, &desired_state, revision);
    }
    let health = if live.len() > 1 || oldest.stored().rollout.is_some() {
        Ok(rollout::advance(cx, builder, &desired_state, own, oldest))
    } else if let Some(leaving) = leaving.first() {
        builder.nodes.release(oldest);
        revision::remove(cx, builder, leaving)
    } else {
        steady::plan(cx, builder, &desired_state, oldest)
    };

    // These go on even when the change of nodes has stalled.
    for revision in &live {
        nodes::patch(cx, builder, revision, desired_state.nodes.as_ref().map(|nodes| nodes.spec));
    }
    in_place::template_tags(cx, builder, &desired_state, own);
    if builder.steps.access().is_none() {
        access::add_to_plan(cx, builder, own, AccessMode::Later(group));
    }
    health
}

fn live_cluster<'a>(cx: &Context<'a>) -> Result<&'a ClusterInfo, Stall> {
    match &cx.aws.cluster {
        Cluster::Live(cluster) => Ok(cluster),
        Cluster::Gone { name, .. } => {
            let message = format!("the EKS cluster {name} no longer exists; delete this object");
            Err(Stall::new(Reason::ClusterNotFound, message))
        }
    }
}

/// A group whose stored state cannot be read is left as it is, since any guess could drain or replace its nodes.
fn check_readable(revisions: &[&Revision]) -> Result<(), Stall> {
    for revision in revisions.iter().filter(|revision| !revision.is_being_deleted()) {
        if let Some(tag) = revision.stored().unreadable.first() {
            let (name, text) = (&revision.name, revision.tags.text(*tag).cloned().unwrap_or_default());
            let message = format!(
                "this version of drover cannot read the tag {tag} of {name}, which is {text:?}, so it leaves the group \
                 as it is; if a later version wrote the tag, run that version again, and otherwise put back the value \
                 that the tag had"
            );
            return Err(Stall::new(Reason::UnknownState, message));
        }
    }
    Ok(())
}

fn granted_spec<'a>(cx: &Context<'a>) -> Result<&'a ResolvedGroup, Stall> {
    let group = cx.request.spec.as_ref().map_err(Clone::clone)?;
    quota::check(cx, group)?;
    Ok(group)
}

/// Writes the ownership tags and nothing else. The preview goes on to what would follow the adoption.
fn adopt(cx: &Context<'_>, builder: &mut PlanBuilder, revisions: &[&Revision]) -> Result<GroupHealth, Stall> {
    check_readable(revisions)?;
    let mut adoption = PlanBuilder::default();
    let after = super::plan(cx.request, &ownership::adopt(cx, &mut adoption, revisions), cx.target);
    if let GroupHealth::Stalled(stall) = after.health
        && stall.reason.traits().prevents_adoption
    {
        return Err(stall);
    }
    *builder = adoption;
    builder.preview_next_plan(after.preview);
    Ok(GroupHealth::progressing(Reason::Adopting, "writing ownership tags"))
}
