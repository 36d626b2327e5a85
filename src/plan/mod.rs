//! The planner: from a resolved group, the observed world and the time, to steps and a verdict. It does no I/O and
//! keeps no state, so any pass may be the first after a crash.

mod access;
mod describe;
mod digest;
mod draft;
mod facts;
mod goal;
mod health;
mod names;
mod outcome;
mod ownership;
mod record;
mod request;
pub mod status;
mod step;
pub mod tags;
pub mod world;

pub use access::roles_to_release;
pub use goal::needs;
pub use names::Identity;
pub use outcome::*;
pub use request::*;
pub use step::*;

use self::world::{Cloud, Detail, Revision, Target};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub request: &'a Request,
    pub cloud: &'a Cloud,
    /// `None` when the cluster's API cannot be reached, or was not asked.
    pub target: Option<&'a Target>,
}

/// The Fargate profiles whose pods the planner must see.
pub fn profiles_to_drain(request: &Request, cloud: &Cloud) -> Vec<String> {
    let draining = |revision: &&Revision| {
        matches!(revision.detail, Detail::Fargate(_))
            && request.identity.owns(&revision.tags)
            && (request.deletion.is_some() || revision.tags.contains_key(tags::ROLLOUT))
    };
    cloud.revisions.iter().filter(draining).map(|revision| revision.name.clone()).collect()
}
