//! Replaces a revision: create its successor at the live size, wait for its nodes, drain the old, delete it.

use super::ActiveRollout;
use crate::api::Disruption;
use crate::model::state::{FailedRollout, Phase, RolloutRecord};
use crate::model::{GroupKind, Identity, Revision, Sizes, State, describe_issues, tags};
use crate::plan::builder::PlanBuilder;
use crate::plan::create::{self, NewRevision};
use crate::plan::desired::DesiredState;
use crate::plan::nodes::{self, ProfilePods, Purpose};
use crate::plan::{Context, GroupHealth, Reason, Stall, delete, diff, health, resize};

/// Two revisions with no record of a replacement: someone removed a tag, or the successor showed up after its change
/// was called off. It takes over only if the spec still asks for it.
pub fn resume(cx: &Context<'_>, builder: &mut PlanBuilder, old: &Revision, new: Option<&Revision>) -> GroupHealth {
    let size = old.sizes().desired.max(new.map_or(0, |new| new.sizes().desired));
    let target_hash =
        new.and_then(|new| RolloutRecord::of(&new.tags)).map_or_else(|| "unknown".to_owned(), |it| it.target_hash);
    let rollout = RolloutRecord::starting(Disruption::Replace, target_hash, size, cx.request.now);
    builder.set_state_tags(old, [(tags::ROLLOUT, Some(rollout.to_string()))]);
    GroupHealth::Progressing(Reason::RollingOut, "resuming a replacement".to_owned())
}

pub fn advance(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: Option<&Revision>,
) -> Result<GroupHealth, Stall> {
    match (active.rollout.phase, successor) {
        (Phase::Successor, _) => settle(active, builder),
        (Phase::Back, _) => go_back(active, builder, successor),
        (_, None) => create_successor(active, builder),
        (_, Some(successor)) => hand_over(active, builder, successor),
    }
}

/// Its minimum keeps the autoscaler off the empty new nodes. A group at zero gets one on trial.
fn successor_sizes(active: &ActiveRollout<'_>, live: i32) -> Sizes {
    let Some(nodes) = &active.desired_state.nodes else { return Sizes::default() };
    let min = active.rollout.size.max(1);
    Sizes { min, max: nodes.spec.size.max.max(min).max(live), desired: min.max(live) }
}

fn grow(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Option<GroupHealth> {
    // A roll that became a replacement has left its surge in the desired size.
    let surged = active.revision.tags.contains_key(tags::PREVIOUS);
    active.grow(builder, if surged { 0 } else { active.revision.sizes().desired })
}

fn successor_tag(active: &ActiveRollout<'_>) -> String {
    RolloutRecord { slot_released: false, ..active.rollout.entering(Phase::Successor, active.rollout.started) }
        .to_string()
}

/// The revision, other than the flight's own, that AWS is still deleting.
fn await_departure(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Option<Result<GroupHealth, Stall>> {
    active
        .own
        .iter()
        .find(|revision| revision.is_being_deleted())
        .map(|going| delete::remove(active.cx, builder, going))
}

fn create_successor(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, own, revision, rollout, .. } = active;
    if let Some(health) = await_departure(active, builder) {
        return health;
    }
    let Some(desired_state) = active.confirm(builder) else { return Ok(active.abandon(builder)) };
    if rollout.phase != Phase::Start {
        active.enter(builder, Phase::Start);
        return Ok(GroupHealth::Progressing(Reason::RollingOut, "the successor is gone, and is made again".to_owned()));
    }
    if let Some(health) = grow(active, builder) {
        return Ok(health);
    }
    active.release_slot_if_stuck(builder);

    let (identity, number) = (&cx.request.identity, create::next_number(own));
    let name = match desired_state.nodes {
        Some(_) => identity.revision_name(number),
        None => identity.profile_name_before(number, &revision.name).ok_or_else(|| {
            let message = format!("no name of drover's sorts before {}, so a successor would get no pods; create a second FargateProfile and delete this one", revision.name);
            Stall::new(Reason::InvalidSpec, message)
        })?,
    };
    let desired = revision.tags.get_key_value(tags::DESIRED).map(|(key, value)| (key.clone(), value.clone()));
    let tags = desired.into_iter().chain([(tags::ROLLOUT.to_owned(), successor_tag(active))]).collect();
    create::revision(cx, builder, &desired_state, own, NewRevision { name, sizes: successor_sizes(active, 0), tags })
}

fn is_wanted(active: &ActiveRollout<'_>, successor: &Revision) -> bool {
    let ActiveRollout { cx, desired_state, own, rollout, .. } = active;
    DesiredState::new(cx, desired_state.group, own, true).is_ok_and(|next| {
        next.target_hash() == rollout.target_hash
            || diff::differences(cx, &next, own, successor).is_ok_and(|diff| diff.is_empty())
    })
}

fn hand_over(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, revision, rollout, .. } = active;
    cx.reachable_target()?;
    // For the preview alone: the successor is judged below.
    active.compare(builder).ok();
    builder.outdated = revision.instances().map(|instance| instance.id.clone()).collect();
    builder.protected.extend(successor.instances().map(|instance| instance.id.clone()));
    if !is_wanted(active, successor) && !is_past_return(cx, revision, successor) {
        return Ok(active.roll_back(builder, None));
    }
    if let Some(cause) = failure(active, builder, successor) {
        return Ok(active.roll_back(builder, Some(cause)));
    }

    let waiting = |message: String| Ok(GroupHealth::Progressing(Reason::RollingOut, message));
    let mut sized = true;
    if successor.has_instances() {
        if let Some(health) = grow(active, builder) {
            return Ok(health);
        }
        let sizes = successor_sizes(active, successor.sizes().desired);
        let desired = revision.tags.get(tags::DESIRED).cloned();
        builder.set_state_tags(successor, [(tags::ROLLOUT, Some(successor_tag(active))), (tags::DESIRED, desired)]);
        sized = builder.resize(successor, sizes.min, sizes.max, sizes.desired) & delete::freeze(builder, revision);
        let ready = health::ready_capacity(cx, successor);
        if ready < sizes.min {
            nodes::hold(cx, builder, revision);
            return waiting(format!("{ready} of {} nodes of {} are Ready", sizes.min, successor.name));
        }
    }
    if successor.state == State::Creating || (!sized && rollout.phase == Phase::Start) {
        return waiting(format!("waiting for {}", successor.name));
    }
    if rollout.phase == Phase::Start {
        active.enter(builder, Phase::Proven);
        return waiting(format!("{} is ready to take over", successor.name));
    }

    let instances: Vec<_> = revision.instances().collect();
    let draining = if revision.has_instances() {
        match active.reacquire_slot(builder, &instances) {
            None => {
                let batch = if rollout.slot_released { 0 } else { active.batch() };
                nodes::drain_all(cx, builder, &instances, batch, Purpose::Handover)?
            }
            held => held,
        }
    } else {
        nodes::profile(cx, builder, revision, Some(successor), rollout.since)?
    };
    draining.map_or_else(|| delete::remove(cx, builder, revision), Ok)
}

/// Pods can leave a profile within their budgets only for one that sorts before it (FG-8). So a successor that runs
/// pods, and would take all the others, takes over even when it is no longer wanted, and is then replaced in turn.
fn is_past_return(cx: &Context<'_>, old: &Revision, successor: &Revision) -> bool {
    let (GroupKind::Fargate(before), GroupKind::Fargate(after)) = (&old.kind, &successor.kind) else { return false };
    before.iter().all(|selector| after.contains(selector)) && !ProfilePods::of(cx, &successor.name).placed.is_empty()
}

fn failure(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, successor: &Revision) -> Option<String> {
    let (cx, name) = (active.cx, &successor.name);
    if successor.state == State::CreateFailed {
        return Some(format!("EKS could not create {name}: {}", describe_issues(&successor.issues)));
    }
    let timeout = cx.request.policy.rollout.ready_timeout;
    // Nodes beyond the size that it takes over are the autoscaler's, and prove nothing against the change.
    let serves =
        active.rollout.phase == Phase::Proven && health::ready_capacity(cx, successor) >= active.rollout.size.max(1);
    if serves || !cx.is_overdue(successor.created, timeout) {
        return None;
    }
    let ProfilePods { placed, waiting } = ProfilePods::of(cx, &successor.name);
    if let Some(pod) = waiting.iter().find(|pod| placed.is_empty() && cx.is_overdue(pod.created, timeout)) {
        return Some(format!("Fargate did not start pod {}/{} within {timeout:#}", pod.id.namespace, pod.id.name));
    }
    let unborn = successor.state == State::Creating && successor.scaling_group().is_none();
    active
        .ready_timeout_cause(builder, successor, successor.instances())
        .or_else(|| unborn.then(|| format!("EKS did not create {name} within {timeout:#}")))
}

/// The name of the successor that a Fargate profile is turning back from, which may be gone already.
pub fn abandoned_profile(identity: &Identity, old: &Revision) -> Option<String> {
    RolloutRecord::of(&old.tags).filter(|rollout| rollout.phase == Phase::Back && !old.has_instances())?;
    identity.profile_name_before(create::next_number(&[old]), &old.name)
}

/// The old revision gets its bounds and its nodes back before the successor is drained.
fn go_back(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: Option<&Revision>,
) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, desired_state, revision, rollout, .. } = active;
    let working = |message: &str| Ok(GroupHealth::Progressing(Reason::RollingBack, message.to_owned()));
    let mut restored = true;
    if let Some(nodes) = desired_state.nodes.as_ref().filter(|_| revision.state != State::CreateFailed) {
        let grown =
            successor.map(|successor| successor.sizes().desired).filter(|desired| *desired > rollout.size.max(1));
        let desired = revision.sizes().desired.max(rollout.size).max(grown.unwrap_or(0));
        restored =
            builder.resize(revision, nodes.spec.size.min.min(desired), nodes.spec.size.max.max(desired), desired);
    }
    let Some(successor) = successor else {
        if let Some(name) = abandoned_profile(&cx.request.identity, revision) {
            nodes::evict_stranded(cx, builder, &name)?;
        }
        return await_departure(active, builder).unwrap_or_else(|| Ok(active.end(builder, None)));
    };
    builder.outdated = successor.instances().map(|instance| instance.id.clone()).collect();

    // A profile's pods can move back only once it is gone (FG-8), so evicting them first would gain nothing.
    if successor.has_instances() {
        let cordoned = revision
            .instances()
            .filter_map(|instance| cx.node(instance))
            .any(|node| node.annotations.contains_key(nodes::CORDONED));
        let ready = health::ready_capacity(cx, revision);
        if cordoned || (health::ready_capacity(cx, successor) > 0 && (!restored || ready < revision.sizes().desired)) {
            return await_old_nodes(active, builder, successor);
        }
        let instances: Vec<_> = successor.instances().collect();
        let purpose = if rollout.size == 0 { Purpose::Removal } else { Purpose::Handover };
        if let Some(health) = nodes::drain_all(cx, builder, &instances, active.batch(), purpose)? {
            return Ok(health);
        }
    }
    delete::remove(cx, builder, successor)?;
    working(&format!("deleting {}", successor.name))
}

/// If the old capacity cannot be had again, asking for the successor once more is the way out.
fn await_old_nodes(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    successor: &Revision,
) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, revision, rollout, .. } = active;
    let overdue = rollout.slot_released || cx.is_overdue(rollout.since, cx.request.policy.rollout.ready_timeout);
    let late = health::ready_timeout_cause(cx, revision, revision.instances(), rollout.since);
    let Some(cause) = late.or_else(|| health::launch_failure(revision).filter(|_| overdue)) else {
        return Ok(GroupHealth::Progressing(Reason::RollingBack, "bringing back the old nodes".to_owned()));
    };
    if FailedRollout::of(revision).is_some() || !is_wanted(active, successor) {
        return Err(health::not_joining(&format!(
            "{} stays, since the old nodes are not back: {cause}",
            successor.name
        )));
    }
    active.enter(builder, Phase::Start);
    Ok(GroupHealth::Progressing(Reason::RollingOut, "the spec asks for the successor again".to_owned()))
}

/// The successor stands alone: its trial node goes, and its bounds become the spec's.
fn settle(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, desired_state, revision, rollout, .. } = active;
    builder.protected.extend(revision.instances().map(|instance| instance.id.clone()));
    if let Some(health) = await_departure(active, builder) {
        return health;
    }
    let settling = GroupHealth::Progressing(Reason::RollingOut, "restoring the bounds".to_owned());
    if let Some(nodes) = desired_state.nodes.as_ref().filter(|_| revision.state != State::CreateFailed) {
        if !revision.takes_updates() {
            nodes::hold(cx, builder, revision);
            return Ok(settling);
        }
        let (size, live) = (nodes.spec.size, revision.sizes().desired);
        let desired = if rollout.size == 0 && live == 1 && size.min == 0 { 0 } else { live };
        let to = Sizes { min: size.min.min(desired), max: size.max.max(desired), desired };
        if let Some(health) = resize::shrink(cx, builder, revision, to)? {
            return Ok(health);
        }
        if !builder.resize(revision, to.min, to.max, to.desired) {
            return Ok(settling);
        }
    }
    Ok(active.abandon(builder))
}
