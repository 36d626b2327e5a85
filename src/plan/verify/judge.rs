//! Whether one workload has recovered, and whether the new nodes are why it has not.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::Verdict;
use super::baseline::Baseline;
use crate::model::{Instance, Pod};
use crate::plan::Context;
use crate::plan::nodes::cannot_be_scheduled;

/// A pod fails by its restarts once it has this many more than its siblings. Fewer only hold the change.
const TOO_MANY_RESTARTS: i32 = 3;
const TIME_TO_SCHEDULE: SignedDuration = SignedDuration::from_secs(10);

pub struct Judge<'a, 'c> {
    cx: &'c Context<'a>,
    new_nodes: BTreeSet<&'a String>,
}

impl<'a, 'c> Judge<'a, 'c> {
    pub fn new(cx: &'c Context<'a>, new: &[&Instance]) -> Self {
        Self { cx, new_nodes: new.iter().filter_map(|instance| Some(&cx.node(instance)?.name)).collect() }
    }

    pub fn is_on_new_node(&self, pod: &Pod) -> bool {
        pod.run.node.as_ref().is_some_and(|node| self.new_nodes.contains(node))
    }

    /// With `awaited_since`, a workload that is short of pods for another cause than the new nodes gets `verify.timeout`
    /// from then. That is never a failure.
    pub fn verdict(&self, baseline: &Baseline, awaited_since: Option<Timestamp>) -> Verdict {
        let (cx, id) = (self.cx, &baseline.workload);
        let Some(workload) = cx.workload(id) else { return Verdict::Waiting(format!("{id} has not been read")) };
        let pods = || workload.pods.iter().filter(|pod| pod.deletion.is_none());
        if baseline.revision.as_ref().is_some_and(|revision| pods().any(|pod| pod.run.revision != *revision)) {
            return Verdict::Healthy;
        }
        let (on_new, elsewhere): (Vec<&Pod>, Vec<&Pod>) = pods().partition(|pod| self.is_on_new_node(pod));
        // If the pods that never moved have all failed too, the cause is not the nodes.
        let stayed: Vec<_> = elsewhere.iter().filter(|pod| pod.created < baseline.at).collect();
        let has_failed = |pod: &Pod| !pod.is_ready && pod.run.node.is_some();
        if baseline.was_whole && !stayed.is_empty() && stayed.iter().all(|pod| has_failed(pod)) {
            return Verdict::Healthy;
        }

        let usual_restarts =
            elsewhere.iter().map(|pod| pod.run.recent_restarts(cx.request.now)).fold(baseline.restarts, Ord::max);
        let (ill, well): (Vec<&Pod>, Vec<&Pod>) =
            on_new.iter().partition(|pod| !pod.is_ready || self.is_restarting(pod, usual_restarts));
        let healthy = well.len() + elsewhere.iter().filter(|pod| pod.is_ready).count();
        let wanted = workload.replicas.map_or(baseline.ready, |replicas| replicas.min(baseline.ready));
        let is_short = i32::try_from(healthy).is_ok_and(|healthy| healthy < wanted);

        let of_pod = |pod: &Pod| {
            let has_restarted = pod.run.restarts > usual_restarts;
            let is_looping =
                pod.run.restarts - usual_restarts >= TOO_MANY_RESTARTS && self.is_restarting(pod, usual_restarts);
            let since = if is_looping { pod.run.started } else { pod.run.readiness_changed };
            let limit = cx.request.policy.rollout.verify.timeout.saturating_add(pod.run.startup);
            let trouble = match (pod.is_ready, is_looping) {
                (false, _) => "is not Ready",
                (true, true) => "keeps restarting",
                (true, false) => "has restarted",
            };
            let node = pod.run.node.as_deref().unwrap_or_default();
            let what = format!("{id}: pod {} on node {node} {trouble}", pod.id.name);
            if (is_looping || !pod.is_ready) && cx.is_overdue(since.max(baseline.at), limit) {
                Verdict::Failed(format!("{what} after {limit:#}"))
            } else if is_short || has_restarted || !pod.run.was_never_ready {
                Verdict::Suspect(what)
            } else {
                // It is only starting, and its workload does not need it yet.
                Verdict::Healthy
            }
        };
        let verdict = ill.into_iter().filter(|_| is_short || baseline.was_whole).map(of_pod).max().unwrap_or_default();
        let has_time =
            awaited_since.is_some_and(|since| !cx.is_overdue(since, cx.request.policy.rollout.verify.timeout));
        if is_short && has_time {
            let is_unplaced = |pod: &&Pod| pod.run.node.is_none() && cx.is_overdue(pod.created, TIME_TO_SCHEDULE);
            return verdict.max(match pods().filter(is_unplaced).min_by_key(|pod| &pod.id) {
                Some(pod) => {
                    let what = cannot_be_scheduled(&pod.id.name, pod.run.scheduler_message.as_ref());
                    Verdict::Unscheduled(format!("{id}: {what}"))
                }
                None => Verdict::Waiting(format!("{id} has {healthy} of {wanted} pods Ready")),
            });
        }
        verdict
    }

    /// Restarts are forgiven after half of `verify.timeout`, which by default is Kubernetes's longest back-off.
    fn is_restarting(&self, pod: &Pod, usual_restarts: i32) -> bool {
        let (now, calm) = (self.cx.request.now, self.cx.request.policy.rollout.verify.timeout / 2);
        pod.run.restarts > usual_restarts && pod.run.last_restart.is_none_or(|last| now.duration_since(last) < calm)
    }
}
