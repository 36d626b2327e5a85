//! Starts everything that watches the management cluster: the controllers, and the watch of this shard's selector.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::watcher::Event;

use super::cluster::ClusterReconciler;
use super::context::Operator;
use super::group::GroupReconciler;
use super::{controller, triggers};
use crate::api::Kind;
use crate::inputs::objects::cluster_resource;

pub fn start(operator: &Arc<Operator>) {
    // Counting this function as a watch keeps the count above zero until the last real one has started.
    operator.unsynced.send_modify(|count| *count += 1);
    // Other shards' TargetClusters are watched too, to tell them from missing ones and to find duplicates.
    controller::start(operator, ClusterReconciler, None);
    if let Some(selector) = &operator.options.selector {
        operator.unsynced.send_modify(|count| *count += 1);
        operator.spawn(watch_shard(operator.clone(), selector.clone()));
    }
    for kind in Kind::ALL {
        for namespace in operator.options.scopes() {
            controller::start(operator, GroupReconciler(kind), namespace);
        }
    }
    operator.unsynced.send_modify(|count| *count -= 1);
}

/// Keeps the set of TargetClusters that match the selector.
async fn watch_shard(operator: Arc<Operator>, selector: String) {
    let mut events = controller::watch(&operator, &cluster_resource(), None, Some(&selector)).boxed();
    let (mut listed, mut synced) = (BTreeSet::new(), false);
    while let Some(event) = events.next().await {
        let before = operator.selected.lock().clone();
        let mut after = before.clone();
        let list_ended = matches!(event, Event::InitDone);
        match event {
            Event::Init => listed.clear(),
            Event::InitApply(cluster) => {
                listed.insert(cluster.name_any());
                after.insert(cluster.name_any());
            }
            Event::InitDone => after = std::mem::take(&mut listed),
            Event::Apply(cluster) => _ = after.insert(cluster.name_any()),
            Event::Delete(cluster) => _ = after.remove(&cluster.name_any()),
        }
        operator.selected.lock().clone_from(&after);
        for name in before.symmetric_difference(&after) {
            triggers::cluster_and_its_groups(&operator, name);
        }
        if list_ended && !synced {
            synced = true;
            operator.unsynced.send_modify(|count| *count -= 1);
        }
    }
}
