//! Whether a node takes pods. A kubelet is Ready well before that, so a change counts only nodes that serve.

use std::cmp::Reverse;

use crate::model::state::RolloutRecord;
use crate::model::{DaemonSet, Instance, Lifecycle, Node, PodHost, Revision, capacity};
use crate::plan::Context;

/// On a new node that has been seen to serve, until the change ends. Its DaemonSets are not read again.
pub const SERVING: &str = "drover.dev/serving";
/// How many old nodes are read to learn which DaemonSets work.
const OLD_NODES_TO_READ: usize = 3;

pub fn serves(cx: &Context<'_>, instance: &Instance) -> bool {
    cx.is_ready(instance) && obstacle(cx, instance).is_none()
}

pub fn serving_capacity(cx: &Context<'_>, revision: &Revision) -> i32 {
    capacity(revision.instances().filter(|instance| serves(cx, instance)))
}

pub fn has_served(cx: &Context<'_>, instance: &Instance) -> bool {
    cx.node(instance).is_some_and(|node| node.annotations.contains_key(SERVING))
}

/// Whether a node does not serve now, and has not been seen to during the change.
pub fn has_never_served(cx: &Context<'_>, instance: &Instance) -> bool {
    !has_served(cx, instance) && !serves(cx, instance)
}

/// Whether to set or to remove the `SERVING` annotation, if either.
pub fn mark_as_serving(cx: &Context<'_>, instance: &Instance) -> Option<bool> {
    match cx.change() {
        None => Some(false),
        Some(change) => (change.has_added(instance) && serves(cx, instance)).then_some(true),
    }
}

/// What keeps an instance's node from serving, its readiness aside.
pub fn obstacle(cx: &Context<'_>, instance: &Instance) -> Option<String> {
    let node = cx.node(instance)?;
    match instance.lifecycle {
        Lifecycle::InService => {}
        Lifecycle::PendingWait => return Some("a launch lifecycle hook holds its instance".to_owned()),
        _ => return Some("its instance is not InService".to_owned()),
    }
    let is_startup = |taint: &&_| cx.is_startup_taint(taint);
    if let Some(taint) = node.taints.iter().find(is_startup) {
        return Some(format!("no agent has removed its startup taint {}", taint.key));
    }
    // A rollback restores the old nodes as it found them, so the other tests are for new nodes alone.
    let change = cx.change().filter(|change| change.has_added(instance))?;
    if node.unschedulable {
        return Some("it is cordoned, and counts once it is uncordoned".to_owned());
    }
    if has_served(cx, instance) || !node.ready { None } else { missing_daemon(cx, node, change) }
}

/// The instances that were launched since the change in flight started.
pub fn launched_by_change<'a>(cx: &Context<'a>) -> Vec<&'a Instance> {
    let Some(change) = cx.change() else { return Vec::new() };
    cx.live_revisions().flat_map(Revision::instances).filter(|instance| change.has_added(instance)).collect()
}

/// Those of the `count` newest of `old` that lack a DaemonSet which works on other nodes. A change that was cut short may
/// have launched them, and the change in flight would take them for nodes that serve.
pub fn newest_without_daemon<'a>(cx: &Context<'_>, old: &[&'a Instance], count: i32) -> Vec<&'a Instance> {
    let Some(change) = cx.change() else { return Vec::new() };
    let mut newest = old.to_vec();
    newest.sort_by_key(|instance| Reverse(instance.launched()));
    newest.truncate(usize::try_from(count).unwrap_or(0));
    newest.retain(|it| cx.node(it).is_some_and(|node| missing_daemon(cx, node, change).is_some()));
    newest
}

/// Names a DaemonSet that selects the node and is Ready on the old nodes, but is not Ready on this one.
fn missing_daemon(cx: &Context<'_>, node: &Node, change: &RolloutRecord) -> Option<String> {
    let instances = || cx.live_revisions().flat_map(Revision::instances);
    // Where the old nodes have gone, those that have served take their place.
    let old = instances().filter(|it| !change.has_added(it));
    let old = old.chain(instances().filter(|it| change.has_added(it) && has_served(cx, it)));
    let old: Vec<_> = old.filter_map(|it| cx.node(it)).filter(|node| node.ready).take(OLD_NODES_TO_READ).collect();
    if old.is_empty() {
        return None;
    }
    let unread = || Some("its DaemonSets have not been read".to_owned());
    let Some(daemon_sets) = cx.daemon_sets() else { return unread() };
    for daemon_set in daemon_sets.iter().filter(|daemon_set| daemon_set.selects(node)) {
        match is_ready_on(cx, daemon_set, node) {
            None => return unread(),
            Some(true) => continue,
            Some(false) => {}
        }
        let on_old_nodes: Vec<_> = old.iter().map(|old| is_ready_on(cx, daemon_set, old)).collect();
        if on_old_nodes.contains(&Some(true)) {
            return Some(format!("DaemonSet {} is not Ready on it", daemon_set.name));
        }
        if on_old_nodes.contains(&None) {
            return unread();
        }
    }
    None
}

fn is_ready_on(cx: &Context<'_>, daemon_set: &DaemonSet, node: &Node) -> Option<bool> {
    let pods = cx.resident_pods(&PodHost::Node(node.name.clone()))?;
    Some(pods.iter().any(|pod| pod.is_ready && pod.controller.as_ref() == Some(&daemon_set.uid)))
}
