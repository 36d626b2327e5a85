//! Launch template settings that EC2 would take, and then fail to launch from (LT-18).

use super::Report;
use crate::api::{BlockDeviceMapping, NodeSpec, Settings};

const MAPPINGS: &str = "ec2.blockDeviceMappings";
const INTERFACES: &str = "ec2.networkInterfaces";

pub(super) fn check_settings(settings: &Settings, report: &mut Report) {
    let ec2 = &settings.ec2;
    report.refuse_repeats(MAPPINGS, ec2.block_device_mappings.iter().map(|mapping| &mapping.device_name));
    let slots = ec2.network_interfaces.iter().map(|interface| {
        format!("card {}, device {}", interface.network_card_index.unwrap_or(0), interface.device_index.unwrap_or(0))
    });
    report.refuse_repeats(INTERFACES, slots);
    if ec2.metadata_options.as_ref().is_some_and(|options| options.http_endpoint.as_deref() == Some("disabled")) {
        let fix = "remove it; a hop limit of 1 keeps pods away from the service";
        report.refuse("ec2.metadataOptions.httpEndpoint", "a node reads its user data and credentials there", fix);
    }
    if ec2.metadata_options.as_ref().is_some_and(|it| it.instance_metadata_tags.as_deref() == Some("enabled")) {
        let problem = "EC2 then refuses tag keys with a /, and every node has kubernetes.io/cluster/NAME";
        report.refuse(
            "ec2.metadataOptions.instanceMetadataTags",
            problem,
            "remove it, and read tags with DescribeTags",
        );
    }
    if let Some(placement) = &ec2.placement {
        if placement.group_name.is_some() && placement.group_id.is_some() {
            report.refuse("ec2.placement", "it has both groupName and groupID", "give one of the two");
        }
        if placement.host_id.is_some() && placement.host_resource_group_arn.is_some() {
            report.refuse("ec2.placement", "it has both hostID and hostResourceGroupARN", "give one of the two");
        }
    }
    for express in ec2.network_interfaces.iter().filter_map(|interface| interface.ena_srd_specification.as_ref()) {
        let for_udp = express.ena_srd_udp_specification.as_ref().is_some_and(|it| it.ena_srd_udp_enabled == Some(true));
        if for_udp && express.ena_srd_enabled != Some(true) {
            report.refuse(INTERFACES, "ENA Express is on for UDP alone", "set enaSrdEnabled: true");
        }
    }
    let target = ec2.capacity_reservation_specification.as_ref().and_then(|it| it.capacity_reservation_target.as_ref());
    if target
        .is_some_and(|it| it.capacity_reservation_id.is_some() == it.capacity_reservation_resource_group_arn.is_some())
    {
        let field = "ec2.capacityReservationSpecification.capacityReservationTarget";
        report.refuse(field, "it must name a reservation or a resource group", "give exactly one of the two");
    }
}

pub(super) fn check_group(node_spec: &NodeSpec, report: &mut Report) {
    let os = node_spec.ami_type.os();
    let mappings = &node_spec.ec2.block_device_mappings;
    mappings.iter().for_each(|mapping| check_mapping(mapping, node_spec, report));
    if matches!(node_spec.disk_type.as_deref(), Some("io1" | "io2")) && !mappings.iter().any(|it| it.holds_images(os)) {
        report.refuse("diskType", "this type needs iops", format!("give iops for the disk in {MAPPINGS}"));
    }
    if node_spec.attach_cluster_security_group == Some(false)
        && node_spec.security_group_ids.is_empty()
        && node_spec.ec2.network_interfaces.iter().all(|interface| interface.groups.is_empty())
    {
        let problem = "nodes would have no security group of their own, so AWS would pick one";
        report.refuse("attachClusterSecurityGroup", problem, "add securityGroupIDs, or remove it");
    }
    let interfaces = &node_spec.ec2.network_interfaces;
    let mut choices = interfaces.iter().filter_map(|interface| interface.associate_public_ip_address);
    if interfaces.len() > 1 && (node_spec.public_ip == Some(true) || choices.clone().any(|public| public)) {
        let problem = "EC2 gives no public address to an instance with several interfaces";
        report.refuse(INTERFACES, problem, "use private subnets, or one interface");
    } else if node_spec.public_ip.is_some_and(|wanted| choices.any(|public| public != wanted)) {
        report.refuse("publicIP", format!("{INTERFACES} says the opposite"), "give it once");
    }
}

fn check_mapping(mapping: &BlockDeviceMapping, node_spec: &NodeSpec, report: &mut Report) {
    let device = &mapping.device_name;
    let mut refuse = |problem: &str, fix: &str| report.refuse(MAPPINGS, format!("{device} {problem}"), fix);
    let uses = [mapping.ebs.is_some(), mapping.no_device.is_some(), mapping.virtual_name.is_some()];
    if uses.into_iter().filter(|given| *given).count() != 1 {
        return refuse("must be one kind of device", "give exactly one of ebs, noDevice and virtualName");
    }
    let Some(volume) = &mapping.ebs else { return };
    let holds_images = mapping.holds_images(node_spec.ami_type.os());
    let disk_size = node_spec.disk_size.filter(|_| holds_images);
    let disk_type = node_spec.disk_type.as_deref().filter(|_| holds_images);
    if disk_size.zip(volume.volume_size).is_some_and(|(short, long)| short != long) {
        refuse("has a volumeSize other than diskSize", "give the size once");
    }
    if disk_type.zip(volume.volume_type.as_deref()).is_some_and(|(short, long)| short != long) {
        refuse("has a volumeType other than diskType", "give the type once");
    }
    if volume.kms_key_id.is_some() && volume.encrypted == Some(false) {
        refuse("has a kmsKeyID but is not encrypted", "set encrypted: true");
    }
    match volume.volume_type.as_deref().or(disk_type) {
        Some("io1" | "io2") if volume.iops.is_none() => refuse("is of a type that needs iops", "add iops"),
        Some("gp2" | "sc1" | "st1" | "standard") if volume.iops.is_some() => {
            refuse("is of a type that takes no iops", "remove iops, or use gp3");
        }
        Some(volume_type) if volume_type != "gp3" && volume.throughput.is_some() => {
            refuse("is of a type that takes no throughput", "remove throughput, or use gp3");
        }
        _ => {}
    }
}
