//! An Auto Scaling group's options. What is read has AWS's defaults filled in, and its sets sorted.

use aws_sdk_autoscaling::types as asg;

use super::unless_empty;
use crate::api::{
    AutoScalingSettings, LifecycleHook, ReservationChoice, ReservationTargets, ZoneDistribution, ZoneImpairmentPolicy,
};

const CLASSIC_LOAD_BALANCER: &str = "elb";
const TARGET_GROUP: &str = "elbv2";
const LATTICE_TARGET_GROUP: &str = "vpc-lattice";

/// The value that clears `DefaultInstanceWarmup`, which has no default to go back to.
pub const NO_WARMUP: i32 = -1;

/// Reads a group's options, except its lifecycle hooks, which take a call of their own.
pub fn read(group: &asg::AutoScalingGroup) -> AutoScalingSettings {
    let lattice = group.traffic_sources().iter().filter(|source| source.r#type() == Some(LATTICE_TARGET_GROUP));
    let share = group.mixed_instances_policy().and_then(|policy| policy.instances_distribution());
    AutoScalingSettings {
        capacity_rebalance: group.capacity_rebalance,
        max_instance_lifetime: group.max_instance_lifetime,
        default_instance_warmup: group.default_instance_warmup.filter(|seconds| *seconds != NO_WARMUP),
        health_check_type: group.health_check_type.clone(),
        health_check_grace_period: group.health_check_grace_period,
        new_instances_protected_from_scale_in: group.new_instances_protected_from_scale_in,
        suspended_processes: Some(
            group.suspended_processes().iter().filter_map(|one| one.process_name.clone()).collect(),
        ),
        enabled_metrics: Some(group.enabled_metrics().iter().filter_map(|one| one.metric.clone()).collect()),
        termination_policies: group.termination_policies.clone(),
        target_group_arns: group.target_group_arns.clone(),
        load_balancer_names: group.load_balancer_names.clone(),
        traffic_sources: Some(lattice.filter_map(|source| source.identifier.clone()).collect()),
        service_linked_role_arn: group.service_linked_role_arn.clone(),
        on_demand_allocation_strategy: share.and_then(|share| share.on_demand_allocation_strategy.clone()),
        capacity_reservation_specification: group.capacity_reservation_specification().map(|choice| {
            ReservationChoice {
                capacity_reservation_preference: choice.capacity_reservation_preference().map(ToString::to_string),
                capacity_reservation_target: choice.capacity_reservation_target().map(|target| ReservationTargets {
                    capacity_reservation_ids: target.capacity_reservation_ids().to_vec(),
                    capacity_reservation_resource_group_arns: target
                        .capacity_reservation_resource_group_arns()
                        .to_vec(),
                }),
            }
        }),
        availability_zone_distribution: group.availability_zone_distribution().map(|it| ZoneDistribution {
            capacity_distribution_strategy: it.capacity_distribution_strategy().map(ToString::to_string),
        }),
        availability_zone_impairment_policy: group.availability_zone_impairment_policy().map(|it| {
            ZoneImpairmentPolicy {
                zonal_shift_enabled: it.zonal_shift_enabled,
                impaired_zone_health_check_behavior: it.impaired_zone_health_check_behavior().map(ToString::to_string),
            }
        }),
        deletion_protection: group.deletion_protection().map(ToString::to_string),
        // These are read with the group's tags, with its mixed instances policy and by `hooks`.
        tags: Default::default(),
        instance_weights: Default::default(),
        lifecycle_hooks: None,
    }
    .complete()
}

/// The load balancers and target groups of every kind, which Auto Scaling attaches with one call.
pub fn traffic_sources(options: &AutoScalingSettings) -> Vec<asg::TrafficSourceIdentifier> {
    let by_kind = [
        (CLASSIC_LOAD_BALANCER, &options.load_balancer_names),
        (TARGET_GROUP, &options.target_group_arns),
        (LATTICE_TARGET_GROUP, &options.traffic_sources),
    ];
    let source =
        |kind: &str, name: &String| asg::TrafficSourceIdentifier::builder().identifier(name).r#type(kind).build();
    by_kind.into_iter().flat_map(|(kind, names)| names.iter().flatten().map(move |name| source(kind, name))).collect()
}

pub fn reservations(choice: ReservationChoice) -> asg::CapacityReservationSpecification {
    let target = choice.capacity_reservation_target.map(|target| {
        asg::CapacityReservationTarget::builder()
            .set_capacity_reservation_ids(unless_empty(target.capacity_reservation_ids))
            .set_capacity_reservation_resource_group_arns(unless_empty(target.capacity_reservation_resource_group_arns))
            .build()
    });
    asg::CapacityReservationSpecification::builder()
        .set_capacity_reservation_preference(choice.capacity_reservation_preference.as_deref().map(Into::into))
        .set_capacity_reservation_target(target)
        .build()
}

pub fn zone_distribution(distribution: ZoneDistribution) -> asg::AvailabilityZoneDistribution {
    let strategy = distribution.capacity_distribution_strategy.as_deref().map(Into::into);
    asg::AvailabilityZoneDistribution::builder().set_capacity_distribution_strategy(strategy).build()
}

pub fn zone_impairment(policy: ZoneImpairmentPolicy) -> asg::AvailabilityZoneImpairmentPolicy {
    asg::AvailabilityZoneImpairmentPolicy::builder()
        .set_zonal_shift_enabled(policy.zonal_shift_enabled)
        .set_impaired_zone_health_check_behavior(policy.impaired_zone_health_check_behavior.as_deref().map(Into::into))
        .build()
}

pub fn hooks(hooks: Vec<asg::LifecycleHook>) -> Vec<LifecycleHook> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let hook = |hook: asg::LifecycleHook| LifecycleHook {
        name: hook.lifecycle_hook_name.unwrap_or_default(),
        transition: hook.lifecycle_transition.unwrap_or_default().into(),
        default_result: hook.default_result,
        heartbeat_timeout: hook.heartbeat_timeout,
        notification_target_arn: given(hook.notification_target_arn),
        role_arn: given(hook.role_arn),
        notification_metadata: given(hook.notification_metadata),
    };
    LifecycleHook::complete_all(hooks.into_iter().map(hook).collect())
}

/// Converts a hook for a new group. `PutLifecycleHook` has the same fields, but the SDK gives it another type.
pub fn hook_specification(hook: &LifecycleHook) -> asg::LifecycleHookSpecification {
    let LifecycleHook {
        name,
        transition,
        default_result,
        heartbeat_timeout,
        notification_target_arn,
        role_arn,
        notification_metadata,
    } = hook.clone();
    asg::LifecycleHookSpecification::builder()
        .lifecycle_hook_name(name)
        .lifecycle_transition(transition)
        .set_default_result(default_result)
        .set_heartbeat_timeout(heartbeat_timeout)
        .set_notification_target_arn(notification_target_arn)
        .set_role_arn(role_arn)
        .set_notification_metadata(notification_metadata)
        .build()
}
