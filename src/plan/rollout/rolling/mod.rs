//! Rolls an Auto Scaling group: surge, wait for Ready, cordon, evict, terminate by id. The way back is the same roll,
//! towards what the `previous` tag names.

use super::{Flight, echo_roll_request};
use crate::api::Disruption;
use crate::model::state::{Config, Phase, Previous, Rollout, epoch};
use crate::model::{AwsStep, Instance, Launch, Mix, Resize, TemplateRef, tags};
use crate::plan::access::Want;
use crate::plan::builder::Draft;
use crate::plan::desired::{NodeGoal, Provided};
use crate::plan::diff::Mold;
use crate::plan::nodes::{self, Purpose};
use crate::plan::{Reason, Stall, Verdict, health, resize, taints};

pub fn advance(flight: &Flight<'_>, draft: &mut Draft) -> Result<Verdict, Stall> {
    let Flight { cx, goal, revision, rollout, own } = flight;
    let live = revision.scaling_group().and_then(|group| group.launch.as_ref());
    let (Some(nodes), Some(live), Some(previous)) = (&goal.nodes, live, Previous::of(revision)) else {
        return Ok(flight.abandon(draft));
    };
    if goal.intent() != rollout.intent
        && let Some(verdict) = follow_edit(flight, draft, nodes, &previous)?
    {
        return Ok(verdict);
    }
    if rollout.phase == Phase::Back {
        let mix = previous.instance_types.clone().zip(live.mix.clone().or_else(|| nodes.mix(None)));
        let mix = mix.map(|(instance_types, mix)| Mix { instance_types, ..mix });
        let launch = Launch { template: previous.template(), mix };
        return roll(flight, draft, nodes, &Mold::of_previous(cx.cloud, &previous, revision), launch);
    }

    flight.assess(draft)?;
    cx.reachable_target()?;
    let mapped = draft.access(cx, own, Want::Provide(goal.group));
    let Provided::Template(id, version) = goal.provide_template(cx, draft, own)? else {
        return Ok(wait(flight, draft, "preparing the launch template"));
    };
    if !mapped {
        return Ok(wait(flight, draft, "preparing the role and its mapping"));
    }
    let launch = Launch { template: TemplateRef::at(&id, version), mix: nodes.mix(live.mix.as_ref()) };
    roll(flight, draft, nodes, &Mold::of_goal(cx.cloud, goal, nodes, revision), launch)
}

fn wait(flight: &Flight<'_>, draft: &mut Draft, message: &str) -> Verdict {
    nodes::hold(flight.cx, draft, flight.revision);
    if flight.rollout.phase == Phase::Start {
        flight.yield_if_stuck(draft);
    }
    Verdict::Working(Reason::RollingOut, message.to_owned())
}

/// The spec was edited under way. A revert needs no gate; anything else is a new change. `None` goes on going back.
fn follow_edit(
    flight: &Flight<'_>,
    draft: &mut Draft,
    nodes: &NodeGoal<'_>,
    previous: &Previous,
) -> Result<Option<Verdict>, Stall> {
    let Flight { cx, goal, revision, rollout, .. } = flight;
    let going_back = rollout.phase == Phase::Back;
    let turn_back = |draft: &mut Draft| Ok((!going_back).then(|| flight.turn_back(draft, None)));
    let mold = Mold::of_goal(cx.cloud, goal, nodes, revision);
    let reverts = mold.makes(&previous.template_id, previous.version, None)
        && previous.instance_types.iter().flatten().all(|name| mold.allows_type(name));
    if reverts {
        return turn_back(draft);
    }
    let (assessment, gates) = match flight.assess(draft).and_then(|found| found.0.goal.preflight(cx).map(|()| found)) {
        Ok(found) => found,
        Err(stall) if rollout.phase == Phase::Proven => return Err(stall),
        Err(_) => return turn_back(draft),
    };
    match gates.all(draft) {
        None => {
            let kind = assessment.change.kind().max(Disruption::Roll);
            flight.note(draft, Rollout::starting(kind, assessment.goal.intent(), rollout.size, flight.now()));
            draft.remember(revision, [(tags::FAILED, None)]);
            echo_roll_request(draft, goal, revision);
            Ok(Some(Verdict::Working(Reason::RollingOut, format!("starting plan {}", gates.id))))
        }
        Some(settling @ Verdict::Working(..)) if !going_back => {
            nodes::hold(cx, draft, revision);
            Ok(Some(settling))
        }
        Some(held) if rollout.phase == Phase::Proven => {
            flight.yield_place(draft);
            Ok(Some(held))
        }
        // What has not proved itself must not stay in force while a gate holds its replacement.
        Some(_) => turn_back(draft),
    }
}

fn count(instances: &[&Instance]) -> i32 {
    i32::try_from(instances.len()).unwrap_or(i32::MAX)
}

fn roll(
    flight: &Flight<'_>,
    draft: &mut Draft,
    nodes: &NodeGoal<'_>,
    mold: &Mold<'_>,
    launch: Launch,
) -> Result<Verdict, Stall> {
    let Flight { cx, revision, rollout, .. } = flight;
    cx.reachable_target()?;
    let (size, live, back) = (rollout.size, revision.sizes(), rollout.phase == Phase::Back);
    let working =
        |message: String| Verdict::Working(if back { Reason::RollingBack } else { Reason::RollingOut }, message);
    let (new, old): (Vec<_>, Vec<_>) = revision.instances().partition(|instance| mold.fits(instance));
    draft.outdated = old.iter().map(|instance| instance.id.clone()).collect();
    draft.protected.extend(new.iter().map(|instance| instance.id.clone()));

    let surge = if size == 0 { 1 } else { cx.request.policy.rollout.max_surge.of(size) };
    let trial = size == 0 && rollout.phase == Phase::Start;
    let wanted_with = |outdated: i32| if trial { 1 } else { size + surge.min(outdated).min(size) };
    let wanted = wanted_with(count(&old));
    let grown = if live.desired > size + surge { live.desired - (wanted - size) } else { 0 };
    if let Some(verdict) = flight.grow(draft, grown) {
        return Ok(verdict);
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
        let verdict = wait(flight, draft, "launching new nodes");
        let sizes = Some(Resize { min: size, max, desired: (desired != live.desired).then_some(desired) });
        let name = revision.name.clone();
        draft.act(AwsStep::UpdateScalingGroup { name, sizes, launch: switching.then_some(launch), subnets: None });
        return Ok(if back { working("restoring the old settings".to_owned()) } else { verdict });
    }
    if let Some(cause) = flight.lateness(draft, revision, new.iter().copied()).filter(|_| !back) {
        return Ok(flight.turn_back(draft, Some(cause)));
    }

    let ready = count(&new.iter().copied().filter(|instance| cx.is_ready(instance)).collect::<Vec<_>>());
    let requested = live.desired - count(&old);
    if rollout.phase == Phase::Start && (ready >= requested && ready > 0) {
        flight.enter(draft, Phase::Proven);
        nodes::hold(cx, draft, revision);
        return Ok(working("the first new nodes are Ready".to_owned()));
    }
    if old.is_empty() && live.desired <= wanted {
        return if ready >= requested || back {
            Ok(finish(flight, draft, nodes))
        } else {
            Ok(health::waiting_for_nodes(ready, requested))
        };
    }

    let mut victims = if old.is_empty() {
        nodes::victims(cx, &new, present - wanted)
    } else if ready >= requested && rollout.phase == Phase::Start {
        nodes::victims(cx, &expendable(flight, &old), 1)
    } else if ready >= requested {
        nodes::victims(cx, &old, flight.batch())
    } else {
        // Drains that have begun go on, and failed machines serve nothing that could be lost.
        old.iter()
            .copied()
            .filter(|instance| nodes::is_started(cx, instance) || (back && !cx.is_ready(instance)))
            .collect()
    };
    if victims.is_empty() {
        return match health::lateness(cx, revision, new.iter().copied(), rollout.since) {
            Some(cause) => Err(health::not_joining(&cause)),
            None => Ok(working(format!("{ready} of {requested} new nodes are Ready; {} old ones are left", old.len()))),
        };
    }
    if let Some(verdict) = (!back).then(|| flight.regain_place(draft, &victims)).flatten() {
        return Ok(verdict);
    }
    if rollout.yielded && !back {
        victims.retain(|instance| nodes::is_started(cx, instance));
    }

    // Without a surge, evicted pods may have nowhere to go until their node has been replaced.
    let purpose = if old.is_empty() || surge == 0 || size == 0 { Purpose::Removal } else { Purpose::Handover };
    let drained = nodes::drain(cx, draft, &victims, purpose)?;
    if drained.paused {
        return Ok(drained.waiting.unwrap_or_else(|| working("draining".to_owned())));
    }
    if rollout.phase == Phase::Start && ready >= requested && !drained.empty.is_empty() {
        // The first launch is asked for only now, however long the drain took.
        flight.enter(draft, Phase::Start);
    }
    let (mut desired, mut outdated) = (live.desired, count(&old));
    for instance in
        drained.empty.iter().filter(|instance| ready >= requested || old.is_empty() || !cx.is_ready(instance))
    {
        outdated = (outdated - 1).max(0);
        let decrement = desired > wanted_with(outdated);
        desired -= i32::from(decrement);
        resize::terminate(draft, &[instance], decrement);
    }
    Ok(drained.waiting.unwrap_or_else(|| working(format!("{} old nodes are left", old.len()))))
}

/// Who makes room for the first new node: the machines of a change that this one overtook, before the original ones.
fn expendable<'i>(flight: &Flight<'_>, old: &[&'i Instance]) -> Vec<&'i Instance> {
    let Some(previous) = Previous::of(flight.revision) else { return old.to_vec() };
    let original = Mold::of_previous(flight.cx.cloud, &previous, flight.revision);
    let overtaken: Vec<_> = old.iter().copied().filter(|instance| !original.fits(instance)).collect();
    if overtaken.is_empty() { old.to_vec() } else { overtaken }
}

fn finish(flight: &Flight<'_>, draft: &mut Draft, nodes: &NodeGoal<'_>) -> Verdict {
    let Flight { goal, revision, rollout, .. } = flight;
    let (size, live) = (nodes.spec.size, revision.sizes().desired);
    draft.resize(revision, size.min.min(live), size.max.max(live), live);
    if rollout.phase == Phase::Back {
        return flight.end(draft, None);
    }
    draft.remember(revision, [(tags::NO_EXECUTE, taints::tag(goal.no_execute_taints()))]);
    let mut config = goal.config(epoch(revision));
    // A roll does not move subnets, so an edit of them is still to be applied.
    config.subnets = Config::of(revision).map_or(config.subnets, |before| before.subnets);
    flight.end(draft, Some(config))
}
