//! What a plan wants of each node. A node that it does not name is left as it is.

use std::collections::BTreeMap;

use crate::api::Taint;
use crate::model::{Instance, Revision};

/// What becomes of a node's cordon.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeIntent {
    /// Lift drover's cordon, if the node has one.
    Uncordon,
    /// Lift drover's cordon. It is to be drained later, so if it `is_avoided`, pods prefer other nodes.
    Outdated { zone_size: Option<i32>, is_avoided: bool },
    /// Cordon it, to be drained later.
    Cordon,
    /// Cordon it, and set its `draining` annotation to this value. It may be taken out of load balancers too.
    Drain { annotation: String, is_excluded: bool },
    /// It holds no pod that these `NoExecute` taints would evict, so set them and uncordon it.
    Taint(Vec<Taint>),
}

/// By instance id. A later wish for a node replaces an earlier one.
#[derive(Default)]
pub struct NodeIntents {
    cordons: BTreeMap<String, NodeIntent>,
    /// Whether the Cluster Autoscaler is kept from removing the node for being empty.
    protection: BTreeMap<String, bool>,
    annotations: BTreeMap<(String, &'static str), Option<String>>,
}

impl NodeIntents {
    pub fn set(&mut self, instance: &Instance, intent: NodeIntent) {
        self.cordons.insert(instance.id.clone(), intent);
    }

    pub fn cordon<'a>(&mut self, instances: impl IntoIterator<Item = &'a Instance>) {
        instances.into_iter().for_each(|instance| self.set(instance, NodeIntent::Cordon));
    }

    pub fn uncordon(&mut self, revision: &Revision) {
        revision.running().for_each(|instance| self.set(instance, NodeIntent::Uncordon));
    }

    pub fn protect<'a>(&mut self, instances: impl IntoIterator<Item = &'a Instance>) {
        self.protection.extend(instances.into_iter().map(|instance| (instance.id.clone(), true)));
    }

    pub fn unprotect(&mut self, revision: &Revision) {
        self.protection.extend(revision.running().map(|instance| (instance.id.clone(), false)));
    }

    /// Sets an annotation, or with no `value` removes it.
    pub fn annotate(&mut self, instance: &Instance, key: &'static str, value: Option<String>) {
        self.annotations.insert((instance.id.clone(), key), value);
    }

    pub fn annotation_of(&self, instance: &Instance, key: &'static str) -> Option<Option<&str>> {
        self.annotations.get(&(instance.id.clone(), key)).map(Option::as_deref)
    }

    /// Takes all of drover's marks off a revision's nodes.
    pub fn release(&mut self, revision: &Revision) {
        self.uncordon(revision);
        self.unprotect(revision);
    }

    pub fn of(&self, instance: &Instance) -> Option<&NodeIntent> {
        self.cordons.get(&instance.id)
    }

    pub fn protection_of(&self, instance: &Instance) -> Option<bool> {
        self.protection.get(&instance.id).copied()
    }
}
