//! The PersistentVolume behind a claim, and the nodes that volumes are attached to.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec};
use k8s_openapi::api::storage::v1::VolumeAttachment;

use super::TargetError;
use super::api::{AT_ONCE, Api, Query};
use crate::kubernetes::node_selector;
use crate::model::{NamespacedName, NodeSelector, Volume};

pub(super) async fn of_claims(
    api: &Api,
    claims: BTreeSet<NamespacedName>,
) -> Result<BTreeMap<NamespacedName, Volume>, TargetError> {
    futures::stream::iter(claims).map(|claim| of_claim(api, claim)).buffered(AT_ONCE).try_collect().await
}

async fn of_claim(api: &Api, claim: NamespacedName) -> Result<(NamespacedName, Volume), TargetError> {
    let path = format!("/api/v1/namespaces/{}/persistentvolumeclaims", claim.namespace);
    let found: Option<PersistentVolumeClaim> = api.get("PersistentVolumeClaim", &path, &claim.name).await?;
    let Some(name) = found.and_then(|found| found.spec?.volume_name).filter(|name| !name.is_empty()) else {
        return Ok((claim, Volume::default()));
    };
    let volume: Option<PersistentVolume> = api.get("PersistentVolume", "/api/v1/persistentvolumes", &name).await?;
    Ok((claim, volume.and_then(|volume| volume.spec).map(|spec| convert(name, spec)).unwrap_or_default()))
}

fn convert(name: String, spec: PersistentVolumeSpec) -> Volume {
    // The volumes of the former in-tree driver have ids such as `aws://us-east-1a/vol-0abc`.
    let in_tree = spec.aws_elastic_block_store.and_then(|disk| disk.volume_id.rsplit('/').next().map(str::to_owned));
    let required = spec.node_affinity.and_then(|affinity| affinity.required).as_ref().map(node_selector);
    Volume {
        name,
        is_zonal: in_tree.is_some() || required.as_ref().is_some_and(NodeSelector::selects_one_zone),
        nodes: required,
        handle: spec.csi.map(|csi| csi.volume_handle).or(in_tree),
    }
}

pub(super) async fn attachments(api: &Api) -> Result<BTreeMap<String, BTreeSet<String>>, TargetError> {
    let mut by_node = BTreeMap::<_, BTreeSet<_>>::new();
    let keep = |VolumeAttachment { spec, .. }| {
        by_node.entry(spec.node_name).or_default().extend(spec.source.persistent_volume_name)
    };
    let path = "/apis/storage.k8s.io/v1/volumeattachments";
    api.scan(&Query { noun: "VolumeAttachments", path, ..Query::default() }, keep).await?;
    Ok(by_node)
}
