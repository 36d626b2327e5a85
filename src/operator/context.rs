//! The context that all controllers share.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::cache::{ClusterCache, ReconcileCache};
use super::cluster_context::ClusterContext;
use super::management::Management;
use super::metrics::Metrics;
use super::options::Options;
use super::store::{Entry, Store, Trigger};
use crate::api::{ObjectRef, TargetCluster};
use crate::aws::Connector;
use crate::inputs::objects::{StoredCluster, StoredGroup};
use crate::inputs::releases;
use crate::plan::EarlierCluster;

pub type GroupEntry = Entry<StoredGroup, ReconcileCache>;
pub type ClusterEntry = Entry<StoredCluster, ClusterCache>;

/// The state of one term of leadership.
pub struct Operator {
    pub options: Options,
    pub management: Management,
    pub connector: Connector,
    pub metrics: Arc<Metrics>,
    pub clusters: Store<String, StoredCluster, ClusterCache>,
    pub groups: Store<ObjectRef, StoredGroup, ReconcileCache>,
    /// The same entries by their TargetCluster's name, so that no drift check searches the whole fleet.
    groups_by_cluster: Mutex<BTreeMap<String, BTreeMap<ObjectRef, Arc<GroupEntry>>>>,
    pub cluster_contexts: Mutex<BTreeMap<String, Arc<ClusterContext>>>,
    /// The TargetClusters that match the selector.
    pub selected: Mutex<BTreeSet<String>>,
    /// How many watches have yet to finish their first list.
    pub unsynced: watch::Sender<usize>,
    /// Cancelled when the term ends.
    pub ended: CancellationToken,
}

impl Operator {
    pub fn new(options: Options, management: Management, connector: Connector, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            options,
            management,
            connector,
            metrics,
            clusters: Store::default(),
            groups: Store::default(),
            groups_by_cluster: Mutex::default(),
            cluster_contexts: Mutex::default(),
            selected: Mutex::default(),
            unsynced: watch::Sender::new(0),
            ended: CancellationToken::new(),
        })
    }

    /// Runs `task` until the term ends, and returns `None` if that comes first. The lease is checked before every poll,
    /// so a process that was paused in the middle of a step sends none of its remaining calls or retries.
    pub async fn while_leading<T>(&self, task: impl Future<Output = T>) -> Option<T> {
        let mut task = pin!(task);
        let guarded = std::future::poll_fn(|cx| {
            if self.management.leadership.has_lapsed() {
                self.ended.cancel();
            }
            if self.ended.is_cancelled() { Poll::Ready(None) } else { task.as_mut().poll(cx).map(Some) }
        });
        self.ended.run_until_cancelled(guarded).await.flatten()
    }

    /// Runs `task` in the background until the term ends.
    pub fn spawn(self: &Arc<Self>, task: impl Future<Output = ()> + Send + 'static) {
        let operator = self.clone();
        tokio::spawn(async move { operator.while_leading(task).await });
    }

    /// Waits for every watch's first list. Until then, an object that is missing from a store may still exist.
    pub async fn wait_until_synced(&self) {
        // `self` holds the sender, so the channel cannot close.
        let _ = self.unsynced.subscribe().wait_for(|count| *count == 0).await;
    }

    pub fn is_in_shard(&self, cluster: &str) -> bool {
        self.options.selector.is_none() || self.selected.lock().contains(cluster)
    }

    pub fn cluster_context(&self, cluster: &str) -> Arc<ClusterContext> {
        self.cluster_contexts.lock().entry(cluster.to_owned()).or_default().clone()
    }

    /// Files a group under the TargetCluster that it now names, or under none once it is deleted.
    pub fn index_group(&self, key: &ObjectRef) {
        let mut index = self.groups_by_cluster.lock();
        index.retain(|_, groups| {
            groups.remove(key);
            !groups.is_empty()
        });
        if let Some(entry) = self.groups.entry(key)
            && let Some(group) = entry.object()
        {
            index.entry(group.object.cluster().to_owned()).or_default().insert(key.clone(), entry);
        }
    }

    pub fn groups_of(&self, cluster: &str) -> Vec<Arc<StoredGroup>> {
        let index = self.groups_by_cluster.lock();
        index.get(cluster).into_iter().flat_map(BTreeMap::values).filter_map(|entry| entry.object()).collect()
    }

    /// The clusters that go first may be another shard's, whose objects are watched all the same.
    pub fn earlier_clusters(&self, cluster: &TargetCluster) -> Result<Vec<EarlierCluster>, String> {
        let (clusters, groups) = (self.clusters.filter(|_| true), self.groups.filter(|_| true));
        let all: Vec<_> = clusters.iter().map(|stored| &stored.object).collect();
        releases::earlier_clusters(cluster, &all, &groups.iter().map(Arc::as_ref).collect::<Vec<_>>())
    }

    pub fn trigger_groups_of(&self, cluster: &str, trigger: Trigger) {
        self.groups.trigger_where(trigger, |_, group| group.object.cluster() == cluster);
    }
}
