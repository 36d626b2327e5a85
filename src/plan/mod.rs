//! The planner: from a resolved group, what was read from AWS and the cluster, and the time, to steps and the group's
//! health. It does no I/O and keeps no state, so any reconcile may be the first after a crash.

mod access;
mod builder;
mod carry_over;
mod context;
mod converge;
mod delete;
mod desired;
mod diff;
mod eks_refusals;
mod facts;
mod finish;
mod gates;
mod health;
mod in_place;
mod let_go;
mod moving;
mod nodes;
mod outcome;
mod ownership;
mod quota;
mod reads;
mod reason;
mod request;
mod resize;
mod revision;
mod rollout;
mod steady;
mod step_list;
mod taints;
#[cfg(test)]
pub(crate) mod tests;
mod timers;
mod wait;
mod warnings;

use std::cell::RefCell;

pub use self::access::{
    Admission, Mappings, admissions, check_mappings, delete_profile, delete_role, fix_for_denial,
    fix_for_missing_policy, is_in_aws_auth,
};
use self::builder::PlanBuilder;
pub use self::carry_over::attachments_unread;
pub use self::context::Context;
pub use self::desired::security_group_problems;
pub use self::eks_refusals::EksRefusals;
pub use self::health::is_short;
pub use self::outcome::*;
pub use self::reads::{Reads, needs_peer, reads};
pub use self::reason::Reason;
pub use self::request::*;
pub use self::step_list::StepList;
pub use self::timers::Timers;
use self::wait::Wait;
use crate::model::{AwsState, ClusterState};

/// How often an observer reads what a plan names as `unread`, and plans again. One read may lead to another.
pub const MOST_READ_ROUNDS: usize = 32;

pub fn plan(request: &Request, aws: &AwsState, target: Option<&ClusterState>) -> Plan {
    let unread = RefCell::default();
    let cx = Context { request, aws, target, unread: Some(&unread) };
    let own = ownership::own_revisions(&cx);
    let mut builder = PlanBuilder::default();
    let health = match request.deletion {
        Some(deletion) => delete::plan(&cx, &mut builder, &own, deletion),
        None => converge::plan(&cx, &mut builder, &own),
    };
    finish::plan(&cx, builder, &own, health.unwrap_or_else(GroupHealth::Stalled))
}
