//! Selectors of nodes and of labels, and tolerations.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;

use crate::api::Labels;
use crate::model::{LabelSelector, NodeSelector, Requirement, Toleration};

pub fn equalities(labels: &Labels) -> Vec<Requirement> {
    labels.iter().map(|(key, value)| Requirement::equals(key.clone(), value.clone())).collect()
}

pub fn label_selector(selector: &meta::LabelSelector) -> LabelSelector {
    let expressions = selector.match_expressions.iter().flatten().cloned();
    let expressions = expressions.map(|meta::LabelSelectorRequirement { key, operator, values }| Requirement {
        key,
        operator,
        values: values.unwrap_or_default(),
    });
    LabelSelector(selector.match_labels.iter().flat_map(equalities).chain(expressions).collect())
}

pub fn node_selector(selector: &core::NodeSelector) -> NodeSelector {
    let requirement = |core::NodeSelectorRequirement { key, operator, values }| Requirement {
        key,
        operator,
        values: values.unwrap_or_default(),
    };
    let term = |term: &core::NodeSelectorTerm| -> Vec<_> {
        term.match_expressions.iter().chain(&term.match_fields).flatten().cloned().map(requirement).collect()
    };
    // An empty term matches no node.
    NodeSelector(selector.node_selector_terms.iter().map(term).filter(|term| !term.is_empty()).collect())
}

/// `None` for an operator or an effect that drover does not know.
pub fn toleration(toleration: &core::Toleration) -> Option<Toleration> {
    let core::Toleration { effect, key, operator, value, .. } = toleration.clone();
    let value = match operator.as_deref().unwrap_or_default() {
        "Exists" => None,
        "" | "Equal" => Some(value.unwrap_or_default()),
        _ => return None,
    };
    let effect = effect.filter(|effect| !effect.is_empty()).map(|effect| effect.parse()).transpose().ok()?;
    Some(Toleration { key: key.filter(|key| !key.is_empty()), value, effect })
}
