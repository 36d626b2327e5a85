//! The spec under which drover generates a launch template that launches what a group's own does.

use super::Warnings;
use super::built_ins::unless;
use super::observed::{Observed, user_tags};
use crate::api::{
    AmiType, BlockDeviceMapping, CapacityType, ClusterInfo, Ebs, Kind, MetadataOptions, NetworkInterface, Os, Settings,
};
use crate::bootstrap::{self, EKS_LABEL_PREFIX};
use crate::model::tags::{OBJECT, SERVES};
use crate::model::{Launcher, TemplateData};

/// Fields that may go, with a warning, if drover refuses them.
pub const OPTIONAL: &[&str] = &["tags", "autoScalingGroup.tags", "bootstrap", "ec2"];

/// Rewrites the settings of a group on its own template, or says why it cannot.
pub fn leave_template(
    observed: &Observed<'_>,
    cluster: &ClusterInfo,
    settings: &mut Settings,
    warnings: &mut Warnings,
) -> Result<(), String> {
    if observed.kind() == Kind::FargateProfile {
        return Ok(());
    }
    let managed = observed.revision.managed();
    let own_type = managed.and_then(|group| group.ami_type);
    let ami_type = own_type.or_else(|| observed.image_type(settings.instance_types.as_deref().unwrap_or_default()));
    let ami_type = ami_type.ok_or("neither its image nor its user data tells its OS; write its manifest by hand")?;
    let os = ami_type.os();
    let data = match managed.filter(|group| group.template.is_none()) {
        Some(group) => TemplateData::of_eks(os, group.disk_size, settings.key_name.clone()),
        None => observed.template_data().ok_or("the template version that it runs is gone")?.clone(),
    };
    let data = data.with_metadata_defaults(os, Launcher::of(observed.revision));

    let mut left_out: Vec<_> = data.unmanaged.iter().map(|it| format!("{} of its template", it.setting)).collect();
    settings.launch_template = None;
    if let Some(ids) = settings.source_security_group_ids.take() {
        left_out.push(format!("SSH from {}; admit it in one of securityGroupIDs", ids.join(", ")));
    }
    machine(&data, observed.kind(), settings);
    image(observed, &data, ami_type, settings);
    settings.ec2 = data.ec2.clone();
    disks(os, settings);
    network(&data, observed.kind(), cluster, settings);
    metadata(settings, &mut left_out);
    launch_tags(&data, observed.kind(), settings, &mut left_out);
    if let Some(text) = &data.user_data {
        user_data(text, os, cluster, settings, &mut left_out);
    }

    for what in left_out {
        warnings.add(observed.subject(), format!("not carried over: {what}"));
    }
    if let Some(object) = observed.revision.tags.get(OBJECT) {
        let text =
            format!("this describes AWS, not {object}; compare its labels, taints and policies with that object's");
        warnings.add(observed.subject(), text);
    }
    if settings.bootstrap != Default::default() {
        warnings.add(observed.subject(), "bootstrap holds its user data; check it for secrets before you commit it");
    }
    Ok(())
}

fn machine(data: &TemplateData, kind: Kind, settings: &mut Settings) {
    if settings.instance_types.is_none() {
        settings.instance_types = data.instance_type.clone().map(|name| vec![name]);
    }
    match data.market_type.as_deref() {
        Some("spot") if kind == Kind::SelfManagedNodeGroup => settings.capacity_type = Some(CapacityType::Spot),
        Some("capacity-block") => settings.capacity_type = Some(CapacityType::CapacityBlock),
        _ => {}
    }
    settings.key_name.clone_from(&data.key_name);
    settings.monitoring = data.monitoring.then_some(true);
}

/// The type is always spelt out, since changing it is the way to another OS. So is the version of a stock image.
fn image(observed: &Observed<'_>, data: &TemplateData, ami_type: AmiType, settings: &mut Settings) {
    settings.ami_type = Some(ami_type);
    match observed.stock_image() {
        Some((_, version)) => settings.kubernetes_version = Some(version),
        None if data.image_id.is_some() => settings.ami_id.clone_from(&data.image_id),
        None => settings.kubernetes_version = observed.revision.managed().and_then(|group| group.version),
    }
}

/// The size and class of the disk for images go to their own fields, which follow a change of OS.
fn disks(os: Os, settings: &mut Settings) {
    let mappings = &mut settings.ec2.block_device_mappings;
    for ebs in mappings.iter_mut().filter_map(|mapping| mapping.ebs.as_mut()) {
        ebs.delete_on_termination.take_if(|deletes| *deletes);
        ebs.encrypted.take_if(|encrypted| *encrypted);
    }
    let main = mappings.iter_mut().find(|mapping| mapping.device_name == os.image_device());
    let main = main.and_then(|mapping| mapping.ebs.as_mut());
    (settings.disk_size, settings.disk_type) = match main {
        Some(ebs) => (ebs.volume_size.take(), ebs.volume_type.take().filter(|class| class != "gp3")),
        None => (None, None),
    };
    let says_nothing = BlockDeviceMapping {
        device_name: os.image_device().to_owned(),
        ebs: Some(Ebs::default()),
        ..BlockDeviceMapping::default()
    };
    mappings.retain(|mapping| *mapping != says_nothing);
}

/// drover adds the group's security groups to every interface, so only those that all of them have go there.
fn network(data: &TemplateData, kind: Kind, cluster: &ClusterInfo, settings: &mut Settings) {
    let interfaces = &mut settings.ec2.network_interfaces;
    let mut shared = data.security_groups();
    // EKS adds the cluster's group to a template that names none (LT-12).
    let eks_adds_its_own = kind == Kind::NodeGroup && shared.is_empty();
    shared.retain(|id| interfaces.iter().all(|nic| nic.is_primary() || nic.groups.contains(id)));
    for nic in interfaces.iter_mut() {
        nic.groups.retain(|id| !shared.contains(id));
        nic.delete_on_termination.take_if(|deletes| *deletes);
    }
    if let [only] = interfaces.as_slice()
        && (NetworkInterface { device_index: None, network_card_index: None, ..only.clone() })
            == NetworkInterface::default()
    {
        interfaces.clear();
    }
    let has_clusters = cluster.security_group_id.as_ref().is_some_and(|id| shared.remove(id));
    settings.attach_cluster_security_group = (!has_clusters && !eks_adds_its_own).then_some(false);
    settings.security_group_ids = unless(Vec::from_iter(shared), Vec::new());
}

fn metadata(settings: &mut Settings, left_out: &mut Vec<String>) {
    let mut options = settings.ec2.metadata_options.take().unwrap_or_default();
    options.http_endpoint.take_if(|state| state == "enabled");
    options.http_tokens.take_if(|state| state == "required");
    options.http_put_response_hop_limit.take_if(|hops| *hops == 1);
    options.http_protocol_ipv6.take_if(|state| state == "disabled");
    if options.instance_metadata_tags.take().is_some_and(|state| state == "enabled") {
        left_out.push("tags in instance metadata, which EC2 does not allow beside drover's tags".to_owned());
    }
    settings.ec2.metadata_options = unless(options, MetadataOptions::default());
}

/// A tag that an Auto Scaling group propagates beats the template's already (ASG-15).
fn launch_tags(data: &TemplateData, kind: Kind, settings: &mut Settings, left_out: &mut Vec<String>) {
    for (key, value) in user_tags(&data.launch_tags).into_iter().filter(|(key, _)| !key.starts_with(SERVES)) {
        if settings.auto_scaling_group.tags.get(&key) == Some(&value) {
            settings.auto_scaling_group.tags.remove(&key);
        }
        if *settings.tags.entry(key.clone()).or_insert_with(|| value.clone()) != value && kind == Kind::NodeGroup {
            left_out.push(format!("the template's value of the tag {key}, which differs from the group's"));
        }
    }
}

fn user_data(text: &str, os: Os, cluster: &ClusterInfo, settings: &mut Settings, left_out: &mut Vec<String>) {
    let registered = bootstrap::inspect(text);
    for (key, value) in registered.labels.into_iter().filter(|(key, _)| !key.starts_with(EKS_LABEL_PREFIX)) {
        settings.labels.entry(key).or_insert(value);
    }
    for taint in registered.taints {
        if settings.taints.iter().all(|known| known.slot() != taint.slot()) {
            settings.taints.push(taint);
        }
    }
    let recovered = bootstrap::recover(text, os, Some(cluster));
    settings.bootstrap = recovered.bootstrap;
    left_out.extend(recovered.left_out.into_iter().map(|what| format!("of its user data, {what}")));
}
