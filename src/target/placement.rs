//! DaemonSets, and the parts of a pod's spec that say where it may run.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::TargetError;
use super::api::{Api, Query};
use crate::api::Labels;
use crate::model::{DaemonSet, Requirement, Toleration};

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireDaemonSet {
    metadata: ObjectMeta,
    spec: DaemonSetSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSetSpec {
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: Placement,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Placement {
    node_selector: Labels,
    affinity: Option<core::Affinity>,
    tolerations: Vec<core::Toleration>,
}

pub(super) async fn list_daemon_sets(api: &Api) -> Result<Vec<DaemonSet>, TargetError> {
    let mut daemon_sets = Vec::new();
    let keep = |WireDaemonSet { metadata, spec }| {
        let Placement { node_selector, affinity, tolerations } = spec.template.spec;
        if metadata.deletion_timestamp.is_none() {
            daemon_sets.push(DaemonSet {
                name: format!("{}/{}", metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default()),
                uid: metadata.uid.unwrap_or_default(),
                node_selector,
                affinity: required_terms(affinity),
                tolerations: tolerations.into_iter().filter_map(toleration).collect(),
            });
        }
    };
    api.scan(&Query { noun: "DaemonSets", path: "/apis/apps/v1/daemonsets", ..Query::default() }, keep).await?;
    Ok(daemon_sets)
}

fn required_terms(affinity: Option<core::Affinity>) -> Option<Vec<Vec<Requirement>>> {
    Some(terms(affinity?.node_affinity?.required_during_scheduling_ignored_during_execution?))
}

fn terms(selector: core::NodeSelector) -> Vec<Vec<Requirement>> {
    let requirement = |core::NodeSelectorRequirement { key, operator, values }| Requirement {
        key,
        operator,
        values: values.unwrap_or_default(),
    };
    let term = |term: core::NodeSelectorTerm| {
        term.match_expressions.into_iter().chain(term.match_fields).flatten().map(requirement).collect()
    };
    selector.node_selector_terms.into_iter().map(term).collect()
}

/// `None` for an operator or an effect that drover does not know.
pub(super) fn toleration(toleration: core::Toleration) -> Option<Toleration> {
    let core::Toleration { effect, key, operator, value, .. } = toleration;
    let value = match operator.as_deref().unwrap_or_default() {
        "Exists" => None,
        "" | "Equal" => Some(value.unwrap_or_default()),
        _ => return None,
    };
    let effect = effect.filter(|effect| !effect.is_empty()).map(|effect| effect.parse()).transpose().ok()?;
    Some(Toleration { key: key.filter(|key| !key.is_empty()), value, effect })
}
