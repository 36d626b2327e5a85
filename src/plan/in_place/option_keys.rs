//! The `option-keys` tag: which settings a spec has named, so that drover takes them back when the spec drops them.

use super::options::wanted_options;
use crate::api::{Kind, NodeSpec, Taint};
use crate::bootstrap;
use crate::model::digest::KeySet;
use crate::model::{Revision, TemplateData};
use crate::plan::Context;
use crate::plan::desired::{DesiredState, Source};
use crate::plan::ownership::is_made_by_drover;

pub const NODE_REPAIR: &str = "nodeRepair";
pub const REPAIR_OVERRIDES: &str = "nodeRepair.overrides";
pub const UPDATE_STRATEGY: &str = "rollout.updateStrategy";
pub const WARM_POOL: &str = "warmPoolConfig";

pub fn label_key(key: &str) -> String {
    format!("label {key}")
}

pub fn taint_key(taint: &Taint) -> String {
    format!("taint {}:{}", taint.key, taint.effect)
}

pub fn option_keys(cx: &Context<'_>, desired_state: &DesiredState<'_>, revision: &Revision) -> KeySet {
    keys(desired_state, is_made_by_drover(revision), cx.aws.users_template(revision), &revision.stored().option_keys)
}

/// For a revision that is about to be created, in place of `old` if there is one.
pub fn first_option_keys(desired_state: &DesiredState<'_>, old: Option<&Revision>) -> KeySet {
    let template = match desired_state.nodes.as_ref().map(|nodes| &nodes.source) {
        Some(Source::Existing { data, .. }) => Some(*data),
        _ => None,
    };
    keys(desired_state, true, template, &old.map(|old| old.stored().option_keys.clone()).unwrap_or_default())
}

fn keys(desired_state: &DesiredState<'_>, is_made: bool, template: Option<&TemplateData>, earlier: &KeySet) -> KeySet {
    let Some(nodes) = &desired_state.nodes else { return KeySet::default() };
    let (spec, registration) = (nodes.spec, registration_keys(nodes.spec));

    // What the user's template registers comes back with each new node, so it stays named after the spec drops it.
    let boot = template.and_then(|data| data.user_data.as_deref()).map(bootstrap::inspect).unwrap_or_default();
    let at_boot = boot.labels.keys().map(|key| label_key(key)).chain(boot.taints.iter().map(taint_key));
    let mut keys: Vec<_> = at_boot.filter(|key| registration.contains(key) || earlier.contains(key)).collect();

    if desired_state.group.object.kind == Kind::SelfManagedNodeGroup {
        keys.extend(wanted_options(nodes, is_made).fields().into_iter().map(|(name, _)| name));
        return KeySet::of(keys);
    }
    let named = [
        // On a managed group that drover made, labels, taints and repair are drover's whether they are named or not.
        (NODE_REPAIR, !is_made && spec.node_repair.is_some()),
        (REPAIR_OVERRIDES, spec.node_repair.as_ref().is_some_and(|repair| repair.overrides.is_some())),
        (UPDATE_STRATEGY, spec.update_strategy.is_some()),
        (WARM_POOL, spec.warm_pool.is_some()),
    ];
    keys.extend(named.into_iter().filter(|(_, is_named)| *is_named).map(|(key, _)| key.to_owned()));
    keys.extend(registration.into_iter().filter(|_| !is_made));
    KeySet::of(keys)
}

fn registration_keys(spec: &NodeSpec) -> Vec<String> {
    spec.labels.keys().map(|key| label_key(key)).chain(spec.registered_taints().iter().map(taint_key)).collect()
}
