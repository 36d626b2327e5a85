//! Rules for a node group's size, image and purchase.

use super::Report;
use crate::api::{
    Architecture, AutoUpdate, CapacityType, Kind, LaunchTemplateChoice, NodeSpec, Scaling, Settings, SourceName,
};

pub(super) fn check_settings(settings: &Settings, kind: Kind, report: &mut Report) {
    check_scaling(settings.scaling, report);
    report.refuse_repeats("instanceTypes", settings.types());
    check_pins(settings, report);
    settings.launch_template.iter().for_each(|template| check_template(template, kind, report));
}

pub(super) fn check_group(settings: &Settings, node_spec: &NodeSpec, kind: Kind, report: &mut Report) {
    let source = settings.source();
    let fix = match source {
        SourceName::Existing => {
            "set it in your launch template, or leave that with `drover import aws --generate-template`"
        }
        SourceName::Eks => "remove it, or remove launchTemplate so that drover generates one",
        SourceName::Generated => "admit SSH in a security group of your own, and add that to securityGroupIDs",
    };
    for field in settings.fields_without_effect(source, kind) {
        let fix = if field.starts_with("iam.") { "remove it, and change the template's role yourself" } else { fix };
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
