//! A pod's spec: where the pod may run, and what it takes of its node.

use k8s_openapi::api::core::v1 as core;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::container::{Container, ResourceRequirements};
use super::quantity::{self, Quantities};
use super::selectors::{equalities, label_selector, node_selector, toleration};
use crate::api::Labels;
use crate::model::{
    NodeFilter, NodeSelector, PODS, PodNeeds, PodTerm, Requirement, Resources, SpreadConstraint, ZoneTie, is_zone_label,
};

/// EKS gives a pod Fargate's scheduler when a profile selects it.
const USUAL_SCHEDULERS: [&str; 3] = ["", "default-scheduler", "fargate-scheduler"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: Option<String>,
    pub restart_policy: Option<String>,
    pub host_network: bool,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub volumes: Vec<WireVolume>,
    pub tolerations: Vec<core::Toleration>,
    node_selector: Labels,
    affinity: core::Affinity,
    topology_spread_constraints: Vec<core::TopologySpreadConstraint>,
    resources: ResourceRequirements,
    overhead: Quantities,
    priority: i32,
    preemption_policy: Option<String>,
    scheduler_name: String,
    resource_claims: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireVolume {
    pub name: String,
    pub persistent_volume_claim: Option<core::PersistentVolumeClaimVolumeSource>,
    pub ephemeral: Option<IgnoredAny>,
    empty_dir: Option<core::EmptyDirVolumeSource>,
    host_path: Option<IgnoredAny>,
}

impl WireVolume {
    pub fn is_on_nodes_disk(&self) -> bool {
        self.host_path.is_some() || self.empty_dir.as_ref().is_some_and(|it| it.medium.as_deref() != Some("Memory"))
    }
}

impl PodSpec {
    pub fn zone_tie(&self) -> ZoneTie {
        if self.node_selectors().iter().any(NodeSelector::selects_one_zone) {
            return ZoneTie::Fixed;
        }
        let near =
            self.affinity.pod_affinity.iter().flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
        let terms = near.flatten().chain(self.anti_affinity()).map(|term| &term.topology_key);
        if terms.chain(self.hard_spread().map(|it| &it.topology_key)).any(|key| is_zone_label(key)) {
            return ZoneTie::Spread;
        }
        ZoneTie::None
    }

    /// For a pod of this namespace and with these labels.
    pub fn needs(&self, namespace: &str, labels: &Labels) -> PodNeeds {
        let tolerations = self.tolerations.iter().filter_map(toleration).collect();
        let lasting = self.containers.iter().chain(self.init_containers.iter().filter(|it| it.is_sidecar()));
        PodNeeds {
            filter: NodeFilter { selectors: self.node_selectors(), tolerations },
            requests: self.requests(),
            host_ports: lasting.flat_map(|container| container.host_ports(self.host_network)).collect(),
            anti_affinity: self.anti_affinity().filter_map(|term| pod_term(term, namespace)).collect(),
            spread: self.hard_spread().filter_map(|constraint| spread(constraint, namespace, labels)).collect(),
            priority: self.priority,
            may_preempt: self.preemption_policy.as_deref() != Some("Never"),
            unknown: self.unknown(),
        }
    }

    fn node_selectors(&self) -> Vec<NodeSelector> {
        let by_labels = (!self.node_selector.is_empty()).then(|| NodeSelector(vec![equalities(&self.node_selector)]));
        let affinity = self.affinity.node_affinity.iter();
        let required = affinity.flat_map(|it| &it.required_during_scheduling_ignored_during_execution);
        by_labels.into_iter().chain(required.map(node_selector)).collect()
    }

    fn anti_affinity(&self) -> impl Iterator<Item = &core::PodAffinityTerm> {
        let affinity = self.affinity.pod_anti_affinity.iter();
        affinity.flat_map(|it| &it.required_during_scheduling_ignored_during_execution).flatten()
    }

    fn hard_spread(&self) -> impl Iterator<Item = &core::TopologySpreadConstraint> {
        self.topology_spread_constraints.iter().filter(|it| it.when_unsatisfiable == "DoNotSchedule")
    }

    /// An init container runs beside the sidecars that have started before it, and beside nothing else.
    fn requests(&self) -> Resources {
        let (mut running, mut during_init) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            let mut own = container.resources.requests();
            if container.is_sidecar() {
                running.add(&own);
            } else {
                own.add(&running);
                during_init.raise_to(&own);
            }
        }
        self.containers.iter().for_each(|container| running.add(&container.resources.requests()));
        running.raise_to(&during_init);
        self.resources.requests().iter().for_each(|(name, amount)| running.set(name, amount));
        running.add(&quantity::resources(&self.overhead));
        running.set(PODS, Resources::UNIT);
        running
    }

    fn unknown(&self) -> Option<String> {
        if !USUAL_SCHEDULERS.contains(&self.scheduler_name.as_str()) {
            return Some(format!("is placed by the scheduler {}", self.scheduler_name));
        }
        (!self.resource_claims.is_empty()).then(|| "claims devices".to_owned())
    }
}

/// `None` for a term that selects no pod.
fn pod_term(term: &core::PodAffinityTerm, own_namespace: &str) -> Option<PodTerm> {
    let mut namespaces = term.namespaces.clone().unwrap_or_default();
    if namespaces.is_empty() && term.namespace_selector.is_none() {
        namespaces.push(own_namespace.to_owned());
    }
    Some(PodTerm {
        namespaces,
        namespace_selector: term.namespace_selector.as_ref().map(label_selector),
        selector: label_selector(term.label_selector.as_ref()?),
        topology_key: term.topology_key.clone(),
    })
}

fn spread(constraint: &core::TopologySpreadConstraint, namespace: &str, labels: &Labels) -> Option<SpreadConstraint> {
    let mut selector = label_selector(constraint.label_selector.as_ref()?);
    let own_labels = constraint.match_label_keys.iter().flatten().filter_map(|key| labels.get_key_value(key));
    selector.0.extend(own_labels.map(|(key, value)| Requirement::equals(key.clone(), value.clone())));
    let (namespaces, topology_key) = (vec![namespace.to_owned()], constraint.topology_key.clone());
    Some(SpreadConstraint {
        pods: PodTerm { namespaces, namespace_selector: None, selector, topology_key },
        max_skew: constraint.max_skew,
        min_domains: constraint.min_domains.unwrap_or(1),
        honours_selectors: constraint.node_affinity_policy.as_deref() != Some("Ignore"),
        honours_taints: constraint.node_taints_policy.as_deref() == Some("Honor"),
    })
}
