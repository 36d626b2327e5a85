//! What every part of the planner reads: the request, AWS and the cluster.

use jiff::{SignedDuration, Timestamp};

use super::{Reason, Request, Stall};
use crate::model::{AwsState, ClusterState, Instance, Node};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub request: &'a Request,
    pub aws: &'a AwsState,
    /// What the EKS cluster's API shows, if it was asked and could be reached.
    pub target: Option<&'a ClusterState>,
}

impl<'a> Context<'a> {
    pub fn node(&self, instance: &Instance) -> Option<&'a Node> {
        self.target?.nodes.get(&instance.id)
    }

    pub fn is_ready(&self, instance: &Instance) -> bool {
        self.node(instance).is_some_and(|node| node.ready)
    }

    pub fn reachable_target(&self) -> Result<&'a ClusterState, Stall> {
        let message = "the cluster's API cannot be reached; see the TargetCluster's status";
        self.target.ok_or_else(|| Stall::new(Reason::TargetUnreachable, message))
    }

    /// How many nodes of a group of `size` are drained at once, where no node is added for their pods.
    pub fn max_unavailable(&self, size: i32) -> i32 {
        self.request.policy.rollout.max_unavailable.map_or(1, |amount| amount.of(size)).max(1)
    }

    /// Whether `limit` has passed since `since`. Time in which the cluster could not be seen does not count.
    pub fn is_overdue(&self, since: Timestamp, limit: SignedDuration) -> bool {
        self.target.is_some_and(|target| self.request.now.duration_since(since.max(target.reachable_since)) > limit)
    }
}
