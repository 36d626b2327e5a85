//! EKS's own update of a managed group, which can be neither stopped nor undone (EKS-10).

use jiff::SignedDuration;

use super::Flight;
use crate::api::DrainTimeoutAction;
use crate::model::digest::digest;
use crate::model::state::{Phase, Rollout, epoch};
use crate::model::{AwsStep, Machine, ManagedVersionChange, Update, UpdateStatus, describe_issues, tags};
use crate::plan::builder::Draft;
use crate::plan::desired::Provided;
use crate::plan::{Reason, Stall, Verdict, gates};

const TOKEN_LENGTH: usize = 48;
const MIN_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

pub fn advance(flight: &Flight<'_>, draft: &mut Draft) -> Result<Verdict, Stall> {
    let Flight { revision, rollout, .. } = flight;
    let last = revision.managed().and_then(|group| group.last_version_update.as_ref());
    let mark = last.map(|update| digest(&update.id, 8));
    match last.filter(|_| rollout.phase == Phase::Sent && mark != rollout.after) {
        Some(update) => Ok(follow(flight, draft, update)),
        None => send(flight, draft, mark),
    }
}

fn send(flight: &Flight<'_>, draft: &mut Draft, after: Option<String>) -> Result<Verdict, Stall> {
    let Flight { cx, own, revision, rollout, .. } = flight;
    let working = |message: &str| Ok(Verdict::Working(Reason::RollingOut, message.to_owned()));
    let confirmed = flight.confirm(draft);
    if !revision.takes_updates() || draft.is_configuring(revision) {
        return working("waiting for EKS to finish an update");
    }
    let Some(goal) = confirmed else { return Ok(flight.abandon(draft)) };
    let Some(nodes) = &goal.nodes else { return Ok(flight.abandon(draft)) };

    // An update that EKS keeps refusing leaves its place to others for a while, then queues again.
    if cx.is_overdue(rollout.since, cx.request.policy.rollout.drain_timeout.max(MIN_PATIENCE)) {
        if rollout.yielded {
            return Ok(flight.abandon(draft));
        }
        flight.yield_place(draft);
        return working("EKS has not taken the update");
    } else if rollout.yielded {
        let message = "EKS did not take the update, so the group has given up its place for a while".to_owned();
        return Ok(gates::held(cx, revision, Reason::AwaitingBudget, message));
    }

    let template = match goal.provide_template(cx, draft, own)? {
        Provided::Pending => return working("preparing the launch template"),
        Provided::Template(id, version) => Some((id, version)),
        Provided::NotNeeded => None,
    };
    if rollout.phase == Phase::Start {
        flight.note(draft, Rollout { after, ..rollout.entering(Phase::Sent, flight.now()) });
    }
    let change = ManagedVersionChange {
        version: nodes.image.pin().map(|pin| pin.version),
        release_version: nodes.release_for_eks(own),
        force: cx.request.policy.rollout.on_drain_timeout == DrainTimeoutAction::Force,
        token: digest(&(&revision.arn, &rollout.intent, rollout.started.as_second(), &template), TOKEN_LENGTH),
        template,
    };
    draft.act(AwsStep::UpdateManagedVersion { name: revision.name.clone(), change: Box::new(change) });
    working("asking EKS to replace the nodes")
}

fn follow(flight: &Flight<'_>, draft: &mut Draft, update: &Update) -> Verdict {
    let Flight { goal, revision, rollout, .. } = flight;
    let arrived = flight.assess(draft).is_ok_and(|(assessment, _)| assessment.change.is_empty());
    let is_new = |machine: &Machine| machine.launched >= rollout.started;
    let (new, old): (Vec<_>, Vec<_>) =
        revision.instances().partition(|instance| instance.machine.as_ref().is_none_or(is_new));
    draft.outdated = old.iter().map(|instance| instance.id.clone()).collect();
    let counts = format!("{} old and {} new nodes", old.len(), new.len());
    match update.status {
        UpdateStatus::Failed => {
            flight.record_failure(
                draft,
                format!("EKS stopped with {counts}: {}", describe_issues(&update.errors)),
                false,
            );
            flight.end(draft, None)
        }
        UpdateStatus::Successful if revision.takes_updates() => {
            draft.remember(revision, [(tags::FAILED, None)]);
            flight.end(draft, arrived.then(|| goal.config(epoch(revision))))
        }
        _ => Verdict::Working(Reason::RollingOut, format!("EKS is replacing the nodes: {counts}")),
    }
}
