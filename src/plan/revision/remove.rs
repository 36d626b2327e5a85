//! Takes a revision out of service.

use super::await_fargate;
use crate::model::{AwsStep, GroupKind, Revision, Sizes, State, describe_issues};
use crate::plan::builder::PlanBuilder;
use crate::plan::nodes::{self, Purpose};
use crate::plan::{Context, GroupHealth, Reason, Stall, Wait, health};

/// Causes of `CREATE_FAILED` that say nothing against the spec (RATE-8).
const TRANSIENT_ISSUES: [&str; 3] = ["IamThrottling", "AutoScalingGroupRateLimitExceeded", "InternalFailure"];

/// Keeps the autoscaler from growing a group that is about to be deleted. Says whether nothing is left to do for that.
pub fn freeze(builder: &mut PlanBuilder, revision: &Revision) -> bool {
    // EKS takes no update of a group that it failed to create.
    if revision.is_beyond_updates() {
        return true;
    }
    let Sizes { min, desired, .. } = revision.sizes();
    revision.takes_updates()
        && builder.steps.resize(revision, Sizes { min: min.min(desired), max: desired.max(1), desired })
}

/// Deletes a revision that holds no pods.
pub fn remove(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision) -> Result<GroupHealth, Stall> {
    let name = revision.name.clone();
    let deleting = GroupHealth::progressing(Reason::Deleting, format!("deleting {name}"));
    builder.steps.cancel_configuration(revision);
    if revision.state == State::Deleting {
        return Ok(deleting);
    }
    let step = match revision.kind {
        GroupKind::Managed(_) if revision.state == State::Updating => return Ok(deleting),
        GroupKind::Managed(_) => AwsStep::DeleteManagedGroup { name },
        GroupKind::SelfManaged(_) => AwsStep::DeleteScalingGroup { name },
        GroupKind::Fargate(_) => match await_fargate(cx, builder) {
            Wait::Pending(health) => return Ok(health),
            Wait::Done => AwsStep::DeleteFargateProfile { name },
        },
    };
    builder.push_step(step);
    if revision.state == State::DeleteFailed {
        let cause = describe_issues(&revision.issues);
        let message = format!("EKS could not delete {}, and drover tries again: {cause}", revision.name);
        return Err(Stall::new(Reason::DeleteFailed, message));
    }
    Ok(deleting)
}

/// Deletes a group that EKS failed to create and that has no Ready node, if another try could go better. The next
/// reconcile then finds no group, and creates one.
pub fn recreate(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    spec_differs: bool,
) -> Result<GroupHealth, Stall> {
    let is_transient = revision.issues.iter().any(|issue| TRANSIENT_ISSUES.contains(&issue.code.as_str()));
    if !spec_differs && !is_transient {
        return Err(health::create_failed(revision));
    }
    match nodes::drain(cx, builder, &revision.running().collect::<Vec<_>>(), Purpose::Removal)?.progress {
        Wait::Pending(health) => Ok(health),
        Wait::Done => remove(cx, builder, revision),
    }
}
