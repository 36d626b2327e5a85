//! EKS's own update of a managed group, which can be neither stopped nor undone (EKS-10).

use jiff::SignedDuration;

use super::ActiveRollout;
use crate::api::DrainTimeoutAction;
use crate::model::digest::digest;
use crate::model::state::{Phase, RolloutRecord, change_count};
use crate::model::{AwsStep, Ec2Instance, ManagedVersionChange, Update, UpdateStatus, describe_issues, tags};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::Provided;
use crate::plan::{GroupHealth, Reason, Stall, gates};

const TOKEN_LENGTH: usize = 48;
const MIN_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

pub fn advance(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<GroupHealth, Stall> {
    let ActiveRollout { revision, rollout, .. } = active;
    let last = revision.managed().and_then(|group| group.last_version_update.as_ref());
    let mark = last.map(|update| digest(&update.id, 8));
    match last.filter(|_| rollout.phase == Phase::Sent && mark != rollout.after) {
        Some(update) => Ok(follow(active, builder, update)),
        None => send(active, builder, mark),
    }
}

fn send(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, after: Option<String>) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, own, revision, rollout, .. } = active;
    let working = |message: &str| Ok(GroupHealth::Progressing(Reason::RollingOut, message.to_owned()));
    let confirmed = active.confirm(builder);
    if !revision.takes_updates() || builder.is_configuring(revision) {
        return working("waiting for EKS to finish an update");
    }
    let Some(desired_state) = confirmed else { return Ok(active.abandon(builder)) };
    let Some(nodes) = &desired_state.nodes else { return Ok(active.abandon(builder)) };

    // An update that EKS keeps refusing leaves its place to others for a while, then queues again.
    if cx.is_overdue(rollout.since, cx.request.policy.rollout.drain_timeout.max(MIN_PATIENCE)) {
        if rollout.slot_released {
            return Ok(active.abandon(builder));
        }
        active.release_slot(builder);
        return working("EKS has not taken the update");
    } else if rollout.slot_released {
        let message = "EKS did not take the update, so the group has given up its place for a while".to_owned();
        return Ok(gates::held(cx, revision, Reason::AwaitingBudget, message));
    }

    let template = match desired_state.provide_template(cx, builder, own)? {
        Provided::Pending => return working("preparing the launch template"),
        Provided::Template(id, version) => Some((id, version)),
        Provided::NotNeeded => None,
    };
    if rollout.phase == Phase::Start {
        active.note(builder, RolloutRecord { after, ..rollout.entering(Phase::Sent, active.now()) });
    }
    let change = ManagedVersionChange {
        version: nodes.image.pin().map(|pin| pin.version),
        release_version: nodes.release_for_eks(own),
        force: cx.request.policy.rollout.on_drain_timeout == DrainTimeoutAction::Force,
        token: digest(&(&revision.arn, &rollout.target_hash, rollout.started.as_second(), &template), TOKEN_LENGTH),
        template,
    };
    builder.push_step(AwsStep::UpdateManagedVersion { name: revision.name.clone(), change: Box::new(change) });
    working("asking EKS to replace the nodes")
}

fn follow(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, update: &Update) -> GroupHealth {
    let ActiveRollout { desired_state, revision, rollout, .. } = active;
    let arrived = active.compare(builder).is_ok_and(|(result, _)| result.diff.is_empty());
    let is_new = |ec2: &Ec2Instance| ec2.launched >= rollout.started;
    let (new, old): (Vec<_>, Vec<_>) =
        revision.instances().partition(|instance| instance.ec2.as_ref().is_none_or(is_new));
    builder.outdated = old.iter().map(|instance| instance.id.clone()).collect();
    let counts = format!("{} old and {} new nodes", old.len(), new.len());
    match update.status {
        UpdateStatus::Failed => {
            active.record_failure(
                builder,
                format!("EKS stopped with {counts}: {}", describe_issues(&update.errors)),
                false,
            );
            active.end(builder, None)
        }
        UpdateStatus::Successful if revision.takes_updates() => {
            builder.set_state_tags(revision, [(tags::FAILED, None)]);
            active.end(builder, arrived.then(|| desired_state.config(change_count(revision))))
        }
        _ => GroupHealth::Progressing(Reason::RollingOut, format!("EKS is replacing the nodes: {counts}")),
    }
}
