//! The day after an adoption: replacements, edits, leaving the old template, and renaming the object.

mod edits;
mod renaming;
mod successors;

use super::model::Model;
use crate::api::Kind;
use crate::plan::{GroupHealth, Plan, Reason};

const NODE_KINDS: [Kind; 2] = [Kind::NodeGroup, Kind::SelfManagedNodeGroup];

/// The settings that a plan lists as lost.
fn lost(plan: &Plan) -> Vec<&str> {
    plan.preview.changes.iter().filter(|step| step.action == "Lose").filter_map(|step| step.field.as_deref()).collect()
}

/// Runs until the group stalls for this reason, and returns the message.
fn refusal(model: &mut Model, reason: Reason) -> String {
    match model.settle().health {
        GroupHealth::Stalled(stall) if stall.reason == reason => stall.message,
        other => model.fail(&format!("it is not refused with {reason}: {other:?}")),
    }
}

/// Runs until a plan awaits approval with no node touched, and returns that plan.
fn awaiting_approval(model: &mut Model) -> Plan {
    let (instances, plan) = (model.instance_ids(), model.settle());
    assert_eq!(super::model::reason(&plan), Reason::AwaitingApproval, "{:?}", plan.health);
    assert_eq!((model.instance_ids(), model.aws.revisions.len()), (instances, 1));
    plan
}

fn approve(model: &mut Model, plan: &Plan) {
    model.request.approved.extend(plan.preview.id.as_ref().map(ToString::to_string));
}
