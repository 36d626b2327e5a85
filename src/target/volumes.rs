//! The PersistentVolume behind a claim.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec};

use super::api::Api;
use super::{TargetError, placement};
use crate::model::{NamespacedName, Volume};

pub(super) async fn of_claim(api: &Api, claim: NamespacedName) -> Result<(NamespacedName, Volume), TargetError> {
    let path = format!("/api/v1/namespaces/{}/persistentvolumeclaims", claim.namespace);
    let found: Option<PersistentVolumeClaim> = api.get("PersistentVolumeClaim", &path, &claim.name).await?;
    let Some(name) = found.and_then(|found| found.spec?.volume_name).filter(|name| !name.is_empty()) else {
        return Ok((claim, Volume::default()));
    };
    let volume: Option<PersistentVolume> = api.get("PersistentVolume", "/api/v1/persistentvolumes", &name).await?;
    Ok((claim, volume.and_then(|volume| volume.spec).map(convert).unwrap_or_default()))
}

fn convert(spec: PersistentVolumeSpec) -> Volume {
    // The volumes of the former in-tree driver have ids such as `aws://us-east-1a/vol-0abc`.
    let in_tree = spec.aws_elastic_block_store.and_then(|disk| disk.volume_id.rsplit('/').next().map(str::to_owned));
    let required = spec.node_affinity.and_then(|affinity| affinity.required);
    Volume {
        is_zonal: in_tree.is_some() || required.as_ref().is_some_and(placement::selects_one_zone),
        handle: spec.csi.map(|csi| csi.volume_handle).or(in_tree),
    }
}
