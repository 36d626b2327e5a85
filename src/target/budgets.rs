//! Lists PodDisruptionBudgets.

use std::collections::BTreeSet;

use super::TargetError;
use super::api::{Api, Query};
use crate::kubernetes;
use crate::model::Budget;

pub(super) async fn list(api: &Api, namespaces: &BTreeSet<&String>) -> Result<Vec<Budget>, TargetError> {
    let mut budgets = Vec::new();
    if !namespaces.is_empty() {
        let query =
            Query { noun: "PodDisruptionBudgets", path: "/apis/policy/v1/poddisruptionbudgets", ..Query::default() };
        let keep =
            |budget| budgets.extend(kubernetes::budget(budget).filter(|budget| namespaces.contains(&budget.namespace)));
        api.scan(&query, keep).await?;
    }
    Ok(budgets)
}
