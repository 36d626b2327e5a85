//! Rules for a node group's size, image, purchase and Auto Scaling settings.

use super::Report;
use crate::api::{
    Architecture, AutoScalingSettings, AutoUpdate, CapacityType, Kind, LaunchTemplateChoice, NodeRepair, NodeSpec,
    Scaling, Settings, SourceName,
};

const ONE_DAY: i32 = 86_400;
/// The processes that may be suspended (ASG-14). Without `Launch` and `Terminate`, drover could neither add nor remove
/// a node.
const SUSPENDABLE: &[&str] = &[
    "AZRebalance",
    "AddToLoadBalancer",
    "AlarmNotification",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
];
const TERMINATION_POLICIES: &[&str] = &[
    "AllocationStrategy",
    "ClosestToNextInstanceHour",
    "Default",
    "NewestInstance",
    "OldestInstance",
    "OldestLaunchConfiguration",
    "OldestLaunchTemplate",
];

pub(super) fn check_settings(settings: &Settings, kind: Kind, report: &mut Report) {
    check_scaling(settings.scaling, report);
    report.refuse_repeats("instanceTypes", settings.types());
    check_pins(settings, report);
    settings.launch_template.iter().for_each(|template| check_template(template, kind, report));
    settings.node_repair.iter().for_each(|repair| check_repair(repair, report));
    check_auto_scaling(&settings.auto_scaling_group, report);
}

pub(super) fn check_group(settings: &Settings, node_spec: &NodeSpec, kind: Kind, report: &mut Report) {
    let source = settings.source();
    let fix = match source {
        SourceName::Existing => "set it in your launch template, or remove launchTemplate so that drover generates one",
        _ => "remove it, or remove launchTemplate so that drover generates one",
    };
    for field in settings.fields_without_effect(source, kind) {
        report.refuse(field, format!("it has no effect when launchTemplate.source is {source}"), fix);
    }
    // The schema holds a group's own values to these limits (EKS-16, EKS-27), but not inherited ones.
    if kind == Kind::NodeGroup && node_spec.size.max == 0 {
        report.refuse("scaling.max", "EKS needs a maximum of at least 1", "set desired to 0 instead");
    }
    if kind == Kind::NodeGroup && node_spec.instance_types.len() > 20 {
        report.refuse("instanceTypes", "EKS takes at most 20", "list fewer, or use a SelfManagedNodeGroup");
    }
    check_image(node_spec, report);
    check_purchase(node_spec, source, report);
    check_weights(node_spec, report);
}

fn check_scaling(Scaling { min, max, desired, .. }: Scaling, report: &mut Report) {
    for ((low_name, low), (high_name, high)) in
        [(("min", min), ("max", max)), (("min", min), ("desired", desired)), (("desired", desired), ("max", max))]
    {
        if let Some((low, high)) = low.zip(high).filter(|(low, high)| low > high) {
            let problem = format!("{low_name} ({low}) is above {high_name} ({high})");
            return report.refuse("scaling", problem, format!("lower {low_name} or raise {high_name}"));
        }
    }
}

fn check_pins(settings: &Settings, report: &mut Report) {
    let (image, release, version) =
        (settings.ami_id.is_some(), settings.release_version.is_some(), settings.kubernetes_version.is_some());
    for (field, given) in [("kubernetesVersion", version), ("releaseVersion", release)] {
        if image && given {
            report.refuse(field, "amiID already fixes the image", "remove one of the two");
        }
    }
    let overridden = [
        ("amiID", image && settings.follows_images()),
        ("releaseVersion", release && settings.follows_images()),
        ("kubernetesVersion", version && settings.auto_update == Some(AutoUpdate::AmiAndVersion)),
    ];
    for (pin, _) in overridden.into_iter().filter(|(_, overridden)| *overridden) {
        report.refuse("autoUpdate", format!("it would override {pin}"), "remove one of the two");
    }
}

fn check_template(template: &LaunchTemplateChoice, kind: Kind, report: &mut Report) {
    if template.id.is_some() && template.name.is_some() {
        report.refuse("launchTemplate", "it has both id and name", "give one of the two");
    }
    let field = "launchTemplate.source";
    match (template.source, template.is_named()) {
        (Some(SourceName::Existing), false) => report.refuse(field, "no template is named", "add id or name"),
        (Some(source @ (SourceName::Generated | SourceName::Eks)), true) => {
            report.refuse(field, format!("{source} takes no id or name"), "use Existing, or remove the id or name");
        }
        (Some(SourceName::Eks), _) if kind != Kind::NodeGroup => {
            report.refuse(field, "EKS makes templates only for managed groups", "remove it, or use a NodeGroup");
        }
        (_, false) if template.version.is_some() => {
            report.refuse("launchTemplate.version", "no template is named", "add id or name, or remove version");
        }
        _ => {}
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
}

fn check_auto_scaling(group: &AutoScalingSettings, report: &mut Report) {
    if group.max_instance_lifetime.is_some_and(|seconds| (1..ONE_DAY).contains(&seconds)) {
        let fix = format!("use 0, or {ONE_DAY} seconds or more");
        report.refuse("autoScalingGroup.maxInstanceLifetime", "it is under one day", fix);
    }
    for process in group.suspended_processes.iter().flatten().filter(|name| !SUSPENDABLE.contains(&name.as_str())) {
        let problem = format!("{process:?} is not a process that a node group can do without");
        report.refuse(
            "autoScalingGroup.suspendedProcesses",
            problem,
            format!("choose from {}", SUSPENDABLE.join(", ")),
        );
    }
    let is_policy = |name: &str| TERMINATION_POLICIES.contains(&name) || name.starts_with("arn:");
    for policy in group.termination_policies.iter().flatten().filter(|name| !is_policy(name)) {
        let fix = format!("use a Lambda function's ARN or one of {}", TERMINATION_POLICIES.join(", "));
        report.refuse("autoScalingGroup.terminationPolicies", format!("{policy:?} is not a policy"), fix);
    }
    for (name, weight) in group.instance_weights.iter().filter(|(_, weight)| !(1..=999).contains(*weight)) {
        report.refuse(format!("autoScalingGroup.instanceWeights.{name}"), format!("it is {weight}"), "use 1 to 999");
    }
    let (field, hooks) = ("autoScalingGroup.lifecycleHooks", group.lifecycle_hooks.as_deref().unwrap_or_default());
    report.refuse_repeats(field, hooks.iter().map(|hook| &hook.name));
    for hook in hooks {
        let target = hook.notification_target_arn.as_deref();
        // A Lambda function's own policy admits Auto Scaling (ASG-23).
        if target.is_some_and(|arn| arn.split(':').nth(2) == Some("lambda")) {
            if hook.role_arn.is_some() {
                report.refuse(
                    field,
                    format!("{} calls a Lambda function, which takes no role", hook.name),
                    "remove roleARN",
                );
            }
        } else if target.is_some() != hook.role_arn.is_some() {
            let problem = format!("{} has only one of notificationTargetARN and roleARN", hook.name);
            report.refuse(field, problem, "give both or neither");
        }
    }
    if group.health_check_type.as_deref().is_some_and(|types| types.contains("EC2") && types != "EC2") {
        let fix = "leave EC2 out, since its checks always run";
        report.refuse("autoScalingGroup.healthCheckType", "Auto Scaling refuses EC2 beside another type", fix);
    }
}

fn check_image(node_spec: &NodeSpec, report: &mut Report) {
    let ami_type = node_spec.ami_type;
    let mut types = node_spec.instance_types.iter().map(|name| (name, Architecture::of_instance_type(name)));
    if let Some((name, architecture)) = types.find(|(_, architecture)| *architecture != ami_type.architecture()) {
        let (problem, fix) = if node_spec.ami_type_given {
            (format!("amiType {ami_type} is not"), "choose an amiType and instance types of one architecture")
        } else {
            ("the first type is not".to_owned(), "make one group for each architecture")
        };
        report.refuse("instanceTypes", format!("{name} is {architecture}, but {problem}"), fix);
    }
    let of_release = node_spec.version_in_release();
    if let Some((pinned, released)) = node_spec.kubernetes_version.zip(of_release).filter(|(a, b)| a != b) {
        let problem = format!("it is for Kubernetes {released}, but kubernetesVersion is {pinned}");
        report.refuse("releaseVersion", problem, "change both together");
    }
    if let Some(version) = node_spec.kubernetes_version.or(of_release).filter(|version| !ami_type.exists_for(*version))
    {
        report.errors.push(ami_type.missing_for(version));
    }
}

fn check_purchase(node_spec: &NodeSpec, source: SourceName, report: &mut Report) {
    if let Some(spot) = &node_spec.spot {
        if node_spec.capacity_type != CapacityType::Spot {
            report.refuse(
                "spot",
                "it has no effect unless capacityType is SPOT",
                "set capacityType: SPOT, or remove it",
            );
        }
        if let Some(base) = spot.on_demand_base.filter(|base| *base > node_spec.size.max) {
            let problem = format!("Auto Scaling refuses a base of {base} beside a maximum of {}", node_spec.size.max);
            report.refuse("spot.onDemandBase", problem, "lower it, or raise scaling.max");
        }
        // Auto Scaling takes a number of pools only with lowest-price (ASG-1).
        if spot.instance_pools.is_some() && spot.allocation_strategy.as_deref() != Some("lowest-price") {
            let fix = "set spot.allocationStrategy: lowest-price, or remove it";
            report.refuse("spot.instancePools", "only the lowest-price strategy has pools", fix);
        }
    }
    if node_spec.capacity_type != CapacityType::CapacityBlock {
        return;
    }
    if node_spec.instance_types.len() > 1 {
        report.refuse("instanceTypes", "a capacity block holds one instance type", "list only that one");
    }
    let reservation = node_spec.ec2.capacity_reservation_specification.as_ref();
    let block = reservation.and_then(|it| it.capacity_reservation_target.as_ref()?.capacity_reservation_id.as_ref());
    if source != SourceName::Existing && block.is_none() {
        let fix = "give its id in ec2.capacityReservationSpecification.capacityReservationTarget.capacityReservationID";
        report.refuse("capacityType", "CAPACITY_BLOCK needs a launch template that names the block", fix);
    }
}

/// Checks that weights are given for every instance type or for none (ASG-4).
fn check_weights(node_spec: &NodeSpec, report: &mut Report) {
    let (field, weights) = ("autoScalingGroup.instanceWeights", &node_spec.auto_scaling_group.instance_weights);
    if let Some(name) = weights.keys().find(|name| !node_spec.instance_types.contains(name)) {
        report.refuse(field, format!("{name} is not among instanceTypes"), "add it there, or remove its weight");
    } else if let Some(name) = node_spec.instance_types.iter().find(|name| !weights.contains_key(*name))
        && !weights.is_empty()
    {
        report.refuse(field, format!("{name} has no weight"), "give a weight to every instance type, or to none");
    }
}
