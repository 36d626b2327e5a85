//! Reads that go to the API server itself.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};

use super::api::{AT_ONCE, Api};
use super::node::{self, Nodes, WireNode};
use super::{TargetError, aws_auth, daemon_sets, deployments, pods, services, volumes, workloads};
use crate::model::{AwsAuthMap, ClusterQuery, ClusterState, Node, NodeKey};

/// Past this many nodes, listing them all takes fewer requests than asking for each.
const MOST_BY_NAME: usize = 50;

/// Adds what `query` names to `state`.
pub(super) async fn more(api: &Api, query: ClusterQuery, state: &mut ClusterState) -> Result<(), TargetError> {
    if !query.hosts.is_empty() {
        pods::list(api, query.hosts, state).await?;
    }
    if query.daemon_sets {
        state.daemon_sets = Some(daemon_sets::list(api).await?);
    }
    if query.load_balancers {
        state.load_balancers = Some(services::node_selectors(api).await?);
    }
    if query.attachments {
        state.attachments = Some(volumes::attachments(api).await?);
    }
    state.volumes.extend(volumes::of_claims(api, query.claims).await?);
    let deployments = futures::stream::iter(query.deployments).map(|name| deployments::read(api, name));
    state.deployments.extend(deployments.buffer_unordered(AT_ONCE).try_collect::<Vec<_>>().await?);
    let workloads = futures::stream::iter(query.workloads).map(|id| workloads::read(api, id));
    state.workloads.extend(workloads.buffer_unordered(AT_ONCE).try_collect::<Vec<_>>().await?);
    if query.may_read_workloads {
        state.may_read_workloads = Some(workloads::may_read(api).await?);
    }
    Ok(())
}

pub(super) async fn read_aws_auth(api: &Api) -> Result<Option<AwsAuthMap>, TargetError> {
    Ok(api.list(&aws_auth::query()).await?.pop().map(aws_auth::trim))
}

/// `known` only saves requests: it gives the names to ask for.
pub(super) async fn read_nodes(
    api: &Api,
    known: &BTreeMap<String, Node>,
    keys: &[NodeKey],
) -> Result<BTreeMap<String, Node>, TargetError> {
    let mut nodes = Nodes::default();
    if known.len() == keys.len() && known.len() <= MOST_BY_NAME {
        let queries: Vec<_> = known.values().map(|node| node::query(Some(&node.name))).collect();
        let lists = futures::stream::iter(queries).map(|query| async move { api.list::<WireNode>(&query).await });
        for node in lists.buffer_unordered(AT_ONCE).try_concat().await? {
            nodes.put(node);
        }
        let found = nodes.of_instances(keys);
        if found.len() == keys.len() {
            return Ok(found);
        }
    }
    // No selector finds a Node by its instance, and only a whole list shows that an instance has none.
    let wanted: BTreeSet<_> =
        keys.iter().flat_map(|key| key.names.iter().chain([&key.instance_id])).map(String::as_str).collect();
    let keep = |node: WireNode| {
        if node.is_one_of(&wanted) {
            nodes.put(node);
        }
    };
    api.scan(&node::query(None), keep).await?;
    Ok(nodes.of_instances(keys))
}
