//! The settings that someone else gave a group, and that its successor gets too.

use serde_json::Value;

use crate::api::{AutoScalingSettings, DEFAULT_UPDATE_STRATEGY, NodeRepair, Os, WarmPool};
use crate::model::Revision;
use crate::plan::desired::DesiredNodes;
use crate::plan::in_place::{REPAIR_OVERRIDES, UPDATE_STRATEGY, WARM_POOL, wanted_options};

/// The names of EKS's own lifecycle hooks end in this (EKS-36).
const HOOK_OF_EKS: &str = "-LC-Hook";
/// A group could not be replaced without these processes.
const NEVER_SUSPENDED: [&str; 2] = ["Launch", "Terminate"];

/// The options of the old Auto Scaling group that differ from AWS's defaults, and that no spec has named.
pub fn inherited_options(nodes: &DesiredNodes<'_>, old: &Revision) -> AutoScalingSettings {
    let Some(group) = old.scaling_group() else { return AutoScalingSettings::default() };
    let mut options = group.options.beyond_defaults();
    if old.managed().is_some() {
        return attached_to_managed_group(options);
    }
    options.on_demand_allocation_strategy.take_if(|_| nodes.mixed_policy(None).is_none());
    let (named, mut fields) = (wanted_options(nodes, true).fields(), options.fields());
    fields.retain(|name, _| !named.contains_key(name) && !old.stored().option_keys.contains(name));
    AutoScalingSettings::from_fields(fields)
}

/// EKS sets the other options of its Auto Scaling groups, and drover never updates one.
fn attached_to_managed_group(mut options: AutoScalingSettings) -> AutoScalingSettings {
    options.lifecycle_hooks.iter_mut().for_each(|hooks| hooks.retain(|hook| !hook.name.ends_with(HOOK_OF_EKS)));
    options.suspended_processes.iter_mut().for_each(|all| all.retain(|it| !NEVER_SUSPENDED.contains(&it.as_str())));
    AutoScalingSettings {
        target_group_arns: options.target_group_arns,
        load_balancer_names: options.load_balancer_names,
        traffic_sources: options.traffic_sources,
        lifecycle_hooks: options.lifecycle_hooks,
        enabled_metrics: options.enabled_metrics,
        suspended_processes: options.suspended_processes,
        ..AutoScalingSettings::default()
    }
}

/// `own` with `inherited` on top. A list keeps what it has and gains the rest, but for the order of termination.
pub fn with_inherited(own: &AutoScalingSettings, inherited: &AutoScalingSettings) -> AutoScalingSettings {
    let mut fields = own.fields();
    for (name, value) in inherited.fields() {
        match (fields.get_mut(&name), value) {
            (Some(Value::Array(items)), Value::Array(more)) if name != "terminationPolicies" => {
                let identity = |item: &Value| item.get("name").unwrap_or(item).clone();
                let present: Vec<_> = items.iter().map(identity).collect();
                items.extend(more.into_iter().filter(|item| !present.contains(&identity(item))));
            }
            (_, value) => _ = fields.insert(name, value),
        }
    }
    AutoScalingSettings::from_fields(fields)
}

/// The settings of a new managed group that stay as someone else set them, until a spec names them.
pub struct EksSettings {
    pub update_strategy: Option<String>,
    pub node_repair: Option<NodeRepair>,
    pub warm_pool: Option<WarmPool>,
}

impl EksSettings {
    pub fn of(nodes: &DesiredNodes<'_>, old: Option<&Revision>) -> Self {
        let unnamed = |key: &str| old.filter(|old| !old.stored().option_keys.contains(key)).and_then(Revision::managed);
        let strategy = || unnamed(UPDATE_STRATEGY)?.update_strategy.clone().filter(|it| it != DEFAULT_UPDATE_STRATEGY);
        let overrides = || unnamed(REPAIR_OVERRIDES)?.node_repair.as_ref()?.overrides.clone();
        let pool = || unnamed(WARM_POOL)?.warm_pool.clone().filter(|pool| pool.is_enabled() && can_keep(nodes, pool));

        let mut node_repair = nodes.spec.node_repair.clone();
        if let Some(repair) = node_repair.as_mut().filter(|repair| repair.enabled == Some(true)) {
            repair.overrides = repair.overrides.take().or_else(overrides);
        }
        node_repair.iter_mut().for_each(|repair| _ = repair.overrides.take_if(|rules| rules.is_empty()));
        Self {
            update_strategy: nodes.spec.update_strategy.clone().or_else(strategy),
            node_repair,
            warm_pool: nodes.warm_pool().cloned().or_else(pool).filter(WarmPool::is_enabled),
        }
    }
}

/// Whether EKS takes this pool beside the new image (EKS-38).
fn can_keep(nodes: &DesiredNodes<'_>, pool: &WarmPool) -> bool {
    nodes.image.pin().is_some_and(|pin| pin.ami_type.os() != Os::Bottlerocket || !pool.resumes_instances())
}
