//! Rules for `nodeRepair` and `maxNodeAge`.

use super::Report;
use crate::api::{KUBELET_CONDITIONS, NodeRepair, NodeSpec, Settings, long_duration};
use crate::resolve::duration;

pub(super) fn check_settings(settings: &Settings, report: &mut Report) {
    settings.node_repair.iter().for_each(|repair| check_repair(repair, report));
    if settings.max_node_age.as_deref().is_some_and(|text| long_duration(text).is_none_or(|age| age.is_zero())) {
        report.refuse("maxNodeAge", "no node could be that young", "give a length of time such as 21d, or remove it");
    }
}

pub(super) fn check_group(settings: &Settings, node_spec: &NodeSpec, report: &mut Report) {
    let repairs = settings.node_repair.as_ref().is_some_and(|repair| repair.enabled != Some(false));
    for (field, is_set) in [("nodeRepair", repairs), ("maxNodeAge", settings.max_node_age.is_some())] {
        if is_set && node_spec.auto_scaling_group.instance_weights.values().any(|weight| *weight != 1) {
            let fix = "remove it or autoScalingGroup.instanceWeights, or list it under omitDefaults";
            report.refuse(field, "drover cannot replace single nodes of a group with weights", fix);
        }
    }
}

fn check_repair(repair: &NodeRepair, report: &mut Report) {
    let limits = [
        (
            "maxUnhealthyNodeThreshold",
            repair.max_unhealthy_node_threshold_count,
            repair.max_unhealthy_node_threshold_percentage,
        ),
        (
            "maxParallelNodesRepaired",
            repair.max_parallel_nodes_repaired_count,
            repair.max_parallel_nodes_repaired_percentage,
        ),
    ];
    for (name, count, percentage) in limits {
        if count.is_some() && percentage.is_some() {
            report.refuse("nodeRepair", format!("it has both {name}Count and {name}Percentage"), "give one of the two");
        } else if count.or(percentage).is_some() && repair.enabled == Some(false) {
            report.refuse("nodeRepair", "its limits have no effect while it is off", "remove them, or enable it");
        }
    }
    let overrides = repair.overrides.as_deref().unwrap_or_default();
    if !overrides.is_empty() && repair.enabled == Some(false) {
        report.refuse("nodeRepair.overrides", "they have no effect while repair is off", "remove them, or enable it");
    }
    let faults =
        overrides.iter().map(|it| format!("{} with {}", it.node_monitoring_condition, it.node_unhealthy_reason));
    report.refuse_repeats("nodeRepair.overrides", faults);
    check_conditions(repair, report);
}

fn check_conditions(repair: &NodeRepair, report: &mut Report) {
    let conditions = repair.conditions.as_deref().unwrap_or_default();
    if repair.enabled == Some(false) && (repair.after.is_some() || !conditions.is_empty()) {
        report.refuse("nodeRepair", "its settings have no effect while it is off", "remove them, or enable it");
    }
    let waits = conditions.iter().enumerate().map(|(at, it)| (format!("conditions[{at}].after"), &it.after));
    for (field, wait) in waits.chain([("after".to_owned(), &repair.after)]) {
        if wait.as_deref().is_some_and(|text| duration(text).is_none()) {
            report.refuse(format!("nodeRepair.{field}"), "it leaves no time", "give a length of time such as 10m");
        }
    }
    for (index, condition) in conditions.iter().enumerate() {
        let field = format!("nodeRepair.conditions[{index}]");
        if condition.name == "Ready" {
            report.refuse(field, "Ready is always watched", "remove it, and set nodeRepair.after");
        } else if condition.status == "False" && KUBELET_CONDITIONS.contains(&condition.name.as_str()) {
            report.refuse(field, "every healthy node has this", "set its status to \"True\"");
        }
    }
    report.refuse_repeats("nodeRepair.conditions", conditions.iter().map(|it| format!("{}={}", it.name, it.status)));
}
