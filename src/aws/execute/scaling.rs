//! Changes to Auto Scaling groups.

use std::collections::BTreeSet;

use super::deleted;
use super::tags::{SCALING_TAGS_A_CALL, scaling_tags};
use crate::api::{AutoScalingSettings, LifecycleTransition};
use crate::aws::connect::Connection;
use crate::aws::convert::{options, scaling, unless_empty};
use crate::aws::transport::call;
use crate::aws::{AwsError, ErrorKind, Result};
use crate::model::{Launch, NewScalingGroup, Resize, tags};

/// CreateAutoScalingGroup takes no more (ASG-23).
const HOOKS_AT_CREATION: usize = 5;

fn joined(subnets: &BTreeSet<String>) -> String {
    Vec::from_iter(subnets.iter().map(String::as_str)).join(",")
}

impl Connection {
    pub(super) async fn create_scaling_group(&self, group: &NewScalingGroup) -> Result<()> {
        let (template, mut mixed_policy) = scaling::launch_request(&group.launch, false);
        let mut first = scaling_tags(&group.name, &group.tags, &group.propagated);
        // Ownership and what the first instances need must be in the call that creates the group.
        first.sort_by_key(|tag| {
            tag.propagate_at_launch != Some(true) && !tag.key().is_some_and(|key| key.starts_with(tags::PREFIX))
        });
        let rest = first.split_off(first.len().min(SCALING_TAGS_A_CALL));
        let AutoScalingSettings {
            capacity_rebalance,
            max_instance_lifetime,
            default_instance_warmup,
            health_check_type,
            health_check_grace_period,
            new_instances_protected_from_scale_in,
            termination_policies,
            lifecycle_hooks,
            service_linked_role_arn,
            on_demand_allocation_strategy,
            capacity_reservation_specification,
            availability_zone_distribution,
            availability_zone_impairment_policy,
            deletion_protection,
            // These are all traffic sources.
            target_group_arns: _,
            load_balancer_names: _,
            traffic_sources: _,
            // CreateAutoScalingGroup takes neither. The next reconcile sets them.
            suspended_processes: _,
            enabled_metrics: _,
            // These are part of the group's tags and of its mixed instances policy.
            tags: _,
            instance_weights: _,
        } = group.options.clone();
        if let Some(share) = mixed_policy.as_mut().and_then(|policy| policy.instances_distribution.as_mut()) {
            share.on_demand_allocation_strategy = on_demand_allocation_strategy;
        }
        // The next reconcile adds the others. Those that the first instances need go first.
        let mut hooks = lifecycle_hooks.unwrap_or_default();
        hooks.sort_by_key(|hook| hook.transition != LifecycleTransition::Launching);
        let hooks = unless_empty(hooks.iter().take(HOOKS_AT_CREATION).map(options::hook_specification));
        let impairment = availability_zone_impairment_policy.map(options::zone_impairment);
        call!(
            self.scaling
                .create_auto_scaling_group()
                .auto_scaling_group_name(&group.name)
                .vpc_zone_identifier(joined(&group.subnet_ids))
                .min_size(group.sizes.min)
                .max_size(group.sizes.max)
                .desired_capacity(group.sizes.desired)
                .set_launch_template(template)
                .set_mixed_instances_policy(mixed_policy)
                .set_tags(unless_empty(first))
                .set_capacity_rebalance(capacity_rebalance)
                .set_max_instance_lifetime(max_instance_lifetime)
                .set_default_instance_warmup(default_instance_warmup)
                .set_health_check_type(health_check_type)
                .set_health_check_grace_period(health_check_grace_period)
                .set_new_instances_protected_from_scale_in(new_instances_protected_from_scale_in)
                .set_termination_policies(termination_policies.and_then(unless_empty))
                .set_traffic_sources(unless_empty(options::traffic_sources(&group.options)))
                .set_service_linked_role_arn(service_linked_role_arn)
                .set_capacity_reservation_specification(capacity_reservation_specification.map(options::reservations))
                .set_availability_zone_distribution(availability_zone_distribution.map(options::zone_distribution))
                .set_availability_zone_impairment_policy(impairment)
                .set_deletion_protection(deletion_protection.as_deref().map(Into::into))
                .set_lifecycle_hook_specification_list(hooks)
        )
        .await?;
        self.put_scaling_tags(&rest).await
    }

    pub(super) async fn update_scaling_group(
        &self,
        name: &str,
        sizes: Option<Resize>,
        launch: Option<&Launch>,
        subnets: Option<&BTreeSet<String>>,
    ) -> Result<()> {
        let (template, mixed_policy) = launch.map(|launch| scaling::launch_request(launch, true)).unwrap_or_default();
        call!(
            self.scaling
                .update_auto_scaling_group()
                .auto_scaling_group_name(name)
                .set_min_size(sizes.map(|sizes| sizes.min))
                .set_max_size(sizes.map(|sizes| sizes.max))
                .set_desired_capacity(sizes.and_then(|sizes| sizes.desired))
                .set_launch_template(template)
                .set_mixed_instances_policy(mixed_policy)
                .set_vpc_zone_identifier(subnets.map(joined))
        )
        .await
        .map(drop)
    }

    pub(super) async fn delete_scaling_group(&self, name: &str) -> Result<()> {
        let result =
            call!(self.scaling.delete_auto_scaling_group().auto_scaling_group_name(name).force_delete(true)).await;
        deleted(result, self.read_scaling_group(name)).await
    }

    /// Terminates an instance, without retries: the call has no idempotency token, and a second decrement would cost
    /// another instance.
    pub(super) async fn terminate_instance(&self, id: &str, decrement: bool) -> Result<()> {
        let once = aws_sdk_autoscaling::Config::builder().retry_config(aws_config::retry::RetryConfig::disabled());
        let result = call!(
            self.scaling
                .terminate_instance_in_auto_scaling_group()
                .instance_id(id)
                .should_decrement_desired_capacity(decrement)
                .customize()
                .config_override(once)
        )
        .await;
        let was_taken = result.is_ok();
        deleted(result, async { Ok(self.find_instances("instance-id", vec![id.to_owned()]).await?.remove(id)) })
            .await?;
        // The steps that follow lower the maximum or the stored surge, and count on the decrement.
        if decrement && !was_taken {
            let message = format!("instance {id} had ended already, so the desired size was not lowered");
            return Err(AwsError::new(ErrorKind::Transient, message));
        }
        Ok(())
    }
}
