//! Pods can reach a new node without a drain, for example from a node that hangs. If one fails there, its workload must
//! not count as short of that pod all along.

use super::judge::Judge;
use super::{Baseline, Baselines, MOVED, WATCHED};
use crate::model::{Revision, Workload};
use crate::plan::{Context, nodes};

/// Counts the workload as whole if its only unready pods are on nodes that the change has launched.
pub fn include(cx: &Context<'_>, baseline: Baseline, workload: &Workload) -> Baseline {
    if baseline.was_whole {
        return baseline;
    }
    let judge = Judge::new(cx, &nodes::launched_by_change(cx));
    let pods: Vec<_> = workload.pods.iter().filter(|pod| pod.deletion.is_none()).collect();
    if !pods.iter().all(|pod| pod.is_ready || judge.is_on_new_node(pod)) {
        return baseline;
    }
    // An earlier drain of this change has seen the workload, and may have moved a pod that was unready before.
    let instances = cx.live_revisions().flat_map(Revision::instances);
    let mut recorded = instances.flat_map(|instance| [MOVED, WATCHED].map(|key| Baselines::of(cx, instance, key)));
    if recorded.any(|baselines| baselines.is_some_and(|it| it.has(&baseline.workload))) {
        return baseline;
    }
    Baseline { ready: i32::try_from(pods.len()).unwrap_or(baseline.ready), was_whole: true, ..baseline }
}
