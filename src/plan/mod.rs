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

use self::builder::Draft;
use crate::model::{Cloud, Detail, Revision, Target, tags};

pub fn plan(request: &Request, cloud: &Cloud, target: Option<&Target>) -> Plan {
    let cx = Context { request, cloud, target };
    let own = ownership::own_revisions(&cx);
    let mut draft = Draft::default();
    let verdict = match request.deletion {
        Some(deletion) => delete::plan(&cx, &mut draft, &own, deletion),
        None => converge::plan(&cx, &mut draft, &own),
    };
    draft.finish(&cx, &own, verdict.unwrap_or_else(Verdict::Stalled))
}

/// The Fargate profiles whose pods the planner must see.
pub fn profiles_to_drain(request: &Request, cloud: &Cloud) -> Vec<String> {
    let draining = |revision: &&Revision| {
        matches!(revision.detail, Detail::Fargate(_))
            && request.identity.owns(&revision.tags)
            && (request.deletion.is_some() || revision.tags.contains_key(tags::ROLLOUT))
    };
    let names =
        |revision: &Revision| [Some(revision.name.clone()), rollout::abandoned_profile(&request.identity, revision)];
    cloud.revisions.iter().filter(draining).flat_map(names).flatten().collect()
}
