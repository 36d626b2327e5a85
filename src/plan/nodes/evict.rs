//! Evicts pods within their PodDisruptionBudgets, and says what holds them. Nodes and Fargate profiles share this.

use jiff::{SignedDuration, Timestamp};

use crate::api::DrainTimeoutAction;
use crate::model::{Node, Pod, PodHost, PodId, TargetStep, list};
use crate::plan::builder::PlanBuilder;
use crate::plan::{Context, GroupHealth, Reason, Stall, Wait};

/// A pod that outlives its grace period by this much is held by a finalizer, not by its containers.
const LINGERING: SignedDuration = SignedDuration::from_secs(60);

/// Whether a deleted pod's containers can be taken to have stopped. A dead kubelet never confirms that.
pub fn has_stopped(cx: &Context<'_>, pod: &Pod, node: Option<&Node>) -> bool {
    let allowance = if node.is_none_or(|node| node.ready) { LINGERING } else { SignedDuration::ZERO };
    pod.deadline.is_some_and(|deadline| cx.request.now.duration_since(deadline) > allowance)
}

/// Whether a wait that began at `since` has lasted `drainTimeout`, and `onDrainTimeout: Force` ends it.
pub fn is_forced(cx: &Context<'_>, since: Timestamp) -> bool {
    cx.request.policy.rollout.on_drain_timeout == DrainTimeoutAction::Force && cx.is_drain_overdue(since)
}

pub fn draining(host: &PodHost) -> GroupHealth {
    GroupHealth::progressing(Reason::Draining, format!("draining {host}"))
}

/// Evicts those of `pods` whose budgets have room, or deletes them all once the drain is forced.
pub fn evict(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    pods: &[&Pod],
    host: &PodHost,
    started: Timestamp,
) -> GroupHealth {
    let running = pods.iter().filter(|pod| pod.deadline.is_none());
    if is_forced(cx, started) {
        running.for_each(|pod| builder.steps.push_eviction(host, TargetStep::DeletePod(pod.id.clone())));
        return draining(host);
    }
    let (free, blocked): (Vec<&Pod>, Vec<&Pod>) = running.partition(|pod| pod.blocked_by.is_empty());
    free.iter().for_each(|pod| builder.steps.push_eviction(host, TargetStep::Evict(pod.id.clone())));
    let Some(pod) = blocked.iter().min_by_key(|pod| &pod.id) else { return draining(host) };

    let cause = format!(
        "pod {} on {host} is held by PodDisruptionBudget {}",
        pod.id,
        list(&pod.blocked_by).unwrap_or_default()
    );
    if !cx.is_drain_overdue(started) {
        return GroupHealth::progressing(Reason::DrainBlocked, cause);
    }
    let message = format!("{cause}; make room in the budget, or set rollout.onDrainTimeout to Force");
    GroupHealth::Stalled(Stall::new(Reason::DrainBlocked, message))
}

/// Waits for a pod that replaces an evicted one to get a node, until `onDrainTimeout: Force` ends the wait.
pub fn await_scheduling(cx: &Context<'_>, pod: &PodId, since: Timestamp, unschedulable: bool) -> Wait {
    if is_forced(cx, since) {
        return Wait::Done;
    }
    if !unschedulable {
        return Wait::progressing(Reason::Draining, "waiting for evicted pods to be placed");
    }
    let cause = format!("the drain is paused: pod {pod} finds no node");
    if !cx.is_drain_overdue(since) {
        return Wait::progressing(Reason::PodsUnschedulable, cause);
    }
    let message = format!("{cause}; add capacity that suits it, or revert the change");
    Wait::Pending(GroupHealth::Stalled(Stall::new(Reason::PodsUnschedulable, message)))
}
