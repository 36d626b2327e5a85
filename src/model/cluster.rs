//! What the EKS cluster's own API shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::{AwsAuthMap, DaemonSet, Toleration};
use crate::api::{Labels, Taint};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterState {
    /// Since when drover has seen the cluster without a break. Time before it counts towards no timeout.
    pub reachable_since: Timestamp,
    /// The nodes of the revisions' instances, by instance id.
    pub nodes: BTreeMap<String, Node>,
    /// Pods that a drain must move: no DaemonSet's, mirror or finished ones. Listed only for the hosts that
    /// the planner asks for.
    pub pods: BTreeMap<PodHost, Vec<Pod>>,
    /// The DaemonSets' and mirror pods of the same hosts.
    pub resident_pods: BTreeMap<PodHost, Vec<Pod>>,
    /// Pods that have no node yet. Listed only while `pods` has a key.
    pub pending: Vec<PendingPod>,
    /// The ConfigMap `kube-system/aws-auth`, if it exists.
    pub aws_auth: Option<AwsAuthMap>,
    /// Listed only when the planner asks.
    pub daemon_sets: Option<Vec<DaemonSet>>,
}

/// The parts of a `ClusterState` to read, of those that are read only when the planner asks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterQuery {
    pub hosts: BTreeSet<PodHost>,
    pub daemon_sets: bool,
}

impl ClusterQuery {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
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

#[derive(Clone, Debug, Default, PartialEq)]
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub id: PodId,
    pub created: Timestamp,
    /// The uid of its controller.
    pub controller: Option<String>,
    pub is_ready: bool,
    /// Set once it is being deleted: when its grace period ends.
    pub deadline: Option<Timestamp>,
    /// Those with no time limit.
    pub tolerations: Vec<Toleration>,
    /// The PodDisruptionBudgets that would refuse its eviction now: one with no room, or several that overlap.
    pub blocked_by: BTreeSet<String>,
}

impl Pod {
    /// Whether the pod may stay for good on a node with this taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.covers(taint))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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

#[derive(Clone, Debug, PartialEq)]
pub struct PendingPod {
    pub id: PodId,
    pub created: Timestamp,
    pub controller: Option<String>,
    /// The scheduler has tried and found no node.
    pub unschedulable: bool,
}
