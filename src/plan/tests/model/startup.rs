//! What stands between a Ready kubelet and a node that takes pods: startup taints, and a DaemonSet.

use super::Model;
use crate::api::Taint;
use crate::model::{DaemonSet, Instance, Lifecycle, NodeFilter, Pod, PodNeeds, Toleration};

const DAEMON_SET: &str = "kube-system/network";

/// What goes wrong on each node that joins while it lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hitch {
    /// The cloud provider does not initialise it.
    Uninitialized,
    /// The DaemonSet's pod does not turn Ready.
    Daemon,
}

pub(super) fn daemon_set() -> DaemonSet {
    let (name, uid) = (DAEMON_SET.to_owned(), DAEMON_SET.to_owned());
    let filter = NodeFilter { tolerations: vec![Toleration::default()], ..NodeFilter::default() };
    DaemonSet { name, uid, needs: PodNeeds { filter, ..PodNeeds::default() }, ..DaemonSet::default() }
}

impl Model {
    pub(super) fn is_startup_taint(taint: &Taint) -> bool {
        taint.has_startup_key() || taint.key == "startup"
    }

    /// Whether an instance's node has come up in full, whatever its cordon.
    pub(super) fn has_started(&self, instance: &Instance) -> bool {
        let node = self.target.nodes.get(&instance.id);
        instance.lifecycle == Lifecycle::InService
            && node.is_some_and(|node| node.ready && !node.taints.iter().any(Self::is_startup_taint))
            && !self.workload.hitches.contains_key(&instance.id)
    }

    pub(super) fn start_node(&mut self, id: &str) {
        let Some(hitch) = self.workload.hitch else { return };
        self.workload.hitches.insert(id.to_owned(), hitch);
        if hitch == Hitch::Uninitialized {
            let taint = "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule".parse().unwrap();
            self.target.nodes.get_mut(id).unwrap().taints.push(taint);
        }
    }

    /// The agents lift their taints from the nodes that joined a minute ago.
    pub(super) fn run_agents(&mut self) {
        if self.workload.hitch.is_none() {
            self.workload.hitches.clear();
        }
        for node in self.target.nodes.values_mut().filter(|node| !self.workload.hitches.contains_key(&node.name)) {
            node.taints.retain(|taint| !Self::is_startup_taint(taint));
        }
    }

    pub(super) fn daemon_pod(&self, node: &str) -> Pod {
        let is_ready = !self.workload.hitches.contains_key(node);
        Pod { controller: Some(DAEMON_SET.to_owned()), is_ready, ..Pod::default() }
    }
}
