//! Lists, then watches, for ever. kube's watcher never says when it has recovered, and `reachable_since` must know.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::WatchEvent;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::api::{Api, CALL_TIMEOUT, Query};
use super::cache::{Cache, Feed};
use super::node::{self, Nodes, WireNode};
use super::{TargetError, aws_auth};
use crate::model::AwsAuthMap;

/// Short, since a watch that the server does not end on time is the only sign of a dead connection.
const WATCH_SECONDS: u32 = 60;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

pub(super) fn start(api: &Arc<Api>, cache: &Arc<Cache>) -> JoinSet<()> {
    let mut watches = JoinSet::new();
    watches.spawn(follow::<WireNode>(api.clone(), cache.clone(), node::query(None)));
    watches.spawn(follow::<ConfigMap>(api.clone(), cache.clone(), aws_auth::query()));
    watches
}

trait Watched: Clone + DeserializeOwned + Send + 'static {
    const FEED: Feed;
    /// Gathers a list, which enters the cache only when it is whole.
    type Listing: Default + Send;

    fn version(&self) -> String;
    fn gather(self, listing: &mut Self::Listing);
    fn replace_all(listing: Self::Listing, cache: &Cache);
    fn put(self, cache: &Cache);
    fn remove(self, cache: &Cache);
}

async fn follow<T: Watched>(api: Arc<Api>, cache: Arc<Cache>, query: Query) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let started = Instant::now();
        let Err(interruption) = list_and_watch::<T>(&api, &cache, &query).await;
        if let Interruption::Failed(error) = interruption {
            cache.report(T::FEED, Err(error));
        }
        if started.elapsed() > Duration::from_secs(WATCH_SECONDS.into()) {
            pause = SHORTEST_PAUSE;
        }
        sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

enum Interruption {
    /// Routine, as when EKS replaces an API server. The next list says whether the cluster is still there.
    LostPlace,
    Failed(TargetError),
}

async fn list_and_watch<T: Watched>(api: &Api, cache: &Cache, query: &Query) -> Result<Infallible, Interruption> {
    let mut listing = T::Listing::default();
    let mut version = api.scan(query, |item: T| item.gather(&mut listing)).await.map_err(Interruption::Failed)?;
    T::replace_all(listing, cache);
    loop {
        let started = Instant::now();
        let mut events = api.watch::<T>(query, &version, WATCH_SECONDS).await.map_err(Interruption::Failed)?;
        cache.report(T::FEED, Ok(()));
        let overdue = started + Duration::from_secs(WATCH_SECONDS.into()) + CALL_TIMEOUT;
        let hung = |_| Interruption::Failed(TargetError::timed_out(&format!("watch {}", query.noun)));
        while let Some(event) = timeout_at(overdue, events.next()).await.map_err(hung)? {
            match event {
                Ok(WatchEvent::Added(item) | WatchEvent::Modified(item)) => {
                    version = item.version();
                    item.put(cache);
                }
                Ok(WatchEvent::Deleted(item)) => {
                    version = item.version();
                    item.remove(cache);
                }
                Ok(WatchEvent::Bookmark(bookmark)) => version = bookmark.metadata.resource_version,
                Ok(WatchEvent::Error(_)) | Err(_) => return Err(Interruption::LostPlace),
            }
        }
        sleep_until(started + SHORTEST_PAUSE).await;
    }
}

impl Watched for WireNode {
    const FEED: Feed = Feed::Nodes;
    type Listing = Nodes;

    fn version(&self) -> String {
        self.metadata.resource_version.clone()
    }

    fn gather(self, listing: &mut Nodes) {
        listing.put(self);
    }

    fn replace_all(listing: Nodes, cache: &Cache) {
        cache.edit_nodes(|nodes| nodes.replace(listing));
    }

    fn put(self, cache: &Cache) {
        cache.edit_nodes(|nodes| nodes.put(self));
    }

    fn remove(self, cache: &Cache) {
        cache.edit_nodes(|nodes| nodes.remove(&self));
    }
}

impl Watched for ConfigMap {
    const FEED: Feed = Feed::AwsAuth;
    type Listing = Option<AwsAuthMap>;

    fn version(&self) -> String {
        self.metadata.resource_version.clone().unwrap_or_default()
    }

    fn gather(self, listing: &mut Self::Listing) {
        *listing = Some(aws_auth::trim(self));
    }

    fn replace_all(listing: Self::Listing, cache: &Cache) {
        cache.set_aws_auth(listing);
    }

    fn put(self, cache: &Cache) {
        cache.set_aws_auth(Some(aws_auth::trim(self)));
    }

    fn remove(self, cache: &Cache) {
        cache.set_aws_auth(None);
    }
}
