//! An Auto Scaling group's options. One that no spec ever named is left as someone else set it.

use serde_json::{Map, Value};

use crate::api::{AutoScalingSettings, Disruption, Kind, Taint};
use crate::model::digest::KeySet;
use crate::model::{AwsStep, Revision, ScalingGroup};
use crate::plan::builder::{PlanBuilder, edit};
use crate::plan::desired::{AZ_REBALANCE, DesiredNodes, DesiredState};
use crate::plan::ownership::is_made_by_drover;

pub const NODE_REPAIR: &str = "nodeRepair";

pub fn label_key(key: &str) -> String {
    format!("label {key}")
}

pub fn taint_key(taint: &Taint) -> String {
    format!("taint {}:{}", taint.key, taint.effect)
}

/// The `option-keys` tag: which settings are drover's to take back. On a managed group that drover made, all are.
pub fn option_keys(desired_state: &DesiredState<'_>, made_by_drover: bool) -> KeySet {
    let Some(nodes) = &desired_state.nodes else { return KeySet::default() };
    if desired_state.group.object.kind == Kind::SelfManagedNodeGroup {
        return KeySet::of(fields(&wanted_options(nodes, made_by_drover)).keys());
    }
    let spec = nodes.spec;
    let repair = spec.node_repair.as_ref().map(|_| NODE_REPAIR.to_owned());
    let taints = spec.registered_taints();
    let keys = spec.labels.keys().map(|key| label_key(key)).chain(taints.iter().map(taint_key)).chain(repair);
    if made_by_drover { KeySet::default() } else { KeySet::of(keys) }
}

pub fn wanted_options(nodes: &DesiredNodes<'_>, made_by_drover: bool) -> AutoScalingSettings {
    let given = nodes.spec.auto_scaling_group.clone();
    let built_in = made_by_drover.then(|| vec![AZ_REBALANCE.to_owned()]);
    AutoScalingSettings {
        tags: Default::default(),
        instance_weights: Default::default(),
        suspended_processes: given.suspended_processes.clone().or(built_in),
        ..given
    }
}

/// Says whether nothing needs to change.
pub fn sync(builder: &mut PlanBuilder, nodes: &DesiredNodes<'_>, revision: &Revision, group: &ScalingGroup) -> bool {
    let named = &revision.stored().option_keys;
    let from = group.options.clone().complete();
    let mut merged = fields(&from);
    merged.retain(|key, _| !named.contains(key));
    merged.extend(fields(&wanted_options(nodes, is_made_by_drover(revision))));
    let Ok(to) = serde_json::from_value(Value::Object(merged)).map(AutoScalingSettings::complete) else { return false };
    if from == to {
        return true;
    }
    let before = fields(&from);
    for (key, value) in fields(&to).into_iter().filter(|(key, value)| before.get(key) != Some(value)) {
        builder.preview(edit(
            &revision.name,
            &format!("autoScalingGroup.{key}"),
            before.get(&key),
            Some(value),
            Disruption::None,
        ));
    }
    builder.push_step(AwsStep::SetScalingOptions {
        name: revision.name.clone(),
        from: Box::new(from),
        to: Box::new(to),
    });
    false
}

fn fields(options: &AutoScalingSettings) -> Map<String, Value> {
    match serde_json::to_value(options) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}
