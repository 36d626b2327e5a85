//! `aws_eks_node_group` and `aws_eks_fargate_profile`.

use super::state::Resource;
use super::{Found, Related, hide_sensitive_tags, scaling_group, template};
use crate::api::{FargateSelector, IntOrPercent, Kind, NodeRepair, RepairOverride, Tags, Taint, WarmPool};
use crate::import::built_ins::unless;
use crate::import::fields::Fields;
use crate::model::{Fetched, GroupKind, ManagedGroup, RemoteAccess, Sizes};

pub fn node_group(
    resource: &Resource,
    fields: &mut Fields,
    related: &Related<'_>,
    notes: &mut Vec<String>,
) -> Result<Found, String> {
    refuse_sensitive(resource, &["labels", "taint"])?;
    // The live group goes on holding its version, its release and its desired size.
    fields.skip(&["version", "release_version", "scaling_config.desired_size", "node_group_name_prefix"]);

    let mut taints = fields.each("taint", |taint| {
        let (key, value) = (taint.required("key"), taint.text("value").unwrap_or_default());
        let effect = taint.required("effect").parse().map_err(|_| taint.refuse("effect", "must be a taint effect"));
        Some(Taint { key, value, effect: effect.ok()? })
    });
    taints.sort();
    let ami_type = match fields.text("ami_type").filter(|name| name != "CUSTOM") {
        Some(name) => Some(name.parse().map_err(|_| format!("drover does not know the AMI type {name}"))?),
        None => None,
    };
    let count = fields.positive("update_config.max_unavailable").map(IntOrPercent::Count);
    let percentage = fields.positive("update_config.max_unavailable_percentage").map(IntOrPercent::Percent);
    let scaling_group_name = fields.text("resources.autoscaling_groups.name");
    fields.skip(&["resources"]);
    let group = ManagedGroup {
        sizes: Sizes {
            min: fields.number("scaling_config.min_size").unwrap_or_default(),
            max: fields.number("scaling_config.max_size").unwrap_or_default(),
            desired: 0,
        },
        instance_types: fields.texts("instance_types"),
        capacity_type: fields.parsed("capacity_type", "a capacity type").unwrap_or_default(),
        ami_type,
        version: None,
        release_version: None,
        template: template::reference(fields, "launch_template.", related)?,
        disk_size: fields.positive("disk_size"),
        remote_access: Some(RemoteAccess {
            key_name: fields.text("remote_access.ec2_ssh_key"),
            source_security_group_ids: fields.texts("remote_access.source_security_group_ids").into_iter().collect(),
        }),
        labels: fields.map("labels"),
        taints,
        max_unavailable: count.or(percentage),
        update_strategy: fields.text("update_config.update_strategy"),
        node_repair: Some(node_repair(fields)),
        warm_pool: warm_pool(fields),
        last_version_update: Fetched::Skipped,
        failed_config: None,
        unknown_ami_type: None,
        scaling_group: scaling_group_name.map(|name| scaling_group::attached(name, Kind::NodeGroup, related, notes)),
    };
    let name = fields.required("node_group_name");
    Ok(found(resource, fields, name, "node_role_arn", GroupKind::Managed(Box::new(group)), notes))
}

pub fn fargate_profile(
    resource: &Resource,
    fields: &mut Fields,
    _: &Related<'_>,
    notes: &mut Vec<String>,
) -> Result<Found, String> {
    refuse_sensitive(resource, &["selector"])?;
    let mut selectors = fields.each("selector", |selector| {
        Some(FargateSelector { namespace: selector.required("namespace"), labels: selector.map("labels") })
    });
    selectors.sort();
    selectors.dedup();
    let name = fields.required("fargate_profile_name");
    Ok(found(resource, fields, name, "pod_execution_role_arn", GroupKind::Fargate(selectors), notes))
}

fn found(
    resource: &Resource,
    fields: &mut Fields,
    name: String,
    role: &str,
    kind: GroupKind,
    notes: &mut Vec<String>,
) -> Found {
    // `tags_all` adds the provider's default tags.
    let mut tags: Tags = fields.map("tags_all").into_iter().chain(fields.map("tags")).collect();
    hide_sensitive_tags(resource, &mut tags, notes);
    let mut found = Found::new(fields.required("cluster_name"), name, tags, fields.texts("subnet_ids"), kind, fields);
    found.revision.role_arn = Some(fields.required(role));
    found
}

/// Refuses a group if these attributes are sensitive, since a manifest without them would remove them from it.
fn refuse_sensitive(resource: &Resource, attributes: &[&str]) -> Result<(), String> {
    match attributes.iter().find(|attribute| resource.sensitive.contains(**attribute)) {
        Some(attribute) => Err(format!("Terraform marks its {attribute} as sensitive; use `drover import aws`")),
        None => Ok(()),
    }
}

fn node_repair(fields: &mut Fields) -> NodeRepair {
    let enabled = fields.flag("node_repair_config.enabled");
    let overrides = fields.each("node_repair_config.node_repair_config_overrides", |entry| {
        Some(RepairOverride {
            node_monitoring_condition: entry.required("node_monitoring_condition"),
            node_unhealthy_reason: entry.required("node_unhealthy_reason"),
            min_repair_wait_time_mins: entry.number("min_repair_wait_time_mins")?,
            repair_action: entry.required("repair_action"),
        })
    });
    let mut limit = |name: &str| fields.positive(&format!("node_repair_config.{name}"));
    NodeRepair {
        enabled,
        max_unhealthy_node_threshold_count: limit("max_unhealthy_node_threshold_count"),
        max_unhealthy_node_threshold_percentage: limit("max_unhealthy_node_threshold_percentage"),
        max_parallel_nodes_repaired_count: limit("max_parallel_nodes_repaired_count"),
        max_parallel_nodes_repaired_percentage: limit("max_parallel_nodes_repaired_percentage"),
        overrides: unless(overrides, Vec::new()),
        ..NodeRepair::default()
    }
}

fn warm_pool(fields: &mut Fields) -> Option<WarmPool> {
    fields.peek("warm_pool_config")?;
    Some(WarmPool {
        enabled: fields.flag("warm_pool_config.enabled"),
        min_size: fields.positive("warm_pool_config.min_size"),
        max_group_prepared_capacity: fields.positive("warm_pool_config.max_group_prepared_capacity"),
        pool_state: fields.text("warm_pool_config.pool_state"),
        reuse_on_scale_in: fields.flag("warm_pool_config.reuse_on_scale_in").filter(|on| *on),
    })
}
