//! What the workers of one TargetCluster share. Nothing here is shared between clusters, so none can hold up another.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use kube::api::ObjectMeta;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore, watch};

use crate::api::ObjectRef;
use crate::inputs::clients::ClusterClients;
use crate::inputs::objects::StoredCluster;
use crate::model::ClusterLock;
use crate::status::ReconcileError;

const URGENT_RECONCILES: usize = 16;
const DRIFT_CHECKS: usize = 4;

pub struct ClusterContext {
    /// Written by the TargetCluster's worker, with the version of the object that it holds for.
    clients: watch::Sender<Option<(Stamp, Result<ClusterClients, ReconcileError>)>>,
    /// Edits and rollouts have a lane of their own, so they never queue behind drift checks.
    pub urgent_permits: Semaphore,
    pub drift_permits: Semaphore,
    /// Held from reading aws-auth until writing it, or groups made together would keep spoiling each other's swaps.
    pub aws_auth: tokio::sync::Mutex<()>,
    locks: Mutex<BTreeMap<ClusterLock, Weak<tokio::sync::Mutex<()>>>>,
    instances: Mutex<HashMap<ObjectRef, BTreeSet<String>>>,
}

#[derive(PartialEq)]
struct Stamp(Option<String>, Option<i64>, Option<String>);

impl Stamp {
    fn of(cluster: &StoredCluster) -> Self {
        let ObjectMeta { uid, generation, .. } = &cluster.object.metadata;
        Self(uid.clone(), *generation, cluster.pin().map(str::to_owned))
    }
}

impl Default for ClusterContext {
    fn default() -> Self {
        Self {
            clients: watch::Sender::new(None),
            urgent_permits: Semaphore::new(URGENT_RECONCILES),
            drift_permits: Semaphore::new(DRIFT_CHECKS),
            aws_auth: tokio::sync::Mutex::default(),
            locks: Mutex::default(),
            instances: Mutex::default(),
        }
    }
}

impl ClusterContext {
    /// Says whether groups that used the last link would now fare differently.
    pub fn offer(&self, cluster: &StoredCluster, clients: Result<ClusterClients, ReconcileError>) -> bool {
        let gist = |clients: &Result<ClusterClients, ReconcileError>| match clients {
            Ok(clients) => clients.target.as_ref().map(Arc::as_ptr).map_err(Clone::clone),
            Err(failure) => Err(failure.clone()),
        };
        let new = gist(&clients);
        self.clients.send_replace(Some((Stamp::of(cluster), clients))).is_some_and(|(_, old)| gist(&old) != new)
    }

    /// `None` until the TargetCluster's worker has seen this version of it.
    pub fn clients(&self, cluster: &StoredCluster) -> Option<Result<ClusterClients, ReconcileError>> {
        self.clients
            .borrow()
            .as_ref()
            .filter(|(stamp, _)| *stamp == Stamp::of(cluster))
            .map(|(_, clients)| clients.clone())
    }

    /// Ends at the first offer after this call.
    pub fn next_offer(&self) -> impl Future<Output = ()> + use<> {
        let mut offers = self.clients.subscribe();
        async move { _ = offers.changed().await }
    }

    /// Takes them in order, so two groups cannot wait for each other.
    pub async fn take(&self, locks: &BTreeSet<ClusterLock>) -> Vec<OwnedMutexGuard<()>> {
        let mut held = Vec::new();
        for name in locks {
            held.push(self.lock_of(name).lock_owned().await);
        }
        held
    }

    fn lock_of(&self, name: &ClusterLock) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.locks.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(name.clone(), Arc::downgrade(&lock));
        lock
    }

    pub fn note_instances(&self, group: &ObjectRef, ids: BTreeSet<String>) {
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
    async fn a_turn_is_held_by_one_group_at_a_time() {
        let site = ClusterContext::default();
        let role = |name: &str| BTreeSet::from([ClusterLock::Role(name.to_owned())]);
        let held = site.take(&role("a")).await;
        assert!(site.take(&role("a")).now_or_never().is_none());
        assert!(site.take(&role("b")).now_or_never().is_some());
        drop(held);
        assert!(site.take(&role("a")).now_or_never().is_some());
    }
}
