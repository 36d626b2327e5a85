//! Changes that take more than one pass. The `rollout` tag is written first and removed last, and says where one stands.

mod active;
mod blue_green;
mod eks_update;
mod rolling;
mod taint;

use self::active::Flight;
pub use self::blue_green::abandoned_profile;
use super::builder::{Draft, action};
use super::desired::Goal;
use super::gates::Gates;
use super::{Context, Reason, Stall, Verdict};
use crate::api::{Disruption, VersionChoice};
use crate::model::digest::digest;
use crate::model::state::{Failure, Phase, Previous, Rollout};
use crate::model::{Revision, State, tags};

/// Takes a place in the fleet's budget, once every gate is open. Nothing else happens in that pass.
pub fn start(
    cx: &Context<'_>,
    draft: &mut Draft,
    gates: &Gates<'_>,
    goal: &Goal<'_>,
    kind: Disruption,
) -> Result<Verdict, Stall> {
    let revision = gates.revision;
    if let Some(failure) = Failure::of(revision).filter(|failure| failure.attempt == attempt(cx, &goal.intent())) {
        let (reason, what) = if failure.rolled_back {
            (Reason::RolledBack, "was rolled back")
        } else {
            (Reason::RolloutFailed, "failed")
        };
        let message = format!("the change {what}: {}; edit the spec, or run `drover roll` to try again", failure.cause);
        return Err(Stall::new(reason, message));
    }
    if let Some(verdict) = gates.all(draft).or_else(|| obstacle(cx, revision)) {
        if gates.is_approved() {
            draft.remember(revision, [(tags::APPROVED, Some(gates.id.clone()))]);
        }
        return Ok(verdict);
    }
    draft.remember(revision, [(tags::APPROVED, None)]);
    let intent = if kind == Disruption::Evict { taint::intent(goal) } else { goal.intent() };
    let rollout = Rollout::starting(kind, intent, revision.sizes().desired, cx.request.now);
    let rolls_here = kind == Disruption::Roll && revision.managed().is_none();
    let previous = way_back(cx, revision).filter(|_| rolls_here).map(|previous| previous.to_string());
    draft.remember(revision, [(tags::ROLLOUT, Some(rollout.to_string())), (tags::PREVIOUS, previous)]);
    // Only this record tells of the nodes that a failed update of EKS's left, so it stays until one succeeds.
    if kind == Disruption::Replace || rolls_here {
        draft.remember(revision, [(tags::FAILED, None)]);
    }
    echo_roll_request(draft, goal, revision);
    Ok(Verdict::Working(Reason::RollingOut, format!("starting plan {}", gates.id)))
}

fn obstacle(cx: &Context<'_>, revision: &Revision) -> Option<Verdict> {
    if revision.takes_updates() || revision.state == State::CreateFailed {
        return cx.reachable_target().err().map(Verdict::Stalled);
    }
    Some(Verdict::Working(Reason::Updating, format!("the change waits until EKS is done with {}", revision.name)))
}

/// Under `$Latest` or `$Default` the group already launches the new version, and only its nodes tell the old one.
fn way_back(cx: &Context<'_>, revision: &Revision) -> Option<Previous> {
    let mut previous = Previous::launched_by(cx.cloud, revision)?;
    if !matches!(revision.template()?.version, VersionChoice::Number(_)) {
        let serving = revision.instances().filter(|instance| cx.is_ready(instance));
        let older = serving.filter_map(|instance| {
            let (id, version) = instance.template.as_ref()?;
            let launched = instance.machine.as_ref()?.launched;
            (*id == previous.template_id && *version != previous.version).then_some((launched, *version))
        });
        previous.version = older.max().map_or(previous.version, |(_, version)| version);
    }
    Some(previous)
}

/// For a pass that stops short of the change in flight, which must not keep other groups waiting for ever.
pub fn stand_aside(cx: &Context<'_>, draft: &mut Draft, own: &[&Revision]) {
    let Some(revision) = own.iter().find(|revision| !revision.is_going()) else { return };
    let is_stuck = |rollout: &Rollout| {
        let eks_is_rolling = rollout.phase == Phase::Sent && !revision.takes_updates();
        !rollout.yielded && !eks_is_rolling && cx.is_overdue(rollout.since, cx.request.policy.rollout.drain_timeout)
    };
    if let Some(rollout) = Rollout::of(&revision.tags).filter(is_stuck) {
        draft.remember(revision, [(tags::ROLLOUT, Some(Rollout { yielded: true, ..rollout }.to_string()))]);
    }
}

/// A GitOps tool may remove the annotation before the roll is over.
fn echo_roll_request(draft: &mut Draft, goal: &Goal<'_>, revision: &Revision) {
    if goal.generates() {
        draft.remember(revision, [(tags::ROLL, goal.roll.clone())]);
    }
}

/// A longer timeout or another strategy is reason to try a failed change again.
fn attempt(cx: &Context<'_>, intent: &str) -> String {
    let policy = &cx.request.policy.rollout;
    digest(&(intent, policy.ready_timeout.as_secs(), policy.strategy, policy.on_drain_timeout), 8)
}

/// For the oldest live revision, when it has a successor or a `rollout` tag.
pub fn advance(
    cx: &Context<'_>,
    draft: &mut Draft,
    goal: &Goal<'_>,
    own: &[&Revision],
    revision: &Revision,
) -> Result<Verdict, Stall> {
    let successor = own.iter().copied().rfind(|other| !other.is_going() && other.name != revision.name);
    let rollout = match Rollout::of(&revision.tags) {
        Some(rollout)
            if successor.is_none() || (rollout.kind == Disruption::Replace && rollout.phase != Phase::Successor) =>
        {
            rollout
        }
        _ => return Ok(blue_green::resume(cx, draft, revision, successor)),
    };
    let flight = Flight { cx, goal, own, revision, rollout };
    let verdict = match flight.rollout.kind {
        Disruption::Evict => taint::advance(&flight, draft),
        Disruption::Replace => blue_green::advance(&flight, draft, successor),
        _ if revision.managed().is_some() => eks_update::advance(&flight, draft),
        _ => rolling::advance(&flight, draft),
    };
    if draft.preview.disruption < flight.rollout.kind && flight.rollout.phase != Phase::Successor {
        let verb = if flight.rollout.phase == Phase::Back { "Restore" } else { "Finish" };
        draft.show(action(verb, &revision.name, flight.rollout.kind));
    }
    if let Ok(Verdict::Stalled(Stall { reason: Reason::DrainBlocked | Reason::PodsUnschedulable, .. })) = &verdict {
        flight.yield_place(draft);
    } else if verdict.is_err() {
        flight.yield_if_stuck(draft);
    }
    verdict
}
