//! Starts a change, and hands each later reconcile to the function for the change's state.

use super::active::{ActiveRollout, Course};
use super::transition::{End, Failure, Next, Transition};
use super::{blue_green, eks_update, oversight, record, recover, restart, retry, rolling, sizes, taint};
use crate::api::Disruption;
use crate::model::state::{BlueGreen, EksUpdate, RenewalKind, Rolling, RolloutRecord, RolloutState};
use crate::model::{Action, Revision};
use crate::plan::builder::{PlanBuilder, action};
use crate::plan::desired::DesiredState;
use crate::plan::gates::Gates;
use crate::plan::restart::Cause;
use crate::plan::{Context, GroupHealth, Reason, Stall, Wait, halt, health, verify};

/// Records a new change, which takes a slot in `maxGroups`, once every gate is open. The change itself begins in the
/// next reconcile.
pub fn start(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    gates: &Gates<'_>,
    desired_state: &DesiredState<'_>,
    disruption: Disruption,
) -> Result<GroupHealth, Stall> {
    let revision = gates.revision;
    halt::lift_if_promoted(cx, builder, revision, &gates.id);
    retry::check(cx, revision, &desired_state.target_hash())?;
    if cx.request.controls.aborts(&gates.id) {
        return Err(record::abort_before_start(builder, gates, desired_state, disruption));
    }
    if disruption == Disruption::Evict && revision.is_beyond_updates() {
        // EKS would never take the taint, and the group's health says why.
        return health::evaluate(cx, revision);
    }
    let verifies =
        disruption != Disruption::Evict && revision.has_instances() && cx.request.policy.rollout.verify.is_on();
    let access = || if verifies { verify::check_access(cx) } else { Wait::Done };
    if let Wait::Pending(health) = gates.all(builder).and_then(|| await_idle_group(cx, revision)).and_then(access) {
        if gates.is_approved() {
            builder.store(revision, |stored| stored.approved = Some(gates.id.clone()));
        }
        return Ok(health);
    }
    record::create(builder, gates, desired_state, first_state(disruption, revision));
    Ok(GroupHealth::progressing(Reason::RollingOut, builder.starting(&gates.id)))
}

/// Records a repair, or a renewal that has passed its gates.
pub fn start_renewal(cx: &Context<'_>, builder: &mut PlanBuilder, gates: &Gates<'_>, kind: RenewalKind) -> GroupHealth {
    if cx.request.policy.rollout.verify.is_on()
        && let Wait::Pending(health) = verify::check_access(cx)
    {
        return health;
    }
    record::create_renewal(builder, gates, kind);
    let reason = if kind == RenewalKind::Repair { Reason::Repairing } else { Reason::RollingOut };
    GroupHealth::progressing(reason, builder.starting(&gates.id))
}

/// Records the restart of a Fargate profile's pods, which has passed its gates.
pub fn start_restart(
    builder: &mut PlanBuilder,
    gates: &Gates<'_>,
    desired_state: &DesiredState<'_>,
    cause: Cause,
) -> GroupHealth {
    record::create_restart(builder, gates, desired_state, cause.hash(gates.cx));
    GroupHealth::progressing(Reason::RollingOut, builder.starting(&gates.id))
}

fn first_state(disruption: Disruption, revision: &Revision) -> RolloutState {
    if disruption == Disruption::Evict {
        RolloutState::Tainting
    } else if disruption == Disruption::Replace {
        RolloutState::BlueGreen(BlueGreen::Provisioning)
    } else if revision.managed().is_some() {
        RolloutState::EksUpdate(EksUpdate::Requesting)
    } else {
        RolloutState::Rolling(Rolling::Surging)
    }
}

/// Waits until EKS is done with the group, and its nodes can be seen.
fn await_idle_group(cx: &Context<'_>, revision: &Revision) -> Wait {
    if !revision.takes_updates() && !revision.is_beyond_updates() {
        return Wait::progressing(
            Reason::Updating,
            format!("the change waits until EKS is done with {}", revision.name),
        );
    }
    match cx.reachable_target() {
        Ok(_) => Wait::Done,
        Err(stall) => Wait::Pending(GroupHealth::Stalled(stall)),
    }
}

/// Whether a revision has the record of a change, or shows that it has lost one.
pub fn is_unfinished(cx: &Context<'_>, revision: &Revision) -> bool {
    revision.stored().rollout.is_some() || recover::has_lost_roll(cx, revision)
}

/// Takes the next step of the change on the oldest live revision, which is unfinished or has a successor.
pub fn advance(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    course: Course<'_>,
    own: &[&Revision],
    revision: &Revision,
) -> GroupHealth {
    let successor = successor_of(own, revision);
    let record = match &revision.stored().rollout {
        Some(record) if successor.is_none() || may_have_successor(&record.state) => record,
        Some(_) | None => {
            record::restore(builder, revision, recover::lost_record(cx, revision, successor));
            return GroupHealth::progressing(Reason::RollingOut, "resuming a change whose record was lost");
        }
    };
    let active = ActiveRollout { cx, course, own, revision, successor, record };
    let before_steps = builder.steps.position();
    verify::hand_on(cx, builder, revision);
    // EKS's update keeps its records in a way of its own.
    let keeps_record = !matches!(record.state, RolloutState::EksUpdate(_))
        && oversight::verifies(&active)
        && verify::keep_for_terminating(cx, builder);
    let mut transition = match sizes::follow_growth(&active, builder) {
        Wait::Pending(transition) => transition,
        Wait::Done if keeps_record => Transition::stay(active.progressing("recording the workloads that have moved")),
        Wait::Done => step(&active, builder).unwrap_or_else(Transition::stalled),
    };
    if let (Course::LetGo, Next::Stay | Next::Update(_)) = (course, &transition.next)
        && cannot_wind_down(&active, &transition, builder.steps.changes_group())
    {
        transition = abandon(&active, builder);
    }
    preview_remainder(&active, builder);
    record::apply(&active, builder, before_steps, transition)
}

/// Lets the group grow, and leaves its change in the state that it is in.
pub fn only_grow(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    stall: &Stall,
    own: &[&Revision],
    (revision, record): (&Revision, &RolloutRecord),
) {
    let successor = successor_of(own, revision);
    let active = ActiveRollout { cx, course: Course::Refused(stall), own, revision, successor, record };
    let before_steps = builder.steps.position();
    let transition = sizes::follow_growth(&active, builder).pending().unwrap_or_else(|| {
        sizes::apply_growth(&active, builder);
        Transition::stalled(stall.clone())
    });
    record::apply(&active, builder, before_steps, transition);
}

fn successor_of<'a>(own: &[&'a Revision], revision: &Revision) -> Option<&'a Revision> {
    own.iter().copied().rfind(|other| !other.is_being_deleted() && other.name != revision.name)
}

fn step(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let transition = match &active.record.state {
        _ if let Some(transition) = abort(active) => Ok(transition),
        RolloutState::Tainting => taint::step(active, builder),
        RolloutState::EksUpdate(state) => eks_update::step(active, builder, state),
        RolloutState::Rolling(state) => rolling::step(active, builder, *state),
        RolloutState::BlueGreen(state) => blue_green::step(active, builder, *state),
        RolloutState::Renewal(..) if !active.revision.has_instances() => restart::step(active, builder),
        RolloutState::Renewal(kind, state) => rolling::renew::step(active, builder, *kind, *state),
    };
    // The size to grow to depends on the surge, so a new one is stored first.
    if !transition.as_ref().is_ok_and(|transition| matches!(transition.next, Next::Surge(_))) {
        sizes::apply_growth(active, builder);
    }
    transition
}

/// Turns the change back, if someone has aborted it and it can still be stopped.
fn abort(active: &ActiveRollout<'_>) -> Option<Transition> {
    if !active.is_aborted() {
        return None;
    }
    let roll_back = |state| Some(Transition::roll_back(state, Some(Failure::aborted())));
    match &active.record.state {
        // The plan keeps its id, so it does not start again.
        RolloutState::Tainting | RolloutState::EksUpdate(EksUpdate::Requesting) => Some(active.end(End::Cancelled)),
        RolloutState::Rolling(Rolling::Surging | Rolling::Replacing { .. }) => roll_back(rolling::ROLLING_BACK),
        RolloutState::BlueGreen(BlueGreen::Provisioning | BlueGreen::Draining { .. })
            if blue_green::can_roll_back(active) =>
        {
            roll_back(RolloutState::BlueGreen(BlueGreen::RollingBack))
        }
        RolloutState::EksUpdate(_)
        | RolloutState::Rolling(Rolling::RollingBack)
        | RolloutState::BlueGreen(_)
        | RolloutState::Renewal(..) => None,
    }
}

fn may_have_successor(state: &RolloutState) -> bool {
    match state {
        RolloutState::BlueGreen(BlueGreen::Provisioning | BlueGreen::Draining { .. } | BlueGreen::RollingBack) => true,
        RolloutState::BlueGreen(BlueGreen::Finalizing)
        | RolloutState::Tainting
        | RolloutState::EksUpdate(_)
        | RolloutState::Renewal(..)
        | RolloutState::Rolling(_) => false,
    }
}

/// Whether letting go has come as far as it can, so that the object's deletion does not wait for ever.
fn cannot_wind_down(active: &ActiveRollout<'_>, transition: &Transition, makes_calls: bool) -> bool {
    if active.cx.target.is_none() {
        // Launch settings and bounds can be restored without the cluster.
        return active.cx.has_given_up_on_cluster() && (!makes_calls || active.cx.is_ending_change_stuck());
    }
    let is_stuck = matches!(transition.health, GroupHealth::Stalled(_)) || active.cx.is_ending_change_stuck();
    is_stuck && active.live_revisions().all(|revision| revision.takes_updates() || revision.is_beyond_updates())
}

/// Ends the change where it stands, with every node that serves uncordoned and no bound frozen.
fn abandon(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Transition {
    builder.steps.discard_calls();
    for revision in active.live_revisions() {
        builder.nodes.release(revision);
        builder.independently(|builder| {
            builder.steps.resize(revision, sizes::bounds(active).around(revision.sizes().desired))
        });
    }
    active.end(End::Abandoned)
}

/// Keeps the change in the preview when the spec no longer differs from the group, as in a rollback.
fn preview_remainder(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) {
    let state = &active.record.state;
    if builder.previewed_disruption() < state.disruption() && *state != RolloutState::BlueGreen(BlueGreen::Finalizing) {
        let verb = if state.is_rolling_back() { Action::Restore } else { Action::Finish };
        builder.preview(action(verb, &active.revision.name, state.disruption()));
    }
}
