//! What a node does between its last pod and its termination: it leaves its load balancers, and its volumes detach.

use jiff::{SignedDuration, Timestamp};

use super::annotation::DrainAnnotation;
use super::evict::draining;
use crate::model::{Node, PodHost};
use crate::plan::{Context, Reason, Wait};

/// Load balancer controllers drop a node for this label. They ignore a cordon.
pub const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// The most that a load balancer is given to find a new target healthy.
const LONGEST_REGISTRATION: SignedDuration = SignedDuration::from_mins(2);

/// Has the node labelled, if a load balancer may send to it.
pub fn exclude(cx: &Context<'_>, node: &Node, annotation: &mut DrainAnnotation) -> Wait {
    if !cx.request.policy.rollout.drain.load_balancer_delay.is_positive() || node.labels.contains_key(EXCLUDED) {
        return Wait::Done;
    }
    match cx.is_behind_load_balancer(node) {
        None => return Wait::Pending(draining(&PodHost::Node(node.name.clone()))),
        Some(false) => {}
        Some(true) if others_are_still_joining(cx, node) => {
            return Wait::progressing(Reason::Draining, "waiting for the other nodes to join their load balancers");
        }
        Some(true) => annotation.excluded = Some(cx.request.now),
    }
    Wait::Done
}

/// Whether the group has nodes to take this one's requests, but none that a load balancer is sure to send to yet.
fn others_are_still_joining(cx: &Context<'_>, node: &Node) -> bool {
    let needed = cx.request.policy.rollout.drain.load_balancer_delay.min(LONGEST_REGISTRATION);
    // A rollback begins by returning the old nodes to their load balancers.
    let returned = cx.change().filter(|record| record.state.is_rolling_back()).map(|record| record.progressed);
    let nodes = cx.target.into_iter().flat_map(|target| target.nodes.values());
    let others = nodes.filter(|it| it.name != node.name && it.ready && !it.labels.contains_key(EXCLUDED));
    let first = others.map(|it| returned.map_or(it.since, |returned| returned.max(it.since))).min();
    first.is_some_and(|since| cx.request.now.duration_since(since) < needed)
}

/// When the load balancers can be taken to have dropped the node, if that is still to come.
pub fn excluded_by(cx: &Context<'_>, annotation: &DrainAnnotation) -> Option<Timestamp> {
    let end = annotation.excluded?.saturating_add(cx.request.policy.rollout.drain.load_balancer_delay).ok()?;
    (cx.request.now < end).then_some(end)
}

/// Waits for the volumes of the pods that have left.
pub fn await_volumes(cx: &Context<'_>, node: &Node, annotation: &DrainAnnotation) -> Wait {
    let (now, timeout) = (cx.request.now, cx.request.policy.rollout.drain.volume_detach_timeout);
    if node.unreachable || is_detach_overdue(cx, annotation.emptied.unwrap_or(now)) {
        return Wait::Done;
    }
    let host = PodHost::Node(node.name.clone());
    match attached_volume(cx, node) {
        None => Wait::Pending(draining(&host)),
        Some(Some(name)) => {
            let message = format!("waiting up to {timeout:#} for volume {name} to detach from {host}");
            Wait::progressing(Reason::Draining, message)
        }
        Some(None) => Wait::Done,
    }
}

/// Whether `volumeDetachTimeout` has passed since a node was emptied.
pub fn is_detach_overdue(cx: &Context<'_>, emptied: Timestamp) -> bool {
    cx.request.now.duration_since(emptied) >= cx.request.policy.rollout.drain.volume_detach_timeout
}

/// A volume that is attached to the node, and that no pod which stays there uses. `None` until that has been read.
pub fn attached_volume<'a>(cx: &Context<'a>, node: &'a Node) -> Option<Option<&'a String>> {
    // A Node's status drops a volume before the detach begins. Its VolumeAttachment goes once that is over.
    let attached = cx.attachments()?.get(&node.name);
    if node.volumes.is_empty() && attached.is_none() {
        return Some(None);
    }
    let host = PodHost::Node(node.name.clone());
    let (resident, others) = cx.resident_pods(&host).zip(cx.pods(&host))?;
    let staying = resident.iter().chain(others).filter(|pod| pod.deletion.is_none());
    let kept = cx.volumes(staying.flat_map(|pod| &pod.claims))?;
    let is_kept = |name: &String| kept.iter().filter_map(|volume| volume.handle.as_ref()).any(|it| name.ends_with(it));
    let mut detaching = attached.into_iter().flatten().filter(|name| kept.iter().all(|volume| volume.name != **name));
    Some(node.volumes.iter().find(|name| !is_kept(name)).or(detaching.next()))
}
