//! Whether a revision's nodes have joined, and if not, why.

use jiff::Timestamp;

use super::{Context, GroupHealth, Reason, Stall, access};
use crate::model::{GroupKind, Instance, Revision, State, capacity, describe_issues};

pub fn ready_capacity(cx: &Context<'_>, revision: &Revision) -> i32 {
    capacity(revision.instances().filter(|instance| cx.is_ready(instance)))
}

pub fn is_serving(cx: &Context<'_>, revision: &Revision) -> bool {
    match revision.kind {
        GroupKind::Fargate(_) => revision.state == State::Active,
        _ => ready_capacity(cx, revision) >= revision.sizes().min,
    }
}

/// Why `instances`, asked for at `since`, have missed `readyTimeout`, if they have.
pub fn ready_timeout_cause<'a>(
    cx: &Context<'_>,
    revision: &Revision,
    instances: impl IntoIterator<Item = &'a Instance>,
    since: Timestamp,
) -> Option<String> {
    let timeout = cx.request.policy.rollout.ready_timeout;
    let is_late = |instance: &&Instance| {
        let Some(ec2) = &instance.ec2 else { return false };
        let changed = cx.node(instance).map_or(ec2.launched, |node| node.since);
        !cx.is_ready(instance) && cx.is_overdue(since.max(ec2.launched).max(changed), timeout)
    };
    let late = instances.into_iter().filter(is_late).min_by_key(|instance| &instance.id)?;
    let what = if cx.node(late).is_some() { "was not Ready" } else { "did not join the cluster" };
    let hint = revision.role_arn.as_deref().and_then(|role| access::join_hint(cx, role));
    let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
    Some(format!("instance {} {what} within {timeout:#}{hint}", late.id))
}

/// Why the group is short of instances, if Auto Scaling says.
pub fn launch_failure(revision: &Revision) -> Option<String> {
    let failure = revision.launch_failure()?.trim_end_matches('.');
    is_short(revision).then(|| format!("Auto Scaling cannot launch an instance: {failure}"))
}

pub fn is_short(revision: &Revision) -> bool {
    capacity(revision.instances()) < revision.sizes().desired
}

pub fn create_failed(revision: &Revision) -> Stall {
    let cause = describe_issues(&revision.issues);
    let fix = "correct the spec, or fix the cause and run `drover roll`";
    Stall::new(Reason::CreateFailed, format!("EKS could not create {}: {cause}; {fix}", revision.name))
}

pub fn not_joining(cause: &str) -> Stall {
    Stall::new(Reason::NodesNotJoining, format!("{cause}; `drover doctor` looks for the cause"))
}

/// The health of a revision that needs no change.
pub fn evaluate(cx: &Context<'_>, revision: &Revision) -> Result<GroupHealth, Stall> {
    let name = &revision.name;
    if revision.state == State::CreateFailed {
        return Err(create_failed(revision));
    }
    if revision.state == State::Degraded {
        return Err(Stall::new(Reason::Degraded, format!("{name} is degraded: {}", describe_issues(&revision.issues))));
    }
    if let GroupKind::Fargate(_) = revision.kind {
        return Ok(match revision.state {
            State::Active => GroupHealth::Ready("the profile is active".to_owned()),
            _ => GroupHealth::Progressing(Reason::Creating, format!("EKS is creating {name}")),
        });
    }

    cx.reachable_target()?;
    let (ready, sizes) = (ready_capacity(cx, revision), revision.sizes());
    if let Some(cause) = ready_timeout_cause(cx, revision, revision.instances(), revision.created) {
        return Err(not_joining(&cause));
    }
    // Above the minimum, nodes that come and go are the autoscaler's business.
    let stays_ready = cx.request.was_ready && ready >= sizes.min;
    if let Some(cause) = launch_failure(revision).filter(|_| !stays_ready) {
        return Err(not_joining(&cause));
    }
    Ok(match revision.state {
        State::Creating => GroupHealth::Progressing(Reason::Creating, format!("EKS is creating {name}")),
        _ if stays_ready => GroupHealth::Ready("the nodes have joined".to_owned()),
        State::Updating => GroupHealth::Progressing(Reason::Updating, format!("EKS is updating {name}")),
        _ if ready < sizes.desired => waiting_for_nodes(ready, sizes.desired),
        _ if revision.all_instances().any(|instance| instance.lifecycle.is_leaving()) => {
            GroupHealth::Progressing(Reason::WaitingForNodes, "waiting for instances to terminate".to_owned())
        }
        _ => GroupHealth::Ready("the nodes have joined".to_owned()),
    })
}

pub fn waiting_for_nodes(ready: i32, wanted: i32) -> GroupHealth {
    GroupHealth::Progressing(Reason::WaitingForNodes, format!("{ready} of {wanted} nodes are Ready"))
}
