//! PodDisruptionBudgets, as the API server applies them to an eviction.

use std::collections::BTreeSet;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::{Selector, SelectorExt};

use super::TargetError;
use super::api::{Api, Query};
use crate::api::Labels;

pub(super) struct Budget {
    namespace: String,
    pub name: String,
    selector: Selector,
    has_room: bool,
    lets_unready_go: bool,
    /// One of its pods is missing, unhealthy or on its way out.
    pub is_recovering: bool,
}

impl Budget {
    /// `None` for one that selects no pod.
    fn new(budget: PodDisruptionBudget) -> Option<Self> {
        let (metadata, spec, status) = (budget.metadata, budget.spec?, budget.status.unwrap_or_default());

        let (healthy, needed) = (status.current_healthy, status.desired_healthy);
        let is_current = status.observed_generation >= metadata.generation;
        let has_evictions = status.disrupted_pods.is_some_and(|pods| !pods.is_empty());
        Some(Self {
            selector: spec.selector?.try_into().ok()?,
            has_room: status.disruptions_allowed > 0 && is_current,
            lets_unready_go: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
                || (needed > 0 && healthy >= needed),
            is_recovering: !is_current || has_evictions || healthy < status.expected_pods,
            namespace: metadata.namespace?,
            name: metadata.name?,
        })
    }
}

pub(super) async fn list(api: &Api, namespaces: &BTreeSet<&String>) -> Result<Vec<Budget>, TargetError> {
    let mut budgets = Vec::new();
    if !namespaces.is_empty() {
        let query =
            Query { noun: "PodDisruptionBudgets", path: "/apis/policy/v1/poddisruptionbudgets", ..Query::default() };
        let keep = |budget| budgets.extend(Budget::new(budget).filter(|budget| namespaces.contains(&budget.namespace)));
        api.scan(&query, keep).await?;
    }
    Ok(budgets)
}

/// Those that would refuse the eviction of a pod that runs.
pub(super) fn refusing<'a>(budgets: &'a [Budget], namespace: &str, labels: &Labels, is_ready: bool) -> Vec<&'a Budget> {
    let covering: Vec<_> =
        budgets.iter().filter(|it| it.namespace == namespace && it.selector.matches(labels)).collect();
    match covering[..] {
        [only] if only.has_room || (!is_ready && only.lets_unready_go) => Vec::new(),
        _ => covering,
    }
}
