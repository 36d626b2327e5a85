//! What nodes lose when their group leaves a template that drover did not write.

use std::collections::BTreeSet;

use serde_json::json;

use super::unnamed_registration;
use crate::api::{AmiType, CapacityType, NetworkInterface, NodeSpec, Os};
use crate::bootstrap;
use crate::model::{Launcher, Revision, TemplateData, Unmanaged, list};
use crate::plan::desired::{DesiredNodes, DesiredState, Source};
use crate::plan::diff::template::flatten;
use crate::plan::ownership::is_made_by_drover;
use crate::plan::{Context, Stall};

/// These are compared by what they mean, and not as plain values.
const COMPARED_APART: [&str; 6] =
    ["amiID", "instanceType", "instanceProfile", "marketType", "securityGroupIDs", "groups"];

pub fn on_leaving(cx: &Context<'_>, next: &DesiredState<'_>, revision: &Revision) -> Result<Vec<Unmanaged>, Stall> {
    let Some(nodes) = &next.nodes else { return Ok(Vec::new()) };
    let new = match &nodes.source {
        Source::Existing { .. } => return Ok(Vec::new()),
        Source::Eks if revision.template().is_none() => return Ok(Vec::new()),
        Source::Eks => {
            TemplateData::of_eks(nodes.spec.ami_type.os(), Some(nodes.disk_size()), nodes.spec.key_name.clone())
        }
        Source::Generated(_) => next.template_data(cx)?.unwrap_or_default(),
    };
    let mut losses = Vec::from_iter(ssh_sources(next, revision));
    let Some((old, os)) = old_template(cx, revision) else { return Ok(losses) };

    losses.extend(old.unmanaged.iter().cloned());
    losses.extend(settings(nodes.spec, &old, &new));
    losses.extend(security_groups(next, &old, &new));
    losses.extend(launch_tags(next, revision, &old, &new));
    losses.extend(image(cx, nodes, revision, &old));
    losses.extend(machine(next, nodes.spec, &old));
    losses.extend(user_data(next, nodes.spec, revision, &old, os));
    Ok(losses)
}

/// The template that is being left, with what stands in for the settings that it leaves out, and its OS.
fn old_template(cx: &Context<'_>, revision: &Revision) -> Option<(TemplateData, Os)> {
    let stock_os = revision.managed().and_then(|group| group.ami_type).map(AmiType::os);
    if let Some(group) = revision.managed().filter(|it| it.template.is_none() && !is_made_by_drover(revision)) {
        let key_name = group.remote_access.as_ref().and_then(|access| access.key_name.clone());
        return Some((TemplateData::of_eks(stock_os?, group.disk_size, key_name), stock_os?));
    }
    let mut data = cx.aws.users_template(revision)?.clone();
    data.ec2.network_interfaces.sort_by_key(NetworkInterface::place);
    let os = stock_os.or_else(|| bootstrap::inspect(data.user_data.as_deref()?).os).unwrap_or(Os::Al2023);
    Some((data.with_metadata_defaults(os, Launcher::of(revision)), os))
}

/// Only EKS's own template admits SSH from other security groups. A spec that named them has had to drop them.
fn ssh_sources(next: &DesiredState<'_>, revision: &Revision) -> Option<Unmanaged> {
    let sources = &revision.managed()?.remote_access.as_ref()?.source_security_group_ids;
    let others = sources.iter().filter(|id| next.cluster.security_group_id.as_ref() != Some(id));
    list(others).filter(|_| !is_made_by_drover(revision)).map(|ids| Unmanaged::new("sourceSecurityGroupIDs", ids))
}

/// The plain values that differ, where the object itself gives none. A default of the cluster names nothing.
fn settings(spec: &NodeSpec, old: &TemplateData, new: &TemplateData) -> Vec<Unmanaged> {
    let is_own = |path: &str| spec.own_fields.contains(path.split('[').next().unwrap_or(path));
    let given = TemplateData { key_name: spec.key_name.clone(), ec2: spec.ec2.clone(), ..TemplateData::default() };
    let mut named: BTreeSet<_> = flatten(&given).into_keys().filter(|path| is_own(path)).collect();
    let disk = format!("ec2.blockDeviceMappings[{}].ebs", spec.ami_type.os().image_device());
    let shorthands = [
        ("diskSize", format!("{disk}.volumeSize")),
        ("diskType", format!("{disk}.volumeType")),
        ("publicIP", "ec2.networkInterfaces[0].associatePublicIPAddress".to_owned()),
    ];
    named.extend(shorthands.into_iter().filter(|(field, _)| is_own(field)).map(|(_, path)| path));

    let new = flatten(new);
    let is_lost = |(path, value): &(String, String)| {
        let name = path.rsplit('.').next().unwrap_or(path);
        new.get(path) != Some(value)
            && !named.contains(path)
            && !COMPARED_APART.contains(&name)
            && !is_default(name, value)
    };
    flatten(old).into_iter().filter(is_lost).map(|(path, value)| Unmanaged::new(path, value)).collect()
}

/// Whether leaving a setting out gives the same instance, or a volume that is encrypted.
fn is_default(name: &str, value: &str) -> bool {
    match name {
        "deleteOnTermination" => value == "true",
        "httpEndpoint" => value == "enabled",
        "interfaceType" => value == "interface",
        "autoRecovery" => value == "default",
        "associatePublicIPAddress" | "noDevice" => false,
        _ => matches!(value, "" | "0" | "false" | "disabled" | "default"),
    }
}

fn security_groups(next: &DesiredState<'_>, old: &TemplateData, new: &TemplateData) -> Option<Unmanaged> {
    let all = |data: &TemplateData| -> BTreeSet<String> {
        let on_interfaces = data.ec2.network_interfaces.iter().flat_map(|interface| &interface.groups);
        data.security_group_ids.iter().chain(on_interfaces).cloned().collect()
    };
    let mut kept = all(new);
    // The cluster's is attached unless the spec says otherwise.
    kept.extend(next.cluster.security_group_id.clone());
    list(all(old).difference(&kept)).map(|ids| Unmanaged::new("securityGroupIDs", ids))
}

/// A tag that the Auto Scaling group propagates beats the template's, and stays (ASG-15).
fn launch_tags(next: &DesiredState<'_>, revision: &Revision, old: &TemplateData, new: &TemplateData) -> Vec<Unmanaged> {
    let is_kept = |key: &String, value: &String| {
        next.group.tags.contains_key(key)
            || new.launch_tags.get(key) == Some(value)
            || revision.scaling_group().is_some_and(|group| group.propagated.contains(key))
    };
    let lost = old.launch_tags.iter().filter(|(key, value)| !is_kept(key, value));
    lost.map(|(key, value)| Unmanaged::new(format!("tags.{key}"), value)).collect()
}

/// An image of the user's own, or a type of image that the spec does not tell from the new one.
fn image(cx: &Context<'_>, nodes: &DesiredNodes<'_>, revision: &Revision, old: &TemplateData) -> Option<Unmanaged> {
    let new_type = nodes.image.pin()?.ami_type;
    let old_type = match &old.image_id {
        None => revision.managed()?.ami_type?,
        Some(id) => match cx.aws.catalog.images.get(id).and_then(|image| image.as_stock()) {
            Some((ami_type, _)) => ami_type,
            None => return Some(Unmanaged::new("amiID", id)),
        },
    };
    let only_names_os = old.image_id.is_some() && new_type == AmiType::plainest(old_type.os(), old_type.architecture());
    let is_named = nodes.spec.own_fields.contains("amiType") && !only_names_os;
    (old_type != new_type && !is_named).then(|| Unmanaged::new("amiType", old_type))
}

/// The instance type, the purchase and the role, where built-ins would take their place.
fn machine(next: &DesiredState<'_>, spec: &NodeSpec, old: &TemplateData) -> Vec<Unmanaged> {
    let mut losses = Vec::new();
    let built_in = [spec.ami_type.architecture().built_in_instance_type()];
    if !spec.own_fields.contains("instanceTypes") && spec.instance_types == built_in {
        let other = old.instance_type.as_ref().filter(|name| !spec.instance_types.contains(name));
        losses.extend(other.map(|name| Unmanaged::new("instanceTypes", name)));
    }
    if spec.capacity_type == CapacityType::OnDemand && !spec.own_fields.contains("capacityType") {
        losses.extend(old.market_type.as_ref().map(|market| Unmanaged::new("capacityType", market)));
    }
    let iam = &next.group.iam;
    if iam.role_arn.is_none() && iam.instance_profile_arn.is_none() {
        losses.extend(old.instance_profile.as_ref().map(|it| Unmanaged::new("iam.instanceProfileARN", it)));
    }
    losses
}

fn user_data(
    next: &DesiredState<'_>,
    spec: &NodeSpec,
    revision: &Revision,
    old: &TemplateData,
    os: Os,
) -> Vec<Unmanaged> {
    let Some(text) = &old.user_data else { return Vec::new() };
    let mut boot = bootstrap::inspect(text);
    boot.labels.retain(|key, _| !key.starts_with(bootstrap::EKS_LABEL_PREFIX));
    let mut losses = unnamed_registration(spec, revision, &boot.labels, &boot.taints);
    let recovered = bootstrap::recover(text, os, Some(next.cluster));
    if spec.own_fields.contains("bootstrap.userData") {
        return losses;
    }
    let wanted = json!(spec.bootstrap);
    for (name, value) in json!(recovered.bootstrap).as_object().into_iter().flatten() {
        let field = format!("bootstrap.{name}");
        if wanted.get(name) != Some(value) && !spec.own_fields.contains(&field) {
            losses.push(Unmanaged::new(field, "that of the old user data"));
        }
    }
    losses.extend(recovered.left_out.into_iter().map(|what| Unmanaged::new("user data", what)));
    losses
}
