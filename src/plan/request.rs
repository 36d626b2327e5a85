//! What the planner is asked.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Controls, EarlierCluster, EksRefusals, NodeRequest, PastRehearsal, Stall, Timers};
use crate::api::{Caps, DisruptionPolicy, NodeAuth, ObjectRef, PlanFinding, Policy, ReleasePolicy, ResolvedGroup};
use crate::model::Identity;
use crate::model::state::PlanId;

#[derive(Clone, Debug)]
pub struct Request {
    pub identity: Identity,
    pub policy: Policy,
    /// An invalid or ungranted spec changes nothing, but its nodes stay mapped and its object can be deleted.
    pub spec: Result<ResolvedGroup, Stall>,
    /// What the namespace's grant limits.
    pub caps: Caps,
    pub disruption: DisruptionPolicy,
    pub releases: ReleasePolicy,
    /// The clusters that `releases.after` selects, or why they cannot be told.
    pub earlier_clusters: Result<Vec<EarlierCluster>, String>,
    /// Another TargetCluster's `releases.after` selects this one, and asks for a soak.
    pub soaks_releases: bool,
    /// What the groups of the object's own cluster run, where `releases` limits the choice.
    pub own_cluster: EarlierCluster,
    pub node_auth: NodeAuth,
    /// The object's `drover.dev/roll` annotation.
    pub roll: Option<String>,
    pub node_requests: Vec<NodeRequest>,
    /// The plan ids in `drover.dev/approve`, on the object and on its TargetCluster.
    pub approved: Vec<String>,
    pub approved_by_cluster: Vec<String>,
    pub controls: Controls,
    pub deletion: Option<Deletion>,
    /// The object's status says `Ready` for this generation of it and of its TargetCluster.
    pub was_ready: bool,
    /// The plan id that the last reconcile gave, and since when it has been that.
    pub last_plan: Option<(PlanId, Timestamp)>,
    /// The object's status says that drover was managing the group, and not only observing it.
    pub was_managed: bool,
    /// The objects of this cluster whose groups this operator manages, if that is known. Only they hold a slot.
    pub managed_objects: Option<BTreeSet<String>>,
    /// The role that the status names. Once a revision has gone, nothing else may lead to its role.
    pub reported_role: Option<String>,
    /// The ARN of the group that the status names.
    pub reported_arn: Option<String>,
    /// When this process last ended a step for the object, before it knew of a deletion.
    pub last_written: Option<Timestamp>,
    /// Why this install cannot tell whether it holds the cluster's Lease, if it cannot.
    pub lease_error: Option<Stall>,
    pub moves: Moves,
    pub last_rehearsal: Option<PastRehearsal>,
    /// Those in the object's status.
    pub reported_findings: Vec<PlanFinding>,
    /// Whoever reads the object may not be allowed to know of the cluster's other workloads.
    pub hides_findings: bool,
    /// The plan is only to be shown.
    pub only_previews: bool,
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
            caps: Caps::default(),
            disruption: DisruptionPolicy::default(),
            releases: ReleasePolicy::default(),
            earlier_clusters: Ok(Vec::new()),
            soaks_releases: false,
            own_cluster: EarlierCluster::default(),
            node_auth: NodeAuth::Auto,
            roll: None,
            node_requests: Vec::new(),
            approved: Vec::new(),
            approved_by_cluster: Vec::new(),
            controls: Controls::default(),
            deletion: None,
            was_ready: false,
            last_plan: None,
            was_managed: false,
            managed_objects: None,
            reported_role: None,
            reported_arn: None,
            last_written: None,
            lease_error: None,
            moves: Moves::default(),
            last_rehearsal: None,
            reported_findings: Vec::new(),
            hides_findings: false,
            only_previews: false,
            eks_refusals: EksRefusals::default(),
            timers: Timers::default(),
            settle: SignedDuration::ZERO,
            now,
        }
    }

    /// The object that `adopt.from` names, under this owner.
    pub fn source(&self) -> Option<Identity> {
        Some(Identity { object: self.policy.adopt.as_ref()?.source()?, ..self.identity.clone() })
    }

    /// The objects whose resources must be read.
    pub fn identities(&self) -> Vec<Identity> {
        [self.identity.clone()].into_iter().chain(self.source()).collect()
    }
}

/// What other objects say that bears on `adopt.from`.
#[derive(Clone, Debug, Default)]
pub struct Moves {
    /// The object's own `drover.dev/move-to` annotation.
    pub move_to: Option<String>,
    /// The object that its `adopt.from` names, if that exists.
    pub source: Option<MoveSource>,
    /// The objects that name this one in `adopt.from`, and may take its group.
    pub claimants: Vec<Claimant>,
}

#[derive(Clone, Debug)]
pub struct MoveSource {
    pub policy: Policy,
    pub move_to: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Claimant {
    pub object: ObjectRef,
    /// The group that its status names.
    pub aws_name: Option<String>,
    /// It has found nothing against the adoption, and waits for the group or is taking it.
    pub is_adopting: bool,
    /// Its last reconcile ended in a failed call.
    pub is_retrying: bool,
}

impl Claimant {
    /// A hand-over that has begun goes on while this holds.
    pub fn may_be_adopting(&self) -> bool {
        self.is_adopting || self.is_retrying
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deletion {
    pub since: Timestamp,
    /// The namespace or the CRD is going away, so nobody chose to delete this group.
    pub cascading: bool,
}
