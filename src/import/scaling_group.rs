//! The spec of an Auto Scaling group that runs.

use super::Warnings;
use super::built_ins::{self, unless};
use super::observed::{Observed, user_tags};
use crate::api::{AutoScalingSettings, CapacityType, Iam, LifecycleHook, Settings, Spot, Tags};
use crate::model::tags::SERVES;
use crate::model::{MixedInstancesPolicy, ScalingGroup};

const AUTOSCALER: &str = "k8s.io/cluster-autoscaler/";

/// `group.options.tags` holds those of its tags that do not reach its instances.
pub fn settings(observed: &Observed<'_>, group: &ScalingGroup, common: Settings, warnings: &mut Warnings) -> Settings {
    let mixed_policy = group.launch.as_ref().and_then(|launch| launch.mixed_policy.as_ref());
    let data = observed.template_data();
    let listed = mixed_policy.map(|policy| policy.instance_types.as_slice()).filter(|types| !types.is_empty());
    // The template's type is spelt out, so that it outlasts the template. A type beside Spot would be a mixed policy.
    let named = data.filter(|data| data.market_type.is_none() && mixed_policy.is_none());
    let types = listed.or(named.map(|data| data.instance_type.as_slice())).unwrap_or_default();
    let boot = observed.user_data();
    if data.is_none() {
        let text = "the input lacks the template version that it runs, so its role, labels and taints are not carried \
                    over; `drover import aws` can read them";
        warnings.add(observed.subject(), text);
    } else if boot.joins != Some(1) {
        let text = "its user data is not plain to read; add any labels and taints that the manifest lacks before you \
                    leave the template";
        warnings.add(observed.subject(), text);
    }
    let profile = data.and_then(|data| data.instance_profile.clone()).filter(|profile| profile.starts_with("arn:"));
    if profile.is_none() && common.iam.is_none() && data.is_some_and(|data| data.instance_profile.is_some()) {
        let text =
            "the input lacks the ARN of its instance profile; set iam.instanceProfileARN before you leave the template";
        warnings.add(observed.subject(), text);
    }
    let mut settings = Settings {
        scaling: built_ins::bounds(group.sizes.min, group.sizes.max),
        // Even the built-in type is spelt out: it overrides the template's.
        instance_types: unless(types.to_vec(), Vec::new()),
        ami_type: observed.custom_ami_type(types, warnings).and_then(|ami_type| built_ins::ami_type(ami_type, types)),
        labels: boot.labels,
        taints: boot.taints,
        iam: profile.map(|arn| Iam { instance_profile_arn: Some(arn), ..Iam::default() }).or(common.iam),
        auto_scaling_group: options(&group.options),
        ..common
    };
    if let Some(mixed_policy) = mixed_policy {
        settings.auto_scaling_group.instance_weights = mixed_policy.weights.clone();
        purchase(mixed_policy, &mut settings);
    }

    let is_local = |key: &String| key.starts_with(AUTOSCALER) || group.options.tags.contains_key(key);
    let (local, shared) = std::mem::take(&mut settings.tags).into_iter().partition(|(key, _)| is_local(key));
    settings.tags = shared;
    settings.tags.retain(|key, _| !key.starts_with(SERVES));
    settings.auto_scaling_group.tags = own_tags(&local, &settings);
    settings
}

/// Tags of the Auto Scaling group alone, less those that drover or EKS derives from the other settings.
pub fn own_tags(tags: &Tags, settings: &Settings) -> Tags {
    let is_derived =
        |key: &str| match key.strip_prefix(AUTOSCALER).map(|rest| rest.splitn(3, '/').collect::<Vec<_>>()).as_deref() {
            Some([_discovery]) => true,
            Some(["node-template", "label", label]) => settings.labels.contains_key(*label),
            Some(["node-template", "taint", taint]) => settings.taints.iter().any(|known| known.key == *taint),
            _ => key.starts_with(SERVES) || settings.tags.contains_key(key),
        };
    let mut tags = user_tags(tags);
    tags.retain(|key, _| !is_derived(key));
    tags
}

pub fn purchase(mixed_policy: &MixedInstancesPolicy, settings: &mut Settings) {
    if mixed_policy.on_demand_percentage == 100 {
        return;
    }
    let spot = Spot {
        allocation_strategy: unless(mixed_policy.spot_strategy.as_str(), "price-capacity-optimized").map(str::to_owned),
        instance_pools: mixed_policy.spot_pools.and_then(|pools| unless(pools, 2)),
        max_price: mixed_policy.spot_max_price.clone(),
        on_demand_base: unless(mixed_policy.on_demand_base, 0),
        on_demand_percentage: unless(mixed_policy.on_demand_percentage, 0),
    };
    settings.capacity_type = Some(CapacityType::Spot);
    settings.spot = unless(spot, Spot::default());
}

fn options(live: &AutoScalingSettings) -> AutoScalingSettings {
    let mut options = AutoScalingSettings { tags: Tags::new(), ..live.beyond_defaults() };
    options.max_instance_lifetime.take_if(|seconds| *seconds <= 0);
    options.default_instance_warmup.take_if(|seconds| *seconds <= 0);
    options.suspended_processes.take_if(|processes| *processes == ["AZRebalance"]);
    options.lifecycle_hooks = options.lifecycle_hooks.map(|hooks| hooks.iter().map(hook).collect());
    options
}

fn hook(live: &LifecycleHook) -> LifecycleHook {
    LifecycleHook {
        default_result: live.default_result.clone().filter(|result| result != "ABANDON"),
        heartbeat_timeout: live.heartbeat_timeout.and_then(|seconds| unless(seconds, 3600)),
        ..live.clone()
    }
}
