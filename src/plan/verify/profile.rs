//! Judges a Fargate profile's successor. No Node outlasts a pod there, so the pods that have not moved are the baseline.

use super::{Verdict, counts};
use crate::model::{Pod, Revision};
use crate::plan::Context;
use crate::plan::nodes::ProfilePods;

/// The successor's pods that are not Ready, though a sibling on the old profile is.
pub fn starting_pods<'a>(cx: &Context<'a>, old: &Revision, successor: &Revision) -> Vec<&'a Pod> {
    let staying = ProfilePods::of(cx, &old.name).scheduled;
    let has_ready_sibling = |pod: &Pod| {
        staying.iter().any(|it| it.is_ready && it.workload == pod.workload && it.run.revision == pod.run.revision)
    };
    let mut moved = ProfilePods::of(cx, &successor.name).scheduled;
    moved.retain(|pod| counts(cx, pod) && !pod.is_ready && has_ready_sibling(pod));
    moved
}

pub fn judge_profile(cx: &Context<'_>, old: &Revision, successor: &Revision) -> Verdict {
    let of_pod = |pod: &Pod| {
        let limit = cx.request.policy.rollout.verify.timeout.saturating_add(pod.run.startup);
        let node = pod.run.node.as_deref().unwrap_or_default();
        let what = format!("{}: pod {} on node {node} is not Ready", pod.workload.as_ref()?, pod.id.name);
        cx.is_overdue(pod.run.readiness_changed, limit).then(|| Verdict::Failed(format!("{what} after {limit:#}")))
    };
    starting_pods(cx, old, successor).into_iter().filter_map(of_pod).max().unwrap_or_default()
}
