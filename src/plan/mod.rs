//! The planner: from a resolved group, the observed world and the time, to steps and a verdict. It does no I/O and
//! keeps no state, so any pass may be the first after a crash.

mod access;
mod builder;
mod context;
mod converge;
mod create;
mod delete;
mod desired;
mod diff;
mod facts;
mod gates;
mod health;
mod in_place;
mod nodes;
mod outcome;
mod ownership;
mod quota;
mod request;
mod resize;
mod rollout;
mod taints;
#[cfg(test)]
pub(crate) mod tests;

pub use access::{
    Admission, Mappings, admissions, check_mappings, delete_profile, delete_role, is_in_aws_auth, roles_to_release,
};
pub use context::Context;
pub use desired::needs;
pub use health::is_short;
pub use nodes::CORDONED;
pub use outcome::*;
pub use request::*;

use self::builder::PlanBuilder;
use crate::model::{AwsState, ClusterState, GroupKind, Revision, tags};

pub fn plan(request: &Request, aws: &AwsState, target: Option<&ClusterState>) -> Plan {
    let cx = Context { request, aws, target };
    let own = ownership::own_revisions(&cx);
    let mut builder = PlanBuilder::default();
    let health = match request.deletion {
        Some(deletion) => delete::plan(&cx, &mut builder, &own, deletion),
        None => converge::plan(&cx, &mut builder, &own),
    };
    builder.finish(&cx, &own, health.unwrap_or_else(GroupHealth::Stalled))
}

/// The Fargate profiles whose pods the planner must see.
pub fn profiles_to_drain(request: &Request, aws: &AwsState) -> Vec<String> {
    let draining = |revision: &&Revision| {
        matches!(revision.kind, GroupKind::Fargate(_))
            && request.identity.owns(&revision.tags)
            && (request.deletion.is_some() || revision.tags.contains_key(tags::ROLLOUT))
    };
    let names =
        |revision: &Revision| [Some(revision.name.clone()), rollout::abandoned_profile(&request.identity, revision)];
    aws.revisions.iter().filter(draining).flat_map(names).flatten().collect()
}
