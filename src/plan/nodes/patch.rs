//! One patch for each node: its labels and taints, its cordon, and the annotations that say which of those are drover's.

use super::annotation::{ALREADY, CORDONED, DRAINING, DrainAnnotation};
use super::exit::EXCLUDED;
use super::ownership::name_object;
use super::registration::register;
use super::serving::{SERVING, mark_as_serving};
use super::zones::ZONE_SIZE;
use crate::api::{Disruption, NodeSpec, Taint, TaintEffect};
use crate::model::{Instance, Node, NodePatch, Revision, list};
use crate::plan::Context;
use crate::plan::builder::{NodeIntent, PlanBuilder, edit};
use crate::plan::verify::{Baselines, INHERITED, MOVED, WATCHED, is_soaking};

/// The key of the `PreferNoSchedule` taint on a node whose drain is still to come.
const OUTDATED: &str = "drover.dev/outdated";
/// Says that the autoscaler's annotation is drover's to remove.
const PROTECTED: &str = "drover.dev/protected";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// Patches a revision's nodes as the plan's intents say, so it runs after all of them are set. With a spec, it also
/// brings their labels and taints in step.
pub fn patch(cx: &Context<'_>, builder: &mut PlanBuilder, revision: &Revision, spec: Option<&NodeSpec>) {
    revision.running().for_each(|instance| patch_node(cx, builder, (revision, instance), spec));
}

pub fn patch_node(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    (revision, instance): (&Revision, &Instance),
    spec: Option<&NodeSpec>,
) {
    let Some(node) = cx.node(instance) else { return };
    let mut patch = NodePatch::default();
    let intent = builder.nodes.of(instance);
    if let Some(intent) = intent {
        set_cordon(node, intent, &mut patch);
    }
    if let Some(protect) = builder.nodes.protection_of(instance) {
        set_protection(node, protect, &mut patch);
    }
    if let Some(serves) = mark_as_serving(cx, instance) {
        annotate(node, &mut patch, SERVING, serves.then_some("true"));
    }
    for key in [MOVED, WATCHED, INHERITED] {
        match builder.nodes.annotation_of(instance, key) {
            Some(value) => annotate(node, &mut patch, key, value),
            None if key == WATCHED && is_soaking(cx) => {}
            None if key != MOVED && cx.change().is_some() => {}
            None if key == MOVED && Baselines::of(cx, instance, MOVED).is_some() => {}
            None => annotate(node, &mut patch, key, None),
        }
    }
    if let Some(spec) = spec {
        let cleared = if let Some(NodeIntent::Taint(taints)) = intent { taints.as_slice() } else { &[] };
        register(cx, spec, (revision, instance, node), cleared, &mut patch);
        show(builder, revision, node, &patch);
        name_object(cx, spec, node, &mut patch);
    }
    // These are not the spec's labels and taints, so the preview leaves them out.
    if let Some(intent) = builder.nodes.of(instance) {
        set_avoidance(node, intent, &mut patch);
        set_exclusion(node, intent, &mut patch);
    }
    if patch != NodePatch::default() {
        let (name, resource_version) = (node.name.clone(), node.resource_version.clone());
        builder.steps.push_node_patch(NodePatch { name, resource_version, ..patch });
    }
}

pub(super) fn annotate(node: &Node, patch: &mut NodePatch, key: &str, value: Option<&str>) {
    if node.annotations.get(key).map(String::as_str) != value {
        patch.annotations.insert(key.to_owned(), value.map(str::to_owned));
    }
}

fn set_cordon(node: &Node, intent: &NodeIntent, patch: &mut NodePatch) {
    let (cordoned, draining) = match intent {
        NodeIntent::Uncordon | NodeIntent::Outdated { .. } | NodeIntent::Taint(_) => (false, None),
        NodeIntent::Cordon => (true, None),
        NodeIntent::Drain { annotation, .. } => (true, Some(annotation.as_str())),
    };
    annotate(node, patch, DRAINING, draining);
    patch.begins_drain = draining.is_some() && !node.annotations.contains_key(DRAINING);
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

fn set_avoidance(node: &Node, intent: &NodeIntent, patch: &mut NodePatch) {
    let taint = Taint { key: OUTDATED.to_owned(), value: String::new(), effect: TaintEffect::PreferNoSchedule };
    let (avoid, zone_size) = match intent {
        NodeIntent::Outdated { zone_size, is_avoided } => (*is_avoided, zone_size.map(|size| size.to_string())),
        NodeIntent::Uncordon | NodeIntent::Taint(_) => (false, None),
        NodeIntent::Cordon | NodeIntent::Drain { .. } => return,
    };
    annotate(node, patch, ZONE_SIZE, zone_size.as_deref());
    match (avoid, node.taints.contains(&taint)) {
        (true, false) => patch.set_taints.push(taint),
        (false, true) => patch.remove_taints.push(taint),
        (true, true) | (false, false) => {}
    }
}

/// drover removes the label only if its annotation says that it set it.
fn set_exclusion(node: &Node, intent: &NodeIntent, patch: &mut NodePatch) {
    let is_own = DrainAnnotation::of(node).is_some_and(|annotation| annotation.excluded.is_some());
    match (matches!(intent, NodeIntent::Drain { is_excluded: true, .. }), node.labels.contains_key(EXCLUDED)) {
        (true, false) => _ = patch.labels.insert(EXCLUDED.to_owned(), Some("true".to_owned())),
        (false, true) if is_own => _ = patch.labels.insert(EXCLUDED.to_owned(), None),
        (true | false, _) => {}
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
