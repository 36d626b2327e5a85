//! EKS's own update of a managed group, which can be neither stopped nor undone (EKS-10).

use jiff::SignedDuration;

use super::active::{ActiveRollout, Course};
use super::transition::{End, Next, Slot, Transition};
use crate::model::digest::digest;
use crate::model::state::{EksUpdate, RolloutState};
use crate::model::{AwsStep, Fetched, Instance, ManagedVersionChange, Update, UpdateStatus, describe_issues};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::Provided;
use crate::plan::{Reason, Stall, Wait, gates, nodes};

const TOKEN_LENGTH: usize = 48;
const EVICTION_FAILURE: &str = "PodEvictionFailure";
/// How many cordoned nodes are searched for a held pod while EKS is at work. All are once it has failed.
const NODES_TO_READ: usize = 10;
/// How long a refused request is repeated, at the least, before the change releases its slot.
const SHORTEST_REQUEST_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

pub fn step(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, state: &EksUpdate) -> Result<Transition, Stall> {
    // EKS finishes its own update, or reverts it, with no help from drover.
    if let Course::LetGo = active.course {
        return Ok(active.end(End::Completed(None)));
    }
    let Some(Fetched::Got(last)) = active.revision.managed().map(|group| &group.last_version_update) else {
        return Ok(Transition::rolling_out("waiting for EKS to list the group's updates"));
    };
    let last_hash = last.as_ref().map(|update| digest(&update.id, 8));
    match state {
        EksUpdate::Requesting => {
            request(active, builder, Next::Enter(RolloutState::EksUpdate(EksUpdate::Following { after: last_hash })))
        }
        EksUpdate::Following { after } => match last {
            Some(update) if last_hash != *after => Ok(follow(active, builder, update)),
            // The request was lost or refused. Its token makes a repeat safe (EKS-11).
            Some(_) | None => request(active, builder, Next::Stay),
        },
    }
}

/// Asks EKS for the update, once the group is idle and the launch template is ready. `sent` is stored before the call.
fn request(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, sent: Next) -> Result<Transition, Stall> {
    let ActiveRollout { cx, own, revision, record, .. } = *active;
    let confirmed = active.confirm(builder);
    // The new nodes must join with the spec's labels and taints, so those go first.
    if !revision.takes_updates() || builder.steps.is_configuring(revision) {
        let slot = if revision.takes_updates() { Slot::ReleaseIfStuck } else { Slot::Keep };
        return Ok(Transition::rolling_out("waiting for EKS to finish an update").with_slot(slot));
    }
    let Some(desired_state) = confirmed else { return Ok(active.end(End::Cancelled)) };
    let Some(nodes) = &desired_state.nodes else { return Ok(active.end(End::Cancelled)) };
    let template = match desired_state.provide_template(cx, builder, own)? {
        Provided::Pending => {
            return Ok(Transition::rolling_out("preparing the launch template").with_slot(Slot::ReleaseIfStuck));
        }
        Provided::Template(template) => Some(template),
        Provided::NotNeeded => None,
    };
    if let Wait::Pending(transition) = back_off(active) {
        return Ok(transition);
    }
    let version = template.as_ref().map(|template| (&template.id, template.number));
    let change = ManagedVersionChange {
        version: nodes.image.pin().map(|pin| pin.version),
        release_version: nodes.release_for_eks(own),
        force: cx.may_force(),
        token: digest(&(&revision.arn, &record.target_hash, record.started.as_second(), version), TOKEN_LENGTH),
        template,
    };
    builder.push_step(AwsStep::UpdateManagedVersion { name: revision.name.clone(), change: Box::new(change) });
    Ok(Transition::rolling_out("asking EKS to replace the nodes").then(sent))
}

/// An update that EKS keeps refusing releases its slot, waits as long again, and then queues as a new change.
fn back_off(active: &ActiveRollout<'_>) -> Wait<Transition> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    let timeout = cx.request.policy.rollout.drain_timeout.max(SHORTEST_REQUEST_TIMEOUT);
    Wait::Pending(match (record.slot_released, cx.is_overdue(record.progressed, timeout)) {
        (false, false) => return Wait::Done,
        (false, true) => {
            let waits_again = Next::Enter(record.state.clone());
            Transition::rolling_out("EKS has not taken the update").with_slot(Slot::Release).then(waits_again)
        }
        (true, false) => {
            let message = "EKS did not take the update, so the group has released its slot for a while".to_owned();
            Transition::stay(gates::gated(cx, revision, Reason::AwaitingBudget, message))
        }
        (true, true) => active.end(End::Cancelled),
    })
}

/// Reports on the update until EKS has ended it.
fn follow(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, update: &Update) -> Transition {
    let ActiveRollout { cx, revision, record, .. } = *active;
    let reached =
        active.desired_state().filter(|it| active.compare(builder, it).is_ok_and(|(result, _)| result.diff.is_empty()));
    let is_new = |instance: &&Instance| instance.launched().is_none_or(|launched| launched >= record.started);
    let (new, old): (Vec<_>, Vec<_>) = revision.instances().partition(is_new);
    builder.set_outdated(old.iter().map(|instance| instance.id.clone()));
    let counts = format!("{} old and {} new nodes", old.len(), new.len());
    let old_nodes = old.iter().filter_map(|instance| cx.node(instance));
    match update.status {
        UpdateStatus::Failed => {
            let could_not_evict = update.errors.iter().any(|issue| issue.code == EVICTION_FAILURE);
            let held = nodes::held_by_budget(cx, old_nodes.filter(|_| could_not_evict));
            let cause = held.map_or(describe_issues(&update.errors), |held| format!("{EVICTION_FAILURE}: {held}"));
            active.end(End::Failed(format!("EKS stopped with {counts}: {cause}")))
        }
        UpdateStatus::Successful if revision.takes_updates() => {
            builder.store(revision, |stored| stored.failed = None);
            let config = reached.map(|desired_state| desired_state.config(revision.stored().change_count()));
            active.end(End::Completed(config))
        }
        UpdateStatus::Successful | UpdateStatus::InProgress => {
            let held = nodes::held_by_budget(cx, old_nodes.filter(|node| node.unschedulable).take(NODES_TO_READ));
            let held = held.map(|held| format!("; {held}")).unwrap_or_default();
            Transition::rolling_out(format!("EKS is replacing the nodes: {counts}{held}"))
        }
    }
}
