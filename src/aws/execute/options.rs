//! The calls that lead an Auto Scaling group from one set of options to another.

use crate::api::{AutoScalingSettings, LifecycleHook};
use crate::aws::Result;
use crate::aws::connect::Connection;
use crate::aws::convert::options::NO_WARMUP;
use crate::aws::error::OrAbsent;
use crate::aws::transport::call;

/// The most load balancers or target groups that one call takes.
const BATCH: usize = 10;

fn changed<T: Clone + PartialEq>(from: &Option<T>, to: &Option<T>) -> Option<T> {
    to.clone().filter(|_| from != to)
}

/// Returns what `list` has and `other` lacks, in batches. No batch is empty, since Auto Scaling would take that to mean
/// everything.
fn beyond(list: &Option<Vec<String>>, other: &Option<Vec<String>>) -> Vec<Option<Vec<String>>> {
    let extra: Vec<_> =
        list.iter().flatten().filter(|item| !other.iter().flatten().any(|one| one == *item)).cloned().collect();
    extra.chunks(BATCH).map(|batch| Some(batch.to_vec())).collect()
}

impl Connection {
    pub(super) async fn set_scaling_options(
        &self,
        name: &str,
        from: &AutoScalingSettings,
        to: &AutoScalingSettings,
    ) -> Result<()> {
        let (from, to) = (from.clone().complete(), to.clone().complete());
        self.set_plain_options(name, &from, &to).await?;
        for batch in beyond(&to.suspended_processes, &from.suspended_processes) {
            call!(self.scaling.suspend_processes().auto_scaling_group_name(name).set_scaling_processes(batch)).await?;
        }
        for batch in beyond(&from.suspended_processes, &to.suspended_processes) {
            call!(self.scaling.resume_processes().auto_scaling_group_name(name).set_scaling_processes(batch)).await?;
        }
        for batch in beyond(&to.enabled_metrics, &from.enabled_metrics) {
            call!(
                self.scaling
                    .enable_metrics_collection()
                    .auto_scaling_group_name(name)
                    .granularity("1Minute")
                    .set_metrics(batch)
            )
            .await?;
        }
        for batch in beyond(&from.enabled_metrics, &to.enabled_metrics) {
            call!(self.scaling.disable_metrics_collection().auto_scaling_group_name(name).set_metrics(batch)).await?;
        }
        for batch in beyond(&to.target_group_arns, &from.target_group_arns) {
            call!(
                self.scaling
                    .attach_load_balancer_target_groups()
                    .auto_scaling_group_name(name)
                    .set_target_group_arns(batch)
            )
            .await?;
        }
        for batch in beyond(&to.load_balancer_names, &from.load_balancer_names) {
            call!(self.scaling.attach_load_balancers().auto_scaling_group_name(name).set_load_balancer_names(batch))
                .await?;
        }
        for batch in beyond(&from.target_group_arns, &to.target_group_arns) {
            call!(
                self.scaling
                    .detach_load_balancer_target_groups()
                    .auto_scaling_group_name(name)
                    .set_target_group_arns(batch)
            )
            .await?;
        }
        for batch in beyond(&from.load_balancer_names, &to.load_balancer_names) {
            call!(self.scaling.detach_load_balancers().auto_scaling_group_name(name).set_load_balancer_names(batch))
                .await?;
        }
        self.set_hooks(name, &from.lifecycle_hooks.unwrap_or_default(), &to.lifecycle_hooks.unwrap_or_default()).await
    }

    async fn set_plain_options(&self, name: &str, from: &AutoScalingSettings, to: &AutoScalingSettings) -> Result<()> {
        let warmup = |options: &AutoScalingSettings| options.default_instance_warmup.or(Some(NO_WARMUP));
        let protected = changed(&from.new_instances_protected_from_scale_in, &to.new_instances_protected_from_scale_in);
        let nothing = self.scaling.client.update_auto_scaling_group().auto_scaling_group_name(name);
        let update = (nothing.clone())
            .set_capacity_rebalance(changed(&from.capacity_rebalance, &to.capacity_rebalance))
            .set_max_instance_lifetime(changed(&from.max_instance_lifetime, &to.max_instance_lifetime))
            .set_default_instance_warmup(changed(&warmup(from), &warmup(to)))
            .set_health_check_type(changed(&from.health_check_type, &to.health_check_type))
            .set_health_check_grace_period(changed(&from.health_check_grace_period, &to.health_check_grace_period))
            .set_new_instances_protected_from_scale_in(protected)
            .set_termination_policies(changed(&from.termination_policies, &to.termination_policies));
        if update.as_input() != nothing.as_input() {
            self.scaling.call("update_auto_scaling_group", update.send()).await?;
        }
        Ok(())
    }

    async fn set_hooks(&self, name: &str, from: &[LifecycleHook], to: &[LifecycleHook]) -> Result<()> {
        let optional = |hook: &LifecycleHook| {
            [&hook.notification_target_arn, &hook.role_arn, &hook.notification_metadata].map(Option::is_some)
        };
        for old in from {
            // An update keeps what it is not sent, so a hook that loses a field is made anew.
            let loses =
                |new: &LifecycleHook| optional(old).into_iter().zip(optional(new)).any(|(had, has)| had && !has);
            if to.iter().find(|new| new.name == old.name).is_none_or(loses) {
                let delete = call!(
                    self.scaling.delete_lifecycle_hook().auto_scaling_group_name(name).lifecycle_hook_name(&old.name)
                );
                delete.await.or_absent()?;
            }
        }
        for hook in to {
            if from.contains(hook) {
                continue;
            }
            call!(
                self.scaling
                    .put_lifecycle_hook()
                    .auto_scaling_group_name(name)
                    .lifecycle_hook_name(&hook.name)
                    .lifecycle_transition(&hook.transition)
                    .set_default_result(hook.default_result.clone())
                    .set_heartbeat_timeout(hook.heartbeat_timeout)
                    .set_notification_target_arn(hook.notification_target_arn.clone())
                    .set_role_arn(hook.role_arn.clone())
                    .set_notification_metadata(hook.notification_metadata.clone())
            )
            .await?;
        }
        Ok(())
    }
}
