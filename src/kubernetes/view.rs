//! Gathers a cluster's objects into a `SchedulerView`, one at a time, so that no list is held as it was sent.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::admissionregistration::v1::{ValidatingWebhook, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::Namespace;

use super::node::WireSchedulerNode;
use super::pod::WirePod;
use super::selectors::label_selector;
use crate::model::{KARPENTER_LABEL, PodNeeds, SchedulerView};

/// Parts of the images of programs that add nodes for pending pods.
const AUTOSCALERS: [&str; 4] = ["cluster-autoscaler", "karpenter", "spotinst", "castai"];

#[derive(Default)]
pub struct ViewBuilder {
    pub view: SchedulerView,
    /// Replicas share one copy.
    needs: BTreeSet<Arc<PodNeeds>>,
}

impl ViewBuilder {
    pub fn add_node(&mut self, node: WireSchedulerNode) {
        let node = node.convert();
        self.view.has_autoscaler |= node.labels.contains_key(KARPENTER_LABEL);
        self.view.nodes.push(node);
    }

    pub fn add_pod(&mut self, pod: WirePod) {
        self.view.has_autoscaler |= pod.images().any(|image| AUTOSCALERS.iter().any(|name| image.contains(name)));
        let mut pod = pod.into_scheduler_pod();
        match self.needs.get(&pod.needs) {
            Some(shared) => pod.needs = shared.clone(),
            None => _ = self.needs.insert(pod.needs.clone()),
        }
        self.view.pods.push(pod);
    }

    pub fn add_namespace(&mut self, Namespace { metadata, .. }: Namespace) {
        self.view.namespaces.insert(metadata.name.unwrap_or_default(), metadata.labels.unwrap_or_default());
    }

    pub fn add_webhooks(&mut self, configuration: ValidatingWebhookConfiguration) {
        let for_evictions = configuration.webhooks.iter().flatten().filter(|webhook| is_for_evictions(webhook));
        let selectors = for_evictions.map(|it| it.namespace_selector.as_ref().map(label_selector).unwrap_or_default());
        self.view.eviction_webhooks.extend(selectors);
    }
}

/// A policy engine sees evictions along with every other resource, and moves no pod.
fn is_for_evictions(webhook: &ValidatingWebhook) -> bool {
    let resources = || webhook.rules.iter().flatten().flat_map(|rule| rule.resources.iter().flatten());
    resources().any(|resource| resource == "pods/eviction") && !resources().any(|resource| resource.starts_with('*'))
}
