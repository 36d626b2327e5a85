//! Skips inherited values that a group cannot use. The same values in its own spec are refused by `check`.

use super::merge::{merge, without};
use crate::api::{
    AmiType, AutoUpdate, Bootstrap, CapacityType, FailureAction, Kind, Os, RolloutSpec, Settings, SourceName, Strategy,
};
use crate::bootstrap::{JoinMode, supports};

/// Settles the AMI type, on which the rest depends. `written_for` is the type that the defaults alone give.
pub(super) fn choose_image(inherited: &mut Settings, own: &Settings, written_for: AmiType) {
    let architecture = own.ami_type.map(AmiType::architecture).or(own.architecture_of_types());
    if let Some(wanted) = architecture {
        inherited.ami_type.take_if(|ami_type| ami_type.architecture() != wanted);
        if inherited.architecture_of_types().is_some_and(|given| given != wanted) {
            inherited.instance_types = None;
        }
    }
    if own.ami_type.is_some_and(|own| own != written_for)
        || architecture.is_some_and(|a| a != written_for.architecture())
    {
        inherited.ami_id = None;
        inherited.release_version = None;
    }
}

/// Another OS's document is not read even for its labels.
pub(super) fn drop_foreign_documents(inherited: &mut Settings, os: Os) {
    inherited.bootstrap.node_config.take_if(|_| os != Os::Al2023);
    inherited.bootstrap.bottlerocket.take_if(|_| os != Os::Bottlerocket);
}

/// Drops the inherited values that conflict with the group's own. `offered` is the defaults before anything was omitted
/// or skipped.
pub(super) fn drop_incompatible_defaults(inherited: &mut Settings, own: &Settings, kind: Kind, offered: &Settings) {
    replace_whole(inherited, own);
    drop_overridden_pins(inherited, own);
    let source = merge(inherited, own).source();
    *inherited = without(inherited, &inherited.fields_without_effect(source, kind));

    let merged = merge(inherited, own);
    let os = merged.effective_ami_type().os();
    drop_unusable_bootstrap(
        &mut inherited.bootstrap,
        &own.bootstrap,
        os,
        JoinMode::of(kind, merged.ami_id.is_some()),
        offered,
    );
    drop_overridden_disk(inherited, own, os);
    drop_unusable_purchase(inherited, own, &merged);
    drop_overridden_repair(inherited, own);
    if own.auto_scaling_group.instance_weights.values().any(|weight| *weight != 1) {
        (inherited.node_repair, inherited.max_node_age) = (None, None);
    }
    drop_overridden_placement(inherited, own);
    inherited.source_security_group_ids.take_if(|_| merged.key_name.is_none());
    // A warm pool needs one of EKS's own images (EKS-38).
    let is_turned_off = own.warm_pool_config.as_ref().is_some_and(|pool| !pool.is_enabled());
    inherited.warm_pool_config.take_if(|_| merged.ami_id.is_some() || is_turned_off);
    drop_unusable_rollout(&mut inherited.rollout, &own.rollout, kind, &merged.rollout);
}

fn drop_unusable_rollout(inherited: &mut RolloutSpec, own: &RolloutSpec, kind: Kind, merged: &RolloutSpec) {
    let mut merged = merged.clone();
    // A group's own steps win over an inherited Rolling.
    if merged.is_rolled_by_eks(kind) && own.strategy.is_none() && own.steps.iter().flatten().next().is_some() {
        (inherited.strategy, merged.strategy) = (None, None);
    }
    if merged.is_rolled_by_eks(kind) {
        (inherited.max_surge, inherited.steps) = (None, None);
        inherited.max_unavailable.take_if(|amount| amount.is_zero());
    }
    inherited.max_surge.take_if(|amount| amount.is_zero() && merged.strategy_for(kind) == Strategy::Gradual);
    inherited.verify.checks.take_if(|_| merged.verify.on_failure == Some(FailureAction::Ignore));
}

fn replace_whole(inherited: &mut Settings, own: &Settings) {
    inherited.iam.take_if(|_| own.iam.is_some());
    inherited.launch_template.take_if(|_| own.launch_template.is_some());
    // Zones alone narrow the inherited choice.
    if own.subnet_ids.is_some() || !own.subnet_tags.is_empty() {
        inherited.subnet_ids = None;
        inherited.subnet_tags.clear();
        inherited.zones = None;
    }
}

/// A group's own choice of image wins over an inherited one.
fn drop_overridden_pins(inherited: &mut Settings, own: &Settings) {
    let other_version = own.kubernetes_version.is_some() && own.kubernetes_version != inherited.kubernetes_version;
    if own.follows_images() || own.kubernetes_version.is_some() || own.release_version.is_some() {
        inherited.ami_id = None;
    }
    if own.follows_images() || own.ami_id.is_some() || other_version {
        inherited.release_version = None;
    }
    if own.ami_id.is_some() || own.release_version.is_some() {
        inherited.auto_update = None;
    }
    if own.ami_id.is_some() || own.auto_update == Some(AutoUpdate::AmiAndVersion) {
        inherited.kubernetes_version = None;
    }
    if own.kubernetes_version.is_some() && inherited.auto_update == Some(AutoUpdate::AmiAndVersion) {
        inherited.auto_update = Some(AutoUpdate::Ami);
    }
}

fn drop_unusable_bootstrap(
    inherited: &mut Bootstrap,
    own: &Bootstrap,
    os: Os,
    join_mode: JoinMode,
    offered: &Settings,
) {
    if own.user_data.is_some() {
        *inherited = Bootstrap::default();
    }
    let same_os = offered.effective_ami_type().os() == os;
    // Defaults that name no OS are taken to hold shell scripts, for any Linux that can run them.
    let same_shell = same_os || (offered.ami_type.is_none() && os != Os::Windows);
    inherited.user_data.take_if(|_| !same_os || *own != Bootstrap::default());
    for (name, field) in [
        ("preUserData", &mut inherited.pre_user_data),
        ("postUserData", &mut inherited.post_user_data),
        ("extraArgs", &mut inherited.extra_args),
        ("kubeletExtraArgs", &mut inherited.kubelet_extra_args),
    ] {
        field.take_if(|_| !same_shell || !supports(name, os, join_mode));
    }
}

/// `diskSize` and `diskType` set the same disk as an entry of `ec2.blockDeviceMappings`. The group's own setting wins.
fn drop_overridden_disk(inherited: &mut Settings, own: &Settings, os: Os) {
    if let Some(volume) = own.image_volume(os) {
        inherited.disk_size.take_if(|_| volume.volume_size.is_some());
        inherited.disk_type.take_if(|_| volume.volume_type.is_some());
    }
    let mappings = inherited.ec2.block_device_mappings.iter_mut();
    for volume in mappings.filter(|mapping| mapping.holds_images(os)).filter_map(|mapping| mapping.ebs.as_mut()) {
        volume.volume_size.take_if(|_| own.disk_size.is_some());
        if let Some(disk_type) = own.disk_type.as_deref() {
            volume.volume_type = None;
            volume.throughput.take_if(|_| disk_type != "gp3");
            volume.iops.take_if(|_| !matches!(disk_type, "gp3" | "io1" | "io2"));
        }
    }
}

fn drop_unusable_purchase(inherited: &mut Settings, own: &Settings, merged: &Settings) {
    inherited.spot.take_if(|_| merged.capacity_type != Some(CapacityType::Spot));
    let strategy = own.spot.as_ref().and_then(|spot| spot.allocation_strategy.as_deref());
    if let Some(spot) = &mut inherited.spot {
        spot.instance_pools.take_if(|_| strategy.is_some_and(|strategy| strategy != "lowest-price"));
    }
    let lists_no_types = merged.capacity_type == Some(CapacityType::CapacityBlock)
        || (merged.types().is_empty() && merged.source() == SourceName::Existing);
    inherited.auto_scaling_group.on_demand_allocation_strategy.take_if(|_| lists_no_types);
    let weights = &mut inherited.auto_scaling_group.instance_weights;
    weights.retain(|name, _| merged.types().contains(name));
    if !merged.types().iter().all(|name| merged.auto_scaling_group.instance_weights.contains_key(name)) {
        weights.clear();
    }
}

/// Each repair threshold is either a count or a percentage, so the group's own form drops the other.
fn drop_overridden_repair(inherited: &mut Settings, own: &Settings) {
    let Some(own) = &own.node_repair else { return };
    inherited.node_repair.take_if(|_| own.enabled == Some(false));
    let Some(repair) = &mut inherited.node_repair else { return };
    repair.max_unhealthy_node_threshold_count.take_if(|_| own.max_unhealthy_node_threshold_percentage.is_some());
    repair.max_unhealthy_node_threshold_percentage.take_if(|_| own.max_unhealthy_node_threshold_count.is_some());
    repair.max_parallel_nodes_repaired_count.take_if(|_| own.max_parallel_nodes_repaired_percentage.is_some());
    repair.max_parallel_nodes_repaired_percentage.take_if(|_| own.max_parallel_nodes_repaired_count.is_some());
}

/// A placement group is given by name or by id, and a host by id or by its resource group.
fn drop_overridden_placement(inherited: &mut Settings, own: &Settings) {
    let (Some(placement), Some(own)) = (&mut inherited.ec2.placement, &own.ec2.placement) else { return };
    placement.group_name.take_if(|_| own.group_id.is_some());
    placement.group_id.take_if(|_| own.group_name.is_some());
    placement.host_id.take_if(|_| own.host_resource_group_arn.is_some());
    placement.host_resource_group_arn.take_if(|_| own.host_id.is_some());
}
