//! An Auto Scaling group's options. What is read has AWS's defaults filled in, and its sets sorted.

use aws_sdk_autoscaling::types as asg;

use crate::api::{AutoScalingSettings, LifecycleHook};

/// The value that clears `DefaultInstanceWarmup`, which has no default to go back to.
pub const NO_WARMUP: i32 = -1;

/// Reads a group's options, except its lifecycle hooks, which take a call of their own.
pub fn read(group: &asg::AutoScalingGroup) -> AutoScalingSettings {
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
        // These are read with the group's tags, with its mixed instances policy and by `hooks`.
        tags: Default::default(),
        instance_weights: Default::default(),
        lifecycle_hooks: None,
    }
    .complete()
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
