//! The reads that are made only when the planner asks for them. Whoever observes for the planner asks here.

use std::collections::BTreeSet;

use super::{Request, access, desired, health, rollout};
use crate::api::Kind;
use crate::model::state::{GroupTags, RolloutState};
use crate::model::{AwsAuthMap, AwsState, CatalogQuery, ClusterQuery, PodHost, Revision, State};

/// What the planner needs for one object, once its cluster, revisions and templates have been read.
#[derive(Clone, Copy)]
pub struct Reads<'a> {
    request: &'a Request,
    aws: &'a AwsState,
}

pub fn reads<'a>(request: &'a Request, aws: &'a AwsState) -> Reads<'a> {
    Reads { request, aws }
}

impl Reads<'_> {
    /// The instance types, images and releases to look up.
    pub fn catalog(self) -> CatalogQuery {
        desired::catalog_query(self.request, self.aws)
    }

    /// Whether to read the newest version update of a managed group.
    pub fn eks_update(self, revision: &Revision) -> bool {
        revision.stored().rollout.as_ref().is_some_and(|record| matches!(record.state, RolloutState::EksUpdate(_)))
    }

    /// Whether to read why a group's last launch failed.
    pub fn launch_failure(self, revision: &Revision) -> bool {
        revision.scaling_group().is_some() && health::is_short(revision)
    }

    /// What to read of the cluster before the first plan: the pods of Fargate profiles. A plan asks for the rest.
    pub fn cluster(self) -> ClusterQuery {
        let mut hosts = BTreeSet::new();
        let identity = &self.request.identity;
        for profile in self.aws.revisions.iter().filter(|it| !it.has_instances() && identity.owns(&it.tags)) {
            if self.request.deletion.is_some() || profile.stored().has_rollout() {
                hosts.insert(PodHost::Profile(profile.name.clone()));
                hosts.extend(rollout::abandoned_profile(identity, profile).map(PodHost::Profile));
            }
        }
        ClusterQuery::of_hosts(hosts)
    }

    /// The names of the roles whose users to look for. The object is about to let go of these.
    pub fn role_users(self, aws_auth: Option<&AwsAuthMap>) -> BTreeSet<String> {
        access::roles_to_release(self.request, self.aws, aws_auth)
    }
}

/// Whether a group of the cluster belongs in `AwsState::peers`. One at rest matters only if it has failed, to a grant's
/// caps, and to a Fargate profile that may select the same pods.
pub fn needs_peer(request: &Request, kind: Kind, state: State, tags: &GroupTags) -> bool {
    let may_overlap = kind == Kind::FargateProfile && request.identity.object.kind == kind;
    let is_capped = request.caps.nodes.is_some() || request.caps.groups.is_some();
    may_overlap || state != State::Active || tags.state().has_rollout() || tags.state().failed.is_some() || is_capped
}
