//! What the EKS cluster's own API shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::AwsAuthMap;
use crate::api::{Labels, Taint};

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterState {
    /// Since when drover has seen the cluster without a break. Time before it counts towards no timeout.
    pub reachable_since: Timestamp,
    /// The nodes of the revisions' instances, by instance id.
    pub nodes: BTreeMap<String, Node>,
    /// Pods that a drain must move: no DaemonSet's, mirror or finished ones. Listed only for the hosts that
    /// `plan::reads` names.
    pub pods: BTreeMap<PodHost, Vec<Pod>>,
    /// Pods that have no node yet. Listed only while `pods` has a key.
    pub pending: Vec<PendingPod>,
    /// The ConfigMap `kube-system/aws-auth`, if it exists.
    pub aws_auth: Option<AwsAuthMap>,
}

/// What pods run on, by its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodHost {
    Node(String),
    Profile(String),
}

impl fmt::Display for PodHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(name) => write!(f, "node {name}"),
            Self::Profile(name) => write!(f, "profile {name}"),
        }
    }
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

impl Pod {
    /// Whether the pod may stay for good on a node with this `NoExecute` taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let matches = |given: &Option<String>, actual: &String| given.as_ref().is_none_or(|given| given == actual);
        self.tolerations.iter().any(|it| matches(&it.key, &taint.key) && matches(&it.value, &taint.value))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodId {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl fmt::Display for PodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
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
