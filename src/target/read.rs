//! Reads that go to the API server itself.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::api::{AT_ONCE, Api};
use super::node::{self, Nodes, WireNode};
use super::{TargetError, aws_auth, placement, pods};
use crate::model::{AwsAuthMap, ClusterQuery, ClusterState, Node, PodHost};

/// Past this many nodes, listing them all takes fewer requests than asking for each.
const MOST_BY_NAME: usize = 50;

/// `known` only saves requests: it gives the names to ask for.
pub(super) async fn fresh(
    api: &Api,
    reachable_since: Timestamp,
    known: &BTreeMap<String, Node>,
    instance_ids: &BTreeSet<String>,
    pod_hosts: impl FnOnce(&BTreeMap<String, Node>) -> BTreeSet<PodHost>,
) -> Result<ClusterState, TargetError> {
    let (nodes, aws_auth) = futures::try_join!(read_nodes(api, known, instance_ids), read_aws_auth(api))?;
    with_pods(api, reachable_since, nodes, aws_auth, pod_hosts).await
}

pub(super) async fn with_pods(
    api: &Api,
    reachable_since: Timestamp,
    nodes: BTreeMap<String, Node>,
    aws_auth: Option<AwsAuthMap>,
    pod_hosts: impl FnOnce(&BTreeMap<String, Node>) -> BTreeSet<PodHost>,
) -> Result<ClusterState, TargetError> {
    let query = ClusterQuery { hosts: pod_hosts(&nodes), ..ClusterQuery::default() };
    let mut state = ClusterState { reachable_since, nodes, aws_auth, ..ClusterState::default() };
    more(api, query, &mut state).await?;
    Ok(state)
}

/// Adds what `query` names to `state`.
pub(super) async fn more(api: &Api, query: ClusterQuery, state: &mut ClusterState) -> Result<(), TargetError> {
    if !query.hosts.is_empty() {
        pods::list(api, query.hosts, state).await?;
    }
    if query.daemon_sets {
        state.daemon_sets = Some(placement::list_daemon_sets(api).await?);
    }
    Ok(())
}

pub(super) async fn read_aws_auth(api: &Api) -> Result<Option<AwsAuthMap>, TargetError> {
    Ok(api.list(&aws_auth::query()).await?.pop().map(aws_auth::trim))
}

async fn read_nodes(
    api: &Api,
    known: &BTreeMap<String, Node>,
    instance_ids: &BTreeSet<String>,
) -> Result<BTreeMap<String, Node>, TargetError> {
    let mut nodes = Nodes::default();
    if known.len() == instance_ids.len() && known.len() <= MOST_BY_NAME {
        let queries: Vec<_> = known.values().map(|node| node::query(Some(&node.name))).collect();
        let lists = futures::stream::iter(queries).map(|query| async move { api.list::<WireNode>(&query).await });
        for node in lists.buffer_unordered(AT_ONCE).try_concat().await? {
            nodes.put(node);
        }
        return Ok(nodes.of_instances(instance_ids));
    }
    // No selector finds a Node by its instance, and only a whole list shows that an instance has none.
    let keep = |node: WireNode| {
        if node.is_one_of(instance_ids) {
            nodes.put(node);
        }
    };
    api.scan(&node::query(None), keep).await?;
    Ok(nodes.of_instances(instance_ids))
}
