//! Reads and restarts Deployments, for `restartSingletons`.

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::Api;
use super::write::{FIELD_MANAGER, refusal};
use super::{Reply, TargetError, TargetErrorKind};
use crate::model::{Deployment, NamespacedName, PodId};

/// On the pod template. Its value is the uid of the pod to replace, so a patch that is sent twice restarts once.
const RESTARTED_FOR: &str = "drover.dev/restarted-for";

fn path(name: &NamespacedName) -> String {
    format!("/apis/apps/v1/namespaces/{}/deployments", name.namespace)
}

pub(super) async fn read(api: &Api, name: NamespacedName) -> Result<(NamespacedName, Deployment), TargetError> {
    match api.get("Deployment", &path(&name), &name.name).await {
        Ok(found) => Ok((name, found.map_or(Deployment::Other, classify))),
        Err(error) if error.kind == TargetErrorKind::Denied => Ok((name, Deployment::Forbidden)),
        Err(error) => Err(error),
    }
}

fn classify(deployment: apps::Deployment) -> Deployment {
    let (spec, status) = (deployment.spec.unwrap_or_default(), deployment.status.unwrap_or_default());
    let strategy = spec.strategy.unwrap_or_default();
    let update = strategy.rolling_update.unwrap_or_default();
    let is = |amount: &Option<IntOrString>, count: i32, share: &str| match amount {
        Some(IntOrString::Int(given)) => (*given).min(1) == count,
        Some(IntOrString::String(given)) => given == share,
        None => false,
    };
    // Kubernetes rounds `maxUnavailable` down, so of one replica only 100% is more than none.
    let stops_old_pod_first = strategy.type_.as_deref() == Some("Recreate")
        || is(&update.max_unavailable, 1, "100%")
        || is(&update.max_surge, 0, "0%");
    // An operator would undo the restart.
    let is_owned = deployment.metadata.owner_references.iter().flatten().any(|owner| owner.controller == Some(true));
    if spec.replicas.unwrap_or(1) != 1 || spec.paused == Some(true) || stops_old_pod_first || is_owned {
        return Deployment::Other;
    }
    let is_settled =
        status.observed_generation >= deployment.metadata.generation && status.replicas == status.updated_replicas;
    if is_settled { Deployment::Singleton } else { Deployment::SingletonRollingOut }
}

pub(super) async fn restart(api: &Api, name: &NamespacedName, pod: &PodId) -> Result<Reply, TargetError> {
    let action = format!("restart Deployment {name}");
    let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
    let body = json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED_FOR: pod.uid}}}}});
    match api
        .answer::<IgnoredAny>(&action, Request::new(path(name)).patch(&name.name, &params, &Patch::Merge(body)))
        .await?
    {
        Ok(_) => Ok(Reply::Done),
        Err(status) if status.code == 404 => Ok(Reply::Gone),
        Err(status) => refusal(&action, &status).map(Reply::Refused),
    }
}
