//! Rolls an Auto Scaling group: surge, wait for Ready, cordon, evict, terminate by id. The way back is the same roll,
//! towards what the `previous` tag names.

use super::{ActiveRollout, echo_roll_request};
use crate::api::Disruption;
use crate::model::state::{AppliedConfig, Phase, RollbackTarget, RolloutRecord, change_count};
use crate::model::{AwsStep, Instance, Launch, MixedInstancesPolicy, Resize, TemplateRef, tags};
use crate::plan::access::AccessMode;
use crate::plan::builder::PlanBuilder;
use crate::plan::desired::{DesiredNodes, Provided};
use crate::plan::diff::LaunchMatcher;
use crate::plan::nodes::{self, Purpose};
use crate::plan::{GroupHealth, Reason, Stall, health, resize, taints};

pub fn advance(active: &ActiveRollout<'_>, builder: &mut PlanBuilder) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, desired_state, revision, rollout, own } = active;
    let live = revision.scaling_group().and_then(|group| group.launch.as_ref());
    let (Some(nodes), Some(live), Some(previous)) = (&desired_state.nodes, live, RollbackTarget::of(revision)) else {
        return Ok(active.abandon(builder));
    };
    if desired_state.target_hash() != rollout.target_hash
        && let Some(health) = follow_edit(active, builder, nodes, &previous)?
    {
        return Ok(health);
    }
    if rollout.phase == Phase::Back {
        let mixed_policy =
            previous.instance_types.clone().zip(live.mixed_policy.clone().or_else(|| nodes.mixed_policy(None)));
        let mixed_policy =
            mixed_policy.map(|(instance_types, mixed_policy)| MixedInstancesPolicy { instance_types, ..mixed_policy });
        let launch = Launch { template: previous.template(), mixed_policy };
        return roll(active, builder, nodes, &LaunchMatcher::of_rollback_target(cx.aws, &previous, revision), launch);
    }

    active.compare(builder)?;
    cx.reachable_target()?;
    let mapped = builder.access(cx, own, AccessMode::Provide(desired_state.group));
    let Provided::Template(id, version) = desired_state.provide_template(cx, builder, own)? else {
        return Ok(wait(active, builder, "preparing the launch template"));
    };
    if !mapped {
        return Ok(wait(active, builder, "preparing the role and its mapping"));
    }
    let launch = Launch {
        template: TemplateRef::at(&id, version),
        mixed_policy: nodes.mixed_policy(live.mixed_policy.as_ref()),
    };
    roll(active, builder, nodes, &LaunchMatcher::of_desired(cx.aws, desired_state, nodes, revision), launch)
}

fn wait(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, message: &str) -> GroupHealth {
    nodes::hold(active.cx, builder, active.revision);
    if active.rollout.phase == Phase::Start {
        active.release_slot_if_stuck(builder);
    }
    GroupHealth::Progressing(Reason::RollingOut, message.to_owned())
}

/// The spec was edited under way. A revert needs no gate; anything else is a new change. `None` goes on going back.
fn follow_edit(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    nodes: &DesiredNodes<'_>,
    previous: &RollbackTarget,
) -> Result<Option<GroupHealth>, Stall> {
    let ActiveRollout { cx, desired_state, revision, rollout, .. } = active;
    let going_back = rollout.phase == Phase::Back;
    let roll_back = |builder: &mut PlanBuilder| Ok((!going_back).then(|| active.roll_back(builder, None)));
    let matcher = LaunchMatcher::of_desired(cx.aws, desired_state, nodes, revision);
    let reverts = matcher.matches_version(&previous.template_id, previous.version, None)
        && previous.instance_types.iter().flatten().all(|name| matcher.allows_type(name));
    if reverts {
        return roll_back(builder);
    }
    let (result, gates) =
        match active.compare(builder).and_then(|found| found.0.desired_state.preflight(cx).map(|()| found)) {
            Ok(found) => found,
            Err(stall) if rollout.phase == Phase::Proven => return Err(stall),
            Err(_) => return roll_back(builder),
        };
    match gates.all(builder) {
        None => {
            let kind = result.diff.kind().max(Disruption::Roll);
            active.note(
                builder,
                RolloutRecord::starting(kind, result.desired_state.target_hash(), rollout.size, active.now()),
            );
            builder.set_state_tags(revision, [(tags::FAILED, None)]);
            echo_roll_request(builder, desired_state, revision);
            Ok(Some(GroupHealth::Progressing(Reason::RollingOut, format!("starting plan {}", gates.id))))
        }
        Some(settling @ GroupHealth::Progressing(..)) if !going_back => {
            nodes::hold(cx, builder, revision);
            Ok(Some(settling))
        }
        Some(held) if rollout.phase == Phase::Proven => {
            active.release_slot(builder);
            Ok(Some(held))
        }
        // What has not proved itself must not stay in force while a gate holds its replacement.
        Some(_) => roll_back(builder),
    }
}

fn count(instances: &[&Instance]) -> i32 {
    i32::try_from(instances.len()).unwrap_or(i32::MAX)
}

fn roll(
    active: &ActiveRollout<'_>,
    builder: &mut PlanBuilder,
    nodes: &DesiredNodes<'_>,
    matcher: &LaunchMatcher<'_>,
    launch: Launch,
) -> Result<GroupHealth, Stall> {
    let ActiveRollout { cx, revision, rollout, .. } = active;
    cx.reachable_target()?;
    let (size, live, back) = (rollout.size, revision.sizes(), rollout.phase == Phase::Back);
    let working = |message: String| {
        GroupHealth::Progressing(if back { Reason::RollingBack } else { Reason::RollingOut }, message)
    };
    let (new, old): (Vec<_>, Vec<_>) = revision.instances().partition(|instance| matcher.is_up_to_date(instance));
    builder.outdated = old.iter().map(|instance| instance.id.clone()).collect();
    builder.protected.extend(new.iter().map(|instance| instance.id.clone()));

    let surge = if size == 0 { 1 } else { cx.request.policy.rollout.max_surge.of(size) };
    let trial = size == 0 && rollout.phase == Phase::Start;
    let wanted_with = |outdated: i32| if trial { 1 } else { size + surge.min(outdated).min(size) };
    let wanted = wanted_with(count(&old));
    let grown = if live.desired > size + surge { live.desired - (wanted - size) } else { 0 };
    if let Some(health) = active.grow(builder, grown) {
        return Ok(health);
    }

    let present = count(&new) + count(&old);
    let switching = revision.scaling_group().and_then(|group| group.launch.as_ref()) != Some(&launch);
    // Only launches that keep failing can be called off: otherwise Auto Scaling might choose a victim itself (ASG-9).
    let overdue = cx.is_overdue(rollout.since, cx.request.policy.rollout.ready_timeout);
    let calls_off =
        back && health::is_short(revision) && (overdue || (switching && health::launch_failure(revision).is_some()));
    let desired = if calls_off { present.max(size).min(live.desired) } else { live.desired.max(wanted) };
    let max = (nodes.spec.size.max.max(size) + surge).max(desired);
    // `finish` restores the bounds before it removes the tag.
    let finishing = rollout.phase != Phase::Start && old.is_empty() && desired == wanted;
    if switching || live.desired != desired || (!finishing && (live.min, live.max) != (size, max)) {
        let health = wait(active, builder, "launching new nodes");
        let sizes = Some(Resize { min: size, max, desired: (desired != live.desired).then_some(desired) });
        let name = revision.name.clone();
        builder.push_step(AwsStep::UpdateScalingGroup {
            name,
            sizes,
            launch: switching.then_some(launch),
            subnets: None,
        });
        return Ok(if back { working("restoring the old settings".to_owned()) } else { health });
    }
    if let Some(cause) = active.ready_timeout_cause(builder, revision, new.iter().copied()).filter(|_| !back) {
        return Ok(active.roll_back(builder, Some(cause)));
    }

    let ready = count(&new.iter().copied().filter(|instance| cx.is_ready(instance)).collect::<Vec<_>>());
    let requested = live.desired - count(&old);
    if rollout.phase == Phase::Start && (ready >= requested && ready > 0) {
        active.enter(builder, Phase::Proven);
        nodes::hold(cx, builder, revision);
        return Ok(working("the first new nodes are Ready".to_owned()));
    }
    if old.is_empty() && live.desired <= wanted {
        return if ready >= requested || back {
            Ok(finish(active, builder, nodes))
        } else {
            Ok(health::waiting_for_nodes(ready, requested))
        };
    }

    let mut victims = if old.is_empty() {
        nodes::victims(cx, &new, present - wanted)
    } else if ready >= requested && rollout.phase == Phase::Start {
        nodes::victims(cx, &expendable(active, &old), 1)
    } else if ready >= requested {
        nodes::victims(cx, &old, active.batch())
    } else {
        // Drains that have begun go on, and failed machines serve nothing that could be lost.
        old.iter()
            .copied()
            .filter(|instance| nodes::is_started(cx, instance) || (back && !cx.is_ready(instance)))
            .collect()
    };
    if victims.is_empty() {
        return match health::ready_timeout_cause(cx, revision, new.iter().copied(), rollout.since) {
            Some(cause) => Err(health::not_joining(&cause)),
            None => Ok(working(format!("{ready} of {requested} new nodes are Ready; {} old ones are left", old.len()))),
        };
    }
    if let Some(health) = (!back).then(|| active.reacquire_slot(builder, &victims)).flatten() {
        return Ok(health);
    }
    if rollout.slot_released && !back {
        victims.retain(|instance| nodes::is_started(cx, instance));
    }

    // Without a surge, evicted pods may have nowhere to go until their node has been replaced.
    let purpose = if old.is_empty() || surge == 0 || size == 0 { Purpose::Removal } else { Purpose::Handover };
    let drained = nodes::drain(cx, builder, &victims, purpose)?;
    if drained.paused {
        return Ok(drained.waiting.unwrap_or_else(|| working("draining".to_owned())));
    }
    if rollout.phase == Phase::Start && ready >= requested && !drained.empty.is_empty() {
        // The first launch is asked for only now, however long the drain took.
        active.enter(builder, Phase::Start);
    }
    let (mut desired, mut outdated) = (live.desired, count(&old));
    for instance in
        drained.empty.iter().filter(|instance| ready >= requested || old.is_empty() || !cx.is_ready(instance))
    {
        outdated = (outdated - 1).max(0);
        let decrement = desired > wanted_with(outdated);
        desired -= i32::from(decrement);
        resize::terminate(builder, &[instance], decrement);
    }
    Ok(drained.waiting.unwrap_or_else(|| working(format!("{} old nodes are left", old.len()))))
}

/// Who makes room for the first new node: the machines of a change that this one overtook, before the original ones.
fn expendable<'i>(active: &ActiveRollout<'_>, old: &[&'i Instance]) -> Vec<&'i Instance> {
    let Some(previous) = RollbackTarget::of(active.revision) else { return old.to_vec() };
    let original = LaunchMatcher::of_rollback_target(active.cx.aws, &previous, active.revision);
    let overtaken: Vec<_> = old.iter().copied().filter(|instance| !original.is_up_to_date(instance)).collect();
    if overtaken.is_empty() { old.to_vec() } else { overtaken }
}

fn finish(active: &ActiveRollout<'_>, builder: &mut PlanBuilder, nodes: &DesiredNodes<'_>) -> GroupHealth {
    let ActiveRollout { desired_state, revision, rollout, .. } = active;
    let (size, live) = (nodes.spec.size, revision.sizes().desired);
    builder.resize(revision, size.min.min(live), size.max.max(live), live);
    if rollout.phase == Phase::Back {
        return active.end(builder, None);
    }
    builder.set_state_tags(revision, [(tags::NO_EXECUTE, taints::tag(desired_state.no_execute_taints()))]);
    let mut config = desired_state.config(change_count(revision));
    // A roll does not move subnets, so an edit of them is still to be applied.
    config.subnets = AppliedConfig::of(revision).map_or(config.subnets, |before| before.subnets);
    active.end(builder, Some(config))
}
