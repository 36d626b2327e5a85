//! What the reconciles of one TargetCluster and its groups share. Clusters share none of it, so none holds up another.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore, watch};

use super::cluster_lease::ClusterLease;
use crate::api::ObjectRef;
use crate::inputs::clients::ClusterClients;
use crate::inputs::objects::StoredCluster;
use crate::model::ClusterLock;
use crate::status::ReconcileError;

const URGENT_RECONCILES: usize = 16;
const DRIFT_CHECKS: usize = 4;

pub struct ClusterContext {
    /// The clients that the TargetCluster's reconcile last made, and the version of the object that they are for.
    clients: watch::Sender<Option<(ClusterVersion, Result<ClusterClients, ReconcileError>)>>,
    /// Edits and rollouts have permits of their own, so they never queue behind drift checks.
    pub urgent_permits: Semaphore,
    pub drift_permits: Semaphore,
    /// Held from reading aws-auth until writing it. Otherwise groups that are created together would keep conflicting.
    pub aws_auth: tokio::sync::Mutex<()>,
    pub lease: ClusterLease,
    locks: Mutex<BTreeMap<ClusterLock, Weak<tokio::sync::Mutex<()>>>>,
    /// Each group's instance ids, which say whom a change to a node concerns.
    instances: Mutex<HashMap<ObjectRef, BTreeSet<String>>>,
}

/// The parts of a TargetCluster that its clients depend on.
#[derive(PartialEq)]
struct ClusterVersion {
    uid: Option<String>,
    generation: Option<i64>,
    pinned_arn: Option<String>,
}

impl ClusterVersion {
    fn of(cluster: &StoredCluster) -> Self {
        let meta = &cluster.object.metadata;
        Self { uid: meta.uid.clone(), generation: meta.generation, pinned_arn: cluster.pin().map(str::to_owned) }
    }
}

impl Default for ClusterContext {
    fn default() -> Self {
        Self {
            clients: watch::Sender::new(None),
            urgent_permits: Semaphore::new(URGENT_RECONCILES),
            drift_permits: Semaphore::new(DRIFT_CHECKS),
            aws_auth: tokio::sync::Mutex::default(),
            lease: ClusterLease::default(),
            locks: Mutex::default(),
            instances: Mutex::default(),
        }
    }
}

impl ClusterContext {
    /// Hands clients, or the reason for having none, to the groups. Returns whether that replaces a different target
    /// client or error, in which case the groups need a reconcile.
    pub fn set_clients(&self, cluster: &StoredCluster, clients: Result<ClusterClients, ReconcileError>) -> bool {
        let identity = |clients: &Result<ClusterClients, ReconcileError>| match clients {
            Ok(clients) => clients.target.as_ref().map(Arc::as_ptr).map_err(Clone::clone),
            Err(error) => Err(error.clone()),
        };
        let new = identity(&clients);
        let old = self.clients.send_replace(Some((ClusterVersion::of(cluster), clients)));
        old.is_some_and(|(_, old)| identity(&old) != new)
    }

    /// The clients for this version of the TargetCluster, or `None` if it has not been reconciled yet.
    pub fn clients(&self, cluster: &StoredCluster) -> Option<Result<ClusterClients, ReconcileError>> {
        let held = self.clients.borrow();
        let (version, clients) = held.as_ref()?;
        (*version == ClusterVersion::of(cluster)).then(|| clients.clone())
    }

    /// A future that ends at the first `set_clients` after this call.
    pub fn clients_changed(&self) -> impl Future<Output = ()> + use<> {
        let mut changes = self.clients.subscribe();
        async move { _ = changes.changed().await }
    }

    /// Takes the locks in sorted order, so that two groups cannot deadlock.
    pub async fn lock(&self, locks: &BTreeSet<ClusterLock>) -> Vec<OwnedMutexGuard<()>> {
        let mut held = Vec::new();
        for lock in locks {
            held.push(self.mutex_of(lock).lock_owned().await);
        }
        held
    }

    fn mutex_of(&self, lock: &ClusterLock) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.locks.lock();
        locks.retain(|_, mutex| mutex.strong_count() > 0);
        let mutex = locks.get(lock).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(lock.clone(), Arc::downgrade(&mutex));
        mutex
    }

    pub fn set_instances(&self, group: &ObjectRef, ids: BTreeSet<String>) {
        let mut instances = self.instances.lock();
        if ids.is_empty() {
            instances.remove(group);
        } else {
            instances.insert(group.clone(), ids);
        }
    }

    pub fn group_of(&self, instance_id: &str) -> Option<ObjectRef> {
        self.instances.lock().iter().find(|(_, ids)| ids.contains(instance_id)).map(|(group, _)| group.clone())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_lock_is_held_by_one_group_at_a_time() {
        let context = ClusterContext::default();
        let role = |name: &str| BTreeSet::from([ClusterLock::Role(name.to_owned())]);
        let held = context.lock(&role("a")).await;
        assert!(context.lock(&role("a")).now_or_never().is_none());
        assert!(context.lock(&role("b")).now_or_never().is_some());
        drop(held);
        assert!(context.lock(&role("a")).now_or_never().is_some());
    }
}
