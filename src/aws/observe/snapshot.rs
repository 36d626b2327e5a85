//! Reads a whole cluster in batches, once a period, so that its objects' drift checks find all they need in the cache.

use std::sync::Arc;
use std::time::Duration;

use super::Reader;
use crate::api::Kind;
use crate::aws::Result;
use crate::aws::cache::{Interest, MonotonicTime};
use crate::aws::connect::Connection;
use crate::aws::convert::GroupRecord;
use crate::model::{Cluster, tags};

/// A cache entry is dropped when it has not been used for three periods plus this long.
const KEEP: Duration = Duration::from_secs(10 * 60);

pub async fn reader(aws: &Connection) -> Result<Reader<'_>> {
    let take = async {
        let reader = Reader::new(aws, MonotonicTime::now(), false);
        // Each object goes on to read what it misses, and so reports only the errors that concern it.
        if let Err(error) = Box::pin(reader.read_ahead()).await {
            tracing::debug!(%error, cluster = aws.name, "the cluster's snapshot is incomplete");
        }
        let unused = MonotonicTime::ago(aws.period.saturating_mul(3).saturating_add(KEEP));
        aws.cache.sweep(unused);
        aws.account_cache.sweep(unused);
        aws.region_cache.sweep(unused);
        Ok(reader.since)
    };
    Ok(Reader::new(aws, aws.cache.snapshot.get(&(), MonotonicTime::ago(aws.period), take).await?, false))
}

impl Reader<'_> {
    async fn read_ahead(&self) -> Result<()> {
        let Cluster::Live(cluster) = self.cluster().await? else { return Ok(()) };
        let mut groups: Vec<Arc<GroupRecord>> = Vec::new();
        for kind in Kind::ALL {
            let listing = self.group_names(kind, &cluster.arn, self.since).await?;
            let found = self.scan_groups(kind, &listing, Vec::new(), &|_, _| Interest::Other(self.since)).await?;
            groups.extend(found.into_values());
        }
        groups.retain(|group| group.revision.tags.contains_key(tags::OWNER));
        let backing = self.backing_groups(&groups).await?;
        groups.extend(backing.into_values());
        let mut instances = Vec::new();
        for group in &groups {
            instances.extend(group.revision.all_instances().map(|instance| instance.id.clone()));
        }
        futures::try_join!(self.ec2_instances(instances), self.read_templates_ahead(&cluster.arn))?;
        Ok(())
    }
}
