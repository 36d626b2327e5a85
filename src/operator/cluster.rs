//! The worker of one TargetCluster. It pins the ARN, keeps the link that the groups work through, and holds the object
//! while they refer to it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::DynamicObject;
use tokio::time::Instant;
use tracing::{Instrument, info, info_span, warn};

use super::failure::Failures;
use super::management::Handle;
use super::store::{Entry, Trigger, is_edit};
use super::{Operator, events, target_changes, watches};
use crate::api::{ClusterInfo, GroupCounts, TargetClusterStatus};
use crate::aws::{Aws, ClusterAddress, Freshness};
use crate::inputs::clients::{self, ClusterClients, TargetCredentials};
use crate::inputs::management::CallError;
use crate::inputs::objects::{PIN_ANNOTATION, StoredCluster, cluster_resource, has_finalizer};
use crate::inputs::request;
use crate::plan::{GroupHealth, Reason};
use crate::resolve;
use crate::status::{self, ReconcileError, StatusContext, is_true};
use crate::target::{TargetClient, TargetError};

/// Groups turn Ready in bursts, and each changes the counts.
const DEBOUNCE: Duration = Duration::from_millis(300);

struct Worker {
    operator: Arc<Operator>,
    seat: Arc<Entry<StoredCluster>>,
    aws: Option<(ClusterAddress, Aws)>,
    info: Option<ClusterInfo>,
    target: Option<(TargetCredentials, Arc<TargetClient>)>,
    failures: Failures,
}

pub async fn work(operator: Arc<Operator>, name: String, seat: Arc<Entry<StoredCluster>>) {
    operator.listed().await;
    let span = info_span!("cluster", object = %format_args!("TargetCluster/{name}"));
    let mut worker = Worker { operator, seat, aws: None, info: None, target: None, failures: Failures::default() };
    loop {
        worker.seat.take_wake();
        let Some(cluster) = worker.operator.clusters.next(&name) else { return };
        let intervals = worker.operator.options.intervals;
        let wait = if worker.operator.is_in_shard(&name) {
            Box::pin(worker.reconcile(cluster)).instrument(span.clone()).await.unwrap_or_else(|error| {
                if !error.is_conflict() && error.code() != Some(404) {
                    span.in_scope(|| warn!(%error, "cannot write to the management cluster"));
                }
                if error.is_conflict() { DEBOUNCE } else { intervals.poll }
            })
        } else {
            worker.operator.sites.lock().remove(&name);
            (worker.aws, worker.target) = (None, None);
            intervals.resync
        };
        worker.seat.rest(wait, if worker.failures.any() { intervals.poll } else { DEBOUNCE }).await;
    }
}

impl Worker {
    /// Returns how long to wait for the next.
    async fn reconcile(&mut self, mut cluster: Arc<StoredCluster>) -> Result<Duration, CallError> {
        let (intervals, started) = (self.operator.options.intervals, Instant::now());
        let groups = self.operator.groups_of(cluster.name());
        let deleting = cluster.object.metadata.deletion_timestamp.is_some();
        // A finalizer cannot be added once deletion has begun.
        if has_finalizer(&cluster.object.metadata) == groups.is_empty() && (groups.is_empty() || !deleting) {
            cluster = self.remember(&cluster, self.handle(&cluster).set_finalizer(!groups.is_empty()).await?);
        }
        if deleting && groups.is_empty() {
            return Ok(intervals.resync);
        }

        let contact = self.contact(&cluster).await;
        if let (Ok(clients), None) = (&contact, cluster.pin()) {
            self.remember(&cluster, self.handle(&cluster).annotate(PIN_ANNOTATION, &clients.arn).await?);
            info!(arn = clients.arn, "pinned");
            return Ok(Duration::ZERO);
        }
        let site = self.operator.site(cluster.name());
        // A passing error is no reason to take a working link from the groups.
        let keep =
            contact.as_ref().is_err_and(|failure| failure.transient) && matches!(site.clients(&cluster), Some(Ok(_)));
        if !keep && site.offer(&cluster, contact.clone()) {
            self.operator.wake_groups(cluster.name(), Trigger::Cached);
        }

        let health = health(&cluster, contact).await;
        self.operator.metrics.reconciled("TargetCluster", health.is_err(), started.elapsed());
        let generation = cluster.object.metadata.generation;
        let at = StatusContext { generation, cluster_generation: None, now: Timestamp::now(), jitter: rand::random() };
        let (health, wait) = match health {
            Ok(()) => {
                self.failures.clear();
                (Some(GroupHealth::Ready("the cluster can be reached".to_owned())), intervals.resync)
            }
            Err(failure) => {
                let streak = self.failures.add();
                let known = cluster.status.observed_generation == generation && !cluster.status.conditions.is_empty();
                (failure.health(streak, known), intervals.backoff(streak, at.jitter))
            }
        };
        let held = format!("it goes once the {} group(s) that refer to it are deleted", groups.len());
        let health = match health {
            Some(GroupHealth::Ready(_)) if deleting => Some(GroupHealth::Progressing(Reason::Deleting, held)),
            health => health,
        };

        let count = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
        let ready = groups.iter().filter(|group| is_true(&group.status.conditions, status::READY)).count();
        let mut new = TargetClusterStatus {
            observed_generation: generation,
            groups: Some(GroupCounts { total: count(groups.len()), ready: count(ready) }),
            ..cluster.status.clone()
        };
        if let Some(health) = health {
            new.conditions = status::conditions(&cluster.status.conditions, &health, at);
        }
        if let Some(info) = &self.info {
            new.arn = Some(info.arn.clone());
            new.version = Some(info.version.to_string());
            new.endpoint = Some(info.endpoint.clone());
            new.authentication_mode = Some(info.authentication_mode.to_string());
        }
        if new != cluster.status {
            let handle = self.handle(&cluster);
            self.remember(&cluster, handle.write_status(&new).await?);
            events::announce(&self.operator.metrics, &handle, &cluster.status.conditions, &new.conditions).await;
        }
        Ok(wait)
    }

    async fn contact(&mut self, cluster: &StoredCluster) -> Result<ClusterClients, ReconcileError> {
        if let Some(decode_error) = &cluster.decode_error {
            return Err(ReconcileError::permanent(Reason::InvalidSpec, decode_error));
        }
        let aws = self.connect(clients::address(&cluster.object)).await?;
        let freshness = if self.failures.any() { Freshness::Fresh } else { Freshness::Cached };
        self.info = aws.cluster(freshness).await?;
        let arn = self.info.as_ref().map(|info| &*info.arn).or(cluster.pin()).unwrap_or_default().to_owned();
        self.refuse_duplicate(cluster, &arn)?;
        let target = match self.info.clone() {
            Some(info) if cluster.pin().is_some() => self.open(cluster, &aws, &info).await,
            // Not pinned yet, or gone.
            _ => Err(clients::cluster_gone(&arn)),
        };
        if target.is_err() {
            self.target = None;
        }
        Ok(ClusterClients { arn, aws, target })
    }

    async fn connect(&mut self, address: ClusterAddress) -> Result<Aws, ReconcileError> {
        if let Some((_, aws)) = self.aws.as_ref().filter(|(held, _)| *held == address) {
            return Ok(aws.clone());
        }
        (self.aws, self.info, self.target) = (None, None, None);
        // No longer than a group's rest, so that every drift check sees a newer read than the last.
        let aws = self.operator.connector.connect(&address, self.operator.options.intervals.resync).await?;
        self.aws = Some((address, aws.clone()));
        Ok(aws)
    }

    async fn open(
        &mut self,
        cluster: &StoredCluster,
        aws: &Aws,
        info: &ClusterInfo,
    ) -> Result<Arc<TargetClient>, ReconcileError> {
        let found = TargetCredentials::find(&cluster.object, info, Some(&self.operator.management.client)).await;
        let credentials = match (found, &self.target) {
            (Ok(credentials), Some((held, target))) if held.is_same(&credentials) => return Ok(target.clone()),
            (Err(failure), Some((_, target))) if failure.transient => return Ok(target.clone()),
            (found, _) => found?,
        };
        let target = credentials.open(aws).await?;
        target_changes::follow(&self.operator, cluster.name(), &target);
        self.target = Some((credentials, target.clone()));
        Ok(target)
    }

    /// The one that pinned the ARN first keeps it. If two did so at once, the older does.
    fn refuse_duplicate(&mut self, cluster: &StoredCluster, arn: &str) -> Result<(), ReconcileError> {
        let rank = |it: &StoredCluster| {
            (it.pin().is_none(), it.object.metadata.creation_timestamp.clone(), it.name().to_owned())
        };
        let rivals = self.operator.clusters.filter(|name, other| name != cluster.name() && other.pin() == Some(arn));
        let Some((first, _)) = rivals.iter().find(|(_, other)| rank(other) < rank(cluster)) else { return Ok(()) };
        self.target = None;
        let message = format!("TargetCluster {first} already stands for {arn}; use that one and delete this one");
        Err(ReconcileError::permanent(Reason::DuplicateCluster, message))
    }

    fn handle<'a>(&'a self, cluster: &'a StoredCluster) -> Handle<'a> {
        self.operator.management.handle(cluster_resource(), &cluster.object.metadata)
    }

    /// Takes in the reply to a write, ahead of the watch.
    fn remember(&self, known: &StoredCluster, raw: DynamicObject) -> Arc<StoredCluster> {
        let cluster = Arc::new(StoredCluster::decode(raw));
        self.seat.remember(cluster.clone());
        if is_edit(&known.object.metadata, &cluster.object.metadata) {
            watches::wake_dependants(&self.operator, &cluster);
        }
        cluster
    }
}

async fn health(
    cluster: &StoredCluster,
    contact: Result<ClusterClients, ReconcileError>,
) -> Result<(), ReconcileError> {
    if cluster.decode_error.is_none() {
        let invalid = request::refuse(Reason::InvalidSpec, &resolve::validate_cluster(&cluster.object));
        invalid.map_err(|stall| ReconcileError { stall, transient: false })?;
    }
    // The client has waited for its watches already.
    let permanent = |error: TargetError| ReconcileError { transient: false, ..error.into() };
    contact?.target?.reachable_since().await.map(drop).map_err(permanent)
}
