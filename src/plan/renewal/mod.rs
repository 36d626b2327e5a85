//! Starts the replacement of single nodes by others with the same settings: a repair, or a renewal for a node's age or
//! on request. `rollout::rolling::renew` carries it out.

mod age;
pub mod due;
pub mod repair;

use jiff::{SignedDuration, Timestamp};

pub use self::due::NodeRequest;
use self::due::{Cause, Due};
use super::builder::PlanBuilder;
use super::desired::DesiredState;
use super::gates::Gates;
use super::nodes::{self, Ending, Purpose, Rules};
use super::{Context, GroupHealth, Reason, Stall, Wait, advice, rehearse, rollout};
use crate::api::{Disruption, ROLL_NODE_ANNOTATION};
use crate::model::state::RenewalKind;
use crate::model::{AwsStep, Revision, State};

/// How long after a renewal has failed the next one waits, unless someone asks for a node again.
pub const RETRY_AFTER: SignedDuration = SignedDuration::from_hours(6);

/// A renewal counts instances, and the size of a group with weights does not (ASG-4).
pub fn is_possible(revision: &Revision) -> bool {
    revision.has_instances() && revision.instances().all(|instance| instance.weight == 1)
}

/// For a revision with no change in flight, once all else has been planned and has given `health`. With no
/// `desired_state`, only a repair starts.
pub fn plan(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    desired_state: Option<&DesiredState<'_>>,
    health: GroupHealth,
) -> GroupHealth {
    let is_settling = matches!(health, GroupHealth::Progressing(Reason::Settling, _));
    let is_idle = revision.takes_updates() && !builder.steps.has_calls() && !builder.is_draining() && !is_settling;
    if cx.target.is_none() || !is_possible(revision) {
        return health;
    }
    let suspension = match to_repair(cx, builder, revision) {
        Ok(due) if is_idle && !due.is_empty() => return start_repair(cx, builder, revision, &due),
        Ok(_) => None,
        Err(stall) => Some(GroupHealth::Stalled(stall)),
    };
    // What keeps the spec's change from finishing may well hold a renewal's drain too.
    let is_blocked = matches!(health, GroupHealth::Gated { reason: Reason::WouldNotFinish, .. });
    let renewal = desired_state.filter(|_| is_idle && !is_blocked).and_then(|it| renew(cx, builder, revision, it));
    let is_refused = matches!(&health, GroupHealth::Stalled(stall) if stall.reason.traits().refuses_spec);
    // The change that someone must let start may be the cure, so its message stays.
    let needs_person = matches!(health, GroupHealth::Gated { reason: Reason::AwaitingApproval | Reason::Halted, .. });
    match (renewal, suspension) {
        (Some(starting @ GroupHealth::Progressing(..)), _) => starting,
        _ if is_refused || needs_person => health,
        (_, Some(suspension)) => suspension,
        (Some(waiting), None) if !matches!(health, GroupHealth::Stalled(_)) => waiting,
        (_, None) => health,
    }
}

/// The nodes whose repair is due, or why they are not repaired.
fn to_repair<'a>(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &'a Revision) -> Result<Vec<Due<'a>>, Stall> {
    let ill = repair::illnesses(cx, revision);
    builder.wake_at(ill.iter().map(|illness| illness.due).filter(|due| *due > cx.request.now).min());
    let due = due::repairs(cx, &ill, |_| false);
    if due.is_empty() {
        return Ok(due);
    }
    if !builder.is_access_in_order() {
        return Err(repair::suspended(cx, "the nodes' role or its mapping is not in order"));
    }
    repair::check_extent(cx, &ill, revision.sizes().desired)?;
    repair::check_last_repair(cx, revision, &ill).map_err(|(stall, end)| {
        builder.wake_at(Some(end));
        stall
    })?;
    Ok(if cx.node_counts().is_some() { due } else { Vec::new() })
}

/// A repair waits at no gate.
fn start_repair(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision, due: &[Due<'_>]) -> GroupHealth {
    let gates = Gates::without_edit(cx, revision, &(due::key(due), revision.stored().notes.repair_failed));
    if cx.request.controls.aborts(&gates.id) {
        return GroupHealth::Stalled(repair::suspended(cx, &format!("someone has aborted plan {}", gates.id)));
    }
    if builder.previewed_disruption() == Disruption::None {
        due::preview(cx, builder, due, &gates.id);
    }
    rollout::start_renewal(cx, builder, &gates, RenewalKind::Repair)
}

/// Starts a renewal, or says what it waits for. Beside a change of the spec that waits too, it says nothing, since that
/// change would replace the nodes as well.
fn renew(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    revision: &Revision,
    desired_state: &DesiredState<'_>,
) -> Option<GroupHealth> {
    let (size, now) = (revision.sizes().desired, cx.request.now);
    let latest_starts = revision.instances().filter_map(|instance| age::latest_start(cx, instance, size));
    if let Some(first) = latest_starts.filter(|time| *time > now).min() {
        let openings = cx.request.disruption.windows.iter().filter_map(|window| window.next_opening(now));
        builder.wake_at(openings.chain([first]).min());
    }
    builder.wake_at(cx.request.node_requests.iter().filter_map(|it| it.asked).filter(|asked| *asked > now).min());
    let due = due::planned(cx, revision, size, now);
    let is_alone = builder.previewed_disruption() == Disruption::None;
    if due.is_empty() {
        return spent_request(cx, revision).filter(|_| is_alone).map(GroupHealth::Stalled);
    }
    let mut gates = Gates::without_edit(cx, revision, &(due::key(&due), revision.stored().notes.renewal_failed));
    if is_alone {
        due::preview(cx, builder, &due, &gates.id);
        let leaving: Vec<_> = due.iter().map(|it| it.instance).collect();
        rehearse::show(cx, builder, gates.proposal.insert(rehearse::of_renewal(cx, desired_state, revision, &leaving)));
    }
    match check_retry(builder, &gates, &due).and_then(|| gates.all(builder)) {
        Wait::Done => Some(rollout::start_renewal(cx, builder, &gates, RenewalKind::Planned)),
        Wait::Pending(health) => is_alone.then_some(health),
    }
}

/// A request is not served again after a failure, and the group says so for as long as it stands.
fn spent_request(cx: &Context<'_>, revision: &Revision) -> Option<Stall> {
    let mut spent = cx.request.node_requests.iter().filter(|request| request.is_spent(revision));
    let name = &spent.find(|request| revision.instances().any(|instance| request.names(cx, instance)))?.name;
    let message = format!(
        "the replacement of {name} was rolled back, as status.history shows; remove the annotation \
         {ROLL_NODE_ANNOTATION}, or to try again {}",
        advice::roll_node(&cx.request.identity.object)
    );
    Some(Stall::new(Reason::RolledBack, message))
}

fn check_retry(builder: &mut PlanBuilder, gates: &Gates<'_>, due: &[Due<'_>]) -> Wait {
    let stalled = |what: String| {
        let message = format!("{what}; to try again now, {}", advice::roll_node(&gates.cx.request.identity.object));
        Wait::Pending(GroupHealth::Stalled(Stall::new(Reason::RolledBack, message)))
    };
    if gates.cx.request.controls.aborts(&gates.id) {
        return stalled(format!("someone has aborted plan {}, which replaces single nodes", gates.id));
    }
    let Some(failed) = gates.revision.stored().notes.renewal_failed else { return Wait::Done };
    let end = failed.saturating_add(RETRY_AFTER).unwrap_or(Timestamp::MAX);
    if gates.cx.request.now >= end || due.iter().any(|it| matches!(it.cause, Cause::Request(Some(_)))) {
        return Wait::Done;
    }
    builder.wake_at(Some(end));
    stalled(format!("the replacement of single nodes has failed, as status.history shows, and waits until {end:.0}"))
}

/// While a change stands still, no repair can add a node beside it. A node that is unreachable is terminated in its
/// place, and Auto Scaling launches another.
pub fn repair_beside_change(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision, health: &GroupHealth) {
    let stands_still = matches!(
        health,
        GroupHealth::Gated { .. }
            | GroupHealth::Progressing(Reason::Soaking, _)
            | GroupHealth::Stalled(Stall { reason: Reason::WorkloadsUnhealthy, .. })
    );
    let Some(record) = revision.stored().rollout.as_ref().filter(|_| stands_still) else { return };
    if revision.state != State::Active || builder.steps.has_calls() {
        return;
    }
    let due = to_repair(cx, builder, revision).unwrap_or_default();
    let is_dead_and_old = |it: &&Due<'_>| {
        cx.node(it.instance).is_some_and(|node| node.unreachable) && it.instance.launched() < Some(record.started)
    };
    let Some(Due { instance, .. }) = due.iter().find(is_dead_and_old) else { return };
    // It has no pods to wait for, and must still leave its load balancers.
    let drained = nodes::drain(cx, builder, &[instance], Rules::new(Purpose::Removal, Ending::OneByOne, 1));
    if drained.is_ok_and(|drained| !drained.finished.is_empty()) {
        builder.push_step(AwsStep::TerminateInstance { id: instance.id.clone(), decrement: false });
    }
}
