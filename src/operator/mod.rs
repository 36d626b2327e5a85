//! The operator. Watches fill two rosters, and each object in them has one worker: a TargetCluster's connects to the
//! cluster, and a group's observes, plans and executes through that connection.

mod cluster;
mod cluster_context;
mod events;
mod execute;
mod failure;
mod group;
mod leader;
mod management;
mod mappings;
mod metrics;
mod pass;
mod probes;
mod process;
mod store;
mod target_changes;
mod watches;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::cluster_context::ClusterContext;
use self::management::Management;
use self::metrics::Metrics;
pub use self::process::run;
use self::store::{Store, Trigger};
use crate::api::ObjectRef;
use crate::aws::Connector;
use crate::inputs::objects::{StoredCluster, StoredGroup};
use crate::status::RequeueIntervals;

#[derive(Clone, Debug)]
pub struct Options {
    pub owner: String,
    /// With none, every namespace is watched.
    pub namespaces: BTreeSet<String>,
    /// Picks this shard's TargetClusters by label.
    pub selector: Option<String>,
    pub intervals: RequeueIntervals,
    pub settle: Duration,
    pub metrics_addr: SocketAddr,
    pub leader_elect: bool,
}

impl Options {
    /// `None` is the whole cluster.
    fn scopes(&self) -> Vec<Option<&str>> {
        if self.namespaces.is_empty() { vec![None] } else { self.namespaces.iter().map(|it| Some(&**it)).collect() }
    }
}

/// The state of one term of leadership.
struct Operator {
    options: Options,
    management: Management,
    connector: Connector,
    metrics: Arc<Metrics>,
    clusters: Store<String, StoredCluster>,
    groups: Store<ObjectRef, StoredGroup>,
    sites: Mutex<BTreeMap<String, Arc<ClusterContext>>>,
    /// The TargetClusters that match the selector.
    selected: Mutex<BTreeSet<String>>,
    /// How many watches have yet to finish their first list.
    unlisted: watch::Sender<usize>,
    ended: CancellationToken,
}

impl Operator {
    fn start(options: Options, management: Management, connector: Connector, metrics: Arc<Metrics>) -> Arc<Self> {
        let operator = Arc::new(Self {
            options,
            management,
            connector,
            metrics,
            clusters: Store::default(),
            groups: Store::default(),
            sites: Mutex::default(),
            selected: Mutex::default(),
            unlisted: watch::Sender::new(1),
            ended: CancellationToken::new(),
        });
        watches::start(&operator);
        operator
    }

    /// Runs a task until the term ends. The lease is checked before every poll, so a process that thaws in the middle
    /// of a step sends none of its remaining calls or retries.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (ended, leadership) = (self.ended.clone(), self.management.leadership.clone());
        tokio::spawn(async move {
            let mut task = pin!(task);
            let guarded = std::future::poll_fn(|cx| {
                if leadership.has_lapsed() {
                    ended.cancel();
                }
                if ended.is_cancelled() { Poll::Ready(()) } else { task.as_mut().poll(cx) }
            });
            ended.run_until_cancelled(guarded).await;
        });
    }

    /// Until then, an object that is not in a roster may merely not have been listed yet.
    async fn listed(&self) {
        // `self` holds the sender, so the channel cannot close.
        let _ = self.unlisted.subscribe().wait_for(|count| *count == 0).await;
    }

    fn is_in_shard(&self, cluster: &str) -> bool {
        self.options.selector.is_none() || self.selected.lock().contains(cluster)
    }

    fn site(&self, cluster: &str) -> Arc<ClusterContext> {
        self.sites.lock().entry(cluster.to_owned()).or_default().clone()
    }

    fn groups_of(&self, cluster: &str) -> Vec<Arc<StoredGroup>> {
        self.groups.filter(|_, group| group.object.cluster() == cluster).into_iter().map(|(_, group)| group).collect()
    }

    fn wake_groups(&self, cluster: &str, why: Trigger) {
        self.groups.wake_where(why, |_, group| group.object.cluster() == cluster);
    }
}
