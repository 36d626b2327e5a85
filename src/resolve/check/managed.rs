//! Rules for the settings that only a managed node group has.

use super::Report;
use crate::api::{NodeRepair, NodeSpec, Os, Settings, WarmPool};

pub(super) fn check_settings(settings: &Settings, report: &mut Report) {
    settings.node_repair.iter().for_each(|repair| check_repair(repair, report));
}

pub(super) fn check_group(node_spec: &NodeSpec, report: &mut Report) {
    if !node_spec.source_security_group_ids.is_empty() && node_spec.key_name.is_none() {
        report.refuse("sourceSecurityGroupIDs", "it has no effect without a key", "set keyName, or remove it");
    }
    node_spec.warm_pool.iter().for_each(|pool| check_warm_pool(pool, node_spec, report));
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
}

/// EKS-38.
fn check_warm_pool(pool: &WarmPool, node_spec: &NodeSpec, report: &mut Report) {
    let mut refuse = |problem: &str, fix: &str| report.refuse("warmPoolConfig", problem, fix);
    if !pool.is_enabled() {
        if *pool != WarmPool::complete(None) {
            refuse("its settings have no effect while it is off", "remove them, or enable it");
        }
        return;
    }
    if node_spec.ami_id.is_some() {
        refuse("EKS keeps no warm pool on an image of your own", "remove it, or remove amiID");
    }
    if pool.resumes_instances() && node_spec.ami_type.os() == Os::Bottlerocket {
        refuse("Bottlerocket can neither hibernate nor go back into the pool", "use STOPPED, without reuseOnScaleIn");
    }
}
