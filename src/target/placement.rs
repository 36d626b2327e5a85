//! DaemonSets, and the parts of a pod's spec that say where it may run.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::TargetError;
use super::api::{Api, Query};
use crate::api::Labels;
use crate::model::{DaemonSet, Requirement, Toleration, ZoneTie};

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
pub(super) struct Placement {
    node_selector: Labels,
    affinity: Option<core::Affinity>,
    topology_spread_constraints: Vec<core::TopologySpreadConstraint>,
    pub tolerations: Vec<core::Toleration>,
}

impl Placement {
    pub fn zone_tie(&self) -> ZoneTie {
        let affinity = self.affinity.clone().unwrap_or_default();
        let nodes = affinity.node_affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution);
        if self.node_selector.keys().any(|key| is_zone_label(key)) || nodes.as_ref().is_some_and(selects_one_zone) {
            return ZoneTie::Fixed;
        }
        let near = affinity.pod_affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution);
        let apart = affinity.pod_anti_affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution);
        let mut terms = near.iter().chain(&apart).flatten();
        let mut spreads = self.topology_spread_constraints.iter().filter(|it| it.when_unsatisfiable == "DoNotSchedule");
        if terms.any(|term| is_zone_label(&term.topology_key)) || spreads.any(|it| is_zone_label(&it.topology_key)) {
            return ZoneTie::Spread;
        }
        ZoneTie::None
    }
}

/// Kubernetes, the EBS CSI driver and AWS each have their own.
fn is_zone_label(key: &str) -> bool {
    key.ends_with("/zone") || key.ends_with("/zone-id")
}

pub(super) fn selects_one_zone(selector: &core::NodeSelector) -> bool {
    let zone_of = |term: &core::NodeSelectorTerm| {
        let mut expressions = term.match_expressions.iter().flatten();
        expressions.find_map(|it| match it.values.as_deref() {
            Some([zone]) if it.operator == "In" && is_zone_label(&it.key) => Some(zone.clone()),
            _ => None,
        })
    };
    let zones: Option<BTreeSet<_>> = selector.node_selector_terms.iter().map(zone_of).collect();
    zones.is_some_and(|zones| zones.len() == 1)
}

pub(super) async fn list_daemon_sets(api: &Api) -> Result<Vec<DaemonSet>, TargetError> {
    let mut daemon_sets = Vec::new();
    let keep = |WireDaemonSet { metadata, spec }| {
        let Placement { node_selector, affinity, tolerations, .. } = spec.template.spec;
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
