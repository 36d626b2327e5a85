//! What an eviction costs a pod, wherever it goes next.

use jiff::Timestamp;

use super::context::Context;
use crate::api::{PlanFinding, RehearsalCheck};
use crate::model::{PodOwner, SchedulerPod};

pub fn findings(cx: &Context<'_>, now: Timestamp) -> Vec<PlanFinding> {
    cx.moved_pods().flat_map(|pod| of_pod(cx, pod, now)).collect()
}

fn of_pod<'a>(cx: &Context<'a>, pod: &'a SchedulerPod, now: Timestamp) -> Vec<PlanFinding> {
    let mut findings = Vec::new();
    let mut warn = |check: RehearsalCheck, message: String| findings.push(check.warning(pod.subject(), message));
    let is_protected = pod.pod.protected_until.is_some_and(|until| until > now);
    if pod.owner == PodOwner::Nobody {
        let message = "it has no controller, so nothing brings it back; let it finish first, or run it from a Deployment or a Job";
        warn(RehearsalCheck::NoController, message.to_owned());
    } else if is_protected {
        let consequence = if cx.change.waits_for_pods {
            "the drain waits up to rollout.drain.waitForPods and then evicts it; raise that, or let it finish first"
        } else {
            "this change does not wait for it; let it finish first"
        };
        warn(RehearsalCheck::DoNotDisrupt, format!("it asks not to be disrupted, and {consequence}"));
    }
    if let Some(volume) = &pod.local_volume {
        let message = format!(
            "its volume {volume} is on the node's disk, and does not move with it; use a PersistentVolume, or annotate \
             the pod with cluster-autoscaler.kubernetes.io/safe-to-evict: \"true\" if that data may go"
        );
        warn(RehearsalCheck::LocalData, message);
    }
    if matches!(pod.owner, PodOwner::Replicas(_)) && cx.replicas_of(pod) == 1 && !cx.is_restarted(pod) {
        let may_restart = pod.pod.deployment.is_some() && cx.change.replaces && !cx.change.restarts_singletons;
        let or_restart = if may_restart { ", or see rollout.drain.restartSingletons" } else { "" };
        let message = format!("it has one replica, and is down while that moves; add a replica{or_restart}");
        warn(RehearsalCheck::SingleReplica, message);
    }
    findings
}
