//! PodDisruptionBudgets.

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::selectors::label_selector;
use crate::api::IntOrPercent;
use crate::model::{Budget, BudgetLimit};

/// `None` for one that selects no pod.
pub fn budget(budget: PodDisruptionBudget) -> Option<Budget> {
    let (metadata, spec, status) = (budget.metadata, budget.spec?, budget.status.unwrap_or_default());

    let (healthy, needed) = (status.current_healthy, status.desired_healthy);
    let is_current = status.observed_generation >= metadata.generation;
    let has_evictions = status.disrupted_pods.is_some_and(|pods| !pods.is_empty());
    let least = spec.min_available.and_then(amount).map(BudgetLimit::MinAvailable);
    let most = spec.max_unavailable.and_then(amount).map(BudgetLimit::MaxUnavailable);
    Some(Budget {
        selector: label_selector(&spec.selector?),
        limit: least.or(most).unwrap_or(BudgetLimit::Unset),
        expected_pods: status.expected_pods,
        has_room: status.disruptions_allowed > 0 && is_current,
        lets_unready_go: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow")
            || (needed > 0 && healthy >= needed),
        is_recovering: !is_current || has_evictions || healthy < status.expected_pods,
        is_owned: metadata.owner_references.is_some_and(|owners| !owners.is_empty()),
        namespace: metadata.namespace?,
        name: metadata.name?,
    })
}

fn amount(value: IntOrString) -> Option<IntOrPercent> {
    match value {
        IntOrString::Int(count) => Some(IntOrPercent::Count(count)),
        IntOrString::String(text) => text.strip_suffix('%')?.parse().ok().map(IntOrPercent::Percent),
    }
}
