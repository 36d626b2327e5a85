//! Finding an object's resources among many, where AWS lists only names and each must be described by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use super::{Cache, Listing, MonotonicTime};
use crate::aws::transport::try_gather;
use crate::aws::{AwsError, ErrorKind, Result};

/// How long someone else's resource is waited for, and how long it is left alone after a failure.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(30);

pub type Resources<V> = Cache<String, Option<Arc<V>>>;

#[derive(Clone, Copy)]
pub enum Interest {
    /// The resource is the object's own. It needs a read that began at this time or later, and a failure is an error.
    Own(MonotonicTime),
    /// The resource is another object's. If a new read fails, the last one is used, so that one group's errors do not
    /// stall the others.
    Other(MonotonicTime),
}

pub struct Scan<'a, 'r, V> {
    pub cache: &'a Resources<V>,
    pub listing: &'a Listing,
    /// Decides how new the read of a resource must be, from its name and its last known state.
    pub interest: &'a (dyn Fn(&str, Option<&V>) -> Interest + Sync),
    pub read: &'a (dyn Fn(String) -> BoxFuture<'r, Result<Option<V>>> + Sync),
}

impl<V: Send + Sync> Scan<'_, '_, V> {
    /// Reads the named resources, and returns those that exist.
    pub async fn run(&self, names: BTreeSet<String>) -> Result<BTreeMap<String, Arc<V>>> {
        let (mut found, mut reads) = (BTreeMap::new(), Vec::new());
        for name in names {
            let last = self.cache.last(&name).map(|(_, value)| value);
            let interest = (self.interest)(&name, last.as_ref().and_then(Option::as_deref));
            let (Interest::Own(mut since) | Interest::Other(mut since)) = interest;
            let listed = self.listing.names.contains(&name);
            if last.as_ref().is_some_and(|last| last.is_some() != listed) {
                since = since.max(self.listing.began);
            }
            let last = last.flatten();
            let fallback = (matches!(interest, Interest::Other(_)) && (last.is_some() || !listed)).then_some(last);
            match self.cache.held(&name, since) {
                Some(value) => found.extend(value.map(|value| (name, value))),
                None => reads.push(self.look(name, since, fallback)),
            }
        }
        found.extend(try_gather(reads).await?.into_iter().flatten());
        Ok(found)
    }

    async fn look(
        &self,
        name: String,
        since: MonotonicTime,
        fallback: Option<Option<Arc<V>>>,
    ) -> Result<Option<(String, Arc<V>)>> {
        let read = self.cache.get(&name, since, async { Ok((self.read)(name.clone()).await?.map(Arc::new)) });
        let value = match fallback {
            None => read.await?,
            Some(last) if self.cache.failed_since(&name, MonotonicTime::ago(PAUSE)) => last,
            Some(last) => match tokio::time::timeout(PATIENCE, read).await {
                Ok(value) => value.unwrap_or(last),
                Err(_) => {
                    self.cache.fail(&name, AwsError::new(ErrorKind::Transient, "AWS did not answer in time"));
                    last
                }
            },
        };
        Ok(value.map(|value| (name.clone(), value)))
    }
}
