//! Rolls an Auto Scaling group: surge, wait for the new nodes, then drain and terminate old ones by id, a batch at a
//! time. A rollback is the same roll, towards the settings in the `previous` tag.

mod counts;
mod edit;
mod let_go;
mod removal;
pub mod renew;
mod target;
mod view;

use jiff::Timestamp;

use self::edit::Edit;
pub use self::target::rollback_target;
use self::view::{Prepared, Roll, View};
use super::active::{ActiveRollout, Course};
use super::oversight::{self, Decision, Pace, Position};
use super::transition::{End, Next, Slot, Transition};
use super::{new_nodes, sizes, steps};
use crate::model::state::{AppliedConfig, MachineHash, Rolling, RolloutState, VersionDescription};
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::DesiredState;
use crate::plan::{GroupHealth, Reason, Stall, Wait, health, nodes, taints};

const SURGING: RolloutState = RolloutState::Rolling(Rolling::Surging);
pub const ROLLING_BACK: RolloutState = RolloutState::Rolling(Rolling::RollingBack);

pub fn step(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, state: Rolling) -> Result<Transition, Stall> {
    let ActiveRollout { cx, revision, record, .. } = *active;
    let Some(live) = revision.scaling_group().and_then(|group| group.launch.as_ref()) else {
        return Ok(active.end(End::Cancelled));
    };
    let Some(previous) = &revision.stored().previous else {
        // Someone removed the tag. The nodes from before the change still tell what it held.
        cx.reachable_target()?;
        let restoring = Transition::stay(active.progressing("restoring the tag that holds the previous settings"));
        return Ok(Transition { previous: rollback_target(cx, revision, record.started), ..restoring });
    };
    let roll = Roll { active, previous, live };
    let edit = match active.course {
        Course::Spec(desired_state) => edit::classify(&roll, builder, desired_state),
        Course::Refused(stall) => Edit::Held(GroupHealth::Stalled(stall.clone())),
        Course::LetGo => Edit::LetGo,
    };
    match (state, edit) {
        (Rolling::Surging, Edit::None(desired_state)) => surge(&roll, builder, desired_state),
        (Rolling::Replacing { launches_failing_since }, Edit::None(desired_state)) => {
            replace(&roll, builder, desired_state, launches_failing_since)
        }
        (Rolling::Replacing { .. }, Edit::Roll(restart) | Edit::Replacement(restart))
        | (Rolling::Surging | Rolling::RollingBack, Edit::Roll(restart)) => Ok(restart),
        (Rolling::Surging | Rolling::Replacing { .. }, Edit::Settling(health)) => Ok(Transition::stay(health)),
        // Settings that have not proved themselves must not stay in force while something else is awaited.
        (Rolling::Surging, Edit::Revert | Edit::Replacement(_) | Edit::Held(_) | Edit::LetGo)
        | (Rolling::Replacing { .. }, Edit::Revert) => Ok(Transition::roll_back(ROLLING_BACK, None)),
        (Rolling::Replacing { launches_failing_since }, Edit::Held(health)) => {
            hold(&roll, builder, health, launches_failing_since)
        }
        (Rolling::Replacing { .. }, Edit::LetGo) => let_go::step(&roll, builder),
        (
            Rolling::RollingBack,
            edit @ (Edit::None(_)
            | Edit::Revert
            | Edit::Replacement(_)
            | Edit::Settling(_)
            | Edit::Held(_)
            | Edit::LetGo),
        ) => roll_back(&roll, builder).or_else(|stall| go_forward(active, edit, stall)),
    }
}

/// When the previous settings cannot be had again, or their nodes do not join, the way out is a change that the spec
/// asks for.
fn go_forward(active: &ActiveRollout<'_>, edit: Edit<'_>, stall: Stall) -> Result<Transition, Stall> {
    if stall.reason == Reason::NodesNotJoining {
        return match edit {
            Edit::Replacement(restart) => Ok(restart),
            Edit::Held(GroupHealth::Gated { message, .. }) => {
                Err(Stall::new(stall.reason, format!("{}. An edit waits to take over: {message}", stall.message)))
            }
            Edit::None(_) | Edit::Revert | Edit::Settling(_) | Edit::Held(_) | Edit::Roll(_) | Edit::LetGo => {
                Err(stall)
            }
        };
    }
    if stall.reason != Reason::RolloutFailed {
        return Err(stall);
    }
    match edit {
        Edit::Roll(restart) | Edit::Replacement(restart) => Ok(restart),
        Edit::None(_) if active.revision.stored().failed.is_none() => {
            Ok(Transition::rolling_out("resuming the change").then(Next::Enter(SURGING)).with_slot(Slot::Release))
        }
        Edit::Held(health) => Ok(Transition::stay(health).with_slot(Slot::Release)),
        Edit::None(_) | Edit::Revert | Edit::Settling(_) | Edit::LetGo => {
            Ok(Transition::stalled(stall).with_slot(Slot::Release))
        }
    }
}

/// Launches the first new nodes, and waits until they are Ready. No old node is touched, unless `maxSurge` is zero.
fn surge(roll: &Roll<'_>, builder: &mut PlanBuilder, desired_state: &DesiredState<'_>) -> Result<Transition, Stall> {
    let active = roll.active;
    let view = match roll.towards_spec(builder, desired_state) {
        Ok(Prepared::Ready(view)) => view.with_trial_node().with_room_for_first_node(),
        Ok(Prepared::Waiting(transition)) => return Ok(wait_for_settings(roll, builder, transition)),
        Err(stall) => return Ok(wait_for_settings(roll, builder, Transition::stalled(stall))),
    };
    // A call that AWS keeps refusing must not keep a failure of the new nodes from being seen.
    if !view.switches_launch()
        && let Some(cause) = new_nodes::first_nodes_failure(active, active.revision, &view.current)
    {
        return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
    }
    // A halt puts the previous settings back, and a node from before that must still join in time.
    if oversight::stands_still(active)
        && let Some(cause) = new_nodes::later_nodes_failure(active, active.revision, &view.current, None)
    {
        return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
    }
    let (view, pace) = match oversee(view, builder, false) {
        Ok(going_on) => going_on,
        Err(transition) => return Ok(*transition),
    };
    if let Wait::Pending(transition) = view.update_group(builder, view.counts.surged_size()) {
        return Ok(transition.with_slot(Slot::ReleaseIfStuck));
    }
    if view.counts.all_ready() && view.counts.ready > 0 {
        let replacing = RolloutState::Rolling(Rolling::Replacing { launches_failing_since: None });
        return Ok(Transition::rolling_out("the first new nodes are Ready").then(Next::Enter(replacing)));
    }
    if view.counts.only_new_nodes_left() {
        return Ok(await_last_nodes(&view, builder));
    }

    // With no surge there is no new node yet, and an old one must make room for the first.
    let makes_room = view.counts.all_ready();
    let removal = view.remove(builder, &pace)?;
    // The first launch is asked for only now, so its timeout starts now, however long the drain took.
    Ok(if makes_room && removal.terminated {
        removal.transition.then(Next::Enter(SURGING))
    } else {
        removal.transition
    })
}

/// Waits for each batch of new nodes, and replaces old ones with them.
fn replace(
    roll: &Roll<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    failing_since: Option<Timestamp>,
) -> Result<Transition, Stall> {
    let view = match roll.towards_spec(builder, desired_state) {
        Ok(Prepared::Ready(view)) => view,
        Ok(Prepared::Waiting(transition)) => return Ok(wait_for_settings(roll, builder, transition)),
        Err(stall) => return Ok(wait_for_settings(roll, builder, Transition::stalled(stall))),
    };
    Ok(unless_new_nodes_fail(view, failing_since, |view| {
        let counts = view.counts;
        let is_draining = view.outdated.iter().any(|instance| nodes::is_draining(roll.active.cx, instance));
        let has_reached_step = counts.outdated <= counts.kept && counts.all_ready() && !is_draining;
        let (view, pace) = match oversee(view, builder, has_reached_step) {
            Ok((view, pace)) => (view.with_node_for_zone(), pace),
            Err(transition) => return *transition,
        };
        match view.update_group_unless_done(builder, view.counts.surged_size()) {
            Wait::Pending(transition) => transition,
            Wait::Done => replace_batch(&view, builder, desired_state, &pace).unwrap_or_else(Transition::stalled),
        }
    }))
}

/// Gives the view back if the roll may go on, and else what it does in the meantime. It still grows then.
fn oversee<'a>(
    view: View<'a>,
    builder: &mut PlanBuilder,
    has_reached_step: bool,
) -> Result<(View<'a>, Pace), Box<Transition>> {
    let (roll, active) = (view.roll, view.roll.active);
    let position = Position { sides: view.sides(), has_reached_step };
    let (view, transition) = match oversight::decide(active, builder, position) {
        Decision::GoOn(pace) => return Ok((view, pace)),
        Decision::RollBack(failure) => return Err(Box::new(Transition::roll_back(ROLLING_BACK, Some(failure)))),
        Decision::Hold(transition) if active.revision.stored().failed.is_some() => return Err(Box::new(transition)),
        Decision::Hold(transition) => (view, transition),
        Decision::StandStill(transition) => {
            builder.nodes.uncordon(active.revision);
            // Settings that are unproven or have failed, here or in another group, launch no further instance.
            let is_only_paused = active.revision.stored().failed.is_none() && oversight::halted(active).is_none();
            let previous = match roll.towards_previous(&mut PlanBuilder::default()) {
                Ok(Prepared::Ready(previous)) if active.record.state == SURGING || !is_only_paused => Some(previous),
                Ok(Prepared::Ready(_) | Prepared::Waiting(_)) | Err(_) => None,
            };
            match previous {
                Some(previous) => (view.launching_as(previous), transition),
                None => (view.launching_as_it_is(), transition),
            }
        }
    };
    Err(Box::new(view.keep_group(builder, transition)))
}

/// Replaces no further node while the spec is refused or an edit waits at a gate. The group still grows, and the change
/// is still rolled back if its nodes fail.
fn hold(
    roll: &Roll<'_>,
    builder: &mut PlanBuilder,
    health: GroupHealth,
    failing_since: Option<Timestamp>,
) -> Result<Transition, Stall> {
    let view = roll.towards_live(builder)?;
    Ok(unless_new_nodes_fail(view, failing_since, |view| {
        // What has moved already is still judged.
        let position = Position { sides: view.sides(), has_reached_step: false };
        let decision =
            (!oversight::stands_still(roll.active)).then(|| oversight::decide(roll.active, builder, position));
        match decision {
            Some(Decision::RollBack(failure)) => return Transition::roll_back(ROLLING_BACK, Some(failure)),
            // A roll that has nothing left to do must not keep repairs and renewals waiting for as long as the edit does.
            Some(Decision::GoOn(Pace { awaited: None, .. })) if let Some(config) = reached_config(&view) => {
                restore_bounds(roll.active, builder);
                return roll.active.end(End::Completed(Some(config)));
            }
            Some(_) | None => {}
        }
        let next = view.update_group(builder, view.counts.surged_size()).pending().map_or(Next::Stay, |it| it.next);
        roll.active.suspend(builder, health).then(next)
    }))
}

/// The settings that the group launches, if the roll has given them to every node.
fn reached_config(view: &View<'_>) -> Option<AppliedConfig> {
    let (roll, active) = (view.roll, view.roll.active);
    let launched = active.cx.aws.pinned(&roll.live.template).filter(|it| *it != roll.previous.template)?;
    if !view.counts.only_new_nodes_left() || !view.counts.all_ready() || steps::current(active).is_some() {
        return None;
    }
    let (machine_hash, pin) = match VersionDescription::parse(&active.cx.aws.version(&launched)?.description) {
        Some(generated) => (generated.machine_hash, generated.pin),
        None => (MachineHash::of_existing(&launched), None),
    };
    Some(AppliedConfig { machine_hash, pin, ..active.revision.stored().config.clone()? })
}

/// While a newer template version or a mapping cannot be had, the settings that are in force can still fail.
fn wait_for_settings(roll: &Roll<'_>, builder: &mut PlanBuilder, waiting: Transition) -> Transition {
    let ActiveRollout { cx, revision, record, .. } = *roll.active;
    let is_stuck = cx.is_change_failing() || matches!(waiting.health, GroupHealth::Stalled(_));
    // No drain goes on meanwhile, so a wait that lasts must not keep a node cordoned.
    if is_stuck && (record.slot_released || cx.is_overdue(record.progressed, cx.request.policy.rollout.drain_timeout)) {
        builder.nodes.uncordon(revision);
    }
    let (_, launched) = roll.instances_before_and_since();
    let has_switched = !launched.is_empty() || roll.live.template != roll.previous.template.reference();
    // An edit that corrects a failing roll has its own time to take effect.
    let has_had_time = roll.active.is_past_ready_timeout();
    let failure = if record.state == SURGING {
        new_nodes::first_nodes_failure(roll.active, revision, &launched)
    } else {
        new_nodes::later_nodes_failure(roll.active, revision, &launched, None)
    };
    let is_on_trial = launched.iter().any(|instance| !nodes::serves(cx, instance));
    match failure {
        _ if !has_switched || !has_had_time => waiting,
        Some(cause) => Transition::roll_back(ROLLING_BACK, Some(cause)),
        // No instance may have been launched with the settings in force, so nothing would show them to be broken.
        None if is_stuck && record.state == SURGING && !is_on_trial => Transition::roll_back(ROLLING_BACK, None),
        None => waiting,
    }
}

fn unless_new_nodes_fail<'a>(
    view: View<'a>,
    failing_since: Option<Timestamp>,
    go_on: impl FnOnce(View<'a>) -> Transition,
) -> Transition {
    let active = view.roll.active;
    let launches_failing_since = new_nodes::launches_failing_since(active, active.revision, failing_since);
    match new_nodes::later_nodes_failure(active, active.revision, &view.current, launches_failing_since) {
        Some(cause) => Transition::roll_back(ROLLING_BACK, Some(cause)),
        None => go_on(view).updating(RolloutState::Rolling(Rolling::Replacing { launches_failing_since })),
    }
}

/// Drains and terminates a batch of old nodes once the new ones are Ready, and ends the roll when none is left.
fn replace_batch(
    view: &View<'_>,
    builder: &mut PlanBuilder,
    desired_state: &DesiredState<'_>,
    pace: &Pace,
) -> Result<Transition, Stall> {
    // The last old node may have ended before its workloads recovered, because it kept a volume.
    if let Some(health) = pace.awaited.clone().filter(|_| view.outdated.is_empty()) {
        return Ok(Transition::stay(health));
    }
    if view.counts.only_new_nodes_left() {
        let is_done = view.counts.all_ready();
        return Ok(if is_done {
            complete(view.roll.active, builder, desired_state)
        } else {
            await_last_nodes(view, builder)
        });
    }
    Ok(view.remove(builder, pace)?.transition)
}

/// Restores the previous launch settings, and replaces the nodes that the change made. It needs no spec and no slot.
fn roll_back(roll: &Roll<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let (active, cx) = (roll.active, roll.active.cx);
    let view = match roll.towards_previous(builder)? {
        Prepared::Ready(view) => view.with_node_for_zone(),
        Prepared::Waiting(transition) => return Ok(transition),
    };
    let desired =
        if view.launches_keep_failing() { view.counts.size_without_launches() } else { view.counts.surged_size() };
    if let Wait::Pending(transition) = view.update_group_unless_done(builder, desired) {
        return Ok(transition);
    }
    if view.counts.only_new_nodes_left() {
        restore_bounds(active, builder);
        return Ok(active.end(End::Completed(None)));
    }
    cx.reachable_target()?;
    Ok(view.remove(builder, &Pace::default())?.transition)
}

fn await_last_nodes(view: &View<'_>, builder: &mut PlanBuilder) -> Transition {
    builder.nodes.uncordon(view.roll.active.revision);
    Transition::stay(health::waiting_for_nodes(view.counts.ready, view.counts.requested()))
}

fn restore_bounds(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) {
    builder.steps.resize(active.revision, sizes::bounds(active).around(active.revision.sizes().desired));
}

fn complete(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, desired_state: &DesiredState<'_>) -> Transition {
    let revision = active.revision;
    restore_bounds(active, builder);
    let in_force = taints::keys_in_force(active.cx, desired_state, revision, desired_state.no_execute_taints());
    builder.store(revision, |stored| stored.no_execute = in_force);
    let mut config = desired_state.config(revision.stored().change_count());
    // A roll does not move subnets, so an edit of them is still to be applied.
    if let Some(before) = &revision.stored().config {
        config.subnets.clone_from(&before.subnets);
    }
    active.end(End::Completed(Some(config)))
}
