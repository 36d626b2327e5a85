//! DaemonSets.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::pod_spec::PodSpec;
use crate::api::Labels;
use crate::model::DaemonSet;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WireDaemonSet {
    metadata: ObjectMeta,
    spec: Value,
}

impl WireDaemonSet {
    /// `None` for one that is being deleted.
    pub fn convert(self) -> Option<DaemonSet> {
        let Self { metadata, spec } = self;
        let pod = spec.pointer("/template/spec").filter(|_| metadata.deletion_timestamp.is_none())?;
        let variables = items(pod, "containers").flat_map(|container| items(container, "env"));
        let enabled = variables.filter(|variable| variable.get("value").is_some_and(|value| value == "true"));
        let namespace = metadata.namespace.unwrap_or_default();
        Some(DaemonSet {
            name: format!("{namespace}/{}", metadata.name.unwrap_or_default()),
            uid: metadata.uid.unwrap_or_default(),
            needs: PodSpec::deserialize(pod).ok()?.needs(&namespace, &Labels::new()),
            enabled: enabled.filter_map(|variable| Some(variable.get("name")?.as_str()?.to_owned())).collect(),
        })
    }
}

fn items<'a>(object: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.get(field).and_then(Value::as_array).into_iter().flatten()
}
