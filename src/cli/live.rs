//! What commands read from the management cluster, and the clusters that its objects lead to.

use std::time::Duration;

use anyhow::anyhow;
use kube::Client;
use kube::api::{ApiResource, DynamicObject, ListParams, ObjectMeta};

use super::kind::kind_called;
use crate::api::{Arn, GroupObject, GroupSpec, GroupStatus, Kind, ObjectRef, TargetCluster};
use crate::aws::{AwsError, ClusterAddress, Connector, Freshness};
use crate::inputs::clients::{self, ClusterClients, TargetCredentials};
use crate::inputs::management::{self, CALL_TIMEOUT, CallError, within};
use crate::inputs::objects::{StoredCluster, StoredGroup, cluster_resource, group_resource};

/// The lifetime of cached reads. It is long, so that one command reads each thing once.
const WHOLE_RUN: Duration = Duration::from_hours(1);

pub async fn groups(client: &Client, namespace: Option<&str>) -> Result<Vec<StoredGroup>, CallError> {
    groups_with(client, namespace, None).await
}

/// The groups that a label selector chooses.
pub async fn groups_with(
    client: &Client,
    namespace: Option<&str>,
    labels: Option<&str>,
) -> Result<Vec<StoredGroup>, CallError> {
    let mut groups = Vec::new();
    for kind in Kind::ALL {
        let listed = list(client, &group_resource(kind), namespace, labels).await?;
        groups.extend(listed.into_iter().map(|raw| StoredGroup::decode(kind, raw)));
    }
    Ok(groups)
}

pub async fn clusters(client: &Client) -> Result<Vec<StoredCluster>, CallError> {
    Ok(list(client, &cluster_resource(), None, None).await?.into_iter().map(StoredCluster::decode).collect())
}

/// Lists the TargetClusters. For a tenant who may not read them, the list is empty.
pub async fn visible_clusters(client: &Client) -> anyhow::Result<Vec<StoredCluster>> {
    match clusters(client).await {
        Err(error) if error.code() == Some(403) => Ok(Vec::new()),
        listed => listed.map_err(explain),
    }
}

async fn list(
    client: &Client,
    resource: &ApiResource,
    scope: Option<&str>,
    labels: Option<&str>,
) -> Result<Vec<DynamicObject>, CallError> {
    let params = ListParams { label_selector: labels.map(str::to_owned), ..ListParams::default() };
    Ok(within(CALL_TIMEOUT, management::api(client, resource, scope).list(&params)).await?.items)
}

/// Explains why listing drover's objects failed.
pub fn explain(error: CallError) -> anyhow::Error {
    match error.code() {
        Some(404) => anyhow!("this cluster has no drover CRDs; choose the management cluster with --context"),
        _ => anyhow!("cannot read the management cluster: {error}"),
    }
}

pub fn api_of(client: &Client, object: &ObjectRef) -> kube::Api<DynamicObject> {
    management::api(client, &group_resource(object.kind), Some(&object.namespace))
}

/// What a command does in AWS, which decides the role that it assumes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Read,
    Write,
    /// It tries the operator's own way in.
    AsOperator,
}

/// The cluster's address for the caller: with no role if the caller is in its account, else with `readRole`, else with
/// `assumeRole`. A command that writes takes `assumeRole` first.
pub async fn address(
    connector: &Connector,
    cluster: &TargetCluster,
    purpose: Purpose,
) -> Result<ClusterAddress, AwsError> {
    let (spec, mut address) = (&cluster.spec, clients::address(cluster));
    let role = match purpose {
        Purpose::AsOperator => return Ok(address),
        Purpose::Read => spec.read_role.as_ref().or(spec.assume_role.as_ref()),
        Purpose::Write => spec.assume_role.as_ref().or(spec.read_role.as_ref()),
    };
    if let Some(role) = role {
        let own = connector.own_account(&address).await?;
        let is_in_account = Arn::parse(&role.arn).is_some_and(|arn| arn.account == own);
        address.assume_role = (!is_in_account).then(|| role.clone());
    }
    Ok(address)
}

pub async fn reach(
    connector: &Connector,
    cluster: &TargetCluster,
    client: Option<&Client>,
    purpose: Purpose,
) -> Result<ClusterClients, AwsError> {
    reach_at(connector, address(connector, cluster, purpose).await?, cluster, client).await
}

pub async fn reach_at(
    connector: &Connector,
    address: ClusterAddress,
    cluster: &TargetCluster,
    client: Option<&Client>,
) -> Result<ClusterClients, AwsError> {
    let aws = connector.connect(&address, WHOLE_RUN).await?;
    let Some(info) = aws.cluster(Freshness::Cached).await? else {
        let arn = address.pinned_arn.unwrap_or_default();
        return Ok(ClusterClients { target: Err(clients::cluster_gone(&arn)), arn, aws });
    };
    let target = async { TargetCredentials::find(cluster, &info, client).await?.open(&aws).await }.await;
    Ok(ClusterClients { arn: info.arn, aws, target })
}

/// Builds a placeholder for an object that is known only from a `drover.dev/object` tag.
pub fn group_from_tag(tag: &str, cluster: &str) -> Option<StoredGroup> {
    let mut parts = tag.splitn(3, '/');
    let (kind, namespace, name) = (kind_called(parts.next()?)?, parts.next()?, parts.next()?);
    let meta = ObjectMeta { namespace: Some(namespace.into()), name: Some(name.into()), ..Default::default() };
    let spec = GroupSpec { cluster: Some(cluster.to_owned()), ..Default::default() };
    Some(StoredGroup { object: GroupObject::new(kind, meta, spec), decode_error: None, status: GroupStatus::default() })
}
