//! What the EKS cluster's own API shows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::AwsAuthMap;
use crate::api::{Labels, Taint};

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterState {
    /// Since when drover has seen the cluster without a break. Time before it counts towards no timeout.
    pub reachable_since: Timestamp,
    /// The nodes of the revisions' instances, by instance id.
    pub nodes: BTreeMap<String, Node>,
    /// Pods that a drain must move: no DaemonSet's, mirror or finished ones. Listed by node name for each node with
    /// drover's `cordoned` annotation, and by profile name for each profile in `plan::profiles_to_drain`.
    pub pods: BTreeMap<String, Vec<Pod>>,
    /// Pods that have no node yet. Listed only while `pods` has a key.
    pub pending: Vec<PendingPod>,
    /// `None` when the ConfigMap does not exist.
    pub aws_auth: Option<AwsAuthMap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub resource_version: String,
    pub ready: bool,
    /// When `ready` last changed.
    pub since: Timestamp,
    pub unschedulable: bool,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    /// Only those under `drover.dev/` and `cluster-autoscaler.kubernetes.io/`.
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub id: PodId,
    pub created: Timestamp,
    /// The uid of its controller.
    pub controller: Option<String>,
    /// Set once it is being deleted: when its grace period ends.
    pub deadline: Option<Timestamp>,
    pub tolerations: Vec<Toleration>,
    /// The PodDisruptionBudgets that would refuse its eviction now: one with no room, or several that overlap.
    pub blocked_by: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// A toleration of `NoExecute` with no time limit. `None` matches any key or value.
#[derive(Clone, Debug, PartialEq)]
pub struct Toleration {
    pub key: Option<String>,
    pub value: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PendingPod {
    pub id: PodId,
    pub created: Timestamp,
    pub controller: Option<String>,
    /// The scheduler has tried and found no node.
    pub unschedulable: bool,
}
