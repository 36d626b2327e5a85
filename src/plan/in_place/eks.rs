//! What UpdateNodegroupConfig changes, the sizes aside (EKS-24).

use super::option_keys::{NODE_REPAIR, REPAIR_OVERRIDES, UPDATE_STRATEGY, WARM_POOL, label_key, taint_key};
use crate::api::{DEFAULT_UPDATE_STRATEGY, Disruption, IntOrPercent, Labels, NodeRepair, Taint, WarmPool};
use crate::model::{ManagedGroup, Revision, list};
use crate::plan::Context;
use crate::plan::builder::{PlanBuilder, edit, max_unavailable_for_eks};
use crate::plan::desired::{DesiredNodes, DesiredState};
use crate::plan::ownership::is_made_by_drover;

pub fn registration_differs(desired_state: &DesiredState<'_>, revision: &Revision) -> bool {
    let both = desired_state.nodes.as_ref().zip(revision.managed());
    both.is_some_and(|(nodes, group)| group.labels != nodes.labels_for_eks() || group.taints != nodes.taints_for_eks())
}

/// Says whether nothing needs to change. On a group that drover did not make, it removes only what a spec once named.
pub fn sync(
    cx: &Context<'_>,
    builder: &mut PlanBuilder,
    nodes: &DesiredNodes<'_>,
    (revision, group): (&Revision, &ManagedGroup),
    held_back: &[&Taint],
) -> bool {
    let named = &revision.stored().option_keys;
    let is_ours = |key: String| is_made_by_drover(revision) || named.contains(&key);
    let (labels, taints) = (nodes.labels_for_eks(), nodes.spec.registered_taints());
    let change = builder.steps.configure(revision);

    change.remove_labels =
        group.labels.keys().filter(|key| !labels.contains_key(*key) && is_ours(label_key(key))).cloned().collect();
    change.set_labels =
        labels.into_iter().filter(|(key, value)| group.labels.get(key) != Some(value)).collect::<Labels>();
    let unwanted = |live: &&Taint| taints.iter().all(|taint| taint.slot() != live.slot()) && is_ours(taint_key(live));
    change.remove_taints = group.taints.iter().filter(unwanted).cloned().collect();
    let deferred = nodes.deferred_taints(revision);
    let is_due =
        |taint: &Taint| !group.taints.contains(taint) && !held_back.contains(&taint) && !deferred.contains(taint);
    change.set_taints = nodes.taints_for_eks().into_iter().filter(is_due).collect();

    let built_in = is_made_by_drover(revision).then_some(IntOrPercent::Count(1));
    let max_unavailable = cx.request.policy.rollout.max_unavailable.or(built_in).filter(|amount| !amount.is_zero());
    let max_unavailable = max_unavailable.map(|amount| max_unavailable_for_eks(amount, revision.sizes().max));
    change.max_unavailable =
        max_unavailable.filter(|wanted| group.max_unavailable.unwrap_or(IntOrPercent::Count(1)) != *wanted);
    let live_strategy = group.update_strategy.as_deref().unwrap_or(DEFAULT_UPDATE_STRATEGY);
    let strategy =
        nodes.spec.update_strategy.as_deref().or(named.contains(UPDATE_STRATEGY).then_some(DEFAULT_UPDATE_STRATEGY));
    change.update_strategy = strategy.filter(|wanted| *wanted != live_strategy).map(str::to_owned);
    let live_repair = group.node_repair.clone().unwrap_or_default();
    let repair = nodes.spec.node_repair.clone().or_else(|| is_ours(NODE_REPAIR.to_owned()).then(NodeRepair::default));
    change.node_repair =
        repair.and_then(|wanted| repair_change(wanted, &live_repair, named.contains(REPAIR_OVERRIDES)));
    if nodes.warm_pool().is_some() || named.contains(WARM_POOL) {
        change.warm_pool = warm_pool_change(nodes.warm_pool(), group.warm_pool.as_ref());
    }

    let change = change.clone();
    let mut show = |field: &str, from: Option<String>, to: Option<String>| {
        builder.preview(edit(&revision.name, field, from, to, Disruption::None))
    };
    for key in change.set_labels.keys().chain(&change.remove_labels) {
        show(&format!("labels.{key}"), group.labels.get(key).cloned(), change.set_labels.get(key).cloned());
    }
    if !change.set_taints.is_empty() || !change.remove_taints.is_empty() {
        show("taints", list(&change.remove_taints), list(&change.set_taints));
    }
    if let Some(amount) = change.max_unavailable {
        show("rollout.maxUnavailable", group.max_unavailable.map(|live| live.to_string()), Some(amount.to_string()));
    }
    if let Some(repair) = &change.node_repair {
        show(NODE_REPAIR, serde_json::to_string(&live_repair).ok(), serde_json::to_string(repair).ok());
    }
    if let Some(strategy) = &change.update_strategy {
        show(UPDATE_STRATEGY, Some(live_strategy.to_owned()), Some(strategy.clone()));
    }
    if let Some(pool) = &change.warm_pool {
        let live = group.warm_pool.as_ref().and_then(|live| serde_json::to_string(live).ok());
        show(WARM_POOL, live, serde_json::to_string(pool).ok());
    }
    !builder.steps.is_configuring(revision)
}

/// The whole repair settings to send, if they must change. Overrides that no spec has named stay.
fn repair_change(mut wanted: NodeRepair, live: &NodeRepair, has_named_overrides: bool) -> Option<NodeRepair> {
    let is_enabled = wanted.enabled == Some(true);
    if is_enabled && wanted.overrides.is_none() && !has_named_overrides {
        wanted.overrides.clone_from(&live.overrides);
    }
    let (mut wanted, live) = (spelt_out(wanted), spelt_out(live.clone()));
    if wanted == live {
        return None;
    }
    // EKS may keep what it is not sent (EKS-39).
    if is_enabled && live.overrides.is_some() {
        wanted.overrides.get_or_insert_default();
    }
    Some(wanted)
}

fn spelt_out(mut repair: NodeRepair) -> NodeRepair {
    repair.enabled.get_or_insert(false);
    repair.overrides.take_if(|rules| rules.is_empty());
    repair.overrides.iter_mut().for_each(|rules| rules.sort());
    repair
}

fn warm_pool_change(wanted: Option<&WarmPool>, live: Option<&WarmPool>) -> Option<WarmPool> {
    let (mut wanted, live) = (WarmPool::complete(wanted), WarmPool::complete(live));
    if wanted == live {
        return None;
    }
    if wanted.is_enabled() && live.max_group_prepared_capacity.is_some() {
        wanted.max_group_prepared_capacity.get_or_insert(WarmPool::UP_TO_MAXIMUM);
    }
    Some(wanted)
}
