//! One patch for each node: its labels and taints, its cordon, and the annotations that say which of those are drover's.

use std::collections::BTreeSet;

use super::annotation::{ALREADY, CORDONED, DRAINING};
use crate::api::{Disruption, NodeSpec, Taint, TaintEffect};
use crate::bootstrap::{self, Inspection};
use crate::model::state::VersionDescription;
use crate::model::{Instance, Node, NodePatch, Revision, TemplateVersionId, list};
use crate::plan::Context;
use crate::plan::builder::{NodeIntent, PlanBuilder, edit};

const LABELS: &str = "drover.dev/labels";
const TAINTS: &str = "drover.dev/taints";
/// Says that the autoscaler's annotation is drover's to remove.
const PROTECTED: &str = "drover.dev/protected";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// Patches a revision's nodes as the plan's intents say, so it runs after all of them are set. With a spec, it also
/// brings their labels and taints in step.
pub fn patch(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision, spec: Option<&NodeSpec>) {
    for (instance, node) in revision.instances().filter_map(|instance| Some((instance, cx.node(instance)?))) {
        let mut patch = NodePatch::default();
        let intent = builder.nodes.of(instance);
        if let Some(intent) = intent {
            set_cordon(node, intent, &mut patch);
        }
        if let Some(protect) = builder.nodes.protection_of(instance) {
            set_protection(node, protect, &mut patch);
        }
        if let Some(spec) = spec {
            let cleared = if let Some(NodeIntent::Taint(taints)) = intent { taints.as_slice() } else { &[] };
            register(spec, node, || booted_with(cx, spec, revision, instance), cleared, &mut patch);
            show(builder, revision, node, &patch);
        }
        if patch != NodePatch::default() {
            let (name, resource_version) = (node.name.clone(), node.resource_version.clone());
            builder.steps.push_node_patch(NodePatch { name, resource_version, ..patch });
        }
    }
}

fn annotate(node: &Node, patch: &mut NodePatch, key: &str, value: Option<&str>) {
    if node.annotations.get(key).map(String::as_str) != value {
        patch.annotations.insert(key.to_owned(), value.map(str::to_owned));
    }
}

fn set_cordon(node: &Node, intent: &NodeIntent, patch: &mut NodePatch) {
    let (cordoned, draining) = match intent {
        NodeIntent::Uncordon | NodeIntent::Taint(_) => (false, None),
        NodeIntent::Cordon => (true, None),
        NodeIntent::Drain { annotation } => (true, Some(annotation.as_str())),
    };
    annotate(node, patch, DRAINING, draining);
    let recorded = node.annotations.get(CORDONED).map(String::as_str);
    match (cordoned, node.unschedulable) {
        (true, true) => annotate(node, patch, CORDONED, recorded.or(Some(ALREADY))),
        (true, false) => {
            annotate(node, patch, CORDONED, Some("true"));
            patch.unschedulable = Some(true);
        }
        (false, unschedulable) => {
            annotate(node, patch, CORDONED, None);
            // drover lifts only its own cordon.
            if unschedulable && recorded.is_some_and(|value| value != ALREADY) {
                patch.unschedulable = Some(false);
            }
        }
    }
}

/// Someone else's `scale-down-disabled` annotation is left as it is.
fn set_protection(node: &Node, protect: bool, patch: &mut NodePatch) {
    if node.annotations.contains_key(PROTECTED) || !node.annotations.contains_key(SCALE_DOWN_DISABLED) {
        for key in [PROTECTED, SCALE_DOWN_DISABLED] {
            annotate(node, patch, key, protect.then_some("true"));
        }
    }
}

fn slot(taint: &Taint) -> String {
    format!("{}:{}", taint.key, taint.effect)
}

/// What a node boots with is drover's until the annotations say otherwise.
fn register(
    spec: &NodeSpec,
    node: &Node,
    booted_with: impl FnOnce() -> Inspection,
    cleared: &[Taint],
    patch: &mut NodePatch,
) {
    let noted = |key: &str| {
        node.annotations.get(key).map(|text| text.split_terminator(',').map(str::to_owned).collect::<BTreeSet<_>>())
    };
    let (our_labels, our_taints) = match (noted(LABELS), noted(TAINTS)) {
        (None, None) => {
            let boot = booted_with();
            (boot.labels.into_keys().collect(), boot.taints.iter().map(slot).collect())
        }
        (labels, taints) => (labels.unwrap_or_default(), taints.unwrap_or_default()),
    };
    if our_labels.is_empty() && our_taints.is_empty() && spec.labels.is_empty() && spec.taints.is_empty() {
        return;
    }

    let stale = our_labels.into_iter().filter(|key| !spec.labels.contains_key(key) && node.labels.contains_key(key));
    patch.labels.extend(stale.map(|key| (key, None)));
    let missing = spec.labels.iter().filter(|(key, value)| node.labels.get(*key) != Some(value));
    patch.labels.extend(missing.map(|(key, value)| (key.clone(), Some(value.clone()))));

    let slots: Vec<_> = spec.taints.iter().map(slot).collect();
    let is_stale = |taint: &&Taint| our_taints.contains(&slot(taint)) && !slots.contains(&slot(taint));
    patch.remove_taints = node.taints.iter().filter(is_stale).cloned().collect();
    let is_safe = |taint: &&Taint| taint.effect != TaintEffect::NoExecute || cleared.contains(taint);
    patch.set_taints =
        spec.taints.iter().filter(|taint| !node.taints.contains(taint)).filter(is_safe).cloned().collect();

    annotate(node, patch, LABELS, Some(&spec.labels.keys().cloned().collect::<Vec<_>>().join(",")));
    annotate(node, patch, TAINTS, Some(&slots.join(",")));
}

/// The labels and taints that drover wrote into the instance's user data. Those in the user's scripts are the user's.
fn booted_with(cx: &Context<'_>, spec: &NodeSpec, revision: &Revision, instance: &Instance) -> Inspection {
    let reference = match revision.managed() {
        Some(group) => group.template.clone(),
        None => instance.template.as_ref().map(TemplateVersionId::reference),
    };
    let version = reference.and_then(|reference| cx.aws.template_version(&reference)).map(|(_, version)| version);
    let generated = version.filter(|version| VersionDescription::parse(&version.description).is_some());
    let mut found =
        generated.and_then(|version| version.data.user_data.as_deref()).map(bootstrap::inspect).unwrap_or_default();
    let scripts = [&spec.bootstrap.pre_user_data, &spec.bootstrap.post_user_data, &spec.bootstrap.user_data];
    let is_scripted = |key: &str| scripts.into_iter().flatten().any(|script| script.contains(key));
    found.labels.retain(|key, _| !is_scripted(key));
    found.taints.retain(|taint| !is_scripted(&taint.key));
    found
}

fn show(builder: &mut PlanBuilder, revision: &Revision, node: &Node, patch: &NodePatch) {
    let mut show = |field: &str, from: Option<String>, to: Option<String>| {
        builder.preview(edit(&revision.name, field, from, to, Disruption::None))
    };
    for (key, value) in &patch.labels {
        show(&format!("labels.{key}"), node.labels.get(key).cloned(), value.clone());
    }
    if !patch.set_taints.is_empty() || !patch.remove_taints.is_empty() {
        show("taints", list(&patch.remove_taints), list(&patch.set_taints));
    }
}
