//! Replaces single nodes of either kind of group: a roll in which the launch settings stay, and only the nodes that are
//! due are old. Its way back only takes the surge away again.

use jiff::Timestamp;

use super::await_last_nodes;
use super::view::{Roll, View};
use crate::api::ChangeOutcome;
use crate::model::state::{Renewal, RenewalKind, RolloutState};
use crate::model::{AwsStep, capacity};
use crate::plan::builder::PlanBuilder;
use crate::plan::nodes::{self, Ending, Purpose, Rules};
use crate::plan::renewal::due::{self, Cause, Due};
use crate::plan::renewal::repair::{self, Illness};
use crate::plan::rollout::active::{ActiveRollout, Course};
use crate::plan::rollout::oversight::{self, Decision, Position};
use crate::plan::rollout::transition::{End, Failure, Next, Slot, Transition};
use crate::plan::rollout::{new_nodes, sizes};
use crate::plan::{GroupHealth, Stall, Wait, health};

pub fn step(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    kind: RenewalKind,
    state: Renewal,
) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, .. } = *active;
    let launch = revision.scaling_group().and_then(|group| group.launch.as_ref());
    let (Some(live), Some(settings), false) = (launch, cx.aws.launch_settings(revision), revision.is_beyond_updates())
    else {
        return Ok(active.end(End::Cancelled));
    };
    if !revision.takes_updates() {
        return Ok(Transition::stay(active.progressing("waiting for EKS to resize the group")));
    }
    match (state, active.course) {
        (Renewal::RollingBack, _) => remove_surge(active, builder, kind),
        (Renewal::Replacing { .. }, Course::LetGo) => Ok(give_up(builder, kind, None)),
        (Renewal::Replacing { .. }, _) if active.is_aborted() => Ok(give_up(builder, kind, Some(Failure::aborted()))),
        (Renewal::Replacing { launches_failing_since }, Course::Spec(_) | Course::Refused(_)) => {
            replace(&Roll { active, previous: &settings, live }, builder, kind, launches_failing_since)
        }
    }
}

fn replace(
    roll: &Roll<'_>,
    builder: &mut PlanBuilder,
    kind: RenewalKind,
    failing_since: Option<Timestamp>,
) -> Result<Transition, Stall> {
    let active = roll.active;
    let ActiveRollout { cx, revision, record, .. } = *active;
    cx.reachable_target()?;
    let due = still_due(active, kind);
    record.plan.iter().for_each(|plan| due::preview(cx, builder, &due, plan));
    let view = roll.replacing_only(builder, |instance| due.iter().any(|it| it.instance.id == instance.id));
    let launches_failing_since = new_nodes::launches_failing_since(active, revision, failing_since);
    if let Some(failure) = new_nodes::later_nodes_failure(active, revision, &view.added, launches_failing_since) {
        return Ok(give_up(builder, kind, Some(failure)));
    }
    let transition = match (kind, active.course) {
        (RenewalKind::Planned, Course::Refused(stall)) => {
            let suspended = active.suspend(builder, GroupHealth::Stalled(stall.clone()));
            view.keep_group(builder, suspended)
        }
        (_, Course::Spec(_) | Course::Refused(_) | Course::LetGo) => {
            go_on(view, builder, kind).unwrap_or_else(Transition::stalled)
        }
    };
    Ok(transition.updating(RolloutState::Renewal(kind, Renewal::Replacing { launches_failing_since })))
}

/// The nodes that were due at the start, and those that have fallen ill since.
fn still_due<'a>(active: &ActiveRollout<'a>, kind: RenewalKind) -> Vec<Due<'a>> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    let mut ill = repair::illnesses(cx, revision);
    ill.retain(|illness| !active.record.has_added(illness.instance));
    // A record holds whole seconds.
    let was_due = |illness: &Illness<'_>| illness.lasted.as_second() <= record.started.as_second();
    let mut due = due::repairs(cx, &ill, |illness| was_due(illness) || nodes::is_draining(cx, illness.instance));
    // Once repairs are suspended, only a node whose replacement has been asked for still goes.
    if !ill.is_empty() && repair::check_extent(cx, &ill, record.size).is_err() {
        let asked_for = if kind == RenewalKind::Repair { revision.sizes().desired - record.size } else { 0 };
        due.sort_by_key(|it| !nodes::is_draining(cx, it.instance));
        due.truncate(usize::try_from(asked_for).unwrap_or(0));
    }
    if kind == RenewalKind::Planned {
        let has_same_requests = due::requests_hash(cx, record.started) == record.target_hash;
        let mut planned = due::planned(cx, revision, record.size, record.started);
        planned.retain(|it| has_same_requests || it.cause == Cause::Age || nodes::is_draining(cx, it.instance));
        planned.retain(|it| {
            !active.record.has_added(it.instance) && due.iter().all(|ill| ill.instance.id != it.instance.id)
        });
        due.extend(planned);
    }
    due
}

fn go_on(view: View<'_>, builder: &mut PlanBuilder, kind: RenewalKind) -> Result<Transition, Stall> {
    let active = view.roll.active;
    let position = Position { sides: view.sides(), has_reached_step: false };
    let pace = match oversight::decide(active, builder, position) {
        Decision::GoOn(pace) => pace,
        Decision::RollBack(failure) => return Ok(give_up(builder, kind, Some(failure))),
        Decision::Hold(transition) => return Ok(view.keep_group(builder, transition)),
        Decision::StandStill(transition) => {
            builder.nodes.uncordon(active.revision);
            // The `failed` tag is that of the spec's change, and the workloads are judged anew each time.
            return Ok(view.keep_group(builder, transition.then(Next::Stay)));
        }
    };
    let view = view.with_node_for_zone();
    if let Wait::Pending(transition) = view.update_group_unless_done(builder, view.counts.surged_size()) {
        return Ok(transition.with_slot(Slot::ReleaseIfStuck));
    }
    if !view.counts.only_new_nodes_left() {
        return Ok(view.remove(builder, &pace)?.transition);
    }
    if !view.counts.all_ready() {
        return Ok(await_last_nodes(&view, builder));
    }
    // A maximum that was lowered after the record had gone would count as a shrink.
    if !builder.steps.resize(active.revision, sizes::bounds(active).around(active.revision.sizes().desired)) {
        return Ok(Transition::stay(active.progressing("restoring the bounds")).with_slot(Slot::ReleaseIfStuck));
    }
    Ok(end(active, builder, ChangeOutcome::Completed))
}

fn give_up(builder: &mut PlanBuilder, kind: RenewalKind, failure: Option<Failure>) -> Transition {
    failure.iter().for_each(|failure| builder.set_failure(&failure.cause));
    let message = failure.map_or("drover is about to stop managing the group".to_owned(), |failure| failure.cause);
    Transition::rolling_back(message).then(Next::Enter(RolloutState::Renewal(kind, Renewal::RollingBack)))
}

/// Drains and terminates the nodes that were added and have taken no old node's place.
fn remove_surge(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, kind: RenewalKind) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    // Unless the failure is on record, the same nodes would be due again at once.
    let note = revision.state_write(|stored| match kind {
        RenewalKind::Repair => stored.notes.repair_failed = Some(record.progressed),
        RenewalKind::Planned => stored.notes.renewal_failed = Some(record.progressed),
    });
    builder.steps.extend(note);
    builder.nodes.release(revision);
    let mut added: Vec<_> = revision.instances().filter(|instance| active.record.has_added(instance)).collect();
    added.sort_by_key(|it| (!nodes::is_draining(cx, it), nodes::serves(cx, it), std::cmp::Reverse(it.launched())));
    added.truncate(usize::try_from(capacity(revision.instances()) - record.size).unwrap_or(0));
    let removing = || active.progressing("removing the nodes that were added");
    if !added.is_empty() {
        builder.nodes.cordon(added.iter().copied());
        let drained = nodes::drain(cx, builder, &added, Rules::new(Purpose::Surplus, Ending::OneByOne, 1))?;
        for instance in &drained.finished {
            builder.push_step(AwsStep::TerminateInstance { id: instance.id.clone(), decrement: true });
        }
        let left = revision.sizes().desired - capacity(drained.finished.iter().copied()) - record.size;
        let surge_after_steps = (left < active.surge()).then_some(left.max(0));
        return Ok(Transition { surge_after_steps, ..Transition::stay(drained.report.unwrap_or_else(removing)) });
    }
    // A launch that succeeded just as it was called off would make Auto Scaling choose an instance to end (ASG-9).
    let size = record.size.max(capacity(revision.instances())).min(revision.sizes().desired);
    let is_launching = size < revision.sizes().desired && health::launch_failure(revision).is_none();
    if is_launching && !active.is_past_ready_timeout() {
        return Ok(Transition::stay(removing()));
    }
    if !builder.steps.resize(revision, sizes::bounds(active).around(size)) {
        return Ok(Transition::stay(removing()));
    }
    let is_aborted = active.is_aborted() || matches!(active.course, Course::LetGo);
    Ok(end(active, builder, if is_aborted { ChangeOutcome::Aborted } else { ChangeOutcome::RolledBack }))
}

/// It is not counted among the group's changes, so a plan that waits for approval keeps its id.
fn end(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, outcome: ChangeOutcome) -> Transition {
    builder.set_outcome(outcome);
    active.end(End::Cancelled)
}
