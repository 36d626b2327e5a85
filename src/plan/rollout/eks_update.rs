//! EKS's own update of a managed group, which can be neither stopped nor undone (EKS-10).

use jiff::SignedDuration;

use super::active::{ActiveRollout, Course};
use super::transition::{End, Failure, Next, Slot, Transition};
use super::{new_nodes, oversight};
use crate::api::ChangeOutcome;
use crate::model::digest::digest;
use crate::model::state::{AppliedConfig, EksUpdate, RolloutState};
use crate::model::{AwsStep, Fetched, Instance, ManagedVersionChange, Update, UpdateStatus, count, describe_issues};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::Provided;
use crate::plan::verify::{self, Sides, Verdict};
use crate::plan::{GroupHealth, Reason, Stall, Wait, gates, nodes};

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
    if *state == EksUpdate::Verifying {
        return verify_workloads(active, builder);
    }
    let Some(Fetched::Got(last)) = active.revision.managed().map(|group| &group.last_version_update) else {
        return Ok(Transition::rolling_out("waiting for EKS to list the group's updates"));
    };
    let last_hash = last.as_ref().map(|update| digest(&update.id, 8));
    match state {
        EksUpdate::Requesting | EksUpdate::Verifying => {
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
    // Nothing has been asked of EKS yet, so the plan goes back to wait at its gates.
    if record.state == RolloutState::EksUpdate(EksUpdate::Requesting)
        && oversight::interruption(active, builder).is_some()
    {
        return Ok(active.end(End::Cancelled));
    }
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
    let verifies = cx.request.policy.rollout.verify.is_on() && cx.target.is_some();
    if verifies && verify::record_for_eks(cx, builder, &revision.instances().collect::<Vec<_>>()).is_none() {
        return Ok(Transition::rolling_out("reading the workloads").with_slot(Slot::ReleaseIfStuck));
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
            Transition::rolling_out("EKS has not accepted the update").with_slot(Slot::Release).then(waits_again)
        }
        (true, false) => {
            let message =
                "EKS did not accept the update, so other groups go first, and it is tried again later".to_owned();
            Transition::stay(gates::gated(cx, revision, Reason::AwaitingBudget, message))
        }
        (true, true) => active.end(End::Cancelled),
    })
}

/// The group's instances from before the update, and those since.
fn old_and_new<'a>(active: &ActiveRollout<'a>) -> (Vec<&'a Instance>, Vec<&'a Instance>) {
    active.revision.instances().partition(|it| !active.record.has_added(it))
}

/// Reports on the update until EKS has ended it.
fn follow(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, update: &Update) -> Transition {
    let (ActiveRollout { cx, revision, .. }, (old, new)) = (*active, old_and_new(active));
    let (config, sides) = (reached_config(active, builder), Sides { old: &old, new: &new });
    builder.set_outdated(old.iter().map(|instance| instance.id.clone()));
    let has_baselines = verify::keep_for_eks(cx, builder, sides, active.record.size);
    let old_nodes = old.iter().filter_map(|instance| cx.node(instance));
    match update.status {
        UpdateStatus::Failed => {
            let could_not_evict = update.errors.iter().any(|issue| issue.code == EVICTION_FAILURE);
            // A budget holds EKS behind the first pod that a new node breaks.
            if could_not_evict
                && let Verdict::Suspect(what) | Verdict::Failed(what) = verify::review_eks(cx, sides, None)
            {
                return active.end(End::Failed(Failure::harmful(format!("EKS stopped its update: {what}"))));
            }
            let held = nodes::held_by_budget(cx, old_nodes.filter(|_| could_not_evict));
            let cause = held.map_or(describe_issues(&update.errors), |held| format!("{EVICTION_FAILURE}: {held}"));
            let cause = format!("EKS stopped its update: {cause}");
            active.end(End::Failed(new_nodes::failure_in_eks(revision, cause, &update.errors)))
        }
        UpdateStatus::Successful if revision.takes_updates() => {
            let policy = &cx.request.policy.rollout.verify;
            let has_evidence = has_baselines || !policy.checks.is_empty();
            if policy.is_on() && (has_evidence || cx.target.is_none()) {
                builder.store(revision, |stored| (stored.failed, stored.failed_reserved) = (None, true));
                let verifying = Next::Enter(RolloutState::EksUpdate(EksUpdate::Verifying));
                return Transition::rolling_out("EKS has replaced the nodes").then(verifying);
            }
            builder.store(revision, |stored| stored.failed = None);
            active.end(End::Completed(config))
        }
        UpdateStatus::Successful | UpdateStatus::InProgress => {
            let held = nodes::held_by_budget(cx, old_nodes.filter(|node| node.unschedulable).take(NODES_TO_READ));
            let held = held.map(|held| format!("; {held}")).unwrap_or_default();
            let is_asked_to_stop =
                active.is_aborted() || oversight::interruption(active, &mut PlanBuilder::default()).is_some();
            let limit = if is_asked_to_stop { "; EKS's own update can be neither paused nor stopped" } else { "" };
            let counts = format!("{} old and {}", old.len(), count(new.len(), "new node"));
            Transition::rolling_out(format!("EKS is replacing the nodes: {counts}{held}{limit}"))
        }
    }
}

/// The settings that the group now runs, if they are the spec's.
fn reached_config(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Option<AppliedConfig> {
    let desired_state = active.desired_state()?;
    let (result, _) = active.compare(builder, desired_state).ok()?;
    result.diff.is_empty().then(|| desired_state.config(active.revision.stored().change_count()))
}

/// Judges the workloads that EKS has moved. Nothing can be rolled back, so a failure is reported until they recover,
/// someone accepts it, or the spec asks for other nodes.
fn verify_workloads(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let (ActiveRollout { cx, revision, record, .. }, (old, new)) = (*active, old_and_new(active));
    // An earlier update's failure may not have been cleared yet.
    let failed = revision.stored().failed.as_ref().filter(|failed| failed.plan == record.plan);
    let config = reached_config(active, builder);
    if config.is_none() && active.desired_state().is_some() {
        if failed.is_some() {
            builder.set_outcome(ChangeOutcome::Failed);
        }
        return Ok(active.end(End::Completed(None)));
    }
    let sides = Sides { old: &old, new: &new };
    let verdict = if cx.request.policy.rollout.verify.is_on() && !active.is_promoted() {
        cx.reachable_target()?;
        verify::review_eks(cx, sides, Some(record.progressed)).max(verify::run_checks(cx, sides))
    } else {
        Verdict::Healthy
    };
    let unhealthy = |cause: &str| {
        let message = format!(
            "EKS has replaced the nodes, and cannot roll them back: {cause}; to go back, first pin or pause the \
             groups that are Halted by this, and then give the spec the earlier values in status.rollout.changes; to \
             accept it, {}",
            active.promotion_advice()
        );
        Transition::stalled(Stall::new(Reason::WorkloadsUnhealthy, message))
    };
    Ok(match (verdict, failed) {
        (Verdict::Healthy, _) => {
            builder.store(revision, |stored| stored.failed = None);
            active.end(End::Completed(config))
        }
        (_, Some(failed)) => unhealthy(&failed.cause),
        (Verdict::Failed(cause), None) => unhealthy(&cause).then(Next::Fail(Failure::harmful(cause))),
        (Verdict::NoEvidence(cause), None) => oversight::no_evidence(active, &cause),
        (Verdict::Unscheduled(what), None) => {
            let message =
                format!("EKS has replaced the nodes, and {what}; add capacity that suits it, or revert the change");
            Transition::stay(GroupHealth::progressing(Reason::PodsUnschedulable, message))
        }
        (Verdict::Waiting(what) | Verdict::Suspect(what), None) => {
            Transition::rolling_out(format!("waiting for the workloads that EKS has moved: {what}"))
        }
    })
}
