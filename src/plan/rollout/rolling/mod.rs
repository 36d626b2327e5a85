//! Rolls an Auto Scaling group: surge, wait for the new nodes, then drain and terminate old ones by id, a batch at a
//! time. A rollback is the same roll, towards the settings in the `previous` tag.

mod counts;
mod edit;
mod view;

use jiff::Timestamp;

use self::view::{Roll, View};
use super::active::ActiveRollout;
use super::new_nodes;
use super::transition::{End, Next, Slot, Transition};
use crate::api::VersionChoice;
use crate::model::state::{RollbackTarget, Rolling, RolloutState};
use crate::model::{Instance, Revision};
use crate::plan::builder::PlanBuilder;
use crate::plan::{Context, Stall, Wait, health, nodes, resize, taints};

const SURGING: RolloutState = RolloutState::Rolling(Rolling::Surging);
const ROLLING_BACK: RolloutState = RolloutState::Rolling(Rolling::RollingBack);

pub fn step(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, state: Rolling) -> Result<Transition, Stall> {
    let Some(roll) = Roll::of(active) else { return Ok(active.end(End::Cancelled)) };
    if active.desired_state.target_hash() != active.record.target_hash
        && let Some(transition) = edit::follow(&roll, builder, state)?
    {
        return Ok(transition);
    }
    match state {
        Rolling::Surging => surge(&roll, builder),
        Rolling::Replacing { launches_failing_since } => replace(&roll, builder, launches_failing_since),
        Rolling::RollingBack => roll_back(&roll, builder),
    }
}

/// Launches the first new nodes, and waits until they are Ready. No old node is touched, unless `maxSurge` is zero.
fn surge(roll: &Roll<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let active = roll.active;
    let waiting = |message: &str| Ok(Transition::rolling_out(message).with_slot(Slot::ReleaseIfStuck));
    let view = match roll.towards_spec(builder)? {
        Ok(view) => view.with_trial_node(),
        Err(preparing) => return waiting(preparing),
    };
    if let Wait::Pending(transition) = active.follow_growth(builder, view.counts.grown_size()) {
        return Ok(transition);
    }
    if view.update_group(builder, view.counts.surged_size()) {
        return waiting("launching new nodes");
    }
    if let Some(cause) = new_nodes::first_nodes_failure(active, active.revision, &view.current) {
        return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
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
    let leaving = view.next_to_drain(if makes_room { first_to_make_room(&view) } else { view.being_drained() });
    if let Wait::Pending(transition) = await_slot(&view, builder, &leaving) {
        return Ok(transition);
    }
    let removal = view.remove(builder, &view.within_slot(leaving))?;
    // The first launch is asked for only now, so its timeout starts now, however long the drain took.
    let next = if makes_room && removal.terminated { Next::Enter(SURGING) } else { Next::Stay };
    Ok(Transition::stay(removal.health).then(next))
}

/// Waits for each batch of new nodes, and rolls back if they fail.
fn replace(roll: &Roll<'_>, builder: &mut PlanBuilder, failing_since: Option<Timestamp>) -> Result<Transition, Stall> {
    let active = roll.active;
    let view = match roll.towards_spec(builder)? {
        Ok(view) => view,
        Err(preparing) => return Ok(Transition::rolling_out(preparing)),
    };
    if let Wait::Pending(transition) = active.follow_growth(builder, view.counts.grown_size()) {
        return Ok(transition);
    }
    if view.update_group_unless_done(builder, view.counts.surged_size()) {
        return Ok(Transition::rolling_out("launching new nodes"));
    }
    let launches_failing_since = new_nodes::launches_failing_since(active, active.revision, failing_since);
    if let Some(cause) = new_nodes::later_nodes_failure(active, active.revision, &view.current, launches_failing_since)
    {
        return Ok(Transition::roll_back(ROLLING_BACK, Some(cause)));
    }
    let transition = replace_batch(&view, builder).unwrap_or_else(Transition::stalled);
    Ok(transition.updating(RolloutState::Rolling(Rolling::Replacing { launches_failing_since })))
}

/// Drains and terminates a batch of old nodes once the new ones are Ready, and ends the roll when none is left.
fn replace_batch(view: &View<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    if view.counts.only_new_nodes_left() {
        return Ok(if view.counts.all_ready() { complete(view, builder) } else { await_last_nodes(view, builder) });
    }
    let leaving = view.next_to_drain(if view.counts.all_ready() { view.next_batch() } else { view.being_drained() });
    if let Wait::Pending(transition) = await_slot(view, builder, &leaving) {
        return Ok(transition);
    }
    Ok(Transition::stay(view.remove(builder, &view.within_slot(leaving))?.health))
}

/// Restores the previous launch settings, and replaces the nodes that the change made. It needs no slot.
fn roll_back(roll: &Roll<'_>, builder: &mut PlanBuilder) -> Result<Transition, Stall> {
    let (active, cx) = (roll.active, roll.active.cx);
    let view = roll.towards_previous(builder)?;
    if let Wait::Pending(transition) = active.follow_growth(builder, view.counts.grown_size()) {
        return Ok(transition);
    }
    let desired =
        if view.launches_keep_failing() { view.counts.size_without_launches() } else { view.counts.surged_size() };
    if view.update_group_unless_done(builder, desired) {
        return Ok(Transition::rolling_back("restoring the old settings"));
    }
    if view.counts.only_new_nodes_left() {
        restore_bounds(roll, builder);
        return Ok(active.end(End::Completed(None)));
    }
    // A failed node that is not Ready serves nothing, so it need not wait for another.
    let need_not_wait = |instance: &&Instance| nodes::is_draining(cx, instance) || !cx.is_ready(instance);
    let batch = if view.counts.all_ready() {
        view.next_batch()
    } else {
        view.outdated.iter().copied().filter(need_not_wait).collect()
    };
    Ok(Transition::stay(view.remove(builder, &view.next_to_drain(batch))?.health))
}

fn await_last_nodes(view: &View<'_>, builder: &mut PlanBuilder) -> Transition {
    builder.nodes.uncordon(view.roll.active.revision);
    Transition::stay(health::waiting_for_nodes(view.counts.ready, view.counts.requested()))
}

/// Only a drain needs a slot. Waiting for new nodes does not.
fn await_slot(view: &View<'_>, builder: &mut PlanBuilder, leaving: &[&Instance]) -> Wait<Transition> {
    if leaving.is_empty() { Wait::Done } else { view.roll.active.reacquire_slot(builder, leaving) }
}

/// One old node. Those of an earlier change that this one overtook go before the original ones.
fn first_to_make_room<'a>(view: &View<'a>) -> Vec<&'a Instance> {
    let original = view.roll.previous_matcher();
    let overtaken: Vec<_> =
        view.outdated.iter().copied().filter(|instance| !original.is_up_to_date(instance)).collect();
    nodes::choose(view.roll.active.cx, if overtaken.is_empty() { &view.outdated } else { &overtaken }, 1)
}

fn restore_bounds(roll: &Roll<'_>, builder: &mut PlanBuilder) {
    let revision = roll.active.revision;
    builder.steps.resize(revision, resize::spec_bounds_around(roll.nodes.spec.size, revision.sizes().desired));
}

fn complete(view: &View<'_>, builder: &mut PlanBuilder) -> Transition {
    let ActiveRollout { desired_state, revision, .. } = *view.roll.active;
    restore_bounds(view.roll, builder);
    builder.store(revision, |stored| stored.no_execute = taints::keys(desired_state.no_execute_taints()));
    let mut config = desired_state.config(revision.stored().change_count());
    // A roll does not move subnets, so an edit of them is still to be applied.
    if let Some(before) = &revision.stored().config {
        config.subnets.clone_from(&before.subnets);
    }
    view.roll.active.end(End::Completed(Some(config)))
}

/// What a rollback of a roll that starts now would launch.
pub fn rollback_target(cx: &Context<'_>, revision: &Revision) -> Option<RollbackTarget> {
    let mut target = cx.aws.launch_settings(revision)?;
    if matches!(revision.template()?.version, VersionChoice::Number(_)) {
        return Some(target);
    }
    // Under `$Latest` or `$Default` the group already launches the new version, and only its nodes tell the old one.
    let older = revision.instances().filter(|instance| cx.is_ready(instance)).filter_map(|instance| {
        let (template, launched) = (instance.template.as_ref()?, instance.launched()?);
        (template.id == target.template.id && template.number != target.template.number)
            .then_some((launched, template.number))
    });
    if let Some((_, number)) = older.max() {
        target.template.number = number;
    }
    Some(target)
}
