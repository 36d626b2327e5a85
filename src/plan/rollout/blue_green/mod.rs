//! Replaces a revision: create its successor at the live size, wait for its nodes, drain the old, delete it.

use super::Flight;
use crate::api::Disruption;
use crate::model::state::{Failure, Phase, Rollout};
use crate::model::{Detail, Identity, Revision, Sizes, State, describe_issues, tags};
use crate::plan::builder::Draft;
use crate::plan::create::{self, Blueprint};
use crate::plan::desired::Goal;
use crate::plan::nodes::{self, Purpose, Tenants};
use crate::plan::{Context, Reason, Stall, Verdict, delete, diff, health, resize};

/// Two revisions with no record of a replacement: someone removed a tag, or the successor showed up after its change
/// was called off. It takes over only if the spec still asks for it.
pub fn resume(cx: &Context<'_>, draft: &mut Draft, old: &Revision, new: Option<&Revision>) -> Verdict {
    let size = old.sizes().desired.max(new.map_or(0, |new| new.sizes().desired));
    let intent = new.and_then(|new| Rollout::of(&new.tags)).map_or_else(|| "unknown".to_owned(), |it| it.intent);
    let rollout = Rollout::starting(Disruption::Replace, intent, size, cx.request.now);
    draft.remember(old, [(tags::ROLLOUT, Some(rollout.to_string()))]);
    Verdict::Working(Reason::RollingOut, "resuming a replacement".to_owned())
}

pub fn advance(flight: &Flight<'_>, draft: &mut Draft, successor: Option<&Revision>) -> Result<Verdict, Stall> {
    match (flight.rollout.phase, successor) {
        (Phase::Successor, _) => settle(flight, draft),
        (Phase::Back, _) => go_back(flight, draft, successor),
        (_, None) => create_successor(flight, draft),
        (_, Some(successor)) => hand_over(flight, draft, successor),
    }
}

/// Its minimum keeps the autoscaler off the empty new nodes. A group at zero gets one on trial.
fn successor_sizes(flight: &Flight<'_>, live: i32) -> Sizes {
    let Some(nodes) = &flight.goal.nodes else { return Sizes::default() };
    let min = flight.rollout.size.max(1);
    Sizes { min, max: nodes.spec.size.max.max(min).max(live), desired: min.max(live) }
}

fn grow(flight: &Flight<'_>, draft: &mut Draft) -> Option<Verdict> {
    // A roll that became a replacement has left its surge in the desired size.
    let surged = flight.revision.tags.contains_key(tags::PREVIOUS);
    flight.grow(draft, if surged { 0 } else { flight.revision.sizes().desired })
}

fn successor_tag(flight: &Flight<'_>) -> String {
    Rollout { yielded: false, ..flight.rollout.entering(Phase::Successor, flight.rollout.started) }.to_string()
}

/// The revision, other than the flight's own, that AWS is still deleting.
fn await_departure(flight: &Flight<'_>, draft: &mut Draft) -> Option<Result<Verdict, Stall>> {
    flight.own.iter().find(|revision| revision.is_going()).map(|going| delete::remove(flight.cx, draft, going))
}

fn create_successor(flight: &Flight<'_>, draft: &mut Draft) -> Result<Verdict, Stall> {
    let Flight { cx, own, revision, rollout, .. } = flight;
    if let Some(verdict) = await_departure(flight, draft) {
        return verdict;
    }
    let Some(goal) = flight.confirm(draft) else { return Ok(flight.abandon(draft)) };
    if rollout.phase != Phase::Start {
        flight.enter(draft, Phase::Start);
        return Ok(Verdict::Working(Reason::RollingOut, "the successor is gone, and is made again".to_owned()));
    }
    if let Some(verdict) = grow(flight, draft) {
        return Ok(verdict);
    }
    flight.yield_if_stuck(draft);

    let (identity, number) = (&cx.request.identity, create::next_number(own));
    let name = match goal.nodes {
        Some(_) => identity.revision_name(number),
        None => identity.profile_name_before(number, &revision.name).ok_or_else(|| {
            let message = format!("no name of drover's sorts before {}, so a successor would get no pods; create a second FargateProfile and delete this one", revision.name);
            Stall::new(Reason::InvalidSpec, message)
        })?,
    };
    let desired = revision.tags.get_key_value(tags::DESIRED).map(|(key, value)| (key.clone(), value.clone()));
    let tags = desired.into_iter().chain([(tags::ROLLOUT.to_owned(), successor_tag(flight))]).collect();
    create::revision(cx, draft, &goal, own, Blueprint { name, sizes: successor_sizes(flight, 0), tags })
}

fn is_wanted(flight: &Flight<'_>, successor: &Revision) -> bool {
    let Flight { cx, goal, own, rollout, .. } = flight;
    Goal::new(cx, goal.group, own, true).is_ok_and(|next| {
        next.intent() == rollout.intent
            || diff::differences(cx, &next, own, successor).is_ok_and(|change| change.is_empty())
    })
}

fn hand_over(flight: &Flight<'_>, draft: &mut Draft, successor: &Revision) -> Result<Verdict, Stall> {
    let Flight { cx, revision, rollout, .. } = flight;
    cx.reachable_target()?;
    // For the preview alone: the successor is judged below.
    flight.assess(draft).ok();
    draft.outdated = revision.instances().map(|instance| instance.id.clone()).collect();
    draft.protected.extend(successor.instances().map(|instance| instance.id.clone()));
    if !is_wanted(flight, successor) && !is_past_return(cx, revision, successor) {
        return Ok(flight.turn_back(draft, None));
    }
    if let Some(cause) = failure(flight, draft, successor) {
        return Ok(flight.turn_back(draft, Some(cause)));
    }

    let waiting = |message: String| Ok(Verdict::Working(Reason::RollingOut, message));
    let mut sized = true;
    if successor.has_machines() {
        if let Some(verdict) = grow(flight, draft) {
            return Ok(verdict);
        }
        let sizes = successor_sizes(flight, successor.sizes().desired);
        let desired = revision.tags.get(tags::DESIRED).cloned();
        draft.remember(successor, [(tags::ROLLOUT, Some(successor_tag(flight))), (tags::DESIRED, desired)]);
        sized = draft.resize(successor, sizes.min, sizes.max, sizes.desired) & delete::freeze(draft, revision);
        let ready = health::ready_capacity(cx, successor);
        if ready < sizes.min {
            nodes::hold(cx, draft, revision);
            return waiting(format!("{ready} of {} nodes of {} are Ready", sizes.min, successor.name));
        }
    }
    if successor.state == State::Creating || (!sized && rollout.phase == Phase::Start) {
        return waiting(format!("waiting for {}", successor.name));
    }
    if rollout.phase == Phase::Start {
        flight.enter(draft, Phase::Proven);
        return waiting(format!("{} is ready to take over", successor.name));
    }

    let instances: Vec<_> = revision.instances().collect();
    let draining = if revision.has_machines() {
        match flight.regain_place(draft, &instances) {
            None => {
                let batch = if rollout.yielded { 0 } else { flight.batch() };
                nodes::drain_all(cx, draft, &instances, batch, Purpose::Handover)?
            }
            held => held,
        }
    } else {
        nodes::profile(cx, draft, revision, Some(successor), rollout.since)?
    };
    draining.map_or_else(|| delete::remove(cx, draft, revision), Ok)
}

/// Pods can leave a profile within their budgets only for one that sorts before it (FG-8). So a successor that runs
/// pods, and would take all the others, takes over even when it is no longer wanted, and is then replaced in turn.
fn is_past_return(cx: &Context<'_>, old: &Revision, successor: &Revision) -> bool {
    let (Detail::Fargate(before), Detail::Fargate(after)) = (&old.detail, &successor.detail) else { return false };
    before.iter().all(|selector| after.contains(selector)) && !Tenants::of(cx, &successor.name).placed.is_empty()
}

fn failure(flight: &Flight<'_>, draft: &mut Draft, successor: &Revision) -> Option<String> {
    let (cx, name) = (flight.cx, &successor.name);
    if successor.state == State::CreateFailed {
        return Some(format!("EKS could not create {name}: {}", describe_issues(&successor.issues)));
    }
    let timeout = cx.request.policy.rollout.ready_timeout;
    // Nodes beyond the size that it takes over are the autoscaler's, and prove nothing against the change.
    let serves =
        flight.rollout.phase == Phase::Proven && health::ready_capacity(cx, successor) >= flight.rollout.size.max(1);
    if serves || !cx.is_overdue(successor.created, timeout) {
        return None;
    }
    let Tenants { placed, waiting } = Tenants::of(cx, &successor.name);
    if let Some(pod) = waiting.iter().find(|pod| placed.is_empty() && cx.is_overdue(pod.created, timeout)) {
        return Some(format!("Fargate did not start pod {}/{} within {timeout:#}", pod.id.namespace, pod.id.name));
    }
    let unborn = successor.state == State::Creating && successor.scaling_group().is_none();
    flight
        .lateness(draft, successor, successor.instances())
        .or_else(|| unborn.then(|| format!("EKS did not create {name} within {timeout:#}")))
}

/// The name of the successor that a Fargate profile is turning back from, which may be gone already.
pub fn abandoned_profile(identity: &Identity, old: &Revision) -> Option<String> {
    Rollout::of(&old.tags).filter(|rollout| rollout.phase == Phase::Back && !old.has_machines())?;
    identity.profile_name_before(create::next_number(&[old]), &old.name)
}

/// The old revision gets its bounds and its nodes back before the successor is drained.
fn go_back(flight: &Flight<'_>, draft: &mut Draft, successor: Option<&Revision>) -> Result<Verdict, Stall> {
    let Flight { cx, goal, revision, rollout, .. } = flight;
    let working = |message: &str| Ok(Verdict::Working(Reason::RollingBack, message.to_owned()));
    let mut restored = true;
    if let Some(nodes) = goal.nodes.as_ref().filter(|_| revision.state != State::CreateFailed) {
        let grown =
            successor.map(|successor| successor.sizes().desired).filter(|desired| *desired > rollout.size.max(1));
        let desired = revision.sizes().desired.max(rollout.size).max(grown.unwrap_or(0));
        restored = draft.resize(revision, nodes.spec.size.min.min(desired), nodes.spec.size.max.max(desired), desired);
    }
    let Some(successor) = successor else {
        if let Some(name) = abandoned_profile(&cx.request.identity, revision) {
            nodes::evict_stranded(cx, draft, &name)?;
        }
        return await_departure(flight, draft).unwrap_or_else(|| Ok(flight.end(draft, None)));
    };
    draft.outdated = successor.instances().map(|instance| instance.id.clone()).collect();

    // A profile's pods can move back only once it is gone (FG-8), so evicting them first would gain nothing.
    if successor.has_machines() {
        let cordoned = revision
            .instances()
            .filter_map(|instance| cx.node(instance))
            .any(|node| node.annotations.contains_key(nodes::CORDONED));
        let ready = health::ready_capacity(cx, revision);
        if cordoned || (health::ready_capacity(cx, successor) > 0 && (!restored || ready < revision.sizes().desired)) {
            return await_old_nodes(flight, draft, successor);
        }
        let instances: Vec<_> = successor.instances().collect();
        let purpose = if rollout.size == 0 { Purpose::Removal } else { Purpose::Handover };
        if let Some(verdict) = nodes::drain_all(cx, draft, &instances, flight.batch(), purpose)? {
            return Ok(verdict);
        }
    }
    delete::remove(cx, draft, successor)?;
    working(&format!("deleting {}", successor.name))
}

/// If the old capacity cannot be had again, asking for the successor once more is the way out.
fn await_old_nodes(flight: &Flight<'_>, draft: &mut Draft, successor: &Revision) -> Result<Verdict, Stall> {
    let Flight { cx, revision, rollout, .. } = flight;
    let overdue = rollout.yielded || cx.is_overdue(rollout.since, cx.request.policy.rollout.ready_timeout);
    let late = health::lateness(cx, revision, revision.instances(), rollout.since);
    let Some(cause) = late.or_else(|| health::launch_failure(revision).filter(|_| overdue)) else {
        return Ok(Verdict::Working(Reason::RollingBack, "bringing back the old nodes".to_owned()));
    };
    if Failure::of(revision).is_some() || !is_wanted(flight, successor) {
        return Err(health::not_joining(&format!(
            "{} stays, since the old nodes are not back: {cause}",
            successor.name
        )));
    }
    flight.enter(draft, Phase::Start);
    Ok(Verdict::Working(Reason::RollingOut, "the spec asks for the successor again".to_owned()))
}

/// The successor stands alone: its trial node goes, and its bounds become the spec's.
fn settle(flight: &Flight<'_>, draft: &mut Draft) -> Result<Verdict, Stall> {
    let Flight { cx, goal, revision, rollout, .. } = flight;
    draft.protected.extend(revision.instances().map(|instance| instance.id.clone()));
    if let Some(verdict) = await_departure(flight, draft) {
        return verdict;
    }
    let settling = Verdict::Working(Reason::RollingOut, "restoring the bounds".to_owned());
    if let Some(nodes) = goal.nodes.as_ref().filter(|_| revision.state != State::CreateFailed) {
        if !revision.takes_updates() {
            nodes::hold(cx, draft, revision);
            return Ok(settling);
        }
        let (size, live) = (nodes.spec.size, revision.sizes().desired);
        let desired = if rollout.size == 0 && live == 1 && size.min == 0 { 0 } else { live };
        let to = Sizes { min: size.min.min(desired), max: size.max.max(desired), desired };
        if let Some(verdict) = resize::shrink(cx, draft, revision, to)? {
            return Ok(verdict);
        }
        if !draft.resize(revision, to.min, to.max, to.desired) {
            return Ok(settling);
        }
    }
    Ok(flight.abandon(draft))
}
