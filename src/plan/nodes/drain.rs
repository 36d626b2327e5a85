//! Cordons nodes and empties them.

use super::annotation::{CORDONED, DrainAnnotation, is_draining};
use super::evict::{await_scheduling, draining, evict, has_stopped};
use super::order::choose;
use crate::api::Taint;
use crate::model::{ClusterState, Instance, Node, PendingPod, Pod, PodHost};
use crate::plan::builder::{NodeIntent, PlanBuilder};
use crate::plan::{Context, GroupHealth, Reason, Stall, Wait};

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The capacity goes for good, so pods may have nowhere to go.
    Removal,
    /// Other nodes take the pods, and the drain pauses if they do not.
    Handover,
    /// Only the pods that these taints would evict must go. An emptied node gets the taints, and is uncordoned.
    Taints(&'a [&'a Taint]),
}

pub struct Drained<'a> {
    /// The instances that hold no pod that must move.
    pub empty: Vec<&'a Instance>,
    /// `Done` once all are empty, and the pods that left have nodes where the purpose needs that.
    pub progress: Wait,
    /// Evicted pods have no node yet, so no more may be evicted.
    pub paused: bool,
}

/// Cordons the nodes of `instances`, and evicts their pods.
pub fn drain<'a>(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    instances: &[&'a Instance],
    purpose: Purpose<'_>,
) -> Result<Drained<'a>, Stall> {
    if instances.is_empty() {
        return Ok(Drained { empty: Vec::new(), progress: Wait::Done, paused: false });
    }
    let target = cx.reachable_target()?;
    builder.set_draining();
    let scheduling = match purpose {
        Purpose::Handover => await_replacement_pods(cx, target),
        Purpose::Removal | Purpose::Taints(_) => Wait::Done,
    };
    let paused = scheduling.is_pending();
    let (mut empty, mut waits) = (Vec::new(), Vec::from_iter(scheduling.pending()));
    for instance in instances {
        let Some(node) = cx.node(instance) else {
            empty.push(*instance);
            continue;
        };
        let host = PodHost::Node(node.name.clone());
        let mut annotation = DrainAnnotation::of(node).unwrap_or_else(|| DrainAnnotation::new(cx.request.now));
        let pods = pods_to_move(cx, target, node, purpose);
        match &pods {
            None => waits.push(draining(&host)),
            Some(pods) if pods.is_empty() => empty.push(*instance),
            Some(_) if paused => {}
            Some(pods) => {
                annotation.add(pods);
                waits.push(evict(cx, builder, pods, &host, annotation.started));
            }
        }
        let intent = match (purpose, pods.as_deref()) {
            (Purpose::Taints(taints), Some([])) => NodeIntent::Taint(taints.iter().copied().cloned().collect()),
            _ => NodeIntent::Drain { annotation: annotation.to_string() },
        };
        builder.nodes.set(instance, intent);
    }
    Ok(Drained { empty, progress: most_urgent(waits), paused })
}

/// Cordons all of `instances`, so that no pod moves twice, and drains `batch` of them at a time.
pub fn drain_in_batches(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    instances: &[&Instance],
    batch: i32,
    purpose: Purpose<'_>,
) -> Result<Wait, Stall> {
    builder.nodes.cordon(instances.iter().copied());
    let (started, unstarted): (Vec<&Instance>, Vec<&Instance>) =
        instances.iter().partition(|instance| is_draining(cx, instance) || cx.node(instance).is_none());
    let drained = drain(cx, builder, &started, purpose)?;
    let busy = i32::try_from(started.len() - drained.empty.len()).unwrap_or(i32::MAX);
    let room = if drained.paused { 0 } else { batch.saturating_sub(busy) };
    let mut next = choose(cx, &unstarted, i32::MAX);
    next.truncate(usize::try_from(room).unwrap_or(0));
    let progress = drained.progress.and(drain(cx, builder, &next, purpose)?.progress);
    if unstarted.len() > next.len() {
        return Ok(progress.and(Wait::progressing(Reason::Draining, "draining nodes")));
    }
    Ok(progress)
}

/// Whether a node's drain has begun, and it still has pods or has evicted some that have no node yet.
pub fn is_drain_unfinished(cx: &Context<'_>, instance: &Instance) -> bool {
    let (Some(target), Some(node)) = (cx.target, cx.node(instance)) else { return false };
    let mut pods = target.pods.get(&PodHost::Node(node.name.clone())).into_iter().flatten();
    is_draining(cx, instance)
        && (pods.any(|pod| !has_stopped(cx, pod, Some(node))) || await_replacement_pods(cx, target).is_pending())
}

/// The pods that must still leave a node. `None` until they have been listed behind a cordon, since more could arrive.
fn pods_to_move<'a>(
    cx: &Context<'_>,
    target: &'a ClusterState,
    node: &Node,
    purpose: Purpose<'_>,
) -> Option<Vec<&'a Pod>> {
    if !node.unschedulable || !node.annotations.contains_key(CORDONED) {
        return None;
    }
    let must_move = |pod: &Pod| match purpose {
        Purpose::Taints(taints) => !taints.iter().all(|taint| pod.tolerates(taint)),
        Purpose::Removal | Purpose::Handover => true,
    };
    let pods = target.pods.get(&PodHost::Node(node.name.clone()))?;
    Some(pods.iter().filter(|pod| must_move(pod) && !has_stopped(cx, pod, Some(node))).collect())
}

/// Waits until every pod that replaces an evicted one has a node.
fn await_replacement_pods(cx: &Context<'_>, target: &ClusterState) -> Wait {
    let drains: Vec<_> = target.nodes.values().filter_map(DrainAnnotation::of).collect();
    let evicted_at =
        |pod: &PendingPod| drains.iter().filter(|drain| drain.is_replacement(pod)).map(|drain| drain.started).min();
    let replacements = target.pending.iter().filter_map(|pod| Some((pod, evicted_at(pod)?)));
    match replacements.min_by_key(|(pod, _)| (!pod.unschedulable, &pod.id)) {
        Some((pod, since)) => await_scheduling(cx, &pod.id, since, pod.unschedulable),
        None => Wait::Done,
    }
}

/// The wait to report: a stall, then whatever holds a drain, then plain progress.
fn most_urgent(waits: Vec<GroupHealth>) -> Wait {
    let rank = |health: &GroupHealth| match health {
        GroupHealth::Stalled(_) => 0,
        GroupHealth::Progressing(Reason::Draining, _) => 2,
        _ => 1,
    };
    waits.into_iter().min_by_key(rank).map_or(Wait::Done, Wait::Pending)
}
