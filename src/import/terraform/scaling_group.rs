//! `aws_autoscaling_group`, and the resources that attach to one.

use super::state::Resource;
use super::{Found, Related, hide_sensitive_tags, template};
use crate::api::{
    AutoScalingSettings, Kind, LifecycleHook, ReservationChoice, ReservationTargets, Tags, ZoneDistribution,
};
use crate::import::fields::Fields;
use crate::model::tags::SERVES;
use crate::model::{GroupKind, Launch, MixedInstancesPolicy, ScalingGroup, Sizes, UnsupportedOverride};

/// What AWS works out, and what only tells Terraform how to behave.
const NOT_SETTINGS: &[&str] = &[
    "availability_zones",
    "desired_capacity",
    "force_delete",
    "force_delete_warm_pool",
    "ignore_failed_scaling_activities",
    "launch_configuration",
    "metrics_granularity",
    "min_elb_capacity",
    "name_prefix",
    "predicted_capacity",
    "wait_for_capacity_timeout",
    "wait_for_elb_capacity",
    "warm_pool_size",
];
const MIX: &str = "mixed_instances_policy";

pub fn read(
    resource: &Resource,
    fields: &mut Fields,
    related: &Related<'_>,
    notes: &mut Vec<String>,
) -> Result<Found, String> {
    skip_defaults(fields);
    let name = fields.required("name");
    let mut group = attached(name.clone(), Kind::SelfManagedNodeGroup, related, notes);
    // Providers before 5.0 also took a list of maps, `tags`.
    let (mut tags, mut local) = (Tags::new(), Tags::new());
    for (key, value, propagates) in fields.each("tag", tag).into_iter().chain(fields.each("tags", tag)) {
        local.extend((!propagates).then(|| (key.clone(), value.clone())));
        tags.insert(key, value);
    }
    let cluster = tags.keys().chain(group.tags.keys()).find_map(|key| key.strip_prefix(SERVES));
    let cluster = cluster.ok_or(format!("it has no {SERVES}NAME tag to tie it to a cluster"))?.to_owned();
    hide_sensitive_tags(resource, &mut tags, notes);
    group.tags.extend(tags);
    group.options.tags.extend(local);

    group.sizes.min = fields.number("min_size").unwrap_or_default();
    group.sizes.max = fields.number("max_size").unwrap_or_default();
    group.unsupported_override = unsupported_override(fields);
    group.launch = launch(fields, related)?;
    let mut hooks = group.options.lifecycle_hooks.take().unwrap_or_default();
    hooks.extend(fields.each("initial_lifecycle_hook", |initial| hook(initial, notes)));
    hooks.sort_by(|a, b| a.name.cmp(&b.name));
    hooks.dedup_by(|a, b| a.name == b.name);
    group.options = AutoScalingSettings { tags: group.options.tags, lifecycle_hooks: Some(hooks), ..options(fields) };

    let (tags, subnets) = (group.tags.clone(), fields.texts("vpc_zone_identifier"));
    Ok(Found::new(cluster, name, tags, subnets, GroupKind::SelfManaged(Box::new(group)), fields))
}

/// An Auto Scaling group as far as other resources describe it.
pub fn attached(name: String, kind: Kind, related: &Related<'_>, notes: &mut Vec<String>) -> ScalingGroup {
    let (mut tags, mut hooks) = (Tags::new(), Vec::new());
    for resource in related.attachments.all(&name) {
        match resource.kind.as_str() {
            "aws_autoscaling_group_tag" => {
                let mut own =
                    resource.fields().each("tag", tag).into_iter().map(|(key, value, _)| (key, value)).collect();
                hide_sensitive_tags(resource, &mut own, notes);
                tags.extend(own);
            }
            "aws_autoscaling_lifecycle_hook" if kind == Kind::SelfManagedNodeGroup => {
                hooks.extend(hook(&mut resource.fields(), notes));
            }
            _ => notes.push(format!("{} is not in the manifest; it stays in AWS as it is", resource.address)),
        }
    }
    let options =
        AutoScalingSettings { tags: tags.clone(), lifecycle_hooks: Some(hooks), ..AutoScalingSettings::default() };
    ScalingGroup { tags, options, ..ScalingGroup::new(name, Sizes::default(), None) }
}

fn skip_defaults(fields: &mut Fields) {
    fields.skip(NOT_SETTINGS);
    fields.skip_default("default_cooldown", 300);
    fields.skip_default("desired_capacity_type", "units");
    // One warning about `instance_refresh` is enough.
    fields.skip(&["instance_refresh.preferences", "instance_refresh.triggers"]);
}

fn tag(tag: &mut Fields) -> Option<(String, String, bool)> {
    Some((tag.text("key")?, tag.text("value").unwrap_or_default(), tag.flag("propagate_at_launch").unwrap_or_default()))
}

fn unsupported_override(fields: &mut Fields) -> Option<UnsupportedOverride> {
    let found = fields.each(&format!("{MIX}.launch_template.override"), |entry| {
        if entry.peek("instance_requirements").is_some() {
            Some(UnsupportedOverride::InstanceRequirements)
        } else {
            entry.peek("launch_template_specification").map(|_| UnsupportedOverride::LaunchTemplate)
        }
    });
    found.first().copied()
}

fn launch(fields: &mut Fields, related: &Related<'_>) -> Result<Option<Launch>, String> {
    let prefix = format!("{MIX}.launch_template.launch_template_specification.launch_template_");
    let Some(template) = template::reference(fields, &prefix, related)? else {
        let plain = template::reference(fields, "launch_template.", related)?;
        return Ok(plain.map(|template| Launch { template, mixed_policy: None }));
    };
    let overrides = fields.each(&format!("{MIX}.launch_template.override"), |entry| {
        Some((entry.text("instance_type")?, entry.positive("weighted_capacity")))
    });
    let share = |name: &str| format!("{MIX}.instances_distribution.{name}");
    let spot_strategy = fields.text(&share("spot_allocation_strategy")).unwrap_or_else(|| "lowest-price".to_owned());
    let mixed_policy = MixedInstancesPolicy {
        weights: overrides.iter().filter_map(|(name, weight)| Some((name.clone(), (*weight)?))).collect(),
        instance_types: overrides.into_iter().map(|(name, _)| name).collect(),
        on_demand_base: fields.number(&share("on_demand_base_capacity")).unwrap_or(0),
        on_demand_percentage: fields.number(&share("on_demand_percentage_above_base_capacity")).unwrap_or(100),
        spot_pools: fields.positive(&share("spot_instance_pools")).filter(|_| spot_strategy == "lowest-price"),
        spot_max_price: fields.text(&share("spot_max_price")),
        spot_strategy,
    };
    Ok(Some(Launch { template, mixed_policy: Some(mixed_policy) }))
}

fn options(fields: &mut Fields) -> AutoScalingSettings {
    AutoScalingSettings {
        capacity_rebalance: fields.flag("capacity_rebalance"),
        max_instance_lifetime: fields.number("max_instance_lifetime"),
        default_instance_warmup: fields.number("default_instance_warmup"),
        health_check_type: fields.text("health_check_type"),
        health_check_grace_period: fields.number("health_check_grace_period"),
        new_instances_protected_from_scale_in: fields.flag("protect_from_scale_in"),
        suspended_processes: Some(fields.texts("suspended_processes")),
        enabled_metrics: Some(fields.texts("enabled_metrics")),
        termination_policies: Some(fields.texts("termination_policies")),
        target_group_arns: Some(fields.texts("target_group_arns")),
        load_balancer_names: Some(fields.texts("load_balancers")),
        // The other kinds of traffic source are in those two lists too.
        traffic_sources: Some(fields.each("traffic_source", |source| {
            let identifier = source.text("identifier");
            source.text("type").filter(|kind| kind == "vpc-lattice").and(identifier)
        })),
        service_linked_role_arn: fields.text("service_linked_role_arn"),
        on_demand_allocation_strategy: fields
            .text(&format!("{MIX}.instances_distribution.on_demand_allocation_strategy")),
        capacity_reservation_specification: Some(reservations(fields)),
        availability_zone_distribution: Some(ZoneDistribution {
            capacity_distribution_strategy: fields
                .text("availability_zone_distribution.capacity_distribution_strategy"),
        }),
        deletion_protection: fields.text("deletion_protection"),
        ..AutoScalingSettings::default()
    }
}

fn reservations(fields: &mut Fields) -> ReservationChoice {
    let path = |name: &str| format!("capacity_reservation_specification.capacity_reservation_{name}");
    ReservationChoice {
        capacity_reservation_preference: fields.text(&path("preference")),
        capacity_reservation_target: Some(ReservationTargets {
            capacity_reservation_ids: fields.texts(&path("target.capacity_reservation_ids")),
            capacity_reservation_resource_group_arns: fields
                .texts(&path("target.capacity_reservation_resource_group_arns")),
        }),
    }
}

fn hook(fields: &mut Fields, notes: &mut Vec<String>) -> Option<LifecycleHook> {
    let hook = LifecycleHook {
        name: fields.text("name")?,
        transition: fields.text("lifecycle_transition")?.into(),
        default_result: fields.text("default_result"),
        heartbeat_timeout: fields.positive("heartbeat_timeout"),
        notification_target_arn: fields.text("notification_target_arn"),
        role_arn: fields.text("role_arn"),
        notification_metadata: None,
    };
    if fields.take("notification_metadata").is_none() {
        return Some(hook);
    }
    notes.push(format!("the lifecycle hook {} is not carried over: its metadata may be secret", hook.name));
    None
}
