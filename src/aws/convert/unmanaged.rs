//! The settings that AWS describes and drover has no field for, under AWS's names. A change that would lose one says so.

use aws_sdk_autoscaling::types as asg;
use aws_sdk_ec2::types as ec2;

use super::template::tags;
use crate::model::{Unmanaged, list};

const DEFAULT_COOLDOWN: i32 = 300;

fn those_set<const N: usize>(settings: [(&str, Option<String>); N]) -> impl Iterator<Item = Unmanaged> {
    let set = settings.into_iter().filter_map(|(name, value)| Some((name, value.filter(|text| !text.is_empty())?)));
    set.map(|(name, value)| Unmanaged::new(name, value))
}

fn flag(is_set: bool) -> Option<String> {
    is_set.then(|| "set".to_owned())
}

pub fn of_scaling_group(group: &asg::AutoScalingGroup) -> Vec<Unmanaged> {
    let maintenance = group.instance_maintenance_policy().and_then(|policy| {
        let (min, max) = (policy.min_healthy_percentage.filter(|min| *min >= 0)?, policy.max_healthy_percentage?);
        Some(format!("{min}% to {max}% healthy"))
    });
    let retention = group.instance_lifecycle_policy().and_then(|it| it.retention_triggers()?.terminate_hook_abandon());
    those_set([
        ("DefaultCooldown", list(group.default_cooldown.filter(|seconds| *seconds != DEFAULT_COOLDOWN))),
        ("PlacementGroup", group.placement_group.clone()),
        ("Context", group.context.clone()),
        ("DesiredCapacityType", group.desired_capacity_type.clone().filter(|unit| unit != "units")),
        ("InstanceMaintenancePolicy", maintenance),
        ("InstanceLifecyclePolicy", list(retention.filter(|action| action.as_str() != "terminate"))),
        ("WarmPoolConfiguration", flag(group.warm_pool_configuration.is_some())),
    ])
    .collect()
}

pub fn of_template(data: &ec2::ResponseLaunchTemplateData) -> Vec<Unmanaged> {
    let placement = data.placement.clone().unwrap_or_else(|| ec2::LaunchTemplatePlacement::builder().build());
    let spot = data.instance_market_options().and_then(|options| options.spot_options());
    let mut found: Vec<_> = those_set([
        ("KernelId", data.kernel_id.clone()),
        ("RamDiskId", data.ram_disk_id.clone()),
        ("SecurityGroups", list(data.security_groups())),
        ("ElasticGpuSpecifications", flag(!data.elastic_gpu_specifications().is_empty())),
        ("ElasticInferenceAccelerators", flag(!data.elastic_inference_accelerators().is_empty())),
        ("HibernationOptions", flag(data.hibernation_options().is_some_and(|it| it.configured == Some(true)))),
        ("InstanceRequirements", flag(data.instance_requirements.is_some())),
        ("SecondaryInterfaces", flag(!data.secondary_interfaces().is_empty())),
        ("InstanceMarketOptions.SpotOptions", flag(spot.is_some())),
        (
            "Monitoring.MetricCategoryIds",
            flag(data.monitoring().is_some_and(|it| !it.metric_category_ids().is_empty())),
        ),
        ("Placement.AvailabilityZone", placement.availability_zone),
        ("Placement.AvailabilityZoneId", placement.availability_zone_id),
        ("Placement.Affinity", placement.affinity),
        ("Placement.SpreadDomain", placement.spread_domain),
        ("TagSpecifications", tags_that_instances_lack(data)),
    ])
    .collect();
    for volume in data.block_device_mappings().iter().filter_map(|mapping| mapping.ebs()) {
        let spans_zones = flag(volume.multi_availability_zone_configuration.is_some());
        found.extend(those_set([
            ("BlockDeviceMappings.Ebs.EbsCardIndex", list(volume.ebs_card_index.filter(|card| *card > 0))),
            ("BlockDeviceMappings.Ebs.MultiAvailabilityZoneConfiguration", spans_zones),
        ]));
    }
    found.extend(data.network_interfaces().iter().flat_map(of_interface));
    found.sort();
    found.dedup();
    found
}

fn of_interface(nic: &ec2::LaunchTemplateInstanceNetworkInterfaceSpecification) -> impl Iterator<Item = Unmanaged> {
    let secondary_addresses = nic.secondary_private_ip_address_count.filter(|count| *count > 0);
    those_set([
        ("NetworkInterfaces.AssociateCarrierIpAddress", flag(nic.associate_carrier_ip_address == Some(true))),
        ("NetworkInterfaces.Ipv4Prefixes", flag(!nic.ipv4_prefixes().is_empty())),
        ("NetworkInterfaces.Ipv6Addresses", flag(!nic.ipv6_addresses().is_empty())),
        ("NetworkInterfaces.Ipv6Prefixes", flag(!nic.ipv6_prefixes().is_empty())),
        ("NetworkInterfaces.NetworkInterfaceId", nic.network_interface_id.clone()),
        ("NetworkInterfaces.PrivateIpAddress", nic.private_ip_address.clone()),
        ("NetworkInterfaces.PrivateIpAddresses", flag(!nic.private_ip_addresses().is_empty())),
        ("NetworkInterfaces.SecondaryPrivateIpAddressCount", list(secondary_addresses)),
        ("NetworkInterfaces.SubnetId", nic.subnet_id.clone()),
    ])
}

/// A generated template gives volumes and network interfaces the tags of their instance, and no others.
fn tags_that_instances_lack(data: &ec2::ResponseLaunchTemplateData) -> Option<String> {
    let (of_instances, of_others): (Vec<_>, Vec<_>) =
        data.tag_specifications().iter().partition(|it| it.resource_type == Some(ec2::ResourceType::Instance));
    let on_instances = tags(of_instances.first().and_then(|it| it.tags.clone()));
    list(of_others.into_iter().flat_map(|specification| {
        let kind = specification.resource_type().map(ToString::to_string).unwrap_or_default();
        let own = tags(specification.tags.clone()).into_iter().filter(|(key, it)| on_instances.get(key) != Some(it));
        own.map(move |(key, _)| format!("{key} on each {kind}"))
    }))
}
