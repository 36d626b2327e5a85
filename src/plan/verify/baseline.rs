//! How a workload was doing before it lost a pod, and the annotations in which Nodes hold that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Instance, Pod, Workload, WorkloadId};
use crate::plan::Context;

/// On an old node: the workloads that have lost pods there, and have not passed yet. A new node takes them over
/// from an old one that ends first.
pub const MOVED: &str = "drover.dev/moved-workloads";
/// On a new node: the workloads that have recovered ("passed") with a pod there, and are still watched.
pub const WATCHED: &str = "drover.dev/watched-workloads";
/// On a node of a change that was edited or turned back: the workloads that had moved, and had not passed by then.
pub const INHERITED: &str = "drover.dev/inherited-workloads";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    pub workload: WorkloadId,
    pub at: Timestamp,
    pub step: i32,
    /// The template revision that all its pods had. `None` where drover itself restarts the Deployment.
    pub revision: Option<String>,
    pub ready: i32,
    pub was_whole: bool,
    /// The most that one of its pods had restarted, of those that had done so lately.
    pub restarts: i32,
}

impl Baseline {
    /// There is none for a workload that has no Ready pod, or that is being deployed.
    pub fn of(cx: &Context<'_>, id: &WorkloadId, workload: &Workload, is_restarted: bool) -> Option<Self> {
        let pods: Vec<_> = workload.pods.iter().filter(|pod| pod.deletion.is_none()).collect();
        let revision = &pods.first()?.run.revision;
        let ready = pods.iter().filter(|pod| pod.is_ready).count();
        if ready == 0 || pods.iter().any(|pod| pod.run.revision != *revision) {
            return None;
        }
        Some(Self {
            workload: id.clone(),
            at: cx.request.now,
            step: cx.change()?.step(),
            revision: (!is_restarted).then(|| revision.clone()),
            ready: i32::try_from(ready).ok()?,
            was_whole: ready == pods.len(),
            restarts: pods.iter().map(|pod| pod.run.recent_restarts(cx.request.now)).max()?,
        })
    }

    /// An earlier change's baseline for the change in flight, unless the workload has been deployed since.
    pub fn renewed(&self, cx: &Context<'_>, workload: &Workload) -> Option<Self> {
        let is_unchanged = |pod: &Pod| self.revision.as_ref().is_none_or(|revision| pod.run.revision == *revision);
        let step = cx.change()?.step();
        workload.pods.iter().all(is_unchanged).then(|| Self { at: cx.request.now, step, ..self.clone() })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Baselines {
    /// When the change that recorded them started, in seconds.
    change: i64,
    pub workloads: Vec<Baseline>,
}

impl Baselines {
    pub fn new(workloads: Vec<Baseline>) -> Self {
        Self { change: 0, workloads }
    }

    /// What a node holds under `key` for the change in flight. A rollback has no use for it.
    pub fn of(cx: &Context<'_>, instance: &Instance, key: &str) -> Option<Self> {
        Self::of_any_change(cx, instance, key).filter(|baselines| baselines.is_current(cx))
    }

    /// Whether the change in flight has recorded them, and is not rolling back.
    pub fn is_current(&self, cx: &Context<'_>) -> bool {
        cx.change().is_some_and(|record| record.started.as_second() == self.change && !record.state.is_rolling_back())
    }

    pub fn of_any_change(cx: &Context<'_>, instance: &Instance, key: &str) -> Option<Self> {
        serde_json::from_str(cx.node(instance)?.annotations.get(key)?).ok()
    }

    /// Whether the change that recorded them had started when the instance was launched.
    pub fn is_from_before(&self, instance: &Instance) -> bool {
        instance.launched().is_some_and(|launched| launched.as_second() >= self.change)
    }

    pub fn has(&self, id: &WorkloadId) -> bool {
        self.workloads.iter().any(|baseline| baseline.workload == *id)
    }

    pub fn replace(&mut self, baseline: &Baseline) {
        self.workloads.retain(|other| other.workload != baseline.workload);
        self.workloads.push(baseline.clone());
    }

    pub fn text(self, cx: &Context<'_>) -> Option<String> {
        serde_json::to_string(&Self { change: cx.change()?.started.as_second(), ..self }).ok()
    }
}
