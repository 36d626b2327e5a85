//! What the planner is asked.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{EksRefusals, Stall, Timers};
use crate::api::{DisruptionPolicy, NodeAuth, Policy, ResolvedGroup};
use crate::model::Identity;
use crate::model::state::PlanId;

#[derive(Clone, Debug)]
pub struct Request {
    pub identity: Identity,
    pub policy: Policy,
    /// An invalid or ungranted spec changes nothing, but its nodes stay mapped and its object can be deleted.
    pub spec: Result<ResolvedGroup, Stall>,
    /// The `maxNodes` of the namespace's grant.
    pub max_nodes: Option<i32>,
    pub disruption: DisruptionPolicy,
    pub node_auth: NodeAuth,
    /// The object's `drover.dev/roll` annotation.
    pub roll: Option<String>,
    /// The plan ids in `drover.dev/approve`, on the object and on its TargetCluster.
    pub approved: Vec<String>,
    pub approved_by_cluster: Vec<String>,
    pub deletion: Option<Deletion>,
    /// The object's status says `Ready` for this generation of it and of its TargetCluster.
    pub was_ready: bool,
    /// The plan id that the last reconcile gave, and since when it has been that.
    pub last_plan: Option<(PlanId, Timestamp)>,
    /// The object's status says that drover was managing the group, and not only observing it.
    pub was_managed: bool,
    /// The objects of this cluster whose groups this operator manages, if that is known. Only they hold a slot.
    pub managed_objects: Option<BTreeSet<String>>,
    /// The role that a NodeGroup's status names, which EKS may unmap when it deletes a revision (AUTH-9).
    pub reported_role: Option<String>,
    pub eks_refusals: EksRefusals,
    pub timers: Timers,
    pub settle: SignedDuration,
    pub now: Timestamp,
}

impl Request {
    /// For an object with the built-in policies, no annotations and no past.
    pub fn new(identity: Identity, spec: Result<ResolvedGroup, Stall>, now: Timestamp) -> Self {
        Self {
            identity,
            policy: Policy::default(),
            spec,
            max_nodes: None,
            disruption: DisruptionPolicy::default(),
            node_auth: NodeAuth::Auto,
            roll: None,
            approved: Vec::new(),
            approved_by_cluster: Vec::new(),
            deletion: None,
            was_ready: false,
            last_plan: None,
            was_managed: false,
            managed_objects: None,
            reported_role: None,
            eks_refusals: EksRefusals::default(),
            timers: Timers::default(),
            settle: SignedDuration::ZERO,
            now,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deletion {
    pub since: Timestamp,
    /// The namespace or the CRD is going away, so nobody chose to delete this group.
    pub cascading: bool,
}
