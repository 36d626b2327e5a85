//! Whether a revision's nodes have joined, and if not, why.

use jiff::{SignedDuration, Timestamp};

use super::{Context, GroupHealth, Reason, Stall, access, advice, nodes, quota};
use crate::model::{GroupKind, Instance, Revision, State, capacity, describe_issues};

/// How soon to look again when time in which drover could not act has put a deadline off.
const RECHECK: SignedDuration = SignedDuration::from_secs(5);

pub fn ready_capacity(cx: &Context<'_>, revision: &Revision) -> i32 {
    capacity(revision.running().filter(|instance| cx.is_ready(instance)))
}

pub fn is_serving(cx: &Context<'_>, revision: &Revision) -> bool {
    if let GroupKind::Fargate(_) = revision.kind {
        return revision.state == State::Active;
    }
    // The spec's minimum counts before it is applied, and also where it is only observed.
    let min = revision.sizes().min.max(quota::granted_size(cx).map_or(0, |spec| spec.min));
    ready_capacity(cx, revision) >= min && !may_have_lacked_nodes_too_long(cx, revision)
}

/// Whether the group has fewer Ready nodes than its minimum, or none of those that it asks for.
pub fn lacks_nodes(cx: &Context<'_>, own: &[&Revision]) -> bool {
    let live = || own.iter().filter(|revision| !revision.is_being_deleted());
    let Some(min) = live().next().map(|revision| revision.sizes().min) else { return false };
    let ready: i32 = live().map(|revision| ready_capacity(cx, revision)).sum();
    cx.target.is_some() && (ready < min || (ready == 0 && live().any(|revision| revision.sizes().desired > 0)))
}

/// When a lack of nodes that goes on turns into a stall, unless that time has come.
pub fn lack_deadline(cx: &Context<'_>) -> Option<Timestamp> {
    let since = cx.request.timers.lacking_nodes_since.unwrap_or(cx.request.now);
    let timeout = cx.request.policy.rollout.ready_timeout;
    let deadline = since.checked_add(timeout).ok()?.max(cx.request.now.checked_add(RECHECK).ok()?);
    (!cx.is_overdue(since, timeout)).then_some(deadline)
}

fn has_lacked_nodes_too_long(cx: &Context<'_>, revision: &Revision) -> bool {
    let timeout = cx.request.policy.rollout.ready_timeout;
    lacks_nodes(cx, &[revision]) && cx.request.timers.lacking_nodes_since.is_some_and(|it| cx.is_overdue(it, timeout))
}

/// Whether nodes have been lacking for `readyTimeout` by the wall clock, which a pause does not stop.
pub fn has_lack_lasted(cx: &Context<'_>) -> bool {
    let timeout = cx.request.policy.rollout.ready_timeout;
    cx.request.timers.lacking_nodes_since.is_some_and(|since| cx.request.now.duration_since(since) > timeout)
}

/// Nothing tells how long a lack has lasted that was there when the operator started.
pub fn may_have_lacked_nodes_too_long(cx: &Context<'_>, revision: &Revision) -> bool {
    let timers = &cx.request.timers;
    lacks_nodes(cx, &[revision]) && (has_lack_lasted(cx) || timers.lacking_nodes_since == timers.started)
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
    if cx.node(late).is_some() {
        return Some(format!("instance {} was not Ready within {timeout:#}", late.id));
    }
    // A Ready node shows that the role is admitted, so the cause lies elsewhere.
    let role = if ready_capacity(cx, revision) == 0 { revision.role_arn.as_deref() } else { None };
    let hint = role.and_then(|role| access::join_hint(cx, role)).map(|hint| format!("; {hint}")).unwrap_or_default();
    Some(format!("instance {} did not join the cluster within {timeout:#}{hint}", late.id))
}

/// Why `instances`, asked for at `since`, do not serve after `readyTimeout`, if that is so.
pub fn serving_timeout_cause(
    cx: &Context<'_>,
    revision: &Revision,
    instances: &[&Instance],
    since: Timestamp,
) -> Option<String> {
    let timeout = cx.request.policy.rollout.ready_timeout;
    let late_to_serve = |instance: &&Instance| {
        let node = cx.node(instance).filter(|node| node.ready && !nodes::is_cordoned(cx, instance))?;
        let obstacle = nodes::obstacle(cx, instance)?;
        let is_late = cx.is_overdue(since.max(instance.launched()?).max(node.since), timeout);
        is_late.then(|| format!("node {} was not able to take pods within {timeout:#}: {obstacle}", node.name))
    };
    ready_timeout_cause(cx, revision, instances.iter().copied(), since)
        .or_else(|| instances.iter().find_map(late_to_serve))
}

/// Why the group is short of instances, if Auto Scaling says.
pub fn launch_failure(revision: &Revision) -> Option<String> {
    let mut suspended = revision.scaling_group()?.options.suspended_processes.iter().flatten();
    let failure = if suspended.any(|process| process == "Launch") {
        "its process Launch is suspended, as AWS does after a day of failed launches (`aws autoscaling resume-processes` ends that)"
    } else {
        revision.launch_failure()?.trim_end_matches('.')
    };
    is_short(revision).then(|| format!("Auto Scaling cannot launch an instance: {failure}"))
}

pub fn is_short(revision: &Revision) -> bool {
    capacity(revision.instances()) < revision.sizes().desired
}

pub fn create_failed(cx: &Context<'_>, revision: &Revision) -> Stall {
    let cause = describe_issues(&revision.issues);
    let fix = format!("correct the spec, or fix the cause and {}", advice::roll(&cx.request.identity.object));
    Stall::new(Reason::CreateFailed, format!("EKS could not create {}: {cause}; {fix}", revision.name))
}

/// The fix depends on how far the instance that `cause` names has come. If it names none, they do not launch.
pub fn not_joining(cx: &Context<'_>, revision: &Revision, cause: &str) -> Stall {
    let is_named = |name: &String| cause.split(' ').any(|word| word == name);
    let late = revision.instances().find(|it| is_named(&it.id) || cx.node(it).is_some_and(|node| is_named(&node.name)));
    let fix = match late.map(|instance| cx.node(instance)) {
        Some(Some(node)) => format!("see `kubectl describe node {}` in the EKS cluster", node.name),
        Some(None) => {
            "check that its subnet's routes and its security groups let it reach the cluster's API, and read \
                       its console output in EC2"
                .to_owned()
        }
        None if launch_failure(revision).is_some() => {
            "correct that, or if EC2 is short of instances add instanceTypes or zones".to_owned()
        }
        None => "see the Auto Scaling group's activity history, and `kubectl get nodes` in the EKS cluster".to_owned(),
    };
    Stall::new(Reason::NodesNotJoining, format!("{cause}; {fix}{}", advice::SEE_DOCTOR))
}

/// The health of a revision that needs no change.
pub fn evaluate(cx: &Context<'_>, revision: &Revision) -> Result<GroupHealth, Stall> {
    let name = &revision.name;
    if revision.state == State::CreateFailed {
        return Err(create_failed(cx, revision));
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
        return Err(not_joining(cx, revision, &cause));
    }
    let (counts, failure) = (format!("{ready} of {} nodes are Ready", sizes.desired), launch_failure(revision));
    // Above the minimum, nodes that come and go are the autoscaler's business.
    let is_overdue = has_lacked_nodes_too_long(cx, revision);
    let stays_ready = cx.request.was_ready && ready >= sizes.min && !may_have_lacked_nodes_too_long(cx, revision);
    match &failure {
        Some(cause) if !stays_ready => return Err(not_joining(cx, revision, cause)),
        None if is_overdue => return Err(not_joining(cx, revision, &format!("only {counts}"))),
        _ => {}
    }
    Ok(match revision.state {
        State::Creating => GroupHealth::Progressing(Reason::Creating, format!("EKS is creating {name}")),
        _ if stays_ready && ready < sizes.desired => {
            GroupHealth::Ready([Some(counts), failure].into_iter().flatten().collect::<Vec<_>>().join("; "))
        }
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
