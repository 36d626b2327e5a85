//! Keeps a node's labels and taints in step with the spec, and records which of them are drover's.

use std::collections::BTreeSet;

use super::patch::annotate;
use crate::api::{NodeSpec, Taint, TaintEffect};
use crate::bootstrap::{self, Inspection};
use crate::model::state::VersionDescription;
use crate::model::{Instance, Node, NodePatch, Revision, TemplateVersionId};
use crate::plan::Context;

const LABELS: &str = "drover.dev/labels";
/// It lists a `NoExecute` taint only once the node has had it.
const TAINTS: &str = "drover.dev/taints";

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
                let boot = booted_with(cx, spec, revision, instance);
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
    // On its own images, EKS has the node register with the group's taints.
    let by_eks = revision.managed().filter(|group| group.ami_type.is_some()).into_iter().flat_map(|it| &it.taints);
    found.taints.extend(by_eks.filter(|taint| spec.registered_taints().contains(taint)).cloned());
    found
}
