//! Creates and deletes whole revisions: node groups, Auto Scaling groups and Fargate profiles.

mod create;
mod remove;

pub use self::create::{NewRevision, create, create_first, next_number};
pub use self::remove::{drain_whole, failed_by_chance, freeze, recreate, remove};
use super::builder::PlanBuilder;
use super::{Context, Reason, Wait};
use crate::api::Kind;
use crate::model::{ClusterLock, State};

/// Waits until EKS is idle, since it creates or deletes one Fargate profile of a cluster at a time (FG-1, FG-3).
fn await_fargate(cx: &Context<'_>, builder: &mut PlanBuilder) -> Wait {
    let mut profiles = cx.aws.peers.iter().filter(|peer| peer.kind == Kind::FargateProfile);
    if let Some(busy) = profiles.find(|peer| matches!(peer.state, State::Creating | State::Deleting)) {
        return Wait::progressing(Reason::WaitingForTurn, format!("EKS is busy with the profile {}", busy.name));
    }
    builder.require_lock(ClusterLock::Fargate);
    Wait::Done
}
