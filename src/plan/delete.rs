//! The end of an object: its capacity is drained and removed, or left running.

use super::access::Want;
use super::builder::{Draft, action};
use super::gates::{self, Gates};
use super::nodes::{self, Purpose};
use super::{Context, Deletion, Reason, Stall, Verdict, create, rollout};
use crate::api::{DeletionPolicy, Disruption, Mode};
use crate::model::{AwsStep, Detail, Revision, State, capacity, describe_issues, tags};

pub fn plan(cx: &Context<'_>, draft: &mut Draft, own: &[&Revision], deletion: Deletion) -> Result<Verdict, Stall> {
    let policy = &cx.request.policy;
    let adopted = policy.adopt.is_some() || own.iter().any(|revision| revision.tags.contains_key(tags::ADOPTED));
    let retains = match policy.deletion.unwrap_or(if adopted { DeletionPolicy::Retain } else { DeletionPolicy::Delete })
    {
        DeletionPolicy::Retain => true,
        DeletionPolicy::Delete => deletion.collateral,
        DeletionPolicy::AlwaysDelete => false,
    };
    // What an earlier object of this name left behind still needs its template and role.
    let left_behind =
        own.is_empty() && cx.cloud.revisions.iter().any(|revision| cx.request.identity.is_named_by(&revision.tags));
    if policy.mode == Mode::Observe || left_behind {
        return Ok(Verdict::Released);
    }
    if retains {
        return Ok(retain(cx, draft, own));
    }

    draft.unfinished = true;
    let Some(oldest) = own.first() else { return Ok(remove_leftovers(cx, draft)) };
    own.iter().for_each(|revision| draft.show(action("Delete", &revision.name, Disruption::Delete)));
    draft.preview.nodes = own.iter().map(|revision| capacity(revision.instances())).sum();
    let live: Vec<_> = own.iter().copied().filter(|revision| !revision.is_going()).collect();
    // The newest is deleted last, so the id holds to the end.
    let revision = live.last().unwrap_or(oldest);
    let gates = Gates { cx, revision, id: gates::deletion_id(cx, revision), caution: None };
    draft.preview.id = Some(gates.id.clone());
    if let Some(verdict) = gates.approval().filter(|_| !live.is_empty() && !cx.cloud.cluster_gone) {
        rollout::stand_aside(cx, draft, own);
        return Ok(verdict);
    }

    // A change that was in flight will not go on, so it keeps no other group waiting.
    live.iter().for_each(|revision| draft.remember(revision, [(tags::ROLLOUT, None)]));
    let mut waiting = None;
    for revision in live.iter().filter(|_| !cx.cloud.cluster_gone) {
        let verdict = if revision.has_machines() {
            freeze(draft, revision);
            nodes::drain(cx, draft, &revision.instances().collect::<Vec<_>>(), Purpose::Removal)?.waiting
        } else if revision.state == State::Active {
            nodes::profile(cx, draft, revision, None, deletion.since)?
        } else {
            None
        };
        nodes::mark_nodes(cx, draft, revision);
        waiting = waiting.or(verdict);
    }
    if let Some(verdict) = waiting {
        return Ok(verdict);
    }
    let mut verdict = None;
    for revision in own {
        verdict = verdict.or(Some(remove(cx, draft, revision)?));
    }
    Ok(verdict.unwrap_or(Verdict::Released))
}

/// Keeps the autoscaler from growing a group that is on its way out. Says whether that is done, or cannot be.
pub fn freeze(draft: &mut Draft, revision: &Revision) -> bool {
    let live = revision.sizes();
    match revision.state {
        State::CreateFailed => true,
        _ => {
            revision.takes_updates()
                && draft.resize(revision, live.min.min(live.desired), live.desired.max(1), live.desired)
        }
    }
}

/// Deletes a revision that holds no pods.
pub fn remove(cx: &Context<'_>, draft: &mut Draft, revision: &Revision) -> Result<Verdict, Stall> {
    let name = revision.name.clone();
    let deleting = Verdict::Working(Reason::Deleting, format!("deleting {name}"));
    if revision.state == State::Deleting || draft.is_configuring(revision) {
        return Ok(deleting);
    }
    let step = match revision.detail {
        Detail::Managed(_) if revision.state == State::Updating => return Ok(deleting),
        Detail::Managed(_) => AwsStep::DeleteManagedGroup { name },
        Detail::SelfManaged(_) => AwsStep::DeleteScalingGroup { name },
        Detail::Fargate(_) => match create::fargate_turn(cx, draft) {
            Some(verdict) => return Ok(verdict),
            None => AwsStep::DeleteFargateProfile { name },
        },
    };
    draft.act(step);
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

fn remove_leftovers(cx: &Context<'_>, draft: &mut Draft) -> Verdict {
    let templates: Vec<_> =
        cx.cloud.templates.iter().filter(|template| cx.request.identity.owns(&template.tags)).collect();
    for template in &templates {
        draft.show(action("Delete", &format!("launch template {}", template.name), Disruption::None));
        draft.act(AwsStep::DeleteTemplate { id: template.id.clone() });
    }
    if draft.access(cx, &[], Want::Nothing) && templates.is_empty() {
        return Verdict::Released;
    }
    match cx.reachable_target() {
        Err(stall) if !cx.cloud.cluster_gone => Verdict::Stalled(stall),
        _ => Verdict::Working(Reason::Deleting, "removing the template, the mapping and the role".to_owned()),
    }
}

fn retain(cx: &Context<'_>, draft: &mut Draft, own: &[&Revision]) -> Verdict {
    for revision in own.iter().filter(|revision| !revision.is_going()) {
        nodes::mark_nodes(cx, draft, revision);
        draft.show(action("Retain", &revision.name, Disruption::None));
        draft.remember(revision, [(tags::RETAINED, Some("true".to_owned()))]);
    }
    Verdict::Released
}
