//! The cluster with a change's edits applied, and the pods that the change moves.

use std::collections::{HashMap, HashSet};

use super::index::PodIndex;
use crate::api::TaintEffect;
use crate::model::{NodePatch, PodHost, PodOwner, ProposedChange, SchedulerNode, SchedulerPod, SchedulerView, ZoneTie};

/// A pod is known by its position in `view.pods`, and a node by its position in `nodes`.
pub struct Context<'a> {
    pub change: &'a ProposedChange,
    pub view: &'a SchedulerView,
    /// With the labels and taints that the change leaves them.
    pub nodes: Vec<SchedulerNode>,
    /// The node of each pod.
    pub node_of: Vec<Option<usize>>,
    /// The pods that a drain would evict.
    pub moved: Vec<usize>,
    pub index: PodIndex<'a>,
    /// The names of the nodes that go, with those of a Fargate profile's pods.
    leaving: HashSet<&'a String>,
    replicas: HashMap<(&'a String, &'a String), Vec<&'a SchedulerPod>>,
}

impl<'a> Context<'a> {
    pub fn new(change: &'a ProposedChange, view: &'a SchedulerView) -> Self {
        let positions: HashMap<_, _> = view.nodes.iter().enumerate().map(|(at, node)| (&node.name, at)).collect();
        let node_of = view.pods.iter().map(|it| positions.get(it.pod.run.node.as_ref()?).copied()).collect();
        let mut replicas = HashMap::<_, Vec<_>>::new();
        for pod in view.pods.iter().filter(|it| it.pod.deletion.is_none()) {
            if let Some(workload) = pod.workload_name() {
                replicas.entry(workload).or_default().push(pod);
            }
        }
        let on_fargate = view.pods.iter().filter(|pod| pod.profile.is_some() && change.removes_host_of(pod));
        let mut leaving: HashSet<_> = on_fargate.filter_map(|it| it.pod.run.node.as_ref()).collect();
        leaving.extend(change.leaving.iter().map(|(PodHost::Node(name) | PodHost::Profile(name))| name));
        Self {
            leaving,
            change,
            view,
            nodes: view.nodes.iter().map(|node| edited(node, change.edits.get(&node.name))).collect(),
            node_of,
            moved: (0..view.pods.len()).filter(|pod| is_moved(change, &view.pods[*pod])).collect(),
            index: PodIndex::new(view),
            replicas,
        }
    }

    pub fn pod(&self, pod: usize) -> &'a SchedulerPod {
        &self.view.pods[pod]
    }

    pub fn moved_pods(&self) -> impl Iterator<Item = &'a SchedulerPod> {
        self.moved.iter().map(|pod| self.pod(*pod))
    }

    pub fn is_moved(&self, pod: usize) -> bool {
        self.moved.binary_search(&pod).is_ok()
    }

    pub fn is_leaving(&self, node: &SchedulerNode) -> bool {
        self.leaving.contains(&node.name)
    }

    pub fn leaving_nodes(&self) -> impl Iterator<Item = &SchedulerNode> {
        self.nodes.iter().filter(|node| self.is_leaving(node))
    }

    /// How many pods the pod's workload has in the whole cluster.
    pub fn replicas_of(&self, pod: &'a SchedulerPod) -> usize {
        pod.workload_name().and_then(|key| self.replicas.get(&key)).map_or(1, Vec::len)
    }

    /// Whether the workload has pods of another template, so that an evicted pod may come back different.
    pub fn is_being_deployed(&self, pod: &'a SchedulerPod) -> bool {
        let mut siblings = pod.workload_name().and_then(|key| self.replicas.get(&key)).into_iter().flatten();
        siblings.any(|sibling| sibling.pod.run.revision != pod.pod.run.revision)
    }

    pub fn zone_tie(&self, pod: &SchedulerPod) -> ZoneTie {
        if self.has_zonal_volume(pod) { ZoneTie::Fixed } else { pod.pod.zone_tie }
    }

    fn has_zonal_volume(&self, pod: &SchedulerPod) -> bool {
        pod.pod.claims.iter().any(|claim| self.view.volumes.get(claim).is_some_and(|it| it.is_zonal))
    }

    /// Whether the drain starts the pod's replacement first, and so needs no eviction.
    pub fn is_restarted(&self, pod: &'a SchedulerPod) -> bool {
        let can_be = pod.pod.deployment.is_some() && !self.has_zonal_volume(pod) && !pod.pod.tolerates_cordon();
        self.change.restarts_singletons && can_be && self.replicas_of(pod) == 1
    }
}

fn is_moved(change: &ProposedChange, pod: &SchedulerPod) -> bool {
    let edit = pod.pod.run.node.as_ref().and_then(|node| change.edits.get(node));
    let mut new_taints = edit.into_iter().flat_map(|edit| &edit.set_taints);
    let is_evicted = new_taints.any(|taint| taint.effect == TaintEffect::NoExecute && !pod.pod.tolerates(taint));
    pod.owner != PodOwner::Node && pod.pod.deletion.is_none() && (is_evicted || change.removes_host_of(pod))
}

fn edited(node: &SchedulerNode, edit: Option<&NodePatch>) -> SchedulerNode {
    let mut node = node.clone();
    if let Some(edit) = edit {
        edit.apply_to(&mut node.labels, &mut node.taints);
    }
    node
}
