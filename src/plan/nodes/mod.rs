//! Empties nodes and Fargate profiles within their pods' disruption budgets.

mod annotation;
mod order;
mod patch;
mod profile;

use jiff::{SignedDuration, Timestamp};

use self::annotation::DrainAnnotation;
pub use self::order::{is_started, victims};
pub use self::patch::{mark_nodes, sync};
pub use self::profile::{ProfilePods, evict_stranded, profile};
use super::builder::PlanBuilder;
use super::{Context, GroupHealth, Reason, Stall};
use crate::api::{DrainTimeoutAction, Taint};
use crate::model::{ClusterState, Instance, Node, PendingPod, Pod, PodId, Revision, Step, TargetStep, list};

/// On a node that drover cordoned. `ALREADY` when someone else had, so that the cordon outlasts drover's.
pub const CORDONED: &str = "drover.dev/cordoned";
pub const ALREADY: &str = "already";
pub const DRAINING: &str = "drover.dev/draining";
/// A pod that outlives its grace period by this much is held by a finalizer, not by its containers.
const LINGERING: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The capacity goes for good, so pods may have nowhere to go.
    Removal,
    /// Other nodes take the pods, and the drain pauses if they do not.
    Handover,
    /// Only the pods that these taints would evict must go.
    Taints(&'a [&'a Taint]),
}

pub struct Drained<'a> {
    /// The instances that hold no pod that must move.
    pub empty: Vec<&'a Instance>,
    /// What the others wait for, or the pods that have left.
    pub waiting: Option<GroupHealth>,
    /// Evicted pods have no node yet, so no more may go.
    pub paused: bool,
}

/// Cordons the nodes of `instances`, and evicts their pods.
pub fn drain<'a>(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    instances: &[&'a Instance],
    purpose: Purpose<'_>,
) -> Result<Drained<'a>, Stall> {
    let mut drained = Drained { empty: Vec::new(), waiting: None, paused: false };
    if instances.is_empty() {
        return Ok(drained);
    }
    let target = cx.reachable_target()?;
    let pause = matches!(purpose, Purpose::Handover).then(|| unscheduled_replacements(cx, target)).flatten();
    drained.paused = pause.is_some();
    let mut verdicts: Vec<_> = pause.iter().cloned().collect();
    for instance in instances {
        let Some(node) = cx.node(instance) else {
            drained.empty.push(instance);
            continue;
        };
        builder.cordoned.insert(instance.id.clone());
        let mut note = DrainAnnotation::of(node).unwrap_or_else(|| DrainAnnotation::new(cx.request.now));
        let place = format!("node {}", node.name);
        // The pods were listed before this pass's cordon, if at all.
        match target.pods.get(&node.name).filter(|_| node.unschedulable && node.annotations.contains_key(CORDONED)) {
            None => verdicts.push(GroupHealth::Progressing(Reason::Draining, format!("draining {place}"))),
            Some(pods) => {
                let pods: Vec<_> =
                    pods.iter().filter(|pod| must_move(pod, purpose) && !is_over(cx, pod, Some(node))).collect();
                if pods.is_empty() {
                    drained.empty.push(instance);
                } else if pause.is_none() {
                    note.add(&pods);
                    verdicts.push(evict(cx, builder, &pods, &place, note.started));
                }
            }
        }
        builder.draining.insert(instance.id.clone(), note.to_string());
    }
    drained.waiting = verdicts.into_iter().min_by_key(|health| match health {
        GroupHealth::Stalled(_) => 0,
        GroupHealth::Progressing(Reason::Draining, _) => 2,
        _ => 1,
    });
    Ok(drained)
}

/// Keeps the cordons and drains that are under way as they are, for a pass that cannot advance them.
pub fn hold(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision) {
    for instance in revision.instances() {
        let Some(annotations) = cx.node(instance).map(|node| &node.annotations) else { continue };
        if annotations.contains_key(CORDONED) {
            builder.cordoned.insert(instance.id.clone());
        }
        if let Some(note) = annotations.get(DRAINING) {
            builder.draining.entry(instance.id.clone()).or_insert_with(|| note.clone());
        }
    }
}

fn must_move(pod: &Pod, purpose: Purpose<'_>) -> bool {
    let Purpose::Taints(taints) = purpose else { return true };
    let tolerates = |taint: &&Taint| {
        let covers = |given: &Option<String>, actual: &String| given.as_ref().is_none_or(|given| given == actual);
        pod.tolerations
            .iter()
            .any(|toleration| covers(&toleration.key, &taint.key) && covers(&toleration.value, &taint.value))
    };
    !taints.iter().all(tolerates)
}

/// A dead kubelet never confirms that its pods have stopped.
fn is_over(cx: &Context<'_>, pod: &Pod, node: Option<&Node>) -> bool {
    let allowance = if node.is_none_or(|node| node.ready) { LINGERING } else { SignedDuration::ZERO };
    pod.deadline.is_some_and(|deadline| cx.request.now.duration_since(deadline) > allowance)
}

fn evict(cx: &Context<'_>, builder: &mut PlanBuilder, pods: &[&Pod], place: &str, started: Timestamp) -> GroupHealth {
    let policy = &cx.request.policy.rollout;
    let overdue = cx.is_overdue(started, policy.drain_timeout);
    let force = overdue && policy.on_drain_timeout == DrainTimeoutAction::Force;
    let running = || pods.iter().filter(|pod| pod.deadline.is_none());
    for pod in running().filter(|pod| force || pod.blocked_by.is_empty()) {
        let step = if pod.blocked_by.is_empty() && !force { TargetStep::Evict } else { TargetStep::DeletePod };
        builder.evictions.push(Step::Target(step(pod.id.clone())));
    }
    let Some(blocked) = running().filter(|pod| !force && !pod.blocked_by.is_empty()).min_by_key(|pod| &pod.id) else {
        return GroupHealth::Progressing(Reason::Draining, format!("draining {place}"));
    };
    let budgets = list(&blocked.blocked_by).unwrap_or_default();
    let cause =
        format!("pod {}/{} on {place} is held by PodDisruptionBudget {budgets}", blocked.id.namespace, blocked.id.name);
    if !overdue {
        return GroupHealth::Progressing(Reason::DrainBlocked, cause);
    }
    let message = format!("{cause}; make room in the budget, or set rollout.onDrainTimeout to Force");
    GroupHealth::Stalled(Stall::new(Reason::DrainBlocked, message))
}

/// The wait for pods that stand in for evicted ones and have no node yet.
fn unscheduled_replacements(cx: &Context<'_>, target: &ClusterState) -> Option<GroupHealth> {
    let notes: Vec<_> = target.nodes.values().filter_map(DrainAnnotation::of).collect();
    let started = |pod: &PendingPod| notes.iter().filter(|note| note.explains(pod)).map(|note| note.started).min();
    let pending = target.pending.iter().filter_map(|pod| Some((pod, started(pod)?)));
    let (pod, started) = pending.min_by_key(|(pod, _)| (!pod.unschedulable, &pod.id))?;
    paused(cx, &pod.id, started, pod.unschedulable)
}

/// `None` once `Force` ends the wait for a pod that has no node.
fn paused(cx: &Context<'_>, pod: &PodId, started: Timestamp, unschedulable: bool) -> Option<GroupHealth> {
    let policy = &cx.request.policy.rollout;
    let cause = format!("the drain is paused: pod {}/{} finds no node", pod.namespace, pod.name);
    Some(match (cx.is_overdue(started, policy.drain_timeout), policy.on_drain_timeout) {
        (true, DrainTimeoutAction::Force) => return None,
        _ if !unschedulable => {
            GroupHealth::Progressing(Reason::Draining, "waiting for evicted pods to be placed".to_owned())
        }
        (true, DrainTimeoutAction::Wait) => GroupHealth::Stalled(Stall::new(
            Reason::PodsUnschedulable,
            format!("{cause}; add capacity that suits it, or revert the change"),
        )),
        (false, _) => GroupHealth::Progressing(Reason::PodsUnschedulable, cause),
    })
}

/// Cordons nodes that will be drained later, so that no pod has to move twice.
pub fn cordon<'a>(builder: &mut PlanBuilder, instances: impl IntoIterator<Item = &'a Instance>) {
    builder.cordoned.extend(instances.into_iter().map(|instance| instance.id.clone()));
}

/// Drains all of `instances`, `batch` nodes at a time, and leaves them running. `None` once all are empty.
pub fn drain_all(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    instances: &[&Instance],
    batch: i32,
    purpose: Purpose<'_>,
) -> Result<Option<GroupHealth>, Stall> {
    cordon(builder, instances.iter().copied());
    let (started, rest): (Vec<&Instance>, Vec<&Instance>) =
        instances.iter().partition(|it| is_started(cx, it) || cx.node(it).is_none());
    let drained = drain(cx, builder, &started, purpose)?;
    let busy = i32::try_from(started.len() - drained.empty.len()).unwrap_or(i32::MAX);
    let room = if drained.paused { 0 } else { batch.saturating_sub(busy) };
    let mut next = victims(cx, &rest, i32::MAX);
    next.truncate(usize::try_from(room).unwrap_or(0));
    let more = drain(cx, builder, &next, purpose)?;
    let unstarted =
        (rest.len() > next.len()).then(|| GroupHealth::Progressing(Reason::Draining, "draining nodes".to_owned()));
    Ok(drained.waiting.or(more.waiting).or(unstarted))
}

/// Whether a cordoned node still has pods, or has sent some away that find no other.
pub fn is_unfinished(cx: &Context<'_>, instance: &Instance) -> bool {
    cx.target.zip(cx.node(instance)).is_some_and(|(target, node)| {
        let mut pods = target.pods.get(&node.name).into_iter().flatten();
        pods.any(|pod| !is_over(cx, pod, Some(node))) || unscheduled_replacements(cx, target).is_some()
    })
}
