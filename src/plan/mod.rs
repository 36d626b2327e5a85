//! The planner: from a resolved group, the observed world and the time, to steps and a verdict. It does no I/O and
//! keeps no state, so any pass may be the first after a crash.

mod access;
mod compare;
mod converge;
mod create;
mod delete;
mod describe;
mod digest;
mod draft;
mod drain;
mod facts;
mod gate;
mod goal;
mod health;
mod names;
mod outcome;
mod ownership;
mod quota;
mod record;
mod request;
mod rollout;
mod sizing;
pub mod status;
mod step;
pub mod tags;
mod taints;
#[cfg(test)]
pub(crate) mod tests;
mod upkeep;
pub mod world;

pub use access::{
    Admission, MAPPED_ROLES, Mappings, ParsedAwsAuth, admissions, check_mappings, delete_profile, delete_role,
    is_in_aws_auth, roles_to_release,
};
pub use drain::CORDONED;
pub use goal::needs;
pub use health::is_short;
pub use names::Identity;
pub use outcome::*;
pub use request::*;
pub use step::*;

use self::draft::Draft;
use self::world::{Cloud, Detail, Revision, Target};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub request: &'a Request,
    pub cloud: &'a Cloud,
    /// `None` when the cluster's API cannot be reached, or was not asked.
    pub target: Option<&'a Target>,
}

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
