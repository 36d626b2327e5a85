//! Reads a workload's replicas and pods, for the verification of a change.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;

use super::api::Api;
use super::{TargetError, TargetErrorKind, pods};
use crate::kubernetes::TEMPLATE_HASH;
use crate::model::{Pod, Workload, WorkloadId};

/// The kinds whose replicas and selector are read, with their resources.
const KINDS: [(&str, &str); 2] = [("ReplicaSet", "replicasets"), ("StatefulSet", "statefulsets")];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Controller {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<i32>,
    selector: LabelSelector,
}

async fn get(api: &Api, (kind, resource): (&str, &str), id: &WorkloadId) -> Result<Option<Controller>, TargetError> {
    api.get(kind, &format!("/apis/apps/v1/namespaces/{}/{resource}", id.namespace), &id.name).await
}

pub(super) async fn read(api: &Api, id: WorkloadId) -> Result<(WorkloadId, Workload), TargetError> {
    let (mut replicas, mut labels) = (None, None);
    // Another controller may have a kind of the same name, so an object that is not found is only taken to be unknown.
    if let Some(kind) = KINDS.into_iter().find(|(kind, _)| *kind == id.kind)
        && let Some(Controller { metadata, mut spec }) = get(api, kind, &id).await?
        && metadata.uid == id.uid
    {
        spec.selector.match_labels.iter_mut().for_each(|labels| _ = labels.remove(TEMPLATE_HASH));
        replicas = Some(spec.replicas.unwrap_or(1));
        labels = Selector::try_from(spec.selector).ok().map(|selector| selector.to_string());
    }
    let belongs = |pod: &Pod| {
        pod.workload
            .as_ref()
            .is_some_and(|it| it.uid == id.uid || (it.deployment.is_some() && it.deployment == id.deployment))
    };
    let pods = pods::of_namespace(api, &id.namespace, labels, belongs).await?;
    let is_gone = pods.is_empty() && KINDS.iter().any(|(kind, _)| *kind == id.kind);
    Ok((id, Workload { replicas: replicas.or(is_gone.then_some(0)), pods }))
}

/// Asks for an object of each kind. It need not exist, since RBAC answers first.
pub(super) async fn may_read(api: &Api) -> Result<bool, TargetError> {
    let any = WorkloadId { namespace: "kube-system".to_owned(), name: "drover".to_owned(), ..WorkloadId::default() };
    for kind in KINDS {
        match get(api, kind, &any).await {
            Err(error) if error.kind == TargetErrorKind::Denied => return Ok(false),
            answer => _ = answer?,
        }
    }
    Ok(true)
}
