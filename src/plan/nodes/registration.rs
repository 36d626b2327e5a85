//! Keeps a node's labels and taints in step with the spec, and records which of them are drover's.

use std::collections::{BTreeMap, BTreeSet};

use super::patch::annotate;
use crate::api::{NodeSpec, Taint, TaintEffect};
use crate::bootstrap::{self, Inspection};
use crate::model::state::VersionDescription;
use crate::model::{Instance, Node, NodePatch, Revision, TemplateData, TemplateVersionId};
use crate::plan::Context;
use crate::plan::in_place::{label_key, taint_key};
use crate::plan::ownership::is_made_by_drover;

const LABELS: &str = "drover.dev/labels";
/// It lists a `NoExecute` taint only once the node has had it.
const TAINTS: &str = "drover.dev/taints";
/// On a node that joined without a `NoSchedule` taint of its group, until the pods that slipped in have left.
const TAINTED_LATE: &str = "drover.dev/tainted-late";

fn slot(taint: &Taint) -> String {
    format!("{}:{}", taint.key, taint.effect)
}

/// The label keys and the taint slots that drover has given a node.
struct Owned {
    labels: BTreeSet<String>,
    taints: BTreeSet<String>,
}

impl Owned {
    /// What a node boots with is drover's until the annotations say otherwise.
    fn of(cx: &Context<'_>, spec: &NodeSpec, (revision, instance, node): (&Revision, &Instance, &Node)) -> Self {
        let noted = |key: &str| {
            let text = node.annotations.get(key)?;
            Some(text.split_terminator(',').map(str::to_owned).collect::<BTreeSet<_>>())
        };
        match (noted(LABELS), noted(TAINTS)) {
            (None, None) => {
                let mut boot = booted_with(cx, spec, revision, instance);
                // EKS goes on registering what the spec has dropped until its update is through.
                if let Some(group) = revision.managed().filter(|_| is_made_by_drover(revision)) {
                    let is_dropped =
                        |taint: &&Taint| spec.registered_taints().iter().all(|it| it.slot() != taint.slot());
                    boot.labels.extend(group.labels.clone());
                    boot.taints.extend(group.taints.iter().filter(is_dropped).cloned());
                }
                Self { labels: boot.labels.into_keys().collect(), taints: boot.taints.iter().map(slot).collect() }
            }
            (labels, taints) => Self { labels: labels.unwrap_or_default(), taints: taints.unwrap_or_default() },
        }
    }
}

/// Whether a node of the revision has had this taint, and someone has taken it off.
pub fn is_lifted(cx: &Context<'_>, revision: &Revision, taint: &Taint) -> bool {
    let Some(spec) = cx.node_spec() else { return false };
    revision.running().any(|instance| {
        cx.node(instance).is_some_and(|node| {
            node.taints.iter().all(|live| live.slot() != taint.slot())
                && Owned::of(cx, spec, (revision, instance, node)).taints.contains(&slot(taint))
        })
    })
}

/// Whether a node has this taint, and drover has recorded that.
pub fn has_recorded(node: &Node, taint: &Taint) -> bool {
    let recorded = node.annotations.get(TAINTS).map_or("", String::as_str);
    node.taints.contains(taint) && recorded.split(',').any(|one| one == slot(taint))
}

pub fn is_tainted_late(node: &Node) -> bool {
    node.annotations.contains_key(TAINTED_LATE)
}

/// The `NoSchedule` taints that every node has had, and that a new node gets only after it has joined.
pub fn late_taints<'a>(spec: &'a NodeSpec, revision: &Revision) -> Vec<&'a Taint> {
    let is_stored = |taint: &Taint| revision.stored().no_execute.contains(&taint.to_string());
    spec.lasting_taints().filter(|taint| taint.effect == TaintEffect::NoSchedule && is_stored(taint)).collect()
}

/// Marks a node that drover sees for the first time, if pods may have come before one of its taints.
fn mark_if_late(spec: &NodeSpec, revision: &Revision, node: &Node, cleared: &[Taint], patch: &mut NodePatch) {
    let late = late_taints(spec, revision);
    if late.iter().all(|taint| cleared.contains(taint)) {
        return annotate(node, patch, TAINTED_LATE, None);
    }
    // EKS may have set the taint a moment ago (LT-9).
    let may_be_late = revision.managed().is_some() || late.iter().any(|taint| !node.taints.contains(taint));
    if may_be_late && !node.annotations.contains_key(TAINTS) {
        annotate(node, patch, TAINTED_LATE, Some("true"));
    }
}

/// Adds the labels and taints to a patch. A `NoExecute` taint is set only if it is among `cleared`, and a startup taint
/// never is.
pub fn register(
    cx: &Context<'_>,
    spec: &NodeSpec,
    (revision, instance, node): (&Revision, &Instance, &Node),
    cleared: &[Taint],
    patch: &mut NodePatch,
) {
    let (owned, registered) = (Owned::of(cx, spec, (revision, instance, node)), spec.registered_taints());
    mark_if_late(spec, revision, node, cleared, patch);
    if owned.labels.is_empty() && owned.taints.is_empty() && spec.labels.is_empty() && registered.is_empty() {
        return;
    }

    let stale = owned.labels.into_iter().filter(|key| !spec.labels.contains_key(key) && node.labels.contains_key(key));
    patch.labels.extend(stale.map(|key| (key, None)));
    let missing = spec.labels.iter().filter(|(key, value)| node.labels.get(*key) != Some(value));
    patch.labels.extend(missing.map(|(key, value)| (key.clone(), Some(value.clone()))));

    let is_stale = |live: &&Taint| {
        owned.taints.contains(&slot(live)) && registered.iter().all(|taint| taint.slot() != live.slot())
    };
    patch.remove_taints.extend(node.taints.iter().filter(is_stale).cloned());
    let is_safe = |taint: &&Taint| taint.effect != TaintEffect::NoExecute || cleared.contains(taint);
    let missing = spec.lasting_taints().filter(|taint| !node.taints.contains(taint));
    patch.set_taints.extend(missing.filter(is_safe).cloned());

    let has_had = |taint: &&Taint| {
        owned.taints.contains(&slot(taint)) || node.taints.contains(taint) || patch.set_taints.contains(taint)
    };
    let slots: Vec<_> = registered.iter().filter(has_had).map(slot).collect();
    annotate(node, patch, LABELS, Some(&spec.labels.keys().cloned().collect::<Vec<_>>().join(",")));
    annotate(node, patch, TAINTS, Some(&slots.join(",")));
}

/// What becomes of a node's labels and taints, once it has been drained for those that need that.
pub fn labels_and_taints(cx: &Context<'_>, spec: &NodeSpec, of: (&Revision, &Instance, &Node)) -> NodePatch {
    let mut patch = NodePatch::default();
    register(cx, spec, of, &spec.taints, &mut patch);
    NodePatch { annotations: BTreeMap::new(), ..patch }
}

/// The labels and taints in the user's own template that a spec has named, now or earlier.
pub fn named_at_boot(revision: &Revision, template: &TemplateData) -> Inspection {
    let named = &revision.stored().option_keys;
    let mut found = template.user_data.as_deref().map(bootstrap::inspect).unwrap_or_default();
    found.labels.retain(|key, _| named.contains(&label_key(key)));
    found.taints.retain(|taint| named.contains(&taint_key(taint)));
    found
}

/// The labels and taints that drover wrote into the instance's user data, or that a spec has taken over from the user's
/// template. Those in the user's scripts are the user's.
fn booted_with(cx: &Context<'_>, spec: &NodeSpec, revision: &Revision, instance: &Instance) -> Inspection {
    let reference = match revision.managed() {
        Some(group) => group.template.clone(),
        None => instance.template.as_ref().map(TemplateVersionId::reference),
    };
    let version = reference.and_then(|reference| cx.aws.template_version(&reference)).map(|(_, version)| version);
    let mut found = match version {
        Some(version) if VersionDescription::parse(&version.description).is_some() => {
            version.data.user_data.as_deref().map(bootstrap::inspect).unwrap_or_default()
        }
        Some(version) => named_at_boot(revision, &version.data),
        None => Inspection::default(),
    };
    let scripts = [&spec.bootstrap.pre_user_data, &spec.bootstrap.post_user_data, &spec.bootstrap.user_data];
    let is_scripted = |key: &str| scripts.into_iter().flatten().any(|script| script.contains(key));
    found.labels.retain(|key, _| !is_scripted(key));
    found.taints.retain(|taint| !is_scripted(&taint.key));
    // On its own images, EKS has the node register with the group's taints.
    let by_eks = revision.managed().filter(|group| group.ami_type.is_some()).into_iter().flat_map(|it| &it.taints);
    found.taints.extend(by_eks.filter(|taint| spec.registered_taints().contains(taint)).cloned());
    found
}
