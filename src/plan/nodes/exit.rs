//! What a node does between its last pod and its termination: it leaves its load balancers, and its volumes detach.

use jiff::Timestamp;

use super::annotation::DrainAnnotation;
use super::evict::draining;
use crate::model::{Node, PodHost};
use crate::plan::{Context, Reason, Wait};

/// Load balancer controllers drop a node for this label. They ignore a cordon.
pub const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// Has the node labelled, if a load balancer may send to it. `None` until that is known.
pub fn exclude(cx: &Context<'_>, node: &Node, annotation: &mut DrainAnnotation) -> Option<()> {
    let has_delay = cx.request.policy.rollout.drain.load_balancer_delay.is_positive();
    if has_delay && !node.labels.contains_key(EXCLUDED) && cx.is_behind_load_balancer(node)? {
        annotation.excluded = Some(cx.request.now);
    }
    Some(())
}

/// When the load balancers can be taken to have dropped the node, if that is still to come.
pub fn excluded_by(cx: &Context<'_>, annotation: &DrainAnnotation) -> Option<Timestamp> {
    let end = annotation.excluded?.saturating_add(cx.request.policy.rollout.drain.load_balancer_delay).ok()?;
    (cx.request.now < end).then_some(end)
}

/// Waits for the volumes of the pods that have left. Those of the pods that stay never detach.
pub fn await_volumes(cx: &Context<'_>, node: &Node, annotation: &DrainAnnotation) -> Wait {
    let (now, timeout) = (cx.request.now, cx.request.policy.rollout.drain.volume_detach_timeout);
    if !annotation.had_volumes || node.unreachable || now.duration_since(annotation.emptied.unwrap_or(now)) >= timeout {
        return Wait::Done;
    }
    let host = PodHost::Node(node.name.clone());
    let (Some(resident), Some(others), Some(attachments)) = (cx.resident_pods(&host), cx.pods(&host), cx.attachments())
    else {
        return Wait::Pending(draining(&host));
    };
    let staying = resident.iter().chain(others).filter(|pod| pod.deletion.is_none());
    let Some(kept) = cx.volumes(staying.flat_map(|pod| &pod.claims)) else { return Wait::Pending(draining(&host)) };
    let is_kept = |name: &String| kept.iter().filter_map(|volume| volume.handle.as_ref()).any(|it| name.ends_with(it));
    // A Node's status drops a volume before the detach begins. Its VolumeAttachment goes once that is over.
    let attached = attachments.get(&node.name).into_iter().flatten();
    let mut detaching = attached.filter(|name| kept.iter().all(|volume| volume.name != **name));
    match node.volumes.iter().find(|name| !is_kept(name)).or(detaching.next()) {
        Some(name) => {
            let message = format!("waiting up to {timeout:#} for volume {name} to detach from {host}");
            Wait::progressing(Reason::Draining, message)
        }
        None => Wait::Done,
    }
}
