//! Keeps the rosters in step with the management cluster, and wakes whoever a change concerns.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use tracing::warn;

use super::store::{Admitted, Trigger, is_edit};
use super::{Operator, cluster, group};
use crate::api::{Access, Kind, ObjectRef};
use crate::inputs::management;
use crate::inputs::objects::{StoredCluster, StoredGroup, cluster_resource, group_resource, has_finalizer};

/// Untyped objects are large, so few are held at once.
const PAGE_SIZE: u32 = 100;

/// A namespace, empty for a TargetCluster, and a name.
type Name = (String, String);

enum WatchEvent {
    Present {
        name: Name,
        raw: Box<DynamicObject>,
        listed: bool,
    },
    Gone(Name),
    /// A list has ended. Whatever it did not hold is gone.
    Listed(BTreeSet<Name>),
}

pub fn start(operator: &Arc<Operator>) {
    follow(operator, &cluster_resource(), None, None, on_cluster);
    if let Some(selector) = &operator.options.selector {
        // Other shards' TargetClusters are watched too, to tell them from missing ones and to find duplicates.
        follow(operator, &cluster_resource(), None, Some(selector), on_selected);
    }
    for kind in Kind::ALL.iter().copied() {
        for namespace in operator.options.scopes() {
            let scope = namespace.map(str::to_owned);
            let sink = move |operator: &Arc<Operator>, event| on_group(operator, kind, scope.as_deref(), event);
            follow(operator, &group_resource(kind), namespace, None, sink);
        }
    }
    operator.unlisted.send_modify(|count| *count -= 1);
}

fn follow(
    operator: &Arc<Operator>,
    resource: &ApiResource,
    namespace: Option<&str>,
    selector: Option<&String>,
    sink: impl Fn(&Arc<Operator>, WatchEvent) + Send + 'static,
) {
    let config = watcher::Config { label_selector: selector.cloned(), ..Default::default() }.page_size(PAGE_SIZE);
    let api = management::api(&operator.management.client, resource, namespace);
    let mut events = watcher::watcher(api, config).default_backoff().boxed();
    let (kind, shared) = (resource.kind.clone(), operator.clone());
    operator.unlisted.send_modify(|count| *count += 1);
    operator.spawn(async move {
        let (mut listing, mut first_list) = (BTreeSet::new(), true);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listing.clear(),
                Ok(Event::InitApply(raw)) => {
                    listing.insert(name_of(&raw));
                    sink(&shared, WatchEvent::Present { name: name_of(&raw), raw: Box::new(raw), listed: true });
                }
                Ok(Event::InitDone) => {
                    sink(&shared, WatchEvent::Listed(std::mem::take(&mut listing)));
                    if std::mem::take(&mut first_list) {
                        shared.unlisted.send_modify(|count| *count -= 1);
                    }
                }
                Ok(Event::Apply(raw)) => {
                    sink(&shared, WatchEvent::Present { name: name_of(&raw), raw: Box::new(raw), listed: false });
                }
                Ok(Event::Delete(raw)) => sink(&shared, WatchEvent::Gone(name_of(&raw))),
                Err(error) => warn!(kind, %error, "a watch of the management cluster failed and will be resumed"),
            }
        }
    });
}

fn name_of(raw: &DynamicObject) -> Name {
    (raw.metadata.namespace.clone().unwrap_or_default(), raw.metadata.name.clone().unwrap_or_default())
}

fn on_group(operator: &Arc<Operator>, kind: Kind, scope: Option<&str>, event: WatchEvent) {
    let key = |(namespace, name): Name| ObjectRef { kind, namespace, name };
    let remove = |key: &ObjectRef| {
        if let Some(group) = operator.groups.remove(key) {
            wake_neighbours(operator, &group);
        }
    };
    match event {
        WatchEvent::Present { name, raw, listed } => {
            let (key, group) = (key(name), Arc::new(StoredGroup::decode(kind, *raw)));
            let Some(Admitted { seat, previous, new_seat }) = operator.groups.admit(key.clone(), group.clone(), listed)
            else {
                return;
            };
            let previous = previous.as_deref();
            let edited = previous.is_none_or(|previous| is_edit(previous.as_ref(), group.object.meta()));
            if new_seat {
                operator.spawn(group::work(operator.clone(), key, seat));
            } else if edited {
                seat.wake(Trigger::Edit);
            } else if previous.is_some_and(|previous| was_stripped(previous, &group)) {
                seat.wake(Trigger::Cached);
            }
            if edited {
                previous.into_iter().chain([&*group]).for_each(|group| wake_neighbours(operator, group));
            }
        }
        WatchEvent::Gone(name) => remove(&key(name)),
        WatchEvent::Listed(names) => {
            let names: BTreeSet<_> = names.into_iter().map(key).collect();
            let covered = |key: &ObjectRef| key.kind == kind && scope.is_none_or(|scope| scope == key.namespace);
            let gone = operator.groups.filter(|key, _| covered(key) && !names.contains(key));
            gone.iter().for_each(|(key, _)| remove(key));
        }
    }
}

/// Someone wiped its status, or took its finalizer off.
fn was_stripped(old: &StoredGroup, new: &StoredGroup) -> bool {
    (!old.status.conditions.is_empty() && new.status.conditions.is_empty())
        || (has_finalizer(old.as_ref()) && !has_finalizer(new.as_ref()))
}

/// Its TargetCluster counts it, and the groups of its namespace share a grant with it.
pub fn wake_neighbours(operator: &Operator, group: &StoredGroup) {
    let name = group.object.cluster().to_owned();
    operator.clusters.wake(&name, Trigger::Cached);
    if operator.clusters.get(&name).is_some_and(|cluster| cluster.object.spec.access == Access::Granted) {
        let namespace = group.object.object_ref().namespace;
        operator
            .groups
            .wake_where(Trigger::Cached, |key, other| key.namespace == namespace && other.object.cluster() == name);
    }
}

fn on_cluster(operator: &Arc<Operator>, event: WatchEvent) {
    let remove = |name: &String| {
        if let Some(cluster) = operator.clusters.remove(name) {
            operator.sites.lock().remove(name);
            wake_dependants(operator, &cluster);
        }
    };
    match event {
        WatchEvent::Present { name: (_, name), raw, listed } => {
            let cluster = Arc::new(StoredCluster::decode(*raw));
            let Some(Admitted { seat, previous, new_seat }) =
                operator.clusters.admit(name.clone(), cluster.clone(), listed)
            else {
                return;
            };
            let previous = previous.as_deref();
            let edited = previous.is_none_or(|previous| is_edit(previous.as_ref(), &cluster.object.metadata));
            if new_seat {
                operator.spawn(cluster::work(operator.clone(), name, seat));
            } else {
                seat.wake(if edited { Trigger::Edit } else { Trigger::Cached });
            }
            if edited {
                previous.into_iter().chain([&*cluster]).for_each(|cluster| wake_dependants(operator, cluster));
            }
        }
        WatchEvent::Gone((_, name)) => remove(&name),
        WatchEvent::Listed(names) => {
            let gone = operator.clusters.filter(|name, _| !names.contains(&(String::new(), name.clone())));
            gone.iter().for_each(|(name, _)| remove(name));
        }
    }
}

/// Its groups, and the TargetClusters that may have the same ARN with theirs, since one of them may have become a duplicate or
/// ceased to be one.
pub fn wake_dependants(operator: &Operator, cluster: &StoredCluster) {
    // The first passes are about to run anyway, and those of objects at rest are meant to be cheap.
    if *operator.unlisted.borrow() > 0 {
        return;
    }
    operator.wake_groups(cluster.name(), Trigger::Edit);
    let same_arn = |other: &StoredCluster| other.pin().is_none() || other.pin() == cluster.pin();
    for (name, _) in operator.clusters.filter(|name, other| name != cluster.name() && same_arn(other)) {
        operator.clusters.wake(&name, Trigger::Cached);
        operator.wake_groups(&name, Trigger::Cached);
    }
}

fn on_selected(operator: &Arc<Operator>, event: WatchEvent) {
    let before = operator.selected.lock().clone();
    let mut after = before.clone();
    match event {
        WatchEvent::Present { name: (_, name), .. } => _ = after.insert(name),
        WatchEvent::Gone((_, name)) => _ = after.remove(&name),
        WatchEvent::Listed(names) => after = names.into_iter().map(|(_, name)| name).collect(),
    }
    operator.selected.lock().clone_from(&after);
    for name in before.symmetric_difference(&after) {
        operator.clusters.wake(name, Trigger::Cached);
        operator.wake_groups(name, Trigger::Cached);
    }
}
