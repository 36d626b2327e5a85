//! Kubernetes' rules for which nodes a pod may run on.

use super::Node;
use crate::api::{Labels, Taint, TaintEffect};

/// `None` matches any key, value or effect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Toleration {
    pub key: Option<String>,
    pub value: Option<String>,
    pub effect: Option<TaintEffect>,
}

impl Toleration {
    pub fn covers(&self, taint: &Taint) -> bool {
        self.key.as_ref().is_none_or(|key| *key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}

/// One expression of a node affinity.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// A label's key, or the field `metadata.name`.
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

impl Requirement {
    fn is_met_by(&self, node: &Node) -> bool {
        let value = if self.key == "metadata.name" { Some(&node.name) } else { node.labels.get(&self.key) };
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator.as_str() {
            "In" => value.is_some_and(|value| self.values.contains(value)),
            "NotIn" => value.is_none_or(|value| !self.values.contains(value)),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers().is_some_and(|(value, limit)| value > limit),
            "Lt" => numbers().is_some_and(|(value, limit)| value < limit),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DaemonSet {
    /// With its namespace.
    pub name: String,
    pub uid: String,
    pub node_selector: Labels,
    /// The terms of its required node affinity, if it has one. A node must meet all of any one term.
    pub affinity: Option<Vec<Vec<Requirement>>>,
    pub tolerations: Vec<Toleration>,
}

impl DaemonSet {
    pub fn selects(&self, node: &Node) -> bool {
        let meets = |term: &Vec<Requirement>| !term.is_empty() && term.iter().all(|it| it.is_met_by(node));
        // The DaemonSet controller adds tolerations for the taints of a node's conditions.
        let keeps_off = |taint: &Taint| {
            taint.effect != TaintEffect::PreferNoSchedule
                && !taint.key.starts_with("node.kubernetes.io/")
                && !self.tolerations.iter().any(|toleration| toleration.covers(taint))
        };
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && self.affinity.as_ref().is_none_or(|terms| terms.iter().any(meets))
            && !node.taints.iter().any(keeps_off)
    }
}
